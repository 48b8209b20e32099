//! Decodes an event's stats, for the queries that want them.

use std::ops::Range;

use tfmsg_messages::tensorflow::profiler::{XStat, XStatValueOneof};
use tfmsg_table::Cell;
use tfmsg_wire::{Reader, Result};

use crate::dictionary::NameId;
use crate::event::STAT_KEY;
use crate::model::{Plane, Trace};
use crate::scan::Decoded;

const ID_KEY: u8 = 0x08;
const DOUBLE_KEY: u8 = 0x11;
const UINT_KEY: u8 = 0x18;
const INT_KEY: u8 = 0x20;
const TEXT_KEY: u8 = 0x2a;
const BYTES_KEY: u8 = 0x32;
const REF_KEY: u8 = 0x38;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum StatValue<'a> {
    #[default]
    Missing,
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A key into the plane's stat metadata. [`Trace::resolve`] turns it into `Text`.
    Ref(i64),
}

impl<'a> StatValue<'a> {
    pub fn of(stat: &'a XStat) -> Self {
        match &stat.value {
            None => Self::Missing,
            Some(XStatValueOneof::Int64Value(value)) => Self::Int(*value),
            Some(XStatValueOneof::Uint64Value(value)) => Self::Uint(*value),
            Some(XStatValueOneof::DoubleValue(value)) => Self::Double(*value),
            Some(XStatValueOneof::StrValue(value)) => Self::Text(value),
            Some(XStatValueOneof::BytesValue(value)) => Self::Bytes(value),
            Some(XStatValueOneof::RefValue(id)) => Self::Ref(*id as i64),
        }
    }

    #[inline]
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn int64(self) -> Option<i64> {
        self.integer()?.try_into().ok()
    }

    /// What it takes beyond a number.
    #[inline(always)]
    pub fn size_bytes(self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// Text that is not empty.
    #[inline]
    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text).filter(|text| !text.is_empty()) } else { None }
    }

    /// A number's digits.
    pub fn as_text(self) -> Option<String> {
        let Self::Double(number) = self else {
            return self.integer().map(|whole| whole.to_string());
        };
        let mut text = String::new();
        tfmsg_messages::push_double(&mut text, number);
        Some(text)
    }

    #[inline]
    pub fn cell(self) -> Cell<'a> {
        match self {
            Self::Missing | Self::Ref(_) => Cell::Null,
            Self::Int(value) => Cell::Int(value),
            Self::Uint(value) => Cell::Uint(value),
            Self::Double(value) => Cell::Float(value),
            Self::Text(value) => Cell::Text(value.into()),
            Self::Bytes(value) => Cell::Bytes(value.into()),
        }
    }
}

impl Trace {
    #[inline(always)]
    pub fn resolve<'a>(&'a self, plane: &Plane, value: StatValue<'a>) -> StatValue<'a> {
        let StatValue::Ref(id) = value else { return value };
        plane
            .stat_ids
            .get(id)
            .map_or(StatValue::Missing, |name| StatValue::Text(self.names.stats.name(name)))
    }
}

/// A stat that is found but not yet read. It is two words, which stay in registers, where a
/// `StatValue` is three, which go through memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Found {
    /// The key of a varint value, one of the two below, or 0 where the event lacks the stat.
    pub(crate) key: u8,
    /// A varint's bytes as they are stored, less their top bits.
    pub(crate) word: u64,
}

/// `word` is the stat's place in the chunk.
const IN_CHUNK: u8 = 1;
/// `word` is the stat's index in the event's metadata.
const IN_METADATA: u8 = 2;
/// Added to the key of a varint of over 8 bytes, whose `word` is its value.
const LONG: u8 = 0x80;

