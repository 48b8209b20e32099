//! The TFRecord format: a length and its checksum, then the data and its checksum.

use std::io::{self, Read, Write};
use std::ops::Range;

use crate::checksum::{masked_crc32c, record_length};
use crate::compression::{Compression, Inflater};
use crate::{Source, lookalike};
use tfmsg_wire::{Error, ErrorKind, Limits, Remedy, Result, interrupt};

pub(crate) const HEADER_BYTES: usize = 12;
pub(crate) const FOOTER_BYTES: usize = 4;
const READ_BYTES: usize = 256 << 10;
const FETCH_BYTES: u64 = 16 << 20;
/// No deflate stream inflates by more.
const GREATEST_RATIO: u64 = 1032;
const RAISE_LIMIT: Remedy = Remedy::RaiseMaxDecompressedBytes;

pub fn write_record(out: &mut dyn Write, data: &[u8]) -> io::Result<()> {
    let length = (data.len() as u64).to_le_bytes();
    let (length_sum, data_sum) =
        (masked_crc32c(&length).to_le_bytes(), masked_crc32c(data).to_le_bytes());
    [&length[..], &length_sum, data, &data_sum].iter().try_for_each(|part| out.write_all(part))
}

/// The error for a header that fails its checksum. `head` is what lies at `offset`.
#[cold]
pub fn bad_length(head: &[u8], offset: u64) -> Error {
    let error = Error::new(ErrorKind::Checksum, "the length's checksum fails").at(offset);
    let head = &head[..head.len().min(4096)];
    let hint = || lookalike::describe(head).map_or("this may not be a TFRecord file", |it| it.0);
    if offset == 0 { error.with_hint(hint()) } else { error }
}

/// A plain file can start like gzip or zlib, so the length's checksum is tried first.
fn compression_of(source: &Source) -> Result<Compression> {
    let head = source.head()?;
    let suggested = Compression::suggested_by(&head);
    if suggested == Compression::None || record_length(&head).is_some() {
        return Ok(Compression::None);
    }
    let start = Source::from_memory(None, head);
    let inflated = Inflater::new(&start, suggested, u64::MAX).read(&mut [0]).map_err(Error::from);
    let is_plain = suggested == Compression::Zlib
        && inflated.is_err_and(|error| matches!(error.kind(), ErrorKind::Decode));
    Ok(if is_plain { Compression::None } else { suggested })
}

/// Whether the source, once inflated, starts with a record's header.
pub fn holds_records(source: &Source) -> Result<bool> {
    let mut frames = Frames::open(source.clone(), None, Limits::default())?;
    Ok(frames.has(HEADER_BYTES)? && record_length(frames.unread()).is_some())
}

pub enum Frame {
    /// Its place in [`Frames::data`].
    Record(Range<usize>),
    Damage(Error),
    End,
}

enum Stream {
    Plain(Box<dyn Read + Send>),
    Inflated(Inflater),
}

/// A range of a remote source, in large requests of which none passes its end.
struct Fetched {
    source: Source,
    left: Range<u64>,
    block: io::Cursor<Vec<u8>>,
}

impl Read for Fetched {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 && !self.left.is_empty() {
            let end = self.left.end.min(self.left.start + FETCH_BYTES);
            let size = self.source.read(self.left.start..end, self.block.get_mut())?.len();
            self.block.get_mut().truncate(size);
            self.block.set_position(0);
            self.left.start = end;
        }
        self.block.read(out)
    }
}

/// Walks one file. Offsets count its plain bytes.
pub struct Frames {
    pub source: Source,
    stream: Stream,
    pub is_compressed: bool,
    /// Whether the compressed stream itself has turned out to be cut or corrupt.
    pub is_broken: bool,
    /// The most plain bytes that the file can have, and that one record may.
    greatest_size: u64,
    longest_record: u64,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read from the stream and not yet passed.
    unread: Range<usize>,
    pub offset: u64,
    /// Once the stream has ended: the damage that ended it, until that is reported.
    ended: Option<Option<Error>>,
}

