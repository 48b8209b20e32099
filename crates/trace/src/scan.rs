//! Reads chunks and decodes their events. This is the hot loop of every query.

use std::ops::Range;

use tfmsg_wire::{Error, Limits, Reader, Result, interrupt, parallel, varint_in_word};

use crate::model::{Chunk, Kind, Line, Plane, Trace};

/// `XLine.events` and `XEvent.stats` are both field 4.
pub const EVENT_KEY: u8 = 0x22;
pub const STAT_KEY: u8 = 0x22;
const METADATA_ID_KEY: u8 = 0x08;
const OFFSET_KEY: u8 = 0x10;
const DURATION_KEY: u8 = 0x18;
const OCCURRENCES_KEY: u8 = 0x28;
/// Metadata is repeated for each event, so a chunk's output can be of any size. It is charged this
/// many times over, for the other chunks that are in work at the same time.
pub const COPIES_IN_FLIGHT: usize = 4;
/// A chunk is bounded but for its last event, so an event with more stats than this is charged for
/// what a wave of such chunks can become in a table or an export.
const MANY_STATS: usize = 1 << 13;
const STAT_BYTES: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct Event {
    /// For an aggregated event, its `num_occurrences`.
    start_or_occurrences: i64,
    pub duration_ps: i64,
    /// An index into the plane's kinds.
    pub kind: u32,
    is_aggregated: bool,
    /// Where the event's fields lie in the chunk.
    content: (u32, u32),
    /// The size of the fields before the stats, where only stats follow them; otherwise 0.
    head_bytes: u8,
}

impl Event {
    /// `None` for an aggregated event. Adding the duration cannot overflow.
    #[inline(always)]
    pub fn start_ps(&self) -> Option<i64> {
        (!self.is_aggregated).then_some(self.start_or_occurrences)
    }

    /// How many times the event counts.
    #[inline(always)]
    pub fn occurrences(&self) -> i64 {
        if self.is_aggregated { self.start_or_occurrences.max(1) } else { 1 }
    }

    #[inline(always)]
    pub fn content(&self) -> Range<usize> {
        self.content.0 as usize..self.content.1 as usize
    }

    /// The part of the content that holds all the stats.
    #[inline(always)]
    pub fn stats(&self) -> Range<usize> {
        self.content.0 as usize + usize::from(self.head_bytes)..self.content.1 as usize
    }
}

/// The buffers that one thread reuses from chunk to chunk.
#[derive(Default)]
pub struct Scratch {
    bytes: Vec<u8>,
    events: Vec<Event>,
}

/// A chunk with its events decoded, but for their stats.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    pub trace: &'a Trace,
    pub plane: &'a Plane,
    pub line: &'a Line,
    pub chunk: &'a Chunk,
    /// The chunk's position among the trace's chunks.
    pub index: usize,
    pub data: &'a [u8],
    pub events: &'a [Event],
}

impl<'a> Decoded<'a> {
    #[inline(always)]
    pub fn kind(&self, event: &Event) -> &'a Kind {
        &self.plane.kinds[event.kind as usize]
    }

    #[inline]
    pub fn name(&self, event: &Event) -> Option<&'a str> {
        self.kind(event).name.map(|id| self.trace.names.events.name(id))
    }

    #[inline(always)]
    pub fn event_id(&self, row: usize) -> i64 {
        (self.chunk.first_event_id + row as u64) as i64
    }

    /// Completes the place of an error in the event at `row`, given from the chunk's start.
    #[cold]
    pub fn locate(&self, error: Error, row: usize) -> Error {
        let before =
            self.chunk.first_event_id - self.trace.chunks[self.line.chunks.start].first_event_id;
        let error = error
            .shifted(self.chunk.bytes.start)
            .in_element(before + row as u64)
            .in_field("events");
        // A file that was rewritten looks corrupt, and its change is the better explanation.
        self.trace.check_unchanged().err().unwrap_or_else(|| self.trace.locate(error, self.line))
    }
}

