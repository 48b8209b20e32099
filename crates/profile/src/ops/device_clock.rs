//! A TPU op's start and duration by the device's own clock.

use tfmsg_trace::{Decoded, Found, Picker, Picks, Trace, named_stats};
use tfmsg_wire::{Error, Result};

/// Two times below this add up without overflow.
const LARGE_PS: u64 = 1 << 62;

named_stats! { struct Stats { device_offset_ps, device_duration_ps } }

pub struct DeviceClock(Picker<Stats>);

pub struct DeviceTimes<'a>(Picks<'a, Stats>, &'a Decoded<'a>);

impl DeviceClock {
    pub fn new(trace: &Trace) -> Self {
        Self(Picker::new(trace))
    }

    pub fn on<'a>(&'a self, chunk: &'a Decoded<'a>) -> DeviceTimes<'a> {
        DeviceTimes(self.0.on(chunk), chunk)
    }
}

impl DeviceTimes<'_> {
    /// `None` for an event that lacks either stat.
    #[inline(always)]
    pub fn span(&self, row: usize) -> Result<Option<(i64, i64)>> {
        let Stats { device_offset_ps: start, device_duration_ps: duration } = self.0.own_at(row)?;
        match self.1.bits(row, start).zip(self.1.bits(row, duration)) {
            None => Ok(None),
            Some((start, duration)) if start | duration < LARGE_PS => {
                Ok(Some((start as i64, duration as i64)))
            }
            Some(_) => self.large_span(row, [start, duration]).map(Some),
        }
    }

    #[cold]
    fn large_span(&self, row: usize, stats: [Found; 2]) -> Result<(i64, i64)> {
        let chunk = self.1;
        let [start, duration] = stats.map(|stat| chunk.value(row, stat).integer().unwrap_or(0));
        match [start, duration, start + duration].map(i64::try_from) {
            [Ok(start), Ok(duration), Ok(_)] => Ok((start, duration)),
            _ => {
                let error = Error::limit("the op's device time overflows 64 bits of picoseconds");
                Err(chunk.locate(error.at(chunk.events[row].content().start as u64), row))
            }
        }
    }
}
