//! The trace index and every query: no answer depends on where the chunks are cut.

use std::sync::Arc;

use tfmsg_profile::{Argument, ExportFormat, Filter, OpSpan, OpenTrace, Profile, table_names};
use tfmsg_storage::Source;
use tfmsg_storage::compression::Compression;
use tfmsg_table::Table;
use tfmsg_trace::{Decoded, Input, OpenOptions, Selection, StatRequest, TopOptions, Trace};
use tfmsg_wire::Result;

use crate::{Rows, rows, wire, with_options};

pub fn seeds() -> Vec<Vec<u8>> {
    let stored = |text: &str| wire("tensorflow.profiler.XSpace", text);
    [include_str!("../seeds/cpu_trace.txtpb"), include_str!("../seeds/device_trace.txtpb")]
        .iter()
        .flat_map(|text| with_options(&[0, 41, 128 + 9], &stored(text)))
        .chain(with_options(&[17], &stored(&long_line())))
        .collect()
}

/// Long enough for its cuts to be guessed, and for its events to be decoded by layout.
fn long_line() -> String {
    let event = |at: u32| {
        let (id, offset_ps) = (1 + at % 2, 200 + 10 * at);
        let stat = format!("stats {{ metadata_id: 1 int64_value: {} }}", at / 8);
        format!("events {{ metadata_id: {id} offset_ps: {offset_ps} duration_ps: 9 {stat} }}")
    };
    let events: String = (0..36).map(event).collect();
    let kind = |id| format!("event_metadata {{ key: {id} value {{ name: 'op{id}' }} }}");
    let names = kind(1) + &kind(2) + "stat_metadata { key: 1 value { name: 'run_id' } }";
    format!("planes {{ name: '/host:CPU' lines {{ name: 'thread' {events} }} {names} }}")
}

/// The low bits of an input's first byte give the size of its chunks.
pub fn chunk_bytes(options: u8) -> u64 {
    8 + u64::from(options & 0x3f)
}

pub fn open(data: &[u8], chunk_bytes: u64, salvage: bool) -> Result<OpenTrace> {
    let source = Source::from_memory(None, data.to_vec());
    let input = Input { source, host: "host".into(), may_be_empty: true };
    let compression = Some(Compression::None);
    let options =
        OpenOptions { threads: 1, salvage, chunk_bytes, compression, ..Default::default() };
    OpenTrace::open(vec![input], options)
}

pub fn top_options(group_by: &[&str]) -> TopOptions {
    let group_by = group_by.iter().map(|column| column.to_string()).collect();
    TopOptions { limit: None, sort: "self_ps".into(), group_by }
}

/// Each is asked of a trace that is just opened, and so has read and proved nothing yet.
fn answers(open: impl Fn() -> Result<OpenTrace>, filter: &Filter) -> Vec<Option<Rows>> {
    type Query<'a> = &'a dyn Fn(&Arc<Trace>, Selection) -> Result<Table>;
    let ask = |query: Query| open()?.ask(|profile| query(&profile.trace, profile.select(filter)?));
    let stats =
        ["hlo_op", "run_id"].map(|name| StatRequest { name: name.into(), column_type: None });
    let top = |group_by: &[&str]| open()?.top(filter, &top_options(group_by));
    let table = |name: &str| open()?.table(name, filter, &Vec::new());
    let tables = [
        top(&["name"]),
        top(&["line", "depth", "hlo_op"]),
        ask(&|trace, chosen| trace.events(chosen, &stats, true, None)),
        ask(&|trace, chosen| trace.stats(chosen)),
        ask(&|trace, chosen| trace.planes(chosen)),
        ask(&|trace, chosen| trace.lines(chosen, true)),
        table("stat_names"),
        table("ops"),
    ];
    tables.into_iter().map(|table| rows(table).ok()).collect()
}

