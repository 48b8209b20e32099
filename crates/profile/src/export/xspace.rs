//! Writes a smaller or a merged `.xplane.pb`.
//!
//! Events are copied as they are stored. Every plane keeps its own metadata, so their ids stay
//! right. A length precedes its message, so a first pass measures the lines and a second writes.

use std::io::Write;

use foldhash::HashMap;
use indexmap::IndexSet;
use tfmsg_messages::tensorflow::profiler::{
    XLine, XPlane, XSpace, XStat, XStatMetadata, XStatValueOneof,
};
use tfmsg_messages::{EcoString, binary};
use tfmsg_trace::index::{ENVIRONMENT_PLANE, HOST_STAT, LINE_KEY, PLANE_KEY, START_TIME_STAT};
use tfmsg_trace::{Decoded, EVENT_KEY, Plane, Selection, Trace};
use tfmsg_wire::{Result, put_varint};

use crate::programs::METADATA_PLANE;

struct OutputPlane {
    header: XPlane,
    /// Each line's index, and the size of its chosen events.
    lines: Vec<(usize, u64)>,
}

fn prefix(key: u32, size_bytes: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_varint(&mut bytes, key.into());
    put_varint(&mut bytes, size_bytes);
    bytes
}

fn chosen_events(chunk: &Decoded, selection: &Selection) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(chunk.data.len());
    for event in chunk.events.iter().filter(|event| selection.keeps(chunk, event)) {
        bytes.push(EVENT_KEY);
        put_varint(&mut bytes, event.content().len() as u64);
        bytes.extend_from_slice(&chunk.data[event.content()]);
    }
    bytes
}

/// New ids, which start far enough from an overflow whatever the highest is.
fn ids_after(highest: Option<i64>) -> std::ops::RangeFrom<i64> {
    highest.unwrap_or(0).clamp(0, i32::MAX.into()) + 1..
}

/// Gives the name's id.
fn add_stat_name(plane: &mut XPlane, name: &str) -> i64 {
    let highest = plane.stat_metadata.iter().next_back().map(|(id, _)| *id);
    let id = ids_after(highest).find(|id| plane.stat_metadata.get(id).is_none()).unwrap_or(0);
    let stat = XStatMetadata { id, name: name.into(), ..Default::default() };
    plane.stat_metadata.make_mut().insert(id, stat);
    id
}

fn set_stat(plane: &mut XPlane, name: &str, value: XStatValueOneof) {
    let known = plane.stat_metadata.iter().find(|(_, known)| known.name == name).map(|(id, _)| *id);
    let metadata_id = known.unwrap_or_else(|| add_stat_name(plane, name));
    let stat = XStat { metadata_id, value: Some(value), ..Default::default() };
    match plane.stats.iter().position(|known| known.metadata_id == metadata_id) {
        Some(index) => plane.stats.make_mut()[index] = stat,
        None => plane.stats.push(stat),
    }
}

/// XProf looks for programs in the first metadata plane alone, so that one gains the others'.
fn gather_programs(planes: &mut [OutputPlane], notes: &mut Vec<String>) {
    let mut headers = planes
        .iter_mut()
        .map(|plane| &mut plane.header)
        .filter(|header| header.name == METADATA_PLANE);
    let Some(first) = headers.next() else { return };
    let mut ids = HashMap::default();
    first.stat_metadata.iter().rev().for_each(|(id, stat)| _ = ids.insert(stat.name.clone(), *id));
    let mut id_of = |first: &mut XPlane, name: &str| {
        *ids.entry(EcoString::from(name)).or_insert_with(|| add_stat_name(first, name))
    };
    for other in headers {
        for (key, program) in other.event_metadata.iter() {
            if let Some(known) = first.event_metadata.get(key) {
                if known.name != program.name && program.name.ends_with(')') {
                    let (kept, hidden) = (&known.name, &program.name);
                    notes.push(format!(
                        "{kept:?} and {hidden:?} share an id, so XProf will show only the first"
                    ));
                }
            } else {
                let mut program = program.clone();
                let name_of = |id: i64| other.stat_metadata.get(&id).map_or("", |stat| &stat.name);
                for stat in program.stats.make_mut() {
                    stat.metadata_id = id_of(first, name_of(stat.metadata_id));
                    if let Some(XStatValueOneof::RefValue(id)) = &mut stat.value {
                        *id = id_of(first, name_of(*id as i64)) as u64;
                    }
                }
                first.event_metadata.make_mut().insert(*key, program);
            }
        }
    }
}

