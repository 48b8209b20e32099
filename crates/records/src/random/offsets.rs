//! The offsets of a TFRecord file's frames: from the frames themselves, or from an index file.
//!
//! An index is DALI's: a line `OFFSET SIZE` for each record, whose size counts the framing.

use std::io::{BufRead, Read, Write};
use std::ops::Range;

use tfmsg_storage::checksum::{masked_crc32c, record_length};
use tfmsg_storage::{Source, framing};
use tfmsg_wire::{Error, ErrorKind, Remedy, Result, interrupt, memory};

pub const HEADER_BYTES: u64 = 12;
pub const FRAMING_BYTES: u64 = 16;
const WINDOW_BYTES: u64 = 64 << 10;
const REMOTE_WINDOW_BYTES: u64 = 16 << 20;
/// After a frame this large, reading the next header alone costs less than reading on.
const LARGE_FRAME_BYTES: u64 = 8 << 10;
const LONGEST_LINE_BYTES: u64 = 256;

/// Adds the end of a frame, in a file of `size_bytes`.
#[inline]
pub fn push(offsets: &mut Vec<u64>, end: u64, size_bytes: u64) -> Result<()> {
    if offsets.len() == offsets.capacity() {
        // Doubling would leave behind twice the memory that the offsets need.
        let likely = offsets.len() as f64 * (1.05 * size_bytes as f64 / end as f64 - 1.0);
        let more = (likely as usize).clamp(offsets.len() / 8 + 1, 64 * offsets.len());
        memory::check_room((offsets.len() + more) * size_of::<u64>())?;
        offsets.reserve_exact(more);
    }
    offsets.push(end);
    Ok(())
}

/// Follows the lengths through the file that is `part` of `source`. No record's data is checked.
pub fn hop(source: &Source, part: Range<u64>) -> Result<Vec<u64>> {
    let size = part.end - part.start;
    let (mut offsets, mut offset, mut frame_bytes, mut buffer) = (vec![0], 0, 0, Vec::new());
    while offset < size {
        interrupt::poll()?;
        let window_bytes = match frame_bytes {
            _ if source.is_remote() => REMOTE_WINDOW_BYTES,
            LARGE_FRAME_BYTES.. => HEADER_BYTES,
            _ => WINDOW_BYTES,
        };
        let start = part.start + offset;
        let mut rest = source.read(start..part.end.min(start + window_bytes), &mut buffer)?;
        loop {
            let Some(length) = record_length(rest).filter(|length| {
                length.checked_add(FRAMING_BYTES).is_some_and(|bytes| bytes <= size - offset)
            }) else {
                return Err(bad_header(rest, offset).in_record(offsets.len() as u64 - 1));
            };
            frame_bytes = length + FRAMING_BYTES;
            offset += frame_bytes;
            push(&mut offsets, offset, size)?;
            if frame_bytes + HEADER_BYTES > rest.len() as u64 {
                break;
            }
            rest = &rest[frame_bytes as usize..];
        }
    }
    Ok(offsets)
}

#[cold]
fn bad_header(head: &[u8], offset: u64) -> Error {
    let cut = |what: &str| Error::truncated(format!("the file is cut short inside {what}"));
    match record_length(head) {
        Some(length) => cut(&format!("a record of {length} bytes")),
        None if (head.len() as u64) < HEADER_BYTES => cut("a record's header"),
        None => framing::bad_length(head, offset),
    }
    .at(offset)
}

/// The data of what is to be exactly one frame.
#[inline]
pub fn checked(frame: &[u8]) -> Result<&[u8]> {
    let fails = |what| Error::new(ErrorKind::Checksum, format!("the {what}'s checksum fails"));
    let length = record_length(frame).ok_or_else(|| fails("length"))?;
    match frame[HEADER_BYTES as usize..].split_last_chunk() {
        Some((data, sum)) if data.len() as u64 == length => {
            let holds = masked_crc32c(data) == u32::from_le_bytes(*sum);
            holds.then_some(data).ok_or_else(|| fails("data"))
        }
        _ => Err(Error::decode(format!("the record's {length} bytes do not fit its offsets"))),
    }
}

/// The offsets that `index` gives for `source`. They must cover it with no gap.
pub fn read_index(index: &Source, source: &Source) -> Result<Vec<u64>> {
    let misfit = |why: String| {
        let name = index.name().unwrap_or_default();
        Error::decode(format!("the index {name} does not fit the file: {why}"))
            .with_remedy(Remedy::RewriteIndex)
    };
    let (mut lines, mut line, size) = (index.stream(0), Vec::new(), source.size_bytes());
    let (mut offsets, mut end) = (vec![0], 0);
    for number in 1u64.. {
        line.clear();
        if lines.by_ref().take(LONGEST_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let words = str::from_utf8(&line).unwrap_or("?").split_ascii_whitespace();
        let mut numbers = words.map(|word| word.parse::<u64>().ok());
        let (offset, bytes) = match [numbers.next(), numbers.next(), numbers.next()] {
            [None, ..] => continue,
            [Some(Some(offset)), Some(Some(bytes @ FRAMING_BYTES..)), None] => (offset, bytes),
            _ => return Err(misfit(format!("line {number} is not an offset and a size"))),
        };
        if offset != end || bytes > size - end {
            let why = format!("line {number} has {bytes} bytes from {offset} on");
            return Err(misfit(format!("{why}, where {} are left from {end} on", size - end)));
        }
        end += bytes;
        push(&mut offsets, end, size)?;
        if number % (1 << 16) == 0 {
            interrupt::poll()?;
        }
    }
    if end != size {
        return Err(misfit(format!("it covers {end} of {size} bytes")));
    }
    // Another file of the same size is unlikely to end in a record of the same size.
    if let [.., start, _] = offsets[..]
        && record_length(source.read(start..start + HEADER_BYTES, &mut line)?)
            != Some(end - start - FRAMING_BYTES)
    {
        return Err(misfit(format!("no record of its last line's size starts at byte {start}")));
    }
    Ok(offsets)
}

pub fn index_text(offsets: &[u64]) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for frame in offsets.windows(2) {
        memory::check_growth(text.len(), text.capacity(), LONGEST_LINE_BYTES as usize, 1)?;
        writeln!(text, "{} {}", frame[0], frame[1] - frame[0])?;
    }
    Ok(text)
}
