//! Reads chunks, on all threads, and hands them to a query with their events decoded.

use tfmsg_wire::{Error, Result, interrupt, parallel};

use crate::event::{Decoder, Event, Oddities};
use crate::layout::Layouts;
use crate::model::{Chunk, Kind, Line, Plane, Trace};
use crate::numbering::wrong_guess;

/// Metadata is repeated for each event, so a chunk's output can be of any size. It is counted this
/// many times over, for the other chunks that are in work at the same time.
pub const COPIES_IN_FLIGHT: usize = 4;

const USUAL_CHUNK_BYTES: usize = 1 << 20;
const SHORT_EVENT_BYTES: usize = 16;

/// The buffers that one thread reuses from chunk to chunk.
#[derive(Default)]
pub struct Scratch {
    bytes: Vec<u8>,
    events: Vec<Event>,
    layouts: Layouts,
}

/// A chunk with its events decoded, but for their stats.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    pub trace: &'a Trace,
    pub plane: &'a Plane,
    pub line: &'a Line,
    pub chunk: &'a Chunk,
    /// The chunk's position among the trace's chunks.
    pub index: usize,
    pub data: &'a [u8],
    pub events: &'a [Event],
    pub(crate) has_aggregated: bool,
    pub(crate) layouts: &'a Layouts,
}

impl<'a> Decoded<'a> {
    #[inline(always)]
    pub fn kind(&self, event: &Event) -> &'a Kind {
        &self.plane.kinds[event.kind as usize]
    }

    #[inline]
    pub fn name(&self, event: &Event) -> Option<&'a str> {
        self.kind(event).name.map(|id| self.trace.names.events.name(id))
    }

    /// Tells the trace's events apart, and rises in file order. Unlike an id, it needs no count.
    #[inline]
    pub fn ordinal(&self, row: usize) -> i64 {
        (self.index as i64) << 32 | row as i64
    }

    /// Completes the place of an error in the event at `row`, given from the chunk's start.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        self.trace.locate_event(error, self.index, row)
    }
}

impl Trace {
    #[cold]
    fn locate_event(&self, error: Error, index: usize, row: usize) -> Error {
        let (chunk, line) = (&self.chunks[index], &self.lines[self.chunks[index].line]);
        // Before that is known, any error may be that of a wrong guess.
        let before = self.numbering.get().map_or(0, |known| known.count(line.chunks.start..index));
        let error =
            error.shifted(chunk.bytes.start).in_element(before + row as u64).in_field("events");
        // A file that was rewritten looks corrupt, and its change is the better explanation.
        let changed = self.source_of(self.plane_of(line)).check_unchanged().err();
        changed.unwrap_or_else(|| self.locate(error, line))
    }

    pub fn decode<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<Decoded<'a>> {
        let (chunk, Scratch { bytes, events, layouts }) = (&self.chunks[index], scratch);
        let (line, known_count) = (&self.lines[chunk.line], chunk.num_events());
        let plane = self.plane_of(line);
        if chunk.bytes.end - chunk.bytes.start > u32::MAX.into() {
            let error = Error::limit("an event is larger than 4 GiB").at(0);
            return Err(self.locate_event(error, index, known_count.unwrap_or(1) as usize - 1));
        }
        // Sized once, since a buffer that grows leaves a trail of pages that each cost a fault.
        let size = (chunk.bytes.end - chunk.bytes.start) as usize;
        if bytes.is_empty() && size < USUAL_CHUNK_BYTES {
            bytes.resize(size + size / 16, 0);
            events.reserve(size / SHORT_EVENT_BYTES);
        }
        let data = self.source_of(plane).read(chunk.bytes.clone(), bytes)?;
        let (start_ps, limits) = (line.start_ps, self.limits);
        let decoded = Decoder { data, plane, start_ps, limits }.decode(events, layouts);
        let Oddities { has_other_fields, has_aggregated } =
            decoded.map_err(|error| self.locate_event(error, index, events.len()))?;
        match known_count {
            None if has_other_fields => return Err(wrong_guess()),
            None => chunk.prove(events.len() as u32),
            Some(count) if count as usize == events.len() => {}
            Some(_) => {
                let error = Error::decode("the trace changed while it was open");
                return Err(self.locate_event(error, index, 0));
            }
        }
        Ok(Decoded {
            trace: self,
            plane,
            line,
            chunk,
            index,
            data,
            events,
            has_aggregated,
            layouts,
        })
    }

    pub fn chunks_of(&self, lines: &[usize]) -> Vec<usize> {
        lines.iter().flat_map(|line| self.lines[*line].chunks.clone()).collect()
    }

    /// As [`Trace::scan_chunks`], for all the chunks of `lines`.
    pub fn scan<S: Send, T: Send>(
        &self,
        lines: &[usize],
        init: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, Decoded) -> Result<T> + Sync,
        consume: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<Vec<S>> {
        self.scan_chunks(&self.chunks_of(lines), init, work, consume)
    }

    /// As [`Trace::scan`], for work that keeps no state.
    pub fn map_chunks<T: Send>(
        &self,
        lines: &[usize],
        work: impl Fn(Decoded) -> Result<T> + Sync,
        consume: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        self.scan(lines, || (), |(), chunk| work(chunk), consume).map(drop)
    }

    /// Runs `work` on each of `chunks`, on all threads, each of which has a state from
    /// `init`. `consume` gets the results in order. The states are returned.
    pub fn scan_chunks<S: Send, T: Send>(
        &self,
        chunks: &[usize],
        init: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, Decoded) -> Result<T> + Sync,
        mut consume: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<Vec<S>> {
        let states = parallel::in_order(
            self.threads,
            chunks.len(),
            || (Scratch::default(), init()),
            |(scratch, state), job| work(state, self.decode(chunks[job], scratch)?),
            |job, result| {
                consume(chunks[job], result)?;
                interrupt::advance(job as u64, chunks.len() as u64)
            },
        );
        let states = states.map_err(|error| self.in_only_file(error))?;
        self.check_lines_unchanged(chunks.iter().map(|chunk| self.chunks[*chunk].line))?;
        Ok(states.into_iter().map(|(_, state)| state).collect())
    }
}
