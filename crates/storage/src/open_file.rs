//! A local file that is read by offset: held open, or opened on need through a small pool.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tfmsg_wire::{Error, Result};

const POOL_FILES: usize = 8;

/// The latest files opened, by their keys. Never waited for, as a fork can leave it locked for good.
static POOL: Mutex<VecDeque<(u64, Arc<File>)>> = Mutex::new(VecDeque::new());
static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    pub size_bytes: u64,
    pub modified: Option<SystemTime>,
}

impl From<&Metadata> for Version {
    fn from(metadata: &Metadata) -> Self {
        Self { size_bytes: metadata.len(), modified: metadata.modified().ok() }
    }
}

enum Handle {
    Held(File),
    Pooled { key: u64 },
}

pub struct OpenFile {
    path: PathBuf,
    pub version: Version,
    inode: u64,
    handle: Handle,
}

impl OpenFile {
    pub fn new(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let (version, inode) = (Version::from(&metadata), inode(&metadata));
        Ok(Self { path: path.to_owned(), version, inode, handle: Handle::Held(file) })
    }

    pub fn pooled(&self) -> Self {
        let handle = Handle::Pooled { key: NEXT_KEY.fetch_add(1, Relaxed) };
        Self { path: self.path.clone(), version: self.version, inode: self.inode, handle }
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        match &self.handle {
            Handle::Held(file) => read_exact_at(file, out, offset),
            Handle::Pooled { key } => read_exact_at(&*self.reopened(*key)?, out, offset),
        }
    }

    fn reopened(&self, key: u64) -> Result<Arc<File>> {
        if let Ok(pool) = POOL.try_lock()
            && let Some((_, file)) = pool.iter().find(|(own, _)| *own == key)
        {
            return Ok(file.clone());
        }
        // First by its path, since opening a pipe that has taken its place would wait.
        self.check_unchanged()?;
        let file = Arc::new(File::open(&self.path)?);
        self.check(&file.metadata()?)?;
        if let Ok(mut pool) = POOL.try_lock() {
            pool.truncate(POOL_FILES - 1);
            pool.push_front((key, file.clone()));
        }
        Ok(file)
    }

    /// A pooled file goes by its path, so that the outcome does not depend on what the pool holds.
    pub fn check_unchanged(&self) -> Result<()> {
        self.check(&match &self.handle {
            Handle::Held(file) => file.metadata()?,
            Handle::Pooled { .. } => self.path.metadata()?,
        })
    }

    fn check(&self, now: &Metadata) -> Result<()> {
        let is_same = matches!(self.handle, Handle::Held(_)) || inode(now) == self.inode;
        if is_same && Version::from(now) == self.version { Ok(()) } else { Err(changed()) }
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if let Handle::Pooled { key } = self.handle
            && let Ok(mut pool) = POOL.try_lock()
        {
            pool.retain(|(own, _)| *own != key);
        }
    }
}

fn changed() -> Error {
    Error::decode("the file changed while it was open").with_hint("open it again")
}

pub fn read_exact_at(file: &File, out: &mut [u8], offset: u64) -> Result<()> {
    system::read_exact_at(file, out, offset).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => changed(),
        _ => error.into(),
    })
}

use system::inode;
pub use system::write_all_at;

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{FileExt, MetadataExt};

    use super::{File, Metadata, io};

    pub fn inode(metadata: &Metadata) -> u64 {
        metadata.ino()
    }

    pub fn read_exact_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<()> {
        file.read_exact_at(out, offset)
    }

    pub fn write_all_at(file: &File, data: &[u8], offset: u64) -> io::Result<()> {
        file.write_all_at(data, offset)
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::fs::{FileExt, MetadataExt};

    use super::{File, Metadata, io};

    /// Stable Rust does not tell a file's index.
    pub fn inode(metadata: &Metadata) -> u64 {
        metadata.creation_time()
    }

    pub fn read_exact_at(file: &File, mut out: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !out.is_empty() {
            match file.seek_read(out, offset)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                size => (out, offset) = (&mut out[size..], offset + size as u64),
            }
        }
        Ok(())
    }

    pub fn write_all_at(file: &File, mut data: &[u8], mut offset: u64) -> io::Result<()> {
        while !data.is_empty() {
            match file.seek_write(data, offset)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                size => (data, offset) = (&data[size..], offset + size as u64),
            }
        }
        Ok(())
    }
}
