//! Writes `tfmsg.protos`: for each protobuf package, a module that makes its classes on first use,
//! and the stub that declares them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use indoc::formatdoc;
use textwrap::indent;
use tfmsg_schema::{EnumType, Field, Form, Kind, MessageType, Method, Operation, Schema, Shape};

pub const HEADER: &str = "# Generated from the schema by the build. Do not edit.\n";

/// Field names such as `bytes`, `list` and `type` shadow builtins within a class, so every name
/// in an annotation goes through one of these.
const IMPORTS: &str = "\
import builtins as _b
import collections.abc as _abc
import enum as _enum
import typing as _t

import tfmsg._native as _native
from typing_extensions import Buffer as _Buffer
";

pub fn generate(schema: &Schema) -> Vec<(PathBuf, String)> {
    let declared =
        schema.messages.iter().map(|m| m.package).chain(schema.enums.iter().map(|e| e.package));
    let mut packages = BTreeSet::from([""]);
    for package in declared {
        packages
            .extend(package.match_indices('.').map(|(dot, _)| &package[..dot]).chain([package]));
    }
    let files = |package: &'static str| {
        let folder: PathBuf = ["protos"].into_iter().chain(package.split('.')).collect();
        let module = format!(
            "{HEADER}from tfmsg._packages import lazy_package as _lazy_package\n\n\
             __getattr__, __dir__ = _lazy_package({package:?}, globals())\n"
        );
        let stub = Stub { schema, imports: BTreeSet::new() }.package(package);
        [(folder.join("__init__.py"), module), (folder.join("__init__.pyi"), stub)]
    };
    packages.into_iter().flat_map(files).collect()
}

struct Stub<'a> {
    schema: &'a Schema,
    imports: BTreeSet<&'static str>,
}

fn scope_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(scope, _)| scope)
}

fn alias(package: &str) -> String {
    format!("_{}", package.replace('.', "_"))
}

pub fn class(header: &str, body: &str) -> String {
    format!("class {header}:\n{}", indent(body, "    "))
}

/// Nothing for an empty `doc`.
pub fn docstring(doc: &str) -> String {
    if doc.is_empty() { String::new() } else { format!("\"\"\"{doc}\"\"\"\n") }
}

pub fn function(signature: &str, doc: &str) -> String {
    format!("def {signature}:\n{}", indent(&docstring(doc), "    "))
}

/// With a setter, if there is a type that it takes.
pub fn property(name: &str, output: &str, input: Option<&str>, doc: &str) -> String {
    let getter = function(&format!("{name}(self) -> {output}"), doc);
    let setter = |input| format!("@{name}.setter\ndef {name}(self, value: {input}) -> None: ...\n");
    format!("@_b.property\n{getter}{}", input.map(setter).unwrap_or_default())
}

fn enumeration(declared: &EnumType) -> String {
    let members = declared.values.iter().map(|(name, number)| format!("{name} = {number}\n"));
    class(&format!("{}(_enum.IntEnum)", declared.name()), &members.collect::<String>())
}

