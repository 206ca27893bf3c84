//! What a chip refuses, and a run's budget.

use oxiptx::SmVersion::{self, *};
use oxiptx::ir::PtxType;
use oxiptx::launch::{Buffer, TensorMap};
use oxiptx::sim::FaultKind::{Misaligned, Trap};
use oxiptx::sim::{self, Outcome};

use crate::Kernel;

fn refusal(target: &str, chip: Option<SmVersion>, change: impl FnOnce(&mut Kernel)) -> Option<String> {
    let kernel = Kernel::with_items("", [2, 32], "").on(target).with(|it| it.options.chip = chip).with(change);
    sim::run(&kernel.module(), None, &kernel.launch, &kernel.options).err().map(|problem| problem.summary())
}

#[test]
fn a_launch_keeps_to_its_chips_shared_memory_and_clusters() {
    let shared = |target, chip, kib: u32| refusal(target, chip, |it| it.launch.dynamic_shared = kib << 10);
    assert_eq!(
        [shared("sm_120a", None, 98), shared("sm_80", None, 226), shared("sm_80", Some(Sm80), 162)],
        [None, None, None]
    );
    assert!(shared("sm_120a", None, 99).unwrap().ends_with("at most 101376; lower `dynamic_shared` to 100352"));
    assert!(shared("sm_80", Some(Sm86), 99).unwrap().ends_with("to 100352, or choose a chip such as sm_80"));
    assert!(shared("sm_80", None, 227).is_some());
    let in_pairs = |chip| refusal("sm_80", Some(chip), |it| it.launch.cluster = Some([2, 1, 1]));
    assert!(in_pairs(Sm89).unwrap().starts_with("sm_89 has no clusters") && in_pairs(Sm90).is_none());
}

#[test]
fn a_box_starts_on_16_bytes_and_only_a_loads_may_start_outside() {
    let fault = |load: &str, store: &str, how: &str| {
        let body = format!(
            ".shared .align 128 .b8 box[64]; ld.param.u64 %rd0, [map]; mbarrier.init.shared.b64 [tile], 1;
            mbarrier.arrive.expect_tx.shared.b64 _, [tile], 64;
            cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [box], [%rd0, {{{load}}}], [tile];
            landing: mbarrier.try_wait.parity.shared.b64 %p1, [tile], 0; @!%p1 bra landing;
            {how}.bulk_group [%rd0, {{{store}}}], [box]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;"
        );
        let mut kernel = Kernel::new(1, &body);
        kernel.text = kernel.text.replace(".u64 out)", ".u64 out, .param .u64 map)");
        kernel.launch.buffers[0] = Buffer::zeros("out", PtxType::U32, 64);
        kernel.launch = kernel.launch.tensor_map(TensorMap::new("map", "out", &[16, 4], &[64], &[8, 2])).arg("map");
        kernel.run().fault.map(|fault| (fault.kind, fault.line))
    };
    for how in ["cp.async.bulk.tensor.2d.global.shared::cta", "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add"] {
        assert_eq!(fault("-4, -1", "12, 3", how), None);
        assert_eq!(
            [fault("2, 0", "0, 0", how), fault("0, 0", "1, 0", how)],
            [3, 5].map(|line| Some((Misaligned, line)))
        );
        assert_eq!([fault("0, 0", "-4, 0", how), fault("0, 0", "0, -1", how)], [Some((Trap, 5)); 2]);
    }
}

#[test]
fn tensor_memory_is_allocated_before_the_permit_is_given_up_and_the_largest_first() {
    let relinquish = "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;";
    let take = |columns: u32| {
        format!(
            "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], {columns}; bar.sync 0; ld.shared.b32 %r0, [tile];
             bar.sync 0; tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, {columns};"
        )
    };
    let kernel = |parts: [&str; 3]| Kernel::with_items("", [3, 32], &parts.join("\n")).on("sm_100a");
    let right = kernel([&take(64), &take(32), relinquish]).with(|it| it.options.threads = 1).run();
    assert_eq!((right.passed(), right.tmem_columns, right.warnings), (true, 64, Vec::new()));
    let fault = kernel([&take(64), relinquish, &take(32)]).fault(Trap);
    assert_eq!((fault.line, fault.other_line), (4, Some(3)));
    assert!(kernel([&take(32), &take(64), relinquish]).run().warnings[0].1.contains("64 columns after 32"));
}

#[test]
fn a_budget_holds_for_all_warps_and_blocks_together() {
    const BUDGET: u64 = 300_000;
    for endless in ["again: bar.sync 0; bra again;", "again: add.u32 %v, %v, 1; bra again;"] {
        let run =
            Kernel::with_items("", [8, 256], &format!("\n{endless}")).with(|it| it.options.budget = Some(BUDGET)).run();
        assert_eq!((run.outcome, run.fault, run.warnings[0].0), (Outcome::Unfinished, None, 2));
        assert!((BUDGET..10 * BUDGET).contains(&run.effort), "{}", run.effort);
    }
    assert!(Kernel::new(32, "").with(|it| it.options.budget = Some(BUDGET)).run().passed());
}
