//! Branches, calls, and instructions that steer the machine.

use super::BLACKWELL;
use crate::isa::Effect::{self, Call, Exit, Ordered, Pure};
use crate::isa::Unit::{Alu, Barrier, Branch};
use crate::isa::notation::Table;

pub(super) fn rows(table: &mut Table) {
    table.family("bra", Branch, Effect::Branch, "Jumps to a label.").form("[uni]", "target label");
    let mut indexed = table.family("brx.idx", Branch, Effect::Branch, "Jumps to one label out of a list.");
    indexed.since("30 6.0").form("[uni]", "index:u32, targets label");
    let mut call = table.family("call", Branch, Call, "Calls a function.");
    call.form("[uni]", "=results list opt, function callee, arguments list opt, candidates label opt");
    table.family("ret", Branch, Exit, "Returns from a function, or ends the thread in a kernel.").form("[uni]", "");
    table.family("exit", Branch, Exit, "Ends the thread.").form("", "");
    table.family("trap", Branch, Exit, "Aborts the kernel with an error.").form("", "");
    table.family("brkpt", Branch, Ordered, "Stops in the debugger.").form("", "");
    let mut sleep = table.family("nanosleep", Barrier, Ordered, "Suspends the thread for about this many nanoseconds.");
    sleep.since("70 6.2").form("u32", "time");
    let mut event = table.family("pmevent", Alu, Ordered, "Raises a performance-monitor event.");
    event.form("", "event(0..15) imm").form("mask", "events(0..65535) imm").since("20 3.0");

    let mut registers = table.family("setmaxnreg", Barrier, Ordered, "Changes how many registers this warp owns.");
    registers.since("90a,100f,110f,120f 8.0").form("^inc|dec sync aligned $int32", "count(24..256/8) imm");
    registers.undocumented("s32", "the manual has only .u32");
    let mut grids =
        table.family("griddepcontrol", Barrier, Ordered, "Lets the next grid start, or waits for the last.");
    grids.since("90 7.8").form("launch_dependents|wait", "");

    let help = "Asks to take over the work of a cluster that has not started.";
    let mut cancel = table.family("clusterlaunchcontrol.try_cancel", Barrier, Ordered, help);
    cancel.since("100 8.6").form("^async [shared::cta] $tx [multicast::cluster::all] b128", "[response], [mbar]");
    cancel.gate("multicast::cluster::all", BLACKWELL);
    let mut query = table.family("clusterlaunchcontrol.query_cancel", Alu, Pure, "Reads the response of try_cancel.");
    query.since("100 8.6").form("is_canceled pred b128", "=p, response:U");
    query.form("get_first_ctaid v4 b32 b128", "=d*4 sink, response:U");
    query.form("get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z b32 b128", "=d, response:U");
}
