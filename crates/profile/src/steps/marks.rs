//! The events that mark steps: on a device's `Steps` line, else on a host with a `step_num`.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use tfmsg_trace::{Decoded, NameId, Picker, Plane, named_stats};
use tfmsg_wire::{Result, interrupt};

use crate::profile::{Profile, Role};

const NO_STEPS: &str = "the trace has no steps; mark each with \
    jax.profiler.StepTraceAnnotation(\"train\", step_num=n), or \
    tf.profiler.experimental.Trace(\"train\", step_num=n, _r=1)";

/// Roughly what a mark takes in the tables and the lookups that are made of it.
const MARK_BYTES: usize = 256;

named_stats! { struct StepStats { step_num, group_id } }

pub struct Mark {
    pub line: usize,
    pub number: i64,
    /// The position of its step among [`Marks::numbers`].
    pub step: u32,
    pub name: Option<NameId>,
    pub group_id: Option<i64>,
    pub start_ps: i64,
    pub end_ps: i64,
}

pub struct Marks {
    /// By plane, and then by start.
    pub all: Vec<Mark>,
    pub is_on_device: bool,
    /// The hosts' marks, where `all` are the devices'.
    on_hosts: Vec<Mark>,
    /// Each step's number, in the order of time. A number that comes again is another step.
    pub numbers: Vec<i64>,
}

/// A device names a step `7` or `train 7`.
fn number_in(name: &str) -> Option<i64> {
    name.rsplit(' ').next()?.parse().ok()
}

/// Each mark, and whether it tells its number. A device's that does not has its row instead.
fn marks_in(
    chunk: &Decoded,
    stats: &Picker<StepStats>,
    end_markers: &[bool],
    is_on_device: bool,
) -> Result<Vec<(Mark, bool)>> {
    let (mut marks, picks) = (Vec::new(), stats.on(chunk));
    for (row, event) in chunk.events.iter().enumerate() {
        if !is_on_device && picks.finds_none(event) || end_markers[event.kind as usize] {
            continue;
        }
        let StepStats { step_num, group_id } = picks.at(row)?;
        let (step_num, group_id) = (chunk.value(row, step_num), chunk.value(row, group_id).int64());
        let on_device = || chunk.name(event).and_then(number_in).or(group_id);
        let told = step_num.int64().or_else(|| step_num.text()?.parse().ok());
        let told = told.or_else(|| is_on_device.then(on_device)?);
        if let Some(start_ps) = event.start_ps().filter(|_| told.is_some() || is_on_device) {
            let (line, name) = (chunk.chunk.line, chunk.kind(event).name);
            let (number, end_ps) = (told.unwrap_or(row as i64), start_ps + event.duration_ps);
            let mark = Mark { line, number, step: 0, name, group_id, start_ps, end_ps };
            marks.push((mark, told.is_some()));
        }
    }
    Ok(marks)
}

/// Whether `marks[at]` holds steps of another name, as an epoch's annotation does.
fn holds_steps(marks: &[Mark], at: usize) -> bool {
    let outer = &marks[at];
    let is_inner = |mark: &Mark| {
        mark.line == outer.line && mark.name != outer.name && mark.end_ps <= outer.end_ps
    };
    matches!(&marks[at + 1..], [a, b, ..] if is_inner(a) && is_inner(b) && a.number != b.number && a.end_ps <= b.start_ps)
}

impl Profile {
    /// By plane, and then by start.
    fn marks_on(&self, chunks: &[usize], is_on_device: bool) -> Result<Vec<Mark>> {
        let (trace, mut all) = (&self.trace, Vec::new());
        let (stats, budget) = (Picker::new(trace), trace.budget());
        let mut events_before = HashMap::<_, i64>::default();
        let keep = |chunk: usize, found: Vec<(Mark, bool)>| {
            budget.spend(found.len() * MARK_BYTES)?;
            let chunk = &trace.chunks[chunk];
            let before = events_before.entry(chunk.line).or_default();
            let numbered = found.into_iter().map(|(mark, is_told)| Mark {
                number: mark.number + if is_told { 0 } else { *before },
                ..mark
            });
            budget.extend(&mut all, numbered.collect())?;
            *before += i64::from(chunk.num_events().unwrap_or(0));
            Ok(())
        };
        let read = |(): &mut (), chunk: Decoded| {
            marks_in(&chunk, &stats, &self.end_markers[chunk.line.plane], is_on_device)
        };
        trace.scan_chunks(chunks, || (), read, keep)?;
        let order =
            |mark: &Mark| (trace.lines[mark.line].plane, mark.start_ps, Reverse(mark.end_ps));
        interrupt::sort_by(&mut all, |a, b| order(a).cmp(&order(b)));
        let is_outer: Vec<_> =
            (0..all.len()).map(|at| !is_on_device && holds_steps(&all, at)).collect();
        Ok(all
            .into_iter()
            .zip(is_outer)
            .filter_map(|(mark, is_outer)| (!is_outer).then_some(mark))
            .collect())
    }

