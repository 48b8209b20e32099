//! How long XLA's host ops run on after their events.
//!
//! An op that hands its work to a thread pool returns at once, and runs until its `end:` marker.
//! The thread that finishes it first announces the result and runs the ops that waited for it, and
//! only then writes the marker. So what that thread ran in between is not the op's time, and nor
//! is any time after its whole run was seen to be done.

use std::cmp::Reverse;

use tfmsg_trace::{Decoded, Event, NameId};
use tfmsg_wire::{Error, Result, interrupt};

use super::reader::{Link, OpKeys, OpReader};
use super::spans::{Survey, Unsettled, span_at};
use crate::Profile;

/// The events in which XLA runs ops start so.
pub const EXECUTOR: &str = "ThunkExecutor::Execute";
/// This one ends once all the ops of a run are done.
pub const RUN_END: &str = "ThunkExecutor::Execute (wait for completion)";

/// A host and a run's id, and when one of its devices was done.
pub type RunEnd = ((NameId, u64), i64);

/// One side of the link between an op and its marker. Sorted, an op precedes its marker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LooseEnd {
    link: (NameId, Link),
    start_ps: i64,
    is_marker: bool,
    pub end_ps: i64,
    chunk: usize,
    /// An op's position among its chunk's spans.
    pub span: Option<u32>,
    run_id: Option<u64>,
}

impl LooseEnd {
    #[inline]
    pub fn of(
        chunk: &Decoded,
        event: &Event,
        link: Link,
        span: Option<u32>,
        run_id: Option<u64>,
    ) -> Option<Self> {
        let (link, start_ps) = ((chunk.plane.host, link), event.start_ps()?);
        let (end_ps, is_marker) = (start_ps + event.duration_ps, span.is_none());
        Some(Self { link, start_ps, is_marker, end_ps, chunk: chunk.index, span, run_id })
    }

    #[inline]
    pub fn is_ended_by(&self, marker: &Self) -> bool {
        let is_pair = !self.is_marker && marker.is_marker && self.link == marker.link;
        is_pair && self.start_ps <= marker.start_ps
    }
}

/// A stretch of one line: the line, its start and its end.
type Stretch = (usize, i64, i64);

impl Profile {
    /// Adds to each of `spans` the time from the end of its event to the end of its marker.
    pub(super) fn run_on_to_markers(
        &self,
        survey: &Survey,
        spans: &mut [Unsettled],
        mut loose: Vec<LooseEnd>,
        mut run_ends: Vec<RunEnd>,
    ) -> Result<()> {
        interrupt::sort_by(&mut loose, Ord::cmp);
        // Sorted, so that each run keeps its latest.
        interrupt::sort_by(&mut run_ends, Ord::cmp);
        let (run_ends, mut overruns) = (foldhash::HashMap::from_iter(run_ends), Vec::new());
        for (op, marker) in loose.iter().zip(loose.iter().skip(1)) {
            let Some(at) = op.span.filter(|_| op.is_ended_by(marker)) else { continue };
            let is_own = !survey.ops[span_at(spans, (op.chunk, at)).op as usize].is_control_flow();
            let done_ps = op.run_id.and_then(|run| run_ends.get(&(op.link.0, run)));
            let until_ps = done_ps
                .filter(|done| **done >= op.start_ps)
                .map_or(marker.end_ps, |done| marker.end_ps.min(*done));
            if is_own && until_ps > op.end_ps {
                let stretch = (self.trace.chunks[marker.chunk].line, op.end_ps, until_ps);
                overruns.push((stretch, (op.chunk, at)));
            }
        }
        interrupt::sort_by(&mut overruns, |a, b| Reverse(a).cmp(&Reverse(b)));
        let stretches = overruns.iter().rev().map(|(stretch, _)| *stretch).collect();
        let mut others = self.ops_starting_in(survey, stretches)?;
        let mut covered = Covered::default();
        for ((line, from_ps, until_ps), place) in overruns {
            while let Some(other) = others.pop_if(|other| (other.0, other.1) >= (line, from_ps)) {
                covered.add(other);
            }
            let span = span_at(spans, place);
            let overrun_ps = until_ps
                .checked_sub(from_ps)
                .filter(|overrun_ps| span.total_ps.checked_add(*overrun_ps).is_some())
                .ok_or_else(|| Error::limit("an op's time until its marker overflows 64 bits"))?;
            let own_ps = overrun_ps - covered.before(line, until_ps).min(overrun_ps);
            span.end_ps = until_ps;
            span.total_ps += own_ps;
            span.self_ps = span.self_ps.saturating_add(own_ps);
        }
        Ok(())
    }