impl Found {
    /// The varint at the start of `bytes`, which has `size` bytes.
    #[inline(always)]
    pub(crate) fn varint(key: u8, bytes: &[u8; 10], size: usize) -> Self {
        let [low @ .., ninth, tenth] = *bytes;
        let word = u64::from_le_bytes(low) & value_bits(size.min(8));
        if size <= 8 {
            return Self { key, word };
        }
        let high = u64::from(ninth & 0x7f) << 56 | u64::from(size > 9 && tenth & 1 != 0) << 63;
        Self { key: key | LONG, word: gathered(word) | high }
    }

    /// Whether, for events of one kind, an equal `Found` always means an equal value.
    #[inline(always)]
    pub fn is_comparable(self) -> bool {
        self.key != IN_CHUNK
    }

    /// Whether it is plain at a glance that two events of a plane have one value, or both none.
    #[inline(always)]
    pub fn is_same_as(self, other: Self) -> bool {
        self == other && !matches!(self.key, IN_CHUNK | IN_METADATA)
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.key == 0
    }

    #[inline(always)]
    fn number(self) -> u64 {
        if self.key & LONG == 0 { gathered(self.word) } else { self.word }
    }
}

/// The bits that hold the value of a varint of up to 8 bytes.
#[inline(always)]
pub(crate) fn value_bits(size: usize) -> u64 {
    0x7f7f_7f7f_7f7f_7f7f_u64.unbounded_shr(64 - 8 * size as u32)
}

/// Closes the gap after each 7 bits.
#[inline(always)]
fn gathered(mut word: u64) -> u64 {
    if word < 0x80 {
        return word;
    }
    word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
    (word & 0x0000_0000_0fff_ffff) | (word & 0x0fff_ffff_0000_0000) >> 4
}

impl<'a> Decoded<'a> {
    /// Calls `visit` with the metadata id of each stat that the event at `row` holds itself.
    #[inline(always)]
    pub fn own_stats(&self, row: usize, mut visit: impl FnMut(i64, Found)) -> Result<()> {
        let Range { start: mut at, end } = self.events[row].stats();
        while at < end {
            if let Some((id, key, value)) = usual_stat(self.data, at, end)
                && let Some(bytes) = self.data[value.start..].first_chunk()
            {
                visit(id, Found::varint(key, bytes, value.len()));
                at = value.end;
                continue;
            }
            let (stat, next) = self.any_stat(row, at)?;
            if let Some((id, _)) = stat {
                visit(id, Found { key: IN_CHUNK, word: at as u64 });
            }
            at = next;
        }
        Ok(())
    }

