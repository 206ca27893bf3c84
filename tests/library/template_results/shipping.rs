//! What makes a kernel worth shipping: clusters, persistence, split sums, scales, caches and tuning.

use oxiptx::SmVersion::{Sm75, Sm80, Sm89, Sm90, Sm100, Sm120};
use oxiptx::isa::Access;
use oxiptx::launch::{Argument, Expectation, Launch};
use oxiptx::prelude::*;
use oxiptx::sim::{self, RunOptions};
use oxiptx::spec::{Effort, Input, Options, Program};

use super::{assert_passes, run};
use crate::ptxas;
use crate::template_cases::{TEMPLATES, generate, random_shipped_gemms};

/// A template's name, and then its settings.
fn program(sm: SmVersion, case: &str) -> Program {
    let mut words = case.split(' ');
    generate(words.next().unwrap(), sm, &words.map(str::to_owned).collect::<Vec<_>>())
        .unwrap_or_else(|| panic!("{case} is refused"))
}

fn assert_clean(case: &str, program: &Program, ptxas: Option<&ptxas::Ptxas>) {
    let run = assert_passes(case, program);
    assert_eq!(run.warnings, [], "{case}");
    for counters in &run.instructions {
        assert!(counters.shared.as_ref().is_none_or(|it| it.worst.ways == 1), "{case}: line {}", counters.line);
    }
    if let Some(log) = ptxas.map(|ptxas| ptxas.assemble(&program.ptx).unwrap_or_else(|log| panic!("{case}: {log}")).log)
    {
        assert!(log.contains(" 0 bytes spill stores") && !log.contains("C75"), "{case}: {log}");
    }
}

#[test]
fn random_features_of_the_gemm_work_together() {
    let ptxas = ptxas::find("the GEMM's features together");
    for (sm, count) in [(Sm120, 30), (Sm90, 60), (Sm100, 60)] {
        for (number, (case, program)) in random_shipped_gemms(1, count, sm).enumerate() {
            assert_eq!(assert_passes(&case, &program).warnings, [], "{case}");
            if let Some(ptxas) = ptxas.as_ref().filter(|_| number < 10) {
                assert!(!ptxas.assemble(&program.ptx).unwrap().log.contains("C75"), "{case}");
            }
        }
    }
}

