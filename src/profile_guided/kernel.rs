//! The kernel that is being tuned.

use serde::Serialize;

use super::CodeGenDecision;
use crate::spec::settings::Parameters;
use crate::spec::{Input, Options, Problem, Program};
use crate::templates::params::ParamValue;

/// How a kernel is generated: its spec, and the settings that decisions have changed.
#[derive(Debug, Clone)]
pub struct KernelProfile {
    input: Input,
    options: Options,
}

impl KernelProfile {
    /// The kernel of a spec. A PTX file has no parameters, so for that decisions are only advice.
    pub fn new(input: Input, options: Options) -> Self {
        Self { input, options }
    }

    /// Its options, whose `set` holds what has been applied.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Generates it.
    ///
    /// # Errors
    /// As [`Input::load`].
    pub fn generate(&self) -> Result<Program, Vec<Problem>> {
        self.input.load(&self.options)
    }

    /// The geometry of a GEMM, and `None` for other kernels.
    pub fn tile(&self) -> Option<TileConfig> {
        TileConfig::of(&self.parameters()?)
    }

    pub(super) fn parameters(&self) -> Option<Parameters> {
        self.input.parameters(&self.options).ok().filter(|parameters| parameters.language.is_none())
    }

    pub(super) fn with(&self, settings: &[(String, String)]) -> Self {
        Self { input: self.input.clone(), options: self.options.with(settings) }
    }
}

/// Changes `kernel` as the decisions say, and generates it.
///
/// # Errors
/// If the settings do not work for this kernel, which then stays as it was.
pub fn apply_profile_decisions(
    kernel: &mut KernelProfile,
    decisions: &[CodeGenDecision],
) -> Result<Program, Vec<Problem>> {
    let changed = decisions.iter().fold(kernel.clone(), |kernel, decision| kernel.with(&decision.settings));
    changed.generate().inspect(|_| *kernel = changed)
}

/// How a GEMM is cut among blocks, warps and steps. The fields are its parameters of the same names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TileConfig {
    /// Rows of C that a block computes.
    pub tile_m: u32,
    /// Its columns.
    pub tile_n: u32,
    /// One step along K.
    pub tile_k: u32,
    /// Warps that share the rows.
    pub warps_m: u32,
    /// Warps that share the columns.
    pub warps_n: u32,
}

impl TileConfig {
    const NAMES: [&str; 5] = ["tile_m", "tile_n", "tile_k", "warps_m", "warps_n"];

    pub(super) fn of(parameters: &Parameters) -> Option<Self> {
        let [tile_m, tile_n, tile_k, warps_m, warps_n] = Self::NAMES.map(|name| match parameters.get(name)? {
            &(_, ParamValue::Integer(value)) => u32::try_from(value).ok(),
            _ => None,
        });
        Some(Self { tile_m: tile_m?, tile_n: tile_n?, tile_k: tile_k?, warps_m: warps_m?, warps_n: warps_n? })
    }

    /// Multiply-adds for each element that a block loads.
    pub fn reuse(self) -> f64 {
        f64::from(self.tile_m) * f64::from(self.tile_n) / (f64::from(self.tile_m) + f64::from(self.tile_n))
    }

    /// One side changed by `scale`, with the same warps and then with them changed alike. The squarest comes first.
    pub(super) fn resized(self, scale: fn(u32) -> u32) -> Vec<Self> {
        let (rows, columns) =
            (Self { tile_m: scale(self.tile_m), ..self }, Self { tile_n: scale(self.tile_n), ..self });
        let mut all = vec![
            rows,
            Self { warps_m: scale(self.warps_m), ..rows },
            columns,
            Self { warps_n: scale(self.warps_n), ..columns },
        ];
        all.sort_by(|one, other| other.reuse().total_cmp(&one.reuse()));
        all
    }

    /// The settings that turn `old` into this.
    pub(super) fn changes_from(self, old: Self) -> Vec<(String, String)> {
        let values = |it: Self| [it.tile_m, it.tile_n, it.tile_k, it.warps_m, it.warps_n];
        let pairs = Self::NAMES.into_iter().zip(values(self).into_iter().zip(values(old)));
        pairs.filter(|(_, (new, old))| new != old).map(|(name, (new, _))| (name.to_owned(), new.to_string())).collect()
    }
}
