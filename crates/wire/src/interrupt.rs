//! Lets the embedding program stop long work and watch its progress.
//!
//! The program lends its thread a hook with [`watched`]. Loops call [`poll`] or [`advance`], which
//! do nothing on other threads.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::Result;

const POLL_EVERY: Duration = Duration::from_millis(100);

/// Called now and then with the share of the current pass that is done, when that is known.
pub type Hook = fn(Option<f64>) -> Result<()>;

thread_local! {
    static WATCH: Cell<Option<(Hook, Instant)>> = const { Cell::new(None) };
    static SHARE_DONE: Cell<Option<f64>> = const { Cell::new(None) };
}

pub fn watched<T>(hook: Hook, work: impl FnOnce() -> T) -> T {
    let outer = WATCH.replace(Some((hook, Instant::now())));
    let result = work();
    WATCH.set(outer);
    SHARE_DONE.set(None);
    result
}

/// Runs work that cannot be stopped half-way.
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    let outer = WATCH.take();
    let result = work();
    WATCH.set(outer);
    result
}

pub fn poll() -> Result<()> {
    match WATCH.get() {
        Some((hook, last)) if last.elapsed() >= POLL_EVERY => {
            WATCH.set(Some((hook, Instant::now())));
            hook(SHARE_DONE.get())
        }
        _ => Ok(()),
    }
}

/// The share last given to [`advance`] on this thread, within [`watched`].
pub fn share_done() -> Option<f64> {
    SHARE_DONE.get()
}

/// Notes that `done` of `total` is done, and polls.
pub fn advance(done: u64, total: u64) -> Result<()> {
    SHARE_DONE.set(Some(done as f64 / total.max(1) as f64));
    poll()
}
