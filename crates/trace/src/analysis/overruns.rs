//! How long XLA's host ops run on after their spans.
//!
//! An op that hands its work to a thread pool returns at once, and runs until its `end:` marker.
//! The thread that finishes it first runs the ops that waited for it, and only then writes the
//! marker, so the ops on the marker's line in between are no part of its self time.

use foldhash::HashMap;
use tfmsg_wire::{Result, interrupt, parallel};

use super::Role;
use super::op_events::{Link, OpEvent, OpReader};
use crate::dictionary::NameId;
use crate::model::Trace;
use crate::scan::Scratch;
use crate::tally::{GroupId, NO_GROUP};

/// One side of the link between an op and its marker. Sorted, an op precedes its marker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LooseEnd {
    pub link: (NameId, Link),
    pub start_ps: i64,
    pub is_marker: bool,
    pub end_ps: i64,
    pub line: usize,
    pub group: GroupId,
}

/// From the end of an op's span to the end of its marker, which is on `line`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overrun {
    line: usize,
    until_ps: i64,
    from_ps: i64,
    pub group: GroupId,
}

/// What one thread has seen.
#[derive(Default)]
pub struct Markers {
    /// Ops and markers whose other side is in another chunk.
    loose: Vec<LooseEnd>,
    overruns: Vec<Overrun>,
    /// Each chunk with ops, and the earliest and the latest start among them.
    chunks: Vec<(usize, i64, i64)>,
}

impl Markers {
    /// Joins a marker to the op before it, which is nearly always its own.
    #[inline]
    pub fn meet(&mut self, end: LooseEnd) {
        let is_its_op = |op: &mut LooseEnd| {
            end.is_marker && !op.is_marker && op.link == end.link && op.start_ps <= end.start_ps
        };
        match self.loose.pop_if(is_its_op) {
            Some(op) if end.end_ps > op.end_ps && op.group != NO_GROUP => {
                self.overruns.push(Overrun {
                    line: end.line,
                    until_ps: end.end_ps,
                    from_ps: op.end_ps,
                    group: op.group,
                });
            }
            Some(_) => {}
            None => self.loose.push(end),
        }
    }

    /// Roughly what they take, with the copies that are made to join all threads' markers.
    pub fn size_bytes(&self) -> usize {
        4 * (size_of_val(&self.loose[..]) + size_of_val(&self.overruns[..]))
    }

    #[inline]
    pub fn note_op(&mut self, chunk: usize, start_ps: i64) {
        match self.chunks.last_mut().filter(|last| last.0 == chunk) {
            Some((_, earliest, latest)) => {
                (*earliest, *latest) = (start_ps.min(*earliest), start_ps.max(*latest))
            }
            None => self.chunks.push((chunk, start_ps, start_ps)),
        }
    }
}

impl Trace {
    /// By group: the time that its overruns add in all, and to its self time.
    pub(super) fn overruns(
        &self,
        seen: Vec<Markers>,
        is_wanted: impl Fn(GroupId) -> bool,
    ) -> Result<HashMap<GroupId, (i128, i128)>> {
        let (mut all, mut loose) = (Markers::default(), Vec::new());
        for markers in seen {
            loose.extend(markers.loose);
            all.overruns.extend(markers.overruns);
            all.chunks.extend(markers.chunks);
        }
        interrupt::sort_by(&mut loose, Ord::cmp);
        loose.into_iter().for_each(|end| all.meet(end));
        let Markers { mut overruns, chunks, .. } = all;
        overruns.retain(|overrun| is_wanted(overrun.group));
        interrupt::sort_by(&mut overruns, Ord::cmp);
        let longest_ps = overruns
            .iter()
            .map(|overrun| overrun.until_ps.saturating_sub(overrun.from_ps))
            .max()
            .unwrap_or(0);

        // Only the chunks with an op inside some overrun are read again.
        let reader = OpReader::new(self);
        let measure = |scratch: &mut Scratch, job: usize| {
            let (index, earliest, latest) = chunks[job];
            let line = self.chunks[index].line;
            let first = overruns
                .partition_point(|overrun| (overrun.line, overrun.until_ps) <= (line, earliest));
            let near = overruns.iter().enumerate().skip(first);
            let near = near.take_while(|(_, overrun)| {
                overrun.line == line && overrun.until_ps.saturating_sub(longest_ps) <= latest
            });
            let touching: Vec<_> = near.filter(|(_, overrun)| overrun.from_ps <= latest).collect();
            let mut ops = Vec::new();
            if !touching.is_empty() {
                let chunk = self.decode(index, scratch)?;
                for (row, event) in chunk.events.iter().enumerate() {
                    if let (Some(start), OpEvent::Op(_)) =
                        (event.start_ps(), reader.read(Role::Host, &chunk, row)?)
                    {
                        ops.push((start, start + event.duration_ps));
                    }
                }
                ops.sort_unstable();
            }
            Ok(touching
                .into_iter()
                .map(|(position, overrun)| (position, covered_ps(&ops, overrun)))
                .collect())
        };
        let mut others_ps = vec![0; overruns.len()];
        parallel::in_order(
            self.threads,
            chunks.len(),
            Scratch::default,
            measure,
            |_, covered: Vec<_>| {
                covered.into_iter().for_each(|(position, time_ps)| others_ps[position] += time_ps);
                Ok(())
            },
        )?;
        let mut sums = HashMap::<_, (i128, i128)>::default();
        for (overrun, others_ps) in overruns.iter().zip(others_ps) {
            let (time_ps, sum) = (
                i128::from(overrun.until_ps) - i128::from(overrun.from_ps),
                sums.entry(overrun.group).or_default(),
            );
            *sum = (sum.0 + time_ps, sum.1 + (time_ps - others_ps).max(0));
        }
        Ok(sums)
    }
}

/// How much of an overrun the sorted `ops` that start within it cover.
fn covered_ps(ops: &[(i64, i64)], overrun: &Overrun) -> i128 {
    let within = ops[ops.partition_point(|op| op.0 < overrun.from_ps)..]
        .iter()
        .take_while(|op| op.0 < overrun.until_ps);
    let (mut covered, mut reached) = (0, overrun.from_ps);
    for (start, end) in within.map(|op| (op.0, op.1.min(overrun.until_ps))) {
        covered += (i128::from(end) - i128::from(start.max(reached))).max(0);
        reached = reached.max(end);
    }
    covered
}
