//! The one source of op spans, with their true times.
//!
//! Nearly every span is settled by its own chunk. The rest are still open at the chunk's end, or
//! end at a marker elsewhere. One pass, the survey, settles those and keeps them. After it any
//! chunk gives its true spans by itself, which is what lets them be merged in the order of time.

use std::cmp::Reverse;
use std::sync::Arc;

use tfmsg_trace::Decoded;
use tfmsg_trace::nesting::{Edge, Nester, Span, in_passes};
use tfmsg_wire::{Result, interrupt};

use super::Op;
use super::overruns::{LooseEnd, RunEnd};
use super::reader::{OpKeys, OpReader, Reading};
use super::sums::Sums;
use crate::profile::{Profile, Role};
use crate::steps::{Placed, Placer};
use crate::time_order::{self, ChunkStart, Order};

/// One run of an op.
#[derive(Clone, Copy)]
pub struct OpSpan {
    /// Its position in [`Survey::ops`].
    pub op: u32,
    pub line: u32,
    pub plane: u32,
    pub placed: Placed,
    /// These three are on the trace's clock. The op outlasts its event if a thread pool ends it.
    pub start_ps: i64,
    pub event_end_ps: i64,
    pub end_ps: i64,
    /// These two are on a TPU's own clock, where it has one.
    pub total_ps: i64,
    pub self_ps: i64,
    /// Above 0 for an aggregated event, which stands for so many runs and has no start or end.
    pub aggregated_count: i64,
}

impl OpSpan {
    #[inline]
    pub fn start(&self) -> Option<i64> {
        (self.aggregated_count == 0).then_some(self.start_ps)
    }

    /// Takes off the time of the ops nested in it. What it waited for may be off already.
    #[inline]
    fn nest(&mut self, nested: &Span) {
        self.self_ps = self.self_ps.min(nested.self_ps());
    }

    #[inline]
    pub fn order(&self) -> Order {
        (self.start_ps, Reverse(self.event_end_ps))
    }
}

/// A span that its own chunk cannot settle, by that chunk and its position among the chunk's spans.
pub(super) type Unsettled = ((usize, u32), OpSpan);

/// What one pass over the ops' lines has found.
pub struct Survey {
    pub ops: Vec<Arc<Op>>,
    pub(super) sums: Sums,
    keys: OpKeys,
    /// Each chunk with its earliest and its latest start.
    pub(super) starts: Vec<(usize, (i64, i64))>,
    /// In order.
    settled: Vec<Unsettled>,
}

/// What a chunk leaves to be settled.
struct Left {
    spans: Vec<Unsettled>,
    loose: Vec<LooseEnd>,
    run_ends: Vec<RunEnd>,
    starts: Option<(i64, i64)>,
    /// Its spans are tagged with their positions in `spans`.
    edge: Edge,
}

pub(super) fn span_at(spans: &mut [Unsettled], place: (usize, u32)) -> &mut OpSpan {
    &mut spans[spans.partition_point(|(known, _)| *known < place)].1
}

/// Hands `visit` the spans that the chunk settles, and gives the rest.
fn settle(
    reading: &mut Reading,
    chunk: usize,
    mut edge: Edge,
    mut visit: impl FnMut(&OpSpan),
) -> Left {
    let awaited = reading.loose.iter().filter_map(|end| end.span);
    let mut open: Vec<_> = edge.unsettled().map(|span| span.tag).chain(awaited).collect();
    open.sort_unstable();
    open.dedup();
    let mut from = 0;
    for until in open.iter().map(|open| *open as usize).chain([reading.spans.len()]) {
        reading.spans[from..until].iter().for_each(&mut visit);
        from = until + 1;
    }
    for span in edge.unsettled() {
        span.tag = open.partition_point(|at| *at < span.tag) as u32;
    }
    let spans = open.into_iter().map(|at| ((chunk, at), reading.spans[at as usize])).collect();
    Left {
        spans,
        loose: reading.loose.clone(),
        run_ends: reading.run_ends.clone(),
        starts: reading.starts,
        edge,
    }
}

impl Profile {
    /// The lines that hold ops: the devices', or if no device has any, the hosts'.
    pub(crate) fn op_lines(&self) -> Vec<usize> {
        self.device_or_host_lines(&[Role::TpuOps, Role::GpuStream])
    }

    /// The survey of all ops, each in its step.
    pub(crate) fn survey(&self) -> Result<&Survey> {
        self.survey.get(|| self.survey_of(&self.op_lines(), Some(self.placer()?), |_| true))
    }

