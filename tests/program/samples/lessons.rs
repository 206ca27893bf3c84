//! What each lesson claims.

use oxiptx::isa::Access;
use oxiptx::spec::Effort;

use super::claims::{Sample, Step};
use crate::call;

/// A lesson on each of the chips for which its `sm` line gives the figures.
fn on_its_chips(name: &str) -> Vec<Sample> {
    let all = Sample::on_every_chip(&format!("lesson-{name}"));
    let line = all[0].text.lines().find_map(|line| line.strip_prefix("sm = ")).unwrap();
    let (own, chips) = line.split_once("  # figures: ").unwrap();
    let number = |name: &str| name.trim_start_matches("sm_").parse::<u16>().unwrap();
    let range = match chips.split(' ').collect::<Vec<_>>()[..] {
        ["any", "chip"] => 0..=u16::MAX,
        ["this", "chip", "only"] => number(own)..=number(own),
        [first, "and", "later"] => number(first)..=u16::MAX,
        [first, "to", last] => number(first)..=number(last),
        _ => panic!("{name} does not say where its figures hold"),
    };
    assert!(range.contains(&number(own)));
    all.into_iter().filter(|lesson| range.contains(&lesson.chip.number())).collect()
}

#[test]
fn coalescing() {
    for lesson in on_its_chips("1-coalescing") {
        let waste = |step: Step| [Access::Load, Access::Store].map(|access| step.waste(access));
        assert_eq!(
            waste(lesson.says("The loads are ideal, but the stores take 8 times the sectors").with("")),
            [1.0, 8.0]
        );
        assert_eq!(waste(lesson.says("all are ideal").with("route=shared")), [1.0, 1.0]);
        assert_eq!(waste(lesson.says("Now it is 16 times").with("dtype=f16")), [1.0, 16.0]);
    }
}

#[test]
fn banks() {
    for lesson in on_its_chips("2-banks") {
        let plain = lesson.says("the loads have 32 ways").with("");
        let padded = lesson.says("1 way, for 128 bytes more").with("shared_layout=padded");
        let swizzled = lesson.says("1 way and no more memory, for an xor").with("shared_layout=swizzled");
        let figures =
            [&plain, &padded, &swizzled].map(|step| (step.ways(), step.shared() - plain.shared(), step.has("xor")));
        assert_eq!(figures, [(32, 0, false), (1, 128, false), (1, 0, true)]);
        assert_eq!(lesson.says("two banks: 16 ways").with("dtype=f16").ways(), 16);
    }
}

#[test]
fn vectors() {
    for lesson in on_its_chips("3-vectors") {
        let (single, four) =
            (lesson.with(""), lesson.says("ld.global.v4.f32, and the run takes under half").with("vector_width=4"));
        assert!(four.has("ld.global.v4.f32") && 2 * four.warp_instructions() < single.warp_instructions());
        let eight = lesson.says("The sectors do not change").says("twice the sectors").with("vector_width=8");
        let sectors = [&single, &four, &eight].map(|step| step.sectors(Access::Load)[0]);
        assert_eq!(sectors, [sectors[0], sectors[0], 2 * sectors[0]]);
    }
}

#[test]
fn registers() {
    for lesson in on_its_chips("4-registers") {
        let many = lesson.says("each thread 32 sums, and 10 fma for each load").with("");
        let fewer =
            lesson.says("64 sums, and 16 fma for each load").says("the peak rises by over 32").with("warps_m=2");
        let figures = |step: &Step| (step.in_loop("fma") / 8, step.in_loop("fma") / step.in_loop("ld.shared"));
        assert_eq!([figures(&many), figures(&fewer)], [(32, 10), (64, 16)]);
        assert!(fewer.peak() > many.peak() + 32);
        let fewest = lesson.says("128 sums, so under 16 warps fit on an SM").with("warps_m=1");
        assert_eq!(figures(&fewest).0, 128);
        assert!(fewest.occupancy().warps_per_sm < 16);
        let refusal = lesson.says("a thread can have 255 registers").load("warps_m=1 tile_n=256").err().unwrap();
        assert!(refusal.contains("256 registers of the 255"), "{refusal}");
    }
}

#[test]
fn fragments() {
    for lesson in on_its_chips("5-fragments") {
        let plain = lesson.says("In both, lane 5 holds row 1, columns 2 and 3").with("");
        for family in ["ldmatrix", "mma.sync"] {
            let mut instructions = plain.program.ptx.lines().filter_map(|line| line.split_whitespace().next());
            let form = instructions.find(|form| form.starts_with(family)).unwrap();
            let row = &call(&format!("shapes {form} --json"), "").json()["grids"][0]["labels"][1];
            assert_eq!([&row[2], &row[3]], ["5", "5"], "{form}");
        }
        lesson.says("so it has 8 ways. Step to \"swizzled\": 1 way").says("the tiles are padded");
        assert_eq!([plain.ways(), lesson.with("shared_layout=swizzled").ways()], [8, 1]);
        assert!(lesson.with("shared_layout=swizzled path=wmma").has("the tiles are padded"));
    }
}

#[test]
fn pipeline() {
    for lesson in on_its_chips("6-pipeline") {
        let one = lesson.says("A stage is 32 KB (the block has 34").says("(cp.async.wait_all)").with("");
        let three = lesson.says("96 KB. The wait is now cp.async.wait_group 1").with("stages=3");
        assert!(one.has("cp.async.wait_all") && three.has("cp.async.wait_group 1;"));
        lesson.says("one barrier instead of two");
        assert_eq!([&one, &three].map(|step| (step.shared() / 1024, step.in_loop("bar.sync"))), [(34, 2), (96, 1)]);
        assert!(
            lesson
                .says("sm_86 has 99 KB. On sm_80 it fits")
                .load("stages=4")
                .err()
                .unwrap()
                .contains("sm_86 has 99 KB")
        );
        assert_eq!(lesson.with("stages=4 sm=80").shared() / 1024, 128);
    }
}

