//! Finds the features that were asked for in a record.

use foldhash::HashMap;
use tfmsg_wire::{Error, Result};

use super::wire::{Entry, ExampleKind, entries};
use crate::reading::Block;

/// Records that are parsed together.
pub trait Rows: Send + Sync {
    fn count(&self) -> usize;
    fn row(&self, row: usize) -> &[u8];
    /// Names the record in an error, which has its offset from the start of the record's data.
    fn place_error(&self, error: Error, row: usize) -> Error;
}

impl Rows for Block {
    fn count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn row(&self, row: usize) -> &[u8] {
        self.record(row)
    }

    fn place_error(&self, error: Error, row: usize) -> Error {
        self.locate(error, row)
    }
}

pub struct Finder {
    pub kind: ExampleKind,
    /// The column of each feature, and of each feature list.
    pub columns: [HashMap<Box<[u8]>, usize>; 2],
}

impl Finder {
    pub fn new(kind: ExampleKind) -> Self {
        Self { kind, columns: Default::default() }
    }

    /// Sets each column's entry in `found`.
    #[inline]
    pub fn find<'a>(&self, record: &'a [u8], found: &mut [Option<Entry<'a>>]) -> Result<()> {
        found.fill(None);
        entries(record, self.kind, |entry| {
            if let Some(column) = self.columns[usize::from(entry.is_feature_list)].get(entry.name) {
                found[*column] = Some(entry);
            }
            Ok(())
        })?;
        // Nothing is what another message of a like outline would give, so look closer.
        match found.iter().all(Option::is_none) {
            true => entries(record, self.kind, |entry| entry.list_kind(record).map(drop)),
            false => Ok(()),
        }
    }
}
