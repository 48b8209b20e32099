//! `ops` and `placement`: the ops' sums as tables.

use tfmsg_table::{Cell, ColumnType, Table};
use tfmsg_wire::{Result, interrupt};

use super::op_sums::{OpSum, combined};
use crate::filter::Filter;
use crate::model::Trace;
use crate::tally::{Tally, sum_cell};

fn share(tally: &Tally, total_ps: i128) -> Cell<'static> {
    Cell::Float(if total_ps == 0 { 0.0 } else { tally.self_ps as f64 / total_ps as f64 })
}

impl Trace {
    pub fn ops(&self, filter: &Filter, limit: Option<usize>, per_step: bool) -> Result<Table> {
        use ColumnType::{Float64, Int64, String, Uint64};
        let (sums, notes) = self.op_sums(filter, per_step)?;
        let mut sums = combined(sums, |sum| {
            [&sum.step, &sum.program_id, &sum.module, &sum.name].map(Cell::clone)
        });
        interrupt::sort_by(&mut sums, |a, b| {
            a.step.cmp(&b.step).then(b.tally.self_ps.cmp(&a.tally.self_ps))
        });
        let total_ps = sums.iter().map(|sum| sum.tally.self_ps).sum();
        let row = |OpSum {
                       name,
                       module,
                       program_id,
                       category,
                       flops,
                       bytes_accessed,
                       step,
                       tally,
                       ..
                   }| {
            let [count, total, own] =
                [(tally.count, "count"), (tally.total_ps, "total_ps"), (tally.self_ps, "self_ps")]
                    .map(|(sum, column)| {
                        sum_cell(sum, column).map_err(|error| self.in_only_file(error))
                    });
            Ok([
                name,
                module,
                program_id,
                category,
                count?,
                total?,
                own?,
                share(&tally, total_ps),
                flops,
                bytes_accessed,
                step,
            ])
        };
        let rows = sums
            .into_iter()
            .take(limit.unwrap_or(usize::MAX))
            .map(row)
            .collect::<Result<Vec<_>>>()?;
        let columns = [
            ("name", String),
            ("module", String),
            ("program_id", Uint64),
            ("category", String),
            ("count", Int64),
            ("total_ps", Int64),
            ("self_ps", Int64),
            ("share", Float64),
            ("flops", Int64),
            ("bytes_accessed", Int64),
            ("step", Int64),
        ];
        Ok(Table::from_rows(&columns[..10 + usize::from(per_step)], rows)?.with_notes(notes))
    }

    /// How many ops, and how much of their time, were put in a step in each way.
    pub fn placement(&self, filter: &Filter) -> Result<Table> {
        use ColumnType::{Float64, Int64, String};
        let (sums, notes) = self.op_sums(filter, true)?;
        let mut sums = combined(sums, |sum| sum.method.clone());
        sums.sort_by(|a, b| b.tally.self_ps.cmp(&a.tally.self_ps).then(a.method.cmp(&b.method)));
        let total_ps = sums.iter().map(|sum| sum.tally.self_ps).sum();
        let row = |OpSum { method, tally, .. }| {
            Ok([
                method,
                sum_cell(tally.count, "count")?,
                sum_cell(tally.self_ps, "self_ps")?,
                share(&tally, total_ps),
            ])
        };
        let rows = sums.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        Ok(Table::from_rows(
            &[("method", String), ("count", Int64), ("self_ps", Int64), ("share", Float64)],
            rows,
        )?
        .with_notes(notes))
    }
}
