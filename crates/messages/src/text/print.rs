//! Prints text format, byte for byte as Google's `text_format.MessageToString` does.

use tfmsg_schema::{Field, Kind, MessageType, Shape};
use tfmsg_wire::{Result, WireValue};

use super::lexer::is_type_url;
use crate::google::protobuf::Any;
use crate::number_text::{push_as_c, push_number};
use crate::printed::{Milestone, PIECE_BYTES};
use crate::{FieldRef, Reflect, Unknown, ValueRef, any, enum_of};

const LONGEST_ESCAPE: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct PrintOptions {
    /// A comment stands for the elements of a list of numbers past this many.
    pub max_numbers: Option<usize>,
    /// A comment stands for the part of a string or of bytes past this length.
    pub max_string_bytes: Option<usize>,
    /// Whether a comment stands for each unknown field.
    pub marks_unknown: bool,
    /// Makes an unknown field an error, which nothing else is.
    pub refuses_unknown: bool,
    /// Prints what `str` gives for a message of Google's upb runtime: whole floats have no point,
    /// an `Any` stays packed, and a map's entry shows a key or a value that is zero.
    pub is_upb: bool,
}

pub fn print(message: &dyn Reflect, options: PrintOptions) -> Result<String> {
    let mut printer = Printer { options, ..Printer::default() };
    printer.message(message).map_err(|error| error.in_field(message.message_type().name()))?;
    Ok(printer.out)
}

/// Prints one field of a message.
pub fn print_field(message: &dyn Reflect, field: &Field, options: PrintOptions) -> Result<String> {
    let mut printer = Printer { options, ..Printer::default() };
    printer.field(message.message_type(), field, message.field(field.index))?;
    Ok(printer.out)
}

#[derive(Default)]
struct Printer {
    out: String,
    milestone: Milestone,
    depth: u32,
    options: PrintOptions,
}

impl Printer {
    fn start_line(&mut self, text: &str) {
        self.milestone.approach(&mut self.out, 0);
        for _ in 0..self.depth {
            self.out.push_str("  ");
        }
        self.out.push_str(text);
    }

    fn block(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.start_line(name);
        self.out.push_str(" {\n");
        self.depth += 1;
        body(self)?;
        self.depth -= 1;
        self.start_line("}\n");
        Ok(())
    }

    fn message(&mut self, message: &dyn Reflect) -> Result<()> {
        // An `Any` that cannot be opened is printed as its two fields, which loses nothing.
        if let Some(packed) = message.downcast::<Any>()
            && !self.options.is_upb
            && is_type_url(&packed.type_url)
            && let Some(content) = any::open(packed, self.depth)
        {
            self.milestone.approach(&mut self.out, 2 * packed.type_url.len());
            self.block(&format!("[{}]", packed.type_url), |printer| printer.message(&*content))?;
        } else {
            for (field, value) in message.present_fields() {
                self.field(message.message_type(), field, value)
                    .map_err(|error| error.in_field(field.name))?;
            }
        }
        if self.options.refuses_unknown {
            message.unknown().refuse("text")?;
        } else if self.options.marks_unknown {
            self.mark(message.unknown());
        }
        Ok(())
    }

    #[inline(never)]
    fn mark(&mut self, unknown: &Unknown) {
        let mut fields = unknown.fields();
        for (number, value) in fields.by_ref().take(self.options.max_numbers.unwrap_or(usize::MAX))
        {
            self.start_line(&format!("# unknown field {number}: "));
            match value {
                WireValue::Varint(value) => self.out += &value.to_string(),
                WireValue::Fixed32(value) => self.out += &format!("{value:#010x}"),
                WireValue::Fixed64(value) => self.out += &format!("{value:#018x}"),
                WireValue::Delimited(bytes) => self.bytes(bytes),
                WireValue::Group(bytes) => {
                    self.out.push_str("group ");
                    self.bytes(bytes);
                }
            }
            self.out.push('\n');
        }
        if let count @ 1.. = fields.count() {
            self.start_line(&format!("# {count} more\n"));
        }
    }

