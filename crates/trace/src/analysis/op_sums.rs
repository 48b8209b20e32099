//! The scan behind `ops`, `placement` and `diff`: time by op, summed over devices.

use foldhash::HashMap;
use indexmap::IndexMap;
use tfmsg_table::Cell;
use tfmsg_wire::memory::Budget;
use tfmsg_wire::{Result, interrupt};

use super::Role;
use super::launches::Spot;
use super::op_events::{Identity, Op, OpEvent, OpReader};
use super::overruns::{LooseEnd, Markers};
use super::placement::{Placed, Placer, UNPLACED};
use crate::filter::{Filter, Selection, matcher, unmatched};
use crate::model::Trace;
use crate::scan::Decoded;
use crate::tally::{GroupId, Groups, KnownGroups, NO_GROUP, Spans, Tally};

const NO_OPS: &str = "the trace has no ops: no device ran one, and no host event is an XLA or a \
    TensorFlow op; `top` shows where its time went";

/// One op, or with steps one op in one step that was placed in one way.
pub struct OpSum {
    pub name: Cell<'static>,
    pub module: Cell<'static>,
    pub program_id: Cell<'static>,
    pub category: Cell<'static>,
    pub flops: Cell<'static>,
    pub bytes_accessed: Cell<'static>,
    pub step: Cell<'static>,
    pub method: Cell<'static>,
    pub tally: Tally,
}

#[derive(Default)]
struct Worker {
    known: KnownGroups,
    /// By kind of event on `recent_plane`: the group of the last op, which the next mostly shares.
    recent: Vec<Option<(Identity, Option<Placed>, GroupId)>>,
    recent_plane: Option<usize>,
    markers: Markers,
}

struct OpScan<'a> {
    reader: OpReader,
    selection: &'a Selection,
    placer: Option<Placer<'a>>,
    groups: Groups,
    budget: Budget,
}

impl OpScan<'_> {
    #[inline(never)]
    fn group(&self, worker: &mut Worker, op: &Op, kind: u32, placed: Option<Placed>) -> GroupId {
        let (step, method) = placed.unzip();
        let key: Vec<_> =
            op.description().into_iter().chain([step.flatten().into(), method.into()]).collect();
        let group = self.groups.id(&mut worker.known, &key);
        if op.identity().iter().all(|found| found.is_comparable()) {
            worker.recent[kind as usize] = Some((op.identity(), placed, group));
        }
        group
    }

    fn choose(&self, worker: &mut Worker, chunk: &Decoded, spans: &mut Spans) -> Result<()> {
        let (role, line) = (chunk.trace.role(chunk.line), chunk.chunk.line);
        // A marker can lie on a line that the filter leaves out.
        let is_chosen_line = self.selection.lines.binary_search(&line).is_ok();
        if worker.recent_plane.replace(chunk.line.plane) != Some(chunk.line.plane) {
            worker.recent = vec![None; chunk.plane.kinds.len()];
        }
        let kept_bytes = worker.markers.size_bytes();
        for (row, event) in chunk.events.iter().enumerate() {
            let spot = event.start_ps().map(|start_ps| Spot {
                start_ps,
                end_ps: start_ps + event.duration_ps,
                line,
            });
            let loose = |link, is_marker, group| {
                spot.map(|Spot { start_ps, end_ps, .. }| LooseEnd {
                    link: (chunk.plane.host, link),
                    start_ps,
                    is_marker,
                    end_ps,
                    line,
                    group,
                })
            };
            let op = match self.reader.read(role, chunk, row)? {
                OpEvent::Op(op) => op,
                OpEvent::End(link) => {
                    loose(link, true, NO_GROUP)
                        .into_iter()
                        .for_each(|marker| worker.markers.meet(marker));
                    continue;
                }
                OpEvent::Other => continue,
            };
            if let Some(spot) = spot.filter(|_| role == Role::Host) {
                worker.markers.note_op(chunk.index, spot.start_ps);
            }
            let mut group = NO_GROUP;
            if is_chosen_line && self.selection.overlaps(event.start_ps(), event.duration_ps) {
                let placed = self
                    .placer
                    .as_ref()
                    .map(|placer| spot.map_or((None, UNPLACED), |spot| placer.place(&op, spot)));
                group = match worker.recent[event.kind as usize] {
                    Some((identity, place, group))
                        if identity == op.identity() && place == placed =>
                    {
                        group
                    }
                    _ => self.group(worker, &op, event.kind, placed),
                };
            }
            op.end_link()
                .and_then(|link| loose(link, false, group))
                .into_iter()
                .for_each(|op| worker.markers.meet(op));
            let (start_ps, duration_ps) = match op.device_span()?.filter(|_| spot.is_some()) {
                Some((start_ps, duration_ps)) => (Some(start_ps), duration_ps),
                // Kernels on one stream can overlap, but none is a part of another.
                None => (event.start_ps().filter(|_| role != Role::GpuStream), event.duration_ps),
            };
            spans.add(group, start_ps, duration_ps, event.occurrences());
        }
        self.budget.spend(worker.markers.size_bytes().saturating_sub(kept_bytes))
    }
}

