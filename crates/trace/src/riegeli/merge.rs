//! Joins the records' planes by name and their lines by id.

use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use tfmsg_messages::tensorflow::profiler::{XLine, XPlane, XSpace, XStat};
use tfmsg_messages::{EcoString, Reflect, binary};
use tfmsg_storage::{Source, SpoolWriter};
use tfmsg_wire::memory::Budget;
use tfmsg_wire::{DELIMITED, Error, Limits, Reader, Result, VARINT, key};

use super::events::{Parts, Renumbering, rebase};
use super::metadata::Entries;
use crate::event::EVENT_KEY;
use crate::index::{LINE_KEY, PLANE_KEY};
use crate::model::{in_line, in_plane};

const PROGRAMS_PLANE: &str = "/host:metadata";
/// A line's events are read back this many bytes at a time.
const BLOCK_BYTES: usize = 256 << 10;
/// Roughly what a plane or a line takes beyond its texts.
const CHILD_BYTES: usize = 1024;

/// What one record has of a line's events.
struct Piece {
    timestamp_ns: i64,
    blocks: Vec<Range<u64>>,
    /// The earliest and the latest start.
    starts_ps: Option<(i128, i128)>,
}

#[derive(Default)]
struct Line {
    header: XLine,
    /// Where the records' durations end.
    end_ps: Option<i128>,
    pieces: Vec<Piece>,
}

/// What one record holds twice under one key stays apart: its n-th joins the others' n-th.
type ByKey<K, V> = IndexMap<(K, usize), V, RandomState>;

fn nth<K: Clone + Eq + Hash>(counts: &mut HashMap<K, usize>, key: K) -> (K, usize) {
    (key.clone(), *counts.entry(key).and_modify(|count| *count += 1).or_default())
}

#[derive(Default)]
struct Plane {
    id: i64,
    event_metadata: Entries,
    stat_metadata: Entries,
    stats: ByKey<i64, XStat>,
    lines: ByKey<i64, Line>,
}

pub struct Merge<'a> {
    limits: Limits,
    /// For what lasts from record to record.
    kept: &'a Budget,
    planes: ByKey<EcoString, Plane>,
    /// Errors, warnings and host names.
    texts: [IndexSet<EcoString, RandomState>; 3],
    events: SpoolWriter,
    parts: Parts,
    block: Vec<u8>,
}

impl<'a> Merge<'a> {
    pub fn new(limits: Limits, kept: &'a Budget) -> Self {
        let (planes, texts, events, parts, block) = Default::default();
        Self { limits, kept, planes, texts, events, parts, block }
    }

    /// Adds all of a record's events, or on failure none.
    pub fn add(&mut self, record: &[u8]) -> Result<()> {
        let (budget, mut space) = (self.limits.budget(0), XSpace::default());
        let (mut names, mut lines) = (HashMap::default(), Vec::new());
        let planes = self.split(record, 0, &mut space, &budget)?;
        for (position, plane) in planes.into_iter().enumerate() {
            let added = self.add_plane(plane, &mut names, &budget);
            lines.push(added.map_err(|error| error.in_element(position).in_field("planes"))?);
        }
        for (plane, lines) in lines {
            let mut ids = HashMap::default();
            for (header, piece) in lines {
                let line = self.planes[plane].lines.entry(nth(&mut ids, header.id));
                if matches!(line, indexmap::map::Entry::Vacant(_)) {
                    self.kept.spend(CHILD_BYTES + binary::size_bytes(&header))?;
                }
                self.kept.spend(2 * (size_of::<Piece>() + size_of_val(&piece.blocks[..])))?;
                line.or_insert_with(|| Line { header: header.clone(), ..Line::default() })
                    .add(header, piece);
            }
        }
        let texts = [space.errors, space.warnings, space.hostnames];
        for (known, texts) in self.texts.iter_mut().zip(texts) {
            for text in texts.iter().filter(|text| known.insert((*text).clone())) {
                self.kept.spend(64 + text.len())?;
            }
        }
        Ok(())
    }

