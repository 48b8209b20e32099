//! `events`: a row for each event, streamed in file order.

use std::sync::{Arc, OnceLock};

use arrow_array::types::Int64Type;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Int32Array, Int64Array, PrimitiveArray, RecordBatch,
};
use arrow_buffer::{ArrowNativeType, NullBufferBuilder};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tfmsg_table::{Column, Table, batch, in_waves};
use tfmsg_wire::Result;

use crate::dictionary::Dictionary;
use crate::filter::{Filter, Selection};
use crate::model::Trace;
use crate::nesting::Nesting;
use crate::scan::{Decoded, Event, Scratch};
use crate::stat::Found;
use crate::stat_columns::{StatColumns, StatRequest};

/// Consumers pay for each batch, so a batch is several chunks.
const EVENTS_PER_BATCH: usize = 1 << 15;
const BYTES_PER_BATCH: u64 = 8 << 20;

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
    schema: SchemaRef,
    /// The chunks of each batch.
    batches: Vec<Vec<usize>>,
}

impl Trace {
    /// `part` is `(i, n)`: the i-th of n consecutive parts of the rows.
    pub fn events(
        self: &Arc<Self>,
        filter: &Filter,
        stats: &[StatRequest],
        nesting: bool,
        part: Option<(usize, usize)>,
    ) -> Result<Table> {
        let mut selection = self.select(filter)?;
        let stats = self.stat_columns(stats, &EVENT_COLUMNS)?;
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
        let mut chunks = self.chunks_of(&selection.lines);
        if let Some((index, count)) = part {
            let bound = |index: usize| chunks.len() * index.min(count) / count.max(1);
            chunks = chunks[bound(index)..bound(index + 1)].to_vec();
            selection.lines = chunks.iter().map(|chunk| self.chunks[*chunk].line).collect();
            selection.lines.dedup();
        }
        let batches = self.batches_of(chunks, EVENTS_PER_BATCH);
        let nesting = nesting.then(OnceLock::new);
        let query = Arc::new(EventsQuery {
            trace: self.clone(),
            selection,
            stats,
            nesting,
            schema: schema.clone(),
            batches,
        });
        let open = move || {
            if let Some(nesting) = query.nesting.as_ref().filter(|nesting| nesting.get().is_none())
            {
                let _ = nesting.set(Nesting::find(&query.trace, &query.selection.lines)?);
            }
            let query = query.clone();
            Ok(in_waves(query.trace.threads, query.batches.len(), move |scratch, index| {
                query.batch(scratch, index)
            }))
        };
        Ok(Table::new(schema, open).with_notes(notes))
    }

    /// Groups chunks into batches of about `events` events.
    pub(crate) fn batches_of(&self, chunks: Vec<usize>, events: usize) -> Vec<Vec<usize>> {
        let mut batches: Vec<Vec<usize>> = Vec::new();
        let (mut rows, mut size_bytes) = (0, 0);
        for index in chunks {
            match batches.last_mut() {
                Some(last) if rows < events && size_bytes < BYTES_PER_BATCH => last.push(index),
                _ => {
                    batches.push(vec![index]);
                    (rows, size_bytes) = (0, 0);
                }
            }
            let chunk = &self.chunks[index];
            rows += chunk.num_events as usize;
            size_bytes += chunk.bytes.end - chunk.bytes.start;
        }
        batches
    }
}

struct Columns {
    event_id: Vec<i64>,
    host: Vec<i32>,
    plane: Vec<i32>,
    line: Vec<i32>,
    line_id: Vec<i64>,
    name: Nullable<i32>,
    long_name: Nullable<i32>,
    start_ps: Nullable<i64>,
    duration_ps: Vec<i64>,
    occurrences: Vec<i64>,
    stats: Vec<Column>,
    self_ps: Vec<i64>,
    depth: Vec<i64>,
}

