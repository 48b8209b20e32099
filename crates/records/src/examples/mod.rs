//! `Example` and `SequenceExample`, straight between the wire and Arrow.

mod arrays;
mod column;
mod finder;
mod items;
mod narrowing;
mod numbers;
mod read;
mod required;
mod wire;
mod write;

pub use arrays::{Array, ArrayFeature, ArrayParser, Arrays, Extent, Values};
pub use column::FeatureType;
pub use finder::Rows;
pub use read::{parse_examples, read_examples};
pub use wire::ExampleKind;
pub use write::{producer_error, write_examples};
