//! Gives a stat a column: its name, its type, and each value in that type.

use tfmsg_table::{Cell, Column, ColumnType};
use tfmsg_wire::memory::Allowance;
use tfmsg_wire::{Error, Result, spelling};

use crate::dictionary::NameId;
use crate::filter::Selection;
use crate::layout::Placed;
use crate::model::Trace;
use crate::scan::{COPIES_IN_FLIGHT, Decoded};
use crate::stat::{Found, StatValue};
use crate::wanted::Wanted;

pub struct StatRequest {
    pub name: String,
    /// `None` picks the first type that holds every value.
    pub column_type: Option<ColumnType>,
}

pub struct StatColumn {
    pub stat: String,
    pub column: String,
    pub column_type: ColumnType,
}

/// The stats that a query asked for.
#[derive(Default)]
pub struct StatColumns {
    pub columns: Vec<StatColumn>,
    pub wanted: Wanted,
    pub notes: Vec<String>,
}

/// Which column types hold all the values seen of a stat. Sets of values combine by `|=`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct StatTypes {
    /// `SEEN`, and the bit of each `ColumnType` that fails a value.
    pub bits: u8,
}

const SEEN: u8 = 0x80;

impl StatTypes {
    #[inline(always)]
    pub fn of(value: StatValue) -> Self {
        let bit = |column_type: ColumnType, fails: bool| u8::from(fails) << column_type as u8;
        let is_inexact =
            |size: u64| size >> 53 != 0 && size.leading_zeros() + size.trailing_zeros() < 11;
        let below = |column_type: ColumnType| (1 << column_type as u8) - 1;
        let failing = match value {
            StatValue::Missing => 0,
            StatValue::Int(n) => {
                bit(ColumnType::Uint64, n < 0)
                    | bit(ColumnType::Float64, is_inexact(n.unsigned_abs()))
            }
            StatValue::Uint(n) => {
                bit(ColumnType::Int64, n >> 63 != 0) | bit(ColumnType::Float64, is_inexact(n))
            }
            StatValue::Double(_) => below(ColumnType::Float64),
            StatValue::Text(_) | StatValue::Ref(_) => below(ColumnType::String),
            StatValue::Bytes(_) => below(ColumnType::Binary),
        };
        Self { bits: SEEN | failing }
    }

    fn is_seen(self) -> bool {
        self.bits != 0
    }

    pub fn narrowest(self) -> ColumnType {
        ColumnType::ALL[self.bits.trailing_ones() as usize]
    }
}

impl std::ops::BitOrAssign for StatTypes {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.bits |= other.bits;
    }
}

impl Trace {
    /// By the id of a stat's name: the types that hold its values on the chosen events.
    fn stat_types(&self, selection: &Selection) -> Result<Vec<StatTypes>> {
        let is_whole = selection.takes_whole_lines() && selection.lines.len() == self.lines.len();
        if let Some(kinds) = self.stat_types.get().filter(|_| is_whole) {
            return Ok(kinds.clone());
        }
        let blank = || vec![StatTypes::default(); self.names.stats.len()];
        let note_chunk = |(kinds, seen): &mut (Vec<StatTypes>, foldhash::HashSet<_>),
                          chunk: Decoded| {
            let mut note = |id, types| {
                if let Some(name) = chunk.plane.stat_ids.get(id) {
                    kinds[name as usize] |= types;
                }
            };
            // Any value of up to 7 bytes fits the same types, so one event tells of its layout.
            let is_short = |stats: &[Placed]| stats.iter().all(|stat| stat.size < 8);
            let layouts = chunk.layouts.iter();
            let mut layouts: Vec<_> =
                layouts.map(|one| (one.is_some_and(is_short), false)).collect();
            for (row, event) in
                chunk.events.iter().enumerate().filter(|(_, event)| selection.keeps(&chunk, event))
            {
                let (is_short, is_noted) = &mut layouts[event.layout()];
                if !std::mem::replace(is_noted, *is_short) {
                    chunk.own_stats(
                        row,
                        #[inline(always)]
                        |id, found| note(id, StatTypes::of(chunk.unresolved(row, found))),
                    )?;
                }
                let shared = &chunk.kind(event).stats;
                if !shared.is_empty() && seen.insert((chunk.line.plane, event.kind)) {
                    shared.iter().for_each(|stat| {
                        note(stat.metadata_id, StatTypes::of(StatValue::of(stat)))
                    });
                }
            }
            Ok(())
        };
        let mut all = blank();
        for (kinds, _) in self.scan(
            &selection.lines,
            || (blank(), Default::default()),
            note_chunk,
            |_, ()| Ok(()),
        )? {
            all.iter_mut().zip(kinds).for_each(|(all, kinds)| *all |= kinds);
        }
        Ok(if is_whole { self.stat_types.get_or_init(|| all).clone() } else { all })
    }

