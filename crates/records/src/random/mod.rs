//! Records by their position among those of many files.

mod layout;
mod offsets;
mod opening;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tfmsg_storage::compression::Compression;
use tfmsg_storage::{LocalFile, Source};
use tfmsg_wire::memory::{self, Allowance};
use tfmsg_wire::{Error, Limits, Result, parallel};

pub use layout::Layout;
pub(crate) use opening::threads_for;
pub use opening::{Form, IndexedInput, OpenFile, index_text};

use crate::array_record::Chunk;

const REQUESTS_AT_ONCE: usize = 16;
/// Neighbours are read at once, within a stretch of the file that is this long.
const RUN_BYTES: u64 = 256 << 10;
const REMOTE_RUN_BYTES: u64 = 8 << 20;
const READS_WORTH_OPENING: usize = 16;
/// Asking whether a file has changed costs as much as reading a small record, so single reads ask
/// no more often than this, which is less than it takes to write a file.
const CHECK_EVERY_NS: u64 = 20_000;

pub struct RecordIndex {
    pub files: Vec<OpenFile>,
    pub limits: Limits,
    /// The position of each file's first record, and then the number of records.
    starts: Vec<u64>,
    pub(crate) is_remote: bool,
    opened: Instant,
    /// Never waited for, as a fork can leave it locked for good.
    spare: Mutex<Vec<Buffers>>,
}

/// What one thread reads with.
#[derive(Default)]
struct Buffers {
    stored: Vec<u8>,
    chunk: Box<Chunk>,
    /// The file and the unit that `chunk` holds.
    decoded: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Wanted {
    file: usize,
    /// Among those of its file.
    record: u64,
    unit: usize,
    /// Of the unit. Looking these up together overlaps their cache misses.
    offset: u64,
    row: usize,
}

/// Checked records, in the order in which they were asked for.
pub struct Found {
    data: Vec<u8>,
    places: Vec<Range<usize>>,
}

impl Found {
    #[inline]
    pub fn record(&self, row: usize) -> &[u8] {
        &self.data[self.places[row].clone()]
    }
}

impl RecordIndex {
    pub fn open(
        inputs: Vec<IndexedInput>,
        compression: Option<Compression>,
        limits: Limits,
    ) -> Result<Self> {
        let files = opening::open_all(inputs, compression, limits)?;
        let mut starts = vec![0u64];
        for file in &files {
            let end = starts[starts.len() - 1].checked_add(file.layout.count);
            let end = end.filter(|end| isize::try_from(*end).is_ok());
            let too_many = || Error::limit("too many records").in_file(file.name.as_deref());
            starts.push(end.ok_or_else(too_many)?);
        }
        let is_remote = files.iter().any(|file| file.source.is_remote());
        Ok(Self {
            files,
            limits,
            starts,
            is_remote,
            opened: Instant::now(),
            spare: Mutex::default(),
        })
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.starts[self.files.len()]
    }

    #[inline]
    fn find(&self, position: u64, row: usize) -> Wanted {
        let file = self.starts.partition_point(|start| *start <= position) - 1;
        let record = position - self.starts[file];
        let layout = &self.files[file].layout;
        let unit = layout.unit_of(record);
        Wanted { file, record, unit, offset: layout.offsets[unit], row }
    }

    /// The records at `positions`, which are all below [`Self::count`].
    pub fn read(&self, positions: &[u64]) -> Result<Found> {
        memory::check_room(positions.len() * (size_of::<Wanted>() + size_of::<Range<usize>>()))?;
        let mut wanted: Vec<_> =
            positions.iter().zip(0..).map(|(at, row)| self.find(*at, row)).collect();
        wanted.sort_unstable_by_key(|one| (one.file, one.record));
        let run_bytes = if self.is_remote { REMOTE_RUN_BYTES } else { RUN_BYTES };
        let stretch = |one: &Wanted| one.offset / run_bytes;
        let are_neighbours = |a: &Wanted, b: &Wanted| {
            a.file == b.file && b.unit - a.unit <= 1 && stretch(a) == stretch(b)
        };
        // An ArrayRecord file does not tell a record's size, so there the data grows as it comes.
        let frame_bytes = |one: &Wanted| match &self.files[one.file].layout {
            Layout { group_size: None, offsets, .. } => {
                (offsets[one.unit + 1] - one.offset) as usize
            }
            _ => 0,
        };
        let (mut data, mut places) = (Vec::new(), vec![0..0; positions.len()]);
        let size_bytes = wanted.iter().map(frame_bytes).fold(0, usize::saturating_add);
        memory::check_room(size_bytes)?;
        data.reserve_exact(size_bytes);
        let mut allowance = Allowance::UNLIMITED;
        let mut keep = |row: usize, record: &[u8]| -> Result<()> {
            allowance.reserve(&mut data, record.len())?;
            places[row] = data.len()..data.len() + record.len();
            data.extend_from_slice(record);
            Ok(())
        };
        if self.is_remote {
            let fetch = |run: &[Wanted]| {
                let (source, mut found) = (&self.files[run[0].file].source, Vec::new());
                self.read_runs(source, [run], |row, record| {
                    copied(record).map(|copy| found.push((row, copy)))
                })?;
                Ok(found)
            };
            let fetched = parallel::map(REQUESTS_AT_ONCE, wanted.chunk_by(are_neighbours), fetch)?;
            fetched.into_iter().flatten().try_for_each(|(row, record)| keep(row, &record))?;
        }
        for of_file in wanted.chunk_by(|a, b| a.file == b.file) {
            if !self.is_remote {
                let file = &self.files[of_file[0].file];
                // Threads that share a descriptor slow each other down.
                let own = file.local.as_ref().filter(|_| of_file.len() >= READS_WORTH_OPENING);
                let own = own
                    .map(LocalFile::open)
                    .transpose()
                    .map_err(|error| self.fault(error, of_file[0]))?;
                let (source, runs) =
                    (own.as_ref().unwrap_or(&file.source), of_file.chunk_by(are_neighbours));
                self.read_runs(source, runs, &mut keep)?;
            }
            // Records of the same sizes would pass every other check.
            self.check_unchanged(of_file[0])?;
        }
        Ok(Found { data, places })
    }

