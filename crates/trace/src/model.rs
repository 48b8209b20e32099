//! What is kept of an open trace: its metadata, and where its events lie.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tfmsg_messages::tensorflow::profiler::{XLine, XPlane, XSpace, XStat};
use tfmsg_messages::{EcoString, EcoVec, binary};
use tfmsg_storage::Source;
use tfmsg_table::Loss;
use tfmsg_wire::memory::Budget;
use tfmsg_wire::{Error, Limits, Result};

use crate::dictionary::{Dictionary, NameId};
use crate::ids::IdMap;
use crate::numbering::Numbering;
use crate::stat::StatValue;
use crate::stat_columns::StatTypes;

#[derive(Default)]
pub struct Trace {
    pub segments: Vec<Segment>,
    pub planes: Vec<Plane>,
    pub lines: Vec<Line>,
    pub chunks: Vec<Chunk>,
    pub names: Names,
    pub threads: usize,
    /// With its default for decoding fixed by the size of the inputs as stored.
    pub limits: Limits,
    /// For each stat's name, the types that hold its values on events; found on first need.
    pub(crate) stat_types: OnceLock<Vec<StatTypes>>,
    /// The epoch time from which `start_ps` counts.
    pub start_time_ns: Option<i64>,
    /// Whether each file states its start. Otherwise that depends on the lines of every plane.
    pub is_start_stated: bool,
    pub(crate) numbering: OnceLock<Numbering>,
    /// What salvaging left out.
    pub losses: Vec<Loss>,
}

#[derive(Default)]
pub struct Names {
    pub hosts: Dictionary,
    pub planes: Dictionary,
    pub lines: Dictionary,
    pub events: Dictionary,
    pub long_names: Dictionary,
    /// The names of stats, and the texts that `ref_value` points to.
    pub stats: Dictionary,
}

/// One `XSpace`.
pub struct Segment {
    pub source: Source,
    /// Without its planes.
    pub header: XSpace,
}

pub struct Plane {
    pub segment: usize,
    /// Its position in its segment.
    pub position: usize,
    pub host: NameId,
    pub name: NameId,
    /// Without its lines. A plane that has none, as the one that holds whole HLO programs, is
    /// without its event metadata too.
    pub header: XPlane,
    /// Where the fields other than lines are stored.
    pub header_ranges: Vec<Range<u64>>,
    /// Without this, only its name and host are known.
    pub is_read: bool,
    pub lines: Range<usize>,
    /// The first stands for events whose metadata is missing.
    pub kinds: Vec<Kind>,
    pub kind_ids: IdMap,
    /// Whether any kind has stats.
    pub has_shared_stats: bool,
    /// To the ids of [`Names::stats`].
    pub stat_ids: IdMap,
}

/// What the events with one `metadata_id` share.
#[derive(Default)]
pub struct Kind {
    pub name: Option<NameId>,
    pub long_name: Option<NameId>,
    pub own_name: EcoString,
    pub display_name: EcoString,
    pub stats: EcoVec<XStat>,
}

pub struct Line {
    pub plane: usize,
    /// Its position in its plane.
    pub position: usize,
    pub name: NameId,
    /// Without its events.
    pub header: XLine,
    /// What an event's offset is added to.
    pub start_ps: i64,
    pub chunks: Range<usize>,
}

impl Line {
    pub fn has_events(&self) -> bool {
        !self.chunks.is_empty()
    }
}

/// Whole fields of one line, from an event to an event.
pub struct Chunk {
    pub line: usize,
    pub bytes: Range<u64>,
    /// 0 while the chunk is a guess.
    num_events: AtomicU32,
}

impl Chunk {
    pub(crate) fn new(line: usize, bytes: Range<u64>, num_events: Option<u32>) -> Self {
        Self { line, bytes, num_events: num_events.unwrap_or(0).into() }
    }

    /// `None` while the chunk is a guess that nothing has read.
    pub fn num_events(&self) -> Option<u32> {
        Some(self.num_events.load(Relaxed)).filter(|count| *count > 0)
    }

    /// Notes that the chunk is so many whole events, and nothing else.
    pub(crate) fn prove(&self, num_events: u32) {
        self.num_events.store(num_events, Relaxed);
    }
}

impl Trace {
    pub fn hosts(&self) -> Vec<&str> {
        self.names.hosts.names().collect()
    }

    pub fn errors(&self) -> Vec<&str> {
        self.segments.iter().flat_map(|one| &one.header.errors).map(EcoString::as_str).collect()
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.segments.iter().flat_map(|one| &one.header.warnings).map(EcoString::as_str).collect()
    }

    /// For what one query keeps of the events.
    pub fn budget(&self) -> Budget {
        self.limits.budget(0)
    }

    pub fn plane_of(&self, line: &Line) -> &Plane {
        &self.planes[line.plane]
    }

    pub fn source_of(&self, plane: &Plane) -> &Source {
        &self.segments[plane.segment].source
    }

    /// The plane without its lines, and with all its metadata.
    pub fn whole_header(&self, plane: &Plane) -> Result<XPlane> {
        if !plane.lines.is_empty() {
            return Ok(plane.header.clone());
        }
        let (source, mut header, mut buffer) =
            (self.source_of(plane), XPlane::default(), Vec::new());
        source.check_unchanged()?;
        source.prefetch(&plane.header_ranges)?;
        let budget = self.budget();
        for range in &plane.header_ranges {
            let fields = source.read(range.clone(), &mut buffer)?;
            match binary::merge_part(&mut header, fields, 1, self.limits.max_depth, &budget) {
                // Damage in a plane that was read has been salvaged and reported.
                Err(error) if !(error.is_damage() && plane.is_read) => {
                    let error = in_plane(error.shifted(range.start), plane.position);
                    return Err(error.in_file(source.name()));
                }
                _ => header.lines = EcoVec::new(),
            }
        }
        Ok(header)
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.segments.iter().try_for_each(|segment| segment.source.check_unchanged())
    }

    /// Checks only the files that hold `lines`: for each line or batch, all would be too many.
    pub fn check_lines_unchanged(&self, lines: impl Iterator<Item = usize>) -> Result<()> {
        let mut last = None;
        lines
            .map(|line| self.plane_of(&self.lines[line]).segment)
            .filter(|segment| last.replace(*segment) != Some(*segment))
            .try_for_each(|segment| self.segments[segment].source.check_unchanged())
    }

    /// Names the file in an error that concerns the whole trace, if there is one file.
    pub fn in_only_file(&self, error: Error) -> Error {
        match &self.segments[..] {
            [only] => error.in_file(only.source.name()),
            _ => error,
        }
    }

    /// Completes the path of an error that lies within `line`.
    pub fn locate(&self, error: Error, line: &Line) -> Error {
        let plane = self.plane_of(line);
        in_plane(in_line(error, line.position), plane.position)
            .in_file(self.source_of(plane).name())
    }
}

pub fn in_line(error: Error, position: usize) -> Error {
    error.in_element(position).in_field("lines")
}

pub fn in_plane(error: Error, position: usize) -> Error {
    error.in_element(position).in_field("planes").in_field("XSpace")
}

/// The first of `stats` that `plane` calls `name`.
pub fn find_stat<'a>(plane: &XPlane, stats: &'a [XStat], name: &str) -> Option<StatValue<'a>> {
    let is_named =
        |stat: &&XStat| plane.stat_metadata.get(&stat.metadata_id).is_some_and(|m| m.name == name);
    stats.iter().find(is_named).map(StatValue::of)
}
