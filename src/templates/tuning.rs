//! `tuned = true`: parameters from rules about the chip and the sizes, which are quick enough to follow a key.

use super::catalogue::Described;
use super::{DType, LaunchGuide, TargetChoice};
use crate::layout::swizzle::CHUNK_BYTES;

/// The parameters that change how a kernel works, and not what it computes.
pub(crate) const TUNING: [&str; 24] = [
    "path",
    "tile_m",
    "tile_n",
    "tile_k",
    "warps_m",
    "warps_n",
    "stages",
    "cluster",
    "persistent",
    "raster",
    "store",
    "setmaxnreg",
    "split_k",
    "tile_keys",
    "warps",
    "split_keys",
    "tile",
    "route",
    "per_row",
    "vector_width",
    "block_size",
    "held",
    "rounds",
    "block_rows",
];

/// Puts back into a proposal what the user has given.
pub(crate) type Keep<'a, T> = &'a dyn Fn(T) -> T;

pub(crate) trait Tune: Described + Sized {
    /// The best proposal that works after `keep`, or else any.
    fn proposal(&self, target: TargetChoice, keep: Keep<Self>) -> Self;

    fn tune(self, target: TargetChoice, is_given: &dyn Fn(&str) -> bool) -> Self {
        let is_kept = |name: &str| !TUNING.contains(&name) || is_given(name);
        if self.is_tuned() { self.proposal(target, &|proposal| self.keeping(&is_kept, proposal)) } else { self }
    }
}

impl LaunchGuide {
    /// Says what a tuned template has.
    pub(super) fn note_tuning<T: Described>(&mut self, template: &T, target: TargetChoice) {
        if !template.is_tuned() {
            return;
        }
        let all = T::params().into_iter().zip(template.values()).filter(|(param, _)| TUNING.contains(&&*param.name));
        let chosen: Vec<_> = all.map(|(param, value)| format!("{} = {value}", param.name)).collect();
        self.note(format!("Tuned for {} SMs and the spec's sizes, by rules and not by measurement:", target.sms()));
        self.notes.extend(chosen.chunks(4).map(|line| format!("  {}", line.join(", "))));
    }
}

/// The widest vector that divides so many elements.
pub(super) fn widest_vector(dtype: DType, elements: u32) -> u32 {
    (CHUNK_BYTES / dtype.bytes()).min(1 << elements.trailing_zeros().min(3))
}
