//! gzip and zlib: recognised by content, inflated within a limit, and never cut short in silence.

use std::io::{self, BufRead, Read, Write};

use flate2::{Decompress, FlushDecompress, Status};

use crate::Source;
use tfmsg_wire::{Error, Limits, Remedy, Result, interrupt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Compression {
    #[strum(serialize = "none", serialize = "")]
    None,
    Gzip,
    Zlib,
}

impl Compression {
    /// What the first bytes suggest. Plain data can start like zlib by chance.
    pub fn suggested_by(head: &[u8]) -> Self {
        match *head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [method, flags, ..]
                if method & 0x8f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0 =>
            {
                Self::Zlib
            }
            _ => Self::None,
        }
    }
}

/// Inflates a source as a stream, through every member that `cat` may have joined.
pub struct Inflater {
    input: Box<dyn BufRead + Send>,
    compression: Compression,
    /// `None` between members.
    member: Option<Decompress>,
    consumed_bytes: u64,
    inflated_bytes: u64,
    limit_bytes: u64,
    /// Damage that was met after some output, and is due once that output has been taken.
    pending: Option<Error>,
}

impl Inflater {
    pub fn new(source: &Source, compression: Compression, limit_bytes: u64) -> Self {
        Self {
            input: Box::new(source.stream(0)),
            compression,
            member: None,
            consumed_bytes: 0,
            inflated_bytes: 0,
            limit_bytes,
            pending: None,
        }
    }

    /// How much of the source has been read.
    pub fn consumed_bytes(&self) -> u64 {
        self.consumed_bytes
    }

    fn inflate(&mut self, out: &mut [u8]) -> Result<usize> {
        let name = self.compression;
        while self.pending.is_none() {
            let input = self.input.fill_buf()?;
            if self.member.is_none() {
                // Tape archivers pad a gzip file with zeros, and gzip itself accepts that.
                let padding = input.iter().take_while(|byte| **byte == 0).count();
                if input.is_empty() {
                    return Ok(0);
                } else if padding > 0 && self.consumed_bytes > 0 {
                    self.input.consume(padding);
                    self.consumed_bytes += padding as u64;
                    continue;
                }
            }
            let member = self.member.get_or_insert_with(|| match self.compression {
                Compression::Gzip => Decompress::new_gzip(15),
                _ => Decompress::new(true),
            });
            let before = (member.total_in(), member.total_out());
            let status = member.decompress(input, out, FlushDecompress::None);
            let (consumed, inflated) =
                (member.total_in() - before.0, member.total_out() - before.1);
            self.input.consume(consumed as usize);
            self.consumed_bytes += consumed;
            self.inflated_bytes += inflated;
            let fault = match status {
                _ if self.inflated_bytes > self.limit_bytes => {
                    let cause = format!("the {name} data inflates past {} bytes", self.limit_bytes);
                    Some(Error::limit(cause).with_remedy(Remedy::RaiseMaxDecompressedBytes))
                }
                Ok(Status::StreamEnd) => {
                    self.member = None;
                    None
                }
                Ok(_) if consumed == 0 && inflated == 0 => {
                    Some(Error::truncated(format!("the {name} stream is cut short")))
                }
                Ok(_) => None,
                Err(error) => {
                    let cause = error.message().unwrap_or("invalid data");
                    Some(Error::decode(format!("the {name} stream is corrupt ({cause})")))
                }
            };
            self.pending = fault.map(|fault| fault.at(self.consumed_bytes));
            if inflated > 0 {
                return Ok(inflated as usize);
            }
        }
        self.pending.take().map_or(Ok(0), Err)
    }
}

impl Read for Inflater {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() {
            return Ok(0);
        }
        interrupt::poll()?;
        Ok(self.inflate(out)?)
    }
}

/// Calls `read` on the source's plain bytes, which are spooled if they must be inflated.
///
/// With no `compression` given, the content decides. What only starts like zlib is read as plain.
pub fn with_plain<T>(
    source: &Source,
    compression: Option<Compression>,
    limits: Limits,
    read: impl Fn(&Source) -> Result<T>,
) -> Result<T> {
    let chosen = match compression {
        Some(chosen) => chosen,
        None => Compression::suggested_by(&source.head()?),
    };
    if chosen == Compression::None {
        return read(source);
    }
    let mut inflater =
        Inflater::new(source, chosen, limits.decompressed_bytes(source.size_bytes()));
    let result = match Source::spool(source.name(), &mut inflater) {
        Ok(plain) => read(&plain),
        Err(error) if compression.is_none() && chosen == Compression::Zlib && error.is_damage() => {
            read(source).map_err(|plain| if inflater.inflated_bytes > 0 { error } else { plain })
        }
        Err(error) => Err(error),
    };
    result.map_err(|error| error.in_file(source.name()))
}

/// Compresses what is written to it. The output is whole only after [`Deflater::finish`].
pub enum Deflater<W: Write> {
    None(W),
    Gzip(flate2::write::GzEncoder<W>),
    Zlib(flate2::write::ZlibEncoder<W>),
}

impl<W: Write> Deflater<W> {
    pub fn new(out: W, compression: Compression) -> Self {
        let level = flate2::Compression::new(4);
        match compression {
            Compression::None => Self::None(out),
            Compression::Gzip => Self::Gzip(flate2::write::GzEncoder::new(out, level)),
            Compression::Zlib => Self::Zlib(flate2::write::ZlibEncoder::new(out, level)),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::None(out) => Ok(out),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Zlib(encoder) => encoder.finish(),
        }
    }

    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Self::None(out) => out,
            Self::Gzip(encoder) => encoder,
            Self::Zlib(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Deflater<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        interrupt::poll()?;
        self.inner().write(&data[..data.len().min(4 << 20)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}
