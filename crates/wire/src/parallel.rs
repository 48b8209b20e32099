//! Runs numbered jobs on scoped threads. No pool outlives a call, so a forked child is safe.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use crate::{Result, interrupt};

/// Room for messages nested as deep as the limit can be raised.
const STACK_BYTES: usize = 8 << 20;
/// How many finished jobs for each thread may wait for their turn; this bounds memory.
const BACKLOG_PER_THREAD: usize = 4;

/// The number of cores that this process may use.
pub fn all_cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

struct Queue<T> {
    claimed: usize,
    consumed: usize,
    finished: BTreeMap<usize, Result<T>>,
    sleepers: usize,
}

struct Board<T> {
    queue: Mutex<Queue<T>>,
    changed: Condvar,
    /// Set under the lock, so that no sleeper misses it.
    stopped: Arc<AtomicBool>,
    count: usize,
    backlog: usize,
}

type Guard<'a, T> = MutexGuard<'a, Queue<T>>;

impl<T> Board<T> {
    fn lock(&self) -> Guard<'_, T> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, queue: &Queue<T>) {
        if queue.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    /// Runs one job if one may start, and otherwise waits a while for a change. The calling
    /// thread's interrupt does not wait for its turn, but is returned.
    fn work_or_wait(
        &self,
        mut queue: Guard<'_, T>,
        is_caller: bool,
        work: impl FnOnce(usize) -> Result<T>,
    ) -> Result<()> {
        let job = queue.claimed;
        if job >= self.count.min(queue.consumed + self.backlog) {
            queue.sleepers += 1;
            let woken = self.changed.wait_timeout(queue, interrupt::POLL_EVERY);
            woken.unwrap_or_else(PoisonError::into_inner).0.sleepers -= 1;
            return interrupt::poll();
        }
        queue.claimed += 1;
        drop(queue);
        let result = match work(job) {
            Err(error) if is_caller && error.is_external() => return Err(error),
            result => result,
        };
        let mut queue = self.lock();
        queue.finished.insert(job, result);
        self.wake(&queue);
        Ok(())
    }
}

/// Stops the other threads when the calling thread leaves, or when a worker panics.
struct StopOnExit<'a, T> {
    board: &'a Board<T>,
    only_on_panic: bool,
}

impl<T> Drop for StopOnExit<'_, T> {
    fn drop(&mut self) {
        if !self.only_on_panic || thread::panicking() {
            let _queue = self.board.lock();
            self.board.stopped.store(true, Relaxed);
            self.board.changed.notify_all();
        }
    }
}

/// Runs `work` for each job below `count`, and hands the results to `consume` in order, on the
/// calling thread, which works too. Each thread has a state from `init`; these are returned.
/// The error returned is that of the earliest job, whatever the number of threads.
pub fn in_order<S: Send, T: Send>(
    threads: usize,
    count: usize,
    init: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
    mut consume: impl FnMut(usize, T) -> Result<()>,
) -> Result<Vec<S>> {
    let threads = threads.clamp(1, count.max(1));
    let queue = Queue { claimed: 0, consumed: 0, finished: BTreeMap::new(), sleepers: 0 };
    let (backlog, stopped) = (threads * BACKLOG_PER_THREAD, Arc::default());
    let board =
        Board { queue: Mutex::new(queue), changed: Condvar::new(), stopped, count, backlog };
    let worker = || {
        let _stop = StopOnExit { board: &board, only_on_panic: true };
        let mut state = init();
        loop {
            let queue = board.lock();
            if board.stopped.load(Relaxed) || queue.claimed == count {
                return state;
            }
            let work = |job| interrupt::following(&board.stopped, || work(&mut state, job));
            // Between jobs nothing watches this thread, so this cannot fail.
            let _ = board.work_or_wait(queue, false, work);
        }
    };
    thread::scope(|scope| {
        let stop = StopOnExit { board: &board, only_on_panic: false };
        // Where the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        let workers: Vec<_> = (1..threads).map(spawn).map_while(Result::ok).collect();
        let mut states = vec![init()];
        loop {
            let mut queue = board.lock();
            let job = queue.consumed;
            if board.stopped.load(Relaxed) || job == count {
                break;
            }
            let Some(result) = queue.finished.remove(&job) else {
                board.work_or_wait(queue, true, |job| work(&mut states[0], job))?;
                continue;
            };
            queue.consumed += 1;
            board.wake(&queue);
            drop(queue);
            consume(job, result?)?;
            interrupt::poll()?;
        }
        drop(stop);
        for worker in workers {
            states.push(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        Ok(states)
    })
}

/// Runs `work` on each of `items`, and returns the results in order.
pub fn map<I: Send, T: Send>(
    threads: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let take = |job: usize| items[job].lock().unwrap_or_else(PoisonError::into_inner).take();
    let mut results = Vec::with_capacity(items.len());
    let keep = |_, result: Option<T>| {
        results.extend(result);
        Ok(())
    };
    in_order(threads, items.len(), || (), |(), job| take(job).map(&work).transpose(), keep)?;
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_come_in_order() {
        let doubled = map(7, 0..1000, |n| Ok(2 * n)).unwrap();
        assert_eq!(doubled, (0..2000).step_by(2).collect::<Vec<_>>());
    }

    #[test]
    fn the_earliest_error_wins() {
        let fail = |n: u64| if n >= 500 { Err(Error::decode("bad").at(n)) } else { Ok(()) };
        assert_eq!(map(7, 0..1000, fail).unwrap_err().offset(), Some(500));
    }

    #[test]
    #[should_panic]
    fn a_panic_in_a_job_does_not_hang() {
        let _ = map(4, 0..100, |n| if n == 50 { panic!("job {n}") } else { Ok(()) });
    }
}
