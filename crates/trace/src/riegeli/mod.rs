//! `.xplane.riegeli`, a long capture as one `XSpace` in each record. The records are merged into a
//! plain `XSpace` in the spool, so that the scan knows one format.
//!
//! Memory holds the distinct metadata and a few records. The first pass renumbers each record's
//! events into a temporary file, and the second puts them in their lines.

mod events;
mod merge;
mod metadata;

use std::ops::ControlFlow;

use tfmsg_storage::riegeli::{ChunkHeader, ChunkReader, Records, is_riegeli, next_sound_header};
use tfmsg_storage::{Source, lookalike};
use tfmsg_table::Loss;
use tfmsg_wire::{Error, ErrorKind, Limits, Remedy, Result, interrupt, parallel};

use crate::OpenOptions;
use crate::index::ENVIRONMENT_PLANE;
use merge::Merge;

/// Chunks are inflated side by side until they add up to this.
const ROUND_BYTES: u64 = 32 << 20;
const ROUND_CHUNKS: usize = 1024;

/// The trace as one plain `XSpace`, and what salvaging left out. A source that is not Riegeli is
/// returned as it is, unless it is Perfetto's, which would pass for a trace without events.
pub fn merged(source: &Source, options: &OpenOptions) -> Result<(Source, Vec<Loss>)> {
    let head = source.head()?;
    if lookalike::is_perfetto(&head) {
        return Err(lookalike::explain(Error::decode("not an XPlane trace"), source));
    } else if !is_riegeli(&head) {
        return Ok((source.clone(), Vec::new()));
    }
    let merge_all = || {
        let local = source.cached()?;
        local.prefetch(std::slice::from_ref(&(0..source.size_bytes())))?;
        let limits = options.limits.for_input(source.size_bytes());
        let (budget, mut losses, mut first_damage) = (limits.budget(0), Vec::new(), None);
        let mut merge = Merge::new(limits, &budget);
        each_record(&local, options, |record, size_bytes| {
            match record.and_then(|record| merge.add(record.data).map_err(|e| record.locate(e))) {
                Err(error) if options.salvage && error.is_damage() => {
                    budget.spend(512)?;
                    let error = error.in_file(source.name());
                    losses.push(Loss::new(&error, size_bytes));
                    first_damage.get_or_insert(error);
                }
                other => other?,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let plain = merge.finish(source.name())?;
        if plain.size_bytes() == 0 {
            let empty = || Error::truncated("the Riegeli file holds no trace: it ends");
            return Err(first_damage.unwrap_or_else(|| empty().at(source.size_bytes())));
        }
        Ok((plain, losses))
    };
    // A file that was rewritten looks corrupt, and its change is the better explanation.
    let merged = merge_all().map_err(|error| error.in_file(source.name()));
    source.check_unchanged().and(merged)
}

/// As [`merged`], for one who wants only the capture's start and stop, which each record repeats.
pub fn record_with_period(source: &Source, limits: Limits) -> Result<Source> {
    if !is_riegeli(&source.head()?) {
        return Ok(source.clone());
    }
    let (name, mut found) = (ENVIRONMENT_PLANE.as_bytes(), Vec::new());
    let options = OpenOptions { threads: 1, limits, ..OpenOptions::default() };
    let searched = each_record(source, &options, |record, _| {
        let data = record?.data;
        if !data.windows(name.len()).rev().any(|window| window == name) {
            return Ok(ControlFlow::Continue(()));
        }
        limits.budget(0).spend(data.len())?;
        found = data.to_vec();
        Ok(ControlFlow::Break(()))
    });
    searched.map_err(|error| error.in_file(source.name()))?;
    Ok(Source::from_memory(source.name(), found))
}

struct Record<'a> {
    data: &'a [u8],
    number: u64,
    chunk_offset: u64,
}

impl Record<'_> {
    /// A place within inflated bytes is no place in the file, so the chunk's is given.
    fn locate(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Io(_) | ErrorKind::External(_) => error,
            _ => error.in_field("XSpace").in_record(self.number).at(self.chunk_offset),
        }
    }
}

