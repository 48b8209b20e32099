//! Writes the packets. A plane is a process and a row a thread, with its other lanes as child tracks.
//!
//! Each row is a sequence of packets, which has its own interned texts, its thread as the default
//! track, and a clock that counts from one packet to the next. Without those two, the file would be
//! a quarter larger.

use std::io::Write;

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_trace::Dictionary;
use tfmsg_wire::Result;

use super::fields::{Content, Field, Label};
use super::flows::Forks;
use super::wire::Wire;
use crate::allocations::Allocator;
use crate::export::lanes::Lanes;
use crate::export::rows::{BUFFER_BYTES, Row, Rows, Sink, Slice};

// Field numbers and enum values, by message, from Perfetto's `perfetto_trace.proto`.
const PACKET: u32 = 1;
mod packet {
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const FLAGS: u32 = 13;
    pub const CLOCK: u32 = 58;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK: u32 = 60;
    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}
mod event {
    pub const ARGUMENT: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const COUNTER_VALUE: u32 = 30;
    pub const FLOW: u32 = 47;
    pub const ENDING_FLOW: u32 = 48;
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}
mod argument {
    pub const NAME_ID: u32 = 1;
    pub const INT: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const TEXT_ID: u32 = 17;
}
mod interned {
    pub const EVENT_NAME: u32 = 2;
    pub const ARGUMENT_NAME: u32 = 3;
    pub const TEXT: u32 = 29;
    // In each entry.
    pub const ID: u32 = 1;
    pub const VALUE: u32 = 2;
}
mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;
    // In the process, the thread and the counter.
    pub const PID: u32 = 1;
    pub const PROCESS_NAME: u32 = 6;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const UNIT: u32 = 3;
    pub const BYTES: u64 = 3;
}
mod clock {
    /// In the snapshot.
    pub const CLOCKS: u32 = 1;
    pub const ID: u32 = 1;
    pub const TIMESTAMP: u32 = 2;
    pub const IS_INCREMENTAL: u32 = 3;
    /// The trace's own clock.
    pub const BOOTTIME: u64 = 6;
    pub const OF_SEQUENCE: u64 = 64;
}

/// Has the tracks' descriptions and the counters, and keeps no state.
const PLAIN_SEQUENCE: u64 = 1;
/// Past this much, the texts that were interned are forgotten, and get new ids if they come again.
const TEXTS_BYTES: usize = 16 << 20;

/// Numbers a dictionary's names from 1 as a sequence first uses them, so that the ids stay short.
struct NameIds {
    /// By name, the last sequence that used it, and its id there.
    ids: Vec<(u64, u64)>,
    count: u64,
}

impl NameIds {
    /// The position past the dictionary's names is for one more.
    fn new(names: &Dictionary) -> Self {
        Self { ids: vec![(0, 0); names.len() + 1], count: 0 }
    }

    #[inline]
    fn id(&mut self, sequence: u64, name: usize, on_new: impl FnOnce(u64)) -> u64 {
        if self.ids[name].0 != sequence {
            self.count += 1;
            self.ids[name] = (sequence, self.count);
            on_new(self.count);
        }
        self.ids[name].1
    }
}

#[derive(Default)]
struct TextIds {
    ids: HashMap<EcoString, u64>,
    size_bytes: usize,
    count: u64,
}

impl TextIds {
    fn id(&mut self, text: &EcoString, entries: &mut Vec<u8>) -> u64 {
        if self.size_bytes > TEXTS_BYTES {
            (self.ids, self.size_bytes) = Default::default();
        }
        *self.ids.entry(text.clone()).or_insert_with(|| {
            self.size_bytes += 64 + text.len();
            self.count += 1;
            intern(entries, interned::TEXT, self.count, text);
            self.count
        })
    }
}

#[cold]
fn intern(entries: &mut Vec<u8>, table: u32, id: u64, text: &str) {
    entries.message(table, |entry| {
        entry.varint(interned::ID, id);
        entry.bytes(interned::VALUE, text.as_bytes());
    });
}

#[derive(Default)]
struct Sequence {
    id: u64,
    now_ns: i64,
    /// By lane.
    tracks: Vec<u64>,
}

impl Sequence {
    /// Only within a lane does time never run back, so only the first can use the sequence's clock.
    #[inline(always)]
    fn event(
        &mut self,
        packet: &mut Vec<u8>,
        lane: usize,
        time_ns: i64,
        fields: impl FnOnce(&mut Vec<u8>),
    ) {
        packet.varint(packet::SEQUENCE, self.id);
        if lane == 0 {
            let step_ns = time_ns - std::mem::replace(&mut self.now_ns, time_ns);
            packet.varint(packet::TIMESTAMP, step_ns as u64);
        } else {
            packet.varint(packet::TIMESTAMP, time_ns as u64);
            packet.varint(packet::CLOCK, clock::BOOTTIME);
        }
        packet.message(packet::EVENT, |event| {
            if lane > 0 {
                event.varint(event::TRACK, self.tracks[lane]);
            }
            fields(event);
        });
    }

