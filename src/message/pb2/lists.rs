//! Changes to lists.
//!
//! Elements are stored inline, so moving them for each `del xs[i]` of a loop would be quadratic.
//! A removal or an insertion therefore changes only the list's [`Order`]. The elements move once,
//! when the list *settles*: before something reads it whole, or once half of it is removed.

use std::collections::VecDeque;

use tfmsg_messages::builder::{Refusal, position};
use tfmsg_messages::{Element, List};
use tfmsg_schema::Field;

use super::forest::{Forest, NodeId, Slot};

/// A list this short settles at once.
const SHORT: usize = 16;

/// Where each element is stored. The ring begins at the latest change, so that a change costs its
/// distance from the one before.
pub struct Order {
    field: &'static Field,
    ring: VecDeque<usize>,
    /// The index of the ring's first element.
    start: usize,
}

impl Order {
    #[inline]
    fn offset(&self, index: usize) -> usize {
        index.checked_sub(self.start).unwrap_or_else(|| index + self.ring.len() - self.start)
    }

    fn turn_to(&mut self, index: usize) -> &mut VecDeque<usize> {
        self.ring.rotate_left(self.offset(index));
        self.start = index;
        &mut self.ring
    }
}

impl Forest {
    #[inline]
    pub fn list(&self, node: NodeId, field: &Field) -> &dyn List {
        self.read(node).field(field.index).list()
    }

    #[inline]
    pub fn len(&self, node: NodeId, field: &Field) -> usize {
        let order = self.nodes[node].order.as_ref();
        order.map_or_else(|| self.list(node, field).len(), |order| order.ring.len())
    }

    /// Where the element at an index that is in range is stored.
    #[inline]
    pub fn stored(&self, node: NodeId, index: usize) -> usize {
        self.nodes[node].order.as_ref().map_or(index, |order| order.ring[order.offset(index)])
    }

    /// As [`Self::stored`], for an index from Python.
    #[inline]
    pub fn locate(&self, node: NodeId, field: &Field, index: isize) -> Result<usize, Refusal> {
        position(index, self.len(node, field), 0).map(|index| self.stored(node, index))
    }

    /// `len` is how many elements there are to order, if the list has no order yet.
    fn order(&mut self, node: NodeId, field: &'static Field, len: usize) -> &mut Order {
        let node = &mut self.nodes[node];
        node.holds += u32::from(node.order.is_none());
        node.order
            .get_or_insert_with(|| Box::new(Order { field, ring: (0..len).collect(), start: 0 }))
    }

    /// Inserts what `append` adds to the stored list, before an index or at the end. Gives where
    /// the first of it was stored, which holds for an append.
    #[inline]
    pub fn insert(
        &mut self,
        node: NodeId,
        field: &'static Field,
        index: Option<usize>,
        append: impl FnOnce(&mut dyn List),
    ) -> usize {
        let list = self.write(node).field_mut(field.index).list();
        let first = list.len();
        append(list);
        let added = first..list.len();
        if self.nodes[node].order.is_some() || index.is_some_and(|index| index < first) {
            let order = self.order(node, field, first);
            let ring = order.turn_to(index.unwrap_or(usize::MAX).min(order.ring.len()));
            added.clone().rev().for_each(|stored| ring.push_front(stored));
            if index.is_some() && added.end <= SHORT {
                self.settle(node);
            }
        }
        first
    }

    pub fn element(&mut self, node: NodeId, field: &Field, stored: usize) -> &mut dyn Element {
        self.write(node).field_mut(field.index).list().at_mut(stored)
    }

    /// Removes `count` elements, `step` apart from `first` up, which must be in range.
    pub fn remove(
        &mut self,
        node: NodeId,
        field: &'static Field,
        [first, step, count]: [usize; 3],
    ) {
        let len = self.write(node).field(field.index).count();
        let indices = (0..count).rev().map(|nth| first + nth * step);
        if self.has_children(node) {
            for index in indices.clone() {
                self.detach_slot(node, &Slot::Stored(self.stored(node, index)));
            }
        }
        if count == 0 {
            return;
        } else if self.nodes[node].order.is_none() && first + count == len {
            return self.write(node).field_mut(field.index).list().shorten(first);
        }
        let order = self.order(node, field, len);
        for index in indices {
            order.turn_to(index).pop_front();
        }
        if len <= SHORT || 2 * order.ring.len() < len {
            self.settle(node);
        }
    }

    /// Puts the element that was at `indices[i]` at `i`. Each index must be there once.
    pub fn permute(&mut self, node: NodeId, field: &'static Field, indices: Vec<usize>) {
        let ring = indices.into_iter().map(|index| self.stored(node, index)).collect();
        *self.order(node, field, 0) = Order { field, ring, start: 0 };
        self.settle(node);
    }

    /// Settles the node's own list, and every list below it.
    #[inline]
    pub fn settle_all(&mut self, node: NodeId) {
        if self.has_children(node) {
            self.settle_children(node);
        }
        if self.nodes[node].order.is_some() {
            self.settle(node);
        }
    }

    pub fn settle_children(&mut self, node: NodeId) {
        for child in self.children(node) {
            self.nodes[child].holds += 1;
            self.settle_all(child);
            self.release(child);
        }
    }

    fn settle(&mut self, node: NodeId) {
        let Some(mut order) = self.nodes[node].order.take() else { return };
        let list = self.write(node).field_mut(order.field.index).list();
        // Where the element that was stored at each place is now, and the reverse.
        let mut moved_to: Vec<usize> = (0..list.len()).collect();
        let mut came_from = moved_to.clone();
        for (index, &stored) in order.turn_to(0).iter().enumerate() {
            let (now, displaced) = (moved_to[stored], came_from[index]);
            if now != index {
                list.swap_at(index, now);
                (moved_to[stored], moved_to[displaced], came_from[now]) = (index, now, displaced);
            }
        }
        list.shorten(order.ring.len());
        self.renumber(node, &moved_to);
        self.release(node);
    }
}
