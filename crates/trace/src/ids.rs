//! Looks up a plane's metadata ids, which are mostly small but may be anything.

use foldhash::HashMap;

#[derive(Default)]
pub struct IdMap {
    /// By id, for ids not far past their count.
    dense: Vec<Option<u32>>,
    sparse: HashMap<i64, u32>,
}

impl IdMap {
    pub fn new(entries: impl ExactSizeIterator<Item = (i64, u32)>) -> Self {
        let dense_end = 4 * entries.len() + 256;
        let mut map = Self::default();
        for (id, value) in entries {
            match usize::try_from(id).ok().filter(|index| *index < dense_end) {
                Some(index) => {
                    map.dense.resize(map.dense.len().max(index + 1), None);
                    map.dense[index] = Some(value);
                }
                None => drop(map.sparse.insert(id, value)),
            }
        }
        map
    }

    /// As `get`, but `None` for any id that would need a hash.
    #[inline(always)]
    pub fn get_dense(&self, id: u32) -> Option<u32> {
        *self.dense.get(id as usize)?
    }

    #[inline(always)]
    pub fn get(&self, id: i64) -> Option<u32> {
        match usize::try_from(id).ok().and_then(|index| self.dense.get(index)) {
            Some(value) => *value,
            None => self.sparse.get(&id).copied(),
        }
    }
}
