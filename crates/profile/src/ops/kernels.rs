//! A GPU's kernels, summed by op and by how they were launched.

use std::sync::Arc;

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_trace::{Decoded, Picker, Tally, named_stats};
use tfmsg_wire::{Result, interrupt};

use super::Op;
use super::reader::{OpKeys, OpReader, Reading};
use crate::profile::Role;
use crate::query::Query;

/// Roughly what a sum takes, from here to its row.
const SUM_BYTES: usize = 1024;

named_stats! { struct LaunchStats { kernel_details } }

/// By the op's number, and then by `kernel_details`.
type Sums = HashMap<u32, HashMap<EcoString, Tally>>;

impl Query<'_> {
    /// Each with its `kernel_details`, in no set order, and some more than once. Here `name`
    /// matches the kernel's name, and `step` the step that launched it.
    pub fn kernel_sums(&self) -> Result<Vec<(Arc<Op>, EcoString, Tally)>> {
        let (profile, trace, step) = (self.profile, &self.profile.trace, self.filter.step);
        let selection = trace.select(&self.filter.events)?;
        self.note(selection.notes.clone());
        let (mut placer, mut numbers) = (None, &[][..]);
        if let Some(number) = step {
            self.note(profile.marks()?.note_if_absent(number));
            (placer, numbers) = (Some(profile.placer()?), &profile.marks()?.numbers[..]);
        }
        let reader = OpReader::new(profile, placer, OpKeys::default());
        let picker = Picker::<LaunchStats>::new(trace);
        let work = |(reading, sums): &mut (Reading, Sums), chunk: Decoded| {
            reader.read(reading, &chunk)?;
            let picks = picker.on(&chunk);
            // Each event of a stream is an op.
            for (row, (event, span)) in chunk.events.iter().zip(&reading.spans).enumerate() {
                let is_chosen = selection.keeps(&chunk, event)
                    && step == span.placed.step.map(|at| numbers[at as usize]);
                let stat = picks.at(row)?.kernel_details;
                if !is_chosen || event.duration_ps <= 0 || stat.is_absent() {
                    continue;
                }
                let details = chunk.value(row, stat).text().unwrap_or_default();
                let mut tally = Tally::of(event.occurrences(), event.duration_ps, 0);
                if tally.count > 1 {
                    tally.min_ps = i64::MIN; // A stored sum does not tell its range.
                }
                let launches = sums.entry(span.op).or_default();
                match launches.get_mut(details) {
                    Some(sum) => sum.absorb(tally),
                    None => {
                        interrupt::checkpoint(SUM_BYTES + details.len());
                        launches.insert(details.into(), tally);
                    }
                }
            }
            Ok(())
        };
        let mut lines = profile.lines_with(&[Role::GpuStream]);
        lines.retain(|line| selection.lines.binary_search(line).is_ok());
        let states = trace.scan(&lines, Default::default, work, |_, ()| Ok(()))?;
        let keys = reader.into_keys();
        let ops = keys.iter().map(|key| profile.attribute(key).map(Arc::new));
        let ops = ops.collect::<Result<Vec<_>>>()?;
        let mut all = Vec::new();
        for (op, launches) in states.into_iter().flat_map(|(_, sums)| sums) {
            let op = &ops[op as usize];
            all.extend(launches.into_iter().map(|(details, tally)| (op.clone(), details, tally)));
        }
        Ok(all)
    }
}
