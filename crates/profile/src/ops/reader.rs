//! Tells which of a chunk's events are ops, and reads each as it was recorded.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use tfmsg_trace::nesting::Span;
use tfmsg_trace::{Decoded, Event, Found, Kind, NameId, Picker, Picks, named_stats};
use tfmsg_wire::{Result, interrupt};

use super::DeviceClock;
use super::overruns::{EXECUTOR, LooseEnd, RUN_END, RunEnd};
use super::stages::STAGE_PREFIX;
use super::{OpSpan, Work};
use crate::profile::{Profile, Role};
use crate::steps::{Launch, Placed, Placer, Spot};

/// Roughly what an op takes, from its key to its row.
const OP_BYTES: usize = 1024;

/// The type and the id by which a producer event and its consumers know each other.
pub type Link = (u64, u64);

named_stats! {
    struct HostStats {
        hlo_op, hlo_module, hlo_category, program_id, name, tf_op, run_id, link_type = "_pt", link_id = "_p",
    }
}
named_stats! { struct MarkerStats { link_type = "_ct", link_id = "_c" } }
named_stats! {
    struct GpuStats {
        hlo_op, hlo_module, hlo_category, program_id, name, tf_op, level_0 = "level 0",
        memcpy_details, group_id, correlation_id,
    }
}
named_stats! { struct TpuStats { hlo_category, program_id, flops, bytes_accessed, tf_op, source } }

/// Which kind of event tells of an op.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    Tpu,
    /// An event with an `hlo_op`, on a GPU or a host.
    Xla,
    /// Any other event of a GPU.
    #[default]
    Kernel,
    TensorFlow,
    Dataset,
}

impl Origin {
    /// Whether the op can run on after the call that launched it has returned.
    pub fn is_compiled(self) -> bool {
        !matches!(self, Self::TensorFlow | Self::Dataset)
    }

    /// A stage of tf.data only waits, or holds the ops that do its work.
    pub fn is_work(self) -> bool {
        self != Self::Dataset
    }
}

/// All that an op's events say of it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct OpKey<'a> {
    pub host: NameId,
    pub origin: Origin,
    pub work: Option<Work>,
    pub name: Option<Cow<'a, str>>,
    pub module: Option<Cow<'a, str>>,
    pub program_id: Option<u64>,
    pub category: Option<Cow<'a, str>>,
    pub flops: Option<i64>,
    pub bytes_accessed: Option<i64>,
    pub stated_name: Option<Cow<'a, str>>,
    pub tf_op: Option<Cow<'a, str>>,
    pub level_0: Option<Cow<'a, str>>,
    pub source: Option<Cow<'a, str>>,
    pub kernel: Option<Cow<'a, str>>,
}

impl OpKey<'_> {
    fn to_static(&self) -> OpKey<'static> {
        let owned = |text: &Option<Cow<str>>| text.as_deref().map(|text| text.to_owned().into());
        OpKey {
            name: owned(&self.name),
            module: owned(&self.module),
            category: owned(&self.category),
            stated_name: owned(&self.stated_name),
            tf_op: owned(&self.tf_op),
            level_0: owned(&self.level_0),
            source: owned(&self.source),
            kernel: owned(&self.kernel),
            ..*self
        }
    }
}

/// An op's number is its position here.
pub type OpKeys = IndexSet<OpKey<'static>, RandomState>;

/// The stats that, with its event's kind, say which op an event is of.
type Identity = [Found; 7];

/// What one thread has read of its latest chunk, and remembers from earlier ones.
#[derive(Default)]
pub struct Reading {
    pub spans: Vec<OpSpan>,
    /// Those that can nest, each tagged with its position in `spans`.
    pub nesting: Vec<Span>,
    /// Ops that have not met their markers within their own spans, and such markers.
    pub loose: Vec<LooseEnd>,
    pub run_ends: Vec<RunEnd>,
    /// The earliest and the latest start of any event.
    pub starts: Option<(i64, i64)>,
    /// Ops that await their markers, innermost last.
    waiting: Vec<LooseEnd>,
    known: HashMap<OpKey<'static>, u32>,
    /// By kind of event on `recent_plane`: the last op, which the next mostly is too.
    recent: Vec<Option<(Identity, u32)>>,
    /// By kind: the op of a TPU event that has only its metadata to say which it is.
    described: Vec<Option<u32>>,
    recent_plane: Option<usize>,
}

pub struct OpReader<'a> {
    profile: &'a Profile,
    placer: Option<&'a Placer>,
    keys: Mutex<OpKeys>,
    host: Picker<HostStats>,
    marker: Picker<MarkerStats>,
    gpu: Picker<GpuStats>,
    tpu: Picker<TpuStats>,
    clock: DeviceClock,
}

