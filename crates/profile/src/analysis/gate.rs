//! `gate`: the figures by which two traces are compared as a whole, in a row for each.

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_wire::Result;

use super::step_times;
use crate::query::Query;

row! {
    struct Row {
        /// The mean step, with the time between steps and the ops of no step spread over them.
        step_ps: Option<f64>,
        /// The standard deviation of the steps.
        step_spread_ps: Option<f64>,
        /// The chosen ops' self time: with `per_step` its mean, and its standard deviation.
        ops_ps: Option<f64>,
        ops_spread_ps: Option<f64>,
        /// The changes from the first row. A time that is absent counts as 0.
        step_percent: f64,
        ops_percent: f64,
        /// Why the trace may look faster than it was.
        shortcomings: Vec<EcoString>,
    }
}

fn deviation(values: &[f64]) -> Option<f64> {
    let count = Some(values.len() as f64).filter(|count| *count > 0.0)?;
    let mean = values.iter().sum::<f64>() / count;
    Some((values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// A device's steps can have gaps between them, which a clock counts too.
fn between_steps_ps(query: Query) -> Result<f64> {
    let windows = super::steps::chosen(query)?;
    let gaps = windows.chunk_by(|a, b| a.plane == b.plane).map(|own| {
        let mut reached_ps = own[0].start_ps;
        own.iter().fold(0.0, |sum, window| {
            let gap_ps = window.start_ps.saturating_sub(reached_ps).max(0);
            reached_ps = reached_ps.max(window.end_ps);
            sum + gap_ps as f64
        })
    });
    // The slowest device, whose steps are the ones that count, has the least.
    Ok(gaps.reduce(f64::min).filter(|_| query.filter.step.is_none()).unwrap_or(0.0))
}

fn row(query: Query, before: Option<&Row>) -> Result<Row> {
    let steps = query.of_steps(step_times::rows)?;
    let (count, per_step) = (steps.len() as f64, query.flag("per_step") && !steps.is_empty());
    let times: Vec<_> = steps.iter().map(|step| step.duration_ps as f64).collect();
    let mut unplaced_ps = HashMap::<_, f64>::default();
    if !steps.is_empty() {
        let all = query.of_steps(|query| query.op_sums(true))?;
        for sum in all.iter().filter(|sum| sum.placed.step.is_none() && sum.op.origin.is_work()) {
            *unplaced_ps.entry(sum.plane).or_default() += sum.tally.self_ps as f64;
        }
    }
    let outside_ps =
        query.of_steps(between_steps_ps)? + unplaced_ps.into_values().fold(0.0, f64::max);
    let (ops, mut by_step) =
        (query.op_sums(per_step)?, std::collections::BTreeMap::<_, f64>::new());
    ops.iter()
        .for_each(|sum| *by_step.entry(sum.placed.step).or_default() += sum.tally.self_ps as f64);
    let ops_ps = by_step.values().sum::<f64>() / if per_step { count } else { 1.0 };
    by_step.remove(&None);
    let mut ops_times: Vec<_> = by_step.into_values().collect();
    ops_times.resize(ops_times.len().max(steps.len()), 0.0);
    let step_ps = (count > 0.0).then(|| (times.iter().sum::<f64>() + outside_ps) / count);
    let ops_ps = (!ops.is_empty()).then_some(ops_ps);
    Ok(Row {
        step_ps,
        step_spread_ps: deviation(&times),
        ops_ps,
        ops_spread_ps: deviation(&ops_times).filter(|_| per_step),
        step_percent: before.map_or(0.0, |before| percent(before.step_ps, step_ps)),
        ops_percent: before.map_or(0.0, |before| percent(before.ops_ps, ops_ps)),
        shortcomings: query.profile.shortcomings(false).into_iter().map(EcoString::from).collect(),
    })
}

fn percent(before: Option<f64>, after: Option<f64>) -> f64 {
    let (before, after) = (before.unwrap_or(0.0), after.unwrap_or(0.0));
    if before == after { 0.0 } else { 100.0 * (after - before) / before }
}

pub fn table(query: Query) -> Result<Table> {
    let before = row(query, None)?;
    let after = query.of_other("other")?.labelled("after", |query| row(query, Some(&before)))?;
    query.table([before, after])
}
