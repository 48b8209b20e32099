//! A struct for each of TensorFlow's messages, and everything generic over them.
//!
//! Lists, maps, strings and child messages are clone-on-write, so cloning a struct costs its own
//! fields and no more. Builders, `replace` and views all rest on that.

pub mod any;
pub mod binary;
pub mod builder;
mod codec;
mod compare;
mod containers;
pub mod json;
mod merge;
mod number_text;
mod printed;
mod prost_traits;
mod reflect;
mod support;
pub mod text;
mod unknown;
mod value;
mod view;

#[allow(clippy::all, non_camel_case_types, unreachable_patterns, unreachable_code, unused_imports)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/generated.rs"));
}

pub use compare::{equal, equal_fields};
pub use containers::{List, Map, SortedMap};
pub use ecow::{EcoBytes, EcoString, EcoVec};
pub use generated::*;
pub use merge::{fits, merge, merge_field};
pub use number_text::push_double;
pub use printed::Milestone;
pub use reflect::{Element, FieldMut, FieldRef, Reflect, Shared};
pub use reflect::{default_instance, default_value, enum_of, message_of, new_message, unshare};
pub use unknown::{Unknown, without_unknown};
pub use value::{Key, Value, ValueRef, copy_bytes, copy_str};
pub use view::View;
