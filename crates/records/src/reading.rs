//! A pass over the records of many files: shards, damage and blocks.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use tfmsg_storage::boundaries::{self, Boundaries, Boundary};
use tfmsg_storage::compression::Compression;
use tfmsg_storage::{LocalFile, Source, riegeli};
use tfmsg_table::Loss;
use tfmsg_wire::{Error, ErrorKind, Limits, Result, interrupt, memory};

use tfmsg_storage::framing::{Frame, Frames};

use crate::array_record::Walk;
use crate::event_log::{self, is_event_log};

const LARGE_RECORD_BYTES: usize = 8 << 20;
/// Roughly what a loss takes, here and in the caller's copy.
const LOSS_BYTES: usize = 1024;
/// How much of its data a shard with an unproved start looks through before it gives a record.
const HELD_BYTES: u64 = 64 << 20;

/// A file is opened only when its turn comes, as a data set can have more files than a process may hold.
#[derive(Clone)]
pub enum Input {
    File(LocalFile),
    Opened(Source),
}

impl Input {
    pub(crate) fn is_remote(&self) -> bool {
        matches!(self, Self::Opened(source) if source.is_remote())
    }

    pub(crate) fn open(&self) -> Result<Source> {
        match self {
            Self::File(file) => file.open(),
            Self::Opened(source) => Ok(source.clone()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    /// This shard's stretch of `total` things.
    pub(crate) fn part_of(self, total: u64) -> Range<u64> {
        let bound = |index: usize| (u128::from(total) * index as u128 / self.count as u128) as u64;
        bound(self.index)..bound(self.index + 1)
    }

    /// The shard after this one, or else this one.
    fn next_or_last(self) -> Self {
        Self { index: (self.index + 1).min(self.count - 1), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct ReadOptions {
    pub skip_damage: bool,
    pub shard: Option<Shard>,
    /// Where the shard starts in its one file, if [`Records::starts`] has told.
    pub start: Option<(u64, u64)>,
    pub compression: Option<Compression>,
    pub limits: Limits,
    /// Every file is taken for an event log, whatever its name and its first record.
    pub is_live: bool,
}

#[derive(Clone)]
pub struct Records {
    pub inputs: Arc<[Input]>,
    pub options: ReadOptions,
    /// What the latest pass has skipped.
    pub losses: Arc<Mutex<Vec<Loss>>>,
}

#[derive(Clone, Copy)]
struct Place {
    file: usize,
    /// Of the record among those of its file. After damage, lost records count as one.
    index: u64,
    offset: u64,
    /// Where the data ends in the block.
    end: usize,
}

/// Checked records, one after another.
#[derive(Default)]
pub struct Block {
    data: Vec<u8>,
    places: Vec<Place>,
    names: Vec<(usize, Option<String>)>,
    /// The files in which the records before the shard's own were not counted.
    uncounted: Vec<usize>,
    /// The files in which a record's offset is that of its chunk.
    chunked: Vec<usize>,
    /// Of the largest file that the records come from, as it is stored.
    stored_bytes: u64,
}

impl Block {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Roughly what the block takes in memory.
    pub(crate) fn size_bytes(&self) -> usize {
        self.data.len() + 2 * size_of::<Place>() * self.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    #[inline]
    pub fn record(&self, row: usize) -> &[u8] {
        &self.data
            [row.checked_sub(1).map_or(0, |before| self.places[before].end)..self.places[row].end]
    }

    /// The limits for what is decoded from these records.
    pub fn limits(&self, given: Limits) -> Limits {
        given.for_input(self.stored_bytes.min(self.data.len() as u64))
    }

    /// The position of a record's file among the inputs.
    pub fn file(&self, row: usize) -> usize {
        self.places[row].file
    }

    pub(crate) fn path(&self, row: usize) -> Option<&str> {
        let position = self.names.partition_point(|named| named.0 < self.file(row));
        self.names[position].1.as_deref()
    }

    /// The position of a record in its file.
    pub(crate) fn index(&self, row: usize) -> u64 {
        self.places[row].index
    }

    /// A record's file, its position in that, and its offset: see [`Records::pass_after`].
    pub(crate) fn place(&self, row: usize) -> (usize, u64, u64) {
        let Place { file, index, offset, .. } = self.places[row];
        (file, index, offset)
    }

    /// Notes what the rows of `file` share, before the first of them.
    #[inline]
    fn enter(&mut self, file: &OpenFile) {
        if self.names.last().is_none_or(|named| named.0 != file.position) {
            let source = &file.frames.source;
            self.stored_bytes = self.stored_bytes.max(source.size_bytes());
            self.names.push((file.position, source.name().map(str::to_owned)));
            self.uncounted.extend((!file.is_counted).then_some(file.position));
            self.chunked.extend(file.chunks.is_some().then_some(file.position));
        }
    }

    #[inline]
    fn push(&mut self, record: &[u8], file: usize, index: u64, offset: u64) -> Result<()> {
        if record.len() >= LARGE_RECORD_BYTES {
            memory::check_room(self.data.len() + record.len()).map_err(|error| error.at(offset))?;
            self.data.reserve_exact(record.len());
        }
        self.data.extend_from_slice(record);
        self.places.push(Place { file, index, offset, end: self.data.len() });
        Ok(())
    }

    /// Places an error, which has its offset from the start of a record's data.
    #[cold]
    pub fn locate(&self, error: Error, row: usize) -> Error {
        let Place { file, index, offset, .. } = self.places[row];
        let is_within = error.offset().is_some() && !self.chunked.contains(&file);
        let error = if is_within { error.shifted(offset + 12) } else { error.at(offset) };
        let error = if self.uncounted.contains(&file) { error } else { error.in_record(index) };
        error.in_file(self.path(row))
    }
}

struct OpenFile {
    frames: Frames,
    /// Read in place of the frames, in an ArrayRecord file.
    chunks: Option<Box<Walk>>,
    position: usize,
    index: u64,
    /// Whether `index` counts from the file's start, and not from the shard's.
    is_counted: bool,
    /// The shard's share: of the records up to here, every n-th.
    end: u64,
    /// A record that ends past here has misled the next shard.
    greatest_end: u64,
    stride: Shard,
    may_grow: bool,
    /// An event log's last record may be unfinished.
    is_log: bool,
}

impl OpenFile {
    fn new(input: &Input, position: usize, options: ReadOptions, is_shared: bool) -> Result<Self> {
        let source = input.open()?;
        let mut frames = Frames::open(source.clone(), options.compression, options.limits)?;
        // The walk reads ahead, which is wasted on a shard that starts further on.
        let head = match is_shared && !frames.is_compressed {
            true => source.read(0..event_log::HEAD_BYTES as u64, &mut Vec::new()).map(Vec::from),
            false => frames.head(event_log::HEAD_BYTES).map(Vec::from),
        };
        let head = head.map_err(|error| error.in_record(0).in_file(source.name()))?;
        let is_log = options.is_live || is_event_log(source.name(), &head);
        let has_chunks = !frames.is_compressed && riegeli::is_riegeli(&head);
        Ok(Self {
            frames,
            chunks: has_chunks.then(|| Box::new(Walk::new(&source, options.limits))),
            position,
            index: 0,
            is_counted: true,
            end: u64::MAX,
            greatest_end: u64::MAX,
            stride: Shard { index: 0, count: 1 },
            may_grow: is_log || event_log::is_debug_dump(source.name()),
            is_log,
        })
    }

    /// Shards that open a log at different times would not agree on ranges of its bytes.
    fn has_ranges(&self) -> bool {
        !self.frames.is_compressed && !self.may_grow
    }

    fn narrow_to(&mut self, shard: Shard, known_start: Option<(u64, u64)>) -> Result<()> {
        if let Some(chunks) = &mut self.chunks {
            self.index = chunks.narrow_to(shard);
            return Ok(());
        } else if !self.has_ranges() {
            self.stride = shard;
            return Ok(());
        }
        let source = self.frames.source.clone();
        let bytes = shard.part_of(source.size_bytes());
        let mut boundaries = Boundaries::new(&source)?;
        let mut start = match known_start {
            Some((offset, index)) => Boundary { offset, index: Some(index) },
            None => boundaries.first_from(bytes.start)?,
        };
        self.end = bytes.end;
        if source.is_remote() {
            let end = boundaries.first_from(bytes.end)?;
            self.end = end.offset;
            if end.index.is_none() {
                // The next shard sees a chain break, if it holds the whole header that is none.
                let next_end = shard.next_or_last().part_of(source.size_bytes()).end;
                let seen = next_end.min(end.offset + HELD_BYTES).saturating_sub(12);
                self.greatest_end = seen.max(end.offset);
            }
        }
        let own = start.offset..self.end.max(start.offset);
        let held_bytes = HELD_BYTES.min(own.end - own.start) as usize;
        self.frames.go_to(own);
        if start.index.is_none() && !boundaries::is_chain(self.frames.head(held_bytes)?) {
            start = boundaries::by_reading(&source, bytes.start)?;
            self.frames.go_to(start.offset..self.end.max(start.offset));
        }
        (self.index, self.is_counted) = (start.index.unwrap_or(0), start.index.is_some());
        Ok(())
    }

    #[cold]
    fn locate(&self, error: Error) -> Error {
        let error = if self.is_counted { error.in_record(self.index) } else { error };
        error.in_file(self.frames.source.name())
    }

    /// Adds the next record of an ArrayRecord file, or skips a damaged chunk. False at the end.
    fn read_chunked(&mut self, block: &mut Block, records: &Records) -> Result<bool> {
        block.enter(self);
        let (Some(chunks), source) = (&mut self.chunks, &self.frames.source) else {
            return Ok(false);
        };
        match chunks.get(source, self.index) {
            Ok(Some((offset, record))) => block.push(record, self.position, self.index, offset)?,
            Ok(None) => return source.check_unchanged().map(|()| false),
            Err(damage) => {
                source.check_unchanged()?;
                if !records.options.skip_damage || !damage.is_damage() {
                    return Err(damage);
                }
                let (next, size_bytes) = chunks.after_damage(self.index);
                records.lose(Loss::new(&self.locate(damage), size_bytes), source.size_bytes())?;
                self.index = next;
                return Ok(true);
            }
        }
        self.index += 1;
        Ok(true)
    }

    /// Moves past damage, and gives it back unless it is only the unfinished end of a log.
    fn pass_damage(&mut self, damage: Error, is_fatal: bool) -> Result<Option<Error>> {
        let (frames, is_cut) = (&mut self.frames, matches!(damage.kind(), ErrorKind::Truncated));
        if !self.may_grow {
            frames.source.check_unchanged()?;
        }
        let may_be_tail = self.is_log && !frames.is_broken;
        let is_tail = match (may_be_tail, is_cut) {
            (true, true) => !frames.recover()?,
            (true, false) if frames.pass_zero_tail()? => true,
            _ if is_fatal => false,
            _ => frames.recover().map(|_| false)?,
        };
        match is_tail && !frames.is_broken {
            true => Ok(None),
            false if is_fatal => Err(damage),
            false => Ok(Some(damage)),
        }
    }
}

pub struct Pass {
    pub(crate) records: Records,
    files: VecDeque<usize>,
    /// Set where the shard takes a part of each file, not some of the files.
    part: Option<Shard>,
    open: Option<OpenFile>,
    /// What ended the last block, due once its records have been taken.
    pending: Option<Error>,
    /// What the next block is likely to hold, so that it need not grow by doubling.
    usual_bytes: usize,
}

impl Records {
    pub fn pass(&self) -> Pass {
        self.losses.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let (whole, part) = match self.options.shard {
            Some(shard) if self.inputs.len() >= shard.count => (Some(shard), None),
            shard => (None, shard),
        };
        let is_own = |file: &usize| whole.is_none_or(|shard| file % shard.count == shard.index);
        Pass {
            records: self.clone(),
            files: (0..self.inputs.len()).filter(is_own).collect(),
            part,
            open: None,
            pending: None,
            usual_bytes: 0,
        }
    }

    /// An unsharded pass from after the record that [`Block::place`] gave. Only a compressed file
    /// is read up to there.
    pub(crate) fn pass_after(&self, (position, index, offset): (usize, u64, u64)) -> Result<Pass> {
        let mut file = OpenFile::new(&self.inputs[position], position, self.options, true)?;
        let size_bytes = file.frames.source.size_bytes();
        if !file.frames.is_compressed {
            file.frames.go_to(offset.min(size_bytes)..size_bytes);
            file.index = index;
        }
        let mut pass = self.pass();
        pass.files.drain(..=position);
        let mut left = (index - file.index).saturating_add(1);
        pass.open = Some(file);
        while let Some(block) = pass.block(left as usize, 1 << 20)? {
            left -= block.len() as u64;
            if left == 0 && block.place(block.len() - 1) == (position, index, offset) {
                return Ok(pass);
            }
        }
        Err(Error::usage("the state's position is not in this data"))
    }

    /// Whether each shard of this input would read only its own part of it.
    pub fn is_divisible(&self, input: usize) -> Result<bool> {
        Ok(OpenFile::new(&self.inputs[input], input, self.options, true)?.has_ranges())
    }

    /// Where each of `count` shards of this input starts, as an offset and a record's index, as far
    /// as one hop over a local file's headers tells.
    pub fn starts(&self, input: usize, count: usize) -> Result<Vec<(u64, u64)>> {
        let (source, mut starts) = (self.inputs[input].open()?, Vec::new());
        if source.is_remote() {
            return Ok(starts);
        }
        let mut boundaries = Boundaries::new(&source)?;
        for index in 0..count {
            let bytes = Shard { index, count }.part_of(source.size_bytes());
            match boundaries.proved_from(bytes.start)? {
                Some(Boundary { offset, index: Some(record) }) => starts.push((offset, record)),
                _ => break,
            }
        }
        Ok(starts)
    }

    /// Fails, or notes the loss of a record whose content is bad if the caller asked to skip such.
    pub fn refuse(&self, error: Error, block: &Block, row: usize) -> Result<()> {
        let error = block.locate(error, row);
        if !self.options.skip_damage || !error.is_damage() {
            return Err(error);
        }
        self.lose(Loss::new(&error, Some(block.record(row).len() as u64 + 16)), block.stored_bytes)
    }

    pub fn losses(&self) -> Vec<Loss> {
        tfmsg_table::in_file_order(&self.losses)
    }

    /// Notes a loss in a file of `stored_bytes`.
    fn lose(&self, loss: Loss, stored_bytes: u64) -> Result<()> {
        let mut losses = self.losses.lock().unwrap_or_else(PoisonError::into_inner);
        let budget = self.options.limits.budget(stored_bytes as usize * self.inputs.len());
        let room =
            budget.holds(losses.len() * LOSS_BYTES).and_then(|()| memory::check_room(LOSS_BYTES));
        room.map_err(|error| error.in_field("losses").in_file(loss.path.as_deref()))?;
        losses.push(loss);
        Ok(())
    }
}

impl Pass {
    /// The next records, up to either bound. `None` at the end, and after an error.
    pub fn block(&mut self, most_records: usize, most_bytes: usize) -> Result<Option<Block>> {
        let mut block = Block::default();
        block.data.reserve_exact(self.usual_bytes);
        if self.pending.is_none()
            && let Err(error) = self.fill(&mut block, most_records, most_bytes)
        {
            let error = match self.open.take() {
                Some(file) => file.locate(error),
                None => error,
            };
            self.files.clear();
            self.pending = Some(error);
        }
        self.usual_bytes = (block.data.len() + block.data.len() / 16).min(LARGE_RECORD_BYTES);
        if block.is_empty() { self.pending.take().map_or(Ok(None), Err) } else { Ok(Some(block)) }
    }

    fn open_next(&mut self) -> Result<Option<OpenFile>> {
        let Some(position) = self.files.pop_front() else { return Ok(None) };
        let (input, part) = (&self.records.inputs[position], self.part.filter(|it| it.count > 1));
        let mut file = OpenFile::new(input, position, self.records.options, part.is_some())?;
        part.map_or(Ok(()), |shard| file.narrow_to(shard, self.records.options.start))?;
        Ok(Some(file))
    }

    /// Where shards take every n-th record, damage may have cost any of them records, so each
    /// reports it.
    fn fill(&mut self, block: &mut Block, most_records: usize, most_bytes: usize) -> Result<()> {
        let options = self.records.options;
        self.report_progress()?;
        while block.len() < most_records && block.data.len() < most_bytes {
            let Some(file) = &mut self.open else {
                self.open = self.open_next()?;
                if self.open.is_none() {
                    return Ok(());
                }
                continue;
            };
            if file.chunks.is_some() {
                if !file.read_chunked(block, &self.records)? {
                    self.open = None;
                }
                continue;
            }
            let (offset, index) = (file.frames.offset, file.index);
            let is_own =
                file.stride.count == 1 || index as usize % file.stride.count == file.stride.index;
            match if offset < file.end { file.frames.next_frame()? } else { Frame::End } {
                Frame::Record(_) if file.frames.offset > file.greatest_end => {
                    let cause = "the file cannot be divided: a shard starts among the records \
                                 that are stored within this record";
                    return Err(Error::decode(cause).at(offset).with_hint("read a local copy"));
                }
                Frame::Record(place) if is_own => {
                    block.enter(file);
                    block.push(file.frames.data(place), file.position, index, offset)?;
                }
                Frame::Record(_) => {}
                Frame::Damage(mut damage) => {
                    // A flipped bit is one fault to the caller, whichever layer notices it.
                    if matches!(damage.kind(), ErrorKind::Decode) {
                        damage = Error::new(ErrorKind::Checksum, damage.cause()).at(offset);
                    }
                    if let Some(damage) = file.pass_damage(damage, !options.skip_damage)? {
                        let damage = file.locate(damage);
                        let size_bytes = Some(file.frames.offset - offset).filter(|size| *size > 0);
                        let stored_bytes = file.frames.source.size_bytes();
                        self.records.lose(Loss::new(&damage, size_bytes), stored_bytes)?;
                    }
                }
                Frame::End => {
                    if !file.may_grow {
                        file.frames.source.check_unchanged()?;
                    }
                    self.open = None;
                    continue;
                }
            }
            file.index += 1;
        }
        self.report_progress()
    }

    pub(crate) fn report_progress(&self) -> Result<()> {
        const STEPS_PER_FILE: u64 = 1000;
        let Some(file) = &self.open else { return Ok(()) };
        let chunk_offset = file.chunks.as_ref().map(|chunks| chunks.offset_of(file.index));
        let consumed_bytes = chunk_offset.unwrap_or_else(|| file.frames.consumed_bytes());
        let within = consumed_bytes * STEPS_PER_FILE / file.frames.source.size_bytes().max(1);
        interrupt::advance(
            file.position as u64 * STEPS_PER_FILE + within,
            self.records.inputs.len() as u64 * STEPS_PER_FILE,
        )
    }
}
