//! Works on a pass's blocks on all cores, a few blocks at a time. No thread runs between two rounds.

use tfmsg_wire::{Error, Result, parallel};

use crate::reading::{Block, Input, Pass, Records};

/// How much is read before threads are started on it.
const ROUND_BYTES_PER_THREAD: usize = 2 << 20;

#[derive(Clone, Copy)]
pub struct BlockBounds {
    pub most_records: usize,
    pub most_bytes: usize,
    /// What even an empty record adds to the result.
    pub result_bytes_per_record: usize,
}

/// Blocks, and what ended the pass after them.
type Round = (Vec<Block>, Option<Error>);

enum Job<'a> {
    ReadAhead(&'a mut Pass, &'a mut Option<Round>),
    Work(Block),
}

impl Pass {
    fn round(&mut self, threads: usize, bounds: BlockBounds) -> Round {
        let BlockBounds { most_records, most_bytes, result_bytes_per_record } = bounds;
        let (mut blocks, mut size_bytes) = (Vec::new(), 0);
        while blocks.len() < 2 * threads - 1 || size_bytes < threads * ROUND_BYTES_PER_THREAD {
            match self.block(most_records, most_bytes) {
                Ok(Some(block)) => {
                    size_bytes += block.size_bytes().max(block.len() * result_bytes_per_record);
                    blocks.push(block);
                }
                ended => return (blocks, ended.err()),
            }
            // Where records are large, one block for each thread is enough to hold.
            let is_enough =
                blocks.len() >= threads && size_bytes >= 2 * threads * ROUND_BYTES_PER_THREAD;
            if is_enough || size_bytes >= 64 * threads * ROUND_BYTES_PER_THREAD {
                break;
            }
        }
        (blocks, None)
    }

    /// Gives `work`'s result for each block, in order. The next round is read meanwhile, unless an
    /// input is remote: only the calling thread may fetch.
    pub fn map_blocks<T: Send>(
        mut self,
        bounds: BlockBounds,
        work: impl Fn(&Records, &Block) -> Result<T> + Send + Sync,
    ) -> impl Iterator<Item = Result<T>> + Send {
        let (threads, records, mut ahead) = (parallel::all_cores(), self.records.clone(), None);
        let is_local = !records.inputs.iter().any(Input::is_remote);
        let read = move |pass: &mut Self| pass.round(threads, bounds);
        let next_results = move || {
            let (blocks, fault) = ahead.take().unwrap_or_else(|| read(&mut self));
            let reading =
                (is_local && fault.is_none()).then_some(Job::ReadAhead(&mut self, &mut ahead));
            let run = |job| match job {
                Job::Work(block) => Ok(Some(work(&records, &block))),
                Job::ReadAhead(pass, ahead) => {
                    *ahead = Some(read(pass));
                    Ok(None)
                }
            };
            let jobs = reading.into_iter().chain(blocks.into_iter().map(Job::Work));
            let done = parallel::map(threads, jobs, run)
                .and_then(|done| self.report_progress().map(|()| done))
                .unwrap_or_else(|error| vec![Some(Err(error))]);
            let results: Vec<_> = done.into_iter().flatten().chain(fault.map(Err)).collect();
            (!results.is_empty()).then_some(results)
        };
        std::iter::from_fn(next_results).flatten()
    }
}
