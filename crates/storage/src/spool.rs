//! Room in temporary files, which have no names and go with the last spool in them.
//!
//! A spool has a file to itself while there are few. After that spools share files, so that a run
//! of many hosts needs few descriptors. Room is never used twice: a forked process may still read it.

use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use tfmsg_wire::{Error, Result};

use crate::open_file::{read_exact_at, write_all_at};

const UNSHARED_FILES: usize = 8;
/// Bounds the room that one lasting spool keeps from being freed.
const SPOOLS_PER_FILE: usize = 64;

static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);
/// Never waited for, as a fork can leave it locked for good.
static TAILS: Mutex<Vec<Tail>> = Mutex::new(Vec::new());

struct Temporary(File);

impl Drop for Temporary {
    fn drop(&mut self) {
        OPEN_FILES.fetch_sub(1, Relaxed);
    }
}

/// The end of a shared file, where one more spool can start.
struct Tail {
    file: Weak<Temporary>,
    start: u64,
    spools_left: usize,
    process_id: u32,
}

pub struct Spool {
    file: Arc<Temporary>,
    start: u64,
    /// How many more may follow it in its file.
    spools_left: usize,
}

impl Spool {
    /// It may grow until [`Spool::end_at`].
    pub fn new() -> Result<Self> {
        let is_shared = OPEN_FILES.load(Relaxed) >= UNSHARED_FILES;
        if is_shared && let Ok(mut tails) = TAILS.try_lock() {
            while let Some(Tail { file, start, spools_left, process_id }) = tails.pop() {
                if let Some(file) = file.upgrade().filter(|_| process_id == std::process::id()) {
                    return Ok(Self { file, start, spools_left: spools_left - 1 });
                }
            }
        }
        let file = Temporary(tempfile::tempfile().map_err(in_temporary_folder)?);
        OPEN_FILES.fetch_add(1, Relaxed);
        let spools_left = if is_shared { SPOOLS_PER_FILE - 1 } else { 0 };
        Ok(Self { file: Arc::new(file), start: 0, spools_left })
    }

    /// Leaves the rest of the file to other spools.
    pub fn end_at(self, size_bytes: u64) -> Self {
        /// File systems end a file at 16 TiB or later.
        const LAST_START: u64 = 1 << 40;
        let (start, spools_left) = (self.start.saturating_add(size_bytes), self.spools_left);
        if spools_left > 0
            && start < LAST_START
            && let Ok(mut tails) = TAILS.try_lock()
        {
            let (file, process_id) = (Arc::downgrade(&self.file), std::process::id());
            tails.push(Tail { file, start, spools_left, process_id });
        }
        Self { spools_left: 0, ..self }
    }

    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        write_all_at(&self.file.0, data, self.start + offset).map_err(in_temporary_folder)
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        read_exact_at(&self.file.0, out, self.start + offset)
    }
}

/// A spool that cannot be written is no fault of the input.
fn in_temporary_folder(error: std::io::Error) -> Error {
    let folder = format!("the temporary folder {} (TMPDIR)", std::env::temp_dir().display());
    Error::from(error).in_file(Some(&folder))
}
