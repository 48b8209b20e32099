//! Examples as dense arrays, by the rules of `tf.io.parse_example`.

use std::ops::Range;
use std::sync::Arc;

use tfmsg_wire::memory::{self, Allowance};
use tfmsg_wire::{Error, Reader, Result};

use super::column::changed_kind;
use super::finder::{Finder, Rows};
use super::items::{Items, as_binary};
use super::numbers::NumberType;
use super::wire::{Entry, ExampleKind, ListKind, entries, foreign, lists};

#[derive(Clone, Copy)]
pub enum Extent {
    /// Exactly this many values.
    Fixed(usize),
    /// Up to this many, or to the batch's longest row.
    Padded { length: Option<usize>, truncate: bool },
}

#[derive(Clone, Copy)]
enum ItemType {
    Number(NumberType),
    String { is_text: bool },
}

pub struct ArrayFeature {
    name: String,
    item: ItemType,
    extent: Extent,
    /// The default or the padding: each string, or all the numbers' bytes as one.
    fill: Option<Vec<Vec<u8>>>,
}

impl ArrayFeature {
    pub fn new(
        name: String,
        type_name: &str,
        extent: Extent,
        fill: Option<Vec<Vec<u8>>>,
    ) -> Result<Self> {
        let item = match NumberType::from_name(type_name) {
            Some(number) => ItemType::Number(number),
            None if matches!(type_name, "string" | "binary") => {
                ItemType::String { is_text: type_name == "string" }
            }
            None => {
                return Err(Error::usage(format!("feature {name:?}: no array is of {type_name}")));
            }
        };
        let filled = fill.as_ref().map(|fill| match item {
            ItemType::Number(number) => fill.concat().len() / number.size_bytes,
            ItemType::String { .. } => fill.len(),
        });
        match (extent, filled) {
            (Extent::Fixed(count), filled) if filled.is_none_or(|filled| filled == count) => {}
            (Extent::Padded { .. }, Some(1)) => {}
            _ => {
                return Err(Error::usage(format!(
                    "feature {name:?}: the default has another shape"
                )));
            }
        }
        Ok(Self { name, item, extent, fill })
    }
}

/// Where a string is. It is not copied, as it may be a large image.
#[derive(Clone)]
pub enum Piece {
    InRow(usize, Range<usize>),
    InFill(usize),
}

pub enum Values {
    /// In the machine's byte order.
    Numbers(Vec<u8>),
    Strings {
        pieces: Vec<Piece>,
        is_text: bool,
    },
}

pub struct Array {
    pub values: Values,
    /// The values in a row.
    pub width: usize,
    /// Of each row before it was padded, as the bytes of an `i64`.
    pub lengths: Option<Vec<u8>>,
}

pub struct Arrays {
    pub arrays: Vec<Array>,
    pub strings: Strings,
}

/// What the pieces lie in.
pub struct Strings {
    pub rows: Box<dyn Rows>,
    parser: Arc<ArrayParser>,
}

impl Strings {
    pub fn get(&self, column: usize, piece: &Piece) -> &[u8] {
        match piece {
            Piece::InRow(row, range) => &self.rows.row(*row)[range.clone()],
            Piece::InFill(index) => &self.parser.features[column].fill()[*index],
        }
    }
}

pub struct ArrayParser {
    features: Vec<ArrayFeature>,
    finder: Finder,
}

impl ArrayParser {
    pub fn new(features: Vec<ArrayFeature>) -> Self {
        let mut finder = Finder::new(ExampleKind::Example);
        finder.columns[0].extend(features.iter().map(|one| one.name.as_bytes().into()).zip(0..));
        Self { features, finder }
    }

    pub(crate) fn parse(self: &Arc<Self>, rows: Box<dyn Rows>) -> Result<Arrays> {
        let mut columns: Vec<_> =
            self.features.iter().map(|one| Column::new(one, rows.count())).collect();
        let (mut found, mut allowance) = (vec![None; columns.len()], Allowance::UNLIMITED);
        for row in 0..rows.count() {
            let record = rows.row(row);
            let pushed = self.finder.find(record, &mut found).and_then(|()| {
                columns.iter_mut().zip(&found).try_for_each(|(column, entry)| {
                    let pushed = column.push(record, row, entry.as_ref(), &mut allowance);
                    pushed
                        .map_err(|error| error.in_element(&column.feature.name).in_field("feature"))
                })
            });
            pushed.map_err(|error| rows.place_error(error, row))?;
        }
        let arrays = columns.into_iter().map(Column::finish).collect::<Result<_>>()?;
        Ok(Arrays { arrays, strings: Strings { rows, parser: self.clone() } })
    }
}

