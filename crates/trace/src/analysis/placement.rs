//! Puts an op in the step that launched it. With asynchronous dispatch an op runs after that
//! step's span on the host has ended, so time is the last resort.

use foldhash::HashMap;
use tfmsg_wire::Result;

use super::enclosures::Enclosures;
use super::launches::{Launches, Spot};
use super::op_events::Op;
use super::{Role, Step};
use crate::dictionary::NameId;
use crate::model::Trace;

/// Links can form a ring in a damaged trace.
const MOST_LINKS: usize = 32;

pub const UNPLACED: &str = "unplaced";

/// A step, if one was found, and the way in which it was.
pub type Placed = (Option<i64>, &'static str);

pub struct Placer<'a> {
    trace: &'a Trace,
    on_line: HashMap<usize, Enclosures<i64>>,
    on_device: HashMap<usize, Enclosures<i64>>,
    on_host: HashMap<NameId, Enclosures<i64>>,
    by_group: HashMap<(NameId, i64), i64>,
    /// By plane: the line of a TPU's modules, which carries the links for its ops.
    module_lines: HashMap<usize, usize>,
    launches: Launches,
}

fn steps_by<K: Eq + std::hash::Hash>(
    steps: &[Step],
    key: impl Fn(&Step) -> Option<K>,
) -> HashMap<K, Enclosures<i64>> {
    let mut spans = HashMap::<_, Vec<_>>::default();
    for (key, step) in steps.iter().filter_map(|step| Some((key(step)?, step))) {
        spans.entry(key).or_default().push((step.start_ps, step.end_ps, step.number));
    }
    spans.into_iter().map(|(key, spans)| (key, Enclosures::new(spans))).collect()
}

fn innermost(steps: Option<&Enclosures<i64>>, start_ps: i64, end_ps: i64) -> Option<i64> {
    steps?.around(start_ps, end_ps).next().map(|span| span.2)
}

impl<'a> Placer<'a> {
    pub fn new(trace: &'a Trace) -> Result<Self> {
        let steps = trace.all_steps()?;
        let line = |step: &Step| &trace.lines[step.line];
        let host = |step: &Step| trace.plane_of(line(step)).host;
        Ok(Self {
            trace,
            on_line: steps_by(steps, |step| Some(step.line)),
            on_device: steps_by(steps, |step| {
                (trace.role(line(step)) != Role::Host).then(|| line(step).plane)
            }),
            on_host: steps_by(steps, |step| Some(host(step))),
            by_group: steps
                .iter()
                .filter_map(|step| Some(((host(step), step.group_id?), step.number)))
                .collect(),
            module_lines: trace
                .lines_with(&[Role::TpuModules])
                .into_iter()
                .map(|line| (trace.lines[line].plane, line))
                .collect(),
            launches: if steps.is_empty() { Launches::default() } else { Launches::gather(trace)? },
        })
    }

    pub(super) fn place(&self, op: &Op, spot: Spot) -> Placed {
        let plane = self.trace.lines[spot.line].plane;
        let host = self.trace.planes[plane].host;
        let launch =
            op.correlation_id().and_then(|id| self.launches.by_correlation.get(&(host, id)));
        let call = op.run_id().and_then(|id| self.launches.by_run.get(&(host, id)));
        let (step, method) = match (op.role, self.on_device.get(&plane), launch, call) {
            (Role::TpuOps, Some(steps), ..) => {
                (steps.most_overlapped(spot.start_ps, spot.end_ps).copied(), "device steps")
            }
            (Role::GpuStream, Some(_), ..) if op.group_id().is_some() => {
                (op.group_id().and_then(|id| self.by_group.get(&(host, id)).copied()), "group_id")
            }
            (Role::GpuStream, None, Some(launch), _) => {
                (self.follow(host, *launch).0, "correlation_id")
            }
            (Role::GpuStream, Some(_), ..) => (None, UNPLACED),
            (Role::TpuOps, ..) => self.follow(
                host,
                Spot { line: *self.module_lines.get(&plane).unwrap_or(&spot.line), ..spot },
            ),
            (_, _, _, Some(call)) if self.nested(spot).is_none() => {
                (call.and_then(|call| self.follow(host, call).0), "run_id")
            }
            _ => self.follow(host, spot),
        };
        (step, if step.is_some() { method } else { UNPLACED })
    }

    fn nested(&self, spot: Spot) -> Option<i64> {
        innermost(self.on_line.get(&spot.line), spot.start_ps, spot.end_ps)
    }

    /// Follows links from consumer to producer until a step is around one. Failing that, goes by
    /// the time of the last event reached.
    fn follow(&self, host: NameId, mut spot: Spot) -> Placed {
        for links in 0..MOST_LINKS {
            if let Some(step) = self.nested(spot) {
                return (Some(step), if links == 0 { "nesting" } else { "links" });
            }
            let consumers = self
                .launches
                .consumers
                .get(&spot.line)
                .into_iter()
                .flat_map(|spans| spans.around(spot.start_ps, spot.start_ps));
            let mut producers = consumers
                .take(MOST_LINKS)
                .filter_map(|(_, _, link)| self.launches.producers.get(&(host, *link)));
            let Some(producer) = producers.find(|producer| **producer != spot).copied() else {
                break;
            };
            drop(producers);
            spot = producer;
        }
        (innermost(self.on_host.get(&host), spot.start_ps, spot.start_ps), "time")
    }
}