    /// The ops that start within the sorted `stretches`, in order. Only their chunks are read.
    fn ops_starting_in(
        &self,
        survey: &Survey,
        mut stretches: Vec<Stretch>,
    ) -> Result<Vec<Stretch>> {
        stretches.dedup_by(|next, kept| {
            let touches = next.0 == kept.0 && next.1 <= kept.2;
            kept.2 = if touches { kept.2.max(next.2) } else { kept.2 };
            touches
        });
        let touches = |line: usize, (earliest, latest): (i64, i64)| {
            let next =
                stretches.partition_point(|stretch| (stretch.0, stretch.2) <= (line, earliest));
            stretches.get(next).is_some_and(|stretch| stretch.0 == line && stretch.1 <= latest)
        };
        let (trace, reader) = (&self.trace, OpReader::new(self, None, OpKeys::default()));
        let chunks =
            survey.starts.iter().filter(|(at, starts)| touches(trace.chunks[*at].line, *starts));
        let chunks: Vec<_> = chunks.map(|(chunk, _)| *chunk).collect();
        let read = |(): &mut (), chunk: Decoded| {
            let (runs_ops, mut found) = (reader.runs_ops(&chunk), Vec::new());
            for (row, event) in chunk.events.iter().enumerate() {
                let line = chunk.chunk.line;
                if let Some(start) =
                    event.start_ps().filter(|start| touches(line, (*start, *start)))
                    && runs_ops(row)?
                {
                    found.push((line, start, start + event.duration_ps.max(0)));
                }
            }
            Ok(found)
        };
        let (mut all, budget) = (Vec::new(), trace.budget());
        let keep = |_, found| budget.extend(&mut all, found);
        trace.scan_chunks(&chunks, || (), read, keep)?;
        interrupt::sort_by(&mut all, Ord::cmp);
        Ok(all)
    }
}

/// The union of stretches of one line that are added latest first.
#[derive(Default)]
struct Covered {
    line: usize,
    /// Apart from each other and latest first, each with the length of all the later ones.
    parts: Vec<(i64, i64, i64)>,
}

impl Covered {
    fn length_ps(parts: &[(i64, i64, i64)]) -> i64 {
        parts
            .last()
            .map_or(0, |(start, end, later)| later.saturating_add(end.saturating_sub(*start)))
    }

    fn add(&mut self, (line, start_ps, mut end_ps): Stretch) {
        if std::mem::replace(&mut self.line, line) != line {
            self.parts.clear();
        }
        while let Some((_, end, _)) = self.parts.pop_if(|part| part.0 <= end_ps) {
            end_ps = end_ps.max(end);
        }
        self.parts.push((start_ps, end_ps, Self::length_ps(&self.parts)));
    }

    /// How much of it lies before `until_ps`.
    fn before(&self, line: usize, until_ps: i64) -> i64 {
        let earlier = self.parts.partition_point(|part| part.0 >= until_ps);
        match self.parts.get(earlier).filter(|_| line == self.line) {
            Some((_, end, later)) => {
                Self::length_ps(&self.parts) - later - end.saturating_sub(until_ps).max(0)
            }
            None => 0,
        }
    }
}
