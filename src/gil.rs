//! Every way to give up the GIL and to take it again. Long work runs without it, and takes it ten
//! times a second to check for Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use tfmsg_wire::{Error, Result, interrupt};

use crate::cpython::threads::{self, is_exiting, prepare_for_exit};
use crate::errors::{self, OrRaise};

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
    if is_exiting() {
        return Ok(());
    }
    attached(|py| {
        py.check_signals()?;
        let report = PROGRESS.lock().unwrap_or_else(PoisonError::into_inner).clone();
        report.map_or(Ok(()), |report| report.call1(py, (share_done,)).map(drop))
    })
}

pub fn released<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    prepare_for_exit(py);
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

/// Calls into Python on the thread that Python called, whether or not that has the GIL.
pub fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    let work = |py: Python| work(py).map_err(|error| errors::carried(py, error));
    interrupt::unwatched(|| threads::try_attach(work).unwrap_or_else(|| Err(exiting())))
}

/// Calls into Python from code that a library may run on a thread of its own. Such a thread leaves
/// the call to a new one, and gives up on that if Python exits or the work is interrupted.
///
/// This fails on the exiting thread too, as `work` may wait for a thread that has been stopped.
pub fn attached_for_any_thread<T: Send + 'static>(
    work: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
) -> Result<T> {
    if is_exiting() {
        return Err(exiting());
    }
    if threads::is_known_to_python() {
        return attached(work);
    }
    let (sender, outcome) = channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(attached(work))))?;
    loop {
        match outcome.recv_timeout(interrupt::POLL_EVERY) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => return Err(errors::carried_panic()),
            Err(RecvTimeoutError::Timeout) if is_exiting() => return Err(exiting()),
            Err(RecvTimeoutError::Timeout) => interrupt::poll()?,
        }
    }
}

fn exiting() -> Error {
    std::io::Error::other("Python is exiting").into()
}
