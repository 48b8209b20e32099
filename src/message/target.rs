//! What a getter reads: a message or a builder.

use std::fmt;

use pyo3::prelude::*;
use tfmsg_messages::builder::{self, Place};
use tfmsg_messages::{FieldRef, List, Reflect, Value, ValueRef, View};
use tfmsg_schema::{Field, Form, MessageType};

use super::pb2::MutableMessage;
use super::to_python;
use crate::cpython::slots;
use crate::{Object, errors};

/// A field of a type, which errors name.
#[derive(Clone, Copy)]
pub struct Subject {
    pub owner: &'static MessageType,
    pub field: &'static Field,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.owner.qualified_name(), self.field.name)
    }
}

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Message(&'a View),
    Builder(&'a builder::Builder),
}

/// What a view of a list or of a map shows.
pub struct Held {
    values: Values,
    pub field: &'static Field,
    form: Form,
}

enum Values {
    Message(View),
    Builder(builder::Kept),
}

impl Held {
    pub fn subject(&self) -> Subject {
        let owner = match &self.values {
            Values::Message(view) => view.message_type(),
            Values::Builder(kept) => kept.message_type(),
        };
        Subject { owner, field: self.field }
    }

    pub fn len(&self) -> usize {
        match &self.values {
            Values::Message(view) => Target::Message(view).len(self.field),
            Values::Builder(kept) => kept.count(),
        }
    }

    /// A message that has the field.
    pub fn message(&self) -> View {
        match &self.values {
            Values::Message(view) => view.clone(),
            Values::Builder(kept) => View::new(kept.to_message()),
        }
    }

    pub fn share_list(&self) -> Box<dyn List> {
        self.message().field(self.field.index).list().share()
    }

    /// As [`Target::value`].
    #[inline]
    pub fn value<'py>(&self, py: Python<'py>, place: &Place) -> PyResult<Option<Object<'py>>> {
        let Self { field, form, .. } = *self;
        match &self.values {
            Values::Message(view) => Target::Message(view).value(py, field, place, form),
            Values::Builder(kept) => {
                copy_out(py, field, form, || kept.existing_child(place), || kept.value(place))
            }
        }
    }
}

impl<'a> Target<'a> {
    #[inline]
    pub fn of(object: &'a Object) -> Option<Self> {
        match slots::native(object) {
            (Some(message), _) => Some(Self::Message(&message.view)),
            (_, builder) => builder.map(|builder| Self::Builder(&builder.0)),
        }
    }

    /// The target whose method was called.
    #[inline]
    pub fn expect(object: &'a Object) -> PyResult<Self> {
        Self::of(object).ok_or_else(|| errors::expected("self", "a message", object))
    }

    /// The values of a message of this type, of its builder or of its class in `tfmsg.pb2`.
    #[inline]
    pub fn values_of(
        object: &'a Object,
        wanted: &MessageType,
        subject: impl fmt::Display,
    ) -> PyResult<View> {
        let mutable = || {
            let mutable = object.cast::<MutableMessage>().ok()?;
            Some(View::new(mutable.get().snapshot(object.py())))
        };
        let found = Self::of(object).map(Self::snapshot).or_else(mutable);
        let found = found.filter(|found| found.message_type().id == wanted.id);
        found.ok_or_else(|| errors::expected(subject, wanted.full_name, object))
    }

    #[inline]
    pub fn message_type(self) -> &'static MessageType {
        match self {
            Self::Message(view) => view.message_type(),
            Self::Builder(builder) => builder.message_type(),
        }
    }

    pub fn hold(self, field: &'static Field, form: Form) -> Held {
        let values = match self {
            Self::Message(view) => Values::Message(view.clone()),
            Self::Builder(builder) => Values::Builder(builder.keep(field)),
        };
        Held { values, field, form }
    }

    /// The current values, as a message.
    #[inline]
    pub fn snapshot(self) -> View {
        match self {
            Self::Message(view) => view.clone(),
            Self::Builder(builder) => View::new(builder.build()),
        }
    }

    /// `look` may run under a builder's lock, so it must not touch Python.
    #[inline]
    pub fn read<T>(self, look: impl FnOnce(&dyn Reflect) -> T) -> T {
        match self {
            Self::Message(view) => look(&**view),
            Self::Builder(builder) => builder.read(look),
        }
    }

    pub fn len(self, field: &Field) -> usize {
        self.read(|message| message.field(field.index).count())
    }

    /// The value at `place` in a field, or `None` if there is none.
    #[inline]
    pub fn value<'py>(
        self,
        py: Python<'py>,
        field: &'static Field,
        place: &Place,
        form: Form,
    ) -> PyResult<Option<Object<'py>>> {
        match self {
            Self::Message(view) => match find(&**view, field, place) {
                #[expect(unsafe_code, reason = "`View` has no safe way to a child")]
                Some(ValueRef::Message(child)) => {
                    // SAFETY: the child was just reached through this view. Sharing spares a copy.
                    to_python::message(py, unsafe { view.within(child) }).map(Some)
                }
                Some(value) => to_python::scalar(py, field.kind, value, form).map(Some),
                None => Ok(None),
            },
            Self::Builder(builder) => copy_out(
                py,
                field,
                form,
                || builder.existing_child(field, place.clone()),
                || builder.read(|message| find(message, field, place).map(ValueRef::detach)),
            ),
        }
    }
}

/// A builder's value, or its live child where the form asks for that.
#[inline(never)]
fn copy_out<'py>(
    py: Python<'py>,
    field: &'static Field,
    form: Form,
    child: impl FnOnce() -> Option<builder::Builder>,
    value: impl FnOnce() -> Option<Value>,
) -> PyResult<Option<Object<'py>>> {
    if form == Form::OrBuilder
        && let Some(child) = child()
    {
        return to_python::builder(py, child).map(Some);
    }
    Ok(match value() {
        Some(Value::Message(view)) => Some(to_python::copy_from_builder(py, view, field)?),
        Some(value) => Some(to_python::scalar(py, field.kind, value.get(), form)?),
        None => None,
    })
}

#[inline]
fn find<'a>(message: &'a dyn Reflect, field: &Field, place: &Place) -> Option<ValueRef<'a>> {
    match (message.field(field.index), place) {
        (FieldRef::One(value), _) => Some(value),
        (FieldRef::List(list), Place::Index(index)) => {
            builder::position(*index, list.len(), 0).ok().map(|at| list.at(at))
        }
        (FieldRef::Map(map), Place::Key(key)) => map.lookup(key.get()),
        _ => None,
    }
}
