//! What messages and builders share: reading fields by name or by descriptor.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};
use tfmsg_messages::{View, builder, default_instance};
use tfmsg_schema::{Field, Form, MessageType, Operation, Shape};

use super::operations::{self, Call};
use super::target::{Subject, Target};
use super::{UnknownFieldSet, classes, from_python, to_python};
use crate::cpython::objects::keyword;
use crate::cpython::slots::type_of_class;
use crate::{Object, errors, names};

/// The base of `Message` and `Builder`. A `field` argument is a field's name or its descriptor.
#[pyclass(module = "tfmsg._native", frozen, subclass)]
pub struct MessageOrBuilder;

/// The name within `owner` that a string or a descriptor stands for.
fn member_name<'py>(owner: &MessageType, object: &Object<'py>) -> PyResult<Object<'py>> {
    if object.is_instance_of::<PyString>() {
        return Ok(object.clone());
    }
    let full_name = object.getattr("full_name").and_then(|name| name.extract::<String>());
    let full_name = full_name
        .map_err(|_| errors::expected(owner.qualified_name(), "a name or a descriptor", object))?;
    match full_name.rsplit_once('.') {
        Some((scope, name)) if scope == owner.full_name => {
            Ok(PyString::new(object.py(), name).into_any())
        }
        _ => Err(errors::value(format!("{full_name} does not belong to {}", owner.full_name))),
    }
}

pub fn field(owner: &'static MessageType, object: &Object) -> PyResult<&'static Field> {
    let name = keyword(classes::field_names(object.py(), owner)?, &member_name(owner, object)?);
    from_python::field_named(owner, name, errors::value)
}

pub fn oneof(owner: &MessageType, object: &Object) -> PyResult<usize> {
    let name = member_name(owner, object)?.to_string();
    owner.oneofs.iter().position(|oneof| oneof.name == name).ok_or_else(|| {
        let text = format!("{} has no oneof {name:?}", owner.qualified_name());
        let known = owner.oneofs.iter().map(|oneof| oneof.name);
        errors::value(errors::with_suggestion(text, &name, known))
    })
}

/// Runs the per-field method that `operation` names, on a field chosen at run time.
pub fn reflect<'py>(
    object: &Object<'py>,
    operation: Operation,
    named: &Object<'py>,
    arguments: [Option<&Object<'py>>; 2],
) -> PyResult<Object<'py>> {
    use Operation::*;
    let target = Target::expect(object)?;
    let owner = target.message_type();
    let field = field(owner, named)?;
    if let Shape::Map { .. } = field.shape
        && let Some(result) = reflect_on_entries(object, target, field, operation, arguments)?
    {
        return Ok(result);
    }
    let is_list = matches!(field.shape, Shape::Repeated { .. });
    let needed = match operation {
        Count if field.is_singular() => Some("a repeated field or a map"),
        GetAt | SetAt | Add if !is_list => Some("a repeated field"),
        GetBuilder if !(field.is_singular() && field.is_message()) => {
            Some("a singular message field")
        }
        GetBuilderAt if !(is_list && field.is_message()) => Some("a repeated message field"),
        _ => None,
    };
    if let Some(needed) = needed {
        return Err(errors::wrong_type(format!("{} is not {needed}", Subject { owner, field })));
    }
    Call { object, target, field, form: Form::Plain }.run(operation, arguments[0], arguments[1])
}

/// The operations for which a map is a list of entries, in the order of their keys.
fn reflect_on_entries<'py>(
    object: &Object<'py>,
    target: Target,
    field: &'static Field,
    operation: Operation,
    [first, second]: [Option<&Object<'py>>; 2],
) -> PyResult<Option<Object<'py>>> {
    let (py, subject) = (object.py(), Subject { owner: target.message_type(), field });
    let key_at = |index| {
        let index = from_python::index(index, subject)?;
        let key = target.read(|message| {
            let map = message.field(field.index).map();
            builder::position(index, map.len(), 0).map(|at| map.key_at(at).to_key())
        });
        to_python::key(py, key.map_err(|refusal| errors::refused(subject, refusal))?.get())
    };
    let result = match (operation, first) {
        (Operation::GetAt, Some(index)) => {
            names::GET_ENTRY.call(py, (object, field.name, key_at(index)?))
        }
        (Operation::SetAt, Some(index)) => {
            names::REPLACE_ENTRY.call(py, (object, field.name, key_at(index)?, second))
        }
        (Operation::Add, Some(entry)) => names::ADD_ENTRY.call(py, (object, field.name, entry)),
        (Operation::Set, Some(entries))
            if entries.is_instance_of::<PyList>() || entries.is_instance_of::<PyTuple>() =>
        {
            names::SET_ENTRIES.call(py, (object, field.name, entries))
        }
        _ => return Ok(None),
    };
    result.map(Some)
}

