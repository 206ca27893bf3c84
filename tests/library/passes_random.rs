//! Random kernels give the same bits in the simulator before and after the passes, and still assemble.

use std::fmt::Write;

use fastrand::Rng;
use oxiptx::SmVersion;
use oxiptx::ir::PtxModule;
use oxiptx::launch::{Buffer, Launch};
use oxiptx::passes::{PassReport, Passes};
use oxiptx::sim::{self, RunOptions};
use oxiptx::spec::{Effort, Input, Options};

const THREADS: u32 = 64;
/// Words of the buffer that belong to each thread.
const WORDS: u32 = 32;
const INTEGERS: [&str; 14] =
    ["0", "1", "-1", "2", "3", "7", "10", "16", "31", "32", "-8", "641", "0x7fffffff", "0x80000000"];
const FLOATS: [&str; 9] =
    ["0.0", "0f80000000", "1.0", "-0.5", "3.0", "0f00000001", "0f7F800000", "0f7FC00001", "0f00800000"];

/// `r`, `f`, `d` and `p` stand for a register of that kind; `R` and `F` may also be constants, `K` always is.
#[rustfmt::skip]
const INSTRUCTIONS: &[&str] = &[
    "mov.u32 r,K", "mov.u32 r,K", "mov.u32 r,R", "mov.f32 f,F", "add.s32 r,R,R", "sub.u32 r,R,R", "add.sat.s32 r,R,R",
    "mul.lo.s32 r,R,R", "mul.hi.u32 r,R,R", "mad.lo.s32 r,R,R,R", "mad.hi.s32 r,R,R,R", "mul.wide.s32 d,R,R",
    "mad.wide.u32 d,R,R,d", "div.u32 r,R,r", "div.s32 r,R,r", "rem.u32 r,R,r", "div.s32 r,r,7", "rem.s32 r,r,-8",
    "div.u64 d,d,10", "rem.s64 d,d,641", "and.b32 r,R,R", "or.b32 r,R,R", "xor.b32 r,R,R", "shl.b32 r,R,R",
    "shr.s32 r,R,R", "min.s32 r,R,R", "bfe.s32 r,R,3,5", "prmt.b32 r,R,R,R", "cvt.s64.s32 d,r", "cvt.u32.u64 r,d",
    "cvt.s32.s8 r,r", "cvt.s8.s32 r,r", "cvt.rn.f32.s32 f,r", "cvt.rzi.s32.f32 r,f", "mov.b32 r,f", "mov.b64 d,{r,r}",
    "add.f32 f,F,F", "mul.rz.ftz.f32 f,F,F", "fma.rn.f32 f,F,F,F", "div.rn.f32 f,f,F", "div.rm.ftz.f32 f,f,-0.5",
    "min.f32 f,F,F", "neg.f32 f,F", "ex2.approx.f32 f,F", "setp.lt.s32 p,R,R", "setp.ne.and.u32 p,R,R,!p",
    "setp.geu.f32 p,F,F", "setp.gt.u32 %p0|%p1,R,R", "xor.pred p,p,p", "selp.b32 r,R,R,p", "selp.f32 f,F,F,p",
    "add.cc.u32 r,R,R", "addc.u32 r,R,R", "subc.cc.u32 r,R,R", "ld.global.u32 r,[%mine+O]", "st.global.u32 [%mine+O],r",
    "ld.u32 r,[%mine+O]", "st.f32 [%mine+O],f", "atom.global.exch.b32 r,[%mine+O],R", "ld.shared.u32 r,[%slot]",
    "st.shared.u32 [%slot],r", "ld.local.u32 r,[stack+O]", "st.local.u32 [stack+O],r",
];

struct Writer {
    random: Rng,
    text: String,
    labels: u32,
}

impl Writer {
    fn operand(&mut self, kind: char) -> String {
        let is_constant = self.random.u32(..3) == 0;
        match kind {
            'R' if !is_constant => self.operand('r'),
            'F' if !is_constant => self.operand('f'),
            'R' | 'K' => self.random.choice(INTEGERS).unwrap().to_owned(),
            'F' => self.random.choice(FLOATS).unwrap().to_owned(),
            'O' => (4 * self.random.u32(..4)).to_string(),
            _ => format!("%{kind}{}", self.random.u32(..if kind == 'r' { 8 } else { 3 })),
        }
    }

