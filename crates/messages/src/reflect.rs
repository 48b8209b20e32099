//! A message's fields by index, for code that is written once for all types.
//!
//! Setters here trust their caller to pass a value of the field's own type.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use ecow::{EcoBytes, EcoString};
use tfmsg_schema::{EnumType, Field, Kind, MessageType, Shape};
use tfmsg_wire::{Reader, Result, Writer};

use crate::generated::{CONSTRUCTORS, ENUMS, MESSAGES};
use crate::{List, Map, Unknown, Value, ValueRef, View};

pub type Shared = Arc<dyn Reflect>;

pub trait Reflect: Any + Send + Sync {
    fn message_type(&self) -> &'static MessageType;
    fn field(&self, index: usize) -> FieldRef<'_>;
    /// Makes the field present, which clears any other member of its oneof.
    fn field_mut(&mut self, index: usize) -> FieldMut<'_>;
    fn clear_field(&mut self, index: usize);
    fn unknown(&self) -> &Unknown;
    fn unknown_mut(&mut self) -> &mut Unknown;
    /// The size of the message's own singular strings and bytes, and of its unknown fields.
    fn string_bytes(&self) -> usize;
    /// A copy that shares this message's contents until either is written to.
    fn share(&self) -> Shared;
    /// Reads the field whose `key` was just read, and all after it. `start` is where that key
    /// lies, if the reader's buffer holds it.
    fn merge_fields(&mut self, key: u32, start: Option<usize>, reader: &mut Reader) -> Result<()>;
    fn write_wire(&self, writer: &mut Writer);

    #[inline]
    fn merge_wire(&mut self, reader: &mut Reader) -> Result<()> {
        if !reader.has_more() {
            return Ok(());
        }
        let start = reader.position();
        self.merge_fields(reader.key()?, Some(start), reader)
    }
}

#[derive(Clone, Copy)]
pub enum FieldRef<'a> {
    Absent,
    One(ValueRef<'a>),
    List(&'a dyn List),
    Map(&'a dyn Map),
}

pub enum FieldMut<'a> {
    One(&'a mut dyn Element),
    List(&'a mut dyn List),
    Map(&'a mut dyn Map),
}

/// What a singular field, a list or a map holds.
pub trait Element: Send + Sync + 'static {
    fn get(&self) -> ValueRef<'_>;
    fn set(&mut self, value: ValueRef);
    /// As `set`, without a string to share from, whose count of references is slow to change.
    fn set_text(&mut self, _text: &str) {
        mismatch()
    }
    fn message_mut(&mut self) -> &mut dyn Reflect {
        mismatch()
    }
}

#[cold]
fn mismatch() -> ! {
    unreachable!("a field was used as one of another type")
}

macro_rules! scalar_elements {
    ($($type:ty: $variant:ident($($deref:tt)?)),*) => {$(
        impl Element for $type {
            #[inline]
            fn get(&self) -> ValueRef<'_> {
                ValueRef::$variant($($deref)? self)
            }

            #[inline]
            fn set(&mut self, value: ValueRef) {
                let ValueRef::$variant(value) = value else { mismatch() };
                *self = value.to_owned();
            }
        }
    )*};
}

scalar_elements!(
    bool: Bool(*), i32: I32(*), i64: I64(*), u32: U32(*), u64: U64(*), f32: F32(*), f64: F64(*),
    EcoBytes: Bytes()
);

impl Element for EcoString {
    #[inline]
    fn get(&self) -> ValueRef<'_> {
        ValueRef::Str(self)
    }

    #[inline]
    fn set(&mut self, value: ValueRef) {
        let ValueRef::Str(value) = value else { mismatch() };
        *self = value.clone();
    }

    fn set_text(&mut self, text: &str) {
        *self = crate::copy_str(text);
    }
}

fn downcast<T: Reflect>(value: ValueRef<'_>) -> &T {
    value.as_message().and_then(<dyn Reflect>::downcast).unwrap_or_else(|| mismatch())
}

impl<T: Reflect + Clone> Element for T {
    fn get(&self) -> ValueRef<'_> {
        ValueRef::Message(self)
    }

    fn set(&mut self, value: ValueRef) {
        *self = downcast::<T>(value).clone();
    }

    fn message_mut(&mut self) -> &mut dyn Reflect {
        self
    }
}

