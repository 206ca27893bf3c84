//! Builds `y = a * x + y` with a grid-stride loop, and prints its PTX.

use oxiptx::prelude::*;

fn main() -> Result<(), PtxGenError> {
    let kernel = KernelBuilder::new("saxpy")
        .param("x", PtxType::U64)
        .param("y", PtxType::U64)
        .param("a", PtxType::F32)
        .param("n", PtxType::U32)
        .body(|b| {
            let (x, y) = (b.global_param("x"), b.global_param("y"));
            let (a, n) = (b.load_param_f32("a"), b.load_param_u32("n"));
            let (first, threads, blocks) = (b.global_thread_id_x(), b.block_dim_x(), b.ptx("%nctaid.x", ()));
            let stride = b.mul(threads, blocks);
            b.for_range("element", first, n, stride, |b, index| {
                let (from, to) = (b.index(x, index, 4), b.index(y, index, 4));
                let (scaled, added) = (b.load(PtxType::F32, from), b.load(PtxType::F32, to));
                let sum = b.fma_f32(a, scaled, added);
                b.store(to, sum);
            });
            b.ret();
        });
    print!("{}", kernel.build()?);
    Ok(())
}
