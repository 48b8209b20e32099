//! Divides the chosen events into pieces, each of which can be read without the rest of the trace.
//!
//! A plan says where a piece's bytes lie, and has all that depends on the other bytes: the common
//! clock, the events' ids, a step's time, and the nesting of lines that are cut. It is made of plain
//! tuples, so that it can be sent to another process.

use std::ops::Range;

use foldhash::HashMap;
use tfmsg_messages::tensorflow::profiler::{XLine, XSpace};
use tfmsg_storage::Source;
use tfmsg_wire::Result;

use super::chunks::CutLine;
use super::outline::Outline;
use super::planes::{IndexedPlane, Indexer, Parts};
use super::{Input, OpenOptions, plain};
use crate::filter::{Filter, Selection};
use crate::model::Trace;
use crate::nesting::{Nested, Nesting};
use crate::scan::Decoded;

/// From this row of a chunk on: what to add to the self time and the depth that it finds alone.
pub type Correction = (u32, i64, u32);
/// By chunk, for the lines that were cut.
pub type Corrections = HashMap<usize, Vec<Correction>>;

type Bytes = (u64, u64);
/// Its bytes, its number of events, and its corrections if the rest of its line is elsewhere.
type ChunkPlan = (Bytes, u32, Option<Vec<Correction>>);
/// Its position, name, id and start; its first event's id; and how many precede the first chunk.
type LinePlan = ((usize, String, i64, i64), u64, u64, Vec<ChunkPlan>);
/// Its position, its host, and where its metadata lies.
type PlanePlan = (usize, String, Vec<Bytes>, Vec<LinePlan>);
/// Its position among the whole trace's inputs.
type FilePlan = (usize, Vec<PlanePlan>);
/// With the stretches of time that the filters leave.
pub type Plan = (Vec<FilePlan>, Option<Vec<(i64, i64)>>);

pub fn correct(nested: &mut [Nested], corrections: &[Correction]) {
    let ends = corrections.iter().skip(1).map(|next| next.0 as usize).chain([nested.len()]);
    for (&(row, self_ps, depth), end) in corrections.iter().zip(ends) {
        for own in &mut nested[row as usize..end] {
            *own = (own.0 + self_ps, own.1.wrapping_add(depth));
        }
    }
}

impl Trace {
    /// About `count` plans, in the order of the rows. `stored_bytes` has the size of each input,
    /// which tells those that had to be unpacked: each of their pieces would do that again.
    pub fn plan(
        &self,
        selection: &Selection,
        nesting: bool,
        count: usize,
        stored_bytes: &[u64],
    ) -> Result<Vec<Plan>> {
        let (numbering, chunks) = (self.numbering()?, self.chunks_of(&selection.lines));
        let events = |run: &[usize]| run.iter().map(|at| numbering.count(*at..at + 1)).sum::<u64>();
        let share = events(&chunks) as f64 / count as f64;
        // Each piece of a file decodes its metadata, and a cut line must be nested here.
        let mut units: Vec<&[usize]> = Vec::new();
        for file in runs(&chunks, |chunk| self.segment_of(chunk)) {
            let segment = self.segment_of(file[0]);
            let is_plain = stored_bytes[segment] == self.segments[segment].source.size_bytes();
            if !is_plain || events(file) as f64 <= 1.25 * share {
                units.push(file);
                continue;
            }
            for line in runs(file, |chunk| self.chunks[chunk].line) {
                units.extend(line.chunks(if events(line) as f64 <= share / 2.0 {
                    line.len()
                } else {
                    1
                }));
            }
        }
        let (mut pieces, mut before) = (Vec::<Vec<usize>>::new(), 0);
        for (at, unit) in units.iter().enumerate() {
            let due = ((before as f64 + events(unit) as f64 / 2.0) / share) as usize;
            let is_needed = pieces.len() + units.len() - at <= count;
            match pieces.len() {
                len @ 1.. if due < len && !is_needed => pieces[len - 1].extend_from_slice(unit),
                _ => pieces.push(unit.to_vec()),
            }
            before += events(unit);
        }
        let line_at = |chunk: &usize| self.chunks[*chunk].line;
        let is_cut = |first: &&usize| self.lines[line_at(first)].chunks.start != **first;
        let firsts = pieces.iter().map(|piece| &piece[0]);
        let mut cut: Vec<_> = firsts.filter(is_cut).filter(|_| nesting).map(line_at).collect();
        cut.dedup();
        let mut corrections = self.corrections(&cut)?;
        pieces.resize(pieces.len().max(1), Vec::new());
        let plan = |piece: &Vec<usize>| {
            Ok((self.files_of(piece, &mut corrections)?, selection.stretches()))
        };
        pieces.iter().map(plan).collect()
    }

