//! Records by position, for `tfmsg.RecordSource`.

use std::sync::Arc;

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyList, PyType};
use tfmsg_messages::{View, binary};
use tfmsg_records::{Form, IndexedInput, Layout};
use tfmsg_schema::MessageType;

use crate::cpython::{objects, slots};
use crate::gil::released;
use crate::limits::Limits;
use crate::records::input;
use crate::source::Source;
use crate::{Object, errors, streams};

/// Whether it is compressed, whether it may grow, its records, its group size, and its offsets as
/// little-endian words. Pickles hold these.
type LayoutFields<Bytes> = (bool, bool, u64, Option<u64>, Bytes);

fn known(fields: LayoutFields<PyBackedBytes>) -> PyResult<(Form, Layout)> {
    let (is_compressed, may_grow, count, group_size, words) = fields;
    let offsets = words.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    let layout = Layout { count, group_size, offsets };
    match layout.is_sound() {
        true => Ok((Form { is_compressed, may_grow }, layout)),
        false => Err(errors::value("the pickled offsets are damaged")),
    }
}

#[pyclass(module = "tfmsg._native", frozen)]
pub struct RecordIndex(pub Arc<tfmsg_records::RecordIndex>);

#[pymethods]
impl RecordIndex {
    /// Each file comes with its index file and with one of `layouts`, where those are at hand.
    #[new]
    fn new(
        py: Python,
        files: Vec<(Object, Option<Object>, Option<LayoutFields<PyBackedBytes>>)>,
        compression: Option<&str>,
        limits: Option<&Limits>,
    ) -> PyResult<Self> {
        let mut inputs = Vec::new();
        for (file, index, layout) in files {
            let (index, known) =
                (index.as_ref().map(input).transpose()?, layout.map(known).transpose()?);
            inputs.push(IndexedInput { input: input(&file)?, index, known });
        }
        let (compression, limits) =
            (streams::compression(compression)?, Limits::or_default(limits));
        released(py, || tfmsg_records::RecordIndex::open(inputs, compression, limits))
            .map(Arc::new)
            .map(Self)
    }

    fn __len__(&self) -> usize {
        self.0.count() as usize
    }

    fn layouts<'py>(&self, py: Python<'py>) -> PyResult<Vec<LayoutFields<Bound<'py, PyBytes>>>> {
        let fields = |Form { is_compressed, may_grow },
                      Layout { count, group_size, offsets }: &_| {
            let words = PyBytes::new_with(py, size_of_val(&offsets[..]), |bytes| {
                let words = bytes.as_chunks_mut().0.iter_mut();
                words.zip(offsets).for_each(|(word, offset)| *word = offset.to_le_bytes());
                Ok(())
            })?;
            Ok((is_compressed, may_grow, *count, *group_size, words))
        };
        self.0.files.iter().map(|file| fields(file.form, &file.layout)).collect()
    }

    /// A negative position counts from the end.
    fn get<'py>(
        &self,
        position: &Object<'py>,
        message_type: Option<&Bound<'py, PyType>>,
    ) -> PyResult<Object<'py>> {
        let (py, position) = (position.py(), self.position(position)?);
        let Some(message_type) = message_type.map(slots::type_of_class).transpose()? else {
            return Ok(objects::bytes(py, &released(py, || self.0.get(position))?)?.into_any());
        };
        let message = released(py, || self.decode(message_type, &self.0.get(position)?, position))?;
        crate::message::wrap(py, message)
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        positions: &Object<'py>,
        message_type: Option<&Bound<'py, PyType>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let positions = positions.try_iter()?.map(|position| self.position(&position?));
        let (index, positions) = (&self.0, positions.collect::<PyResult<Vec<_>>>()?);
        let Some(message_type) = message_type.map(slots::type_of_class).transpose()? else {
            let records = released(py, || index.read(&positions))?.into_iter();
            return objects::list(
                py,
                records.map(|record| Ok(objects::bytes(py, &record)?.into_any())),
            );
        };
        let parse = |(record, at): (Vec<u8>, &u64)| self.decode(message_type, &record, *at);
        let messages: Vec<_> = released(py, || {
            index.read(&positions)?.into_iter().zip(&positions).map(parse).collect()
        })?;
        objects::list(py, messages.into_iter().map(|one| crate::message::wrap(py, one)))
    }
}

impl RecordIndex {
    fn decode(
        &self,
        message_type: &'static MessageType,
        record: &[u8],
        position: u64,
    ) -> tfmsg_wire::Result<View> {
        let decoded =
            binary::decode(message_type, record, self.0.limits_for(position, record.len()));
        decoded.map(View::new).map_err(|error| self.0.locate(error, position))
    }

    fn position(&self, given: &Object) -> PyResult<u64> {
        let (count, number) = (self.0.count() as i64, given.extract::<i64>());
        let is_huge = |error: &PyErr| error.is_instance_of::<PyOverflowError>(given.py());
        let number = if number.as_ref().is_err_and(is_huge) { i64::MAX } else { number? };
        match if number < 0 { number + count } else { number } {
            position if (0..count).contains(&position) => Ok(position as u64),
            _ => Err(errors::index(format!("index {given} is out of range for {count} records"))),
        }
    }
}

#[pyfunction]
pub fn index_text<'py>(py: Python<'py>, source: &Source) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let text = released(py, || tfmsg_records::index_text(&source.0))?;
    text.map(|text| objects::bytes(py, &text)).transpose()
}
