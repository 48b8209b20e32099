//! `events`: a row for each event, streamed in file order.

use std::sync::{Arc, OnceLock};

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tfmsg_table::{Column, Table, batch, in_rounds};
use tfmsg_wire::Result;
use tfmsg_wire::memory::{self, Allowance};

use super::numbers::{Constants, Numbers};
use crate::dictionary::Dictionary;
use crate::event::Event;
use crate::filter::Selection;
use crate::index::pieces::{Corrections, correct};
use crate::model::{Names, Trace};
use crate::nesting::Nesting;
use crate::scan::{Decoded, Scratch};
use crate::stat_columns::{StatColumns, StatRequest};

/// Consumers pay for each batch, so a batch is several chunks.
const EVENTS_PER_BATCH: usize = 1 << 15;
const BYTES_PER_BATCH: u64 = 8 << 20;
/// Consumers convert a batch's whole dictionaries, however few of the names it uses. Batches grow
/// with the dictionaries, or that work would be quadratic.
const NAMES_PER_EVENT: usize = 2;
/// Well within the 2 GiB that a column holds.
const MOST_BYTES_PER_BATCH: u64 = 256 << 20;
/// What the columns other than stats take.
const ROW_BYTES: usize = 80;

/// Every column but the stats, which go before the last two.
pub const EVENT_COLUMNS: [&str; 12] = [
    "event_id",
    "host",
    "plane",
    "line",
    "line_id",
    "name",
    "long_name",
    "start_ps",
    "duration_ps",
    "occurrences",
    "self_ps",
    "depth",
];

struct EventsQuery {
    trace: Arc<Trace>,
    selection: Selection,
    stats: StatColumns,
    /// Found by the first pass that needs it, and kept for later ones.
    nesting: Option<OnceLock<Nesting>>,
    corrections: Corrections,
    schema: SchemaRef,
    /// The chunks of each batch.
    batches: Vec<Vec<usize>>,
    constant_keys: Constants<i32>,
    constant_numbers: Constants<i64>,
}

impl Trace {
    /// `corrections` are a piece's, for the lines of which it has only a part.
    pub fn events(
        self: &Arc<Self>,
        selection: Selection,
        stats: &[StatRequest],
        nesting: bool,
        corrections: Option<Corrections>,
    ) -> Result<Table> {
        let stats = self.stat_columns(&selection, stats, &EVENT_COLUMNS)?;
        let field = |name: &&str| {
            let is_name = ["host", "plane", "line", "name", "long_name"].contains(name);
            Field::new(*name, if is_name { Dictionary::data_type() } else { DataType::Int64 }, true)
        };
        let (usual, nested) = EVENT_COLUMNS.split_at(EVENT_COLUMNS.len() - 2);
        let stat_fields = stats
            .columns
            .iter()
            .map(|stat| Field::new(&stat.column, stat.column_type.data_type(), true));
        let fields = usual
            .iter()
            .map(field)
            .chain(stat_fields)
            .chain(nested.iter().filter(|_| nesting).map(field));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let notes = [selection.notes.clone(), stats.notes.clone()].concat();
        let chunks = self.chunks_of(&selection.lines);
        let Names { hosts, planes, lines, events, long_names, .. } = &self.names;
        let names = [hosts, planes, lines, events, long_names].map(Dictionary::len).iter().sum();
        let batches = self.batches_of(chunks, EVENTS_PER_BATCH, names)?;
        let nesting = nesting.then(OnceLock::new);
        let query = Arc::new(EventsQuery {
            trace: self.clone(),
            selection,
            stats,
            nesting,
            corrections: corrections.unwrap_or_default(),
            schema: schema.clone(),
            batches,
            constant_keys: Constants::default(),
            constant_numbers: Constants::default(),
        });
        let open = move || {
            if let Some(nesting) = query.nesting.as_ref().filter(|nesting| nesting.get().is_none())
            {
                let is_cut = |line: usize| {
                    query.trace.lines[line]
                        .chunks
                        .clone()
                        .any(|at| query.corrections.contains_key(&at))
                };
                let mut lines = query.selection.lines.clone();
                lines.retain(|line| !is_cut(*line));
                let _ = nesting.set(Nesting::find(&query.trace, &lines)?);
            }
            let query = query.clone();
            Ok(in_rounds(query.trace.threads, query.batches.len(), move |scratch, index| {
                query.batch(scratch, index)
            }))
        };
        Ok(Table::new(schema, open).with_notes(notes))
    }

    /// Groups chunks into batches of about `events` events, or more if they carry many `names`.
    pub(crate) fn batches_of(
        &self,
        chunks: Vec<usize>,
        events: usize,
        names: usize,
    ) -> Result<Vec<Vec<usize>>> {
        let numbering = self.numbering()?;
        let scale = names.div_ceil(NAMES_PER_EVENT * events).max(1);
        let (events, most_bytes) =
            (scale * events, MOST_BYTES_PER_BATCH.min(scale as u64 * BYTES_PER_BATCH));
        let mut batches: Vec<Vec<usize>> = Vec::new();
        let (mut rows, mut size_bytes) = (0, 0);
        // A chunk with no bytes stands for events of another piece.
        for index in chunks.into_iter().filter(|index| !self.chunks[*index].bytes.is_empty()) {
            match batches.last_mut() {
                Some(last) if rows < events && size_bytes < most_bytes => last.push(index),
                _ => {
                    batches.push(vec![index]);
                    (rows, size_bytes) = (0, 0);
                }
            }
            let chunk = &self.chunks[index];
            rows += numbering.count(index..index + 1) as usize;
            size_bytes += chunk.bytes.end - chunk.bytes.start;
        }
        Ok(batches)
    }
}

