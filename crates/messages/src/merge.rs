//! Putting one message into another: protobuf's merge, and the check on nesting.

use crate::{FieldRef, Reflect, ValueRef};

/// Overwrites scalars and map entries, appends lists, and merges child messages.
pub fn merge(target: &mut dyn Reflect, source: &dyn Reflect) {
    for (field, value) in source.present_fields() {
        let place = target.field_mut(field.index);
        match value {
            FieldRef::One(ValueRef::Message(child)) => merge(place.one().message_mut(), child),
            FieldRef::One(value) => place.one().set(value),
            FieldRef::List(list) => place.list().append_list(list),
            FieldRef::Map(map) => place.map().put_all(map),
            FieldRef::Absent => {}
        }
    }
    target.unknown_mut().extend(source.unknown().bytes());
}

/// Whether no more than `levels` lie below the message. Only recursive types need a walk.
#[inline]
pub fn fits(message: &dyn Reflect, levels: u32) -> bool {
    message.message_type().max_height.is_some_and(|height| height <= levels)
        || walk_fits(message, levels)
}

fn walk_fits(message: &dyn Reflect, levels: u32) -> bool {
    let nested = message.message_type().fields.iter().filter(|field| field.levels() > 0);
    nested.filter_map(|field| Some((field, message.present(field)?))).all(|(field, value)| {
        levels.checked_sub(field.levels()).is_some_and(|left| field_fits(value, left))
    })
}

/// Whether no more than `levels` lie below each of a field's values.
pub(crate) fn field_fits(field: FieldRef, levels: u32) -> bool {
    let value_fits = |value: ValueRef| value.as_message().is_none_or(|child| fits(child, levels));
    match field {
        FieldRef::Absent => true,
        FieldRef::One(value) => value_fits(value),
        FieldRef::List(list) => list.values().all(value_fits),
        FieldRef::Map(map) => map.entries().all(|(_, value)| value_fits(value)),
    }
}
