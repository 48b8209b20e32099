//! What both of Perfetto's formats share: the rows, and their events in the order of time.
//!
//! Perfetto holds whole nanoseconds and drops what starts before 0. A first pass finds the earliest
//! start, and which chunks overlap in time; only those wait for each other in the second.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use tfmsg_trace::{Decoded, Event, Selection, Trace};
use tfmsg_wire::{Result, interrupt};

use crate::time_order::Order;

/// Past this much, chunks are written without waiting. Events that then come late go to other lanes.
const WAITING_BYTES: usize = 32 << 20;
/// A sink writes this much at a time, which is enough to pass the output's own buffers uncopied.
pub const BUFFER_BYTES: usize = 1 << 20;

/// One timeline: the lines of a plane that share a `display_id` or, without one, an id.
pub struct Row {
    pub plane: usize,
    pub first_line: usize,
    pub name: String,
}

pub struct Slice {
    pub start_ns: i64,
    pub end_ns: i64,
    /// Its part of its chunk's content.
    pub content: Range<usize>,
}

impl Slice {
    #[inline]
    fn order(&self) -> Order {
        (self.start_ns, Reverse(self.end_ns))
    }
}

/// A chunk's events, as far as they can be written apart from the other chunks'.
pub struct Rendered<T> {
    pub slices: Vec<Slice>,
    pub content: T,
    pub size_bytes: usize,
}

/// Takes what was rendered, row by row.
pub trait Sink<T> {
    fn start_row(&mut self, row: &Row) -> Result<()>;
    fn add(&mut self, slices: &[Slice], content: &mut T) -> Result<()>;
}

pub struct Rows<'a> {
    pub trace: &'a Trace,
    selection: &'a Selection,
    rows: Vec<Row>,
    /// Row by row.
    lines: Vec<usize>,
    /// For each chunk of those lines, its row, and the first slice in the row's later chunks.
    chunks: Vec<(usize, Option<Order>)>,
    shift_ns: i64,
    pub notes: Vec<String>,
}

/// Each end is rounded by itself, so that what follows an event does not come to overlap it.
#[inline]
fn span_ns(event: &Event) -> Option<(i64, i64)> {
    let rounded = |ps: i64| ps.div_euclid(1000) + i64::from(ps.rem_euclid(1000) >= 500);
    let start_ps = event.start_ps()?;
    Some((rounded(start_ps), rounded(start_ps + event.duration_ps.max(0))))
}

fn earliest(a: Option<Order>, b: Option<Order>) -> Option<Order> {
    a.into_iter().chain(b).min()
}

impl<'a> Rows<'a> {
    pub fn find(trace: &'a Trace, selection: &'a Selection) -> Result<Self> {
        let mut groups = IndexMap::<_, Vec<usize>, RandomState>::default();
        for &index in &selection.lines {
            let line = &trace.lines[index];
            let id =
                if line.header.display_id != 0 { line.header.display_id } else { line.header.id };
            // An id of 0 may be one that was never set, so there the name must agree too.
            groups.entry((line.plane, id, (id == 0).then_some(line.name))).or_default().push(index);
        }
        let (mut rows, mut row_of) = (Vec::new(), vec![0; trace.lines.len()]);
        for ((plane, ..), lines) in &groups {
            lines.iter().for_each(|line| row_of[*line] = rows.len());
            let names = lines.iter().map(|line| trace.names.lines.name(trace.lines[*line].name));
            let names: IndexSet<_, RandomState> = names.filter(|name| !name.is_empty()).collect();
            let name = Vec::from_iter(names).join(", ");
            rows.push(Row { plane: *plane, first_line: lines[0], name });
        }
        let lines: Vec<_> = groups.into_values().flatten().collect();

        let survey = |chunk: Decoded| {
            let (mut first, mut aggregated, mut negative) = (None, 0u64, 0u64);
            for event in chunk.events.iter().filter(|event| selection.keeps(&chunk, event)) {
                let order = span_ns(event).map(|(start, end)| (start, Reverse(end)));
                first = earliest(first, order);
                aggregated += u64::from(order.is_none());
                negative += u64::from(order.is_some() && event.duration_ps < 0);
            }
            Ok((row_of[chunk.chunk.line], first, aggregated, negative))
        };
        let (mut chunks, mut aggregated, mut negative) = (Vec::new(), 0, 0);
        trace.map_chunks(&lines, survey, |_, found| {
            chunks.push((found.0, found.1));
            (aggregated, negative) = (aggregated + found.2, negative + found.3);
            Ok(())
        })?;
        let first = chunks.iter().filter_map(|(_, first)| *first).min();
        let shift_ns = first.map_or(0, |(start_ns, _)| (-start_ns).max(0));
        for row in chunks.chunk_by_mut(|a, b| a.0 == b.0) {
            let mut later = None;
            for (_, first) in row.iter_mut().rev() {
                let own =
                    first.map(|(start, Reverse(end))| (start + shift_ns, Reverse(end + shift_ns)));
                *first = later;
                later = earliest(later, own);
            }
        }
        let notes = [
            (aggregated, "aggregated events have no start, and are not in the timeline"),
            (negative, "events have a negative duration, and are instants in the timeline"),
            (shift_ns as u64, "ns are added to every time, as Perfetto drops what starts before 0"),
        ];
        let notes = notes.iter().filter(|(count, _)| *count > 0);
        let notes = notes.map(|(count, what)| format!("{count} {what}")).collect();
        Ok(Self { trace, selection, rows, lines, chunks, shift_ns, notes })
    }

