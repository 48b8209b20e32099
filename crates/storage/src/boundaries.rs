//! Finds where records start in the middle of a plain TFRecord file, without reading their data.
//!
//! A record can hold bytes that look like records, so only a hop from header to header from the
//! file's start proves a boundary. In a remote file that takes too many requests, so further on a
//! boundary is a header from which a long, unbroken chain of headers follows. Any doubt or damage is
//! settled by reading from the start. Neighbouring shards work out the same boundary, so the one
//! that reads up to it finds out if it was false.

use std::ops::Range;

use tfmsg_wire::{Limits, Result, interrupt};

use crate::Source;
use crate::checksum::record_length;
use crate::compression::Compression;
use crate::framing::{FOOTER_BYTES, Frame, Frames, HEADER_BYTES};

/// How many requests the hop from the start may take.
const REMOTE_READS: usize = 6;
/// What is read to find a header, and the least that is fetched among small records.
const WINDOW_BYTES: u64 = 32 << 10;
const CHAIN_RECORDS: usize = 8;
const CHAIN_BYTES: Range<u64> = 256 << 10..4 << 20;

#[derive(Clone, Copy)]
pub struct Boundary {
    pub offset: u64,
    /// How many records come before it. `None` where no hop from the start has proved it.
    pub index: Option<u64>,
}

/// Goes from header to header.
struct Hop<'a> {
    source: &'a Source,
    offset: u64,
    /// Where the record at `offset` ends. `None` at damage, and at the file's end.
    end: Option<u64>,
    window_bytes: u64,
    held: Range<u64>,
    data: Vec<u8>,
    buffer: Vec<u8>,
    reads: usize,
}

impl<'a> Hop<'a> {
    fn from(source: &'a Source, offset: u64, window_bytes: u64) -> Result<Self> {
        let (held, data, buffer) = (0..0, Vec::new(), Vec::new());
        let mut hop =
            Self { source, offset, end: None, window_bytes, held, data, buffer, reads: 0 };
        hop.move_to(offset).map(|()| hop)
    }

    fn move_to(&mut self, offset: u64) -> Result<()> {
        if offset + HEADER_BYTES as u64 > self.held.end {
            // A request costs more than the small records between the headers do.
            let is_dense = self.source.is_remote() && offset - self.offset < WINDOW_BYTES;
            let size = if is_dense { self.window_bytes } else { HEADER_BYTES as u64 };
            interrupt::poll()?;
            self.data.clear();
            self.data.extend_from_slice(self.source.read(offset..offset + size, &mut self.buffer)?);
            self.held = offset..offset + self.data.len() as u64;
            self.reads += 1;
        }
        self.offset = offset;
        self.end = record_length(&self.data[(offset - self.held.start) as usize..])
            .and_then(|length| length.checked_add(offset + (HEADER_BYTES + FOOTER_BYTES) as u64))
            .filter(|end| *end <= self.source.size_bytes());
        Ok(())
    }

    fn is_at_end(&self) -> bool {
        self.offset == self.source.size_bytes()
    }

    fn is_sound(&self) -> bool {
        self.end.is_some() || self.is_at_end()
    }
}

pub struct Boundaries<'a> {
    from_start: Hop<'a>,
    passed_records: u64,
    longest_bytes: u64,
}

impl<'a> Boundaries<'a> {
    pub fn new(source: &'a Source) -> Result<Self> {
        let from_start = Hop::from(source, 0, WINDOW_BYTES)?;
        Ok(Self { from_start, passed_records: 0, longest_bytes: 0 })
    }

    /// The first boundary at or after `offset`, if the hop gets there. Ask for rising offsets.
    pub fn proved_from(&mut self, offset: u64) -> Result<Option<Boundary>> {
        let hop = &mut self.from_start;
        let most_reads = if hop.source.is_remote() { REMOTE_READS } else { usize::MAX };
        while let Some(end) = hop.end.filter(|_| hop.offset < offset && hop.reads < most_reads) {
            self.longest_bytes = self.longest_bytes.max(end - hop.offset);
            self.passed_records += 1;
            hop.move_to(end)?;
        }
        let boundary = Boundary { offset: hop.offset, index: Some(self.passed_records) };
        Ok((hop.is_sound() && hop.offset >= offset).then_some(boundary))
    }

    /// The first boundary at or after `offset`. Ask for rising offsets.
    pub fn first_from(&mut self, offset: u64) -> Result<Boundary> {
        let source = self.from_start.source;
        if offset == 0 || offset >= source.size_bytes() {
            return Ok(Boundary { offset, index: (offset == 0).then_some(0) });
        }
        if let Some(boundary) = self.proved_from(offset)? {
            return Ok(boundary);
        }
        if self.from_start.is_sound() {
            let header = next_header(source, offset)?;
            let usual_bytes = (source.size_bytes() / 256).clamp(CHAIN_BYTES.start, CHAIN_BYTES.end);
            if chain_holds(source, header, usual_bytes.max(2 * self.longest_bytes))? {
                return Ok(Boundary { offset: header, index: None });
            }
        }
        by_reading(source, offset)
    }
}

/// Where the next header lies, or else the file's end.
fn next_header(source: &Source, mut offset: u64) -> Result<u64> {
    let (mut buffer, mut size) = (Vec::new(), WINDOW_BYTES);
    while offset < source.size_bytes() {
        interrupt::poll()?;
        let data = source.read(offset..offset + size + HEADER_BYTES as u64 - 1, &mut buffer)?;
        // No real length uses its top two bytes, and that is far quicker to see than a checksum.
        let is_header = |bytes: &[u8]| bytes[6..8] == [0, 0] && record_length(bytes).is_some();
        if let Some(position) = data.windows(HEADER_BYTES).position(is_header) {
            return Ok(offset + position as u64);
        }
        (offset, size) = (offset + size, CHAIN_BYTES.end.min(2 * size));
    }
    Ok(source.size_bytes())
}

fn chain_holds(source: &Source, start: u64, size_bytes: u64) -> Result<bool> {
    let window_bytes = size_bytes.min(CHAIN_BYTES.end) / 2 + WINDOW_BYTES / 8;
    let (mut hop, mut records) = (Hop::from(source, start, window_bytes)?, 0);
    while let Some(end) = hop.end {
        if records >= CHAIN_RECORDS && hop.offset - start >= size_bytes {
            return Ok(true);
        }
        hop.move_to(end)?;
        records += 1;
    }
    Ok(hop.is_at_end())
}

/// Whether each header in `data` leads to another, or past the end.
pub fn is_chain(mut data: &[u8]) -> bool {
    while data.len() >= HEADER_BYTES {
        let Some(length) = record_length(data) else { return false };
        let frame_bytes = length.saturating_add((HEADER_BYTES + FOOTER_BYTES) as u64);
        data = &data[frame_bytes.min(data.len() as u64) as usize..];
    }
    true
}

/// The first boundary at or after `offset`, as a pass that skips damage comes upon it.
pub fn by_reading(source: &Source, offset: u64) -> Result<Boundary> {
    let mut frames = Frames::open(source.clone(), Some(Compression::None), Limits::default())?;
    let mut index = 0;
    while frames.offset < offset {
        match frames.next_frame()? {
            Frame::Record(_) => {}
            Frame::Damage(_) => _ = frames.recover()?,
            Frame::End => break,
        }
        index += 1;
    }
    Ok(Boundary { offset: frames.offset, index: Some(index) })
}
