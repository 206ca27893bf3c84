//! What a template gives: a module, its text, and how to launch it.

use serde::Serialize;

use crate::arch::{DEFAULT_SHARED_BYTES, SmVersion};
use crate::builder::{BodyBuilder, KernelBuilder};
use crate::error::PtxGenError;
use crate::ir::{DirectiveKind, PtxModule, PtxType};
use crate::launch::TensorMap;
use crate::launch::contract::{Array, Contract, Map, Role, Value};
use crate::launch::formula::{Formula, size};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::tile::{DType, Roles, SharedAllocator, TmemMma, WarpgroupMma};

const TENSOR_MAP_ALIGNMENT: u32 = 64;

/// The target that a template writes for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TargetChoice {
    sm: SmVersion,
    may_specialise: bool,
    sms: Option<u32>,
}

impl TargetChoice {
    /// The best that this chip has. The `.target` gets its `a` if an instruction needs that.
    pub const fn chip(sm: SmVersion) -> Self {
        Self { sm, may_specialise: true, sms: None }
    }

    /// This target and no other. With a plain one, the PTX also loads on later chips.
    pub const fn exactly(sm: SmVersion) -> Self {
        Self { sm, may_specialise: false, sms: None }
    }

    /// The same on a card with so many SMs, instead of the chip's usual one. They count for `tuned`, and for the grid of
    /// a persistent kernel's test launch.
    #[must_use]
    pub const fn with_sms(self, sms: u32) -> Self {
        Self { sms: Some(sms), ..self }
    }

    pub(super) fn sms(self) -> u32 {
        self.sms.unwrap_or(self.sm.card().sms).max(1)
    }

    /// The target on which `wgmma` multiplies the type, if the chip has one.
    pub(super) fn with_wgmma(self, dtype: DType) -> Option<SmVersion> {
        self.with(WarpgroupMma::config(dtype, 8).opcode().ok()?.name())
    }

