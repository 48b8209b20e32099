//! Self time and depth.
//!
//! In order of start, longest first, a span's parent is the nearest earlier span that ends no
//! sooner. Each chunk works that out alone. Only its *roots*, which have no parent in the chunk,
//! and the spans still *open* at its end concern its neighbours; a [`Seam`] joins those in order.
//! It also nests what chunks leave to it: the few spans at their ends, where a line is stored a
//! little out of order, or all of them, where it is found to be stored in no order.

use std::cmp::Reverse;

use foldhash::HashMap;
use tfmsg_wire::memory::{self, Budget};
use tfmsg_wire::{Result, interrupt};

use crate::model::Trace;
use crate::scan::Decoded;

#[derive(Clone, Copy)]
pub struct Span {
    pub start_ps: i64,
    pub end_ps: i64,
    /// The duration less the children seen so far.
    own_ps: i64,
    /// Whatever the caller knows the span by.
    pub tag: u32,
    /// Once it is nested, the position of its parent, or one past any position.
    parent: u32,
}

type Order = (i64, Reverse<i64>);

impl Span {
    #[inline]
    pub fn new(start_ps: i64, duration_ps: i64, tag: u32) -> Self {
        Self {
            start_ps,
            end_ps: start_ps + duration_ps,
            own_ps: duration_ps,
            tag,
            parent: u32::MAX,
        }
    }

    #[inline]
    pub fn duration_ps(&self) -> i64 {
        self.end_ps - self.start_ps
    }

    #[inline]
    pub fn self_ps(&self) -> i64 {
        self.own_ps.max(0)
    }

    /// Takes a child's time. A child of negative duration gives none back.
    #[inline]
    fn lose(&mut self, child_ps: i64) {
        // Self time ends at 0, so stopping there changes nothing, and this cannot overflow.
        self.own_ps = self.own_ps.max(0) - child_ps.max(0);
    }

    #[inline]
    fn order(&self) -> Order {
        (self.start_ps, Reverse(self.end_ps))
    }
}

/// What a chunk's neighbours need to know of it.
#[derive(Default)]
pub struct Edge {
    first_and_last: Option<(Order, Order)>,
    /// The end and duration of each root.
    roots: Vec<(i64, i64)>,
    /// Outermost first.
    open: Vec<Span>,
    /// Not nested yet: the spans before and after those that are.
    margins: [Vec<Span>; 2],
}

impl Edge {
    /// The spans that the seam will close.
    pub fn unsettled(&mut self) -> impl Iterator<Item = &mut Span> {
        self.open.iter_mut().chain(self.margins.iter_mut().flatten())
    }
}

/// By insertion while that stays quick, as it does where few spans are out of place.
fn sort(spans: &mut [Span]) {
    let mut moves_left = spans.len();
    for at in 1..spans.len() {
        // Starts nearly always rise, and then the ends need no look.
        if spans[at - 1].start_ps < spans[at].start_ps {
            continue;
        }
        let mut to = at;
        while to > 0 && spans[to - 1].order() > spans[to].order() {
            if moves_left == 0 {
                return interrupt::sort_by(spans, |a, b| a.order().cmp(&b.order()));
            }
            spans.swap(to - 1, to);
            (to, moves_left) = (to - 1, moves_left - 1);
        }
    }
}

/// Sorts and nests `spans`, and calls `close` for each whose children are all among them.
pub fn nest(spans: &mut [Span], close: impl FnMut(&Span)) -> Edge {
    sort(spans);
    nest_sorted(spans, close)
}

