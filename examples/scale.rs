//! A template of your own, in the app and the commands.
//!
//! ```sh
//! cargo run --release --example scale
//! cargo run --release --example scale -- sweep scale --vary per_thread --vary block_size
//! ```

use std::process::ExitCode;

use oxiptx::launch::{Buffer, Fill, Launch};
use oxiptx::prelude::*;
use oxiptx::templates::{Param, TargetChoice, Template, Values};

struct Scale;

impl Template for Scale {
    const NAME: &'static str = "scale";
    const ABOUT: &'static str = "Multiplies an array by a factor, in place.";

    fn params() -> Vec<Param> {
        vec![
            Param::listed("per_thread", 2, &[1, 2, 4, 8], "Neighbouring elements that one thread takes."),
            Param::listed("block_size", 128, &[64, 128, 256], "Threads in a block."),
            Param::number("factor", 3.0, &[0.5, 2.0, 3.0], "What to multiply by."),
            Param::size("n", 5000, &[1000, 5000, 100_000], "Elements in the test launch."),
        ]
    }

    fn kernel(values: &Values, _: TargetChoice) -> Result<KernelBuilder, PtxGenError> {
        let (per_thread, factor) = (values.count("per_thread"), values.number("factor") as f32);
        if factor.is_infinite() {
            return Err(PtxGenError::refused("factor", "that is beyond the range of f32"));
        }
        Ok(KernelBuilder::new("scale").param("x", PtxType::U64).param("n", PtxType::U32).body(move |b| {
            let (thread, n, x) = (b.global_thread_id_x(), b.load_param_u32("n"), b.global_param("x"));
            let first = b.mul(thread, per_thread);
            for step in 0..per_thread {
                let index = b.add(first, step);
                b.if_lt_u32(index, n, |b| {
                    let place = b.index(x, index, 4);
                    let value = b.load(PtxType::F32, place);
                    let scaled = b.mul(value, factor);
                    b.store(place, scaled);
                });
            }
            b.ret();
        }))
    }

    fn launch(values: &Values) -> Launch {
        let (n, threads) = (values.count("n"), values.count("block_size"));
        let x = Buffer::on_demand("x", PtxType::F32, n as usize, Fill::Random);
        Launch::new([n.div_ceil(threads * values.count("per_thread")), 1, 1], [threads, 1, 1]).buffer_arg(x).arg(n)
    }

    fn reference(values: &Values, mut launch: Launch) -> Launch {
        if launch.store().is_ok() {
            let x = launch.buffers.remove(0);
            let wanted: Vec<f64> = x.to_f64s().iter().map(|value| value * values.number("factor")).collect();
            launch.buffers.push(x.expect_f64s(wanted, 1e-6, 0.0));
        }
        launch
    }
}

fn main() -> ExitCode {
    oxiptx::explore::<Scale>()
}
