//! One input, opened. `tfmsg._storage` decides which kind a user's argument is.

use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyIterator};
use tfmsg_storage::compression::{Compression, Inflater};
use tfmsg_storage::{HeadMark, LocalFile, REQUESTS_AT_ONCE, RangeReader};
use tfmsg_wire::{Error, interrupt, parallel};

use crate::cpython::objects;
use crate::gil::{attached_for_any_thread, released};
use crate::streams::{FileReader, bytes_like};

#[pyclass(module = "tfmsg._native", frozen)]
pub struct Source(pub tfmsg_storage::Source);

#[pymethods]
impl Source {
    #[staticmethod]
    fn from_path(py: Python, path: PathBuf, name: &str) -> PyResult<Self> {
        released(py, || tfmsg_storage::Source::open(&path, name)).map(Self)
    }

    /// As `from_path`, but fails if the file is no longer the one described.
    #[staticmethod]
    fn from_local_file(file: &Bound<PyAny>) -> PyResult<Self> {
        let described = local_file(file)?;
        released(file.py(), || described.open()).map(Self)
    }

    #[staticmethod]
    fn from_bytes(data: &Bound<PyAny>) -> PyResult<Self> {
        let data = PyBackedBytes::from(bytes_like(data, "source")?);
        Ok(Self(tfmsg_storage::Source::from_memory(None, data)))
    }

    /// Reads a file object from where it stands to its end.
    #[staticmethod]
    fn from_file(py: Python, file: Py<PyAny>, name: Option<&str>) -> PyResult<Self> {
        let mut reader = FileReader(file);
        released(py, || tfmsg_storage::Source::spool(name, &mut reader)).map(Self)
    }

    /// `read(start, end)` iterates over those bytes of a remote object, in parts. If it `streams`,
    /// it never holds them all.
    #[staticmethod]
    #[pyo3(signature = (name, size_bytes, read, streams = false))]
    fn from_remote(name: &str, size_bytes: u64, read: Py<PyAny>, streams: bool) -> Self {
        let ranges = Ranges { read: Arc::new(read), streams };
        Self(tfmsg_storage::Source::from_remote(name, size_bytes, ranges))
    }

    fn cached(&self, py: Python) -> PyResult<Self> {
        released(py, || self.0.cached()).map(Self)
    }

    fn pooled(&self) -> Self {
        Self(self.0.pooled())
    }

    /// Each range is a start and an end.
    fn prefetch(&self, py: Python, ranges: Vec<(u64, u64)>) -> PyResult<()> {
        let ranges: Vec<_> = ranges.into_iter().map(|(start, end)| start..end).collect();
        released(py, || self.0.prefetch(&ranges))
    }

    /// The bytes from `start` to `end`, as they are stored.
    fn read<'py>(&self, py: Python<'py>, start: u64, end: u64) -> PyResult<Bound<'py, PyBytes>> {
        let mut buffer = Vec::new();
        let data = released(py, || self.0.read(start..end, &mut buffer))?;
        objects::bytes(py, data)
    }

    fn head_mark(&self, py: Python) -> PyResult<HeadMark> {
        released(py, || tfmsg_storage::head_mark(&self.0))
    }

    /// The first `size` bytes, once inflated. Damage ends them early.
    fn plain_head<'py>(&self, py: Python<'py>, size: u64) -> PyResult<Bound<'py, PyBytes>> {
        let head = released(py, || {
            let (compression, mut head) = (Compression::suggested_by(&self.0.head()?), Vec::new());
            if compression != Compression::None {
                let _ =
                    Inflater::new(&self.0, compression, u64::MAX).take(size).read_to_end(&mut head);
            }
            Ok(if head.is_empty() { self.0.read(0..size, &mut Vec::new())?.to_vec() } else { head })
        })?;
        Ok(PyBytes::new(py, &head))
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    #[getter]
    fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    #[getter]
    fn size_bytes(&self) -> u64 {
        self.0.size_bytes()
    }
}

/// `function` of each item, in order, on as many threads as suit calls that wait for a store.
/// Unlike a pool of Python's, this heeds Ctrl-C at once, and works after the main thread has ended.
#[pyfunction]
pub fn map_at_once(
    py: Python,
    function: Py<PyAny>,
    items: Vec<Py<PyAny>>,
) -> PyResult<Vec<Py<PyAny>>> {
    let function = Arc::new(function);
    let call = |item: Py<PyAny>| {
        let function = function.clone();
        attached_for_any_thread(move |py| function.call1(py, (item,)))
    };
    released(py, || parallel::map(REQUESTS_AT_ONCE, items, call))
}

/// From a tuple of `LocalFile`'s fields.
pub fn local_file(fields: &Bound<PyAny>) -> PyResult<LocalFile> {
    let (path, name, size_bytes, modified_ns, head, may_grow) = fields.extract()?;
    Ok(LocalFile { path, name, size_bytes, modified_ns, head, may_grow })
}

struct Ranges {
    read: Arc<Py<PyAny>>,
    streams: bool,
}

/// Several parts, since each call into Python from a worker costs a thread. None at the end.
fn next_parts(iterator: Bound<PyIterator>) -> PyResult<Vec<PyBackedBytes>> {
    const ENOUGH_BYTES: usize = 2 << 20;
    let (mut parts, mut size) = (Vec::new(), 0);
    for part in iterator {
        let part = PyBackedBytes::from(bytes_like(&part?, "a range")?);
        size += part.len();
        parts.push(part);
        if size >= ENOUGH_BYTES {
            break;
        }
    }
    Ok(parts)
}

impl RangeReader for Ranges {
    fn read_range(
        &self,
        Range { mut start, end }: Range<u64>,
        take: &mut dyn FnMut(&[u8]) -> tfmsg_wire::Result<()>,
    ) -> tfmsg_wire::Result<()> {
        let read = self.read.clone();
        let iterator = attached_for_any_thread(move |py| {
            Ok(Arc::new(read.bind(py).call1((start, end))?.try_iter()?.unbind()))
        })?;
        loop {
            let iterator = iterator.clone();
            let parts = attached_for_any_thread(move |py| next_parts(iterator.bind(py).clone()))?;
            let size: u64 = parts.iter().map(|part| part.len() as u64).sum();
            if parts.is_empty() && start == end {
                return Ok(());
            } else if parts.is_empty() || size > end - start {
                return Err(Error::decode("the object changed while it was open").at(start));
            }
            parts.iter().try_for_each(|part| take(part))?;
            start += size;
            interrupt::poll()?;
        }
    }

    fn streams(&self) -> bool {
        self.streams
    }
}
