//! Occupancy: answers worked out from each chip's figures, and thresholds that are tight.

use oxiptx::SmVersion::{self, *};
use oxiptx::analysis::occupancy::{BlockResources, Limiter, analyze_occupancy};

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
