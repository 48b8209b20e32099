//! Where chunks start and end.

use highway::{HighwayHash, HighwayHasher, Key};
use tfmsg_wire::{Error, ErrorKind, Result, interrupt, memory};

use crate::Source;

pub const BLOCK_BYTES: u64 = 1 << 16;
const BLOCK_HEADER_BYTES: u64 = 24;
const USABLE_BYTES: u64 = BLOCK_BYTES - BLOCK_HEADER_BYTES;
pub(super) const HEADER_BYTES: usize = 40;
/// What a chunk's header spans when a block header interrupts it.
pub(super) const LONGEST_SPAN_BYTES: u64 = HEADER_BYTES as u64 + BLOCK_HEADER_BYTES;

/// Every file opens with the same block header and chunk header. Either one's hash will do, so that
/// a file with a damaged start is still recognised.
pub fn is_riegeli(head: &[u8]) -> bool {
    head.starts_with(b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f")
        || head.get(16..32) == Some(b"\x40\0\0\0\0\0\0\0\x91\xba\xc2\x3c\x92\x87\xe1\xa9")
}

pub(super) fn hash(data: &[u8]) -> u64 {
    let words = [b"Riegeli/", b"records\n", b"Riegeli/", b"records\n"];
    HighwayHasher::new(Key(words.map(|word| u64::from_le_bytes(*word)))).hash64(data)
}

#[derive(Clone, Copy, Debug)]
pub struct ChunkHeader {
    pub offset: u64,
    /// Where the next chunk starts.
    pub end: u64,
    pub record_count: u64,
    /// The sum of the records' sizes.
    pub decoded_bytes: u64,
    pub(super) kind: u8,
    pub(super) data_bytes: u64,
    pub(super) data_hash: u64,
}

impl ChunkHeader {
    /// Reads the header alone. The chunk's end may lie past the source's.
    pub fn read(source: &Source, offset: u64) -> Result<Self> {
        let range = offset..offset.saturating_add(LONGEST_SPAN_BYTES);
        Self::parse(source.read(range, &mut Vec::new())?, offset)
    }

    /// `stored` has the file's bytes from `offset` on.
    pub(super) fn parse(stored: &[u8], offset: u64) -> Result<Self> {
        if possible_start(offset) != offset {
            return Err(Error::decode("no Riegeli chunk can start in a block header").at(offset));
        }
        let mut joined = Vec::new();
        let bytes = without_block_headers(stored, offset, HEADER_BYTES, &mut joined)?;
        let (words, _) = bytes.as_chunks::<8>();
        let word = |index: usize| u64::from_le_bytes(words[index]);
        if word(0) != hash(&bytes[8..]) {
            let cause = "the hash of a Riegeli chunk's header does not match";
            return Err(Error::new(ErrorKind::Checksum, cause).at(offset));
        }
        let (data_bytes, record_count) = (word(1), word(3) >> 8);
        // A chunk spans at least as many bytes as it has records.
        let end = after(offset, data_bytes.saturating_add(HEADER_BYTES as u64))
            .max(possible_start(offset.saturating_add(record_count)));
        let (data_hash, kind, decoded_bytes) = (word(2), word(3) as u8, word(4));
        Ok(Self { offset, end, record_count, decoded_bytes, kind, data_bytes, data_hash })
    }

    pub(super) fn within(self, end: u64) -> Result<Self> {
        if self.end > end { Err(cut_short(self.offset)) } else { Ok(self) }
    }
}

fn cut_short(offset: u64) -> Error {
    Error::truncated("the file is cut short inside the Riegeli chunk").at(offset)
}

/// Where `size_bytes` of a chunk that starts at `offset` end, block headers included.
fn after(offset: u64, size_bytes: u64) -> u64 {
    let used = (offset % BLOCK_BYTES + USABLE_BYTES - 1) % BLOCK_BYTES;
    let headers = size_bytes.saturating_add(used) / USABLE_BYTES;
    offset.saturating_add(size_bytes).saturating_add(headers * BLOCK_HEADER_BYTES)
}

/// A chunk starts neither inside a block header nor right after one.
fn possible_start(offset: u64) -> u64 {
    match offset % BLOCK_BYTES {
        used @ 1..=BLOCK_HEADER_BYTES => offset.saturating_add(BLOCK_HEADER_BYTES + 1 - used),
        _ => offset,
    }
}

/// The first `size` bytes of the chunk at `offset`, which are copied only if a block header
/// interrupts them. Block headers say nothing that the chunk's own does not, and are not checked.
pub(super) fn without_block_headers<'a>(
    stored: &'a [u8],
    offset: u64,
    size: usize,
    joined: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let span = after(offset, size as u64) - offset;
    let stored = stored.get(..span as usize).ok_or_else(|| cut_short(offset))?;
    if stored.len() == size {
        return Ok(stored);
    }
    joined.clear();
    if joined.capacity() < size {
        memory::check_room(size)?;
        joined.reserve_exact(size);
    }
    let (first, blocks) = stored.split_at((offset.wrapping_neg() % BLOCK_BYTES) as usize);
    joined.extend_from_slice(first);
    for block in blocks.chunks(BLOCK_BYTES as usize) {
        joined.extend_from_slice(&block[BLOCK_HEADER_BYTES as usize..]);
    }
    Ok(joined)
}

/// Where reading can go on after the damaged header at `offset`: the next header of a chunk of
/// records whose hash matches, or the source's end. Block headers would lead there too, but past the
/// sound chunks in the same block.
pub fn next_sound_header(source: &Source, offset: u64) -> Result<u64> {
    const WINDOW_BYTES: usize = 1 << 20;
    let mut buffer = Vec::new();
    for start in (offset + 1..source.size_bytes()).step_by(WINDOW_BYTES) {
        interrupt::poll()?;
        let end = start + WINDOW_BYTES as u64 + LONGEST_SPAN_BYTES;
        let window = source.read(start..end, &mut buffer)?;
        for index in 0..window.len().min(WINDOW_BYTES) {
            let at = start + index as u64;
            // The kind is the header's 25th byte.
            let kind = window.get((after(at, 25) - 1 - start) as usize);
            if matches!(kind, Some(b'r' | b't')) && ChunkHeader::parse(&window[index..], at).is_ok()
            {
                return Ok(at);
            }
        }
    }
    Ok(source.size_bytes())
}
