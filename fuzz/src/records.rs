//! The record reader against the format's rules, whole and in shards, plain and compressed.

use std::io::Write;

use tfmsg_records::{Input, ReadOptions, Records, Shard};
use tfmsg_storage::Source;
use tfmsg_storage::checksum::masked_crc32c;
use tfmsg_storage::compression::{Compression, Deflater};
use tfmsg_storage::framing::write_record;
use tfmsg_wire::Limits;

use crate::with_options;

pub fn framed<'a>(records: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut file = Vec::new();
    records.into_iter().for_each(|record| write_record(&mut file, record).unwrap());
    file
}

fn compressed(data: &[u8], compression: Compression) -> Vec<u8> {
    let mut deflater = Deflater::new(Vec::new(), compression);
    deflater.write_all(data).unwrap();
    deflater.finish().unwrap()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let inner = framed([&b"within"[..]]);
    let file = framed([&b"first"[..], b"", &inner, &[0; 40], b"last"]);
    [Compression::None, Compression::Gzip, Compression::Zlib]
        .iter()
        .flat_map(|compression| with_options(&[0, 1, 2], &compressed(&file, *compression)))
        .collect()
}

pub fn open(file: &[u8], skip_damage: bool) -> Records {
    let limits = Limits { max_decompressed_bytes: Some(1 << 20), ..Limits::default() };
    Records {
        inputs: [Input::Opened(Source::from_memory(None, file.to_vec()))].into(),
        options: ReadOptions {
            skip_damage,
            shard: None,
            start: None,
            compression: None,
            limits,
            is_live: false,
        },
        losses: Default::default(),
    }
}

/// The records before any error, and whether there was none.
fn read(records: &Records) -> (Vec<Vec<u8>>, bool) {
    let (mut pass, mut found) = (records.pass(), Vec::new());
    loop {
        match pass.block(3, 64) {
            Ok(Some(block)) => found.extend((0..block.len()).map(|row| block.record(row).to_vec())),
            ended => return (found, ended.is_ok()),
        }
    }
}

/// As `read`, by the format's rules.
fn unframed(mut file: &[u8]) -> (Vec<Vec<u8>>, bool) {
    fn checked(file: &[u8], size: usize) -> Option<(&[u8], &[u8])> {
        let (data, rest) = file.split_at_checked(size)?;
        let (sum, rest) = rest.split_first_chunk()?;
        (u32::from_le_bytes(*sum) == masked_crc32c(data)).then_some((data, rest))
    }
    let mut found = Vec::new();
    while let Some((length, rest)) = checked(file, 8)
        && let Some((data, rest)) =
            checked(rest, u64::from_le_bytes(length.try_into().unwrap()) as usize)
    {
        found.push(data.to_vec());
        file = rest;
    }
    (found, file.is_empty())
}

pub fn check(data: &[u8]) -> bool {
    let Some((&options, file)) = data.split_first() else { return false };
    // An event log may end in an unfinished record, which the format's rules do not allow.
    if file.windows(12).any(|window| window == b"brain.Event:") {
        return false;
    }
    let expected = unframed(file);
    let mut plain = open(file, false);
    plain.options.compression = Some(Compression::None);
    assert_eq!(read(&plain), expected);
    if options % 3 == 0 {
        assert_eq!(read(&open(&compressed(file, Compression::Gzip), false)), expected);
    }

    let (strict, skipping) = (read(&open(file, false)), open(file, true));
    let (mut kept, has_ended) = read(&skipping);
    assert!(kept.starts_with(&strict.0));
    if has_ended {
        assert_eq!(skipping.losses().is_empty(), strict.1, "every loss is reported");
        let count = 1 + usize::from(options % 4);
        let shard = |index| {
            let mut part = open(file, true);
            part.options.shard = Some(Shard { index, count });
            read(&part).0
        };
        let mut sharded: Vec<_> = (0..count).flat_map(shard).collect();
        sharded.sort();
        kept.sort();
        assert_eq!(sharded, kept);
    }
    strict.1
}
