//! Prints text format, byte for byte as Google's `text_format.MessageToString` does.

use tfmsg_schema::{Field, Kind, MessageType, Shape};
use tfmsg_wire::{Limits, interrupt};

use crate::google::protobuf::Any;
use crate::number_text::push_number;
use crate::printed::{LOT_BYTES, Milestone};
use crate::{FieldRef, Reflect, ValueRef, any, enum_of};

const LONGEST_ESCAPE: usize = 4;

#[derive(Clone, Copy)]
pub struct PrintOptions {
    /// A comment stands for the elements of a list of numbers past this many.
    pub max_numbers: usize,
    /// A comment stands for the part of a string or of bytes past this length.
    pub max_string_bytes: usize,
}

impl Default for PrintOptions {
    fn default() -> Self {
        Self { max_numbers: usize::MAX, max_string_bytes: usize::MAX }
    }
}

pub fn print(message: &dyn Reflect, options: PrintOptions) -> String {
    let mut printer = Printer::new(options);
    printer.message(message);
    printer.out
}

/// Prints one field of a message.
pub fn print_field(message: &dyn Reflect, field: &Field, options: PrintOptions) -> String {
    let mut printer = Printer::new(options);
    printer.field(message.message_type(), field, message.field(field.index));
    printer.out
}

struct Printer {
    out: String,
    milestone: Milestone,
    depth: u32,
    options: PrintOptions,
}

impl Printer {
    fn new(options: PrintOptions) -> Self {
        Self { out: String::new(), milestone: Milestone::FIRST, depth: 0, options }
    }

    fn start_line(&mut self, text: &str) {
        self.milestone.approach(&mut self.out, 0);
        for _ in 0..self.depth {
            self.out.push_str("  ");
        }
        self.out.push_str(text);
    }

    fn block(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        self.start_line(name);
        self.out.push_str(" {\n");
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.start_line("}\n");
    }

    fn message(&mut self, message: &dyn Reflect) {
        if message.downcast::<Any>().is_some_and(|packed| self.expanded(packed)) {
            return;
        }
        for (field, value) in message.present_fields() {
            self.field(message.message_type(), field, value);
        }
    }

    /// Prints an `Any` as the message that it holds. One that cannot be opened within the limit
    /// on nesting is left to be printed as its two fields, which loses nothing.
    fn expanded(&mut self, packed: &Any) -> bool {
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte);
        let is_printable = packed.type_url.contains('/') && packed.type_url.bytes().all(is_name);
        let levels_left =
            Limits::DEFAULT_DEPTH.checked_sub(self.depth + 1).filter(|_| is_printable);
        let content = match levels_left.map(|levels| any::unpack(packed, levels)) {
            Some(Ok(content)) => content,
            Some(Err(error)) if error.is_external() => interrupt::abandon(error),
            _ => return false,
        };
        self.block(&format!("[{}]", packed.type_url), |printer| printer.message(&*content));
        true
    }

    fn field(&mut self, parent: &MessageType, field: &Field, value: FieldRef) {
        match (value, field.shape) {
            (FieldRef::One(value), _) => self.value(field.name, field.kind, value),
            (FieldRef::List(list), _) => {
                let is_text = matches!(field.kind, Kind::Message(_) | Kind::String);
                let shown = if is_text { usize::MAX } else { self.options.max_numbers };
                list.values()
                    .take(shown)
                    .for_each(|value| self.value(field.name, field.kind, value));
                if list.len() > shown {
                    self.start_line(&format!("# {} more\n", list.len() - shown));
                }
            }
            (FieldRef::Map(map), Shape::Map { key: key_kind }) => {
                for (key, value) in map.entries() {
                    self.block(field.name, |printer| {
                        for (name, kind, value) in
                            [("key", key_kind, key), ("value", field.kind, value)]
                        {
                            if !(parent.proto3 && value.is_zero()) {
                                printer.value(name, kind, value);
                            }
                        }
                    });
                }
            }
            _ => {}
        }
    }

    fn value(&mut self, name: &str, kind: Kind, value: ValueRef) {
        if let ValueRef::Message(child) = value {
            return self.block(name, |printer| printer.message(child));
        }
        self.start_line(name);
        self.out.push_str(": ");
        let limit = self.options.max_string_bytes;
        match (value, enum_of(kind)) {
            (ValueRef::I32(number), Some(declared)) => match declared.name_of(number) {
                Some(name) => self.out.push_str(name),
                None => push_number(&mut self.out, value),
            },
            (ValueRef::Str(text), _) => {
                let end = (0..=limit.min(text.len())).rfind(|end| text.is_char_boundary(*end));
                let (mut shown, rest) = text.split_at(end.unwrap_or(0));
                self.out.push('"');
                while !shown.is_empty() {
                    let lot;
                    (lot, shown) = shown.split_at(shown.floor_char_boundary(LOT_BYTES));
                    self.milestone.approach(&mut self.out, LONGEST_ESCAPE * lot.len());
                    for c in lot.chars() {
                        if c.is_ascii() { escape(&mut self.out, c as u8) } else { self.out.push(c) }
                    }
                }
                self.end_quote(rest.len());
            }
            (ValueRef::Bytes(bytes), _) => {
                let (shown, rest) = bytes.split_at(limit.min(bytes.len()));
                self.out.push('"');
                for lot in shown.chunks(LOT_BYTES) {
                    self.milestone.approach(&mut self.out, LONGEST_ESCAPE * lot.len());
                    lot.iter().for_each(|byte| escape(&mut self.out, *byte));
                }
                self.end_quote(rest.len());
            }
            _ => push_number(&mut self.out, value),
        }
        self.out.push('\n');
    }

    fn end_quote(&mut self, bytes_left_out: usize) {
        self.out.push('"');
        if bytes_left_out > 0 {
            self.out.push_str(&format!("  # {bytes_left_out} more bytes"));
        }
    }
}

#[inline(always)]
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
