//! Spreads a row's slices over lanes in each of which they nest. Of two slices that partly overlap
//! on one track, Perfetto drops one or swaps their ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tfmsg_wire::interrupt;

/// Roughly what a lane takes, here and in the writer.
const LANE_BYTES: usize = 512;
/// Perfetto drops slices that nest deeper than it can count.
const MOST_DEPTH: usize = 250;

#[derive(Default)]
struct Lane {
    /// The ends of the open slices, outermost first.
    open: Vec<i64>,
    /// The last time at which a slice began or ended.
    now_ns: i64,
}

impl Lane {
    #[inline]
    fn close_until(&mut self, time_ns: i64, mut on_end: impl FnMut(i64)) {
        while let Some(end_ns) = self.open.pop_if(|end_ns| *end_ns <= time_ns) {
            self.now_ns = end_ns;
            on_end(end_ns);
        }
    }

    #[inline]
    fn takes(&self, start_ns: i64, end_ns: i64) -> bool {
        start_ns >= self.now_ns
            && self.open.len() < MOST_DEPTH
            && self.open.last().is_none_or(|outer| end_ns <= *outer)
    }
}

pub struct Lanes {
    all: Vec<Lane>,
    /// Each lane but the first, by the time from which it is free.
    spare: BinaryHeap<Reverse<(i64, usize)>>,
    last_spare: usize,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { all: vec![Lane::default()], spare: BinaryHeap::new(), last_spare: 0 }
    }
}

impl Lanes {
    /// Gives the slice's lane: 0 where it can, and a new one by the next number. First `on_end` gets
    /// the lane and time of slices that have ended. A slice with no duration never does.
    ///
    /// Time never runs back within a lane, in whatever order slices come.
    #[inline]
    pub fn place(
        &mut self,
        start_ns: i64,
        end_ns: i64,
        mut on_end: impl FnMut(usize, i64),
    ) -> usize {
        self.all[0].close_until(start_ns, |time_ns| on_end(0, time_ns));
        let fits = self.all[0].takes(start_ns, end_ns);
        let index = if fits { 0 } else { self.spare_lane(start_ns, end_ns, &mut on_end) };
        let lane = &mut self.all[index];
        lane.now_ns = start_ns;
        if end_ns > start_ns {
            lane.open.push(end_ns);
        }
        index
    }

    /// Looks at two lanes only, so that time stays linear however many slices overlap.
    fn spare_lane(
        &mut self,
        start_ns: i64,
        end_ns: i64,
        on_end: &mut dyn FnMut(usize, i64),
    ) -> usize {
        let (last, lane) = (self.last_spare, &mut self.all[self.last_spare]);
        lane.close_until(start_ns, |time_ns| on_end(last, time_ns));
        if !lane.open.is_empty() && lane.takes(start_ns, end_ns) {
            return last;
        }
        let index = match self.spare.peek() {
            Some(&Reverse((free_ns, index))) if free_ns <= start_ns => {
                self.spare.pop();
                self.all[index].close_until(start_ns, |time_ns| on_end(index, time_ns));
                index
            }
            _ => {
                if self.all.len().is_power_of_two() {
                    interrupt::checkpoint(self.all.len() * LANE_BYTES);
                }
                self.all.push(Lane::default());
                self.all.len() - 1
            }
        };
        self.spare.push(Reverse((end_ns, index)));
        self.last_spare = index;
        index
    }

    /// Ends every slice that is still open.
    pub fn finish(self, mut on_end: impl FnMut(usize, i64)) {
        for (index, mut lane) in self.all.into_iter().enumerate() {
            lane.close_until(i64::MAX, |time_ns| on_end(index, time_ns));
        }
    }
}
