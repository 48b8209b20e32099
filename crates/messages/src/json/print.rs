//! Prints JSON.

use base64::Engine;
use tfmsg_schema::{Field, Kind, Shape};
use tfmsg_wire::{Error, Limits, Result};

use super::{WellKnown, time, well_known};
use crate::google::protobuf::Any;
use crate::number_text::push_number;
use crate::printed::{Milestone, PIECE_BYTES};
use crate::{FieldRef, Reflect, ValueRef, any, enum_of};

#[derive(Clone, Copy, Default)]
pub struct PrintOptions {
    /// Spaces for each level; `None` prints one line.
    pub indent: Option<usize>,
    /// Names fields as declared, not in lowerCamelCase.
    pub declared_names: bool,
    /// Makes an unknown field an error.
    pub refuses_unknown: bool,
    /// Prints an enum's number, not its name.
    pub numbers_enums: bool,
    /// Prints the fields without presence that are zero or empty too, after the others.
    pub prints_defaults: bool,
    /// Leaves the quotes off a 64-bit integer that a double holds exactly.
    pub unquotes_integers: bool,
}

pub fn print(message: &dyn Reflect, options: PrintOptions) -> Result<String> {
    let mut printer = Printer { options, is_first: true, ..Printer::default() };
    printer.message(message).map_err(|error| error.in_field(message.message_type().name()))?;
    Ok(printer.out)
}

/// Appends `text` as a JSON string. The C1 controls are escaped too, as terminals obey them.
pub fn push_string(out: &mut String, text: &str) {
    out.push('"');
    push_escaped(out, text);
    out.push('"');
}

#[inline]
fn push_escaped(out: &mut String, text: &str) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        return out.push_str(text);
    }
    let start = out.len();
    // SAFETY: serde_json writes UTF-8, and a `Vec` takes all of it.
    serde_json::to_writer(unsafe { out.as_mut_vec() }, text).expect("any string has JSON");
    // The caller writes the quotes, as a long string comes in pieces.
    out.pop();
    out.remove(start);
    // serde_json leaves DEL and the C1 controls, which start with these bytes.
    if text.bytes().fold(false, |found, byte| found | matches!(byte, 0x7f | 0xc2)) {
        out.split_off(start).chars().for_each(|character| match character.is_control() {
            true => out.push_str(&format!("\\u{:04x}", character as u32)),
            false => out.push(character),
        });
    }
}

#[derive(Default)]
struct Printer {
    out: String,
    milestone: Milestone,
    level: usize,
    any_depth: u32,
    /// Whether the innermost open object or array is still empty.
    is_first: bool,
    options: PrintOptions,
}

impl Printer {
    fn new_line(&mut self) {
        if let Some(indent) = self.options.indent {
            self.out.push('\n');
            const SPACES: &str = "                                ";
            let mut left = indent * self.level;
            while left > 0 {
                let size = left.min(SPACES.len());
                self.out.push_str(&SPACES[..size]);
                left -= size;
            }
        }
    }

    fn enclosed(
        &mut self,
        [open, close]: [char; 2],
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        (self.level, self.is_first) = (self.level + 1, true);
        body(self)?;
        self.level -= 1;
        if !std::mem::take(&mut self.is_first) {
            self.new_line();
        }
        self.out.push(close);
        Ok(())
    }

    fn item(&mut self) {
        self.milestone.approach(&mut self.out, 0);
        if !std::mem::take(&mut self.is_first) {
            self.out.push(',');
        }
        self.new_line();
    }

    /// A field's name needs no escapes.
    fn name(&mut self, name: &str) {
        self.item();
        self.out.push('"');
        self.out.push_str(name);
        self.out.push_str(if self.options.indent.is_some() { "\": " } else { "\":" });
    }

    fn key(&mut self, key: &str) {
        self.item();
        self.string(key);
        self.out.push_str(if self.options.indent.is_some() { ": " } else { ":" });
    }

    fn string(&mut self, mut text: &str) {
        const LONGEST_ESCAPE: usize = 6;
        self.out.push('"');
        while !text.is_empty() {
            let piece;
            (piece, text) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
            self.milestone.approach(&mut self.out, LONGEST_ESCAPE * piece.len());
            push_escaped(&mut self.out, piece);
        }
        self.out.push('"');
    }

    fn check_unknown(&self, message: &dyn Reflect) -> Result<()> {
        if self.options.refuses_unknown { message.unknown().refuse("JSON") } else { Ok(()) }
    }

