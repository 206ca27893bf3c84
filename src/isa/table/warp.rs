//! Exchanges among the lanes of a warp.

use crate::isa::Effect::Collective;
use crate::isa::Unit::{Alu, Shuffle};
use crate::isa::notation::Table;

const ADD_SYNC: &str = "add `.sync`, and the mask of the lanes as the last operand";

pub(super) fn rows(table: &mut Table) {
    let mut shfl = table.family("shfl", Shuffle, Collective, "Reads a register of another lane.");
    shfl.form("sync up|down|bfly|idx b32", "=d pair, a, lane, clamp, members:u32").since("30 6.0");
    shfl.form("up|down|bfly|idx b32", "=d pair, a, lane, clamp").since("30 3.0").until("", 70, "6.3", ADD_SYNC);

    let mut vote = table.family("vote", Alu, Collective, "Combines a predicate across the warp.");
    vote.gate("sync", "30 6.0").until("!sync", 70, "6.3", ADD_SYNC);
    vote.form("[sync] all|any|uni pred", "=d, a, members:u32 if=sync");
    vote.form("[sync] ballot b32", "=d, a:pred, members:u32 if=sync");

    let mut equal = table.family("match", Shuffle, Collective, "Finds the lanes that hold the same value.");
    equal.since("70 6.0").form("any sync b32|b64", "=d:u32, a, members:u32");
    equal.form("all sync b32|b64", "=d:u32 pair sink, a, members:u32");
    let mut active = table.family("activemask", Alu, Collective, "Gives the lanes that execute this together.");
    active.since("30 6.2").form("b32", "=d");

    let mut redux = table.family("redux", Shuffle, Collective, "Reduces a value across the warp in one instruction.");
    redux
        .since("80 7.0")
        .form("sync add|min|max $int32", "=d, a, members:u32")
        .form("sync $bool b32", "=d:b32, a:b32, members:u32");
    redux.form("sync min|max [abs] [NaN] f32", "=d, a, members:u32").since("100f 8.6");
    let mut elect = table.family("elect", Alu, Collective, "Chooses one lane; its predicate alone is true.");
    elect.since("90 8.0").form("sync", "=lane:u32 pair! sink, members:u32");
}
