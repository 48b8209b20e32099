//! Sums spans by group, with their self time, in one pass.

use std::sync::{Mutex, PoisonError};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use tfmsg_table::Cell;
use tfmsg_wire::{Result, interrupt};

use crate::event::Event;
use crate::model::Trace;
use crate::nesting::{Nester, Span, in_passes};
use crate::scan::Decoded;

pub type GroupId = u32;
/// For a span that is filtered out, but still takes time from its parent.
pub const NO_GROUP: GroupId = u32::MAX;
/// Roughly what a group takes, from its key to its row.
const GROUP_BYTES: usize = 1024;

/// Sums have 128 bits, so that one too large for its column is an error and never wraps.
#[derive(Clone, Copy)]
pub struct Tally {
    pub count: i128,
    pub total_ps: i128,
    pub self_ps: i128,
    pub min_ps: i64,
    pub max_ps: i64,
}

impl Tally {
    pub const EMPTY: Self =
        Self { count: 0, total_ps: 0, self_ps: 0, min_ps: i64::MAX, max_ps: i64::MIN };

    #[inline]
    pub fn of(count: i64, duration_ps: i64, self_ps: i64) -> Self {
        let (count, total_ps, self_ps) = (count.into(), duration_ps.into(), self_ps.into());
        Self { count, total_ps, self_ps, min_ps: duration_ps, max_ps: duration_ps }
    }

    /// Events that are stored as one sum do not tell their least or their greatest.
    fn aggregated(count: i64, total_ps: i64) -> Self {
        let tally = Self::of(count, total_ps, total_ps.max(0));
        if count > 1 { Self { min_ps: i64::MIN, ..tally } } else { tally }
    }

    /// The least and the greatest duration, if they are known.
    pub fn range_ps(&self) -> Option<(i64, i64)> {
        (self.min_ps != i64::MIN || self.count == 1).then_some((self.min_ps, self.max_ps))
    }

    #[inline]
    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.total_ps += other.total_ps;
        self.self_ps += other.self_ps;
        self.min_ps = self.min_ps.min(other.min_ps);
        self.max_ps = self.max_ps.max(other.max_ps);
    }
}

/// A [`Tally`] of 64 bits, which is quicker to add to.
#[derive(Clone, Copy)]
struct Narrow {
    count: u64,
    total_ps: i64,
    self_ps: i64,
    min_ps: i64,
    max_ps: i64,
}

/// By group.
#[derive(Default)]
struct Tallies {
    narrow: Vec<Narrow>,
    /// What does not fit there.
    wide: foldhash::HashMap<GroupId, Tally>,
}

impl Tallies {
    #[inline(always)]
    fn close(&mut self, span: &Span) {
        let (duration_ps, self_ps) = (span.duration_ps(), span.self_ps());
        if let Some(sum) = self.narrow.get_mut(span.tag as usize)
            && (sum.min_ps..=sum.max_ps).contains(&duration_ps)
            && let Some(total_ps) = sum.total_ps.checked_add(duration_ps)
            && let Some(self_ps) = sum.self_ps.checked_add(self_ps)
        {
            (sum.count, sum.total_ps, sum.self_ps) = (sum.count + 1, total_ps, self_ps);
        } else if span.tag != NO_GROUP {
            self.close_unusual(span);
        }
    }

    /// For a group's first span, a new least or greatest, and a sum that would overflow.
    #[cold]
    fn close_unusual(&mut self, span: &Span) {
        let (group, duration_ps, self_ps) = (span.tag as usize, span.duration_ps(), span.self_ps());
        let empty =
            Narrow { count: 0, total_ps: 0, self_ps: 0, min_ps: i64::MAX, max_ps: i64::MIN };
        self.narrow.resize(self.narrow.len().max(group + 1), empty);
        let sum = &mut self.narrow[group];
        (sum.min_ps, sum.max_ps) = (sum.min_ps.min(duration_ps), sum.max_ps.max(duration_ps));
        match sum.total_ps.checked_add(duration_ps).zip(sum.self_ps.checked_add(self_ps)) {
            Some(sums) => (sum.count, (sum.total_ps, sum.self_ps)) = (sum.count + 1, sums),
            None => self.absorb(span.tag, Tally::of(1, duration_ps, self_ps)),
        }
    }

    fn absorb(&mut self, group: GroupId, tally: Tally) {
        if group != NO_GROUP {
            self.wide.entry(group).or_insert(Tally::EMPTY).absorb(tally);
        }
    }

