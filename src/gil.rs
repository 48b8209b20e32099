//! Long work runs without the GIL, and takes it ten times a second to hear Ctrl-C.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use tfmsg_wire::{Error, Result, interrupt};

use crate::errors::OrRaise;

/// Below this, giving up the GIL and winning it back costs more than the work.
pub const LARGE_BYTES: usize = 64 << 10;

static PROGRESS: Mutex<Option<Arc<Py<PyAny>>>> = Mutex::new(None);

/// Sets what is called with the share done, from 0 to 1 or `None` if unknown, during long work.
#[pyfunction]
pub fn set_progress(report: Option<Py<PyAny>>) {
    let before = std::mem::replace(
        &mut *PROGRESS.lock().unwrap_or_else(PoisonError::into_inner),
        report.map(Arc::new),
    );
    drop(before);
}

pub fn check_in(share_done: Option<f64>) -> Result<()> {
    let checked = Python::try_attach(|py| {
        py.check_signals()?;
        let report = PROGRESS.lock().unwrap_or_else(PoisonError::into_inner).clone();
        report.map_or(Ok(()), |report| report.call1(py, (share_done,)).map(drop))
    });
    checked.unwrap_or(Ok(())).map_err(Error::external)
}

pub fn released<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| interrupt::watched(check_in, work)).or_raise()
}

#[inline]
pub fn released_if<T: Send>(
    py: Python,
    is_large: bool,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    if is_large { released(py, work) } else { work().or_raise() }
}
