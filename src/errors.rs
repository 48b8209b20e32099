//! The one place where exceptions are made. tfmsg's own are declared in `tfmsg._errors`.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_schema::ArrowError;
use pyo3::exceptions::{PyKeyError, PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;
use tfmsg_messages::builder::Refusal;
use tfmsg_wire::{Error, ErrorKind, Limits, Remedy};

use crate::cpython::threads;
use crate::names;

const PANICKED: &str = "an internal error in tfmsg; please report it";

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(raise)
    }
}

static NAMES_FLAGS: AtomicBool = AtomicBool::new(false);

/// While the command runs, errors name its flags in place of Python's arguments.
#[pyfunction]
pub fn name_flags_in_errors(is_command: bool) {
    NAMES_FLAGS.store(is_command, Ordering::Relaxed);
}

/// An option, as the caller spells it.
fn name(python: &'static str, flag: &'static str) -> &'static str {
    if NAMES_FLAGS.load(Ordering::Relaxed) { flag } else { python }
}

/// For the notes of `roofline`.
pub fn peak_options() -> &'static str {
    name("peak_flops and peak_bandwidth", "--peak-flops and --peak-bandwidth")
}

/// An error's text, and then its remedy in the caller's words.
pub fn worded(text: impl Display, remedy: Option<Remedy>) -> String {
    let Some(remedy) = remedy else { return text.to_string() };
    let raises = |python, flag| format!("{text}; {} raises the limit", name(python, flag));
    let needs = |what, python, flag| format!("{text}; {what} needs {}", name(python, flag));
    match remedy {
        Remedy::RaiseMaxDepth => raises("Limits(max_depth=...)", "--max-depth"),
        Remedy::RaiseMaxDecodedBytes => {
            raises("Limits(max_decoded_bytes=...)", "--max-decoded-bytes")
        }
        Remedy::RaiseMaxDecompressedBytes => {
            raises("Limits(max_decompressed_bytes=...)", "--max-decompressed-bytes")
        }
        Remedy::ReadAsJson => needs("a message in JSON", "format=\"json\"", "`tfmsg convert`"),
        Remedy::ReadAsText => {
            needs("a message in text format", "format=\"text\"", "`tfmsg convert`")
        }
        Remedy::ReadAsSequences => {
            needs("a SequenceExample", "read_sequence_examples", "--sequences")
        }
        Remedy::RewriteIndex => format!("{text}; delete it, or write it again with `tfmsg index`"),
        Remedy::DropUnknownFields => {
            let option = name("drop_unknown_fields=True", "--drop-unknown-fields");
            format!("{text}; write the binary format, or pass {option}")
        }
    }
}

#[cold]
pub fn raise(error: Error) -> PyErr {
    let (text, path) = (worded(&error, error.remedy()), error.path().map(str::to_owned));
    let is_text = matches!(error.remedy(), Some(Remedy::ReadAsJson | Remedy::ReadAsText));
    let place = (error.offset(), error.field(), error.record());
    let class = match error.into_kind() {
        ErrorKind::Decode => &names::DECODE_ERROR,
        ErrorKind::Truncated => &names::TRUNCATED_ERROR,
        ErrorKind::Checksum => &names::CHECKSUM_ERROR,
        ErrorKind::Limit => &names::LIMIT_ERROR,
        ErrorKind::Usage => return value(text),
        ErrorKind::Io(error) => return os_error(error, path),
        ErrorKind::External(error) => {
            return error
                .downcast::<Carried>()
                .map_or_else(|_| runtime(text), |carried| carried.error);
        }
    };
    threads::attach(|py| {
        let made = class.call(py, (text, path, place.0, place.1, place.2)).and_then(|made| {
            if is_text { made.setattr("_is_text", true).map(|()| made) } else { Ok(made) }
        });
        made.map_or_else(|error| error, PyErr::from_value)
    })
}

/// Keeps the classes at hand, since nothing can be imported while Python exits.
pub fn load_classes(py: Python) -> PyResult<()> {
    [&names::DECODE_ERROR, &names::TRUNCATED_ERROR, &names::CHECKSUM_ERROR, &names::LIMIT_ERROR]
        .iter()
        .try_for_each(|class| class.get(py).map(drop))
}

/// A Python exception on its way through Rust, with all that is asked of it without the GIL.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct Carried {
    error: PyErr,
    text: String,
    is_os_error: bool,
    is_interrupt: bool,
}

