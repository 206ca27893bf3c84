//! Fences, barriers, exchanges within a warp, and hints to the machine.

use crate::builder::{BodyBuilder, SINK};
use crate::error::PtxGenError;
use crate::ir::{FenceScope, IntoAddress, Operand, PtxType, Register, StatementKind};

const ALL_LANES: u32 = u32::MAX;

macro_rules! warp_reductions {
    ($($method:ident $spelling:literal $result:literal;)+) => {$(
        #[doc = concat!("The ", $result, " of a `u32` over the warp, all of which must execute this together.")]
        ///
        /// # Errors
        /// Before sm_80.
        #[track_caller]
        pub fn $method(&mut self, src: Register) -> Result<Register, PtxGenError> {
            self.attempt(|b| b.ptx($spelling, (src, ALL_LANES)))
        }
    )+};
}

macro_rules! without_operands {
    ($($(#[$doc:meta])+ $method:ident $($spelling:literal)+;)+) => {$(
        $(#[$doc])+
        ///
        /// # Errors
        /// Before sm_90.
        #[track_caller]
        pub fn $method(&mut self) -> Result<(), PtxGenError> {
            self.attempt(|b| [$($spelling),+].into_iter().for_each(|spelling| b.emit(spelling, ())))
        }
    )+};
}

impl BodyBuilder<'_> {
    warp_reductions! {
        redux_add_u32 "redux.sync.add.u32" "sum";
        redux_min_u32 "redux.sync.min.u32" "minimum";
        redux_max_u32 "redux.sync.max.u32" "maximum";
    }

    without_operands! {
        /// Lets the grids that depend on this one start.
        griddepcontrol_launch_dependents "griddepcontrol.launch_dependents";
        /// Waits for the grids that this one depends on.
        griddepcontrol_wait "griddepcontrol.wait";
        /// Arrives at the cluster's barrier, and waits until every thread of the cluster has.
        barrier_cluster "barrier.cluster.arrive" "barrier.cluster.wait";
        /// Releases this thread's earlier `mbarrier.init` instructions to the cluster. It orders nothing else: for
        /// other memory, use [`fence_acq_rel`](Self::fence_acq_rel).
        fence_cluster "fence.mbarrier_init.release.cluster";
    }

    /// A predicate that holds in one lane of the warp, all of which must execute this together.
    ///
    /// # Errors
    /// Before sm_90.
    #[track_caller]
    pub fn elect_sync(&mut self) -> Result<Register, PtxGenError> {
        self.attempt(Self::elect)
    }

    /// The same, with a mistake kept for `build`.
    #[track_caller]
    pub(crate) fn elect(&mut self) -> Register {
        let elected = self.alloc_reg(PtxType::Pred);
        self.emit("elect.sync", (Operand::pair(SINK, elected), ALL_LANES));
        elected
    }

    /// Orders this thread's memory accesses before and after it, for the threads in `scope`.
    #[track_caller]
    pub fn fence_acq_rel(&mut self, scope: FenceScope) {
        self.emit(["fence.acq_rel", scope.modifier()], ());
    }

    /// Raises the registers of each thread of this warpgroup to `count`, a multiple of 8 from 24 to 256.
    ///
    /// ptxas ignores this unless it knows the count at entry, as it does from `.maxntid` with `.minnctapersm`.
    ///
    /// # Errors
    /// Unless the target is an `a` or `f` one, or for another count.
    #[track_caller]
    pub fn setmaxnreg_inc(&mut self, count: u32) -> Result<(), PtxGenError> {
        self.attempt(|b| b.emit("setmaxnreg.inc.sync.aligned.u32", [count]))
    }

    /// Lowers the registers of each thread of this warpgroup to `count`.
    ///
    /// # Errors
    /// As [`setmaxnreg_inc`](Self::setmaxnreg_inc).
    #[track_caller]
    pub fn setmaxnreg_dec(&mut self, count: u32) -> Result<(), PtxGenError> {
        self.attempt(|b| b.emit("setmaxnreg.dec.sync.aligned.u32", [count]))
    }

    /// Sets up the 8 bytes at a shared address as an mbarrier that expects `count` arrivals in each phase.
    ///
    /// # Errors
    /// Before sm_80.
    #[track_caller]
    pub fn mbarrier_init(&mut self, addr: impl IntoAddress, count: impl Into<Operand>) -> Result<(), PtxGenError> {
        self.attempt(|b| b.emit("mbarrier.init.shared.b64", (addr.into_address(), count)))
    }

    /// Arrives at an mbarrier of this block.
    ///
    /// # Errors
    /// Before sm_80.
    #[track_caller]
    pub fn mbarrier_arrive(&mut self, addr: impl IntoAddress) -> Result<(), PtxGenError> {
        self.attempt(|b| b.emit("mbarrier.arrive.shared.b64", (SINK, addr.into_address())))
    }

    /// Arrives at an mbarrier of this block, and makes its phase wait for `bytes` of bulk copies too.
    ///
    /// # Errors
    /// Before sm_90.
    #[track_caller]
    pub fn mbarrier_arrive_expect_tx(
        &mut self,
        addr: impl IntoAddress,
        bytes: impl Into<Operand>,
    ) -> Result<(), PtxGenError> {
        self.attempt(|b| b.emit("mbarrier.arrive.expect_tx.shared.b64", (SINK, addr.into_address(), bytes)))
    }

    /// Loops until the phase with this parity is complete: 0 for the first phase, 1 for the second, then 0 again.
    ///
    /// # Errors
    /// Before sm_80.
    #[track_caller]
    pub fn mbarrier_wait(&mut self, addr: impl IntoAddress, phase: impl Into<Operand>) -> Result<(), PtxGenError> {
        self.attempt(|b| b.wait_for_phase(addr, phase))
    }

    /// The same, with a mistake kept for `build`.
    #[track_caller]
    pub(crate) fn wait_for_phase(&mut self, addr: impl IntoAddress, phase: impl Into<Operand>) {
        const SUSPENDING: &str = "mbarrier.try_wait.parity.shared.b64";
        let spelling =
            if self.target.supports(SUSPENDING) { SUSPENDING } else { "mbarrier.test_wait.parity.shared.b64" };
        self.do_while(|b| !b.ptx(spelling, (addr.into_address(), phase)));
    }

    /// At the top of a loop's body, `None` or `Some(1)` keeps ptxas from unrolling the loop.
    ///
    /// PTX has no way to ask for another factor, so that only leaves a comment and ptxas decides. To be sure of a
    /// factor, use [`unroll`](Self::unroll).
    pub fn pragma_unroll(&mut self, factor: Option<u32>) {
        match factor {
            None | Some(0 | 1) => self.push(StatementKind::Pragma(vec!["nounroll".to_owned()])),
            Some(factor) => self.comment(&format!("unrolling by {factor} is left to ptxas, which has no such pragma")),
        }
    }
}