    fn segment_of(&self, chunk: usize) -> usize {
        self.plane_of(&self.lines[self.chunks[chunk].line]).segment
    }

    fn corrections(&self, lines: &[usize]) -> Result<Corrections> {
        let (whole, alone) = (Nesting::find(self, lines)?, Nesting::find(self, &[])?);
        let compare = |chunk: Decoded| {
            let pairs = whole.of(&chunk).into_iter().zip(alone.of(&chunk));
            let differ = |(row, (right, own)): (u32, (Nested, Nested))| {
                (row, right.0 - own.0, right.1.wrapping_sub(own.1))
            };
            let mut found: Vec<_> = (0..).zip(pairs).map(differ).collect();
            found.dedup_by_key(|(_, self_ps, depth)| (*self_ps, *depth));
            found.shrink_to_fit();
            Ok(found)
        };
        let (mut corrections, budget) = (Corrections::default(), self.budget());
        let keep = |chunk, found: Vec<Correction>| {
            budget.spend(size_of_val(&found[..]))?;
            corrections.insert(chunk, found);
            Ok(())
        };
        self.map_chunks(lines, compare, keep)?;
        Ok(corrections)
    }

    fn files_of(&self, piece: &[usize], corrections: &mut Corrections) -> Result<Vec<FilePlan>> {
        let (numbering, line_of) =
            (self.numbering()?, |chunk: usize| &self.lines[self.chunks[chunk].line]);
        let mut plan_line = |chunks: &[usize]| -> LinePlan {
            let line = line_of(chunks[0]);
            let name = self.names.lines.name(line.name).to_owned();
            let plan_chunk = |at: &usize| {
                let Range { start, end } = self.chunks[*at].bytes;
                ((start, end), numbering.count(*at..at + 1) as u32, corrections.remove(at))
            };
            (
                (line.position, name, line.header.id, line.start_ps),
                numbering.count(0..line.chunks.start),
                numbering.count(line.chunks.start..chunks[0]),
                chunks.iter().map(plan_chunk).collect(),
            )
        };
        let mut plan_plane = |chunks: &[usize]| -> PlanePlan {
            let plane = self.plane_of(line_of(chunks[0]));
            (
                plane.position,
                self.names.hosts.name(plane.host).to_owned(),
                plane.header_ranges.iter().map(|bytes| (bytes.start, bytes.end)).collect(),
                runs(chunks, |chunk| self.chunks[chunk].line).map(&mut plan_line).collect(),
            )
        };
        let plan_file = |chunks: &[usize]| {
            let planes = runs(chunks, |chunk| line_of(chunk).plane).map(&mut plan_plane);
            (self.segment_of(chunks[0]), planes.collect())
        };
        Ok(runs(piece, |chunk| self.segment_of(chunk)).map(plan_file).collect())
    }
}

fn runs(chunks: &[usize], key: impl Fn(usize) -> usize) -> impl Iterator<Item = &[usize]> {
    chunks.chunk_by(move |a, b| key(*a) == key(*b))
}

/// A trace that has only a plan's events.
///
/// Chunks with no bytes stand for all the other events, so that ids and the places in errors are
/// those of the whole trace. They lie at the start of each line, and in a line before it.
pub struct Piece {
    pub trace: Trace,
    pub selection: Selection,
    pub corrections: Corrections,
}

