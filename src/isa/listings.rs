//! The whole table for other programs and for people: signatures, and coverage.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Direction, Form, Opcode, OperandSpec, families};
use crate::arch::PtxVersion;

/// Every form of the table as JSON, for completion and signature help in editors.
///
/// Each family has a `name`, a line of `help`, its `section` of the manual and its `forms`. A form has its `syntax`, its
/// modifier `slots`, and `signatures`: the operands and the targets of its plainest spelling, once for each choice of
/// optional operands.
pub fn signatures() -> String {
    let families = families().iter().map(|family| {
        let forms: Vec<Value> = family.forms.iter().filter_map(form).collect();
        json!({ "name": family.name, "help": family.help, "section": family.manual_section(), "forms": forms })
    });
    format!("{:#}\n", json!({ "ptx": PtxVersion::LATEST.to_string(), "families": families.collect::<Vec<_>>() }))
}

fn form(form: &'static Form) -> Option<Value> {
    let examples = form.examples();
    let plainest = examples.first().filter(|opcode| opcode.is_standard())?;
    let signatures = examples.iter().filter(|opcode| opcode.name() == plainest.name()).map(|opcode| {
        json!({
            "label": opcode.signature(),
            "operands": opcode.operands().iter().map(operand).collect::<Vec<_>>(),
            "targets": opcode.targets(),
            "version": opcode.lowest_target().map(|(_, version)| version.to_string()),
        })
    });
    let slots = form.slots.iter().map(|slot| json!({ "modifiers": slot.words, "optional": slot.optional }));
    Some(json!({
        "syntax": form.syntax(),
        "slots": slots.collect::<Vec<_>>(),
        "signatures": signatures.collect::<Vec<_>>(),
    }))
}

fn operand(spec: &OperandSpec) -> Value {
    let direction = match spec.direction {
        Direction::Read => "read",
        Direction::Write => "write",
        Direction::ReadWrite => "read_write",
    };
    json!({ "name": spec.name, "label": spec.to_string(), "direction": direction })
}

/// A table of the families: how many forms each has, for how many of its samples `runs` holds, and its targets.
///
/// The samples are the [`Form::examples`] that the manual has, so every documented modifier is in one of them.
pub fn coverage(runs: impl Fn(Opcode) -> bool) -> String {
    let width = families().iter().map(|family| family.name.len()).max().unwrap_or(0);
    let mut text = format!("{:width$}  forms  samples   run  first on\n", "family");
    let (mut whole, mut partly, mut totals) = (0, 0, [0; 3]);
    for family in families() {
        let samples: Vec<Opcode> = family.forms.iter().flat_map(Form::examples).filter(|op| op.is_standard()).collect();
        let counts = [family.forms.len(), samples.len(), samples.iter().filter(|&&opcode| runs(opcode)).count()];
        let [forms, sampled, running] = counts;
        totals = std::array::from_fn(|column| totals[column] + counts[column]);
        whole += usize::from(running == sampled);
        partly += usize::from((1..sampled).contains(&running));
        let lowest = samples.iter().filter_map(|opcode| opcode.lowest_target());
        let lowest = lowest.min_by_key(|&(sm, version)| (sm.number(), version));
        let lowest = lowest.map_or_else(String::new, |(sm, version)| format!("{sm}, PTX {version}"));
        let _ = writeln!(text, "{:width$}  {forms:5}  {sampled:7}  {running:4}  {lowest}", family.name);
    }
    let ([forms, sampled, running], count) = (totals, families().len());
    let _ = writeln!(text, "{:width$}  {forms:5}  {sampled:7}  {running:4}", "all");
    let _ = writeln!(
        text,
        "\n{count} families are read and checked. Every sample of {whole} runs, and some of {partly} more."
    );
    text
}
