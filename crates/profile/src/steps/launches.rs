//! One pass over the hosts' events that gathers what leads from an op back to its launch, and
//! notes where steps are marked.

use std::sync::Arc;

use foldhash::HashMap;
use tfmsg_trace::{Decoded, Event, Found as Stat, NameId, Picker, named_stats};
use tfmsg_wire::Result;

use crate::enclosures::Enclosures;
use crate::ops::{Link, link};
use crate::profile::{Profile, Role};

/// Links of this type join a task to whichever one woke its thread, which leads nowhere useful.
const THREAD_POOL: u64 = 15;

/// Roughly what each thing found takes in the lookups that are made of it.
const FINDING_BYTES: usize = 128;

named_stats! {
    struct LaunchStats {
        producer_type = "_pt", producer = "_p", consumer_type = "_ct", consumer = "_c",
        correlation_id, step_num,
    }
}

named_stats! { struct RunStats { run_id, hlo_module } }
named_stats! { struct LeadStats { consumer = "_c", correlation_id, step_num } }

struct Pickers {
    all: Picker<LaunchStats>,
    run: Picker<RunStats>,
    leads: Picker<LeadStats>,
}

/// Where an event is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub start_ps: i64,
    pub end_ps: i64,
    pub line: usize,
}

impl Spot {
    #[inline]
    pub fn of(chunk: &Decoded, event: &Event) -> Option<Self> {
        let start_ps = event.start_ps()?;
        Some(Self { start_ps, end_ps: start_ps + event.duration_ps, line: chunk.chunk.line })
    }
}

/// Ids are a host's own, so each key starts with the host.
#[derive(Default)]
pub struct Launches {
    pub producers: HashMap<(NameId, Link), Spot>,
    /// By line.
    pub consumers: HashMap<usize, Enclosures<Link>>,
    pub by_correlation: HashMap<(NameId, u64), Spot>,
    /// The call behind each run of a JAX module; `None` where it came before the trace began.
    pub by_run: HashMap<(NameId, u64), Option<Spot>>,
    /// The chunks of the hosts in which an event has a `step_num`.
    pub marked_chunks: Vec<usize>,
}

#[derive(Default)]
struct Found {
    producers: Vec<(Link, Spot)>,
    consumers: Vec<(Link, Spot)>,
    correlated: Vec<(u64, Spot)>,
    calls: Vec<(NameId, Spot)>,
    executions: Vec<Spot>,
    /// By run id: its module, and its earliest op.
    runs: HashMap<u64, (String, Spot)>,
    has_marks: bool,
}

impl Found {
    fn len(&self) -> usize {
        let Self { producers, consumers, correlated, calls, executions, runs, .. } = self;
        producers.len()
            + consumers.len()
            + correlated.len()
            + calls.len()
            + executions.len()
            + runs.len()
    }
}

