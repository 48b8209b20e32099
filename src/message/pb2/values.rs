//! Values on their way in from Python, by upb's rules where those differ from the builders'.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use tfmsg_messages::builder::{Refusal, assign, check_depth};
use tfmsg_messages::{Key, List, Map, Shared, Value, View};
use tfmsg_messages::{default_instance, message_of, new_message, unshare};
use tfmsg_schema::{Form, Kind, MessageType, Shape};
use tfmsg_wire::Limits;

use super::{MutableMessage, RepeatedContainer};
use crate::cpython::objects::keywords;
use crate::message::from_python::{Input, Staged, field_named, map_of, push_all};
use crate::message::target::{Subject, Target};
use crate::message::{classes, numbers};
use crate::{Object, errors, names};

/// A value of a kind other than a message.
#[inline]
pub fn scalar(subject: Subject, kind: Kind, object: &Object) -> PyResult<Value> {
    let input = Input { subject, form: Form::Plain, depth: 0 };
    match kind {
        Kind::Double => float(subject, object).map(Value::F64),
        Kind::Float => float(subject, object).map(|wide| Value::F32(wide as f32)),
        Kind::String => match object.cast::<PyString>() {
            Ok(text) => input.string(text.to_str()?),
            Err(_) if object.is_instance_of::<PyBytes>() => {
                input.string(object.call_method0("decode")?.cast::<PyString>()?.to_str()?)
            }
            Err(_) => Err(errors::expected(subject, "str or bytes", object)),
        },
        Kind::Bytes if !object.is_instance_of::<PyBytes>() => {
            Err(errors::expected(subject, "bytes", object))
        }
        Kind::Bool => (object.extract())
            .or_else(|_| object.extract::<i64>().map(|number| number != 0))
            .map(Value::Bool)
            .map_err(|error| reworded(error, subject, "bool or int", object)),
        Kind::Enum(id) => match object.cast::<PyString>() {
            Ok(name) => name.to_str().and_then(|_| input.of_kind(kind, object)),
            Err(_) => input.member_number(id, object),
        },
        _ => input.of_kind(kind, object),
    }
}

#[inline]
fn float(subject: Subject, object: &Object) -> PyResult<f64> {
    // An array of one element has a `__float__`.
    let is_plain = object.is_exact_instance_of::<PyFloat>() || object.is_instance_of::<PyInt>();
    if !is_plain && object.get_type().name()? == "ndarray" {
        return Err(errors::expected(subject, "float", object));
    }
    object.extract().map_err(|error| reworded(error, subject, "float", object))
}

/// A `TypeError` that names the field. An `OverflowError` stays one, as in upb.
#[cold]
fn reworded(error: PyErr, subject: Subject, wanted: &str, object: &Object) -> PyErr {
    match error.is_instance_of::<pyo3::exceptions::PyTypeError>(object.py()) {
        true => errors::expected(subject, wanted, object),
        false => error,
    }
}

#[inline]
pub fn key(subject: Subject, object: &Object) -> PyResult<Key> {
    let Shape::Map { key } = subject.field.shape else { unreachable!("only a map has keys") };
    Ok(match scalar(subject, key, object)? {
        Value::Str(text) => Key::Str(text),
        other => other.get().to_key(),
    })
}

/// The values of a message of this type: a mutable one, an immutable one, or one of Google's.
pub fn message(
    subject: impl std::fmt::Display,
    wanted: &'static MessageType,
    object: &Object,
) -> PyResult<Shared> {
    let py = object.py();
    if let Ok(mutable) = object.cast::<MutableMessage>() {
        let found = Some(mutable.get().snapshot(py)).filter(|it| it.message_type().id == wanted.id);
        return found.ok_or_else(|| errors::expected(subject, wanted.full_name, object));
    }
    let immutable = match object.hasattr("DESCRIPTOR")? {
        true => names::FROM_PROTOBUF
            .call(py, (classes::message_class(py, wanted)?.object(py), object))?,
        false => object.clone(),
    };
    Target::values_of(&immutable, wanted, subject).map(|view| view.detach())
}

/// One of a field's values. In a constructor, which lies `depth` deep, a dict stands for a message.
#[inline]
pub fn value(subject: Subject, object: &Object, depth: Option<u32>) -> PyResult<Value> {
    let Some(wanted) = message_of(subject.field.kind) else {
        return scalar(subject, subject.field.kind, object);
    };
    let message = match depth.zip(object.cast::<PyDict>().ok()) {
        None => message(subject, wanted, object)?,
        Some((Limits::DEFAULT_DEPTH.., _)) => {
            return Err(errors::refused(subject, Refusal::TooDeep));
        }
        // Converting a value can run Python code, which must not reach the dict that is walked.
        Some((depth, fields)) => {
            construct(wanted, Some(&fields.copy()?), depth + subject.field.levels())?
        }
    };
    Ok(Value::Message(View::new(message)))
}

pub fn list(subject: Subject, object: &Object, depth: Option<u32>) -> PyResult<Box<dyn List>> {
    let (py, field) = (object.py(), subject.field);
    let mut list = default_instance(subject.owner).field(field.index).list().share();
    if !object.is_exact_instance_of::<PyList>() && !object.is_exact_instance_of::<PyTuple>() {
        let other = object.cast::<RepeatedContainer>().ok().map(|other| other.get());
        if let Some(other) = other.filter(|other| other.field.kind == field.kind) {
            return Ok(other.snapshot(py).field(other.field.index).list().share());
        }
        // Where an array does not suit, going through its items gives upb's error.
        if numbers::extend_from_buffer(&mut *list, object, subject).unwrap_or(false) {
            return Ok(list);
        }
    }
    let items = object.try_iter().map_err(|_| errors::expected(subject, "an iterable", object))?;
    push_all(&mut *list, items, |item| value(subject, item, depth)).map(|()| list)
}

pub fn map(subject: Subject, object: &Object, depth: Option<u32>) -> PyResult<Box<dyn Map>> {
    map_of(subject, object, |named| key(subject, named), |given| value(subject, given, depth))
}

/// A message that lies `depth` deep. `None` leaves a field out, and of a oneof the last one counts.
pub fn construct(
    owner: &'static MessageType,
    fields: Option<&Bound<PyDict>>,
    depth: u32,
) -> PyResult<Shared> {
    let mut message = new_message(owner);
    let Some(fields) = fields else { return Ok(message) };
    let target = unshare(&mut message);
    for (name, object) in keywords(classes::field_names(fields.py(), owner)?, fields) {
        let field = field_named(owner, name, errors::value)?;
        let subject = Subject { owner, field };
        let staged = match field.shape {
            _ if object.is_none() => continue,
            Shape::Repeated { .. } => Staged::List(list(subject, &object, Some(depth))?),
            Shape::Map { .. } => Staged::Map(map(subject, &object, Some(depth))?),
            _ => Staged::One(value(subject, &object, Some(depth))?),
        };
        check_depth(depth, field, staged.get()).map_err(|why| errors::refused(subject, why))?;
        assign(target, field, staged.get());
    }
    Ok(message)
}