/// Gives each span its parent and its self time, and returns the roots.
#[inline(never)]
fn find_parents(spans: &mut [Span]) -> Vec<(i64, i64)> {
    let mut roots = Vec::with_capacity(spans.len().next_power_of_two());
    // The span before is kept in registers, as its end decides the most.
    let (mut last, mut last_end_ps, mut last_parent) = (u32::MAX, i64::MIN, u32::MAX);
    for at in 0..spans.len() {
        let (end_ps, duration_ps) = (spans[at].end_ps, spans[at].own_ps);
        let mut parent = if last_end_ps < end_ps { last_parent } else { last };
        loop {
            match spans.get_mut(parent as usize) {
                Some(outer) if outer.end_ps < end_ps => parent = outer.parent,
                Some(outer) => break outer.lose(duration_ps),
                None => break roots.push((end_ps, duration_ps)),
            }
        }
        spans[at].parent = parent;
        (last, last_end_ps, last_parent) = (at as u32, end_ps, parent);
    }
    roots
}

#[inline(never)]
fn nest_sorted(spans: &mut [Span], mut close: impl FnMut(&Span)) -> Edge {
    let first_and_last = spans.first().map(Span::order).zip(spans.last().map(Span::order));
    let (roots, mut open) = (find_parents(spans), Vec::new());
    // The last span and those around it are still open, and all between them are closed.
    let mut rest = &spans[..];
    while let Some((last, before)) = rest.split_last() {
        open.push(*last);
        let closed;
        (rest, closed) = before.split_at(last.parent.wrapping_add(1) as usize);
        closed.iter().for_each(&mut close);
    }
    open.reverse();
    Edge { first_and_last, roots, open, margins: Default::default() }
}

/// As [`nest`], for more spans than a chunk has.
fn nest_many(spans: &mut [Span], mut close: impl FnMut(&Span)) -> Edge {
    if spans.len() > 1 << 12 {
        interrupt::checkpoint(2 * size_of_val(spans));
    }
    let mut pace = interrupt::Pace::default();
    let paced = |span: &Span| {
        pace.step();
        close(span)
    };
    nest(spans, paced)
}

/// Nests all the spans of a line.
pub fn nest_whole(spans: &mut [Span], mut close: impl FnMut(&Span)) {
    nest_many(spans, &mut close).open.iter().for_each(close);
}

/// Nests the chunks of one pass of [`in_passes`].
pub struct Nester {
    /// Sorted.
    unordered: Vec<usize>,
}

impl Nester {
    /// A TPU's ops are stored by the host's clock, and a few places off by their own.
    pub const MARGIN: usize = 16;

    /// As [`nest`], but leaves to the seam the first and the last `margin` of the chunk's spans.
    pub fn nest(
        &self,
        line: usize,
        spans: &mut Vec<Span>,
        margin: usize,
        close: impl FnMut(&Span),
    ) -> Edge {
        if spans.len() <= 2 * margin || self.unordered.binary_search(&line).is_ok() {
            return Edge { margins: [std::mem::take(spans), Vec::new()], ..Edge::default() };
        }
        sort(spans);
        let (head, rest) = spans.split_at_mut(margin);
        let (body, tail) = rest.split_at_mut(rest.len() - margin);
        Edge { margins: [head.to_vec(), tail.to_vec()], ..nest_sorted(body, close) }
    }
}

/// Runs a scan that nests, and once more if that finds lines stored out of order.
pub fn in_passes<T>(mut pass: impl FnMut(&Nester, &mut Seam) -> Result<T>) -> Result<T> {
    let mut seam = Seam::default();
    let result = pass(&Nester { unordered: Vec::new() }, &mut seam)?;
    if seam.unordered.is_empty() {
        return Ok(result);
    }
    drop(result);
    seam.unordered.sort_unstable();
    pass(&Nester { unordered: seam.unordered }, &mut Seam::default())
}

/// Joins the edges of each line's chunks.
#[derive(Default)]
pub struct Seam {
    line: usize,
    last: Option<Order>,
    open: Vec<Span>,
    /// What the chunks have left to it since the last that nested any.
    waiting: Vec<Span>,
    /// The most spans that it has held at once, which is what the memory limit has counted.
    most_held: usize,
    /// The lines found to be out of order. What was closed on them is wrong.
    unordered: Vec<usize>,
}

