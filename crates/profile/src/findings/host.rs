//! What a host does that keeps its ops from running: input, compiling, syncs, dispatch and pauses.

use std::collections::{BTreeMap, BTreeSet};

use tfmsg_trace::NameId;
use tfmsg_wire::Result;

use super::{Evidence, Finding, greatest, numbers, step_list};
use crate::analysis::input_pipeline;
use crate::enclosures::Enclosures;
use crate::ops::Work;
use crate::timeline::{Doing, Period, PlaneTime, Spent, describe, median};

/// Of the median step: a wait for input, or for a result.
const LONG_WAIT: f64 = 0.2;
/// Of the steps: less idle time than this is not worth a change.
const SOME_IDLING: f64 = 0.1;
/// This many short launches in a step are too many, if this much of it is idle.
const SOME_LAUNCHES: i128 = 10;
const MUCH_IDLING: f64 = 0.5;
const SHORT_LAUNCH_PS: i128 = 100_000_000;
const OUTLIER_TIMES: i128 = 5;
/// Of the steps, the excess of all outliers of one cause.
const OUTLIER_EXCESS: f64 = 0.15;

/// TensorFlow's wheels accept the option, and record no frames.
const NAME_THE_CODE: &str = "In JAX, record with python_tracer_level=1; in TensorFlow, name the \
    loop's parts with tf.profiler.experimental.Trace(\"load\").";

/// One host, seen through its first device.
struct Host<'a> {
    evidence: &'a Evidence<'a>,
    time: &'a PlaneTime,
    id: NameId,
    periods: &'a [Period],
    median_ps: i128,
}

/// Each finding once, from the host where it costs most. Steps in `explained` are no outliers.
pub fn findings(evidence: &Evidence, explained: &[i64]) -> Result<Vec<Finding>> {
    let (mut hosts, mut found) = (BTreeSet::new(), BTreeMap::<_, Vec<(Finding, &str)>>::new());
    for time in &evidence.timeline {
        let id = evidence.query.profile.trace.planes[time.plane].host;
        if !hosts.insert(id) {
            continue;
        }
        let periods = time.periods();
        let host = Host {
            evidence,
            time,
            id,
            periods,
            median_ps: median(periods.iter().map(Period::duration_ps)),
        };
        let mut own = host.compilations()?;
        let explained =
            own.iter().flat_map(|finding| &finding.steps).chain(explained).copied().collect();
        own.extend(host.outliers(&explained));
        own.extend(host.input()?);
        // Both would claim the same idle time, and fewer launches is the first thing to try.
        own.extend(host.dispatch().or_else(|| host.sync()));
        if own.is_empty() {
            own.extend(host.unexplained());
        }
        for finding in own {
            found
                .entry((finding.kind, finding.place.clone()))
                .or_default()
                .push((finding, evidence.host_of(time)));
        }
    }
    let worst = |alike: Vec<(Finding, &str)>| {
        let is_everywhere = alike.len() == hosts.len();
        let (mut finding, host) = alike.into_iter().max_by_key(|(finding, _)| finding.cost_ps)?;
        if !is_everywhere {
            finding.message = format!("On {host}: {}", finding.message);
        }
        Some(finding)
    };
    Ok(found.into_values().filter_map(worst).collect())
}