    /// Surveys `lines`, and sums the spans that are `chosen`.
    pub(super) fn survey_of(
        &self,
        lines: &[usize],
        placer: Option<&Placer>,
        is_chosen: impl Fn(&OpSpan) -> bool + Sync,
    ) -> Result<Survey> {
        let (trace, reader) = (&self.trace, OpReader::new(self, placer, OpKeys::default()));
        if lines.first().is_some_and(|line| self.roles[*line] == Role::Host) {
            self.stages()?;
        }
        let (sums, starts, mut left, loose, run_ends) = in_passes(|nester, seam| {
            let (budget, mut left) = (trace.budget(), Vec::<Unsettled>::new());
            let (mut loose, mut starts, mut run_ends) = (Vec::new(), Vec::new(), Vec::new());
            let work = |(reading, sums): &mut (Reading, Sums), chunk: Decoded| {
                reader.read(reading, &chunk)?;
                let (line, Reading { spans, nesting, .. }) = (chunk.chunk.line, &mut *reading);
                let margin = if self.roles[line] == Role::TpuOps { Nester::MARGIN } else { 0 };
                let close = |span: &Span| spans[span.tag as usize].nest(span);
                let edge = nester.nest(line, nesting, margin, close);
                Ok(settle(reading, chunk.index, edge, |span| {
                    if is_chosen(span) {
                        sums.add(span);
                    }
                }))
            };
            let join = |chunk: usize, mut own: Left| {
                own.edge.unsettled().for_each(|span| span.tag += left.len() as u32);
                budget.extend(&mut left, own.spans)?;
                budget.extend(&mut loose, own.loose)?;
                budget.extend(&mut run_ends, own.run_ends)?;
                starts.extend(own.starts.map(|range| (chunk, range)));
                let close = |span: &Span| left[span.tag as usize].1.nest(span);
                seam.join(trace.chunks[chunk].line, own.edge, &budget, close).map(drop)
            };
            let states = trace.scan(lines, Default::default, work, join)?;
            seam.finish(|span| left[span.tag as usize].1.nest(span));
            // Freeing what a thread knows of many ops is long work too.
            let states = states.into_iter().inspect(|_| interrupt::checkpoint(0));
            let sums = states.map(|(_, sums)| sums).reduce(Sums::merged).unwrap_or_default();
            Ok((sums, starts, left, loose, run_ends))
        })?;
        let (keys, mut pace) = (reader.into_keys(), interrupt::Pace::default());
        let ops = keys.iter().inspect(|_| pace.step()).map(|key| self.attribute(key).map(Arc::new));
        let ops = ops.collect::<Result<_>>()?;
        let mut survey = Survey { ops, sums, keys, starts, settled: Vec::new() };
        self.run_on_to_markers(&survey, &mut left, loose, run_ends)?;
        left.iter().filter(|(_, span)| is_chosen(span)).for_each(|(_, span)| survey.sums.add(span));
        Ok(Survey { settled: left, ..survey })
    }

    /// Shows `visit` the items that `read` makes of one plane's op spans, in their `order` of time.
    ///
    /// `read` gets each chunk with its spans, and the chunks `beside` them, which may have none.
    /// Only the spans' times are worked out: their steps and self times are in the survey's sums.
    pub fn op_spans<T: Send>(
        &self,
        plane: usize,
        beside: &[ChunkStart],
        order: impl Fn(&T) -> Order + Sync,
        read: impl Fn(&Decoded, &[OpSpan]) -> Result<Vec<T>> + Sync,
        visit: impl FnMut(&T),
    ) -> Result<()> {
        let (trace, survey) = (&self.trace, self.survey()?);
        let plane_of = |chunk: usize| trace.lines[trace.chunks[chunk].line].plane;
        let first = survey.starts.partition_point(|(chunk, _)| plane_of(*chunk) < plane);
        let own = survey.starts[first..].iter().take_while(|(chunk, _)| plane_of(*chunk) == plane);
        let own = own.map(|(chunk, (earliest, _))| (*earliest, *chunk));
        let reader = OpReader::new(self, None, survey.keys.clone());
        let read = |reading: &mut Reading, chunk: &Decoded| {
            if chunk.line.plane != plane {
                return read(chunk, &[]);
            }
            reader.read(reading, chunk)?;
            survey.correct(chunk.index, &mut reading.spans);
            read(chunk, &reading.spans)
        };
        time_order::merge(trace, own.chain(beside.iter().copied()).collect(), order, read, visit)
    }
}

impl Survey {
    /// Gives a chunk's spans their true times, and drops the aggregated ones, which have none.
    fn correct(&self, chunk: usize, spans: &mut Vec<OpSpan>) {
        let own = &self.settled[self.settled.partition_point(|(place, _)| place.0 < chunk)..];
        for ((_, at), span) in own.iter().take_while(|(place, _)| place.0 == chunk) {
            spans.get_mut(*at as usize).into_iter().for_each(|read| *read = *span);
        }
        // An op that the survey did not see can only be of a file that has changed since.
        spans.retain(|span| span.start().is_some() && (span.op as usize) < self.ops.len());
    }
}
