//! `tfmsg.Builder`: the methods that every builder has. Those of fields are in `operations`.

use pyo3::prelude::*;
use pyo3::types::PyString;
use tfmsg_messages::{Unknown, View, builder, message_of, new_message};
use tfmsg_schema::{Operation, Shape};

use super::reflection::{self, reflect};
use super::target::{Subject, Target};
use super::{MessageOrBuilder, UnknownFieldSet, files, to_python};
use crate::cpython::buffer::has_buffer;
use crate::limits::Limits;
use crate::streams::bytes_like;
use crate::{Object, errors, names};

/// The base of every builder class. Methods that change a builder return it.
///
/// >>> AssetFileDef.new_builder().set_filename("vocab.txt").build()
/// AssetFileDef(filename='vocab.txt')
#[pyclass(module = "tfmsg", frozen, subclass, extends = MessageOrBuilder)]
pub struct Builder(pub(super) builder::Builder);

#[pymethods]
impl Builder {
    /// Return the values so far as a message, which later changes leave alone.
    fn build<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_python::message(py, View::new(self.0.build()))
    }

    /// The same as `build`, since the schema has no required field.
    fn build_partial<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.build(py)
    }

    /// Return the values so far in text format.
    fn to_text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        files::to_text(py, &*self.0.build())
    }

    /// Return an independent builder with the same values.
    #[pyo3(name = "clone")]
    fn copy<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_python::builder(py, builder::Builder::new(self.0.build()))
    }

    /// Clear every field, unknown ones too.
    fn clear(slf: Bound<Self>) -> Bound<Self> {
        slf.get().0.clear();
        slf
    }

    /// Clear a field.
    fn clear_field<'py>(slf: &Bound<'py, Self>, field: &Object<'py>) -> PyResult<Object<'py>> {
        reflect(slf, Operation::Clear, field, [None, None])
    }

    /// Clear whichever field of a oneof is set.
    fn clear_oneof<'py>(slf: Bound<'py, Self>, oneof: &Object) -> PyResult<Bound<'py, Self>> {
        let builder = &slf.get().0;
        let index = reflection::oneof(builder.message_type(), oneof)?;
        builder.clear_fields(|field| field.oneof == Some(index as u16));
        Ok(slf)
    }

    /// Replace a whole field.
    fn set_field<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
        value: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::Set, field, [Some(value), None])
    }

    /// Replace an element of a repeated field.
    fn set_repeated_field<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
        index: &Object<'py>,
        value: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::SetAt, field, [Some(index), Some(value)])
    }

    /// Append to a repeated field.
    fn add_repeated_field<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
        value: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::Add, field, [Some(value), None])
    }

    /// Return the live builder of a singular message field.
    fn get_field_builder<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::GetBuilder, field, [None, None])
    }

    /// Return the live builder of an element of a repeated message field.
    fn get_repeated_field_builder<'py>(
        slf: &Bound<'py, Self>,
        field: &Object<'py>,
        index: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        reflect(slf, Operation::GetBuilderAt, field, [Some(index), None])
    }

    /// Return an empty, independent builder of the type of a field's messages, or of a map's entry.
    fn new_builder_for_field<'py>(&self, field: &Object<'py>) -> PyResult<Object<'py>> {
        let owner = self.0.message_type();
        let subject = Subject { owner, field: reflection::field(owner, field)? };
        if let Shape::Map { .. } = subject.field.shape {
            let empty = reflection::default_message(field.py(), owner)?;
            return names::ENTRY_BUILDER.call(field.py(), (empty, subject.field.name));
        }
        let child = message_of(subject.field.kind)
            .ok_or_else(|| errors::wrong_type(format!("{subject} is not a message field")))?;
        to_python::builder(field.py(), builder::Builder::new(new_message(child)))
    }

    /// Merge a message, a builder, bytes or a binary stream.
    ///
    /// Scalars and map entries are replaced, lists appended, and child messages merged. Of bytes,
    /// only the `length` from `offset` on are read.
    #[pyo3(signature = (other, offset = 0, length = None, *, limits = None))]
    fn merge_from<'py>(
        slf: Bound<'py, Self>,
        other: &Object<'py>,
        offset: isize,
        length: Option<isize>,
        limits: Option<&Limits>,
    ) -> PyResult<Bound<'py, Self>> {
        let builder = &slf.get().0;
        let message_type = builder.message_type();
        let subject = format_args!("{}.merge_from", message_type.qualified_name());
        let is_part = offset != 0 || length.is_some();
        let part =
            is_part.then(|| names::PART.call(slf.py(), (other, offset, length))).transpose()?;
        let other = part.as_ref().unwrap_or(other);
        let is_bytes = has_buffer(other);
        let merged = if is_bytes || (Target::of(other).is_none() && other.hasattr("read")?) {
            let data = if is_bytes { other.clone() } else { other.call_method0("read")? };
            let data = bytes_like(&data, subject)?;
            builder.merge(&*files::decode(message_type, &data, limits)?, Some(data.as_bytes()))
        } else {
            builder.merge(&*Target::values_of(other, message_type, subject)?, None)
        };
        merged.map_err(|refusal| errors::refused(message_type.qualified_name(), refusal))?;
        Ok(slf)
    }

    /// Merge one message that has its length in front. Return False at a clean end of the stream.
    #[pyo3(signature = (stream, *, limits = None))]
    fn merge_delimited_from(
        slf: &Bound<Self>,
        stream: &Object,
        limits: Option<&Bound<Limits>>,
    ) -> PyResult<bool> {
        let arguments = (stream, slf.getattr("merge_from")?, limits);
        Ok(!names::READ_DELIMITED.call(slf.py(), arguments)?.is_none())
    }

    /// Replace the unknown fields.
    fn set_unknown_fields<'py>(
        slf: Bound<'py, Self>,
        unknown_fields: &UnknownFieldSet,
    ) -> Bound<'py, Self> {
        slf.get().0.edit_unknown(|unknown| *unknown = Unknown::clone(&unknown_fields.0));
        slf
    }

    /// Append to the unknown fields.
    fn merge_unknown_fields<'py>(
        slf: Bound<'py, Self>,
        unknown_fields: &UnknownFieldSet,
    ) -> Bound<'py, Self> {
        slf.get().0.edit_unknown(|unknown| unknown.extend(unknown_fields.0.bytes()));
        slf
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.copy(py)
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__<'py>(&self, py: Python<'py>, _memo: &Object) -> PyResult<Object<'py>> {
        self.copy(py)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<files::Reduced<'py>> {
        files::reduce(py, &names::LOAD_BUILDER, &*self.0.build())
    }
}
