//! `top`, with a TPU's ops timed as `ops` times them.

use tfmsg_table::Table;
use tfmsg_trace::nesting::Span;
use tfmsg_trace::{Decoded, TopOptions};
use tfmsg_wire::Result;

use crate::ops::DeviceClock;
use crate::profile::{Filter, Profile, Role};

impl Profile {
    pub fn top(&self, filter: &Filter, options: &TopOptions) -> Result<Table> {
        let clock = DeviceClock::new(&self.trace);
        let by_device_clock = |chunk: &Decoded, spans: &mut [Span]| {
            if self.roles[chunk.chunk.line] != Role::TpuOps {
                return Ok(());
            }
            let times = clock.on(chunk);
            let mut spans = spans.iter_mut();
            for (row, event) in chunk.events.iter().enumerate() {
                if let Some(span) = event.start_ps().and_then(|_| spans.next())
                    && let Some((start_ps, duration_ps)) = times.span(row)?
                {
                    *span = Span::new(start_ps, duration_ps, span.tag);
                }
            }
            Ok(())
        };
        self.trace.top(self.select(filter)?, options, &by_device_clock)
    }
}
