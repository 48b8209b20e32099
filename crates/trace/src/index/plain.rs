//! Gives an input as the bytes of one plain `XSpace`.

use std::io::Read;

use tfmsg_storage::Source;
use tfmsg_storage::compression::{self, Compression, Inflater};
use tfmsg_table::Loss;
use tfmsg_wire::{Error, Result};

use super::{Input, OpenOptions};

/// Calls `read` with those bytes, and with what salvaging has left out of them.
pub fn with_plain_trace<T>(
    input: &Input,
    options: &OpenOptions,
    read: impl Fn(&Source, Vec<Loss>) -> Result<T>,
) -> Result<T> {
    let read = |source: &Source, mut losses: Vec<Loss>| {
        if source.size_bytes() == 0 && !input.may_be_empty {
            return Err(Error::truncated("the trace is empty: it ends").at(0).in_file(source.name()).with_hint(
                "the profiler can leave an empty file when a capture passes 2 GB, so record a shorter one",
            ));
        }
        let limits = options.limits.for_input(input.source.size_bytes());
        let (source, lost) = crate::riegeli::merged(source, &OpenOptions { limits, ..*options })?;
        losses.extend(lost);
        read(&source, losses)
    };
    let source = input.source.cached()?;
    let compression = options.compression.unwrap_or(Compression::suggested_by(&source.head()?));
    if compression != Compression::None {
        source.prefetch(std::slice::from_ref(&(0..source.size_bytes())))?;
    }
    if !options.salvage || compression == Compression::None {
        let read = |plain: &Source| read(plain, Vec::new());
        return compression::with_plain(&source, options.compression, options.limits, read);
    }
    let inflater =
        Inflater::new(&source, compression, options.limits.decompressed_bytes(source.size_bytes()));
    let mut readable = UntilDamage { inflater, damage: None };
    let plain = Source::spool(source.name(), &mut readable)
        .map_err(|error| error.in_file(source.name()))?;
    match readable.damage.map(|damage| damage.in_file(source.name())) {
        Some(damage) if plain.size_bytes() == 0 => Err(damage),
        damage => read(&plain, damage.iter().map(|damage| Loss::new(damage, None)).collect()),
    }
}

/// Ends a compressed stream where it is damaged.
struct UntilDamage {
    inflater: Inflater,
    damage: Option<Error>,
}

impl Read for UntilDamage {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        if self.damage.is_some() {
            return Ok(0);
        }
        match self.inflater.read(out).map_err(Error::from) {
            Err(error) if error.is_damage() => self.damage = Some(error),
            other => return Ok(other?),
        }
        Ok(0)
    }
}