/// JAX turns a function's name into its module's, so only letters and digits can be compared.
fn letters_and_digits(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

fn find(chunk: &Decoded, pickers: &Pickers, end_markers: &[bool]) -> Result<Found> {
    let (mut found, mut last_run) = (Found::default(), None);
    let (picks, runs, leads) =
        (pickers.all.on(chunk), pickers.run.on(chunk), pickers.leads.on(chunk));
    for (row, event) in chunk.events.iter().enumerate() {
        let Some(spot) = Spot::of(chunk, event).filter(|_| !end_markers[event.kind as usize])
        else {
            continue;
        };
        // Nearly all events are ops of a run whose first op is known.
        let RunStats { run_id, hlo_module } = runs.at(row)?;
        let is_known = last_run.is_some_and(|(id, module, first): (Stat, Stat, Spot)| {
            id.is_same_as(run_id) && module.is_same_as(hlo_module) && first <= spot
        });
        if is_known && leads.finds_none(event) {
            continue;
        }
        let stats = picks.at(row)?;
        found.has_marks |= !stats.step_num.is_absent();
        let useful = |link_type, id| {
            link(chunk, row, link_type, id)
                .filter(|link| link.0 != THREAD_POOL)
                .map(|link| (link, spot))
        };
        found.consumers.extend(useful(stats.consumer_type, stats.consumer));
        found.correlated.extend(chunk.bits(row, stats.correlation_id).map(|id| (id, spot)));
        if is_known {
            continue;
        }
        let run = (run_id, hlo_module, spot);
        if let Some((module, run_id)) =
            chunk.value(row, hlo_module).text().zip(chunk.bits(row, run_id))
        {
            last_run = Some(run);
            let first = &mut found
                .runs
                .entry(run_id)
                .or_insert_with(|| (letters_and_digits(module), spot))
                .1;
            *first = spot.min(*first);
            continue; // All that an op produces is its `end:` marker.
        }
        found.producers.extend(useful(stats.producer_type, stats.producer));
        match chunk.name(event).zip(chunk.kind(event).name) {
            Some((name, id)) if name.starts_with("PjitFunction(") => found.calls.push((id, spot)),
            Some((name, _)) if name.contains("LoadedExecutable::Execute") => {
                found.executions.push(spot)
            }
            _ => {}
        }
    }
    Ok(found)
}

pub fn by_line<T>(spots: impl IntoIterator<Item = (T, Spot)>) -> HashMap<usize, Enclosures<T>> {
    let spans = spots.into_iter().map(|(value, at)| (at.line, (at.start_ps, at.end_ps, value)));
    Enclosures::by_key(spans)
}

impl Profile {
    pub(super) fn launches(&self) -> Result<&Arc<Launches>> {
        self.launches.get(|| self.find_launches().map(Arc::new))
    }

    fn find_launches(&self) -> Result<Launches> {
        let trace = &self.trace;
        let pickers =
            Pickers { all: Picker::new(trace), run: Picker::new(trace), leads: Picker::new(trace) };
        let host_of = |spot: &Spot| self.host_of(spot.line);
        let (mut launches, mut all) = (Launches::default(), Found::default());
        let mut runs = HashMap::<_, (String, Spot)>::default();
        let lines = self.lines_with(&[Role::Host, Role::TpuModules]);
        let budget = trace.budget();
        let read = |chunk: Decoded| find(&chunk, &pickers, &self.end_markers[chunk.line.plane]);
        trace.map_chunks(&lines, read, |chunk, found| {
            let is_host = self.roles[trace.chunks[chunk].line] == Role::Host;
            launches.marked_chunks.extend((is_host && found.has_marks).then_some(chunk));
            budget.spend(found.len() * FINDING_BYTES)?;
            for (link, spot) in found.producers {
                launches.producers.entry((host_of(&spot), link)).or_insert(spot);
            }
            launches.by_correlation.extend(
                found.correlated.into_iter().map(|(id, spot)| ((host_of(&spot), id), spot)),
            );
            for (run_id, (module, spot)) in found.runs {
                let first = &mut runs.entry((host_of(&spot), run_id)).or_insert((module, spot)).1;
                *first = spot.min(*first);
            }
            budget.extend(&mut all.consumers, found.consumers)?;
            budget.extend(&mut all.calls, found.calls)?;
            budget.extend(&mut all.executions, found.executions)
        })?;
        launches.consumers = by_line(all.consumers);

        // A module's k-th run belongs to the k-th call that executed something.
        let calls = by_line(all.calls);
        let mut modules = HashMap::<_, (Vec<Spot>, Vec<(Spot, u64)>)>::default();
        for spot in all.executions {
            let call = || calls.get(&spot.line)?.around(spot.start_ps, spot.end_ps).next();
            let Some(&(start_ps, end_ps, name)) = call() else { continue };
            let module = trace.names.events.name(name).replacen("PjitFunction", "jit", 1);
            let key = (host_of(&spot), letters_and_digits(&module));
            modules.entry(key).or_default().0.push(Spot { start_ps, end_ps, ..spot });
        }
        for ((host, run_id), (module, first)) in runs {
            modules.entry((host, module)).and_modify(|(_, runs)| runs.push((first, run_id)));
        }
        for ((host, _), (mut calls, mut runs)) in modules {
            calls.sort_unstable();
            calls.dedup();
            runs.sort_unstable();
            let surplus = std::iter::repeat_n(None, runs.len().saturating_sub(calls.len()));
            let calls = surplus.chain(calls.into_iter().map(Some));
            launches.by_run.extend(runs.into_iter().map(|(_, run_id)| (host, run_id)).zip(calls));
        }
        Ok(launches)
    }
}
