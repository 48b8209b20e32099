//! Decodes an event's stats, for the queries that want them.

use tfmsg_messages::tensorflow::profiler::{XStat, XStatValueOneof};
use tfmsg_table::Cell;
use tfmsg_wire::{Error, Reader, Result};

use crate::dictionary::NameId;
use crate::model::{Plane, Trace};
use crate::scan::{Decoded, STAT_KEY};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum StatValue<'a> {
    #[default]
    Missing,
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A key into the plane's stat metadata. [`Trace::resolve`] turns it into `Text`.
    Ref(i64),
}

impl<'a> StatValue<'a> {
    pub fn of(stat: &'a XStat) -> Self {
        match &stat.value {
            None => Self::Missing,
            Some(XStatValueOneof::Int64Value(value)) => Self::Int(*value),
            Some(XStatValueOneof::Uint64Value(value)) => Self::Uint(*value),
            Some(XStatValueOneof::DoubleValue(value)) => Self::Double(*value),
            Some(XStatValueOneof::StrValue(value)) => Self::Text(value),
            Some(XStatValueOneof::BytesValue(value)) => Self::Bytes(value),
            Some(XStatValueOneof::RefValue(id)) => Self::Ref(*id as i64),
        }
    }

    #[inline]
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn cell(self) -> Cell<'a> {
        match self {
            Self::Missing | Self::Ref(_) => Cell::Null,
            Self::Int(value) => Cell::Int(value),
            Self::Uint(value) => Cell::Uint(value),
            Self::Double(value) => Cell::Float(value),
            Self::Text(value) => Cell::Text(value.into()),
            Self::Bytes(value) => Cell::Bytes(value.into()),
        }
    }
}

impl Trace {
    #[inline(always)]
    pub(crate) fn resolve<'a>(&'a self, plane: &Plane, value: StatValue<'a>) -> StatValue<'a> {
        let StatValue::Ref(id) = value else { return value };
        plane
            .stat_ids
            .get(id)
            .map_or(StatValue::Missing, |name| StatValue::Text(self.names.stats.name(name)))
    }
}

impl<'a> Decoded<'a> {
    /// Calls `visit` with the metadata id and the unresolved value of each stat that the event
    /// at `row` holds itself.
    #[inline(always)]
    pub fn own_stats(&self, row: usize, mut visit: impl FnMut(i64, StatValue<'a>)) -> Result<()> {
        let content = self.events[row].content();
        let mut reader = Reader::new(self.data).at_depth(3).narrowed(content);
        let mut index = 0;
        let mut read_all = || {
            while reader.has_more() {
                match reader.key()? {
                    key if key == u32::from(STAT_KEY) => {
                        let (id, value) = reader.message(read_stat)?;
                        visit(id, value);
                        index += 1;
                    }
                    key if key & 7 == 0 => drop(reader.varint()?),
                    key => reader.skip(key)?,
                }
            }
            Ok(())
        };
        read_all()
            .map_err(|error: Error| self.locate(error.in_element(index).in_field("stats"), row))
    }

    /// Calls `visit` for each of the event's own stats, then for each of its metadata's. So the
    /// first with a name is the one that counts.
    #[inline]
    pub fn all_stats(
        &self,
        row: usize,
        mut visit: impl FnMut(Option<NameId>, StatValue<'a>),
    ) -> Result<()> {
        let mut visit =
            |id, value| visit(self.plane.stat_ids.get(id), self.trace.resolve(self.plane, value));
        self.own_stats(row, &mut visit)?;
        for stat in &self.kind(&self.events[row]).metadata.stats {
            visit(stat.metadata_id, StatValue::of(stat));
        }
        Ok(())
    }

    /// Fills `values` with the stats that count for the event at `row`, one for each of `wanted`.
    #[inline]
    pub fn pick_stats(
        &self,
        row: usize,
        wanted: &[Option<NameId>],
        values: &mut [Option<StatValue<'a>>],
    ) -> Result<()> {
        values.fill(None);
        let mut keep = |id, value| {
            let Some(name) = self.plane.stat_ids.get(id) else { return };
            for (wanted, slot) in wanted.iter().zip(&mut *values) {
                if *wanted == Some(name) && slot.is_none() {
                    *slot = Some(self.trace.resolve(self.plane, value));
                }
            }
        };
        self.own_stats(row, &mut keep)?;
        for stat in &self.kind(&self.events[row]).metadata.stats {
            keep(stat.metadata_id, StatValue::of(stat));
        }
        Ok(())
    }
}

#[inline(always)]
fn read_stat<'a>(reader: &mut Reader<'a>) -> Result<(i64, StatValue<'a>)> {
    let (mut id, mut value) = (0, StatValue::Missing);
    while reader.has_more() {
        match reader.key()? {
            0x08 => id = reader.varint()? as i64,
            0x11 => value = StatValue::Double(f64::from_le_bytes(reader.fixed()?)),
            0x18 => value = StatValue::Uint(reader.varint()?),
            0x20 => value = StatValue::Int(reader.varint()? as i64),
            0x2a => {
                value =
                    StatValue::Text(reader.string().map_err(|error| error.in_field("str_value"))?)
            }
            0x32 => value = StatValue::Bytes(reader.bytes()?),
            0x38 => value = StatValue::Ref(reader.varint()? as i64),
            key => reader.skip(key)?,
        }
    }
    Ok((id, value))
}