    fn message(&mut self, message: &dyn Reflect) -> Result<()> {
        self.check_unknown(message)?;
        let message_type = message.message_type();
        let format = match well_known(message_type) {
            None => return self.enclosed(['{', '}'], |printer| printer.fields(message)),
            Some(WellKnown::Wrapper) => {
                return self.field(&message_type.fields[0], message.field(0));
            }
            Some(WellKnown::Any) => {
                let packed = message.downcast().expect("the type is Any");
                return self.enclosed(['{', '}'], |printer| printer.any(packed));
            }
            Some(WellKnown::Duration) => time::format_duration,
            Some(WellKnown::Timestamp) => time::format_timestamp,
        };
        let (FieldRef::One(ValueRef::I64(seconds)), FieldRef::One(ValueRef::I32(nanos))) =
            (message.field(0), message.field(1))
        else {
            unreachable!("both types are seconds and nanos")
        };
        let text = format(seconds, nanos).ok_or_else(|| {
            Error::decode(format!(
                "{seconds} s and {nanos} ns is not a valid {}",
                message_type.name()
            ))
        })?;
        push_string(&mut self.out, &text);
        Ok(())
    }

    fn any(&mut self, packed: &Any) -> Result<()> {
        if packed.type_url.is_empty() && packed.value.is_empty() {
            return Ok(());
        }
        // Each payload is parsed afresh, so the limit must hold for all of them together.
        let used = self.any_depth.max(self.level as u32 / 2);
        let left = Limits::DEFAULT_DEPTH.checked_sub(used + 1);
        let content =
            any::unpack(packed, left.ok_or_else(|| Error::too_deep(Limits::DEFAULT_DEPTH))?)?;
        self.key("@type");
        self.string(&packed.type_url);
        self.any_depth += 1;
        if well_known(content.message_type()).is_some() {
            self.key("value");
            self.message(&*content)?;
        } else {
            self.check_unknown(&*content)?;
            self.fields(&*content)?;
        }
        self.any_depth -= 1;
        Ok(())
    }

    fn fields(&mut self, message: &dyn Reflect) -> Result<()> {
        let declared =
            if self.options.prints_defaults { message.message_type().fields } else { &[] };
        let defaults = (declared.iter())
            .filter(|field| field.shape != Shape::Optional && message.present(field).is_none())
            .map(|field| (field, message.field(field.index)));
        message.present_fields().chain(defaults).try_for_each(|(field, value)| {
            self.name(if self.options.declared_names { field.name } else { field.json_name });
            self.field(field, value).map_err(|error| error.in_field(field.name))
        })
    }

    fn field(&mut self, field: &Field, value: FieldRef) -> Result<()> {
        match value {
            FieldRef::Absent => Ok(()),
            FieldRef::One(value) => self.value(field.kind, value),
            FieldRef::List(list) => self.enclosed(['[', ']'], |printer| {
                list.values().enumerate().try_for_each(|(index, value)| {
                    printer.item();
                    printer.value(field.kind, value).map_err(|error| error.in_element(index))
                })
            }),
            FieldRef::Map(map) => self.enclosed(['{', '}'], |printer| {
                map.entries().try_for_each(|(key, value)| {
                    match key {
                        ValueRef::Str(text) => printer.key(text),
                        number => printer.key(&format!("{:?}", number.to_key())),
                    }
                    printer.value(field.kind, value).map_err(|error| error.in_element(key.to_key()))
                })
            }),
        }
    }

    fn value(&mut self, kind: Kind, value: ValueRef) -> Result<()> {
        let (out, options) = (&mut self.out, self.options);
        let is_bare = |number: i128| options.unquotes_integers && number as f64 as i128 == number;
        let mut quoted = |content: &dyn Fn(&mut String)| {
            out.push('"');
            content(out);
            out.push('"');
        };
        match value {
            ValueRef::Message(child) => return self.message(child),
            ValueRef::Str(text) => self.string(text),
            ValueRef::Bytes(bytes) => {
                out.push('"');
                // Only the last piece is padded, as the others hold whole groups of three bytes.
                for piece in bytes.chunks(3 * PIECE_BYTES) {
                    self.milestone.approach(out, 2 * piece.len());
                    base64::engine::general_purpose::STANDARD.encode_string(piece, out);
                }
                out.push('"');
            }
            ValueRef::I64(number) if is_bare(number.into()) => push_number(out, value),
            ValueRef::U64(number) if is_bare(number.into()) => push_number(out, value),
            ValueRef::I64(_) | ValueRef::U64(_) => quoted(&|out| push_number(out, value)),
            ValueRef::F32(number) if !number.is_finite() => {
                push_string(out, non_finite(number.into()))
            }
            ValueRef::F64(number) if !number.is_finite() => push_string(out, non_finite(number)),
            ValueRef::I32(number) if !options.numbers_enums => {
                match enum_of(kind).and_then(|declared| declared.name_of(number)) {
                    Some(name) => push_string(out, name),
                    None => push_number(out, value),
                }
            }
            _ => push_number(out, value),
        }
        Ok(())
    }
}

pub fn non_finite(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
