//! Values on their way in from Python. All checking happens here, before anything is changed.

use std::borrow::Borrow;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyInt, PyIterator, PyMapping, PyString};
use tfmsg_messages::builder::{self, Refusal};
use tfmsg_messages::{FieldRef, Key, List, Map, Reflect, SCHEMA, Shared, Value, ValueRef, View};
use tfmsg_messages::{
    copy_bytes, copy_str, default_instance, enum_of, message_of, new_message, unshare,
};
use tfmsg_schema::{EnumType, Field, Form, Kind, MessageType, Shape};
use tfmsg_wire::Limits;

use super::target::{Subject, Target};
use super::{SequenceView, classes, numbers};
use crate::cpython::objects::{Keyword, keywords};
use crate::gil::LARGE_BYTES;
use crate::streams::bytes_like;
use crate::{Object, errors, names};

/// A whole field's new content.
pub enum Staged {
    One(Value),
    List(Box<dyn List>),
    Map(Box<dyn Map>),
}

impl Staged {
    #[inline]
    pub fn get(&self) -> FieldRef<'_> {
        match self {
            Self::One(value) => FieldRef::One(value.get()),
            Self::List(list) => FieldRef::List(&**list),
            Self::Map(map) => FieldRef::Map(&**map),
        }
    }
}

/// Converts values for one field.
#[derive(Clone, Copy)]
pub struct Input {
    pub subject: Subject,
    pub form: Form,
    /// How many levels of dicts lie above the field.
    pub depth: u32,
}

/// The message with the fields that a call names replaced.
#[inline]
pub fn with_keywords(mut message: Shared, fields: Option<&Bound<PyDict>>) -> PyResult<Shared> {
    if let Some(fields) = fields {
        let names = classes::field_names(fields.py(), message.message_type())?;
        fill(unshare(&mut message), keywords(names, fields), 0, errors::wrong_type)?;
    }
    Ok(message)
}

/// `unknown` makes the error for a name that is no field.
#[inline]
pub fn field_named(
    owner: &'static MessageType,
    name: Keyword,
    unknown: fn(String) -> PyErr,
) -> PyResult<&'static Field> {
    #[cold]
    fn by_text(owner: &'static MessageType, name: Object) -> Result<&'static Field, String> {
        let field = name.cast::<PyString>().ok().and_then(|name| owner.field(name.to_str().ok()?));
        field.ok_or_else(|| {
            let name = name.to_string();
            let text = format!("{} has no field {name:?}", owner.qualified_name());
            errors::with_suggestion(text, &name, owner.field_names())
        })
    }
    name.map(|index| &owner.fields[index]).or_else(|name| by_text(owner, name).map_err(unknown))
}

/// Sets the fields of `message`, which lies `depth` deep, by name.
#[inline]
pub fn fill<'py>(
    message: &mut dyn Reflect,
    fields: impl Iterator<Item = (Keyword<'py>, impl Borrow<Object<'py>>)>,
    depth: u32,
    unknown: fn(String) -> PyErr,
) -> PyResult<()> {
    let owner = message.message_type();
    // The latest field of a oneof is kept apart, so that most calls allocate nothing.
    let (mut last_member, mut more_members) = (None, Vec::new());
    for (name, object) in fields {
        let (field, object) = (field_named(owner, name, unknown)?, object.borrow());
        let subject = Subject { owner, field };
        if field.oneof.is_some() {
            let mut earlier = last_member.iter().chain(&more_members);
            if let Some(rival) = earlier.find(|rival: &&&Field| rival.oneof == field.oneof) {
                let text = format!("{subject}: {} of the same oneof is given too", rival.name);
                return Err(errors::value(text));
            }
            more_members.extend(last_member.replace(field));
        }
        if field.is_singular() && set_plain(message, field, object) {
            continue;
        }
        let staged = Input { subject, form: Form::Plain, depth }.whole(object)?;
        builder::check_depth(depth, field, staged.get())
            .map_err(|refusal| errors::refused(subject, refusal))?;
        builder::assign(message, field, staged.get());
    }
    Ok(())
}

/// Sets a field from an exact `int` or `str` that suits it, which is most of what a constructor is
/// given, without the moves of staging. Gives `false`, and changes nothing, for all else.
#[inline]
fn set_plain(message: &mut dyn Reflect, field: &Field, object: &Object) -> bool {
    let mut set = |value: ValueRef| message.field_mut(field.index).one().set(value);
    match field.kind {
        Kind::Int64 if object.is_exact_instance_of::<PyInt>() => {
            object.extract().map(|number| set(ValueRef::I64(number))).is_ok()
        }
        Kind::Int32 if object.is_exact_instance_of::<PyInt>() => {
            object.extract().map(|number| set(ValueRef::I32(number))).is_ok()
        }
        Kind::String => object.cast_exact::<PyString>().is_ok_and(|text| {
            let text = text.to_str().ok().filter(|text| text.len() < LARGE_BYTES);
            text.map(|text| message.field_mut(field.index).one().set_text(text)).is_some()
        }),
        _ => false,
    }
}