impl ArrayFeature {
    fn fill(&self) -> &[Vec<u8>] {
        self.fill.as_deref().unwrap_or_default()
    }

    /// How many of a row's `count` values are kept.
    #[inline]
    fn kept(&self, count: usize) -> Result<usize> {
        match self.extent {
            Extent::Fixed(due) if count != due => Err(wrong_count(count, due)),
            Extent::Padded { length: Some(length), truncate } if count > length => {
                truncate.then_some(length).ok_or_else(|| too_long(count, length))
            }
            _ => Ok(count),
        }
    }
}

/// The values of the rows so far, with no padding yet.
struct Column<'a> {
    feature: &'a ArrayFeature,
    /// One row's numbers, as they are stored.
    items: Items,
    numbers: Vec<u8>,
    pieces: Vec<Piece>,
    lengths: Vec<usize>,
}

impl<'a> Column<'a> {
    fn new(feature: &'a ArrayFeature, rows: usize) -> Self {
        const MOST_RESERVED_BYTES: usize = 4 << 20;
        let (items, numbers) = match (feature.item, feature.extent) {
            (ItemType::Number(number), extent) => {
                let count = if let Extent::Fixed(count) = extent { count } else { 16 };
                let size = count.saturating_mul(rows * number.size_bytes).min(MOST_RESERVED_BYTES);
                (Items::new(number.kind, 0), Vec::with_capacity(size))
            }
            (ItemType::String { .. }, _) => (Items::new(ListKind::Bytes, 0), Vec::new()),
        };
        Self { feature, items, numbers, pieces: Vec::new(), lengths: Vec::with_capacity(rows) }
    }

    #[inline]
    fn push(
        &mut self,
        record: &[u8],
        row: usize,
        entry: Option<&Entry>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let length = match (entry, self.feature.item) {
            (None, _) => None,
            (Some(entry), ItemType::Number(number)) => {
                self.push_numbers(record, entry, number, allowance)?
            }
            (Some(entry), ItemType::String { is_text }) => {
                self.push_strings(record, row, entry, is_text, allowance)?
            }
        };
        let length = length.map_or_else(|| self.push_absent(record, allowance), Ok)?;
        self.lengths.push(length);
        Ok(())
    }

    /// Gives how many were kept, or `None` for a feature of no kind.
    #[inline]
    fn push_numbers(
        &mut self,
        record: &[u8],
        entry: &Entry,
        number: NumberType,
        allowance: &mut Allowance,
    ) -> Result<Option<usize>> {
        let items = &mut self.items;
        items.resize(0);
        let payload = entry.only_payload(record, number.kind);
        if payload.and_then(|payload| items.extend_from_payload(payload, false)).is_none() {
            let read = |reader: &mut Reader, is_first| {
                if is_first {
                    items.resize(0);
                }
                items.extend(reader, false, allowance)
            };
            if !read_lists(record, entry, number.kind, read)? {
                return Ok(None);
            }
        }
        let kept = self.feature.kept(items.len())?;
        allowance.reserve(&mut self.numbers, kept * number.size_bytes)?;
        (number.append)(items, kept, &mut self.numbers).map(|()| Some(kept))
    }

    fn push_strings(
        &mut self,
        record: &[u8],
        row: usize,
        entry: &Entry,
        is_text: bool,
        allowance: &mut Allowance,
    ) -> Result<Option<usize>> {
        let (start, pieces) = (self.pieces.len(), &mut self.pieces);
        let read = |reader: &mut Reader, is_first| {
            if is_first {
                pieces.truncate(start);
            }
            while reader.has_more() {
                let size = match reader.key()? {
                    0x0a if is_text => reader.string().map_err(as_binary)?.len(),
                    0x0a => reader.bytes()?.len(),
                    key => return Err(foreign(reader, key)),
                };
                allowance.reserve(pieces, 1)?;
                pieces.push(Piece::InRow(row, reader.position() - size..reader.position()));
            }
            Ok(())
        };
        if !read_lists(record, entry, ListKind::Bytes, read)? {
            return Ok(None);
        }
        let kept = self.feature.kept(pieces.len() - start)?;
        pieces.truncate(start + kept);
        Ok(Some(kept))
    }

