//! Where bytes come from, and what wraps them: sources, compression, TFRecord framing and Riegeli.

#![deny(unsafe_code)]

pub mod boundaries;
pub mod checksum;
pub mod compression;
pub mod framing;
mod local_file;
pub mod lookalike;
mod open_file;
mod remote;
pub mod riegeli;
mod source;
mod spool;
mod spool_writer;

pub use local_file::{HeadMark, LocalFile, head_mark};
pub use remote::{REQUESTS_AT_ONCE, RangeReader};
pub use source::Source;
pub use spool_writer::SpoolWriter;
