//! Writes the chosen events as another file.

mod chrome;
mod lanes;
mod perfetto;
mod rows;
mod xspace;

use std::io::Write;

use tfmsg_wire::Result;

use crate::{Filter, Profile};
use rows::Rows;

#[derive(Clone, Copy)]
pub enum ExportFormat {
    Chrome,
    Perfetto,
    XSpace,
}

impl Profile {
    /// Gives notes for the caller.
    pub fn export(
        &self,
        filter: &Filter,
        format: ExportFormat,
        out: &mut dyn Write,
    ) -> Result<Vec<String>> {
        let selection = self.select(filter)?;
        let notes = match format {
            ExportFormat::Chrome => {
                let rows = Rows::find(&self.trace, &selection)?;
                chrome::write(&rows, out).map(|()| rows.notes)?
            }
            ExportFormat::Perfetto => {
                let rows = Rows::find(&self.trace, &selection)?;
                perfetto::write(self, &rows, out).map(|()| rows.notes)?
            }
            ExportFormat::XSpace => xspace::write(&self.trace, &selection, out)?,
        };
        Ok([selection.notes, notes].concat())
    }
}
