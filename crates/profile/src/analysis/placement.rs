//! `placement`: how many ops, and how much of their time, were put in a step in each way.

use std::cmp::Reverse;

use tfmsg_messages::EcoString;
use tfmsg_table::{Table, row};
use tfmsg_wire::Result;

use super::share;
use crate::ops::{OpSum, combined};
use crate::query::Query;

row! {
    struct Row {
        method: EcoString,
        count: i128,
        self_ps: i128,
        share: f64,
    }
}

pub fn table(query: Query) -> Result<Table> {
    let mut sums = combined(&query.op_sums(true)?, |sum| sum.placed.method);
    sums.sort_by_key(|sum| (Reverse(sum.tally.self_ps), sum.placed.method));
    let whole_ps = sums.iter().map(|sum| sum.tally.self_ps).sum();
    query.table(sums.iter().map(|OpSum { placed, tally, .. }| Row {
        method: <&str>::from(placed.method).into(),
        count: tally.count,
        self_ps: tally.self_ps,
        share: share(tally.self_ps, whole_ps),
    }))
}