/// An error for the consumer of an Arrow stream, which gets only a text and a code. If nothing
/// `will_raise` the error itself afterwards, a Ctrl-C is repeated so that it is not lost.
#[cold]
pub fn for_arrow(error: &Error, will_raise: bool) -> ArrowError {
    let text = worded(error, error.remedy()).replace('\0', "\\0");
    let carried = match error.kind() {
        ErrorKind::External(error) => error.downcast_ref::<Carried>(),
        _ => None,
    };
    if !will_raise && carried.is_some_and(|carried| carried.is_interrupt) {
        threads::repeat_ctrl_c();
    }
    // The variant decides the code.
    if carried.is_some_and(|carried| carried.is_os_error)
        || matches!(error.kind(), ErrorKind::Io(_))
    {
        return ArrowError::IoError(text.clone(), std::io::Error::other(text));
    }
    ArrowError::ExternalError(text.into())
}

#[cold]
pub fn carried(py: Python, error: PyErr) -> Error {
    // This has Python make the exception's object. pyo3 would attach anew for that, and panic at exit.
    error.restore(py);
    let error = PyErr::fetch(py);
    Error::external(Carried {
        text: error.to_string(),
        is_os_error: error.is_instance_of::<PyOSError>(py),
        is_interrupt: error.is_instance_of::<PyKeyboardInterrupt>(py),
        error,
    })
}

#[cold]
pub fn carried_panic() -> Error {
    let (error, text) = (panicked(), PANICKED.to_owned());
    Error::external(Carried { error, text, is_os_error: false, is_interrupt: false })
}

/// `OSError` picks its own subclass, such as `FileNotFoundError`, from the code.
fn os_error(error: std::io::Error, path: Option<String>) -> PyErr {
    let text = error.to_string();
    let cause = text.split(" (os error").next().unwrap_or_default().to_owned();
    match error.raw_os_error() {
        Some(code) if cfg!(windows) => PyOSError::new_err((0, cause, path, code)),
        Some(code) => PyOSError::new_err((code, cause, path)),
        None => PyOSError::new_err(path.map_or(cause.clone(), |path| format!("{path}: {cause}"))),
    }
}

#[cold]
pub fn refused(subject: impl Display, refusal: Refusal) -> PyErr {
    match refusal {
        Refusal::Index { index: at, len } => {
            index(format!("{subject}: index {at} is out of range for {len} elements"))
        }
        Refusal::TooDeep => {
            raise(Error::too_deep(Limits::DEFAULT_DEPTH).in_field(&subject.to_string()))
        }
    }
}

#[cold]
pub fn expected(subject: impl Display, what: impl Display, found: &Bound<PyAny>) -> PyErr {
    let name = found
        .get_type()
        .qualname()
        .map_or_else(|_| "another type".to_owned(), |name| name.to_string());
    wrong_type(format!(
        "{subject}: expected {what}, not {}",
        if found.is_none() { "None" } else { &name }
    ))
}

macro_rules! from_text {
    ($($name:ident: $class:ident,)*) => {$(
        #[cold]
        pub fn $name(text: impl Into<String>) -> PyErr {
            pyo3::exceptions::$class::new_err(text.into())
        }
    )*};
}

from_text! {
    attribute: PyAttributeError,
    buffer: PyBufferError,
    index: PyIndexError,
    not_implemented: PyNotImplementedError,
    runtime: PyRuntimeError,
    value: PyValueError,
    wrong_type: PyTypeError,
}

#[cold]
pub fn missing_key(key: impl for<'py> IntoPyObject<'py> + Send + Sync + 'static) -> PyErr {
    PyKeyError::new_err((key,))
}

#[cold]
pub fn warn_of_future(py: Python, text: &std::ffi::CStr) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<pyo3::exceptions::PyFutureWarning>(), text, 1)
}

#[cold]
pub fn in_subinterpreter() -> PyErr {
    pyo3::exceptions::PyImportError::new_err(
        "tfmsg works only in the main interpreter; for mod_wsgi, set WSGIApplicationGroup %{GLOBAL}",
    )
}

#[cold]
pub fn would_block() -> PyErr {
    pyo3::exceptions::PyBlockingIOError::new_err("the file is non-blocking, and has no room")
}

/// A panic is a bug, but it must not cross into C.
#[cold]
pub fn panicked() -> PyErr {
    pyo3::panic::PanicException::new_err(PANICKED)
}

/// `text`, and then the names among `known` that `name` may be a misspelling of.
pub fn with_suggestion<'a>(
    text: String,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    Error::usage(text).suggesting(name, known).to_string()
}
