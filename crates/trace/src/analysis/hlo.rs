//! The compiled programs that a trace carries, and the categories of their instructions.

use foldhash::HashMap;
use tfmsg_messages::tensorflow::profiler::XStatValueOneof;
use tfmsg_messages::xla::{HloInstructionProto, HloProto};
use tfmsg_messages::{EcoBytes, EcoString, binary};
use tfmsg_wire::{Limits, Result};

use super::Role;
use crate::model::Trace;

pub const METADATA_PLANE: &str = "/host:metadata";

const ELEMENTWISE: &str = "abs acos acosh add and asin asinh atan2 atanh bitcast-convert cbrt ceil \
    clamp compare complex convert cosh cosine count-leading-zeros divide erf exponential \
    exponential-minus-one floor imag is-finite log log-plus-one logistic maximum minimum multiply \
    negate not or popcnt power real reduce-precision remainder round-nearest-afz \
    round-nearest-even rsqrt select shift-left shift-right-arithmetic shift-right-logical sign \
    sine sinh sqrt stochastic-convert subtract tan tanh xor";

pub struct Program {
    pub id: u64,
    pub module: String,
    /// A serialized `HloProto`.
    hlo: Option<EcoBytes>,
    path: Option<String>,
}

/// Splits `jit_f(7)`.
fn module_and_id(name: &str) -> Option<(&str, u64)> {
    let (module, id) = name.strip_suffix(')')?.rsplit_once('(')?;
    Some((module, id.parse::<i128>().ok()? as u64))
}

impl Trace {
    /// The programs of the metadata planes, then those that only a TPU's line of modules names.
    pub(super) fn programs(&self) -> Result<Vec<Program>> {
        let mut programs = Vec::new();
        for plane in self.planes.iter().filter(|plane| plane.header.name == METADATA_PLANE) {
            let header = self.whole_header(plane)?;
            let is_hlo = |id| {
                header
                    .stat_metadata
                    .get(id)
                    .is_some_and(|stat| stat.name.eq_ignore_ascii_case("hlo proto"))
            };
            for (key, metadata) in header.event_metadata.iter() {
                let stat = metadata.stats.iter().find(|stat| is_hlo(&stat.metadata_id));
                if let Some(XStatValueOneof::BytesValue(hlo)) =
                    stat.and_then(|stat| stat.value.as_ref())
                {
                    let (module, id) =
                        module_and_id(&metadata.name).unwrap_or((&metadata.name, *key as u64));
                    let path = self.source_of(plane).name().map(str::to_owned);
                    programs.push(Program {
                        id,
                        module: module.to_owned(),
                        hlo: Some(hlo.clone()),
                        path,
                    });
                }
            }
        }
        for line in self.lines_with(&[Role::TpuModules]) {
            let named = self
                .plane_of(&self.lines[line])
                .kinds
                .iter()
                .filter_map(|kind| module_and_id(&kind.own_name));
            programs.extend(named.map(|(module, id)| Program {
                id,
                module: module.to_owned(),
                hlo: None,
                path: None,
            }));
        }
        Ok(programs)
    }

    /// Each program, as `module(program_id)`.
    pub fn hlo_modules(&self) -> Result<Vec<(String, HloProto)>> {
        let mut seen = foldhash::HashSet::default();
        let programs = self
            .programs()?
            .into_iter()
            .filter(|program| program.hlo.is_some() && seen.insert(program.label()));
        programs.map(|program| Ok((program.label(), program.parse(self.limits)?))).collect()
    }
}

impl Program {
    fn label(&self) -> String {
        format!("{}({})", self.module, self.id)
    }

    fn parse(&self, limits: Limits) -> Result<HloProto> {
        let mut parsed = HloProto::default();
        binary::merge(&mut parsed, self.hlo.as_deref().unwrap_or_default(), limits).map_err(
            |error| {
                error
                    .in_file(self.path.as_deref())
                    .with_hint(format!("this is within the HLO of {:?}", self.label()))
            },
        )?;
        Ok(parsed)
    }

    /// The category of each instruction, by name.
    pub fn categories(&self, limits: Limits) -> Result<HashMap<EcoString, String>> {
        let parsed = self.parse(limits)?;
        let computations = parsed.hlo_module.iter().flat_map(|module| &module.computations);
        let instructions = computations.flat_map(|computation| &computation.instructions);
        Ok(instructions
            .map(|instruction| (instruction.name.clone(), category(instruction)))
            .collect())
    }
}

/// The categories are XLA's own, as XProf shows them.
fn category(instruction: &HloInstructionProto) -> String {
    match instruction.opcode.as_str() {
        "fusion" => {
            format!("{} fusion", instruction.fusion_kind.trim_start_matches('k').to_lowercase())
        }
        "transpose" | "copy" | "reshape" | "dynamic-reshape" => "data formatting".to_owned(),
        opcode if ELEMENTWISE.split(' ').any(|known| known == opcode) => {
            "non-fusion elementwise".to_owned()
        }
        opcode => opcode.to_owned(),
    }
}
