//! Small kernels run in the simulator, against results worked out apart from it.

mod asynchronous;
mod control;
mod counters;
mod coverage;
mod faults;
mod global_races;
mod grids;
mod large_buffers;
mod limits;
mod matrices;
mod ordering;
mod runtime;
mod sparse;
mod sums;
mod tensor_maps;
mod undefined;
mod video;

use oxiptx::ir::{PtxModule, PtxType};
use oxiptx::launch::{Buffer, Launch};
use oxiptx::parse::parse_ptx;
use oxiptx::sim::{self, Fault, FaultKind, Run, RunOptions};

/// A kernel whose body starts on line 1, after a prologue that sets these registers:
///
/// - `%t` and `%block`: the indices of the thread and its block;
/// - `%out`: the buffer `out`, and `%mine`: the thread's word of it, counted through the grid;
/// - `%s`: the shared variable `tile` of 1024 bytes, and `%slot`: the thread's word of it.
///
/// It stores `%v` to `%mine` when it reaches its end.
#[derive(Clone)]
struct Kernel {
    text: String,
    launch: Launch,
    options: RunOptions,
}

impl Kernel {
    fn new(threads: u32, body: &str) -> Self {
        Self::with_items("", [1, threads], body)
    }

    fn with_items(items: &str, [blocks, threads]: [u32; 2], body: &str) -> Self {
        let prologue = ".entry k(.param .u64 out) {
            .reg .b32 %t, %block, %v, %s, %slot, %r<64>; .reg .b64 %out, %mine, %rd<16>; .reg .pred %p<8>;
            .shared .align 16 .b8 tile[1024];
            mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %s, tile; mad.lo.u32 %slot, %t, 4, %s;
            mov.u32 %v, %ntid.x; mad.lo.u32 %v, %v, %block, %t; ld.param.u64 %out, [out];
            mad.wide.u32 %mine, %v, 4, %out; mov.u32 %v, 0;";
        let head = format!(".version 8.8 .target sm_90a .address_size 64 {items} {prologue}").replace('\n', " ");
        let out = Buffer::zeros("out", PtxType::U32, (blocks * threads) as usize);
        Self {
            text: format!("{head} {body}\nst.global.u32 [%mine], %v; }}"),
            launch: Launch::new([blocks, 1, 1], [threads, 1, 1]).buffer_arg(out),
            options: RunOptions::default(),
        }
    }

    fn on(self, target: &str) -> Self {
        Self { text: self.text.replace("sm_90a", target), ..self }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// The kernel with a piece of its text taken out.
    #[track_caller]
    fn without(&self, piece: &str) -> Self {
        self.replacing(piece, "")
    }

    #[track_caller]
    fn replacing(&self, piece: &str, other: &str) -> Self {
        assert!(self.text.contains(piece), "there is no `{piece}`");
        Self { text: self.text.replacen(piece, other, 1), ..self.clone() }
    }

    #[track_caller]
    fn module(&self) -> PtxModule {
        let parsed = parse_ptx(&self.text);
        assert!(parsed.diagnostics.iter().all(|it| !it.is_error()), "{:?}", parsed.diagnostics);
        parsed.module
    }

    #[track_caller]
    fn run(&self) -> Run {
        sim::run(&self.module(), None, &self.launch, &self.options).unwrap()
    }

    /// The buffer `out` after a run without faults.
    #[track_caller]
    fn output(&self) -> Vec<u32> {
        let run = self.run();
        assert!(run.passed(), "{run}");
        run.buffer("out").unwrap().to_vec()
    }

    /// The first warning of a run without faults.
    #[track_caller]
    fn warning(&self) -> Option<String> {
        let run = self.run();
        assert!(run.passed(), "{run}");
        run.warnings.into_iter().next().map(|(_, message)| message)
    }

    #[track_caller]
    fn gives(&self, wanted: impl Fn(u32) -> u32) {
        let output = self.output();
        assert_eq!(output, (0..output.len() as u32).map(wanted).collect::<Vec<_>>());
    }

    /// Requires a run with no fault and no warning.
    #[track_caller]
    fn is_quiet(&self) {
        assert_eq!(self.warning(), None);
    }

    /// Requires a fault whose message has these words.
    #[track_caller]
    fn fails(&self, kind: FaultKind, words: &str) -> Fault {
        let fault = self.fault(kind);
        assert!(fault.message.contains(words), "{fault}");
        fault
    }

    #[track_caller]
    fn warns(&self, words: &str) {
        let warning = self.warning().expect("a warning");
        assert!(warning.contains(words), "{warning}");
    }

    #[track_caller]
    fn fault(&self, kind: FaultKind) -> Fault {
        let fault = self.run().fault.expect("a fault");
        assert_eq!(fault.kind, kind, "{fault}");
        fault
    }
}
