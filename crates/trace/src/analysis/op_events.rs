//! Tells which events are ops, and reads them.

use tfmsg_table::Cell;
use tfmsg_wire::{Error, Result};

use super::Role;
use crate::model::{Kind, Trace};
use crate::scan::Decoded;
use crate::stat::{Found, Wanted};

/// The type and the id by which a producer event and its consumers know each other.
pub type Link = (u64, u64);

/// The stats that, with its event's kind, say which op an event is of.
pub type Identity = [Found; 4];

// In each list, the identity comes first.
const TPU_STATS: [&str; 7] = [
    "program_id",
    "hlo_category",
    "flops",
    "bytes_accessed",
    "device_offset_ps",
    "device_duration_ps",
    "run_id",
];
/// Two times below this add up without overflow.
const LARGE_PS: u64 = 1 << 62;
const GPU_STATS: [&str; 7] =
    ["program_id", "hlo_category", "hlo_op", "hlo_module", "group_id", "correlation_id", "run_id"];
const HOST_STATS: [&str; 7] =
    ["program_id", "hlo_category", "hlo_op", "hlo_module", "_pt", "_p", "run_id"];

#[inline(always)]
pub fn link(chunk: &Decoded, row: usize, link_type: Found, id: Found) -> Option<Link> {
    Some((chunk.bits(row, link_type).unwrap_or(0), chunk.bits(row, id)?))
}

#[inline(always)]
pub fn is_end_marker(kind: &Kind) -> bool {
    kind.own_name.starts_with("end: ")
}

/// An op's event, whose stats are read only when they are asked for.
pub struct Op<'a> {
    pub(super) role: Role,
    chunk: &'a Decoded<'a>,
    row: usize,
    /// As the list for its role has them.
    stats: [Found; 7],
}

pub enum OpEvent<'a> {
    Op(Op<'a>),
    /// Marks where the op with this link really ended.
    End(Link),
    Other,
}

pub struct OpReader {
    tpu: Wanted,
    gpu: Wanted,
    host: Wanted,
    marker: Wanted,
}

impl OpReader {
    pub fn new(trace: &Trace) -> Self {
        let [tpu, gpu, host] =
            [TPU_STATS, GPU_STATS, HOST_STATS].map(|names| Wanted::new(trace, names));
        Self { tpu, gpu, host, marker: Wanted::new(trace, ["_ct", "_c"]) }
    }

    #[inline(always)]
    pub(super) fn read<'a>(
        &self,
        role: Role,
        chunk: &'a Decoded<'a>,
        row: usize,
    ) -> Result<OpEvent<'a>> {
        let kind = chunk.kind(&chunk.events[row]);
        let wanted = match role {
            Role::TpuOps => &self.tpu,
            Role::GpuStream => &self.gpu,
            _ if is_end_marker(kind) => {
                let [link_type, id] = chunk.picked(row, &self.marker)?;
                return Ok(link(chunk, row, link_type, id).map_or(OpEvent::Other, OpEvent::End));
            }
            _ => &self.host,
        };
        let stats: [_; 7] = chunk.picked(row, wanted)?;
        let is_op = role != Role::Host || !stats[2].is_absent() || tensorflow_op(kind).is_some();
        Ok(if is_op { OpEvent::Op(Op { role, chunk, row, stats }) } else { OpEvent::Other })
    }
}

impl Op<'_> {
    #[inline(always)]
    pub fn identity(&self) -> Identity {
        [self.stats[0], self.stats[1], self.stats[2], self.stats[3]]
    }

    /// The name, module, program id, category, flops and bytes accessed.
    pub fn description(&self) -> [Cell<'_>; 6] {
        let Self { chunk, row, .. } = *self;
        let [_, category, third, fourth] = self.identity().map(|found| chunk.value(row, found));
        let (event, mut category) = (&chunk.events[row], category.text());
        let (mut name, mut module, mut costs) = (chunk.name(event), None, [None; 2]);
        match (self.role, third.text(), tensorflow_op(chunk.kind(event))) {
            (Role::TpuOps, ..) => costs = [third.int64(), fourth.int64()],
            (Role::Host, None, Some(op)) => (name, category) = (Some(op.0), Some(op.1)),
            (_, hlo_op, _) => (name, module) = (hlo_op.or(name), fourth.text()),
        }
        let program_id = chunk.bits(row, self.stats[0]).map_or(Cell::Null, Cell::Uint);
        [name.into(), module.into(), program_id, category.into(), costs[0].into(), costs[1].into()]
    }

    #[inline(always)]
    fn bits_on(&self, role: Role, position: usize) -> Option<u64> {
        if self.role == role { self.chunk.bits(self.row, self.stats[position]) } else { None }
    }

    /// On a TPU, the start and the duration by the device's own clock.
    #[inline(always)]
    pub fn device_span(&self) -> Result<Option<(i64, i64)>> {
        match (self.bits_on(Role::TpuOps, 4), self.bits_on(Role::TpuOps, 5)) {
            (Some(start @ ..LARGE_PS), Some(duration @ ..LARGE_PS)) => {
                Ok(Some((start as i64, duration as i64)))
            }
            (Some(_), Some(_)) => self.odd_device_span().map(Some),
            _ => Ok(None),
        }
    }

    /// A span with a number that is negative or very large.
    #[cold]
    fn odd_device_span(&self) -> Result<(i64, i64)> {
        let [start, duration] = [4, 5].map(|at| self.chunk.value(self.row, self.stats[at]).int64());
        let span =
            start.zip(duration).filter(|(start, duration)| start.checked_add(*duration).is_some());
        span.ok_or_else(|| {
            let error = Error::limit("the op's device time overflows 64 bits of picoseconds");
            self.chunk
                .locate(error.at(self.chunk.events[self.row].content().start as u64), self.row)
        })
    }

    /// Of an XLA op on the host: the link to its `end:` marker.
    #[inline(always)]
    pub fn end_link(&self) -> Option<Link> {
        link(self.chunk, self.row, self.stats[4], self.stats[5])
            .filter(|_| self.role == Role::Host && !self.stats[2].is_absent())
    }

    pub fn run_id(&self) -> Option<u64> {
        self.bits_on(Role::Host, 6)
    }

    pub fn group_id(&self) -> Option<i64> {
        self.bits_on(Role::GpuStream, 4).map(|bits| bits as i64)
    }

    pub fn correlation_id(&self) -> Option<u64> {
        self.bits_on(Role::GpuStream, 5)
    }
}

/// The name and the category of a TensorFlow op. Its event is named `name:Type`, and shown as `Type`.
#[inline]
fn tensorflow_op(kind: &Kind) -> Option<(&str, &str)> {
    let (full, shown) = (kind.own_name.as_str(), kind.display_name.as_str());
    match full.starts_with("Iterator::") {
        true => Some((full, "Dataset")),
        false if shown.is_empty() => None,
        false => Some((full.strip_suffix(shown)?.strip_suffix(':')?, shown)),
    }
}
