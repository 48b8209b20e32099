//! `compilations`: each time that a function was compiled or traced again.

use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_trace::filter::matcher;
use tfmsg_wire::Result;

use crate::Profile;
use crate::enclosures::Enclosures;
use crate::query::Query;
use crate::steps::Mark;
use crate::timeline::Compilation;

row! {
    struct Row {
        function: Option<EcoString>,
        step: Option<i64>,
        start_ps: i64,
        duration_ps: i64,
    }
}

impl Profile {
    /// Each with the number of the step that its host was then dispatching.
    pub(crate) fn compilations(&self) -> Result<Vec<(&Compilation, Option<i64>)>> {
        let keyed = |at: &Mark| (self.host_of(at.line), (at.start_ps, at.end_ps, at.number));
        let hosts = Enclosures::by_key(self.marks()?.annotations().iter().map(keyed));
        let step = |Compilation { spot, .. }: &Compilation| {
            let steps = hosts.get(&self.host_of(spot.line))?;
            steps.innermost(spot.start_ps, spot.start_ps.saturating_add(1)).copied()
        };
        Ok(self.landmarks()?.compilations.iter().map(|one| (one, step(one))).collect())
    }
}

/// Here `name` matches the function's name.
pub fn table(query: Query) -> Result<Table> {
    let (selection, names) =
        (query.op_selection()?, query.filter.events.name.as_deref().map(matcher));
    let mut chosen = query.profile.compilations()?;
    chosen.retain(|(Compilation { function, spot }, step)| {
        selection.lines.binary_search(&spot.line).is_ok()
            && selection.overlaps(Some(spot.start_ps), spot.end_ps - spot.start_ps)
            && query.filter.step.is_none_or(|number| Some(number) == *step)
            && names.as_ref().is_none_or(|matches| function.as_deref().is_some_and(matches))
    });
    query.table(chosen.into_iter().map(|(Compilation { function, spot }, step)| Row {
        function: function.clone(),
        step,
        start_ps: spot.start_ps,
        duration_ps: spot.end_ps - spot.start_ps,
    }))
}
