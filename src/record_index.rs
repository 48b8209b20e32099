//! Records by position, for `tfmsg.RecordSource`.

use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyList, PyRange, PySlice, PyTuple, PyType};
use tfmsg_messages::{Shared, binary};
use tfmsg_records::{Form, IndexedInput, Layout};

use crate::cpython::objects;
use crate::gil::released;
use crate::limits::Limits;
use crate::records::{RecordClass, input};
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
}

/// The base of `tfmsg.RecordSource`, since a method in Python would add a tenth to each read.
#[pyclass(module = "tfmsg._native", frozen, subclass, generic, sequence)]
pub struct RecordSequence(OnceLock<Opened>);

struct Opened {
    index: Arc<tfmsg_records::RecordIndex>,
    message_type: Option<RecordClass>,
}

#[pymethods]
impl RecordSequence {
    /// The arguments are the subclass's.
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    fn new(args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> Self {
        let _ = (args, kwargs);
        Self(OnceLock::new())
    }

    #[pyo3(name = "_open")]
    fn open(&self, index: &RecordIndex, message_type: Option<&Bound<PyType>>) -> PyResult<()> {
        let message_type = message_type.map(RecordClass::of).transpose()?;
        let outcome = self.0.set(Opened { index: index.0.clone(), message_type });
        outcome.map_err(|_| errors::value("the RecordSource is open already"))
    }

    fn __len__(&self) -> PyResult<usize> {
        Ok(self.opened()?.index.count() as usize)
    }

    fn __getitem__<'py>(&self, index: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, opened) = (index.py(), self.opened()?);
        if let Ok(slice) = index.cast_exact::<PySlice>() {
            let all = PyRange::new(py, 0, opened.index.count() as isize)?;
            return Ok(self.getitems(&all.get_item(slice)?)?.into_any());
        }
        let position = opened.position(index)?;
        let read = || opened.index.get(position);
        match opened.message_type {
            None => Ok(objects::bytes(py, &released(py, read)?)?.into_any()),
            Some(of) => of.wrap(py, released(py, || opened.decode(of, &read()?, position))?),
        }
    }

    /// The records at these positions, which are read in the order that suits the files.
    #[pyo3(name = "__getitems__")]
    fn getitems<'py>(&self, indices: &Object<'py>) -> PyResult<Bound<'py, PyList>> {
        let (py, opened) = (indices.py(), self.opened()?);
        let positions = indices.try_iter()?.map(|index| opened.position(&index?));
        let positions = positions.collect::<PyResult<Vec<_>>>()?;
        let found = released(py, || opened.index.read(&positions))?;
        let records = (0..positions.len()).map(|row| found.record(row));
        let Some(of) = opened.message_type else {
            return objects::list(
                py,
                records.map(|record| Ok(objects::bytes(py, record)?.into_any())),
            );
        };
        let decoded = records.zip(&positions).map(|(record, at)| opened.decode(of, record, *at));
        let messages: Vec<_> = released(py, || decoded.collect())?;
        objects::list(py, messages.into_iter().map(|message| of.wrap(py, message)))
    }
}

impl RecordSequence {
    #[inline]
    fn opened(&self) -> PyResult<&Opened> {
        self.0.get().ok_or_else(|| errors::value("RecordSource.__init__ has not been called"))
    }
}

impl Opened {
    fn decode(&self, of: RecordClass, record: &[u8], position: u64) -> tfmsg_wire::Result<Shared> {
        let decoded =
            binary::decode(of.message_type, record, self.index.limits_for(position, record.len()));
        decoded.map_err(|error| self.index.locate(error, position))
    }

    /// A negative index counts from the end.
    #[inline]
    fn position(&self, index: &Object) -> PyResult<u64> {
        let (count, number) = (self.index.count() as i64, index.extract::<i64>());
        let is_huge = |error: &PyErr| error.is_instance_of::<PyOverflowError>(index.py());
        let number = if number.as_ref().is_err_and(is_huge) { i64::MAX } else { number? };
        match if number < 0 { number + count } else { number } {
            position if (0..count).contains(&position) => Ok(position as u64),
            _ => Err(errors::index(format!("index {index} is out of range for {count} records"))),
        }
    }
}

#[pyfunction]
pub fn index_text<'py>(py: Python<'py>, source: &Source) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let text = released(py, || tfmsg_records::index_text(&source.0))?;
    text.map(|text| objects::bytes(py, &text)).transpose()
}
