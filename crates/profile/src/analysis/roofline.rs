//! `roofline`: how near each op came to its device's peaks, and which of them bounds it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_wire::{Result, interrupt};

use crate::ops::{OpSum, Work};
use crate::peaks::Peaks;
use crate::query::Query;
use crate::{Profile, cost};

const NO_COUNTS: &str = "no op has flops or bytes: the trace has neither a TPU's counts nor the \
    HLO of its ops, which only XLA records";

row! {
    struct Row {
        name: Option<EcoString>,
        program_id: Option<u64>,
        executions: i128,
        total_ps: i128,
        flops: Option<i64>,
        bytes_accessed: Option<i64>,
        intensity: Option<f64>,
        flops_utilization: Option<f64>,
        bandwidth_utilization: Option<f64>,
        bound_by: Option<EcoString>,
        flops_per_second: Option<f64>,
        bytes_per_second: Option<f64>,
        peak_flops: Option<f64>,
        peak_bandwidth: Option<f64>,
        module: Option<EcoString>,
        category: Option<EcoString>,
        scope: Option<EcoString>,
    }
}

/// The flops and the bytes of one execution.
type Counts = (Option<i64>, Option<i64>);

/// `None` for an op that has neither stats of them nor HLO.
fn counts(profile: &Profile, OpSum { op, plane, .. }: &OpSum) -> Result<Option<Counts>> {
    if op.flops.is_some() {
        // A TPU says 0 of a custom call, such as a Pallas kernel, that came with no estimate.
        let is_custom =
            [&op.opcode, &op.category].iter().any(|one| one.as_deref() == Some("custom-call"));
        let known = |count: Option<i64>| count.filter(|count| *count >= i64::from(is_custom));
        return Ok(Some((known(op.flops), known(op.bytes_accessed))));
    }
    let (host, module) = (profile.trace.planes[*plane].host, op.module.as_deref());
    let Some(Some(program)) =
        op.program_id.map(|id| profile.program(host, id, module)).transpose()?
    else {
        return Ok(None);
    };
    let Some(hlo) = program.readable_hlo()? else {
        return Ok(program.has_hlo().then_some((None, None)));
    };
    let instruction = op.name.as_deref().and_then(|name| hlo.instruction(name));
    Ok(instruction.map(|found| (cost::flops(hlo, found), cost::bytes(hlo, found))))
}

/// Where an op ran on devices that differ, each one's peak weighs as its time does.
fn mean_peak(sums: &[&OpSum], of_plane: impl Fn(usize) -> Option<f64>) -> Option<f64> {
    let (first, mut excess, mut time) = (of_plane(sums[0].plane)?, 0.0, 0.0);
    for sum in sums {
        let weight = sum.tally.total_ps.max(1) as f64;
        (excess, time) = (excess + (of_plane(sum.plane)? - first) * weight, time + weight);
    }
    Some(first + excess / time)
}

fn row(sums: &[&OpSum], (flops, bytes): Counts, peaks: &[Peaks]) -> Row {
    // An execution may launch several kernels, so the costliest one's launches count.
    let mut kernels = BTreeMap::<_, (i128, i128)>::new();
    for OpSum { op, tally, .. } in sums {
        let kernel = kernels.entry((&op.kernel, op.work)).or_default();
        *kernel = (kernel.0 + tally.total_ps, kernel.1 + tally.count);
    }
    let total_ps: i128 = kernels.values().map(|kernel| kernel.0).sum();
    let costliest = kernels.into_iter().max_by_key(|(_, kernel)| *kernel);
    let (work, executions) = costliest.map(|(key, kernel)| (key.1, kernel.1)).unwrap_or_default();

    let rate = |count: Option<i64>| {
        Some(count.filter(|_| total_ps > 0)? as f64 * executions as f64 * 1e12 / total_ps as f64)
    };
    let moved = bytes.filter(|bytes| *bytes > 0);
    let peak_flops = mean_peak(sums, |plane| peaks[plane].flops);
    let peak_bandwidth = mean_peak(sums, |plane| peaks[plane].bandwidth);
    let roof = peak_flops.zip(peak_bandwidth).filter(|_| work == Work::Compute && moved.is_some());
    let compute = rate(flops).zip(roof).map(|(rate, roof)| rate / roof.0);
    let memory = rate(bytes).zip(roof).map(|(rate, roof)| rate / roof.1);
    let credible = compute.zip(memory).filter(|(compute, memory)| compute.max(*memory) <= 1.0);
    let op = &sums[0].op;
    Row {
        name: op.name.clone(),
        program_id: op.program_id,
        executions,
        total_ps,
        flops,
        bytes_accessed: bytes,
        intensity: flops.zip(moved).map(|(flops, moved)| flops as f64 / moved as f64),
        flops_utilization: compute,
        bandwidth_utilization: memory,
        bound_by: credible
            .map(|(compute, memory)| if compute > memory { "compute" } else { "memory" }.into()),
        flops_per_second: rate(flops),
        bytes_per_second: rate(bytes),
        peak_flops,
        peak_bandwidth,
        module: op.module.clone(),
        category: op.category.clone(),
        scope: op.scope.clone(),
    }
}

