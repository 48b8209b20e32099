//! Where the values of each message, list and map live.
//!
//! A node is a *root*, which owns a message, or a *child*, which names a slot in its parent and
//! reads and writes through it. A child whose field is absent is a *stub*: it reads as empty, and a
//! write makes it present. When its slot is overwritten or removed, a child is *detached*: it takes
//! its values and becomes a root. The node of a list or a map reads as the message that has it.
//!
//! Builders have a forest of the same form. This one has no lock and no history, its lists are
//! nodes, and a node remembers where its message is. A loop over a list is thus twice as fast.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ptr::NonNull;

use tfmsg_messages::builder::assign;
use tfmsg_messages::{Element, FieldRef, Key, Reflect, Shared, ValueRef};
use tfmsg_messages::{default_instance, message_of, new_message, unshare};
use tfmsg_schema::Field;

use super::lists::Order;
use crate::cpython::handles::Unowned;

pub type NodeId = usize;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// By the field's index.
    Field(usize),
    /// Where the element is stored, which is not its index while the list has an [`Order`].
    Stored(usize),
    Key(Key),
}

pub struct Link {
    pub parent: NodeId,
    pub field: &'static Field,
    pub slot: Slot,
}

#[derive(Default)]
pub struct Node {
    /// `None` for a root.
    pub link: Option<Link>,
    /// A loop has one or two children at a time, and these spare it the tree.
    few: [Option<u32>; 3],
    many: BTreeMap<Slot, NodeId>,
    /// How many handles and children refer to this node. An order counts as one.
    pub holds: u32,
    /// How many levels lie above the message, or above the elements.
    pub depth: u32,
    was_written: bool,
    /// Where the message was, after so many changes to the forest.
    found: Cell<Option<(NonNull<dyn Reflect>, u64)>>,
    pub order: Option<Box<Order>>,
    /// The Python object, so that `m.child is m.child`.
    pub object: Option<Unowned>,
}

pub struct Forest {
    pub nodes: Vec<Node>,
    /// The message of each node that is a root.
    messages: Vec<Option<Shared>>,
    /// The latest node to be freed. Its `holds` is the one before it, plus one.
    free: Option<NodeId>,
    /// Counts all that could move a message: each write, and each detaching.
    changes: u64,
}

impl Link {
    #[inline]
    fn is_container(&self) -> bool {
        matches!(self.slot, Slot::Field(_)) && !self.field.is_singular()
    }

    #[inline]
    fn message<'a>(&self, owner: &'a dyn Reflect) -> &'a dyn Reflect {
        // Each arm takes its value apart in place, as moving one stalls the processor.
        match (&owner.field(self.field.index), &self.slot) {
            (FieldRef::One(ValueRef::Message(child)), _) => return *child,
            (FieldRef::List(list), Slot::Stored(at)) => {
                if let ValueRef::Message(child) = list.at(*at) {
                    return child;
                }
            }
            (FieldRef::Map(map), Slot::Key(key)) => {
                if let Some(ValueRef::Message(child)) = map.lookup(key.get()) {
                    return child;
                }
            }
            _ => {}
        }
        &**default_instance(message_of(self.field.kind).expect("a message field"))
    }

    #[inline]
    fn element<'a>(&self, owner: &'a mut dyn Reflect) -> &'a mut dyn Element {
        let place = owner.field_mut(self.field.index);
        match &self.slot {
            Slot::Field(_) => place.one(),
            Slot::Stored(at) => place.list().at_mut(*at),
            Slot::Key(key) => place.map().entry(key.get()),
        }
    }
}

fn reach<'a>(nodes: &[Node], roots: &'a mut [Option<Shared>], node: NodeId) -> &'a mut dyn Reflect {
    match &nodes[node].link {
        None => unshare(roots[node].as_mut().expect("a root has a message")),
        Some(link) if link.is_container() => reach(nodes, roots, link.parent),
        Some(link) => link.element(reach(nodes, roots, link.parent)).message_mut(),
    }
}

impl Forest {
    pub const FIRST: NodeId = 0;

    /// The first node is the message's, and is held once.
    pub fn new(message: Shared) -> Self {
        let nodes = vec![Node { holds: 1, ..Node::default() }];
        Self { nodes, messages: vec![Some(message)], free: None, changes: 0 }
    }

