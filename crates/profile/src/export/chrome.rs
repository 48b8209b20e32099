//! Chrome's trace event JSON, which Perfetto opens. A plane is a process, and each lane of a row a
//! thread.

use std::io::Write;

use tfmsg_messages::Milestone;
use tfmsg_messages::json::push_string;
use tfmsg_trace::{COPIES_IN_FLIGHT, Decoded, Dictionary, StatValue};
use tfmsg_wire::Result;

use super::lanes::Lanes;
use super::rows::{BUFFER_BYTES, Rendered, Row, Rows, Sink, Slice};

/// JavaScript holds integers exactly up to here; larger ones are written as strings.
const LARGEST_EXACT: u128 = 1 << 53;

fn quoted(text: &str) -> String {
    let mut out = String::new();
    push_string(&mut out, text);
    out
}

fn all_quoted(names: &Dictionary) -> Vec<String> {
    names.names().map(quoted).collect()
}

fn push_microseconds(out: &mut String, ns: i64) {
    out.push_str(itoa::Buffer::new().format(ns / 1000));
    if ns % 1000 > 0 {
        out.push('.');
        out.push_str(itoa::Buffer::new().format(1000 + ns % 1000)[1..].trim_end_matches('0'));
    }
}

struct Renderer<'a> {
    rows: &'a Rows<'a>,
    names: Vec<String>,
    long_names: Vec<String>,
    stats: Vec<String>,
}

impl Renderer<'_> {
    /// Each event from its `ts` on. `written` has, for each stat, the event that it was last
    /// written for.
    fn render(&self, chunk: &Decoded, written: &mut [i64]) -> Result<Rendered<String>> {
        let mut out = String::with_capacity(4 * chunk.data.len().min(1 << 20));
        let mut slices = Vec::with_capacity(chunk.events.len());
        let (budget, mut milestone) = (chunk.trace.budget(), Milestone::FIRST);
        for (row, start_ns, end_ns) in self.rows.chosen(chunk) {
            let (event, first) = (&chunk.events[row], out.len());
            let kind = chunk.kind(event);
            let room = budget.holds(COPIES_IN_FLIGHT * out.len());
            room.map_err(|error| chunk.locate(error.at(event.content().start as u64), row))?;
            milestone.approach(&mut out, kind.own_name.len());
            push_microseconds(&mut out, start_ns);
            out.push_str(",\"dur\":");
            push_microseconds(&mut out, end_ns - start_ns);
            out.push_str(",\"name\":");
            out.push_str(kind.name.map_or("\"\"", |id| &self.names[id as usize]));
            let mut separator = ",\"args\":{";
            if let Some(id) = kind.long_name {
                out.extend([
                    std::mem::replace(&mut separator, ","),
                    "\"long_name\":",
                    &self.long_names[id as usize],
                ]);
            }
            let id = chunk.ordinal(row);
            chunk.all_stats(row, |name, value| {
                let Some(name) = name.filter(|name| written[*name as usize] != id) else { return };
                written[name as usize] = id;
                milestone.approach(&mut out, value.size_bytes());
                if !matches!(value, StatValue::Bytes(_) | StatValue::Missing) {
                    out.push_str(std::mem::replace(&mut separator, ","));
                    out.push_str(&self.stats[name as usize]);
                    let is_large =
                        value.integer().is_some_and(|number| number.unsigned_abs() > LARGEST_EXACT);
                    out.push_str(if is_large { ":\"" } else { ":" });
                    value.cell().push_json(&mut out);
                    out.push_str(if is_large { "\"" } else { "" });
                }
            })?;
            out.push_str(if separator == "," { "}}" } else { "}" });
            slices.push(Slice { start_ns, end_ns, content: first..out.len() });
        }
        Ok(Rendered { slices, size_bytes: out.capacity(), content: out })
    }
}

struct Threads<'a> {
    rows: &'a Rows<'a>,
    out: &'a mut dyn Write,
    buffer: String,
    /// 0 before the first row.
    pid: usize,
    /// The row's name, quoted, and its place among the process's rows.
    row: (String, usize),
    lanes: Lanes,
    /// By lane, how its events start.
    openings: Vec<String>,
    last_tid: usize,
}

impl Threads<'_> {
    /// Names and orders a process or a thread.
    fn describe(&mut self, what: &str, ids: &str, name: &str, position: usize) {
        let comma = if self.pid == 0 { "" } else { "," };
        let opening = format!("\n{{\"ph\":\"M\",{ids},\"name\":\"{what}");
        self.buffer.push_str(&format!(
            "{comma}{opening}_name\",\"args\":{{\"name\":{name}}}}},\
             {opening}_sort_index\",\"args\":{{\"sort_index\":{position}}}}}"
        ));
    }

    fn add_lane(&mut self, tid: usize) {
        let (ids, (name, position)) =
            (format!("\"pid\":{},\"tid\":{tid}", self.pid), self.row.clone());
        self.describe("thread", &ids, &name, position);
        self.openings.push(format!(",\n{{\"ph\":\"X\",{ids},\"ts\":"));
    }

    fn flush_past(&mut self, size_bytes: usize) -> Result<()> {
        if self.buffer.len() >= size_bytes {
            self.out.write_all(self.buffer.as_bytes())?;
            self.buffer.clear();
        }
        Ok(())
    }
}

impl Sink<String> for Threads<'_> {
    fn start_row(&mut self, row: &Row) -> Result<()> {
        let (pid, tid) = (row.plane + 1, row.first_line + 1);
        if pid != self.pid {
            let name = quoted(&self.rows.process_name(row.plane));
            self.describe("process", &format!("\"pid\":{pid}"), &name, pid);
        }
        (self.pid, self.row, self.lanes) = (pid, (quoted(&row.name), tid), Lanes::default());
        self.openings.clear();
        self.add_lane(tid);
        self.flush_past(BUFFER_BYTES)
    }

    fn add(&mut self, slices: &[Slice], text: &mut String) -> Result<()> {
        for slice in slices {
            let lane = self.lanes.place(slice.start_ns, slice.end_ns, |_, _| {});
            if lane == self.openings.len() {
                self.last_tid += 1;
                self.add_lane(self.last_tid);
            }
            self.buffer.push_str(&self.openings[lane]);
            match &text[slice.content.clone()] {
                long if long.len() > BUFFER_BYTES => {
                    self.flush_past(0)?;
                    self.out.write_all(long.as_bytes())?;
                }
                event => self.buffer.push_str(event),
            }
            self.flush_past(BUFFER_BYTES)?;
        }
        Ok(())
    }
}

pub fn write(rows: &Rows, out: &mut dyn Write) -> Result<()> {
    let names = &rows.trace.names;
    let renderer = Renderer {
        rows,
        names: all_quoted(&names.events),
        long_names: all_quoted(&names.long_names),
        stats: all_quoted(&names.stats),
    };
    let mut threads = Threads {
        rows,
        out,
        buffer: "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[".into(),
        pid: 0,
        row: Default::default(),
        lanes: Lanes::default(),
        openings: Vec::new(),
        last_tid: rows.trace.lines.len(),
    };
    let init = || vec![-1; names.stats.len()];
    rows.write(init, |written, chunk| renderer.render(chunk, written), &mut threads)?;
    threads.buffer.push_str("\n]}\n");
    threads.flush_past(0)
}
