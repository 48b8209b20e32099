//! Cuts a long line into chunks without reading it.
//!
//! Every writer puts a line's events in one run, with its other fields before and after. So this
//! reads the line's two ends, and at each cut looks for a few fields in a row that start as events
//! do. If every chunk then turns out to be whole events and nothing else, the guess was right.

use std::ops::Range;

use tfmsg_wire::Result;

use super::chunks::{CutLine, Cutter};
use super::framing::{Framing, add_range};
use crate::event::{EVENT_KEY, short_field, starts_as_event};

const WINDOW_BYTES: u64 = 4096;
const EVENTS_IN_A_ROW: usize = 4;
/// Where no event is seen there is no cut, which may make a chunk this many times as long.
const LONGEST_CHUNK: u64 = 8;

/// Where an event seems to start.
fn event_in(data: &[u8]) -> Option<usize> {
    let next = |at: usize| {
        let content = short_field(data, at, EVENT_KEY)?;
        starts_as_event(data.get(content.clone())?).then_some(content.end)
    };
    (0..data.len()).find_map(|at| {
        let last = (1..EVENTS_IN_A_ROW).try_fold(at, |at, _| next(at))?;
        next(last).map(|_| last)
    })
}

impl Cutter<'_> {
    /// `None` where the line must be walked.
    pub fn guess(&self, line: &Range<u64>, buffer: &mut Vec<u8>) -> Result<Option<CutLine>> {
        let (source, chunk_bytes) = (self.source, self.options.chunk_bytes);
        let window_bytes = WINDOW_BYTES.min(4 * chunk_bytes);
        if line.end - line.start <= 4 * window_bytes {
            return Ok(None);
        }
        let mut framing = Framing::new(source, self.options.limits.max_depth);
        let (mut first, mut head) = (line.start, Vec::new());
        let tail_start = line.end - window_bytes;
        loop {
            match framing.frame(first, line.end, 2) {
                Ok(frame) if frame.key == u32::from(EVENT_KEY) => break,
                Ok(frame) if frame.whole.end <= line.start + window_bytes => {
                    first = frame.whole.end;
                    add_range(&mut head, frame.whole);
                }
                _ => return Ok(None),
            }
        }
        let mut event_after = |start: u64| -> Result<_> {
            let window = source.read(start..line.end.min(start + window_bytes), buffer)?;
            Ok(event_in(window).map(|at| start + at as u64))
        };
        let Some(last) = event_after(tail_start)? else { return Ok(None) };
        let mut cuts = vec![first];
        for start in (first + chunk_bytes..tail_start).step_by(chunk_bytes as usize) {
            cuts.extend(event_after(start)?.filter(|cut| Some(cut) > cuts.last() && *cut < last));
        }
        let tail = self.walk(line, last..line.end, true, buffer)?;
        cuts.push(tail.events.end);
        let chunks: Vec<_> = cuts.windows(2).map(|cuts| (cuts[0]..cuts[1], None)).collect();
        let is_long = |bytes: &Range<u64>| bytes.end - bytes.start > LONGEST_CHUNK * chunk_bytes;
        if tail.fault.is_some()
            || tail.other_fields.first().is_some_and(|field| field.start < tail.events.end)
            || chunks.iter().any(|(bytes, _)| is_long(bytes))
        {
            return Ok(None);
        }
        let mut cut = CutLine { chunks, ..CutLine::default() };
        head.extend(tail.other_fields);
        Ok(self.merge(&mut cut.header, &head, buffer)?.is_none().then_some(cut))
    }
}
