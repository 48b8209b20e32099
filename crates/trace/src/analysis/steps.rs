//! Steps: from a device's `Steps` line, else from host events that have a `step_num`.

use tfmsg_table::ColumnType::{Int64, String};
use tfmsg_table::{Cell, Table};
use tfmsg_wire::{Result, interrupt};

use super::Role;
use crate::dictionary::NameId;
use crate::filter::{Filter, Selection};
use crate::model::Trace;
use crate::scan::Decoded;
use crate::stat::Wanted;

const NO_STEPS: &str = "the trace has no steps: no device has a Steps line, and no host event a \
    step_num (jax.profiler.StepTraceAnnotation adds one); `top` shows where its time went";

/// Roughly what a step takes in the tables and the lookups that are made of it.
const STEP_BYTES: usize = 256;

pub struct Step {
    pub line: usize,
    pub number: i64,
    pub name: Option<NameId>,
    pub group_id: Option<i64>,
    pub start_ps: i64,
    pub end_ps: i64,
}

/// A device names a step `7` or `train 7`.
fn number_in(name: &str) -> Option<i64> {
    name.rsplit(' ').next()?.parse().ok()
}

impl Trace {
    pub(super) fn all_steps(&self) -> Result<&[Step]> {
        if let Some(steps) = self.steps.get() {
            return Ok(steps);
        }
        let mut lines = self.device_or_host_lines(&[Role::DeviceSteps]);
        let is_on_device =
            lines.first().is_some_and(|line| self.role(&self.lines[*line]) != Role::Host);
        if !is_on_device && Wanted::new(self, ["step_num"]).is_absent() {
            lines.clear();
        }
        let wanted = Wanted::new(self, ["step_num", "group_id"]);
        let find = |(): &mut (), chunk: Decoded| {
            let mut steps = Vec::new();
            for (row, event) in chunk.events.iter().enumerate() {
                let found: [_; 2] = chunk.picked(row, &wanted)?;
                if found[0].is_absent() && !is_on_device {
                    continue;
                }
                let [step_num, group_id] = found.map(|found| chunk.value(row, found));
                let on_device = || {
                    let position = chunk.event_id(row)
                        - self.chunks[chunk.line.chunks.start].first_event_id as i64;
                    chunk.name(event).and_then(number_in).or(group_id.int64()).unwrap_or(position)
                };
                let number = step_num
                    .int64()
                    .or_else(|| step_num.text()?.parse().ok())
                    .or_else(|| is_on_device.then(on_device));
                if let Some((number, start_ps)) = number.zip(event.start_ps()) {
                    let (line, name) = (chunk.chunk.line, chunk.kind(event).name);
                    steps.push(Step {
                        line,
                        number,
                        name,
                        group_id: group_id.int64(),
                        start_ps,
                        end_ps: start_ps + event.duration_ps,
                    });
                }
            }
            Ok(steps)
        };
        let (mut steps, budget) = (Vec::new(), self.budget());
        self.scan(
            &lines,
            || (),
            find,
            |_, found| {
                budget.spend(found.len() * STEP_BYTES)?;
                budget.extend(&mut steps, found)
            },
        )?;
        let order = |step: &Step| (self.lines[step.line].plane, step.start_ps);
        interrupt::sort_by(&mut steps, |a, b| order(a).cmp(&order(b)));
        Ok(self.steps.get_or_init(|| steps))
    }

    /// A step's window runs from its earliest start to its latest end, on any plane.
    pub(crate) fn narrow_to_step(&self, selection: &mut Selection, number: i64) -> Result<()> {
        let steps = self.all_steps()?;
        let spans = steps
            .iter()
            .filter(|step| step.number == number)
            .map(|step| (step.start_ps, step.end_ps));
        let step_window = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (from, until) = selection.window.unwrap_or((i64::MIN, i64::MAX));
        let window = step_window
            .map(|(start, end)| (start.max(from), end.min(until)))
            .filter(|(start, end)| start <= end);
        selection.window = window.or(Some((i64::MIN, i64::MIN)));
        let numbers = || steps.iter().map(|step| step.number);
        match (step_window, numbers().min().zip(numbers().max())) {
            (Some(_), _) => {}
            (None, Some((first, last))) => selection
                .notes
                .push(format!("there is no step {number}; the steps run from {first} to {last}")),
            (None, None) => selection.notes.push(NO_STEPS.into()),
        }
        Ok(())
    }

    pub(super) fn note_if_no_steps(&self) -> Result<Option<std::string::String>> {
        Ok(self.all_steps()?.is_empty().then(|| NO_STEPS.into()))
    }

    pub fn steps(&self, filter: &Filter) -> Result<Table> {
        let selection = self.select(&Filter { step: None, ..filter.clone() })?;
        let is_chosen = |step: &&Step| {
            selection.lines.binary_search(&step.line).is_ok()
                && filter.step.is_none_or(|number| number == step.number)
                && selection
                    .names
                    .as_ref()
                    .is_none_or(|names| step.name.is_some_and(|id| names[id as usize]))
                && selection.overlaps(Some(step.start_ps), step.end_ps - step.start_ps)
        };
        let rows = self.all_steps()?.iter().filter(is_chosen).map(|step| {
            let name = Cell::from(step.name.map(|id| self.names.events.name(id)));
            let own = [
                step.number.into(),
                name,
                step.start_ps.into(),
                (step.end_ps - step.start_ps).into(),
            ];
            self.host_and_plane(self.plane_of(&self.lines[step.line])).into_iter().chain(own)
        });
        let columns = [
            ("host", String),
            ("plane", String),
            ("step", Int64),
            ("name", String),
            ("start_ps", Int64),
            ("duration_ps", Int64),
        ];
        let notes = self.note_if_no_steps()?.map_or(self.select(filter)?.notes, |note| vec![note]);
        Ok(Table::from_rows(&columns, rows)?.with_notes(notes))
    }
}
