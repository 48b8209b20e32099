//! Opening a trace: one pass over the framing of each host's file, then names and clocks.

mod chunks;
mod clock;
mod framing;
mod period;
mod space;

use std::io::Read;

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_storage::Source;
use tfmsg_storage::compression::{self, Compression, Inflater};
use tfmsg_table::Loss;
use tfmsg_wire::memory::Budget;
use tfmsg_wire::{Error, Limits, Result, interrupt, parallel};

use crate::ids::IdMap;
use crate::model::{Chunk, Kind, Line, Plane, Segment, Trace, find_stat};
use crate::stat::StatValue;
use space::{IndexedPlane, IndexedSpace};

pub use clock::{ENVIRONMENT_PLANE, START_TIME_STAT};
pub use period::stated_period_ns;
pub use space::{LINE_KEY, PLANE_KEY};

/// In a file merged from several hosts, the stat that names a plane's host.
pub const HOST_STAT: &str = "hostname";

/// Roughly what the index adds to each entry of metadata.
const NAME_BYTES: usize = 256;

pub struct Input {
    pub source: Source,
    /// Stands in where the trace names no host.
    pub host: String,
    /// True of a message in memory; an empty file is a failed capture.
    pub may_be_empty: bool,
}

#[derive(Clone, Copy)]
pub struct OpenOptions {
    pub threads: usize,
    pub salvage: bool,
    pub compression: Option<Compression>,
    pub limits: Limits,
    /// A chunk and its decoded events should stay in a core's own cache.
    pub chunk_bytes: u64,
}

impl Default for OpenOptions {
    fn default() -> Self {
        let (threads, limits) = (parallel::all_cores(), Limits::default());
        Self { threads, salvage: false, compression: None, limits, chunk_bytes: 256 << 10 }
    }
}

impl Trace {
    pub fn open(inputs: Vec<Input>, options: OpenOptions) -> Result<Self> {
        let limits =
            options.limits.for_input(inputs.iter().map(|input| input.source.size_bytes()).sum());
        let mut trace = Self { limits, threads: options.threads, ..Self::default() };
        let budget = trace.budget();
        for input in inputs {
            let (source, space) = index(&input, &options, &budget, &mut trace.losses)?;
            trace.add_space(source, space, &input.host);
        }
        clock::align(&mut trace)?;
        Ok(trace)
    }

    fn add_space(&mut self, source: Source, space: IndexedSpace, fallback_host: &str) {
        let hostnames = &space.header.hostnames;
        let first_host = hostnames.first().filter(|name| !name.is_empty());
        let first_host = first_host.cloned().unwrap_or_else(|| fallback_host.into());
        self.names.hosts.add(&first_host);
        let known: HashMap<_, _> = hostnames.iter().map(|name| (name.as_str(), name)).collect();
        for (position, plane) in space.planes.into_iter().enumerate() {
            let own_host = match find_stat(&plane.header, &plane.header.stats, HOST_STAT) {
                Some(StatValue::Text(name)) => known.get(name).copied(),
                _ => None,
            };
            self.add_plane(plane, position, own_host.unwrap_or(&first_host));
        }
        self.losses.extend(space.losses);
        self.segments.push(Segment { source, header: space.header });
    }

    fn add_plane(&mut self, plane: IndexedPlane, position: usize, host: &EcoString) {
        let IndexedPlane { header, header_ranges, lines } = plane;
        let first_line = self.lines.len();
        for (position, line) in lines.into_iter().enumerate() {
            let (first_chunk, first_event_id) = (self.chunks.len(), self.num_events());
            for (bytes, num_events) in line.chunks {
                let (line, first_event_id) = (self.lines.len(), self.num_events());
                self.chunks.push(Chunk { line, bytes, first_event_id, num_events });
            }
            let header = line.header;
            let name =
                if header.display_name.is_empty() { &header.name } else { &header.display_name };
            self.lines.push(Line {
                plane: self.planes.len(),
                position,
                name: self.names.lines.add(name),
                header,
                start_ps: 0,
                chunks: first_chunk..self.chunks.len(),
                num_events: self.num_events() - first_event_id,
            });
        }
        let names = &mut self.names;
        interrupt::checkpoint(
            NAME_BYTES * (header.event_metadata.iter().len() + header.stat_metadata.iter().len()),
        );
        let mut kinds = Vec::with_capacity(1 + header.event_metadata.iter().len());
        names.events.reserve(header.event_metadata.iter().len());
        let mut pace = interrupt::Pace::default();
        kinds.push(Kind::default());
        let kind_ids = IdMap::new(header.event_metadata.iter().map(|(id, metadata)| {
            pace.step();
            let shown = Some(&metadata.display_name).filter(|name| !name.is_empty());
            kinds.push(Kind {
                name: Some(names.events.add(shown.unwrap_or(&metadata.name))),
                long_name: shown.map(|_| names.long_names.add(&metadata.name)),
                own_name: metadata.name.clone(),
                display_name: metadata.display_name.clone(),
                stats: metadata.stats.clone(),
            });
            (*id, kinds.len() as u32 - 1)
        }));
        let stat_ids =
            header.stat_metadata.iter().map(|(id, stat)| (*id, names.stats.add(&stat.name)));
        self.planes.push(Plane {
            stat_ids: IdMap::new(stat_ids),
            segment: self.segments.len(),
            position,
            host: names.hosts.add(host),
            name: names.planes.add(&header.name),
            header,
            header_ranges,
            lines: first_line..self.lines.len(),
            kinds,
            kind_ids,
        });
    }
}

/// Gives the input as plain local bytes, and their index.
fn index(
    input: &Input,
    options: &OpenOptions,
    budget: &Budget,
    losses: &mut Vec<Loss>,
) -> Result<(Source, IndexedSpace)> {
    let index_plain = |source: &Source| {
        if source.size_bytes() == 0 && !input.may_be_empty {
            return Err(Error::truncated("the trace is empty: it ends").at(0).in_file(source.name()).with_hint(
                "the profiler can leave an empty file when a capture passes 2 GB, so record a shorter one",
            ));
        }
        let limits = options.limits.for_input(input.source.size_bytes());
        let (source, lost) = crate::riegeli::merged(source, &OpenOptions { limits, ..*options })?;
        let mut space = space::index(&source, options, budget)?;
        space.losses.splice(0..0, lost);
        Ok((source, space))
    };
    let mut source = input.source.clone();
    if source.is_remote() {
        // The index reads every byte, and so does each query: fetch them once.
        source = Source::spool(source.name(), &mut source.stream(0))?;
    }
    let compression = options.compression.unwrap_or(Compression::suggested_by(&source.head()?));
    if !options.salvage || compression == Compression::None {
        return compression::with_plain(&source, options.compression, options.limits, index_plain);
    }
    let inflater =
        Inflater::new(&source, compression, options.limits.decompressed_bytes(source.size_bytes()));
    let mut readable = UntilDamage { inflater, damage: None };
    let plain = Source::spool(source.name(), &mut readable)
        .map_err(|error| error.in_file(source.name()))?;
    match readable.damage.map(|damage| damage.in_file(source.name())) {
        Some(damage) if plain.size_bytes() == 0 => return Err(damage),
        damage => losses.extend(damage.map(|damage| Loss::new(&damage, None))),
    }
    index_plain(&plain)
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