/// Gives notes for the caller.
pub fn write(trace: &Trace, selection: &Selection, out: &mut dyn Write) -> Result<Vec<String>> {
    let mut sizes = vec![0; trace.lines.len()];
    let measure = |chunk: Decoded| Ok(chosen_events(&chunk, selection).len());
    trace.map_chunks(&selection.lines, measure, |chunk, size| {
        sizes[trace.chunks[chunk].line] += size as u64;
        Ok(())
    })?;
    let mut notes = Vec::new();
    let space = output_space(trace, &selection.on_hosts);
    for OutputPlane { header, lines } in output_planes(trace, selection, &sizes, &mut notes)? {
        let line_heads = lines.iter().map(|(index, events_bytes)| {
            let line = &trace.lines[*index];
            let header = binary::encode(&XLine {
                timestamp_ns: line.start_ps / 1000,
                ..line.header.clone()
            });
            [prefix(LINE_KEY, header.len() as u64 + events_bytes), header.to_vec()].concat()
        });
        let (line_heads, header): (Vec<_>, _) = (line_heads.collect(), binary::encode(&header));
        let lines_bytes: u64 =
            line_heads.iter().zip(&lines).map(|(head, line)| head.len() as u64 + line.1).sum();
        out.write_all(&prefix(PLANE_KEY, header.len() as u64 + lines_bytes))?;
        // With the metadata first, a file that is later cut still has its events' names.
        header.write_to(out)?;
        for (head, (line, _)) in line_heads.iter().zip(lines) {
            out.write_all(head)?;
            let copy = |chunk: Decoded| Ok(chosen_events(&chunk, selection));
            trace.map_chunks(&[line], copy, |_, bytes| Ok(out.write_all(&bytes)?))?;
        }
    }
    binary::encode(&space).write_to(out)?;
    Ok(notes)
}

fn host_name(trace: &Trace, plane: &Plane) -> EcoString {
    trace.names.hosts.name(plane.host).into()
}

/// The space without its planes.
fn output_space(trace: &Trace, planes: &[usize]) -> XSpace {
    let mut space = XSpace::default();
    for segment in &trace.segments {
        space.errors.extend_from_slice(&segment.header.errors);
        space.warnings.extend_from_slice(&segment.header.warnings);
    }
    let hosts = planes.iter().map(|plane| host_name(trace, &trace.planes[*plane]));
    space.hostnames.extend(hosts.collect::<IndexSet<_>>());
    if space.hostnames.is_empty() {
        space.hostnames.extend(trace.hosts().into_iter().map(EcoString::from));
    }
    space
}

/// The chosen planes, and those that hold the programs and the clock of the chosen hosts.
fn output_planes(
    trace: &Trace,
    selection: &Selection,
    sizes: &[u64],
    notes: &mut Vec<String>,
) -> Result<Vec<OutputPlane>> {
    let host = |plane: usize| trace.planes[plane].host;
    let has_many_hosts = selection.on_hosts.windows(2).any(|pair| host(pair[0]) != host(pair[1]));
    let (mut planes, mut ids) = (Vec::new(), HashMap::default());
    let highest_id = trace.planes.iter().map(|plane| plane.header.id).max();
    let mut spare_ids = ids_after(highest_id);
    for index in &selection.on_hosts {
        let plane = &trace.planes[*index];
        if selection.planes.binary_search(index).is_err()
            && ![METADATA_PLANE, ENVIRONMENT_PLANE].contains(&&*plane.header.name)
        {
            continue;
        }
        let mut header = trace.whole_header(plane)?;
        if has_many_hosts {
            set_stat(&mut header, HOST_STAT, XStatValueOneof::StrValue(host_name(trace, plane)));
        }
        // XProf tells devices apart by their planes' ids, and each host counts its own from 0.
        if *ids.entry(header.id).or_insert(plane.segment) != plane.segment {
            header.id = spare_ids.next().unwrap_or(0);
        }
        let is_kept = |line: &usize| {
            selection.lines.binary_search(line).is_ok()
                && (sizes[*line] > 0 || selection.takes_whole_lines())
        };
        planes.push(OutputPlane {
            header,
            lines: plane.lines.clone().filter(is_kept).map(|line| (line, sizes[line])).collect(),
        });
    }
    gather_programs(&mut planes, notes);
    // Every line now counts from the trace's start.
    if let Some(start_time_ns) = trace.start_time_ns {
        if !planes.iter().any(|plane| plane.header.name == ENVIRONMENT_PLANE) {
            let header = XPlane { name: ENVIRONMENT_PLANE.into(), ..Default::default() };
            planes.push(OutputPlane { header, lines: Vec::new() });
        }
        let start = XStatValueOneof::Uint64Value(start_time_ns as u64);
        for plane in planes.iter_mut().filter(|plane| plane.header.name == ENVIRONMENT_PLANE) {
            set_stat(&mut plane.header, START_TIME_STAT, start.clone());
        }
    }
    Ok(planes)
}