    fn line(&mut self, pattern: &str) {
        for piece in pattern.split_inclusive(|c: char| " ,{}]+!@".contains(c)) {
            let (word, rest) = piece.split_at(piece.trim_end_matches(|c: char| " ,{}]+!@".contains(c)).len());
            let is_kind = word.len() == 1 && "rfdpRFKO".contains(word);
            let word = if is_kind { self.operand(word.chars().next().unwrap()) } else { word.to_owned() };
            write!(self.text, "{word}{rest}").unwrap();
        }
        self.text.push_str(";\n");
    }

    /// Barriers and shuffles stand only where all threads come by.
    fn block(&mut self, depth: u32, is_uniform: bool) {
        for _ in 0..self.random.u32(4..16) {
            self.labels += 1;
            let label = format!("L{}", self.labels);
            match self.random.u32(..28) {
                0 | 1 if depth < 3 => {
                    self.line(&format!("@p bra {label}"));
                    self.block(depth + 1, false);
                    writeln!(self.text, "bra {label}_end; {label}:").unwrap();
                    self.block(depth + 1, false);
                    writeln!(self.text, "{label}_end:").unwrap();
                }
                2 | 3 if depth < 3 => {
                    writeln!(self.text, "mov.u32 %i{depth}, {}; {label}:", self.random.u32(1..4)).unwrap();
                    self.block(depth + 1, is_uniform);
                    let test = format!("sub.u32 %i{depth}, %i{depth}, 1; setp.ne.u32 %more, %i{depth}, 0;");
                    writeln!(self.text, "{test} @%more bra {label};").unwrap();
                }
                4 if is_uniform => {
                    ["st.shared.u32 [%slot],r", "bar.sync 0", "ld.shared.u32 r,[%other]", "bar.sync 0"]
                        .iter()
                        .for_each(|pattern| self.line(pattern));
                }
                5 if is_uniform => self.line("shfl.sync.bfly.b32 r,r,5,31,-1"),
                choice => {
                    let guard = ["@p ", "@!p "].get(choice as usize % 10).unwrap_or(&"");
                    let instruction = self.random.choice(INSTRUCTIONS).unwrap();
                    self.line(&format!("{guard}{instruction}"));
                }
            }
        }
    }
}

fn kernel(body: &str) -> PtxModule {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64 .entry k(.param .u64 data) .reqntid {THREADS} {{
         .reg .b32 %r<8>, %i<3>, %t, %slot, %other; .reg .f32 %f<3>; .reg .b64 %d<3>, %mine; .reg .pred %p<3>, %more;
         .reg .b16 %h<2>; .shared .align 4 .b8 tile[256]; .local .align 16 .b8 stack[16];
         mov.u32 %t, %tid.x; ld.param.u64 %mine, [data]; mad.wide.u32 %mine, %t, {}, %mine;
         mov.u32 %other, tile; mad.lo.u32 %slot, %t, 4, %other; xor.b32 %r0, %t, 33; mad.lo.u32 %other, %r0, 4, %other;
         {body} }}",
        4 * WORDS
    );
    assert_eq!(oxiptx::validate_ptx(&text).errors, [], "{text}");
    oxiptx::parse::parse_ptx(&text).module
}

fn random_kernel(seed: u64) -> PtxModule {
    let mut writer = Writer { random: Rng::with_seed(seed), text: String::new(), labels: 0 };
    writer.line("st.shared.u32 [%slot],%t; st.local.v4.u32 [stack],{%t,%t,%t,%t}; add.cc.u32 %r0,%t,-9");
    let registers = || {
        [('r', 8, 32), ('f', 3, 32), ('d', 3, 64)]
            .into_iter()
            .flat_map(|(kind, count, bits)| (0..count).map(move |number| (format!("%{kind}{number}"), bits)))
    };
    for (at, (register, bits)) in registers().enumerate() {
        match writer.random.bool() {
            true => writer.line(&format!("ld.global.b{bits} {register},[%mine+{}]", 16 + 8 * at)),
            false => writer.line(&format!("mov.b{bits} {register},K")),
        }
    }
    (0..3).for_each(|number| writer.line(&format!("setp.lt.s32 %p{number},R,R")));
    (0..3).for_each(|_| writer.block(0, true));
    for (at, (register, bits)) in registers().enumerate() {
        if writer.random.u32(..4) > 0 {
            writer.line(&format!("st.global.b{bits} [%mine+{}],{register}", 16 + 8 * at));
        }
    }
    kernel(&writer.text)
}

fn output(module: &PtxModule, data: &[u32]) -> Vec<u32> {
    let launch = Launch::new([1, 1, 1], [THREADS, 1, 1]).buffer_arg(Buffer::from_slice("data", data));
    let run = sim::run(module, None, &launch, &RunOptions::default()).unwrap();
    assert!(run.passed(), "{run}\n{}", oxiptx::emit_module(module));
    run.buffer("data").unwrap().to_vec()
}

