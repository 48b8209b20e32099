//! `diff`: each op's self time in two traces.

use std::collections::BTreeMap;

use tfmsg_table::ColumnType::{Float64, Int64, String};
use tfmsg_table::{Cell, Table};
use tfmsg_wire::{Error, Result, interrupt};

use crate::filter::Filter;
use crate::model::Trace;
use crate::tally::sum_cell;

impl Trace {
    /// What a sum over the chosen steps is divided by to give the mean.
    fn step_count(&self, filter: &Filter, side: &str) -> Result<i128> {
        let selection = self.select(&Filter { name: None, step: None, ..filter.clone() })?;
        let chosen = self.all_steps()?.iter().filter(|step| {
            filter.step.is_none_or(|number| number == step.number)
                && selection.overlaps(Some(step.start_ps), step.end_ps - step.start_ps)
        });
        match chosen.map(|step| step.number).collect::<foldhash::HashSet<_>>().len() {
            0 => Err(self.in_only_file(Error::usage(format!(
                "the trace {side} has no steps to compare; `top` shows where its time went"
            )))),
            count => Ok(count as i128),
        }
    }

    /// With `per_step`, each time is the mean over the steps, of the ops placed in one.
    pub fn diff(
        &self,
        after: &Self,
        filter: &Filter,
        limit: Option<usize>,
        per_step: bool,
    ) -> Result<Table> {
        let (mut times, mut notes) = (BTreeMap::<_, [Option<i128>; 2]>::new(), Vec::new());
        let mut pace = interrupt::Pace::default();
        for (side, (trace, label)) in [(self, "before"), (after, "after")].into_iter().enumerate() {
            let steps = if per_step { trace.step_count(filter, label)? } else { 1 };
            let (sums, own_notes) = trace.op_sums(filter, per_step)?;
            notes.extend(own_notes.iter().map(|note| format!("{label}: {note}")));
            let placed =
                sums.into_iter().filter(|sum| !per_step || sum.step != Cell::Null).collect();
            // Program ids differ from run to run.
            for sum in
                super::op_sums::combined(placed, |sum| [sum.name.clone(), sum.module.clone()])
            {
                pace.step();
                times.entry((sum.name, sum.module)).or_default()[side] =
                    Some((sum.tally.self_ps + steps / 2) / steps);
            }
        }
        let change = |[before, after]: [Option<i128>; 2]| after.unwrap_or(0) - before.unwrap_or(0);
        let mut times: Vec<_> = times.into_iter().collect();
        interrupt::sort_by(&mut times, |a, b| change(b.1).abs().cmp(&change(a.1).abs()));
        times.truncate(limit.unwrap_or(usize::MAX));
        let row = |((name, module), sides): (_, [Option<i128>; 2])| {
            let ratio = match sides {
                [Some(before), Some(after)] if before == after => Some(1.0),
                [Some(before @ 1..), Some(after)] => Some(after as f64 / before as f64),
                _ => None,
            };
            let [before, after] =
                sides.map(|side| side.map_or(Ok(Cell::Null), |sum| sum_cell(sum, "self_ps")));
            Ok([name, module, before?, after?, sum_cell(change(sides), "change_ps")?, ratio.into()])
        };
        let columns = [
            ("name", String),
            ("module", String),
            ("before_ps", Int64),
            ("after_ps", Int64),
            ("change_ps", Int64),
            ("ratio", Float64),
        ];
        Ok(Table::from_rows(&columns, times.into_iter().map(row).collect::<Result<Vec<_>>>()?)?
            .with_notes(notes))
    }
}
