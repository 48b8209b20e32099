//! Remote objects, and the sparse local copy that spares fetching a byte of one twice.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tfmsg_wire::{Error, Result, interrupt, memory, parallel};

use crate::spool::Spool;

/// Requests mostly wait, so this many threads suit remote sources whatever the number of cores.
pub const REQUESTS_AT_ONCE: usize = 8;
/// The least that is fetched, so that a hop from frame to frame seldom costs a request.
const BLOCK_BYTES: u64 = 64 << 10;
/// A gap of this many blocks costs less to fetch than a further request does.
const JOINED_BLOCKS: usize = 4;
/// How many blocks a request has when a large range is split.
const LEAST_BLOCKS: usize = 16;
/// Requests that start together end together, and then all wait for the store at once. So a reader
/// that streams gets few and long ones.
const MOST_STREAMED_BLOCKS: usize = 2048;
/// These two bound the memory of a reader that holds each reply whole.
const MOST_HELD_BLOCKS: usize = 768;
const HELD_AT_ONCE: usize = 4 * MOST_HELD_BLOCKS;

/// A remote object, read in ranges. Any threads may call it at once.
pub trait RangeReader: Send + Sync {
    /// Hands all the bytes of `range` to `take`, in order and in one part or more.
    fn read_range(
        &self,
        range: Range<u64>,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()>;

    /// Whether it hands on a reply in parts as they come, and never holds it whole.
    fn streams(&self) -> bool;
}

/// Any other state of a block is the id of the process in which a thread is fetching it. With no
/// lock, a fork in mid-fetch leaves the child nothing to wait for.
const MISSING: u32 = 0;
const PRESENT: u32 = u32::MAX;

pub struct Cache {
    reader: Arc<dyn RangeReader>,
    size_bytes: u64,
    spool: Spool,
    blocks: Box<[AtomicU32]>,
}

/// Blocks that this thread is fetching. They are missing again unless it succeeds.
struct Claim<'a> {
    blocks: &'a [AtomicU32],
    outcome: u32,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|block| block.store(self.outcome, SeqCst));
    }
}

impl Cache {
    pub fn new(reader: Arc<dyn RangeReader>, size_bytes: u64) -> Result<Self> {
        /// The size is only the store's word, and the blocks' states take memory.
        const GREATEST_BYTES: u64 = 1 << 42;
        if size_bytes > GREATEST_BYTES {
            return Err(Error::limit(format!("{size_bytes} bytes are too many to keep a copy of")));
        }
        let count = size_bytes.div_ceil(BLOCK_BYTES) as usize;
        memory::check_room(count * size_of::<AtomicU32>())?;
        let blocks = (0..count).map(|_| AtomicU32::new(MISSING)).collect();
        Ok(Self { reader, size_bytes, spool: Spool::new()?.end_at(size_bytes), blocks })
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let range = offset..offset + out.len() as u64;
        if !self.blocks_of(&range).all(|block| self.has(block)) {
            fetch(&[(self, &[range])], |_, _| Ok(()))?;
        }
        self.spool.read(offset, out)
    }

    fn has(&self, block: usize) -> bool {
        self.blocks[block].load(SeqCst) == PRESENT
    }

    fn blocks_of(&self, range: &Range<u64>) -> Range<usize> {
        match range.end.min(self.size_bytes) {
            end if end <= range.start => 0..0,
            end => (range.start / BLOCK_BYTES) as usize..end.div_ceil(BLOCK_BYTES) as usize,
        }
    }