impl Stub<'_> {
    fn package(mut self, package: &str) -> String {
        let classes = self.scope(package);
        let import =
            |package: &&str| format!("import tfmsg.protos.{package} as {}\n", alias(package));
        let imports: String = self.imports.iter().map(import).collect();
        format!(
            "{HEADER}# mypy: disable-error-code=\"override, misc\"\n{IMPORTS}{imports}\n{classes}"
        )
    }

    fn scope(&mut self, scope: &str) -> String {
        let enums = self.schema.enums.iter().filter(|e| scope_of(e.full_name) == scope);
        let messages = self.schema.messages.iter().filter(|m| scope_of(m.full_name) == scope);
        enums.map(enumeration).chain(messages.map(|message| self.message(message))).collect()
    }

    fn message(&mut self, message: &MessageType) -> String {
        let own = self.reference(message.package, message.qualified_name());
        let keywords = self.keywords(message);
        let names: String = message.field_names().map(|name| format!("{name:?}, ")).collect();
        let mut body = docstring(message.doc) + &self.scope(message.full_name);
        body += &formatdoc! {"
            __match_args__ = ({names})
            def __new__(cls{keywords}) -> {own}: ...
            def replace(self{keywords}) -> {own}: ...
            def to_builder(self) -> {own}.Builder: ...
            def new_builder_for_type(self) -> {own}.Builder: ...
            @_b.classmethod
            def new_builder(cls, prototype: {own} | {own}.Builder | None = None) -> {own}.Builder: ...
        "};
        if message.full_name == "google.protobuf.Any" {
            body += &formatdoc! {"
                @_b.classmethod
                def pack(cls, message: _native.Message | _native.Builder) -> {own}: ...
                def unpack(self) -> _native.Message: ...
            "};
        }
        let builder = formatdoc! {"
            def build(self) -> {own}: ...
            def build_partial(self) -> {own}: ...
            def get_default_instance_for_type(self) -> {own}: ...
            def __new__(cls{keywords}) -> {own}.Builder: ...
            def merge_from(self, other: {own} | {own}.Builder | _Buffer | _t.IO[_b.bytes], \
            offset: _b.int = 0, length: _b.int | None = None, *, limits: _native.Limits | None = None) -> _t.Self: ...
        "};
        let builder = class("Builder(_native.Builder)", &(builder + &self.members(message, true)));
        body += &format!("{}@_t.final\n{builder}", self.members(message, false));
        format!("@_t.final\n{}", class(&format!("{}(_native.Message)", message.name()), &body))
    }

    /// The parameters that set a message's fields by keyword.
    fn keywords(&mut self, message: &MessageType) -> String {
        let keyword =
            |field: &Field| format!(", {}: {} = ...", field.name, self.field_input(field));
        let keywords: String = message.fields.iter().map(keyword).collect();
        if keywords.is_empty() { keywords } else { format!(", *{keywords}") }
    }

    fn members(&mut self, message: &MessageType, on_builder: bool) -> String {
        let mut text = String::new();
        for field in message.fields {
            let output = self.field_output(field, Form::Plain);
            let input = on_builder.then(|| self.field_input(field));
            let doc = self.schema.field_doc(message, field);
            text += &property(field.name, &output, input.as_deref(), &doc);
        }
        for method in message.methods() {
            if on_builder || !method.operation.needs_builder() {
                let signatures = self.signatures(message, &method);
                for (parameters, result) in &signatures {
                    let signature = format!("{}(self{parameters}) -> {result}", method.name);
                    text += if signatures.len() > 1 { "@_t.overload\n" } else { "" };
                    text += &function(&signature, &method.doc(self.schema, message));
                }
            }
        }
        text
    }

    /// The parameters after `self` and the result, for each overload.
    fn signatures(&mut self, message: &MessageType, method: &Method) -> Vec<(String, String)> {
        use Operation::*;
        let (field, form) = (method.field, method.form);
        let (input, output) = (self.input(field.kind, form), self.output(field.kind, form));
        let key = match field.shape {
            Shape::Map { key } => format!(", key: {}", self.input(key, Form::Plain)),
            _ => String::new(),
        };
        let (index, value) = (", index: _t.SupportsIndex", format!(", value: {input}"));
        let (none, chain, builder) =
            (String::new(), "_t.Self".to_owned(), format!("{output}.Builder"));
        let one = match method.operation {
            Get => (none, self.field_output(field, form)),
            Has | Contains => (key, "_b.bool".into()),
            Count => (none, "_b.int".into()),
            GetAt => (index.into(), output),
            GetOrThrow => (key, output),
            GetOrDefault => {
                return vec![
                    (format!("{key}, default: {output}, /"), output.clone()),
                    (format!("{key}, default: None, /"), format!("{output} | None")),
                ];
            }
            OneofCase => {
                let members = message.members(field.oneof.map_or(0, usize::from));
                let names: Vec<_> = members.map(|member| format!("{:?}", member.name)).collect();
                (none, format!("_t.Literal[{}] | None", names.join(", ")))
            }
            Set | Merge | Add => (value, chain),
            Clear | ClearOneof => (none, chain),
            GetBuilder => (none, builder),
            SetAt => (format!("{index}{value}"), chain),
            AddOrInsert => {
                let Kind::Message(child) = field.kind else { unreachable!("a list of messages") };
                let keywords = self.keywords(&self.schema.messages[usize::from(child)]);
                let overloads = [
                    if keywords.is_empty() { ", **fields: _t.Never".into() } else { keywords },
                    format!(", index_or_value: {input}, /"),
                    format!(", index_or_value: _t.SupportsIndex, inserted_value: {input}, /"),
                ];
                return overloads.map(|parameters| (parameters, chain.clone())).into();
            }
            AddAll | PutAll => (format!(", values: {}", self.field_input(field)), chain),
            RemoveAt => (index.into(), chain),
            AddBuilder => (format!("{index} | None = None"), builder),
            GetBuilderAt => (index.into(), builder),
            GetBuilderList => (none, format!("_abc.Sequence[{builder}]")),
            Put => (format!("{key}{value}"), chain),
            PutBuilder => (key, builder),
            GetMutable => {
                (none, self.field_output(field, form).replacen("Mapping", "MutableMapping", 1))
            }
            RemoveKey => (key, chain),
        };
        vec![if one.0.is_empty() { one } else { (one.0 + ", /", one.1) }]
    }

    fn reference(&mut self, package: &'static str, qualified_name: &str) -> String {
        self.imports.insert(package);
        format!("{}.{qualified_name}", alias(package))
    }

    fn output(&mut self, kind: Kind, form: Form) -> String {
        match (kind, form) {
            (Kind::Message(id), _) => {
                let message = &self.schema.messages[usize::from(id)];
                let name = self.reference(message.package, message.qualified_name());
                if form == Form::OrBuilder { format!("{name} | {name}.Builder") } else { name }
            }
            (Kind::Enum(id), Form::Plain) => {
                let declared = &self.schema.enums[usize::from(id)];
                let name = self.reference(declared.package, declared.qualified_name());
                if declared.closed { name } else { format!("{name} | _b.int") }
            }
            (Kind::Bytes, _) | (_, Form::Utf8) => "_b.bytes".into(),
            (Kind::String, _) => "_b.str".into(),
            (Kind::Bool, _) => "_b.bool".into(),
            (Kind::Float | Kind::Double, _) => "_b.float".into(),
            _ => "_b.int".into(),
        }
    }

    fn input(&mut self, kind: Kind, form: Form) -> String {
        match (kind, form) {
            (Kind::Message(_), _) => {
                format!("{} | _b.dict[_b.str, _t.Any]", self.output(kind, Form::OrBuilder))
            }
            (Kind::Enum(_), Form::Plain) => "_b.int | _b.str".into(),
            (Kind::Bytes, _) | (_, Form::Utf8) => "_Buffer".into(),
            (Kind::String | Kind::Bool, _) => self.output(kind, form),
            (Kind::Float | Kind::Double, _) => "_t.SupportsFloat".into(),
            _ => "_t.SupportsIndex".into(),
        }
    }

    fn field_output(&mut self, field: &Field, form: Form) -> String {
        let value = self.output(field.kind, form);
        match field.shape {
            Shape::Repeated { .. } => match field.kind {
                Kind::String | Kind::Bytes | Kind::Message(_) => format!("_abc.Sequence[{value}]"),
                _ => format!("_native._Numbers[{value}]"),
            },
            Shape::Map { key } => {
                format!("_abc.Mapping[{}, {value}]", self.output(key, Form::Plain))
            }
            _ => value,
        }
    }

    fn field_input(&mut self, field: &Field) -> String {
        let value = self.input(field.kind, Form::Plain);
        match field.shape {
            Shape::Repeated { .. } => format!("_abc.Iterable[{value}]"),
            Shape::Map { key } => {
                format!("_abc.Mapping[{}, {value}]", self.output(key, Form::Plain))
            }
            _ => value,
        }
    }
}