    #[inline]
    pub fn find(&self, parent: NodeId, slot: &Slot) -> Option<NodeId> {
        let Node { few, many, .. } = &self.nodes[parent];
        let mut few = few.iter().flatten().map(|child| *child as NodeId);
        let is_there = |link: &Link| link.slot == *slot;
        let found = few.find(|child| self.nodes[*child].link.as_ref().is_some_and(is_there));
        if found.is_some() || many.is_empty() { found } else { many.get(slot).copied() }
    }

    #[inline]
    pub fn has_children(&self, node: NodeId) -> bool {
        self.nodes[node].few != [None; 3] || !self.nodes[node].many.is_empty()
    }

    pub fn children(&self, node: NodeId) -> Vec<NodeId> {
        let Node { few, many, .. } = &self.nodes[node];
        few.iter().flatten().map(|child| *child as NodeId).chain(many.values().copied()).collect()
    }

    /// Holds the node of a slot. An element or a key must exist.
    #[inline]
    pub fn hold_child(&mut self, parent: NodeId, field: &'static Field, slot: Slot) -> NodeId {
        let Some(child) = self.find(parent, &slot) else { return self.add(parent, field, slot) };
        self.nodes[child].holds += 1;
        child
    }

    /// As [`Self::hold_child`], for a slot that has no node.
    #[inline]
    pub fn add(&mut self, parent: NodeId, field: &'static Field, slot: Slot) -> NodeId {
        let child = self.free.unwrap_or_else(|| {
            self.nodes.push(Node::default());
            self.messages.push(None);
            self.nodes.len() - 1
        });
        self.free = (self.nodes[child].holds as NodeId).checked_sub(1);
        let above = &mut self.nodes[parent];
        above.holds += 1;
        match above.few.iter_mut().find(|place| place.is_none()) {
            Some(place) => *place = Some(child as u32),
            None => drop(above.many.insert(slot.clone(), child)),
        }
        let depth = above.depth + if let Slot::Field(_) = slot { field.levels() } else { 0 };
        let node = &mut self.nodes[child];
        (node.holds, node.depth, node.was_written) = (1, depth, false);
        node.found.set(None);
        node.link = Some(Link { parent, field, slot });
        child
    }

    #[inline]
    pub fn release(&mut self, mut node: NodeId) {
        loop {
            self.nodes[node].holds -= 1;
            if self.nodes[node].holds > 0 {
                return;
            }
            self.nodes[node].holds = self.free.replace(node).map_or(0, |next| next as u32 + 1);
            let Some(parent) = self.unlink(node) else { return self.messages[node] = None };
            node = parent;
        }
    }

    /// Gives the parent, on which the caller now has the child's hold.
    #[inline]
    fn unlink(&mut self, child: NodeId) -> Option<NodeId> {
        let Link { parent, slot, .. } = self.nodes[child].link.take()?;
        let Node { few, many, .. } = &mut self.nodes[parent];
        match few.iter_mut().find(|place| **place == Some(child as u32)) {
            Some(place) => *place = None,
            None => drop(many.remove(&slot)),
        }
        Some(parent)
    }

    /// Has the children of a list follow their elements, which have moved.
    pub fn renumber(&mut self, list: NodeId, moved_to: &[usize]) {
        let follow = |slot: &mut Slot| {
            if let Slot::Stored(at) = slot {
                *at = moved_to[*at];
            }
        };
        for child in self.children(list) {
            self.nodes[child].link.iter_mut().for_each(|link| follow(&mut link.slot));
        }
        let mut many: Vec<_> = std::mem::take(&mut self.nodes[list].many).into_iter().collect();
        many.iter_mut().for_each(|(slot, _)| follow(slot));
        self.nodes[list].many = many.into_iter().collect();
    }

    /// The lists in the message may be out of order, and hold removed elements, until they settle.
    #[inline]
    #[expect(unsafe_code, reason = "a walk from the root for each read doubles a loop's time")]
    pub fn read(&self, node: NodeId) -> &dyn Reflect {
        match self.nodes[node].found.get() {
            // SAFETY: the message lies within a root of this forest, or is a default. No root has
            // been written to or replaced since, and whoever shares its parts copies before writing.
            // A root is freed only after all nodes below it.
            Some((message, changes)) if changes == self.changes => unsafe { message.as_ref() },
            _ => self.walk_to(node),
        }
    }

