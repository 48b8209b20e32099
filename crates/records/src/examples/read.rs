//! Examples as a table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use foldhash::HashMap;
use tfmsg_table::{Table, batch};
use tfmsg_wire::memory::{self, Allowance};
use tfmsg_wire::{Error, Limits, Result, parallel};

use super::column::{FeatureColumn, FeatureType};
use super::finder::{Finder, Rows};
use super::required::{Key, Search, to_key};
use super::wire::{ExampleKind, ListKind, entries};
use crate::reading::{ReadOptions, Records};
use crate::rounds::BlockBounds;

/// A batch of large records ends here, short of its number of rows, so that memory stays bounded.
const BATCH_BYTES: usize = 64 << 20;
const COUNTED_RECORD_BYTES: usize = 64 << 10;
/// What a column takes for a row that lacks its feature.
const CELL_BYTES: usize = 16;
/// Roughly what a column takes, from its name to its array.
const COLUMN_BYTES: usize = 2048;
/// Put before the name of a feature list that a context feature has too.
const CLASH_PREFIX: &str = "feature_list_";
/// The first of this many parts of a block tells how large its columns will be.
const SAMPLED_SHARE: usize = 16;
/// The rows of a batch of `parse_examples`.
const GIVEN_ROWS: usize = 8192;

struct Layout {
    schema: SchemaRef,
    types: Vec<FeatureType>,
    finder: Finder,
}

/// With no `features`, a first pass over all the input finds them, so that all shards agree.
pub fn read_examples(
    records: Records,
    kind: ExampleKind,
    features: Option<Vec<(String, FeatureType)>>,
    batch_rows: usize,
) -> Result<Table> {
    let features = features.map_or_else(|| find_features(&records, kind), Ok)?;
    let layout = Arc::new(Layout::new(kind, &features)?);
    let schema = layout.schema.clone();
    let (losses, row_bytes) = (records.losses.clone(), CELL_BYTES * features.len());
    let bounds = BlockBounds {
        most_records: batch_rows.min((BATCH_BYTES / row_bytes.max(1)).max(1)),
        most_bytes: BATCH_BYTES,
        result_bytes_per_record: row_bytes,
    };
    let table = |required: Vec<Key>| {
        let (records, layout) = (records.clone(), layout.clone());
        let mut table = Table::new(schema.clone(), move || {
            let (layout, search) = (layout.clone(), Arc::new(Search::new(required.clone())));
            let (ended, files) = (search.clone(), records.inputs.len());
            let batches = records.pass().map_blocks(bounds, move |records, block| {
                let refuse = |error, row| records.refuse(error, block, row);
                let batch = layout.batch(block, block.limits(records.options.limits), refuse)?;
                search.look_in(block, kind, batch.num_rows());
                Ok(batch)
            });
            let fault = std::iter::once_with(move || ended.fault(files).map(Err));
            Ok(Box::new(batches.chain(fault.flatten())))
        });
        table.losses = losses.clone();
        table
    };
    // What a shard or a head lacks, other records may have.
    let required = features
        .into_iter()
        .filter(|(_, feature_type)| !feature_type.is_optional && records.options.shard.is_none())
        .map(|(name, feature_type)| (feature_type.depth == 2, name));
    let mut whole = table(required.collect());
    whole.head = Some(Box::new(table(Vec::new())));
    Ok(whole)
}

/// Some of the records that a caller holds.
struct Given<'a> {
    records: &'a [&'a [u8]],
    first: usize,
}

impl Rows for Given<'_> {
    fn count(&self) -> usize {
        self.records.len()
    }

    fn row(&self, row: usize) -> &[u8] {
        self.records[row]
    }

    fn place_error(&self, error: Error, row: usize) -> Error {
        error.in_record((self.first + row) as u64)
    }
}

/// Parses the records now. A feature that none of them has is a column of nulls.
pub fn parse_examples(
    records: &[&[u8]],
    features: Option<Vec<(String, FeatureType)>>,
    limits: Limits,
) -> Result<Table> {
    let (kind, threads) = (ExampleKind::Example, parallel::all_cores());
    let (mut parts, mut first, mut size_bytes) = (Vec::new(), 0, 0);
    for (record, end) in records.iter().zip(1..) {
        size_bytes += record.len();
        if end - first == GIVEN_ROWS || size_bytes >= BATCH_BYTES || end == records.len() {
            parts.push((
                Given { records: &records[first..end], first },
                limits.for_input(size_bytes as u64),
            ));
            (first, size_bytes) = (end, 0);
        }
    }
    let find = || {
        let findings = parallel::map(threads, &parts, |(part, limits)| {
            kinds_in(part, kind, *limits, |error, row| Err(part.place_error(error, row)))
        });
        features_of(findings?.into_iter().map(Ok))
    };
    let layout = Layout::new(kind, &features.map_or_else(find, Ok)?)?;
    let size_bytes = records.iter().map(|record| record.len()).sum();
    limits
        .budget(size_bytes)
        .holds(layout.types.len().saturating_mul(CELL_BYTES * records.len()))?;
    let batches = parallel::map(threads, &parts, |(part, limits)| {
        layout.batch(part, *limits, |error, row| Err(part.place_error(error, row)))
    })?;
    Ok(Table::new(layout.schema, move || Ok(Box::new(batches.clone().into_iter().map(Ok)))))
}