    /// Gives the planes of a space, at depth 0, or the lines of a plane, at depth 1, and reads the
    /// other fields into `header`.
    fn split<'b>(
        &self,
        message: &'b [u8],
        depth: u32,
        header: &mut dyn Reflect,
        budget: &Budget,
    ) -> Result<Vec<&'b [u8]>> {
        let (child_key, last_number) = if depth == 0 { (PLANE_KEY, 4) } else { (LINE_KEY, 6) };
        let (mut reader, mut children) = (self.reader(message, depth), Vec::new());
        while reader.has_more() {
            let (start, found) = (reader.position(), reader.key()?);
            let number = found >> 3;
            let wire_type = if (depth, number) == (1, 1) { VARINT } else { DELIMITED };
            if (1..=last_number).contains(&number) && found != key(number, wire_type) {
                let cause = format!("not an XPlane trace: field {number} has another type");
                return Err(Error::decode(cause).with_hint("it may be an ArrayRecord file"));
            } else if found == child_key {
                budget.spend(CHILD_BYTES)?;
                children.push(reader.bytes()?);
            } else {
                reader.skip(found)?;
                let max_depth = self.limits.max_depth;
                binary::merge_part(header, reader.since(start), depth, max_depth, budget)?;
            }
        }
        Ok(children)
    }

    /// A record is whole, so even its outermost message is never just cut short.
    fn reader<'b>(&self, message: &'b [u8], depth: u32) -> Reader<'b> {
        Reader::with_max_depth(message, self.limits.max_depth).at_depth(depth.max(1))
    }

    /// Gives the merged plane's position, and the lines to add to it.
    fn add_plane(
        &mut self,
        message: &[u8],
        names: &mut HashMap<EcoString, usize>,
        budget: &Budget,
    ) -> Result<(usize, Vec<(XLine, Piece)>)> {
        let mut header = XPlane::default();
        let lines = self.split(message, 1, &mut header, budget)?;
        let entry = self.planes.entry(nth(names, header.name.clone()));
        if matches!(entry, indexmap::map::Entry::Vacant(_)) {
            self.kept.spend(CHILD_BYTES + header.name.len())?;
        }
        let position = entry.index();
        let plane = entry.or_insert_with(|| {
            let has_programs = header.name == PROGRAMS_PLANE;
            let event_metadata =
                if has_programs { Entries::of_programs() } else { Entries::default() };
            Plane { id: header.id, event_metadata, ..Plane::default() }
        });
        let stats = plane.stat_metadata.add_stats(&header, self.kept)?;
        let events = plane.event_metadata.add_events(&header, &stats, self.kept)?;
        let mut ids = HashMap::default();
        for mut stat in header.stats {
            stats.renumber(&mut stat);
            let size_bytes = binary::size_bytes(&stat);
            // As in XProf, a later record's value replaces an earlier one's.
            let old = plane.stats.insert(nth(&mut ids, stat.metadata_id), stat);
            let old_bytes = old.map(|old| binary::size_bytes(&old));
            self.kept
                .spend(old_bytes.map_or(256 + size_bytes, |old| size_bytes.saturating_sub(old)))?;
        }
        let renumbering = Renumbering { events, stats };
        let keep = |(index, line)| {
            self.keep_line(line, &renumbering, budget).map_err(|error| in_line(error, index))
        };
        Ok((position, lines.into_iter().enumerate().map(keep).collect::<Result<_>>()?))
    }

    fn keep_line(
        &mut self,
        message: &[u8],
        renumbering: &Renumbering,
        budget: &Budget,
    ) -> Result<(XLine, Piece)> {
        let (mut reader, mut header) = (self.reader(message, 2), XLine::default());
        let (mut blocks, mut offsets_ps, mut count) = (Vec::new(), None, 0);
        self.block.clear();
        while reader.has_more() {
            let (start, key) = (reader.position(), reader.key()?);
            if key == u32::from(EVENT_KEY) {
                let kept = reader
                    .message(|event| renumbering.keep(event, &mut self.parts, &mut self.block));
                if let Some(ps) =
                    kept.map_err(|error| error.in_element(count).in_field("events"))?
                {
                    let (first, last) = offsets_ps.unwrap_or((ps, ps));
                    offsets_ps = Some((ps.min(first), ps.max(last)));
                }
                count += 1u64;
            } else {
                reader.skip(key)?;
                binary::merge_part(
                    &mut header,
                    reader.since(start),
                    2,
                    self.limits.max_depth,
                    budget,
                )?;
            }
            if self.block.len() >= BLOCK_BYTES || !(reader.has_more() || self.block.is_empty()) {
                let start = self.events.size_bytes();
                self.events.append(&self.block)?;
                blocks.push(start..self.events.size_bytes());
                self.block.clear();
            }
        }
        let timestamp_ns = header.timestamp_ns;
        let at = |offset_ps: i64| picoseconds(timestamp_ns) + i128::from(offset_ps);
        let starts_ps = offsets_ps.map(|(first, last)| (at(first), at(last)));
        Ok((header, Piece { timestamp_ns, blocks, starts_ps }))
    }

    pub fn finish(self, name: Option<&str>) -> Result<Source> {
        let (events, mut out) = (self.events.finish(name)?, SpoolWriter::default());
        for (position, ((name, _), plane)) in self.planes.into_iter().enumerate() {
            delimited(&mut out, PLANE_KEY, |out| {
                append(out, &XPlane { id: plane.id, name, ..XPlane::default() })?;
                for (index, line) in plane.lines.into_values().enumerate() {
                    let written = delimited(out, LINE_KEY, |out| line.write(&events, out));
                    written.map_err(|error| in_plane(in_line(error, index), position))?;
                }
                plane.event_metadata.write(4, out)?;
                plane.stat_metadata.write(5, out)?;
                append(
                    out,
                    &XPlane { stats: plane.stats.into_values().collect(), ..XPlane::default() },
                )
            })?;
        }
        let [errors, warnings, hostnames] = self.texts.map(|texts| texts.into_iter().collect());
        append(&mut out, &XSpace { errors, warnings, hostnames, ..XSpace::default() })?;
        out.finish(name)
    }
}

