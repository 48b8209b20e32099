//! Decodes events by the way in which earlier ones were laid out.
//!
//! Most events have the same fields, in the same order and of the same sizes, as some event before
//! them. One masked comparison with such a layout then does the work of a walk from field to field:
//! it proves that the bytes are well formed, and tells where each value lies.

use std::sync::LazyLock;

use wide::bytemuck::cast;
use wide::{i16x8, i64x2, u8x16, u16x8, u64x2};

use crate::event::{Event, Form, Head, STAT_KEY, short_field};
use crate::ids::IdMap;
use crate::stat::{usual_stat, value_bits};

/// The longest event that a layout describes, with its key and length.
const LAYOUT_BYTES: usize = 128;
const BLOCK_BYTES: usize = 32;
/// Bounds what a chunk spends on events that have little in common.
const MOST_NEW_LAYOUTS: usize = 64;
/// A query plans for each layout in each chunk, so a smaller chunk starts with none.
const KEEPING_CHUNK_BYTES: usize = 32 << 10;

/// `TFMSG_PORTABLE=1` leaves every event to the plain loop, so that the tests can run on both.
static IS_USED: LazyLock<bool> = LazyLock::new(|| {
    cfg!(target_endian = "little")
        && std::env::var_os("TFMSG_PORTABLE").is_none_or(|set| set != "1")
});

/// From the start of an event or its content. It has 8 bytes at any offset that a `u8` holds.
pub type Window = [u8; 256 + 8];

/// A position among the layouts.
pub type LayoutId = u8;
/// Of an event that was decoded by a walk.
pub const NO_LAYOUT: LayoutId = 0;

/// A stat whose value is a varint.
#[derive(Clone, Copy)]
pub struct Placed {
    pub id: i64,
    pub key: u8,
    /// The value's first byte, from the start of the event's content.
    pub at: u8,
    pub size: u8,
}

#[derive(Clone, Copy, Default)]
struct Block {
    /// Leaves out the values' own bits, and all that follows the event.
    mask: [u8x16; 2],
    expected: [u8x16; 2],
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Layout {
    /// These two are of the offset and the duration.
    time_bits: u64x2,
    time_at: [u8; 2],
    /// The one before it with the same hash.
    next: LayoutId,
    id_bits: u32,
    form: Form,
    blocks: [Block; LAYOUT_BYTES / BLOCK_BYTES],
}

pub struct Layouts {
    all: Vec<Layout>,
    /// By layout. `None` unless every stat is a varint.
    stats: Vec<Option<Vec<Placed>>>,
    by_hash: [LayoutId; 1024],
    /// How many there may be by the end of this chunk.
    most: usize,
}

#[inline(always)]
fn vector(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(bytes[at..].first_chunk().copied().unwrap_or_default())
}

#[inline(always)]
pub fn word(window: &Window, at: u8) -> u64 {
    u64::from_le_bytes(window[usize::from(at)..].first_chunk().copied().unwrap_or_default())
}

/// Of the event's length, and of where its first varints end.
#[inline(always)]
fn hash(window: &Window) -> usize {
    let key = vector(window, 3).to_bitmask() << 8 | u32::from(window[1]);
    (key.wrapping_mul(0x9e37_79b1) >> 22) as usize
}

/// Closes the gap after each 7 bits of two varints.
#[inline(always)]
fn gathered(words: u64x2) -> i64x2 {
    let pairs: u16x8 = cast(words);
    let pairs: i16x8 = cast(pairs - ((pairs >> 8_u32) << 7_u32));
    let fours: u64x2 = cast(pairs.dot(cast([[1_i16, 1 << 14]; 4])));
    cast(fours & u64x2::splat((1 << 28) - 1) | (fours >> 32_u32) << 28_u32)
}

impl Layout {
    #[inline(always)]
    fn fits_block(&self, window: &Window, block: usize) -> bool {
        let (Block { mask, expected }, at) = (&self.blocks[block], block * BLOCK_BYTES);
        let low = (vector(window, at) & mask[0]).simd_eq(expected[0]);
        (low & (vector(window, at + 16) & mask[1]).simd_eq(expected[1])).all()
    }

