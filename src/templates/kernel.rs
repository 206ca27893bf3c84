//! What a template gives: a module, its text, and how to launch it.

use serde::Serialize;

use crate::arch::{DEFAULT_SHARED_BYTES, SmVersion};
use crate::builder::{BodyBuilder, KernelBuilder};
use crate::error::PtxGenError;
use crate::ir::{PtxModule, PtxType};
use crate::launch::TensorMap;

const TENSOR_MAP_ALIGNMENT: u32 = 64;

/// The target that a template writes for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TargetChoice {
    sm: SmVersion,
    may_specialise: bool,
}

impl TargetChoice {
    /// The best that this chip has. The `.target` gets its `a` if an instruction needs that.
    pub const fn chip(sm: SmVersion) -> Self {
        Self { sm, may_specialise: true }
    }

    /// This target and no other. With a plain one, the PTX also loads on later chips.
    pub const fn exactly(sm: SmVersion) -> Self {
        Self { sm, may_specialise: false }
    }

    /// The target that was asked for.
    pub const fn sm(self) -> SmVersion {
        self.sm
    }

    /// The target to write in order to use an instruction, if there is one.
    pub(crate) fn with(self, spelling: &str) -> Option<SmVersion> {
        let may_change = self.may_specialise && self.sm == self.sm.plain();
        [Some(self.sm), may_change.then(|| self.sm.specific())].into_iter().flatten().find(|sm| sm.supports(spelling))
    }
}

impl From<SmVersion> for TargetChoice {
    fn from(sm: SmVersion) -> Self {
        Self::chip(sm)
    }
}

/// A generated kernel.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Kernel {
    /// The IR, whose statements know their lines in `ptx`.
    pub module: PtxModule,
    /// The text.
    pub ptx: String,
    /// How to launch it. The text's header says the same.
    pub launch: LaunchGuide,
}

/// How to launch a generated kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LaunchGuide {
    /// The kernel's name.
    pub entry: String,
    /// What it computes.
    pub computes: String,
    /// How it does so on this target.
    pub method: String,
    /// Its arguments, in order.
    pub arguments: Vec<ArgumentGuide>,
    /// The tensor maps among them.
    pub tensor_maps: Vec<TensorMapGuide>,
    /// The number of blocks along x, as a formula of the arguments.
    pub grid: String,
    /// The threads in a block.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory to ask for.
    pub dynamic_shared: u32,
    /// Alignment, limits, and choices that the target forced.
    pub notes: Vec<String>,
}

/// One argument of a generated kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ArgumentGuide {
    /// Its name.
    pub name: &'static str,
    /// Its type. Addresses are `u64`, and a tensor map is 128 of `b8`.
    #[serde(rename = "type", serialize_with = "crate::types::serialize_name")]
    pub ty: PtxType,
    /// What to pass.
    pub meaning: String,
}

/// What to give `cuTensorMapEncodeTiled` for a matrix. The rest is its defaults: no interleave, and zeros beyond the edges.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TensorMapGuide {
    /// The argument that takes it by value.
    pub name: &'static str,
    /// The type of its elements. The driver knows all 8-bit types as `UINT8`.
    #[serde(rename = "type", serialize_with = "crate::types::serialize_name")]
    pub ty: PtxType,
    /// The sizes that are its extents, innermost first.
    pub dims: Vec<&'static str>,
    /// The extents of its box in elements, innermost first.
    #[serde(rename = "box")]
    pub box_dims: Vec<u32>,
    /// Its swizzle: 0, 32, 64 or 128 bytes.
    pub swizzle: u32,
}

impl LaunchGuide {
    pub(super) fn new(entry: &str, computes: String, method: String, threads: u32, grid: String) -> Self {
        let (entry, block) = (entry.to_owned(), [threads, 1, 1]);
        let (arguments, tensor_maps, notes) = Default::default();
        Self { entry, computes, method, arguments, tensor_maps, grid, block, dynamic_shared: 0, notes }
    }

    pub(super) fn argument(&mut self, name: &'static str, ty: PtxType, meaning: impl Into<String>) -> &mut Self {
        self.arguments.push(ArgumentGuide { name, ty, meaning: meaning.into() });
        self
    }

    pub(super) fn buffer(&mut self, name: &'static str, meaning: String) -> &mut Self {
        self.argument(name, PtxType::U64, format!("address of {meaning}"))
    }

    pub(super) fn tensor_map(&mut self, map: TensorMapGuide, matrix: &str) {
        self.argument(map.name, PtxType::B8, format!("CUtensorMap, by value, of {matrix}"));
        self.tensor_maps.push(map);
    }

    pub(super) fn note(&mut self, note: impl Into<String>) -> &mut Self {
        self.notes.push(note.into());
        self
    }

    /// The same as lines of text.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("{}: {}", self.entry, self.computes), self.method.clone()];
        lines.push(format!("Launch: grid = {}", self.grid));
        let block = if self.block[1..] == [1, 1] { self.block[0].to_string() } else { format!("{:?}", self.block) };
        lines.push(format!("        block = {block}, dynamic shared = {} bytes", self.dynamic_shared));
        let width = self.arguments.iter().map(|argument| argument.name.len()).max().unwrap_or(0);
        let argument = |ArgumentGuide { name, ty, meaning }: &ArgumentGuide| {
            format!("  {name:width$}  {:3}  {meaning}", ty.name())
        };
        lines.extend(self.arguments.iter().map(argument));
        lines.extend(self.tensor_maps.iter().map(|TensorMapGuide { name, dims, box_dims, swizzle, .. }| {
            let swizzle = if *swizzle == 0 { "no swizzle".into() } else { format!("{swizzle}-byte swizzle") };
            format!("{name}: dims = [{}], box = {box_dims:?}, {swizzle}", dims.join(", "))
        }));
        lines.extend(self.notes.iter().cloned());
        lines
    }

    /// Builds the kernel that this describes. `declare` adds its shared memory.
    pub(super) fn build(
        mut self,
        target: SmVersion,
        declare: impl FnOnce(KernelBuilder) -> KernelBuilder,
        body: impl FnOnce(&mut BodyBuilder<'_>) + 'static,
    ) -> Result<Kernel, PtxGenError> {
        if self.dynamic_shared > DEFAULT_SHARED_BYTES {
            self.note("Above 48 KiB of shared memory, first set CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES.");
        }
        let builder =
            KernelBuilder::new(&self.entry).target(target).header(&self.lines().join("\n")).block_size(self.block);
        let builder = self.arguments.iter().fold(builder, |builder, argument| match argument.ty {
            PtxType::B8 => builder.param_bytes(argument.name, TensorMap::BYTES as u32, TENSOR_MAP_ALIGNMENT),
            ty => builder.param(argument.name, ty),
        });
        let (module, ptx) = declare(builder).body(body).build_both()?;
        Ok(Kernel { module, ptx, launch: self })
    }
}
