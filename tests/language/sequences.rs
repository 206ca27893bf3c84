//! The methods that stand for several instructions compute what they say.

use oxiptx::SmVersion::{self, Sm80, Sm90, Sm100a};
use oxiptx::builder::{BodyBuilder, KernelBuilder, Pointer};
use oxiptx::ir::PtxType::{self, B32, F32, U32, U64};
use oxiptx::ir::Register;
use oxiptx::launch::{Buffer, Launch};
use oxiptx::sim::{self, RunOptions};

/// Runs one warp, every lane of which must get these values.
#[track_caller]
fn each_lane_gets(target: SmVersion, wanted: &[f32], values: fn(&mut BodyBuilder, Pointer) -> Vec<Register>) {
    let stride = 4 * wanted.len() as u32;
    let kernel = KernelBuilder::new("k").target(target).param("out", U64).shared_mem("slots", U64, 2).body(move |b| {
        let (out, slots, lane) = (b.global_param("out"), b.address_of("slots"), b.thread_id_x());
        let own = b.byte_offset_addr(out.register(), lane, stride);
        for (position, value) in (0..).zip(values(b, slots)) {
            b.store_global_f32(oxiptx::builder::addr(own, 4 * position), value);
        }
    });
    let out = Buffer::from_slice("out", &vec![-1f32; 32 * wanted.len()]).expect_slice(&wanted.repeat(32));
    let launch = Launch::new([1, 1, 1], [32, 1, 1]).buffer_arg(out);
    let run = sim::run(&kernel.build_module().unwrap(), None, &launch, &RunOptions::default()).unwrap();
    assert!(run.passed(), "{run}");
}

#[test]
fn narrow_floats_round_and_saturate() {
    each_lane_gets(Sm100a, &[3.25, 3.5, 3.0, 448.0, 57344.0, 6.0, 1.0, 2.0], |b, _| {
        let mut values = Vec::new();
        for value in [3.3f32, 1e6] {
            let value = b.mov(F32, value);
            let narrow = [b.cvt_f32_to_e4m3(value), b.cvt_f32_to_e5m2(value), b.cvt_f32_to_e2m1(value).unwrap()];
            values.extend([b.cvt_e4m3_to_f32(narrow[0]), b.cvt_e5m2_to_f32(narrow[1])]);
            values.push(b.cvt_e2m1_to_f32(narrow[2]).unwrap());
        }
        let pair = b.cvt_f32_to_pair(PtxType::E4M3x2, 1f32, 2f32);
        values.extend(b.cvt_pair_to_f32(PtxType::E4M3x2, pair));
        values
    });
}

#[test]
fn an_mma_of_depth_32_pairs_each_half_of_a_with_its_half_of_b() {
    const ONES: u32 = 0x3c00_3c00;
    const TWOS: u32 = 0x4000_4000;
    const FOURS: u32 = 0x4400_4400;
    each_lane_gets(Sm80, &[0.5 + 16.0 * 1.0 * 2.0 + 16.0 * 2.0 * 4.0; 4], |b, _| {
        let [one, two, four] = [ONES, TWOS, FOURS].map(|bits| b.mov(B32, bits));
        let start = [b.mov(F32, 0.5f32); 4];
        b.mma_m16n8k32_f16_f32(&[[one; 4], [two; 4]].concat(), &[two, two, four, four], &start).unwrap().to_vec()
    });
}

#[test]
fn an_mbarrier_orders_two_phases() {
    for target in [Sm80, Sm90] {
        each_lane_gets(target, &[64.0], |b, barrier| {
            let (lane, one, counter) = (b.thread_id_x(), b.mov_imm_u32(1), barrier.offset(8));
            b.if_lt_u32(lane, one, |b| {
                b.mbarrier_init(barrier, 32).unwrap();
                b.store(counter, lane);
            });
            b.bar_sync(0);
            for phase in [0, 1] {
                b.atom_shared_add_u32(counter, 1);
                b.mbarrier_arrive(barrier).unwrap();
                b.mbarrier_wait(barrier, phase).unwrap();
            }
            let arrivals = b.load(U32, counter);
            vec![b.convert(F32, arrivals)]
        });
    }
}
