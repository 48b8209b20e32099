//! Putting one message into another: protobuf's merge, and the check on nesting.

use tfmsg_schema::Field;

use crate::{FieldRef, Reflect, ValueRef};

/// Overwrites scalars and map entries, appends lists, and merges child messages.
pub fn merge(target: &mut dyn Reflect, source: &dyn Reflect) {
    source.present_fields().for_each(|(field, value)| merge_field(target, field, value));
    target.unknown_mut().extend(source.unknown().bytes());
}

#[inline]
pub fn merge_field(target: &mut dyn Reflect, field: &Field, value: FieldRef) {
    match value {
        FieldRef::Absent => {}
        FieldRef::One(ValueRef::Message(child)) => {
            merge(target.field_mut(field.index).one().message_mut(), child)
        }
        FieldRef::One(value) => target.field_mut(field.index).one().set(value),
        FieldRef::List(list) => target.field_mut(field.index).list().append_list(list),
        FieldRef::Map(map) => target.field_mut(field.index).map().put_all(map),
    }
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
