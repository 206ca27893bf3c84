//! Descriptors for the tensor memory accelerator (TMA).

use super::Buffer;

/// How TMA copies see a buffer. The fields are those of `cuTensorMapEncodeTiled`; elements have the buffer's type.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorMap {
    /// The name by which arguments refer to it.
    pub name: String,
    /// The name of its buffer.
    pub buffer: String,
    /// The tensor's extents in elements, innermost first.
    pub dims: Vec<u64>,
    /// The bytes between neighbours along every dimension but the innermost.
    pub strides: Vec<u64>,
    /// The extents in elements of the box that one copy moves.
    pub box_dims: Vec<u32>,
    /// The width of the swizzle in shared memory: 0, 32, 64 or 128 bytes.
    pub swizzle: u32,
}

impl TensorMap {
    /// The bytes that a descriptor takes.
    pub const BYTES: usize = 128;

    /// A map without a swizzle.
    pub fn new(name: &str, buffer: &str, dims: &[u64], strides: &[u64], box_dims: &[u32]) -> Self {
        let (dims, strides, box_dims) = (dims.to_vec(), strides.to_vec(), box_dims.to_vec());
        Self { name: name.to_owned(), buffer: buffer.to_owned(), dims, strides, box_dims, swizzle: 0 }
    }

    /// The same map with a swizzle of this many bytes.
    pub fn swizzle(self, bytes: u32) -> Self {
        Self { swizzle: bytes, ..self }
    }

    /// The spec key that the driver would refuse, and why.
    pub(super) fn flaw(&self, buffer: &Buffer) -> Option<(&'static str, String)> {
        let rank = self.dims.len();
        let row_bytes = u64::from(self.box_dims.first().copied().unwrap_or(0)) * buffer.ty.size_bytes() as u64;
        Some(if !(1..=5).contains(&rank) || self.dims.iter().any(|extent| !(1..=1 << 32).contains(extent)) {
            ("dims", "`dims` needs 1 to 5 extents, each from 1 to 2^32".into())
        } else if self.strides.len() != rank - 1 {
            ("strides", format!("`strides` needs {} values, one for each dimension but the innermost", rank - 1))
        } else if self.strides.iter().any(|stride| stride % 16 != 0 || *stride >= 1 << 40) {
            ("strides", "each stride must be a multiple of 16 bytes, below 2^40".into())
        } else if self.box_dims.len() != rank || self.box_dims.iter().any(|extent| !(1..=256).contains(extent)) {
            ("box", format!("`box` needs {rank} extents, each from 1 to 256"))
        } else if !row_bytes.is_multiple_of(16) {
            ("box", format!("a row of the box has {row_bytes} bytes, which is no multiple of 16"))
        } else if ![0, 32, 64, 128].contains(&self.swizzle) {
            ("swizzle", "`swizzle` is 0, 32, 64 or 128 bytes".into())
        } else if self.swizzle != 0 && row_bytes > self.swizzle.into() {
            ("box", format!("a row of the box has {row_bytes} bytes, more than the swizzle's {}", self.swizzle))
        } else {
            return None;
        })
    }
}
