//! The compiled programs that a trace carries. Each one's HLO is parsed once, when it is needed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashSet};
use tfmsg_messages::tensorflow::profiler::XStatValueOneof;
use tfmsg_messages::xla::HloProto;
use tfmsg_messages::{EcoBytes, EcoString, binary};
use tfmsg_storage::Source;
use tfmsg_trace::{NameId, Plane};
use tfmsg_wire::{Limits, Result};

use crate::hlo::Hlo;
use crate::profile::{Cache, Profile, Role};

pub const METADATA_PLANE: &str = "/host:metadata";

pub struct Program {
    pub id: u64,
    pub module: EcoString,
    pub host: NameId,
    /// A serialized `HloProto`.
    stored: Option<EcoBytes>,
    /// Shared with each other host's program of the same bytes.
    parsed: Arc<Cache<Option<Hlo>>>,
    path: Option<String>,
    limits: Limits,
}

#[derive(Default)]
pub struct Programs {
    pub all: Vec<Program>,
    by_id: HashMap<u64, Vec<usize>>,
}

/// Splits `jit_f(7)`.
fn module_and_id(name: &str) -> Option<(&str, u64)> {
    let (module, id) = name.strip_suffix(')')?.rsplit_once('(')?;
    Some((module, id.parse::<i128>().ok()? as u64))
}

impl Programs {
    /// Ids are a host's own. Another host's program serves only if it has the op's module too.
    pub fn find(&self, host: NameId, id: u64, module: Option<&str>) -> Option<&Program> {
        let with_id = || self.by_id.get(&id).into_iter().flatten().map(|index| &self.all[*index]);
        let is_named = |program: &&Program| module.is_none_or(|module| module == program.module);
        let own = with_id().filter(is_named).find(|program| program.host == host);
        let module = module.or(own.map(|own| own.module.as_str()));
        let has_hlo = |program: &&Program| program.has_hlo();
        let alike = || with_id().filter(has_hlo).find(|other| Some(&*other.module) == module);
        own.filter(has_hlo).or_else(alike).or(own)
    }
}

impl Profile {
    pub(crate) fn programs(&self) -> Result<&Programs> {
        self.programs.get(|| self.programs_of(|_| true))
    }

    /// As [`Programs::find`]. Hosts whose events were not read are looked at only if need be.
    pub(crate) fn program(
        &self,
        host: NameId,
        id: u64,
        module: Option<&str>,
    ) -> Result<Option<&Program>> {
        let own = self.own_programs.get(|| {
            let planes = self.trace.planes.iter().filter(|plane| !plane.lines.is_empty());
            let hosts: HashSet<_> = planes.map(|plane| plane.host).collect();
            let is_partial = hosts.len() < self.trace.names.hosts.len();
            if is_partial {
                self.programs_of(|host| hosts.contains(&host))
            } else {
                Ok(Programs::default())
            }
        })?;
        match own.find(host, id, module).filter(|found| found.host == host && found.has_hlo()) {
            None => {
                let found = self.programs()?.find(host, id, module);
                self.lacks_a_program.fetch_or(found.is_none(), Relaxed);
                Ok(found)
            }
            found => Ok(found),
        }
    }

    /// The programs of the metadata planes, then those that only a TPU's line of modules names.
    fn programs_of(&self, is_chosen: impl Fn(NameId) -> bool) -> Result<Programs> {
        let (trace, mut programs) = (&self.trace, Programs::default());
        let mut shared = HashMap::<Option<EcoBytes>, Arc<Cache<Option<Hlo>>>>::default();
        let mut add = |plane: &Plane, module: &str, id, stored: Option<EcoBytes>| {
            let entry = shared.entry(stored);
            let (stored, parsed) = (entry.key().clone(), entry.or_default().clone());
            let path = trace.source_of(plane).name().map(str::to_owned);
            let (module, host, limits) = (module.into(), plane.host, trace.limits);
            programs.by_id.entry(id).or_default().push(programs.all.len());
            programs.all.push(Program { id, module, host, stored, parsed, path, limits });
        };
        let is_wanted =
            |plane: &&Plane| plane.header.name == METADATA_PLANE && is_chosen(plane.host);
        let planes = || trace.planes.iter().filter(is_wanted);
        Source::prefetch_all(
            planes().map(|plane| (trace.source_of(plane), &plane.header_ranges[..])),
        )?;
        for plane in planes() {
            let header = trace.whole_header(plane)?;
            let is_hlo = |id| {
                let stat = header.stat_metadata.get(id);
                stat.is_some_and(|stat| stat.name.eq_ignore_ascii_case("hlo proto"))
            };
            for (key, metadata) in header.event_metadata.iter() {
                let stat = metadata.stats.iter().find(|stat| is_hlo(&stat.metadata_id));
                if let Some(XStatValueOneof::BytesValue(hlo)) =
                    stat.and_then(|stat| stat.value.as_ref())
                {
                    let (module, id) =
                        module_and_id(&metadata.name).unwrap_or((&metadata.name, *key as u64));
                    add(plane, module, id, Some(hlo.clone()));
                }
            }
        }
        for line in self.lines_with(&[Role::TpuModules]) {
            let plane = trace.plane_of(&trace.lines[line]);
            let named = plane.kinds.iter().filter_map(|kind| module_and_id(&kind.own_name));
            named.for_each(|(module, id)| add(plane, module, id, None));
        }
        Ok(programs)
    }

    /// Each program, as `module(program_id)`.
    pub fn hlo_modules(&self) -> Result<Vec<(String, Arc<HloProto>)>> {
        let (mut seen, mut modules) = (HashSet::default(), Vec::new());
        for program in &self.programs()?.all {
            if let Some(stored) = program.stored.as_ref().filter(|_| seen.insert(program.label())) {
                let proto = match program.readable_hlo()? {
                    Some(hlo) => hlo.proto.clone(),
                    None => program.parse(stored)?.proto,
                };
                modules.push((program.label(), proto));
            }
        }
        Ok(modules)
    }
}

impl Program {
    pub fn has_hlo(&self) -> bool {
        self.stored.is_some()
    }

    pub fn label(&self) -> String {
        format!("{}({})", self.module, self.id)
    }

    fn parse(&self, stored: &[u8]) -> Result<Hlo> {
        let mut proto = HloProto::default();
        binary::merge(&mut proto, stored, self.limits).map_err(|error| {
            let hint = format!("this is within the HLO of {:?}", self.label());
            error.in_file(self.path.as_deref()).with_hint(hint)
        })?;
        Ok(Hlo::new(proto))
    }

    /// `None` also where the HLO is damaged.
    pub fn readable_hlo(&self) -> Result<Option<&Hlo>> {
        let parse = || match self.stored.as_deref().map(|stored| self.parse(stored)) {
            Some(Err(error)) if error.is_damage() => Ok(None),
            parsed => parsed.transpose(),
        };
        self.parsed.get(parse).map(Option::as_ref)
    }
}
