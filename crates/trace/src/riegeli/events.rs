//! Events on their way from a record to the merged line.
//!
//! Until all records are read, a line's start is unknown, and with it the size of each offset. So an
//! event is kept as its new id, the key and value of its time, and its other fields with a length.

use tfmsg_wire::{Error, Reader, Result, put_varint};

use super::metadata::NewIds;
use crate::event::{EVENT_KEY, STAT_KEY};

const ID_KEY: u8 = 0x08;
const OFFSET_KEY: u8 = 0x10;
const OCCURRENCES_KEY: u8 = 0x28;
const REF_KEY: u8 = 0x38;

#[inline]
fn put_field(out: &mut Vec<u8>, key: u8, value: u64) {
    out.push(key);
    put_varint(out, value);
}

pub struct Renumbering {
    pub events: NewIds,
    pub stats: NewIds,
}

/// Buffers for the parts of one event.
#[derive(Default)]
pub struct Parts {
    fields: Vec<u8>,
    value: Vec<u8>,
    head: Vec<u8>,
}

impl Renumbering {
    /// Appends the kept form of an event, and gives its offset unless it is aggregated.
    pub fn keep(
        &self,
        event: &mut Reader,
        parts: &mut Parts,
        out: &mut Vec<u8>,
    ) -> Result<Option<i64>> {
        let (mut id, mut time_key, mut time) = (0, OFFSET_KEY, 0);
        parts.fields.clear();
        while event.has_more() {
            let (start, key) = (event.position(), event.key()?);
            match u8::try_from(key).unwrap_or(0) {
                ID_KEY => id = event.varint()? as i64,
                key @ (OFFSET_KEY | OCCURRENCES_KEY) => (time_key, time) = (key, event.varint()?),
                STAT_KEY => {
                    let kept = event.message(|stat| self.keep_stat(stat, parts));
                    kept.map_err(|error| error.in_field("stats"))?
                }
                _ => {
                    event.skip(key)?;
                    parts.fields.extend_from_slice(event.since(start));
                }
            }
        }
        put_varint(out, self.events.of(id) as u64);
        put_field(out, time_key, time);
        put_varint(out, parts.fields.len() as u64);
        out.extend_from_slice(&parts.fields);
        Ok((time_key == OFFSET_KEY).then_some(time as i64))
    }

    fn keep_stat(&self, stat: &mut Reader, parts: &mut Parts) -> Result<()> {
        let (Parts { fields, value, head }, mut id) = (parts, 0);
        value.clear();
        while stat.has_more() {
            let (start, key) = (stat.position(), stat.key()?);
            match u8::try_from(key).unwrap_or(0) {
                ID_KEY => id = stat.varint()? as i64,
                REF_KEY => put_field(value, REF_KEY, self.stats.of(stat.varint()? as i64) as u64),
                _ => {
                    stat.skip(key)?;
                    value.extend_from_slice(stat.since(start));
                }
            }
        }
        head.clear();
        put_field(head, ID_KEY, self.stats.of(id) as u64);
        put_field(fields, STAT_KEY, (head.len() + value.len()) as u64);
        fields.extend_from_slice(head);
        fields.extend_from_slice(value);
        Ok(())
    }
}

/// Appends kept events as a line's fields, with `shift_ps` added to their offsets.
pub fn rebase(kept: &[u8], shift_ps: i128, out: &mut Vec<u8>) -> Result<()> {
    let (mut kept, mut head) = (Reader::new(kept), Vec::new());
    while kept.has_more() {
        let (id, time_key, mut time) = (kept.varint()?, kept.varint()? as u8, kept.varint()?);
        if time_key == OFFSET_KEY {
            let overflow = |_| Error::limit("an event's time overflows 64 bits of picoseconds");
            time = i64::try_from(i128::from(time as i64) + shift_ps).map_err(overflow)? as u64;
        }
        let fields = kept.bytes()?;
        head.clear();
        put_field(&mut head, ID_KEY, id);
        put_field(&mut head, time_key, time);
        put_field(out, EVENT_KEY, (head.len() + fields.len()) as u64);
        out.extend_from_slice(&head);
        out.extend_from_slice(fields);
    }
    Ok(())
}
