//! Finds the spans around a moment.

use std::cmp::Reverse;

use tfmsg_wire::interrupt;

/// Spans that may nest, each with a value.
pub struct Enclosures<T> {
    /// By start, longest first.
    spans: Vec<(i64, i64, T)>,
    parents: Vec<Option<usize>>,
}

impl<T> Enclosures<T> {
    /// Each span is a start, an end and a value.
    pub fn new(mut spans: Vec<(i64, i64, T)>) -> Self {
        interrupt::sort_by(&mut spans, |a, b| (a.0, Reverse(a.1)).cmp(&(b.0, Reverse(b.1))));
        let mut open = Vec::new();
        let parent = |index: usize| {
            while open.pop_if(|top: &mut usize| spans[*top].1 < spans[index].1).is_some() {}
            let parent = open.last().copied();
            open.push(index);
            parent
        };
        let parents = (0..spans.len()).map(parent).collect();
        Self { spans, parents }
    }

    /// The spans that hold all of `start..=end`, innermost first.
    pub fn around(&self, start: i64, end: i64) -> impl Iterator<Item = &(i64, i64, T)> {
        let last = self.spans.partition_point(|span| span.0 <= start).checked_sub(1);
        let chain = std::iter::successors(last, |index| self.parents[*index]);
        chain.map(|index| &self.spans[index]).filter(move |span| span.1 >= end)
    }

    /// Among spans that do not nest, the one that overlaps most of `start..=end`.
    pub fn most_overlapped(&self, start: i64, end: i64) -> Option<&T> {
        let begun =
            &self.spans[..self.spans.partition_point(|span| span.0 < end || span.0 <= start)];
        let touching = begun.iter().rev().take_while(|span| span.1 > start);
        touching
            .max_by_key(|span| span.1.min(end).saturating_sub(span.0.max(start)))
            .map(|span| &span.2)
    }
}