    /// The value of a stat that was found on the event at `row`, with a `Ref` left as it is.
    #[inline(always)]
    pub fn unresolved(&self, row: usize, found: Found) -> StatValue<'a> {
        match found.key & !LONG {
            INT_KEY => StatValue::Int(found.number() as i64),
            UINT_KEY => StatValue::Uint(found.number()),
            REF_KEY => StatValue::Ref(found.number() as i64),
            IN_METADATA => StatValue::of(&self.kind(&self.events[row]).stats[found.word as usize]),
            IN_CHUNK => match self.any_stat(row, found.word as usize) {
                Ok((Some((_, value)), _)) => value,
                _ => unreachable!("the stat was read when it was found"),
            },
            _ => StatValue::Missing,
        }
    }

    #[inline(always)]
    pub fn value(&self, row: usize, found: Found) -> StatValue<'a> {
        self.trace.resolve(self.plane, self.unresolved(row, found))
    }

    /// Reads any field of an event. Gives it if it is a stat, and where the next one starts.
    #[inline(never)]
    fn any_stat(&self, row: usize, at: usize) -> Result<(Option<(i64, StatValue<'a>)>, usize)> {
        let content = self.events[row].content();
        let mut reader = Reader::with_max_depth(self.data, self.trace.limits.max_depth)
            .at_depth(3)
            .narrowed(at..content.end);
        let stat = reader.key().and_then(|key| match key == u32::from(STAT_KEY) {
            true => reader.message(read_stat).map(Some),
            false => reader.skip(key).map(|()| None),
        });
        stat.map(|stat| (stat, reader.position())).map_err(|error| {
            let mut before = Reader::new(self.data).narrowed(content.start..at);
            let keys =
                std::iter::from_fn(|| before.key().ok().filter(|key| before.skip(*key).is_ok()));
            let index = keys.filter(|key| *key == u32::from(STAT_KEY)).count();
            self.locate(error.in_element(index).in_field("stats"), row)
        })
    }

    /// Calls `visit` for each stat of the event's metadata.
    #[inline(always)]
    pub(crate) fn shared_stats(&self, row: usize, mut visit: impl FnMut(i64, Found)) {
        for (stat, word) in self.kind(&self.events[row]).stats.iter().zip(0..) {
            visit(stat.metadata_id, Found { key: IN_METADATA, word });
        }
    }

    /// Calls `visit` for each of the event's own stats, then for each of its metadata's. So the
    /// first with a name is the one that counts.
    #[inline]
    pub fn all_stats(
        &self,
        row: usize,
        mut visit: impl FnMut(Option<NameId>, StatValue<'a>),
    ) -> Result<()> {
        let mut visit = |id, found| visit(self.plane.stat_ids.get(id), self.value(row, found));
        self.own_stats(row, &mut visit).map(|()| self.shared_stats(row, visit))
    }

    /// An id's 64 bits, which writers store as signed or as unsigned.
    #[inline(always)]
    pub fn bits(&self, row: usize, found: Found) -> Option<u64> {
        match found.key {
            INT_KEY | UINT_KEY => Some(gathered(found.word)),
            0 => None,
            _ => self.unresolved(row, found).integer().map(|number| number as u64),
        }
    }
}

/// Steps over a stat laid out as most are: a small id, and a varint. Gives the id, the value's key
/// and where the value lies.
#[inline(always)]
pub(crate) fn usual_stat(data: &[u8], at: usize, end: usize) -> Option<(i64, u8, Range<usize>)> {
    let window: &[u8; 16] = data.get(at..)?.first_chunk()?;
    let (id, key, value_at) = match *window {
        [STAT_KEY, _, ID_KEY, id @ ..0x80, key, ..] => (i64::from(id), key, 5),
        [STAT_KEY, _, ID_KEY, low, high @ ..0x80, key, ..] => {
            (i64::from(low & 0x7f) | i64::from(high) << 7, key, 6)
        }
        _ => return None,
    };
    let last_bytes = !u128::from_le_bytes(*window) & u128::from_le_bytes([0x80; 16]);
    let size = (last_bytes >> (8 * value_at)).trailing_zeros() as usize / 8 + 1;
    // From the length alone, so that the next stat need not wait for this one's value.
    let next = at + 2 + usize::from(window[1]);
    let is_whole = usize::from(window[1]) + 2 == value_at + size && size <= 10 && next <= end;
    (is_whole && matches!(key, UINT_KEY | INT_KEY | REF_KEY)).then_some((
        id,
        key,
        at + value_at..next,
    ))
}

#[inline(always)]
fn read_stat<'a>(reader: &mut Reader<'a>) -> Result<(i64, StatValue<'a>)> {
    let (mut id, mut value) = (0, StatValue::Missing);
    while reader.has_more() {
        let key = reader.key()?;
        match u8::try_from(key).unwrap_or(0) {
            ID_KEY => id = reader.varint()? as i64,
            DOUBLE_KEY => value = StatValue::Double(f64::from_le_bytes(reader.fixed()?)),
            UINT_KEY => value = StatValue::Uint(reader.varint()?),
            INT_KEY => value = StatValue::Int(reader.varint()? as i64),
            TEXT_KEY => {
                value =
                    StatValue::Text(reader.string().map_err(|error| error.in_field("str_value"))?)
            }
            BYTES_KEY => value = StatValue::Bytes(reader.bytes()?),
            REF_KEY => value = StatValue::Ref(reader.varint()? as i64),
            _ => reader.skip(key)?,
        }
    }
    Ok((id, value))
}
