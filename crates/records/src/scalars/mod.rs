//! The scalars of TensorBoard's event logs.

mod summary;
mod tensor;

use std::sync::Arc;

use arrow_array::{Float64Array, Int64Array, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use foldhash::HashMap;
use tfmsg_messages::tensorflow::summary::ValueValueOneof;
use tfmsg_messages::tensorflow::{Event, EventWhatOneof};
use tfmsg_messages::{EcoString, binary};
use tfmsg_table::{Column, ColumnType, Table, batch};
use tfmsg_wire::{Error, Limits, Reader, Result};
use wildmatch::WildMatch;

use crate::reading::{Block, Records};
use crate::waves::BlockBounds;
pub use summary::summarize_scalars;

const COLUMNS: [(&str, ColumnType); 5] = [
    ("run", ColumnType::String),
    ("tag", ColumnType::String),
    ("step", ColumnType::Int64),
    ("wall_time", ColumnType::Float64),
    ("value", ColumnType::Float64),
];
const DATA_CLASS_SCALAR: i32 = 1;

struct Point {
    file: usize,
    tag: EcoString,
    step: i64,
    wall_time: f64,
    value: f64,
    evidence: Evidence,
}

/// Why a value may be a scalar. Only a tag's first tensor need say what the tag is.
#[derive(Clone, Copy)]
enum Evidence {
    SimpleValue,
    /// Its metadata says whether the tag is of scalars.
    Declared {
        is_scalar: bool,
        has_value: bool,
    },
    Undeclared,
}

/// `runs` has the run of each input. `tags` are globs, of which one must match.
pub fn read_scalars(records: Records, runs: Vec<String>, tags: Option<Vec<String>>) -> Table {
    let schema = Arc::new(Schema::new(
        COLUMNS.map(|(name, kind)| Field::new(name, kind.data_type(), true)).to_vec(),
    ));
    let (losses, rows) = (records.losses.clone(), Arc::new(Rows { runs, schema: schema.clone() }));
    let mut table = Table::new(schema, move || {
        let globs = tags
            .as_ref()
            .map(|tags| tags.iter().map(|tag| WildMatch::new(tag)).collect::<Vec<_>>());
        let (rows, mut declared) = (rows.clone(), HashMap::default());
        // Whether a tensor is a scalar depends on earlier blocks, but nearly every one is. So
        // the threads make a batch of them all, which is made again only if some turn out not to be.
        let hopeful = rows.clone();
        let bounds =
            BlockBounds { most_records: 1 << 14, most_bytes: 1 << 20, result_bytes_per_record: 0 };
        let blocks = records.pass().map_blocks(bounds, move |records, block| {
            let points = points(records, block, globs.as_deref())?;
            Ok((hopeful.batch(&points)?, points))
        });
        Ok(Box::new(blocks.map(move |block| {
            let (all, mut points) = block?;
            keep_scalars(&mut points, &rows.runs, &mut declared);
            if points.len() == all.num_rows() { Ok(all) } else { rows.batch(&points) }
        })))
    });
    table.losses = losses;
    table
}

fn parse_event(record: &[u8], limits: Limits) -> Result<Event> {
    let mut event = Event::default();
    binary::merge(&mut event, record, limits)?;
    // Any message parses as an Event, but leaves the fields that have other types unknown.
    let first_unknown = Some(event.unknown_fields.bytes())
        .filter(|bytes| !bytes.is_empty())
        .and_then(|bytes| Reader::new(bytes).key().ok());
    match first_unknown.map(|key| key >> 3) {
        Some(number @ ..=5) => {
            Err(Error::decode(format!("not an Event: field {number} has another type")))
        }
        _ => Ok(event),
    }
}

fn points(records: &Records, block: &Block, globs: Option<&[WildMatch]>) -> Result<Vec<Point>> {
    let (mut points, limits) =
        (Vec::with_capacity(block.len()), block.limits(records.options.limits));
    for row in 0..block.len() {
        let event = match parse_event(block.record(row), limits) {
            Ok(event) => event,
            Err(error) => {
                records.refuse(error, block, row)?;
                continue;
            }
        };
        let Some(EventWhatOneof::Summary(summary)) = &event.what else { continue };
        for value in &summary.value {
            let tag = if value.tag.is_empty() { &value.node_name } else { &value.tag };
            if globs.is_some_and(|globs| !globs.iter().any(|glob| glob.matches(tag))) {
                continue;
            }
            let says_scalar = value.metadata.as_ref().and_then(|metadata| {
                let plugin = metadata.plugin_data.as_ref().map_or("", |plugin| &plugin.plugin_name);
                (!plugin.is_empty() || metadata.data_class != 0)
                    .then_some(plugin == "scalars" || metadata.data_class == DATA_CLASS_SCALAR)
            });
            let (number, evidence) = match &value.value {
                Some(ValueValueOneof::SimpleValue(number)) => {
                    (f64::from(*number), Evidence::SimpleValue)
                }
                Some(ValueValueOneof::Tensor(tensor)) => {
                    match (tensor::only_number(tensor), says_scalar) {
                        (number, Some(is_scalar)) => (
                            number.unwrap_or(0.0),
                            Evidence::Declared { is_scalar, has_value: number.is_some() },
                        ),
                        (Some(number), None) => (number, Evidence::Undeclared),
                        (None, None) => continue,
                    }
                }
                _ => continue,
            };
            points.push(Point {
                file: block.file(row),
                tag: tag.clone(),
                step: event.step,
                wall_time: event.wall_time,
                value: number,
                evidence,
            });
        }
    }
    Ok(points)
}

/// `declared` says, by run and tag, whether the tensors are scalars.
fn keep_scalars(
    points: &mut Vec<Point>,
    runs: &[String],
    declared: &mut HashMap<String, HashMap<EcoString, bool>>,
) {
    points.retain(|point| match point.evidence {
        Evidence::SimpleValue => true,
        Evidence::Undeclared => {
            declared.get(&runs[point.file]).and_then(|tags| tags.get(&point.tag)) == Some(&true)
        }
        Evidence::Declared { is_scalar, has_value } => {
            let run = &runs[point.file];
            if declared.get(run).and_then(|tags| tags.get(&point.tag)) != Some(&is_scalar) {
                declared.entry(run.clone()).or_default().insert(point.tag.clone(), is_scalar);
            }
            is_scalar && has_value
        }
    });
}

struct Rows {
    /// By input.
    runs: Vec<String>,
    schema: SchemaRef,
}

impl Rows {
    fn batch(&self, points: &[Point]) -> Result<RecordBatch> {
        let [mut runs, mut tags] = [(); 2].map(|()| Column::new(ColumnType::String, points.len()));
        for point in points {
            runs.push_text(&self.runs[point.file])?;
            tags.push_text(&point.tag)?;
        }
        let floats = |pick: fn(&Point) -> f64| {
            Arc::new(Float64Array::from_iter_values(points.iter().map(pick)))
        };
        let steps = Arc::new(Int64Array::from_iter_values(points.iter().map(|point| point.step)));
        let columns = vec![
            runs.finish(),
            tags.finish(),
            steps,
            floats(|point| point.wall_time),
            floats(|point| point.value),
        ];
        batch(&self.schema, points.len(), columns)
    }
}