/// Converting a value can run Python code, which must not reach the dict that is being walked.
pub fn from_dict(
    message_type: &'static MessageType,
    fields: &Bound<PyDict>,
    depth: u32,
) -> PyResult<View> {
    let (mut message, names) =
        (new_message(message_type), classes::field_names(fields.py(), message_type)?);
    fill(unshare(&mut message), keywords(names, &fields.copy()?), depth, errors::value)?;
    Ok(View::new(message))
}

impl Input {
    #[inline]
    pub fn whole(self, object: &Object) -> PyResult<Staged> {
        match self.subject.field.shape {
            Shape::Implicit | Shape::Optional => self.value(object).map(Staged::One),
            Shape::Repeated { .. } => self.list(object).map(Staged::List),
            Shape::Map { .. } => self.map(object).map(Staged::Map),
        }
    }

    fn empty(self) -> FieldRef<'static> {
        default_instance(self.subject.owner).field(self.subject.field.index)
    }

    fn list(self, object: &Object) -> PyResult<Box<dyn List>> {
        let kind = self.subject.field.kind;
        if let Some(list) =
            object.cast::<SequenceView>().ok().and_then(|other| other.get().share_if(kind))
        {
            return Ok(list);
        }
        let wanted = || format!("an iterable of {}", SCHEMA.type_name(kind));
        let not_a_list = || errors::expected(self.subject, wanted(), object);
        if object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.is_instance_of::<PyByteArray>()
            || object.is_instance_of::<PyDict>()
        {
            return Err(not_a_list());
        }
        let mut list = self.empty().list().share();
        if !numbers::extend_from_buffer(&mut *list, object, self.subject)? {
            let items = object.try_iter().map_err(|_| not_a_list())?;
            push_all(&mut *list, items, |item| self.value(item))?;
        }
        Ok(list)
    }

    fn map(self, object: &Object) -> PyResult<Box<dyn Map>> {
        map_of(self.subject, object, |key| self.key(key), |value| self.value(value))
    }

    pub fn key(self, object: &Object) -> PyResult<Key> {
        let Shape::Map { key } = self.subject.field.shape else {
            unreachable!("only a map has keys")
        };
        Ok(self.of_kind(key, object)?.get().to_key())
    }

    #[inline]
    pub fn value(self, object: &Object) -> PyResult<Value> {
        self.of_kind(self.subject.field.kind, object)
    }

    #[inline]
    pub fn of_kind(self, kind: Kind, object: &Object) -> PyResult<Value> {
        let expected = |what| errors::expected(self.subject, what, object);
        match kind {
            Kind::Message(_) => self.message(object).map(Value::Message),
            Kind::Bool => object.extract().map(Value::Bool).map_err(|_| expected("bool")),
            Kind::Double => self.float(object).map(Value::F64),
            Kind::Float => self.float(object).map(|wide| Value::F32(wide as f32)),
            Kind::Bytes => {
                let data = bytes_like(object, self.subject)?;
                self.check_room(data.as_bytes()).map(|()| Value::Bytes(copy_bytes(data.as_bytes())))
            }
            Kind::String if self.form == Form::Utf8 => {
                match str::from_utf8(bytes_like(object, self.subject)?.as_bytes()) {
                    Ok(text) => self.string(text),
                    Err(error) => {
                        Err(self.invalid(format!("invalid UTF-8 at byte {}", error.valid_up_to())))
                    }
                }
            }
            Kind::String => {
                let text = object
                    .cast_exact::<PyString>()
                    .or_else(|_| object.cast())
                    .map_err(|_| expected("str"))?;
                let text = text
                    .to_str()
                    .map_err(|_| self.invalid("a lone surrogate is not valid UTF-8".into()))?;
                self.string(text)
            }
            Kind::Enum(id) => self.member(id, enum_of(kind).expect("an enum"), object),
            _ => self.integer(kind, object),
        }
    }

    #[inline]
    pub fn string(self, text: &str) -> PyResult<Value> {
        self.check_room(text.as_bytes()).map(|()| Value::Str(copy_str(text)))
    }

    /// Sees that there is memory for a copy, since Rust aborts without.
    #[inline]
    fn check_room(self, data: &[u8]) -> PyResult<()> {
        if data.len() < LARGE_BYTES {
            return Ok(());
        }
        tfmsg_wire::memory::check_room(data.len())
            .map_err(|error| errors::raise(error.in_field(&self.subject.to_string())))
    }

    #[cold]
    fn invalid(self, cause: String) -> PyErr {
        errors::value(format!("{}: {cause}", self.subject))
    }

    #[inline]
    fn integer(self, kind: Kind, object: &Object) -> PyResult<Value> {
        if object.is_exact_instance_of::<PyBool>() {
            return Err(errors::expected(self.subject, "int", object));
        }
        let number = object
            .extract::<i64>()
            .map(i128::from)
            .or_else(|_| object.extract::<u64>().map(i128::from));
        number.ok().and_then(|number| Value::integer(kind, number)).ok_or_else(|| {
            match object.call_method0("__index__") {
                Ok(number) => self.invalid(numbers::out_of_range(
                    &number.str().map_or("it".into(), |text| text.to_string()),
                    kind,
                )),
                Err(_) => errors::expected(self.subject, "int", object),
            }
        })
    }

    fn float(self, object: &Object) -> PyResult<f64> {
        let number = object.extract().ok().filter(|_| !object.is_exact_instance_of::<PyBool>());
        number.ok_or_else(|| match object.is_exact_instance_of::<PyInt>() {
            true => self.invalid("the integer is too large for a float".into()),
            false => errors::expected(self.subject, "float", object),
        })
    }

    fn member(self, id: u16, declared: &EnumType, object: &Object) -> PyResult<Value> {
        let py = object.py();
        if let Some(name) = object.cast::<PyString>().ok().filter(|_| self.form == Form::Plain) {
            let name = name.to_string_lossy();
            return declared.number_of(&name).map(Value::I32).ok_or_else(|| {
                let cause = format!("{} has no member {name:?}", declared.qualified_name());
                self.invalid(errors::with_suggestion(cause, &name, declared.names()))
            });
        }
        if !object.is_exact_instance_of::<PyInt>()
            && !object.get_type().is(&classes::enum_class(py, id.into())?.class)
            && object.is_instance(names::ENUM.get(py)?)?
        {
            return Err(errors::expected(self.subject, declared.qualified_name(), object));
        }
        self.member_number(id, object)
    }

    pub fn member_number(self, id: u16, object: &Object) -> PyResult<Value> {
        let declared = &SCHEMA.enums[usize::from(id)];
        match self.integer(Kind::Enum(id), object)? {
            Value::I32(number) if !declared.holds(number) => Err(self.invalid(format!(
                "{} has no member with the number {number}",
                declared.qualified_name()
            ))),
            value => Ok(value),
        }
    }

    fn message(self, object: &Object) -> PyResult<View> {
        let field = self.subject.field;
        let message_type = message_of(field.kind).expect("a message field");
        let Ok(fields) = object.cast::<PyDict>() else {
            return Target::values_of(object, message_type, self.subject);
        };
        let depth = self.depth + field.levels();
        if depth > Limits::DEFAULT_DEPTH {
            return Err(errors::refused(self.subject, Refusal::TooDeep));
        }
        from_dict(message_type, fields, depth)
    }
}