    /// `taken` are the names of the table's other columns.
    pub(crate) fn stat_columns(
        &self,
        selection: &Selection,
        requests: &[StatRequest],
        taken: &[&str],
    ) -> Result<StatColumns> {
        let mut found = StatColumns::default();
        let is_untyped = requests.iter().any(|request| request.column_type.is_none());
        let kinds = if is_untyped { self.stat_types(selection)? } else { Vec::new() };
        for StatRequest { name, column_type } in requests {
            if found.columns.iter().any(|column| column.stat == *name) {
                continue;
            }
            let id = self.names.stats.id(name);
            let column_type = match column_type {
                Some(given) => *given,
                None => self.infer_type(name, id, &kinds, &mut found.notes),
            };
            // Arrow's C interface ends a name at its first NUL.
            let mut column = name.replace('\0', "\\0");
            let is_requested =
                |column: &str| column != name && requests.iter().any(|other| other.name == column);
            while taken.contains(&&*column) || is_requested(&column) {
                column = format!("stat_{column}");
            }
            found.columns.push(StatColumn { stat: name.clone(), column, column_type });
        }
        found.wanted = Wanted::new(self, found.columns.iter().map(|column| &*column.stat));
        Ok(found)
    }

    fn infer_type(
        &self,
        name: &str,
        id: Option<NameId>,
        kinds: &[StatTypes],
        notes: &mut Vec<String>,
    ) -> ColumnType {
        if let Some(types) = id.map(|id| kinds[id as usize]).filter(|kinds| kinds.is_seen()) {
            return types.narrowest();
        }
        let present = self
            .names
            .stats
            .names()
            .zip(kinds)
            .filter(|(_, kinds)| kinds.is_seen())
            .map(|(name, _)| name);
        // Their ids depend on which planes were read.
        let mut present: Vec<_> = present.collect();
        present.sort_unstable();
        let hint = spelling::suggestion(name, present.iter().copied());
        let hint =
            hint.unwrap_or_else(|| format!("their stats are {}", spelling::listing(present)));
        notes.push(format!("no chosen event has a stat {name:?}; {hint}"));
        ColumnType::String
    }
}

impl StatColumn {
    /// The value in the column's type. Only a type that the caller gave can fail.
    #[inline]
    pub fn cell<'a>(&self, found: Found, chunk: &Decoded<'a>, row: usize) -> Result<Cell<'a>> {
        let value = chunk.value(row, found);
        match (value, self.column_type) {
            (StatValue::Missing, _)
            | (StatValue::Int(_), ColumnType::Int64)
            | (StatValue::Text(_), ColumnType::String) => Ok(value.cell()),
            _ => convert(value, self.column_type).ok_or_else(|| self.refusal(value, chunk, row)),
        }
    }

    /// Appends the stat of each of `rows`.
    pub fn extend(
        &self,
        column: &mut Column,
        chunk: &Decoded,
        rows: impl Iterator<Item = (usize, Found)>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        for (row, found) in rows {
            match (&mut *column, chunk.value(row, found)) {
                (Column::Int64(numbers), StatValue::Int(number)) => numbers.append_value(number),
                (Column::Int64(numbers), StatValue::Missing) => numbers.append_null(),
                (column, StatValue::Missing) => column.push_null(),
                (column, value) => {
                    allowance.spend(COPIES_IN_FLIGHT * value.size_bytes())?;
                    match value {
                        StatValue::Text(text) if self.column_type == ColumnType::String => {
                            column.push_text(text)?
                        }
                        _ => column.push(&self.cell(found, chunk, row)?)?,
                    }
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn refusal(&self, value: StatValue, chunk: &Decoded, row: usize) -> Error {
        let mut shown = String::new();
        value.cell().push_json(&mut shown);
        let shown: String = shown.chars().take(60).collect();
        let cause =
            format!("stat {:?} is {shown}, which {} does not hold", self.stat, self.column_type);
        chunk.locate(Error::decode(cause).at(chunk.events[row].content().start as u64), row)
    }
}

fn convert(value: StatValue<'_>, column_type: ColumnType) -> Option<Cell<'_>> {
    let whole = match value {
        StatValue::Double(number) => Some(number as i128).filter(|_| number.fract() == 0.0),
        _ => value.integer(),
    };
    let as_text = || value.as_text();
    Some(match (column_type, value) {
        (ColumnType::Int64, _) => Cell::Int(whole?.try_into().ok()?),
        (ColumnType::Uint64, _) => Cell::Uint(whole?.try_into().ok()?),
        (ColumnType::Float64, StatValue::Double(number)) => Cell::Float(number),
        (ColumnType::Float64, _) => Cell::Float(whole? as f64),
        (ColumnType::String, StatValue::Bytes(bytes)) => str::from_utf8(bytes).ok()?.into(),
        (ColumnType::String, _) => Cell::Text(as_text()?.into()),
        (ColumnType::Binary, StatValue::Bytes(bytes)) => Cell::Bytes(bytes.into()),
        (ColumnType::Binary, StatValue::Text(text)) => Cell::Bytes(text.as_bytes().into()),
        (ColumnType::Binary, _) => Cell::Bytes(as_text()?.into_bytes().into()),
    })
}
