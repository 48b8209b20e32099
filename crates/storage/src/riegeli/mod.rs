//! The Riegeli container, which holds `.xplane.riegeli` traces and ArrayRecord files: a run of
//! chunks of records, interrupted by a block header at every multiple of 64 KiB.
//!
//! <https://github.com/google/riegeli/blob/master/doc/riegeli_records_file_format.md>

mod header;
mod simple;

use std::ops::Range;

use tfmsg_wire::{Error, ErrorKind, Result};

use crate::Source;
pub use header::{BLOCK_BYTES, ChunkHeader, is_riegeli, next_sound_header};
use header::{HEADER_BYTES, hash, without_block_headers};
pub use simple::Records;

/// Reads chunks. It keeps its buffers and decompression context, so use one for each thread.
///
/// Every error carries the offset of its chunk. The caller adds the file's name.
#[derive(Default)]
pub struct ChunkReader {
    fetched: Vec<u8>,
    /// A chunk that block headers interrupt, without them.
    joined: Vec<u8>,
    decoder: simple::Decoder,
}

impl ChunkReader {
    /// Reads the chunk at `offset` into `records`. Signature, metadata and padding chunks have none.
    ///
    /// One read is enough if the chunk spans at most `expected_bytes`. Records that inflate to more
    /// than `limit_bytes` are refused.
    pub fn read(
        &mut self,
        source: &Source,
        offset: u64,
        expected_bytes: u64,
        limit_bytes: u64,
        records: &mut Records,
    ) -> Result<ChunkHeader> {
        records.clear();
        let wanted = offset..offset.saturating_add(expected_bytes.max(header::LONGEST_SPAN_BYTES));
        let mut stored = source.read(wanted, &mut self.fetched)?;
        let header = ChunkHeader::parse(stored, offset)?.within(source.size_bytes())?;
        if (stored.len() as u64) < header.end - offset {
            stored = source.read(offset..header.end, &mut self.fetched)?;
        }
        let data = checked_data(&header, stored, &mut self.joined)?;
        self.decoder.decode(&header, data, limit_bytes, records).map(|()| header)
    }

    /// As [`Self::read`], where `stored` has the file's bytes from `offset` on, as after one request
    /// for several chunks.
    pub fn decode(
        &mut self,
        stored: &[u8],
        offset: u64,
        limit_bytes: u64,
        records: &mut Records,
    ) -> Result<ChunkHeader> {
        records.clear();
        let end = offset.saturating_add(stored.len() as u64);
        let header = ChunkHeader::parse(stored, offset)?.within(end)?;
        let data = checked_data(&header, stored, &mut self.joined)?;
        self.decoder.decode(&header, data, limit_bytes, records).map(|()| header)
    }
}

/// Hands each record of the chunk at the start of `bytes` to `take`. For a chunk of very many tiny
/// records, this needs half the memory that [`Records`] do.
pub fn each_record(
    source: &Source,
    bytes: Range<u64>,
    limit_bytes: u64,
    take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (offset, mut fetched, mut joined) = (bytes.start, Vec::new(), Vec::new());
    let stored = source.read(bytes, &mut fetched)?;
    let header = ChunkHeader::parse(stored, offset)?.within(offset + stored.len() as u64)?;
    let size = HEADER_BYTES + checked_data(&header, stored, &mut joined)?.len();
    if joined.is_empty() {
        joined.extend_from_slice(&stored[..size]);
    }
    drop(fetched);
    simple::each_record(&header, &joined[HEADER_BYTES..], limit_bytes, take)
        .map_err(|error| error.at(offset))
}

/// `stored` starts with the whole chunk.
fn checked_data<'a>(
    header: &ChunkHeader,
    stored: &'a [u8],
    joined: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let size = HEADER_BYTES + header.data_bytes as usize;
    let data = &without_block_headers(stored, header.offset, size, joined)?[HEADER_BYTES..];
    if hash(data) != header.data_hash {
        let cause = "the hash of a Riegeli chunk does not match its data";
        return Err(Error::new(ErrorKind::Checksum, cause).at(header.offset));
    }
    Ok(data)
}