impl Frames {
    pub fn open(source: Source, compression: Option<Compression>, limits: Limits) -> Result<Self> {
        let compression = compression.map_or_else(|| compression_of(&source), Ok)?;
        let (size, is_compressed) = (source.size_bytes(), compression != Compression::None);
        // Streaming takes no more memory for more data, so by default only a record is limited.
        let limit_bytes = limits.max_decompressed_bytes.unwrap_or(u64::MAX);
        let stream = match is_compressed {
            true => Stream::Inflated(Inflater::new(&source, compression, limit_bytes)),
            false => Stream::Plain(Box::new(source.stream(0))),
        };
        Ok(Self {
            source,
            stream,
            is_compressed,
            is_broken: false,
            greatest_size: if is_compressed { size.saturating_mul(GREATEST_RATIO) } else { size },
            longest_record: if is_compressed { limits.decompressed_bytes(size) } else { size },
            buffer: Vec::new(),
            unread: 0..0,
            offset: 0,
            ended: None,
        })
    }

    /// Goes to `bytes` of a plain file. What follows them is read only if the walk goes on there.
    pub fn go_to(&mut self, bytes: Range<u64>) {
        let own: Box<dyn Read + Send> = match self.source.is_remote() {
            true => Box::new(Fetched {
                source: self.source.clone(),
                left: bytes.clone(),
                block: io::Cursor::default(),
            }),
            false => Box::new(self.source.stream(bytes.start).take(bytes.end - bytes.start)),
        };
        self.stream = Stream::Plain(Box::new(own.chain(self.source.stream(bytes.end))));
        (self.offset, self.unread, self.ended) = (bytes.start, 0..0, None);
    }

    /// How far into the file, as it is stored, the walk has come.
    pub fn consumed_bytes(&self) -> u64 {
        if let Stream::Inflated(stream) = &self.stream {
            stream.consumed_bytes()
        } else {
            self.offset
        }
    }

