//! When a trace was recorded, read from its outline alone, to choose among a directory's runs.

use tfmsg_messages::binary;
use tfmsg_messages::tensorflow::profiler::XPlane;
use tfmsg_storage::{Source, compression};
use tfmsg_wire::{Limits, Result, interrupt};

use super::clock::{ENVIRONMENT_PLANE, START_TIME_STAT};
use super::framing::{Framing, NAME_KEY, PLANE_KEY};
use crate::model::find_stat;
use crate::stat::StatValue;

const STOP_TIME_STAT: &str = "profile_stop_time";
/// The profiler's own plane is far smaller, so no larger one is read.
const GREATEST_PLANE_BYTES: u64 = 64 << 10;

/// The epoch times at which the profiler says that it started and stopped.
pub fn stated_period_ns(source: &Source, limits: Limits) -> Result<(Option<i64>, Option<i64>)> {
    compression::with_plain(source, None, limits, |source| {
        let source = &crate::riegeli::record_with_period(source, limits)?;
        let mut framing = Framing::new(source, limits.max_depth);
        let (mut position, end, mut buffer) = (0, source.size_bytes(), Vec::new());
        let name = [&[NAME_KEY as u8, ENVIRONMENT_PLANE.len() as u8], ENVIRONMENT_PLANE.as_bytes()];
        let name = name.concat();
        while position < end {
            interrupt::poll()?;
            let frame = framing.frame(position, end, 0).map_err(|broken| broken.error)?;
            position = frame.whole.end;
            if frame.key != PLANE_KEY || position - frame.content_start > GREATEST_PLANE_BYTES {
                continue;
            }
            let content = source.read(frame.content(), &mut buffer)?;
            if content.windows(name.len()).any(|window| window == name) {
                let mut plane = XPlane::default();
                binary::merge_part(&mut plane, content, 1, limits.max_depth, &limits.budget(0))?;
                let time = |stat| find_stat(&plane, &plane.stats, stat).and_then(StatValue::int64);
                if plane.name == ENVIRONMENT_PLANE {
                    return Ok((time(START_TIME_STAT), time(STOP_TIME_STAT)));
                }
            }
        }
        Ok((None, None))
    })
}
