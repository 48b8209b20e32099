//! Writes a table as CSV, JSON Lines or a JSON list.

use std::io::Write;

use arrow_array::RecordBatch;
use base64::Engine;
use tfmsg_messages::{Milestone, json, push_double};
use tfmsg_wire::{Result, parallel};

use crate::{Cell, Table, cell_at};

const ROWS_PER_JOB: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum TextFormat {
    Csv,
    JsonLines,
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
    for batch in table.batches() {
        let batch = batch?;
        let render = |(): &mut (), job: usize| {
            let (mut text, mut milestone) = (String::new(), Milestone::FIRST);
            for row in job * ROWS_PER_JOB..batch.num_rows().min((job + 1) * ROWS_PER_JOB) {
                milestone.approach(&mut text, 0);
                push_row(&mut text, format, &names, &batch, row);
            }
            Ok(text)
        };
        let jobs = batch.num_rows().div_ceil(ROWS_PER_JOB);
        parallel::in_order(
            parallel::all_cores(),
            jobs,
            || (),
            render,
            |_, text| {
                let first_comma = std::mem::take(&mut is_first) && format == TextFormat::JsonList;
                Ok(out.write_all(&text.as_bytes()[usize::from(first_comma)..])?)
            },
        )?;
    }
    if format == TextFormat::JsonList {
        out.write_all(if is_first { b"]\n" } else { b"\n]\n" })?;
    }
    Ok(())
}

fn push_row(
    out: &mut String,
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
            push_csv(out, &cell_at(column, row));
        } else {
            out.extend([name, ":"]);
            cell_at(column, row).push_json(out);
        }
    }
    out.push_str(close);
}

impl Cell<'_> {
    /// Bytes are base64. JSON has no NaN or infinity, so those are strings, as in protobuf's JSON.
    pub fn push_json(&self, out: &mut String) {
        match self {
            Cell::Null => out.push_str("null"),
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
            Cell::List(cells) => {
                out.push('[');
                for (index, cell) in cells.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    cell.push_json(out);
                }
                out.push(']');
            }
        }
    }
}

fn push_csv(out: &mut String, cell: &Cell) {
    match cell {
        Cell::Null => {}
        Cell::Float(value) => push_double(out, *value),
        Cell::Int(_) | Cell::Uint(_) => cell.push_json(out),
        Cell::Text(text) => push_csv_text(out, text),
        Cell::Bytes(bytes) => {
            push_csv_text(out, &base64::engine::general_purpose::STANDARD.encode(bytes))
        }
        Cell::List(_) => {
            let mut list = String::new();
            cell.push_json(&mut list);
            push_csv_text(out, &list);
        }
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front. CSV is often
/// printed, so control characters other than line breaks and tabs are spelled out.
fn push_csv_text(out: &mut String, text: &str) {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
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