fn picoseconds(ns: i64) -> i128 {
    i128::from(ns) * 1000
}

impl Line {
    fn add(&mut self, header: XLine, piece: Piece) {
        if header.duration_ps != 0 {
            let end_ps = picoseconds(header.timestamp_ns) + i128::from(header.duration_ps);
            self.end_ps = self.end_ps.max(Some(end_ps));
        }
        if self.header.name.is_empty() {
            self.header.name = header.name;
        }
        if self.header.display_name.is_empty() {
            self.header.display_name = header.display_name;
        }
        self.pieces.extend(Some(piece).filter(|piece| !piece.blocks.is_empty()));
    }

    /// Records are not stored in the order of time, and a line that is out of order must be nested
    /// whole, in memory. Pieces that interleave gain nothing from another order.
    fn order_pieces(&mut self) {
        let mut spans: Vec<_> = self.pieces.iter().filter_map(|piece| piece.starts_ps).collect();
        spans.sort_unstable();
        if spans.is_sorted_by(|a, b| a.1 <= b.0) {
            self.pieces.sort_by_key(|piece| piece.starts_ps.unwrap_or((i128::MAX, 0)));
        }
    }

    fn write(mut self, events: &Source, out: &mut SpoolWriter) -> Result<()> {
        self.order_pieces();
        let earliest = self.pieces.iter().map(|piece| piece.timestamp_ns).min();
        let timestamp_ns = earliest.unwrap_or(self.header.timestamp_ns);
        let duration_ps = self.end_ps.map_or(0, |end_ps| end_ps - picoseconds(timestamp_ns));
        let duration_ps = duration_ps.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        append(out, &XLine { timestamp_ns, duration_ps, ..self.header })?;
        let (mut buffer, mut fields) = (Vec::new(), Vec::new());
        for piece in self.pieces {
            let shift_ps = picoseconds(piece.timestamp_ns) - picoseconds(timestamp_ns);
            for block in piece.blocks {
                fields.clear();
                rebase(events.read(block, &mut buffer)?, shift_ps, &mut fields)?;
                out.append(&fields)?;
            }
        }
        Ok(())
    }
}

fn append(out: &mut SpoolWriter, message: &dyn Reflect) -> Result<()> {
    binary::encode(message).pieces().try_for_each(|piece| out.append(piece))
}

/// Writes a field whose length is filled in afterwards, as a varint that is padded to 7 bytes.
fn delimited(
    out: &mut SpoolWriter,
    key: u32,
    content: impl FnOnce(&mut SpoolWriter) -> Result<()>,
) -> Result<()> {
    let (start, mut head) = (out.size_bytes(), [key as u8; 8]);
    out.append(&head)?;
    content(out)?;
    let length = out.size_bytes() - start - head.len() as u64;
    for (index, byte) in head[1..].iter_mut().enumerate() {
        *byte = (length >> (7 * index)) as u8 | 0x80;
    }
    head[7] &= 0x7f;
    out.overwrite(start, &head)
}
