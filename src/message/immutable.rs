//! `tfmsg.Message`.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyType};
use tfmsg_messages::{View, binary, builder, equal, json, new_message, text};
use tfmsg_schema::Field;

use super::files::{self, is_large};
use super::reflection::default_message;
use super::target::Target;
use super::{MessageOrBuilder, from_python, to_python};
use crate::cpython::slots::type_of_class;
use crate::gil::released_if;
use crate::limits::Limits;
use crate::streams::bytes_like;
use crate::{Object, errors, names};

/// The base of every message class. A message is immutable, hashable and picklable.
///
/// >>> stat = XStatMetadata(id=7, name="flops")
/// >>> XStatMetadata.parse(stat.to_bytes()) == stat
/// True
#[pyclass(module = "tfmsg", frozen, subclass, extends = MessageOrBuilder)]
pub struct Message {
    pub(super) view: View,
    /// The builder's field that this was read from, so that an assignment can be redirected.
    pub(super) copied_from: Option<&'static Field>,
}

#[pymethods]
impl Message {
    /// Return a copy with these fields replaced. It shares the other fields' memory.
    #[pyo3(signature = (**fields))]
    fn replace<'py>(
        &self,
        py: Python<'py>,
        fields: Option<&Bound<PyDict>>,
    ) -> PyResult<Object<'py>> {
        to_python::message(py, View::new(from_python::with_keywords(self.view.share(), fields)?))
    }

    /// Return the message with no field set.
    #[classmethod]
    fn get_default_instance<'py>(class: &Bound<'py, PyType>) -> PyResult<Object<'py>> {
        default_message(class.py(), type_of_class(class)?)
    }

    /// Return a builder that is empty, or starts with the prototype's values.
    #[classmethod]
    #[pyo3(signature = (prototype = None))]
    fn new_builder<'py>(
        class: &Bound<'py, PyType>,
        prototype: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        let message_type = type_of_class(class)?;
        let start = match prototype {
            Some(prototype) => Target::values_of(prototype, message_type, "prototype")?.detach(),
            None => new_message(message_type),
        };
        to_python::builder(class.py(), builder::Builder::new(start))
    }

    /// Return an empty builder of this message's type.
    fn new_builder_for_type<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::new_builder(&slf.get_type(), None)
    }

    /// Return a builder that starts with this message's values.
    fn to_builder<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_python::builder(py, builder::Builder::new(self.view.detach()))
    }

    /// Parse the wire format. This never decompresses; `read` does.
    #[classmethod]
    #[pyo3(signature = (data, *, limits = None))]
    fn parse<'py>(
        class: &Bound<'py, PyType>,
        data: &Object,
        limits: Option<&Limits>,
    ) -> PyResult<Object<'py>> {
        let message = files::decode(type_of_class(class)?, &bytes_like(data, "data")?, limits)?;
        to_python::message(class.py(), View::new(message))
    }

    /// Return the wire format: fields by number, then unknown fields, with map keys ascending.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        files::to_bytes(py, &*self.view)
    }

    /// Return `len(self.to_bytes())`, without making the bytes.
    fn byte_size(&self, py: Python) -> PyResult<usize> {
        released_if(py, is_large(&*self.view), || Ok(binary::size_bytes(&*self.view)))
    }

    /// Read a path, URL, binary file or bytes, inflating gzip and zlib.
    ///
    /// The format is "text" for .pbtxt, .textproto and .txtpb, "json" for .json, and otherwise
    /// "binary", unless `format` names one.
    #[classmethod]
    #[pyo3(signature = (source, *, format = None, compression = None, limits = None, storage_options = None))]
    fn read<'py>(
        class: &Bound<'py, PyType>,
        source: &Object<'py>,
        format: Option<&str>,
        compression: Option<&str>,
        limits: Option<&Bound<'py, Limits>>,
        storage_options: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let arguments = (class, source, format, compression, limits, storage_options);
        names::READ_FILE.call(class.py(), arguments)
    }

    /// Write a path or a binary file, in the format that its name implies; .gz compresses.
    ///
    /// A failure leaves any earlier file whole. Text and JSON cannot hold unknown fields, so a
    /// message that has any is refused, unless `drop_unknown_fields` leaves them out.
    #[pyo3(signature = (path, *, format = None, compression = None, drop_unknown_fields = false))]
    fn write(
        slf: &Bound<Self>,
        path: &Object,
        format: Option<&str>,
        compression: Option<&str>,
        drop_unknown_fields: bool,
    ) -> PyResult<()> {
        let arguments = (slf, path, format, compression, drop_unknown_fields);
        names::WRITE_FILE.call(slf.py(), arguments).map(drop)
    }

    /// Read one message that has its length in front. Return None at a clean end of the stream.
    #[classmethod]
    #[pyo3(signature = (stream, *, limits = None))]
    fn parse_delimited_from<'py>(
        class: &Bound<'py, PyType>,
        stream: &Object<'py>,
        limits: Option<&Bound<'py, Limits>>,
    ) -> PyResult<Object<'py>> {
        names::READ_DELIMITED.call(class.py(), (stream, class.getattr("parse")?, limits))
    }

    /// Write the message with its length in front, as protobuf-java does.
    fn write_delimited_to(&self, py: Python, stream: Py<PyAny>) -> PyResult<()> {
        files::write_delimited(py, &*self.view, stream)
    }

    /// Parse text format, from a string or from the bytes of a text file.
    #[classmethod]
    #[pyo3(signature = (text, *, limits = None))]
    fn from_text<'py>(
        class: &Bound<'py, PyType>,
        text: &Object,
        limits: Option<&Limits>,
    ) -> PyResult<Object<'py>> {
        let (message_type, limits) = (type_of_class(class)?, Limits::or_default(limits));
        files::parse_characters(class.py(), text, |text| text::parse(message_type, text, limits))
    }

    /// Return text format, as Google's `text_format.MessageToString` does.
    fn to_text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        files::to_text(py, &*self.view)
    }

    /// Parse the proto3 JSON mapping. Field names may be as declared or in lowerCamelCase.
    #[classmethod]
    #[pyo3(signature = (text, *, ignore_unknown_fields = false, limits = None))]
    fn from_json<'py>(
        class: &Bound<'py, PyType>,
        text: &Object,
        ignore_unknown_fields: bool,
        limits: Option<&Limits>,
    ) -> PyResult<Object<'py>> {
        let message_type = type_of_class(class)?;
        let options =
            json::ParseOptions { limits: Limits::or_default(limits), ignore_unknown_fields };
        files::parse_characters(class.py(), text, |text| json::parse(message_type, text, options))
    }

    /// Return the proto3 JSON mapping. `indent=None` gives one line.
    #[pyo3(signature = (*, indent = Some(2), preserving_proto_field_name = false))]
    #[pyo3(text_signature = "($self, *, indent=2, preserving_proto_field_name=False)")]
    fn to_json<'py>(
        &self,
        py: Python<'py>,
        indent: Option<i64>,
        preserving_proto_field_name: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let narrow = |indent| {
            u8::try_from(indent)
                .map_err(|_| errors::value(format!("indent must be from 0 to 255, not {indent}")))
        };
        let options = json::PrintOptions {
            indent: indent.map(narrow).transpose()?.map(usize::from),
            declared_names: preserving_proto_field_name,
            ..Default::default()
        };
        files::printed(py, &*self.view, |message| json::print(message, options))
    }

    /// Make a message from a dict such as `to_dict` gives.
    #[classmethod]
    fn from_dict<'py>(class: &Bound<'py, PyType>, fields: &Object) -> PyResult<Object<'py>> {
        let fields = fields.cast().map_err(|_| errors::expected("fields", "a dict", fields))?;
        to_python::message(class.py(), from_python::from_dict(type_of_class(class)?, fields, 0)?)
    }

    /// Return the fields that are set, under their declared names, as plain Python values.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        to_python::dict(py, &*self.view)
    }

    /// Copy a `google.protobuf` message of the same type.
    #[classmethod]
    fn from_protobuf<'py>(
        class: &Bound<'py, PyType>,
        message: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        names::FROM_PROTOBUF.call(class.py(), (class, message))
    }

    /// Copy into a new message of `cls`, a `google.protobuf` class of the same type.
    fn to_protobuf<'py>(slf: &Bound<'py, Self>, cls: &Object<'py>) -> PyResult<Object<'py>> {
        names::TO_PROTOBUF.call(slf.py(), (slf, cls))
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        released_if(py, is_large(&*self.view), || Ok(equal(&*self.view, &*other.view)))
    }

    fn __hash__(&self, py: Python) -> PyResult<u64> {
        released_if(py, is_large(&*self.view), || {
            Ok(files::hash(binary::encode_canonical(&*self.view)))
        })
    }

    fn __copy__(slf: Bound<Self>) -> Bound<Self> {
        slf
    }

    /// The copy does not keep alive the message that this one is a part of.
    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__<'py>(&self, py: Python<'py>, _memo: &Object) -> PyResult<Object<'py>> {
        to_python::message(py, View::new(self.view.detach()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<files::Reduced<'py>> {
        files::reduce(py, &names::LOAD_MESSAGE, &*self.view)
    }
}
