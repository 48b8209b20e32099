//! `Profile`: a trace, the roles of its lines, and what has been found in it so far.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use tfmsg_trace::{Line, NameId, Plane, Selection, Trace};
use tfmsg_wire::Result;

use crate::ops::{Stages, Survey};
use crate::programs::Programs;
use crate::steps::{Launches, Marks, Placer, Window};
use crate::timeline::{Landmarks, PlaneTime};

/// What a line is to the analysis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    TpuOps,
    TpuAsyncOps,
    TpuModules,
    GpuStream,
    DeviceSteps,
    /// Any other line of a device. Most are derived from its ops, and would count them twice.
    Derived,
    Host,
}

#[derive(Clone, Default)]
pub struct Filter {
    pub events: tfmsg_trace::Filter,
    pub step: Option<i64>,
}

impl Filter {
    /// For a table whose `name` filter is not about events' names.
    pub(crate) fn with_any_name(&self) -> Self {
        Self { events: tfmsg_trace::Filter { name: None, ..self.events.clone() }, step: self.step }
    }
}

pub struct Profile {
    pub trace: Arc<Trace>,
    /// By line.
    pub(crate) roles: Vec<Role>,
    /// By plane, and then by kind: whether such an event marks the end of an op.
    pub(crate) end_markers: Vec<Vec<bool>>,
    pub(crate) programs: Cache<Programs>,
    pub(crate) own_programs: Cache<Programs>,
    /// Whether an op's program was looked for in vain.
    pub(crate) lacks_a_program: AtomicBool,
    pub(crate) marks: Cache<Marks>,
    pub(crate) launches: Cache<Arc<Launches>>,
    pub(crate) placer: Cache<Placer>,
    pub(crate) survey: Cache<Survey>,
    pub(crate) stages: Cache<Stages>,
    pub(crate) windows: Cache<Vec<Window>>,
    pub(crate) landmarks: Cache<Landmarks>,
    /// By plane.
    pub(crate) plane_times: Vec<Cache<Arc<PlaneTime>>>,
}

/// Found on first need. No lock is held meanwhile, so a fork or an interrupt leaves none behind.
pub(crate) struct Cache<T>(OnceLock<T>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Cache<T> {
    pub fn if_found(&self) -> Option<&T> {
        self.0.get()
    }

    pub fn get(&self, find: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.0.get() {
            Some(found) => Ok(found),
            None => find().map(|found| self.0.get_or_init(|| found)),
        }
    }
}

fn role(trace: &Trace, line: &Line) -> Role {
    let Some(device) = trace.plane_of(line).header.name.strip_prefix("/device:") else {
        return Role::Host;
    };
    match trace.names.lines.name(line.name) {
        "Steps" => Role::DeviceSteps,
        "XLA Ops" | "Sparse Core Ops" if device.starts_with("TPU:") => Role::TpuOps,
        "Async XLA Ops" => Role::TpuAsyncOps,
        "XLA Modules" if device.starts_with("TPU:") => Role::TpuModules,
        name if name.starts_with("Stream #") && device.starts_with("GPU:") => Role::GpuStream,
        _ => Role::Derived,
    }
}

fn end_markers(plane: &Plane) -> Vec<bool> {
    plane.kinds.iter().map(|kind| kind.own_name.starts_with("end: ")).collect()
}

impl Profile {
    pub fn new(trace: Trace) -> Self {
        Self {
            roles: trace.lines.iter().map(|line| role(&trace, line)).collect(),
            end_markers: trace.planes.iter().map(end_markers).collect(),
            plane_times: trace.planes.iter().map(|_| Cache::default()).collect(),
            trace: Arc::new(trace),
            programs: Cache::default(),
            own_programs: Cache::default(),
            lacks_a_program: AtomicBool::new(false),
            marks: Cache::default(),
            launches: Cache::default(),
            placer: Cache::default(),
            survey: Cache::default(),
            stages: Cache::default(),
            windows: Cache::default(),
            landmarks: Cache::default(),
        }
    }

    /// The events that a filter chooses. A step stands for its window of time.
    pub fn select(&self, filter: &Filter) -> Result<Selection> {
        let mut selection = self.trace.select(&filter.events)?;
        if let Some(number) = filter.step {
            self.narrow_to_step(&mut selection, number)?;
        }
        Ok(selection)
    }

    pub(crate) fn host_of(&self, line: usize) -> NameId {
        self.trace.plane_of(&self.trace.lines[line]).host
    }

    /// The lines with events that have one of these roles.
    pub(crate) fn lines_with(&self, roles: &[Role]) -> Vec<usize> {
        let has_role = |line: &usize| {
            self.trace.lines[*line].has_events() && roles.contains(&self.roles[*line])
        };
        (0..self.roles.len()).filter(has_role).collect()
    }

    /// The devices' lines with these roles, or the hosts' lines where there are none.
    pub(crate) fn device_or_host_lines(&self, roles: &[Role]) -> Vec<usize> {
        Some(self.lines_with(roles))
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| self.lines_with(&[Role::Host]))
    }
}