fn stand_ins(mut events: u64) -> Vec<(Range<u64>, Option<u32>)> {
    let next = || {
        let some = u32::try_from(events).unwrap_or(u32::MAX);
        events -= u64::from(some);
        (some > 0).then_some((0..0, Some(some)))
    };
    std::iter::from_fn(next).collect()
}

impl Piece {
    /// `inputs` are the plan's files, and `name` is the filter on the events' names.
    pub fn open(
        inputs: Vec<Input>,
        options: OpenOptions,
        (files, stretches): Plan,
        name: Option<Vec<String>>,
    ) -> Result<Self> {
        let limits = options.limits.for_input(inputs.iter().map(|it| it.source.size_bytes()).sum());
        let mut trace = Trace { limits, threads: options.threads, ..Trace::default() };
        let (mut lines, mut corrections, mut next_id) = (Vec::new(), Corrections::default(), 0);
        for (input, (_, planes)) in inputs.iter().zip(files) {
            let source = plain::with_plain_trace(input, &options, |plain, _| Ok(plain.clone()))?;
            let (first_plane, mut at) = (trace.planes.len(), trace.lines.len());
            let indexed = read_planes(&source, &planes, &options, &trace, &mut next_id)?;
            let host = planes.first().map_or("", |plane| &plane.1).into();
            let (header, losses) = (XSpace::default(), Vec::new());
            trace.add_space(&Outline { source, header, host, planes: Vec::new(), losses }, indexed);
            for (plane, (position, host, _, own_lines)) in (first_plane..).zip(planes) {
                trace.planes[plane].position = position;
                trace.planes[plane].host = trace.names.hosts.add(&host.into());
                for ((position, _, _, start_ps), _, _, chunks) in own_lines {
                    let line = &mut trace.lines[at + 1];
                    (line.position, line.start_ps) = (position, start_ps);
                    let own = (line.chunks.end - chunks.len()..).zip(chunks);
                    corrections.extend(own.filter_map(|(index, chunk)| Some((index, chunk.2?))));
                    lines.push(at + 1);
                    at += 2;
                }
            }
        }
        trace.numbering()?;
        let mut selection = trace.select(&Filter { name, stretches, ..Filter::default() })?;
        selection.lines = lines;
        Ok(Self { trace, selection, corrections })
    }
}

fn read_planes(
    source: &Source,
    planes: &[PlanePlan],
    options: &OpenOptions,
    trace: &Trace,
    next_id: &mut u64,
) -> Result<Vec<IndexedPlane>> {
    let range = |bytes: &Bytes| bytes.0..bytes.1;
    let chunks = planes.iter().flat_map(|plane| &plane.3).flat_map(|line| &line.3);
    let wanted = planes.iter().flat_map(|plane| &plane.2).chain(chunks.map(|chunk| &chunk.0));
    source.prefetch(&Vec::from_iter(wanted.map(range)))?;
    let budget = trace.budget();
    let mut indexer = Indexer::new(source, options, &budget, Vec::new());
    let mut read = |(position, _, header_ranges, own_lines): &PlanePlan| {
        let parts = Parts { others: header_ranges.iter().map(range).collect(), ..Parts::default() };
        let header = indexer.plane_header(*position, parts, true);
        let (header, header_ranges) = header.map_err(|error| error.in_file(source.name()))?;
        let mut lines = Vec::new();
        for ((_, name, id, _), first_id, skipped, own) in own_lines {
            let header = XLine { id: *id, name: name.as_str().into(), ..XLine::default() };
            let mut chunks = stand_ins(*skipped);
            chunks.extend(own.iter().map(|(bytes, events, _)| (range(bytes), Some(*events))));
            let before = stand_ins(first_id - *next_id);
            lines.push(CutLine { header: header.clone(), chunks: before, fault: None });
            lines.push(CutLine { header, chunks, fault: None });
            *next_id = first_id + skipped + own.iter().map(|it| u64::from(it.1)).sum::<u64>();
        }
        Ok(IndexedPlane { header, header_ranges, is_read: true, lines })
    };
    planes.iter().map(&mut read).collect()
}
