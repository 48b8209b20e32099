//! Builders: mutable handles on a message or on a part of one.
//!
//! Each method takes the lock once, checks, and only then writes, so a refusal changes nothing.
//! No foreign code runs under the lock: values are converted before a call and after it.

pub(crate) mod forest;
mod history;
mod kept;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tfmsg_schema::{Field, MessageType};
use tfmsg_wire::Limits;

use crate::merge::{field_fits, merge_field};
use crate::{FieldRef, Key, Reflect, Shared, Unknown, ValueRef, fits, merge, message_of};
use forest::{Forest, NodeId, Slot, element};
pub use kept::Kept;

#[derive(Debug)]
pub enum Refusal {
    Index { index: isize, len: usize },
    TooDeep,
}

type Result<T = ()> = std::result::Result<T, Refusal>;

/// One value of a field, as a caller names it.
#[derive(Clone)]
pub enum Place {
    Only,
    /// Negative indices count from the end.
    Index(isize),
    Key(Key),
}

pub struct Builder {
    forest: Arc<Mutex<Forest>>,
    node: NodeId,
    message_type: &'static MessageType,
}

/// The position that `index` names in a list of `len`. With `slack` 1, the end is a position.
#[inline]
pub fn position(index: isize, len: usize, slack: usize) -> Result<usize> {
    let found = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
    found.filter(|found| *found < len + slack).ok_or(Refusal::Index { index, len })
}

/// Checks that `value`, in a field of a message that lies `depth` deep, stays within the limit.
#[inline]
pub fn check_depth(depth: u32, field: &Field, value: FieldRef) -> Result {
    let is_empty = matches!(value, FieldRef::List(_) | FieldRef::Map(_)) && value.count() == 0;
    if field.levels() == 0 || is_empty {
        return Ok(());
    }
    let left = Limits::DEFAULT_DEPTH.checked_sub(depth + field.levels()).ok_or(Refusal::TooDeep)?;
    let height = message_of(field.kind).map_or(Some(0), |child| child.max_height);
    let fits = height.is_some_and(|height| height <= left) || field_fits(value, left);
    if fits { Ok(()) } else { Err(Refusal::TooDeep) }
}

/// Replaces a whole field of a message.
#[inline]
pub fn assign(message: &mut dyn Reflect, field: &Field, value: FieldRef) {
    if let FieldRef::One(value) = value {
        return message.field_mut(field.index).one().set(value);
    }
    message.clear_field(field.index);
    merge_field(message, field, value);
}

impl Builder {
    pub fn new(message: Shared) -> Self {
        let message_type = message.message_type();
        let mut forest = Forest::default();
        let node = forest.add_root(message);
        Self { forest: Arc::new(Mutex::new(forest)), node, message_type }
    }

