//! Riegeli traces: the merged trace has the events that its records have when each is read alone.
//!
//! No change to a file gets past its hashes, so the input is the chunks' content, and is wrapped here.

use highway::{HighwayHash, HighwayHasher, Key};
use tfmsg_trace::{Filter, Trace};
use tfmsg_wire::{Reader, Result, put_varint};

use crate::trace::open;
use crate::{wire, with_options};

/// Each field of the input is a chunk's data after its record's size, and not a record.
const IS_DATA: u8 = 1;
/// The input is all that follows the signature.
const IS_FILE: u8 = 2;
const SALVAGE: u8 = 0x80;
/// No block header is written but the first.
const MOST_BYTES: usize = 1 << 16;

fn sized(data: &[u8]) -> Vec<u8> {
    [&varint(data.len()), data].concat()
}

fn varint(value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_varint(&mut bytes, value as u64);
    bytes
}

fn hashed(words: &[u64]) -> Vec<u8> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    [&hash(&bytes).to_le_bytes()[..], &bytes].concat()
}

fn hash(data: &[u8]) -> u64 {
    let (first, second) = (0x2f69_6c65_6765_6952, 0x0a73_6472_6f63_6572);
    HighwayHasher::new(Key([first, second, first, second])).hash64(data)
}

fn chunk(kind: u8, count: u64, decoded_bytes: u64, data: &[u8]) -> Vec<u8> {
    let header = [data.len() as u64, hash(data), count << 8 | u64::from(kind), decoded_bytes];
    [&hashed(&header), data].concat()
}

/// A stream of each compression that holds its bytes as they are.
fn stored(compression: u8, plain: &[u8]) -> Vec<u8> {
    let size = plain.len() as u32;
    let three = |bits: u32| bits.to_le_bytes()[..3].to_vec();
    let (head, tail): (Vec<u8>, &[u8]) = match compression {
        b'b' => (three((size - 1) << 4 | 1 << 20), b"\x03"),
        b'z' => ([&b"\x28\xb5\x2f\xfd\x00\x58"[..], &three(size << 3 | 1)].concat(), b""),
        b's' => ([varint(plain.len()), vec![62 << 2], three(size - 1)].concat(), b""),
        _ => return plain.to_vec(),
    };
    [&varint(plain.len())[..], &head, plain, tail].concat()
}

fn chunk_data(compression: u8, record: &[u8]) -> Vec<u8> {
    let sizes = sized(&stored(compression, &varint(record.len())));
    [vec![compression], sizes, stored(compression, record)].concat()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let texts =
        [include_str!("../seeds/cpu_trace.txtpb"), include_str!("../seeds/device_trace.txtpb")];
    let [cpu, device] = texts.map(|text| wire("tensorflow.profiler.XSpace", text));
    let mut seeds =
        with_options(&[0, SALVAGE], &[sized(&cpu), sized(&device), sized(&cpu)].concat());
    for compression in *b"\0bzs" {
        let data = sized(&[varint(cpu.len()), chunk_data(compression, &cpu)].concat());
        seeds.extend(with_options(&[IS_DATA], &data));
    }
    let chunks = [cpu, device].map(|one| chunk(b'r', 1, one.len() as u64, &chunk_data(0, &one)));
    seeds.extend(with_options(&[IS_FILE | SALVAGE], &chunks.concat()));
    seeds
}

/// Each event's plane, name, duration and stats.
fn events(trace: &Trace) -> Result<Vec<String>> {
    let describe = |(): &mut (), chunk: tfmsg_trace::Decoded| {
        let one = |(row, event): (usize, &tfmsg_trace::Event)| {
            let (plane, name) = (&chunk.plane.header.name, chunk.name(event));
            let mut text =
                format!("{plane:?} {name:?} {} {}", event.duration_ps, event.occurrences());
            chunk.all_stats(row, |name, value| {
                text +=
                    &format!(" {:?}={:?}", name.map(|id| trace.names.stats.name(id)), value.cell());
            })?;
            Ok(text)
        };
        chunk.events.iter().enumerate().map(one).collect::<Result<Vec<_>>>()
    };
    let mut all = Vec::new();
    trace.scan(
        &trace.select(&Filter::default())?.lines,
        || (),
        describe,
        |_, more| {
            all.extend(more);
            Ok(())
        },
    )?;
    Ok(all)
}

pub fn check(data: &[u8]) -> bool {
    let Some((&options, data)) = data.split_first() else { return false };
    let mut file = [hashed(&[0, 64]), chunk(b's', 0, 0, b"")].concat();
    let mut reader = Reader::new(data);
    let fields: Vec<_> = std::iter::from_fn(|| reader.bytes().ok()).collect();
    if options & IS_FILE != 0 {
        file.extend(data);
    } else if options & IS_DATA != 0 {
        for mut field in fields.iter().copied().map(Reader::new) {
            file.extend(chunk(b'r', 1, field.varint().unwrap_or(0), field.rest()));
        }
    } else {
        file.extend(
            fields.iter().flat_map(|one| chunk(b'r', 1, one.len() as u64, &chunk_data(0, one))),
        );
    }
    let opened = open(&file[..file.len().min(MOST_BYTES)], 64, options & SALVAGE != 0);
    let Ok(merged) = opened.and_then(|opened| opened.whole()) else {
        return false;
    };
    let Ok(mut found) = events(&merged.trace) else { return false };
    if options & (IS_DATA | IS_FILE) == 0
        && merged.trace.losses.is_empty()
        && file.len() <= MOST_BYTES
    {
        let alone =
            fields.iter().map(|record| events(&open(record, 1 << 20, false)?.whole()?.trace));
        if let Ok(alone) = alone.collect::<Result<Vec<_>>>() {
            let mut expected = alone.concat();
            expected.sort();
            found.sort();
            assert_eq!(found, expected);
        }
    }
    true
}

#[test]
fn every_seed_opens() {
    assert!(seeds().iter().all(|seed| check(seed)));
}
