//! Goes through one plane's time once, and gives each instant to the first work under way.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::HashSet;
use tfmsg_trace::{Decoded, NameId, Picker, named_stats};
use tfmsg_wire::{Result, interrupt};

use super::frames::{Frame, Inside, frame_of};
use super::{Activity, EAGER_KERNEL, Period, PlaneTime, Spent};
use crate::ops::{OpSpan, Work};
use crate::profile::{Profile, Role};
use crate::steps::{Spot, Window};
use crate::time_order::Order;

/// A counter beside those of `Work`, for collectives that run beside the ops.
const IN_FLIGHT: usize = Work::Idle as usize;
/// Roughly what is kept of one activity in one step.
const ACTIVITY_BYTES: usize = 256;

named_stats! { struct AwaitStats { producer = "_p" } }

/// At a time, a counter goes up or down.
type Change = (i64, usize, i32);

enum Item {
    Op { work: Work, line: u32, spot: (i64, i64), end_ps: i64 },
    Event { frame: Frame, name: Option<NameId>, spot: (i64, i64), begins_wait: bool },
}

impl Item {
    fn order(&self) -> Order {
        let (Self::Op { spot, .. } | Self::Event { spot, .. }) = self;
        (spot.0, Reverse(spot.1))
    }
}

/// An op whose event may yet hold others.
struct Open {
    work: Work,
    event_end_ps: i64,
    end_ps: i64,
    /// Until when the ops nested in it have taken its time.
    lent_until_ps: i64,
}

/// The sums up to a moment at which some period starts or ends.
#[derive(Clone, Copy, Default)]
struct Totals {
    spent_ps: [u64; Work::COUNT],
    overlapped_ps: u64,
    /// How many of the thread's sums come before.
    activities: usize,
}

#[derive(Default)]
struct Sweep {
    is_host: bool,
    now_ps: i64,
    live: [i32; Work::COUNT],
    /// Latest first.
    known_changes: Vec<Change>,
    changes: BinaryHeap<Reverse<Change>>,
    /// Latest first: those not yet reached.
    bounds: Vec<i64>,
    totals: Totals,
    at_bounds: BTreeMap<i64, Totals>,
    /// By line.
    open_ops: BTreeMap<u32, Vec<Open>>,
    /// The thread's events that are under way, each with its end.
    inside: Vec<(i64, Inside)>,
    outside: Inside,
    is_awaiting: bool,
    /// Since the last bound.
    recent: BTreeMap<Activity, Spent>,
    /// Since the activity last changed.
    running: (Activity, Spent),
    activities: Vec<(Activity, Spent)>,
}

impl Sweep {
    fn work(&self) -> usize {
        match self.is_host && self.live[Work::Input as usize] > 0 {
            true => Work::Input as usize,
            false => self.live[..IN_FLIGHT]
                .iter()
                .position(|count| *count > 0)
                .unwrap_or(Work::Idle as usize),
        }
    }

    fn pass(&mut self, until_ps: i64) {
        if until_ps > self.now_ps {
            let (work, time_ps) = (self.work(), until_ps.abs_diff(self.now_ps));
            self.totals.spent_ps[work] += time_ps;
            if work == Work::Compute as usize
                && self.live[Work::Collective as usize] + self.live[IN_FLIGHT] > 0
            {
                self.totals.overlapped_ps += time_ps;
            }
            self.running.1.all_ps += i128::from(time_ps);
            self.running.1.idle_ps +=
                i128::from(if work == Work::Idle as usize { time_ps } else { 0 });
            self.now_ps = until_ps;
        }
    }

    /// Applies all that happens up to and at `until_ps`.
    fn advance(&mut self, until_ps: i64) {
        loop {
            let times = [
                self.changes.peek().map(|Reverse(change)| change.0),
                self.known_changes.last().map(|change| change.0),
                self.inside.last().map(|(end_ps, _)| *end_ps),
                self.bounds.last().copied(),
            ];
            let next =
                times.into_iter().zip(0..).filter_map(|(time, which)| Some((time?, which))).min();
            let Some((time_ps, which)) = next.filter(|next| next.0 <= until_ps) else { break };
            self.pass(time_ps);
            let change = match which {
                0 => self.changes.pop().map(|Reverse(change)| change),
                1 => self.known_changes.pop(),
                2 => {
                    self.inside.pop();
                    self.note_activity();
                    None
                }
                _ => {
                    self.reach_bound();
                    None
                }
            };
            change.into_iter().for_each(|(_, counter, by)| self.live[counter] += by);
        }
        self.pass(until_ps);
    }

    fn set_down_running(&mut self) {
        let (activity, more) = (self.running.0, std::mem::take(&mut self.running.1));
        self.recent.entry(activity).or_default().absorb(more);
    }

    fn reach_bound(&mut self) {
        self.set_down_running();
        interrupt::checkpoint(self.recent.len() * ACTIVITY_BYTES);
        self.activities.extend(std::mem::take(&mut self.recent));
        self.totals.activities = self.activities.len();
        self.at_bounds.extend(self.bounds.pop().zip(Some(self.totals)));
    }

