//! `planes` and `lines`: what a trace holds, and how much.

use std::cmp::Reverse;

use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_wire::Result;

use crate::filter::Selection;
use crate::model::{Plane, Trace};
use crate::scan::Decoded;

row! {
    struct PlaneRow {
        host: EcoString,
        plane: EcoString,
        num_events: i64,
    }
}

row! {
    struct LineRow {
        host: EcoString,
        plane: EcoString,
        line: EcoString,
        line_id: i64,
        num_events: i64,
        start_ps: Option<i64>,
        end_ps: Option<i64>,
    }
}

/// The chosen events of a line.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub num_events: u64,
    /// The earliest start and the latest end.
    pub span: Option<(i64, i64)>,
}

impl Extent {
    pub fn absorb(&mut self, other: Self) {
        self.num_events += other.num_events;
        self.span =
            self.span.into_iter().chain(other.span).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

/// A trace at a glance. Each table has the busiest rows, and comes with how many it leaves out.
pub struct Outline {
    pub whole: Extent,
    pub planes: (Table, usize),
    pub lines: (Table, usize),
}

/// Keeps the `most` items with the most events, in their order. Gives how many it drops.
fn keep_busiest(items: &mut Vec<usize>, most: usize, num_events: impl Fn(usize) -> u64) -> usize {
    let dropped = items.len().saturating_sub(most);
    if dropped > 0 {
        items.select_nth_unstable_by_key(most, |item| (Reverse(num_events(*item)), *item));
        items.truncate(most);
        items.sort_unstable();
    }
    dropped
}

fn events_of(plane: &Plane, extents: &[Extent]) -> u64 {
    extents[plane.lines.clone()].iter().map(|extent| extent.num_events).sum()
}

impl Trace {
    /// By line.
    pub fn extents(&self, selection: &Selection) -> Result<Vec<Extent>> {
        let mut extents = vec![Extent::default(); self.lines.len()];
        let measure = |chunk: Decoded| {
            let mut extent = Extent::default();
            for event in chunk.events.iter().filter(|event| selection.keeps(&chunk, event)) {
                let span = event.start_ps().map(|start| (start, start + event.duration_ps));
                extent.absorb(Extent { num_events: 1, span });
            }
            Ok(extent)
        };
        let keep = |chunk: usize, extent| {
            extents[self.chunks[chunk].line].absorb(extent);
            Ok(())
        };
        self.map_chunks(&selection.lines, measure, keep)?;
        Ok(extents)
    }

    /// As `extents`, but without times where that spares a scan.
    fn counts(&self, selection: &Selection) -> Result<Vec<Extent>> {
        if !selection.takes_whole_lines() {
            return self.extents(selection);
        }
        let mut extents = vec![Extent::default(); self.lines.len()];
        let numbering = self.numbering()?;
        for line in &selection.lines {
            extents[*line].num_events = numbering.count(self.lines[*line].chunks.clone());
        }
        Ok(extents)
    }

    pub fn outline(&self, mut selection: Selection, most: usize) -> Result<Outline> {
        let (extents, mut whole) = (self.extents(&selection)?, Extent::default());
        extents.iter().for_each(|extent| whole.absorb(*extent));
        let more_planes = keep_busiest(&mut selection.planes, most, |plane| {
            events_of(&self.planes[plane], &extents)
        });
        let more_lines = keep_busiest(&mut selection.lines, most, |line| extents[line].num_events);
        let planes = self.plane_table(&selection, &extents)?;
        let lines = self.line_table(&selection, &extents, true)?.with_notes(selection.notes);
        Ok(Outline { whole, planes: (planes, more_planes), lines: (lines, more_lines) })
    }

    pub fn planes(&self, selection: Selection) -> Result<Table> {
        Ok(self.plane_table(&selection, &self.counts(&selection)?)?.with_notes(selection.notes))
    }

    fn plane_table(&self, selection: &Selection, extents: &[Extent]) -> Result<Table> {
        let rows =
            selection.planes.iter().map(|plane| &self.planes[*plane]).map(|plane| PlaneRow {
                host: self.names.hosts.shared(plane.host),
                plane: self.names.planes.shared(plane.name),
                num_events: events_of(plane, extents) as i64,
            });
        Table::from_rows(rows, &[])
    }

    /// With `times`, each line's `start_ps` and `end_ps` too.
    pub fn lines(&self, selection: Selection, times: bool) -> Result<Table> {
        let extents = if times { self.extents(&selection)? } else { self.counts(&selection)? };
        Ok(self.line_table(&selection, &extents, times)?.with_notes(selection.notes))
    }

    fn line_table(&self, selection: &Selection, extents: &[Extent], times: bool) -> Result<Table> {
        let rows = selection.lines.iter().map(|index| {
            let (line, Extent { num_events, span }) = (&self.lines[*index], extents[*index]);
            let (plane, (start_ps, end_ps)) = (self.plane_of(line), span.unzip());
            LineRow {
                host: self.names.hosts.shared(plane.host),
                plane: self.names.planes.shared(plane.name),
                line: self.names.lines.shared(line.name),
                line_id: line.header.id,
                num_events: num_events as i64,
                start_ps,
                end_ps,
            }
        });
        Table::from_rows(rows, if times { &[] } else { &["start_ps", "end_ps"] })
    }
}
