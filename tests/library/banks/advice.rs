use oxiptx::analysis::bank_conflict::{BankAdvice, Relayout};
use oxiptx::launch::{Buffer, Launch};
use oxiptx::prelude::*;
use oxiptx::report::Report;
use oxiptx::spec::{Input, Options};
use oxiptx::{analyze_bank_conflicts, sim};

use super::START;
use crate::{kernel_of, module_with};

/// A store to the offset in `%r4`.
const STORE: &str = "add.u32 %r30, %r4, %r2; st.shared.u32 [%r30], 0;";

fn advice(body: &str) -> Vec<BankAdvice> {
    let module = module_with(".reqntid 32", &format!("{START} {}", body.replace("STORE", STORE)));
    analyze_bank_conflicts(kernel_of(&module)).advice
}

fn pad(row_bytes: u32, pad_bytes: u32) -> Relayout {
    Relayout::Pad { row_bytes, pad_bytes }
}

#[test]
fn a_transposed_tile_gets_the_textbook_padding_and_swizzle() {
    let [only] = &advice("shl.b32 %r4, %r1, 2; STORE\n shl.b32 %r4, %r1, 7; STORE")[..] else { panic!() };
    assert_eq!((only.array.as_str(), only.lines.as_slice(), only.ways, only.ways_after), ("s", &[1, 2][..], 32, 1));
    assert_eq!(only.layouts, [pad(128, 4), Relayout::Swizzle { shift: 5, mask: 0x7c }]);
    assert_eq!(advice("shl.b32 %r4, %r1, 2; STORE"), []);
}

#[test]
fn wide_accesses_keep_their_alignment() {
    let body = "mad.lo.u32 %r5, %r1, 128, %r2; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r6, %r7, %r8, %r9}, [%r5];";
    assert_eq!(advice(body)[0].layouts, [pad(128, 16), Relayout::Swizzle { shift: 3, mask: 0x70 }]);
}

#[test]
fn a_layout_that_mends_one_access_and_breaks_another_is_no_cure() {
    // Under the usual padding, the second walks down one bank.
    let both = advice("shl.b32 %r4, %r1, 7; STORE mul.lo.u32 %r4, %r1, 124; STORE").remove(0);
    assert!(!both.layouts.contains(&pad(128, 4)) && both.ways_after < 32, "{both:?}");
}

#[test]
fn an_offset_that_only_a_run_knows_is_checked_for_all_its_values() {
    let row_at = |step| {
        advice(&format!("shl.b32 %r4, %r1, 7; STORE mul.lo.u32 %r5, %r3, {step}; mad.lo.u32 %r4, %r1, 4, %r5; STORE"))
    };
    // A row that starts anywhere can straddle a gap, which puts its two ends in one bank.
    assert_eq!((row_at(128)[0].ways_after, row_at(4)[0].ways_after), (1, 2));
}

#[test]
fn arrays_and_separate_tiles_get_their_own_advice() {
    let other = ".shared .align 4 .b8 t[8192]; mov.u32 %r5, t; mad.lo.u32 %r6, %r1, 256, %r5; st.shared.u32 [%r6], 0;";
    let found = advice(&format!("shl.b32 %r4, %r1, 7; STORE {other}"));
    let firsts: Vec<_> = found.iter().map(|it| (it.array.as_str(), it.layouts[0])).collect();
    assert_eq!(firsts, [("s", pad(128, 4)), ("t", pad(256, 4))]);
    let tiles = advice("shl.b32 %r4, %r1, 7; STORE mad.lo.u32 %r4, %r1, 512, 4096; STORE");
    let firsts: Vec<_> = tiles.iter().map(|it| (it.part, it.layouts[0], it.ways_after)).collect();
    assert_eq!(firsts, [(Some([0, 4096]), pad(128, 4), 1), (Some([4096, 20096]), pad(512, 4), 1)]);
}

#[test]
fn accesses_that_could_not_be_checked_are_named() {
    let tile = "wmma.load.c.sync.aligned.row.m16n16k16.shared.f16 {%r6, %r7, %r8, %r9}, [%r2], 16;";
    let found = advice(&format!("shl.b32 %r4, %r1, 7; STORE\n mul.lo.u32 %r4, %r1, %r3; STORE\n {tile}")).remove(0);
    assert_eq!((found.lines, found.unchecked_lines), (vec![1], vec![2, 3]));
}

/// Each advised layout is written into the kernel, and a run must measure what was promised.
#[test]
fn a_run_confirms_the_advice() {
    let (mut rng, mut cured) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..60 {
        let mut offset = || {
            let (low, strides) =
                (rng.u32(0..6), [(); 2].map(|()| rng.choice([0, 4, 8, 32, 64, 96, 128, 192, 256]).unwrap()));
            format!(
                "shr.u32 %r5, %r1, {low}; and.b32 %r6, %r1, {}; mul.lo.u32 %r4, %r5, {}; mad.lo.u32 %r4, %r6, {}, %r4;",
                (1 << low) - 1,
                strides[0],
                strides[1]
            )
        };
        let offsets = [offset(), offset()];
        let with = |remap: &str| offsets.iter().map(|offset| format!("{offset} {remap} {STORE}")).collect::<String>();
        for found in advice(&with("")) {
            for layout in found.layouts.iter().filter(|_| found.part.is_none()) {
                let remap = match *layout {
                    Relayout::Pad { row_bytes, pad_bytes } => {
                        format!("div.u32 %r7, %r4, {row_bytes}; mad.lo.u32 %r4, %r7, {pad_bytes}, %r4;")
                    }
                    Relayout::Swizzle { shift, mask } => {
                        format!("shr.u32 %r7, %r4, {shift}; and.b32 %r7, %r7, {mask}; xor.b32 %r4, %r4, %r7;")
                    }
                    _ => unreachable!(),
                };
                let module = module_with(
                    ".reqntid 32",
                    &format!("{START} {}", with(&remap).replace("st.shared", "st.volatile.shared")),
                );
                let launch =
                    Launch::new([1, 1, 1], [32, 1, 1]).buffer_arg(Buffer::zeros("data", PtxType::U32, 1)).arg(0u32);
                let run = sim::run(&module, None, &launch, &sim::RunOptions::default()).unwrap();
                let measured = run.instructions.iter().filter_map(|it| Some(it.shared.as_ref()?.worst.ways)).max();
                assert_eq!((run.fault, measured), (None, Some(found.ways_after)), "{layout} for {offsets:?}");
                cured += u32::from(found.ways_after == 1);
            }
        }
    }
    assert!(cured >= 10, "only {cured} layouts removed a conflict");
}

#[test]
fn a_template_is_told_the_setting_that_cures_it() {
    for template in ["transpose", "gemm", "attention"] {
        let report = |layout: &str| {
            let input =
                Input::from_text("k.toml", &format!("template = '{template}'\n[params]\nshared_layout = '{layout}'"));
            let mut report = Report::new(&input.load(&Options::default()).unwrap());
            report.find_bank_fix(&input, &Options::default());
            report
        };
        let fix = report("plain").bank_fix.unwrap();
        let cured = report(fix.value);
        assert_eq!((fix.key, fix.ways_after, fix.shared_bytes_after), ("shared_layout", 1, cured.shared_bytes));
        assert_eq!((cured.banks.worst_ways(), cured.bank_fix), (Some(1), None));
    }
}
