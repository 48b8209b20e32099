//! Finds the spans around a moment.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;
use tfmsg_wire::interrupt;

/// A start, an end and a value.
type Span<T> = (i64, i64, T);

/// Spans that may nest.
pub struct Enclosures<T> {
    /// By start, longest first.
    spans: Vec<Span<T>>,
    ancestors: Vec<Ancestors>,
}

/// A span with no parent is its own.
#[derive(Clone, Copy)]
struct Ancestors {
    parent: usize,
    /// A further one, placed so that a walk up any number of levels takes few steps.
    far: usize,
    depth: usize,
}

impl<T> Enclosures<T> {
    pub fn new(mut spans: Vec<Span<T>>) -> Self {
        interrupt::sort_by(&mut spans, |a, b| (a.0, Reverse(a.1)).cmp(&(b.0, Reverse(b.1))));
        let (mut open, mut ancestors) = (Vec::new(), Vec::<Ancestors>::with_capacity(spans.len()));
        for index in 0..spans.len() {
            while open.pop_if(|top: &mut usize| spans[*top].1 < spans[index].1).is_some() {}
            ancestors.push(match open.last() {
                None => Ancestors { parent: index, far: index, depth: 0 },
                Some(&parent) => {
                    let (near, far) = (ancestors[parent], ancestors[ancestors[parent].far]);
                    let is_even = near.depth - far.depth == far.depth - ancestors[far.far].depth;
                    let far = if is_even { far.far } else { parent };
                    Ancestors { parent, far, depth: near.depth + 1 }
                }
            });
            open.push(index);
        }
        Self { spans, ancestors }
    }

    /// The spans of each key.
    pub fn by_key<K: Eq + Hash>(all: impl IntoIterator<Item = (K, Span<T>)>) -> HashMap<K, Self> {
        let mut groups = HashMap::<_, Vec<_>>::default();
        all.into_iter().for_each(|(key, span)| groups.entry(key).or_default().push(span));
        groups.into_iter().map(|(key, spans)| (key, Self::new(spans))).collect()
    }

    fn parent(&self, index: usize) -> Option<usize> {
        Some(self.ancestors[index].parent).filter(|parent| *parent != index)
    }

    /// The spans that hold all of `start..=end`, innermost first.
    pub fn around(&self, start: i64, end: i64) -> impl Iterator<Item = &Span<T>> {
        let mut inner = self.spans.partition_point(|span| span.0 <= start).checked_sub(1);
        while let Some(index) = inner.filter(|index| self.spans[*index].1 < end) {
            let far = self.ancestors[index].far;
            inner = if far != index && self.spans[far].1 < end {
                Some(far)
            } else {
                self.parent(index)
            };
        }
        std::iter::successors(inner, |index| self.parent(*index)).map(|index| &self.spans[index])
    }

    pub fn innermost(&self, start: i64, end: i64) -> Option<&T> {
        self.around(start, end).next().map(|span| &span.2)
    }

    /// Among spans that do not nest, the one that overlaps most of `start..=end`.
    pub fn most_overlapped(&self, start: i64, end: i64) -> Option<&T> {
        let begun =
            &self.spans[..self.spans.partition_point(|span| span.0 < end || span.0 <= start)];
        let touching = begun.iter().rev().take_while(|span| span.1 > start);
        // None that began earlier than one that holds the whole can overlap more.
        let mut is_held = false;
        touching
            .take_while(|span| !std::mem::replace(&mut is_held, span.0 <= start && span.1 >= end))
            .max_by_key(|span| span.1.min(end).saturating_sub(span.0.max(start)))
            .map(|span| &span.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spans_around_a_moment_are_those_that_hold_it() {
        let spans: Vec<_> = (0..200).map(|depth| (depth, 1000 - 3 * depth, depth)).collect();
        let enclosures = Enclosures::new(spans.clone());
        for at in 0..1100 {
            let holding = spans.iter().rev().filter(|span| span.0 <= at && at <= span.1);
            assert!(enclosures.around(at, at).eq(holding), "at {at}");
        }
    }
}
