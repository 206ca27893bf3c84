//! `isa`: the instruction table, for people and for tools.

use clap::Args;

use super::output::{Outcome, print};
use crate::isa;

#[derive(Args)]
pub(super) struct IsaArgs {
    /// An instruction such as `ldmatrix`, or a whole spelling such as `cvt.rn.f16x2.f32`. Without one, all are listed
    name: Option<String>,
    /// Print a CUDA header with an inline-asm helper for each form of NAME
    #[arg(long, requires = "name", group = "generator")]
    cuda: bool,
    /// Print every form's signature as JSON, for editors
    #[arg(long, conflicts_with = "name", group = "generator")]
    json: bool,
    /// Print which forms the table has, and which of them the simulator runs
    #[arg(long, conflicts_with = "name", group = "generator")]
    coverage: bool,
}

pub(super) fn isa(args: &IsaArgs) -> Outcome {
    print(&match &args.name {
        Some(name) if args.cuda => isa::cuda_helpers(name)?,
        Some(name) => isa::describe(name)?,
        None if args.json => isa::signatures(),
        None if args.coverage => isa::coverage(crate::sim::executes),
        None => isa::families().iter().map(|family| format!("{:<34} {}\n", family.name(), family.help())).collect(),
    })
}