#[test]
fn tuned_kernels_use_their_chip_and_are_clean() {
    const GEMM: &str = "gemm m=504 n=520 k=208";
    const FP8: &str = "gemm m=500 n=272 k=272 layout_b=col dtype=e4m3";
    const PREFILL: &str = "attention mask=causal heads=4 kv_heads=2 sequence=150 kv_sequence=333 head_dim=128";
    let ptxas = ptxas::find("spills in tuned kernels");
    for (sm, case, more, uses) in [
        (Sm75, GEMM, "", "mma.sync"),
        (Sm80, GEMM, "", "cp.async.cg"),
        (Sm120, GEMM, "", "mma.sync"),
        (Sm90, GEMM, "", "multicast::cluster stmatrix setmaxnreg global.shared::cta L__tiles"),
        (Sm90, GEMM, " output_type=f32 factors=arguments beta=0.5 epilogue=bias_gelu", "global.shared::cta"),
        (Sm90, GEMM, " groups=3", "L__edge"),
        (Sm90, GEMM, " k=100", "mma.sync"),
        (Sm100, GEMM, "", "tcgen05.mma.cta_group::2 global.shared::cta L__tiles"),
        (Sm100, GEMM, " m=8 n=64 k=4096", "partials"),
        (Sm89, FP8, " scales=block", "ld.global.nc"),
        (Sm90, FP8, " scales=block", "wgmma"),
        (Sm100, FP8, " scales=block batch=2", "tcgen05.mma"),
        (Sm100, FP8, " scales=mx", "mxf8f6f4"),
        (Sm100, FP8, " dtype=e2m1 k=352 scales=mx", "kind::mxf4.block_scale"),
        (Sm100, FP8, " dtype=e2m1 k=352 scales=nvfp4", "mxf4nvf4"),
        (Sm120, FP8, " scales=mx batch=2", "mxf8f6f4"),
        (Sm120, FP8, " dtype=e2m1 k=352 scales=mx", "kind::mxf4.block_scale"),
        (Sm120, FP8, " dtype=e2m1 k=350 scales=nvfp4 split_k=2", "mxf4nvf4"),
        (Sm80, PREFILL, " head_dim=256", "mma.sync"),
        (Sm90, PREFILL, "", "wgmma setmaxnreg"),
        (Sm90, PREFILL, " head_dim=256 kv_sequence=100", "wgmma"),
        (Sm100, PREFILL, "", "tcgen05.st setmaxnreg"),
        (Sm100, PREFILL, " head_dim=256 mask=none", "tcgen05.mma"),
        (Sm100, PREFILL, " sequence=1 kv_sequence=1500", "partials"),
        (Sm80, "conv2d height=20 width=17 stride=2 filters=72", "", "mma.sync"),
        (Sm90, "conv2d height=20 width=17 channels=40", "", "im2col wgmma"),
        (Sm100, "conv2d height=16 width=16 filters=128", "", "im2col cta_group::2"),
        (Sm90, "softmax rows=3 cols=30000", "", "v4"),
    ] {
        let case = format!("{case}{more} tuned=true card.sms=2");
        let program = program(sm, &case);
        assert_clean(&format!("{case} on {sm}"), &program, ptxas.as_ref());
        assert!(uses.split(' ').all(|text| program.ptx.contains(text)), "{case} on {sm} lacks one of {uses}");
    }
    for (template, _) in TEMPLATES {
        assert_clean(template, &program(Sm90, &format!("{template} tuned=true")), ptxas.as_ref());
    }
}

#[test]
fn tuning_keeps_what_is_given_and_says_what_it_chose() {
    const LARGE: &str = "gemm m=4096 n=4096 k=4096 tuned=true";
    assert!(program(Sm90, LARGE).ptx.contains("tile_m = 128, tile_n = 256, tile_k = 64"));
    // These are the defaults, which a spec can insist on.
    let given = program(Sm90, &format!("{LARGE} tile_n=128 cluster=1")).ptx;
    assert!(given.contains("tile_n = 128") && given.contains("cluster = 1") && given.contains("persistent = true"));
    let mut gemm = GemmTemplate::default();
    (gemm.m, gemm.n, gemm.k, gemm.tuned) = (4096, 4096, 4096, true);
    assert_eq!(gemm.generate(Sm90).unwrap().ptx, program(Sm90, LARGE).ptx);
    gemm.k = 100;
    assert_eq!(gemm.path_on(Sm90).unwrap(), GemmPath::Mma);
    let idle = "template = 'elementwise'\nparams = { tuned = true, vector_width = 1, block_size = 32 }";
    let warnings = Input::from_text("k.toml", idle).load(&Options::default()).unwrap().spec_warnings;
    assert!(warnings[0].diagnostic.message.contains("nothing to choose"), "{warnings:?}");
}

/// A program that was written for a release passes just these bytes.
#[test]
fn the_default_kernels_need_no_more_shared_memory_than_they_did() {
    for (sm, template, released) in
        [(Sm80, "gemm", 49152), (Sm90, "gemm", 49200), (Sm100, "gemm", 49216), (Sm100, "attention", 24576)]
    {
        assert_eq!(program(sm, template).guide.unwrap().dynamic_shared, released, "{template} on {sm}");
    }
}

