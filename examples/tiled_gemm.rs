//! A persistent, pipelined GEMM for Hopper, written in tiles, and run on the CPU.

use oxiptx::launch::{Buffer, Launch, TensorMap};
use oxiptx::prelude::*;
use oxiptx::sim::{self, RunOptions};
use oxiptx::tile::*;

const TILE: [u32; 3] = [128, 128, 64];
const STAGES: u32 = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The plan: two warpgroups of 64 rows, a producer, and where all lies in shared memory.
    let tiles = Tile::pair(DType::F16, TILE, [MatrixLayout::Row, MatrixLayout::Col], SharedLayout::Swizzled)?;
    let (mma, roles) = (WarpgroupMma::new(tiles, TILE[1])?, Roles::new(8, 1).with_setmaxnreg()?);
    let (tiles, mut shared) = (mma.tiles(), SharedAllocator::default());
    let regions = tiles.map(|tile| tile.alloc(&mut shared, STAGES));
    let output = TmaStore::new(&mut shared, DType::F16, mma.spreads(), 8, true)?;
    let (pipeline, scheduler) = (Pipeline::new(&mut shared, STAGES), TileScheduler::new(TILE).raster(8).persistent());

    let kernel = ["a", "b", "c"].iter().fold(KernelBuilder::new("gemm"), |it, map| it.param_bytes(map, 128, 64));
    let kernel = roles.declare(shared.declare(kernel.param("size", PtxType::U32).target(SmVersion::Sm90a))).body(|b| {
        let (cta, problem) = (&Cta::new(b), &Problem::new([b.load_param_u32("size"); 3]));
        let maps = ["a", "b", "c"].map(|name| TmaCopy::map(b, name));
        cta.set_up(b, |b| pipeline.initialise(b, cta, [1, 8]));
        cta.sync(b);
        let produce = |b: &mut BodyBuilder| {
            let (stage, bytes) = (pipeline.producer(b, cta), tiles[0].copied_bytes() + tiles[1].copied_bytes());
            scheduler.for_each(b, cta, problem, |b, work| {
                work.for_each_step(b, "load", |b, k| {
                    let copy = TmaCopy::begin(b, cta, &stage, bytes, Sharing::OwnStage);
                    for side in 0..2 {
                        let place = stage.place(b, regions[side]);
                        tiles[side].load(b, &copy, place, maps[side], [work.origin[side], k], None);
                    }
                    stage.advance(b);
                });
            });
        };
        roles.run(b, cta, &[&produce], |b| {
            let (stage, store) = (pipeline.consumer(b, cta), output.begin(b, cta, maps[2]));
            let (group, warp_row) = WarpgroupMma::place(b, cta);
            let group_row = b.mul(group, WarpgroupMma::ROWS);
            scheduler.for_each(b, cta, problem, |b, work| {
                let sums = [mma.zeros(b)];
                work.for_each_step(b, "multiply", |b, _| {
                    stage.wait(b);
                    let [left, right] = regions.map(|region| stage.place(b, region));
                    let left = tiles[0].part(b, left, group_row);
                    WarpgroupMma::fence(b);
                    mma.start(b, &sums, [left, right], true);
                    WarpgroupMma::commit(b);
                    WarpgroupMma::wait(b, 0);
                    stage.arrive(b, 1);
                    stage.advance(b);
                });
                let top = b.add(work.origin[0], group_row);
                let corner = [b.add(top, warp_row), work.origin[1]];
                store.store(b, &sums[0], corner, None);
            });
            store.finish(b);
        });
    });

    // Three CTAs share the nine tiles of a ragged product.
    let (size, count) = (328, 328 * 328);
    let filled = |name, value| Buffer::from_f64s(name, PtxType::F16, &vec![value; count]);
    let mut launch = Launch::new([3, 1, 1], [roles.threads(), 1, 1]).dynamic_shared(shared.bytes());
    for (name, box_dims) in [("a", tiles[0].box_dims()), ("b", tiles[1].box_dims()), ("c", output.box_dims())] {
        let map = format!("{name}_map");
        launch =
            launch.tensor_map(TensorMap::new(&map, name, &[size; 2], &[2 * size], &box_dims).swizzle(128)).arg(map);
    }
    let c = filled("c", 0.0).expect_f64s(vec![size as f64; count], 0.0, 0.0);
    let launch = launch.arg(size).buffer(filled("a", 0.5)).buffer(filled("b", 2.0)).buffer(c);
    let run = sim::run(&kernel.build_module()?, None, &launch, &RunOptions::default())?;
    assert!(run.passed(), "{run}");
    println!("{run}");
    Ok(())
}
