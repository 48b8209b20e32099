//! Every Python name that Rust calls. `tests/test_names.py` resolves them.

use std::sync::OnceLock;

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

use crate::Object;

pub static DECODE_ERROR: Name = name("tfmsg._errors", "DecodeError");
pub static TRUNCATED_ERROR: Name = name("tfmsg._errors", "TruncatedError");
pub static CHECKSUM_ERROR: Name = name("tfmsg._errors", "ChecksumError");
pub static LIMIT_ERROR: Name = name("tfmsg._errors", "LimitError");
pub static AS_LOSSES: Name = name("tfmsg._losses", "as_losses");
pub static LOAD_MESSAGE: Name = name("tfmsg._pickles", "load_message");
pub static LOAD_BUILDER: Name = name("tfmsg._pickles", "load_builder");
pub static LOAD_MUTABLE: Name = name("tfmsg._pickles", "load_mutable");
pub static LOAD_UNKNOWN_FIELDS: Name = name("tfmsg._pickles", "load_unknown_fields");
pub static PACK: Name = name("tfmsg._messages.any", "pack");
pub static UNPACK: Name = name("tfmsg._messages.any", "unpack");
pub static READ_DELIMITED: Name = name("tfmsg._messages.delimited", "read");
pub static PART: Name = name("tfmsg._messages.delimited", "part");
pub static DESCRIPTOR: Name = name("tfmsg._messages.descriptors", "message_descriptor");
pub static SIGNATURE: Name = name("tfmsg._messages.descriptors", "constructor_signature");
pub static READ_FILE: Name = name("tfmsg._messages.files", "read");
pub static WRITE_FILE: Name = name("tfmsg._messages.files", "write");
pub static FROM_PROTOBUF: Name = name("tfmsg._messages.google", "from_protobuf");
pub static TO_PROTOBUF: Name = name("tfmsg._messages.google", "to_protobuf");
pub static MUTABLE_MAP: Name = name("tfmsg._messages.maps", "MutableMap");
pub static ENTRY_BUILDER: Name = name("tfmsg._messages.maps", "MapEntryBuilder");
pub static GET_ENTRY: Name = name("tfmsg._messages.maps", "get_entry");
pub static ADD_ENTRY: Name = name("tfmsg._messages.maps", "add_entry");
pub static REPLACE_ENTRY: Name = name("tfmsg._messages.maps", "replace_entry");
pub static SET_ENTRIES: Name = name("tfmsg._messages.maps", "set_entries");
pub static UNKNOWN_BUILDER: Name = name("tfmsg._messages.unknown_fields", "UnknownFieldSetBuilder");
pub static FURNISH: Name = name("tfmsg.pb2._classes", "furnish");
pub static FURNISH_CONTAINER: Name = name("tfmsg.pb2._classes", "furnish_container");
pub static ENTRY_CLASS: Name = name("tfmsg.pb2._entries", "entry_class");
pub static CATCHABLE: Name = name("tfmsg.pb2._google", "catchable");
pub static CLASS_METHOD: Name = name("builtins", "classmethod");
pub static KEYS_VIEW: Name = name("collections.abc", "KeysView");
pub static VALUES_VIEW: Name = name("collections.abc", "ValuesView");
pub static ITEMS_VIEW: Name = name("collections.abc", "ItemsView");
pub static ENUM: Name = name("enum", "Enum");
pub static INT_ENUM: Name = name("enum", "IntEnum");
pub static RAW_FILE: Name = name("io", "RawIOBase");
pub static ARRAY: Name = name("numpy", "array");

/// A name in a module, which is imported when the name is first needed.
pub struct Name {
    module: &'static str,
    name: &'static str,
    found: OnceLock<Py<PyAny>>,
}

const fn name(module: &'static str, name: &'static str) -> Name {
    Name { module, name, found: OnceLock::new() }
}

impl Name {
    pub fn get<'py>(&self, py: Python<'py>) -> PyResult<&Object<'py>> {
        if let Some(found) = self.found.get() {
            return Ok(found.bind(py));
        }
        // Outside the cell's lock, since an import can give up the GIL.
        let found = py.import(self.module)?.getattr(self.name)?.unbind();
        Ok(self.found.get_or_init(|| found).bind(py))
    }

    pub fn call<'py>(&self, py: Python<'py>, with: impl PyCallArgs<'py>) -> PyResult<Object<'py>> {
        crate::cpython::threads::prepare_for_exit(py);
        self.get(py)?.call1(with)
    }
}
