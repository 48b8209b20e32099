//! Merges what many lines hold into one order of time, a few chunks at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tfmsg_trace::{Decoded, Scratch, Trace};
use tfmsg_wire::{Result, interrupt, parallel};

/// By start, and the longest first, so that a span comes before those nested in it.
pub type Order = (i64, Reverse<i64>);

/// A chunk, and a time before which none of its items starts.
pub type ChunkStart = (i64, usize);

/// Shows `visit` the items that `read` makes of each chunk, in `order`.
///
/// A chunk is read when time reaches its start, and is dropped with its last item. So memory holds
/// about one chunk for each line, and more only as far as a line is stored out of order.
pub fn merge<S: Default + Send, T: Send>(
    trace: &Trace,
    mut chunks: Vec<ChunkStart>,
    order: impl Fn(&T) -> Order + Sync,
    read: impl Fn(&mut S, &Decoded) -> Result<Vec<T>> + Sync,
    mut visit: impl FnMut(&T),
) -> Result<()> {
    chunks.sort_unstable();
    chunks.dedup();
    let work = |(scratch, state): &mut (Scratch, S), job: usize| {
        let mut items = read(state, &trace.decode(chunks[job].1, scratch)?)?;
        if !items.is_sorted_by_key(&order) {
            items.sort_by_key(&order);
        }
        Ok(items)
    };
    // By job, its items and how many have been shown; and of each such run, its next item's order.
    let (mut runs, mut heads) = (Vec::<(Vec<T>, usize)>::new(), BinaryHeap::new());
    let (budget, mut held_bytes) = (trace.budget(), 0);
    let consume = |job: usize, items: Vec<T>| {
        held_bytes += size_of_val(&items[..]);
        budget.holds(held_bytes)?;
        heads.extend(items.first().map(|first| Reverse((order(first), chunks[job].1, job))));
        runs.push((items, 0));
        let is_due = |at: Order| chunks.get(job + 1).is_none_or(|next| at.0 < next.0);
        while let Some(Reverse((_, chunk, run))) =
            heads.peek().copied().filter(|top| is_due(top.0.0))
        {
            heads.pop();
            let rival = heads.peek().map(|Reverse((at, chunk, _))| (*at, *chunk));
            let (items, shown) = &mut runs[run];
            let leads = |item: &&T| {
                is_due(order(item)) && rival.is_none_or(|rival| (order(item), chunk) < rival)
            };
            *shown += items[*shown..].iter().take_while(leads).map(&mut visit).count();
            match items.get(*shown) {
                Some(next) => heads.push(Reverse((order(next), chunk, run))),
                None => held_bytes -= size_of_val(&std::mem::take(items)[..]),
            }
        }
        interrupt::advance(job as u64, chunks.len() as u64)
    };
    parallel::in_order(trace.threads, chunks.len(), Default::default, work, consume)?;
    trace.check_unchanged()
}