fn text<'a>(cell: &'a Cell) -> Option<&'a str> {
    if let Cell::Text(text) = cell { Some(text) } else { None }
}

impl OpSum {
    fn identity(&self) -> [&Cell<'static>; 6] {
        [
            &self.name,
            &self.module,
            &self.program_id,
            &self.category,
            &self.flops,
            &self.bytes_accessed,
        ]
    }

    /// A loop's marker comes when its body has run, and the body's ops have that time already.
    fn is_control_flow(&self) -> bool {
        let stem = text(&self.name).and_then(|name| name.split('.').next());
        matches!(text(&self.category).or(stem), Some("while" | "conditional" | "cond" | "call"))
    }
}

/// Adds up the sums that have the same key.
pub fn combined<K: Eq + std::hash::Hash>(
    sums: Vec<OpSum>,
    key: impl Fn(&OpSum) -> K,
) -> Vec<OpSum> {
    let mut combined = IndexMap::<K, OpSum, foldhash::fast::RandomState>::default();
    let mut pace = interrupt::Pace::default();
    for sum in sums {
        pace.step();
        combined
            .entry(key(&sum))
            .and_modify(|earlier| earlier.tally.absorb(sum.tally))
            .or_insert(sum);
    }
    combined.into_values().collect()
}

impl Trace {
    /// The sums, in an order that no thread's timing affects, and notes for the caller.
    pub(super) fn op_sums(
        &self,
        filter: &Filter,
        per_step: bool,
    ) -> Result<(Vec<OpSum>, Vec<String>)> {
        let selection = self.select(&Filter { name: None, ..filter.clone() })?;
        let op_lines = self.device_or_host_lines(&[Role::TpuOps, Role::GpuStream]);
        let is_read = |line: &usize| {
            self.role(&self.lines[*line]) == Role::Host
                || selection.lines.binary_search(line).is_ok()
        };
        let lines: Vec<_> = op_lines.into_iter().filter(is_read).collect();
        let placer = (per_step || filter.step.is_some()).then(|| Placer::new(self)).transpose()?;
        let scan = OpScan {
            reader: OpReader::new(self),
            selection: &selection,
            placer,
            groups: Groups::default(),
            budget: self.budget(),
        };
        let (tallies, workers) = self.tally(&lines, Worker::default, |worker, chunk, spans| {
            scan.choose(worker, chunk, spans)
        })?;
        let mut pace = interrupt::Pace::default();
        let sum = |(key, tally): (Vec<Cell<'static>>, Tally)| {
            pace.step();
            let mut key = key.into_iter();
            let [name, module, program_id, category, flops, bytes_accessed, step, method] =
                std::array::from_fn(|_| key.next().unwrap_or(Cell::Null));
            OpSum { name, module, program_id, category, flops, bytes_accessed, step, method, tally }
        };
        let mut sums: Vec<_> = scan.groups.into_keys().zip(tallies).map(sum).collect();
        self.complete_from_hlo(&mut sums)?;
        // Freeing what a worker knows of many ops is long work too.
        let workers = workers.into_iter().inspect(|_| interrupt::checkpoint(0));
        let seen = workers.map(|worker| worker.markers).collect();
        interrupt::checkpoint(0);
        for (group, (total_ps, self_ps)) in
            self.overruns(seen, |group| !sums[group as usize].is_control_flow())?
        {
            sums[group as usize].tally.total_ps += total_ps;
            sums[group as usize].tally.self_ps += self_ps;
        }
        interrupt::sort_by(&mut sums, |a, b| a.identity().cmp(&b.identity()));

        let mut notes = selection.notes;
        let is_narrowed = selection.window.is_some() || selection.lines.len() < self.lines.len();
        if sums.is_empty() && notes.is_empty() {
            notes.push(
                if is_narrowed {
                    "no op is within the filters; `top` shows the events that are"
                } else {
                    NO_OPS
                }
                .to_owned(),
            );
        } else if let Some(globs) = filter.name.as_ref().filter(|_| !sums.is_empty()) {
            let matches = matcher(globs);
            let is_chosen = |sum: &OpSum| text(&sum.name).is_some_and(&matches);
            if !sums.iter().any(is_chosen) {
                notes.push(unmatched("op", globs, sums.iter().filter_map(|sum| text(&sum.name))));
            }
            sums.retain(is_chosen);
        }
        notes.extend(if per_step && filter.step.is_none() {
            self.note_if_no_steps()?
        } else {
            None
        });
        notes.extend(filter.step.and_then(|step| note_on_other_steps(&sums, step)));
        if !per_step {
            sums.iter_mut().for_each(|sum| sum.step = Cell::Null);
        }
        Ok((sums, notes))
    }

