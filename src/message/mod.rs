//! Messages and builders for Python.
//!
//! There are two native classes, [`Message`] and [`Builder`], not two for each type. A type's own
//! classes are subclasses with the same layout, made from its table on first use ([`classes`]).
//!
//! - A message holds a `View`: a pointer and the root that keeps it alive. It never changes.
//! - A builder holds a handle into a forest of builders. What its getters return is copied out,
//!   but for lists and maps, which remember what the field held without a copy.

mod builder;
mod classes;
mod describe;
mod files;
mod from_python;
mod immutable;
mod mapping;
pub mod members;
mod numbers;
mod operations;
pub mod pb2;
mod reflection;
mod repr;
mod sequence;
mod target;
mod to_python;
mod unknown;

pub use builder::Builder;
pub use describe::{
    describe_enum, describe_message, enum_type, enum_types, message_type, message_types,
};
pub use files::{
    decode_head, encode_varint, parse_varint, print_text, read_message, write_message,
};
pub use immutable::Message;
pub use mapping::MapView;
pub use reflection::MessageOrBuilder;
pub use sequence::SequenceView;
pub use to_python::message as wrap;
pub use unknown::UnknownFieldSet;
