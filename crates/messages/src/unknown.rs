//! The fields of a message that the schema does not know, as the bytes they came in.

use std::sync::Arc;

use tfmsg_wire::{Error, Limits, Reader, Remedy, Result, WireValue, Writer, interrupt, put_varint};

use crate::builder::forest::{Slot, element};
use crate::google::protobuf::Any;
use crate::{FieldRef, Reflect, Shared, ValueRef, any, unshare};

/// One word while empty, since a trace has millions of messages and few unknown fields.
#[derive(Clone, Default)]
pub struct Unknown(Option<Arc<Vec<u8>>>);

impl Unknown {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |bytes| bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each field's number and value.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (u32, WireValue<'_>)> {
        fields(self.bytes()).map(|(key, value)| (key >> 3, value))
    }

    /// The fields in the one form that equal sets share.
    pub fn canonical(&self) -> Writer {
        let mut writer = Writer::new();
        write_canonical(self.bytes(), &mut writer);
        writer
    }

    /// Fails if there is a field, since `format` has no way to hold it.
    pub(crate) fn refuse(&self, format: &str) -> Result<()> {
        self.fields().next().map_or(Ok(()), |(number, _)| {
            let cause =
                format!("field {number} is unknown to the schema, so {format} would lose it");
            Err(Error::usage(cause).with_remedy(Remedy::DropUnknownFields))
        })
    }

    /// Appends whole, well-formed fields.
    pub fn extend(&mut self, fields: &[u8]) {
        if !fields.is_empty() {
            Arc::make_mut(self.0.get_or_insert_default()).extend_from_slice(fields);
        }
    }

    /// Keeps the field that starts at `start`, whose `key` was just read.
    #[cold]
    pub(crate) fn keep(
        &mut self,
        reader: &mut Reader,
        key: u32,
        start: Option<usize>,
    ) -> Result<()> {
        reader.skip(key)?;
        let (len, capacity) = self.0.as_ref().map_or((0, 0), |kept| (kept.len(), kept.capacity()));
        let count = reader.position() - start.unwrap_or(0);
        reader.allowance.grow(len, capacity, count + if len == 0 { 64 } else { 0 }, 1)?;
        self.keep_read(reader, key, start);
        Ok(())
    }

    /// Keeps the field that was just read. With no `start`, the buffer begins after its key.
    pub(crate) fn keep_read(&mut self, reader: &Reader, key: u32, start: Option<usize>) {
        if start.is_none() {
            put_varint(Arc::make_mut(self.0.get_or_insert_default()), key.into());
        }
        self.extend(reader.since(start.unwrap_or(0)));
    }

    pub(crate) fn keep_varint(&mut self, key: u32, value: u64) {
        let kept = Arc::make_mut(self.0.get_or_insert_default());
        put_varint(kept, key.into());
        put_varint(kept, value);
    }

    #[inline]
    pub(crate) fn write(&self, writer: &mut Writer) {
        if let Some(bytes) = &self.0 {
            write_out_of_line(bytes, writer);
        }
    }
}

/// As in Google's runtimes, order counts only among the values of one number and wire type.
impl PartialEq for Unknown {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes() || same_values(self, other)
    }
}

#[cold]
fn same_values(a: &Unknown, b: &Unknown) -> bool {
    !a.is_empty()
        && !b.is_empty()
        && a.canonical().pieces().flatten().eq(b.canonical().pieces().flatten())
}

#[cold]
fn write_out_of_line(bytes: &[u8], writer: &mut Writer) {
    if writer.is_canonical { write_canonical(bytes, writer) } else { writer.bytes(bytes) }
}

/// The key and the value of each of these well-formed fields.
#[inline]
pub(crate) fn fields(bytes: &[u8]) -> impl Iterator<Item = (u32, WireValue<'_>)> {
    let mut reader = Reader::with_max_depth(bytes, Limits::GREATEST_DEPTH);
    std::iter::from_fn(move || {
        let field =
            reader.has_more().then(|| reader.key().and_then(|key| Ok((key, reader.value(key)?))));
        Some(field?.expect("these bytes were parsed once already"))
    })
}

/// Writes the fields by ascending key, with the shortest varints.
fn write_canonical(bytes: &[u8], writer: &mut Writer) {
    let count = fields(bytes).count();
    interrupt::checkpoint(count * size_of::<(u32, WireValue)>());
    let mut sorted = Vec::with_capacity(count);
    sorted.extend(fields(bytes));
    interrupt::sort_by(&mut sorted, |a, b| a.0.cmp(&b.0));
    for (key, value) in sorted.into_iter().rev() {
        match value {
            WireValue::Varint(number) => writer.varint(number),
            WireValue::Fixed32(number) => writer.bytes(&number.to_le_bytes()),
            WireValue::Fixed64(number) => writer.bytes(&number.to_le_bytes()),
            WireValue::Delimited(data) => writer.delimited(|writer| writer.bytes(data)),
            WireValue::Group(data) => {
                writer.key(key + 1); // The key that ends the group.
                write_canonical(data, writer);
            }
        }
        writer.key(key);
    }
}

/// A copy with no unknown field at any depth, or `None` if the message has none. What an `Any` holds
/// is left alone, unless this `opens_any`.
pub fn without_unknown(message: &dyn Reflect, opens_any: bool) -> Option<Shared> {
    strip(message, opens_any, 0)
}

fn strip(message: &dyn Reflect, opens_any: bool, depth: u32) -> Option<Shared> {
    fn edit<'a>(copy: &'a mut Option<Shared>, message: &dyn Reflect) -> &'a mut dyn Reflect {
        unshare(copy.get_or_insert_with(|| message.share()))
    }
    let mut copy = None;
    if let Some(packed) = message.downcast::<Any>().filter(|_| opens_any)
        && let Some(content) =
            any::open(packed, depth).and_then(|held| strip(&*held, true, depth + 1))
    {
        return Some(any::pack_as(&packed.type_url, &*content).share());
    }
    if !message.unknown().is_empty() {
        *edit(&mut copy, message).unknown_mut() = Unknown::default();
    }
    for field in message.message_type().fields.iter().filter(|field| field.is_message()) {
        let stripped =
            |value: ValueRef| strip(value.as_message()?, opens_any, depth + field.levels());
        let mut strip_at = |slot: Slot, value: ValueRef| {
            if let Some(child) = stripped(value) {
                element(edit(&mut copy, message), field, &slot).set(ValueRef::Message(&*child));
            }
        };
        match message.field(field.index) {
            FieldRef::Absent => {}
            FieldRef::One(value) => strip_at(Slot::Only, value),
            FieldRef::List(list) => {
                (0..list.len()).for_each(|at| strip_at(Slot::Index(at), list.at(at)))
            }
            FieldRef::Map(map) => {
                map.entries().for_each(|(key, value)| strip_at(Slot::Key(key.to_key()), value))
            }
        }
    }
    copy
}