fn descriptor<'py>(py: Python<'py>, message_type: &MessageType) -> PyResult<Object<'py>> {
    names::DESCRIPTOR.call(py, (message_type.full_name,))
}

pub fn default_message<'py>(py: Python<'py>, message_type: &MessageType) -> PyResult<Object<'py>> {
    to_python::message(py, View::new(default_instance(message_type).clone()))
}

#[pymethods]
impl MessageOrBuilder {
    /// Return the type's descriptor.
    #[classmethod]
    fn get_descriptor<'py>(class: &Bound<'py, PyType>) -> PyResult<Object<'py>> {
        descriptor(class.py(), type_of_class(class)?)
    }

    /// Return the type's descriptor.
    fn get_descriptor_for_type<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        descriptor(slf.py(), Target::expect(slf)?.message_type())
    }

    /// Return the type's message with no field set.
    fn get_default_instance_for_type<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        default_message(slf.py(), Target::expect(slf)?.message_type())
    }

    /// Tell whether a field is set. One without presence is when it is not zero or empty.
    fn has_field<'py>(slf: &Bound<'py, Self>, field: &Object<'py>) -> PyResult<Object<'py>> {
        reflect(slf, Operation::Has, field, [None, None])
    }

    /// Return a field, as its attribute does.
    fn get_field<'py>(slf: &Bound<'py, Self>, field: &Object<'py>) -> PyResult<Object<'py>> {
        reflect(slf, Operation::Get, field, [None, None])
    }

    /// Return an element of a repeated field, or a map's entry in the order of the keys.
    fn get_repeated_field<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
        index: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::GetAt, field, [Some(index), None])
    }

    /// Return the number of elements of a repeated field or a map.
    fn get_repeated_field_count<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::Count, field, [None, None])
    }

    /// Return the fields that are set, by descriptor, in the order of their numbers.
    fn get_all_fields<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyDict>> {
        let (py, view) = (slf.py(), Target::expect(slf)?.snapshot());
        let all = PyDict::new(py);
        let by_name = descriptor(py, view.message_type())?.getattr("fields_by_name")?;
        for (field, _) in view.present_fields() {
            let value = operations::get(py, Target::Message(&view), field, Form::Plain)?;
            all.set_item(by_name.get_item(field.name)?, value)?;
        }
        Ok(all)
    }

    /// Return the name of the oneof's field that is set, or None.
    fn which_oneof(slf: &Bound<Self>, oneof: &Object) -> PyResult<Option<&'static str>> {
        let target = Target::expect(slf)?;
        let index = self::oneof(target.message_type(), oneof)?;
        Ok(target.read(|message| message.which_oneof(index)).map(|field| field.name))
    }

    /// Tell whether any field of the oneof is set.
    fn has_oneof(slf: &Bound<Self>, oneof: &Object) -> PyResult<bool> {
        Ok(Self::which_oneof(slf, oneof)?.is_some())
    }

    /// Return the descriptor of the oneof's field that is set, or None.
    fn get_oneof_field_descriptor<'py>(
        slf: &Bound<'py, Self>,
        oneof: &Object,
    ) -> PyResult<Option<Object<'py>>> {
        let by_name = Self::get_descriptor_for_type(slf)?.getattr("fields_by_name")?;
        Self::which_oneof(slf, oneof)?.map(|name| by_name.get_item(name)).transpose()
    }

    /// Return the fields that were parsed but are not in the schema.
    fn get_unknown_fields(slf: &Bound<Self>) -> PyResult<UnknownFieldSet> {
        Ok(UnknownFieldSet(Target::expect(slf)?.read(|message| message.unknown().clone())))
    }

    /// Return True: only a required field can be missing, and the schema has none.
    fn is_initialized(&self) -> bool {
        true
    }

    /// Return the required fields that are missing. The schema has no required field.
    fn find_initialization_errors(&self) -> Vec<String> {
        Vec::new()
    }

    /// Return `find_initialization_errors()` as one string.
    fn get_initialization_error_string(&self) -> String {
        self.find_initialization_errors().join(", ")
    }

    fn __repr__(slf: &Bound<Self>) -> PyResult<String> {
        super::repr::of_message(slf.py(), Target::expect(slf)?)
    }
}
