//! Puts an op in the step that launched it. With asynchronous dispatch an op runs after that
//! step's span on the host has ended, so time is the last resort.

use std::sync::Arc;

use foldhash::HashMap;
use tfmsg_trace::NameId;
use tfmsg_wire::Result;

use super::Mark;
use super::launches::{Launches, Spot};
use crate::enclosures::Enclosures;
use crate::profile::{Profile, Role};

/// Links can form a ring in a damaged trace.
const MOST_LINKS: usize = 32;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    CorrelationId,
    #[strum(serialize = "device steps")]
    DeviceSteps,
    GroupId,
    Links,
    Nesting,
    RunId,
    Time,
    #[default]
    Unplaced,
}

/// A step, if one was found, and the way in which it was.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Placed {
    pub step: Option<u32>,
    pub method: Method,
}

impl Placed {
    fn by(method: Method, step: Option<u32>) -> Self {
        step.map_or(Self::default(), |_| Self { step, method })
    }
}

/// What an op's event tells of its launch.
pub enum Launch {
    Tpu,
    Gpu { group_id: Option<i64>, correlation_id: Option<u64> },
    Host { run_id: Option<u64> },
}

pub struct Placer {
    on_line: HashMap<usize, Enclosures<u32>>,
    on_device: HashMap<usize, Enclosures<u32>>,
    on_host: HashMap<NameId, Enclosures<u32>>,
    by_group: HashMap<(NameId, i64), u32>,
    /// By plane: the line of a TPU's modules, which carries the links for its ops.
    module_lines: HashMap<usize, usize>,
    launches: Arc<Launches>,
}

fn steps_by<K: Eq + std::hash::Hash>(
    marks: &[Mark],
    key: impl Fn(&Mark) -> Option<K>,
) -> HashMap<K, Enclosures<u32>> {
    let keyed = |mark: &Mark| Some((key(mark)?, (mark.start_ps, mark.end_ps, mark.step)));
    Enclosures::by_key(marks.iter().filter_map(keyed))
}

impl Profile {
    pub(crate) fn placer(&self) -> Result<&Placer> {
        self.placer.get(|| {
            let (trace, marks) = (&self.trace, &self.marks()?.all);
            let plane = |line: usize| trace.lines[line].plane;
            let host = |mark: &Mark| trace.planes[plane(mark.line)].host;
            let grouped = |mark: &Mark| Some(((host(mark), mark.group_id?), mark.step));
            let modules = self.lines_with(&[Role::TpuModules]).into_iter();
            Ok(Placer {
                on_line: steps_by(marks, |mark| Some(mark.line)),
                on_device: steps_by(marks, |mark| {
                    (self.roles[mark.line] != Role::Host).then(|| plane(mark.line))
                }),
                on_host: steps_by(marks, |mark| Some(host(mark))),
                by_group: marks.iter().filter_map(grouped).collect(),
                module_lines: modules.map(|line| (plane(line), line)).collect(),
                launches: if marks.is_empty() { Arc::default() } else { self.launches()?.clone() },
            })
        })
    }
}

impl Placer {
    pub fn place(&self, profile: &Profile, launch: Launch, spot: Spot) -> Placed {
        if self.on_host.is_empty() {
            return Placed::default();
        }
        let plane = profile.trace.lines[spot.line].plane;
        let host = profile.trace.planes[plane].host;
        match (launch, self.on_device.get(&plane)) {
            (Launch::Tpu, Some(steps)) => {
                let step = steps.most_overlapped(spot.start_ps, spot.end_ps);
                Placed::by(Method::DeviceSteps, step.copied())
            }
            (Launch::Tpu, None) => {
                let line = *self.module_lines.get(&plane).unwrap_or(&spot.line);
                self.follow(host, Spot { line, ..spot })
            }
            (Launch::Gpu { group_id, .. }, Some(_)) => {
                let step = group_id.and_then(|id| self.by_group.get(&(host, id)));
                Placed::by(Method::GroupId, step.copied())
            }
            (Launch::Gpu { correlation_id, .. }, None) => {
                match correlation_id.and_then(|id| self.launches.by_correlation.get(&(host, id))) {
                    Some(call) => Placed::by(Method::CorrelationId, self.follow(host, *call).step),
                    None => self.follow(host, spot),
                }
            }
            (Launch::Host { run_id }, _) => {
                match run_id.and_then(|id| self.launches.by_run.get(&(host, id))) {
                    Some(call) if self.nested(spot).is_none() => Placed::by(
                        Method::RunId,
                        call.and_then(|call| self.follow(host, call).step),
                    ),
                    _ => self.follow(host, spot),
                }
            }
        }
    }

    /// Whether every op of the same run on this line is placed alike.
    pub fn goes_by_run(&self, spot: Spot, placed: Placed) -> bool {
        placed.method == Method::RunId && !self.on_line.contains_key(&spot.line)
    }

    fn nested(&self, spot: Spot) -> Option<u32> {
        self.on_line.get(&spot.line)?.innermost(spot.start_ps, spot.end_ps).copied()
    }

    /// Follows links from consumer to producer until a step is around one. Failing that, goes by
    /// the time of the last event reached.
    fn follow(&self, host: NameId, mut spot: Spot) -> Placed {
        for links in 0..MOST_LINKS {
            if let step @ Some(_) = self.nested(spot) {
                return Placed::by(if links == 0 { Method::Nesting } else { Method::Links }, step);
            }
            let (at, consumers) = (spot, self.launches.consumers.get(&spot.line));
            let around =
                consumers.into_iter().flat_map(|spans| spans.around(at.start_ps, at.start_ps));
            let mut producers = around
                .take(MOST_LINKS)
                .filter_map(|(_, _, link)| self.launches.producers.get(&(host, *link)));
            let Some(producer) = producers.find(|producer| **producer != at) else { break };
            spot = *producer;
        }
        let under_way =
            self.on_host.get(&host).and_then(|steps| steps.innermost(spot.start_ps, spot.start_ps));
        Placed::by(Method::Time, under_way.copied())
    }
}