    #[inline]
    pub fn data(&self, place: Range<usize>) -> &[u8] {
        &self.buffer[place]
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    #[inline]
    fn advance(&mut self, size: usize) {
        self.unread.start += size;
        self.offset += size as u64;
    }

    /// Whether `size` unread bytes are there, once as many as can be are read.
    #[inline]
    fn has(&mut self, size: usize) -> Result<bool> {
        if self.unread.len() >= size { Ok(true) } else { self.refill(size) }
    }

    /// The buffer grows only as data arrives, so a false length allocates nothing.
    #[inline(never)]
    fn refill(&mut self, size: usize) -> Result<bool> {
        if self.ended.is_none() {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        while self.unread.len() < size && self.ended.is_none() {
            interrupt::poll()?;
            let room = self.unread.end + READ_BYTES.min(self.greatest_size as usize).max(1);
            if self.buffer.len() < room {
                // It doubles, but not past the record's size.
                let capacity = (2 * self.buffer.capacity()).min(size + READ_BYTES).max(room);
                let wanted = if self.buffer.capacity() < room { capacity } else { room };
                self.buffer.try_reserve_exact(wanted - self.buffer.len()).map_err(|_| {
                    Error::limit(format!("a record of {size} bytes does not fit in memory"))
                        .at(self.offset)
                })?;
                self.buffer.resize(room, 0);
            }
            let stream: &mut dyn Read = match &mut self.stream {
                Stream::Plain(stream) => stream,
                Stream::Inflated(stream) => stream,
            };
            match stream.read(&mut self.buffer[self.unread.end..]).map_err(Error::from) {
                Ok(0) => self.ended = Some(None),
                Ok(count) => self.unread.end += count,
                Err(error) if self.is_compressed && error.is_damage() => {
                    (self.ended, self.is_broken) = (Some(Some(error)), true)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(self.unread.len() >= size)
    }

    /// The next `size` plain bytes, or as many as there are.
    pub fn head(&mut self, size: usize) -> Result<&[u8]> {
        self.has(size)?;
        Ok(&self.unread()[..size.min(self.unread.len())])
    }

    /// Moves past the next record. At damage it stays, until [`Frames::recover`].
    #[inline]
    pub fn next_frame(&mut self) -> Result<Frame> {
        let frame = self.peek()?;
        if let Frame::Record(place) = &frame {
            self.advance(HEADER_BYTES + place.len() + FOOTER_BYTES);
        }
        Ok(frame)
    }

    #[inline]
    fn peek(&mut self) -> Result<Frame> {
        if !self.has(HEADER_BYTES)? {
            return Ok(self.cut_short("a record's header"));
        }
        let Some(length) = record_length(self.unread()) else {
            return Ok(Frame::Damage(bad_length(self.unread(), self.offset)));
        };
        if length > self.greatest_size - self.offset.min(self.greatest_size) {
            return Ok(self.cut_short(&format!("a record of {length} bytes")));
        } else if length > self.longest_record {
            let error = Error::limit(format!(
                "a record of {length} bytes passes the limit of {}",
                self.longest_record
            ));
            return Err(error.at(self.offset).with_remedy(RAISE_LIMIT));
        }
        let data_end = HEADER_BYTES + length as usize;
        if !self.has(data_end + FOOTER_BYTES)? {
            return Ok(self.cut_short(&format!("a record of {length} bytes")));
        }
        let (data, footer) = self.unread()[HEADER_BYTES..].split_at(length as usize);
        if footer[..FOOTER_BYTES] != masked_crc32c(data).to_le_bytes() {
            return Ok(Frame::Damage(
                Error::new(ErrorKind::Checksum, "the data's checksum fails").at(self.offset),
            ));
        }
        Ok(Frame::Record(self.unread.start + HEADER_BYTES..self.unread.start + data_end))
    }

    #[cold]
    fn cut_short(&mut self, what: &str) -> Frame {
        match self.ended.as_mut().and_then(Option::take) {
            Some(damage) => {
                let hint = format!(
                    "that offset counts inflated bytes, and the damage is at byte {} of the file",
                    damage.offset().unwrap_or(0)
                );
                Frame::Damage(damage.at(self.offset).with_hint(hint))
            }
            None if self.unread.is_empty() => Frame::End,
            None => Frame::Damage(
                Error::truncated(format!("the file is cut short inside {what}")).at(self.offset),
            ),
        }
    }

    /// Whether the damage here is a record that stops part-way, or before its start, with only
    /// zeros from there to the end. A crash leaves that where a file's size was stored before its
    /// data. If so this moves to the end, and otherwise at most to the last of the zeros.
    pub fn pass_zero_tail(&mut self) -> Result<bool> {
        let unread = self.unread();
        let checked = match record_length(unread) {
            Some(length) => HEADER_BYTES..HEADER_BYTES.saturating_add(length as usize),
            None => 0..HEADER_BYTES - FOOTER_BYTES,
        };
        let Some(rest) = unread.get(checked.end..) else { return Ok(false) };
        // What was written of the checksum must be right, or a changed bit could pass for a tail.
        let sum = masked_crc32c(&unread[checked]).to_le_bytes();
        let written = sum.iter().zip(rest).take_while(|(right, found)| right == found).count();
        let mut start = unread.len() - rest.len() + written;
        while self.unread()[start..].iter().all(|byte| *byte == 0) {
            // The next header may start with some of the zeros, so the last few stay unread.
            if self.unread.len() - start > 2 * HEADER_BYTES {
                self.advance(self.unread.len() - 2 * HEADER_BYTES);
                start = 0;
            }
            if !self.has(self.unread.len() + 1)? {
                self.advance(self.unread.len());
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves from damage to the next record whose checksums both hold, or to the end. Gives
    /// whether a record follows.
    pub fn recover(&mut self) -> Result<bool> {
        // Where only the data is bad, its length is trusted: records can hold records.
        let length = record_length(self.unread()).and_then(|length| usize::try_from(length).ok());
        let end = length
            .filter(|length| *length < self.unread.len())
            .map(|length| HEADER_BYTES + length + FOOTER_BYTES);
        if let Some(end) = end {
            self.has(end + HEADER_BYTES)?;
            let after = self.unread().get(end..);
            if after.is_some_and(|after| after.is_empty() || record_length(after).is_some()) {
                self.advance(end);
                return Ok(!self.unread.is_empty());
            }
        }
        let damage_offset = self.offset;
        while self.has(HEADER_BYTES + 1)? {
            // A header is never all zeros, as the checksum of a length of 0 is not.
            let zeros = self.unread().iter().take_while(|byte| **byte == 0).count();
            self.advance(zeros.saturating_sub(HEADER_BYTES).max(1));
            if self.offset - damage_offset > self.longest_record {
                let cause = format!("the damage goes on for over {} bytes", self.longest_record);
                return Err(Error::limit(cause).at(damage_offset).with_remedy(RAISE_LIMIT));
            }
            // No real length uses its top two bytes, and that is far quicker to see than a checksum.
            if self.unread()[6..8] == [0, 0] && record_length(self.unread()).is_some() {
                match self.peek()? {
                    Frame::Record(_) => return Ok(true),
                    // The stream's own damage is still to be reported when its end is reached.
                    Frame::Damage(damage)
                        if self.is_broken && !matches!(damage.kind(), ErrorKind::Checksum) =>
                    {
                        self.ended = Some(Some(damage));
                    }
                    _ => {}
                }
            }
        }
        self.advance(self.unread.len());
        Ok(false)
    }
}