    /// The row, start and end of each of a chunk's events that is to be written.
    #[inline]
    pub fn chosen(&self, chunk: &Decoded) -> impl Iterator<Item = (usize, i64, i64)> {
        chunk.events.iter().enumerate().filter_map(move |(row, event)| {
            let (start, end) = span_ns(event).filter(|_| self.selection.keeps(chunk, event))?;
            Some((row, start + self.shift_ns, end + self.shift_ns))
        })
    }

    pub fn lines(&self) -> &[usize] {
        &self.lines
    }

    pub fn process_name(&self, plane: usize) -> String {
        let (plane, hosts) = (&self.trace.planes[plane], &self.trace.names.hosts);
        let host = if hosts.len() > 1 { hosts.name(plane.host) } else { "" };
        format!("{host} {}", plane.header.name).trim_start().to_owned()
    }

    /// Renders the chunks on all threads, each of which has a state from `init`, and gives `sink`
    /// each row's slices by start, the longest first.
    pub fn write<S: Send, T: Send>(
        &self,
        init: impl Fn() -> S + Sync,
        render: impl Fn(&mut S, &Decoded) -> Result<Rendered<T>> + Sync,
        sink: &mut impl Sink<T>,
    ) -> Result<()> {
        let work = |state: &mut S, chunk: Decoded| {
            let mut rendered = render(state, &chunk)?;
            rendered.slices.sort_by_key(Slice::order);
            Ok(rendered)
        };
        let (mut chunks, mut current) = (self.chunks.iter(), None);
        let (mut waiting, mut waiting_bytes, mut last) = (Vec::new(), 0, None);
        let consume = |_, rendered: Rendered<T>| {
            let &(row, later) = chunks.next().expect("both passes have the same chunks");
            if current.replace(row) != Some(row) {
                sink.start_row(&self.rows[row])?;
            }
            last = last.max(rendered.slices.last().map(Slice::order));
            waiting_bytes += rendered.size_bytes + size_of_val(&rendered.slices[..]);
            waiting.push(rendered);
            if later.is_none() || last <= later || waiting_bytes > WAITING_BYTES {
                add_in_order(&mut waiting, sink)?;
                waiting.clear();
                (waiting_bytes, last) = (0, None);
            }
            Ok(())
        };
        self.trace.scan(&self.lines, init, work, consume).map(drop)
    }
}

fn add_in_order<T>(chunks: &mut [Rendered<T>], sink: &mut impl Sink<T>) -> Result<()> {
    if let [only] = chunks {
        return sink.add(&only.slices, &mut only.content);
    }
    let mut all = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        all.extend(chunk.slices.iter().enumerate().map(|(at, slice)| (slice.order(), index, at)));
    }
    interrupt::sort_by(&mut all, Ord::cmp);
    all.chunk_by(|a, b| a.1 == b.1).try_for_each(|run| {
        let Rendered { slices, content, .. } = &mut chunks[run[0].1];
        sink.add(&slices[run[0].2..][..run.len()], content)
    })
}
