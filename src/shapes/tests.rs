use super::*;
use crate::builder::KernelBuilder;
use crate::launch::{Buffer, Launch};
use crate::sim::{self, RunOptions};

const F16: &str = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";

fn describe(name: &str, grid: usize, cell: [u32; 2]) -> String {
    Shape::named(name).unwrap().page().grids[grid].picture.as_ref().unwrap().describe(cell)
}

#[test]
fn a_cell_is_told_in_full() {
    for (name, grid, cell, wanted) in [
        (F16, 0, [9, 3], "A[9][3] is in lane 5: register 1, bits 16-31"),
        (
            "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32",
            2,
            [15, 6],
            "C[15][6] is in lane 23: register 6, bits 0-31",
        ),
        (
            "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32",
            0,
            [8, 11],
            "A[8][11] is in lane 1: register 3, bits 16-31",
        ),
        (
            "tcgen05.ld.sync.aligned.16x256b.x2.b32",
            0,
            [9, 11],
            "Tensor memory[9][11] is in lane 5: register 7, bits 0-31",
        ),
        (
            "swizzle-128-bytes",
            0,
            [3, 2],
            "Bytes 416-431 (banks 8-11) hold bytes 16-31 of row 3, which in f16 are its elements 8-15",
        ),
        (
            "Swizzle-64-Bytes",
            0,
            [1, 4],
            "Bytes 192-207 (banks 16-19) hold bytes 16-31 of row 3, which in f16 are its elements 8-15",
        ),
        ("0x4000004000010040", 0, [9, 0], "Of row 9, bytes 0-15 along K are at byte 2192, in banks 4-7"),
        (
            "tensor-memory",
            1,
            [2, 1],
            "Lane 33 (address 0x00210000) holds row 17 of D, an element in each column; warp 1 of a warpgroup reaches it",
        ),
    ] {
        assert_eq!(describe(name, grid, cell), wanted);
    }
    let formula = Shape::named(F16).unwrap().page().grids[2].formula.clone().unwrap();
    assert_eq!(formula, "element i of thread t: row = t / 4 + 8 * (i / 2), column = 2 * (t % 4) + i % 2");
}

#[test]
fn a_swizzle_removes_the_conflict_that_plain_rows_have() {
    for (bytes, plain) in [(128, "8-way conflict"), (64, "4-way conflict"), (32, "2-way conflict")] {
        let grids = Shape::Swizzle(bytes).page().grids;
        assert!(grids[0].title.ends_with("no conflict") && grids[1].title.ends_with(plain), "{bytes}");
    }
}

#[test]
fn descriptors_are_decoded_as_compilers_print_them() {
    let has = |number: &str, line: &str| {
        let notes = Shape::named(number).unwrap().page().notes;
        assert!(notes.iter().any(|note| note.split_whitespace().collect::<Vec<_>>().join(" ") == line), "{notes:?}");
    };
    has("-9223371899415822336", "bits 62-63 swizzle 2 64 bytes");
    has("0xC000_4010_0001_0000U", "bits 61-63 swizzle 6 32 bytes");
    has("0xc000401000010000", "bits 32-45 stride offset 16 x 16 = 256 bytes");
    has("0x4000004000004000", "The bits 0x4000 belong to no field, and should be 0.");
    let config = Tcgen05Config::new(64, 72, PtxType::BF16, PtxType::BF16, PtxType::F32).transposed(false, true);
    let number = config.instruction_descriptor().unwrap().to_string();
    ["bits 17-22 N 9 x 8 = 72", "bits 24-28 M 4 x 16 = 64", "bit 16 transpose B 1 yes"]
        .into_iter()
        .for_each(|line| has(&number, line));
    assert!(Shape::named("swizle-64-bytes").unwrap_err().summary().contains("swizzle-64-bytes"));
}

#[test]
fn ldmatrix_gives_each_lane_what_its_picture_says() {
    for spelling in ["ldmatrix.sync.aligned.m8n8.x4.shared.b16", "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16"] {
        let kernel =
            KernelBuilder::new("k").param("data", PtxType::U64).shared_mem("rows", PtxType::B32, 128).body(move |b| {
                let (data, rows, lane) = (b.global_param("data"), b.address_of("rows"), b.thread_id_x());
                let (own, row) = (b.index(data, lane, 16), b.index(rows, lane, 16));
                let words = b.load_vector(PtxType::B32, 4, own);
                b.store_vector(row, &words);
                b.bar_sync(0);
                let held = b.ptx_many(spelling, [row]);
                b.store_vector(own, &held);
            });
        let cells =
            Shape::named(spelling).unwrap().page().grids[0].picture.as_ref().unwrap().cells_by_thread().unwrap();
        let wanted: Vec<u16> = cells.into_iter().flatten().map(|[row, column]| (8 * row + column) as u16).collect();
        let data = Buffer::from_slice("data", &(0..256).collect::<Vec<u16>>()).expect_slice(&wanted);
        let launch = Launch::new([1; 3], [32, 1, 1]).buffer_arg(data);
        assert!(sim::run(&kernel.build_module().unwrap(), None, &launch, &RunOptions::default()).unwrap().passed());
    }
}

