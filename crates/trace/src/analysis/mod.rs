//! Answers that know what TensorFlow's and XLA's events mean: ops, steps and comparisons.

mod activity;
mod diff;
mod enclosures;
mod hlo;
mod launches;
mod op_events;
mod op_sums;
mod ops;
mod overruns;
mod placement;
mod steps;

pub use activity::Activity;
pub use hlo::METADATA_PLANE;
pub use steps::Step;

use crate::model::{Line, Trace};

/// What a line is to the analysis.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    TpuOps,
    TpuModules,
    GpuStream,
    DeviceSteps,
    /// Any other line of a device. Most are derived from its ops, and would count them twice.
    Derived,
    Host,
}

impl Trace {
    fn role(&self, line: &Line) -> Role {
        let Some(device) = self.plane_of(line).header.name.strip_prefix("/device:") else {
            return Role::Host;
        };
        match self.names.lines.name(line.name) {
            "Steps" => Role::DeviceSteps,
            "XLA Ops" | "Sparse Core Ops" if device.starts_with("TPU:") => Role::TpuOps,
            "XLA Modules" if device.starts_with("TPU:") => Role::TpuModules,
            name if name.starts_with("Stream #") && device.starts_with("GPU:") => Role::GpuStream,
            _ => Role::Derived,
        }
    }

    /// The lines with events that have one of these roles.
    fn lines_with(&self, roles: &[Role]) -> Vec<usize> {
        let has_role = |line: &Line| line.num_events > 0 && roles.contains(&self.role(line));
        (0..self.lines.len()).filter(|line| has_role(&self.lines[*line])).collect()
    }

    /// The devices' lines with these roles, or the hosts' lines where there are none.
    fn device_or_host_lines(&self, roles: &[Role]) -> Vec<usize> {
        Some(self.lines_with(roles))
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| self.lines_with(&[Role::Host]))
    }
}