    /// Fills in the modules and the categories that the events lack.
    fn complete_from_hlo(&self, sums: &mut [OpSum]) -> Result<()> {
        let is_incomplete = |sum: &OpSum| sum.module == Cell::Null || sum.category == Cell::Null;
        if !sums.iter().any(|sum| sum.program_id != Cell::Null && is_incomplete(sum)) {
            return Ok(());
        }
        let (programs, mut by_id, mut categories) =
            (self.programs()?, HashMap::<_, Vec<_>>::default(), HashMap::default());
        programs.iter().enumerate().for_each(|(index, program)| {
            by_id.entry(Cell::Uint(program.id)).or_default().push(index)
        });
        for sum in sums {
            // Two hosts can give one id to different modules.
            let is_its = |index: &&usize| {
                text(&sum.module).is_none_or(|module| module == programs[**index].module)
            };
            let Some(&index) =
                by_id.get(&sum.program_id).and_then(|found| found.iter().find(is_its))
            else {
                continue;
            };
            sum.module = Cell::Text(programs[index].module.clone().into());
            if sum.category == Cell::Null {
                let known = match categories.entry(index) {
                    std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                    std::collections::hash_map::Entry::Vacant(slot) => {
                        slot.insert(programs[index].categories(self.limits)?)
                    }
                };
                sum.category = Cell::from(
                    text(&sum.name).and_then(|name| known.get(name)).map(String::as_str),
                )
                .to_static();
            }
        }
        Ok(())
    }
}

/// The `step` filter is a window of time, and with asynchronous dispatch other steps' ops fill it.
fn note_on_other_steps(sums: &[OpSum], step: i64) -> Option<String> {
    let time_ps = |sums: &mut dyn Iterator<Item = &OpSum>| {
        sums.map(|sum| sum.tally.self_ps as f64).sum::<f64>()
    };
    let others =
        time_ps(&mut sums.iter().filter(|sum| matches!(sum.step, Cell::Int(own) if own != step)));
    let percent = 100.0 * others / time_ps(&mut sums.iter());
    (percent > 5.0).then(|| {
        format!(
            "{percent:.0}% of the op time in step {step}'s window was launched by other steps; \
             per_step=True (--per-step) goes by launch"
        )
    })
}
