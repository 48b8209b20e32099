//! What the Python object of a message, a list or a map holds.

use std::cell::RefCell;
use std::rc::Rc;

use pyo3::prelude::*;
use tfmsg_messages::builder::Refusal;
use tfmsg_messages::{Reflect, Shared, ValueRef, fits, message_of};
use tfmsg_schema::{Field, MessageType};
use tfmsg_wire::Limits;

use super::forest::{Forest, NodeId, Slot};
use super::{MutableMessage, classes};
use crate::cpython::handles::Unowned;
use crate::{Object, errors};

/// One hold on a node.
pub struct Handle {
    forest: Rc<RefCell<Forest>>,
    node: NodeId,
    /// Of the message, or of the one that has the list or the map.
    pub message_type: &'static MessageType,
}

impl Handle {
    pub fn root(message: Shared) -> Self {
        let message_type = message.message_type();
        let forest = Rc::new(RefCell::new(Forest::new(message)));
        Self { forest, node: Forest::FIRST, message_type }
    }

    /// `work` may make numbers and strings, but must run no Python code and free no object.
    #[inline]
    pub fn with<T>(&self, work: impl FnOnce(&mut Forest, NodeId) -> T) -> T {
        work(&mut self.forest.borrow_mut(), self.node)
    }

    /// As [`Self::with`], to look at single values.
    #[inline]
    pub fn read<T>(&self, look: impl FnOnce(&dyn Reflect) -> T) -> T {
        self.with(|forest, node| look(forest.read(node)))
    }

    pub fn snapshot(&self) -> Shared {
        self.with(Forest::snapshot)
    }

    /// How many levels may lie below the message, or below each element.
    #[inline]
    pub fn room(&self) -> PyResult<u32> {
        let depth = self.with(|forest, node| forest.nodes[node].depth);
        Limits::DEFAULT_DEPTH.checked_sub(depth).ok_or_else(|| self.too_deep())
    }

    #[cold]
    pub fn too_deep(&self) -> PyErr {
        errors::refused(self.message_type.qualified_name(), Refusal::TooDeep)
    }

    /// Checks that the message may take this one's place, or be an element here.
    #[inline]
    pub fn admit(&self, message: &dyn Reflect) -> PyResult<()> {
        if fits(message, self.room()?) { Ok(()) } else { Err(self.too_deep()) }
    }

    pub fn admit_all<'a>(&self, values: impl Iterator<Item = ValueRef<'a>>) -> PyResult<()> {
        values.filter_map(ValueRef::as_message).try_for_each(|message| self.admit(message))
    }

    /// As [`Self::with`], for a change. A node never sinks, so an earlier check on depth holds.
    #[inline]
    pub fn edit<T>(&self, work: impl FnOnce(&mut Forest, NodeId) -> T) -> PyResult<T> {
        self.room().map(|_| self.with(work))
    }

    /// The values of `object`, once admitted. Google's runtime begins a change before it reads its
    /// argument, which shows if that is an ancestor. So for one, this runs `begin` first.
    pub fn take_in(
        &self,
        object: &Object,
        message: Shared,
        begin: impl FnOnce(&mut Forest, NodeId),
    ) -> PyResult<Shared> {
        self.admit(&*message)?;
        let other =
            object.cast::<MutableMessage>().ok().map(|other| other.get().0.get(object.py()));
        let Some(other) = other.filter(|other| Rc::ptr_eq(&self.forest, &other.forest)) else {
            return Ok(message);
        };
        if !self.with(|forest, node| forest.is_below(node, other.node)) {
            return Ok(message);
        } else if other.room()? > 2 * self.room()? {
            // The copy will hold the path from the ancestor down to here.
            return Err(self.too_deep());
        }
        self.with(begin);
        Ok(other.snapshot())
    }

    /// The object for the slot that `choose` gives, if it gives one.
    #[inline]
    pub fn child<'py>(
        &self,
        py: Python<'py>,
        field: &'static Field,
        choose: impl FnOnce(&mut Forest, NodeId) -> Option<Slot>,
    ) -> PyResult<Option<Object<'py>>> {
        let mut forest = self.forest.borrow_mut();
        let Some(slot) = choose(&mut forest, self.node) else { return Ok(None) };
        let is_container = matches!(slot, Slot::Field(_)) && !field.is_singular();
        let node = match forest.find(self.node, &slot) {
            None => forest.add(self.node, field, slot),
            Some(node) => {
                #[expect(unsafe_code, reason = "a parent must not own its children's objects")]
                if let Some(object) = forest.nodes[node].object {
                    // SAFETY: the object has a handle on this node, whose drop forgets the object.
                    return Ok(Some(unsafe { object.get(py) }));
                }
                forest.nodes[node].holds += 1;
                node
            }
        };
        // Stubs can be read below the limit on writes, as far as recursion is safe.
        let is_too_deep = forest.nodes[node].depth > Limits::GREATEST_DEPTH;
        drop(forest);
        let message_type =
            message_of(field.kind).filter(|_| !is_container).unwrap_or(self.message_type);
        let handle = Self { forest: self.forest.clone(), node, message_type };
        let object = match is_container {
            _ if is_too_deep => Err(self.too_deep()),
            true => classes::container(py, handle, field),
            false => classes::message(py, handle),
        }?;
        self.forest.borrow_mut().nodes[node].object = Some(Unowned::new(&object));
        Ok(Some(object))
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        self.with(|forest, node| {
            forest.nodes[node].object = None;
            forest.release(node);
        })
    }
}