#[test]
fn each_chip_lists_its_own_families() {
    let has = |chip, filter| on_chip(chip).iter().any(|shape| shape.matches(filter));
    for filter in ["wgmma.", "wgmma descriptor"] {
        assert_eq!(
            [SmVersion::Sm80, SmVersion::Sm90, SmVersion::Sm100].map(|chip| has(chip, filter)),
            [false, true, false]
        );
    }
    assert_eq!([SmVersion::Sm100, SmVersion::Sm120].map(|chip| has(chip, "tcgen05")), [true, false]);
    assert_eq!([SmVersion::Sm75, SmVersion::Sm80].map(|chip| has(chip, "m16n8k16 BF16")), [false, true]);
}

#[test]
fn every_shape_has_a_line_of_ptx_true_formulas_and_one_owner_for_each_cell() {
    let chips = [SmVersion::Sm90, SmVersion::Sm100, SmVersion::Sm120].into_iter().flat_map(on_chip);
    // The widest MMAs differ from the others only in how often they repeat.
    for shape in
        chips.filter(|shape| !matches!(shape, Shape::Instruction(it) if it.shape().is_some_and(|[_, n, _]| n > 48)))
    {
        assert!(shape.code().is_none_or(|[ptx, _]| ptx.starts_with(&shape.name())), "{}", shape.name());
        assert_eq!(Shape::named(&shape.name()).unwrap().name(), shape.name());
        for picture in shape.page().grids.into_iter().filter_map(|grid| grid.picture) {
            let Some(cells) = picture.cells_by_thread() else { continue };
            let formulas = [0, 1].map(|axis| formula::Formula::new(&cells, axis));
            let distinct: rustc_hash::FxHashSet<_> = cells.iter().flatten().collect();
            assert_eq!(
                [distinct.len(), cells.len() * cells[0].len()],
                [picture.size().iter().product::<u32>() as usize; 2]
            );
            for (thread, held) in (0..).zip(&cells).step_by(3) {
                for (element, cell) in (0..).zip(held) {
                    assert_eq!(
                        formulas.each_ref().map(|formula| formula.at(thread, element)),
                        *cell,
                        "{}",
                        shape.name()
                    );
                }
            }
        }
    }
}

fn shapes_of(kernel: &str, start: &str) -> Vec<Shape> {
    let program = crate::spec::Input::from_text("k.toml", kernel).load(&Default::default()).unwrap();
    let function = program.function().unwrap();
    let lines = function.operations().filter(|operation| operation.opcode().name().starts_with(start));
    lines.filter_map(|operation| Shape::at(function, operation)).collect()
}

#[test]
fn wgmma_has_a_in_registers_only_in_the_form_that_takes_it_there() {
    let in_kernel = shapes_of("template = 'gemm'\nsm = 90", "wgmma.mma_async")[0];
    assert!(in_kernel.page().grids[0].picture.is_none() && in_kernel.text().contains("behind a descriptor"));
    let by_name = Shape::named(&in_kernel.name()).unwrap();
    assert!(by_name.page().grids[0].picture.is_some() && by_name.code().unwrap()[1].contains("a_fragment"));
}

#[test]
fn a_descriptor_is_drawn_the_way_that_its_mma_reads_it() {
    for (sm, layout_b, wanted) in [(90, "row", true), (90, "col", false), (100, "row", true), (100, "col", false)] {
        let descriptors = shapes_of(&format!("template = 'gemm'\nsm = {sm}\nparams.layout_b = '{layout_b}'"), "or.b64");
        let reading = |shape: &Shape| {
            (shape.page().grids.len(), shape.text().contains("Transposed"), shape.text().contains("unused"))
        };
        assert_eq!(
            descriptors.iter().map(reading).collect::<Vec<_>>(),
            [(1, false, true), (1, wanted, !wanted)],
            "{sm}"
        );
    }
    let alone = Shape::of_number("0x4000004000010040").unwrap().text();
    assert!(alone.contains("Only if the instruction transposes it") && alone.contains("unused unless transposed"));
    assert!(Shape::Swizzle(128).page().notes[0].contains("base offset"));
}

#[test]
fn tcgen05_sums_bf16_in_f32_only() {
    let notes = Shape::named("tcgen05.mma.cta_group::1.kind::f16").unwrap().page().notes;
    assert!(notes[1].contains("f16 into f32 or f16, or bf16 into f32."), "{notes:?}");
}