/// Says which peak was assumed for the ops that exceed it.
fn note_excess(
    rows: &[Row],
    what: &str,
    unit: &str,
    options: &str,
    of: fn(&Row) -> Option<(f64, f64)>,
) -> Option<String> {
    let above = || rows.iter().filter_map(of).filter(|(utilization, _)| *utilization > 1.0);
    let (most, peak) = above().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M")];
    let (size, prefix) = prefixes.into_iter().find(|(size, _)| peak >= *size).unwrap_or((1.0, ""));
    Some(format!(
        "{} of {} ops reach up to {most:.2} times the assumed peak {what} of {:.2} {prefix}{unit}, \
         so that peak or their counts are wrong, and they have no bound_by; {options} set \
         the peaks",
        above().count(),
        rows.len(),
        peak / size,
    ))
}

/// `peak_options` is what the caller calls `peak_flops` and `peak_bandwidth`.
pub fn table(query: Query) -> Result<Table> {
    let (profile, trace, sums) = (query.profile, &query.profile.trace, query.op_sums(false)?);
    let peaks = trace.planes.iter().map(|plane| Peaks::of(trace, plane)).map(|own| Peaks {
        flops: query.real("peak_flops").or(own.flops),
        bandwidth: query.real("peak_bandwidth").or(own.bandwidth),
    });
    let peaks: Vec<_> = peaks.collect();
    let (mut known, mut ops) = (HashMap::default(), IndexMap::<_, Vec<_>, RandomState>::default());
    for sum in &sums {
        interrupt::checkpoint(0);
        let (op, host) = (&sum.op, trace.planes[sum.plane].host);
        let name = (op.program_id, &op.module, &op.name);
        let key = (host, name, op.flops, op.bytes_accessed);
        let counted = match known.get(&key) {
            Some(counted) => *counted,
            None => counts(profile, sum)?,
        };
        known.insert(key, counted);
        counted.into_iter().for_each(|counted| ops.entry((name, counted)).or_default().push(sum));
    }
    let mut rows: Vec<_> =
        ops.iter().map(|((_, counts), sums)| row(sums, *counts, &peaks)).collect();
    rows.sort_by_key(|row| Reverse(row.total_ps));

    if rows.is_empty() {
        query.note_if_first(NO_COUNTS);
    }
    let options = query.text("peak_options").unwrap_or("the options for the peaks");
    if rows.iter().any(|row| row.peak_flops.is_none() || row.peak_bandwidth.is_none()) {
        query.note([format!(
            "the trace does not tell the device's peaks; utilisation and bound_by need both {options}"
        )]);
    }
    query.note(note_excess(&rows, "rate", "FLOP/s", options, |row| {
        row.flops_utilization.zip(row.peak_flops)
    }));
    query.note(note_excess(&rows, "bandwidth", "B/s", options, |row| {
        row.bandwidth_utilization.zip(row.peak_bandwidth)
    }));
    query.table(rows)
}
