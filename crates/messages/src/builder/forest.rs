//! Where each builder's values live.
//!
//! A node is in one of two states. A *root* owns a message. A *child* owns nothing: it names a
//! slot in its parent, and reads and writes go through the chain of parents, which is why its
//! changes show there. When its slot is overwritten or removed, a child is detached: it takes
//! the values it had and becomes a root. It stays in the same forest, under the same lock.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};

use tfmsg_schema::{Field, Shape};
use tfmsg_wire::{Limits, Reader, WireValue};

use super::history::Histories;
use crate::{
    Element, FieldRef, Key, Reflect, Shared, ValueRef, default_instance, message_of, new_message,
    unshare,
};

pub type NodeId = usize;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Only,
    Index(usize),
    Key(Key),
}

impl Slot {
    /// The value here in a field of `message`, if there is one. An index must be in range.
    #[inline]
    pub fn of<'a>(&self, message: &'a dyn Reflect, field: &Field) -> Option<ValueRef<'a>> {
        match (message.field(field.index), self) {
            (FieldRef::One(value), _) => Some(value),
            (FieldRef::List(list), Self::Index(index)) => Some(list.at(*index)),
            (FieldRef::Map(map), Self::Key(key)) => map.lookup(key.get()),
            _ => None,
        }
    }
}

struct Link {
    parent: NodeId,
    field: &'static Field,
    slot: Slot,
}

#[derive(Default)]
struct Node {
    /// `None` for a root.
    link: Option<Link>,
    /// By field index and slot.
    children: BTreeMap<(usize, Slot), NodeId>,
    /// How many handles and children refer to this node.
    holds: usize,
}

#[derive(Default)]
pub struct Forest {
    nodes: Vec<Node>,
    /// The message of each node that is a root.
    messages: Vec<Option<Shared>>,
    free: Vec<NodeId>,
    pub histories: Histories,
}

