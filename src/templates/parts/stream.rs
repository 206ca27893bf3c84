//! A loop over arrays: whole vectors first, then what is left one element at a time.

use super::DType;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, Operand, PtxType, Register};

/// How the threads share out `count` elements. All indices have the type of `count`.
pub(in crate::templates) struct Stream {
    pub(in crate::templates) dtype: DType,
    pub(in crate::templates) vector_width: u32,
    pub(in crate::templates) count: Register,
    /// This thread's place among those that share the work.
    pub(in crate::templates) rank: Register,
    /// How many share it.
    pub(in crate::templates) threads: Operand,
}

/// Whether all of these values are multiples of `bytes`.
pub(in crate::templates) fn is_aligned(b: &mut BodyBuilder, values: &[Register], bytes: u32) -> Register {
    let low_words: Vec<Register> = values.iter().map(|&value| b.convert(PtxType::U32, value)).collect();
    let all = low_words[1..].iter().fold(low_words[0], |all, &next| b.or(all, next));
    let low_bits = b.and(all, bytes - 1);
    b.compare(CmpOp::Eq, low_bits, 0)
}

pub(in crate::templates) fn alignment_note(what: &str, dtype: DType, vector_width: u32) -> Option<String> {
    let bytes = dtype.alignment(vector_width);
    (vector_width > 1).then(|| format!("Where {what} is not {bytes}-byte aligned, it is moved element by element."))
}

impl Stream {
    /// The number of whole vectors, which is 0 if an array is not aligned for them.
    pub(in crate::templates) fn whole_vectors(&self, b: &mut BodyBuilder, arrays: &[Pointer]) -> Option<Register> {
        (self.vector_width > 1).then(|| {
            let addresses: Vec<Register> = arrays.iter().map(|array| array.register()).collect();
            let aligned = is_aligned(b, &addresses, self.dtype.alignment(self.vector_width));
            let vectors = b.shr(self.count, self.vector_width.ilog2());
            b.select(self.count.ty(), aligned, vectors, 0)
        })
    }

    /// Calls `body` with a place in each array and the number of elements to handle there.
    pub(in crate::templates) fn for_each(
        &self,
        b: &mut BodyBuilder,
        arrays: &[Pointer],
        whole_vectors: Option<Register>,
        mut body: impl FnMut(&mut BodyBuilder, &[Pointer], u32),
    ) {
        let mut pass = |b: &mut BodyBuilder, name: &str, start: Register, end: Register, width: u32| {
            b.for_range(name, start, end, self.threads.clone(), |b, index| {
                let places: Vec<Pointer> =
                    arrays.iter().map(|&array| b.index(array, index, width * self.dtype.bytes())).collect();
                body(b, &places, width);
            });
        };
        let mut start = self.rank;
        if let Some(vectors) = whole_vectors {
            b.comment(&format!("{} elements at a time", self.vector_width));
            pass(b, "vectors", self.rank, vectors, self.vector_width);
            b.comment("the ragged end, or everything if vectors cannot be used");
            start = b.mul_add(vectors, self.vector_width, self.rank);
        }
        pass(b, "elements", start, self.count, 1);
    }
}
