//! Walks the features of a record without building them.
//!
//! Nearly any bytes parse as an Example with no features, so here a field that the schema lacks
//! is an error: it means that the record is of another type.

use tfmsg_wire::{Error, Reader, Result};

const FIELD_1: u32 = 0x0a;
const FIELD_2: u32 = 0x12;
const FIELD_3: u32 = 0x1a;

#[derive(Clone, Copy, PartialEq)]
pub enum ExampleKind {
    Example,
    Sequence,
}

/// A feature's list, numbered as its field in `Feature`.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase", suffix = "_list")]
pub enum ListKind {
    Bytes = 1,
    Float = 2,
    Int64 = 3,
}

/// A feature, or a feature list, of a record.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub is_feature_list: bool,
    /// The map's entry, from its first value on, within the record.
    values: (usize, usize),
}

#[cold]
pub fn foreign(reader: &Reader, key: u32) -> Error {
    let (number, wire_type) = (key >> 3, key & 7);
    Error::decode(format!("not an Example: it has a stray field {number} of wire type {wire_type}"))
        .at(reader.position().saturating_sub(1) as u64)
}

#[cold]
fn nested(position: usize) -> Error {
    Error::decode("not an Example: it has other data where a feature's name belongs")
        .at(position as u64)
        .with_hint("it may be a list of Examples, such as TF-Ranking's ExampleListWithContext")
}

/// Splits off a delimited field whose length has one or two bytes: its key, its content, and what
/// follows it. The layout that every writer uses is read with this, and all else with a `Reader`.
#[inline(always)]
fn split_field(data: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (key, length, rest) = match *data {
        [key, low @ ..0x80, ref rest @ ..] => (key, usize::from(low), rest),
        [key, low, high @ ..0x80, ref rest @ ..] => {
            (key, usize::from(low & 0x7f) | usize::from(high) << 7, rest)
        }
        _ => return None,
    };
    rest.split_at_checked(length).map(|(content, rest)| (key.into(), content, rest))
}

/// Calls `visit` with each entry. Of two with one name, the later counts.
#[inline]
pub fn entries<'a>(
    record: &'a [u8],
    kind: ExampleKind,
    mut visit: impl FnMut(Entry<'a>) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::new(record).at_depth(1);
    while reader.has_more() {
        let is_feature_list = match reader.key()? {
            FIELD_1 => false,
            FIELD_2 if kind == ExampleKind::Sequence => true,
            FIELD_2 => {
                return Err(
                    foreign(&reader, FIELD_2).with_remedy(tfmsg_wire::Remedy::ReadAsSequences)
                );
            }
            key => return Err(foreign(&reader, key)),
        };
        reader.message(|reader| {
            let (mut rest, end) = (reader.rest(), reader.position() + reader.rest().len());
            while let Some((FIELD_1, fields, after)) = split_field(rest)
                && let Some((FIELD_1, name, value)) = split_field(fields)
                && let Some((FIELD_2, _, [])) = split_field(value)
            {
                let value_end = end - after.len();
                let values = (value_end - value.len(), value_end);
                visit(Entry { name, is_feature_list, values })?;
                rest = after;
            }
            reader.seek(end - rest.len());
            each(reader, |reader| visit(entry(reader, is_feature_list)?))
        })?;
    }
    Ok(())
}

/// Calls `read` within each message of a repeated field 1, which must be the only field.
#[inline]
pub fn each<'a>(
    reader: &mut Reader<'a>,
    mut read: impl FnMut(&mut Reader<'a>) -> Result<()>,
) -> Result<()> {
    while reader.has_more() {
        match reader.key()? {
            FIELD_1 => reader.message(&mut read)?,
            key => return Err(foreign(reader, key)),
        }
    }
    Ok(())
}

#[inline]
fn entry<'a>(reader: &mut Reader<'a>, is_feature_list: bool) -> Result<Entry<'a>> {
    let (mut name, mut names, mut first_value) = (&[][..], 0, None);
    while reader.has_more() {
        let start = reader.position();
        match reader.key()? {
            FIELD_1 => (name, names) = (reader.bytes()?, names + 1),
            FIELD_2 => first_value = reader.bytes().map(|_| first_value.or(Some(start)))?,
            key => return Err(foreign(reader, key)),
        }
    }
    // A list of Examples, or of most other messages, parses as entries that have only names.
    if first_value.is_none() && (names > 1 || name.iter().any(u8::is_ascii_control)) {
        return Err(nested(reader.position() - name.len()));
    }
    let values = (first_value.unwrap_or(reader.position()), reader.position());
    Ok(Entry { name, is_feature_list, values })
}

impl Entry<'_> {
    /// The packed numbers or the one string, where the feature is a list of `kind` with no more.
    #[inline]
    pub fn only_payload<'a>(&self, record: &'a [u8], kind: ListKind) -> Option<&'a [u8]> {
        let only = |data, key| {
            split_field(data)
                .filter(|field| field.0 == key && field.2.is_empty())
                .map(|field| field.1)
        };
        let feature = only(&record[self.values.0..self.values.1], FIELD_2)?;
        only(only(feature, (kind as u32) << 3 | 2)?, FIELD_1)
    }

    /// Calls `read` within the entry's value. Protobuf lets that come in parts, which merge.
    #[inline]
    pub fn value<'a>(
        &self,
        record: &'a [u8],
        mut read: impl FnMut(&mut Reader<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut reader = Reader::new(record).at_depth(1).narrowed(self.values.0..self.values.1);
        while reader.has_more() {
            match reader.key()? {
                FIELD_2 => reader.message(&mut read)?,
                _ => drop(reader.bytes()?),
            }
        }
        Ok(())
    }

    /// The kind of the entry's last list. It checks the name and all else but the lists' items.
    pub fn list_kind(&self, record: &[u8]) -> Result<Option<ListKind>> {
        if str::from_utf8(self.name).is_err() {
            let position = self.name.as_ptr().addr() - record.as_ptr().addr();
            let error = Error::decode("not an Example: a feature's name is not valid UTF-8");
            return Err(error.at(position as u64));
        }
        let mut last = None;
        let mut note = |reader: &mut Reader| {
            lists(reader, |kind, reader| {
                last = Some(kind);
                // Only a list's first key is looked at, which is enough to tell another message.
                match if reader.has_more() { reader.key()? } else { FIELD_1 } {
                    key if key >> 3 == 1 => Ok(()),
                    key => Err(foreign(reader, key)),
                }
            })
        };
        let walked = self.value(record, |reader| {
            if self.is_feature_list { each(reader, &mut note) } else { note(reader) }
        });
        walked.map(|()| last).map_err(|error| self.locate(error))
    }

    #[cold]
    pub fn locate(&self, error: Error) -> Error {
        let map = if self.is_feature_list { "feature_list" } else { "feature" };
        error.in_element(String::from_utf8_lossy(self.name)).in_field(map)
    }
}

/// Calls `read` within each list of a `Feature`. There is one at most, but on odd input, where
/// lists of one kind join and a list of another kind starts afresh.
#[inline]
pub fn lists<'a>(
    reader: &mut Reader<'a>,
    mut read: impl FnMut(ListKind, &mut Reader<'a>) -> Result<()>,
) -> Result<()> {
    while reader.has_more() {
        let kind = match reader.key()? {
            FIELD_1 => ListKind::Bytes,
            FIELD_2 => ListKind::Float,
            FIELD_3 => ListKind::Int64,
            key => return Err(foreign(reader, key)),
        };
        reader.message(|reader| read(kind, reader))?;
    }
    Ok(())
}
