//! Record files for Python. `tfmsg._records.readers` wraps these, and checks the arguments.

use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyType};
use tfmsg_messages::{Shared, View, binary};
use tfmsg_records::{Block, ExampleKind, FeatureType, Input, Pass, ReadOptions, Shard};
use tfmsg_schema::MessageType;

use crate::cpython::{capsules, handles, slots};
use crate::gil::{LARGE_BYTES, released, released_if};
use crate::limits::Limits;
use crate::message::{self, pb2};
use crate::source::{Source, local_file};
use crate::streams::{self, Output};
use crate::table::{LossFields, Table};
use crate::turns::Turns;
use crate::{Object, errors, names};

/// Small enough to stay in the cache until Python takes its records.
const BLOCK_BYTES: usize = 256 << 10;
const BLOCK_RECORDS: usize = 4096;

/// The class that records are parsed into: an immutable one, or one of `tfmsg.pb2`.
#[derive(Clone, Copy)]
pub struct RecordClass {
    pub message_type: &'static MessageType,
    is_mutable: bool,
}

impl RecordClass {
    pub fn of(class: &Bound<PyType>) -> PyResult<Self> {
        let is_mutable = class.is_subclass_of::<pb2::MutableMessage>()?;
        let type_of = if is_mutable { handles::type_of_class } else { slots::type_of_class };
        Ok(Self { message_type: type_of(class)?, is_mutable })
    }

    #[inline]
    pub fn wrap(self, py: Python<'_>, parsed: Shared) -> PyResult<Object<'_>> {
        if self.is_mutable { pb2::root(py, parsed) } else { message::wrap(py, View::new(parsed)) }
    }
}

/// From a local file or a `Source`.
pub fn input(object: &Bound<PyAny>) -> PyResult<Input> {
    match object.cast::<Source>() {
        Ok(source) => Ok(Input::Opened(source.get().0.clone())),
        Err(_) => local_file(object).map(Input::File),
    }
}

/// Each feature's name, with its type in place of the type's name.
fn typed(features: Vec<(String, String)>) -> PyResult<Vec<(String, FeatureType)>> {
    let typed = |(name, type_name): (String, String)| {
        let feature_type = FeatureType::from_name(&type_name)
            .map_err(|error| errors::value(format!("feature {name:?}: {error}")))?;
        Ok((name, feature_type))
    };
    features.into_iter().map(typed).collect()
}

/// Files of records, and how to read them.
#[pyclass(module = "tfmsg._native", frozen)]
pub struct Records(pub tfmsg_records::Records);

#[pymethods]
impl Records {
    #[new]
    #[pyo3(signature = (inputs, *, skip, shard, compression, limits, live, start = None))]
    fn new(
        inputs: Vec<Bound<PyAny>>,
        skip: bool,
        shard: Option<(usize, usize)>,
        compression: Option<&str>,
        limits: Option<&Limits>,
        live: bool,
        start: Option<(u64, u64)>,
    ) -> PyResult<Self> {
        let options = ReadOptions {
            skip_damage: skip,
            shard: shard.map(|(index, count)| Shard { index, count }),
            start,
            compression: streams::compression(compression)?,
            limits: Limits::or_default(limits),
            is_live: live,
        };
        Ok(Self(tfmsg_records::Records {
            inputs: inputs.iter().map(input).collect::<PyResult<_>>()?,
            options,
            losses: Default::default(),
        }))
    }

    fn losses(&self) -> LossFields {
        LossFields(self.0.losses())
    }

    fn is_divisible(&self, py: Python, input: usize) -> PyResult<bool> {
        if input >= self.0.inputs.len() {
            return Err(errors::value("there is no such input"));
        }
        released(py, || self.0.is_divisible(input))
    }

    fn starts(&self, py: Python, input: usize, count: usize) -> PyResult<Vec<(u64, u64)>> {
        if input >= self.0.inputs.len() {
            return Err(errors::value("there is no such input"));
        }
        released(py, || self.0.starts(input, count))
    }

    /// Reads to the end, and gives the number of good records.
    fn count(&self, py: Python) -> PyResult<usize> {
        let mut pass = self.0.pass();
        released(py, || {
            std::iter::from_fn(|| pass.block(BLOCK_RECORDS, BLOCK_BYTES).transpose())
                .map(|block| Ok(block?.len()))
                .sum()
        })
    }

    /// `on_losses` is called with the losses once the last record has been given.
    fn iterate(
        &self,
        message_type: Option<&Bound<PyType>>,
        on_losses: Py<PyAny>,
    ) -> PyResult<RecordReader> {
        let cursor = Cursor {
            pass: self.0.pass(),
            block: Block::default(),
            row: 0,
            on_losses: Some(on_losses),
        };
        let message_type = message_type.map(RecordClass::of).transpose()?;
        Ok(RecordReader { records: self.0.clone(), cursor: Turns::new(cursor), message_type })
    }

