//! Steps from field to field of a source without reading the fields' contents.

use std::ops::Range;

use tfmsg_storage::Source;
use tfmsg_wire::{DELIMITED, END_GROUP, Error, Reader, Result, START_GROUP, key};

pub const PLANE_KEY: u32 = key(1, DELIMITED);
pub const NAME_KEY: u32 = key(2, DELIMITED);
pub const LINE_KEY: u32 = key(3, DELIMITED);

const WINDOW_BYTES: u64 = 4 << 10;
/// A key and a varint.
const LONGEST_HEAD_BYTES: u64 = 16;

pub struct Frame {
    pub key: u32,
    /// From the key on.
    pub whole: Range<u64>,
    /// Where a length-delimited field's content starts.
    pub content_start: u64,
}

impl Frame {
    pub fn content(&self) -> Range<u64> {
        self.content_start..self.whole.end
    }
}

/// A field that cannot be stepped over.
pub struct Broken {
    pub error: Error,
    /// The part that is there, of a length-delimited field that passes its message's end.
    pub remains: Option<Frame>,
}

impl From<Error> for Broken {
    fn from(error: Error) -> Self {
        Self { error, remains: None }
    }
}

pub struct Framing<'a> {
    source: &'a Source,
    max_depth: u32,
    window: Vec<u8>,
    window_start: u64,
}

impl<'a> Framing<'a> {
    pub fn new(source: &'a Source, max_depth: u32) -> Self {
        Self { source, max_depth, window: Vec::new(), window_start: 0 }
    }

    fn head(&mut self, position: u64, end: u64) -> Result<&[u8]> {
        let head_end = end.min(position + LONGEST_HEAD_BYTES);
        if position < self.window_start || head_end > self.window_start + self.window.len() as u64 {
            let window = position..position + WINDOW_BYTES;
            self.window = self.source.read(window, &mut Vec::new())?.to_vec();
            self.window_start = position;
        }
        Ok(&self.window
            [(position - self.window_start) as usize..(head_end - self.window_start) as usize])
    }

    /// The field at `position`, in a message that lies `depth` deep and ends at `end`.
    pub fn frame(&mut self, position: u64, end: u64, depth: u32) -> Result<Frame, Broken> {
        let mut frame = self.token(position, end, depth)?;
        let mut open = Vec::new();
        let mut key = frame.key;
        loop {
            let at = frame.whole.end;
            match key & 7 {
                START_GROUP => open.push(key >> 3),
                END_GROUP if open.pop() != Some(key >> 3) => {
                    return Err(Error::decode("a group ends that never began").at(at - 1).into());
                }
                _ => {}
            }
            if open.is_empty() {
                return Ok(frame);
            } else if depth as usize + open.len() > self.max_depth as usize {
                return Err(Error::too_deep(self.max_depth).at(at).into());
            }
            let next = self.token(at, end, depth).map_err(|broken| broken.error)?;
            (key, frame.whole.end) = (next.key, next.whole.end);
        }
    }

    /// As `frame`, but a group's start and its end count as fields.
    fn token(&mut self, position: u64, end: u64, depth: u32) -> Result<Frame, Broken> {
        let mut reader = Reader::new(self.head(position, end)?).at_depth(depth);
        let shift = |error: Error| error.shifted(position);
        let key = reader.key().map_err(shift)?;
        let length_start = position + reader.position() as u64;
        let length = match key & 7 {
            DELIMITED if key >> 3 != 0 => reader.varint().map_err(shift)?,
            START_GROUP | END_GROUP if key >> 3 != 0 => 0,
            _ => reader.skip(key).map(|()| 0).map_err(shift)?,
        };
        let content_start = position + reader.position() as u64;
        let left = end - content_start;
        let frame = Frame { key, whole: position..content_start + length.min(left), content_start };
        if length > left {
            let error = Reader::length_overrun(length, left, depth).at(length_start);
            return Err(Broken { error, remains: Some(frame) });
        }
        Ok(frame)
    }
}

/// Adds a field's bytes to `ranges`, joined to the last range while that stays small.
pub fn add_range(ranges: &mut Vec<Range<u64>>, field: Range<u64>) {
    const JOINED_BYTES: u64 = 1 << 20;
    match ranges.last_mut() {
        Some(last) if last.end == field.start && field.end - last.start <= JOINED_BYTES => {
            last.end = field.end
        }
        _ => ranges.push(field),
    }
}
