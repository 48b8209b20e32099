//! Writes the chosen events of a trace as a trace again, streamed.

mod chrome;
mod xspace;
