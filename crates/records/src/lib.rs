//! TFRecord files, and the Examples and event logs inside them.

#![deny(unsafe_code)]

mod array_record;
mod event_log;
mod examples;
mod feeding;
mod random;
mod reading;
mod rounds;
mod scalars;

pub use array_record::holds_records;
pub use examples::{Array, ArrayFeature, ArrayParser, Arrays, Extent, Values, parse_examples};
pub use examples::{ExampleKind, FeatureType, producer_error, read_examples, write_examples};
pub use feeding::{Fed, Feed, FeedOptions, Position, Prefetch, fingerprint};
pub use random::{Form, IndexedInput, Layout, RecordIndex, index_text};
pub use reading::{Block, Input, Pass, ReadOptions, Records, Shard};
pub use scalars::{read_scalars, summarize_scalars};
