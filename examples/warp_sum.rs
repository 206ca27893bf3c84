//! Adds up one `u32` from each thread with the best instructions of a target: `cargo run --example warp_sum -- t4`.

use oxiptx::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let target = std::env::args().nth(1).map_or(Ok(SmVersion::Sm80), |name| name.parse())?;
    let kernel = KernelBuilder::new("warp_sum")
        .header("Launch whole warps, with one thread for each value. `total` starts at zero.")
        .target(target)
        .param("values", PtxType::U64)
        .param("total", PtxType::U64)
        .body(|b| {
            let (values, total, index) = (b.global_param("values"), b.global_param("total"), b.global_thread_id_x());
            let place = b.index(values, index, 4);
            let value = b.load(PtxType::U32, place);
            // Before sm_80 the call fails and adds nothing, so shuffles can take its place.
            let sum = b.redux_add_u32(value).unwrap_or_else(|_| {
                [16, 8, 4, 2, 1].into_iter().fold(value, |sum, distance| {
                    let other = b.shuffle(ShuffleMode::Butterfly, sum, distance);
                    b.add(sum, other)
                })
            });
            let lane = b.special(SpecialReg::LaneId);
            let is_first = b.compare(CmpOp::Eq, lane, 0);
            b.when(is_first, |b| b.red_global_add_u32(total, sum));
            b.ret();
        });
    print!("{}", kernel.build()?);
    Ok(())
}