    fn innermost(&self) -> Inside {
        self.inside.last().map_or(self.outside, |(_, inside)| *inside)
    }

    fn note_activity(&mut self) {
        let inside = self.innermost();
        let activity =
            if self.is_awaiting { inside.entering(Frame::Await, None) } else { inside }.activity;
        if activity != self.running.0 {
            self.set_down_running();
            self.running.1.waits =
                (activity.doing.is_wait() && !self.running.0.doing.is_wait()).into();
            self.running.0 = activity;
        }
    }

    fn take(&mut self, item: &Item) {
        self.advance(item.order().0);
        match *item {
            Item::Op { work, line, spot, end_ps } => self.start_op(work, line, spot, end_ps),
            Item::Event { frame, name, spot, begins_wait } => {
                let outer = self.innermost();
                let inside = outer.entering(frame, name);
                // The wait's two instants have nothing between them, and any other event ends it.
                self.is_awaiting = begins_wait;
                let end_ps = self.inside.last().map_or(spot.1, |(end_ps, _)| spot.1.min(*end_ps));
                self.inside.push((end_ps, inside));
                self.note_activity();
                self.running.1.launches += i128::from(inside.is_in_launch && !outer.is_in_launch);
                self.running.1.visits += i128::from(inside.activity.place != outer.activity.place);
            }
        }
    }

    /// An op covers its span less the ops nested in it, so that a loop does not hide the
    /// collectives in its body.
    fn start_op(
        &mut self,
        work: Work,
        line: u32,
        (start_ps, event_end_ps): (i64, i64),
        end_ps: i64,
    ) {
        let open = self.open_ops.entry(line).or_default();
        while open.pop_if(|top| top.event_end_ps < event_end_ps).is_some() {}
        if let Some(parent) = open.last_mut() {
            let (from_ps, until_ps) =
                (start_ps.max(parent.lent_until_ps), end_ps.min(parent.end_ps));
            parent.lent_until_ps = parent.lent_until_ps.max(end_ps);
            if from_ps < until_ps {
                let counter = parent.work as usize;
                self.changes.extend([(from_ps, counter, -1), (until_ps, counter, 1)].map(Reverse));
            }
        }
        if line != u32::MAX {
            open.push(Open { work, event_end_ps, end_ps, lent_until_ps: start_ps });
        }
        self.live[work as usize] += 1;
        self.changes.push(Reverse((end_ps.max(start_ps), work as usize, -1)));
    }

    fn period(&self, step: Option<(u32, i64)>, (start_ps, end_ps): (i64, i64)) -> Period {
        let (before, after) = (self.at_bounds[&start_ps], self.at_bounds[&end_ps.max(start_ps)]);
        let mut thread = BTreeMap::<_, Spent>::new();
        for (activity, spent) in &self.activities[before.activities..after.activities] {
            thread.entry(*activity).or_default().absorb(*spent);
        }
        interrupt::checkpoint(thread.len() * ACTIVITY_BYTES);
        Period {
            step,
            start_ps,
            end_ps,
            spent_ps: std::array::from_fn(|work| {
                (after.spent_ps[work] - before.spent_ps[work]).into()
            }),
            overlapped_ps: (after.overlapped_ps - before.overlapped_ps).into(),
            thread: thread.into_iter().collect(),
        }
    }
}

impl Spent {
    fn absorb(&mut self, other: Self) {
        self.all_ps += other.all_ps;
        self.idle_ps += other.idle_ps;
        self.launches += other.launches;
        self.visits += other.visits;
        self.waits += other.waits;
    }
}

/// The line that drives a host's steps: the one that marks most, or else that launches most.
fn driving_line(profile: &Profile, host: NameId) -> Result<Option<usize>> {
    let (trace, mut marked) = (&profile.trace, BTreeMap::<_, u64>::new());
    profile
        .marks()?
        .annotations()
        .iter()
        .for_each(|mark| *marked.entry(mark.line).or_default() += 1);
    let threads = profile.landmarks()?.threads.iter();
    let own = threads.filter(|(line, _)| trace.plane_of(&trace.lines[**line]).host == host);
    let ranked =
        own.map(|(line, thread)| ((marked.get(line).copied(), thread.calls, thread.frames), *line));
    Ok(ranked.max().filter(|(rank, _)| *rank != (None, 0, 0)).map(|(_, line)| line))
}

