//! Tables for Python: as an Arrow C stream, as rows, and as text. `tfmsg.Table` wraps this.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatchIterator;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use tfmsg_table::{Loss, write_text};
use tfmsg_wire::{Error, interrupt, memory};

use crate::cpython::capsules;
use crate::errors::{self, OrRaise};
use crate::gil::{attached_for_any_thread, check_in};
use crate::rows::{self, Cut};
use crate::streams::Output;

#[pyclass(module = "tfmsg._native", frozen)]
pub struct Table(pub tfmsg_table::Table);

/// For Python, a list with the fields of each `tfmsg.Loss`.
pub struct LossFields(pub Vec<Loss>);

impl<'py> IntoPyObject<'py> for LossFields {
    type Target = PyList;
    type Output = Bound<'py, PyList>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let list = PyList::empty(py);
        for loss in self.0 {
            memory::check_foreign_room(512 + 2 * loss.message.len()).or_raise()?;
            let message = errors::worded(loss.message, loss.remedy);
            list.append((message, loss.path, loss.offset, loss.record, loss.size_bytes))?;
            py.check_signals()?;
        }
        Ok(list)
    }
}

#[pymethods]
impl Table {
    /// The name and the type's name of each column.
    fn columns(&self) -> PyResult<Vec<(&str, String)>> {
        let fields = self.0.schema.fields().iter();
        memory::check_foreign_room(fields.clone().map(|field| 256 + field.name().len()).sum())
            .or_raise()?;
        Ok(fields.map(|field| (field.name().as_str(), type_name(field.data_type()))).collect())
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    fn losses(&self) -> LossFields {
        LossFields(self.0.losses())
    }

    fn schema_capsule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        self.0.check_export_room().or_raise()?;
        let schema = FFI_ArrowSchema::try_from(&*self.0.schema)
            .map_err(|error| errors::value(error.to_string()))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// `on_losses` is called with the losses, if there are any, when a pass ends.
    #[pyo3(signature = (on_losses = None))]
    fn stream(&self, on_losses: Option<Py<PyAny>>) -> Stream {
        Stream { table: self.0.clone(), on_losses: on_losses.map(Arc::new), error: Arc::default() }
    }

    /// The first `limit` rows, as dicts.
    fn rows<'py>(&self, py: Python<'py>, limit: Option<usize>) -> PyResult<Bound<'py, PyList>> {
        self.corner(py, limit.unwrap_or(usize::MAX), usize::MAX, usize::MAX)
    }

    /// As `rows`, with only the first `columns`, and with text, bytes and lists cut to `length`.
    fn corner<'py>(
        &self,
        py: Python<'py>,
        rows: usize,
        columns: usize,
        length: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        rows::to_python(py, &self.0, Cut { rows, columns, length })
    }

    fn write_text(
        &self,
        py: Python,
        file: Py<PyAny>,
        format: &str,
        compression: Option<&str>,
    ) -> PyResult<()> {
        let unknown = |_| errors::value(format!("no text format of tables is called {format:?}"));
        let format = format.parse().map_err(unknown)?;
        Output::new(file, compression)?.fill(py, |out| write_text(&self.0, format, out))
    }
}

/// An exporter that remembers why it failed: a consumer can pass on only an error's text.
#[pyclass(module = "tfmsg._native", frozen)]
pub struct Stream {
    table: tfmsg_table::Table,
    on_losses: Option<Arc<Py<PyAny>>>,
    error: Arc<Mutex<Option<Error>>>,
}

#[pymethods]
impl Stream {
    /// The protocol lets a producer ignore the types of `requested_schema`; the consumer then casts.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyCapsule>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if let Some(capsule) = requested_schema {
            let (asked, held) =
                (capsules::count_fields(&capsule)?, self.table.schema.fields().len());
            if asked != held {
                return Err(errors::value(format!(
                    "the requested schema has {asked} fields, and the table {held}"
                )));
            }
        }
        self.table.check_export_room().or_raise()?;
        let (table, slot) = (self.table.clone(), self.error.clone());
        let exported = move |batch| table.check_export_room().map(|()| batch);
        let mut batches = self.table.batches().map(move |batch| batch.and_then(&exported));
        // Checking for Ctrl-C takes the GIL, which a consumer may hold while another of its threads reads.
        let owner = std::thread::current().id();
        let (table, mut on_losses) = (self.table.clone(), self.on_losses.clone());
        let mut report_losses = move || {
            let losses = LossFields(table.losses());
            let report = on_losses.take().filter(|_| !losses.0.is_empty());
            report.map_or(Ok(()), |report| {
                attached_for_any_thread(move |py| report.call1(py, (losses,)).map(drop))
            })
        };
        let mut next_batch = move || match std::thread::current().id() == owner {
            true => interrupt::watched(check_in, || {
                let batch = batches.next().transpose()?;
                interrupt::unwatched(|| check_in(interrupt::share_done())).map(|()| batch)
            }),
            false => batches.next().transpose(),
        };
        let all =
            std::iter::from_fn(move || match catch_unwind(AssertUnwindSafe(&mut next_batch)) {
                Ok(Ok(None)) => report_losses().err().map(Err),
                Ok(next) => next.transpose(),
                Err(_) => Some(Err(errors::carried_panic())),
            });
        let remember = move |error| {
            // If only this stream holds the slot, nothing can call `raise_error`.
            let for_arrow = errors::for_arrow(&error, Arc::strong_count(&slot) > 1);
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            for_arrow
        };
        let all = all.map(move |batch| batch.map_err(&remember));
        let reader = Box::new(RecordBatchIterator::new(all, self.table.schema.clone()));
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(reader), c"arrow_array_stream")
    }

    fn raise_error(&self) -> PyResult<()> {
        let error = self.error.lock().unwrap_or_else(PoisonError::into_inner).take();
        error.map_or(Ok(()), Err).or_raise()
    }
}

fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Boolean => "bool".to_owned(),
        DataType::Utf8 => "string".to_owned(),
        DataType::Dictionary(_, values) => format!("dictionary<{}>", type_name(values)),
        DataType::List(item) => format!("{}[]", type_name(item.data_type())),
        other => other.to_string().to_lowercase(),
    }
}
