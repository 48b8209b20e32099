//! `tracks`: the longest events of each line, in the stretches of time that are worth drawing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_trace::{Decoded, Extent, NameId, Selection};
use tfmsg_wire::{Result, interrupt};

use crate::profile::Role;
use crate::query::Query;
use crate::steps::Window;

/// Of devices, and again of hosts.
const MOST_LINES: usize = 100;
const SLICES: usize = 500;
const NAME_CHARS: usize = 400;

row! {
    struct Row {
        /// `median` or `slowest` for a step; without steps, `ops` or `whole`.
        view: EcoString,
        step: Option<i64>,
        start_ps: i64,
        end_ps: i64,
        /// How many lines were not read, in all.
        lines_left_out: i64,
        host: EcoString,
        plane: EcoString,
        line: EcoString,
        is_device: bool,
        has_steps: bool,
        num_events: u64,
        /// A digit for each equal slice of the view: 1 where an event starts that is not listed.
        left_out: EcoString,
        names: Vec<EcoString>,
        /// From the start of the view.
        offsets_ps: Vec<i64>,
        durations_ps: Vec<i64>,
    }
}

struct View {
    name: &'static str,
    /// Its number, and the line that marks it where it took longest.
    step: Option<(i64, usize)>,
    span: (i64, i64),
}

impl View {
    /// An instant at either end counts.
    fn shows(&self, start: i64, end: i64) -> bool {
        let (from, until) = self.span;
        (start < until && end > from) || (start == end && (from..=until).contains(&start))
    }

    fn slice(&self, time: i64) -> usize {
        let (from, until) = (self.span.0 as f64, self.span.1 as f64);
        (((time as f64 - from) / (until - from) * SLICES as f64) as usize).min(SLICES - 1)
    }
}

/// Longest first, so that an event is kept only with those around it; then its start, its
/// place in the file and its name.
type Drawn = (Reverse<i64>, i64, i64, Option<NameId>);

/// One line in one view.
struct Track {
    events: Vec<Drawn>,
    /// No event from this one on can be among the longest.
    first_dropped: Option<Drawn>,
    /// By slice.
    starts: Vec<u64>,
}

impl Track {
    fn new() -> Self {
        Self { events: Vec::new(), first_dropped: None, starts: vec![0; SLICES] }
    }

    fn keep_longest(&mut self, most: usize) {
        if self.events.len() > most {
            self.first_dropped = Some(*self.events.select_nth_unstable(most).1);
            self.events.truncate(most);
        }
    }

    fn add(&mut self, event: Drawn, most: usize) {
        if self.first_dropped.is_none_or(|dropped| event < dropped) {
            self.events.push(event);
            if self.events.len() > 2 * most {
                self.keep_longest(most);
            }
        }
    }
}

/// A step is shown where it took longest, and on the planes that ran it at the same time.
fn step_views(windows: &[&Window]) -> Vec<View> {
    let mut steps = BTreeMap::new();
    for window in windows {
        let longest = steps.entry(window.step).or_insert(*window);
        if window.duration_ps() > longest.duration_ps() {
            *longest = *window;
        }
    }
    let mut steps: Vec<_> = steps.into_values().collect();
    interrupt::sort_by(&mut steps, |a, b| a.duration_ps().cmp(&b.duration_ps()));
    let view = |name, own: &Window| {
        let beside = windows.iter().filter(|other| {
            other.step == own.step && other.start_ps < own.end_ps && other.end_ps > own.start_ps
        });
        let span = beside.fold((own.start_ps, own.end_ps), |(start, end), other| {
            (start.min(other.start_ps), end.max(other.end_ps))
        });
        View { name, step: Some((own.number, own.line)), span }
    };
    match steps[..] {
        [] => Vec::new(),
        [only] => vec![view("median", only)],
        [.., last] => vec![view("median", steps[(steps.len() - 1) / 2]), view("slowest", last)],
    }
}

fn views(query: Query, selection: &Selection) -> Result<Vec<View>> {
    let mut views = query.of_steps(|query| Ok(step_views(&super::steps::chosen(query)?)))?;
    if views.is_empty() {
        let mut whole = Extent::default();
        query.profile.trace.extents(selection)?.into_iter().for_each(|line| whole.absorb(line));
        let Some(span) = whole.span else { return Ok(views) };
        let timeline = query.timeline()?;
        let ops = timeline.iter().map(|plane| (plane.whole.start_ps, plane.whole.end_ps));
        let ops = ops.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        // The profiler's own start and stop can take most of a trace.
        let ops =
            ops.filter(|ops| ops.0 < ops.1 && ops.1.abs_diff(ops.0) < span.1.abs_diff(span.0) / 2);
        views.extend(ops.map(|span| View { name: "ops", step: None, span }));
        views.push(View { name: "whole", step: None, span });
    }
    let (from, until) = selection.window.unwrap_or((i64::MIN, i64::MAX));
    for View { span, .. } in &mut views {
        *span = (span.0.max(from), span.1.min(until).max(span.0.max(from)));
    }
    Ok(views)
}