#[test]
fn split_sums_have_the_same_bits_whichever_block_is_last() {
    let program = program(Sm90, "gemm m=130 n=130 k=1000 split_k=4 persistent=true output_type=f32");
    let results = [1, 3, 16].map(|blocks| {
        let mut launch = Launch::clone(&program.launch(Effort::Full).unwrap());
        launch.grid[0] = blocks;
        let run = run(&program.module, &launch);
        assert_eq!(run.buffer("counters").unwrap().to_vec::<u32>(), [0; 4]);
        run.buffer("c").unwrap().bytes.clone()
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn promotion_makes_a_long_sum_of_fp8_several_times_closer() {
    let [plain, promoted] = ["false", "true"].map(|promote| {
        let program =
            program(Sm90, &format!("gemm m=64 n=32 k=8192 dtype=e4m3 layout_b=col tile_k=128 promote={promote}"));
        let launch = program.launch(Effort::Full).unwrap();
        let Some(Expectation::Close { values, .. }) = &launch.buffers[2].expectation else { panic!("no reference") };
        let got = assert_passes(promote, &program).buffer("c").unwrap().to_f64s();
        got.iter().zip(values).map(|(got, wanted)| (got - wanted).abs()).fold(0.0, f64::max)
    });
    assert!(5.0 * promoted < plain, "{promoted} against {plain}");
}

#[test]
fn attention_reads_only_the_filled_part_of_a_cache() {
    let program = program(Sm80, "attention heads=4 kv_heads=2 sequence=2 kv_sequence=70 split_keys=2");
    let (mut launch, head) = (Launch::clone(&program.launch(Effort::Full).unwrap()), 70 * 64 * 2);
    for buffer in &mut launch.buffers[1..3] {
        buffer.bytes = buffer.bytes.chunks(head).flat_map(|keys| [keys, &[0xff; 1024]].concat()).collect();
    }
    *launch.args.last_mut().unwrap() = Argument::from((head as u32 + 1024) / 2);
    run(&program.module, &launch);
}

/// Each tile of keys scores far above the one before, so that even a lazy softmax must rescale.
#[test]
fn attention_follows_a_maximum_that_keeps_growing() {
    for sm in [Sm80, Sm90, Sm100] {
        let program = program(sm, "attention path=auto heads=1 sequence=192");
        let mut launch = Launch::clone(&program.launch(Effort::Full).unwrap());
        let of_tiles = |values: [f64; 3]| (0..192 * 64).map(|at| values[at / (64 * 64)]).collect::<Vec<_>>();
        for (buffer, values) in launch.buffers.iter_mut().zip([[1.0; 3], [0.0, 2.0, 4.0], [9.0, 5.0, 1.0]]) {
            buffer.bytes = oxiptx::launch::Buffer::from_f64s("", PtxType::F16, &of_tiles(values)).bytes;
        }
        launch.buffers[3] = launch.buffers[3].clone().expect_f64s(of_tiles([1.0; 3]), 1e-3, 0.0);
        run(&program.module, &launch);
    }
}

#[test]
fn a_row_that_fits_in_registers_is_read_once() {
    for (template, passes) in [("softmax", 3), ("norm affine=none", 3), ("norm affine=none kind=rms", 2)] {
        for (set, wanted) in [("tuned=true", 1), ("held=0", passes)] {
            let run = assert_passes(template, &program(Sm80, &format!("{template} rows=4 cols=8192 {set}")));
            let loads =
                run.instructions.iter().filter_map(|it| it.global.as_ref()).filter(|it| it.access == Access::Load);
            assert_eq!(loads.map(|it| it.sectors).sum::<u64>(), wanted * 4 * 8192 * 4 / 32, "{template} {set}");
        }
    }
}

#[test]
fn taking_any_one_wait_on_an_mbarrier_out_of_a_pipeline_is_reported() {
    const PAIR: &str = "gemm m=768 n=128 k=192 stages=2 cluster=2 persistent=true store=tma card.sms=2";
    const ATTENTION: &str = "attention path=auto heads=1 sequence=128 kv_sequence=256 stages=1";
    for (sm, case, count) in [(Sm90, PAIR, 2), (Sm100, PAIR, 4), (Sm90, ATTENTION, 7), (Sm100, ATTENTION, 9)] {
        let program = program(sm, case);
        let (launch, lines) = (program.launch(Effort::Full).unwrap(), program.ptx.lines().collect::<Vec<_>>());
        let waits: Vec<_> = (0..lines.len()).filter(|&at| lines[at].contains("mbarrier.try_wait")).collect();
        assert_eq!(waits.len(), count, "{case} on {sm}");
        for at in waits {
            let damaged = oxiptx::parse::parse_ptx(&[&lines[..at], &lines[at + 2..]].concat().join("\n")).module;
            assert!(
                !sim::run(&damaged, None, &launch, &RunOptions::default()).unwrap().passed(),
                "{case} on {sm}: line {}",
                at + 1
            );
        }
    }
}

#[test]
fn a_combination_that_cannot_work_names_one_that_does() {
    for (template, set, sm, wanted) in [
        ("gemm", "cluster = 2", Sm80, "a cluster needs the wgmma or tcgen05 path, not mma: try cluster = 1"),
        ("gemm", "store = 'tma', split_k = 2", Sm90, "the last CTA's threads store C: try store = \"threads\""),
        ("gemm", "dtype = 'e2m1'", Sm100, "try scales = \"mx\" and "),
        ("gemm", "groups = 2, batch = 2", Sm80, "groups cannot be batched: try batch = 1"),
        ("gemm", "scales = 'row'", Sm90, "f16 cannot have scales = \"row\": try "),
        ("attention", "path = 'wgmma', head_dim = 32", Sm90, "needs heads of 64 or more: try path = \"mma\""),
        ("attention", "heads = 3, kv_heads = 2", Sm80, "try kv_heads = 1"),
        ("conv2d", "height = 1, padding = 0", Sm80, "larger than the image with its padding: try window = 1"),
        ("conv2d", "path = 'wgmma', channels = 3", Sm90, "a multiple of 16 bytes: try path = \"auto\""),
    ] {
        let load = |table: &toml::Table| {
            Input::from_text("k.toml", &format!("template = '{template}'\nsm = '{sm}'\n[params]\n{table}"))
                .load(&Options::default())
        };
        let mut table: toml::Table = set.replace(", ", "\n").parse().unwrap();
        let message = load(&table).unwrap_err().remove(0).diagnostic.message;
        assert!(message.contains(wanted), "{message}");
        table.extend(message.split_once(": try ").unwrap().1.replace(" and ", "\n").parse::<toml::Table>().unwrap());
        load(&table).unwrap();
    }
}

#[test]
fn an_expression_binds_as_in_c_and_a_wrong_one_says_why() {
    let fused = |expression: &str| {
        let mut template = FusedTemplate::default();
        (template.expression, template.rows, template.cols) = (expression.to_owned(), 1, 1);
        template.generate(Sm80).map(|kernel| (template.test_launch(&kernel).unwrap(), kernel))
    };
    for (expression, wanted) in
        [("10 - 4 - 3", 3.0), ("2 + 3 * -4 / 8", 0.5), ("where(1 + 1 <= 2,\n MAX(1e1, .5f), 0)", 10.0)]
    {
        let (launch, kernel) = fused(expression).unwrap();
        assert_eq!(run(&kernel.module, &launch).buffer("out").unwrap().to_f64s(), [wanted], "{expression}");
    }
    for (expression, wanted) in [
        ("", "needs a name or a number at its end"),
        ("x y", "needs an operator before `y`"),
        ("min(x)", "needs `,` before `)`"),
        ("sigmod(x)", "no function `sigmod` (did you mean `sigmoid`?)"),
        ("x ** 2", "try square(x)"),
        ("x[i]", "try x[row], x[col] or x[0]"),
        ("x + x[col]", "in two ways"),
        ("out * 2", "the kernel's own parameter"),
        ("x * 1e39", "beyond the range of f32"),
        ("é", "needs a name or a number before `é`"),
        (&"(".repeat(300), "longer than 256"),
    ] {
        let message = fused(expression).err().unwrap().to_string();
        assert!(message.contains(wanted), "{expression}: {message}");
    }
}
