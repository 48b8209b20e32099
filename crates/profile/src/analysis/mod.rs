//! The tables. Each is one file, and is named twice here: as a module, and in `TABLES`.

mod breakdown;
mod compilations;
mod diagnose;
mod diff;
mod gate;
pub mod input_pipeline;
mod kernels;
mod memory;
mod memory_curves;
mod memory_holders;
mod memory_peaks;
mod ops;
mod peak_buffers;
mod placement;
mod program_memory;
mod roofline;
mod scopes;
mod source_lines;
mod stat_names;
mod step_breakdown;
mod step_parts;
mod step_summary;
mod step_times;
mod steps;
mod tracks;
pub mod verdict;

use tfmsg_table::Table;
use tfmsg_wire::Result;

use crate::query::Query;

type Analysis = fn(Query) -> Result<Table>;

/// A table has the name of its file.
macro_rules! tables {
    ($($name:ident),*) => { &[$((stringify!($name), $name::table)),*] };
}

pub(crate) const TABLES: &[(&str, Analysis)] = tables! {
    breakdown, compilations, diagnose, diff, gate, input_pipeline, kernels, memory,
    memory_curves, memory_holders, memory_peaks, ops, peak_buffers, placement, program_memory,
    roofline, scopes, source_lines, stat_names, step_breakdown, step_parts, step_summary,
    step_times, steps, tracks, verdict
};

pub fn table_names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().map(|(name, _)| *name)
}

/// `part` of `whole`, from 0 to 1.
fn share(part: i128, whole: i128) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