/// These may fail, but must end.
fn analyse(profile: &Arc<Profile>, filter: &Filter) {
    for per_step in [false, true] {
        let arguments = vec![
            ("per_step".into(), Argument::Flag(per_step)),
            ("other".into(), Argument::Profile(profile.clone())),
            ("most".into(), Argument::Whole(4)),
        ];
        table_names().for_each(|name| drop(rows(profile.table(name, filter, &arguments))));
    }
    for plane in 0..profile.trace.planes.len() {
        let mut last = i64::MIN;
        let all = |_: &Decoded, spans: &[OpSpan]| Ok(spans.to_vec());
        let _ = profile.op_spans(plane, &[], OpSpan::order, all, |span| {
            assert!(std::mem::replace(&mut last, span.start_ps) <= span.start_ps);
        });
    }
    let _ = (profile.hlo_modules(), profile.trace.check());
    for format in [ExportFormat::Chrome, ExportFormat::Perfetto] {
        let _ = profile.export(filter, format, &mut std::io::sink());
    }
}

pub fn check(data: &[u8]) -> bool {
    let Some((&options, data)) = data.split_first() else { return false };
    let salvage = options & 0x80 != 0;
    let opener = |chunk_bytes| move || open(data, chunk_bytes, salvage);
    let openers = [chunk_bytes(options), 1 << 20].map(opener);
    let (cut, whole) = match openers.map(|open| open()?.whole()) {
        [Ok(cut), Ok(whole)] => (cut, whole),
        [Err(_), Err(_)] => return false,
        _ if salvage => return false,
        [cut, whole] => panic!("only one opens: {:?} and {:?}", cut.err(), whole.err()),
    };
    let events = tfmsg_trace::Filter::default();
    let filter = match (options & 0x40, options & 1) {
        (0, 0) => Filter::default(),
        (0, _) => {
            let plane = openers[0]().ok().and_then(|one| {
                one.outline().planes.first().map(|first| vec![first.header.name.to_string()])
            });
            Filter { events: tfmsg_trace::Filter { plane, ..events }, step: None }
        }
        _ => {
            Filter { events: tfmsg_trace::Filter { start_ps: Some(150), ..events }, step: Some(1) }
        }
    };
    // A filter goes by a plane's first name, and no writer gives it two.
    let names =
        |trace: &Trace| Vec::from_iter(trace.planes.iter().map(|one| one.header.name.clone()));
    let has_own_names = openers[0]().is_ok_and(|one| names(one.outline()) == names(&whole.trace));
    // Damage in a line's own fields ends the line, and its chunk is the last that is kept.
    if whole.trace.losses.is_empty() && has_own_names {
        // Damage shows only in the planes that are read, and a small file is read whole.
        let may_spare_damage = filter.events.plane.is_some()
            && !whole.trace.check().is_ok_and(|faults| faults.is_empty());
        let [of_some, of_all] = openers.map(|open| answers(open, &filter));
        for (of_some, of_all) in of_some.into_iter().zip(of_all) {
            if of_all.is_some() || !may_spare_damage {
                assert_eq!(of_some, of_all);
            }
        }
    }
    analyse(&cut, &filter);
    let mut exported = Vec::new();
    if cut.export(&Filter::default(), ExportFormat::XSpace, &mut exported).is_ok() {
        let again = open(&exported, 1 << 20, false).and_then(|again| again.whole());
        let count = |profile: &Profile| profile.trace.numbering().map(|all| all.total()).ok();
        assert_eq!(count(&again.expect("an export opens")), count(&cut));
    }
    true
}

#[test]
fn a_filter_may_spare_a_damaged_plane() {
    let plane = |name: &str| {
        format!("planes {{ name: '{name}' lines {{ events {{ offset_ps: 1 duration_ps: 77 }} }} }}")
    };
    let text = plane("/device:TPU:0") + &plane("/host:CPU");
    let mut data = wire("tensorflow.profiler.XSpace", &text);
    // The key of the host's duration gets a wire type that does not exist.
    let key = data.len() - 2;
    data[key] |= 7;
    assert!(check(&[&[1], &data[..]].concat()));
}
