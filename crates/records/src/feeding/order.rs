//! Which records a shard's batches hold. Stored states rely on every number here: any change to the
//! order needs a new `version` of the state.

use std::ops::Range;

use tfmsg_wire::{Error, Result};

use crate::reading::Shard;

const ROUNDS: usize = 8;
/// A Feistel network over fewer bits shuffles unevenly.
const LEAST_BITS: u32 = 8;

/// One step of SplitMix64.
pub fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// A shuffle of the numbers below `count` that needs no table: a Feistel network over the next
/// power of two, applied again until the result is in range.
pub struct Permutation {
    count: u64,
    low_bits: u32,
    high_bits: u32,
    keys: [u64; ROUNDS],
}

impl Permutation {
    pub fn new(count: u64, seed: u64, epoch: u64) -> Self {
        let bits = (u64::BITS - count.saturating_sub(1).leading_zeros()).max(LEAST_BITS);
        let mut key = mix(seed) ^ epoch;
        let keys = [(); ROUNDS].map(|()| {
            key = mix(key);
            key
        });
        Self { count, low_bits: bits / 2, high_bits: bits - bits / 2, keys }
    }

    /// Replaces each position by the number that stands there.
    pub fn apply(&self, positions: &mut [u64]) {
        let (low_mask, high_mask) = ((1 << self.low_bits) - 1, (1 << self.high_bits) - 1);
        let mut left: Vec<_> = positions.iter_mut().collect();
        while !left.is_empty() {
            // Round by round, so that the processor works on many positions at once.
            for [first, second] in self.keys.as_chunks().0 {
                for position in &mut left {
                    let (high, low) = (**position >> self.low_bits, **position & low_mask);
                    let high = high ^ (mix(low ^ first) & high_mask);
                    **position = (high << self.low_bits) | (low ^ (mix(high ^ second) & low_mask));
                }
            }
            left.retain(|position| **position >= self.count);
        }
    }
}

/// A shard's stretch of an epoch's order, cut into as many batches as any other shard's.
pub struct Share {
    positions: Range<u64>,
    batch_size: u64,
    pub batches: u64,
}

impl Share {
    pub fn new(count: u64, shard: Shard, batch_size: u64, drop_remainder: bool) -> Result<Self> {
        let shards = shard.count as u64;
        let (fewest, most) = (count / shards, count.div_ceil(shards));
        let batches = if drop_remainder { fewest / batch_size } else { most.div_ceil(batch_size) };
        if fewest < batches {
            let cause = format!(
                "{count} records are too few to give each of {shards} shards {batches} {} of at \
                 most {batch_size}",
                if batches == 1 { "batch" } else { "batches" },
            );
            return Err(Error::usage(cause).with_hint("use fewer shards, or drop the remainder"));
        }
        Ok(Self { positions: shard.part_of(count), batch_size, batches })
    }

    pub fn batch(&self, number: u64) -> Range<u64> {
        let Range { start, end } = self.positions;
        let bound = |number: u64| match start.saturating_add(number.saturating_mul(self.batch_size))
        {
            // Nothing would be left for the last batch, so it takes half of the one before.
            bound if bound == end && number + 1 == self.batches => end - self.batch_size / 2,
            bound => bound.min(end),
        };
        bound(number)..bound(number + 1)
    }
}
