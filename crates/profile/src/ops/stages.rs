//! The stages of tf.data, and how much of each one's time is only waiting for another.
//!
//! A stage that asks an earlier one for an element waits as long as that one takes, often on
//! another thread. So one slow stage would count again in every stage after it.

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_trace::{Decoded, NameId, Picker, named_stats};
use tfmsg_wire::{Result, interrupt};

use crate::enclosures::Enclosures;
use crate::profile::{Profile, Role};
use crate::steps::{Spot, by_line};

pub const STAGE_PREFIX: &str = "Iterator::";

named_stats! { struct StageStats { name, id } }

/// A start, an end, and the length of all the stretches before.
type Stretch = (i64, i64, i128);

/// One request for an element.
pub struct Request {
    /// Its position in [`Stages::iterators`].
    pub stage: usize,
    pub spot: Spot,
}

pub struct Stage {
    /// Such as `Iterator::Prefetch::Map`, without any `[n]`.
    pub iterator: EcoString,
    /// The user's name for it.
    pub name: Option<EcoString>,
    /// The stage that it feeds.
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct Stages {
    pub iterators: Vec<Stage>,
    /// By line, and then in file order.
    pub requests: Vec<Request>,
    /// By host and stage: when any stage that feeds it is at work, in order, with the length of
    /// all before.
    feeding: HashMap<(NameId, usize), Vec<Stretch>>,
    by_event_name: HashMap<EcoString, usize>,
    /// By line: where a stage's function runs while the stage waits for it on another line.
    lent: HashMap<usize, Enclosures<()>>,
}

#[derive(Default)]
struct Found {
    requests: Vec<(EcoString, Option<EcoString>, Request)>,
    /// Each with the id of the function's run.
    calls: Vec<(u64, usize)>,
    executions: Vec<(u64, Spot)>,
}

fn find(chunk: &Decoded, picker: &Picker<StageStats>) -> Result<Found> {
    let (mut found, picks) = (Found::default(), picker.on(chunk));
    for (row, event) in chunk.events.iter().enumerate() {
        let (kind, Some(spot)) = (chunk.kind(event), Spot::of(chunk, event)) else { continue };
        let id = || picks.at(row).map(|stats| chunk.bits(row, stats.id));
        match kind.own_name.as_str() {
            "InstantiatedCapturedFunction::Run" => found.calls.extend(id()?.zip(Some(spot.line))),
            "ExecutorState::Process" => found.executions.extend(id()?.zip(Some(spot))),
            name if name.starts_with(STAGE_PREFIX) => {
                let own = chunk.value(row, picks.at(row)?.name).text().map(EcoString::from);
                let request = Request { stage: 0, spot };
                found.requests.push((kind.own_name.clone(), own, request));
            }
            _ => {}
        }
    }
    Ok(found)
}

fn without_indexes(name: &str) -> EcoString {
    let mut parts = name.split('[');
    let mut plain = EcoString::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.split_once(']').filter(|(index, _)| index.parse::<u64>().is_ok()) {
            Some((_, rest)) => plain.push_str(rest),
            None => plain.extend(["[", part].concat().chars()),
        }
    }
    plain
}

impl Profile {
    pub(crate) fn stages(&self) -> Result<&Stages> {
        self.stages.get(|| {
            let (trace, mut stages) = (&self.trace, Stages::default());
            let mut kinds = trace.planes.iter().flat_map(|plane| &plane.kinds);
            if !kinds.any(|kind| kind.own_name.starts_with(STAGE_PREFIX)) {
                return Ok(stages);
            }
            let host = |line| self.host_of(line);
            let (picker, budget) = (Picker::new(trace), trace.budget());
            let (mut known, mut calls, mut executions) =
                (HashMap::default(), HashMap::default(), Vec::new());
            let keep = |_, found: Found| {
                budget.spend(128 * (found.requests.len() + found.calls.len()))?;
                for (event_name, name, request) in found.requests {
                    let stage =
                        *stages.by_event_name.entry(event_name).or_insert_with_key(|name| {
                            *known.entry(without_indexes(name)).or_insert_with_key(|iterator| {
                                stages.iterators.push(Stage {
                                    iterator: iterator.clone(),
                                    name: None,
                                    parent: None,
                                });
                                stages.iterators.len() - 1
                            })
                        });
                    stages.iterators[stage].name = stages.iterators[stage].name.take().or(name);
                    stages.requests.push(Request { stage, ..request });
                }
                calls.extend(found.calls.into_iter().map(|(id, line)| ((host(line), id), line)));
                budget.extend(&mut executions, found.executions)
            };
            trace.map_chunks(
                &self.lines_with(&[Role::Host]),
                |chunk| find(&chunk, &picker),
                keep,
            )?;
            for stage in &mut stages.iterators {
                let mut shorter =
                    stage.iterator.rmatch_indices("::").map(|(at, _)| &stage.iterator[..at]);
                stage.parent = shorter.find_map(|prefix| known.get(prefix).copied());
            }
            stages.find_feeding(host);
            executions.retain(|(id, spot)| {
                calls.get(&(host(spot.line), *id)).is_some_and(|line| *line != spot.line)
            });
            stages.lent = by_line(executions.into_iter().map(|(_, spot)| ((), spot)));
            Ok(stages)
        })
    }
}

impl Stages {
    fn find_feeding(&mut self, host: impl Fn(usize) -> NameId) {
        for Request { stage, spot, .. } in &self.requests {
            if let Some(parent) = self.iterators[*stage].parent {
                let key = (host(spot.line), parent);
                self.feeding.entry(key).or_default().push((
                    spot.start_ps,
                    spot.end_ps.max(spot.start_ps),
                    0,
                ));
            }
        }
        for spans in self.feeding.values_mut() {
            interrupt::sort_by(spans, Ord::cmp);
            spans.dedup_by(|next, kept| {
                let touches = next.0 <= kept.1;
                kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
                touches
            });
            let mut before_ps = 0;
            for (start, end, before) in spans {
                (*before, before_ps) = (before_ps, before_ps + i128::from(end.abs_diff(*start)));
            }
        }
    }

    /// The most self time that a TensorFlow op's event can have without counting a wait twice.
    pub fn self_limit_ps(&self, host: NameId, event_name: &str, spot: Spot) -> i64 {
        let Some(stage) = self.by_event_name.get(event_name) else {
            let lent = self
                .lent
                .get(&spot.line)
                .and_then(|lent| lent.innermost(spot.start_ps, spot.end_ps));
            return lent.map_or(i64::MAX, |()| 0);
        };
        let spans = self.feeding.get(&(host, *stage)).map_or(&[][..], Vec::as_slice);
        let fed_by = |at: i64| match spans[..spans.partition_point(|span| span.0 < at)].last() {
            Some((start, end, before)) => before + i128::from(at.min(*end).abs_diff(*start)),
            None => 0,
        };
        let waited_ps = (fed_by(spot.end_ps) - fed_by(spot.start_ps)) as i64;
        (spot.end_ps - spot.start_ps - waited_ps).max(0)
    }
}
