//! What TensorFlow's and XLA's events mean.
//!
//! A [`Profile`] finds a trace's programs, steps and op spans, and keeps what is costly to find.
//! Each table is a file in `analysis/`, which asks the profile and returns typed rows.

#![deny(unsafe_code)]

mod allocations;
mod analysis;
mod buffers;
mod cost;
mod enclosures;
mod events;
mod export;
mod findings;
mod hlo;
mod open_trace;
mod ops;
mod peaks;
mod profile;
mod programs;
mod query;
mod steps;
mod time_order;
mod timeline;
mod top;

pub use analysis::table_names;
pub use export::ExportFormat;
pub use open_trace::OpenTrace;
pub use ops::OpSpan;
pub use profile::{Filter, Profile};
pub use query::{Argument, Arguments};
