//! Repeated fields. A long list of messages is read and written on all cores.

use std::cmp::Reverse;
use std::ops::Range;

use ecow::EcoVec;
use tfmsg_wire::{FIXED32, FIXED64, Reader, Result, Writer, interrupt, parallel};

use super::{Codec, write_field};
use crate::Reflect;

pub const PARALLEL_READ_BYTES: usize = 1 << 20;
const PART_BYTES: usize = 256 << 10;
const PARALLEL_WRITE_ELEMENTS: usize = 1 << 15;
const PART_ELEMENTS: usize = 1 << 13;
/// How many elements are made between two polls.
const POLL_ELEMENTS: usize = 1 << 18;

#[inline(never)]
pub fn read_element<C: Codec>(list: &mut EcoVec<C::Value>, reader: &mut Reader) -> Result<()> {
    let mut value = C::Value::default();
    C::merge(&mut value, reader).map_err(|error| error.in_element(list.len()))?;
    reader.allowance.grow(list.len(), list.capacity(), 1, size_of::<C::Value>())?;
    list.push(value);
    Ok(())
}

#[inline(never)]
pub fn read_packed<C: Codec>(list: &mut EcoVec<C::Value>, reader: &mut Reader) -> Result<()> {
    reader.packed(|reader| {
        let count = match C::WIRE_TYPE {
            FIXED32 => reader.rest().len() / 4,
            FIXED64 => reader.rest().len() / 8,
            _ => reader.rest().iter().filter(|byte| **byte < 0x80).count(),
        };
        for piece in append_defaults(list, count, reader)?.chunks_mut(POLL_ELEMENTS) {
            piece.iter_mut().try_for_each(|slot| C::merge(slot, reader))?;
            if piece.len() == POLL_ELEMENTS {
                interrupt::poll()?;
            }
        }
        // What is left is part of a number, and reading it gives the error.
        if reader.has_more() { read_element::<C>(list, reader) } else { Ok(()) }
    })
}

#[inline]
fn append_defaults<'a, T: Clone + Default>(
    list: &'a mut EcoVec<T>,
    count: usize,
    reader: &mut Reader,
) -> Result<&'a mut [T]> {
    let before = list.len();
    reader.allowance.grow(before, list.capacity(), count, size_of::<T>())?;
    if before == 0 {
        *list = EcoVec::with_capacity(count);
    }
    let mut left = count;
    loop {
        let piece = left.min(POLL_ELEMENTS);
        // SAFETY: a mapped range reports its length truly. This spares a check on each element.
        unsafe { list.extend_from_trusted((0..piece).map(|_| T::default())) };
        left -= piece;
        if left == 0 {
            return Ok(&mut list.make_mut()[before..]);
        }
        interrupt::poll()?;
    }
}

/// Counts the elements that follow one another, the first of whose key was just read, so that
/// the list is allocated once and at its size. A faulty element counts, and ends the run.
#[inline]
fn count_run(key: u32, reader: &Reader) -> usize {
    let mut ahead = reader.clone();
    let mut count = 1;
    while ahead.bytes().is_ok() && ahead.take_key(key) {
        count += 1;
    }
    count
}

/// Reads a run of elements into `slots`, the first of which has the index `first` in its list.
#[inline]
fn read_run<T: Reflect + Clone + Default>(
    key: u32,
    slots: &mut [T],
    first: usize,
    reader: &mut Reader,
) -> Result<()> {
    for (index, slot) in slots.iter_mut().enumerate() {
        if index > 0 {
            reader.take_key(key);
        }
        T::merge(slot, reader).map_err(|error| error.in_element(first + index))?;
    }
    Ok(())
}

#[inline(never)]
pub fn read_messages<T: Reflect + Clone + Default>(
    key: u32,
    list: &mut EcoVec<T>,
    reader: &mut Reader,
) -> Result<()> {
    let first = list.len();
    if reader.rest().len() < PARALLEL_READ_BYTES {
        let slots = append_defaults(list, count_run(key, reader), reader)?;
        return read_run(key, slots, first, reader);
    }
    let parts = cut(key, reader)?;
    let mut slots = append_defaults(list, parts.iter().map(|part| part.count).sum(), reader)?;
    if matches!(&parts[..], [only] if only.bytes.len() < PART_BYTES) {
        return read_run(key, slots, first, reader);
    }
    let mut jobs: Vec<Job> = Vec::new();
    let mut first = first;
    for part in &parts {
        let own;
        (own, slots) = slots.split_at_mut(part.count);
        jobs.push(Box::new(move |reader| read_run(key, own, first, reader)));
        first += part.count;
    }
    read_parts(&parts, jobs, reader)
}

