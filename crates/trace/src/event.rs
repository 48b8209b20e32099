//! Decodes the events of a chunk. This is the hot loop of every query.

use std::ops::Range;

use tfmsg_wire::{Error, Limits, Reader, Result, varint_in_word};

use crate::layout::{LayoutId, Layouts, NO_LAYOUT};
use crate::model::Plane;

/// `XLine.events` and `XEvent.stats` are both field 4.
pub const EVENT_KEY: u8 = 0x22;
pub const STAT_KEY: u8 = 0x22;
const METADATA_ID_KEY: u8 = 0x08;
const OFFSET_KEY: u8 = 0x10;
const DURATION_KEY: u8 = 0x18;
const OCCURRENCES_KEY: u8 = 0x28;
/// A chunk is bounded but for its last event, so an event with more stats than this must have room
/// for what a round of such chunks can become in a table or an export.
const MANY_STATS: usize = 1 << 13;
const STAT_BYTES: usize = 1024;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Event {
    /// For an aggregated event, its `num_occurrences`.
    pub(crate) start_or_occurrences: i64,
    pub duration_ps: i64,
    /// An index into the plane's kinds.
    pub kind: u32,
    /// Where the event's fields lie in the chunk.
    content: (u32, u32),
    form: Form,
}

/// How an event is stored.
#[derive(Clone, Copy, Default)]
#[repr(align(4))]
pub(crate) struct Form {
    /// The size of the fields before the stats, where only stats follow them; otherwise 0.
    pub head_bytes: u8,
    pub layout: LayoutId,
    pub is_aggregated: bool,
}

impl Event {
    #[inline(always)]
    pub(crate) fn new(times: [i64; 2], kind: u32, content: Range<usize>, form: Form) -> Self {
        let ([start_or_occurrences, duration_ps], Range { start, end }) = (times, content);
        Self { start_or_occurrences, duration_ps, kind, content: (start as u32, end as u32), form }
    }

    #[inline]
    pub(crate) fn layout(&self) -> usize {
        self.form.layout.into()
    }

    /// `None` for an aggregated event. Adding the duration cannot overflow.
    #[inline]
    pub fn start_ps(&self) -> Option<i64> {
        (!self.form.is_aggregated).then_some(self.start_or_occurrences)
    }

    /// How many times the event counts.
    #[inline]
    pub fn occurrences(&self) -> i64 {
        if self.form.is_aggregated { self.start_or_occurrences.max(1) } else { 1 }
    }

    #[inline]
    pub fn content(&self) -> Range<usize> {
        self.content.0 as usize..self.content.1 as usize
    }

    /// The part of the content that holds all the stats.
    #[inline]
    pub fn stats(&self) -> Range<usize> {
        self.content.0 as usize + usize::from(self.form.head_bytes)..self.content.1 as usize
    }
}

/// The content of the length-delimited field at `at`, if it has this key and a length of one or
/// two bytes. The content may pass the end of `data`.
#[inline]
pub fn short_field(data: &[u8], at: usize, key: u8) -> Option<Range<usize>> {
    let [found, low] = *data.get(at..)?.first_chunk()?;
    if found != key {
        return None;
    } else if low < 0x80 {
        return Some(at + 2..at + 2 + usize::from(low));
    }
    let high = *data.get(at + 2).filter(|high| **high < 0x80)?;
    Some(at + 3..at + 3 + (usize::from(low & 0x7f) | usize::from(high) << 7))
}

/// An event's numbers as they are stored.
#[derive(Default)]
struct Stored {
    metadata_id: i64,
    offset_or_occurrences: i64,
    is_aggregated: bool,
    duration_ps: i64,
}

/// Where an event's content has its id, offset and duration, and the size of those fields.
#[derive(Default)]
pub(crate) struct Head {
    pub values: [Range<usize>; 3],
    pub size: usize,
}

/// Whether a field's content starts as an event's does, and not as a stat's.
pub fn starts_as_event(content: &[u8]) -> bool {
    let after_id = match content {
        [METADATA_ID_KEY, id @ ..] => id.iter().position(|byte| *byte < 0x80).map(|at| at + 2),
        _ => Some(0),
    };
    matches!(after_id.and_then(|at| content.get(at)), Some(&(OFFSET_KEY | OCCURRENCES_KEY)))
}

pub struct Decoder<'a> {
    pub data: &'a [u8],
    pub plane: &'a Plane,
    /// The line's.
    pub start_ps: i64,
    pub limits: Limits,
}

#[derive(Default)]
pub struct Oddities {
    pub has_other_fields: bool,
    pub has_aggregated: bool,
}

