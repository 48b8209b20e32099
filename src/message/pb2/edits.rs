//! Changes to messages and maps, and which handles each of them detaches.

use tfmsg_messages::{FieldRef, Map, Reflect, Shared, ValueRef};
use tfmsg_messages::{default_instance, new_message, unshare, without_unknown};
use tfmsg_schema::Field;

use super::forest::{Forest, NodeId, Slot};

/// Marks the messages of an outline, among their unknown fields. No field has the number 0.
const OUTLINED: &[u8] = &[0];

/// A copy without the lists and maps, for a parser to merge into and [`Forest::merge`] to apply.
///
/// A parser can fail halfway, so it must not have the message itself, and a whole copy would make a
/// loop of merges quadratic. An empty message would not do either: it forgets an explicit zero.
pub fn outline(message: &dyn Reflect) -> Shared {
    let mut copy = new_message(message.message_type());
    let target = unshare(&mut copy);
    target.unknown_mut().extend(OUTLINED);
    for (field, value) in message.present_fields() {
        if let FieldRef::One(value) = value {
            let child = value.as_message().map(outline);
            let value = child.as_deref().map_or(value, ValueRef::Message);
            target.field_mut(field.index).one().set(value);
        }
    }
    copy
}

impl Forest {
    /// Sets a singular field that is no message.
    #[inline]
    pub fn set(&mut self, node: NodeId, field: &Field, value: ValueRef) {
        if field.oneof.is_some() && self.has_children(node) {
            self.detach_rival(node, field);
        }
        self.write(node).field_mut(field.index).one().set(value);
    }

    pub fn clear_field(&mut self, node: NodeId, field: &Field) {
        if let Some(child) = self.find(node, &Slot::Field(field.index)) {
            // As in upb, a stub is first made present, which clears the rest of its oneof.
            self.write(child);
            self.detach(child);
        }
        self.write(node).clear_field(field.index);
    }

    /// Nothing moves, so every handle stays.
    pub fn discard_unknown(&mut self, node: NodeId) {
        if let Some(stripped) = without_unknown(self.write(node), false) {
            self.overwrite(node, stripped);
        }
    }

    pub fn clear(&mut self, node: NodeId) {
        self.replace(node, default_instance(self.read(node).message_type()).clone(), false);
    }

    /// Replaces the whole message. A stub that is kept goes on to show the new field. The caller
    /// must hold the node.
    pub fn replace(&mut self, node: NodeId, message: Shared, keeps_stubs: bool) {
        for child in self.children(node) {
            if !(keeps_stubs && self.is_stub(child)) {
                self.detach(child);
            }
        }
        self.overwrite(node, message);
    }

    /// Merges a message, or applies what a parser made of the node's [`outline`].
    pub fn merge(&mut self, node: NodeId, source: &dyn Reflect) {
        let is_outline = |message: &dyn Reflect| message.unknown().bytes().starts_with(OUTLINED);
        let is_applied = is_outline(source);
        if !is_applied && !self.has_children(node) {
            return tfmsg_messages::merge(self.write(node), source);
        }
        let unknown = &source.unknown().bytes()[if is_applied { OUTLINED.len() } else { 0 }..];
        self.write(node).unknown_mut().extend(unknown);
        for field in source.message_type().fields {
            let value = source.field(field.index);
            let is_present = source.present(field).is_some();
            match value {
                // The parser has made this child anew, as after a switch of its oneof.
                FieldRef::One(ValueRef::Message(child)) => {
                    let is_anew = is_applied && !is_outline(child);
                    if is_anew && self.read(node).present(field).is_some() {
                        self.clear_field(node, field);
                    }
                }
                FieldRef::One(value) if is_applied || is_present => {
                    self.set(node, field, value);
                    continue;
                }
                _ if !is_present => continue,
                _ => {}
            }
            let child = self.hold_child(node, field, Slot::Field(field.index));
            match value {
                FieldRef::One(ValueRef::Message(message)) => self.merge(child, message),
                FieldRef::Map(map) => self.put_all(child, field, map),
                _ => drop(self.insert(child, field, None, |list| list.append_list(value.list()))),
            }
            self.release(child);
        }
    }

    pub fn map(&mut self, node: NodeId, field: &Field) -> &mut dyn Map {
        self.write(node).field_mut(field.index).map()
    }

    /// As `CopyFrom` into the value of each key, whose handle stays.
    pub fn copy_all(&mut self, node: NodeId, field: &Field, entries: &dyn Map) {
        self.write(node);
        for (key, value) in entries.entries() {
            match self.find(node, &Slot::Key(key.to_key())).zip(value.as_message()) {
                Some((child, message)) => {
                    // Its own children, which are about to be detached, may be all that holds it.
                    self.nodes[child].holds += 1;
                    self.replace(child, message.share(), true);
                    self.release(child);
                }
                None => self.map(node, field).entry(key).set(value),
            }
        }
    }

    fn put_all(&mut self, node: NodeId, field: &Field, entries: &dyn Map) {
        if self.has_children(node) {
            entries.entries().for_each(|(key, _)| self.detach_slot(node, &Slot::Key(key.to_key())));
        }
        self.map(node, field).put_all(entries);
    }
}
