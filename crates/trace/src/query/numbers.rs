//! Columns of numbers for `events`. Much of a large table's time is the page faults of its own
//! memory, so a column that has one value throughout shares a buffer with the other batches.

use std::sync::{Mutex, PoisonError};

use arrow_array::{ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{ArrowNativeType, NullBufferBuilder, ScalarBuffer};

/// The latest few buffers that hold one value each.
#[derive(Default)]
pub struct Constants<T: ArrowNativeType>(Mutex<Vec<ScalarBuffer<T>>>);

impl<T: ArrowNativeType> Constants<T> {
    const KEPT: usize = 8;

    fn repeat(&self, value: T, len: usize) -> ScalarBuffer<T> {
        let mut buffers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = buffers.iter().position(|buffer| buffer.len() >= len && buffer[0] == value);
        // Batches differ a little in length, and the spare room serves the longer ones.
        let buffer =
            found.map_or_else(|| vec![value; len + len / 4 + 1].into(), |at| buffers.remove(at));
        buffers.truncate(Self::KEPT);
        buffers.insert(0, buffer);
        buffers[0].slice(0, len)
    }
}

/// Nothing is stored for each row until a second value turns up.
pub struct Numbers<T> {
    /// Empty while all `len` rows are `first`.
    values: Vec<T>,
    first: T,
    len: usize,
    capacity: usize,
    nulls: NullBufferBuilder,
}

impl<T: ArrowNativeType> Numbers<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            values: Vec::new(),
            first: T::default(),
            len: 0,
            capacity,
            nulls: NullBufferBuilder::new(capacity),
        }
    }

    #[inline]
    fn extend_values(&mut self, items: impl ExactSizeIterator<Item = T> + Clone) {
        if self.len == 0 {
            self.first = items.clone().next().unwrap_or_default();
        }
        let count = items.len();
        if !self.values.is_empty() || items.clone().any(|item| item != self.first) {
            self.values.reserve(self.capacity.saturating_sub(self.values.len()));
            self.values.resize(self.len, self.first);
            self.values.extend(items);
        }
        self.len += count;
    }

    #[inline]
    pub fn extend(&mut self, items: impl ExactSizeIterator<Item = T> + Clone) {
        self.nulls.append_n_non_nulls(items.len());
        self.extend_values(items);
    }

    pub fn repeat(&mut self, value: T, count: usize) {
        self.extend(std::iter::repeat_n(value, count));
    }

    #[inline]
    pub fn extend_nullable(&mut self, items: impl ExactSizeIterator<Item = Option<T>> + Clone) {
        match items.clone().filter(Option::is_none).count() {
            0 => self.nulls.append_n_non_nulls(items.len()),
            nulls if nulls == items.len() => self.nulls.append_n_nulls(nulls),
            _ => items.clone().for_each(|item| self.nulls.append(item.is_some())),
        }
        self.extend_values(items.map(Option::unwrap_or_default));
    }

    pub fn finish<A: ArrowPrimitiveType<Native = T>>(
        mut self,
        constants: &Constants<T>,
    ) -> PrimitiveArray<A> {
        let values = if self.values.is_empty() {
            constants.repeat(self.first, self.len)
        } else {
            self.values.into()
        };
        PrimitiveArray::new(values, self.nulls.finish())
    }
}
