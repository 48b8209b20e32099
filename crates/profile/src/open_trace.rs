//! An open trace, which reads for each query only the planes that it needs.
//!
//! A query runs on lines whose cuts are guessed, so that it reads their bytes once. Its answer is
//! given only when every guess is proved. Otherwise it runs again on lines that were walked, which
//! also finds the true place of any damage.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tfmsg_messages::xla::HloProto;
use tfmsg_table::Table;
use tfmsg_trace::{Cutting, Files, Input, OpenOptions, TopOptions, Trace};
use tfmsg_wire::{ErrorKind, Result};

use crate::profile::{Cache, Role};
use crate::{Argument, Arguments, Filter, Profile};

/// The tables that need nothing but ops, unless they are asked about steps.
const TABLES_OF_OPS: [&str; 5] = ["ops", "scopes", "source_lines", "kernels", "roofline"];

pub struct OpenTrace {
    files: Files,
    /// It has every plane, but perhaps no line.
    outline: Arc<Profile>,
    guessed: Cache<Arc<Profile>>,
    walked: Cache<Arc<Profile>>,
    /// The latest of only some planes. No one waits for this lock, as a fork could leave it held.
    partial: Mutex<Option<(Vec<usize>, Arc<Profile>)>>,
}

impl OpenTrace {
    pub fn open(inputs: Vec<Input>, options: OpenOptions) -> Result<Self> {
        let files = Files::open(inputs, options)?;
        let (is_whole, walked) = (files.is_best_read_whole(), Cache::default());
        let outline = Arc::new(Profile::new(files.index(|_| is_whole, Cutting::Walked)?));
        if is_whole {
            walked.get(|| Ok(outline.clone()))?;
        }
        Ok(Self { files, outline, guessed: Cache::default(), walked, partial: Mutex::default() })
    }

    /// For its hosts and planes, the profiler's errors and warnings, and its losses.
    pub fn outline(&self) -> &Trace {
        &self.outline.trace
    }

    /// These `planes`, which are sorted, or all.
    fn profile(&self, planes: Option<&[usize]>, cutting: Cutting) -> Result<Arc<Profile>> {
        let index = || {
            let wanted = |plane| planes.is_none_or(|planes| planes.binary_search(&plane).is_ok());
            Ok(Arc::new(Profile::new(self.files.index(wanted, cutting)?)))
        };
        let is_good = |one: &Profile| cutting == Cutting::Guessed || one.trace.is_proved();
        let mut wholes = [&self.walked, &self.guessed].into_iter().filter_map(Cache::if_found);
        if let Some(whole) = wholes.find(|whole| whole.trace.is_proved()) {
            return Ok(whole.clone());
        }
        let Some(planes) = planes.filter(|some| some.len() < self.outline().planes.len()) else {
            let whole = if cutting == Cutting::Guessed { &self.guessed } else { &self.walked };
            return whole.get(index).cloned();
        };
        let latest = self.partial.try_lock().ok().and_then(|latest| latest.clone());
        if let Some((_, same)) = latest.filter(|(known, one)| known == planes && is_good(one)) {
            return Ok(same);
        }
        let profile = index()?;
        if let Ok(mut latest) = self.partial.try_lock() {
            *latest = Some((planes.to_vec(), profile.clone()));
        }
        Ok(profile)
    }

    fn ask_of<T>(
        &self,
        planes: Option<&[usize]>,
        query: impl Fn(&Arc<Profile>) -> Result<T>,
    ) -> Result<T> {
        let mut is_certain = false;
        let answer = self.profile(planes, Cutting::Guessed).and_then(|profile| {
            is_certain = profile.trace.is_proved();
            let answer = query(&profile)?;
            profile.trace.numbering().map(|_| answer)
        });
        match answer {
            Err(error)
                if !is_certain
                    && (error.is_damage() || matches!(error.kind(), ErrorKind::Limit)) =>
            {
                query(&self.profile(planes, Cutting::Walked)?)
            }
            answer => answer,
        }
    }

    /// Runs `query` on the whole trace, perhaps twice.
    pub fn ask<T>(&self, query: impl Fn(&Arc<Profile>) -> Result<T>) -> Result<T> {
        self.ask_of(None, query)
    }

    /// The whole trace, proved, for work that cannot be done twice.
    pub fn whole(&self) -> Result<Arc<Profile>> {
        self.ask(|profile| Ok(profile.clone()))
    }

    pub fn start_time_ns(&self) -> Result<Option<i64>> {
        match self.outline() {
            outline if outline.is_start_stated => Ok(outline.start_time_ns),
            _ => Ok(self.whole()?.trace.start_time_ns),
        }
    }