impl Trace {
    pub(crate) fn decode<'a>(
        &'a self,
        index: usize,
        scratch: &'a mut Scratch,
    ) -> Result<Decoded<'a>> {
        let chunk = &self.chunks[index];
        let line = &self.lines[chunk.line];
        let plane = self.plane_of(line);
        let mut decoded =
            Decoded { trace: self, plane, line, chunk, index, data: &[], events: &[] };
        if chunk.bytes.end - chunk.bytes.start > u32::MAX.into() {
            let error = Error::limit("an event is larger than 4 GiB").at(0);
            return Err(decoded.locate(error, chunk.num_events as usize - 1));
        }
        decoded.data = self.source_of(plane).read(chunk.bytes.clone(), &mut scratch.bytes)?;
        scratch.events.clear();
        scratch.events.reserve(chunk.num_events as usize);
        match decode_events(decoded.data, plane, line.start_ps, self.limits, &mut scratch.events) {
            Ok(()) if scratch.events.len() == chunk.num_events as usize => {
                Ok(Decoded { events: &scratch.events, ..decoded })
            }
            Ok(()) => Err(decoded.locate(Error::decode("the trace changed while it was open"), 0)),
            Err(error) => Err(decoded.locate(error, scratch.events.len())),
        }
    }

    pub(crate) fn chunks_of(&self, lines: &[usize]) -> Vec<usize> {
        lines.iter().flat_map(|line| self.lines[*line].chunks.clone()).collect()
    }

    /// Runs `work` on each chunk of `lines`, on all threads, each of which has a state from
    /// `init`. `consume` gets the results in file order. The states are returned.
    pub(crate) fn scan<S: Send, T: Send>(
        &self,
        lines: &[usize],
        init: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, Decoded) -> Result<T> + Sync,
        mut consume: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<Vec<S>> {
        let chunks = self.chunks_of(lines);
        let states = parallel::in_order(
            self.threads,
            chunks.len(),
            || (Scratch::default(), init()),
            |(scratch, state), job| work(state, self.decode(chunks[job], scratch)?),
            |job, result| {
                consume(chunks[job], result)?;
                interrupt::advance(job as u64, chunks.len() as u64)
            },
        );
        let states = states.map_err(|error| self.in_only_file(error))?;
        self.check_unchanged()?;
        Ok(states.into_iter().map(|(_, state)| state).collect())
    }

    pub(crate) fn all_lines(&self) -> Vec<usize> {
        (0..self.lines.len()).collect()
    }
}

/// The content of the length-delimited field at `at`, if it has this key and a length of one or
/// two bytes. The content may pass the end of `data`.
#[inline(always)]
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
    head_bytes: u8,
    metadata_id: i64,
    offset_or_occurrences: i64,
    is_aggregated: bool,
    duration_ps: i64,
}

fn decode_events(
    data: &[u8],
    plane: &Plane,
    line_start_ps: i64,
    limits: Limits,
    events: &mut Vec<Event>,
) -> Result<()> {
    let mut at = 0;
    let event = |stored: Stored, start_or_occurrences, content: Range<usize>| Event {
        start_or_occurrences,
        duration_ps: stored.duration_ps,
        kind: plane.kind_ids.get(stored.metadata_id).unwrap_or(0),
        is_aggregated: stored.is_aggregated,
        head_bytes: stored.head_bytes,
        content: (content.start as u32, content.end as u32),
    };
    // A usual event's numbers are below 2^56, so on nearly any line its times cannot overflow.
    let has_room = line_start_ps < 1 << 62;
    while at < data.len() {
        while has_room && let Some((stored, content)) = usual_event(data, at) {
            at = content.end;
            let start_ps = line_start_ps + stored.offset_or_occurrences;
            events.push(event(stored, start_ps, content));
        }
        if at < data.len()
            && let Some((stored, content)) = any_field(data, &mut at, limits)?
        {
            at = content.end;
            let start = match stored.is_aggregated {
                true => Some(stored.offset_or_occurrences),
                false => (stored.offset_or_occurrences.checked_add(line_start_ps))
                    .filter(|start| start.checked_add(stored.duration_ps).is_some()),
            };
            let overflow = || Error::limit("the event's time overflows 64 bits of picoseconds");
            let start = start.ok_or_else(|| overflow().at(content.start as u64))?;
            events.push(event(stored, start, content));
        }
    }
    Ok(())
}

/// Decodes an event laid out as every writer does it: id, offset, duration, stats.
#[inline(always)]
fn usual_event(data: &[u8], at: usize) -> Option<(Stored, Range<usize>)> {
    let content = short_field(data, at, EVENT_KEY)?;
    // With the size of this window known, nothing in it needs a check of bounds.
    let head: &[u8; 32] = data.get(content.start..)?.first_chunk()?;
    let (metadata_id, mut used) = match *head {
        [METADATA_ID_KEY, low, high, ..] if low & high < 0x80 => {
            let is_long = low >> 7;
            (i64::from(low & 0x7f) | i64::from(high * is_long) << 7, 2 + usize::from(is_long))
        }
        [METADATA_ID_KEY, ..] => {
            varint_in_word(&head[..], 1).map(|(id, size)| (id as i64, 1 + size))?
        }
        _ => (0, 0),
    };
    let mut number = |key: u8| {
        if head[used] != key || used >= content.end - content.start {
            return Some(0);
        }
        let (value, size) = varint_in_word(head, used + 1)?;
        used += 1 + size;
        Some(value as i64)
    };
    let stored = Stored {
        metadata_id,
        offset_or_occurrences: number(OFFSET_KEY)?,
        is_aggregated: false,
        duration_ps: number(DURATION_KEY)?,
        head_bytes: used as u8,
    };
    let mut at = content.start + used;
    while at < content.end {
        at = short_field(data, at, STAT_KEY)?.end;
    }
    (at == content.end && at <= data.len()).then_some((stored, content))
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
        let charged = limits.budget(0).spend(stats * STAT_BYTES);
        charged.map_err(|error| error.at(reader.position() as u64).in_field("stats"))?;
    }
    Ok(stored)
}
