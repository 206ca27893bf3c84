//! Exchanges among the lanes of a warp.

use crate::isa::notation::families;

const ADD_SYNC: &str = "add `.sync`, and the mask of the lanes as the last operand";

families! {
    SHFL "shfl" [Shuffle, Collective, "9.7.9.6"] "Reads a register of another lane."
        form("sync up|down|bfly|idx b32", "=d pair, a, lane, clamp, members:u32").since("30 6.0")
        .form("up|down|bfly|idx b32", "=d pair, a, lane, clamp").since("30 3.0").until("", 70, "6.3", ADD_SYNC);
    VOTE "vote" [Alu, Collective, "9.7.13.9"] "Combines a predicate across the warp."
        gate("sync", "30 6.0").until("!sync", 70, "6.3", ADD_SYNC)
        .form("[sync] all|any|uni pred", "=d, a, members:u32 if=sync")
        .form("[sync] ballot b32", "=d, a:pred, members:u32 if=sync");
    MATCH "match" [Shuffle, Collective, "9.7.13.10"] "Finds the lanes that hold the same value."
        since("70 6.0").form("any sync b32|b64", "=d:u32, a, members:u32")
        .form("all sync b32|b64", "=d:u32 pair sink, a, members:u32");
    ACTIVEMASK "activemask" [Alu, Collective, "9.7.13.11"] "Gives the lanes that execute this together."
        since("30 6.2").form("b32", "=d");
    REDUX "redux" [Shuffle, Collective, "9.7.13.12"] "Reduces a value across the warp in one instruction."
        since("80 7.0").form("sync add|min|max $int32", "=d, a, members:u32")
        .form("sync $bool b32", "=d:b32, a:b32, members:u32")
        .form("sync min|max [abs] [NaN] f32", "=d, a, members:u32").since("100f 8.6");
    ELECT "elect" [Alu, Collective, "9.7.13.14"] "Chooses one lane; its predicate alone is true."
        since("90 8.0").form("sync", "=lane:u32 pair! sink, members:u32");
}