    fn examples(
        &self,
        py: Python,
        sequences: bool,
        features: Option<Vec<(String, String)>>,
        batch_size: usize,
    ) -> PyResult<Table> {
        let features = features.map(typed).transpose()?;
        let kind = if sequences { ExampleKind::Sequence } else { ExampleKind::Example };
        released(py, || tfmsg_records::read_examples(self.0.clone(), kind, features, batch_size))
            .map(Table)
    }

    /// `runs` has the run of each input.
    fn scalars(
        &self,
        runs: Vec<String>,
        tags: Option<Vec<String>>,
        keep_voided: bool,
    ) -> PyResult<Table> {
        if runs.len() != self.0.inputs.len() {
            return Err(errors::value("each input needs a run"));
        }
        Ok(Table(tfmsg_records::read_scalars(self.0.clone(), runs, tags, keep_voided)))
    }
}

struct Cursor {
    pass: Pass,
    block: Block,
    row: usize,
    on_losses: Option<Py<PyAny>>,
}

/// The iterator that `read_records` gives.
#[pyclass(module = "tfmsg._native", frozen)]
pub struct RecordReader {
    records: tfmsg_records::Records,
    cursor: Turns<Cursor>,
    message_type: Option<RecordClass>,
}

#[pymethods]
impl RecordReader {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Cursor { pass, block, row, on_losses } = &mut *self.cursor.take(py)?.state;
        loop {
            if *row == block.len() {
                let Some(next) = released(py, || pass.block(BLOCK_RECORDS, BLOCK_BYTES))? else {
                    if let Some(report) = on_losses.take() {
                        report.call1(py, (LossFields(self.records.losses()),))?;
                    }
                    return Ok(None);
                };
                (*block, *row) = (next, 0);
            }
            let record = block.record(*row);
            *row += 1;
            let Some(class) = self.message_type else {
                return Ok(Some(PyBytes::new(py, record).into_any()));
            };
            let limits = block.limits(self.records.options.limits);
            let parse = || match binary::decode(class.message_type, record, limits) {
                Ok(message) => Ok(Some(message)),
                Err(error) => self.records.refuse(error, block, *row - 1).map(|()| None),
            };
            if let Some(message) = released_if(py, record.len() >= LARGE_BYTES, parse)? {
                return class.wrap(py, message).map(Some);
            }
        }
    }

    /// What has been skipped so far.
    #[getter]
    fn losses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        names::AS_LOSSES.call(py, (LossFields(self.records.losses()),))
    }
}

#[pyfunction]
pub fn parse_examples(
    records: &Bound<PyAny>,
    features: Option<Vec<(String, String)>>,
    limits: Option<&Limits>,
) -> PyResult<Table> {
    let (features, limits) = (features.map(typed).transpose()?, Limits::or_default(limits));
    let held = records.try_iter()?.enumerate();
    let held =
        held.map(|(row, record)| streams::bytes_like(&record?, format_args!("record {row}")));
    let held = held.collect::<PyResult<Vec<_>>>()?;
    let data: Vec<_> = held.iter().map(|record| record.as_bytes()).collect();
    released(records.py(), || tfmsg_records::parse_examples(&data, features, limits)).map(Table)
}

/// Takes the stream out of `capsule`, and gives the number of records written.
#[pyfunction]
pub fn write_examples(
    capsule: &Bound<PyCapsule>,
    sequences: bool,
    left_out: Vec<String>,
    file: Py<PyAny>,
    compression: Option<&str>,
) -> PyResult<u64> {
    let output = Output::new(file, compression)?;
    let stream = capsules::take_stream(capsule)?;
    output.fill(capsule.py(), move |out| {
        let batches = RecordBatchStreamReader::try_new(stream);
        let batches = batches.map_err(|error| match tfmsg_records::producer_error(&error) {
            error if error.is_damage() => {
                tfmsg_wire::Error::usage(format!("the stream is not of a table's rows ({error})"))
            }
            error => error,
        })?;
        let kind = if sequences { ExampleKind::Sequence } else { ExampleKind::Example };
        tfmsg_records::write_examples(batches, kind, &left_out, out)
    })
}

#[pyfunction]
pub fn holds_records(py: Python, source: &Source) -> PyResult<bool> {
    released(py, || tfmsg_records::holds_records(&source.0))
}

#[pyfunction]
pub fn summarize_scalars(py: Python, scalars: &Table) -> PyResult<Table> {
    released(py, || tfmsg_records::summarize_scalars(&scalars.0)).map(Table)
}
