//! Reads the planes of one `XSpace`: finds their lines, and decodes all that is not an event.

use std::ops::Range;

use tfmsg_messages::tensorflow::profiler::XPlane;
use tfmsg_messages::{Reflect, binary};
use tfmsg_storage::Source;
use tfmsg_table::Loss;
use tfmsg_wire::memory::{self, Budget};
use tfmsg_wire::{DELIMITED, Error, Result, VARINT, interrupt};

use super::chunks::{CutLine, Cutter};
use super::framing::{Broken, Framing, LINE_KEY, NAME_KEY, PLANE_KEY, add_range};
use super::outline::Outline;
use super::{Cutting, OpenOptions};
use crate::model::{in_line, in_plane};

/// Roughly the most that a plane or a line takes, in the index and then in a query.
pub const CHILD_BYTES: usize = 1024;

pub struct IndexedPlane {
    pub header: XPlane,
    pub header_ranges: Vec<Range<u64>>,
    pub is_read: bool,
    pub lines: Vec<CutLine>,
}

/// The fields of a space or a plane: the contents of its planes or lines, and all the others.
#[derive(Default)]
pub struct Parts {
    pub children: Vec<Range<u64>>,
    pub others: Vec<Range<u64>>,
    /// What stopped the walk, and how many bytes it left unread.
    pub fault: Option<(Error, u64)>,
}

pub struct Indexer<'a> {
    source: &'a Source,
    options: &'a OpenOptions,
    budget: &'a Budget,
    framing: Framing<'a>,
    pub losses: Vec<Loss>,
    buffer: Vec<u8>,
}

/// Reads the planes that are `chosen`.
pub fn read(
    outline: &Outline,
    chosen: &[bool],
    cutting: Cutting,
    options: &OpenOptions,
    budget: &Budget,
) -> Result<(Vec<IndexedPlane>, Vec<Loss>)> {
    let source = &outline.source;
    let mut indexer = Indexer::new(source, options, budget, Vec::new());
    let mut all_parts = Vec::new();
    for (position, (bytes, _)) in outline.planes.iter().enumerate() {
        interrupt::poll()?;
        let parts = chosen[position].then(|| indexer.parts(bytes.clone(), 1, false));
        all_parts.push(parts.transpose().map_err(|error| in_plane(error, position))?);
    }
    let lines: Vec<_> =
        all_parts.iter().flatten().flat_map(|parts| parts.children.iter().cloned()).collect();
    memory::check_room((all_parts.len() + lines.len()) * CHILD_BYTES)?;
    let mut lines = Cutter { source, options, budget }.cut(&lines, cutting)?.into_iter();
    let mut planes = Vec::with_capacity(all_parts.len());
    for (position, (parts, (bytes, head))) in all_parts.into_iter().zip(&outline.planes).enumerate()
    {
        let Some(parts) = parts else {
            let (header, header_ranges) = (head.clone(), vec![bytes.clone()]);
            planes.push(IndexedPlane { header, header_ranges, is_read: false, lines: Vec::new() });
            continue;
        };
        let mut lines: Vec<_> = lines.by_ref().take(parts.children.len()).collect();
        for (index, (line, bytes)) in lines.iter_mut().zip(&parts.children).enumerate() {
            if let Some((fault, at)) = line.fault.take() {
                indexer.lose(in_plane(in_line(fault, index), position), Some(bytes.end - at))?;
            }
        }
        let (header, header_ranges) = indexer.plane_header(position, parts, !lines.is_empty())?;
        planes.push(IndexedPlane { header, header_ranges, is_read: true, lines });
    }
    Ok((planes, indexer.losses))
}

impl<'a> Indexer<'a> {
    pub fn new(
        source: &'a Source,
        options: &'a OpenOptions,
        budget: &'a Budget,
        losses: Vec<Loss>,
    ) -> Self {
        let framing = Framing::new(source, options.limits.max_depth);
        Self { source, options, budget, framing, losses, buffer: Vec::new() }
    }

    /// The plane without its lines, and where those fields are stored.
    pub fn plane_header(
        &mut self,
        position: usize,
        parts: Parts,
        with_event_metadata: bool,
    ) -> Result<(XPlane, Vec<Range<u64>>)> {
        let mut header = XPlane::default();
        for range in &parts.others {
            self.merge(&mut header, range, 1, |error| in_plane(error, position))?;
            if !with_event_metadata {
                header.event_metadata = Default::default();
            }
        }
        if let Some((fault, unread_bytes)) = parts.fault {
            let mut fault = in_plane(fault, position);
            if self.options.salvage {
                let name = &header.name;
                fault = fault.with_hint(format!(
                    "the rest of plane {name:?} is lost, and events may lack names"
                ));
            }
            self.lose(fault, Some(unread_bytes))?;
        }
        Ok((header, parts.others))
    }

    /// Splits the space, at depth 0, or a plane, at depth 1.
    pub fn parts(&mut self, bytes: Range<u64>, depth: u32, until_name: bool) -> Result<Parts> {
        let (child_key, child_name, last_number) =
            if depth == 0 { (PLANE_KEY, "planes", 4) } else { (LINE_KEY, "lines", 6) };
        let mut parts = Parts::default();
        let (mut position, mut pace) = (bytes.start, interrupt::Pace::default());
        while position < bytes.end {
            let frame = match self.framing.frame(position, bytes.end, depth) {
                Ok(frame) => frame,
                Err(Broken { error, remains: Some(frame) }) if frame.key == child_key => {
                    parts.fault =
                        Some((error.in_element(parts.children.len()).in_field(child_name), 0));
                    parts.children.push(frame.content());
                    break;
                }
                Err(broken) => {
                    parts.fault = Some((broken.error, bytes.end - position));
                    break;
                }
            };
            let number = frame.key >> 3;
            let wire_type = if (depth, number) == (1, 1) { VARINT } else { DELIMITED };
            if number <= last_number && frame.key & 7 != wire_type {
                return Err(not_a_trace(&format!("field {number} has another type"), position));
            }
            position = frame.whole.end;
            if frame.key == child_key {
                self.budget.spend(CHILD_BYTES).map_err(|error| error.at(frame.whole.start))?;
                parts.children.push(frame.content());
            } else {
                add_range(&mut parts.others, frame.whole);
            }
            if until_name && frame.key == NAME_KEY {
                break;
            }
            pace.step();
        }
        Ok(parts)
    }

    pub fn merge(
        &mut self,
        header: &mut dyn Reflect,
        range: &Range<u64>,
        depth: u32,
        locate: impl Fn(Error) -> Error,
    ) -> Result<()> {
        interrupt::poll()?;
        let fields = self.source.read(range.clone(), &mut self.buffer)?;
        let max_depth = self.options.limits.max_depth;
        binary::merge_part(header, fields, depth, max_depth, self.budget).or_else(|error| {
            let unread_bytes = range.end - range.start - error.offset().unwrap_or(0);
            self.lose(locate(error.shifted(range.start)), Some(unread_bytes))
        })
    }

    /// Fails, or when salvaging notes the loss.
    pub fn lose(&mut self, error: Error, size_bytes: Option<u64>) -> Result<()> {
        if !(self.options.salvage && error.is_damage()) {
            return Err(error);
        }
        self.losses.push(Loss::new(&error.in_file(self.source.name()), size_bytes));
        Ok(())
    }
}

/// Any message parses as any other, so a trace is told by its fields having a trace's types.
pub fn not_a_trace(reason: &str, offset: u64) -> Error {
    Error::decode(format!("not an XPlane trace: {reason}"))
        .at(offset)
        .with_hint("it may be another message, such as a GraphDef or a SavedModel")
}
