//! Finds the stats that a query wants among an event's.

use tfmsg_wire::Result;

use crate::layout::{Placed, Window, word};
use crate::model::{Plane, Trace};
use crate::scan::Decoded;
use crate::stat::{Found, value_bits};

/// The stats that a query wants, in its order.
#[derive(Default)]
pub struct Wanted {
    /// By the id of a stat's name: its position, or one past any position.
    positions: Vec<u32>,
    pub len: usize,
}

/// Where the events of one layout have a stat. All zeros where they lack it.
#[derive(Clone, Copy, Default)]
pub struct Place {
    bits: u64,
    at: u8,
    key: u8,
}

impl Place {
    #[inline(always)]
    pub fn read(&self, window: &Window) -> Found {
        Found { key: self.key, word: word(window, self.at) & self.bits }
    }

    pub fn is_absent(&self) -> bool {
        self.key == 0
    }
}

impl Wanted {
    pub fn new<'a>(trace: &Trace, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut wanted = Self::default();
        for name in names {
            if let Some(id) = trace.names.stats.id(name).map(|id| id as usize) {
                wanted.positions.resize(wanted.positions.len().max(id + 1), u32::MAX);
                wanted.positions[id] = wanted.len as u32;
            }
            wanted.len += 1;
        }
        wanted
    }

    #[inline(always)]
    fn slot<'a, T>(&self, plane: &Plane, id: i64, slots: &'a mut [T]) -> Option<&'a mut T> {
        slots.get_mut(*self.positions.get(plane.stat_ids.get(id)? as usize)? as usize)
    }

    #[inline(always)]
    fn keep(&self, plane: &Plane, id: i64, found: Found, slots: &mut [Found]) {
        if let Some(slot) = self.slot(plane, id, slots).filter(|slot| slot.is_absent()) {
            *slot = found;
        }
    }

    /// Puts in `places`, which must be blank, where a layout has each stat. Tells whether that
    /// worked, which it does not for a value of over 8 bytes.
    pub fn place(&self, plane: &Plane, layout: &[Placed], places: &mut [Place]) -> bool {
        layout.iter().all(|&Placed { id, key, at, size }| {
            match self.slot(plane, id, places).filter(|place| place.is_absent()) {
                Some(_) if size > 8 => return false,
                Some(place) => *place = Place { bits: value_bits(size.into()), at, key },
                None => {}
            }
            true
        })
    }

    /// Puts in `slots`, which must be blank, the event's own stats, by a walk over them all.
    #[inline(never)]
    pub fn walk(&self, chunk: &Decoded, row: usize, slots: &mut [Found]) -> Result<()> {
        chunk.own_stats(
            row,
            #[inline(always)]
            |id, found| self.keep(chunk.plane, id, found, slots),
        )
    }

    /// Fills the slots that are still blank from the event's metadata.
    #[inline(never)]
    pub fn complete(&self, chunk: &Decoded, row: usize, slots: &mut [Found]) {
        chunk.shared_stats(row, |id, found| self.keep(chunk.plane, id, found, slots));
    }

    /// For each of `rows`, a slot for each stat.
    pub fn pick_all(&self, chunk: &Decoded, rows: &[usize]) -> Result<Vec<Found>> {
        let mut found = vec![Found::default(); rows.len() * self.len];
        let plan = |layout: Option<&[Placed]>| {
            let mut places = vec![Place::default(); self.len];
            self.place(chunk.plane, layout?, &mut places).then_some(places)
        };
        let plans: Vec<_> = chunk.layouts.iter().map(plan).collect();
        for (row, slots) in rows.iter().zip(found.chunks_exact_mut(self.len.max(1))) {
            let event = &chunk.events[*row];
            match (&plans[event.layout()], chunk.data[event.content().start..].first_chunk()) {
                (Some(places), Some(window)) => slots
                    .iter_mut()
                    .zip(places)
                    .for_each(|(slot, place)| *slot = place.read(window)),
                _ => self.walk(chunk, *row, slots)?,
            }
            if !chunk.kind(event).stats.is_empty() {
                self.complete(chunk, *row, slots);
            }
        }
        Ok(found)
    }
}
