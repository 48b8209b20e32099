//! Where bytes come from, and what wraps them: sources, compression and TFRecord framing.

#![deny(unsafe_code)]

pub mod checksum;
pub mod compression;
pub mod framing;
mod local_file;
pub mod lookalike;
mod open_file;
mod remote;
mod source;
mod spool;

pub use local_file::{HeadMark, LocalFile, head_mark};
pub use remote::{REQUESTS_AT_ONCE, RangeReader};
pub use source::Source;
