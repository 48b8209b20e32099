//! ArrayRecord: a Riegeli file whose last two chunks of records say where the others are.
//!
//! <https://github.com/google/array_record/blob/main/cpp/layout.proto>

use std::ops::Range;

use tfmsg_storage::riegeli::{BLOCK_BYTES, ChunkReader, Records, each_record, is_riegeli};
use tfmsg_storage::{Source, framing};
use tfmsg_wire::{Error, ErrorKind, Limits, Reader, Result, WireValue, memory};

use crate::event_log::field;
use crate::random::Layout;
use crate::reading::Shard;

const MAGIC: u64 = 0x7193_0e70_4fda_e05e;
const VERSION: u64 = 1;
const METADATA_KEY: u32 = 0x0a;
const CHUNK_HEADER_BYTES: u64 = 40;
const WINDOW_BYTES: u64 = 256 << 10;
const REMOTE_WINDOW_BYTES: u64 = 16 << 20;

/// Fields 1 to 3 of a message, which are all that count in each of the format's.
fn numbers(message: Option<&[u8]>) -> Option<[u64; 3]> {
    let (mut reader, mut numbers) = (Reader::new(message?), [0; 3]);
    while reader.has_more() {
        let key = reader.key().ok()?;
        if let (number @ 1..=3, WireValue::Varint(value)) = (key >> 3, reader.value(key).ok()?) {
            numbers[number as usize - 1] = value;
        }
    }
    Some(numbers)
}

/// What the chunk at the start of the last block says, if it is ArrayRecord's.
fn footer_offset(source: &Source) -> Result<Option<u64>> {
    const POSTSCRIPT_BYTES: u64 = 256;
    let (start, mut records) =
        (source.size_bytes().saturating_sub(BLOCK_BYTES), Records::default());
    let read =
        ChunkReader::default().read(source, start, POSTSCRIPT_BYTES, BLOCK_BYTES, &mut records);
    match (read, numbers(records.get(0))) {
        (Err(error), _) if !error.is_damage() && !matches!(error.kind(), ErrorKind::Limit) => {
            Err(error)
        }
        (_, Some([footer, MAGIC, _])) if footer < start => Ok(Some(footer)),
        _ => Ok(None),
    }
}

/// Whether the source is a TFRecord or an ArrayRecord file, by how it starts and ends.
pub fn holds_records(source: &Source) -> Result<bool> {
    Ok(framing::holds_records(source)?
        || is_riegeli(&source.head()?) && footer_offset(source)?.is_some())
}

pub fn layout(source: &Source, limits: Limits) -> Result<Layout> {
    let (size, limit_bytes) = (source.size_bytes(), limits.decompressed_bytes(source.size_bytes()));
    let Some(footer) = footer_offset(source)? else {
        let error = Error::truncated("the Riegeli file does not end as an ArrayRecord file does");
        let hint = "its end is cut off or damaged, its writer was not closed, or it is a trace";
        return Err(error.at(size.saturating_sub(BLOCK_BYTES)).with_hint(hint));
    };
    let malformed = || Error::decode("the ArrayRecord footer is malformed").at(footer);
    let mut offsets = Vec::<u64>::new();
    let (mut chunks, mut group_size) = (None::<u64>, None::<u64>);
    let (mut count, mut left) = (0u64, 0u64);
    each_record(source, footer..size - BLOCK_BYTES, limit_bytes, |record| {
        if chunks.is_none() {
            let [version, listed, all] =
                numbers(field(record, METADATA_KEY)).ok_or_else(malformed)?;
            if version != VERSION {
                return Err(Error::decode(format!("cannot read version {version} of ArrayRecord")));
            } else if listed > footer / CHUNK_HEADER_BYTES {
                return Err(malformed());
            }
            memory::check_room((listed as usize + 1) * size_of::<u64>())?;
            offsets.reserve_exact(listed as usize + 1);
            (chunks, count, left) = (Some(listed), all, all);
            return Ok(());
        }
        let [offset, _, held] = numbers(Some(record)).ok_or_else(malformed)?;
        let due = left.min(*group_size.get_or_insert(held));
        if held != due || chunks == Some(offsets.len() as u64) {
            return Err(malformed());
        }
        left -= held;
        offsets.push(offset);
        Ok(())
    })?;
    let is_whole = chunks == Some(offsets.len() as u64);
    offsets.push(footer);
    let layout = Layout { count, group_size: group_size.or(Some(1)), offsets };
    // A chunk spans at least as many bytes as it has records.
    let is_sound = is_whole && layout.is_sound() && count <= footer;
    is_sound.then_some(layout).ok_or_else(malformed)
}

