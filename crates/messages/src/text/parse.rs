//! Parses text format straight into the structs.

use tfmsg_schema::{Field, Kind, MessageType, Shape};
use tfmsg_wire::memory::Allowance;
use tfmsg_wire::{Error, Limits, Result};

use super::lexer::{Lexer, is_type_url};
use super::{bad_value, count_entry, count_value, excerpt, oneof_conflict, unknown_field};
use crate::{Element, Reflect, Shared, Value, any};
use crate::{copy_bytes, copy_str, default_value, message_of, new_message, unshare};

/// What is accepted beyond the text of one whole message of the schema.
#[derive(Clone, Copy, Default)]
pub struct Leniency {
    /// A singular field may be given again, or a oneof's other member.
    pub overwrites: bool,
    pub skips_unknown_fields: bool,
    /// A field may be named by its number.
    pub takes_numbers: bool,
}

pub fn parse(message_type: &MessageType, text: &str, limits: Limits) -> Result<Shared> {
    let mut message = new_message(message_type);
    parse_into(unshare(&mut message), text, limits, Leniency::default()).map(|()| message)
}

pub fn parse_into(
    message: &mut dyn Reflect,
    text: &str,
    limits: Limits,
    leniency: Leniency,
) -> Result<()> {
    let mut budget = limits.budget(text.len());
    let mut parser = Parser {
        lexer: Lexer::new(text),
        depth: 0,
        max_depth: limits.max_depth,
        allowance: budget.open(),
        scratch: Vec::new(),
        leniency,
    };
    while parser.lexer.peek().is_some() {
        parser.field(message).map_err(|error| error.in_field(message.message_type().name()))?;
    }
    Ok(())
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    depth: u32,
    max_depth: u32,
    allowance: Allowance<'a>,
    scratch: Vec<u8>,
    leniency: Leniency,
}

