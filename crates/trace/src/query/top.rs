//! `top`: counts and times by name, or by any columns and stats.

use tfmsg_table::{Cell, ColumnType, Table, fitted};
use tfmsg_wire::{Error, Result, interrupt, spelling};

use super::events::EVENT_COLUMNS;
use crate::event::Event;
use crate::filter::Selection;
use crate::model::{Kind, Plane, Trace};
use crate::nesting::{Nested, Nesting};
use crate::scan::Decoded;
use crate::stat_columns::{StatColumns, StatRequest};
use crate::tally::{Groups, KnownGroups, NO_GROUP, Retime, Spans, Tally};

const SUMS: [&str; 5] = ["count", "total_ps", "self_ps", "min_ps", "max_ps"];

pub struct TopOptions {
    pub limit: Option<usize>,
    /// A sum, largest first, or a group column, ascending.
    pub sort: String,
    pub group_by: Vec<String>,
}

impl TopOptions {
    pub fn groups_by(&self, column: &str) -> bool {
        self.group_by.iter().any(|given| given == column)
    }
}

/// What one group column reads.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    EventId,
    Host,
    Plane,
    Line,
    LineId,
    Name,
    LongName,
    Start,
    Duration,
    Occurrences,
    Depth,
    /// By its position among the stats.
    Stat(usize),
}

impl Key {
    fn of_column(name: &str) -> Option<(Self, ColumnType)> {
        use ColumnType::{Int64, String};
        Some(match name {
            "event_id" => (Self::EventId, Int64),
            "host" => (Self::Host, String),
            "plane" => (Self::Plane, String),
            "line" => (Self::Line, String),
            "line_id" => (Self::LineId, Int64),
            "name" => (Self::Name, String),
            "long_name" => (Self::LongName, String),
            "start_ps" => (Self::Start, Int64),
            "duration_ps" => (Self::Duration, Int64),
            "occurrences" => (Self::Occurrences, Int64),
            "depth" => (Self::Depth, Int64),
            _ => return None,
        })
    }
}

type Group<'a> = (Vec<Cell<'a>>, Tally);

impl Trace {
    pub fn top(&self, selection: Selection, options: &TopOptions, retime: Retime) -> Result<Table> {
        let taken = [&EVENT_COLUMNS[..], &SUMS].concat();
        let stat_name = |column: &str| {
            column
                .strip_prefix("stat_")
                .filter(|name| taken.contains(name))
                .unwrap_or(column)
                .to_owned()
        };
        let requests = options.group_by.iter().filter(|column| Key::of_column(column).is_none());
        let requests: Vec<_> = requests
            .map(|column| StatRequest { name: stat_name(column), column_type: None })
            .collect();
        let stats = self.stat_columns(&selection, &requests, &taken)?;
        let (mut keys, mut columns) = (Vec::new(), Vec::new());
        for column in &options.group_by {
            let (key, name, column_type) = match Key::of_column(column) {
                Some((key, column_type)) => (key, column, column_type),
                None => {
                    let index = stats
                        .columns
                        .iter()
                        .position(|stat| stat.stat == stat_name(column))
                        .unwrap_or(0);
                    (
                        Key::Stat(index),
                        &stats.columns[index].column,
                        stats.columns[index].column_type,
                    )
                }
            };
            if !keys.contains(&key) {
                keys.push(key);
                columns.push((name.as_str(), column_type));
            }
        }
        columns.extend(SUMS.map(|name| (name, ColumnType::Int64)));
        let sort = columns.iter().position(|(name, _)| *name == options.sort).ok_or_else(|| {
            let known = spelling::listing(columns.iter().map(|(name, _)| *name));
            Error::usage(format!("cannot sort by {:?}; the columns are {known}", options.sort))
        })?;
        let mut groups = match keys[..] {
            [Key::Name] => self.tally_names(&selection, retime)?,
            _ => self.tally_keys(&selection, &keys, &stats, retime)?,
        };
        groups.retain(|(_, tally)| tally.count > 0);
        let mut order = ranked(&groups, sort, keys.len());
        order.truncate(options.limit.unwrap_or(usize::MAX));
        for (_, tally) in order.iter().map(|position| &groups[*position]) {
            for (sum, name) in sums(tally).into_iter().zip(SUMS) {
                fitted(sum.unwrap_or(0), name).map_err(|error| self.in_only_file(error))?;
            }
        }
        let rows = order.into_iter().map(|position| {
            let (cells, tally) = &groups[position];
            cells.iter().cloned().chain(sums(tally).map(|sum| sum.map(|sum| sum as i64).into()))
        });
        let table = Table::from_cells(&columns, rows)?;
        Ok(table.with_notes(selection.notes).with_notes(stats.notes.clone()))
    }

