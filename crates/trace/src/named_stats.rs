//! Reads the stats that a query knows as it is written, each into a field of its own.

use std::marker::PhantomData;

use tfmsg_wire::Result;

use crate::layout::Placed;
use crate::wanted::Wanted;
use crate::{Decoded, Event, Found, Place, Trace};

/// Implemented by [`named_stats!`](crate::named_stats).
pub trait NamedStats {
    const NAMES: &[&str];
    type Slots: Default + AsMut<[Found]>;
    type Places: Default + AsMut<[Place]> + AsRef<[Place]>;
    fn of(slots: Self::Slots) -> Self;
}

/// Declares a struct with a [`Found`] for each stat: the field's name, or the one after `=`.
#[macro_export]
macro_rules! named_stats {
    ($vis:vis struct $name:ident { $($field:ident $(= $stat:literal)?),* $(,)? }) => {
        $vis struct $name { $($vis $field: $crate::Found),* }

        impl $crate::NamedStats for $name {
            const NAMES: &[&str] = &[$([$($stat,)? stringify!($field)][0]),*];
            type Slots = [$crate::Found; [$(stringify!($field)),*].len()];
            type Places = [$crate::Place; [$(stringify!($field)),*].len()];

            #[inline]
            fn of([$($field),*]: Self::Slots) -> Self {
                Self { $($field),* }
            }
        }
    };
}

/// Finds those stats in one trace's events.
pub struct Picker<S>(Wanted, PhantomData<fn() -> S>);

impl<S: NamedStats> Picker<S> {
    pub fn new(trace: &Trace) -> Self {
        Self(Wanted::new(trace, S::NAMES.iter().copied()), PhantomData)
    }

    /// For the odd event. [`Picker::on`] is quicker for many.
    pub fn pick(&self, chunk: &Decoded, row: usize) -> Result<S> {
        let mut slots = S::Slots::default();
        self.0.walk(chunk, row, slots.as_mut())?;
        self.0.complete(chunk, row, slots.as_mut());
        Ok(S::of(slots))
    }

    pub fn on<'a>(&'a self, chunk: &'a Decoded<'a>) -> Picks<'a, S> {
        let plan = |layout: Option<&[Placed]>| {
            let mut places = S::Places::default();
            self.0.place(chunk.plane, layout?, places.as_mut()).then_some(places)
        };
        let plans: Vec<_> = chunk.layouts.iter().map(plan).collect();
        let lacks_all = |places: &S::Places| places.as_ref().iter().all(Place::is_absent);
        let lacking = plans.iter().map(|plan| plan.as_ref().is_some_and(lacks_all)).collect();
        Picks {
            wanted: &self.0,
            chunk: *chunk,
            plans,
            lacking,
            has_shared: chunk.plane.has_shared_stats,
        }
    }
}

/// Finds them in one chunk's events.
pub struct Picks<'a, S: NamedStats> {
    wanted: &'a Wanted,
    chunk: Decoded<'a>,
    has_shared: bool,
    /// These two are by layout.
    plans: Vec<Option<S::Places>>,
    lacking: Vec<bool>,
}

impl<S: NamedStats> Picks<'_, S> {
    /// Whether it is plain at a glance that the event has none of them.
    #[inline(always)]
    pub fn finds_none(&self, event: &Event) -> bool {
        self.has_none_of_its_own(event) && !self.shares(event)
    }

    /// As `finds_none`, whatever its metadata has.
    #[inline(always)]
    pub fn has_none_of_its_own(&self, event: &Event) -> bool {
        self.lacking[event.layout()]
    }

    #[inline(always)]
    pub fn at(&self, row: usize) -> Result<S> {
        if !self.shares(&self.chunk.events[row]) {
            return self.own_at(row);
        }
        self.walk(row, true).map(S::of)
    }

    /// As `at`, but without the stats of the event's metadata.
    #[inline(always)]
    pub fn own_at(&self, row: usize) -> Result<S> {
        self.placed(row).map_or_else(|| self.walk(row, false), Ok).map(S::of)
    }

    #[inline(always)]
    fn shares(&self, event: &Event) -> bool {
        self.has_shared && !self.chunk.kind(event).stats.is_empty()
    }

    #[inline(always)]
    fn placed(&self, row: usize) -> Option<S::Slots> {
        let event = &self.chunk.events[row];
        let places = self.plans[event.layout()].as_ref()?.as_ref();
        let window = self.chunk.data.get(event.content().start..)?.first_chunk()?;
        let mut slots = S::Slots::default();
        slots.as_mut().iter_mut().zip(places).for_each(|(slot, place)| *slot = place.read(window));
        Some(slots)
    }

    #[inline(never)]
    fn walk(&self, row: usize, with_metadata: bool) -> Result<S::Slots> {
        let placed = self.placed(row);
        let (is_placed, mut slots) = (placed.is_some(), placed.unwrap_or_default());
        if !is_placed {
            self.wanted.walk(&self.chunk, row, slots.as_mut())?;
        }
        if with_metadata {
            self.wanted.complete(&self.chunk, row, slots.as_mut());
        }
        Ok(slots)
    }
}
