//! The XPlane format, read without building an object for each event.
//!
//! The index cuts each line's events into chunks. A query then
//! [scans](Trace::scan) its chunks on all cores, and decodes only the fields that it wants.

#![deny(unsafe_code)]

mod dictionary;
mod event;
pub mod filter;
mod ids;
pub mod index;
mod layout;
mod model;
mod named_stats;
pub mod nesting;
mod numbering;
mod query;
pub mod riegeli;
mod scan;
mod stat;
mod stat_columns;
mod tally;
mod wanted;

pub use dictionary::{Dictionary, NameId};
pub use event::{EVENT_KEY, Event};
pub use filter::{Filter, Selection};
pub use index::{Cutting, Files, Input, OpenOptions, stated_period_ns};
pub use model::{Kind, Line, Plane, Trace};
pub use named_stats::{NamedStats, Picker, Picks};
pub use numbering::Numbering;
pub use query::{Extent, Outline, TopOptions};
pub use scan::{COPIES_IN_FLIGHT, Decoded, Scratch};
pub use stat::{Found, StatValue};
pub use stat_columns::{StatRequest, StatTypes};
pub use tally::{Retime, Tally};
pub use wanted::Place;