/// The records of the chunk that was last decoded.
#[derive(Default)]
pub struct Chunk {
    reader: ChunkReader,
    records: Records,
}

impl Chunk {
    /// `stored` starts with the bytes of the chunk that is `unit` of `layout`.
    pub fn decode(
        &mut self,
        layout: &Layout,
        unit: usize,
        stored: &[u8],
        limit_bytes: u64,
    ) -> Result<()> {
        let (offset, group_size) = (layout.offsets[unit], layout.group_size.unwrap_or(1));
        self.reader.decode(stored, offset, limit_bytes, &mut self.records)?;
        let (held, due) =
            (self.records.len() as u64, group_size.min(layout.count - unit as u64 * group_size));
        if held != due {
            let cause = format!("the chunk has {held} records, where the footer has {due}");
            return Err(Error::decode(cause).at(offset));
        }
        Ok(())
    }

    /// `record` counts from the start of the file.
    pub fn record(&self, layout: &Layout, record: u64) -> &[u8] {
        let within = record % layout.group_size.unwrap_or(1);
        self.records.get(within as usize).expect("decode checked the number of records")
    }
}

/// Reads a file's records in order, many chunks at a time.
#[derive(Default)]
pub struct Walk {
    layout: Layout,
    /// Why there is no layout, until that is reported.
    fault: Option<Error>,
    /// The record after the last one to give.
    end: u64,
    limit_bytes: u64,
    window: Vec<u8>,
    units_in_window: Range<usize>,
    chunk: Chunk,
    decoded: Option<usize>,
}

impl Walk {
    pub fn new(source: &Source, limits: Limits) -> Self {
        let limit_bytes = limits.decompressed_bytes(source.size_bytes());
        match layout(source, limits) {
            Ok(layout) => Self { end: layout.count, layout, limit_bytes, ..Self::default() },
            Err(error) => Self { fault: Some(error), ..Self::default() },
        }
    }

    /// Ends with the shard's records, and gives the first of them.
    pub fn narrow_to(&mut self, shard: Shard) -> u64 {
        let own = shard.part_of(self.layout.count);
        self.end = own.end;
        own.start
    }

    /// The offset of the record's chunk, and the record. `None` after the last.
    #[inline]
    pub fn get(&mut self, source: &Source, record: u64) -> Result<Option<(u64, &[u8])>> {
        if record >= self.end {
            return self.fault.take().map_or(Ok(None), Err);
        }
        let unit = self.layout.unit_of(record);
        if self.decoded != Some(unit) {
            self.decode(source, unit)?;
        }
        Ok(Some((self.layout.offsets[unit], self.chunk.record(&self.layout, record))))
    }

    fn decode(&mut self, source: &Source, unit: usize) -> Result<()> {
        let Self { layout, window, units_in_window: units, .. } = self;
        if !units.contains(&unit) {
            let size = if source.is_remote() { REMOTE_WINDOW_BYTES } else { WINDOW_BYTES };
            let own = &layout.offsets[unit..=layout.unit_of(self.end - 1)];
            let wanted = unit..unit + own.partition_point(|offset| offset - own[0] < size);
            *window = source.read(layout.bytes_of(wanted.clone()), &mut Vec::new())?.to_vec();
            *units = wanted;
        }
        self.decoded = None;
        let start = (layout.offsets[unit] - layout.offsets[units.start]) as usize;
        self.chunk.decode(layout, unit, &window[start..], self.limit_bytes)?;
        self.decoded = Some(unit);
        Ok(())
    }

    /// For a damaged `record`: the next one that may be sound, and how many bytes are lost.
    pub fn after_damage(&self, record: u64) -> (u64, Option<u64>) {
        let Some(group_size) = self.layout.group_size else { return (record, None) };
        let unit = self.layout.unit_of(record);
        let lost = self.layout.bytes_of(unit..unit + 1);
        ((unit as u64 + 1) * group_size, Some(lost.end - lost.start))
    }

    /// Where the record's chunk starts.
    pub fn offset_of(&self, record: u64) -> u64 {
        self.layout.offsets.get(self.layout.unit_of(record)).copied().unwrap_or(0)
    }
}
