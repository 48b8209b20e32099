//! One error type, a word wide, that gathers its place as it travels outwards.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Default)]
pub enum ErrorKind {
    /// The input is malformed.
    #[default]
    Decode,
    /// The input ends early.
    Truncated,
    Checksum,
    Limit,
    /// The caller asked for something that cannot be done.
    Usage,
    Io(io::Error),
    /// An error of the embedding program, carried through unchanged.
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// What the caller can ask for to get past an error. The embedding program words it, since the
/// name of the option is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    RaiseMaxDepth,
    RaiseMaxDecodedBytes,
    RaiseMaxDecompressedBytes,
    ReadAsJson,
    ReadAsText,
    ReadAsSequences,
    RewriteIndex,
    DropUnknownFields,
}

#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    kind: ErrorKind,
    cause: String,
    hint: Option<String>,
    remedy: Option<Remedy>,
    path: Option<String>,
    offset: Option<u64>,
    line_and_column: Option<(usize, usize)>,
    record: Option<u64>,
    /// The parts of the field's path, innermost first.
    steps: Vec<String>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, cause: cause.into(), ..Details::default() }))
    }

    pub fn decode(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Decode, cause)
    }

    pub fn truncated(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Truncated, cause)
    }

    pub fn limit(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub fn external(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        let cause = error.to_string();
        Self::new(ErrorKind::External(Box::new(error)), cause)
    }

    pub fn too_deep(max_depth: u32) -> Self {
        Self::limit(format!("messages nest more than {max_depth} deep"))
    }

    #[cold]
    pub fn at(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    /// Moves an offset within a buffer to the offset within the input that the buffer came from.
    #[cold]
    pub fn shifted(mut self, base: u64) -> Self {
        self.0.offset = self.0.offset.map(|offset| offset + base);
        self
    }

    /// Places the error in text, by line and column, both counted from 1.
    #[cold]
    pub fn at_text(mut self, text: &str, offset: usize) -> Self {
        if self.is_external() {
            return self;
        }
        let before = String::from_utf8_lossy(&text.as_bytes()[..offset.min(text.len())]);
        let line = before.rsplit('\n').next().unwrap_or_default();
        self.0.line_and_column = Some((before.matches('\n').count() + 1, line.chars().count() + 1));
        self.at(offset as u64)
    }

    #[cold]
    pub fn in_field(mut self, name: &str) -> Self {
        self.0.steps.push(format!(".{name}"));
        self
    }

    #[cold]
    pub fn in_element(mut self, index: impl fmt::Debug) -> Self {
        self.0.steps.push(format!("[{index:?}]"));
        self
    }

    #[cold]
    pub fn in_record(mut self, index: u64) -> Self {
        self.0.record = Some(index);
        self
    }

    /// Names the file, unless one is named already.
    #[cold]
    pub fn in_file(mut self, path: Option<&str>) -> Self {
        self.0.path = self.0.path.or_else(|| path.map(str::to_owned));
        self
    }

    /// Adds what the user can do, or what the likely reason is.
    #[cold]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    #[cold]
    pub fn with_remedy(mut self, remedy: impl Into<Option<Remedy>>) -> Self {
        self.0.remedy = remedy.into();
        self
    }

    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// Suggests those of `known` that are near the misspelt `name`.
    pub fn suggesting<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match crate::spelling::suggestion(name, known) {
            Some(hint) => self.with_hint(hint),
            None => self,
        }
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    pub fn into_kind(self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the bytes themselves are at fault, as against the caller, a limit or the system.
    pub fn is_damage(&self) -> bool {
        matches!(self.kind(), ErrorKind::Decode | ErrorKind::Truncated | ErrorKind::Checksum)
    }

    /// Whether the embedding program raised it, as for Ctrl-C. Such an error is never skipped.
    pub fn is_external(&self) -> bool {
        matches!(self.kind(), ErrorKind::External(_))
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    pub fn record(&self) -> Option<u64> {
        self.0.record
    }

    /// The field's path, such as `XSpace.planes[2].name`.
    pub fn field(&self) -> Option<String> {
        let path: String = self.0.steps.iter().rev().map(String::as_str).collect();
        (!path.is_empty()).then(|| path.trim_start_matches('.').to_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEPT_AT_EACH_END: usize = 80;
        if let Some(path) = self.path() {
            write!(f, "{path}: ")?;
        }
        if let Some(record) = self.record() {
            write!(f, "record {record}: ")?;
        }
        if let Some(field) = self.field() {
            let head = field.get(..KEPT_AT_EACH_END).filter(|_| field.len() > 3 * KEPT_AT_EACH_END);
            match head.zip(field.get(field.len().saturating_sub(KEPT_AT_EACH_END)..)) {
                Some((head, tail)) => write!(f, "{head}...{tail}: ")?,
                None => write!(f, "{field}: ")?,
            }
        }
        f.write_str(self.cause())?;
        match (self.0.line_and_column, self.offset()) {
            (Some((line, column)), _) => write!(f, " at line {line}, column {column}")?,
            (None, Some(offset)) => write!(f, " at byte {offset}")?,
            (None, None) => {}
        }
        self.0.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    /// Unwraps an `Error` that crossed a `Read` or a `Write` inside an `io::Error`.
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let cause = error.to_string();
            Self::new(ErrorKind::Io(error), cause)
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
