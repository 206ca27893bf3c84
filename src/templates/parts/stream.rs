//! A loop over arrays: whole vectors first, then what is left one element at a time.

use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{Operand, PtxType, Register, SpecialReg};
use crate::tile::{DType, is_aligned};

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

pub(in crate::templates) fn alignment_note(what: &str, dtype: DType, vector_width: u32) -> Option<String> {
    let bytes = dtype.alignment(vector_width);
    (vector_width > 1).then(|| format!("Where {what} is not {bytes}-byte aligned, it is moved element by element."))
}

impl Stream {
    /// All threads of the grid share a `count` of 64 bits.
    pub(in crate::templates) fn of_grid(
        b: &mut BodyBuilder,
        dtype: DType,
        [vector_width, block_size]: [u32; 2],
        count: Register,
    ) -> Self {
        let (block, blocks, thread) = (b.block_id_x(), b.special(SpecialReg::NctaidX), b.thread_id_x());
        let thread = b.convert(PtxType::U64, thread);
        let rank = b.ptx("mad.wide.u32", (block, block_size, thread));
        Self { dtype, vector_width, count, rank, threads: b.ptx("mul.wide.u32", (blocks, block_size)).into() }
    }

    /// The number of whole vectors, which is 0 if an array is not aligned for them.
    pub(in crate::templates) fn whole_vectors(&self, b: &mut BodyBuilder, arrays: &[Pointer]) -> Option<Register> {
        (self.vector_width > 1).then(|| {
            let addresses: Vec<Register> = arrays.iter().map(|array| array.register()).collect();
            let aligned = is_aligned(b, &addresses, self.dtype.alignment(self.vector_width));
            let vectors = b.shr(self.count, self.vector_width.ilog2());
            b.select(self.count.ty(), aligned, vectors, 0)
        })
    }

    /// Calls `body` with a place in each array, the index of that piece, and the number of elements to handle there.
    pub(in crate::templates) fn for_each(
        &self,
        b: &mut BodyBuilder,
        arrays: &[Pointer],
        whole_vectors: Option<Register>,
        mut body: impl FnMut(&mut BodyBuilder, &[Pointer], Register, u32),
    ) {
        let mut pass = |b: &mut BodyBuilder, name: &str, start: Register, end: Register, width: u32| {
            b.for_range(name, start, end, self.threads.clone(), |b, index| {
                let places: Vec<Pointer> =
                    arrays.iter().map(|&array| b.index(array, index, width * self.dtype.bytes())).collect();
                body(b, &places, index, width);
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
