//! The per-field methods of protobuf-java's generated classes, under their snake_case names.

use crate::{Field, Kind, MessageType, Schema, Shape};

pub struct Method {
    pub name: String,
    pub operation: Operation,
    pub form: Form,
    /// For an operation on a oneof, its first member.
    pub field: &'static Field,
}

/// The form in which a method takes or gives a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// A string as its UTF-8 bytes.
    Utf8,
    /// An enum as its number.
    Number,
    /// A message, or its nested builder where one exists.
    OrBuilder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    // On messages and builders.
    Get,
    Has,
    Count,
    GetAt,
    Contains,
    GetOrDefault,
    GetOrThrow,
    OneofCase,
    // On builders alone.
    Set,
    Clear,
    Merge,
    GetBuilder,
    SetAt,
    Add,
    AddOrInsert,
    AddAll,
    RemoveAt,
    AddBuilder,
    GetBuilderAt,
    GetBuilderList,
    Put,
    PutAll,
    PutBuilder,
    GetMutable,
    RemoveKey,
    ClearOneof,
}

impl Operation {
    pub fn needs_builder(self) -> bool {
        self as u8 > Self::OneofCase as u8
    }

    /// The names of the parameters after `self`, and how many of them are required.
    pub fn parameters(self) -> (&'static [&'static str], usize) {
        use Operation::*;
        match self {
            Get | Has | Count | OneofCase | Clear | GetBuilder | GetBuilderList | GetMutable
            | ClearOneof => (&[], 0),
            GetAt | RemoveAt | GetBuilderAt => (&["index"], 1),
            Contains | GetOrThrow | PutBuilder | RemoveKey => (&["key"], 1),
            GetOrDefault => (&["key", "default"], 2),
            Set | Merge | Add => (&["value"], 1),
            SetAt => (&["index", "value"], 2),
            // Not `value`, which is also the keyword of some elements' field.
            AddOrInsert => (&["index_or_value", "inserted_value"], 1),
            AddAll | PutAll => (&["values"], 1),
            AddBuilder => (&["index"], 0),
            Put => (&["key", "value"], 2),
        }
    }

    fn summary(self) -> &'static str {
        use Operation::*;
        match self {
            Get => "Return the field",
            Has => "Tell whether the field is set",
            Count => "Return the number of elements",
            GetAt => "Return the element at an index",
            Contains => "Tell whether the map has the key",
            GetOrDefault => "Return the key's value, or the default",
            GetOrThrow => "Return the key's value, or raise KeyError",
            OneofCase => "Return the name of the oneof's field that is set, or None",
            Set => "Set the field",
            Clear => "Clear the field",
            Merge => "Merge a message into the field",
            GetBuilder => "Set the field if it is unset, and return its live builder",
            SetAt => "Replace the element at an index",
            Add => "Append an element",
            AddOrInsert => "Append a message or one made from keywords, or insert one at an index",
            AddAll => "Append each of the elements",
            RemoveAt => "Remove the element at an index",
            AddBuilder => "Append or insert an empty element, and return its live builder",
            GetBuilderAt => "Return the live builder of the element at an index",
            GetBuilderList => "Return the live builders of the elements",
            Put => "Set the key's value",
            PutAll => "Set the value of each key of a mapping",
            PutBuilder => "Add the key if it is absent, and return its value's live builder",
            GetMutable => "Return a live mapping whose changes reach the builder",
            RemoveKey => "Remove the key, if it is there",
            ClearOneof => "Clear whichever field of the oneof is set",
        }
    }
}

impl Method {
    pub fn doc(&self, schema: &Schema, message: &MessageType) -> String {
        let form = match self.form {
            Form::Plain => "",
            Form::Utf8 => ", as UTF-8 bytes",
            Form::Number => ", by enum number",
            Form::OrBuilder => ": its live builder if there is one, else the message",
        };
        let summary = format!("{}{form}.", self.operation.summary());
        match self.operation {
            Operation::OneofCase | Operation::ClearOneof => summary,
            _ => format!("{summary}\n\n{}", schema.field_doc(message, self.field)),
        }
    }
}

