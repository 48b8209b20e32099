//! Whole messages to and from bytes, text and files.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyType};
use tfmsg_messages::{
    FieldRef, Reflect, Shared, ValueRef, View, binary, json, text, without_unknown,
};
use tfmsg_schema::{Field, MessageType};
use tfmsg_storage::compression::with_plain;
use tfmsg_storage::lookalike;
use tfmsg_trace::{OpenOptions, riegeli};
use tfmsg_wire::{Reader, Result, Writer, put_varint};

use super::{Message, reflection, to_python};
use crate::cpython::buffer::has_buffer;
use crate::cpython::objects;
use crate::cpython::slots::type_of_class;
use crate::errors::{self, OrRaise};
use crate::gil::{LARGE_BYTES, released, released_if};
use crate::limits::Limits;
use crate::names::Name;
use crate::source::Source;
use crate::streams::{self, Output, bytes_like};

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Format {
    Binary,
    Text,
    Json,
}

impl Format {
    fn from_name(name: &str) -> PyResult<Self> {
        let cause = || format!("format must be 'binary', 'text' or 'json', not '{name}'");
        name.parse().map_err(|_| errors::value(cause()))
    }
}

/// Whether work on the message is worth releasing the GIL for. Looks at a bounded part of it.
#[inline]
pub fn is_large(message: &dyn Reflect) -> bool {
    /// Takes the size, roughly in bytes, from `budget`; `None` once that runs out.
    fn spend(message: &dyn Reflect, budget: usize) -> Option<usize> {
        let value = |budget: usize, value: ValueRef| match value {
            ValueRef::Message(child) => spend(child, budget.checked_sub(256)?),
            _ => budget.checked_sub(value.string_bytes()),
        };
        let budget = budget.checked_sub(message.string_bytes())?;
        let can_grow = |field: &&Field| !field.is_singular() || field.is_message();
        message.message_type().fields.iter().filter(can_grow).try_fold(budget, |budget, field| {
            match message.field(field.index) {
                FieldRef::One(one) => value(budget, one),
                FieldRef::List(list) => {
                    list.values().try_fold(budget.checked_sub(32 * list.len())?, value)
                }
                FieldRef::Map(map) if !map.is_empty() => (map.entries())
                    .try_fold(budget.checked_sub(64 * map.len())?, |budget, (key, entry)| {
                        value(budget.checked_sub(key.string_bytes())?, entry)
                    }),
                _ => Some(budget),
            }
        })
    }
    spend(message, LARGE_BYTES).is_none()
}

#[inline]
pub fn to_bytes<'py>(py: Python<'py>, message: &dyn Reflect) -> PyResult<Bound<'py, PyBytes>> {
    let encoded = released_if(py, is_large(message), || Ok(binary::encode(message)))?;
    match encoded.as_slice() {
        Some(whole) => objects::bytes(py, whole),
        None => objects::join(py, encoded),
    }
}

#[inline]
pub fn decode(
    message_type: &'static MessageType,
    data: &Bound<PyBytes>,
    limits: Option<&Limits>,
) -> PyResult<Shared> {
    let (py, data, limits) = (data.py(), data.as_bytes(), Limits::or_default(limits));
    released_if(py, data.len() >= LARGE_BYTES, || binary::decode(message_type, data, limits))
}

pub fn hash(canonical: Writer) -> u64 {
    let mut hasher = DefaultHasher::new();
    canonical.pieces().for_each(|piece| hasher.write(piece));
    hasher.finish()
}

pub fn write_delimited(py: Python, message: &dyn Reflect, stream: Py<PyAny>) -> PyResult<()> {
    released_if(py, is_large(message), || {
        let mut encoded = binary::encode(message);
        encoded.varint(encoded.len() as u64);
        streams::write_whole(stream, &encoded)
    })
}

#[pyfunction]
pub fn encode_varint(value: u64) -> Vec<u8> {
    let mut encoded = Vec::new();
    put_varint(&mut encoded, value);
    encoded
}

#[pyfunction]
pub fn parse_varint(data: &[u8]) -> PyResult<u64> {
    Reader::new(data).varint().or_raise()
}

/// What `print` makes of the message.
pub fn printed<'py>(
    py: Python<'py>,
    message: &dyn Reflect,
    print: impl FnOnce(&dyn Reflect) -> Result<String> + Send,
) -> PyResult<Bound<'py, PyString>> {
    objects::string(py, &released_if(py, is_large(message), || print(message))?)
}

pub fn to_text<'py>(py: Python<'py>, message: &dyn Reflect) -> PyResult<Bound<'py, PyString>> {
    printed(py, message, |message| text::print(message, Default::default()))
}

pub type Reduced<'py> = (Bound<'py, PyAny>, (&'static str, Bound<'py, PyBytes>));

