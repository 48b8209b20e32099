//! One pass over the hosts' events for the few that explain why no op runs.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_trace::{Decoded, Kind, NameId, Picker, named_stats};
use tfmsg_wire::{Result, interrupt};

use crate::ops::Work;
use crate::profile::{Profile, Role};
use crate::steps::{Spot, by_line};
use crate::time_order::ChunkStart;

named_stats! { struct LandmarkStats { tf_function_call, hlo_category } }

#[derive(Clone, Copy, PartialEq)]
enum Landmark {
    Compile,
    /// Stands in for `Compile` in a trace that has none.
    ClientCompile,
    Retrace,
    /// Tracing and lowering, before a compilation.
    Preparing,
    InputWait,
    /// A collective's wait for the other devices.
    Rendezvous,
    InFlight,
    Call,
}

pub struct Compilation {
    pub function: Option<EcoString>,
    pub spot: Spot,
}

#[derive(Default)]
pub struct Landmarks {
    /// In order.
    pub compilations: Vec<Compilation>,
    /// By host: its compiling, and its waits for input.
    pub stalls: HashMap<NameId, Vec<(Work, Spot)>>,
    /// By plane: collectives that run beside its ops.
    pub in_flight: HashMap<usize, Vec<Spot>>,
    pub rendezvous: Vec<Spot>,
    /// By line of a host.
    pub threads: BTreeMap<usize, Thread>,
}

#[derive(Default)]
pub struct Thread {
    pub chunks: Vec<ChunkStart>,
    pub frames: u64,
    pub calls: u64,
}

#[derive(Default)]
struct Found {
    landmarks: Vec<(Landmark, Option<NameId>, Spot)>,
    earliest_ps: Option<i64>,
    frames: u64,
}

/// Its landmark, and whether it is a frame of Python's.
fn classify(kind: &Kind) -> (Option<Landmark>, bool) {
    let name = if kind.display_name.is_empty() { &kind.own_name } else { &kind.display_name };
    let landmark = match name.as_str() {
        "backend_compile" | "backend_compile_and_load" => Some(Landmark::Compile),
        "lower_sharding_computation" | "trace_to_jaxpr_dynamic" => Some(Landmark::Preparing),
        "Rendezvous" => Some(Landmark::Rendezvous),
        name if name.ends_with("Client::Compile") => Some(Landmark::ClientCompile),
        name if name.starts_with("IteratorGetNext") => Some(Landmark::InputWait),
        name if name.starts_with("PjitFunction(") => Some(Landmark::Call),
        _ => None,
    };
    (landmark, name.starts_with('$'))
}

/// The classes of one plane's kinds of event.
type Classes = (Option<usize>, Vec<(Option<Landmark>, bool)>);

impl Profile {
    fn landmarks_in(
        &self,
        classes: &mut Classes,
        chunk: &Decoded,
        picker: &Picker<LandmarkStats>,
    ) -> Result<Found> {
        if classes.0.replace(chunk.line.plane) != Some(chunk.line.plane) {
            classes.1 = chunk.plane.kinds.iter().map(classify).collect();
        }
        let is_host = self.roles[chunk.chunk.line] == Role::Host;
        let has_functions = self.trace.names.stats.id("tf_function_call").is_some();
        let (mut found, picks) = (Found::default(), picker.on(chunk));
        for (row, event) in chunk.events.iter().enumerate() {
            let Some(spot) = Spot::of(chunk, event) else { continue };
            let (mut landmark, is_frame) = classes.1[event.kind as usize];
            if !is_host {
                let category = chunk.value(row, picks.at(row)?.hlo_category).text();
                let is_collective = category.and_then(Work::of_type) == Some(Work::Collective);
                landmark = is_collective.then_some(Landmark::InFlight);
            } else if has_functions
                && let Some(call) = chunk.value(row, picks.at(row)?.tf_function_call).text()
            {
                landmark = Some(if call.starts_with("traced") {
                    Landmark::Retrace
                } else {
                    Landmark::Call
                });
            }
            found
                .landmarks
                .extend(landmark.map(|landmark| (landmark, chunk.kind(event).name, spot)));
            found.earliest_ps =
                Some(found.earliest_ps.map_or(spot.start_ps, |at| at.min(spot.start_ps)));
            found.frames += u64::from(is_frame);
        }
        Ok(found)
    }

    pub(crate) fn landmarks(&self) -> Result<&Landmarks> {
        self.landmarks.get(|| {
            let (trace, mut landmarks, mut all) = (&self.trace, Landmarks::default(), Vec::new());
            let (picker, budget) = (Picker::new(trace), trace.budget());
            let keep = |chunk: usize, found: Found| {
                let line = trace.chunks[chunk].line;
                if self.roles[line] == Role::Host {
                    let thread = landmarks.threads.entry(line).or_default();
                    thread.chunks.extend(found.earliest_ps.zip(Some(chunk)));
                    thread.frames += found.frames;
                    thread.calls +=
                        found.landmarks.iter().filter(|found| found.0 == Landmark::Call).count()
                            as u64;
                }
                budget.extend(&mut all, found.landmarks)
            };
            let lines = self.lines_with(&[Role::Host, Role::TpuAsyncOps]);
            trace.scan(
                &lines,
                Classes::default,
                |classes, chunk| self.landmarks_in(classes, &chunk, &picker),
                keep,
            )?;

            let has_compiles = all.iter().any(|found| found.0 == Landmark::Compile);
            let (mut calls, mut compilations) = (Vec::new(), Vec::new());
            for (landmark, name, spot) in all {
                let plane = trace.lines[spot.line].plane;
                let stalls = landmarks.stalls.entry(trace.planes[plane].host).or_default();
                match landmark {
                    Landmark::ClientCompile if has_compiles => {}
                    Landmark::Compile | Landmark::ClientCompile | Landmark::Retrace => {
                        compilations.push((spot, name.filter(|_| landmark == Landmark::Retrace)));
                        stalls.push((Work::Compile, spot));
                    }
                    Landmark::Preparing => stalls.push((Work::Compile, spot)),
                    Landmark::InputWait => stalls.push((Work::Input, spot)),
                    Landmark::Rendezvous => landmarks.rendezvous.push(spot),
                    Landmark::InFlight => landmarks.in_flight.entry(plane).or_default().push(spot),
                    Landmark::Call => calls.push((name, spot)),
                }
            }
            let calls = by_line(calls);
            interrupt::sort_by(&mut compilations, Ord::cmp);
            for (spot, own_name) in compilations {
                let call = || *calls.get(&spot.line)?.innermost(spot.start_ps, spot.end_ps)?;
                let name = own_name.or_else(call).map(|id| trace.names.events.name(id));
                let function = name.map(|name| {
                    name.strip_prefix("PjitFunction(")
                        .and_then(|name| name.strip_suffix(')'))
                        .unwrap_or(name)
                        .into()
                });
                landmarks.compilations.push(Compilation { function, spot });
            }
            Ok(landmarks)
        })
    }
}