    fn walk_to(&self, node: NodeId) -> &dyn Reflect {
        let message = match &self.nodes[node].link {
            None => self.messages[node].as_deref().expect("a root has a message"),
            Some(link) if link.is_container() => self.read(link.parent),
            Some(link) => link.message(self.read(link.parent)),
        };
        self.nodes[node].found.set(Some((NonNull::from(message), self.changes)));
        message
    }

    /// Makes the node and all above it present.
    #[inline]
    pub fn write(&mut self, node: NodeId) -> &mut dyn Reflect {
        self.prepare(node);
        reach(&self.nodes, &mut self.messages, node)
    }

    /// Puts `message` in place of the node's own, whose present children must be detached,
    /// unless it has the same slots.
    pub fn overwrite(&mut self, node: NodeId, message: Shared) {
        self.prepare(node);
        match &self.nodes[node].link {
            None => self.messages[node] = Some(message),
            Some(link) => (link.element(reach(&self.nodes, &mut self.messages, link.parent)))
                .set(ValueRef::Message(&*message)),
        }
    }

    #[inline]
    fn prepare(&mut self, mut node: NodeId) {
        self.nodes[node].was_written = true;
        while let Some(&Link { parent, field, .. }) = self.nodes[node].link.as_ref() {
            // This node is one of the children, and the parent's own handle is another hold.
            let others = self.nodes[parent].holds - u32::from(self.nodes[parent].object.is_some());
            if field.oneof.is_some() && others > 1 {
                self.detach_rival(parent, field);
            }
            node = parent;
        }
        self.changes += 1;
    }

    /// Detaches the member that is set of the oneof in which `field` is about to be.
    pub fn detach_rival(&mut self, node: NodeId, field: &Field) {
        let rival = field.oneof.and_then(|oneof| self.read(node).which_oneof(oneof.into()));
        if let Some(rival) = rival.filter(|rival| rival.index != field.index) {
            self.detach_slot(node, &Slot::Field(rival.index));
        }
    }

    /// In upb, a list or a map that was written to is no stub, even if it is empty.
    pub fn is_stub(&self, node: NodeId) -> bool {
        let Node { link, was_written, .. } = &self.nodes[node];
        let is_absent = |link: &Link| self.read(link.parent).present(link.field).is_none();
        !was_written && link.as_ref().is_some_and(is_absent)
    }

    pub fn is_below(&self, node: NodeId, ancestor: NodeId) -> bool {
        let parent = |node: &NodeId| self.nodes[*node].link.as_ref().map(|link| link.parent);
        std::iter::successors(parent(&node), parent).any(|above| above == ancestor)
    }

    /// The message of a node that is no list or map. Later writes leave it alone.
    pub fn snapshot(&mut self, node: NodeId) -> Shared {
        self.settle_all(node);
        self.messages[node].clone().unwrap_or_else(|| self.read(node).share())
    }

    /// A message with only this field of the node's.
    pub fn snapshot_field(&mut self, node: NodeId, field: &Field) -> Shared {
        self.settle_all(node);
        let owner = self.read(node);
        let mut only = new_message(owner.message_type());
        assign(unshare(&mut only), field, owner.field(field.index));
        only
    }

    /// Call this before a slot is overwritten or removed.
    #[inline]
    pub fn detach_slot(&mut self, parent: NodeId, slot: &Slot) {
        if let Some(child) = self.find(parent, slot) {
            self.detach(child);
        }
    }

    pub fn detach(&mut self, node: NodeId) {
        // Settling can let go of all else that holds the node.
        self.nodes[node].holds += 1;
        let container = self.nodes[node].link.as_ref().filter(|link| link.is_container());
        let (message, depth) = match container.map(|link| link.field) {
            Some(field) => (self.snapshot_field(node, field), field.levels()),
            None => (self.snapshot(node), 0),
        };
        self.messages[node] = Some(message);
        self.changes += 1;
        self.lift(node, self.nodes[node].depth - depth);
        self.unlink(node).into_iter().chain([node]).for_each(|held| self.release(held));
    }

    fn lift(&mut self, node: NodeId, levels: u32) {
        self.nodes[node].depth -= levels;
        self.children(node).into_iter().for_each(|child| self.lift(child, levels));
    }
}