    fn add_to(self, all: &mut Vec<Tally>) {
        let groups = self.wide.keys().map(|group| *group as usize + 1);
        all.resize(groups.chain([all.len(), self.narrow.len()]).max().unwrap_or(0), Tally::EMPTY);
        for (sum, Narrow { count, total_ps, self_ps, min_ps, max_ps }) in
            all.iter_mut().zip(self.narrow)
        {
            let (count, total_ps, self_ps) = (count.into(), total_ps.into(), self_ps.into());
            sum.absorb(Tally { count, total_ps, self_ps, min_ps, max_ps });
        }
        self.wide.into_iter().for_each(|(group, more)| all[group as usize].absorb(more));
    }
}

/// Where a query puts the spans of a chunk that it wants summed.
#[derive(Default)]
pub struct Spans {
    nesting: Vec<Span>,
    tallies: Tallies,
}

impl Spans {
    /// Adds every event of a chunk, each in the group that `group_of` gives.
    #[inline]
    pub fn add_all(&mut self, chunk: &Decoded, group_of: impl Fn(&Event) -> GroupId) {
        if chunk.has_aggregated {
            return chunk.events.iter().for_each(|event| self.add(group_of(event), event));
        }
        // With no branch and a known length, this loop is half as long as one over `add`.
        let span = move |event: &Event| {
            Span::new(event.start_or_occurrences, event.duration_ps, group_of(event))
        };
        self.nesting.extend(chunk.events.iter().map(span));
    }

    /// An aggregated event nests in nothing.
    #[inline]
    pub fn add(&mut self, group: GroupId, event: &Event) {
        match event.start_ps() {
            Some(start_ps) => self.nesting.push(Span::new(start_ps, event.duration_ps, group)),
            None => self
                .tallies
                .absorb(group, Tally::aggregated(event.occurrences(), event.duration_ps)),
        }
    }
}

/// Times a chunk's spans anew, if its events have a second clock. There is a span for each event
/// that is not aggregated, in order.
pub type Retime<'a> = &'a (dyn Fn(&Decoded, &mut [Span]) -> Result<()> + Sync);

impl Trace {
    /// Sums what `choose` makes of each chunk of `lines`. Gives the sums by group.
    pub(crate) fn tally<S: Send>(
        &self,
        lines: &[usize],
        retime: Retime,
        init: impl Fn() -> S + Sync,
        choose: impl Fn(&mut S, &Decoded, &mut Spans) -> Result<()> + Sync,
    ) -> Result<Vec<Tally>> {
        in_passes(|nester, seam| {
            let (budget, mut sums) = (self.budget(), Tallies::default());
            let work = |(state, spans): &mut (S, Spans), chunk: Decoded| {
                spans.nesting.clear();
                spans.nesting.reserve(chunk.events.len().next_power_of_two());
                choose(state, &chunk, spans)?;
                let Spans { nesting, tallies } = spans;
                retime(&chunk, nesting)?;
                let close = |span: &Span| tallies.close(span);
                Ok(nester.nest(chunk.chunk.line, nesting, Nester::MARGIN, close))
            };
            let join = |chunk: usize, edge| {
                seam.join(self.chunks[chunk].line, edge, &budget, |span| sums.close(span)).map(drop)
            };
            let states = self.scan(lines, || (init(), Spans::default()), work, join)?;
            seam.finish(|span| sums.close(span));
            let (mut all, parts) = (Vec::new(), states.into_iter().map(|(_, own)| own.tallies));
            parts.chain([sums]).for_each(|part| part.add_to(&mut all));
            Ok(all)
        })
    }
}

/// Numbers the distinct keys that threads come upon.
#[derive(Default)]
pub struct Groups(Mutex<IndexSet<Vec<Cell<'static>>, RandomState>>);

/// The keys that one thread has met, which spare it the lock.
#[derive(Default)]
pub struct KnownGroups(foldhash::HashMap<Vec<Cell<'static>>, GroupId>);

impl Groups {
    #[inline]
    pub fn id(&self, known: &mut KnownGroups, key: &[Cell]) -> GroupId {
        // The map is seen with a shorter lifetime, so that borrowed cells can be its key.
        let seen: &foldhash::HashMap<Vec<Cell>, GroupId> = &known.0;
        seen.get(key).copied().unwrap_or_else(|| {
            interrupt::checkpoint(GROUP_BYTES);
            let key: Vec<_> = key.iter().map(Cell::to_static).collect();
            let (id, _) =
                self.0.lock().unwrap_or_else(PoisonError::into_inner).insert_full(key.clone());
            known.0.insert(key, id as GroupId);
            id as GroupId
        })
    }

    /// By id.
    pub fn into_keys(self) -> impl Iterator<Item = Vec<Cell<'static>>> {
        let keys = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        interrupt::checkpoint(keys.len() * GROUP_BYTES / 2);
        keys.into_iter()
    }
}
