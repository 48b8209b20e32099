//! Walks JSON that serde_json has checked. Knowing each value's offset lets errors say where they
//! are, and lets an `Any` look ahead for its type.

use std::borrow::Cow;
use std::io;

use serde_core::de::IgnoredAny;
use serde_json::value::RawValue;
use tfmsg_wire::{Error, Result, interrupt};

/// A longer text is checked as a stream, which is slower but can be interrupted.
const CHECKED_AT_ONCE_BYTES: usize = 128 << 20;

struct Polling<'a>(&'a [u8]);

impl io::Read for Polling<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        interrupt::checkpoint(0);
        self.0.read(out)
    }
}

/// This does not recurse, however deep the text nests.
fn check_syntax(text: &str) -> serde_json::Result<IgnoredAny> {
    match text.len() <= CHECKED_AT_ONCE_BYTES {
        true => serde_json::from_str(text),
        false => serde_json::from_reader(io::BufReader::new(Polling(text.as_bytes()))),
    }
}

/// Always rests at the start of a value, a key or a closing bracket.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if let Err(error) = check_syntax(text) {
            let line_start: usize =
                text.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
            let message = error.to_string();
            let cause =
                format!("invalid JSON ({})", message.split(" at line ").next().unwrap_or_default());
            let fault = if error.is_eof() { Error::truncated(cause) } else { Error::decode(cause) };
            return Err(fault.at_text(text, line_start + error.column().saturating_sub(1)));
        }
        let mut cursor = Self { text, position: 0 };
        cursor.advance(0);
        Ok(cursor)
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    fn advance(&mut self, size: usize) {
        self.position += size;
        while let [0..=b' ' | b',' | b':', ..] = self.rest() {
            self.position += 1;
        }
    }

    pub fn peek(&self) -> u8 {
        self.rest().first().copied().unwrap_or(0)
    }

    pub fn take(&mut self, bracket: u8) -> bool {
        let found = self.peek() == bracket;
        if found {
            self.advance(1);
        }
        found
    }

    /// Steps over a value, and gives its text.
    pub fn raw(&mut self) -> &'a str {
        let rest = &self.text[self.position..];
        let size = match self.peek() {
            b'{' | b'[' | b'"' => {
                let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
                values
                    .next()
                    .and_then(|value| value.ok())
                    .map_or(rest.len(), |value| value.get().len())
            }
            _ => rest
                .bytes()
                .take_while(|byte| !matches!(byte, 0..=b' ' | b',' | b']' | b'}'))
                .count(),
        };
        self.advance(size);
        &rest[..size]
    }

    /// Steps over a string, and gives its content.
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let start = *self;
        let body = &self.text[self.position + 1..];
        let plain = body.bytes().take_while(|byte| !matches!(byte, b'"' | b'\\')).count();
        if body.as_bytes().get(plain) == Some(&b'"') {
            self.advance(plain + 2);
            return Ok(Cow::Borrowed(&body[..plain]));
        }
        let unescaped = serde_json::from_str(self.raw()).map(Cow::Owned);
        unescaped.map_err(|_| start.place(Error::decode("a string holds half of a surrogate pair")))
    }

    pub fn place(&self, error: Error) -> Error {
        error.at_text(self.text, self.position)
    }

    /// Steps into an object or an array.
    pub fn enter(&mut self, bracket: u8) -> Result<()> {
        if self.take(bracket) {
            return Ok(());
        }
        Err(self.expected(if bracket == b'{' { "an object" } else { "a list" }))
    }

    pub fn expected(mut self, what: &str) -> Error {
        let start = self;
        let found = match self.peek() {
            b'{' => "an object",
            b'[' => "a list",
            b'"' => "a string",
            _ => crate::text::excerpt(self.raw()),
        };
        start.place(Error::decode(format!("expected {what}, found {found}")))
    }
}
