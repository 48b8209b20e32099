//! Chooses events by host, plane, line, name and time.

use tfmsg_wire::{Error, Result, spelling};
use wildmatch::WildMatch;

use crate::dictionary::{Dictionary, NameId};
use crate::event::Event;
use crate::model::Trace;
use crate::scan::Decoded;

/// Each list holds globs, of which one must match. `None` lets everything through.
#[derive(Clone, Default)]
pub struct Filter {
    pub host: Option<Vec<String>>,
    pub plane: Option<Vec<String>>,
    pub line: Option<Vec<String>>,
    pub name: Option<Vec<String>>,
    pub start_ps: Option<i64>,
    pub end_ps: Option<i64>,
    /// Only these stretches of the time between them.
    pub stretches: Option<Vec<(i64, i64)>>,
}

/// A filter applied to one trace.
#[derive(Clone)]
pub struct Selection {
    /// The planes of the chosen hosts, and those of them that are chosen too.
    pub on_hosts: Vec<usize>,
    pub planes: Vec<usize>,
    pub lines: Vec<usize>,
    /// By the id of an event's name.
    pub names: Option<Vec<bool>>,
    /// From the first up to, and without, the second.
    pub window: Option<(i64, i64)>,
    /// Where the window has gaps: its parts, in order and apart.
    stretches: Vec<(i64, i64)>,
    /// One for each filter that matches nothing.
    pub notes: Vec<String>,
}

pub fn matcher(globs: &[String]) -> impl Fn(&str) -> bool + use<> {
    let globs: Vec<_> = globs.iter().map(|glob| WildMatch::new(glob)).collect();
    move |name| globs.iter().any(|glob| glob.matches(name))
}

fn matching(globs: &Option<Vec<String>>, names: &Dictionary) -> Option<Vec<bool>> {
    globs.as_ref().map(|globs| names.names().map(matcher(globs)).collect())
}

fn allows(matches: &Option<Vec<bool>>, id: u32) -> bool {
    matches.as_ref().is_none_or(|matches| matches[id as usize])
}

/// Says that no `what` matches `globs`, and what `names` there are, the nearest first.
pub fn unmatched<'a>(
    what: &str,
    globs: &[String],
    names: impl IntoIterator<Item = &'a str>,
) -> String {
    let names: Vec<_> = names.into_iter().collect();
    let near =
        globs.iter().flat_map(|glob| spelling::near(glob.trim_matches('*'), names.iter().copied()));
    let listing =
        spelling::listing(near.collect::<Vec<_>>().into_iter().chain(names.iter().copied()));
    format!(
        "no {what} matches {}; there are {listing}",
        spelling::listing(globs.iter().map(String::as_str))
    )
}

impl Trace {
    pub fn select(&self, filter: &Filter) -> Result<Selection> {
        let names = &self.names;
        let (hosts, plane_names) =
            (matching(&filter.host, &names.hosts), matching(&filter.plane, &names.planes));
        let line_names = matching(&filter.line, &names.lines);
        let on_hosts: Vec<_> =
            (0..self.planes.len()).filter(|i| allows(&hosts, self.planes[*i].host)).collect();
        let planes: Vec<_> = on_hosts
            .iter()
            .copied()
            .filter(|i| allows(&plane_names, self.planes[*i].name))
            .collect();
        let in_planes = || planes.iter().flat_map(|plane| self.planes[*plane].lines.clone());
        let lines: Vec<_> =
            in_planes().filter(|line| allows(&line_names, self.lines[*line].name)).collect();
        let event_names = matching(&filter.name, &names.events);
        let named = || {
            planes.iter().flat_map(|plane| &self.planes[*plane].kinds).filter_map(|kind| kind.name)
        };
        let note = match filter {
            Filter { host: Some(globs), .. } if on_hosts.is_empty() => {
                Some(unmatched("host", globs, names.hosts.names()))
            }
            Filter { plane: Some(globs), .. } if planes.is_empty() => Some(unmatched(
                "plane",
                globs,
                on_hosts.iter().map(|i| names.planes.name(self.planes[*i].name)),
            )),
            Filter { line: Some(globs), .. } if lines.is_empty() => Some(unmatched(
                "line",
                globs,
                in_planes().map(|i| names.lines.name(self.lines[i].name)),
            )),
            Filter { name: Some(globs), .. } if !named().any(|id| allows(&event_names, id)) => {
                Some(unmatched("event name", globs, named().map(|id| names.events.name(id))))
            }
            _ => None,
        };
        let window = (filter.start_ps.is_some() || filter.end_ps.is_some())
            .then(|| (filter.start_ps.unwrap_or(i64::MIN), filter.end_ps.unwrap_or(i64::MAX)));
        if let Some((start, end)) = window.filter(|(start, end)| start > end) {
            return Err(Error::usage(format!(
                "the window starts at {start} ps, after its end at {end} ps"
            )));
        }
        let mut selection = Selection {
            stretches: Vec::new(),
            on_hosts,
            planes,
            lines,
            names: event_names,
            window,
            notes: note.into_iter().collect(),
        };
        filter.stretches.iter().for_each(|stretches| selection.narrow_to(stretches.clone()));
        Ok(selection)
    }
}

impl Selection {
    /// Keeps only these stretches of its time.
    pub fn narrow_to(&mut self, mut stretches: Vec<(i64, i64)>) {
        let (from, until) = self.window.unwrap_or((i64::MIN, i64::MAX));
        stretches.iter_mut().for_each(|part| *part = (part.0.max(from), part.1.min(until)));
        stretches.retain(|(start, end)| start <= end);
        stretches.sort_unstable();
        stretches.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        let whole = stretches.first().zip(stretches.last()).map(|(first, last)| (first.0, last.1));
        self.window = whole.or(Some((i64::MIN, i64::MIN)));
        self.stretches = if stretches.len() > 1 { stretches } else { Vec::new() };
    }

    /// Its time, as [`Filter::stretches`] takes it.
    pub fn stretches(&self) -> Option<Vec<(i64, i64)>> {
        let has_gaps = !self.stretches.is_empty();
        self.window.map(|whole| if has_gaps { self.stretches.clone() } else { vec![whole] })
    }

    /// Whether every event of a chosen line is chosen.
    pub fn takes_whole_lines(&self) -> bool {
        self.names.is_none() && self.window.is_none()
    }

    #[inline]
    pub fn keeps(&self, chunk: &Decoded, event: &Event) -> bool {
        self.has_name(chunk.kind(event).name) && self.overlaps(event.start_ps(), event.duration_ps)
    }

    #[inline]
    pub fn has_name(&self, name: Option<NameId>) -> bool {
        self.names.as_ref().is_none_or(|names| name.is_some_and(|id| names[id as usize]))
    }

    /// An instant counts where it lies in the window; an aggregated event has no time, and never does.
    #[inline]
    pub fn overlaps(&self, start_ps: Option<i64>, duration_ps: i64) -> bool {
        let Some(window) = self.window else { return true };
        start_ps.is_some_and(|start| {
            let next = self.stretches.partition_point(|(_, until)| *until <= start);
            let (from, until) = self.stretches.get(next).copied().unwrap_or(window);
            start < until && (start >= from || start + duration_ps > from)
        })
    }
}
