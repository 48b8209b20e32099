//! `tfmsg.pb2.message.Message`. Its methods have the names and meanings of Google's.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyType};
use tfmsg_messages::{FieldRef, Shared, View, binary, default_value};
use tfmsg_messages::{equal, new_message, text};
use tfmsg_schema::{Field, Form, MessageType, Shape};

use super::forest::{Forest, Slot};
use super::handle::Handle;
use super::{classes, edits, formats, values};
use crate::cpython::handles::{UnderGil, type_of_class};
use crate::cpython::objects;
use crate::gil::released_if;
use crate::message::files::{self, is_large};
use crate::message::members::Fields;
use crate::message::target::Subject;
use crate::message::to_python;
use crate::{Object, errors, names};

/// The base of every class in `tfmsg.pb2`.
///
/// >>> space = xplane_pb2.XSpace()
/// >>> space.planes.add().name = "/host:CPU"
/// >>> xplane_pb2.XSpace.FromString(space.SerializeToString()) == space
/// True
#[pyclass(module = "tfmsg._native", frozen, subclass)]
pub struct MutableMessage(pub(super) UnderGil<Handle>);

/// What a name given to `HasField` or `ClearField` stands for.
enum Member {
    Field(&'static Field),
    Oneof(usize),
}

fn member(owner: &'static MessageType, name: &Object) -> PyResult<Member> {
    let text = match name.cast::<PyString>() {
        Ok(name) => name.to_str().ok(),
        Err(_) => name.cast::<PyBytes>().ok().and_then(|name| str::from_utf8(name.as_bytes()).ok()),
    };
    let oneofs = || owner.oneofs.iter().map(|oneof| oneof.name);
    let oneof = |text| oneofs().position(|known| known == text).map(Member::Oneof);
    text.and_then(|text| oneof(text).or_else(|| owner.field(text).map(Member::Field))).ok_or_else(
        || {
            let cause = format!("{} has no field or oneof {name:?}", owner.qualified_name());
            let known = owner.field_names().chain(oneofs());
            errors::value(errors::with_suggestion(cause, text.unwrap_or_default(), known))
        },
    )
}

impl MutableMessage {
    /// The current values, which later changes leave alone.
    pub fn snapshot(&self, py: Python) -> Shared {
        self.0.get(py).snapshot()
    }
}

impl Fields for MutableMessage {
    fn new(py: Python, of: &'static MessageType, fields: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Ok(Self(UnderGil::new(py, Handle::root(values::construct(of, fields, 0)?))))
    }

    #[inline]
    fn get<'py>(&self, py: Python<'py>, field: &'static Field) -> PyResult<Object<'py>> {
        let handle = self.0.get(py);
        if field.is_message() || !field.is_singular() {
            let child = handle.child(py, field, |_, _| Some(Slot::Field(field.index)))?;
            return Ok(child.expect("a slot was chosen"));
        }
        let scalar = |value: tfmsg_messages::ValueRef| {
            to_python::scalar(py, field.kind, value, Form::Number)
        };
        handle.read(|message| match message.field(field.index) {
            FieldRef::One(value) => scalar(value),
            _ => scalar(default_value(field.kind, field.default).get()),
        })
    }

