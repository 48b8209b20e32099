//! Finding what a trace holds, in two stages.
//!
//! [`Files::open`] reads only where each plane lies and what it is called. [`Files::index`] then
//! reads the metadata of the planes that a query needs, and cuts their lines into chunks.

mod chunks;
mod clock;
mod framing;
mod guess;
mod names;
mod outline;
mod period;
pub mod pieces;
mod plain;
mod planes;

use tfmsg_storage::compression::Compression;
use tfmsg_storage::{REQUESTS_AT_ONCE, Source, lookalike};
use tfmsg_wire::{Limits, Result, parallel};

use crate::model::Trace;
use outline::Outline;

pub use clock::{ENVIRONMENT_PLANE, START_TIME_STAT};
pub use framing::{LINE_KEY, PLANE_KEY};
pub use period::stated_period_ns;

/// In a file merged from several hosts, the stat that names a plane's host.
pub const HOST_STAT: &str = "hostname";

pub struct Input {
    pub source: Source,
    /// Stands in where the trace names no host.
    pub host: String,
    /// True of a message in memory; an empty file is a failed capture.
    pub may_be_empty: bool,
}

#[derive(Clone, Copy)]
pub struct OpenOptions {
    pub threads: usize,
    pub salvage: bool,
    pub compression: Option<Compression>,
    pub limits: Limits,
    /// A chunk and its decoded events should stay in a core's own cache.
    pub chunk_bytes: u64,
}

impl Default for OpenOptions {
    fn default() -> Self {
        let (threads, limits) = (parallel::all_cores(), Limits::default());
        Self { threads, salvage: false, compression: None, limits, chunk_bytes: 256 << 10 }
    }
}

/// How a long line is cut into chunks.
#[derive(Clone, Copy, PartialEq)]
pub enum Cutting {
    /// From a few bytes at each cut. The scan then proves each chunk as it reads it, or fails. No
    /// answer may be given before [`Trace::numbering`] has proved the rest.
    Guessed,
    /// By a walk over all its bytes.
    Walked,
}

/// A trace's files, with the outline of each.
pub struct Files {
    outlines: Vec<Outline>,
    options: OpenOptions,
    /// How many files are worked on at once.
    threads: usize,
}

impl Files {
    pub fn open(inputs: Vec<Input>, options: OpenOptions) -> Result<Self> {
        let is_remote = inputs.iter().any(|input| input.source.is_remote());
        let threads = options.threads.max(if is_remote { REQUESTS_AT_ONCE } else { 1 });
        let limits =
            options.limits.for_input(inputs.iter().map(|input| input.source.size_bytes()).sum());
        let budget = limits.budget(0);
        let outlines = parallel::map(threads, inputs, |input| {
            plain::with_plain_trace(&input, &options, |source, losses| {
                let outline = Outline::read(source, &input.host, &options, &budget, losses);
                outline.map_err(|error| lookalike::explain(error, source))
            })
        })?;
        Ok(Self { outlines, options: OpenOptions { limits, ..options }, threads })
    }

    /// Whether all should be read at once: to report the losses, or as waiting spares nothing.
    pub fn is_best_read_whole(&self) -> bool {
        let size_bytes: u64 = self.outlines.iter().map(|one| one.source.size_bytes()).sum();
        self.options.salvage || size_bytes <= self.options.chunk_bytes
    }

    /// The trace with the lines and metadata of the planes that are `wanted`, by their position.
    /// Of each other plane it has only the name and the host.
    pub fn index(&self, wanted: impl Fn(usize) -> bool, cutting: Cutting) -> Result<Trace> {
        let OpenOptions { threads, limits, .. } = self.options;
        let mut trace = Trace { limits, threads, ..Trace::default() };
        let budget = trace.budget();
        let options =
            OpenOptions { threads: threads.div_ceil(self.outlines.len().max(1)), ..self.options };
        let mut positions = 0..;
        let choose = |outline: &Outline| -> Vec<bool> {
            let planes = outline.planes.iter().zip(positions.by_ref());
            // The small plane that holds the clock is always needed.
            planes.map(|((_, head), at)| wanted(at) || head.name == ENVIRONMENT_PLANE).collect()
        };
        let chosen: Vec<_> = self.outlines.iter().map(choose).collect();
        let ranges = |(outline, chosen): (&Outline, &Vec<bool>)| {
            let planes = outline.planes.iter().zip(chosen).filter(|(_, is_chosen)| **is_chosen);
            Vec::from_iter(planes.map(|((bytes, _), _)| bytes.clone()))
        };
        let ranges: Vec<_> = self.outlines.iter().zip(&chosen).map(ranges).collect();
        let sources = self.outlines.iter().map(|outline| &outline.source);
        Source::prefetch_all(sources.zip(ranges.iter().map(Vec::as_slice)))?;
        let read = |(outline, chosen): (&Outline, Vec<bool>)| {
            let read = planes::read(outline, &chosen, cutting, &options, &budget);
            outline.source.check_unchanged()?;
            read.map_err(|error| lookalike::explain(error, &outline.source))
        };
        let spaces = parallel::map(self.threads, self.outlines.iter().zip(chosen), read)?;
        for (outline, (planes, losses)) in self.outlines.iter().zip(spaces) {
            trace.add_space(outline, planes);
            trace.losses.extend(outline.losses.iter().cloned().chain(losses));
        }
        clock::align(&mut trace)?;
        if trace.chunks.iter().all(|chunk| chunk.num_events().is_some()) {
            trace.numbering()?;
        }
        Ok(trace)
    }
}