    #[inline]
    pub fn message_type(&self) -> &'static MessageType {
        self.message_type
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Forest> {
        self.forest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle(&self, node: NodeId, field: &Field) -> Self {
        let message_type = message_of(field.kind).expect("a message field");
        Self { forest: self.forest.clone(), node, message_type }
    }

    #[inline]
    fn count(&self, forest: &Forest, field: &Field) -> usize {
        forest.read(self.node).field(field.index).count()
    }

    #[inline]
    fn slot(&self, forest: &Forest, field: &Field, place: Place) -> Result<Slot> {
        Ok(match place {
            Place::Only => Slot::Only,
            Place::Key(key) => Slot::Key(key),
            Place::Index(index) => Slot::Index(position(index, self.count(forest, field), 0)?),
        })
    }

    /// Looks at the current values. `look` runs under the lock.
    #[inline]
    pub fn read<T>(&self, look: impl FnOnce(&dyn Reflect) -> T) -> T {
        look(self.lock().read(self.node))
    }

    pub fn build(&self) -> Shared {
        self.lock().snapshot(self.node)
    }

    /// Replaces a whole field; `Absent` clears it.
    pub fn set_field(&self, field: &Field, value: FieldRef) -> Result {
        let mut forest = self.lock();
        if !matches!(value, FieldRef::Absent) {
            check_depth(forest.depth(self.node), field, value)?;
            forest.detach_rivals(self.node, field);
        }
        if forest.is_watched(self.node) {
            forest.detach_field(self.node, field);
        }
        assign(forest.write(self.node), field, value);
        Ok(())
    }

    /// Clears the fields that `chosen` picks.
    pub fn clear_fields(&self, chosen: impl Fn(&Field) -> bool) {
        let mut forest = self.lock();
        for field in self.message_type.fields.iter().filter(|field| chosen(field)) {
            forest.detach_field(self.node, field);
            forest.write(self.node).clear_field(field.index);
        }
    }

    pub fn clear(&self) {
        self.clear_fields(|_| true);
        self.edit_unknown(|unknown| *unknown = Unknown::default());
    }

    pub fn edit_unknown(&self, edit: impl FnOnce(&mut Unknown)) {
        edit(self.lock().write(self.node).unknown_mut());
    }

    /// Replaces an element of a list, or sets a key of a map.
    #[inline]
    pub fn set_element(&self, field: &Field, place: Place, value: ValueRef) -> Result {
        let mut forest = self.lock();
        let slot = self.slot(&forest, field, place)?;
        check_depth(forest.depth(self.node), field, FieldRef::One(value))?;
        if forest.is_watched(self.node) {
            forest.detach_slot(self.node, field, &slot);
        }
        element(forest.write(self.node), field, &slot).set(value);
        Ok(())
    }

    fn insert_in(
        &self,
        forest: &mut Forest,
        field: &Field,
        index: Option<isize>,
        value: FieldRef,
    ) -> Result<usize> {
        check_depth(forest.depth(self.node), field, value)?;
        let mut at = None;
        if let Some(index) = index {
            let len = self.count(forest, field);
            if *at.insert(position(index, len, 1)?) < len {
                forest.save_field(self.node, field);
            }
        }
        let list = forest.write(self.node).field_mut(field.index).list();
        let at = at.unwrap_or_else(|| list.len());
        let added = list.insert_at(at);
        if let FieldRef::One(value) = value {
            added.set(value);
        }
        if index.is_some() {
            forest.renumber(self.node, field, at, 1);
        }
        Ok(at)
    }

    /// Inserts an element, or with no index appends it.
    pub fn insert(&self, field: &Field, index: Option<isize>, value: ValueRef) -> Result {
        self.insert_in(&mut self.lock(), field, index, FieldRef::One(value)).map(drop)
    }

    pub fn insert_builder(&self, field: &'static Field, index: Option<isize>) -> Result<Self> {
        let mut forest = self.lock();
        let at = self.insert_in(&mut forest, field, index, FieldRef::Absent)?;
        Ok(self.handle(forest.hold_child(self.node, field, Slot::Index(at)), field))
    }

    pub fn remove(&self, field: &Field, place: Place) -> Result {
        let mut forest = self.lock();
        let slot = self.slot(&forest, field, place)?;
        forest.detach_slot(self.node, field, &slot);
        if matches!(slot, Slot::Index(index) if index + 1 < self.count(&forest, field)) {
            forest.save_field(self.node, field);
        }
        let container = forest.write(self.node).field_mut(field.index);
        match slot {
            Slot::Key(key) => container.map().remove(key.get()),
            Slot::Index(index) => {
                container.list().remove_at(index);
                forest.renumber(self.node, field, index, -1);
            }
            Slot::Only => unreachable!("a singular field is cleared, not removed from"),
        }
        Ok(())
    }

    /// Appends to a list, puts into a map, or merges into a child message.
    pub fn merge_field(&self, field: &Field, value: FieldRef) -> Result {
        let mut forest = self.lock();
        check_depth(forest.depth(self.node), field, value)?;
        forest.detach_merged(self.node, field, value);
        merge_field(forest.write(self.node), field, value);
        Ok(())
    }

    /// Merges `source`. Where it was parsed from `wire`, those bytes are merged in its place: on
    /// the wire an explicit zero overwrites, and a parsed message has forgotten it.
    pub fn merge(&self, source: &dyn Reflect, wire: Option<&[u8]>) -> Result {
        let mut forest = self.lock();
        if !fits(source, Limits::DEFAULT_DEPTH.saturating_sub(forest.depth(self.node))) {
            return Err(Refusal::TooDeep);
        }
        let is_empty = |forest: &Forest| forest.read(self.node).present_fields().next().is_none();
        if let Some(wire) = wire.filter(|_| !is_empty(&forest)) {
            forest.merge_wire(self.node, wire);
        } else {
            forest.detach_all_merged(self.node, source);
            merge(forest.write(self.node), source);
        }
        Ok(())
    }

    /// The live builder of a child message. A singular field or a key is made present.
    pub fn child(&self, field: &'static Field, place: Place) -> Result<Self> {
        let mut forest = self.lock();
        let slot = self.slot(&forest, field, place)?;
        check_depth(forest.depth(self.node), field, FieldRef::Absent)?;
        forest.detach_rivals(self.node, field);
        if matches!(slot, Slot::Key(_)) && slot.of(forest.read(self.node), field).is_none() {
            forest.save_slot(self.node, field, &slot);
        }
        element(forest.write(self.node), field, &slot);
        Ok(self.handle(forest.hold_child(self.node, field, slot), field))
    }

    /// The live builder of a child message, if someone holds one.
    pub fn existing_child(&self, field: &Field, place: Place) -> Option<Self> {
        let mut forest = self.lock();
        let slot = self.slot(&forest, field, place).ok()?;
        forest.hold_existing(self.node, field, slot).map(|child| self.handle(child, field))
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        self.lock().release(self.node);
    }
}
