//! Does the next few jobs of a series while the caller does other work.
//!
//! These are the only threads that outlive a call. Each ends by itself soon after the caller has
//! stopped taking results, and the next call starts it again.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tfmsg_wire::{Result, interrupt, parallel};

/// Each holds a result, so this bounds memory.
const MOST_THREADS: usize = 4;
/// How many finished results may wait, beyond one for each thread.
const SPARE_RESULTS: usize = 2;
/// How long a thread waits for room before it ends.
const LINGER: Duration = Duration::from_millis(10);

pub type Job<T> = Box<dyn FnOnce() -> Result<T>>;
/// Threads take from it in turn, so it should leave the work to the job.
pub type Jobs<T> = Box<dyn FnMut() -> Result<Option<Job<T>>> + Send>;

struct Queue<T> {
    claimed: usize,
    taken: usize,
    /// `None` stands after the last result.
    finished: BTreeMap<usize, thread::Result<Result<Option<T>>>>,
    threads: usize,
    /// No more jobs are to be claimed.
    has_ended: bool,
}

struct Shared<T> {
    /// With the number of the next job.
    jobs: Mutex<(usize, Jobs<T>)>,
    queue: Mutex<Queue<T>>,
    has_room: Condvar,
    has_result: Condvar,
    is_abandoned: Arc<AtomicBool>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn threads() -> usize {
    parallel::all_cores().min(MOST_THREADS)
}

impl<T: 'static> Shared<T> {
    fn work(self: Arc<Self>) {
        let is_full = |queue: &mut Queue<T>| {
            !queue.has_ended && queue.claimed >= queue.taken + threads() + SPARE_RESULTS
        };
        let mut queue = lock(&self.queue);
        loop {
            let waited = self.has_room.wait_timeout_while(queue, LINGER, is_full);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            if queue.has_ended || is_full(&mut queue) {
                queue.threads -= 1;
                return;
            }
            queue.claimed += 1;
            drop(queue);
            let mut jobs = lock(&self.jobs);
            let number = jobs.0;
            jobs.0 += 1;
            let run = move || {
                let job = (jobs.1)()?;
                drop(jobs);
                job.map(|job| job()).transpose()
            };
            let result =
                catch_unwind(AssertUnwindSafe(|| interrupt::following(&self.is_abandoned, run)));
            queue = lock(&self.queue);
            queue.has_ended |= !matches!(result, Ok(Ok(Some(_))));
            queue.finished.insert(number, result);
            if number == queue.taken {
                self.has_result.notify_one();
            }
        }
    }
}

/// The results in order, up to the first error. A forked child may drop it, and do no more.
pub struct Prefetch<T> {
    shared: Arc<Shared<T>>,
    handles: Vec<JoinHandle<()>>,
    /// Whether a job can call the embedding program, whose lock the one who drops this may hold.
    calls_back: bool,
    process: u32,
    is_over: bool,
}

impl<T: Send + 'static> Prefetch<T> {
    pub fn new(jobs: Jobs<T>, calls_back: bool) -> Self {
        let queue =
            Queue { claimed: 0, taken: 0, finished: BTreeMap::new(), threads: 0, has_ended: false };
        let (jobs, queue) = (Mutex::new((0, jobs)), Mutex::new(queue));
        let (has_room, has_result, is_abandoned) = Default::default();
        let shared = Shared { jobs, queue, has_room, has_result, is_abandoned };
        let (shared, process) = (Arc::new(shared), std::process::id());
        Self { shared, handles: Vec::new(), calls_back, process, is_over: false }
    }

    pub fn take(&mut self) -> Result<Option<T>> {
        while !self.is_over {
            interrupt::poll()?;
            let mut queue = lock(&self.shared.queue);
            while queue.threads < threads() && !queue.has_ended {
                let shared = self.shared.clone();
                self.handles.retain(|handle| !handle.is_finished());
                match thread::Builder::new().name("tfmsg".into()).spawn(|| shared.work()) {
                    Ok(handle) => self.handles.push(handle),
                    Err(error) if queue.threads == 0 => return Err(error.into()),
                    Err(_) => break,
                }
                queue.threads += 1;
            }
            let number = queue.taken;
            let is_missing = |queue: &mut Queue<T>| !queue.finished.contains_key(&number);
            let waited =
                self.shared.has_result.wait_timeout_while(queue, interrupt::POLL_EVERY, is_missing);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            if let Some(result) = queue.finished.remove(&number) {
                queue.taken += 1;
                drop(queue);
                self.shared.has_room.notify_one();
                self.is_over = !matches!(result, Ok(Ok(Some(_))));
                return result.unwrap_or_else(|panic| resume_unwind(panic));
            }
        }
        Ok(None)
    }
}

impl<T> Drop for Prefetch<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // The threads are the parent's, and one may have held a lock at the fork.
            return std::mem::forget((self.shared.clone(), std::mem::take(&mut self.handles)));
        }
        lock(&self.shared.queue).has_ended = true;
        self.shared.is_abandoned.store(true, Relaxed);
        self.shared.has_room.notify_all();
        if !self.calls_back {
            self.handles.drain(..).for_each(|handle| drop(handle.join()));
        }
    }
}
