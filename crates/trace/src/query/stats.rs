//! `stats`: a row for each stat of each event.

use std::sync::Arc;

use arrow_array::builder::Int32Builder;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tfmsg_table::{Column, ColumnType, Table, batch, in_rounds};
use tfmsg_wire::Result;

use crate::dictionary::Dictionary;
use crate::filter::Selection;
use crate::model::Trace;
use crate::scan::{COPIES_IN_FLIGHT, Scratch};

/// Fewer than for `events`: each event repeats all of its metadata's stats.
const EVENTS_PER_BATCH: usize = 1 << 12;
const ROW_BYTES: usize = 48;
/// In the order of `ColumnType::ALL`.
const VALUE_COLUMNS: [&str; 5] =
    ["int_value", "uint_value", "double_value", "str_value", "bytes_value"];

struct StatsQuery {
    trace: Arc<Trace>,
    selection: Selection,
    schema: SchemaRef,
    batches: Vec<Vec<usize>>,
}

impl Trace {
    pub fn stats(self: &Arc<Self>, selection: Selection) -> Result<Table> {
        let values = VALUE_COLUMNS.into_iter().zip(ColumnType::ALL.map(ColumnType::data_type));
        let keys = [("event_id", DataType::Int64), ("stat", Dictionary::data_type())];
        let fields = keys.into_iter().chain(values).map(|(name, of)| Field::new(name, of, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let chunks = self.chunks_of(&selection.lines);
        let batches = self.batches_of(chunks, EVENTS_PER_BATCH, self.names.stats.len())?;
        let (trace, notes) = (self.clone(), selection.notes.clone());
        let query = Arc::new(StatsQuery { trace, selection, schema: schema.clone(), batches });
        let open = move || {
            let query = query.clone();
            Ok(in_rounds(query.trace.threads, query.batches.len(), move |scratch, index| {
                query.batch(scratch, index)
            }))
        };
        Ok(Table::new(schema, open).with_notes(notes))
    }
}

impl StatsQuery {
    fn batch(&self, scratch: &mut Scratch, index: usize) -> Result<RecordBatch> {
        let (mut event_ids, mut names) = (Vec::new(), Int32Builder::new());
        let mut values = ColumnType::ALL.map(|column_type| Column::new(column_type, 0));
        let numbering = self.trace.numbering()?;
        let mut budget = self.trace.budget();
        let mut allowance = budget.open();
        for chunk in &self.batches[index] {
            let chunk = self.trace.decode(*chunk, scratch)?;
            let mut found = Vec::new();
            for row in (0..chunk.events.len())
                .filter(|row| self.selection.keeps(&chunk, &chunk.events[*row]))
            {
                chunk.all_stats(row, |name, value| found.push((name, value)))?;
                for (name, value) in found.drain(..) {
                    let spent =
                        allowance.spend(COPIES_IN_FLIGHT * (ROW_BYTES + value.size_bytes()));
                    spent.map_err(|error| chunk.locate(error.at(0), row))?;
                    let cell = value.cell();
                    event_ids.push(numbering.event_id(&chunk, row));
                    names.append_option(name.map(|id| id as i32));
                    values.iter_mut().try_for_each(|column| column.push(&cell))?;
                }
            }
        }
        let lines = self.batches[index].iter().map(|chunk| self.trace.chunks[*chunk].line);
        self.trace.check_lines_unchanged(lines)?;
        let rows = event_ids.len();
        let keys: [ArrayRef; 2] =
            [Arc::new(Int64Array::from(event_ids)), self.trace.names.stats.array(names.finish())?];
        batch(&self.schema, rows, keys.into_iter().chain(values.map(Column::finish)).collect())
    }
}