/// Edge values among random ones.
fn inputs(seed: u64) -> Vec<u32> {
    let mut random = Rng::with_seed(seed);
    let edges = [0, 0, 1, u32::MAX, u32::MAX, u32::MAX - 1, 1 << 31, (1 << 31) - 1, 0x8000, 0x7fff];
    let word = |_| if random.bool() { random.u32(..) >> random.u32(..32) } else { random.choice(edges).unwrap() };
    (0..THREADS * WORDS).map(word).collect()
}

/// The module as it is read back from its text, which is what a user gets.
fn rewritten(module: &PtxModule, passes: &str) -> (PtxModule, PassReport) {
    let mut module = module.clone();
    let report = passes.parse::<Passes>().unwrap().run(&mut module, SmVersion::Sm80);
    let checked = oxiptx::emit::read_ptx(oxiptx::emit_module(&module).as_bytes(), None);
    assert!(checked.is_ok(), "{:?}\n{}", checked.diagnostics, checked.text);
    (checked.module, report)
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("OXIPTX_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

#[test]
fn random_kernels_keep_their_results() {
    let mut work = [0; 4];
    for seed in seeds(120) {
        let (module, data) = (random_kernel(seed), inputs(seed));
        let wanted = output(&module, &data);
        for passes in ["all", ["fold", "strength", "dce", "schedule", "pressure", "all,pressure"][seed as usize % 6]] {
            let (changed, report) = rewritten(&module, passes);
            assert!(output(&changed, &data) == wanted, "seed {seed}, {passes}:\n{}", oxiptx::emit_module(&module));
            let done = [report.folded, report.reduced, report.removed, report.scheduling.map_or(0, |it| it.moved)];
            work = std::array::from_fn(|pass| work[pass] + done[pass]);
        }
    }
    assert!(work.iter().all(|&changes| changes > 300), "the kernels give the passes too little to do: {work:?}");
}

#[test]
fn rewritten_kernels_assemble() {
    let Some(ptxas) = crate::ptxas::find("the passes' output assembles") else { return };
    for seed in seeds(8) {
        let text = oxiptx::emit_module(&rewritten(&random_kernel(seed), "fold,strength,schedule").0);
        ptxas.assemble(&text).unwrap_or_else(|log| panic!("seed {seed}: {log}\n{text}"));
    }
}

#[test]
fn division_by_any_constant_is_exact() {
    let mut random = Rng::with_seed(7);
    for (bits, register) in [(16, "%h"), (32, "%r"), (64, "%d")] {
        let top = 1i64 << (bits - 1);
        let edges = [top, top.wrapping_sub(1), top.wrapping_add(1), -1, -2, -3, -7, 641, 1 << (bits - 2)];
        let others: Vec<i64> = (0..20).map(|_| random.i64(..) >> random.u32(64 - bits..60) | 1).collect();
        for divisor in (1..16).chain(edges).chain(others) {
            let divide = |(at, name): (usize, &str)| {
                let store = format!("st.global.b{bits} [%mine+{}], {register}1;", 8 + 8 * at);
                format!("{name}{bits} {register}1, {register}0, {divisor}; {store}")
            };
            let divisions: String = ["div.u", "div.s", "rem.u", "rem.s"].into_iter().enumerate().map(divide).collect();
            let module = kernel(&format!("ld.global.b{bits} {register}0, [%mine]; {divisions}"));
            let ((changed, report), data) = (rewritten(&module, "strength"), inputs(divisor as u64));
            assert!(report.reduced >= 3, "{bits} bits by {divisor}");
            assert!(output(&changed, &data) == output(&module, &data), "{bits} bits by {divisor}");
        }
    }
}

#[test]
fn templates_still_match_their_references() {
    for spec in [
        "template = 'gemm'\nsm = 90\nparams = { m = 70, n = 72, k = 80 }",
        "template = 'softmax'\nparams = { rows = 8 }",
        "template = 'scan'\nparams = { cols = 3000 }",
    ] {
        for passes in ["all", "all,pressure"] {
            let input = Input::from_text("k.toml", &format!("passes = '{passes}'\n{spec}"));
            let program = input.load(&Options::default()).unwrap();
            assert!(!program.diff().unwrap().is_empty(), "{spec}");
            let launch = program.launch(Effort::Full).unwrap();
            let run = sim::run(&program.module, None, &launch, &RunOptions::default()).unwrap();
            assert!(run.passed(), "{spec}: {run}");
        }
    }
}
