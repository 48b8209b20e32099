//! Ops, and the spans of time in which they ran.
//!
//! `reader` tells a chunk's op events, and `spans` corrects their times. Every figure about ops
//! comes from those spans: in any order through `Query::op_sums`, and in the
//! order of time through `op_spans`.

mod attribution;
mod device_clock;
mod kernels;
mod overruns;
mod reader;
mod scope;
mod spans;
mod stages;
mod sums;
mod work;

pub use attribution::Op;
pub use device_clock::DeviceClock;
pub use reader::{Link, link};
pub use scope::{prefixes, scope_of};
pub use spans::{OpSpan, Survey};
pub use stages::Stages;
pub use sums::{OpSum, combined};
pub use work::Work;
