//! What is known of an op, from its events and its program's HLO.

use std::borrow::Cow;

use tfmsg_messages::EcoString;
use tfmsg_messages::xla::HloInstructionProto;
use tfmsg_wire::Result;

use super::Work;
use super::reader::{OpKey, Origin};
use super::scope::scope_of;
use crate::Profile;
use crate::hlo::{self, Hlo};

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Op {
    pub name: Option<EcoString>,
    pub module: Option<EcoString>,
    pub program_id: Option<u64>,
    pub category: Option<EcoString>,
    pub flops: Option<i64>,
    pub bytes_accessed: Option<i64>,
    pub framework_op: Option<EcoString>,
    pub scope: Option<EcoString>,
    pub is_backward: bool,
    pub source: Option<EcoString>,
    /// These three are known where the trace has the op's HLO.
    pub opcode: Option<EcoString>,
    pub shape: Option<EcoString>,
    pub operand_shapes: Option<Vec<EcoString>>,
    /// Whether the framework op or the source is that of an instruction fused into it.
    pub inferred: bool,
    pub work: Work,
    pub origin: Origin,
    /// On a GPU. An op that launches several kernels is here once for each.
    pub kernel: Option<EcoString>,
}

impl Op {
    /// A loop's marker comes when its body has run, and the body's ops have that time already.
    pub fn is_control_flow(&self) -> bool {
        let stem = self.name.as_deref().and_then(|name| name.split('.').next());
        matches!(self.category.as_deref().or(stem), Some("while" | "conditional" | "cond" | "call"))
    }

    /// What keeps two ops in two rows.
    pub fn identity(&self) -> (Option<u64>, [&Option<EcoString>; 5]) {
        (self.program_id, [&self.module, &self.name, &self.framework_op, &self.opcode, &self.shape])
    }

    fn read_instruction(&mut self, program: &Hlo, instruction: &HloInstructionProto) {
        let shape = |one: &HloInstructionProto| Some(hlo::shape_text(one.shape.as_deref()?).into());
        self.category.get_or_insert_with(|| hlo::category(instruction));
        self.opcode = Some(instruction.opcode.clone());
        self.shape = shape(instruction);
        self.operand_shapes = program
            .operands(instruction)
            .and_then(|operands| operands.into_iter().map(shape).collect());
        self.framework_op = program.fused(instruction).find_map(hlo::framework_op);
        self.source = program.fused(instruction).find_map(|inner| program.source(inner));
        self.inferred = self.framework_op.is_some() && hlo::framework_op(instruction).is_none()
            || self.source.is_some() && program.source(instruction).is_none();
    }
}

/// From a stat such as `dense/MatMul:MatMul`.
fn without_type(stat: &Option<Cow<str>>) -> Option<EcoString> {
    let (name, _) =
        stat.as_deref().filter(|text| !text.starts_with("XlaModule"))?.rsplit_once(':')?;
    (!name.is_empty()).then(|| name.into())
}

impl Profile {
    pub(super) fn attribute(&self, key: &OpKey) -> Result<Op> {
        let owned = |text: &Option<Cow<str>>| text.as_deref().map(EcoString::from);
        let mut op = Op {
            name: owned(&key.name),
            module: owned(&key.module),
            program_id: key.program_id,
            category: owned(&key.category),
            flops: key.flops,
            bytes_accessed: key.bytes_accessed,
            origin: key.origin,
            kernel: owned(&key.kernel),
            ..Op::default()
        };
        if let Some(id) = key.program_id
            && let Some(program) = self.program(key.host, id, key.module.as_deref())?
        {
            op.module = Some(program.module.clone());
            if let Some((hlo, name)) = program.readable_hlo()?.zip(key.name.as_deref()) {
                hlo.instruction(name).into_iter().for_each(|found| op.read_instruction(hlo, found));
            }
        }
        let stated = without_type(&key.tf_op).or_else(|| without_type(&key.level_0));
        op.framework_op = match key.origin {
            Origin::TensorFlow | Origin::Dataset => op.name.clone(),
            Origin::Tpu => stated.or(op.framework_op),
            Origin::Xla => op.framework_op.or(owned(&key.stated_name)).or(stated),
            Origin::Kernel => op.framework_op.or(stated),
        };
        op.source = owned(&key.source).or(op.source);
        if let Some((scope, is_backward)) = op.framework_op.as_deref().map(scope_of) {
            (op.scope, op.is_backward) = (scope.map(EcoString::from), is_backward);
        }
        let numbered = key.name.as_deref().filter(|_| key.origin == Origin::Xla);
        let stem = numbered
            .map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('.'));
        let stated_type = key.category.as_deref().filter(|_| key.origin.is_compiled());
        let op_type = stated_type.or(op.opcode.as_deref()).or(stem).unwrap_or_default();
        let by_event = match key.origin {
            Origin::Tpu => key.work.filter(|_| matches!(op_type, "copy-start" | "copy-done")),
            _ => key.work,
        };
        op.work = Work::of_type(op_type).or(by_event).unwrap_or_default();
        Ok(op)
    }
}