    /// The first block holds the length, so after it `size` is this layout's own.
    #[inline(always)]
    fn fits(&self, window: &Window, size: usize) -> bool {
        self.fits_block(window, 0)
            && (size <= BLOCK_BYTES || self.fits_block(window, 1))
            && (size <= 2 * BLOCK_BYTES || self.fits_block(window, 2))
            && (size <= 3 * BLOCK_BYTES || self.fits_block(window, 3))
    }
}

impl Default for Layouts {
    fn default() -> Self {
        let (all, stats) = (vec![Layout::default()], vec![None]);
        Self { all, stats, by_hash: [NO_LAYOUT; 1024], most: 0 }
    }
}

impl Layouts {
    pub fn start_chunk(&mut self, size_bytes: usize) {
        let is_full = self.all.len() + MOST_NEW_LAYOUTS > LayoutId::MAX.into();
        if self.all.len() > 1 && (is_full || size_bytes < KEEPING_CHUNK_BYTES) {
            *self = Self::default();
        }
        self.most = if *IS_USED { self.all.len() + MOST_NEW_LAYOUTS } else { 0 };
    }

    /// Decodes events from `at` on while they have a known layout. Gives where it stops.
    #[inline(never)]
    pub fn decode(
        &self,
        data: &[u8],
        mut at: usize,
        kind_ids: &IdMap,
        start_ps: i64,
        events: &mut Vec<Event>,
    ) -> usize {
        let (all, origin) = (&self.all[..], i64x2::from_array([start_ps, 0]));
        // With no call in the loop, not even one that grows `events`, all stays in registers.
        while events.len() < events.capacity()
            && let Some(window) = data.get(at..).and_then(<[u8]>::first_chunk)
        {
            let (mut id, size) = (self.by_hash[hash(window)], 2 + usize::from(window[1]));
            let layout = loop {
                match all.get(usize::from(id)).filter(|_| id != NO_LAYOUT) {
                    None => return at,
                    Some(layout) if layout.fits(window, size) => break layout,
                    Some(layout) => id = layout.next,
                }
            };
            let id = word(window, 3) as u32 & layout.id_bits;
            let id = id - ((id & 0x7f00_7f00) >> 1);
            let Some(kind) = kind_ids.get_dense(id & 0xffff | id >> 16 << 14) else { return at };
            let words = [word(window, layout.time_at[0]), word(window, layout.time_at[1])];
            let times = gathered(u64x2::from_array(words) & layout.time_bits) + origin;
            events.push(Event::new(times.to_array(), kind, at + 2..at + size, layout.form));
            at += size;
        }
        at
    }

    /// Learns the layout of the event at the start of `bytes`, which has this head and then only
    /// stats, and is known to be well formed.
    #[inline]
    pub fn learn(&mut self, bytes: &[u8], head: &Head) {
        if self.all.len() < self.most
            && let Some(window) = bytes.first_chunk::<{ size_of::<Window>() }>()
            && 2 + usize::from(window[1]) <= LAYOUT_BYTES
            && head.values[0].len() <= size_of::<u32>()
        {
            self.add(window, head);
        }
    }

    #[cold]
    fn add(&mut self, window: &Window, head: &Head) {
        let (size, content) = (2 + usize::from(window[1]), &window[2..]);
        let (mut all_masks, mut stats) = ([0; LAYOUT_BYTES], Some(Vec::new()));
        all_masks[..size].fill(0xff);
        let mask = &mut all_masks[2..size];
        head.values.iter().for_each(|value| mask[value.clone()].fill(0x80));
        let mut at = head.size;
        while let Some(stat) = short_field(content, at, STAT_KEY).filter(|_| at < mask.len()) {
            if let Some((id, key, value)) = usual_stat(content, at, mask.len()) {
                let placed = Placed { id, key, at: value.start as u8, size: value.len() as u8 };
                stats.iter_mut().for_each(|stats| stats.push(placed));
                mask[value].fill(0x80);
            } else {
                stats = None;
                mask[stat.clone()].fill(0);
            }
            at = stat.end;
        }
        let block = |block: usize| {
            let halves = [0, 16].map(|half| block * BLOCK_BYTES + half);
            let mask = halves.map(|at| vector(&all_masks, at));
            Block { mask, expected: [0, 1].map(|half| vector(window, halves[half]) & mask[half]) }
        };
        let (id, [id_value, times @ ..]) = (self.all.len() as LayoutId, head.values.clone());
        self.all.push(Layout {
            time_bits: u64x2::from_array(times.clone().map(|value| value_bits(value.len()))),
            time_at: times.map(|value| 2 + value.start as u8),
            next: std::mem::replace(&mut self.by_hash[hash(window)], id),
            id_bits: value_bits(id_value.len()) as u32,
            form: Form { head_bytes: head.size as u8, layout: id, is_aggregated: false },
            blocks: std::array::from_fn(block),
        });
        self.stats.push(stats);
    }

    /// Each layout's stats, by its id, where they are known.
    pub fn iter(&self) -> impl Iterator<Item = Option<&[Placed]>> {
        self.stats.iter().map(Option::as_deref)
    }
}
