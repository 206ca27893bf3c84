//! `trace`: one thread's values at a line, or how one element was made.

use clap::{Arg, ArgGroup, Args};
use serde_json::json;

use super::KernelArgs;
use super::kernels::{Loaded, Retarget};
use super::output::{Outcome, print, print_json, warn};
use super::run::with_progress;
use crate::debugger::{Destination, Position, Session, element, indices};
use crate::lanes;
use crate::spec::Effort;
use crate::text::{counted, printable};

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).args(["line", "source_line", "value"]))]
pub(super) struct TraceArgs {
    #[command(flatten)]
    kernel: KernelArgs,
    /// A line of the PTX, whose operands are shown each time that the thread gets there
    #[arg(long, value_name = "N")]
    line: Option<u32>,
    /// The same for all instructions of a line of the source
    #[arg(long, value_name = "N")]
    source_line: Option<u32>,
    /// The thread: its number in the block, or X,Y,Z [default: the first that executes the line]
    #[arg(long, value_name = "T", value_parser = indices, conflicts_with = "value")]
    thread: Option<[u32; 3]>,
    /// An element such as 'c[200]' or 'c[3][5]', which is followed back to the inputs
    #[arg(long, value_name = "ELEMENT", value_parser = element)]
    value: Option<(String, Vec<u64>)>,
    /// How often the trail of an element may branch
    #[arg(long, value_name = "N", default_value_t = 3)]
    depth: usize,
    /// Follow its addresses too
    #[arg(long)]
    addresses: bool,
    /// The most executions of a line to show
    #[arg(long, value_name = "N", default_value_t = 256)]
    limit: usize,
}

/// Here `--block` names one, and does not give their shape.
pub(super) fn block_argument(argument: Arg) -> Arg {
    argument
        .value_parser(indices)
        .value_name("B")
        .help("The block: X, or X,Y,Z [default: the first that executes the line]")
}

pub(super) fn trace(mut args: TraceArgs) -> Outcome {
    let block = args.kernel.target.block.take();
    let Loaded { program, .. } = args.kernel.load_legal(Retarget::IfNeeded, &["executions", "trail"])?;
    program.require_one_kernel()?;
    let (line, source_line, thread) = (args.line, args.source_line, args.thread);
    let to = Destination { block, thread, line, source_line, element: args.value.clone(), ..Destination::default() };
    let open = || Session::open(&program, Effort::Full, &to, &super::signals::stop_flag());
    let session = with_progress(|| "running the kernel".to_owned(), open)?;
    let (at, assumed) = (session.find(&to, None)?, session.is_assumed);
    let (answer, text) = match &to.element {
        Some(element) => {
            let links = session.trail(session.element(element)?, args.depth, args.addresses);
            (json!({ "trail": links }), Session::trail_text(&links))
        }
        None => executions(&session, &to, at, args.limit),
    };
    if args.kernel.json {
        let mut answer = answer;
        let warp = session.warp(at);
        (answer["block"], answer["thread"]) =
            (json!(session.recording.block_of(warp)), json!(session.recording.thread_of(warp, at.lane)));
        (answer["assumed"], answer["fault"], answer["is_cut"]) =
            (json!(assumed), json!(session.recording.fault), json!(session.recording.is_cut()));
        return print_json(&answer);
    }
    print(&format!("In {}{}:\n{text}", if assumed { "an assumed launch, " } else { "" }, session.place_name(at)))?;
    session.ending().iter().for_each(|ending| warn(&format!("note: {}\n", printable(ending))));
    Ok(())
}

/// As JSON and as text.
fn executions(session: &Session, to: &Destination, at: Position, limit: usize) -> (serde_json::Value, String) {
    let (recording, mut text, mut all) = (&session.recording, String::new(), Vec::new());
    let is_there = |&&step: &&u32| {
        session.is_at(recording.line(step), to) && lanes::contains(recording.step(step).present, at.lane as usize)
    };
    let steps: Vec<_> = recording.steps_of(session.warp(at)).iter().filter(is_there).copied().collect();
    for &step in steps.iter().take(limit) {
        let (at, line, opcode) =
            (Position { step, ..at }, recording.line(step), recording.opcode(step).map_or("", |it| it.name()));
        let is_active = lanes::contains(recording.step(step).active, at.lane as usize);
        let operands = || recording.operands(step).iter().filter(|_| is_active);
        let listed = |results: bool| {
            operands()
                .filter(|it| it.is_result == results)
                .map(|it| session.operand(at, it))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let values = match (listed(false), listed(true)) {
            _ if !is_active => "its guard does not hold".to_owned(),
            (sources, results) if results.is_empty() => sources,
            (sources, results) => format!("{sources}  →  {results}").trim_start().to_owned(),
        };
        text += &format!("{}\n", printable(&format!("  line {line}  {opcode}  {values}")));
        let operands: Vec<_> = operands()
            .map(|it| json!({ "name": it.name, "is_result": it.is_result, "value": session.operand_value(at, it) }))
            .collect();
        all.push(json!({ "line": line, "opcode": opcode, "is_active": is_active, "operands": operands }));
    }
    text.extend(
        (steps.len() > limit)
            .then(|| format!("  and {}; --limit shows more\n", counted(steps.len() - limit, "more execution"))),
    );
    (json!({ "executions": all, "count": steps.len() }), text)
}