    /// As [`Self::read`], for one record.
    pub fn get(&self, position: u64) -> Result<Vec<u8>> {
        let (one, mut found) = (self.find(position, 0), Vec::new());
        let file = &self.files[one.file];
        self.read_runs(&file.source, [&[one][..]], |_, record| {
            copied(record).map(|copy| found = copy)
        })?;
        let now_ns = self.opened.elapsed().as_nanos() as u64;
        if now_ns >= file.check_due_ns.load(Relaxed) {
            self.check_unchanged(one)?;
            file.check_due_ns.store(now_ns + CHECK_EVERY_NS, Relaxed);
        }
        Ok(found)
    }

    /// `source` has the plain bytes of the one file that the runs are in.
    #[inline]
    fn read_runs<'a>(
        &self,
        source: &Source,
        runs: impl IntoIterator<Item = &'a [Wanted]>,
        mut take: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let spare = self.spare.try_lock().ok().and_then(|mut spare| spare.pop());
        let mut buffers = spare.unwrap_or_default();
        for run in runs {
            self.read_run(source, run, &mut buffers, &mut take)?;
        }
        if let Ok(mut spare) = self.spare.try_lock() {
            spare.push(buffers);
        }
        Ok(())
    }

    /// Reads records whose units follow each other in one file.
    fn read_run(
        &self,
        source: &Source,
        run: &[Wanted],
        Buffers { stored, chunk, decoded }: &mut Buffers,
        mut take: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (first, last) = (run[0], run[run.len() - 1]);
        let OpenFile { layout, base, .. } = &self.files[first.file];
        let is_decoded = *decoded == Some((first.file, first.unit));
        let bytes = layout.bytes_of(first.unit + usize::from(is_decoded)..last.unit + 1);
        let stored = source.read(base + bytes.start..base.saturating_add(bytes.end), stored);
        let stored = stored.map_err(|error| self.fault(error, first))?;
        for one in run {
            let own = || {
                let unit = layout.bytes_of(one.unit..one.unit + 1);
                let within = (unit.start - bytes.start) as usize..(unit.end - bytes.start) as usize;
                stored
                    .get(within)
                    .ok_or_else(|| Error::truncated("the file ends before the record"))
            };
            let mut read = || match layout.group_size {
                None => take(one.row, offsets::checked(own()?)?),
                Some(_) => {
                    if *decoded != Some((one.file, one.unit)) {
                        *decoded = None;
                        let limit_bytes = self.limits.decompressed_bytes(source.size_bytes());
                        chunk.decode(layout, one.unit, own()?, limit_bytes)?;
                        *decoded = Some((one.file, one.unit));
                    }
                    take(one.row, chunk.record(layout, one.record))
                }
            };
            read().map_err(|error| self.fault(error, *one))?;
        }
        Ok(())
    }

    fn check_unchanged(&self, one: Wanted) -> Result<()> {
        let file = &self.files[one.file];
        if file.form.may_grow {
            return Ok(());
        }
        file.source.check_unchanged().map_err(|error| error.in_record(one.record))
    }

    /// Places a failure to read a record, unless a change of the file explains it.
    #[cold]
    fn fault(&self, mut error: Error, one: Wanted) -> Error {
        let file = &self.files[one.file];
        if error.is_damage() {
            if let Err(changed) = self.check_unchanged(one) {
                return changed;
            } else if let Some(index) = &file.index_name {
                error = error.with_hint(format!("the index {index} may not fit the file"));
            }
        }
        error.at(one.offset).in_record(one.record).in_file(file.name.as_deref())
    }

    /// Places an error, which has its offset from the start of the data of the record at `position`.
    #[cold]
    pub fn locate(&self, error: Error, position: u64) -> Error {
        let Wanted { file, record, offset, .. } = self.find(position, 0);
        let OpenFile { name, layout, .. } = &self.files[file];
        let error = match (error.offset(), layout.group_size) {
            (Some(_), None) => error.shifted(offset + offsets::HEADER_BYTES),
            _ => error.at(offset),
        };
        error.in_record(record).in_file(name.as_deref())
    }

    /// The limits for what is decoded from the record at `position`, which has `size_bytes`.
    pub fn limits_for(&self, position: u64, size_bytes: usize) -> Limits {
        let stored_bytes = self.files[self.find(position, 0).file].stored_bytes;
        self.limits.for_input(stored_bytes.min(size_bytes as u64))
    }
}

#[inline]
fn copied(record: &[u8]) -> Result<Vec<u8>> {
    let mut allowance = Allowance::UNLIMITED;
    allowance.spend(record.len()).map(|()| record.to_vec())
}