    #[inline]
    fn end(&mut self, out: &mut Vec<u8>, lane: usize, time_ns: i64) {
        out.message(PACKET, |packet| {
            self.event(packet, lane, time_ns, |event| event.varint(event::TYPE, event::END))
        });
    }

    fn start(&self, out: &mut Vec<u8>) {
        out.message(PACKET, |packet| {
            packet.varint(packet::SEQUENCE, self.id);
            packet.varint(packet::FLAGS, packet::STATE_CLEARED | packet::NEEDS_STATE);
            // The defaults have the numbers of the fields that they stand for.
            packet.message(packet::DEFAULTS, |defaults| {
                defaults.varint(packet::CLOCK, clock::OF_SEQUENCE);
                defaults.message(packet::EVENT, |event| event.varint(event::TRACK, self.tracks[0]));
            });
            packet.message(packet::CLOCK_SNAPSHOT, |snapshot| {
                for id in [clock::BOOTTIME, clock::OF_SEQUENCE] {
                    snapshot.message(clock::CLOCKS, |one| {
                        one.varint(clock::ID, id);
                        one.varint(clock::TIMESTAMP, 0);
                        one.varint(clock::IS_INCREMENTAL, (id == clock::OF_SEQUENCE).into());
                    });
                }
            });
        });
    }
}

pub struct Packets<'a> {
    rows: &'a Rows<'a>,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    forks: Forks,
    track_count: u64,
    /// The current plane, and its track.
    process: Option<(usize, u64)>,
    counters: HashMap<Allocator, u64>,
    row_name: String,
    lanes: Lanes,
    sequence: Sequence,
    event_names: NameIds,
    labels: NameIds,
    texts: TextIds,
    /// What the packet in hand interns.
    entries: Vec<u8>,
}

impl<'a> Packets<'a> {
    pub fn new(rows: &'a Rows<'a>, forks: Forks, out: &'a mut dyn Write) -> Self {
        Self {
            rows,
            out,
            buffer: Vec::new(),
            forks,
            track_count: 0,
            process: None,
            counters: HashMap::default(),
            row_name: String::new(),
            lanes: Lanes::default(),
            sequence: Sequence { id: PLAIN_SEQUENCE, ..Sequence::default() },
            event_names: NameIds::new(&rows.trace.names.events),
            labels: NameIds::new(&rows.trace.names.stats),
            texts: TextIds::default(),
            entries: Vec::new(),
        }
    }

    fn add_track(&mut self, fields: impl FnOnce(&mut Vec<u8>)) -> u64 {
        self.track_count += 1;
        self.buffer.message(PACKET, |packet| {
            packet.varint(packet::SEQUENCE, PLAIN_SEQUENCE);
            packet.message(packet::TRACK, |track| {
                track.varint(track::UUID, self.track_count);
                fields(track);
            });
        });
        self.track_count
    }

    /// The UI shows tracks with one parent and one name as one.
    fn add_lane(&mut self) {
        let (thread, name) = (self.sequence.tracks[0], self.row_name.clone());
        let track = self.add_track(|track| {
            track.varint(track::PARENT, thread);
            track.bytes(track::NAME, name.as_bytes());
        });
        self.sequence.tracks.push(track);
    }

    fn add_level(&mut self, allocator: Allocator, time_ns: i64, bytes: i64) {
        let track = self.counters.get(&allocator).copied().unwrap_or_else(|| {
            let name = format!("Memory in use {}", allocator.name.as_deref().unwrap_or_default());
            let process = self.process.map_or(0, |(_, track)| track);
            let track = self.add_track(|track| {
                track.varint(track::PARENT, process);
                track.bytes(track::NAME, name.trim_end().as_bytes());
                track.message(track::COUNTER, |counter| counter.varint(track::UNIT, track::BYTES));
            });
            *self.counters.entry(allocator).or_insert(track)
        });
        self.buffer.message(PACKET, |packet| {
            packet.varint(packet::SEQUENCE, PLAIN_SEQUENCE);
            packet.varint(packet::TIMESTAMP, time_ns as u64);
            packet.message(packet::EVENT, |event| {
                event.varint(event::TYPE, event::COUNTER);
                event.varint(event::TRACK, track);
                event.varint(event::COUNTER_VALUE, bytes as u64);
            });
        });
    }