impl Forest {
    fn add(&mut self, link: Option<Link>, message: Option<Shared>) -> NodeId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(Node::default());
            self.messages.push(None);
            self.nodes.len() - 1
        });
        self.nodes[id] = Node { link, children: BTreeMap::new(), holds: 1 };
        self.messages[id] = message;
        id
    }

    pub fn add_root(&mut self, message: Shared) -> NodeId {
        self.add(None, Some(message))
    }

    pub fn hold(&mut self, node: NodeId) {
        self.nodes[node].holds += 1;
    }

    /// Holds the node of a slot, if it has one.
    pub fn hold_existing(&mut self, parent: NodeId, field: &Field, slot: Slot) -> Option<NodeId> {
        let child = *self.nodes[parent].children.get(&(field.index, slot))?;
        self.hold(child);
        Some(child)
    }

    /// Holds the node of a slot, which must exist in the message.
    pub fn hold_child(&mut self, parent: NodeId, field: &'static Field, slot: Slot) -> NodeId {
        self.hold_existing(parent, field, slot.clone()).unwrap_or_else(|| {
            let child = self.add(Some(Link { parent, field, slot: slot.clone() }), None);
            self.nodes[parent].children.insert((field.index, slot), child);
            self.hold(parent);
            child
        })
    }

    pub fn release(&mut self, node: NodeId) {
        self.nodes[node].holds -= 1;
        if self.nodes[node].holds == 0 {
            self.messages[node] = None;
            self.free.push(node);
            self.unlink(node);
        }
    }

    fn unlink(&mut self, node: NodeId) {
        if let Some(Link { parent, field, slot }) = self.nodes[node].link.take() {
            self.nodes[parent].children.remove(&(field.index, slot));
            self.release(parent);
        }
    }

    /// How many levels lie above the node.
    #[inline]
    pub fn depth(&self, node: NodeId) -> u32 {
        let above = |link: &&Link| self.nodes[link.parent].link.as_ref();
        let links = std::iter::successors(self.nodes[node].link.as_ref(), above);
        links.map(|link| link.field.levels()).sum()
    }

    #[inline]
    pub fn read(&self, node: NodeId) -> &dyn Reflect {
        self.messages[node].as_deref().unwrap_or_else(|| self.read_child(node))
    }

    fn read_child(&self, node: NodeId) -> &dyn Reflect {
        let Link { parent, field, slot } = self.nodes[node].link.as_ref().expect("a child");
        let value = slot.of(self.read(*parent), field);
        let empty = || &**default_instance(message_of(field.kind).expect("a message field"));
        value.and_then(ValueRef::as_message).unwrap_or_else(empty)
    }

    /// Call [`Self::save_slot`] or [`Self::save_field`] first, for any change to one of the node's
    /// own lists and maps but an append.
    #[inline]
    pub fn write(&mut self, node: NodeId) -> &mut dyn Reflect {
        self.save_ancestors(node);
        fn reach<'a>(
            nodes: &[Node],
            roots: &'a mut [Option<Shared>],
            node: NodeId,
        ) -> &'a mut dyn Reflect {
            match &nodes[node].link {
                None => unshare(roots[node].as_mut().expect("a root has a message")),
                Some(link) => {
                    element(reach(nodes, roots, link.parent), link.field, &link.slot).message_mut()
                }
            }
        }
        reach(&self.nodes, &mut self.messages, node)
    }

    /// The parent, its field and the slot, unless the node is a root.
    pub fn place_of(&self, node: NodeId) -> Option<(NodeId, &'static Field, Slot)> {
        self.nodes[node].link.as_ref().map(|link| (link.parent, link.field, link.slot.clone()))
    }

    /// The node's values, which later writes leave alone.
    pub fn snapshot(&self, node: NodeId) -> Shared {
        self.messages[node].clone().unwrap_or_else(|| self.read(node).share())
    }

    fn detach(&mut self, node: NodeId) {
        self.messages[node] = Some(self.snapshot(node));
        self.unlink(node);
    }

    fn children_from(&self, parent: NodeId, field: &Field, first: Slot) -> Vec<(Slot, NodeId)> {
        let range = (Included((field.index, first)), Excluded((field.index + 1, Slot::Only)));
        let children = self.nodes[parent].children.range(range);
        children.map(|((_, slot), child)| (slot.clone(), *child)).collect()
    }

    /// Whether a child or a kept list or map may rest on the node's values.
    #[inline]
    pub fn is_watched(&self, node: NodeId) -> bool {
        !self.nodes[node].children.is_empty() || !self.histories.is_empty()
    }

    /// Call this before a slot is overwritten or removed.
    pub fn detach_slot(&mut self, parent: NodeId, field: &Field, slot: &Slot) {
        self.save_slot(parent, field, slot);
        if let Some(child) = self.nodes[parent].children.get(&(field.index, slot.clone())) {
            self.detach(*child);
        }
    }

    /// Call this before a field is overwritten or cleared.
    pub fn detach_field(&mut self, parent: NodeId, field: &Field) {
        self.save_field(parent, field);
        for (_, child) in self.children_from(parent, field, Slot::Only) {
            self.detach(child);
        }
    }

    /// Detaches the other members of the oneof in which `field` is about to be set.
    pub fn detach_rivals(&mut self, parent: NodeId, field: &Field) {
        if let Some(oneof) = field.oneof.filter(|_| self.is_watched(parent)) {
            let members = self.read(parent).message_type().members(oneof.into());
            for rival in members.filter(|member| member.index != field.index) {
                self.detach_field(parent, rival);
            }
        }
    }

    /// Detaches the children whose values a merge of `source` into `field` is about to replace.
    pub fn detach_merged(&mut self, parent: NodeId, field: &Field, source: FieldRef) {
        if !self.is_watched(parent) {
            return;
        }
        self.save_ancestors(parent);
        self.detach_rivals(parent, field);
        match source {
            FieldRef::Map(map) => {
                for (key, _) in map.entries() {
                    self.detach_slot(parent, field, &Slot::Key(key.to_key()));
                }
            }
            FieldRef::One(ValueRef::Message(source)) if field.shape == Shape::Optional => {
                if let Some(child) = self.hold_existing(parent, field, Slot::Only) {
                    self.detach_all_merged(child, source);
                    self.release(child);
                }
            }
            _ => {}
        }
    }

    pub fn detach_all_merged(&mut self, node: NodeId, source: &dyn Reflect) {
        source.present_fields().for_each(|(field, value)| self.detach_merged(node, field, value));
    }

    /// Merges well-formed bytes. Each field on the wire is a merge of its own, since one may
    /// replace a child that the next would otherwise merge into.
    pub fn merge_wire(&mut self, node: NodeId, wire: &[u8]) {
        const PARSED: &str = "these bytes were parsed once already";
        let reader = |bytes| Reader::with_max_depth(bytes, Limits::GREATEST_DEPTH);
        if !self.is_watched(node) {
            return self.write(node).merge_wire(&mut reader(wire)).expect(PARSED);
        }
        self.save_ancestors(node);
        let (message_type, mut fields) = (self.read(node).message_type(), reader(wire));
        while fields.has_more() {
            let (start, key) = (fields.position(), fields.key().expect(PARSED));
            let (value, bytes) = (fields.value(key).expect(PARSED), fields.since(start));
            let field = message_type.fields.iter().find(|field| field.number == key >> 3);
            if let Some(field) =
                field.filter(|field| !matches!(field.shape, Shape::Repeated { .. }))
            {
                if let WireValue::Delimited(content) = value
                    && let Some(child) = self.hold_existing(node, field, Slot::Only)
                {
                    self.merge_wire(child, content);
                    self.release(child);
                    continue;
                }
                // Only the codec can tell whether the value reaches the field or stays unknown.
                let mut alone = new_message(message_type);
                unshare(&mut alone).merge_wire(&mut reader(bytes)).expect(PARSED);
                if let Some(source) = alone.present(field) {
                    self.detach_merged(node, field, source);
                }
            }
            self.write(node).merge_wire(&mut reader(bytes)).expect(PARSED);
        }
    }

    /// Moves the children from index `first` on by `step` places, as their elements move.
    pub fn renumber(&mut self, parent: NodeId, field: &Field, first: usize, step: isize) {
        let moving = self.children_from(parent, field, Slot::Index(first));
        for (slot, _) in &moving {
            self.nodes[parent].children.remove(&(field.index, slot.clone()));
        }
        for (_, child) in moving {
            if let Some(Link { slot: Slot::Index(index), .. }) = &mut self.nodes[child].link {
                *index = index.wrapping_add_signed(step);
                let slot = Slot::Index(*index);
                self.nodes[parent].children.insert((field.index, slot), child);
            }
        }
    }
}

/// The value in a slot. A singular field or a key is made present.
#[inline]
pub fn element<'a>(
    message: &'a mut dyn Reflect,
    field: &Field,
    slot: &Slot,
) -> &'a mut dyn Element {
    let place = message.field_mut(field.index);
    match slot {
        Slot::Only => place.one(),
        Slot::Index(index) => place.list().at_mut(*index),
        Slot::Key(key) => place.map().entry(key.get()),
    }
}
