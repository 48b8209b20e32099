//! Batches of Examples as arrays, epoch after epoch, from any position.

mod order;
mod prefetch;

use std::sync::Arc;

use tfmsg_storage::checksum::masked_crc32c;
use tfmsg_wire::{Error, Result, memory, parallel};

use crate::examples::{ArrayParser, Arrays, Rows};
use crate::random::{self, Found, RecordIndex};
use crate::reading::{Input, Pass, Records, Shard};
use order::{Permutation, Share, mix};
pub use prefetch::Prefetch;
use prefetch::{Job, Jobs};

/// What has been given so far.
#[derive(Clone, Copy)]
pub struct Position {
    pub epoch: u64,
    /// Within the epoch.
    pub batches: u64,
    /// Where a feed in order found its last record: the file, the record in it, and the offset.
    pub last: Option<(usize, u64, u64)>,
}

#[derive(Clone, Copy)]
pub struct FeedOptions {
    pub batch_size: usize,
    /// `None` never ends.
    pub epochs: Option<u64>,
    pub drop_remainder: bool,
}

impl FeedOptions {
    fn has_epoch(self, epoch: u64) -> bool {
        self.epochs.is_none_or(|epochs| epoch < epochs)
    }
}

#[derive(Clone)]
enum Order {
    Files(Records),
    Indexed { index: Arc<RecordIndex>, share: Arc<Share>, seed: Option<u64> },
}

pub struct Feed {
    order: Order,
    parser: Arc<ArrayParser>,
    options: FeedOptions,
}

/// A batch, and the position after it.
pub type Fed = (Arrays, Position);

impl Feed {
    /// Streams the files, and so needs no offsets.
    pub fn in_order(records: Records, parser: ArrayParser, options: FeedOptions) -> Self {
        Self { order: Order::Files(records), parser: Arc::new(parser), options }
    }

    pub fn indexed(
        index: Arc<RecordIndex>,
        seed: Option<u64>,
        shard: Shard,
        parser: ArrayParser,
        options: FeedOptions,
    ) -> Result<Self> {
        let FeedOptions { batch_size, epochs, drop_remainder } = options;
        let share = Arc::new(Share::new(index.count(), shard, batch_size as u64, drop_remainder)?);
        if share.batches == 0 && epochs.is_none() {
            return Err(endless_and_empty());
        }
        Ok(Self { order: Order::Indexed { index, share, seed }, parser: Arc::new(parser), options })
    }

    pub fn after(&self, position: Position) -> Result<Prefetch<Fed>> {
        let (parser, options) = (self.parser.clone(), self.options);
        match self.order.clone() {
            Order::Files(records)
                if position.last.is_none_or(|last| last.0 < records.inputs.len()) =>
            {
                let calls_back = records.inputs.iter().any(Input::is_remote);
                Ok(Prefetch::new(streamed(records, parser, options, position), calls_back))
            }
            Order::Indexed { index, share, seed } if position.batches <= share.batches => {
                let calls_back = index.is_remote;
                Ok(Prefetch::new(picked(index, share, seed, parser, options, position), calls_back))
            }
            _ => Err(Error::usage("the state's position is not in this data")),
        }
    }
}

fn endless_and_empty() -> Error {
    Error::usage("there are too few records for one batch, so endless epochs would give nothing")
}

fn streamed(
    records: Records,
    parser: Arc<ArrayParser>,
    options: FeedOptions,
    mut position: Position,
) -> Jobs<Fed> {
    let mut open = None::<Pass>;
    Box::new(move || {
        while options.has_epoch(position.epoch) {
            let pass = match (&mut open, position.last) {
                (Some(pass), _) => pass,
                (none, None) => none.insert(records.pass()),
                (none, Some(last)) => none.insert(records.pass_after(last)?),
            };
            let mut block = pass.block(options.batch_size, usize::MAX)?;
            if block.as_ref().is_some_and(|block| block.len() < options.batch_size) {
                // A fault ends a block too, and must not pass for the end of the epoch.
                pass.block(1, 1)?;
                block.take_if(|_| options.drop_remainder);
            }
            if let Some(block) = block {
                position.batches += 1;
                position.last = Some(block.place(block.len() - 1));
                let (parser, position) = (parser.clone(), position);
                let job: Job<Fed> =
                    Box::new(move || Ok((parser.parse(Box::new(block))?, position)));
                return Ok(Some(job));
            } else if position.batches == 0 {
                return options.epochs.map(|_| None).ok_or_else(endless_and_empty);
            }
            (position, open) =
                (Position { epoch: position.epoch + 1, batches: 0, last: None }, None);
        }
        Ok(None)
    })
}

struct Picked {
    index: Arc<RecordIndex>,
    positions: Vec<u64>,
    records: Found,
}

impl Rows for Picked {
    fn count(&self) -> usize {
        self.positions.len()
    }

    fn row(&self, row: usize) -> &[u8] {
        self.records.record(row)
    }

    fn place_error(&self, error: Error, row: usize) -> Error {
        self.index.locate(error, self.positions[row])
    }
}

fn picked(
    index: Arc<RecordIndex>,
    share: Arc<Share>,
    seed: Option<u64>,
    parser: Arc<ArrayParser>,
    options: FeedOptions,
    mut position: Position,
) -> Jobs<Fed> {
    Box::new(move || {
        if position.batches == share.batches {
            (position.epoch, position.batches) = (position.epoch.saturating_add(1), 0);
        }
        if share.batches == 0 || !options.has_epoch(position.epoch) {
            return Ok(None);
        }
        let (index, parser, turns) = (index.clone(), parser.clone(), share.batch(position.batches));
        position.batches += 1;
        let after = position;
        let job: Job<Fed> = Box::new(move || {
            memory::check_room((turns.end - turns.start) as usize * size_of::<u64>())?;
            let mut positions: Vec<_> = turns.collect();
            if let Some(seed) = seed {
                Permutation::new(index.count(), seed, after.epoch).apply(&mut positions);
            }
            let records = index.read(&positions)?;
            Ok((parser.parse(Box::new(Picked { index, positions, records }))?, after))
        });
        Ok(Some(job))
    })
}

/// Tells data sets apart by the size and both ends of each file, wherever they lie and whatever
/// their names. It is in stored states, so it never changes.
pub fn fingerprint(inputs: &[Input]) -> Result<u64> {
    /// Enough to reach where an ArrayRecord file has the offset of its footer.
    const TAIL_BYTES: u64 = 64 << 10;
    const HEAD_BYTES: u64 = 4 << 10;
    let marks = parallel::map(random::threads_for(inputs.iter()), inputs, |input| {
        let (source, mut buffer) = (input.open()?, Vec::new());
        let size = source.size_bytes();
        let mut sum = |range| source.read(range, &mut buffer).map(masked_crc32c).map(u64::from);
        Ok([size, sum(0..HEAD_BYTES)?, sum(size.saturating_sub(TAIL_BYTES)..size)?])
    })?;
    Ok(marks.into_iter().flatten().fold(0, |sum, mark| mix(sum ^ mark)))
}