/// A chunk's header, or what is there instead, and how many bytes of the file it stands for.
type Stretch = (Result<ChunkHeader>, Option<u64>);

/// Shows `visit` each record or fault in order, with the bytes that are lost with it.
fn each_record(
    source: &Source,
    options: &OpenOptions,
    mut visit: impl FnMut(Result<Record>, Option<u64>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let limits = options.limits.for_input(source.size_bytes());
    let limit_bytes = limits.decompressed_bytes(limits.stored_bytes.unwrap_or_default());
    let (mut offset, mut inflated_bytes, mut number) = (0, 0u64, 0);
    while offset < source.size_bytes() {
        let (mut round, round_start) = (Vec::new(), inflated_bytes);
        let most_chunks = if options.threads > 1 { ROUND_CHUNKS } else { 1 };
        while offset < source.size_bytes()
            && round.len() < most_chunks
            && inflated_bytes - round_start < ROUND_BYTES
        {
            let (header, size_bytes) = next_stretch(source, &mut offset, options.salvage)?;
            let header = header.and_then(|header| {
                let decoded_bytes = if header.record_count > 0 { header.decoded_bytes } else { 0 };
                inflated_bytes = inflated_bytes.saturating_add(decoded_bytes);
                let fits = match inflated_bytes > limit_bytes {
                    true => Err(past_limit(limit_bytes)),
                    false => limits.budget(0).holds(decoded_bytes as usize),
                };
                fits.map(|()| header).map_err(|error| error.at(header.offset))
            });
            round.push((header, size_bytes));
        }
        let headers: Vec<_> =
            round.iter().map(|(header, _)| header.as_ref().ok().copied()).collect();
        let inflate = |reader: &mut ChunkReader, job: usize| {
            let mut records = Records::default();
            let read = |ChunkHeader { offset, end, .. }| {
                reader.read(source, offset, end - offset, limit_bytes, &mut records)
            };
            let read = headers[job].map(read).transpose();
            Ok(read.map(|_| records))
        };
        let (mut stretches, mut is_done) = (round.into_iter(), false);
        let consume = |job: usize, records: Result<Records>| {
            let Some((header, size_bytes)) = stretches.next().filter(|_| !is_done) else {
                return Ok(());
            };
            let first = number;
            number += headers[job].map_or(0, |header| header.record_count);
            match header.and_then(|header| Ok((header, records?))) {
                Err(error) => is_done = visit(Err(error), size_bytes)?.is_break(),
                Ok((header, records)) => {
                    for (data, number) in records.iter().zip(first..) {
                        let record = Record { data, number, chunk_offset: header.offset };
                        is_done = is_done || visit(Ok(record), Some(data.len() as u64))?.is_break();
                        interrupt::advance(header.offset, source.size_bytes())?;
                    }
                }
            }
            Ok(())
        };
        parallel::in_order(options.threads, headers.len(), Default::default, inflate, consume)?;
        if is_done {
            break;
        }
    }
    Ok(())
}

/// Steps over the chunk at `offset`, or over the damage there.
fn next_stretch(source: &Source, offset: &mut u64, salvage: bool) -> Result<Stretch> {
    let (start, header) = (*offset, ChunkHeader::read(source, *offset));
    *offset = match &header {
        Ok(header) => header.end,
        Err(error) if salvage && error.is_damage() => next_sound_header(source, start)?,
        Err(_) => source.size_bytes(),
    };
    let is_cut = *offset > source.size_bytes()
        || header.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Truncated));
    Ok((header, (!is_cut).then(|| *offset - start)))
}

fn past_limit(limit_bytes: u64) -> Error {
    Error::limit(format!("the Riegeli data inflates past {limit_bytes} bytes"))
        .with_remedy(Remedy::RaiseMaxDecompressedBytes)
}