#[inline(always)]
pub fn link(chunk: &Decoded, row: usize, link_type: Found, id: Found) -> Option<Link> {
    Some((chunk.bits(row, link_type).unwrap_or(0), chunk.bits(row, id)?))
}

#[inline(always)]
fn holds(outer: &Event, inner: &Event) -> bool {
    let starts = outer.start_ps().zip(inner.start_ps());
    starts.is_some_and(|(a, b)| a <= b && b + inner.duration_ps <= a + outer.duration_ps)
}

/// The name and the category of a TensorFlow op. Its event is named `name:Type`, and shown as `Type`.
#[inline]
fn tensorflow_op(kind: &Kind) -> Option<(&str, &str)> {
    let (full, shown) = (kind.own_name.as_str(), kind.display_name.as_str());
    match full.starts_with(STAGE_PREFIX) {
        true => Some((full, "Dataset")),
        false if shown.is_empty() => None,
        false => Some((full.strip_suffix(shown)?.strip_suffix(':')?, shown)),
    }
}

fn text<'a>(chunk: &Decoded<'a>, row: usize, stat: Found) -> Option<Cow<'a, str>> {
    chunk.value(row, stat).text().map(Cow::from)
}

/// The key of an op that is named by its event.
fn named<'a>(chunk: &Decoded<'a>, row: usize, program_id: Found, category: Found) -> OpKey<'a> {
    OpKey {
        host: chunk.plane.host,
        name: chunk.name(&chunk.events[row]).map(Cow::from),
        program_id: chunk.bits(row, program_id),
        category: text(chunk, row, category),
        ..OpKey::default()
    }
}

impl<'a> OpReader<'a> {
    /// With a `placer`, each span gets its step. Ops keep the numbers that they have in `keys`.
    pub fn new(profile: &'a Profile, placer: Option<&'a Placer>, keys: OpKeys) -> Self {
        let trace = &profile.trace;
        let (host, marker) = (Picker::new(trace), Picker::new(trace));
        let (gpu, tpu) = (Picker::new(trace), Picker::new(trace));
        Self {
            profile,
            placer,
            keys: Mutex::new(keys),
            host,
            marker,
            gpu,
            tpu,
            clock: DeviceClock::new(trace),
        }
    }

