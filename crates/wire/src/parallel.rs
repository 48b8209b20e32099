//! Runs numbered jobs on scoped threads. No pool outlives a call, so a forked child is safe.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;

use crossbeam_channel::unbounded;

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
    let backlog = threads * BACKLOG_PER_THREAD;
    let ((job_sender, jobs), (report_sender, reports)) = (unbounded(), unbounded());
    let stopped = Arc::new(AtomicBool::new(false));
    let worker = || {
        let mut state = init();
        for job in jobs.iter().take_while(|_| !stopped.load(Relaxed)) {
            let run = || interrupt::following(&stopped, || work(&mut state, job));
            let outcome = catch_unwind(AssertUnwindSafe(run));
            report_sender.send((job, outcome)).expect("the receiver outlives the workers");
        }
        state
    };
    thread::scope(|scope| {
        // The channel closes after the last job, or when this thread leaves. That ends the workers.
        let mut job_sender = Some(job_sender);
        let mut offer = |job: usize| match &job_sender {
            Some(sender) if job < count => sender.send(job).expect("this thread has a receiver"),
            _ => job_sender = None,
        };
        scopeguard::defer!(stopped.store(true, Relaxed));
        (0..backlog).for_each(&mut offer);
        // Where the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        let workers: Vec<_> = (1..threads).map(spawn).map_while(Result::ok).collect();
        let (mut state, mut finished) = (init(), BTreeMap::new());
        for next in 0..count {
            let outcome = loop {
                finished.extend(reports.try_iter());
                if let Some(outcome) = finished.remove(&next) {
                    break outcome;
                }
                let Ok(job) = jobs.try_recv() else {
                    finished.extend(reports.recv_timeout(interrupt::POLL_EVERY));
                    interrupt::poll()?;
                    continue;
                };
                match work(&mut state, job) {
                    // An interrupt does not wait for its turn.
                    Err(error) if error.is_external() => return Err(error),
                    result => finished.insert(job, Ok(result)),
                };
            };
            offer(next + backlog);
            consume(next, outcome.unwrap_or_else(|panic| resume_unwind(panic))?)?;
            interrupt::poll()?;
        }
        let others = workers.into_iter().map(|worker| worker.join());
        let others = others.map(|state| state.unwrap_or_else(|panic| resume_unwind(panic)));
        Ok(std::iter::once(state).chain(others).collect())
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
