//! Composes `C = (A * G) .* (A * V)`, a gated product, from the parts of the GEMM template, and runs it on the CPU.

use oxiptx::launch::{Buffer, Launch};
use oxiptx::prelude::*;
use oxiptx::sim::{self, RunOptions};
use oxiptx::tile::{Accumulator, CopyPipeline, Epilogue, FragmentReader, Matrix, Staging, Team, Tile, WarpMma};

/// Four warps lie one below another in a tile of 64 x 64.
const WARP_TILE: [u32; 2] = [16, 64];
const TILE_K: u32 = 32;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sm, dtype, layout) = (SmVersion::Sm80, DType::F16, MatrixLayout::Row);
    let tiles = Tile::pair(dtype, [64, 64, TILE_K], [layout; 2], SharedLayout::Swizzled)?;
    let (pipeline, spreads) = (CopyPipeline::new(tiles, 3, sm)?, WarpMma::spreads(tiles, WARP_TILE));
    let mma = WarpMma::find(dtype, sm).ok_or("the chip has no tensor cores for this type")?;
    let staging = Staging::new(dtype, layout, [64, 64], spreads);

    let kernel = ["a", "g", "v", "c"]
        .into_iter()
        .fold(KernelBuilder::new("gated"), |kernel, name| kernel.param(name, PtxType::U64));
    let kernel = kernel.param("size", PtxType::U32).target(sm).dynamic_shared_mem("tiles", 128).body(move |b| {
        let (size, shared) = (b.load_param_u32("size"), b.address_of("tiles"));
        let [a, g, v, c] =
            ["a", "g", "v", "c"].map(|name| Matrix::new(b.global_param(name), dtype, layout, [size; 2], size));
        let team = Team::new(b, 4, [64, 64], size, shared);
        let warp_start = [b.mul(team.warp, WARP_TILE[0]), b.mov(PtxType::U32, 0)];
        let readers = [0, 1].map(|side| FragmentReader::new(b, tiles[side], warp_start[side], team.lane));
        let [gate, value] = [g, v].map(|weights| {
            let accumulator = Accumulator::zeros(b, dtype, spreads);
            pipeline.run(b, &team, [a, weights], size, |b, places| {
                let mut open = [0, 1].map(|side| readers[side].open(b, places[side]));
                for k in (0..TILE_K).step_by(16) {
                    let [left, right] = [0, 1].map(|side| open[side].load(b, WARP_TILE[side], k));
                    mma.multiply(b, &left, &right, &accumulator);
                }
            });
            accumulator
        });
        value.registers().zip(gate.registers()).for_each(|(value, gate)| b.emit("mul.f32", [value, value, gate]));
        Epilogue::new(c).write(b, &team, &staging, |b, _| staging.put(b, &team, warp_start, &value));
    });

    let size = 100;
    let filled = |name, value| Buffer::from_f64s(name, PtxType::F16, &vec![value; size * size]);
    let launch = Launch::new([4, 1, 1], [128, 1, 1]).dynamic_shared(pipeline.bytes().max(staging.bytes()));
    let launch = launch.buffer_arg(filled("a", 0.5)).buffer_arg(filled("g", 0.25)).buffer_arg(filled("v", 2.0));
    let launch = launch.buffer_arg(filled("c", 0.0).expect_f64s(vec![12.5 * 100.0; size * size], 0.0, 0.0));
    let run = sim::run(&kernel.build_module()?, None, &launch.arg(size as u32), &RunOptions::default())?;
    assert!(run.passed(), "{run}");
    println!("{run}");
    Ok(())
}
