//! Writes the generated part of `tfmsg.pb2`: a module and a stub for each `.proto` file, and the
//! table of what each file declares.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use prost_reflect::{DescriptorPool, EnumDescriptor, FileDescriptor, MessageDescriptor};
use tfmsg_schema::{Field, Kind, Schema, Shape};

use crate::stubs::{HEADER, class, docstring, property};

/// Of the files that share a name, the one in the earliest of these folders has it.
const PREFERRED: [&str; 6] = [
    "tensorflow/core/framework/",
    "tensorflow/core/protobuf/",
    "tensorflow/core/",
    "tensorflow/compiler/mlir/quantization/tensorflow/",
    "tensorflow/",
    "",
];

const MODULE: &str = "\
from tfmsg.pb2._modules import lazy_module as _lazy_module

__getattr__, __dir__ = _lazy_module(globals())
";

/// Fields such as `bytes` and `list` shadow builtins within a class.
const IMPORTS: &str = "\
# mypy: disable-error-code=\"assignment, override, misc\"
import builtins as _b
import collections.abc as _abc
import typing as _t

import tfmsg.pb2._containers as _containers
import tfmsg.pb2._enums as _enums
import tfmsg.pb2.message as _message
";

const ANY_METHODS: &str = "\
def Pack(self, msg: _t.Any, type_url_prefix: _b.str = ..., deterministic: _b.bool | None = None) -> None: ...
def Unpack(self, msg: _t.Any) -> _b.bool: ...
def TypeName(self) -> _b.str: ...
def Is(self, descriptor: _t.Any) -> _b.bool: ...
";

/// Each file's module, by the file's path.
type Modules = BTreeMap<String, String>;

pub fn generate(pool: &DescriptorPool, schema: &Schema) -> Vec<(PathBuf, String)> {
    let modules = module_names(pool);
    let mut table = format!("{HEADER}# The path, package, messages, enums and public imports.\n");
    table += "FILES = {\n";
    let mut written = Vec::new();
    for file in pool.files() {
        let module = &modules[file.name()];
        let lists: [Vec<String>; 3] = [
            file.messages().map(|message| message.name().into()).collect(),
            file.enums().map(|declared| declared.name().into()).collect(),
            file.public_dependencies().map(|other| modules[other.name()].clone()).collect(),
        ];
        let [messages, enums, imports] = lists.map(|names| names.join(" "));
        let row = (file.name(), file.package_name(), messages, enums, imports);
        table += &format!("    {module:?}: {row:?},\n");
        let stub = Stub { pool, schema, modules: &modules, imports: BTreeSet::new() };
        written.push((format!("pb2/{module}.py").into(), format!("{HEADER}{MODULE}")));
        written.push((format!("pb2/{module}.pyi").into(), stub.finish(&file)));
    }
    written.push(("pb2/_files.py".into(), table + "}\n"));
    written
}

/// A file that loses its own name is called by its whole path.
fn module_names(pool: &DescriptorPool) -> Modules {
    let mut paths: Vec<_> = pool.files().map(|file| file.name().to_owned()).collect();
    paths.sort_by_key(|path| (PREFERRED.iter().position(|p| path.starts_with(p)), path.clone()));
    let mut taken = BTreeSet::new();
    let name = |path: String| {
        let stem = path.trim_end_matches(".proto");
        let own = stem.rsplit('/').next().unwrap_or(stem).to_owned();
        let name = if taken.insert(own.clone()) { own } else { stem.replace('/', "_") };
        (path, name + "_pb2")
    };
    paths.into_iter().map(name).collect()
}

struct Stub<'a> {
    pool: &'a DescriptorPool,
    schema: &'a Schema,
    modules: &'a Modules,
    imports: BTreeSet<String>,
}

fn enumeration(declared: EnumDescriptor) -> String {
    let name = declared.name();
    let constants: String =
        declared.values().map(|value| format!("{}: _b.int\n", value.name())).collect();
    let wrapper = class(&format!("_{name}(_enums.EnumTypeWrapper)"), &constants);
    format!("{wrapper}{name}: _{name}\n{constants}")
}

