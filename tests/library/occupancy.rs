//! Occupancy: answers worked out from each chip's figures, and thresholds that are tight.

use oxiptx::SmVersion::{self, *};
use oxiptx::analysis::occupancy::{BlockResources, Limiter, analyze_occupancy};
use oxiptx::report::Report;
use oxiptx::spec::{Input, Options};

use crate::{kernel_of, module_with};

#[test]
fn each_resource_can_be_the_limit() {
    use Limiter::*;
    for (chip, threads, registers, shared, blocks, limiter) in [
        (Sm80, 256, 32, 0, 8, &[Warps, Registers][..]),
        (Sm80, 256, 33, 0, 6, &[Registers]),
        (Sm86, 1024, 16, 0, 1, &[Warps]),
        (Sm89, 32, 16, 0, 24, &[Blocks]),
        // The driver's kibibyte makes two halves too much.
        (Sm80, 128, 32, 82 * 1024, 1, &[Shared]),
        (Sm75, 128, 32, 32 * 1024, 2, &[Shared]),
        // Nine warps need three places in one of the four register files, although 9 * 32 * 200 < 65536.
        (Sm90, 288, 200, 0, 0, &[Registers]),
        (Sm90, 128, 32, 227 * 1024 + 1, 0, &[Shared]),
        (Sm90, u32::MAX, u32::MAX, u64::MAX, 0, &[Warps, Registers, Shared]),
    ] {
        let found = analyze_occupancy(chip, BlockResources::new(threads, registers, shared));
        assert_eq!((found.blocks_per_sm, &found.limiter[..]), (blocks, limiter), "{chip} {:?}", found.block);
    }
}

#[test]
fn named_barriers_count_from_hopper_on() {
    let module = module_with("", "bar.sync 0; bar.arrive 7, 64;");
    let block = BlockResources::new(64, 16, 0).with_barriers_of(kernel_of(&module));
    assert_eq!([Sm80, Sm90, Sm120].map(|chip| analyze_occupancy(chip, block).blocks_per_sm), [32, 8, 3]);
    assert_eq!(analyze_occupancy(Sm90, block).advice().unwrap(), "1 barrier fewer gives 9 blocks");
}

#[test]
fn tensor_memory_holds_only_so_many_accumulators() {
    for (tile, columns, blocks) in [([128, 128], 128, 4), ([128, 256], 256, 2), ([256, 256], 512, 1)] {
        let [m, n] = tile;
        let spec = format!("template = 'gemm'\nsm = 100\nparams = {{ tile_m = {m}, tile_n = {n}, stages = 2 }}");
        let occupancy = report_of("k.toml", &spec).occupancy.unwrap();
        assert_eq!((occupancy.block.tmem_columns, occupancy.blocks_per_sm), (columns, blocks), "{tile:?}");
        assert!(occupancy.limiter.contains(&Limiter::TensorMemory) && occupancy.next.is_none());
        assert!(occupancy.advice().unwrap().contains("smaller accumulator"));
    }
}

fn report_of(file: &str, text: &str) -> Report {
    Report::new(&Input::from_text(file, text).load(&Options::default()).unwrap())
}

#[test]
fn allocations_add_up_until_they_are_freed_and_an_unknown_one_takes_all() {
    let columns = |body: &str| {
        let body = body.replace("ALLOC", "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot],");
        let body = body.replace("FREE", "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %a,");
        let head = ".version 8.6 .target sm_100a .address_size 64 .entry k(.param .u32 n) .reqntid 32";
        let report = report_of("k.ptx", &format!("{head} {{ .reg .b32 %a, %n; .shared .b32 slot; {body} }}"));
        (report.occupancy.unwrap().block.tmem_columns, report.has_unsized_tmem)
    };
    assert_eq!(columns("mov.u32 %n, 256; ALLOC %n; ALLOC 32; FREE 32; FREE %n;"), (288, false));
    assert_eq!(columns("ALLOC 64; FREE 64; ALLOC 64; FREE 64;"), (64, false));
    assert_eq!(columns("ld.param.u32 %n, [n]; ALLOC %n; FREE %n;"), (512, true));
}

#[test]
fn clusters_leave_some_of_a_gpcs_sms_empty() {
    let in_clusters_of = |chip, blocks| {
        let mut block = BlockResources::new(384, 168, 200 << 10 >> u32::from(chip != Sm90));
        block.cluster_blocks = blocks;
        analyze_occupancy(chip, block)
    };
    // An H100 SXM was seen to use 120 of its 132 SMs for clusters of 8.
    assert_eq!([2, 4, 8, 16].map(|blocks| in_clusters_of(Sm90, blocks).clusters.unwrap().resident), [66, 30, 15, 7]);
    assert_eq!((in_clusters_of(Sm90, 1).clusters, in_clusters_of(Sm90, 2).card_fraction()), (None, 12.0 / 64.0));
    assert!(
        in_clusters_of(Sm90, 8)
            .to_string()
            .ends_with("(19%), limited by registers and shared memory; in clusters of 8, an estimated 17%")
    );
    assert_eq!((in_clusters_of(Sm80, 2).blocks_per_sm, in_clusters_of(Sm80, 2).limiter), (0, vec![Limiter::Clusters]));
    let text = ".version 8.0 .target sm_90 .address_size 64 .entry k() .reqntid 32 .reqnctapercluster 2, 2 {}";
    assert_eq!(report_of("k.ptx", text).occupancy.unwrap().block.cluster_blocks, 4);
}

#[test]
fn thresholds_are_tight() {
    let mut random = fastrand::Rng::with_seed(1);
    for chip in SmVersion::chips().cycle().take(20_000) {
        let shared = random.u64(..240 << 10) >> random.u32(..6);
        let block = BlockResources::new(random.u32(1..=1024), random.u32(1..=255), shared);
        let blocks = |block| analyze_occupancy(chip, block).blocks_per_sm;
        let now = analyze_occupancy(chip, block);
        if let Some(next) = now.next {
            assert!(blocks(next.block) > now.blocks_per_sm, "{chip} {block:?}");
            let (mut more_registers, mut more_shared) = (next.block, next.block);
            more_registers.registers += 1;
            more_shared.shared_bytes += 1;
            assert!(next.block.registers == block.registers || blocks(more_registers) <= now.blocks_per_sm);
            assert!(next.block.shared_bytes == block.shared_bytes || blocks(more_shared) <= now.blocks_per_sm);
        } else {
            assert!(now.limiter.contains(&Limiter::Warps) || now.limiter.contains(&Limiter::Blocks));
        }
        if let Some(mut most) = now.headroom.map(|threshold| threshold.block) {
            assert_eq!(blocks(most), now.blocks_per_sm, "{chip} {block:?}");
            most.shared_bytes += 1;
            assert!(blocks(most) < now.blocks_per_sm, "{chip} {block:?}");
        }
    }
}
