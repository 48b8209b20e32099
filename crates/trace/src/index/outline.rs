//! Reads where a file's planes lie, and what tells which of them a filter chooses.

use std::ops::Range;

use tfmsg_messages::tensorflow::profiler::{XPlane, XSpace};
use tfmsg_messages::{EcoString, Reflect};
use tfmsg_storage::{Source, lookalike};
use tfmsg_table::Loss;
use tfmsg_wire::memory::{self, Budget};
use tfmsg_wire::{Result, interrupt};

use super::OpenOptions;
use super::planes::{CHILD_BYTES, Indexer, not_a_trace};
use crate::model::in_plane;

pub struct Outline {
    pub source: Source,
    /// Without its planes.
    pub header: XSpace,
    /// Of the planes that name none of their own.
    pub host: EcoString,
    /// Each plane's bytes, and its fields up to its name. In a file of several hosts it has its
    /// stats too, as one of them names its host.
    pub planes: Vec<(Range<u64>, XPlane)>,
    pub losses: Vec<Loss>,
}

impl Outline {
    pub fn read(
        source: &Source,
        fallback_host: &str,
        options: &OpenOptions,
        budget: &Budget,
        losses: Vec<Loss>,
    ) -> Result<Self> {
        let mut indexer = Indexer::new(source, options, budget, losses);
        let parts = indexer.parts(0..source.size_bytes(), 0, false);
        let parts = parts.map_err(|error| error.in_field("XSpace"))?;
        let plane_parts = |indexer: &mut Indexer, until_name: bool| {
            let split = |(position, bytes): (usize, &Range<u64>)| {
                interrupt::poll()?;
                let parts = indexer.parts(bytes.clone(), 1, until_name);
                parts.map_err(|error| in_plane(error, position))
            };
            parts.children.iter().enumerate().map(split).collect::<Result<Vec<_>>>()
        };
        let mut heads = plane_parts(&mut indexer, true)?;
        if let Some((fault, _)) = parts.fault {
            let fault = fault.in_field("XSpace");
            if heads.is_empty() || lookalike::describe(&source.head()?).is_some() {
                return Err(fault);
            }
            indexer.lose(fault, None)?;
        }
        let mut header = XSpace::default();
        for range in &parts.others {
            indexer.merge(&mut header, range, 0, |error| error.in_field("XSpace"))?;
        }
        if heads.is_empty()
            && !parts.others.is_empty()
            && (&header as &dyn Reflect).present_fields().next().is_none()
        {
            return Err(not_a_trace("it has none of a trace's fields", 0));
        }
        if header.hostnames.len() > 1 {
            heads = plane_parts(&mut indexer, false)?;
        }
        memory::check_room(heads.len() * CHILD_BYTES)?;
        // Whatever is lost here is lost again, and reported, when the plane is read.
        let losses = std::mem::take(&mut indexer.losses);
        let mut planes = Vec::with_capacity(heads.len());
        for (position, (head, bytes)) in heads.into_iter().zip(parts.children).enumerate() {
            planes.push((bytes, indexer.plane_header(position, head, false)?.0));
        }
        let host = header.hostnames.first().filter(|name| !name.is_empty());
        let host = host.cloned().unwrap_or_else(|| fallback_host.into());
        source.check_unchanged()?;
        Ok(Self { source: source.clone(), header, host, planes, losses })
    }
}
