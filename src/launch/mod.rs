//! What a kernel is started with: its grid, arguments, buffers and tensor maps.
//!
//! ```
//! use oxiptx::launch::{Buffer, Launch};
//!
//! let launch = Launch::new([1, 1, 1], [4, 1, 1])
//!     .buffer(Buffer::from_slice("x", &[1.0f32, 2.0, 3.0, 4.0]).expect_slice(&[2.0f32, 4.0, 6.0, 8.0]))
//!     .arg("x")
//!     .arg(2.0);
//! assert_eq!(launch.blocks(), 1);
//! ```

mod argument;
mod buffer;
mod comparison;
pub(crate) mod contract;
pub(crate) mod expression;
mod fill;
mod fit;
pub(crate) mod formula;
mod npy;
mod relocation;
mod spec;
mod tensor_map;
#[cfg(test)]
mod tests;
mod wrong_map;

pub use argument::Argument;
pub(crate) use argument::Link;
pub use buffer::{Buffer, Element, Expectation, Mismatch, Writer};
pub(crate) use buffer::{ELEMENT_TYPES, encode, show};
pub(crate) use comparison::Comparison;
pub use fill::Fill;
pub(crate) use fill::PAGE_BYTES;
pub(crate) use fit::Fit;
pub(crate) use spec::Numbers;
#[cfg(feature = "app")]
pub(crate) use spec::SpecWriter;
#[cfg(feature = "app")]
pub(crate) use spec::array_files;
pub(crate) use spec::from_spec;
pub use tensor_map::TensorMap;
#[cfg(feature = "app")]
pub(crate) use wrong_map::Patch;
pub(crate) use wrong_map::WrongMap;

use crate::error::Diagnostic;

/// Bytes in one buffer whose contents are stored.
pub const MAX_BUFFER_BYTES: u64 = 2 << 30;
/// Bytes in all such buffers of a launch, and the values that they expect. A run may touch as much again of the others.
pub const MAX_LAUNCH_BYTES: u64 = 4 << 30;
/// Bytes in one buffer that is [made on demand](Buffer::on_demand).
pub const MAX_ON_DEMAND_BYTES: u64 = 32 << 30;

/// One start of a kernel.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Blocks of a cluster. Without it, the kernel's `.reqnctapercluster` applies.
    pub cluster: Option<[u32; 3]>,
    /// Bytes of dynamic shared memory for each block.
    pub dynamic_shared: u32,
    /// One value for each parameter of the kernel.
    pub args: Vec<Argument>,
    /// The contents of global memory.
    pub buffers: Vec<Buffer>,
    /// Descriptors for the tensor memory accelerator.
    pub tensor_maps: Vec<TensorMap>,
    /// For the estimate of its time: whether L2 holds its data as far as that fits, as when it is repeated.
    pub is_l2_warm: bool,
}

impl Launch {
    /// A launch with no arguments and no buffers.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        let (args, buffers, tensor_maps) = Default::default();
        Self { grid, block, cluster: None, dynamic_shared: 0, args, buffers, tensor_maps, is_l2_warm: false }
    }

    /// Groups the blocks into clusters of this size.
    pub fn cluster(self, cluster: [u32; 3]) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Gives each block this many bytes of dynamic shared memory.
    pub fn dynamic_shared(self, bytes: u32) -> Self {
        Self { dynamic_shared: bytes, ..self }
    }

    /// Appends an argument.
    pub fn arg(mut self, argument: impl Into<Argument>) -> Self {
        self.args.push(argument.into());
        self
    }

    /// Adds a buffer, which arguments can name.
    pub fn buffer(mut self, buffer: Buffer) -> Self {
        self.buffers.push(buffer);
        self
    }

    /// Adds a buffer and appends its address as an argument.
    pub fn buffer_arg(self, buffer: Buffer) -> Self {
        self.arg(buffer.name.as_str()).buffer(buffer)
    }

    /// Gives the module's `__device__` or `__constant__` variable of the buffer's name these contents, and holds it to
    /// the buffer's expectation.
    pub fn symbol(self, buffer: Buffer) -> Self {
        self.buffer(Buffer { is_symbol: true, ..buffer })
    }

    /// Adds a tensor map, which arguments can name.
    pub fn tensor_map(mut self, map: TensorMap) -> Self {
        self.tensor_maps.push(map);
        self
    }

    /// The blocks in the grid.
    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    /// The threads in a block.
    pub fn threads_per_block(&self) -> u64 {
        volume(self.block)
    }

    /// Makes the whole of each buffer that would be made on demand.
    ///
    /// # Errors
    /// If that is past [`MAX_BUFFER_BYTES`] or [`MAX_LAUNCH_BYTES`].
    pub fn store(&mut self) -> Result<(), Diagnostic> {
        let total = self.buffers.iter().map(Buffer::size_bytes).fold(0, u64::saturating_add);
        if total <= MAX_LAUNCH_BYTES && self.buffers.iter_mut().all(Buffer::store) {
            return Ok(());
        }
        let (one, all) = (MAX_BUFFER_BYTES >> 30, MAX_LAUNCH_BYTES >> 30);
        Err(Diagnostic::error(format!(
            "the buffers are too large to hold whole: the limit is {one} GiB, and {all} GiB in all"
        )))
    }

    /// Whether a kernel can come by this buffer or tensor map.
    fn passes_on(&self, name: &str) -> bool {
        let is_argument = |name: &str| self.args.iter().any(|it| it.names(name));
        let is_found_otherwise =
            self.buffers.iter().any(|it| it.name == name && (it.is_symbol || it.address.is_some()));
        is_argument(name)
            || is_found_otherwise
            || self.tensor_maps.iter().any(|map| map.buffer == name && is_argument(&map.name))
    }

    pub(crate) fn buffer_index(&self, name: &str) -> Option<usize> {
        self.buffers.iter().position(|buffer| buffer.name == name)
    }
}

pub(crate) fn volume(extents: [u32; 3]) -> u64 {
    extents.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}