    fn push_absent(&mut self, record: &[u8], allowance: &mut Allowance) -> Result<usize> {
        let Extent::Fixed(count) = self.feature.extent else { return Ok(0) };
        let fill = self.feature.fill.as_ref().ok_or_else(|| absent(record, &self.feature.name))?;
        if let ItemType::Number(_) = self.feature.item {
            for bytes in fill {
                allowance.reserve(&mut self.numbers, bytes.len())?;
                self.numbers.extend_from_slice(bytes);
            }
        } else {
            allowance.reserve(&mut self.pieces, count)?;
            self.pieces.extend((0..count).map(Piece::InFill));
        }
        Ok(count)
    }

    fn finish(self) -> Result<Array> {
        let Self { feature, mut numbers, mut pieces, lengths, .. } = self;
        let (width, lengths) = match feature.extent {
            Extent::Fixed(count) => (count, None),
            Extent::Padded { length, .. } => {
                let width = length.or_else(|| lengths.iter().copied().max()).unwrap_or(0);
                let named = |error: Error| error.in_element(&feature.name).in_field("feature");
                if let ItemType::Number(_) = feature.item {
                    numbers = padded(&numbers, &lengths, width, &feature.fill().concat())
                        .map_err(named)?;
                } else {
                    pieces =
                        padded(&pieces, &lengths, width, &[Piece::InFill(0)]).map_err(named)?;
                }
                let bytes = lengths.iter().flat_map(|length| (*length as i64).to_ne_bytes());
                (width, Some(bytes.collect()))
            }
        };
        let values = match feature.item {
            ItemType::Number(_) => Values::Numbers(numbers),
            ItemType::String { is_text } => Values::Strings { pieces, is_text },
        };
        Ok(Array { values, width, lengths })
    }
}

/// Rows of `width` values, each of which takes as many elements as `padding` has.
fn padded<T: Clone>(
    mut rest: &[T],
    lengths: &[usize],
    width: usize,
    padding: &[T],
) -> Result<Vec<T>> {
    let row = width.saturating_mul(padding.len());
    // With one more for the row of padding.
    memory::check_room(row.saturating_mul((lengths.len() + 1) * size_of::<T>()))?;
    let blank: Vec<_> = padding.iter().cycle().take(row).cloned().collect();
    let mut out = Vec::with_capacity(row * lengths.len());
    for length in lengths {
        let (own, later) = rest.split_at(length * padding.len());
        out.extend_from_slice(own);
        out.extend_from_slice(&blank[own.len()..]);
        rest = later;
    }
    Ok(out)
}

/// Calls `read` within each list of the `wanted` kind, and tells it where the values start afresh.
/// Gives whether the feature has a kind.
#[inline]
fn read_lists(
    record: &[u8],
    entry: &Entry,
    wanted: ListKind,
    mut read: impl FnMut(&mut Reader, bool) -> Result<()>,
) -> Result<bool> {
    let mut last = None;
    entry.value(record, |reader| {
        lists(reader, |kind, reader| {
            let is_first = last.replace(kind) != Some(kind);
            if kind == wanted { read(reader, is_first) } else { Ok(()) }
        })
    })?;
    match last {
        Some(found) if found != wanted => Err(changed_kind(found, wanted)),
        _ => Ok(last.is_some()),
    }
}

#[cold]
fn wrong_count(count: usize, due: usize) -> Error {
    let plural = if count == 1 { "" } else { "s" };
    Error::decode(format!("{count} value{plural} where the shape holds {due}"))
        .with_hint("Fixed takes a shape, and Padded any number")
}

#[cold]
fn too_long(count: usize, length: usize) -> Error {
    Error::decode(format!("{count} values pass the length of {length}"))
        .with_hint("raise the length, or let Padded truncate")
}

#[cold]
fn absent(record: &[u8], name: &str) -> Error {
    let mut names = Vec::new();
    let _ = entries(record, ExampleKind::Example, |entry| {
        names.extend(str::from_utf8(entry.name).ok().filter(|other| *other != name));
        Ok(())
    });
    Error::decode("the feature is absent")
        .with_hint("Fixed takes a default")
        .suggesting(name, names)
}
