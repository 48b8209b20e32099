//! Lets the embedding program stop long work and watch its progress.
//!
//! The program lends its thread a hook with [`watched`], and worker threads follow the thread that
//! started them. A loop that can fail calls [`poll`] or [`advance`]. One that cannot, and that
//! changes nothing shared, calls [`checkpoint`], which unwinds. With no watch, all do nothing.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::{Error, Result};

pub const POLL_EVERY: Duration = Duration::from_millis(100);

/// Called now and then with the share of the current pass that is done, when that is known.
pub type Hook = fn(Option<f64>) -> Result<()>;

#[derive(Clone)]
enum Watch {
    Hook(Hook),
    /// Set once the work is no longer wanted.
    Flag(Arc<AtomicBool>),
}

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
    /// When the hook last ran. It outlasts a watch, so that a run of short calls can be interrupted too.
    static LAST_POLL: Cell<Instant> = Cell::new(Instant::now());
    static SHARE_DONE: Cell<Option<f64>> = const { Cell::new(None) };
}

pub fn watched<T>(hook: Hook, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = under(Watch::Hook(hook), work);
    SHARE_DONE.set(None);
    result
}

/// Runs a worker's job, which is interrupted once `stopped` is set.
pub fn following<T>(stopped: &Arc<AtomicBool>, job: impl FnOnce() -> Result<T>) -> Result<T> {
    under(Watch::Flag(stopped.clone()), job)
}

/// Runs code of the embedding program, through which nothing may unwind.
pub fn unwatched<T>(callback: impl FnOnce() -> T) -> T {
    let outer = WATCH.take();
    let result = callback();
    WATCH.set(outer);
    result
}

fn under<T>(watch: Watch, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = WATCH.replace(Some(watch));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    WATCH.set(outer);
    outcome.unwrap_or_else(|cause| Err(*cause.downcast().unwrap_or_else(|bug| resume_unwind(bug))))
}

pub fn poll() -> Result<()> {
    // The hook can call back into this module, so nothing stays borrowed.
    match WATCH.with_borrow(Clone::clone) {
        Some(Watch::Hook(hook)) if LAST_POLL.get().elapsed() >= POLL_EVERY => {
            LAST_POLL.set(Instant::now());
            unwatched(|| hook(SHARE_DONE.get()))
        }
        Some(Watch::Flag(stopped)) if stopped.load(Relaxed) => {
            Err(Error::external(std::io::Error::from(std::io::ErrorKind::Interrupted)))
        }
        _ => Ok(()),
    }
}

/// Ends the watched work with `error`, from code that has no way to return one.
pub fn abandon(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

/// Polls, and sees that `room_bytes` can be allocated. A failure unwinds to [`watched`].
pub fn checkpoint(room_bytes: usize) {
    if WATCH.with_borrow(Option::is_some) {
        poll().and_then(|()| crate::memory::check_room(room_bytes)).unwrap_or_else(|e| abandon(e));
    }
}

/// Counts steps that are too short to poll in each.
#[derive(Default)]
pub struct Pace(u16);

impl Pace {
    #[inline]
    pub fn step(&mut self) {
        self.0 = self.0.wrapping_add(1);
        if self.0 == 0 {
            checkpoint(0);
        }
    }
}

/// A stable sort that can be interrupted.
pub fn sort_by<T>(items: &mut [T], mut compare: impl FnMut(&T, &T) -> Ordering) {
    if items.len() < 1 << 16 {
        return items.sort_by(compare);
    }
    checkpoint(size_of_val(items) / 2);
    let mut pace = Pace::default();
    items.sort_by(|a, b| {
        pace.step();
        compare(a, b)
    });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel;

    fn refuse(_: Option<f64>) -> Result<()> {
        Err(Error::external(std::fmt::Error))
    }

    fn forever() -> Result<()> {
        loop {
            checkpoint(0);
        }
    }

    #[test]
    fn a_checkpoint_ends_the_work_with_the_hooks_error() {
        assert_eq!(watched(refuse, forever).unwrap_err().cause(), std::fmt::Error.to_string());
    }

    #[test]
    fn workers_stop_with_the_thread_that_started_them() {
        let nested = |_| parallel::map(2, 0..2, |_| forever());
        let error = watched(refuse, || parallel::map(3, 0..3, nested)).unwrap_err();
        assert_eq!(error.cause(), std::fmt::Error.to_string());
    }
}