impl Layout {
    fn new(kind: ExampleKind, features: &[(String, FeatureType)]) -> Result<Self> {
        let (mut fields, mut finder) = (Vec::<Field>::new(), Finder::new(kind));
        for (name, feature_type) in features {
            let is_feature_list = feature_type.depth == 2;
            if is_feature_list && kind == ExampleKind::Example {
                return Err(Error::usage(format!(
                    "feature {name:?}: only a SequenceExample has lists of lists"
                )));
            }
            let is_taken = is_feature_list && finder.columns[0].contains_key(name.as_bytes());
            finder.columns[usize::from(is_feature_list)]
                .insert(name.as_bytes().into(), fields.len());
            let prefix = if is_taken { CLASH_PREFIX } else { "" };
            // Arrow's C interface ends a name at its first NUL.
            let column = format!("{prefix}{}", name.replace('\0', "\\0"));
            fields.push(Field::new(column, feature_type.data_type(), true));
        }
        let types = features.iter().map(|feature| feature.1).collect();
        Ok(Self { schema: Arc::new(Schema::new(fields)), types, finder })
    }

    /// `refuse` is given each bad record's error and row. If it does not fail, the row is left out.
    fn batch(
        &self,
        block: &impl Rows,
        limits: Limits,
        refuse: impl Fn(Error, usize) -> Result<()>,
    ) -> Result<RecordBatch> {
        memory::check_room(self.types.len() * (COLUMN_BYTES + CELL_BYTES * block.count()))?;
        // A block's size bounds what many records make. Only a large one can go far past that.
        let (mut unlimited, sampled) = (Allowance::UNLIMITED, block.count() / SAMPLED_SHARE);
        let column = |feature_type: &FeatureType| FeatureColumn::new(*feature_type, block.count());
        let mut columns: Vec<_> = self.types.iter().map(column).collect();
        let (mut found, mut rows) = (vec![None; columns.len()], 0);
        for row in 0..block.count() {
            if row == sampled && row > 0 {
                let size = |rows: Range<usize>| rows.map(|row| block.row(row).len()).sum::<usize>();
                let times = 1.05 * size(row..block.count()) as f64 / size(0..row).max(1) as f64;
                for column in &mut columns {
                    column
                        .items
                        .expect_more(times.min(2.0 * SAMPLED_SHARE as f64), &mut unlimited)?;
                }
            }
            let record = block.row(row);
            let walked = self.finder.find(record, &mut found);
            let mut push = |allowance: &mut Allowance| {
                let mut cells = columns.iter_mut().zip(&found);
                cells.try_for_each(|(column, entry)| column.push(record, entry.as_ref(), allowance))
            };
            let pushed = walked.and_then(|()| match record.len() < COUNTED_RECORD_BYTES {
                true => push(&mut unlimited),
                false => push(&mut limits.budget(0).open()),
            });
            match pushed {
                Ok(()) => rows += 1,
                Err(error) => {
                    refuse(error, row)?;
                    columns.iter_mut().for_each(|column| column.truncate(rows));
                }
            }
        }
        batch(&self.schema, rows, columns.into_iter().map(FeatureColumn::finish).collect())
    }
}

fn find_features(records: &Records, kind: ExampleKind) -> Result<Vec<(String, FeatureType)>> {
    let whole = Records {
        inputs: records.inputs.clone(),
        options: ReadOptions { shard: None, ..records.options },
        losses: Arc::default(),
    };
    let bounds = BlockBounds {
        most_records: 4096,
        most_bytes: BATCH_BYTES / 16,
        result_bytes_per_record: 0,
    };
    features_of(whole.pass().map_blocks(bounds, |records, block| {
        let refuse = |error, row| records.refuse(error, block, row);
        kinds_in(block, kind, block.limits(records.options.limits), refuse)
    }))
}

/// Each feature has the kind that it first has. The pass that reads it reports a later change.
fn features_of(
    findings: impl Iterator<Item = Result<Vec<Finding>>>,
) -> Result<Vec<(String, FeatureType)>> {
    let mut kinds = BTreeMap::<_, Option<ListKind>>::new();
    for found in findings {
        for (key, list_kind) in found? {
            let known = kinds.entry(key).or_default();
            *known = known.or(list_kind);
        }
        memory::check_room(kinds.len() * COLUMN_BYTES)?;
    }
    let feature = |((is_feature_list, name), kind): Finding| {
        let (kind, depth) = (kind.unwrap_or(ListKind::Bytes), 1 + usize::from(is_feature_list));
        (name, FeatureType { kind, is_text: false, depth, is_optional: true })
    };
    Ok(kinds.into_iter().map(feature).collect())
}

/// A feature and its kind.
type Finding = (Key, Option<ListKind>);

fn kinds_in(
    block: &impl Rows,
    kind: ExampleKind,
    limits: Limits,
    refuse: impl Fn(Error, usize) -> Result<()>,
) -> Result<Vec<Finding>> {
    let (mut kinds, mut news) = (HashMap::<_, Option<ListKind>>::default(), Vec::new());
    let budget = limits.budget(0);
    for row in 0..block.count() {
        let record = block.row(row);
        news.clear();
        let walked = entries(record, kind, |entry| {
            let key = (entry.is_feature_list, entry.name);
            if let Some(Some(_)) = kinds.get(&key) {
                return Ok(());
            }
            let last = entry.list_kind(record)?;
            if news.last() != Some(&(key, last)) {
                budget.holds((kinds.len() + news.len()) * COLUMN_BYTES)?;
                news.push((key, last));
            }
            Ok(())
        });
        match walked {
            Ok(()) => kinds.extend(news.iter().copied()),
            Err(error) => refuse(error, row)?,
        }
    }
    Ok(kinds.into_iter().map(|(key, kind)| (to_key(key), kind)).collect())
}
