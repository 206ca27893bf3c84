//! Each lane's operands at one line, as text.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::sim::{Execution, RunOptions, TraceRequest, TracedOperand};
use crate::spec::{Effort, Program};

/// An operand's name, and its value in each lane.
type Column = (String, Vec<String>);

#[derive(Debug, Clone)]
pub(crate) struct LineValues {
    pub(crate) line: u32,
    pub(crate) warp: u32,
    /// Each time that the warp of block 0 executed the line.
    pub(crate) executions: Vec<Vec<Column>>,
    /// Whether there may have been more.
    pub(crate) is_cut_short: bool,
}

impl LineValues {
    /// Runs block 0 again and records the line.
    pub(crate) fn record(program: &Program, line: u32, warp: u32, cancel: &Arc<AtomicBool>) -> Option<Self> {
        let (mut options, request) = (RunOptions::sample(1, cancel), TraceRequest::new([0; 3], warp, line));
        options.trace = Some(request);
        let run = match program.has_launch() {
            true => program.run(&*program.launch(Effort::Live).ok()?, &options).ok()?,
            false => program.trial(cancel).ok()?.run(program, &options).ok()?,
        };
        let columns = |execution: &Execution| {
            let column = |operand: &TracedOperand| {
                let text =
                    |lane: usize| if execution.active >> lane & 1 == 1 { operand.text(lane) } else { "-".to_owned() };
                (format!("{}{}", operand.name, if operand.is_result { "=" } else { "" }), (0..32).map(text).collect())
            };
            execution.operands.iter().map(column).collect()
        };
        Some(Self {
            line,
            warp,
            executions: run.trace.iter().map(columns).collect(),
            is_cut_short: run.trace.len() >= request.limit,
        })
    }
}