    /// The runs of blocks that `ranges` need and that are not here, near neighbours joined.
    fn missing(&self, ranges: &[Range<u64>]) -> Vec<Range<usize>> {
        let mut wanted: Vec<_> = ranges.iter().map(|range| self.blocks_of(range)).collect();
        wanted.sort_unstable_by_key(|blocks| blocks.start);
        let (mut runs, mut seen) = (Vec::<Range<usize>>::new(), 0);
        for blocks in wanted {
            for block in (blocks.start.max(seen)..blocks.end).filter(|block| !self.has(*block)) {
                match runs.last_mut() {
                    Some(run)
                        if block - run.end <= JOINED_BLOCKS
                            && !(run.end..block).any(|between| self.has(between)) =>
                    {
                        run.end = block + 1
                    }
                    _ => runs.push(block..block + 1),
                }
            }
            seen = seen.max(blocks.end);
        }
        runs
    }

    /// Fetches those of `blocks` that no other thread is fetching, and waits for the others.
    fn complete(&self, mut blocks: Range<usize>) -> Result<()> {
        let process = std::process::id();
        let claim = |block: &&AtomicU32| {
            let state = block.load(SeqCst);
            ![PRESENT, process].contains(&state)
                && block.compare_exchange(state, process, SeqCst, SeqCst).is_ok()
        };
        while let Some(first) = blocks.clone().find(|block| !self.has(*block)) {
            blocks.start = first;
            interrupt::poll()?;
            let end = first + self.blocks[blocks.clone()].iter().take_while(claim).count();
            if end == first {
                std::thread::sleep(Duration::from_millis(1));
                continue;
            }
            let mut claim = Claim { blocks: &self.blocks[first..end], outcome: MISSING };
            let mut offset = first as u64 * BLOCK_BYTES;
            let range = offset..self.size_bytes.min(end as u64 * BLOCK_BYTES);
            self.reader.read_range(range, &mut |part| {
                self.spool.write(offset, part)?;
                offset += part.len() as u64;
                Ok(())
            })?;
            claim.outcome = PRESENT;
        }
        Ok(())
    }
}

/// Threads that fetch beside the one that asked. The process has few, however many threads ask,
/// so that opening many files at once does not multiply the requests.
struct Extra(usize);

static EXTRA_THREADS: AtomicUsize = AtomicUsize::new(0);

impl Extra {
    fn up_to(wanted: usize) -> Self {
        let share = |taken: usize| wanted.min(REQUESTS_AT_ONCE - 1 - taken);
        let taken = EXTRA_THREADS.fetch_update(SeqCst, SeqCst, |taken| Some(taken + share(taken)));
        Self(taken.map_or(0, share))
    }
}

impl Drop for Extra {
    fn drop(&mut self) {
        EXTRA_THREADS.fetch_sub(self.0, SeqCst);
    }
}

/// Fetches what the caches lack of their ranges. `advance` hears how many requests are done.
pub fn fetch(
    wanted: &[(&Cache, &[Range<u64>])],
    advance: impl Fn(u64, u64) -> Result<()>,
) -> Result<()> {
    let mut runs = Vec::new();
    for (cache, ranges) in wanted {
        runs.extend(cache.missing(ranges).into_iter().map(|run| (*cache, run)));
    }
    let total: usize = runs.iter().map(|(_, run)| run.len()).sum();
    let streams = runs.iter().all(|(cache, _)| cache.reader.streams());
    let most = if streams { MOST_STREAMED_BLOCKS } else { MOST_HELD_BLOCKS };
    let step = total.div_ceil(REQUESTS_AT_ONCE).clamp(LEAST_BLOCKS, most);
    let at_once = if streams { REQUESTS_AT_ONCE } else { HELD_AT_ONCE / step };
    let mut requests = Vec::new();
    for (cache, run) in runs {
        let split = run.clone().step_by(step);
        requests.extend(split.map(|first| (cache, first..run.end.min(first + step))));
    }
    let complete = |(): &mut (), job: usize| requests[job].0.complete(requests[job].1.clone());
    let count = |job: usize, ()| advance(job as u64 + 1, requests.len() as u64);
    let extra = Extra::up_to(requests.len().min(at_once).saturating_sub(1));
    parallel::in_order(1 + extra.0, requests.len(), || (), complete, count).map(drop)
}
