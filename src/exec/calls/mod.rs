//! The calls of the runtime and of the driver. Each takes its arguments as words, of which an `int` fills only the low half.

mod copies;
mod kernels;
mod memory;
mod queries;
mod streams;
mod tensor_maps;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
pub(super) use streams::{Streams, Work};

use super::device::{Answer, Device};
use super::host::Arguments;

type Handler = fn(&mut Device, Arguments) -> Answer;
/// Each handler has one name or more, with spaces between.
type Calls = &'static [(&'static str, Handler)];

static ALL: LazyLock<FxHashMap<&str, Handler>> = LazyLock::new(|| {
    let groups = [copies::CALLS, kernels::CALLS, memory::CALLS, queries::CALLS, streams::CALLS, tensor_maps::CALLS];
    let named = |&(names, handler): &(&'static str, Handler)| names.split_whitespace().map(move |name| (name, handler));
    groups.into_iter().flatten().flat_map(named).collect()
});

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    ALL.keys().copied()
}

/// The headers add suffixes for a call's version, and for a default stream of each thread's own.
pub(super) fn find(name: &str) -> Option<Handler> {
    ALL.get(
        ["_ptsz", "_ptds", "_v2", "_v3"].iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name)),
    )
    .copied()
}

fn nothing(_: &mut Device, _: Arguments) -> Answer {
    Ok(())
}
