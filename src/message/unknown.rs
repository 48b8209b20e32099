//! `tfmsg.UnknownFieldSet`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfmsg_messages::Unknown;
use tfmsg_wire::{Limits, Reader, WireValue};

use crate::errors::OrRaise;
use crate::streams::bytes_like;

/// Fields that the schema does not know, iterable as `(number, wire_type, value)`.
///
/// A value is an unsigned int, bytes, or for a group another set.
///
/// >>> list(UnknownFieldSet.parse(b"\x90\x03\x07"))
/// [(50, 0, 7)]
#[pyclass(module = "tfmsg", frozen)]
pub struct UnknownFieldSet(pub(super) Unknown);

fn reader(data: &[u8]) -> Reader<'_> {
    Reader::with_max_depth(data, Limits::GREATEST_DEPTH)
}

/// Fails unless the fields are well formed.
fn count(data: &[u8]) -> PyResult<usize> {
    let (mut reader, mut count) = (reader(data), 0);
    while reader.has_more() {
        reader.key().and_then(|key| reader.skip(key)).or_raise()?;
        count += 1;
    }
    Ok(count)
}

#[pyclass(module = "tfmsg._native")]
struct UnknownFieldIterator {
    fields: Unknown,
    position: usize,
}

#[pymethods]
impl UnknownFieldIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(
        &mut self,
        py: Python<'py>,
    ) -> PyResult<Option<(u32, u32, Bound<'py, PyAny>)>> {
        let mut reader = reader(self.fields.bytes());
        reader.seek(self.position);
        if !reader.has_more() {
            return Ok(None);
        }
        let key = reader.key().or_raise()?;
        let value = match reader.value(key).or_raise()? {
            WireValue::Varint(number) | WireValue::Fixed64(number) => {
                number.into_bound_py_any(py)?
            }
            WireValue::Fixed32(number) => number.into_bound_py_any(py)?,
            WireValue::Delimited(data) => PyBytes::new(py, data).into_any(),
            WireValue::Group(data) => UnknownFieldSet::of(data).into_bound_py_any(py)?,
        };
        self.position = reader.position();
        Ok(Some((key >> 3, key & 7, value)))
    }
}

impl UnknownFieldSet {
    fn of(data: &[u8]) -> Self {
        let mut unknown = Unknown::default();
        unknown.extend(data);
        Self(unknown)
    }
}

#[pymethods]
impl UnknownFieldSet {
    #[new]
    fn new() -> Self {
        Self(Unknown::default())
    }

    /// Take any well-formed message as a set of unknown fields.
    #[staticmethod]
    fn parse(data: &Bound<PyAny>) -> PyResult<Self> {
        let data = bytes_like(data, "data")?;
        count(data.as_bytes()).map(|_| Self::of(data.as_bytes()))
    }

    /// Return the fields in the wire format, as they came.
    fn to_bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    fn __iter__(&self) -> UnknownFieldIterator {
        UnknownFieldIterator { fields: self.0.clone(), position: 0 }
    }

    fn __len__(&self) -> PyResult<usize> {
        count(self.0.bytes())
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.bytes() == other.0.bytes()
    }

    fn __hash__(&self, py: Python) -> PyResult<isize> {
        PyBytes::new(py, self.0.bytes()).hash()
    }

    fn __repr__(&self, py: Python) -> String {
        format!("UnknownFieldSet.parse({:?})", PyBytes::new(py, self.0.bytes()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (&[u8],))> {
        Ok((crate::python(py, "_pickles", "load_unknown_fields")?, (self.0.bytes(),)))
    }
}
