//! Descriptors for the tensor memory accelerator (TMA).

use crate::types::PtxType;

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
    /// A copy takes only every so many elements along each dimension. Empty means all.
    pub element_strides: Vec<u32>,
    /// For the im2col modes, as in `cuTensorMapEncodeIm2col`: how far the window's first and last position lie from the
    /// tensor's first and last pixel, along W, H and D. The box is then the channels and the pixels of one copy.
    pub corners: Option<[Vec<i32>; 2]>,
    /// Whether what lies outside the tensor is read as NaN, and not as zero.
    pub fills_nan: bool,
    /// The bytes from the start of the buffer to that of the tensor.
    pub offset: u64,
    /// The type of its elements, if that is not the buffer's.
    pub ty: Option<PtxType>,
}

impl TensorMap {
    /// The bytes that a descriptor takes.
    pub const BYTES: usize = 128;

    /// A map without a swizzle.
    pub fn new(name: &str, buffer: &str, dims: &[u64], strides: &[u64], box_dims: &[u32]) -> Self {
        let (name, buffer, dims, strides, box_dims) =
            (name.to_owned(), buffer.to_owned(), dims.to_vec(), strides.to_vec(), box_dims.to_vec());
        Self {
            name,
            buffer,
            dims,
            strides,
            box_dims,
            swizzle: 0,
            element_strides: Vec::new(),
            corners: None,
            fills_nan: false,
            offset: 0,
            ty: None,
        }
    }

    /// The same map with a swizzle of this many bytes.
    pub fn swizzle(self, bytes: u32) -> Self {
        Self { swizzle: bytes, ..self }
    }

    /// The same map for the im2col modes, with these [corners](Self::corners).
    pub fn im2col(self, lower: &[i32], upper: &[i32]) -> Self {
        Self { corners: Some([lower.to_vec(), upper.to_vec()]), ..self }
    }

    /// The same map with these [strides](Self::element_strides).
    pub fn element_strides(self, strides: &[u32]) -> Self {
        Self { element_strides: strides.to_vec(), ..self }
    }

    fn corner_flaw(&self) -> Option<(&'static str, String)> {
        let ([lower, upper], spatial) = (self.corners.as_ref()?, self.dims.len().saturating_sub(2));
        let reach = 1 << (16 / spatial.max(1) - 1);
        let is_wrong =
            |corner: &[i32]| corner.len() != spatial || corner.iter().any(|at| !(-reach..reach).contains(at));
        let range = format!("{spatial} values, each from -{reach} to {}", reach - 1);
        Some(if spatial == 0 {
            ("dims", "im2col needs 3 to 5 extents".into())
        } else if is_wrong(lower) {
            ("lower_corner", format!("`lower_corner` needs {range}"))
        } else if is_wrong(upper) {
            ("upper_corner", format!("`upper_corner` needs {range}"))
        } else if (0..spatial).any(|axis| self.dims[axis + 1] as i64 + i64::from(upper[axis] - lower[axis]) < 1) {
            ("upper_corner", "the corners leave no position for the window".into())
        } else if !matches!(self.box_dims[..], [1..=256, 1..=1024]) {
            ("box", "for im2col, `box` is 1 to 256 channels and 1 to 1024 pixels".into())
        } else {
            return None;
        })
    }

    /// The spec key that the driver would refuse, and why.
    pub(crate) fn flaw(&self, buffer_type: PtxType) -> Option<(&'static str, String)> {
        let (rank, ty) = (self.dims.len(), self.ty.unwrap_or(buffer_type));
        let row_bytes = u64::from(self.box_dims.first().copied().unwrap_or(0)) * ty.size_bytes() as u64;
        Some(if !(1..=5).contains(&rank) || self.dims.iter().any(|extent| !(1..=1 << 32).contains(extent)) {
            ("dims", "`dims` needs 1 to 5 extents, each from 1 to 2^32".into())
        } else if self.strides.len() != rank - 1 {
            ("strides", format!("`strides` needs {} values, one for each dimension but the innermost", rank - 1))
        } else if self.strides.iter().any(|stride| stride % 16 != 0 || *stride >= 1 << 40) {
            ("strides", "each stride must be a multiple of 16 bytes, below 2^40".into())
        } else if !self.offset.is_multiple_of(16) || self.offset > super::MAX_ON_DEMAND_BYTES {
            ("offset", "the tensor must start within its buffer, at a multiple of 16 bytes".into())
        } else if !(8..=64).contains(&ty.bits()) {
            ("type", format!("a tensor cannot have elements of {}", ty.name()))
        } else if let Some(flaw) = self.corner_flaw() {
            flaw
        } else if ![0, rank].contains(&self.element_strides.len())
            || self.element_strides.iter().any(|it| !(1..=8).contains(it))
        {
            ("element_strides", format!("`element_strides` needs {rank} values, each from 1 to 8"))
        } else if self.fills_nan && (ty.is_integer() || ty.bits() < 16) {
            ("outside", "only floats of 16 bits or more can be filled with NaN".into())
        } else if self.corners.is_none()
            && (self.box_dims.len() != rank || self.box_dims.iter().any(|extent| !(1..=256).contains(extent)))
        {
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
