//! One feature's column, filled from the wire. It can drop its last row, for a record that fails
//! half-way and is skipped.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use tfmsg_table::check_size;
use tfmsg_wire::memory::Allowance;
use tfmsg_wire::{Error, Reader, Result};

use super::items::Items;
use super::wire::{Entry, ListKind, each, lists};

#[derive(Clone, Copy)]
pub struct FeatureType {
    pub(super) kind: ListKind,
    pub(super) is_text: bool,
    /// 0 for a scalar, 1 for a list, and 2 for a feature list.
    pub(super) depth: usize,
    /// Whether the feature may be absent from every record.
    pub(super) is_optional: bool,
}

impl FeatureType {
    /// Reads a name such as `int64`, `string[]?` or `float32[][]`.
    pub fn from_name(name: &str) -> Result<Self> {
        let (shape, is_optional) =
            name.strip_suffix('?').map_or((name, false), |rest| (rest, true));
        let item = shape.trim_end_matches("[]");
        let depth = (shape.len() - item.len()) / 2;
        let kind = match item {
            "int64" if depth <= 2 => ListKind::Int64,
            "float32" if depth <= 2 => ListKind::Float,
            "string" | "binary" if depth <= 2 => ListKind::Bytes,
            _ => {
                return Err(Error::usage(format!(
                    "{name:?} is not int64, float32, string or binary, with [] for a list, and \
                     then ? if no record need have it"
                )));
            }
        };
        Ok(Self { kind, is_text: item == "string", depth, is_optional })
    }

    pub(super) fn data_type(self) -> DataType {
        let item = match self.kind {
            ListKind::Int64 => DataType::Int64,
            ListKind::Float => DataType::Float32,
            ListKind::Bytes if self.is_text => DataType::Utf8,
            ListKind::Bytes => DataType::Binary,
        };
        (0..self.depth).fold(item, |item, _| DataType::new_list(item, true))
    }
}

/// The end of each row among the items below it, and whether the row is there.
struct Level {
    offsets: Vec<i32>,
    present: Vec<bool>,
}

impl Level {
    fn new(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { offsets, present: Vec::with_capacity(rows) }
    }

    #[inline]
    fn push(&mut self, items: usize, is_present: bool) -> Result<()> {
        self.offsets.push(check_size(items)?);
        self.present.push(is_present);
        Ok(())
    }

    /// Gives how many items the remaining rows have.
    fn truncate(&mut self, rows: usize) -> usize {
        self.offsets.truncate(rows + 1);
        self.present.truncate(rows);
        self.offsets[rows] as usize
    }

    fn nulls(present: Vec<bool>) -> Option<NullBuffer> {
        present.contains(&false).then(|| present.into())
    }

    fn wrap(self, items: ArrayRef) -> ArrayRef {
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        let offsets = OffsetBuffer::new(self.offsets.into());
        Arc::new(ListArray::new(field, offsets, items, Self::nulls(self.present)))
    }
}

pub struct FeatureColumn {
    feature_type: FeatureType,
    pub(super) items: Items,
    /// A row for each `Feature`. A scalar's row has one item, even where it is null.
    features: Level,
    /// A row for each `FeatureList`.
    feature_lists: Level,
}

impl FeatureColumn {
    pub fn new(feature_type: FeatureType, rows: usize) -> Self {
        let items = Items::new(feature_type.kind, rows);
        Self { feature_type, items, features: Level::new(rows), feature_lists: Level::new(0) }
    }

    #[inline]
    pub fn push(
        &mut self,
        record: &[u8],
        entry: Option<&Entry>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let FeatureType { kind, is_text, depth, .. } = self.feature_type;
        if depth < 2
            && let Some(payload) = entry.and_then(|entry| entry.only_payload(record, kind))
        {
            let start = self.items.len();
            self.items.reserve(payload.len(), allowance)?;
            if self.items.extend_from_payload(payload, is_text).is_some()
                && (depth == 1 || self.items.len() == start + 1)
            {
                return self.features.push(self.items.len(), true);
            }
            self.items.resize(start);
        }
        self.push_any(record, entry, allowance)
    }

    #[inline(never)]
    fn push_any(
        &mut self,
        record: &[u8],
        entry: Option<&Entry>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let outcome = match (entry, self.feature_type.depth) {
            (None, 2) => self.feature_lists.push(self.features.present.len(), false),
            (None, _) => self.end_feature(self.items.len(), None),
            (Some(entry), 2) => entry
                .value(record, |reader| {
                    each(reader, |reader| {
                        let (start, mut kind) = (self.items.len(), None);
                        self.read_lists(reader, start, &mut kind, allowance)?;
                        allowance.reserve(&mut self.features.offsets, 1)?;
                        allowance.reserve(&mut self.features.present, 1)?;
                        self.end_feature(start, kind)
                    })
                })
                .and_then(|()| self.feature_lists.push(self.features.present.len(), true)),
            (Some(entry), _) => {
                let (start, mut kind) = (self.items.len(), None);
                entry
                    .value(record, |reader| self.read_lists(reader, start, &mut kind, allowance))
                    .and_then(|()| self.end_feature(start, kind))
            }
        };
        match (outcome, entry) {
            (Err(error), Some(entry)) => Err(entry.locate(error)),
            (outcome, _) => outcome,
        }
    }

    #[inline]
    fn read_lists(
        &mut self,
        reader: &mut Reader,
        start: usize,
        last: &mut Option<ListKind>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        lists(reader, |kind, reader| {
            if last.replace(kind).is_some_and(|before| before != kind) {
                self.items.resize(start);
            }
            if kind == self.feature_type.kind {
                self.items.extend(reader, self.feature_type.is_text, allowance)
            } else {
                Ok(())
            }
        })
    }

    #[inline]
    fn end_feature(&mut self, start: usize, kind: Option<ListKind>) -> Result<()> {
        let (wanted, count) = (self.feature_type.kind, self.items.len() - start);
        let is_present = match (kind, self.feature_type.depth, count) {
            (Some(found), ..) if found != wanted => return Err(changed_kind(found, wanted)),
            (_, 0, 0) => {
                self.items.resize(start + 1);
                false
            }
            (_, 0, 2..) => {
                let error = Error::decode(format!("{count} values where a scalar was asked for"));
                return Err(error.with_hint("add [] to the type for a list"));
            }
            _ => kind.is_some(),
        };
        self.features.push(self.items.len(), is_present)
    }

    pub fn truncate(&mut self, rows: usize) {
        let features =
            if self.feature_type.depth == 2 { self.feature_lists.truncate(rows) } else { rows };
        self.items.resize(self.features.truncate(features));
    }

    pub fn finish(self) -> ArrayRef {
        let FeatureType { is_text, depth, .. } = self.feature_type;
        match depth {
            0 => self.items.finish(is_text, Level::nulls(self.features.present)),
            1 => self.features.wrap(self.items.finish(is_text, None)),
            _ => self.feature_lists.wrap(self.features.wrap(self.items.finish(is_text, None))),
        }
    }
}

#[cold]
pub fn changed_kind(found: ListKind, wanted: ListKind) -> Error {
    Error::decode(format!("the feature's kind is {found}, where its column's is {wanted}"))
}
