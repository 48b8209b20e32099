//! The fields of a message that the schema does not know, as the bytes they came in.

use std::sync::Arc;

use tfmsg_wire::{Reader, Result, Writer, put_varint};

/// One word while empty, since a trace has millions of messages and few unknown fields.
#[derive(Clone, Default)]
pub struct Unknown(Option<Arc<Vec<u8>>>);

impl Unknown {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |bytes| bytes)
    }

    /// Appends whole, well-formed fields.
    pub fn extend(&mut self, fields: &[u8]) {
        if !fields.is_empty() {
            Arc::make_mut(self.0.get_or_insert_default()).extend_from_slice(fields);
        }
    }

    /// Keeps the field that starts at `start`, whose `key` was just read.
    #[cold]
    pub(crate) fn keep(&mut self, reader: &mut Reader, key: u32, start: usize) -> Result<()> {
        reader.skip(key)?;
        let (len, capacity) = self.0.as_ref().map_or((0, 0), |kept| (kept.len(), kept.capacity()));
        let count = reader.position() - start;
        reader.allowance.grow(len, capacity, count + if len == 0 { 64 } else { 0 }, 1)?;
        self.extend(reader.since(start));
        Ok(())
    }

    pub(crate) fn keep_varint(&mut self, key: u32, value: u64) {
        let mut field = Vec::new();
        put_varint(&mut field, key.into());
        put_varint(&mut field, value);
        self.extend(&field);
    }

    #[inline(always)]
    pub(crate) fn write(&self, writer: &mut Writer) {
        if let Some(bytes) = &self.0 {
            write_out_of_line(bytes, writer);
        }
    }
}

#[cold]
fn write_out_of_line(bytes: &[u8], writer: &mut Writer) {
    writer.bytes(bytes);
}
