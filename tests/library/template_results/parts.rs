//! The public parts, used as a program outside the crate would use them.

use oxiptx::ir::WgmmaShape;
use oxiptx::launch::{Buffer, Launch, TensorMap};
use oxiptx::prelude::*;
use oxiptx::templates::parts::{
    CopyPipeline, Epilogue, Matrix, Spread, SquareReader, Staging, Sums, Team, Tile, TmaPipeline, TmaTile, WarpMma,
};
use oxiptx::tensor_core::wgmma::WgmmaConfig;
use oxiptx::tile::{Cta, SharedAllocator, TmaStore};

use MatrixLayout::{Col, Row};

fn tiles(layout: SharedLayout) -> [Tile; 2] {
    Tile::pair(DType::F16, [64, 64, 16], [Row, Col], layout).unwrap()
}

/// `C = A * A^T` for 64 rows, in which one map serves both factors and the producer is a consumer's own lane.
#[test]
fn the_tma_parts_compose_a_kernel_of_another_shape() {
    let tiles = tiles(SharedLayout::Swizzled).map(|tile| TmaTile::new(tile, 64).unwrap());
    let spreads = Spread::of_fragment([16, 64]);
    let staging = Staging::new(DType::F16, Row, [64, 64], spreads);
    let pipeline = TmaPipeline::new(tiles, 2, staging.bytes()).unwrap();
    let product = WgmmaConfig::new(WgmmaShape::new(64, 16), PtxType::F16, PtxType::F16, PtxType::F32);
    let kernel =
        KernelBuilder::new("gram").target(SmVersion::Sm90a).param("map", PtxType::U64).param("c", PtxType::U64);
    let kernel = kernel.dynamic_shared_mem("tiles", TmaTile::ALIGNMENT).body(move |b| {
        let ([side, k], shared) = ([64, 32].map(|size| b.mov(PtxType::U32, size)), b.address_of("tiles"));
        let (team, map) = (Team::new(b, 4, [64, 64], side, shared), b.load_param_u64("map"));
        let is_first = b.compare(CmpOp::Eq, team.thread, 0);
        b.if_then(is_first, |b| {
            pipeline.initialise(b, &team, 1);
            pipeline.produce(b, &team, [map; 2], k);
        });
        team.sync(b);
        let sums = product.zeroed_accumulator(b);
        pipeline.consume(b, &team, k, |b, stage| {
            let [left, right] = [0, 1].map(|side| tiles[side].descriptor(b, stage.tiles[side]));
            b.emit("wgmma.fence.sync.aligned", ());
            product.mma(b, &sums, left, right, true);
            b.wgmma_commit_and_wait(0);
        });
        team.sync(b);
        let c = Matrix::new(b.global_param("c"), DType::F32, Row, [side; 2], side);
        let (sums, start) = (Sums::of_registers(b, spreads, &sums), [b.mul(team.warp, 16), b.mov(PtxType::U32, 0)]);
        Epilogue::new(c).write(b, &team, &staging, |b, _| staging.put(b, &team, start, &sums));
    });
    let a: Vec<f64> = (0..64 * 32).map(|at| f64::from(at * 7 % 13)).collect();
    let dot = |at: usize| (0..32).map(|k| a[at / 64 * 32 + k] * a[at % 64 * 32 + k]).sum();
    let c = Buffer::zeros("c", PtxType::F32, 64 * 64).expect_f64s((0..64 * 64).map(dot).collect::<Vec<_>>(), 0.0, 0.0);
    let map = TensorMap::new("map", "a", &[32, 64], &[64], &tiles[0].box_dims()).swizzle(tiles[0].swizzle());
    let launch = Launch::new([1; 3], [128, 1, 1]).dynamic_shared(pipeline.bytes()).tensor_map(map).arg("map");
    super::run(&kernel.build_module().unwrap(), &launch.buffer_arg(c).buffer(Buffer::from_f64s("a", PtxType::F16, &a)));
}

#[test]
fn a_part_that_is_used_wrongly_gives_an_error() {
    let [a, b] = tiles(SharedLayout::Swizzled);
    assert!(Tile::pair(DType::F16, [48, 64, 16], [Row; 2], SharedLayout::Plain).is_err());
    assert!(Tile::pair(DType::S8, [64, 64, 8], [Row; 2], SharedLayout::Plain).is_err());
    assert!(
        CopyPipeline::new([a, b], 0, SmVersion::Sm80).is_err()
            && CopyPipeline::new([b, a], 2, SmVersion::Sm80).is_err()
    );
    assert!(TmaTile::new(a, 0).is_err() && TmaTile::new(tiles(SharedLayout::Padded)[0], 64).is_err());

    type Misuse = fn(&mut BodyBuilder, Team, Matrix, Pointer);
    let misuses: [(Misuse, &str); 8] = [
        (
            |b, team, _, _| Sums::zeros(b, DType::F16, Spread::of_fragment([16, 8])).scale_rows(b, &[team.lane]),
            "has 2 rows of this tile, not 1",
        ),
        (
            |b, team, _, _| {
                let store =
                    TmaStore::new(&mut SharedAllocator::default(), DType::F16, Spread::of_rows(64), 1, true).unwrap();
                let (cta, tile) = (Cta::new(b), Sums::zeros(b, DType::F16, Spread::of_fragment([32, 64])));
                store.begin(b, &cta, team.lane).store(b, &tile, team.origin, None);
            },
            "does not lie as the TMA store expects",
        ),
        (|b, team, _, shared| _ = Team::new(b, 3, [0, 64], team.lane, shared), "powers of two"),
        (|b, team, _, _| _ = Sums::of_registers(b, Spread::of_rows(8), &[team.lane]), "take 8 registers, not 1"),
        (
            |b, team, _, shared| {
                let reader = SquareReader::new(b, tiles(SharedLayout::Plain)[0], team.warp, team.lane);
                reader.open(b, shared).load(b, 16, 16);
            },
            "no fragments for 16 elements at k = 16",
        ),
        (
            |b, _, _, _| {
                let sums = Sums::zeros(b, DType::F16, Spread::of_fragment([16, 16]));
                WarpMma::find(DType::F16, SmVersion::Sm80).unwrap().multiply(b, &[], &[], &sums);
            },
            "do not cover these accumulators",
        ),
        (
            |b, team, matrix, _| {
                let pipeline = CopyPipeline::new(tiles(SharedLayout::Plain), 2, SmVersion::Sm80).unwrap();
                pipeline.run(b, &team, [matrix; 2], team.lane, |_, _| {});
            },
            "the layout of its matrix",
        ),
        (
            |b, team, matrix, _| {
                let staging = Staging::new(DType::F16, Col, [16, 64], Spread::of_fragment([16, 16]));
                Epilogue::new(matrix).write(b, &team, &staging, |_, _| {});
            },
            "the layout of C",
        ),
    ];
    for (misuse, wanted) in misuses {
        let kernel = KernelBuilder::new("k").param("a", PtxType::U64).dynamic_shared_mem("tiles", 128).body(move |b| {
            let (size, shared) = (b.mov(PtxType::U32, 64), b.address_of("tiles"));
            let matrix = Matrix::new(b.global_param("a"), DType::F16, Row, [size; 2], size);
            let team = Team::new(b, 4, [64, 64], size, shared);
            misuse(b, team, matrix, shared);
        });
        let message = kernel.build().unwrap_err().to_string();
        assert!(message.contains(wanted) && message.contains("template_results"), "{message}");
    }
}