impl Seam {
    /// Takes the next chunk's edge. Gives the roots at which their depth changes, with that depth.
    pub fn join(
        &mut self,
        line: usize,
        mut edge: Edge,
        budget: &Budget,
        mut close: impl FnMut(&Span),
    ) -> Result<Vec<(u32, u32)>> {
        if self.line != line {
            self.finish(&mut close);
            self.line = line;
        }
        let [head, tail] = std::mem::take(&mut edge.margins);
        let more = head.len() + edge.open.len() + tail.len();
        let held = self.open.len() + self.waiting.len() + more;
        budget.spend(2 * size_of::<Span>() * held.saturating_sub(self.most_held))?;
        self.most_held = self.most_held.max(held);
        for list in [&self.open, &self.waiting] {
            memory::check_growth(list.len(), list.capacity(), more, size_of::<Span>())?;
        }
        self.waiting.extend(head);
        if edge.first_and_last.is_none() {
            return Ok(Vec::new());
        }
        self.nest_waiting(&mut close);
        self.waiting = tail;
        Ok(self.join_nested(edge, close))
    }

    fn nest_waiting(&mut self, mut close: impl FnMut(&Span)) {
        let edge = nest_many(&mut std::mem::take(&mut self.waiting), &mut close);
        self.join_nested(edge, close);
    }

    fn join_nested(&mut self, edge: Edge, mut close: impl FnMut(&Span)) -> Vec<(u32, u32)> {
        let mut depths = Vec::new();
        let Some((first, last)) = edge.first_and_last else { return depths };
        if self.last.replace(last).is_some_and(|before| before > first)
            && self.unordered.last() != Some(&self.line)
        {
            self.unordered.push(self.line);
        }
        // Each root ends after the one before, so those with one parent lie together.
        let mut done = 0;
        while let Some((end_ps, _)) = edge.roots.get(done) {
            while let Some(span) = self.open.pop_if(|top| top.end_ps < *end_ps) {
                close(&span);
            }
            depths.push((done as u32, self.open.len() as u32));
            let Some(parent) = self.open.last_mut() else { break };
            let rest = &edge.roots[done..];
            let children = &rest[..rest.partition_point(|root| root.0 <= parent.end_ps)];
            parent.lose(children.iter().fold(0, |sum, root| root.1.max(0).saturating_add(sum)));
            done += children.len();
        }
        self.open.extend(edge.open);
        depths
    }

    pub fn finish(&mut self, mut close: impl FnMut(&Span)) {
        self.nest_waiting(&mut close);
        self.last = None;
        self.open.drain(..).for_each(|span| close(&span));
    }
}

/// An event's self time and depth.
pub type Nested = (i64, u32);

/// What a chunk cannot work out alone.
enum Carry {
    Edges {
        root_depths: Vec<(u32, u32)>,
        open_self_ps: Vec<(u32, i64)>,
    },
    /// For each event of a line that is out of order.
    Whole(Vec<Nested>),
}

/// The result of a first pass, after which any chunk can be nested by itself, in any order.
pub struct Nesting {
    carries: HashMap<usize, Carry>,
}

fn spans_of(chunk: &Decoded, first_tag: u32) -> Vec<Span> {
    let tagged = chunk.events.iter().zip(first_tag..);
    tagged
        .filter_map(|(event, tag)| Some(Span::new(event.start_ps()?, event.duration_ps, tag)))
        .collect()
}

/// An aggregated event nests in nothing and holds nothing.
fn unnested(chunk: &Decoded) -> Vec<Nested> {
    chunk.events.iter().map(|event| (event.duration_ps.max(0), 0)).collect()
}

/// Puts in `nested`, by tag, what is known of spans that were just nested. `root_depth` gives the
/// depth of the n-th root.
fn set_down(spans: &[Span], root_depth: impl Fn(usize) -> u32, nested: &mut [Nested]) {
    let mut roots = 0..;
    for span in spans {
        let depth = match spans.get(span.parent as usize) {
            Some(parent) => nested[parent.tag as usize].1 + 1,
            None => roots.next().map_or(0, &root_depth),
        };
        nested[span.tag as usize] = (span.self_ps(), depth);
    }
}