    fn begin(&mut self, lane: usize, slice: &Slice, content: &mut Content) {
        let Self { buffer, sequence, forks, event_names, labels, texts, entries, .. } = self;
        let (names, sequence_id) = (&self.rows.trace.names, sequence.id);
        let long_name = labels.ids.len() - 1;
        let mut label_id = |label: Label, entries: &mut Vec<u8>| {
            labels.id(sequence_id, label.map_or(long_name, |name| name as usize), |id| {
                let name = label.map_or("long_name", |name| names.stats.name(name));
                intern(entries, interned::ARGUMENT_NAME, id, name)
            })
        };
        entries.clear();
        buffer.message(PACKET, |packet| {
            packet.varint(packet::FLAGS, packet::NEEDS_STATE);
            sequence.event(packet, lane, slice.start_ns, |out| {
                let lasts = slice.end_ns > slice.start_ns;
                out.varint(event::TYPE, if lasts { event::BEGIN } else { event::INSTANT });
                for field in &content.fields[slice.content.clone()] {
                    match *field {
                        Field::Name(name) => {
                            let id = event_names.id(sequence_id, name as usize, |id| {
                                intern(entries, interned::EVENT_NAME, id, names.events.name(name))
                            });
                            out.varint(event::NAME_ID, id);
                        }
                        Field::Int(name, number) => {
                            let name = (argument::NAME_ID, label_id(Some(name), entries));
                            out.pair(event::ARGUMENT, [name, (argument::INT, number as u64)]);
                        }
                        Field::Double(name, number) => out.message(event::ARGUMENT, |out| {
                            out.varint(argument::NAME_ID, label_id(Some(name), entries));
                            out.fixed64(argument::DOUBLE, number.to_bits());
                        }),
                        Field::Text(label, position) => {
                            let (text, id) = &mut content.texts[position as usize];
                            if *id == 0 {
                                *id = texts.id(text, entries);
                            }
                            let name = (argument::NAME_ID, label_id(label, entries));
                            out.pair(event::ARGUMENT, [name, (argument::TEXT_ID, *id)]);
                        }
                        Field::Launch(first) => {
                            forks.begin(first).for_each(|id| out.fixed64(event::FLOW, id))
                        }
                        Field::Kernel(first) => out.fixed64(event::ENDING_FLOW, forks.end(first)),
                    }
                }
            });
            if !entries.is_empty() {
                packet.bytes(packet::INTERNED, entries);
            }
        });
    }

    fn end_row(&mut self) {
        let lanes = std::mem::take(&mut self.lanes);
        lanes.finish(|lane, time_ns| self.sequence.end(&mut self.buffer, lane, time_ns));
    }

    #[inline]
    fn flush_past(&mut self, size_bytes: usize) -> Result<()> {
        if self.buffer.len() >= size_bytes {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.track_count == 0 {
            // Perfetto does not open an empty file.
            self.add_track(|_| {});
        }
        self.end_row();
        self.flush_past(0)
    }
}

impl Sink<Content> for Packets<'_> {
    fn start_row(&mut self, row: &Row) -> Result<()> {
        self.end_row();
        // A thread with a process's id would be taken for its main thread.
        let (pid, tid) = (row.plane + 1, self.rows.trace.planes.len() + row.first_line + 1);
        if self.process.is_none_or(|(plane, _)| plane != row.plane) {
            let name = self.rows.process_name(row.plane);
            let track = self.add_track(|track| {
                track.message(track::PROCESS, |process| {
                    process.varint(track::PID, pid as u64);
                    process.bytes(track::PROCESS_NAME, name.as_bytes());
                })
            });
            self.process = Some((row.plane, track));
        }
        let thread = self.add_track(|track| {
            track.message(track::THREAD, |thread| {
                thread.varint(track::PID, pid as u64);
                thread.varint(track::TID, tid as u64);
                thread.bytes(track::THREAD_NAME, row.name.as_bytes());
            })
        });
        self.row_name.clone_from(&row.name);
        self.sequence = Sequence { id: self.sequence.id + 1, now_ns: 0, tracks: vec![thread] };
        (self.event_names.count, self.labels.count, self.texts) = Default::default();
        self.sequence.start(&mut self.buffer);
        self.flush_past(BUFFER_BYTES)
    }

    fn add(&mut self, slices: &[Slice], content: &mut Content) -> Result<()> {
        for (allocator, time_ns, bytes) in std::mem::take(&mut content.levels) {
            self.add_level(allocator, time_ns, bytes);
        }
        for slice in slices {
            let end = |lane, time_ns| self.sequence.end(&mut self.buffer, lane, time_ns);
            let lane = self.lanes.place(slice.start_ns, slice.end_ns, end);
            if lane == self.sequence.tracks.len() {
                self.add_lane();
            }
            self.begin(lane, slice, content);
            self.flush_past(BUFFER_BYTES)?;
        }
        Ok(())
    }
}
