//! What the constructor, the attributes and the per-field methods of a type's classes do.

use pyo3::PyClass;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::types::{PyDict, PyTuple};
use tfmsg_messages::{View, builder, new_message, unshare};
use tfmsg_schema::{Field, Form, MessageType, Method, Operation, Shape};

pub use super::classes::methods;
use super::from_python::{self, with_keywords};
use super::target::{Subject, Target};
use super::{Builder, Message, classes, operations, to_python};
use crate::cpython::objects::keyword;
use crate::{Object, errors};

/// What the generated classes of one base class do with their fields.
pub trait Fields: PyClass<Frozen = True> + Sync {
    fn new(py: Python, of: &'static MessageType, fields: Option<&Bound<PyDict>>) -> PyResult<Self>;
    fn get<'py>(&self, py: Python<'py>, field: &'static Field) -> PyResult<Object<'py>>;
    /// An assignment, or with no value a `del`.
    fn set(&self, py: Python, field: &'static Field, value: Option<&Object>) -> PyResult<()>;

    /// The error for a positional argument of the constructor.
    fn usage(of: &MessageType) -> String {
        format!("{}() takes its fields as keywords", of.name())
    }
}

/// A message or a builder. Neither holds a Python object.
pub trait Native: Fields {
    const IS_BUILDER: bool;
}

impl Native for Message {
    const IS_BUILDER: bool = false;
}

impl Native for Builder {
    const IS_BUILDER: bool = true;
}

impl Fields for Message {
    #[inline]
    fn new(_: Python, of: &'static MessageType, fields: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Ok(Self { view: View::new(with_keywords(new_message(of), fields)?), copied_from: None })
    }

    #[inline]
    fn get<'py>(&self, py: Python<'py>, field: &'static Field) -> PyResult<Object<'py>> {
        operations::get(py, Target::Message(&self.view), field, Form::Plain)
    }

    fn set(&self, _: Python, field: &'static Field, _: Option<&Object>) -> PyResult<()> {
        let advice = match self.copied_from.map(|parent| (parent.name, parent.shape)) {
            Some((name, Shape::Repeated { .. })) => {
                format!("to change it in its builder, use get_{name}_builder(index)")
            }
            Some((name, Shape::Map { .. })) => {
                format!("to change it in its builder, use put_{name}_builder_if_absent(key)")
            }
            Some((name, _)) => format!("to change it in its builder, use get_{name}_builder()"),
            None => format!("use replace({}=...) or to_builder()", field.name),
        };
        let subject = Subject { owner: self.view.message_type(), field };
        let text = format!("{subject} cannot be set, as a message is immutable; {advice}");
        Err(errors::attribute(text))
    }
}

impl Fields for Builder {
    fn new(_: Python, of: &'static MessageType, fields: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Ok(Self(builder::Builder::new(with_keywords(new_message(of), fields)?)))
    }

    #[inline]
    fn get<'py>(&self, py: Python<'py>, field: &'static Field) -> PyResult<Object<'py>> {
        operations::get(py, Target::Builder(&self.0), field, Form::Plain)
    }

    fn set(&self, _: Python, field: &'static Field, value: Option<&Object>) -> PyResult<()> {
        operations::set(&self.0, field, value, Form::Plain)
    }

    fn usage(_: &MessageType) -> String {
        "Builder() takes fields as keywords; new_builder() takes a prototype".into()
    }
}

/// Runs the method at `index` among those of the object's type. `values` are those of `keywords`.
#[inline]
pub fn call<'py>(
    object: &Object<'py>,
    index: usize,
    (positional, values): (&[Object<'py>], &[Object<'py>]),
    keywords: Option<&Bound<'py, PyTuple>>,
) -> PyResult<Object<'py>> {
    let target = Target::expect(object)?;
    let method = &methods(target.message_type())[index];
    let count = positional.len();
    let call = operations::Call { object, target, field: method.field, form: method.form };
    if keywords.is_none()
        && let Some(result) = call.on_element(method.operation, positional)
    {
        return result;
    }
    if let Some(keywords) = keywords {
        if method.operation != Operation::AddOrInsert || count > 0 {
            return Err(errors::wrong_type(format!("{}() takes no keywords here", method.name)));
        }
        return call.add_from_fields(keywords, values);
    }
    let (names, required) = method.operation.parameters();
    if !(required..=names.len()).contains(&count) {
        let signature =
            text_signature(method).replace("$self, ", "").replace(", /", "").replace("(/)", "()");
        return Err(errors::wrong_type(format!("{signature} was given {count} arguments")));
    }
    call.run(method.operation, positional.first(), positional.get(1))
}

pub const REPLACE_DOC: &str = "replace($self, /, **fields)\n--\n\n\
    Return a copy with these fields replaced. It shares the other fields' memory.";

#[inline]
pub fn replace<'py>(
    object: &Bound<'py, Message>,
    (positional, values): (&[Object<'py>], &[Object<'py>]),
    keywords: Option<&Bound<'py, PyTuple>>,
) -> PyResult<Object<'py>> {
    if !positional.is_empty() {
        return Err(errors::wrong_type("replace() takes its fields as keywords"));
    }
    let mut copy = object.get().view.share();
    if let Some(keywords) = keywords {
        let known = classes::field_names(object.py(), copy.message_type())?;
        let name = |index| keywords.get_borrowed_item(index).expect("a name for each value");
        let fields =
            values.iter().enumerate().map(|(index, value)| (keyword(known, &name(index)), value));
        from_python::fill(unshare(&mut copy), fields, 0, errors::wrong_type)?;
    }
    to_python::message(object.py(), View::new(copy))
}

pub fn text_signature(method: &Method) -> String {
    let (names, required) = method.operation.parameters();
    if method.operation == Operation::AddOrInsert {
        return format!("{}($self, {}=..., {}=..., /, **fields)", method.name, names[0], names[1]);
    }
    let parameter =
        |(index, name)| format!(", {name}{}", if index < required { "" } else { "=None" });
    let parameters: String = names.iter().enumerate().map(parameter).collect();
    format!("{}($self{parameters}, /)", method.name)
}