/// What each kind of event on the driving line's plane is.
fn frames_of(profile: &Profile, line: usize) -> Result<Vec<Frame>> {
    let ops = &profile.survey()?.ops;
    let sources = ops.iter().filter_map(|op| Some(op.source.as_deref()?.rsplit_once(':')?.0));
    let own_files: HashSet<_> = sources
        .filter(|path| !path.contains("-packages"))
        .filter_map(|path| path.rsplit(['/', '\\']).next())
        .collect();
    let marks: HashSet<_> = profile.marks()?.annotations().iter().map(|mark| mark.name).collect();
    let kinds = &profile.trace.plane_of(&profile.trace.lines[line]).kinds;
    let frame = |kind: &tfmsg_trace::Kind| match marks.contains(&kind.name) {
        true => Frame::Neutral,
        false => frame_of(kind, &own_files),
    };
    Ok(kinds.iter().map(frame).collect())
}

/// `counts` tells by its line and its op whether a span counts. With `is_eager`, the driving
/// thread's eager kernels stand in for ops.
pub fn sweep(
    profile: &Profile,
    plane: usize,
    steps: &[&Window],
    whole: (i64, i64),
    is_eager: bool,
    counts: impl Fn(u32, u32) -> bool + Sync,
) -> Result<PlaneTime> {
    let (trace, landmarks) = (&profile.trace, profile.landmarks()?);
    let (ops, host) = (&profile.survey()?.ops, trace.planes[plane].host);
    let driving = driving_line(profile, host)?;
    let frames = driving.map(|line| frames_of(profile, line)).transpose()?.unwrap_or_default();
    let thread = driving.map(|line| &landmarks.threads[&line]);
    let has_frames = thread.is_some_and(|thread| thread.frames > 0);

    let stalls = landmarks
        .stalls
        .get(&host)
        .into_iter()
        .flatten()
        .map(|(work, spot)| (*work as usize, spot));
    let in_flight =
        landmarks.in_flight.get(&plane).into_iter().flatten().map(|spot| (IN_FLIGHT, spot));
    let changes = |(counter, spot): (usize, &Spot)| {
        [(spot.start_ps, counter, 1), (spot.end_ps.max(spot.start_ps), counter, -1)]
    };
    let spans = steps.iter().map(|step| (step.start_ps, step.end_ps)).chain([whole]);
    let is_host = trace.planes[plane].lines.clone().all(|line| profile.roles[line] == Role::Host);
    let outside = Inside::nothing(has_frames);
    let mut sweep = Sweep {
        is_host,
        now_ps: i64::MIN,
        known_changes: stalls.chain(in_flight).flat_map(changes).collect(),
        bounds: spans.flat_map(|(start, end)| [start, end.max(start)]).collect(),
        outside,
        running: (outside.activity, Spent::default()),
        ..Sweep::default()
    };
    interrupt::sort_by(&mut sweep.known_changes, |a, b| b.cmp(a));
    interrupt::sort_by(&mut sweep.bounds, |a, b| b.cmp(a));
    sweep.bounds.dedup();

    let eager_kernel = trace.names.events.id(EAGER_KERNEL).filter(|_| is_eager);
    let picker = Picker::<AwaitStats>::new(trace);
    let read = |chunk: &Decoded, spans: &[OpSpan]| {
        let (mut items, line) = (Vec::new(), chunk.chunk.line);
        // Kernels on one stream can overlap, but none is a part of another.
        let nests = profile.roles[line] != Role::GpuStream;
        for span in spans.iter().filter(|span| counts(span.line, span.op)) {
            let work = ops[span.op as usize].work;
            // An op within another of the same work changes nothing, as in most loops.
            let is_covered = matches!(items.last(), Some(Item::Op { work: outer, spot, .. })
                    if *outer == work && spot.0 <= span.start_ps && span.event_end_ps <= spot.1);
            if !is_covered || span.end_ps != span.event_end_ps {
                let line = if nests { span.line } else { u32::MAX };
                let spot = (span.start_ps, span.event_end_ps);
                items.push(Item::Op { work, line, spot, end_ps: span.end_ps });
            }
        }
        if driving != Some(line) {
            return Ok(items);
        }
        let picks = picker.on(chunk);
        for (row, event) in chunk.events.iter().enumerate() {
            let (frame, Some(spot)) = (frames[event.kind as usize], Spot::of(chunk, event)) else {
                continue;
            };
            let begins_wait = frame == Frame::Await && !picks.at(row)?.producer.is_absent();
            let (name, spot) = (chunk.kind(event).name, (spot.start_ps, spot.end_ps));
            items.push(Item::Event { frame, name, spot, begins_wait });
            if eager_kernel.is_some() && name == eager_kernel {
                items.push(Item::Op { work: Work::Compute, line: u32::MAX, spot, end_ps: spot.1 });
            }
        }
        Ok(items)
    };
    let beside = thread.map_or(&[][..], |thread| &thread.chunks);
    profile.op_spans(plane, beside, Item::order, read, |item| sweep.take(item))?;
    sweep.advance(i64::MAX);

    let step =
        |step: &&Window| sweep.period(Some((step.step, step.number)), (step.start_ps, step.end_ps));
    let (steps, whole) = (steps.iter().map(step).collect(), sweep.period(None, whole));
    Ok(PlaneTime { plane, is_host, steps, whole, has_frames, loader: None })
}