    #[inline]
    fn set(&self, py: Python, field: &'static Field, value: Option<&Object>) -> PyResult<()> {
        let handle = self.0.get(py);
        let subject = Subject { owner: handle.message_type, field };
        let advice = match (value, field.shape) {
            (None, _) => "deleted; use ClearField",
            (_, Shape::Repeated { .. }) => "assigned; use extend, after del xs[:] to replace it",
            (_, Shape::Map { .. }) => "assigned; set its keys",
            _ if field.is_message() => "assigned; use CopyFrom",
            (Some(value), _) => {
                let value = values::scalar(subject, field.kind, value)?;
                return handle.edit(|forest, node| forest.set(node, field, value.get()));
            }
        };
        Err(errors::attribute(format!("{subject} cannot be {advice}")))
    }
}

#[pymethods]
#[expect(non_snake_case, reason = "the names are Google's")]
impl MutableMessage {
    /// Return a new message parsed from the wire format.
    #[classmethod]
    fn FromString<'py>(class: &Bound<'py, PyType>, s: &Object) -> PyResult<Object<'py>> {
        let empty = new_message(type_of_class(class)?);
        let (message, _) = formats::decode(empty, s, tfmsg_wire::Limits::DEFAULT_DEPTH)?;
        classes::root(class.py(), message)
    }

    /// Replace the message with what the bytes hold, and return their length.
    fn ParseFromString(&self, serialized: &Object) -> PyResult<usize> {
        let handle = self.0.get(serialized.py());
        let (message, len) =
            formats::decode(new_message(handle.message_type), serialized, handle.room()?)?;
        handle.edit(|forest, node| forest.replace(node, message, false)).map(|()| len)
    }

    /// Merge what the bytes hold, and return their length.
    fn MergeFromString(&self, serialized: &Object) -> PyResult<usize> {
        let handle = self.0.get(serialized.py());
        let (parsed, len) =
            formats::decode(handle.read(edits::outline), serialized, handle.room()?)?;
        handle.edit(|forest, node| forest.merge(node, &*parsed)).map(|()| len)
    }

    /// Return the wire format. It is always deterministic.
    #[pyo3(signature = (deterministic = None))]
    fn SerializeToString<'py>(
        &self,
        py: Python<'py>,
        deterministic: Option<&Object>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let _ = deterministic;
        files::to_bytes(py, &*self.snapshot(py))
    }

    /// The same as `SerializeToString`, since the schema has no required field.
    #[pyo3(signature = (deterministic = None))]
    fn SerializePartialToString<'py>(
        &self,
        py: Python<'py>,
        deterministic: Option<&Object>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        self.SerializeToString(py, deterministic)
    }

    /// Return the length of the wire format.
    fn ByteSize(&self, py: Python) -> PyResult<usize> {
        let message = self.snapshot(py);
        released_if(py, is_large(&*message), || Ok(binary::size_bytes(&*message)))
    }

    /// Replace the message with a copy of another. That takes no time in proportion to its bytes.
    fn CopyFrom(&self, other_msg: &Object) -> PyResult<()> {
        let (py, handle) = (other_msg.py(), self.0.get(other_msg.py()));
        let message = values::message("CopyFrom", handle.message_type, other_msg)?;
        let other = other_msg.cast::<Self>().ok().map(|other| other.get().0.get(py));
        if other.is_some_and(|other| std::ptr::eq(other, handle)) {
            return Ok(());
        }
        let message = handle.take_in(other_msg, message, Forest::clear)?;
        let keeps_stubs =
            other.is_none_or(|other| !other.with(|forest, node| forest.is_stub(node)));
        handle.edit(|forest, node| forest.replace(node, message, keeps_stubs))
    }

    /// Overwrite scalars and map entries, append to lists, and merge child messages.
    fn MergeFrom(&self, other_msg: &Object) -> PyResult<()> {
        let handle = self.0.get(other_msg.py());
        let message = values::message("MergeFrom", handle.message_type, other_msg)?;
        handle.admit(&*message)?;
        handle.edit(|forest, node| forest.merge(node, &*message))
    }

    /// Clear every field, unknown ones too.
    fn Clear(&self, py: Python) -> PyResult<()> {
        self.0.get(py).edit(Forest::clear)
    }

    /// Clear a field, or whichever field of a oneof is set.
    fn ClearField(&self, field_name: &Object) -> PyResult<()> {
        let handle = self.0.get(field_name.py());
        let member = member(handle.message_type, field_name)?;
        handle.edit(|forest, node| {
            let field = match member {
                Member::Field(field) => Some(field),
                Member::Oneof(oneof) => forest.write(node).which_oneof(oneof),
            };
            field.into_iter().for_each(|field| forest.clear_field(node, field));
        })
    }

    /// Tell whether a field that has presence, or any field of a oneof, is set.
    fn HasField(&self, field_name: &Object) -> PyResult<bool> {
        let handle = self.0.get(field_name.py());
        let owner = handle.message_type;
        match member(owner, field_name)? {
            Member::Oneof(oneof) => Ok(handle.read(|message| message.which_oneof(oneof).is_some())),
            Member::Field(field) if field.shape == Shape::Optional => {
                Ok(handle.read(|message| message.present(field).is_some()))
            }
            Member::Field(field) => {
                Err(errors::value(format!("{} does not have presence", Subject { owner, field })))
            }
        }
    }

    /// Return the name of the oneof's field that is set, or None.
    fn WhichOneof(&self, oneof_group: &Object) -> PyResult<Option<&'static Py<PyString>>> {
        let (py, handle) = (oneof_group.py(), self.0.get(oneof_group.py()));
        let owner = handle.message_type;
        match member(owner, oneof_group)? {
            Member::Oneof(oneof) => {
                let names = crate::message::classes::field_names(py, owner)?;
                Ok(handle.read(|message| message.which_oneof(oneof)).map(|set| &names[set.index]))
            }
            Member::Field(field) => {
                Err(errors::value(format!("{} is a field, not a oneof", Subject { owner, field })))
            }
        }
    }

    /// Return the descriptor and the value of each field that is set, by number.
    fn ListFields<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyList>> {
        let (py, own) = (slf.py(), slf.get());
        let described =
            slf.getattr(pyo3::intern!(py, "DESCRIPTOR"))?.getattr(pyo3::intern!(py, "fields"))?;
        let present: Vec<_> = own
            .0
            .get(py)
            .read(|message| message.present_fields().map(|(field, _)| field).collect());
        let pair = |field: &'static Field| {
            let pair = (described.get_item(field.index)?, own.get(py, field)?);
            Ok(pair.into_pyobject(py)?.into_any())
        };
        objects::list(py, present.into_iter().map(pair))
    }

    /// Make the message present in its parent, even if it is empty.
    fn SetInParent(&self, py: Python) -> PyResult<()> {
        self.0.get(py).edit(|forest, node| _ = forest.write(node))
    }

    /// Drop the unknown fields, at every depth.
    fn DiscardUnknownFields(&self, py: Python) -> PyResult<()> {
        self.0.get(py).edit(Forest::discard_unknown)
    }

    /// Raise NotImplementedError, as upb does. The immutable classes have `get_unknown_fields`.
    fn UnknownFields(&self) -> PyResult<()> {
        Err(errors::not_implemented("use get_unknown_fields() of the immutable class"))
    }

    /// Return True, since the schema has no required field.
    #[pyo3(signature = (errors = None))]
    fn IsInitialized(&self, errors: Option<&Object>) -> bool {
        let _ = errors;
        true
    }

    /// Return an empty list, since the schema has no required field.
    fn FindInitializationErrors(&self) -> Vec<String> {
        Vec::new()
    }

    /// Copy an immutable message, or one of `google.protobuf`, of the same type.
    #[classmethod]
    fn from_protobuf<'py>(class: &Bound<'py, PyType>, message: &Object) -> PyResult<Object<'py>> {
        let message = values::message("from_protobuf", type_of_class(class)?, message)?;
        classes::root(class.py(), message)
    }

    /// Copy into `cls`: the immutable class, or that of `google.protobuf`, of the same type.
    fn to_protobuf<'py>(&self, cls: &Object<'py>) -> PyResult<Object<'py>> {
        let frozen = to_python::message(cls.py(), View::new(self.snapshot(cls.py())))?;
        names::TO_PROTOBUF.call(cls.py(), (frozen, cls))
    }

    fn __contains__(&self, field_name: &Object) -> PyResult<bool> {
        self.HasField(field_name)
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        let (ours, theirs) = (self.snapshot(py), other.snapshot(py));
        released_if(py, is_large(&*ours), || Ok(equal(&*ours, &*theirs)))
    }

    fn __repr__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        let options = text::PrintOptions { is_upb: true, ..Default::default() };
        files::printed(py, &*self.snapshot(py), |message| text::print(message, options))
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        classes::root(py, self.snapshot(py))
    }

    #[pyo3(signature = (_memo = None, /))]
    fn __deepcopy__<'py>(&self, py: Python<'py>, _memo: Option<&Object>) -> PyResult<Object<'py>> {
        self.__copy__(py)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<files::Reduced<'py>> {
        files::reduce(py, &names::LOAD_MUTABLE, &*self.snapshot(py))
    }
}
