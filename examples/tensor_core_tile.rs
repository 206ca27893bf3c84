//! One warp multiplies a 16xK by a Kx16 matrix of `f16` on the tensor cores.

use oxiptx::ir::{WmmaOp, WmmaShape};
use oxiptx::prelude::*;
use oxiptx::tensor_core::wmma::WmmaConfig;

fn main() -> Result<(), PtxGenError> {
    let config = WmmaConfig::new(WmmaShape::M16N16K16, PtxType::F16, PtxType::F32);
    let kernel = KernelBuilder::new("tile")
        .header("A and D lie by rows, B by columns. k is a multiple of 16.")
        .block_size([32, 1, 1])
        .param("a", PtxType::U64)
        .param("b", PtxType::U64)
        .param("d", PtxType::U64)
        .param("k", PtxType::U32)
        .body(move |b| {
            let (left, right, result) = (b.global_param("a"), b.global_param("b"), b.global_param("d"));
            let depth = b.load_param_u32("k");
            let total = config.zeroed_accumulator(b);
            b.for_range("k", 0, depth, 16, |b, k| {
                let (row_part, column_part) = (b.index(left, k, 2), b.index(right, k, 2));
                let rows = config.load(b, WmmaOp::LoadA, row_part, depth);
                let columns = config.load(b, WmmaOp::LoadB, column_part, depth);
                config.mma(b, &total, &rows, &columns);
            });
            config.store(b, result, &total, 16);
            b.ret();
        });
    print!("{}", kernel.build()?);
    Ok(())
}
