//! Cuts lines into chunks, on all cores.
//!
//! Only a walk from a line's start proves where its fields begin, and one line can be most of a
//! file. So each thread guesses: it starts a little before its stretch and follows whatever looks
//! like events, which soon falls into step with the real ones. A guess is kept only if the stretch
//! before it ends exactly there; otherwise the stretch is walked again from the right place.

use std::ops::Range;

use tfmsg_messages::binary;
use tfmsg_messages::tensorflow::profiler::XLine;
use tfmsg_storage::Source;
use tfmsg_wire::memory::Budget;
use tfmsg_wire::{Error, Result, interrupt, parallel};

use super::framing::{Framing, add_range};
use super::{Cutting, OpenOptions};
use crate::event::{EVENT_KEY, short_field};

const RUN_UP_BYTES: u64 = 2048;
/// Enough to see the key and length of a field that starts at a stretch's last byte.
const OVERHANG_BYTES: u64 = 4;

#[derive(Default)]
pub struct CutLine {
    pub header: XLine,
    /// Each chunk's bytes, and its number of events unless it is a guess.
    pub chunks: Vec<(Range<u64>, Option<u32>)>,
    /// What stopped the walk, and where.
    pub fault: Option<(Error, u64)>,
}

/// What lies between the first field to start in a stretch and the first to start after it.
#[derive(Default)]
pub struct Stretch {
    start: u64,
    end: u64,
    pub events: Range<u64>,
    num_events: u32,
    pub other_fields: Vec<Range<u64>>,
    /// The error, and whether it lies in an event.
    pub fault: Option<(Error, bool)>,
}

pub struct Cutter<'a> {
    pub source: &'a Source,
    pub options: &'a OpenOptions,
    pub budget: &'a Budget,
}

impl Cutter<'_> {
    pub fn cut(&self, lines: &[Range<u64>], cutting: Cutting) -> Result<Vec<CutLine>> {
        let OpenOptions { chunk_bytes, threads, .. } = *self.options;
        let (mut cut, mut jobs) = (Vec::with_capacity(lines.len()), Vec::new());
        let guess = |buffer: &mut Vec<u8>, index: usize| match cutting {
            Cutting::Guessed => self.guess(&lines[index], buffer),
            Cutting::Walked => Ok(None),
        };
        parallel::in_order(threads, lines.len(), Vec::new, guess, |index, guessed| {
            let Range { start, end } = lines[index];
            let starts =
                (start..end).step_by(chunk_bytes as usize).take_while(|_| guessed.is_none());
            jobs.extend(starts.map(|start| (index, start..end.min(start + chunk_bytes))));
            cut.push(guessed.unwrap_or_default());
            Ok(())
        })?;
        let (mut position, mut buffer) = (0, Vec::new());
        let walk = |buffer: &mut Vec<u8>, job: usize| {
            let (line, stretch) = (&lines[jobs[job].0], &jobs[job].1);
            self.walk(line, stretch.clone(), stretch.start == line.start, buffer)
        };
        parallel::in_order(threads, jobs.len(), Vec::new, walk, |job, mut found| {
            let (index, stretch) = &jobs[job];
            let (bytes, line) = (&lines[*index], &mut cut[*index]);
            position = if stretch.start == bytes.start { bytes.start } else { position };
            if line.fault.is_some() || position >= stretch.end {
                return Ok(());
            }
            if found.start != position {
                found = self.walk(bytes, position..stretch.end, true, &mut buffer)?;
            }
            position = found.end;
            self.add(line, found, &mut buffer)?;
            interrupt::advance(job as u64, jobs.len() as u64)
        })?;
        Ok(cut)
    }

    /// Decodes a line's own fields, and gives any fault in them.
    pub fn merge(
        &self,
        header: &mut XLine,
        fields: &[Range<u64>],
        buffer: &mut Vec<u8>,
    ) -> Result<Option<Error>> {
        let max_depth = self.options.limits.max_depth;
        for range in fields {
            let fields = self.source.read(range.clone(), buffer)?;
            if let Err(error) = binary::merge_part(header, fields, 2, max_depth, self.budget) {
                return Ok(Some(error.shifted(range.start)));
            }
        }
        Ok(None)
    }

    fn add(&self, line: &mut CutLine, stretch: Stretch, buffer: &mut Vec<u8>) -> Result<()> {
        if stretch.num_events > 0 {
            line.chunks.push((stretch.events, Some(stretch.num_events)));
        }
        let in_fields = self.merge(&mut line.header, &stretch.other_fields, buffer)?;
        let in_framing = stretch.fault.map(|(error, is_in_event)| {
            let index: u64 = line.chunks.iter().filter_map(|chunk| chunk.1).map(u64::from).sum();
            if is_in_event { error.in_element(index).in_field("events") } else { error }
        });
        line.fault = in_fields.or(in_framing).map(|error| (error, stretch.end));
        Ok(())
    }

    pub fn walk(
        &self,
        line: &Range<u64>,
        stretch: Range<u64>,
        is_exact: bool,
        buffer: &mut Vec<u8>,
    ) -> Result<Stretch> {
        let (source, max_depth) = (self.source, self.options.limits.max_depth);
        let run_up_bytes = if is_exact { 0 } else { RUN_UP_BYTES };
        let base = stretch.start.saturating_sub(run_up_bytes).max(line.start);
        let data = source.read(base..line.end.min(stretch.end + OVERHANG_BYTES), buffer)?;
        let local = |offset: u64| usize::try_from(offset - base).unwrap_or(usize::MAX);
        let (stretch_end, line_end) = (local(stretch.end), local(line.end));
        let mut at = 0;
        while at < local(stretch.start) {
            at = short_field(data, at, EVENT_KEY).map_or(at + 1, |content| content.end);
        }
        let start = base + at as u64;
        let mut found = Stretch { start, end: start, events: start..start, ..Stretch::default() };
        let mut framing = Framing::new(source, max_depth);
        while at < stretch_end {
            let (run_start, mut count) = (at, 0);
            while at < stretch_end
                && let Some(content) =
                    short_field(data, at, EVENT_KEY).filter(|content| content.end <= line_end)
            {
                (at, count) = (content.end, count + 1);
            }
            if count == 0 {
                match framing.frame(base + at as u64, line.end, 2) {
                    Ok(frame) if frame.key == u32::from(EVENT_KEY) => {
                        (at, count) = (local(frame.whole.end), 1)
                    }
                    Ok(frame) => {
                        at = local(frame.whole.end);
                        add_range(&mut found.other_fields, frame.whole);
                        continue;
                    }
                    Err(broken) => {
                        found.fault = Some((broken.error, data[at] == EVENT_KEY));
                        break;
                    }
                }
            }
            if found.num_events == 0 {
                found.events.start = base + run_start as u64;
            }
            found.events.end = base + at as u64;
            found.num_events += count;
        }
        found.end = base + at as u64;
        Ok(found)
    }
}