    pub fn into_keys(self) -> OpKeys {
        self.keys.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn read(&self, reading: &mut Reading, chunk: &Decoded) -> Result<()> {
        if reading.recent_plane.replace(chunk.line.plane) != Some(chunk.line.plane) {
            reading.recent = vec![None; chunk.plane.kinds.len()];
            reading.described = vec![None; chunk.plane.kinds.len()];
        }
        reading.spans.clear();
        reading.nesting.clear();
        reading.loose.clear();
        reading.run_ends.clear();
        let starts = chunk.events.iter().filter_map(|event| event.start_ps());
        let starts = starts.fold((i64::MAX, i64::MIN), |all, at| (all.0.min(at), all.1.max(at)));
        reading.starts = Some(starts).filter(|(earliest, latest)| earliest <= latest);
        match self.profile.roles[chunk.chunk.line] {
            Role::TpuOps => self.read_tpu(reading, chunk),
            Role::GpuStream => {
                let picks = self.gpu.on(chunk);
                (0..chunk.events.len())
                    .try_for_each(|row| self.read_gpu(reading, chunk, &picks, row))
            }
            _ => self.read_host(reading, chunk),
        }
    }

    /// Tells whether the event at a row of a host's line is an op, or XLA's running of some.
    pub fn runs_ops<'c>(&'c self, chunk: &'c Decoded<'c>) -> impl Fn(usize) -> Result<bool> + 'c {
        let (picks, markers) = (self.host.on(chunk), &self.profile.end_markers[chunk.line.plane]);
        move |row| {
            let kind = chunk.kind(&chunk.events[row]);
            Ok(kind.own_name.starts_with(EXECUTOR)
                || tensorflow_op(kind).is_some()
                || !markers[chunk.events[row].kind as usize] && !picks.at(row)?.hlo_op.is_absent())
        }
    }

    #[inline(never)]
    fn read_host(&self, reading: &mut Reading, chunk: &Decoded) -> Result<()> {
        // Off a step's own line, all the ops of a run have the step of the call that began it.
        let (mut last_run, stages) = (None, self.profile.stages.if_found());
        let (host_picks, marker_picks) = (self.host.on(chunk), self.marker.on(chunk));
        let markers = &self.profile.end_markers[chunk.line.plane][..];
        let mut events = chunk.events.iter().enumerate();
        while let Some((row, event)) = events.next() {
            if markers[event.kind as usize] {
                let MarkerStats { link_type, link_id } = marker_picks.at(row)?;
                let link = link(chunk, row, link_type, link_id);
                if let Some(marker) =
                    link.and_then(|link| LooseEnd::of(chunk, event, link, None, None))
                {
                    let waiting = &mut reading.waiting;
                    match waiting.last().filter(|op| op.is_ended_by(&marker)) {
                        Some(op) if marker.end_ps <= op.end_ps => {
                            waiting.truncate(waiting.len() - 1)
                        }
                        Some(_) => reading.loose.extend(waiting.pop().into_iter().chain([marker])),
                        None => reading.loose.push(marker),
                    }
                }
                continue;
            }
            let (kind, stats) = (chunk.kind(event), host_picks.at(row)?);
            let (run_id, mut self_limit_ps) = (chunk.bits(row, stats.run_id), i64::MAX);
            if !stats.hlo_op.is_absent() {
                let (own, at) = ((stats.link_type, stats.link_id), reading.spans.len() as u32);
                // Most ops hold their marker, as the very next event.
                let is_held = |next: &&Event| markers[next.kind as usize] && holds(event, next);
                if chunk.events.get(row + 1).filter(is_held).is_some()
                    && let MarkerStats { link_type, link_id } = marker_picks.at(row + 1)?
                    && own.0.is_same_as(link_type)
                    && own.1.is_same_as(link_id)
                {
                    events.next();
                } else if let Some(link) = link(chunk, row, own.0, own.1) {
                    reading.waiting.extend(LooseEnd::of(chunk, event, link, Some(at), run_id));
                }
            } else if tensorflow_op(kind).is_none() {
                if let Some((run_id, spot)) =
                    run_id.filter(|_| kind.own_name == RUN_END).zip(Spot::of(chunk, event))
                {
                    reading.run_ends.push(((chunk.plane.host, run_id), spot.end_ps));
                }
                continue;
            } else if let Some((stages, spot)) = stages.zip(Spot::of(chunk, event)) {
                self_limit_ps = stages.self_limit_ps(chunk.plane.host, &kind.own_name, spot);
            }
            let HostStats { hlo_op, hlo_module, hlo_category, program_id, name, tf_op, .. } = stats;
            let identity =
                [hlo_op, hlo_module, hlo_category, program_id, name, tf_op, Found::default()];
            let op = self.number(reading, event.kind, identity, || {
                let key = named(chunk, row, program_id, hlo_category);
                match (text(chunk, row, hlo_op), tensorflow_op(kind)) {
                    (None, Some((name, op_type))) => OpKey {
                        origin: if name.starts_with(STAGE_PREFIX) {
                            Origin::Dataset
                        } else {
                            Origin::TensorFlow
                        },
                        name: Some(name.into()),
                        category: Some(op_type.into()),
                        ..key
                    },
                    (hlo_op, _) => OpKey {
                        origin: Origin::Xla,
                        name: hlo_op.or(key.name),
                        module: text(chunk, row, hlo_module),
                        stated_name: text(chunk, row, name),
                        tf_op: text(chunk, row, tf_op),
                        ..key
                    },
                }
            });
            let placed = self.place(chunk, row, |placer, spot| match last_run {
                Some((last, placed)) if Some(last) == run_id => placed,
                _ => {
                    let placed = placer.place(self.profile, Launch::Host { run_id }, spot);
                    last_run =
                        run_id.filter(|_| placer.goes_by_run(spot, placed)).zip(Some(placed));
                    placed
                }
            });
            let nested = event.start_ps().zip(Some(event.duration_ps));
            reading.add(chunk, row, op, placed, nested, self_limit_ps);
        }
        reading.loose.append(&mut reading.waiting);
        Ok(())
    }

    fn read_gpu(
        &self,
        reading: &mut Reading,
        chunk: &Decoded,
        picks: &Picks<GpuStats>,
        row: usize,
    ) -> Result<()> {
        let (stats, event) = (picks.at(row)?, &chunk.events[row]);
        let GpuStats { hlo_op, hlo_module, hlo_category, program_id, name, tf_op, level_0, .. } =
            stats;
        let identity = [hlo_op, hlo_module, hlo_category, program_id, name, tf_op, level_0];
        let op = self.number(reading, event.kind, identity, || {
            let (key, hlo_op) =
                (named(chunk, row, program_id, hlo_category), text(chunk, row, hlo_op));
            OpKey {
                origin: if hlo_op.is_some() { Origin::Xla } else { Origin::Kernel },
                work: Work::of_kernel(
                    chunk.name(event).unwrap_or_default(),
                    !stats.memcpy_details.is_absent(),
                ),
                stated_name: hlo_op.as_ref().and_then(|_| text(chunk, row, name)),
                kernel: key.name.clone(),
                name: hlo_op.or(key.name),
                module: text(chunk, row, hlo_module),
                tf_op: text(chunk, row, tf_op),
                level_0: text(chunk, row, level_0),
                ..key
            }
        });
        let placed = self.place(chunk, row, |placer, spot| {
            let group_id = chunk.bits(row, stats.group_id).map(|bits| bits as i64);
            let correlation_id = chunk.bits(row, stats.correlation_id);
            placer.place(self.profile, Launch::Gpu { group_id, correlation_id }, spot)
        });
        // Kernels on one stream can overlap, but none is a part of another.
        reading.add(chunk, row, op, placed, None, i64::MAX);
        Ok(())
    }

    #[inline(never)]
    fn read_tpu(&self, reading: &mut Reading, chunk: &Decoded) -> Result<()> {
        let (times, picks) = (self.clock.on(chunk), self.tpu.on(chunk));
        for (row, event) in chunk.events.iter().enumerate() {
            // With none of these stats of its own, an event is the op that its metadata describes.
            let is_described = picks.has_none_of_its_own(event);
            let op = match reading.described[event.kind as usize].filter(|_| is_described) {
                Some(op) => op,
                None => self.tpu_op(reading, chunk, picks.at(row)?, row),
            };
            if is_described {
                reading.described[event.kind as usize] = Some(op);
            }
            let placed = self
                .place(chunk, row, |placer, spot| placer.place(self.profile, Launch::Tpu, spot));
            let clocked = times.span(row)?;
            let span = event.start_ps().map(|start| clocked.unwrap_or((start, event.duration_ps)));
            reading.add(chunk, row, op, placed, span, i64::MAX);
        }
        Ok(())
    }

    #[inline(never)]
    fn tpu_op(&self, reading: &mut Reading, chunk: &Decoded, stats: TpuStats, row: usize) -> u32 {
        let TpuStats { hlo_category, program_id, flops, bytes_accessed, tf_op, source } = stats;
        let event = &chunk.events[row];
        let identity =
            [hlo_category, program_id, flops, bytes_accessed, tf_op, source, Found::default()];
        self.number(reading, event.kind, identity, || OpKey {
            origin: Origin::Tpu,
            work: Some(Work::of_tpu_copy(&chunk.kind(event).own_name)),
            flops: chunk.value(row, flops).int64(),
            bytes_accessed: chunk.value(row, bytes_accessed).int64(),
            tf_op: text(chunk, row, tf_op),
            source: text(chunk, row, source),
            ..named(chunk, row, program_id, hlo_category)
        })
    }

    #[inline(always)]
    fn place(
        &self,
        chunk: &Decoded,
        row: usize,
        place: impl FnOnce(&Placer, Spot) -> Placed,
    ) -> Placed {
        let spot = || Spot::of(chunk, &chunk.events[row]);
        self.placer.and_then(|placer| Some(place(placer, spot()?))).unwrap_or_default()
    }

    #[inline(always)]
    fn number<'k>(
        &self,
        reading: &mut Reading,
        kind: u32,
        identity: Identity,
        key: impl FnOnce() -> OpKey<'k>,
    ) -> u32 {
        match reading.recent[kind as usize] {
            Some((last, op)) if last == identity => op,
            _ => {
                let op = self.number_of(reading, &key());
                if identity.iter().all(|found| found.is_comparable()) {
                    reading.recent[kind as usize] = Some((identity, op));
                }
                op
            }
        }
    }

    #[inline(never)]
    fn number_of(&self, reading: &mut Reading, key: &OpKey) -> u32 {
        // The map is seen with a shorter lifetime, so that borrowed text can be its key.
        let known: &HashMap<OpKey, u32> = &reading.known;
        known.get(key).copied().unwrap_or_else(|| {
            interrupt::checkpoint(OP_BYTES);
            let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
            let op = keys.insert_full(key.to_static()).0 as u32;
            reading.known.insert(key.to_static(), op);
            op
        })
    }
}

impl Reading {
    /// `nested` is the start and the duration by which the op nests, if it does.
    #[inline(always)]
    fn add(
        &mut self,
        chunk: &Decoded,
        row: usize,
        op: u32,
        placed: Placed,
        nested: Option<(i64, i64)>,
        self_limit_ps: i64,
    ) {
        let event = &chunk.events[row];
        if let Some((start_ps, duration_ps)) = nested {
            self.nesting.push(Span::new(start_ps, duration_ps, self.spans.len() as u32));
        }
        let (start_ps, total_ps) =
            (event.start_ps().unwrap_or(0), nested.map_or(event.duration_ps, |span| span.1));
        self.spans.push(OpSpan {
            op,
            line: chunk.chunk.line as u32,
            plane: chunk.line.plane as u32,
            placed,
            start_ps,
            event_end_ps: start_ps + event.duration_ps,
            end_ps: start_ps + event.duration_ps,
            total_ps,
            self_ps: total_ps.clamp(0, self_limit_ps),
            aggregated_count: event.start_ps().map_or(event.occurrences(), |_| 0),
        });
    }
}
