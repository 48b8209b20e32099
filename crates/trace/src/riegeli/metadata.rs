//! One plane's metadata from all records, whose ids restart in each. Equal entries become one, and
//! an entry keeps its id unless another has taken it.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use tfmsg_messages::binary;
use tfmsg_messages::tensorflow::profiler::{
    XEventMetadata, XPlane, XStat, XStatMetadata, XStatValueOneof,
};
use tfmsg_storage::SpoolWriter;
use tfmsg_wire::memory::Budget;
use tfmsg_wire::{DELIMITED, Result, VARINT, interrupt, key, put_varint};

use crate::ids::IdMap;

/// No entry gets this id, so a reference that led nowhere in its record still leads nowhere.
const NOWHERE: i64 = i32::MAX as i64;
/// Among programs a new id starts here, so that it takes no later record's.
const PAST_PROGRAMS: i64 = 1 << 40;
/// Roughly what an entry takes beyond its content.
const ENTRY_BYTES: usize = 128;

/// From one record's ids to the merged ones.
pub struct NewIds {
    positions: IdMap,
    ids: Vec<i64>,
}

impl NewIds {
    fn new(old: impl ExactSizeIterator<Item = i64>) -> Self {
        let ids = vec![NOWHERE; old.len()];
        Self { positions: IdMap::new(old.enumerate().map(|(at, id)| (id, at as u32))), ids }
    }

    #[inline]
    pub fn of(&self, old: i64) -> i64 {
        self.positions.get(old).map_or(NOWHERE, |position| self.ids[position as usize])
    }

    pub fn renumber(&self, stat: &mut XStat) {
        stat.metadata_id = self.of(stat.metadata_id);
        if let Some(XStatValueOneof::RefValue(id)) = &mut stat.value {
            *id = self.of(*id as i64) as u64;
        }
    }
}

#[derive(Default)]
pub struct Entries {
    /// By their encoding without the id, and by an id that they must not share with their equals.
    ids: IndexMap<(Vec<u8>, Option<i64>), i64, foldhash::fast::RandomState>,
    taken: HashSet<i64>,
    last_new_id: i64,
    /// In `/host:metadata`, ids are program ids, to which other planes refer.
    are_programs: bool,
}

impl Entries {
    pub fn of_programs() -> Self {
        Self { are_programs: true, last_new_id: PAST_PROGRAMS, ..Self::default() }
    }

    fn take_id(&mut self, own: i64) -> i64 {
        let mut id = own;
        while id == NOWHERE || !self.taken.insert(id) {
            self.last_new_id += 1;
            id = self.last_new_id;
        }
        id
    }

    /// `taken` is an id that the entry was given before its content was known.
    fn add(
        &mut self,
        content: Vec<u8>,
        own: i64,
        taken: Option<i64>,
        kept: &Budget,
    ) -> Result<i64> {
        let key = (content, taken.or(self.are_programs.then_some(own)));
        if let Some(id) = self.ids.get(&key).filter(|_| taken.is_none()) {
            return Ok(*id);
        }
        kept.spend(ENTRY_BYTES + key.0.len())?;
        let id = taken.unwrap_or_else(|| self.take_id(own));
        self.ids.insert(key, id);
        Ok(id)
    }

    pub fn add_stats(&mut self, plane: &XPlane, kept: &Budget) -> Result<NewIds> {
        let mut new = NewIds::new(plane.stat_metadata.iter().map(|(id, _)| *id));
        let mut pace = interrupt::Pace::default();
        for (position, (own, entry)) in plane.stat_metadata.iter().enumerate() {
            pace.step();
            let content = binary::encode(&XStatMetadata { id: 0, ..entry.clone() }).to_vec();
            new.ids[position] = self.add(content, *own, None, kept)?;
        }
        Ok(new)
    }

    /// An entry's content has its children's new ids, so they are added first.
    pub fn add_events(&mut self, plane: &XPlane, stats: &NewIds, kept: &Budget) -> Result<NewIds> {
        let entries: Vec<_> = plane.event_metadata.iter().collect();
        let mut new = NewIds::new(entries.iter().map(|(id, _)| **id));
        // Of each entry that waits for its children, how many of them have been looked at.
        let (mut waiting, mut stack) = (HashMap::<usize, usize>::default(), Vec::new());
        let mut pace = interrupt::Pace::default();
        for root in 0..entries.len() {
            stack.extend((new.ids[root] == NOWHERE).then_some(root));
            while let Some(&position) = stack.last() {
                pace.step();
                let ((own, entry), seen) =
                    (entries[position], waiting.entry(position).or_default());
                if let Some(child) = entry.child_id.get(*seen) {
                    *seen += 1;
                    let child = new.positions.get(*child).map(|child| child as usize);
                    match child.filter(|child| new.ids[*child] == NOWHERE) {
                        // It is its own descendant.
                        Some(child) if waiting.contains_key(&child) => {
                            new.ids[child] = self.take_id(*entries[child].0)
                        }
                        child => stack.extend(child),
                    }
                    continue;
                }
                let mut entry = XEventMetadata { id: 0, ..entry.clone() };
                entry.stats.make_mut().iter_mut().for_each(|stat| stats.renumber(stat));
                entry.child_id.make_mut().iter_mut().for_each(|child| *child = new.of(*child));
                let taken = Some(new.ids[position]).filter(|id| *id != NOWHERE);
                new.ids[position] = self.add(binary::encode(&entry).to_vec(), *own, taken, kept)?;
                waiting.remove(&position);
                stack.pop();
            }
        }
        Ok(new)
    }

    /// Writes the map that is field `number` of the plane.
    pub fn write(&self, number: u32, out: &mut SpoolWriter) -> Result<()> {
        let varints = |values: &[u64]| {
            let mut bytes = Vec::new();
            values.iter().for_each(|value| put_varint(&mut bytes, *value));
            bytes
        };
        for ((content, _), id) in &self.ids {
            // The map's key and the entry's own id are both field 1.
            let id = varints(&[key(1, VARINT).into(), *id as u64]);
            let value = varints(&[key(2, DELIMITED).into(), (id.len() + content.len()) as u64]);
            let size_bytes = 2 * id.len() + value.len() + content.len();
            let head = varints(&[key(number, DELIMITED).into(), size_bytes as u64]);
            [&head, &id, &value, &id, content].iter().try_for_each(|part| out.append(part))?;
        }
        Ok(())
    }
}
