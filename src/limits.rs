//! `tfmsg.Limits`.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::{Object, errors};

/// Bounds on what a reader accepts. Passing one raises `LimitError`.
///
/// `max_depth` is how deep messages may nest, up to 1,000. `max_decompressed_bytes` is how far
/// compressed input may inflate; `None` allows 200 times its size, and at least 256 MiB.
/// `max_decoded_bytes` is how much memory may be built from an input; `None` allows 500 times its
/// size as stored, and at least 512 MiB and ten times a given `max_decompressed_bytes`, but at
/// most half of a container's memory limit.
///
/// >>> GraphDef.read("zeros.pb.gz", limits=Limits(max_decompressed_bytes=8 << 30))
#[pyclass(module = "tfmsg", frozen, eq, hash, get_all)]
#[derive(PartialEq, Hash)]
pub struct Limits {
    max_depth: u32,
    max_decompressed_bytes: Option<u64>,
    max_decoded_bytes: Option<u64>,
}

/// For the stable ABI, pyo3 makes an `i128` with `>>`, which an object with only `__index__` lacks.
fn whole(given: &Object) -> PyResult<i128> {
    given.extract::<i64>().map(i128::from).or_else(|_| given.extract())
}

fn whole_or_none(given: &Object) -> PyResult<Option<i128>> {
    (!given.is_none()).then(|| whole(given)).transpose()
}

fn size_bytes(name: &str, given: Option<i128>) -> PyResult<Option<u64>> {
    match given {
        Some(..0) => Err(errors::value(format!("{name} must not be negative"))),
        given => Ok(given.map(|size| size.try_into().unwrap_or(u64::MAX))),
    }
}

#[pymethods]
impl Limits {
    #[new]
    #[pyo3(signature = (*, max_depth = 100, max_decompressed_bytes = None, max_decoded_bytes = None))]
    fn new(
        #[pyo3(from_py_with = whole)] max_depth: i128,
        #[pyo3(from_py_with = whole_or_none)] max_decompressed_bytes: Option<i128>,
        #[pyo3(from_py_with = whole_or_none)] max_decoded_bytes: Option<i128>,
    ) -> PyResult<Self> {
        let greatest = tfmsg_wire::Limits::GREATEST_DEPTH;
        if !(1..=greatest.into()).contains(&max_depth) {
            let text = format!("max_depth must be from 1 to {greatest}, not {max_depth}");
            return Err(errors::value(text));
        }
        Ok(Self {
            max_depth: max_depth as u32,
            max_decompressed_bytes: size_bytes("max_decompressed_bytes", max_decompressed_bytes)?,
            max_decoded_bytes: size_bytes("max_decoded_bytes", max_decoded_bytes)?,
        })
    }

    fn __repr__(&self) -> String {
        let [inflated, decoded] = [self.max_decompressed_bytes, self.max_decoded_bytes]
            .map(|size| size.map_or("None".to_owned(), |size| size.to_string()));
        let depth = self.max_depth;
        format!(
            "Limits(max_depth={depth}, max_decompressed_bytes={inflated}, max_decoded_bytes={decoded})"
        )
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        let keywords = PyDict::new(py);
        keywords.set_item("max_depth", self.max_depth)?;
        keywords.set_item("max_decompressed_bytes", self.max_decompressed_bytes)?;
        keywords.set_item("max_decoded_bytes", self.max_decoded_bytes)?;
        Ok((PyTuple::empty(py), keywords))
    }
}

impl Limits {
    #[inline]
    pub fn or_default(limits: Option<&Self>) -> tfmsg_wire::Limits {
        let Some(&Self { max_depth, max_decompressed_bytes, max_decoded_bytes }) = limits else {
            return Default::default();
        };
        let stored_bytes = None;
        tfmsg_wire::Limits { max_depth, max_decompressed_bytes, max_decoded_bytes, stored_bytes }
    }
}