    fn field(&mut self, parent: &MessageType, field: &Field, value: FieldRef) -> Result<()> {
        match (value, field.shape) {
            (FieldRef::One(value), _) => self.value(field.name, field.kind, value)?,
            (FieldRef::List(list), _) => {
                let is_text = matches!(field.kind, Kind::Message(_) | Kind::String);
                let shown = self.options.max_numbers.filter(|_| !is_text).unwrap_or(usize::MAX);
                for index in 0..list.len().min(shown) {
                    self.value(field.name, field.kind, list.at(index))
                        .map_err(|error| error.in_element(index))?;
                }
                if list.len() > shown {
                    self.start_line(&format!("# {} more\n", list.len() - shown));
                }
            }
            (FieldRef::Map(map), Shape::Map { key: key_kind }) => {
                let omits_zeros = parent.proto3 && !self.options.is_upb;
                for (key, value) in map.entries() {
                    let parts = [("key", key_kind, key), ("value", field.kind, value)];
                    self.block(field.name, |printer| {
                        (parts.into_iter())
                            .filter(|(.., value)| !(omits_zeros && value.is_zero()))
                            .try_for_each(|(name, kind, value)| printer.value(name, kind, value))
                    })
                    .map_err(|error| error.in_element(key.to_key()))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn value(&mut self, name: &str, kind: Kind, value: ValueRef) -> Result<()> {
        if let ValueRef::Message(child) = value {
            return self.block(name, |printer| printer.message(child));
        }
        self.start_line(name);
        self.out.push_str(": ");
        match (value, enum_of(kind)) {
            (ValueRef::I32(number), Some(declared)) => match declared.name_of(number) {
                Some(name) => self.out.push_str(name),
                None => push_number(&mut self.out, value),
            },
            (ValueRef::Str(text), _) => {
                let limit = self.options.max_string_bytes.unwrap_or(usize::MAX);
                let (mut shown, rest) = text.split_at(text.floor_char_boundary(limit));
                self.out.push('"');
                while !shown.is_empty() {
                    let piece;
                    (piece, shown) = shown.split_at(shown.floor_char_boundary(PIECE_BYTES));
                    self.milestone.approach(&mut self.out, LONGEST_ESCAPE * piece.len());
                    push_escaped(&mut self.out, piece);
                }
                self.end_quote(rest.len());
            }
            (ValueRef::Bytes(bytes), _) => self.bytes(bytes),
            (ValueRef::F32(number), _) if self.options.is_upb => {
                push_as_c(&mut self.out, number.into(), [6, 9], |read| read as f32 == number)
            }
            (ValueRef::F64(number), _) if self.options.is_upb => {
                push_as_c(&mut self.out, number, [15, 17], |read| read == number)
            }
            _ => push_number(&mut self.out, value),
        }
        self.out.push('\n');
        Ok(())
    }

    fn bytes(&mut self, bytes: &[u8]) {
        let limit = self.options.max_string_bytes.unwrap_or(usize::MAX);
        let (shown, rest) = bytes.split_at(limit.min(bytes.len()));
        self.out.push('"');
        for piece in shown.chunks(PIECE_BYTES) {
            self.milestone.approach(&mut self.out, LONGEST_ESCAPE * piece.len());
            match str::from_utf8(piece).ok().filter(|text| text.is_ascii()) {
                Some(text) => push_escaped(&mut self.out, text),
                None => piece.iter().for_each(|byte| escape(&mut self.out, *byte)),
            }
        }
        self.end_quote(rest.len());
    }

    fn end_quote(&mut self, bytes_left_out: usize) {
        self.out.push('"');
        if bytes_left_out > 0 {
            self.out.push_str(&format!("  # {bytes_left_out} more bytes"));
        }
    }
}

/// Most strings need no escape, and are copied at once.
fn push_escaped(out: &mut String, text: &str) {
    let is_special = |byte: u8| byte < b' ' || matches!(byte, b'"' | b'\'' | b'\\' | 0x7f);
    if !text.bytes().fold(false, |any, byte| any | is_special(byte)) {
        return out.push_str(text);
    }
    for c in text.chars() {
        if c.is_ascii() { escape(out, c as u8) } else { out.push(c) }
    }
}

#[inline]
fn escape(out: &mut String, byte: u8) {
    match byte {
        b'\n' => out.push_str("\\n"),
        b'\r' => out.push_str("\\r"),
        b'\t' => out.push_str("\\t"),
        b'"' | b'\'' | b'\\' => out.extend(['\\', char::from(byte)]),
        b' '..=b'~' => out.push(char::from(byte)),
        _ => {
            let digit = |shift: u8| char::from(b'0' + (byte >> shift & 7));
            out.extend(['\\', digit(6), digit(3), digit(0)]);
        }
    }
}
