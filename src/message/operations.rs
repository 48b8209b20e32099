//! What each per-field method does. Attributes and reflection come here too.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use tfmsg_messages::builder::{Builder, Place, Refusal, position};
use tfmsg_messages::{
    FieldRef, Value, ValueRef, View, default_value, message_of, new_message, unshare,
};
use tfmsg_schema::{Field, Form, Operation, Shape};

use super::from_python::{self, Input};
use super::target::{Subject, Target};
use super::{MapView, SequenceView, classes, to_python};
use crate::cpython::objects::keyword;
use crate::{Object, errors, names};

/// Reads a whole field.
#[inline]
pub fn get<'py>(
    py: Python<'py>,
    target: Target,
    field: &'static Field,
    form: Form,
) -> PyResult<Object<'py>> {
    if field.is_singular()
        && let Some(value) = target.value(py, field, &Place::Only, form)?
    {
        return Ok(value);
    }
    view_or_default(py, target, field, form)
}

fn view_or_default<'py>(
    py: Python<'py>,
    target: Target,
    field: &'static Field,
    form: Form,
) -> PyResult<Object<'py>> {
    match field.shape {
        Shape::Repeated { .. } => SequenceView::make(py, target.hold(field, form)),
        Shape::Map { .. } => MapView(target.hold(field, form)).into_bound_py_any(py),
        _ => match (default_value(field.kind, field.default), target) {
            (Value::Message(view), Target::Builder(_)) => {
                to_python::copy_from_builder(py, view, field)
            }
            (Value::Message(view), Target::Message(_)) => to_python::message(py, view),
            (value, _) => to_python::scalar(py, field.kind, value.get(), form),
        },
    }
}

/// Replaces a whole field, or with no value clears it.
pub fn set(
    builder: &Builder,
    field: &'static Field,
    value: Option<&Object>,
    form: Form,
) -> PyResult<()> {
    let subject = Subject { owner: builder.message_type(), field };
    let staged = value.map(|value| Input { subject, form, depth: 0 }.whole(value)).transpose()?;
    let content = staged.as_ref().map_or(FieldRef::Absent, |staged| staged.get());
    builder.set_field(field, content).map_err(|refusal| errors::refused(subject, refusal))
}

/// An immutable message of the field's type.
#[inline]
fn element_of<'a>(field: &Field, object: &'a Object) -> Option<ValueRef<'a>> {
    let Target::Message(view) = Target::of(object)? else { return None };
    (message_of(field.kind)?.id == view.message_type().id).then(|| ValueRef::Message(&**view))
}

pub struct Call<'a, 'py> {
    pub object: &'a Object<'py>,
    pub target: Target<'a>,
    pub field: &'static Field,
    pub form: Form,
}

