//! Types, fields and enums. They refer to each other by index into [`Schema`].

pub struct Schema {
    /// Sorted by full name.
    pub messages: &'static [MessageType],
    /// Sorted by full name.
    pub enums: &'static [EnumType],
}

#[derive(Debug)]
pub struct MessageType {
    pub id: usize,
    pub full_name: &'static str,
    pub package: &'static str,
    pub doc: &'static str,
    pub proto3: bool,
    /// In the order declared.
    pub fields: &'static [Field],
    /// Indices into `fields`, by ascending field number.
    pub by_number: &'static [u16],
    pub oneofs: &'static [Oneof],
    /// The names of former fields, which text format skips.
    pub reserved_names: &'static [&'static str],
    /// How many levels can lie below a message of this type; `None` where types recur.
    pub max_height: Option<u32>,
}

#[derive(Debug)]
pub struct Field {
    pub index: usize,
    pub name: &'static str,
    pub json_name: &'static str,
    pub doc: &'static str,
    pub number: u32,
    /// Of the field's values; for a map, not of its keys.
    pub kind: Kind,
    pub shape: Shape,
    pub oneof: Option<u16>,
    /// A proto2 default, as text. An enum's is its number.
    pub default: Option<&'static str>,
}

#[derive(Debug)]
pub struct Oneof {
    pub name: &'static str,
    /// Made by the compiler for a proto3 `optional` field.
    pub synthetic: bool,
}

#[derive(Debug)]
pub struct EnumType {
    pub full_name: &'static str,
    pub package: &'static str,
    pub values: &'static [(&'static str, i32)],
    /// A proto2 enum, which holds only its declared numbers.
    pub closed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    Enum(u16),
    Message(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One value, which counts as absent when it is zero or empty.
    Implicit,
    /// One value, with presence.
    Optional,
    Repeated {
        packed: bool,
    },
    Map {
        key: Kind,
    },
}

impl Schema {
    pub fn message(&self, full_name: &str) -> Option<&'static MessageType> {
        let found = self.messages.binary_search_by_key(&full_name, |message| message.full_name);
        found.ok().map(|id| &self.messages[id])
    }

    /// The type as a `.proto` file spells it.
    pub fn type_name(&self, kind: Kind) -> String {
        match kind {
            Kind::Enum(id) => self.enums[usize::from(id)].full_name.to_owned(),
            Kind::Message(id) => self.messages[usize::from(id)].full_name.to_owned(),
            scalar => format!("{scalar:?}").to_lowercase(),
        }
    }

    /// The field as a `.proto` file declares it, followed by its documentation.
    pub fn field_doc(&self, message: &MessageType, field: &Field) -> String {
        let value = self.type_name(field.kind);
        let oneof = message.real_oneof(field).map(|index| message.oneofs[index].name);
        let typed = match field.shape {
            Shape::Repeated { .. } => format!("repeated {value}"),
            Shape::Map { key } => format!("map<{}, {value}>", self.type_name(key)),
            Shape::Optional if oneof.is_none() && !field.is_message() => {
                format!("optional {value}")
            }
            _ => value,
        };
        let declaration = format!("{typed} {} = {};", field.name, field.number);
        let declaration = match oneof {
            Some(oneof) => format!("oneof {oneof} {{ {declaration} }}"),
            None => declaration,
        };
        format!("{declaration}\n\n{}", field.doc).trim_end().to_owned()
    }
}

impl MessageType {
    pub fn name(&self) -> &'static str {
        self.full_name.rsplit('.').next().unwrap_or_default()
    }

    /// The name within the package, such as `TensorShapeProto.Dim`.
    pub fn qualified_name(&self) -> &'static str {
        &self.full_name[self.package.len() + 1..]
    }

    #[inline]
    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn field_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.fields.iter().map(|field| field.name)
    }

    pub fn fields_by_number(&self) -> impl Iterator<Item = &'static Field> + use<> {
        let fields = self.fields;
        self.by_number.iter().map(move |index| &fields[usize::from(*index)])
    }

    /// The field's oneof, unless that is synthetic.
    pub fn real_oneof(&self, field: &Field) -> Option<usize> {
        field.oneof.map(usize::from).filter(|index| !self.oneofs[*index].synthetic)
    }

    pub fn members(&self, oneof: usize) -> impl Iterator<Item = &'static Field> + use<> {
        self.fields.iter().filter(move |field| field.oneof == Some(oneof as u16))
    }
}

impl Field {
    pub fn is_message(&self) -> bool {
        matches!(self.kind, Kind::Message(_))
    }

    pub fn is_singular(&self) -> bool {
        matches!(self.shape, Shape::Implicit | Shape::Optional)
    }

    /// How many levels below its message a child lies. On the wire a map's entry is one.
    pub fn levels(&self) -> u32 {
        u32::from(self.is_message()) + u32::from(matches!(self.shape, Shape::Map { .. }))
    }
}

impl EnumType {
    pub fn name(&self) -> &'static str {
        self.full_name.rsplit('.').next().unwrap_or_default()
    }

    pub fn qualified_name(&self) -> &'static str {
        &self.full_name[self.package.len() + 1..]
    }

    pub fn name_of(&self, number: i32) -> Option<&'static str> {
        self.values.iter().find(|value| value.1 == number).map(|value| value.0)
    }

    pub fn number_of(&self, name: &str) -> Option<i32> {
        self.values.iter().find(|value| value.0 == name).map(|value| value.1)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.values.iter().map(|value| value.0)
    }

    pub fn holds(&self, number: i32) -> bool {
        !self.closed || self.name_of(number).is_some()
    }
}