    /// As [`Profile::hlo_modules`], which reads the planes of programs by itself.
    pub fn hlo_modules(&self) -> Result<Vec<(String, Arc<HloProto>)>> {
        self.ask_of(Some(&[]), |profile| profile.hlo_modules())
    }

    /// As [`Trace::copies`].
    pub fn copies(&self) -> Result<Vec<(usize, usize)>> {
        let (outline, mut seen) = (self.outline(), foldhash::HashSet::default());
        let hosts = outline.hosts_by_input().into_iter().flatten();
        let repeated: foldhash::HashSet<_> = hosts.filter(|host| !seen.insert(*host)).collect();
        let is_repeated = |plane: &usize| {
            repeated.contains(outline.names.hosts.name(outline.planes[*plane].host))
        };
        let planes: Vec<_> = (0..outline.planes.len()).filter(is_repeated).collect();
        self.ask_of(Some(&planes), |profile| profile.trace.copies())
    }

    /// Whether the filter means the same on some planes as on all.
    fn is_local(&self, filter: &Filter) -> bool {
        let tfmsg_trace::Filter { start_ps, end_ps, stretches, .. } = &filter.events;
        let has_times = start_ps.is_some() || end_ps.is_some() || stretches.is_some();
        filter.step.is_none() && (!has_times || self.outline().is_start_stated)
    }

    pub fn top(&self, filter: &Filter, options: &TopOptions) -> Result<Table> {
        let is_local = self.is_local(filter)
            && !options.groups_by("event_id")
            && (!options.groups_by("start_ps") || self.outline().is_start_stated);
        let planes = self.outline().select(&filter.events)?.planes;
        self.ask_of(is_local.then_some(&planes), |profile| profile.top(filter, options))
    }

    /// As [`Profile::table`].
    pub fn table(&self, name: &str, filter: &Filter, arguments: &Arguments) -> Result<Table> {
        let table = |profile: &Arc<Profile>| profile.table(name, filter, arguments);
        let is_per_step = |(name, value): &(String, Argument)| {
            name == "per_step" && matches!(value, Argument::Flag(true))
        };
        if !TABLES_OF_OPS.contains(&name)
            || !self.is_local(filter)
            || arguments.iter().any(is_per_step)
        {
            return self.ask(table);
        }
        let (outline, chosen) = (self.outline(), self.outline().select(&filter.events)?);
        let is_device = |plane: &usize| outline.planes[*plane].header.name.starts_with("/device:");
        let devices: Vec<_> = chosen.planes.iter().copied().filter(is_device).collect();
        let has_hosts = devices.len() < chosen.planes.len();
        // Only for `kernels` is `name` that of an event.
        let of_events = if name == "kernels" { filter.clone() } else { filter.with_any_name() };
        // Any TPU of an op's host may be the one that names its program.
        let is_tpu = |plane: &usize| outline.planes[*plane].header.name.starts_with("/device:TPU:");
        let may_name = |plane: &usize| is_tpu(plane) || devices.binary_search(plane).is_ok();
        let naming: Vec<_> = chosen.on_hosts.iter().copied().filter(may_name).collect();
        let if_enough = |profile: &Arc<Profile>| {
            if has_hosts && !profile.can_spare_hosts(&of_events)? {
                return Ok(None);
            }
            let answer = table(profile)?;
            let has_unread = naming.iter().any(|plane| !profile.trace.planes[*plane].is_read);
            Ok(Some((answer, has_unread && profile.lacks_a_program.load(Relaxed))))
        };
        if !(has_hosts && devices.is_empty())
            && let Some((answer, lacks_names)) = self.ask_of(Some(&devices), if_enough)?
        {
            return if lacks_names { self.ask_of(Some(&naming), table) } else { Ok(answer) };
        }
        // A host's events are ops only where no device has any.
        let is_needed =
            |plane: &usize| is_device(plane) || chosen.on_hosts.binary_search(plane).is_ok();
        self.ask_of(Some(&Vec::from_iter((0..outline.planes.len()).filter(is_needed))), table)
    }
}

impl Profile {
    /// Whether devices have ops, and no note on the filter would list the hosts' names too.
    fn can_spare_hosts(&self, filter: &Filter) -> Result<bool> {
        let has_ops = !self.lines_with(&[Role::TpuOps, Role::GpuStream]).is_empty();
        Ok(has_ops && self.trace.select(&filter.events)?.notes.is_empty())
    }
}