type Job<'a> = Box<dyn FnOnce(&mut Reader) -> Result<()> + Send + 'a>;

struct Part {
    /// From just after the first element's key.
    bytes: Range<usize>,
    count: usize,
}

/// Cuts a run of elements into parts for threads to read.
fn cut(key: u32, reader: &Reader) -> Result<Vec<Part>> {
    let mut ahead = reader.clone();
    let mut parts = Vec::new();
    let mut more = true;
    while more {
        let mut part = Part { bytes: ahead.position()..ahead.position(), count: 0 };
        while more && part.bytes.len() < PART_BYTES {
            more = ahead.bytes().is_ok();
            part = Part { bytes: part.bytes.start..ahead.position(), count: part.count + 1 };
            more = more && ahead.take_key(key);
        }
        parts.push(part);
        interrupt::poll()?;
    }
    Ok(parts)
}

/// A part that is much of the run, as a trace's busiest line is, is read alone, and the threads
/// go to the lists within it. They share the other parts, and start with the largest.
fn read_parts(parts: &[Part], jobs: Vec<Job>, reader: &mut Reader) -> Result<()> {
    let total: usize = parts.iter().map(|part| part.bytes.len()).sum();
    let giant_bytes = PARALLEL_READ_BYTES.max(total / (2 * reader.threads));
    let (giants, mut others): (Vec<_>, Vec<_>) =
        parts.iter().zip(jobs).partition(|(part, _)| part.bytes.len() > giant_bytes);
    others.sort_by_key(|(part, _)| Reverse(part.bytes.len() / PART_BYTES));
    let read = |parts: Vec<(&Part, Job)>, outer, inner| {
        parallel::map(outer, parts, |(part, job)| {
            let mut own = reader.clone().with_allowance(reader.allowance.sibling());
            own.threads = inner;
            own.seek(part.bytes.start);
            match job(&mut own) {
                // A fault waits for the others', so that the earliest is the one reported.
                Err(error) if error.is_external() => Err(error),
                outcome => Ok((part.bytes.start, outcome.map(|()| own.position()))),
            }
        })
    };
    let mut ends = read(giants, 1, reader.threads)?;
    ends.extend(read(others, reader.threads, 1)?);
    ends.sort_unstable_by_key(|(start, _)| *start);
    ends.into_iter().try_for_each(|(_, end)| end.map(|end| reader.seek(end)))
}

#[inline]
pub fn write_packed<C: Codec>(key: u32, list: &EcoVec<C::Value>, writer: &mut Writer) {
    #[inline(never)]
    fn write<C: Codec>(key: u32, list: &[C::Value], writer: &mut Writer) {
        writer.delimited(|writer| list.iter().rev().for_each(|value| C::write(value, writer)));
        writer.key(key);
    }
    if !list.is_empty() {
        write::<C>(key, list, writer);
    }
}

#[inline]
pub fn write_elements<C: Codec>(key: u32, list: &EcoVec<C::Value>, writer: &mut Writer) {
    #[inline(never)]
    fn write<C: Codec>(key: u32, list: &[C::Value], writer: &mut Writer) {
        if list.len() >= PARALLEL_WRITE_ELEMENTS && writer.threads > 1 {
            return write_in_parts(list.len(), writer, &|part, own| {
                write::<C>(key, &list[part], own)
            });
        }
        list.iter().rev().for_each(|value| write_field::<C>(key, value, writer));
    }
    if !list.is_empty() {
        write::<C>(key, list, writer);
    }
}

fn write_in_parts(
    count: usize,
    writer: &mut Writer,
    write: &(dyn Fn(Range<usize>, &mut Writer) + Sync),
) {
    let parts = (0..count).step_by(PART_ELEMENTS).rev();
    let job = |start: usize| {
        let mut own = writer.sibling();
        write(start..count.min(start + PART_ELEMENTS), &mut own);
        Ok(own)
    };
    let written = parallel::map(writer.threads, parts, job);
    let written = written.unwrap_or_else(|interrupt| interrupt::abandon(interrupt));
    written.into_iter().for_each(|part| writer.prepend(part));
}
