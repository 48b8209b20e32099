//! Makes files ready for reading by offset: finds their layouts, and inflates those that need it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use tfmsg_storage::compression::{Compression, Inflater};
use tfmsg_storage::framing::{Frame, Frames};
use tfmsg_storage::{LocalFile, Source, riegeli};
use tfmsg_wire::{Error, ErrorKind, Limits, Result, interrupt, parallel};

use super::{Layout, REQUESTS_AT_ONCE, offsets};
use crate::reading::Input;
use crate::{array_record, event_log};

/// A file, and what spares a search for its records.
pub struct IndexedInput {
    pub input: Input,
    pub index: Option<Input>,
    pub known: Option<(Form, Layout)>,
}

#[derive(Clone, Copy, Default)]
pub struct Form {
    pub is_compressed: bool,
    /// An event log, of which the records count that were whole when it was opened.
    pub may_grow: bool,
}

pub struct OpenFile {
    pub name: Option<String>,
    pub form: Form,
    pub layout: Layout,
    /// The plain bytes are in here, from `base` on.
    pub(super) source: Source,
    pub(super) base: u64,
    pub(super) stored_bytes: u64,
    pub(super) index_name: Option<String>,
    /// Set where `source` is that file itself.
    pub(super) local: Option<LocalFile>,
    pub(super) check_due_ns: AtomicU64,
}

/// How many threads suit work that mostly waits where an input is remote.
pub fn threads_for<'a>(mut inputs: impl Iterator<Item = &'a Input>) -> usize {
    match inputs.any(Input::is_remote) {
        true => REQUESTS_AT_ONCE / 2,
        false => parallel::all_cores(),
    }
}

pub fn open_all(
    inputs: Vec<IndexedInput>,
    compression: Option<Compression>,
    limits: Limits,
) -> Result<Vec<OpenFile>> {
    let (threads, count) = (threads_for(inputs.iter().map(|one| &one.input)), inputs.len());
    let mut files = parallel::map(threads, inputs.into_iter().zip(0..), |(input, position)| {
        interrupt::advance(position, count as u64)?;
        let source = input.input.open()?;
        open_one(input, &source, compression, limits).map_err(|error| error.in_file(source.name()))
    })?;
    // One temporary file for each thread, as one for each input could be too many to hold open.
    let mut compressed: Vec<_> = files.iter_mut().filter(|file| file.form.is_compressed).collect();
    let share = compressed.len().div_ceil(threads.min(REQUESTS_AT_ONCE)).max(1);
    parallel::map(threads, compressed.chunks_mut(share), |files| {
        inflate(files, compression, limits)
    })?;
    Ok(files)
}

fn open_one(
    IndexedInput { input, index, known }: IndexedInput,
    source: &Source,
    compression: Option<Compression>,
    limits: Limits,
) -> Result<OpenFile> {
    let (mut form, mut index_name) = (Form::default(), None);
    let layout = if let Some(known) = known {
        form = known.0;
        known.1
    } else {
        let (frames, head) = (Frames::open(source.clone(), compression, limits)?, source.head()?);
        if frames.is_compressed {
            form.is_compressed = true;
            Layout::default()
        } else if riegeli::is_riegeli(&head) {
            array_record::layout(source, limits)?
        } else if event_log::is_event_log(source.name(), &head) {
            form.may_grow = true;
            Layout::of_frames(log_offsets(frames)?)
        } else if let Some(index) = index {
            let index = index.open()?;
            index_name = index.name().map(str::to_owned);
            Layout::of_frames(offsets::read_index(&index, source)?)
        } else {
            Layout::of_frames(offsets::hop(source, 0..source.size_bytes())?)
        }
    };
    // A pooled file must not change at all.
    let plain = if form.may_grow { source.clone() } else { source.pooled() };
    let (name, stored_bytes) = (source.name().map(str::to_owned), source.size_bytes());
    let local = match input {
        Input::File(file) if !form.is_compressed => Some(file),
        _ => None,
    };
    let check_due_ns = AtomicU64::new(0);
    Ok(OpenFile {
        name,
        form,
        layout,
        source: plain,
        base: 0,
        stored_bytes,
        index_name,
        local,
        check_due_ns,
    })
}

/// A log may end in an unfinished record, or in zeros.
fn log_offsets(mut frames: Frames) -> Result<Vec<u64>> {
    let mut found = vec![0];
    loop {
        match frames.next_frame()? {
            Frame::Record(_) => {
                offsets::push(&mut found, frames.offset, frames.source.size_bytes())?
            }
            Frame::End => return Ok(found),
            Frame::Damage(damage) => {
                let is_tail = match damage.kind() {
                    ErrorKind::Truncated => !frames.recover()?,
                    _ => frames.pass_zero_tail()?,
                };
                return if is_tail {
                    Ok(found)
                } else {
                    Err(damage.in_record(found.len() as u64 - 1))
                };
            }
        }
    }
}

/// The plain bytes of compressed files, one after another.
struct Joined<'a> {
    sources: &'a [Source],
    compression: Option<Compression>,
    limits: Limits,
    inflater: Option<Inflater>,
    /// Where each finished file lies.
    parts: Vec<Range<u64>>,
    current: Range<u64>,
}

impl Read for Joined<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(source) = self.sources.get(self.parts.len()) {
            let inflater = match &mut self.inflater {
                Some(inflater) => inflater,
                none => {
                    let suggested = Compression::suggested_by(&source.head()?);
                    let compression = self.compression.unwrap_or(suggested);
                    let limit_bytes = self.limits.decompressed_bytes(source.size_bytes());
                    none.insert(Inflater::new(source, compression, limit_bytes))
                }
            };
            let size = inflater.read(out).map_err(|e| Error::from(e).in_file(source.name()))?;
            self.current.end += size as u64;
            if size > 0 || out.is_empty() {
                return Ok(size);
            }
            source.check_unchanged()?;
            self.parts.push(self.current.clone());
            (self.current.start, self.inflater) = (self.current.end, None);
        }
        Ok(0)
    }
}

fn inflate(
    files: &mut [&mut OpenFile],
    compression: Option<Compression>,
    limits: Limits,
) -> Result<()> {
    let sources: Vec<_> = files.iter().map(|file| file.source.clone()).collect();
    let mut joined = Joined {
        sources: &sources,
        compression,
        limits,
        inflater: None,
        parts: Vec::new(),
        current: 0..0,
    };
    let plain = Source::spool(None, &mut joined)?;
    for (file, part) in files.iter_mut().zip(joined.parts) {
        (file.source, file.base) = (plain.clone(), part.start);
        if file.layout.offsets.is_empty() {
            let found = offsets::hop(&plain, part);
            file.layout = Layout::of_frames(found.map_err(|e| e.in_file(file.name.as_deref()))?);
        }
    }
    Ok(())
}

/// What an index of a TFRecord file holds. `None` for an ArrayRecord file, which has its own.
pub fn index_text(source: &Source) -> Result<Option<Vec<u8>>> {
    if riegeli::is_riegeli(&source.head()?) {
        return Ok(None);
    }
    let text = || {
        if Frames::open(source.clone(), None, Limits::default())?.is_compressed {
            let error = Error::decode("a compressed file cannot have an index");
            return Err(error.with_hint("inflate it first"));
        }
        let found = offsets::hop(source, 0..source.size_bytes())?;
        source.check_unchanged()?;
        offsets::index_text(&found)
    };
    text().map(Some).map_err(|error| error.in_file(source.name()))
}
