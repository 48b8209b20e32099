//! `Example` and `SequenceExample`, straight between the wire and Arrow.

mod column;
mod items;
mod read;
mod wire;
mod write;

pub use column::FeatureType;
pub use read::read_examples;
pub use wire::ExampleKind;
pub use write::write_examples;
