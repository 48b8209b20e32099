//! Turns a chunk's events into the fields of their packets.

use foldhash::HashMap;
use tfmsg_messages::EcoString;
use tfmsg_trace::{COPIES_IN_FLIGHT, Decoded, NameId, StatValue};
use tfmsg_wire::{Result, interrupt, memory};

use super::flows::{CORRELATION, Kernels};
use crate::Profile;
use crate::allocations::{Allocator, Gauge, Texts};
use crate::export::rows::{Rendered, Rows, Slice};
use crate::profile::Role;

/// An argument's name: a stat's, or else `long_name`.
pub type Label = Option<NameId>;

#[derive(Clone, Copy)]
pub enum Field {
    Name(NameId),
    Int(NameId, i64),
    Double(NameId, f64),
    /// With its position in [`Content::texts`].
    Text(Label, u32),
    /// With its first flow's id, as is a kernel.
    Launch(u64),
    Kernel(u64),
}

#[derive(Default)]
pub struct Content {
    pub fields: Vec<Field>,
    /// Each distinct text, and its id once it is interned, or else 0.
    pub texts: Vec<(EcoString, u64)>,
    /// When an allocator had how many bytes in use.
    pub levels: Vec<(Allocator, i64, i64)>,
}

impl Content {
    fn add_text(&mut self, text: &str) -> u32 {
        interrupt::checkpoint(text.len());
        self.texts.push((text.into(), 0));
        self.texts.len() as u32 - 1
    }
}

/// Where a chunk's texts are in its content.
#[derive(Default)]
struct Positions<'a> {
    by_text: HashMap<&'a str, u32>,
    /// For the texts of metadata, which can be long, and would be hashed again for each event.
    by_address: HashMap<*const str, u32>,
}

impl<'a> Positions<'a> {
    #[inline]
    fn of(&mut self, text: &'a str, chunk: &Decoded, content: &mut Content) -> u32 {
        *match chunk.data.as_ptr_range().contains(&text.as_ptr()) {
            true => self.by_text.entry(text).or_insert_with(|| content.add_text(text)),
            false => self.by_address.entry(text).or_insert_with(|| content.add_text(text)),
        }
    }
}

pub struct State {
    /// For each stat, the event that it was last written for.
    written: Vec<i64>,
    allocators: Texts,
}

pub struct Reader<'a> {
    rows: &'a Rows<'a>,
    roles: &'a [Role],
    kernels: Kernels,
    gauge: Gauge,
}

impl<'a> Reader<'a> {
    pub fn new(profile: &'a Profile, rows: &'a Rows<'a>, kernels: Kernels) -> Self {
        Self { rows, roles: &profile.roles, kernels, gauge: Gauge::new(rows.trace) }
    }

    pub fn state(&self) -> State {
        State { written: vec![-1; self.rows.trace.names.stats.len()], allocators: Texts::default() }
    }

    /// The stats that hold a `correlation_id`, a link's type and its id, on a line of this role.
    fn flow_stats(&self, role: Role) -> [Option<NameId>; 3] {
        let names = match role {
            _ if self.kernels.is_empty() => [None; 3],
            Role::Host => ["correlation_id", "_pt", "_p"].map(Some),
            Role::GpuStream => [Some("correlation_id"), None, None],
            Role::TpuModules => [None, Some("_ct"), Some("_c")],
            _ => [None; 3],
        };
        names.map(|name| self.rows.trace.names.stats.id(name?))
    }

    pub fn read(&self, state: &mut State, chunk: &Decoded) -> Result<Rendered<Content>> {
        let (role, budget) = (self.roles[chunk.chunk.line], chunk.trace.budget());
        let (flow_stats, long_names) = (self.flow_stats(role), &chunk.trace.names.long_names);
        let (mut content, mut positions) = (Content::default(), Positions::default());
        content.fields.reserve(chunk.data.len().min(1 << 20) / 6);
        let mut slices = Vec::with_capacity(chunk.events.len());
        for (row, start_ns, end_ns) in self.rows.chosen(chunk) {
            let (event, first) = (&chunk.events[row], content.fields.len());
            let kind = chunk.kind(event);
            let most = 4 + kind.stats.len() + event.content().len() / 2;
            let room = budget.holds(COPIES_IN_FLIGHT * size_of_val(&content.fields[..]));
            room.and_then(|()| {
                memory::check_growth(first, content.fields.capacity(), most, size_of::<Field>())
            })
            .map_err(|error| chunk.locate(error.at(event.content().start as u64), row))?;
            content.fields.extend(kind.name.map(Field::Name));
            if let Some(text) = kind.long_name.map(|id| long_names.name(id)) {
                let position = positions.of(text, chunk, &mut content);
                content.fields.push(Field::Text(None, position));
            }
            let (id, mut flow_values) = (chunk.ordinal(row), [None; 3]);
            chunk.all_stats(row, |name, value| {
                let written = &mut state.written;
                let Some(name) = name.filter(|name| written[*name as usize] != id) else { return };
                written[name as usize] = id;
                if let Some(at) = flow_stats.iter().position(|stat| *stat == Some(name)) {
                    flow_values[at] = value.integer().map(|number| number as u64);
                }
                let field = match value {
                    StatValue::Int(number) => Field::Int(name, number),
                    StatValue::Uint(number) => match i64::try_from(number) {
                        Ok(number) => Field::Int(name, number),
                        // Perfetto would show it as negative.
                        Err(_) => Field::Text(
                            Some(name),
                            content.add_text(itoa::Buffer::new().format(number)),
                        ),
                    },
                    StatValue::Double(number) => Field::Double(name, number),
                    StatValue::Text(text) => {
                        Field::Text(Some(name), positions.of(text, chunk, &mut content))
                    }
                    StatValue::Bytes(_) | StatValue::Ref(_) | StatValue::Missing => return,
                };
                content.fields.push(field);
            })?;
            let [correlation_id, link_type, link_id] = flow_values;
            for (link_type, id) in
                [(CORRELATION, correlation_id), (link_type.unwrap_or(0), link_id)]
            {
                let flow = id.and_then(|id| self.kernels.flow(chunk.plane.host, (link_type, id)));
                content.fields.extend(flow.map(if role == Role::Host {
                    Field::Launch
                } else {
                    Field::Kernel
                }));
            }
            if role == Role::Host
                && let Some((allocator, bytes)) =
                    self.gauge.read(&mut state.allocators, chunk, row)?
            {
                content.levels.push((allocator, start_ns, bytes));
            }
            slices.push(Slice { start_ns, end_ns, content: first..content.fields.len() });
        }
        let size_bytes = content.fields.capacity() * size_of::<Field>()
            + content.texts.iter().map(|(text, _)| 48 + text.len()).sum::<usize>();
        Ok(Rendered { slices, content, size_bytes })
    }
}