/// A name, with `#` where the field's name goes. For `Form::Number`, `_value` follows that.
type Rule = (&'static str, Operation, Form);

fn rules(field: &Field) -> Vec<Rule> {
    use {Form::*, Operation::*};
    let general: &[Rule] = match field.shape {
        Shape::Implicit => &[("get_#", Get, Plain), ("set_#", Set, Plain)],
        Shape::Optional => &[("get_#", Get, Plain), ("set_#", Set, Plain), ("has_#", Has, Plain)],
        Shape::Repeated { .. } => &[
            ("get_#_list", Get, Plain),
            ("get_#_count", Count, Plain),
            ("get_#", GetAt, Plain),
            ("set_#", SetAt, Plain),
            ("add_#", if field.is_message() { AddOrInsert } else { Add }, Plain),
            ("add_all_#", AddAll, Plain),
        ],
        Shape::Map { .. } => &[
            ("get_#_map", Get, Plain),
            ("get_#", Get, Plain),
            ("get_mutable_#", GetMutable, Plain),
            ("get_#_count", Count, Plain),
            ("contains_#", Contains, Plain),
            ("get_#_or_default", GetOrDefault, Plain),
            ("get_#_or_throw", GetOrThrow, Plain),
            ("put_#", Put, Plain),
            ("put_all_#", PutAll, Plain),
            ("remove_#", RemoveKey, Plain),
        ],
    };
    let special: &[Rule] = match (field.shape, field.kind) {
        (Shape::Map { .. }, Kind::Message(_)) => &[("put_#_builder_if_absent", PutBuilder, Plain)],
        (Shape::Map { .. }, _) => &[],
        (Shape::Repeated { .. }, Kind::String) => {
            &[("get_#_bytes", GetAt, Utf8), ("add_#_bytes", Add, Utf8)]
        }
        (Shape::Repeated { .. }, Kind::Message(_)) => &[
            ("remove_#", RemoveAt, Plain),
            ("add_#_builder", AddBuilder, Plain),
            ("get_#_builder", GetBuilderAt, Plain),
            ("get_#_builder_list", GetBuilderList, Plain),
            ("get_#_or_builder", GetAt, OrBuilder),
            ("get_#_or_builder_list", Get, OrBuilder),
        ],
        (_, Kind::String) => &[("get_#_bytes", Get, Utf8), ("set_#_bytes", Set, Utf8)],
        (_, Kind::Message(_)) => &[
            ("merge_#", Merge, Plain),
            ("get_#_builder", GetBuilder, Plain),
            ("get_#_or_builder", Get, OrBuilder),
        ],
        _ => &[],
    };
    // An enum has each method that takes or gives a value again, for its number.
    let has_values = |rule: &&Rule| !matches!(rule.1, Has | Count | Contains | RemoveKey);
    let twins = general.iter().filter(has_values).filter(|_| matches!(field.kind, Kind::Enum(_)));
    let twins: Vec<_> = twins.map(|&(name, operation, _)| (name, operation, Number)).collect();
    [general, special, &twins, &[("clear_#", Clear, Plain)]].concat()
}

impl MessageType {
    /// Every per-field method of the type's builder. Its messages have those that only read.
    pub fn methods(&self) -> Vec<Method> {
        let method = |field, name: &str, (pattern, operation, form): Rule| {
            let suffix = if form == Form::Number { "_value" } else { "" };
            Method {
                name: pattern.replace('#', &format!("{name}{suffix}")),
                operation,
                form,
                field,
            }
        };
        let mut methods = Vec::new();
        for field in self.fields {
            methods.extend(rules(field).into_iter().map(|rule| method(field, field.name, rule)));
        }
        for (index, oneof) in self.oneofs.iter().enumerate().filter(|(_, oneof)| !oneof.synthetic) {
            for field in self.members(index).take(1) {
                methods.extend([
                    method(field, oneof.name, ("get_#_case", Operation::OneofCase, Form::Plain)),
                    method(field, oneof.name, ("clear_#", Operation::ClearOneof, Form::Plain)),
                ]);
            }
        }
        methods
    }
}
