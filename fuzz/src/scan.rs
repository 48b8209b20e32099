//! The trace scan against the message parser: they accept the same input, and read it alike.

use std::collections::BTreeMap;

use tfmsg_messages::binary;
use tfmsg_messages::tensorflow::profiler::XEventDataOneof::{NumOccurrences, OffsetPs};
use tfmsg_messages::tensorflow::profiler::{XEvent, XLine, XPlane, XSpace, XStat, XStatValueOneof};
use tfmsg_table::Cell;
use tfmsg_trace::Filter;
use tfmsg_wire::{ErrorKind, Limits};

pub use crate::trace::seeds;
use crate::trace::{chunk_bytes, open, top_options};
use crate::{Rows, rows};

fn events(space: &XSpace) -> impl Iterator<Item = (&XPlane, &XLine, &XEvent)> {
    let lines = space.planes.iter().flat_map(|p| p.lines.iter().map(move |line| (p, line)));
    lines.flat_map(|(plane, line)| line.events.iter().map(move |event| (plane, line, event)))
}

fn name(plane: &XPlane, event: &XEvent) -> Cell<'static> {
    let metadata = plane.event_metadata.get(&event.metadata_id);
    let shown = metadata.map(|m| if m.display_name.is_empty() { &m.name } else { &m.display_name });
    Cell::from(shown.map(|name| name.as_str())).to_static()
}

fn offset_ps(event: &XEvent) -> Option<i128> {
    match event.data {
        Some(NumOccurrences(_)) => None,
        Some(OffsetPs(offset)) => Some(offset.into()),
        None => Some(0),
    }
}

fn occurrences(event: &XEvent) -> i64 {
    if let Some(NumOccurrences(count)) = event.data { count.max(1) } else { 1 }
}

/// A span's parent is the nearest earlier one, by start and then longest first, that ends no sooner.
fn self_times(line: &XLine) -> Vec<i128> {
    let span = |(row, event)| {
        let start = offset_ps(event)?;
        Some((start, -(start + i128::from(event.duration_ps)), row))
    };
    let mut spans: Vec<_> = line.events.iter().enumerate().filter_map(span).collect();
    spans.sort();
    let mut own: Vec<_> = line.events.iter().map(|event| i128::from(event.duration_ps)).collect();
    for (position, (_, minus_end, row)) in spans.iter().enumerate() {
        if let Some(parent) = spans[..position].iter().rfind(|earlier| earlier.1 <= *minus_end) {
            own[parent.2] -= i128::from(line.events[*row].duration_ps.max(0));
        }
    }
    own.into_iter().map(|time| time.max(0)).collect()
}

/// By name: the count, the total time and the self time.
fn sums(space: &XSpace) -> BTreeMap<Cell<'static>, [i128; 3]> {
    let mut sums = BTreeMap::<_, [i128; 3]>::new();
    for plane in &space.planes {
        for line in &plane.lines {
            for (event, own) in line.events.iter().zip(self_times(line)) {
                let sum = sums.entry(name(plane, event)).or_default();
                let more = [occurrences(event).into(), event.duration_ps.into(), own];
                *sum = std::array::from_fn(|column| sum[column] + more[column]);
            }
        }
    }
    sums
}

fn stat_row(event_id: usize, plane: &XPlane, stat: &XStat) -> Vec<Cell<'static>> {
    let text = |id: i64| Cell::from(plane.stat_metadata.get(&id).map(|stat| stat.name.as_str()));
    let mut row = vec![Cell::Int(event_id as i64), text(stat.metadata_id)];
    row.resize(7, Cell::Null);
    match &stat.value {
        Some(XStatValueOneof::Int64Value(value)) => row[2] = Cell::Int(*value),
        Some(XStatValueOneof::Uint64Value(value)) => row[3] = Cell::Uint(*value),
        Some(XStatValueOneof::DoubleValue(value)) => row[4] = Cell::Float(*value),
        Some(XStatValueOneof::StrValue(value)) => row[5] = value.as_str().into(),
        Some(XStatValueOneof::RefValue(id)) => row[5] = text(*id as i64),
        Some(XStatValueOneof::BytesValue(value)) => row[6] = Cell::Bytes(value[..].into()),
        None => {}
    }
    row.iter().map(Cell::to_static).collect()
}

/// Each event's own stats, then those of its metadata.
fn stat_rows(space: &XSpace) -> Rows {
    let mut rows = Vec::new();
    for (id, (plane, _, event)) in events(space).enumerate() {
        let shared =
            plane.event_metadata.get(&event.metadata_id).into_iter().flat_map(|m| &m.stats);
        rows.extend(event.stats.iter().chain(shared).map(|stat| stat_row(id, plane, stat)));
    }
    rows
}

pub fn check(data: &[u8]) -> bool {
    let Some((&options, data)) = data.split_first() else { return false };
    let mut space = XSpace::default();
    let parsed = binary::merge(&mut space, data, Limits::default());
    let all = Filter::default();
    let scanned = open(data, chunk_bytes(options), false).and_then(|opened| {
        let trace = opened.whole()?.trace.clone();
        Ok((
            rows(trace.events(trace.select(&all)?, &[], false, None))?,
            rows(trace.stats(trace.select(&all)?))?,
            trace,
        ))
    });
    let (found, stats, trace) = match (parsed, scanned) {
        (Ok(()), Ok(scanned)) => scanned,
        (Err(_), Err(_)) => return false,
        (Err(error), Ok(_)) => panic!("only the scan accepts it: {error}"),
        (Ok(()), Err(error)) => {
            let is_overflow = matches!(error.kind(), ErrorKind::Limit);
            // Another kind of file is told by fields that a space or a plane does not have.
            let mut unknown = space
                .planes
                .iter()
                .map(|plane| &plane.unknown_fields)
                .chain([&space.unknown_fields]);
            assert!(is_overflow || unknown.any(|fields| !fields.bytes().is_empty()), "{error}");
            return false;
        }
    };
    assert_eq!(found.len(), events(&space).count());
    let mut line_start = None;
    for (row, (plane, line, event)) in found.iter().zip(events(&space)) {
        let expected = [line.id.into(), name(plane, event)];
        assert_eq!(row[4..6], expected);
        assert_eq!(row[8..], [event.duration_ps.into(), occurrences(event).into()]);
        let start = match (&row[7], offset_ps(event)) {
            (Cell::Int(start), Some(offset)) => i128::from(*start) - offset,
            (Cell::Null, None) => continue,
            other => panic!("the starts differ: {other:?}"),
        };
        let before = line_start.replace((line, start));
        assert!(before.is_none_or(|before| !std::ptr::eq(before.0, line) || before.1 == start));
    }
    assert_eq!(stats, stat_rows(&space));
    let expected = sums(&space);
    let fits = |sum: &i128| i64::try_from(*sum).is_ok();
    let top = |all| rows(trace.top(all, &top_options(&["name"]), &|_, _| Ok(())));
    let Ok(found) = trace.select(&all).and_then(top) else {
        assert!(!expected.values().flatten().all(fits));
        return false;
    };
    assert_eq!(found.len(), expected.len());
    for row in found {
        assert_eq!(row[1..4], expected[&row[0]].map(|sum| Cell::Int(sum.try_into().unwrap())));
    }
    true
}