impl<T: Reflect + Clone> Element for Arc<T> {
    fn get(&self) -> ValueRef<'_> {
        ValueRef::Message(&**self)
    }

    fn set(&mut self, value: ValueRef) {
        Arc::make_mut(self).set(value);
    }

    fn message_mut(&mut self) -> &mut dyn Reflect {
        Arc::<T>::make_mut(self)
    }
}

impl<'a> FieldRef<'a> {
    /// The length of a list or a map.
    #[inline]
    pub fn count(self) -> usize {
        if let Self::List(list) = self { list.len() } else { self.map().len() }
    }

    #[inline]
    pub fn list(self) -> &'a dyn List {
        if let Self::List(list) = self { list } else { mismatch() }
    }

    #[inline]
    pub fn map(self) -> &'a dyn Map {
        if let Self::Map(map) = self { map } else { mismatch() }
    }
}

impl<'a> FieldMut<'a> {
    #[inline]
    pub fn one(self) -> &'a mut dyn Element {
        if let Self::One(element) = self { element } else { mismatch() }
    }

    #[inline]
    pub fn list(self) -> &'a mut dyn List {
        if let Self::List(list) = self { list } else { mismatch() }
    }

    #[inline]
    pub fn map(self) -> &'a mut dyn Map {
        if let Self::Map(map) = self { map } else { mismatch() }
    }
}

impl dyn Reflect {
    pub fn downcast<T: Reflect>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// The field, if it would be written: set, not zero where it has no presence, not empty.
    #[inline]
    pub fn present(&self, field: &Field) -> Option<FieldRef<'_>> {
        Some(self.field(field.index)).filter(|found| match found {
            FieldRef::Absent => false,
            FieldRef::One(value) => field.shape == Shape::Optional || !value.is_zero(),
            FieldRef::List(list) => !list.is_empty(),
            FieldRef::Map(map) => !map.is_empty(),
        })
    }

    /// The fields that are present, by ascending number.
    pub fn present_fields(&self) -> impl Iterator<Item = (&'static Field, FieldRef<'_>)> {
        self.message_type()
            .fields_by_number()
            .filter_map(|field| Some((field, self.present(field)?)))
    }

    /// The member of a oneof that is set.
    pub fn which_oneof(&self, oneof: usize) -> Option<&'static Field> {
        self.message_type().members(oneof).find(|field| self.present(field).is_some())
    }
}

pub fn new_message(message_type: &MessageType) -> Shared {
    CONSTRUCTORS[message_type.id]()
}

pub fn default_instance(message_type: &MessageType) -> &'static Shared {
    static DEFAULTS: [OnceLock<Shared>; MESSAGES.len()] = [const { OnceLock::new() }; _];
    DEFAULTS[message_type.id].get_or_init(|| new_message(message_type))
}

/// Gives write access to a message, which is first copied if it is shared.
#[inline]
pub fn unshare(message: &mut Shared) -> &mut dyn Reflect {
    if Arc::strong_count(message) > 1 {
        *message = message.share();
    }
    Arc::get_mut(message).expect("no weak references to messages are made")
}

#[inline]
pub fn message_of(kind: Kind) -> Option<&'static MessageType> {
    if let Kind::Message(id) = kind { Some(&MESSAGES[usize::from(id)]) } else { None }
}

#[inline]
pub fn enum_of(kind: Kind) -> Option<&'static EnumType> {
    if let Kind::Enum(id) = kind { Some(&ENUMS[usize::from(id)]) } else { None }
}

/// What an absent value of `kind` reads as, given the default that its field declares.
pub fn default_value(kind: Kind, declared: Option<&str>) -> Value {
    let text = declared.unwrap_or_default();
    match kind {
        Kind::Message(id) => {
            Value::Message(View::new(default_instance(&MESSAGES[usize::from(id)]).clone()))
        }
        Kind::Bool => Value::Bool(text == "true"),
        Kind::Float => Value::F32(text.parse().unwrap_or(0.0)),
        Kind::Double => Value::F64(text.parse().unwrap_or(0.0)),
        Kind::String => Value::Str(text.into()),
        Kind::Bytes => Value::Bytes(text.as_bytes().into()),
        _ => Value::integer(kind, text.parse().unwrap_or(0)).unwrap_or_else(|| mismatch()),
    }
}
