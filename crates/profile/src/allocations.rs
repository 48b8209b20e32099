//! What the allocators recorded: each allocation and release, in the order of time.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use tfmsg_messages::EcoString;
use tfmsg_trace::filter::{matcher, unmatched};
use tfmsg_trace::{Decoded, Found, NameId, Picker, Selection, Trace, named_stats};
use tfmsg_wire::{Result, interrupt, memory};

use crate::peaks::real;
use crate::profile::{Profile, Role};
use crate::query::Query;

const NO_EVENTS: &str = "the trace has no allocator events: GPUs and TPUs record them at a \
    host_tracer_level of 2, the default, and a CPU only under TensorFlow with \
    TF_CPU_ALLOCATOR_USE_BFC=true";

named_stats! {
    struct Stats {
        allocator_name, index_on_host, device_ordinal, addr, allocation_bytes, bytes_allocated,
        bytes_reserved, bytes_available, peak_bytes_in_use, fragmentation, tf_op, shape,
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Allocator {
    pub host: NameId,
    pub name: Option<EcoString>,
}

/// An allocation or a release. What its event does not tell is `None`.
pub struct Change {
    /// Its position in [`History::allocators`].
    pub allocator: usize,
    pub time_ps: i64,
    pub freed: bool,
    pub bytes: Option<i64>,
    pub address: Option<u64>,
    pub bytes_in_use: Option<i64>,
    pub capacity: Option<i64>,
    pub lifetime_peak_bytes: Option<i64>,
    pub fragmentation: Option<f64>,
    pub framework_op: Option<EcoString>,
    pub shape: Option<EcoString>,
    pub is_chosen: bool,
    /// It is alive before the change at this position. 0 for a release, and without an address.
    alive_until: usize,
}

/// It has the changes that were not chosen too, since what they allocated can be alive later.
#[derive(Default)]
pub struct History {
    pub allocators: IndexSet<Allocator, RandomState>,
    pub changes: Vec<Change>,
}

impl History {
    /// By allocator: the position of its last chosen change with the most bytes in use.
    pub fn peaks(&self) -> Vec<Option<usize>> {
        let mut peaks = vec![None; self.allocators.len()];
        for (at, change) in self.changes.iter().enumerate().filter(|(_, one)| one.is_chosen) {
            let peak = &mut peaks[change.allocator];
            *peak = (*peak).max(change.bytes_in_use.map(|in_use| (in_use, at)));
        }
        peaks.into_iter().map(|peak| peak.map(|(_, at)| at)).collect()
    }

    /// The allocations that are alive at their allocator's peak.
    pub fn alive_at(&self, peaks: &[Option<usize>]) -> impl Iterator<Item = &Change> {
        self.changes.iter().enumerate().filter_map(|(at, change)| {
            (at..change.alive_until).contains(&peaks[change.allocator]?).then_some(change)
        })
    }

    /// Gives each release the op, the shape and any missing size of its allocation.
    fn pair(&mut self) {
        let (changes, mut live) = (&mut self.changes, HashMap::<_, usize>::default());
        let mut pace = interrupt::Pace::default();
        for at in 0..changes.len() {
            pace.step();
            let (earlier, rest) = changes.split_at_mut(at);
            let change = &mut rest[0];
            let Some(key) = change.address.map(|address| (change.allocator, address)) else {
                continue;
            };
            let ended = if change.freed { live.remove(&key) } else { live.insert(key, at) };
            change.alive_until = if change.freed { 0 } else { usize::MAX };
            if let Some(origin) = ended.map(|ended| &mut earlier[ended]) {
                origin.alive_until = at;
                if change.freed {
                    change.bytes = change.bytes.or(origin.bytes);
                    change.framework_op = origin.framework_op.clone();
                    change.shape = origin.shape.clone();
                }
            }
        }
    }
}

/// One thread's texts, so that changes share them.
#[derive(Default)]
pub struct Texts(HashSet<EcoString>);

impl Texts {
    fn shared(&mut self, text: &str) -> EcoString {
        self.0.get(text).cloned().unwrap_or_else(|| {
            interrupt::checkpoint(text.len());
            let text = EcoString::from(text);
            self.0.insert(text.clone());
            text
        })
    }

    fn of(&mut self, chunk: &Decoded, row: usize, stat: Found) -> Option<EcoString> {
        Some(self.shared(chunk.value(row, stat).text()?))
    }

    fn allocator(&mut self, chunk: &Decoded, row: usize, stats: &Stats) -> Allocator {
        let names = [stats.allocator_name, stats.index_on_host, stats.device_ordinal];
        let name = names.into_iter().find_map(|stat| match chunk.value(row, stat).integer() {
            Some(number) => Some(self.shared(itoa::Buffer::new().format(number))),
            None => self.of(chunk, row, stat),
        });
        Allocator { host: chunk.plane.host, name }
    }
}

impl Stats {
    fn bytes_in_use(&self, chunk: &Decoded, row: usize) -> Option<i64> {
        let size = |stat| chunk.value(row, stat).int64().filter(|size| *size >= 0);
        match (self.bytes_allocated, self.bytes_reserved) {
            (only, other) | (other, only) if other.is_absent() => size(only),
            (a, b) => size(a).zip(size(b)).and_then(|(a, b)| a.checked_add(b)),
        }
    }
}

fn change_names(trace: &Trace) -> [Option<NameId>; 2] {
    ["MemoryAllocation", "MemoryDeallocation"].map(|name| trace.names.events.id(name))
}

/// Reads the bytes in use from one event at a time, for one who keeps no history.
pub struct Gauge([Option<NameId>; 2], Picker<Stats>);

impl Gauge {
    pub fn new(trace: &Trace) -> Self {
        Self(change_names(trace), Picker::new(trace))
    }

    #[inline]
    pub fn read(
        &self,
        texts: &mut Texts,
        chunk: &Decoded,
        row: usize,
    ) -> Result<Option<(Allocator, i64)>> {
        let name = chunk.kind(&chunk.events[row]).name;
        if name.is_none() || !self.0.contains(&name) {
            return Ok(None);
        }
        let stats = self.1.pick(chunk, row)?;
        Ok(stats.bytes_in_use(chunk, row).map(|bytes| (texts.allocator(chunk, row, &stats), bytes)))
    }
}

impl Profile {
    /// The history of the selection's hosts.
    pub(crate) fn allocations(&self, selection: &Selection) -> Result<History> {
        let trace = &self.trace;
        let names = change_names(trace);
        let is_change = |name: Option<NameId>| name.is_some() && names.contains(&name);
        let planes = selection.on_hosts.iter().map(|plane| &trace.planes[*plane]);
        let planes = planes.filter(|plane| plane.kinds.iter().any(|kind| is_change(kind.name)));
        let lines = planes.flat_map(|plane| plane.lines.clone());
        let lines: Vec<_> = lines.filter(|line| self.roles[*line] == Role::Host).collect();

        let picker = Picker::<Stats>::new(trace);
        let read = |texts: &mut Texts, chunk: Decoded| {
            let (mut part, picks) = (History::default(), picker.on(&chunk));
            let is_on_chosen_line = selection.lines.binary_search(&chunk.chunk.line).is_ok();
            for (row, event) in chunk.events.iter().enumerate() {
                let name = chunk.kind(event).name;
                let Some(time_ps) = event.start_ps().filter(|_| is_change(name)) else { continue };
                let stats = picks.at(row)?;
                let signed = |stat| chunk.value(row, stat).int64();
                let size = |stat| signed(stat).filter(|size| *size >= 0);
                let bytes_in_use = stats.bytes_in_use(&chunk, row);
                let capacity = bytes_in_use.zip(signed(stats.bytes_available));
                part.changes.push(Change {
                    allocator: part.allocators.insert_full(texts.allocator(&chunk, row, &stats)).0,
                    time_ps,
                    freed: name == names[1],
                    bytes: size(stats.allocation_bytes),
                    address: chunk.bits(row, stats.addr),
                    bytes_in_use,
                    capacity: capacity.and_then(|(a, b)| a.checked_add(b)).filter(|all| *all >= 0),
                    lifetime_peak_bytes: size(stats.peak_bytes_in_use),
                    fragmentation: real(chunk.value(row, stats.fragmentation)),
                    framework_op: texts.of(&chunk, row, stats.tf_op),
                    shape: texts.of(&chunk, row, stats.shape),
                    is_chosen: is_on_chosen_line && selection.overlaps(Some(time_ps), 0),
                    alive_until: 0,
                });
            }
            Ok(part)
        };
        let mut history = History::default();
        trace.scan(&lines, Texts::default, read, |_, part: History| {
            let History { allocators, changes } = &mut history;
            let ids: Vec<_> =
                part.allocators.into_iter().map(|one| allocators.insert_full(one).0).collect();
            let (count, size_bytes) = (part.changes.len(), size_of::<Change>());
            memory::check_growth(changes.len(), changes.capacity(), count, size_bytes)?;
            let renumbered = |one: Change| Change { allocator: ids[one.allocator], ..one };
            changes.extend(part.changes.into_iter().map(renumbered));
            Ok(())
        })?;
        interrupt::sort_by(&mut history.changes, |a, b| a.time_ps.cmp(&b.time_ps));
        history.pair();
        Ok(history)
    }
}

impl Query<'_> {
    /// Here `name` matches the allocator's name.
    pub fn allocations(&self) -> Result<History> {
        let selection = self.profile.select(&self.filter.with_any_name())?;
        self.note(selection.notes.clone());
        let mut history = self.profile.allocations(&selection)?;
        if history.changes.is_empty() {
            self.note_if_first(NO_EVENTS);
        } else if let Some(globs) = &self.filter.events.name {
            let (names, matches) =
                (|| history.allocators.iter().map(|one| one.name.as_deref()), matcher(globs));
            let chosen: Vec<_> = names().map(|name| name.is_some_and(&matches)).collect();
            if !chosen.contains(&true) {
                self.note([unmatched("allocator", globs, names().flatten())]);
            }
            history.changes.iter_mut().for_each(|one| one.is_chosen &= chosen[one.allocator]);
        }
        if !history.changes.iter().any(|change| change.is_chosen) {
            self.note_if_first("no allocator event is within the filters");
        }
        Ok(history)
    }
}
