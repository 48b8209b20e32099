//! One input, opened. `tfmsg._sources` decides which kind a user's argument is.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::gil::released;
use crate::streams::{FileReader, bytes_like};

#[pyclass(module = "tfmsg._native", frozen)]
pub struct Source(pub tfmsg_wire::Source);

#[pymethods]
impl Source {
    #[staticmethod]
    fn from_path(py: Python, path: PathBuf) -> PyResult<Self> {
        released(py, || tfmsg_wire::Source::open(&path)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(data: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(tfmsg_wire::Source::from_memory(
            None,
            PyBackedBytes::from(bytes_like(data, "source")?),
        )))
    }

    /// Reads a file object from where it stands to its end.
    #[staticmethod]
    fn from_file(py: Python, file: Py<PyAny>, name: Option<&str>) -> PyResult<Self> {
        let mut reader = FileReader(file);
        released(py, || tfmsg_wire::Source::spool(name, &mut reader)).map(Self)
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    #[getter]
    fn size_bytes(&self) -> u64 {
        self.0.size_bytes()
    }
}