#[inline]
pub fn push_all(
    list: &mut dyn List,
    items: Bound<PyIterator>,
    convert: impl Fn(&Object) -> PyResult<Value>,
) -> PyResult<()> {
    let py = items.py();
    for item in items {
        let value = convert(&item?)?;
        list.push_default().set(value.get());
        if list.len().is_multiple_of(1 << 16) {
            py.check_signals()?;
        }
    }
    Ok(())
}

#[inline]
pub fn map_of(
    subject: Subject,
    object: &Object,
    key: impl Fn(&Object) -> PyResult<Key>,
    value: impl Fn(&Object) -> PyResult<Value>,
) -> PyResult<Box<dyn Map>> {
    let entries =
        object.cast::<PyMapping>().map_err(|_| errors::expected(subject, "a mapping", object))?;
    let mut map = default_instance(subject.owner).field(subject.field.index).map().share();
    for entry in entries.items()? {
        let (named, given): (Object, Object) = entry.extract()?;
        map.entry(key(&named)?.get()).set(value(&given)?.get());
    }
    Ok(map)
}

/// An index, where one too large for the machine is simply out of range.
pub fn index(object: &Object, subject: Subject) -> PyResult<isize> {
    object.extract().or_else(|_| match object.is_instance_of::<PyInt>() {
        true => Ok(if object.lt(0)? { isize::MIN } else { isize::MAX }),
        false => Err(errors::expected(subject, "an index", object)),
    })
}