    /// Sets each mark's `step` to how often its number has come before on its plane. Marks of one
    /// number are one step while they overlap, or follow each other under different names.
    fn count_repeats(&self, marks: &mut [Mark]) {
        for marks in marks
            .chunk_by_mut(|a, b| self.trace.lines[a.line].plane == self.trace.lines[b.line].plane)
        {
            let (mut latest, mut last_number) =
                (HashMap::<_, (u32, Option<NameId>, i64)>::default(), None);
            for mark in marks {
                let follows = last_number.replace(mark.number) == Some(mark.number);
                let first = (0, mark.name, mark.end_ps);
                let known = latest.entry(mark.number).and_modify(|(repeat, name, end_ps)| {
                    if mark.start_ps >= *end_ps && (!follows || mark.name == *name) {
                        (*repeat, *name) = (*repeat + 1, mark.name);
                    }
                    *end_ps = mark.end_ps.max(*end_ps);
                });
                mark.step = known.or_insert(first).0;
            }
        }
    }

    pub(crate) fn marks(&self) -> Result<&Marks> {
        self.marks.get(|| {
            let has_numbers = |plane: &Plane| {
                plane.header.stat_metadata.iter().any(|(_, stat)| stat.name == "step_num")
            };
            let is_host =
                |plane: &&Plane| plane.lines.clone().any(|at| self.roles[at] == Role::Host);
            let host_chunks = match self.trace.planes.iter().filter(is_host).any(has_numbers) {
                true => &self.launches()?.marked_chunks[..],
                false => &[],
            };
            let device_lines = self.lines_with(&[Role::DeviceSteps]);
            let mut all = self.marks_on(&self.trace.chunks_of(&device_lines), true)?;
            let mut on_hosts = self.marks_on(host_chunks, false)?;
            let is_on_device = !device_lines.is_empty();
            if !is_on_device {
                std::mem::swap(&mut all, &mut on_hosts);
            }
            self.count_repeats(&mut all);
            self.count_repeats(&mut on_hosts);
            let mut by_time: Vec<_> =
                all.iter().map(|mark| (mark.start_ps, mark.number, mark.step)).collect();
            interrupt::sort_by(&mut by_time, Ord::cmp);
            let steps: IndexSet<_, RandomState> =
                by_time.into_iter().map(|(_, number, repeat)| (number, repeat)).collect();
            for mark in all.iter_mut().chain(&mut on_hosts) {
                mark.step = steps
                    .get_index_of(&(mark.number, mark.step))
                    .map_or(u32::MAX, |step| step as u32);
            }
            Ok(Marks {
                all,
                is_on_device,
                on_hosts,
                numbers: steps.iter().map(|step| step.0).collect(),
            })
        })
    }

    pub(crate) fn note_if_no_steps(&self) -> Result<Option<String>> {
        Ok(self.marks()?.all.is_empty().then(|| NO_STEPS.into()))
    }
}

impl Marks {
    /// The hosts' marks.
    pub fn annotations(&self) -> &[Mark] {
        if self.is_on_device { &self.on_hosts } else { &self.all }
    }

    pub fn note_if_absent(&self, number: i64) -> Option<String> {
        match self.numbers.iter().min().zip(self.numbers.iter().max()) {
            _ if self.numbers.contains(&number) => None,
            Some((first, last)) => {
                Some(format!("there is no step {number}; the steps run from {first} to {last}"))
            }
            None => Some(NO_STEPS.into()),
        }
    }
}
