//! `stat_names`: which stats there are, of what type, and how often.

use std::cmp::Reverse;

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_trace::{NameId, StatTypes, StatValue};
use tfmsg_wire::Result;

use crate::query::Query;

const EXAMPLE_CHARS: usize = 200;

row! {
    struct Row {
        stat: Option<EcoString>,
        r#type: EcoString,
        count: i64,
        example: Option<EcoString>,
        on: EcoString,
    }
}

/// One stat, on events or on planes. These are its owners, each with an id in file order.
#[derive(Default)]
struct Seen {
    types: StatTypes,
    count: i64,
    last_owner: Option<i64>,
    /// The first value, with its owner.
    example: Option<(i64, EcoString)>,
}

type Stats = HashMap<Option<NameId>, Seen>;

fn see(stats: &mut Stats, owner: i64, name: Option<NameId>, value: StatValue) {
    let seen = stats.entry(name).or_default();
    seen.types |= StatTypes::of(value);
    seen.count += i64::from(seen.last_owner.replace(owner) != Some(owner));
    if seen.example.is_none() {
        let text = match value {
            StatValue::Missing => return,
            StatValue::Bytes(bytes) => format!("{} bytes", bytes.len()),
            StatValue::Text(text) => text.chars().take(EXAMPLE_CHARS).collect(),
            number => number.as_text().unwrap_or_default(),
        };
        seen.example = Some((owner, text.into()));
    }
}

pub fn table(query: Query) -> Result<Table> {
    let (trace, selection) = (&query.profile.trace, query.selection()?);
    let (mut on_events, mut on_planes) = (Stats::default(), Stats::default());
    let parts = query.profile.fold_events(&selection, Stats::default, |stats, chunk, row| {
        chunk.all_stats(row, |name, value| see(stats, chunk.ordinal(row), name, value))
    })?;
    for (name, part) in parts.into_iter().flatten() {
        let seen = on_events.entry(name).or_default();
        seen.types |= part.types;
        seen.count += part.count;
        seen.example = seen.example.take().into_iter().chain(part.example).min();
    }
    for (index, plane) in selection.planes.iter().map(|index| (*index, &trace.planes[*index])) {
        for stat in plane.header.stats.iter() {
            let value = trace.resolve(plane, StatValue::of(stat));
            see(&mut on_planes, index as i64, plane.stat_ids.get(stat.metadata_id), value);
        }
    }
    let mut rows = Vec::new();
    for (on, stats) in [("event", on_events), ("plane", on_planes)] {
        rows.extend(stats.into_iter().map(|(name, seen)| Row {
            stat: name.map(|id| trace.names.stats.shared(id)),
            r#type: seen.types.narrowest().to_string().into(),
            count: seen.count,
            example: seen.example.map(|(_, text)| text),
            on: on.into(),
        }));
    }
    rows.sort_by_cached_key(|row| (row.on.clone(), Reverse(row.count), row.stat.clone()));
    query.table(rows)
}
