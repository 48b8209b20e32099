//! Makes a source by writing it.

use tfmsg_wire::{Result, interrupt};

use crate::Source;
use crate::spool::Spool;

const BUFFER_BYTES: usize = 1 << 20;

/// Writes to a temporary file, unless all that is written stays short.
#[derive(Default)]
pub struct SpoolWriter {
    spool: Option<Spool>,
    flushed_bytes: u64,
    buffer: Vec<u8>,
}

impl SpoolWriter {
    pub fn size_bytes(&self) -> u64 {
        self.flushed_bytes + self.buffer.len() as u64
    }

    pub fn append(&mut self, data: &[u8]) -> Result<()> {
        for part in data.chunks(BUFFER_BYTES) {
            self.buffer.extend_from_slice(part);
            if self.buffer.len() >= BUFFER_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Replaces the bytes of one short `append`, such as a length that was not yet known.
    pub fn overwrite(&mut self, offset: u64, data: &[u8]) -> Result<()> {
        match &self.spool {
            Some(spool) if offset < self.flushed_bytes => spool.write(offset, data)?,
            _ => self.buffer[(offset - self.flushed_bytes) as usize..][..data.len()]
                .copy_from_slice(data),
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let spool = self.spool.take().map_or_else(Spool::new, Ok)?;
        self.spool.insert(spool).write(self.flushed_bytes, &self.buffer)?;
        self.flushed_bytes = self.size_bytes();
        self.buffer.clear();
        interrupt::poll()
    }

    pub fn finish(self, name: Option<&str>) -> Result<Source> {
        let size_bytes = self.size_bytes();
        let Some(spool) = self.spool else { return Ok(Source::from_memory(name, self.buffer)) };
        spool.write(self.flushed_bytes, &self.buffer)?;
        Ok(Source::from_spool(name, size_bytes, spool))
    }
}