impl EventsQuery {
    fn batch(&self, scratch: &mut Scratch, index: usize) -> Result<RecordBatch> {
        let chunks = &self.batches[index];
        let all_rows =
            chunks.iter().map(|chunk| self.trace.chunks[*chunk].num_events as usize).sum();
        let rows = if self.selection.takes_whole_lines() { all_rows } else { 0 };
        let mut columns = Columns {
            event_id: Vec::with_capacity(rows),
            host: Vec::with_capacity(rows),
            plane: Vec::with_capacity(rows),
            line: Vec::with_capacity(rows),
            line_id: Vec::with_capacity(rows),
            name: Nullable::with_capacity(rows),
            long_name: Nullable::with_capacity(rows),
            start_ps: Nullable::with_capacity(rows),
            duration_ps: Vec::with_capacity(rows),
            occurrences: Vec::with_capacity(rows),
            stats: self
                .stats
                .columns
                .iter()
                .map(|stat| Column::new(stat.column_type, rows))
                .collect(),
            self_ps: Vec::new(),
            depth: Vec::new(),
        };
        for chunk in chunks {
            self.add(&self.trace.decode(*chunk, scratch)?, &mut columns)?;
        }
        self.trace.check_unchanged()?;
        let names = &self.trace.names;
        let numbers = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
        let rows = columns.event_id.len();
        let mut arrays = vec![
            numbers(columns.event_id),
            names.hosts.array(Int32Array::from(columns.host)),
            names.planes.array(Int32Array::from(columns.plane)),
            names.lines.array(Int32Array::from(columns.line)),
            numbers(columns.line_id),
            names.events.array(columns.name.finish()),
            names.long_names.array(columns.long_name.finish()),
            Arc::new(columns.start_ps.finish::<Int64Type>()),
            numbers(columns.duration_ps),
            numbers(columns.occurrences),
        ];
        arrays.extend(columns.stats.into_iter().map(Column::finish));
        if self.nesting.is_some() {
            arrays.extend([numbers(columns.self_ps), numbers(columns.depth)]);
        }
        batch(&self.schema, rows, arrays)
    }

    /// Fills one column at a time, in loops that are short enough to be tight.
    fn add(&self, chunk: &Decoded, columns: &mut Columns) -> Result<()> {
        let mut rows: Vec<_> = (0..chunk.events.len()).collect();
        if !self.selection.takes_whole_lines() {
            rows.retain(|row| self.selection.keeps(chunk, &chunk.events[*row]));
        }
        let events = || rows.iter().map(|row| &chunk.events[*row]);
        columns.event_id.extend(rows.iter().map(|row| chunk.event_id(*row)));
        columns.name.extend(events().map(|event| chunk.kind(event).name.map(|id| id as i32)));
        columns
            .long_name
            .extend(events().map(|event| chunk.kind(event).long_name.map(|id| id as i32)));
        columns.start_ps.extend(events().map(Event::start_ps));
        columns.duration_ps.extend(events().map(|event| event.duration_ps));
        columns.occurrences.extend(events().map(Event::occurrences));
        let len = columns.event_id.len();
        columns.host.resize(len, chunk.plane.host as i32);
        columns.plane.resize(len, chunk.plane.name as i32);
        columns.line.resize(len, chunk.line.name as i32);
        columns.line_id.resize(len, chunk.line.header.id);
        if let Some(nested) =
            self.nesting.as_ref().and_then(OnceLock::get).map(|nesting| nesting.of(chunk))
        {
            columns.self_ps.extend(rows.iter().map(|row| nested[*row].0));
            columns.depth.extend(rows.iter().map(|row| i64::from(nested[*row].1)));
        }
        if let width @ 1.. = self.stats.wanted.len {
            let mut found = vec![Found::default(); rows.len() * width];
            for (row, slots) in rows.iter().zip(found.chunks_exact_mut(width)) {
                chunk.pick_stats(*row, &self.stats.wanted, slots)?;
            }
            for (index, (stat, column)) in
                self.stats.columns.iter().zip(&mut columns.stats).enumerate()
            {
                stat.extend(
                    column,
                    chunk,
                    rows.iter().copied().zip(found.chunks_exact(width).map(|slots| slots[index])),
                )?;
            }
        }
        Ok(())
    }
}

/// Numbers with nulls, for columns that are mostly all null or not null at all.
struct Nullable<T> {
    values: Vec<T>,
    nulls: NullBufferBuilder,
}

impl<T: ArrowNativeType> Nullable<T> {
    fn with_capacity(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), nulls: NullBufferBuilder::new(rows) }
    }

    #[inline]
    fn extend(&mut self, items: impl ExactSizeIterator<Item = Option<T>> + Clone) {
        self.values.extend(items.clone().map(Option::unwrap_or_default));
        match items.clone().filter(Option::is_none).count() {
            0 => self.nulls.append_n_non_nulls(items.len()),
            nulls if nulls == items.len() => self.nulls.append_n_nulls(nulls),
            _ => items.for_each(|item| self.nulls.append(item.is_some())),
        }
    }

    fn finish<A: ArrowPrimitiveType<Native = T>>(mut self) -> PrimitiveArray<A> {
        PrimitiveArray::new(self.values.into(), self.nulls.finish())
    }
}