struct Columns {
    event_id: Numbers<i64>,
    host: Numbers<i32>,
    plane: Numbers<i32>,
    line: Numbers<i32>,
    line_id: Numbers<i64>,
    name: Numbers<i32>,
    long_name: Numbers<i32>,
    start_ps: Numbers<i64>,
    duration_ps: Numbers<i64>,
    occurrences: Numbers<i64>,
    stats: Vec<Column>,
    self_ps: Numbers<i64>,
    depth: Numbers<i64>,
}

impl EventsQuery {
    fn batch(&self, scratch: &mut Scratch, index: usize) -> Result<RecordBatch> {
        let chunks = &self.batches[index];
        let counts = chunks.iter().filter_map(|chunk| self.trace.chunks[*chunk].num_events());
        let all_rows: usize = counts.map(|count| count as usize).sum();
        let rows = if self.selection.takes_whole_lines() { all_rows } else { 0 };
        memory::check_room(all_rows * (ROW_BYTES + 8 * self.stats.columns.len()))?;
        let mut columns = Columns {
            event_id: Numbers::with_capacity(rows),
            host: Numbers::with_capacity(rows),
            plane: Numbers::with_capacity(rows),
            line: Numbers::with_capacity(rows),
            line_id: Numbers::with_capacity(rows),
            name: Numbers::with_capacity(rows),
            long_name: Numbers::with_capacity(rows),
            start_ps: Numbers::with_capacity(rows),
            duration_ps: Numbers::with_capacity(rows),
            occurrences: Numbers::with_capacity(rows),
            stats: self
                .stats
                .columns
                .iter()
                .map(|stat| Column::new(stat.column_type, rows))
                .collect(),
            self_ps: Numbers::with_capacity(rows),
            depth: Numbers::with_capacity(rows),
        };
        let mut budget = self.trace.budget();
        let mut allowance = budget.open();
        for chunk in chunks {
            let added =
                self.add(&self.trace.decode(*chunk, scratch)?, &mut columns, &mut allowance);
            added.map_err(|error| self.trace.in_only_file(error))?;
        }
        self.trace
            .check_lines_unchanged(chunks.iter().map(|chunk| self.trace.chunks[*chunk].line))?;
        let names = &self.trace.names;
        let numbers = |column: Numbers<i64>| {
            Arc::new(column.finish::<Int64Type>(&self.constant_numbers)) as ArrayRef
        };
        let keys = |column: Numbers<i32>| column.finish(&self.constant_keys);
        let mut arrays = vec![
            numbers(columns.event_id),
            names.hosts.array(keys(columns.host))?,
            names.planes.array(keys(columns.plane))?,
            names.lines.array(keys(columns.line))?,
            numbers(columns.line_id),
            names.events.array(keys(columns.name))?,
            names.long_names.array(keys(columns.long_name))?,
            numbers(columns.start_ps),
            numbers(columns.duration_ps),
            numbers(columns.occurrences),
        ];
        arrays.extend(columns.stats.into_iter().map(Column::finish));
        if self.nesting.is_some() {
            arrays.extend([numbers(columns.self_ps), numbers(columns.depth)]);
        }
        batch(&self.schema, arrays[0].len(), arrays)
    }

    /// Fills one column at a time, in loops that are short enough to be tight.
    fn add(&self, chunk: &Decoded, columns: &mut Columns, allowance: &mut Allowance) -> Result<()> {
        let mut rows: Vec<_> = (0..chunk.events.len()).collect();
        if !self.selection.takes_whole_lines() {
            rows.retain(|row| self.selection.keeps(chunk, &chunk.events[*row]));
        }
        let events = || rows.iter().map(|row| &chunk.events[*row]);
        let first_id = self.trace.numbering()?.event_id(chunk, 0);
        columns.event_id.extend(rows.iter().map(|row| first_id + *row as i64));
        columns
            .name
            .extend_nullable(events().map(|event| chunk.kind(event).name.map(|id| id as i32)));
        columns
            .long_name
            .extend_nullable(events().map(|event| chunk.kind(event).long_name.map(|id| id as i32)));
        columns.start_ps.extend_nullable(events().map(Event::start_ps));
        columns.duration_ps.extend(events().map(|event| event.duration_ps));
        columns.occurrences.extend(events().map(Event::occurrences));
        columns.host.repeat(chunk.plane.host as i32, rows.len());
        columns.plane.repeat(chunk.plane.name as i32, rows.len());
        columns.line.repeat(chunk.line.name as i32, rows.len());
        columns.line_id.repeat(chunk.line.header.id, rows.len());
        if let Some(mut nested) =
            self.nesting.as_ref().and_then(OnceLock::get).map(|nesting| nesting.of(chunk))
        {
            self.corrections.get(&chunk.index).inspect(|own| correct(&mut nested, own));
            columns.self_ps.extend(rows.iter().map(|row| nested[*row].0));
            columns.depth.extend(rows.iter().map(|row| i64::from(nested[*row].1)));
        }
        if let width @ 1.. = self.stats.wanted.len {
            let found = self.stats.wanted.pick_all(chunk, &rows)?;
            for (index, (stat, column)) in
                self.stats.columns.iter().zip(&mut columns.stats).enumerate()
            {
                stat.extend(
                    column,
                    chunk,
                    rows.iter().copied().zip(found.chunks_exact(width).map(|slots| slots[index])),
                    allowance,
                )?;
            }
        }
        Ok(())
    }
}