impl Stub<'_> {
    fn finish(mut self, file: &FileDescriptor) -> String {
        for other in file.public_dependencies() {
            let module = &self.modules[other.name()];
            let mut names: Vec<String> = other.messages().map(|m| m.name().into()).collect();
            for declared in other.enums() {
                names.push(declared.name().into());
                names.extend(declared.values().map(|value| value.name().into()));
            }
            let import = |name| format!("from tfmsg.pb2.{module} import {name} as {name}\n");
            self.imports.extend(names.iter().map(import));
        }
        let messages = file.messages().map(|message| self.message(&message));
        let classes: String = file.enums().map(enumeration).chain(messages).collect();
        let imports: String = self.imports.into_iter().collect();
        format!("{HEADER}{IMPORTS}{imports}\nDESCRIPTOR: _t.Any\n{classes}")
    }

    fn message(&mut self, declared: &MessageDescriptor) -> String {
        // The entries of maps are not in the schema.
        let Some(message) = self.schema.message(declared.full_name()) else { return String::new() };
        let mut body = docstring(message.doc);
        body.extend(declared.child_enums().map(enumeration));
        body.extend(declared.child_messages().map(|child| self.message(&child)));
        let mut keywords = String::from(if message.fields.is_empty() { "" } else { ", *" });
        for field in message.fields {
            let (name, (output, input)) = (field.name, self.field_types(field));
            keywords += &format!(", {name}: {input} | None = None");
            let assigned = (field.is_singular() && !field.is_message()).then_some(&*input);
            body += &format!("{}_FIELD_NUMBER: _b.int\n", name.to_uppercase());
            body += &property(name, &output, assigned, &self.schema.field_doc(message, field));
        }
        body += &format!("def __new__(cls{keywords}) -> _t.Self: ...\n");
        if message.full_name == "google.protobuf.Any" {
            body += ANY_METHODS;
        }
        format!("@_t.final\n{}", class(&format!("{}(_message.Message)", message.name()), &body))
    }

    /// What a field gives, and what a constructor takes for it.
    fn field_types(&mut self, field: &Field) -> (String, String) {
        let (output, input) = self.value_types(field.kind);
        let (list, map, values) = match field.is_message() {
            true => ("RepeatedCompositeContainer", "MessageMapContainer", output.clone()),
            false => {
                ("RepeatedScalarContainer", "ScalarMapContainer", format!("{output}, {input}"))
            }
        };
        match field.shape {
            Shape::Repeated { .. } => {
                (format!("_containers.{list}[{values}]"), format!("_abc.Iterable[{input}]"))
            }
            Shape::Map { key } => {
                let key = self.value_types(key).0;
                (
                    format!("_containers.{map}[{key}, {values}]"),
                    format!("_abc.Mapping[{key}, {input}]"),
                )
            }
            _ => (output, input),
        }
    }

    fn value_types(&mut self, kind: Kind) -> (String, String) {
        let (output, input) = match kind {
            Kind::Message(id) => {
                let message = &self.schema.messages[usize::from(id)];
                let declared = self.pool.get_message_by_name(message.full_name).expect("a type");
                let module = &self.modules[declared.parent_file().name()];
                self.imports.insert(format!("import tfmsg.pb2.{module} as _{module}\n"));
                let name = format!("_{module}.{}", message.qualified_name());
                return (name.clone(), name + " | _b.dict[_b.str, _t.Any]");
            }
            Kind::Enum(_) => ("_b.int", "_b.int | _b.str"),
            Kind::Bytes => ("_b.bytes", "_b.bytes"),
            Kind::String => ("_b.str", "_b.str | _b.bytes"),
            Kind::Bool => ("_b.bool", "_b.int"),
            Kind::Float | Kind::Double => ("_b.float", "_t.SupportsFloat"),
            _ => ("_b.int", "_t.SupportsIndex"),
        };
        (output.into(), input.into())
    }
}
