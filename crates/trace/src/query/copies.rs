//! Finds files that hold the same events, as an export and its source do.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use tfmsg_wire::Result;

use crate::model::Trace;
use crate::scan::{Decoded, Scratch};

impl Trace {
    /// Pairs of inputs, by position, of which both have one event on one line of one host.
    pub fn copies(&self) -> Result<Vec<(usize, usize)>> {
        let mut alike = IndexMap::<_, Vec<usize>>::new();
        for (index, line) in self.lines.iter().enumerate().filter(|(_, line)| line.has_events()) {
            let plane = self.plane_of(line);
            let key = (plane.host, plane.name, line.header.id, line.name, line.start_ps);
            alike.entry(key).or_default().push(index);
        }
        let segment = |line: usize| self.plane_of(&self.lines[line]).segment;
        let numbering = self.numbering()?;
        let mut pairs = BTreeSet::new();
        for mut lines in alike.into_values() {
            lines.sort_by_key(|line| Reverse(numbering.count(self.lines[*line].chunks.clone())));
            for &other in &lines[1..] {
                let pair = (segment(lines[0]), segment(other));
                if pair.0 != pair.1
                    && !pairs.contains(&pair)
                    && self.has_first_of(lines[0], other)?
                {
                    pairs.insert(pair);
                }
            }
        }
        Ok(pairs.into_iter().collect())
    }

    /// Whether `line` has the first event of `other`, byte for byte and under the same name.
    fn has_first_of(&self, line: usize, other: usize) -> Result<bool> {
        let mut scratch = Scratch::default();
        let chunk = self.decode(self.lines[other].chunks.start, &mut scratch)?;
        let Some(first) = chunk.events.first() else { return Ok(false) };
        let wanted = (&chunk.data[first.content()], chunk.name(first));
        let search = |found: &mut bool, chunk: Decoded| {
            let mut events = chunk.events.iter();
            *found |= events.any(|one| (&chunk.data[one.content()], chunk.name(one)) == wanted);
            Ok(())
        };
        Ok(self.scan(&[line], || false, search, |_, ()| Ok(()))?.contains(&true))
    }

    /// The hosts of each input.
    pub fn hosts_by_input(&self) -> Vec<Vec<&str>> {
        let mut hosts = vec![indexmap::IndexSet::new(); self.segments.len()];
        for plane in &self.planes {
            hosts[plane.segment].insert(self.names.hosts.name(plane.host));
        }
        hosts.into_iter().map(Vec::from_iter).collect()
    }
}