    /// The same for `tcgen05.mma`.
    pub(super) fn with_tcgen05(self, dtype: DType) -> Option<SmVersion> {
        self.with(TmemMma::config(dtype, [64, 16]).opcode().ok()?.name())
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
    /// The blocks in a cluster. The kernel declares them, so a plain launch will do.
    pub cluster: u32,
    /// The bytes of dynamic shared memory to ask for.
    pub dynamic_shared: u32,
    /// Alignment, limits, and choices that the target forced.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) contract: Contract,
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

/// What to give `cuTensorMapEncodeTiled` for an array. The rest is its defaults: no interleave, and zeros beyond the edges.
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
    pub(super) fn new(entry: &str, computes: String, method: String, threads: u32, blocks: Formula) -> Self {
        let (entry, block, grid) = (entry.to_owned(), [threads, 1, 1], blocks.to_string());
        let (arguments, tensor_maps, notes) = Default::default();
        let contract = Contract { grid: vec![blocks], ..Contract::default() };
        Self {
            entry,
            computes,
            method,
            arguments,
            tensor_maps,
            grid,
            block,
            cluster: 1,
            dynamic_shared: 0,
            notes,
            contract,
        }
    }

    /// For a kernel that loops over its work.
    pub(super) fn with_any_grid(self) -> Self {
        Self { grid: format!("{}, or any other size", self.grid), ..self }
    }

    fn argument(&mut self, name: &'static str, ty: PtxType, value: Value, meaning: String) -> &mut Self {
        self.arguments.push(ArgumentGuide { name, ty, meaning });
        self.contract.values.push(value);
        self
    }

    pub(super) fn size(&mut self, name: &'static str, ty: PtxType, meaning: impl Into<String>) -> &mut Self {
        self.argument(name, ty, Value::Size(name, ty), meaning.into())
    }

    pub(super) fn rows_and_cols(&mut self) -> &mut Self {
        self.size("rows", PtxType::U32, "below 2^31").size("cols", PtxType::U32, "below 2^31")
    }

    /// One for each of the `tiles` that several CTAs share, as [`Team::arrives_last`](crate::tile::Team::arrives_last) takes.
    pub(super) fn counters(&mut self) -> &mut Self {
        self.buffer(("counters", Role::Cleared), DType::U32, ["tiles"], " that are 0; the kernel leaves them 0")
    }

    pub(super) fn factor(&mut self, name: &'static str, ty: PtxType, meaning: &str) -> &mut Self {
        self.argument(name, ty, Value::Factor(name, ty), meaning.into())
    }

    /// Names a size that follows from others.
    pub(super) fn derive(&mut self, name: &'static str, formula: impl Into<Formula>) -> &mut Self {
        self.contract.derived.push((name, formula.into()));
        self
    }

    /// An argument that is the address of a packed array. `remark` follows its shape and its type.
    pub(super) fn buffer<F: Into<Formula>>(
        &mut self,
        (name, role): (&'static str, Role),
        dtype: DType,
        shape: impl IntoIterator<Item = F>,
        remark: &str,
    ) -> &mut Self {
        let array = Array::new(name, dtype.stored(), role, shape);
        let extent =
            |it: &Formula| if matches!(it, Formula::Binary(..)) { format!("({it}) x ") } else { format!("{it} x ") };
        let meaning = format!("{}{dtype}{remark}", array.shape.iter().map(extent).collect::<String>());
        self.array(name, array, &meaning)
    }

    pub(super) fn array(&mut self, name: &'static str, array: Array, meaning: &str) -> &mut Self {
        self.contract.arrays.push(array);
        self.argument(name, PtxType::U64, Value::Array(name.to_owned()), format!("address of {meaning}"))
    }

    /// An argument that is a map of an array. The strides count the array's elements, and leave out the innermost.
    pub(super) fn tensor_map(&mut self, guide: TensorMapGuide, array: Array, strides: Vec<Formula>, meaning: &str) {
        let fixed = TensorMap::new(guide.name, &array.name, &[], &[], &guide.box_dims).swizzle(guide.swizzle);
        let dims = guide.dims.iter().copied().map(size).collect();
        let strides = strides.into_iter().map(|elements| elements * array.ty.size_bytes() as u32).collect();
        self.contract.maps.push(Map { fixed: TensorMap { ty: Some(guide.ty), ..fixed }, dims, strides });
        self.contract.arrays.retain(|other| other.name != array.name);
        self.contract.arrays.push(Array { alignment: CHUNK_BYTES, ..array });
        let value = Value::Map(guide.name.to_owned());
        self.argument(guide.name, PtxType::B8, value, format!("CUtensorMap, by value, of {meaning}"));
        self.tensor_maps.push(guide);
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
        let cluster = if self.cluster > 1 { format!(", in clusters of {}", self.cluster) } else { String::new() };
        lines.push(format!("        block = {block}{cluster}, dynamic shared = {} bytes", self.dynamic_shared));
        let width = self.arguments.iter().map(|argument| argument.name.len()).max().unwrap_or(0);
        let argument = |ArgumentGuide { name, ty, meaning }: &ArgumentGuide| {
            format!("  {name:width$}  {:3}  {meaning}", ty.name())
        };
        lines.extend(self.arguments.iter().map(argument));
        for (TensorMapGuide { name, dims, box_dims, swizzle, .. }, map) in
            self.tensor_maps.iter().zip(&self.contract.maps)
        {
            let swizzle = if *swizzle == 0 { "no swizzle".into() } else { format!("{swizzle}-byte swizzle") };
            lines.push(format!("{name}: dims = [{}], box = {box_dims:?}, {swizzle}", dims.join(", ")));
            if dims.len() > 2 {
                let strides: Vec<_> = map.strides.iter().map(Formula::to_string).collect();
                lines.push(format!("  strides in bytes = [{}]", strides.join(", ")));
            }
            if let Some([lower, upper]) = &map.fixed.corners {
                lines.push(format!(
                    "  im2col, corners {lower:?} and {upper:?}, element strides {:?}",
                    map.fixed.element_strides
                ));
            }
        }
        lines.extend(self.contract.derived.iter().map(|(name, formula)| format!("{name} = {formula}")));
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
        let builder = if self.cluster > 1 {
            builder.directive(DirectiveKind::RequiredCluster, &[self.cluster, 1, 1])
        } else {
            builder
        };
        let (module, ptx) = declare(builder).body(body).build_both()?;
        Ok(Kernel { module, ptx, launch: self })
    }

    /// The same for a kernel that is written in [tiles](crate::tile).
    pub(super) fn build_in_tiles(
        self,
        target: SmVersion,
        shared: SharedAllocator,
        roles: Option<Roles>,
        body: impl FnOnce(&mut BodyBuilder<'_>) + 'static,
    ) -> Result<Kernel, PtxGenError> {
        self.build(
            target,
            |kernel| match roles {
                Some(roles) => roles.declare_registers(shared.declare(kernel)),
                None => shared.declare(kernel),
            },
            body,
        )
    }
}
