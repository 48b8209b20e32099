//! Adds what was read of a file to the trace, and gives each name its number.

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_wire::interrupt;

use super::HOST_STAT;
use super::outline::Outline;
use super::planes::IndexedPlane;
use crate::ids::IdMap;
use crate::model::{Chunk, Kind, Line, Plane, Segment, Trace, find_stat};
use crate::stat::StatValue;

/// Roughly what the index adds to each entry of metadata.
const NAME_BYTES: usize = 256;

impl Trace {
    pub(super) fn add_space(&mut self, outline: &Outline, planes: Vec<IndexedPlane>) {
        let hostnames = &outline.header.hostnames;
        self.names.hosts.add(&outline.host);
        let known: HashMap<_, _> = hostnames.iter().map(|name| (name.as_str(), name)).collect();
        for (position, plane) in planes.into_iter().enumerate() {
            let own_host = match find_stat(&plane.header, &plane.header.stats, HOST_STAT) {
                Some(StatValue::Text(name)) => known.get(name).copied(),
                _ => None,
            };
            self.add_plane(plane, position, own_host.unwrap_or(&outline.host));
        }
        let (source, header) = (outline.source.clone(), outline.header.clone());
        self.segments.push(Segment { source, header });
    }

    fn add_plane(&mut self, plane: IndexedPlane, position: usize, host: &EcoString) {
        let IndexedPlane { header, header_ranges, is_read, lines } = plane;
        let first_line = self.lines.len();
        for (position, line) in lines.into_iter().enumerate() {
            let (first_chunk, index) = (self.chunks.len(), self.lines.len());
            let chunks = line.chunks.into_iter();
            self.chunks.extend(chunks.map(|(bytes, count)| Chunk::new(index, bytes, count)));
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
            is_read,
            lines: first_line..self.lines.len(),
            has_shared_stats: kinds.iter().any(|kind| !kind.stats.is_empty()),
            kinds,
            kind_ids,
        });
    }
}