    /// The usual case, where a name's id serves as its group's. Group 0 has no name.
    fn tally_names(&self, selection: &Selection, retime: Retime) -> Result<Vec<Group<'_>>> {
        let group = |kind: &Kind| match selection.has_name(kind.name) {
            true => kind.name.map_or(0, |id| id + 1),
            false => NO_GROUP,
        };
        let by_kind = |plane: &Plane| Vec::from_iter(plane.kinds.iter().map(group));
        let groups: Vec<_> = self.planes.iter().map(by_kind).collect();
        let choose = |(): &mut (), chunk: &Decoded, spans: &mut Spans| {
            let groups = &groups[chunk.line.plane][..];
            let group_of = move |event: &Event| groups[event.kind as usize];
            match selection.window {
                None => spans.add_all(chunk, group_of),
                Some(_) => spans.add_all(chunk, |event| {
                    let is_within = selection.overlaps(event.start_ps(), event.duration_ps);
                    if is_within { group_of(event) } else { NO_GROUP }
                }),
            }
            Ok(())
        };
        let tallies = self.tally(&selection.lines, retime, || (), choose)?;
        let names = [Cell::Null].into_iter().chain(self.names.events.names().map(Cell::from));
        Ok(names.map(|name| vec![name]).zip(tallies).collect())
    }

    fn tally_keys(
        &self,
        selection: &Selection,
        keys: &[Key],
        stats: &StatColumns,
        retime: Retime,
    ) -> Result<Vec<Group<'_>>> {
        let nesting = keys
            .contains(&Key::Depth)
            .then(|| Nesting::find(self, &selection.lines))
            .transpose()?;
        if keys.contains(&Key::EventId) {
            self.numbering()?;
        }
        let groups = Groups::default();
        let choose = |known: &mut KnownGroups, chunk: &Decoded, spans: &mut Spans| {
            let nested = nesting.as_ref().map(|nesting| nesting.of(chunk)).unwrap_or_default();
            let mut rows: Vec<_> = (0..chunk.events.len()).collect();
            rows.retain(|row| selection.keeps(chunk, &chunk.events[*row]));
            let (found, width) = (stats.wanted.pick_all(chunk, &rows)?, stats.wanted.len);
            let (mut cells, mut chosen) = (Vec::new(), rows.iter().enumerate().peekable());
            for (row, event) in chunk.events.iter().enumerate() {
                let mut group = NO_GROUP;
                if let Some((position, _)) = chosen.next_if(|(_, next)| **next == row) {
                    let values = &found[position * width..];
                    cells.clear();
                    for key in keys {
                        cells.push(match *key {
                            Key::Stat(index) => {
                                stats.columns[index].cell(values[index], chunk, row)?
                            }
                            Key::EventId => self.numbering()?.event_id(chunk, row).into(),
                            key => column_cell(key, chunk, row, &nested),
                        });
                    }
                    group = groups.id(known, &cells);
                }
                spans.add(group, event);
            }
            Ok(())
        };
        let tallies = self.tally(&selection.lines, retime, KnownGroups::default, choose)?;
        Ok(groups.into_keys().zip(tallies).collect())
    }
}

/// The groups' positions by the column `sort`, and then by their keys.
fn ranked(groups: &[Group], sort: usize, key_count: usize) -> Vec<usize> {
    let sum = sort.checked_sub(key_count);
    // What decides nearly every comparison is kept together, where the cache holds it.
    let lead = |((cells, tally), position): (&Group, usize)| {
        let mut start = [0; 16];
        match cells.get(if sum.is_some() { 0 } else { sort }) {
            Some(Cell::Text(text)) => start.iter_mut().zip(text.bytes()).for_each(|(a, b)| *a = b),
            _ => start.fill(u8::MAX),
        }
        (
            sum.map_or(0, |sum| sums(tally)[sum].map_or(i128::MAX, |sum| -sum)),
            u128::from_be_bytes(start),
            position,
        )
    };
    let mut leads: Vec<_> = groups.iter().zip(0..).map(lead).collect();
    interrupt::sort_by(&mut leads, |a, b| {
        (a.0, a.1).cmp(&(b.0, b.1)).then_with(|| {
            let (a, b) = (&groups[a.2].0, &groups[b.2].0);
            a.get(sort).cmp(&b.get(sort)).then_with(|| a.cmp(b))
        })
    });
    leads.into_iter().map(|lead| lead.2).collect()
}

fn sums(tally: &Tally) -> [Option<i128>; 5] {
    let (min_ps, max_ps) = tally.range_ps().map(|(min, max)| (min.into(), max.into())).unzip();
    [Some(tally.count), Some(tally.total_ps), Some(tally.self_ps), min_ps, max_ps]
}

fn column_cell<'a>(key: Key, chunk: &Decoded<'a>, row: usize, nested: &[Nested]) -> Cell<'a> {
    let (event, names) = (&chunk.events[row], &chunk.trace.names);
    match key {
        Key::Host => names.hosts.name(chunk.plane.host).into(),
        Key::Plane => names.planes.name(chunk.plane.name).into(),
        Key::Line => names.lines.name(chunk.line.name).into(),
        Key::LineId => chunk.line.header.id.into(),
        Key::Name => chunk.name(event).into(),
        Key::LongName => chunk.kind(event).long_name.map(|id| names.long_names.name(id)).into(),
        Key::Start => event.start_ps().into(),
        Key::Duration => event.duration_ps.into(),
        Key::Occurrences => event.occurrences().into(),
        Key::Depth => i64::from(nested[row].1).into(),
        Key::EventId | Key::Stat(_) => unreachable!("these are not read from the event"),
    }
}
