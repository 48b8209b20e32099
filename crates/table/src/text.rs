//! Writes a table as CSV, JSON Lines or a JSON list.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use base64::Engine;
use tfmsg_messages::{Milestone, json, push_double};
use tfmsg_wire::{Result, parallel};

use crate::{Cell, Table, Value, value_at};

const ROWS_PER_JOB: usize = 4096;
/// How much of one job's text may be names, which a batch holds once and each row spells out.
const NAME_BYTES_PER_JOB: usize = 16 << 20;
/// A control character in JSON.
const LONGEST_ESCAPE: usize = 6;

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
pub enum TextFormat {
    #[strum(serialize = "csv")]
    Csv,
    #[strum(serialize = "jsonl")]
    JsonLines,
    #[strum(serialize = "json")]
    JsonList,
}

pub fn write_text(table: &Table, format: TextFormat, out: &mut dyn Write) -> Result<()> {
    let quote = if format == TextFormat::Csv { push_csv_text } else { json::push_string };
    let names = table.schema.fields().iter().map(|field| {
        let mut name = String::new();
        quote(&mut name, field.name());
        name
    });
    let names: Vec<_> = names.collect();
    match format {
        TextFormat::Csv => writeln!(out, "{}", names.join(","))?,
        TextFormat::JsonList => out.write_all(b"[")?,
        TextFormat::JsonLines => {}
    }
    let mut is_first = true;
    // Roughly what a row takes apart from its text, bytes and lists.
    let row_bytes: usize = names.iter().map(|name| name.len() + 32).sum();
    for batch in table.batches() {
        let batch = batch?;
        let name_bytes: usize = batch.columns().iter().map(|column| longest_name(column)).sum();
        let rows = (NAME_BYTES_PER_JOB / (row_bytes + name_bytes + 1)).clamp(1, ROWS_PER_JOB);
        let render = |(): &mut (), job: usize| {
            let (mut text, mut milestone) = (String::new(), Milestone::FIRST);
            for row in job * rows..batch.num_rows().min((job + 1) * rows) {
                milestone.approach(&mut text, row_bytes);
                push_row(&mut text, &mut milestone, format, &names, &batch, row);
            }
            Ok(text)
        };
        let jobs = batch.num_rows().div_ceil(rows);
        let write = |_, text: String| {
            let first_comma = std::mem::take(&mut is_first) && format == TextFormat::JsonList;
            Ok(out.write_all(&text.as_bytes()[usize::from(first_comma)..])?)
        };
        parallel::in_order(parallel::all_cores(), jobs, || (), render, write)?;
    }
    if format == TextFormat::JsonList {
        out.write_all(if is_first { b"]\n" } else { b"\n]\n" })?;
    }
    Ok(())
}

fn longest_name(column: &dyn Array) -> usize {
    let Some(dictionary) = column.as_any_dictionary_opt() else { return 0 };
    dictionary.values().as_string::<i32>().offsets().lengths().max().unwrap_or(0)
}

/// The most that a cell takes as text, beyond a few bytes.
#[inline]
fn room_for(cell: &Cell) -> usize {
    match cell {
        Cell::Text(text) => room_for_text(text),
        Cell::Bytes(bytes) => bytes.len() / 3 * 4,
        _ => 0,
    }
}

#[inline]
fn room_for_text(text: &str) -> usize {
    if text.len() < 1 << 16 {
        return LONGEST_ESCAPE * text.len();
    }
    let may_grow = |byte: &u8| !matches!(byte, b' '..=b'~') || matches!(byte, b'"' | b'\\');
    text.len() + (LONGEST_ESCAPE - 1) * text.bytes().filter(may_grow).count()
}

