//! `tfmsg.UnknownFieldSet`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyList};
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

fn fields(data: &[u8]) -> tfmsg_wire::Result<Vec<(u32, WireValue<'_>)>> {
    let (mut reader, mut fields) =
        (Reader::with_max_depth(data, Limits::GREATEST_DEPTH), Vec::new());
    while reader.has_more() {
        let key = reader.key()?;
        fields.push((key, reader.value(key)?));
    }
    Ok(fields)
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
        fields(data.as_bytes()).or_raise().map(|_| Self::of(data.as_bytes()))
    }

    /// Return the fields in the wire format, as they came.
    fn to_bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        let all = PyList::empty(py);
        for (key, value) in fields(self.0.bytes()).or_raise()? {
            let value = match value {
                WireValue::Varint(number) | WireValue::Fixed64(number) => {
                    number.into_bound_py_any(py)?
                }
                WireValue::Fixed32(number) => number.into_bound_py_any(py)?,
                WireValue::Delimited(data) => PyBytes::new(py, data).into_any(),
                WireValue::Group(data) => Self::of(data).into_bound_py_any(py)?,
            };
            all.append((key >> 3, key & 7, value))?;
        }
        all.try_iter()
    }

    fn __len__(&self) -> PyResult<usize> {
        Ok(fields(self.0.bytes()).or_raise()?.len())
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
