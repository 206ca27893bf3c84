//! A template that a user of the library declares.

use oxiptx::launch::{Buffer, Launch};
use oxiptx::prelude::*;
use oxiptx::sim::RunOptions;
use oxiptx::spec::{Effort, Input, Options};
use oxiptx::templates::{Param, TargetChoice, Template, Values, register};

/// It is wrong in blocks of 64.
struct Lanes;

impl Template for Lanes {
    const NAME: &'static str = "lanes";
    const ABOUT: &'static str = "Writes each thread's number.";

    fn params() -> Vec<Param> {
        vec![Param::listed("threads", 32, &[16, 32, 64, 128], "Threads in the block.")]
    }

    fn kernel(values: &Values, _: TargetChoice) -> Result<KernelBuilder, PtxGenError> {
        if values.count("threads") == 128 {
            return Err(PtxGenError::refused("threads", "that is too many"));
        }
        Ok(KernelBuilder::new("lanes").param("out", PtxType::U64).body(|b| {
            let (out, thread) = (b.global_param("out"), b.global_thread_id_x());
            let (place, lane) = (b.index(out, thread, 4), b.ptx("and.b32", (thread, 31)));
            b.store(place, lane);
        }))
    }

    fn launch(values: &Values) -> Launch {
        let threads = values.count("threads");
        Launch::new([1; 3], [threads, 1, 1]).buffer_arg(Buffer::zeros("out", PtxType::U32, threads as usize))
    }

    fn reference(values: &Values, mut launch: Launch) -> Launch {
        let out = launch.buffers.remove(0);
        launch.buffer(out.expect_slice(&(0..values.count("threads")).collect::<Vec<_>>()))
    }
}

#[test]
fn its_parameters_are_checked_and_its_reference_judges_it() {
    register::<Lanes>();
    let passes = |threads: u32| {
        let input = Input::from_text("k.toml", &format!("template = 'lanes'\n[params]\nthreads = {threads}"));
        let program = input.load(&Options::default()).map_err(|problems| problems[0].diagnostic.to_string())?;
        Ok::<_, String>(program.run(&program.launch(Effort::Full).unwrap(), &RunOptions::default()).unwrap().passed())
    };
    assert_eq!([16, 64].map(passes), [Ok(true), Ok(false)]);
    assert_eq!(passes(128), Err("line 3: that is too many".to_owned()));
    assert_eq!(passes(33), Err("line 3: `threads` cannot be `33`; use 16, 32, 64 or 128".to_owned()));
}
