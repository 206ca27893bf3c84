//! What each lesson claims. A test quotes the words, so that neither can change without the other.

use oxiptx::isa::Access;
use oxiptx::sim::{Run, RunOptions};
use oxiptx::spec::{Effort, Input, Options, Program};
use oxiptx::{analyze_bank_conflicts, analyze_register_pressure, report::Report};

use crate::call;

struct Lesson(String);

impl Lesson {
    fn open(name: &str) -> Self {
        Self(std::fs::read_to_string(format!("{}/samples/lesson-{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap())
    }

    fn load(&self, set: &str) -> Result<Program, String> {
        let mut options = Options::default();
        options.set = set.split_whitespace().map(str::to_owned).collect();
        Input::from_text("lesson.toml", &self.0).load(&options).map_err(|problems| problems[0].to_string())
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        let text = self.0.split_whitespace().filter(|word| *word != "#").collect::<Vec<_>>().join(" ");
        assert!(text.contains(words), "the lesson no longer says: {words}");
        self
    }

    /// The kernel after these steps, which passes its run.
    #[track_caller]
    fn with(&self, set: &str) -> Step {
        let program = self.load(set).unwrap();
        let run = program.run(&program.launch(Effort::Full).unwrap(), &RunOptions::default()).unwrap();
        assert!(run.passed(), "{set}: {run}");
        Step { program, run }
    }
}

struct Step {
    program: Program,
    run: Run,
}

impl Step {
    /// The sectors of the loads or the stores, and the fewest that would do.
    fn sectors(&self, access: Access) -> [u64; 2] {
        let traffic = self.run.instructions.iter().filter_map(|it| it.global.as_ref()).filter(|it| it.access == access);
        traffic.fold([0; 2], |[sectors, ideal], it| [sectors + it.sectors, ideal + it.ideal])
    }

    fn waste(&self, access: Access) -> f64 {
        let [sectors, ideal] = self.sectors(access);
        sectors as f64 / ideal as f64
    }

    fn ways(&self) -> u32 {
        analyze_bank_conflicts(self.program.function().unwrap()).worst_ways().unwrap()
    }

    fn shared(&self) -> u64 {
        Report::new(&self.program).shared_bytes
    }

    fn peak(&self) -> usize {
        analyze_register_pressure(self.program.function().unwrap()).peak as usize
    }

    fn has(&self, text: &str) -> bool {
        self.program.ptx.contains(text)
    }

    /// The instructions of the main loop that start with this.
    fn in_loop(&self, start: &str) -> usize {
        let lines = self.program.ptx.lines().skip_while(|line| !line.starts_with("L__k_")).skip(1);
        lines.take_while(|line| !line.starts_with("L__k_")).filter(|line| line.trim_start().starts_with(start)).count()
    }

    fn warp_instructions(&self) -> u64 {
        self.run.instructions.iter().map(|counters| counters.executions).sum()
    }
}

#[test]
fn coalescing() {
    let lesson = Lesson::open("1-coalescing");
    let waste = |step: Step| [Access::Load, Access::Store].map(|access| step.waste(access));
    assert_eq!(waste(lesson.says("The loads are ideal, but the stores take 8 times the sectors").with("")), [1.0, 8.0]);
    assert_eq!(waste(lesson.says("all are ideal").with("route=shared")), [1.0, 1.0]);
    assert_eq!(waste(lesson.says("Now it is 16 times").with("dtype=f16")), [1.0, 16.0]);
}

#[test]
fn banks() {
    let lesson = Lesson::open("2-banks");
    let plain = lesson.says("the loads have 32 ways").with("");
    let padded = lesson.says("1 way, for 128 bytes more").with("shared_layout=padded");
    let swizzled = lesson.says("1 way and no more memory, for an xor").with("shared_layout=swizzled");
    let figures =
        [&plain, &padded, &swizzled].map(|step| (step.ways(), step.shared() - plain.shared(), step.has("xor")));
    assert_eq!(figures, [(32, 0, false), (1, 128, false), (1, 0, true)]);
    assert_eq!(lesson.says("two banks: 16 ways").with("dtype=f16").ways(), 16);
}

#[test]
fn vectors() {
    let lesson = Lesson::open("3-vectors");
    let (single, four) =
        (lesson.with(""), lesson.says("ld.global.v4.f32, and the run takes under half").with("vector_width=4"));
    assert!(four.has("ld.global.v4.f32") && 2 * four.warp_instructions() < single.warp_instructions());
    let eight = lesson.says("The sectors do not change").says("twice the sectors").with("vector_width=8");
    let sectors = [&single, &four, &eight].map(|step| step.sectors(Access::Load)[0]);
    assert_eq!(sectors, [sectors[0], sectors[0], 2 * sectors[0]]);
}

#[test]
fn registers() {
    let lesson = Lesson::open("4-registers");
    let many = lesson.says("each thread 32 sums, and 10 fma for each load").with("");
    let fewer = lesson.says("64 sums, and 16 fma for each load").says("the peak rises by over 32").with("warps_m=2");
    let figures = |step: &Step| (step.in_loop("fma") / 8, step.in_loop("fma") / step.in_loop("ld.shared"));
    assert_eq!([figures(&many), figures(&fewer)], [(32, 10), (64, 16)]);
    assert!(fewer.peak() > many.peak() + 32);
    assert_eq!(figures(&lesson.says("128 sums").with("warps_m=1")).0, 128);
    let refusal = lesson.says("a thread can have 255 registers").load("warps_m=1 tile_n=256").err().unwrap();
    assert!(refusal.contains("256 registers of the 255"), "{refusal}");
}

#[test]
fn fragments() {
    let lesson = Lesson::open("5-fragments");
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

#[test]
fn pipeline() {
    let lesson = Lesson::open("6-pipeline");
    let one = lesson.says("A stage is 32 KB (the block has 34").says("(cp.async.wait_all)").with("");
    let three = lesson.says("96 KB. The wait is now cp.async.wait_group 1").with("stages=3");
    assert!(one.has("cp.async.wait_all") && three.has("cp.async.wait_group 1;"));
    lesson.says("one barrier instead of two");
    assert_eq!([&one, &three].map(|step| (step.shared() / 1024, step.in_loop("bar.sync"))), [(34, 2), (96, 1)]);
    assert!(
        lesson.says("sm_86 has 99 KB. On sm_80 it fits").load("stages=4").err().unwrap().contains("sm_86 has 99 KB")
    );
    assert_eq!(lesson.with("stages=4 sm=80").shared() / 1024, 128);
}

#[test]
fn narrow_types() {
    let lesson = Lesson::open("7-narrow-types");
    for (dtype, count, shape) in [("f16", 64, "m16n8k16"), ("e4m3", 32, "m16n8k32"), ("tf32", 128, "m16n8k8")] {
        let step = lesson.says(&format!("{count} mma, each {shape}")).with(&format!("dtype={dtype}"));
        assert_eq!((step.in_loop(&format!("mma.sync.aligned.{shape}.")), step.in_loop("prmt")), (count, 0));
    }
    assert_eq!(lesson.says("search the PTX (/) for .m16n8k").with("").program.ptx.matches(".m16n8k").count(), 64);
    assert!(lesson.says("past f64, which does not fit").load("dtype=f64").err().unwrap().contains("shared memory"));
    let turned = lesson.says("C becomes f32").says("prmt appears").with("dtype=e4m3 layout_b=row");
    assert!(turned.in_loop("prmt") > 0 && turned.has("m x n x f32"));
}

#[test]
fn wgmma() {
    let lesson = Lesson::open("8-wgmma");
    let first = lesson.says("288 threads, of which 32 are the producer's warp. There is no ldmatrix").with("");
    assert!(first.has(".reqntid 288") && !first.has("ldmatrix"));
    assert_eq!([first.in_loop("bar.sync"), first.in_loop("mbarrier.try_wait")], [0, 1]);
    lesson.says("It has the 64-byte swizzle. Step this to 64, and it has the 128-byte one");
    for (step, swizzle) in [(first, "64 bytes"), (lesson.with("tile_k=64"), "128 bytes")] {
        let line = step.program.ptx.lines().find(|line| line.contains(" or.b64")).unwrap();
        let decoded = call(&format!("shapes {}", line.rsplit(' ').next().unwrap().trim_end_matches(';')), "").out;
        assert!(decoded.lines().any(|line| line.starts_with("bits 62-63") && line.ends_with(swizzle)), "{decoded}");
    }
    let wide = lesson.says("m64n256k16, and writes 128 registers").with("tile_n=256");
    let product = wide.program.ptx.lines().find(|line| line.contains("aligned.m64n256k16")).unwrap();
    assert_eq!(product.matches("%f").count(), 128);
    let narrow = lesson.says("falls back to mma.sync. With \"col\" below, wgmma is back").with("dtype=e4m3");
    assert!(narrow.has("Not wgmma, since") && narrow.in_loop("mma.sync") > 0);
    assert!(lesson.with("dtype=e4m3 layout_b=col").in_loop("wgmma.mma_async") > 0);
}

#[test]
fn tcgen05() {
    let lesson = Lesson::open("9-tcgen05");
    let first = lesson.says("allocates 128 columns").says("uses 32x32b").with("");
    let wide = lesson.says("twice the columns, and the registers' peak does not move").with("tile_n=256");
    let columns =
        |step: &Step| step.program.ptx.lines().find(|line| line.contains("tcgen05.alloc")).unwrap().to_owned();
    assert!(columns(&first).ends_with(" 128;") && columns(&wide).ends_with(" 256;") && first.has(".32x32b."));
    assert_eq!(first.peak(), wide.peak());
    assert!(lesson.says("it uses 16x256b").with("tile_m=64").has(".16x256b."));
    let older = lesson.says("The peak is now above 64, and the target loses its \"a\"").with("path=mma");
    assert!(first.peak() < 64 && older.peak() > 64 && first.has(".target sm_100a\n") && older.has(".target sm_100\n"));
}
