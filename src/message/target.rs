//! What a getter reads: a message or a builder.

use std::fmt;

use pyo3::prelude::*;
use tfmsg_messages::builder::{self, Place};
use tfmsg_messages::{FieldRef, Reflect, Value, ValueRef, View};
use tfmsg_schema::{Field, Form, MessageType};

use super::{Builder, Message, to_python};
use crate::errors;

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

/// A target that a list or a map view keeps.
pub enum Held {
    Message(View),
    Builder(builder::Builder),
}

impl Held {
    #[inline]
    pub fn target(&self) -> Target<'_> {
        match self {
            Self::Message(view) => Target::Message(view),
            Self::Builder(builder) => Target::Builder(builder),
        }
    }
}

impl<'a> Target<'a> {
    #[inline]
    pub fn of(object: &'a Bound<PyAny>) -> Option<Self> {
        match object.cast::<Message>() {
            Ok(message) => Some(Self::Message(&message.get().view)),
            Err(_) => object.cast::<Builder>().ok().map(|builder| Self::Builder(&builder.get().0)),
        }
    }

    /// The target in `object`, which must be of `message_type` if that is given.
    pub fn expect(
        object: &'a Bound<PyAny>,
        message_type: Option<&MessageType>,
        subject: impl fmt::Display,
    ) -> PyResult<Self> {
        let found = Self::of(object)
            .filter(|found| message_type.is_none_or(|wanted| wanted.id == found.message_type().id));
        found.ok_or_else(|| {
            errors::expected(
                subject,
                message_type.map_or("a message", |wanted| wanted.full_name),
                object,
            )
        })
    }

    #[inline]
    pub fn message_type(self) -> &'static MessageType {
        match self {
            Self::Message(view) => view.message_type(),
            Self::Builder(builder) => builder.message_type(),
        }
    }

    pub fn hold(self) -> Held {
        match self {
            Self::Message(view) => Held::Message(view.clone()),
            Self::Builder(builder) => Held::Builder(builder.alias()),
        }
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
        self.read(|message| match message.field(field.index) {
            FieldRef::List(list) => list.len(),
            other => other.map().len(),
        })
    }

    /// The value at `place` in a field, or `None` if there is none.
    #[inline(always)]
    pub fn value<'py>(
        self,
        py: Python<'py>,
        field: &'static Field,
        place: &Place,
        form: Form,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        match self {
            Self::Message(view) => match find(&**view, field, place) {
                Some(ValueRef::Message(child)) => {
                    // SAFETY: the child was just reached through this view. Sharing spares a copy.
                    to_python::message(py, unsafe { view.within(child) }).map(Some)
                }
                Some(value) => to_python::scalar(py, field.kind, value, form).map(Some),
                None => Ok(None),
            },
            Self::Builder(builder) => builder_value(py, builder, field, place, form),
        }
    }
}

fn builder_value<'py>(
    py: Python<'py>,
    builder: &builder::Builder,
    field: &'static Field,
    place: &Place,
    form: Form,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    if form == Form::OrBuilder
        && let Some(child) = builder.existing_child(field, place.clone())
    {
        return to_python::builder(py, child).map(Some);
    }
    Ok(match builder.read(|message| find(message, field, place).map(ValueRef::detach)) {
        Some(Value::Message(view)) => Some(to_python::copy_from_builder(py, view, field)?),
        Some(value) => Some(to_python::scalar(py, field.kind, value.get(), form)?),
        None => None,
    })
}

#[inline(always)]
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