impl<'py> Call<'_, 'py> {
    fn subject(&self) -> Subject {
        Subject { owner: self.target.message_type(), field: self.field }
    }

    fn input(&self) -> Input {
        Input { subject: self.subject(), form: self.form, depth: 0 }
    }

    /// The short way for the calls of a loop that edits a builder's list of messages. It gives
    /// `None`, and has changed nothing, for every other call and for one that fails.
    #[inline]
    pub fn on_element(
        &self,
        operation: Operation,
        arguments: &[Object<'py>],
    ) -> Option<PyResult<Object<'py>>> {
        let (Target::Builder(builder), field) = (self.target, self.field) else { return None };
        let index = |index: &Object| index.cast_exact::<PyInt>().ok()?.extract::<isize>().ok();
        match (operation, arguments) {
            (Operation::GetAt, [at]) if self.form == Form::Plain && field.is_message() => {
                let at = index(at)?;
                let element = builder.read(|message| {
                    let list = message.field(field.index).list();
                    Some(list.at(position(at, list.len(), 0).ok()?).as_message()?.share())
                })?;
                Some(to_python::copy_from_builder(self.object.py(), View::new(element), field))
            }
            (Operation::SetAt, [at, value]) => {
                builder
                    .set_element(field, Place::Index(index(at)?), element_of(field, value)?)
                    .ok()?;
                Some(Ok(self.object.clone()))
            }
            (Operation::AddOrInsert, [value]) => {
                builder.insert(field, None, element_of(field, value)?).ok()?;
                Some(Ok(self.object.clone()))
            }
            _ => None,
        }
    }

    /// The caller has checked that the arguments which the operation requires are there.
    pub fn run(
        &self,
        operation: Operation,
        first: Option<&Object<'py>>,
        second: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        use Operation::*;
        let Self { target, field, form, .. } = *self;
        let py = self.object.py();
        let argument = || first.expect("a required argument");
        let lookup = || target.value(py, field, &Place::Key(self.input().key(argument())?), form);
        match (operation, target) {
            (Get, _) => get(py, target, field, form),
            (Has, _) => {
                target.read(|message| message.present(field).is_some()).into_bound_py_any(py)
            }
            (Count, _) => target.len(field).into_bound_py_any(py),
            (GetAt, _) => {
                let index = from_python::index(argument(), self.subject())?;
                target.value(py, field, &Place::Index(index), form)?.ok_or_else(|| {
                    let len = target.len(field);
                    errors::refused(self.subject(), Refusal::Index { index, len })
                })
            }
            (Contains, _) => lookup()?.is_some().into_bound_py_any(py),
            (GetOrDefault, _) => lookup()?.or(second.cloned()).into_bound_py_any(py),
            (GetOrThrow, _) => lookup()?.ok_or_else(|| {
                errors::missing_key(format!("{} has no key {:?}", self.subject(), argument()))
            }),
            (OneofCase, _) => {
                let case = target.read(|message| message.which_oneof(field.oneof?.into()));
                case.map(|field| field.name).into_bound_py_any(py)
            }
            (
                GetBuilder | GetBuilderAt | GetBuilderList | AddBuilder | PutBuilder,
                Target::Builder(builder),
            ) => self.nested(builder, operation, first),
            (GetMutable, Target::Builder(_)) => {
                let suffix = if form == Form::Number { "_value" } else { "" };
                names::MUTABLE_MAP.call(py, (self.object, field.name, suffix))
            }
            (_, Target::Builder(builder)) => {
                self.change(builder, operation, first, second).map(|()| self.object.clone())
            }
            (_, Target::Message(_)) => {
                Err(errors::expected(self.subject(), "a builder", self.object))
            }
        }
    }

    /// Appends a message made from keywords, without making a Python object for it.
    pub fn add_from_fields(
        &self,
        keywords: &Bound<'py, PyTuple>,
        values: &[Object<'py>],
    ) -> PyResult<Object<'py>> {
        let (Target::Builder(builder), Some(child_type)) =
            (self.target, message_of(self.field.kind))
        else {
            unreachable!("only a builder's list of messages has this method")
        };
        let known = classes::field_names(keywords.py(), child_type)?;
        let fields = keywords.iter_borrowed().map(|name| keyword(known, &name)).zip(values);
        let mut child = new_message(child_type);
        from_python::fill(unshare(&mut child), fields, 0, errors::wrong_type)?;
        builder
            .insert(self.field, None, ValueRef::Message(&*child))
            .map_err(|refusal| errors::refused(self.subject(), refusal))?;
        Ok(self.object.clone())
    }

    fn nested(
        &self,
        builder: &Builder,
        operation: Operation,
        first: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (py, field, subject) = (self.object.py(), self.field, self.subject());
        let wrap = |child: Result<_, _>| {
            to_python::builder(py, child.map_err(|refusal| errors::refused(subject, refusal))?)
        };
        let index = |index| from_python::index(index, subject);
        wrap(match (operation, first) {
            (Operation::AddBuilder, _) => builder
                .insert_builder(field, first.filter(|i| !i.is_none()).map(index).transpose()?),
            (Operation::GetBuilderAt, Some(first)) => {
                builder.child(field, Place::Index(index(first)?))
            }
            (Operation::PutBuilder, Some(key)) => {
                builder.child(field, Place::Key(self.input().key(key)?))
            }
            (Operation::GetBuilderList, _) => {
                let children = (0..self.target.len(field) as isize)
                    .map(|at| wrap(builder.child(field, Place::Index(at))));
                return Ok(PyTuple::new(py, children.collect::<PyResult<Vec<_>>>()?)?.into_any());
            }
            _ => builder.child(field, Place::Only),
        })
    }

    fn change(
        &self,
        builder: &Builder,
        operation: Operation,
        first: Option<&Object<'py>>,
        second: Option<&Object<'py>>,
    ) -> PyResult<()> {
        use Operation::*;
        let (field, input) = (self.field, self.input());
        let index = |index| from_python::index(index, input.subject);
        let outcome = match (operation, first, second) {
            (Set | Clear, value, _) => return set(builder, field, value, self.form),
            (ClearOneof, ..) => {
                builder.clear_fields(|member| member.oneof == field.oneof);
                Ok(())
            }
            (Merge | AddAll | PutAll, Some(values), _) => {
                builder.merge_field(field, input.whole(values)?.get())
            }
            (Add | AddOrInsert, Some(value), None) => {
                builder.insert(field, None, input.value(value)?.get())
            }
            (AddOrInsert, Some(at), Some(value)) => {
                builder.insert(field, Some(index(at)?), input.value(value)?.get())
            }
            (SetAt, Some(at), Some(value)) => {
                builder.set_element(field, Place::Index(index(at)?), input.value(value)?.get())
            }
            (Put, Some(key), Some(value)) => {
                builder.set_element(field, Place::Key(input.key(key)?), input.value(value)?.get())
            }
            (RemoveAt, Some(at), _) => builder.remove(field, Place::Index(index(at)?)),
            (RemoveKey, Some(key), _) => builder.remove(field, Place::Key(input.key(key)?)),
            _ => unreachable!("the arguments were counted"),
        };
        outcome.map_err(|refusal| errors::refused(input.subject, refusal))
    }
}