fn push_row(
    out: &mut String,
    milestone: &mut Milestone,
    format: TextFormat,
    names: &[String],
    batch: &RecordBatch,
    row: usize,
) {
    let (open, close) = match format {
        TextFormat::Csv => ("", "\n"),
        TextFormat::JsonLines => ("{", "}\n"),
        TextFormat::JsonList => (",\n{", "}"),
    };
    out.push_str(open);
    for (index, (name, column)) in names.iter().zip(batch.columns()).enumerate() {
        if index > 0 {
            out.push(',');
        }
        if format == TextFormat::Csv {
            push_csv(out, milestone, value_at(column, row));
        } else {
            out.extend([name, ":"]);
            push_json(out, milestone, value_at(column, row));
        }
    }
    out.push_str(close);
}

impl Cell<'_> {
    /// Bytes are base64. JSON has no NaN or infinity, so those are strings, as in protobuf's JSON.
    pub fn push_json(&self, out: &mut String) {
        match self {
            Cell::Null => out.push_str("null"),
            Cell::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Cell::Int(value) => out.push_str(itoa::Buffer::new().format(*value)),
            Cell::Uint(value) => out.push_str(itoa::Buffer::new().format(*value)),
            Cell::Float(value) if value.is_finite() => push_double(out, *value),
            Cell::Float(value) => json::push_string(out, json::non_finite(*value)),
            Cell::Text(text) => json::push_string(out, text),
            Cell::Bytes(bytes) => {
                out.push('"');
                base64::engine::general_purpose::STANDARD.encode_string(bytes, out);
                out.push('"');
            }
        }
    }
}

fn push_json(out: &mut String, milestone: &mut Milestone, value: Value) {
    match value {
        Value::Cell(cell) => {
            milestone.approach(out, room_for(&cell));
            cell.push_json(out);
        }
        Value::List(items, rows) => {
            milestone.approach(out, 0);
            out.push('[');
            for row in rows.clone() {
                out.push_str(if row > rows.start { "," } else { "" });
                push_json(out, milestone, value_at(items, row));
            }
            out.push(']');
        }
    }
}

fn push_csv(out: &mut String, milestone: &mut Milestone, value: Value) {
    let Value::Cell(cell) = value else {
        let (mut list, mut own) = (String::new(), Milestone::FIRST);
        push_json(&mut list, &mut own, value);
        milestone.approach(out, room_for_text(&list));
        return push_csv_text(out, &list);
    };
    milestone.approach(out, room_for(&cell));
    match &cell {
        Cell::Null => {}
        Cell::Float(value) => push_double(out, *value),
        Cell::Bool(_) | Cell::Int(_) | Cell::Uint(_) => cell.push_json(out),
        Cell::Text(text) => push_csv_text(out, text),
        Cell::Bytes(bytes) if bytes.is_empty() => out.push_str("\"\""),
        // It can start with a plus, but has no brackets or bars with which to call anything.
        Cell::Bytes(bytes) => base64::engine::general_purpose::STANDARD.encode_string(bytes, out),
    }
}

/// Whether a spreadsheet would run the text. A signed number is only a number.
fn is_formula(text: &str) -> bool {
    let bare = text.trim_start();
    text.starts_with(['\t', '\r'])
        || bare.starts_with(['=', '+', '-', '@']) && bare.trim_end().parse::<f64>().is_err()
}

/// A formula gets an apostrophe in front. CSV is often printed, so control characters other than
/// line breaks and tabs are spelled out.
fn push_csv_text(out: &mut String, text: &str) {
    let is_formula = is_formula(text);
    let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b',' | b';');
    if !is_formula && !text.is_empty() && text.bytes().all(is_plain) {
        return out.push_str(text);
    }
    out.push_str(if is_formula { "\"'" } else { "\"" });
    for character in text.chars() {
        match character {
            '"' => out.push_str("\"\""),
            '\n' | '\r' | '\t' => out.push(character),
            _ if character.is_control() => out.push_str(&format!("\\x{:02x}", character as u32)),
            _ => out.push(character),
        }
    }
    out.push('"');
}
