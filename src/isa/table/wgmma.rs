//! `wgmma`: Hopper's asynchronous MMA by four warps.

use crate::isa::notation::{Rows, families};
use crate::isa::{Cost, Queue};

const HOPPER: &str = "90a 8.0";
const ALWAYS_ALIGNED: &str = "the manual requires .aligned";

families! {
    WGMMA_MMA_ASYNC "wgmma.mma_async" [Tensor, Ordered, "9.7.15.5.2"]
        "Four warps start D += A * B, with B in shared memory." cost(Cost::Mma).starts(Queue::Wgmma).with(mma_async);
    WGMMA_FENCE "wgmma.fence" [Barrier, Ordered, "9.7.15.7.1"]
        "Orders register accesses before the wgmma instructions that follow."
        cost(Cost::Light).with(|rows| aligned(rows, ""));
    WGMMA_COMMIT_GROUP "wgmma.commit_group" [Barrier, Ordered, "9.7.15.7.2"]
        "Closes a group of this warpgroup's wgmma instructions." commits(Queue::Wgmma).with(|rows| aligned(rows, ""));
    WGMMA_WAIT_GROUP "wgmma.wait_group" [Barrier, Ordered, "9.7.15.7.3"]
        "Waits until at most this many groups of wgmma are pending."
        waits_for(Queue::Wgmma).with(|rows| aligned(rows, "pending(0..) imm"));
}

fn mma_async(rows: &mut Rows) {
    rows.undocumented("!aligned", ALWAYS_ALIGNED);
    rows.undocumented("row|col", "it ignores the layouts, which the descriptors and the transpose flags give");
    rows.since(HOPPER).gate("sp", "8.2").gate("s8 u8", "8.4");
    for sparse in [false, true] {
        for (inputs, k, totals) in [
            ("f16", 16, "f32 f16"),
            ("bf16", 16, "f32"),
            ("tf32", 8, "f32"),
            ("$fp8", 32, "f32 f16"),
            ("s8|u8", 32, "s32"),
            ("b1", 256, "s32"),
        ] {
            if sparse && inputs == "b1" {
                continue;
            }
            let (variant, depth) = if sparse { ("sp", 2 * k) } else { ("", k) };
            let widths = (8..=256).step_by(8).filter(|n| totals != "s32" || *n <= 32 || n % 16 == 0);
            let shapes = widths.map(|n| format!("m64n{n}k{depth}")).collect::<Vec<_>>().join("|");
            let (before, after) = match inputs {
                "s8|u8" => ("[satfinite]", ""),
                "b1" => ("", "and popc"),
                _ => ("", ""),
            };
            let metadata = match (sparse, k) {
                (false, _) => "",
                (true, 32) => "metadata:b32 reg, selector:u32(0) imm, ",
                (true, _) => "metadata:b32 reg, selector:u32(0..1) imm, ",
            };
            let signs = if totals == "s32" { "" } else { ", sign_a:s32(1|-1) imm, sign_b:s32(1|-1) imm" };
            for total in totals.split(' ') {
                let d = if total == "f16" { "f16x2*n/4".to_owned() } else { format!("{total}*n/2") };
                for (a, transposes) in [
                    ("a_descriptor:b64", ", transpose_a:u32(0|1) imm, transpose_b:u32(0|1) imm"),
                    ("A:b32*4 untyped", ", transpose_b:u32(0|1) imm"),
                ] {
                    let transposes = if k == 16 { transposes } else { "" };
                    rows.form(
                        format!("{variant} sync [aligned] {shapes} [row|col] [row|col] {before} {total} {inputs} {inputs} {after}"),
                        format!("+D:{d}, {a}, b_descriptor:b64, {metadata}accumulate:pred(0|1){signs}{transposes}"),
                    );
                }
            }
        }
    }
}

fn aligned(rows: &mut Rows, operands: &'static str) {
    rows.since(HOPPER).form("sync [aligned]", operands).undocumented("!aligned", ALWAYS_ALIGNED);
}
