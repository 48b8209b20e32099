//! A compiled program's instructions: their operands, shapes and origins.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tfmsg_messages::EcoString;
use tfmsg_messages::xla::{
    HloInstructionProto, HloModuleProto, HloProto, PrimitiveType, ShapeProto,
};

const ELEMENTWISE: &str = "abs acos acosh add and asin asinh atan2 atanh bitcast-convert cbrt ceil \
    clamp compare complex convert cosh cosine count-leading-zeros divide erf exponential \
    exponential-minus-one floor imag is-finite log log-plus-one logistic maximum minimum multiply \
    negate not or popcnt power real reduce-precision remainder round-nearest-afz \
    round-nearest-even rsqrt select shift-left shift-right-arithmetic shift-right-logical sign \
    sine sinh sqrt stochastic-convert subtract tan tanh xor";

/// The positions of an instruction's computation, and of the instruction in it.
type Place = (usize, usize);

pub struct Hlo {
    pub proto: Arc<HloProto>,
    by_name: HashMap<EcoString, Place>,
    by_id: HashMap<i64, Place>,
    computations: HashMap<i64, usize>,
}

impl Hlo {
    pub fn new(proto: HloProto) -> Self {
        let (mut by_name, mut by_id) = (HashMap::default(), HashMap::default());
        let mut computations = HashMap::default();
        let all = proto.hlo_module.iter().flat_map(|module| module.computations.iter());
        for (outer, computation) in all.enumerate() {
            computations.insert(computation.id, outer);
            for (inner, instruction) in computation.instructions.iter().enumerate() {
                by_name.insert(instruction.name.clone(), (outer, inner));
                by_id.insert(instruction.id, (outer, inner));
            }
        }
        Self { proto: Arc::new(proto), by_name, by_id, computations }
    }

    pub fn module(&self) -> Option<&HloModuleProto> {
        self.proto.hlo_module.as_deref()
    }

    fn at(&self, (outer, inner): Place) -> Option<&HloInstructionProto> {
        self.module()?.computations.get(outer)?.instructions.get(inner)
    }

    pub fn instruction(&self, name: &str) -> Option<&HloInstructionProto> {
        self.at(*self.by_name.get(name)?)
    }

    pub fn with_id(&self, id: i64) -> Option<&HloInstructionProto> {
        self.at(*self.by_id.get(&id)?)
    }

    pub fn has_computation(&self, id: i64) -> bool {
        self.computations.contains_key(&id)
    }

    /// `None` if one is missing.
    pub fn operands(&self, instruction: &HloInstructionProto) -> Option<Vec<&HloInstructionProto>> {
        instruction.operand_ids.iter().map(|id| self.with_id(*id)).collect()
    }

    /// The instruction, and then what is fused into it, last first and without parameters.
    pub fn fused<'a>(
        &'a self,
        instruction: &'a HloInstructionProto,
    ) -> impl Iterator<Item = &'a HloInstructionProto> {
        // A damaged program can call itself.
        let (mut waiting, mut entered) = (vec![instruction], HashSet::default());
        std::iter::from_fn(move || {
            let next = waiting.pop()?;
            let called =
                next.called_computation_ids.iter().rev().filter(|_| next.opcode == "fusion");
            for id in called.filter(|id| entered.insert(**id)) {
                let computation =
                    self.computations.get(id).and_then(|at| self.module()?.computations.get(*at));
                let inner =
                    computation.into_iter().flat_map(|computation| computation.instructions.iter());
                waiting.extend(inner.filter(|inner| inner.opcode != "parameter"));
            }
            Some(next)
        })
    }

    /// `file:line`.
    pub fn source(&self, instruction: &HloInstructionProto) -> Option<EcoString> {
        fn with_id<T>(items: &[T], id: i32) -> Option<&T> {
            items.get(usize::try_from(id).ok()?.checked_sub(1)?)
        }
        let metadata = instruction.metadata.as_deref()?;
        if !metadata.source_file.is_empty() {
            return Some(format!("{}:{}", metadata.source_file, metadata.source_line).into());
        }
        let index = self.module()?.stack_frame_index.as_deref()?;
        let frame = with_id(&index.stack_frames, metadata.stack_frame_id)?;
        let place = with_id(&index.file_locations, frame.file_location_id)?;
        Some(format!("{}:{}", with_id(&index.file_names, place.file_name_id)?, place.line).into())
    }
}

pub fn framework_op(instruction: &HloInstructionProto) -> Option<EcoString> {
    Some(instruction.metadata.as_deref()?.op_name.clone()).filter(|name| !name.is_empty())
}

/// Such as `BF16`.
pub fn element_type(shape: &ShapeProto) -> Option<&'static str> {
    PrimitiveType::try_from(shape.element_type).ok().map(|known| known.as_str_name())
}

/// `bf16[8,128]`, or `(a, b)` for a tuple.
pub fn shape_text(shape: &ShapeProto) -> String {
    match element_type(shape).unwrap_or("?") {
        "TUPLE" => {
            format!(
                "({})",
                shape.tuple_shapes.iter().map(shape_text).collect::<Vec<_>>().join(", ")
            )
        }
        name => {
            let sizes: Vec<_> = shape.dimensions.iter().map(i64::to_string).collect();
            format!("{}[{}]", name.to_lowercase(), sizes.join(","))
        }
    }
}

/// The categories are XLA's own, as XProf shows them.
pub fn category(instruction: &HloInstructionProto) -> EcoString {
    match instruction.opcode.as_str() {
        "fusion" => {
            let kind = instruction.fusion_kind.trim_start_matches('k').to_lowercase();
            format!("{kind} fusion").into()
        }
        "transpose" | "copy" | "reshape" | "dynamic-reshape" => "data formatting".into(),
        opcode if ELEMENTWISE.split(' ').any(|known| known == opcode) => {
            "non-fusion elementwise".into()
        }
        _ => instruction.opcode.clone(),
    }
}
