//! Where a file's records are.

use std::ops::Range;

/// A unit is what is read and checked at once: a TFRecord's frame, or an ArrayRecord's chunk.
#[derive(Clone, Default)]
pub struct Layout {
    pub count: u64,
    /// The records in each chunk but the last. `None` for a TFRecord file.
    pub group_size: Option<u64>,
    /// Where each unit starts, and where the last one ends.
    pub offsets: Vec<u64>,
}

impl Layout {
    pub(crate) fn of_frames(offsets: Vec<u64>) -> Self {
        Self { count: offsets.len() as u64 - 1, group_size: None, offsets }
    }

    pub(crate) fn unit_of(&self, record: u64) -> usize {
        self.group_size.map_or(record, |size| record / size) as usize
    }

    pub(crate) fn bytes_of(&self, units: Range<usize>) -> Range<u64> {
        self.offsets[units.start]..self.offsets[units.end]
    }

    /// Whether the parts agree with each other.
    pub fn is_sound(&self) -> bool {
        let group_size = self.group_size.unwrap_or(1);
        group_size > 0
            && self.count.div_ceil(group_size).checked_add(1) == Some(self.offsets.len() as u64)
            && self.offsets.is_sorted()
    }
}