impl Nesting {
    pub fn find(trace: &Trace, lines: &[usize]) -> Result<Self> {
        let long: Vec<_> =
            lines.iter().copied().filter(|line| trace.lines[*line].chunks.len() > 1).collect();
        let (mut seam, mut depths) = (Seam::default(), Vec::new());
        // By an open span's tag: its chunk, its row and its self time.
        let mut opened = Vec::<(usize, u32, i64)>::new();
        let budget = trace.budget();
        let edge = |chunk: Decoded| Ok(nest(&mut spans_of(&chunk, 0), |_| {}));
        let join = |chunk: usize, mut edge: Edge| {
            budget.spend(size_of_val(&edge.open[..]))?;
            for span in edge.unsettled() {
                let row = std::mem::replace(&mut span.tag, opened.len() as u32);
                opened.push((chunk, row, 0));
            }
            let close = |span: &Span| opened[span.tag as usize].2 = span.self_ps();
            depths.push((chunk, seam.join(trace.chunks[chunk].line, edge, &budget, close)?));
            Ok(())
        };
        trace.map_chunks(&long, edge, join)?;
        seam.finish(|span| opened[span.tag as usize].2 = span.self_ps());
        let mut opened = opened.into_iter().peekable();
        let carry = |(chunk, root_depths)| {
            let own = std::iter::from_fn(|| opened.next_if(|span| span.0 == chunk));
            let open_self_ps = own.map(|(_, row, self_ps)| (row, self_ps)).collect();
            (chunk, Carry::Edges { root_depths, open_self_ps })
        };
        let mut nesting = Self { carries: depths.into_iter().map(carry).collect() };
        seam.unordered.iter().try_for_each(|line| nesting.find_whole(trace, *line, &budget))?;
        Ok(nesting)
    }

    fn find_whole(&mut self, trace: &Trace, line: usize, budget: &Budget) -> Result<()> {
        let chunks = trace.lines[line].chunks.clone();
        let numbering = trace.numbering()?;
        let (mut spans, mut nested) = (Vec::new(), Vec::new());
        let gather = |chunk: Decoded| {
            let first_tag = numbering.count(chunks.start..chunk.index) as u32;
            Ok((spans_of(&chunk, first_tag), unnested(&chunk)))
        };
        let keep = |_, (more_spans, more_nested)| {
            budget.extend(&mut spans, more_spans)?;
            budget.extend(&mut nested, more_nested)
        };
        trace.map_chunks(&[line], gather, keep)?;
        nest_many(&mut spans, |_| {});
        set_down(&spans, |_| 0, &mut nested);
        let mut nested = nested.into_iter();
        for chunk in chunks {
            let own = nested.by_ref().take(numbering.count(chunk..chunk + 1) as usize).collect();
            self.carries.insert(chunk, Carry::Whole(own));
        }
        Ok(())
    }

    /// The self time and depth of each event of a chunk.
    pub fn of(&self, chunk: &Decoded) -> Vec<Nested> {
        let (root_depths, open_self_ps): (&[_], &[_]) = match self.carries.get(&chunk.index) {
            Some(Carry::Whole(nested)) => return nested.clone(),
            Some(Carry::Edges { root_depths, open_self_ps }) => (root_depths, open_self_ps),
            None => (&[], &[]),
        };
        let root_depth = |root: usize| {
            let run = root_depths.partition_point(|(first, _)| *first as usize <= root);
            root_depths[..run].last().map_or(0, |(_, depth)| *depth)
        };
        let mut nested = unnested(chunk);
        let mut spans = spans_of(chunk, 0);
        nest(&mut spans, |_| {});
        set_down(&spans, root_depth, &mut nested);
        open_self_ps.iter().for_each(|(row, self_ps)| nested[*row as usize].0 = *self_ps);
        nested
    }
}
