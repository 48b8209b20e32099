//! Simple chunks: the sizes of the records, then their contents, each compressed on its own.

use std::io::Read;

use tfmsg_wire::{Error, Reader, Remedy, Result, interrupt, memory};
use zstd_safe::DCtx;

use super::ChunkHeader;

/// The records of one chunk.
#[derive(Default)]
pub struct Records {
    contents: Vec<u8>,
    ends: Vec<usize>,
}

impl Records {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        Some(&self.contents[index.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub(super) fn clear(&mut self) {
        self.contents.clear();
        self.ends.clear();
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    sizes: Vec<u8>,
    zstd: Option<DCtx<'static>>,
}

impl Decoder {
    /// Fills the empty `records`, and leaves them empty on failure.
    pub fn decode(
        &mut self,
        header: &ChunkHeader,
        data: &[u8],
        limit_bytes: u64,
        records: &mut Records,
    ) -> Result<()> {
        let decoded = self.simple(header, data, limit_bytes, records);
        decoded.map_err(|error| {
            records.clear();
            error.at(header.offset)
        })
    }

    fn simple(
        &mut self,
        header: &ChunkHeader,
        data: &[u8],
        limit_bytes: u64,
        records: &mut Records,
    ) -> Result<()> {
        let Some((compression, sizes, contents)) = parts(header, data)? else { return Ok(()) };
        let zstd = &mut self.zstd;
        let mut inflate = |stored: &[u8], most_bytes: u64, out: &mut Vec<u8>| {
            inflate(compression, stored, most_bytes, limit_bytes, zstd, out)
        };
        inflate(sizes, header.record_count * 10, &mut self.sizes)?;
        inflate(contents, header.decoded_bytes, &mut records.contents)?;

        let mut sizes = Reader::new(&self.sizes);
        let mut end = 0u64;
        make_room(&mut records.ends, self.sizes.len().min(header.record_count as usize))?;
        while sizes.has_more() && (records.len() as u64) < header.record_count {
            end = end.saturating_add(sizes.varint().map_err(|_| disagreement())?);
            records.ends.push(end as usize);
        }
        let is_whole = !sizes.has_more()
            && records.len() as u64 == header.record_count
            && [header.decoded_bytes, records.contents.len() as u64] == [end; 2];
        if is_whole { Ok(()) } else { Err(disagreement()) }
    }
}

/// The compression, and the stored sizes and contents.
type Parts<'a> = (u8, &'a [u8], &'a [u8]);

/// `None` for a kind of chunk that has no records.
#[inline]
fn parts<'a>(header: &ChunkHeader, data: &'a [u8]) -> Result<Option<Parts<'a>>> {
    match header.kind {
        b'r' => {
            let (&compression, data) = data.split_first().ok_or_else(|| malformed("no data"))?;
            let mut reader = Reader::new(data);
            let sizes = reader.bytes().map_err(|_| malformed("its sizes pass its end"))?;
            Ok(Some((compression, sizes, reader.rest())))
        }
        b't' => Err(Error::decode("cannot read the transposed Riegeli chunk")
            .with_hint("write the file without the option `transpose`")),
        _ if header.record_count == 0 => Ok(None),
        kind => Err(malformed(format!("unknown type {kind:#04x}"))),
    }
}

pub(super) fn each_record(
    header: &ChunkHeader,
    data: &[u8],
    limit_bytes: u64,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let Some((compression, stored_sizes, stored)) = parts(header, data)? else { return Ok(()) };
    let (mut zstd, mut sizes, mut contents) = (None, Vec::new(), Vec::new());
    inflate(
        compression,
        stored_sizes,
        header.record_count * 10,
        limit_bytes,
        &mut zstd,
        &mut sizes,
    )?;
    let mut rest = stored;
    if compression != 0 {
        inflate(compression, stored, header.decoded_bytes, limit_bytes, &mut zstd, &mut contents)?;
        rest = contents.as_slice();
    }
    let mut sizes = Reader::new(&sizes);
    for _ in 0..header.record_count {
        let size = sizes.varint().map_err(|_| disagreement())?;
        let (record, after) = rest.split_at_checked(size as usize).ok_or_else(disagreement)?;
        take(record)?;
        rest = after;
    }
    if rest.is_empty() && !sizes.has_more() { Ok(()) } else { Err(disagreement()) }
}

/// Replaces `out` by the plain form of a buffer, of which the header allows `most_bytes`.
fn inflate(
    compression: u8,
    stored: &[u8],
    most_bytes: u64,
    limit_bytes: u64,
    zstd: &mut Option<DCtx<'static>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    if compression == 0 {
        make_room(out, stored.len())?;
        out.extend_from_slice(stored);
        return Ok(());
    }
    let mut reader = Reader::new(stored);
    let size = reader.varint().ok().filter(|size| *size <= most_bytes).ok_or_else(disagreement)?;
    if size > limit_bytes {
        return Err(past_limit(limit_bytes));
    }
    let (size, stored) = (usize::try_from(size).unwrap_or(usize::MAX), reader.rest());
    make_room(out, size)?;
    match compression {
        b'z' => {
            let context = zstd.get_or_insert_with(DCtx::create);
            context.decompress(out, stored).map_err(|_| malformed("corrupt zstd data"))?;
        }
        b's' => {
            out.resize(size, 0);
            let size = snap::raw::Decoder::new().decompress(stored, out);
            out.truncate(size.map_err(|_| malformed("corrupt Snappy data"))?);
        }
        b'b' => inflate_brotli(stored, size, limit_bytes, out)?,
        other => return Err(malformed(format!("unknown compression {other:#04x}"))),
    }
    if out.len() == size { Ok(()) } else { Err(disagreement()) }
}

fn inflate_brotli(stored: &[u8], size: usize, limit_bytes: u64, out: &mut Vec<u8>) -> Result<()> {
    // The decoder may fill its window before it gives a byte. Only after this mark is a window
    // larger than 16 MiB.
    if let [0x11, window_bits, ..] = stored
        && 1u64 << (window_bits & 63) > limit_bytes
    {
        return Err(past_limit(limit_bytes));
    }
    let corrupt = |_| malformed("corrupt Brotli data");
    let mut plain = brotli_decompressor::Decompressor::new(stored, stored.len().min(64 << 10));
    while out.len() < size {
        let start = out.len();
        out.resize(size.min(start + (4 << 20)), 0);
        plain.read_exact(&mut out[start..]).map_err(corrupt)?;
        interrupt::poll()?;
    }
    if plain.read(&mut [0]).map_err(corrupt)? == 0 { Ok(()) } else { Err(disagreement()) }
}

/// Empties `items`, and sees that `count` fit.
fn make_room<T>(items: &mut Vec<T>, count: usize) -> Result<()> {
    items.clear();
    if items.capacity() < count {
        *items = Vec::new();
        memory::check_room(count.saturating_mul(size_of::<T>()))?;
        items.reserve_exact(count);
    }
    Ok(())
}

fn past_limit(limit_bytes: u64) -> Error {
    Error::limit(format!("the data inflates past {limit_bytes} bytes in the Riegeli chunk"))
        .with_remedy(Remedy::RaiseMaxDecompressedBytes)
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::decode(format!("malformed Riegeli chunk ({why})"))
}

fn disagreement() -> Error {
    malformed("its sizes disagree")
}