impl Decoder<'_> {
    /// Fills `events` anew.
    pub fn decode(self, events: &mut Vec<Event>, layouts: &mut Layouts) -> Result<Oddities> {
        let Self { data, plane, start_ps, limits } = self;
        let (mut at, mut oddities) = (0, Oddities::default());
        events.clear();
        layouts.start_chunk(data.len());
        // A usual event's numbers are below 2^56, so on nearly any line its times cannot overflow.
        let has_room = start_ps < 1 << 62;
        loop {
            events.reserve(1);
            if has_room {
                at = layouts.decode(data, at, &plane.kind_ids, start_ps, events);
            }
            if at == data.len() {
                return Ok(oddities);
            } else if events.len() == events.capacity() {
                continue;
            }
            let (stored, content, head_bytes) = match usual_event(data, at) {
                Some((stored, content, head)) => {
                    if plane.kind_ids.get_dense(stored.metadata_id as u32).is_some() {
                        layouts.learn(&data[at..], &head);
                    }
                    (stored, content, head.size as u8)
                }
                None => match any_field(data, &mut at, limits)? {
                    Some((stored, content)) => (stored, content, 0),
                    None => {
                        oddities.has_other_fields = true;
                        continue;
                    }
                },
            };
            let Stored { metadata_id, offset_or_occurrences, is_aggregated, duration_ps } = stored;
            let start = match is_aggregated {
                true => Some(offset_or_occurrences),
                false => (offset_or_occurrences.checked_add(start_ps))
                    .filter(|start| start.checked_add(duration_ps).is_some()),
            };
            let overflow = || Error::limit("the event's time overflows 64 bits of picoseconds");
            let start = start.ok_or_else(|| overflow().at(content.start as u64))?;
            let kind = plane.kind_ids.get(metadata_id).unwrap_or(0);
            let form = Form { head_bytes, layout: NO_LAYOUT, is_aggregated };
            oddities.has_aggregated |= is_aggregated;
            at = content.end;
            events.push(Event::new([start, duration_ps], kind, content, form));
        }
    }
}

/// Decodes an event laid out as every writer does it: id, offset, duration, stats.
#[inline(always)]
fn usual_event(data: &[u8], at: usize) -> Option<(Stored, Range<usize>, Head)> {
    let content = short_field(data, at, EVENT_KEY)?;
    // With the size of this window known, nothing in it needs a check of bounds.
    let window: &[u8; 32] = data.get(content.start..)?.first_chunk()?;
    let (mut head, mut numbers) = (Head::default(), [0; 3]);
    for (index, key) in [METADATA_ID_KEY, OFFSET_KEY, DURATION_KEY].into_iter().enumerate() {
        if window[head.size] == key && head.size < content.len() {
            let (number, size) = varint_in_word(window, head.size + 1)?;
            head.values[index] = head.size + 1..head.size + 1 + size;
            (numbers[index], head.size) = (number as i64, head.size + 1 + size);
        }
    }
    let mut at = content.start + head.size;
    while at < content.end {
        at = short_field(data, at, STAT_KEY)?.end;
    }
    let [metadata_id, offset_or_occurrences, duration_ps] = numbers;
    let stored = Stored { metadata_id, offset_or_occurrences, is_aggregated: false, duration_ps };
    (at == content.end && at <= data.len()).then_some((stored, content, head))
}

/// Decodes any event, or steps over a field that is none.
#[inline(never)]
fn any_field(
    data: &[u8],
    at: &mut usize,
    limits: Limits,
) -> Result<Option<(Stored, Range<usize>)>> {
    let mut reader = Reader::with_max_depth(data, limits.max_depth).at_depth(2);
    reader.seek(*at);
    let key = reader.key()?;
    if key != u32::from(EVENT_KEY) {
        reader.skip(key)?;
        *at = reader.position();
        return Ok(None);
    }
    reader.message(|reader| {
        let start = reader.position();
        Ok(Some((read_stored(reader, limits)?, start..reader.position())))
    })
}

/// Reads the fields of an event in any order.
fn read_stored(reader: &mut Reader, limits: Limits) -> Result<Stored> {
    let mut stored = Stored::default();
    let mut stats = 0;
    while reader.has_more() {
        let key = reader.key()?;
        let mut number =
            |name| reader.varint().map(|value| value as i64).map_err(|error| error.in_field(name));
        match u8::try_from(key).unwrap_or(0) {
            METADATA_ID_KEY => stored.metadata_id = number("metadata_id")?,
            DURATION_KEY => stored.duration_ps = number("duration_ps")?,
            OFFSET_KEY => {
                (stored.offset_or_occurrences, stored.is_aggregated) = (number("offset_ps")?, false)
            }
            OCCURRENCES_KEY => {
                (stored.offset_or_occurrences, stored.is_aggregated) =
                    (number("num_occurrences")?, true)
            }
            STAT_KEY => {
                reader.skip(key).map_err(|error| error.in_element(stats).in_field("stats"))?;
                stats += 1;
            }
            _ => reader.skip(key)?,
        }
    }
    if stats > MANY_STATS {
        let counted = limits.budget(0).spend(stats * STAT_BYTES);
        counted.map_err(|error| error.at(reader.position() as u64).in_field("stats"))?;
    }
    Ok(stored)
}