/// A pickle holds the type's name and its wire bytes, and calls `loader` in `tfmsg._pickles`.
pub fn reduce<'py>(
    py: Python<'py>,
    loader: &Name,
    message: &dyn Reflect,
) -> PyResult<Reduced<'py>> {
    Ok((loader.get(py)?.clone(), (message.message_type().full_name, to_bytes(py, message)?)))
}

/// Parses a string, or the bytes of a text file.
pub fn parse_characters<'py>(
    py: Python<'py>,
    input: &Bound<PyAny>,
    parse: impl Fn(&str) -> Result<Shared> + Sync,
) -> PyResult<Bound<'py, PyAny>> {
    let message = if let Ok(text) = input.cast::<PyString>() {
        let text = text
            .to_str()
            .map_err(|_| errors::value("text: a lone surrogate is not valid UTF-8"))?;
        released_if(py, text.len() >= LARGE_BYTES, || parse(text))?
    } else if has_buffer(input) {
        let data = bytes_like(input, "text")?;
        let data = data.as_bytes();
        released_if(py, data.len() >= LARGE_BYTES, || parse(&text::decode_characters(data)?))?
    } else {
        return Err(errors::expected("text", "str or bytes", input));
    };
    to_python::message(py, View::new(message))
}

/// The start of a file as text, decoded as `read_message` would.
#[pyfunction]
pub fn decode_head(head: &[u8]) -> String {
    text::decode_head(head).into_owned()
}

#[pyfunction]
pub fn read_message<'py>(
    cls: &Bound<'py, PyType>,
    source: &Source,
    format: &str,
    compression: Option<&str>,
    limits: Option<&Limits>,
) -> PyResult<Bound<'py, PyAny>> {
    let (message_type, limits) = (type_of_class(cls)?, Limits::or_default(limits));
    let (compression, limits) =
        (streams::compression(compression)?, limits.for_input(source.0.size_bytes()));
    let format = Format::from_name(format)?;
    let options = json::ParseOptions { limits, ignore_unknown_fields: false };
    let parse = |plain: &tfmsg_storage::Source| {
        let plain = &match format {
            Format::Binary if message_type.full_name == "tensorflow.profiler.XSpace" => {
                riegeli::merged(plain, &OpenOptions { limits, ..OpenOptions::default() })?.0
            }
            _ => plain.clone(),
        };
        let mut buffer = Vec::new();
        let data = plain.read_all(&mut buffer)?;
        let parsed = match format {
            Format::Binary => binary::decode(message_type, data, limits)
                .map_err(|error| lookalike::explain(error, plain)),
            Format::Text => text::decode_characters(data)
                .and_then(|text| text::parse(message_type, &text, limits)),
            Format::Json => text::decode_characters(data)
                .and_then(|text| json::parse(message_type, &text, options)),
        };
        parsed.map_err(|error| error.in_file(plain.name()))
    };
    let message = released(cls.py(), || with_plain(&source.0, compression, limits, parse))?;
    to_python::message(cls.py(), View::new(message))
}

/// `name` is the file's, for errors.
#[pyfunction]
pub fn write_message(
    py: Python,
    message: &Message,
    file: Py<PyAny>,
    name: Option<PathBuf>,
    format: &str,
    compression: Option<&str>,
    drop_unknown_fields: bool,
) -> PyResult<()> {
    let refuses_unknown = !drop_unknown_fields;
    let text = text::PrintOptions { refuses_unknown, ..Default::default() };
    let json = json::PrintOptions { indent: Some(2), refuses_unknown, ..Default::default() };
    let (message, name) = (&*message.view, name.map(|name| name.display().to_string()));
    let format = Format::from_name(format)?;
    Output::new(file, compression)?.fill(py, |out| {
        let printed = match format {
            Format::Binary => {
                let stripped =
                    drop_unknown_fields.then(|| without_unknown(message, true)).flatten();
                return Ok(binary::encode(stripped.as_deref().unwrap_or(message)).write_to(out)?);
            }
            Format::Text => text::print(message, text),
            Format::Json => json::print(message, json),
        };
        out.write_all(printed.map_err(|error| error.in_file(name.as_deref()))?.as_bytes())?;
        Ok(out.write_all(if format == Format::Json { b"\n" } else { b"" })?)
    })
}

/// Text format of a message or of one of its fields, for people: comments stand for unknown
/// fields, and if `brief` for most of each long value.
#[pyfunction]
pub fn print_text<'py>(
    py: Python<'py>,
    message: &Message,
    field: Option<&Bound<PyAny>>,
    brief: bool,
) -> PyResult<Bound<'py, PyString>> {
    let message = &*message.view;
    let field = field.map(|name| reflection::field(message.message_type(), name)).transpose()?;
    let mut options = text::PrintOptions { marks_unknown: true, ..Default::default() };
    (options.max_numbers, options.max_string_bytes) = brief.then_some((12, 120)).unzip();
    printed(py, message, |message| match field {
        Some(field) => text::print_field(message, field, options),
        None => text::print(message, options),
    })
}
