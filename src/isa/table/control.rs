//! Branches, calls, and instructions that steer the machine.

use super::BLACKWELL;
use crate::isa::notation::{Rows, families};

families! {
    BRA "bra" [Branch, Branch, "9.7.12.3"] "Jumps to a label." form("[uni]", "target label");
    BRX_IDX "brx.idx" [Branch, Branch, "9.7.12.4"] "Jumps to one label out of a list."
        since("30 6.0").form("[uni]", "index:u32, targets label");
    CALL "call" [Branch, Call, "9.7.12.5"] "Calls a function."
        form("[uni]", "=results list opt, function callee, arguments list opt, candidates label opt");
    RET "ret" [Branch, Exit, "9.7.12.6"] "Returns from a function, or ends the thread in a kernel." form("[uni]", "");
    EXIT "exit" [Branch, Exit, "9.7.12.7"] "Ends the thread." form("", "");
    TRAP "trap" [Branch, Exit, "9.7.19.4"] "Aborts the kernel with an error." form("", "");
    BRKPT "brkpt" [Branch, Ordered, "9.7.19.1"] "Stops in the debugger." form("", "");
    NANOSLEEP "nanosleep" [Barrier, Ordered, "9.7.19.2"] "Suspends the thread for about this many nanoseconds."
        since("70 6.2").form("u32", "time");
    PMEVENT "pmevent" [Alu, Ordered, "9.7.19.3"] "Raises a performance-monitor event."
        form("", "event(0..15) imm").form("mask", "events(0..65535) imm").since("20 3.0");
    SETMAXNREG "setmaxnreg" [Barrier, Ordered, "9.7.19.5"] "Changes how many registers this warp owns."
        since("90a,100f,110f,120f 8.0").form("^inc|dec sync aligned $int32", "count(24..256/8) imm")
        .undocumented("s32", "the manual has only .u32");
    GRIDDEPCONTROL "griddepcontrol" [Barrier, Ordered, "9.7.13.13"] "Lets the next grid start, or waits for the last."
        since("90 7.8").form("launch_dependents|wait", "");
    CLUSTERLAUNCHCONTROL_TRY_CANCEL "clusterlaunchcontrol.try_cancel" [Barrier, Ordered, "9.7.13.17"]
        "Asks to take over the work of a cluster that has not started."
        since("100 8.6").form("^async [shared::cta] $tx [multicast::cluster::all] b128", "[response], [mbar]")
        .gate("multicast::cluster::all", BLACKWELL);
    CLUSTERLAUNCHCONTROL_QUERY_CANCEL "clusterlaunchcontrol.query_cancel" [Alu, Pure, "9.7.13.18"]
        "Reads the response of try_cancel." with(query_cancel);
}

fn query_cancel(rows: &mut Rows) {
    rows.since("100 8.6").form("is_canceled pred b128", "=p, response:U");
    rows.form("get_first_ctaid v4 b32 b128", "=d*4 sink, response:U");
    rows.form("get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z b32 b128", "=d, response:U");
}
