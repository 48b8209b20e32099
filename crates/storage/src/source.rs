//! Bytes that any thread can read by offset. Files are read, not mapped: a mapped file that
//! shrinks kills the process.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use tfmsg_wire::{Error, Result, interrupt, memory, parallel};

use crate::open_file::OpenFile;
use crate::remote::{self, Cache, RangeReader};
use crate::spool::Spool;

const COPY_BYTES: usize = 1 << 20;
const PARALLEL_READ_BYTES: usize = 4 << 20;
/// A request to a remote store costs far more than its bytes do.
const REMOTE_READ_BYTES: usize = 16 << 20;

enum Store {
    File(OpenFile),
    Spool(Spool),
    Memory(Box<dyn AsRef<[u8]> + Send + Sync>),
    Remote(Arc<dyn RangeReader>),
    Cached(Cache),
}

#[derive(Clone)]
pub struct Source {
    name: Option<Arc<str>>,
    size_bytes: u64,
    store: Arc<Store>,
}

impl Source {
    fn new(name: Option<&str>, size_bytes: u64, store: Store) -> Self {
        Self { name: name.map(Arc::from), size_bytes, store: Arc::new(store) }
    }

    /// Opens a regular file.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let file = OpenFile::new(path).map_err(|error| error.in_file(Some(name)))?;
        Ok(Self::new(Some(name), file.version.size_bytes, Store::File(file)))
    }

    pub fn from_memory(name: Option<&str>, data: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self::new(name, data.as_ref().len() as u64, Store::Memory(Box::new(data)))
    }

    pub fn from_remote(name: &str, size_bytes: u64, reader: impl RangeReader + 'static) -> Self {
        Self::new(Some(name), size_bytes, Store::Remote(Arc::new(reader)))
    }

    /// Copies a stream to a temporary file that has no name and goes with the source. A short
    /// stream stays in memory.
    pub fn spool(name: Option<&str>, stream: &mut dyn Read) -> Result<Self> {
        let mut block = Vec::new();
        let mut refill = |block: &mut Vec<u8>| {
            block.clear();
            stream.take(COPY_BYTES as u64).read_to_end(block)
        };
        if refill(&mut block)? < COPY_BYTES {
            return Ok(Self::from_memory(name, block));
        }
        let (spool, mut size_bytes) = (Spool::new()?, 0);
        while !block.is_empty() {
            spool.write(size_bytes, &block)?;
            size_bytes += block.len() as u64;
            interrupt::poll()?;
            refill(&mut block)?;
        }
        Ok(Self::from_spool(name, size_bytes, spool))
    }

    pub(crate) fn from_spool(name: Option<&str>, size_bytes: u64, spool: Spool) -> Self {
        Self::new(name, size_bytes, Store::Spool(spool.end_at(size_bytes)))
    }

    /// A remote source that keeps what it fetches in a temporary file, and so fetches no byte
    /// twice. Any other source, or one that is cached already, is returned as it is.
    pub fn cached(&self) -> Result<Self> {
        let Store::Remote(reader) = &*self.store else { return Ok(self.clone()) };
        let cache = Cache::new(reader.clone(), self.size_bytes);
        let cache = cache.map_err(|error| error.in_file(self.name()))?;
        Ok(Self::new(self.name(), self.size_bytes, Store::Cached(cache)))
    }

    /// Fetches what a cached source lacks of `ranges`, several requests at once. Call it before
    /// workers read those ranges. For any other source it does nothing.
    pub fn prefetch(&self, ranges: &[Range<u64>]) -> Result<()> {
        Self::prefetch_all([(self, ranges)])
    }

    /// As [`Source::prefetch`], with the requests to many sources under way at once.
    pub fn prefetch_all<'a>(
        wanted: impl IntoIterator<Item = (&'a Self, &'a [Range<u64>])>,
    ) -> Result<()> {
        let cached = wanted.into_iter().filter_map(|(source, ranges)| match &*source.store {
            Store::Cached(cache) => Some((cache, ranges)),
            _ => None,
        });
        match &Vec::from_iter(cached)[..] {
            [] => Ok(()),
            cached => remote::fetch(cached, interrupt::advance),
        }
    }

    /// A local file that holds no descriptor of its own, and so must stay at its path. Any other
    /// source is returned as it is.
    pub fn pooled(&self) -> Self {
        let Store::File(file) = &*self.store else { return self.clone() };
        Self::new(self.name(), self.size_bytes, Store::File(file.pooled()))
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// When a file last changed, from the epoch.
    pub fn modified_ns(&self) -> Option<i128> {
        let Store::File(file) = &*self.store else { return None };
        Some(match file.version.modified?.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        })
    }

    /// Whether a read can wait for a request, as that of a cached source can too.
    pub fn is_remote(&self) -> bool {
        matches!(*self.store, Store::Remote(_) | Store::Cached(_))
    }

    /// The bytes of `range`, cut at the source's end. `buffer` is used where they must be copied.
    pub fn read<'a>(&'a self, range: Range<u64>, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let end = range.end.min(self.size_bytes);
        let start = range.start.min(end);
        if let Store::Memory(data) = &*self.store {
            return Ok(&(**data).as_ref()[start as usize..end as usize]);
        }
        let size = self.make_room(buffer, end - start)?;
        self.fill(start, &mut buffer[..size])?;
        Ok(&buffer[..size])
    }

    /// The whole source, read on all cores.
    pub fn read_all<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if !matches!(*self.store, Store::File(_) | Store::Spool(_)) {
            return self.read(0..self.size_bytes, buffer);
        }
        let size = self.make_room(buffer, self.size_bytes)?;
        let parts = buffer[..size].chunks_mut(PARALLEL_READ_BYTES).enumerate();
        let fill = |(index, part)| self.fill((index * PARALLEL_READ_BYTES) as u64, part);
        parallel::map(parallel::all_cores(), parts, fill)?;
        self.check_unchanged()?;
        Ok(&buffer[..size])
    }

    /// The first bytes, from which a format is recognised.
    pub fn head(&self) -> Result<Vec<u8>> {
        Ok(self.read(0..4096, &mut Vec::new())?.to_vec())
    }

    fn make_room(&self, buffer: &mut Vec<u8>, size_bytes: u64) -> Result<usize> {
        let size = usize::try_from(size_bytes).unwrap_or(usize::MAX);
        if buffer.len() < size {
            // A zeroed allocation leaves its pages untouched but cannot report failure, so the
            // size is tried first.
            *buffer = Vec::new();
            memory::check_room(size).map_err(|_| {
                Error::limit(format!("{size_bytes} bytes do not fit in memory"))
                    .in_file(self.name())
            })?;
            *buffer = vec![0; size];
        }
        Ok(size)
    }

    fn fill(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let filled = match &*self.store {
            _ if out.is_empty() => Ok(()),
            Store::File(file) => file.read(offset, out),
            Store::Spool(spool) => spool.read(offset, out),
            Store::Cached(cache) => cache.read(offset, out),
            Store::Memory(data) => {
                out.copy_from_slice(&(**data).as_ref()[offset as usize..][..out.len()]);
                Ok(())
            }
            Store::Remote(reader) => {
                let range = offset..offset + out.len() as u64;
                let mut rest = out;
                reader.read_range(range, &mut |part| Ok(io::Write::write_all(&mut rest, part)?))
            }
        };
        filled.map_err(|error| error.in_file(self.name()))
    }

    /// Fails if the file was written to since it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        let Store::File(file) = &*self.store else { return Ok(()) };
        file.check_unchanged().map_err(|error| error.in_file(self.name()))
    }

    /// Reads the source from `offset` on, in blocks that suit its store.
    pub fn stream(&self, offset: u64) -> impl io::BufRead + Send + use<> {
        let block = if self.is_remote() { REMOTE_READ_BYTES } else { 64 << 10 };
        let capacity = self.size_bytes.saturating_sub(offset).clamp(1, block as u64);
        io::BufReader::with_capacity(capacity as usize, Stream { source: self.clone(), offset })
    }
}

struct Stream {
    source: Source,
    offset: u64,
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let left = self.source.size_bytes.saturating_sub(self.offset);
        let size = left.min(out.len() as u64) as usize;
        if size > 0 {
            self.source.fill(self.offset, &mut out[..size])?;
        }
        self.offset += size as u64;
        Ok(size)
    }
}