/// The lines to read, and how many others have events. Those where the views' steps took longest go
/// first, and then the threads with most events.
fn lines(query: Query, selection: &Selection, views: &[View]) -> Result<(Vec<usize>, usize)> {
    let (profile, all) = (query.profile, &query.profile.trace.lines);
    let numbering = profile.trace.numbering()?;
    let num_events = |line: usize| numbering.count(all[line].chunks.clone());
    let marks: Vec<_> = views.iter().filter_map(|view| Some(view.step?.1)).collect();
    let lines = selection.lines.iter().copied().filter(|line| all[*line].has_events());
    let (mut threads, mut devices): (Vec<_>, Vec<_>) =
        lines.partition(|line| profile.roles[*line] == Role::Host);
    let is_near = |line: usize| marks.iter().any(|mark| all[*mark].plane == all[line].plane);
    devices.sort_by_key(|line| !is_near(*line));
    threads.sort_by_key(|line| Reverse((marks.contains(line), is_near(*line), num_events(*line))));
    let count = devices.len() + threads.len();
    let mut read: Vec<_> = [devices, threads]
        .into_iter()
        .flat_map(|lines| lines.into_iter().take(MOST_LINES))
        .collect();
    read.sort_unstable();
    let left_out = count - read.len();
    Ok((read, left_out))
}

/// Lists at most `most` events in all, shared evenly among the lines that have more than their share.
pub fn table(query: Query) -> Result<Table> {
    let (profile, trace, selection) = (query.profile, &query.profile.trace, query.selection()?);
    let mut has_steps = vec![false; trace.lines.len()];
    profile.windows()?.iter().for_each(|window| has_steps[window.line] = true);
    let views = views(query, &selection)?;
    let (lines, lines_left_out) = lines(query, &selection, &views)?;
    let most = query.count("most").unwrap_or(0);
    type Tracks = BTreeMap<(usize, usize), Track>;
    let read = |tracks: &mut Tracks, chunk: Decoded| {
        for (at, view) in views.iter().enumerate() {
            let track = tracks.entry((at, chunk.chunk.line)).or_insert_with(Track::new);
            for (row, event) in chunk.events.iter().enumerate() {
                if let Some(start) = event.start_ps()
                    && view.shows(start, start + event.duration_ps)
                    && selection.keeps(&chunk, event)
                {
                    track.starts[view.slice(start)] += 1;
                    let (id, name) = (chunk.ordinal(row), chunk.kind(event).name);
                    track.add((Reverse(event.duration_ps), start, id, name), most);
                }
            }
        }
        Ok(())
    };
    let mut tracks = Tracks::new();
    for (key, part) in trace.scan(&lines, Tracks::new, read, |_, ()| Ok(()))?.into_iter().flatten()
    {
        let track = tracks.entry(key).or_insert_with(Track::new);
        track.starts.iter_mut().zip(part.starts).for_each(|(sum, more)| *sum += more);
        track.events.extend(part.events);
    }
    let mut tracks: Vec<_> = tracks.into_iter().collect();
    tracks.retain(|(_, track)| !track.events.is_empty());
    tracks.sort_by_cached_key(|(_, track)| track.starts.iter().sum::<u64>());
    let (mut room, count) = (most, tracks.len());
    for (done, (_, track)) in tracks.iter_mut().enumerate() {
        track.keep_longest(room / (count - done));
        room -= track.events.len();
    }
    let is_device = |line: usize| profile.roles[line] != Role::Host;
    tracks.sort_by_key(|((view, line), _)| (*view, !is_device(*line), *line));

    let name = |id: NameId| {
        let name = trace.names.events.name(id);
        let cut = name.char_indices().nth(NAME_CHARS).map(|(end, _)| format!("{}…", &name[..end]));
        cut.map_or_else(|| trace.names.events.shared(id), EcoString::from)
    };
    query.table(tracks.into_iter().map(|((view, line), Track { mut events, mut starts, .. })| {
        let (view, plane) = (&views[view], trace.plane_of(&trace.lines[line]));
        let num_events = starts.iter().sum();
        events.sort_unstable_by_key(|&(duration, start, id, _)| (start, duration, id));
        events.iter().for_each(|event| starts[view.slice(event.1)] -= 1);
        let left_out: String =
            starts.iter().map(|left| if *left > 0 { '1' } else { '0' }).collect();
        Row {
            view: view.name.into(),
            step: view.step.map(|(number, _)| number),
            start_ps: view.span.0,
            end_ps: view.span.1,
            lines_left_out: lines_left_out as i64,
            host: trace.names.hosts.shared(plane.host),
            plane: trace.names.planes.shared(plane.name),
            line: trace.names.lines.shared(trace.lines[line].name),
            is_device: is_device(line),
            has_steps: has_steps[line],
            num_events,
            left_out: left_out.trim_end_matches('0').into(),
            names: events.iter().map(|event| event.3.map(name).unwrap_or_default()).collect(),
            offsets_ps: events.iter().map(|event| event.1.saturating_sub(view.span.0)).collect(),
            durations_ps: events.iter().map(|event| event.0.0).collect(),
        }
    }))
}