impl Host<'_> {
    fn sum(&self, of: impl Fn(&Period) -> i128) -> i128 {
        self.periods.iter().map(of).sum()
    }

    fn is_over(&self, share: f64, time_ps: i128) -> bool {
        time_ps > 0 && time_ps as f64 >= share * self.sum(Period::duration_ps) as f64
    }

    /// The periods with a long wait, if that is most of them.
    fn mostly(&self, wait_ps: impl Fn(&Period) -> i128) -> Option<Vec<i64>> {
        let is_long = |period: &&Period| {
            wait_ps(period) as f64 >= (LONG_WAIT * self.median_ps as f64).max(1.0)
        };
        let long: Vec<_> = self.periods.iter().filter(is_long).collect();
        (2 * long.len() > self.periods.len()).then(|| numbers(long))
    }

    fn described(&self, place: Option<NameId>) -> Option<String> {
        place.map(|place| describe(&self.evidence.query.profile.trace, place))
    }

    /// The place with most of `what`.
    fn place(&self, periods: &[Period], what: impl Fn(Doing, &Spent) -> i128) -> Option<String> {
        let all = periods.iter().flat_map(|period| &period.thread);
        self.described(greatest(all.map(|(at, spent)| (at.place, what(at.doing, spent))))?.0)
    }

    fn input(&self) -> Result<Option<Finding>> {
        let waited = |period: &Period| period.of(&[Work::Input, Work::Infeed]);
        let cost_ps = self.sum(waited);
        let steps = self.mostly(waited).or_else(|| {
            self.is_over(LONG_WAIT, cost_ps).then(|| {
                numbers(self.periods.iter().filter(|period| 5 * waited(period) >= self.median_ps))
            })
        });
        // A few long waits are outliers, unless there is no usual step to compare them with.
        let Some(steps) = steps.filter(|steps| steps.len() > 1 || self.periods.len() < 3) else {
            return Ok(None);
        };
        let part = self.evidence.part(cost_ps);
        let (place, message) = match &self.time.loader {
            Some(loader) => {
                let place = self.described(loader.place);
                let message = match &place {
                    Some(place) if !loader.launches => {
                        let place = format!(
                            "{}{place}",
                            if loader.is_one_of_several { "input, most of all for " } else { "" }
                        );
                        format!("{part} waits for {place}. Prefetch, or load in other processes.")
                    }
                    _ => format!(
                        "{part} goes to Python in {}, while no op runs. Prefetch the input, or move that work out of the loop.",
                        place.as_deref().unwrap_or("the loop itself")
                    ),
                };
                (place, message)
            }
            None => match self.evidence.query.of_steps(input_pipeline::rows)?.first() {
                Some(stage) => {
                    let kind = stage.iterator.rsplit("::").next().unwrap_or_default();
                    let name = stage.name.as_deref().unwrap_or(kind);
                    let advice = match kind.contains("Map") || kind.contains("Interleave") {
                        true => "Give it num_parallel_calls, cache its output, or make it cheaper.",
                        false => "Cache its output, or make it cheaper.",
                    };
                    (
                        Some(name.into()),
                        format!("{part} waits for the tf.data stage {name} ({kind}). {advice}"),
                    )
                }
                None => {
                    (None, format!("{part} waits for input. Prefetch, or load in other processes."))
                }
            },
        };
        Ok(Some(Finding { kind: "input", cost_ps, steps, place, message }))
    }

    fn compilations(&self) -> Result<Vec<Finding>> {
        let (profile, evidence) = (self.evidence.query.profile, self.evidence);
        let periods = Enclosures::new(
            self.periods.iter().map(|one| (one.start_ps, one.end_ps, one)).collect(),
        );
        let chosen: BTreeSet<_> = numbers(self.periods).into_iter().collect();
        let mut functions = BTreeMap::<_, (i128, usize, Vec<i64>)>::new();
        for (compilation, step) in profile.compilations()? {
            let spot = compilation.spot;
            let within = periods.innermost(spot.start_ps, spot.start_ps);
            let step = step.or_else(|| Some(within?.step?.1));
            let is_inside = step.map_or(within.is_some(), |step| chosen.contains(&step));
            if is_inside && profile.host_of(spot.line) == self.id {
                let (time_ps, count, steps) = functions.entry(&compilation.function).or_default();
                (*time_ps, *count) =
                    (*time_ps + i128::from(spot.end_ps - spot.start_ps), *count + 1);
                steps.extend(step.filter(|step| steps.last() != Some(step)));
            }
        }
        let all_ps: i128 = functions.values().map(|function| function.0).sum();
        let stalled_ps = self.sum(|period| period.of(&[Work::Compile]));
        // One finding, since a single call of the user's can compile dozens of small functions.
        let others = functions.len().saturating_sub(1);
        let mut steps: Vec<_> =
            functions.values().flat_map(|function| &function.2).copied().collect();
        steps.sort_unstable();
        steps.dedup();
        let costliest = functions.into_iter().max_by_key(|(_, function)| function.0);
        let matters = evidence.has_steps || all_ps > 0 && self.is_over(SOME_IDLING, stalled_ps);
        let Some((function, (_, count, own_steps))) = costliest.filter(|_| matters) else {
            return Ok(Vec::new());
        };
        let is_warm_up =
            count == 1 && own_steps.first() == self.periods[0].step.map(|step| step.1).as_ref();
        let message = format!(
            "{}{} compiled in {}, which takes {} of the time. {}",
            function.as_deref().unwrap_or("A program"),
            if others > 0 { format!(" and {others} more were") } else { " was".into() },
            step_list(&steps),
            evidence.percent(stalled_ps),
            match is_warm_up {
                true => "Run one step before the trace starts, or keep a compilation cache.",
                false =>
                    "Keep its arguments' shapes, types and static values the same: pad or drop odd batches.",
            }
        );
        let place = function.as_deref().map(str::to_owned);
        Ok(vec![Finding { kind: "compile", cost_ps: stalled_ps, steps, place, message }])
    }

    fn sync(&self) -> Option<Finding> {
        // One wait for a host that ran ahead lasts many steps, and counts only where it begins.
        let on = |period: &Period, doing| {
            period.on_thread(doing, |spent| if spent.waits > 0 { spent.all_ps } else { 0 })
        };
        let waited = |period: &Period| on(period, Doing::Fetching) + on(period, Doing::Blocking);
        let steps = self.mostly(waited).filter(|_| self.evidence.has_steps)?;
        // The host's own work, which would have run beside the ops but for the wait.
        let cost_ps = self.sum(|period| {
            let idle = |doing| period.on_thread(doing, |spent| spent.idle_ps);
            period.of(&[Work::Idle]) - idle(Doing::Fetching) - idle(Doing::Blocking)
        });
        let is_costly = self.is_over(SOME_IDLING, cost_ps);
        // To block and do nothing else is how a loop is timed, and is no fault while it costs nothing.
        if !is_costly && self.mostly(|period| on(period, Doing::Fetching)).is_none() {
            return None;
        }
        let place =
            self.place(self.periods, |doing, spent| if doing.is_wait() { spent.all_ps } else { 0 });
        let who = place.as_deref().unwrap_or("The loop");
        let message = match is_costly {
            true => format!(
                "{who} waits for a result in most steps, so no op runs for {}. Read results every few steps, or one step late.",
                self.evidence.part(cost_ps)
            ),
            false => format!(
                "{who} waits for a result in most steps, but the device stays busy, so this costs next to nothing. Read results less often if the host gains more work."
            ),
        };
        Some(Finding {
            kind: "sync",
            cost_ps: if is_costly { cost_ps } else { 0 },
            steps,
            place,
            message,
        })
    }

    fn dispatch(&self) -> Option<Finding> {
        let (launches, cost_ps) =
            (self.sum(Period::launches), self.sum(|period| period.of(&[Work::Idle])));
        let each_ps = self.sum(Period::busy_ps) / launches.max(1);
        let is_mostly_idle = self.evidence.has_steps
            && launches >= SOME_LAUNCHES * self.periods.len() as i128
            && self.is_over(MUCH_IDLING, cost_ps);
        if !(self.time.launches_many() || is_mostly_idle) || each_ps >= SHORT_LAUNCH_PS {
            return None;
        }
        let place = self.place(self.periods, |_, spent| spent.launches);
        let message = format!(
            "{} launches {} programs{}, with {:.1} µs of ops each, and no op runs for {}. Put them in one jax.jit or tf.function.",
            place.as_deref().unwrap_or("The loop"),
            launches / self.periods.len() as i128,
            if self.evidence.has_steps { " a step" } else { "" },
            each_ps as f64 / 1e6,
            self.evidence.part(cost_ps),
        );
        Some(Finding { kind: "dispatch", cost_ps, steps: numbers(self.periods), place, message })
    }

    /// What a slow step's excess went to, and whether that was the host's doing.
    fn cause(
        &self,
        period: &Period,
        excess_ps: i128,
        (usual_busy_ps, usual_launches): (i128, i128),
    ) -> (Option<String>, bool) {
        if 2 * (period.busy_ps() - usual_busy_ps) < excess_ps {
            let is_waiting =
                2 * period.of(&[Work::Input]) >= excess_ps && self.time.loader.is_none();
            let place = self.place(std::slice::from_ref(period), |_, spent| spent.idle_ps);
            return (if is_waiting { Some("the input pipeline".into()) } else { place }, true);
        }
        let (ops, step) = (&self.evidence.ops, period.step.map(|step| step.0));
        let own = ops[ops.partition_point(|sum| sum.placed.step < step)..].iter();
        let own = own.take_while(|sum| sum.placed.step == step);
        // More programs than usual, such as an evaluation's, are the host's doing. So are ops
        // that the step did not launch. A host that runs ahead launches many in the first step.
        let is_first = period.step == self.periods[0].step;
        let alone = std::slice::from_ref(period);
        if !is_first && period.launches() >= OUTLIER_TIMES * usual_launches.max(1) {
            return (self.place(alone, |_, spent| spent.launches), true);
        }
        if 2 * own.clone().map(|sum| sum.tally.self_ps).sum::<i128>() < excess_ps {
            return (self.place(alone, |_, spent| spent.all_ps), true);
        }
        let op =
            greatest(own.map(|sum| {
                (sum.op.framework_op.as_ref().or(sum.op.name.as_ref()), sum.tally.self_ps)
            }));
        (op.and_then(|(name, _)| Some(name?.to_string())), false)
    }

    fn outliers(&self, explained: &BTreeSet<i64>) -> Vec<Finding> {
        let usual = |of: fn(&Period) -> i128| median(self.periods.iter().map(of));
        let usual = (usual(Period::busy_ps), usual(Period::launches));
        let mut causes = BTreeMap::<_, (i128, Vec<&Period>)>::new();
        for period in self
            .periods
            .iter()
            .filter(|period| period.duration_ps() >= OUTLIER_TIMES * self.median_ps.max(1))
        {
            if period.step.is_some_and(|(_, number)| !explained.contains(&number)) {
                let excess_ps = period.duration_ps() - self.median_ps;
                let (cost_ps, periods) =
                    causes.entry(self.cause(period, excess_ps, usual)).or_default();
                *cost_ps += excess_ps;
                periods.push(period);
            }
        }
        causes.retain(|_, (cost_ps, _)| self.is_over(OUTLIER_EXCESS, *cost_ps));
        let findings = causes.into_iter().map(|((place, is_hosts), (cost_ps, periods))| {
            let times = 1 + cost_ps / periods.len() as i128 / self.median_ps.max(1);
            let steps = numbers(periods);
            let advice = match (&place, is_hosts) {
                (Some(place), true) => {
                    format!("in {place}. Do that in the background, or less often.")
                }
                (Some(op), false) => {
                    format!("in the op {op}. See what is different about its input.")
                }
                (None, _) if self.time.has_frames => {
                    "in the loop's own Python. Do that work less often.".into()
                }
                (None, _) => {
                    format!(
                        "where without the Python tracer the trace does not tell. {NAME_THE_CODE}"
                    )
                }
            };
            let (list, percent) = (step_list(&steps), self.evidence.percent(cost_ps));
            let message = format!(
                "{percent} of the time is the excess of {list}, at {times} times the median step, {advice}"
            );
            Finding { kind: "outlier", cost_ps, steps, place, message }
        });
        findings.collect()
    }

    /// Much idle time, and no Python frames to say why.
    fn unexplained(&self) -> Option<Finding> {
        let cost_ps = self.sum(|period| period.of(&[Work::Idle]));
        (!self.time.has_frames && self.is_over(LONG_WAIT, cost_ps)).then(|| Finding {
            kind: "incomplete",
            cost_ps,
            steps: numbers(self.periods),
            place: None,
            message: format!(
                "No op runs for {}, and without the Python tracer the trace does not say why. {NAME_THE_CODE}",
                self.evidence.part(cost_ps)
            ),
        })
    }
}