impl Parser<'_> {
    /// Calls `field` until the braces, or the angle brackets, close.
    fn block(&mut self, field: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth >= self.max_depth {
            return Err(self.here(Error::too_deep(self.max_depth)));
        }
        let close =
            if self.lexer.take(b'<') { b'>' } else { self.lexer.expect(b'{').map(|()| b'}')? };
        self.depth += 1;
        while !matches!(self.lexer.peek(), Some(b'}' | b'>') | None) {
            field(self)?;
        }
        self.depth -= 1;
        self.lexer.expect(close)
    }

    fn here(&self, error: Error) -> Error {
        self.lexer.place(error, self.lexer.position())
    }

    fn colon(&mut self, is_optional: bool) -> Result<()> {
        if is_optional && self.lexer.peek() != Some(b':') {
            Ok(())
        } else {
            self.lexer.expect(b':')
        }
    }

    fn separator(&mut self) {
        let _ = self.lexer.take(b',') || self.lexer.take(b';');
    }

    fn field(&mut self, message: &mut dyn Reflect) -> Result<()> {
        let (start, message_type) = (self.lexer.position(), message.message_type());
        if message_type.full_name == any::FULL_NAME && self.lexer.take(b'[') {
            return self.expanded_any(message);
        }
        let name = self.lexer.word("a field name")?;
        let numbered = || {
            let number: u32 = name.parse().ok().filter(|_| self.leniency.takes_numbers)?;
            message_type.fields.iter().find(|field| field.number == number)
        };
        let Some(field) = message_type.field(name).or_else(numbered) else {
            if self.leniency.skips_unknown_fields || message_type.reserved_names.contains(&name) {
                return self.skip_values().map_err(|error| error.in_field(name));
            }
            return Err(self.lexer.place(unknown_field(message_type, name), start));
        };
        self.check_unset(message, field, start)
            .and_then(|()| self.values(message, field))
            .map_err(|error| error.in_field(field.name))?;
        self.separator();
        Ok(())
    }

    fn check_unset(&self, message: &dyn Reflect, field: &Field, start: usize) -> Result<()> {
        let error = if self.leniency.overwrites {
            None
        } else if field.is_singular() && message.present(field).is_some() {
            Some(Error::decode("the field is set twice"))
        } else {
            field.oneof.and_then(|oneof| message.which_oneof(oneof.into())).map(oneof_conflict)
        };
        error.map_or(Ok(()), |error| Err(self.lexer.place(error, start)))
    }

    fn values(&mut self, message: &mut dyn Reflect, field: &Field) -> Result<()> {
        self.colon(field.levels() > 0)?;
        if field.is_singular() {
            count_value(&mut self.allowance, field.kind).map_err(|error| self.here(error))?;
            return self.value(field.kind, message.field_mut(field.index).one());
        }
        if !self.lexer.take(b'[') {
            return self.element(message, field);
        }
        self.list(|parser| parser.element(message, field))
    }

    /// Calls `element` for each element of a list, whose `[` was just read.
    fn list(&mut self, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut has_more = self.lexer.peek() != Some(b']');
        while has_more {
            element(self)?;
            has_more = self.lexer.take(b',');
        }
        self.lexer.expect(b']')
    }

    /// Steps over what follows the name of a field whose type is not known.
    fn skip_values(&mut self) -> Result<()> {
        let has_colon = self.lexer.take(b':');
        match self.lexer.take(b'[') {
            true => self.list(|parser| parser.skip_value(has_colon))?,
            false => self.skip_value(has_colon)?,
        }
        self.separator();
        Ok(())
    }

    fn skip_value(&mut self, has_colon: bool) -> Result<()> {
        let start = self.lexer.position();
        match self.lexer.peek() {
            Some(b'{' | b'<') => self.block(&mut |parser| {
                match parser.lexer.take(b'[') {
                    true => parser.lexer.bracketed_name().map(drop)?,
                    false => parser.lexer.word("a field name").map(drop)?,
                }
                parser.skip_values()
            }),
            _ if !has_colon => Err(self.lexer.expected("':'")),
            Some(b'"' | b'\'') => self.scalar(Kind::Bytes).map(drop),
            _ => {
                let word = self.lexer.signed_word()?;
                let is_name = !word.starts_with(|c: char| c.is_ascii_digit())
                    && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                if is_name || float(&word).is_some() || integer(&word).is_some() {
                    return self.allowance.spend(word.len());
                }
                let cause = format!("{:?} is not a valid value", excerpt(&word));
                Err(self.lexer.place(Error::decode(cause), start))
            }
        }
    }

    fn element(&mut self, message: &mut dyn Reflect, field: &Field) -> Result<()> {
        let Shape::Map { key: key_kind } = field.shape else {
            let list = message.field_mut(field.index).list();
            let index = list.len();
            list.count_push(&mut self.allowance).map_err(|error| self.here(error))?;
            return self
                .value(field.kind, list.push_default())
                .map_err(|error| error.in_element(index));
        };
        count_entry(&mut self.allowance, field.kind).map_err(|error| self.here(error))?;
        let (mut key, mut value) = (default_value(key_kind, None), None);
        self.block(&mut |parser| {
            let start = parser.lexer.position();
            let name = match parser.lexer.word("key or value")? {
                "1" if parser.leniency.takes_numbers => "key",
                "2" if parser.leniency.takes_numbers => "value",
                name => name,
            };
            match name {
                "key" => key = parser.colon(false).and_then(|()| parser.scalar(key_kind))?,
                "value" if value.is_none() => {
                    let parsed =
                        parser.colon(field.is_message()).and_then(|()| parser.owned(field.kind));
                    value = Some(parsed.map_err(|error| error.in_element(key.get().to_key()))?);
                }
                other => {
                    let cause =
                        format!("a map's entry has one key and one value, not {other:?} here");
                    return Err(parser.lexer.place(Error::decode(cause), start));
                }
            }
            parser.separator();
            Ok(())
        })?;
        let value = value.unwrap_or_else(|| default_value(field.kind, None));
        message.field_mut(field.index).map().entry(key.get()).set(value.get());
        Ok(())
    }

    fn expanded_any(&mut self, message: &mut dyn Reflect) -> Result<()> {
        let start = self.lexer.position();
        let type_url = &self.lexer.bracketed_name()?;
        if !is_type_url(type_url) {
            let cause = format!("{:?} is not a valid type URL", excerpt(type_url));
            return Err(self.lexer.place(Error::decode(cause), start));
        }
        let content_type =
            any::type_of(type_url).map_err(|error| self.lexer.place(error, start))?;
        self.check_unset(message, &message.message_type().fields[0], start)?;
        self.colon(true)?;
        let packed = any::pack_as(type_url, &*self.message(content_type)?);
        crate::merge(message, &packed);
        self.separator();
        Ok(())
    }

    fn message(&mut self, message_type: &MessageType) -> Result<Shared> {
        let mut message = new_message(message_type);
        let target = unshare(&mut message);
        self.block(&mut |parser| parser.field(target))?;
        Ok(message)
    }

    fn owned(&mut self, kind: Kind) -> Result<Value> {
        match message_of(kind) {
            Some(message_type) => Ok(Value::Message(crate::View::new(self.message(message_type)?))),
            None => self.scalar(kind),
        }
    }

    fn value(&mut self, kind: Kind, place: &mut dyn Element) -> Result<()> {
        if let Kind::Message(_) = kind {
            let child = place.message_mut();
            return self.block(&mut |parser| parser.field(child));
        }
        place.set(self.scalar(kind)?.get());
        Ok(())
    }

    fn scalar(&mut self, kind: Kind) -> Result<Value> {
        let start = self.lexer.position();
        if let Kind::String | Kind::Bytes = kind {
            self.lexer.string(&mut self.scratch)?;
            self.allowance.spend(self.scratch.len()).map_err(|error| self.here(error))?;
            if kind == Kind::Bytes {
                return Ok(Value::Bytes(copy_bytes(&self.scratch)));
            }
            let text = str::from_utf8(&self.scratch);
            let text = text.map_err(|_| self.lexer.place(Error::decode("invalid UTF-8"), start))?;
            return Ok(Value::Str(copy_str(text)));
        }
        let word = &*self.lexer.signed_word()?;
        unquoted(kind, word).ok_or_else(|| self.lexer.place(bad_value(kind, word), start))
    }
}

fn unquoted(kind: Kind, word: &str) -> Option<Value> {
    match kind {
        Kind::Bool => match word {
            "true" | "True" | "t" | "1" => Some(Value::Bool(true)),
            "false" | "False" | "f" | "0" => Some(Value::Bool(false)),
            _ => None,
        },
        Kind::Double => float(word).map(Value::F64),
        Kind::Float => float(word).map(|value| Value::F32(value as f32)),
        _ => super::whole_value(kind, word, integer),
    }
}

fn float(word: &str) -> Option<f64> {
    // A leading zero means octal, which the format has for integers alone.
    if let [b'0', b'0'..=b'9', ..] = word.trim_start_matches('-').as_bytes() {
        return None;
    }
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}

fn integer(word: &str) -> Option<i128> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&unsigned[2..], 16),
        [b'0', _, ..] => (&unsigned[1..], 8),
        _ => (unsigned, 10),
    };
    let size =
        i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Some(if word.starts_with('-') { -size } else { size })
}
