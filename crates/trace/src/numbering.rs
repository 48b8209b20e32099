//! Counts the events of each chunk, which gives them their ids and proves the guessed cuts.

use std::ops::Range;

use tfmsg_wire::{Error, Reader, Result, interrupt, parallel};

use crate::event::{EVENT_KEY, short_field};
use crate::model::Trace;
use crate::scan::Decoded;

pub struct Numbering {
    /// By chunk, and one more: how many events come before.
    before: Vec<u64>,
}

impl Numbering {
    pub fn total(&self) -> u64 {
        self.count(0..self.before.len() - 1)
    }

    /// The events of these chunks, such as a line's.
    pub fn count(&self, chunks: Range<usize>) -> u64 {
        self.before[chunks.end] - self.before[chunks.start]
    }

    #[inline]
    pub fn event_id(&self, chunk: &Decoded, row: usize) -> i64 {
        (self.before[chunk.index] + row as u64) as i64
    }
}

/// No user sees this: the query is run again on lines that were walked.
pub(crate) fn wrong_guess() -> Error {
    Error::decode("a line's events are not where they seemed to be")
}

/// `None` unless `data` is whole events and nothing else.
fn count_events(data: &[u8]) -> Option<u32> {
    let (mut at, mut count) = (0, 0);
    while at < data.len() {
        let long_field = || {
            let mut reader = Reader::new(data);
            reader.seek(at);
            let key = reader.key().ok().filter(|key| *key == u32::from(EVENT_KEY))?;
            reader.skip(key).ok().map(|()| reader.position())
        };
        at = short_field(data, at, EVENT_KEY).map(|content| content.end).or_else(long_field)?;
        count += 1;
    }
    (at == data.len()).then_some(count)
}

impl Trace {
    /// Whether every cut is known to be right.
    pub fn is_proved(&self) -> bool {
        self.numbering.get().is_some()
    }

    /// Reads the chunks that no scan has read yet.
    pub fn numbering(&self) -> Result<&Numbering> {
        if let Some(numbering) = self.numbering.get() {
            return Ok(numbering);
        }
        let unread: Vec<_> = self.chunks.iter().filter(|one| one.num_events().is_none()).collect();
        let count = |buffer: &mut Vec<u8>, job: usize| {
            let source = self.source_of(self.plane_of(&self.lines[unread[job].line]));
            let data = source.read(unread[job].bytes.clone(), buffer)?;
            count_events(data).map(|count| unread[job].prove(count)).ok_or_else(wrong_guess)
        };
        let advance = |job, ()| interrupt::advance(job as u64, unread.len() as u64);
        parallel::in_order(self.threads, unread.len(), Vec::new, count, advance)?;
        self.check_lines_unchanged(unread.iter().map(|chunk| chunk.line))?;
        let mut before = vec![0];
        for (index, chunk) in self.chunks.iter().enumerate() {
            before.push(before[index] + u64::from(chunk.num_events().unwrap_or(0)));
        }
        Ok(self.numbering.get_or_init(|| Numbering { before }))
    }
}
