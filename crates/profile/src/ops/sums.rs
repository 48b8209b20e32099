//! Time by op and step: the spans, summed.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use tfmsg_trace::filter::{matcher, unmatched};
use tfmsg_trace::{Selection, Tally};
use tfmsg_wire::{Result, interrupt};

use super::{Op, OpSpan, Survey};
use crate::profile::{Filter, Role};
use crate::query::Query;
use crate::steps::Placed;

const NO_OPS: &str = "the trace has no ops: no device ran one, and no host event is an XLA or a \
    TensorFlow op; `top` shows where its time went";
/// Roughly what a sum takes, from here to its row.
const SUM_BYTES: usize = 512;

/// One op on one plane in one step that was placed in one way.
#[derive(Clone)]
pub struct OpSum {
    pub op: Arc<Op>,
    pub placed: Placed,
    pub plane: usize,
    pub tally: Tally,
    /// Its earliest start and its latest end.
    pub extent: Option<(i64, i64)>,
}

/// The op, its plane and its step.
type Key = (u32, u32, Placed);

#[derive(Clone, Copy)]
struct Sum {
    tally: Tally,
    first_ps: i64,
    last_ps: i64,
}

impl Sum {
    #[inline]
    fn absorb(&mut self, other: Self) {
        self.tally.absorb(other.tally);
        (self.first_ps, self.last_ps) =
            (self.first_ps.min(other.first_ps), self.last_ps.max(other.last_ps));
    }
}

#[derive(Default)]
pub(super) struct Sums {
    all: IndexMap<Key, Sum, RandomState>,
    /// By op: the position of its latest sum, to which its next span mostly belongs too.
    latest: Vec<usize>,
}

impl Sums {
    #[inline]
    pub fn add(&mut self, span: &OpSpan) {
        let tally = Tally::of(span.aggregated_count.max(1), span.total_ps, span.self_ps);
        let (first_ps, last_ps) =
            span.start().map_or((i64::MAX, i64::MIN), |start| (start, span.end_ps.max(start)));
        let (key, more) = ((span.op, span.plane, span.placed), Sum { tally, first_ps, last_ps });
        match self.latest.get(span.op as usize).and_then(|latest| self.all.get_index_mut(*latest)) {
            Some((known, sum)) if *known == key => sum.absorb(more),
            _ => self.add_to(key, more),
        }
    }

    fn add_to(&mut self, key: Key, more: Sum) {
        if self.all.len() % 1024 == 1023 && !self.all.contains_key(&key) {
            interrupt::checkpoint(1024 * SUM_BYTES);
        }
        let entry = self.all.entry(key);
        self.latest.resize(self.latest.len().max(key.0 as usize + 1), 0);
        self.latest[key.0 as usize] = entry.index();
        entry.and_modify(|sum| sum.absorb(more)).or_insert(more);
    }

    pub fn merged(mut self, other: Self) -> Self {
        other.all.into_iter().for_each(|(key, sum)| self.add_to(key, sum));
        self
    }
}

impl Survey {
    /// In no set order.
    pub fn sums(&self) -> impl Iterator<Item = OpSum> {
        self.sums.all.iter().map(|(&(op, plane, placed), sum)| OpSum {
            op: self.ops[op as usize].clone(),
            placed,
            plane: plane as usize,
            tally: sum.tally,
            extent: (sum.first_ps <= sum.last_ps).then_some((sum.first_ps, sum.last_ps)),
        })
    }
}

/// Adds up the sums that have the same key. Each result has the op and the step of its first.
pub fn combined<'a, K: Eq + Hash>(sums: &'a [OpSum], key: impl Fn(&'a OpSum) -> K) -> Vec<OpSum> {
    let mut combined = IndexMap::<K, OpSum, RandomState>::default();
    let mut pace = interrupt::Pace::default();
    for sum in sums {
        pace.step();
        let entry = combined.entry(key(sum));
        entry.and_modify(|earlier| earlier.tally.absorb(sum.tally)).or_insert_with(|| sum.clone());
    }
    combined.into_values().collect()
}

fn has(selection: &Selection, span: &OpSpan) -> bool {
    selection.lines.binary_search(&(span.line as usize)).is_ok()
        && selection.overlaps(span.start(), span.event_end_ps - span.start_ps)
}

impl Query<'_> {
    /// The lines and times that the filter chooses, where `name` and `step` are about ops.
    pub fn op_selection(&self) -> Result<Selection> {
        let selection = self.profile.trace.select(&self.filter.with_any_name().events)?;
        self.note(selection.notes.clone());
        if let Some(number) = self.filter.step {
            self.note(self.profile.marks()?.note_if_absent(number));
        }
        Ok(selection)
    }

    pub fn note_no_ops(&self) {
        let narrowed = "no op is within the filters; `top` shows the events that are";
        let Filter { events, step } = self.filter;
        let tfmsg_trace::Filter { host, plane, line, start_ps, end_ps, .. } = events;
        let is_whole = [host, plane, line].iter().all(|globs| globs.is_none())
            && [start_ps, end_ps, step].iter().all(|bound| bound.is_none());
        self.note_if_first(if is_whole { NO_OPS } else { narrowed });
    }

    /// The sums of the ops that the filter chooses, by step and then by op. Here `name` matches the
    /// op's name, and `step` the step that launched it. Steps are found only if they are asked for.
    pub fn op_sums(&self, with_steps: bool) -> Result<Vec<OpSum>> {
        let (profile, events, selection) =
            (self.profile, &self.filter.events, self.op_selection()?);
        let is_placed = with_steps || self.filter.step.is_some();
        let is_whole = selection.window.is_none() && selection.lines.len() == profile.roles.len();
        let own;
        let survey = if is_whole && (is_placed || profile.survey.if_found().is_some()) {
            profile.survey()?
        } else {
            // A marker can lie on any line of its op's host.
            let mut lines = profile.op_lines();
            lines.retain(|line| {
                let plane = profile.trace.lines[*line].plane;
                match profile.roles[*line] {
                    Role::Host => selection.on_hosts.binary_search(&plane).is_ok(),
                    _ => selection.lines.binary_search(line).is_ok(),
                }
            });
            let placer = is_placed.then(|| profile.placer()).transpose()?;
            own = profile.survey_of(&lines, placer, |span| is_whole || has(&selection, span))?;
            &own
        };
        let mut sums: Vec<_> = survey.sums().collect();
        if let Some(number) = self.filter.step {
            let numbers = &profile.marks()?.numbers;
            sums.retain(|sum| sum.placed.step.is_some_and(|step| numbers[step as usize] == number));
        }
        interrupt::sort_by(&mut sums, |a, b| {
            (a.placed, &a.op, a.plane).cmp(&(b.placed, &b.op, b.plane))
        });

        if sums.is_empty() {
            self.note_no_ops();
        } else if let Some(globs) = &events.name {
            let matches = matcher(globs);
            let is_chosen = |sum: &OpSum| sum.op.name.as_deref().is_some_and(&matches);
            if !sums.iter().any(is_chosen) {
                let names = sums.iter().filter_map(|sum| sum.op.name.as_deref());
                self.note([unmatched("op", globs, names)]);
            }
            sums.retain(is_chosen);
        }
        if with_steps && self.filter.step.is_none() {
            self.note(profile.note_if_no_steps()?);
        }
        Ok(sums)
    }
}
