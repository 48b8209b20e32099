//! Perfetto's own format: a `Trace` message, whose packets hold track events.
//!
//! All threads turn events into lists of fields. The calling thread then makes packets of those, in
//! order, since each packet depends on the ones before it for its time and its interned texts.
//!
//! <https://perfetto.dev/docs/reference/synthetic-track-event>

mod fields;
mod flows;
mod packets;
mod wire;

use std::io::Write;

use tfmsg_wire::Result;

use super::rows::Rows;
use crate::Profile;

pub fn write(profile: &Profile, rows: &Rows, out: &mut dyn Write) -> Result<()> {
    let (kernels, forks) = flows::find(profile, rows)?;
    let reader = fields::Reader::new(profile, rows, kernels);
    let mut packets = packets::Packets::new(rows, forks, out);
    rows.write(|| reader.state(), |state, chunk| reader.read(state, chunk), &mut packets)?;
    packets.finish()
}
