//! Arrows from a launch to what it ran on a device: a GPU's kernels by `correlation_id`, and a TPU's
//! programs by the link from a producer to its consumer.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use tfmsg_trace::{Decoded, NameId, Picker, named_stats};
use tfmsg_wire::Result;

use crate::Profile;
use crate::export::rows::Rows;
use crate::ops::{Link, link};
use crate::profile::Role;

/// Stands for a link's type where the id is a `correlation_id`.
pub const CORRELATION: u64 = u64::MAX;
/// Roughly what an entry of either map takes.
const ENTRY_BYTES: usize = 64;

named_stats! { struct KernelStats { correlation_id, consumer_type = "_ct", consumer = "_c" } }

/// The launches that have a kernel. Correlation ids count up, so each entry has a bit for 64 of them.
#[derive(Default)]
pub struct Kernels(HashMap<(NameId, Link), u64>);

impl Kernels {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is new.
    fn insert(&mut self, host: NameId, (link_type, id): Link) -> bool {
        let bits = self.0.entry((host, (link_type, id / 64))).or_default();
        std::mem::replace(bits, *bits | 1 << (id % 64)) != *bits
    }

    /// The id of the launch's first flow, if it has a kernel.
    #[inline]
    pub fn flow(&self, host: NameId, (link_type, id): Link) -> Option<u64> {
        let bits = self.0.get(&(host, (link_type, id / 64)))?;
        (bits >> (id % 64) & 1 == 1).then(|| first_flow(host, (link_type, id)))
    }
}

/// Ids are a host's own, and a flow's is the whole trace's.
fn first_flow(host: NameId, link: Link) -> u64 {
    FixedState::default().hash_one((host, link))
}

/// The launches that have several kernels, as a CUDA graph's do. One id would chain the kernels, so
/// each gets its own, counted up from the first.
#[derive(Default)]
pub struct Forks(HashMap<u64, Fork>);

struct Fork {
    unbegun: u64,
    ended: u64,
}

impl Forks {
    /// Only the first launch with the id gets them, or the output could be quadratic.
    pub fn begin(&mut self, first: u64) -> impl Iterator<Item = u64> + use<> {
        let count = self.0.get_mut(&first).map_or(1, |fork| std::mem::take(&mut fork.unbegun));
        (0..count).map(move |nth| first.wrapping_add(nth))
    }

    pub fn end(&mut self, first: u64) -> u64 {
        let Some(fork) = self.0.get_mut(&first) else { return first };
        fork.ended += 1;
        first.wrapping_add(fork.ended - 1)
    }
}

pub fn find(profile: &Profile, rows: &Rows) -> Result<(Kernels, Forks)> {
    let (trace, roles) = (rows.trace, &profile.roles);
    let runs_kernels = |line: &usize| matches!(roles[*line], Role::GpuStream | Role::TpuModules);
    let lines: Vec<_> = rows.lines().iter().copied().filter(runs_kernels).collect();
    let picker = Picker::<KernelStats>::new(trace);
    let read = |chunk: Decoded| {
        let (mut links, picks) = (Vec::new(), picker.on(&chunk));
        for (row, ..) in rows.chosen(&chunk) {
            let stats = picks.at(row)?;
            links.extend(match roles[chunk.chunk.line] {
                Role::GpuStream => {
                    chunk.bits(row, stats.correlation_id).map(|id| (CORRELATION, id))
                }
                _ => link(&chunk, row, stats.consumer_type, stats.consumer),
            });
        }
        Ok((chunk.plane.host, links))
    };
    let (mut kernels, mut forks, budget) = (Kernels::default(), Forks::default(), trace.budget());
    trace.map_chunks(&lines, read, |_, (host, links)| {
        let before = kernels.0.len() + forks.0.len();
        for link in links.into_iter().filter(|link| !kernels.insert(host, *link)) {
            forks
                .0
                .entry(first_flow(host, link))
                .or_insert(Fork { unbegun: 1, ended: 0 })
                .unbegun += 1;
        }
        budget.spend(ENTRY_BYTES * (kernels.0.len() + forks.0.len() - before))
    })?;
    Ok((kernels, forks))
}