#[test]
fn narrow_types() {
    for lesson in on_its_chips("7-narrow-types") {
        for (dtype, count, shape) in [("f16", 64, "m16n8k16"), ("e4m3", 32, "m16n8k32"), ("tf32", 128, "m16n8k8")] {
            let step = lesson.says(&format!("{count} mma, each {shape}")).with(&format!("dtype={dtype}"));
            assert_eq!((step.in_loop(&format!("mma.sync.aligned.{shape}.")), step.in_loop("prmt")), (count, 0));
        }
        assert_eq!(lesson.says("search the PTX (/) for .m16n8k").with("").program.ptx.matches(".m16n8k").count(), 64);
        assert!(lesson.says("past f64, which does not fit").load("dtype=f64").err().unwrap().contains("shared memory"));
        let turned = lesson.says("C becomes f32").says("prmt appears").with("dtype=e4m3 layout_b=row");
        assert!(turned.in_loop("prmt") > 0 && turned.has("m x n x f32"));
    }
}

#[test]
fn wgmma() {
    for lesson in on_its_chips("8-wgmma") {
        let first = lesson.says("288 threads, of which 32 are the producer's warp. There is no ldmatrix").with("");
        assert!(first.has(".reqntid 288") && !first.has("ldmatrix"));
        assert_eq!([first.in_loop("bar.sync"), first.in_loop("mbarrier.try_wait")], [0, 1]);
        lesson.says("It has the 64-byte swizzle. Step tile_k to 64 with F6, and it has the 128-byte one");
        for (step, swizzle) in [(first, "64 bytes"), (lesson.with("tile_k=64"), "128 bytes")] {
            let line = step.program.ptx.lines().find(|line| line.contains(" or.b64")).unwrap();
            let decoded = call(&format!("shapes {}", line.rsplit(' ').next().unwrap().trim_end_matches(';')), "").out;
            assert!(decoded.lines().any(|line| line.starts_with("bits 62-63") && line.ends_with(swizzle)), "{decoded}");
        }
        let wide = lesson.says("m64n256k16, and writes 128 registers").with("tile_n=256");
        let product = wide.program.ptx.lines().find(|line| line.contains("aligned.m64n256k16")).unwrap();
        assert_eq!(product.matches("%f").count(), 128);
        let narrow =
            lesson.says("falls back to mma.sync").says("With \"col\" for layout_b, wgmma is back").with("dtype=e4m3");
        assert!(narrow.has("Not wgmma, since") && narrow.in_loop("mma.sync") > 0);
        assert!(lesson.with("dtype=e4m3 layout_b=col").in_loop("wgmma.mma_async") > 0);
    }
}

#[test]
fn tcgen05() {
    for lesson in on_its_chips("9-tcgen05") {
        let first = lesson
            .says("allocates 128 of the 512 columns of tensor memory, so 4 blocks fit")
            .says("uses 32x32b")
            .with("");
        let wide = lesson.says("only 2 fit, although the registers' peak does not move").with("tile_n=256");
        let columns =
            |step: &Step| step.program.ptx.lines().find(|line| line.contains("tcgen05.alloc")).unwrap().to_owned();
        assert!(columns(&first).ends_with(" 128;") && columns(&wide).ends_with(" 256;") && first.has(".32x32b."));
        assert_eq!(first.peak(), wide.peak());
        assert_eq!([&first, &wide].map(|step| step.occupancy().blocks_per_sm), [4, 2]);
        assert!(lesson.says("it uses 16x256b").with("tile_m=64").has(".16x256b."));
        let older = lesson.says("The peak is now above 64, and the target loses its \"a\"").with("path=mma");
        assert!(first.peak() < 64 && older.peak() > 64 && first.has(&format!(".target {}a\n", lesson.chip)));
        assert!(older.has(&format!(".target {}\n", lesson.chip)));
    }
}

#[test]
fn persistent_pair() {
    for lesson in on_its_chips("12-persistent") {
        let sets = ["", "store=tma", "store=tma persistent=true", "store=tma persistent=true cluster=2"];
        let [first, stored, persistent, pair] = sets.map(|set| lesson.with(set));
        let blocks = |step: &Step| step.program.launch(Effort::Live).unwrap().blocks();
        lesson.says("Each of the 16 CTAs").says("Now 4 CTAs").says("in all 512 columns").says("with no barrier");
        assert_eq!([&first, &persistent, &pair].map(blocks), [16, 4, 4]);
        assert!(persistent.has("takes 512 of the 512") && stored.in_loop("bar.sync") == 0);
        lesson.says("an MMA of 256 rows").says("a stage shrinks from 48 KB to 32").says("room for 6 stages");
        assert!(pair.has("m256n256k16") && (persistent.shared() - pair.shared()) / 4 == 16 << 10);
        assert!(lesson.load(&format!("{} stages=6", sets[2])).is_err());
        let last = lesson.with(&format!("{} stages=6", sets[3]));
        assert_eq!((last.shared() - pair.shared()) / 2 / 1024, 32);
        let time = |set: &str| {
            let options: String = set.split_whitespace().map(|it| format!(" --set {it}")).collect();
            let report =
                call(&format!("report samples/lesson-12-persistent.toml --estimate --json{options}"), "").json();
            report["estimate"]["microseconds"].as_f64().unwrap()
        };
        assert!(sets[..3].iter().map(|set| time(set)).is_sorted_by(|slower, faster| slower > faster));
    }
}
