//! Puts every line on one clock, which starts when the earliest host's profile does.

use tfmsg_wire::{Error, Result};

use crate::model::{Trace, find_stat};
use crate::stat::StatValue;

pub const ENVIRONMENT_PLANE: &str = "Task Environment";
pub const START_TIME_STAT: &str = "profile_start_time";

/// A stamp too large for picoseconds, past 106 days, can only count from the epoch.
fn is_epoch(timestamp_ns: i64) -> bool {
    timestamp_ns > i64::MAX / 1000
}

pub fn align(trace: &mut Trace) -> Result<()> {
    let mut stated = vec![None; trace.segments.len()];
    let mut earliest = vec![None::<i64>; trace.segments.len()];
    for plane in &trace.planes {
        if plane.header.name == ENVIRONMENT_PLANE && stated[plane.segment].is_none() {
            let stat = find_stat(&plane.header, &plane.header.stats, START_TIME_STAT);
            stated[plane.segment] = stat.and_then(StatValue::int64);
        }
        let stamps = trace.lines[plane.lines.clone()].iter().map(|line| line.header.timestamp_ns);
        earliest[plane.segment] =
            stamps.filter(|stamp| is_epoch(*stamp)).chain(earliest[plane.segment]).min();
    }
    trace.is_start_stated = stated.iter().all(Option::is_some);
    let host_starts: Vec<_> =
        stated.iter().zip(earliest).map(|(stated, earliest)| stated.or(earliest)).collect();
    trace.start_time_ns = host_starts.iter().flatten().copied().min();
    let origin_ns = trace.start_time_ns.unwrap_or(0);
    for index in 0..trace.lines.len() {
        let line = &trace.lines[index];
        let stamp = line.header.timestamp_ns;
        let host_start = host_starts[trace.plane_of(line).segment].unwrap_or(origin_ns);
        let epoch_ns = i128::from(stamp) + if is_epoch(stamp) { 0 } else { host_start.into() };
        trace.lines[index].start_ps = match i64::try_from((epoch_ns - i128::from(origin_ns)) * 1000)
        {
            Ok(start_ps) => start_ps,
            Err(_) if !line.has_events() => 0,
            Err(_) => {
                let cause = "the line starts over 106 days from the trace's start, more than 64 bits of picoseconds hold";
                let error = Error::limit(cause).at(trace.chunks[line.chunks.start].bytes.start);
                let error = trace.locate(error.in_field("timestamp_ns"), line);
                return Err(match host_start == origin_ns {
                    true => error,
                    false => error.with_hint("the files are not of one recording"),
                });
            }
        };
    }
    Ok(())
}
