//! The table as help text.

use std::fmt::Write;

use super::gate::TargetList;
use super::resolve::{Placement, first_word, modifiers};
use super::{Direction, Family, Form, Opcode, SpecialReg, families, family_of, instruction_forms};
use crate::error::Diagnostic;
use crate::text::{did_you_mean, quoted};

/// Help for an instruction, as plain text: what it does, its forms, their operands and their targets.
///
/// `name` is a family (`ld`), a family with some modifiers (`mma.sp`), a whole spelling (`add.f32`), a group of
/// families (`mbarrier`) or a special register (`%tid.x`). An empty name lists every family.
///
/// ```
/// let help = oxiptx::isa::describe("redux.sync.add.u32")?;
/// assert!(help.contains("sm_80 or later, from PTX 7.0"));
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
///
/// # Errors
/// Says what is wrong with the name, and suggests a near one.
pub fn describe(name: &str) -> Result<String, Diagnostic> {
    let name = name.trim().trim_end_matches([';', '.']);
    if name.starts_with('%') {
        return special_register(name);
    }
    let is_relative = |family: &&Family| {
        name.is_empty() || family.name.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', ':']))
    };
    let relatives: Vec<&Family> = families().iter().filter(is_relative).collect();
    let mut text = String::new();
    match (family_of(name), instruction_forms(name)) {
        (Some(family), _) if family.name == name => forms(&mut text, family, family.forms.iter().collect()),
        (_, Ok(opcodes)) => opcodes.iter().for_each(|&opcode| whole_spelling(&mut text, opcode, opcodes[0])),
        (family, Err(problem)) => {
            let fitting = family.map_or_else(Vec::new, |family| {
                let fits = |form: &&Form| Placement::new(form, modifiers(name, family)).left_over.is_empty();
                family.forms.iter().filter(fits).collect()
            });
            let is_complete = |form: &&Form| {
                let placement = Placement::new(form, modifiers(name, form.family()));
                placement.missing(form).next().is_none()
            };
            match family {
                Some(family) if !fitting.iter().all(is_complete) => forms(&mut text, family, fitting),
                _ if relatives.is_empty() => return Err(in_lower_case(name).unwrap_or(problem)),
                _ => {}
            }
        }
    }
    if !text.is_empty() && !relatives.is_empty() {
        text += "\nSee also:\n";
    }
    let width = relatives.iter().map(|family| family.name.len()).max().unwrap_or(0);
    relatives.iter().for_each(|family| _ = writeln!(text, "{:width$}  {}", family.name, family.help));
    Ok(text)
}

fn in_lower_case(name: &str) -> Option<Diagnostic> {
    let lower = name.to_ascii_lowercase();
    let problem = Diagnostic::error(format!("unknown instruction {}", quoted(name)));
    (first_word(&lower) != first_word(name) && family_of(&lower).is_some())
        .then(|| problem.help(format!("did you mean {}?", quoted(&lower))))
}

fn special_register(name: &str) -> Result<String, Diagnostic> {
    let special = SpecialReg::from_name(name).ok_or_else(|| {
        let help = did_you_mean(name, SpecialReg::NAMES.iter().copied());
        Diagnostic::error(format!("unknown special register {}", quoted(name))).help(help)
    })?;
    let targets = TargetList::those(|sm| special.version_on(sm).is_some());
    let count = if special.components().is_some() { "4 x " } else { "" };
    Ok(format!(
        "{special}: A read-only special register; `mov` reads it.\n  type     {count}{}\n  targets  {targets}\n",
        special.ty().name()
    ))
}

/// "sm_80 or later, from PTX 7.0".
pub(super) fn availability(opcode: Opcode) -> String {
    let targets = opcode.targets();
    let Some((lowest, _)) = opcode.lowest_target() else { return targets };
    let since = opcode.version_on(lowest).filter(|version| version.major > 1);
    let since = since.map_or_else(String::new, |version| format!(", from PTX {version}"));
    match opcode.withdrawn_on(lowest) {
        Some((last, _)) => format!("{targets}{since}, up to PTX {last}"),
        None => targets + &since,
    }
}

fn whole_spelling(text: &mut String, opcode: Opcode, first: Opcode) {
    if opcode == first {
        let _ = writeln!(text, "{opcode}: {}", opcode.help());
    }
    let _ = writeln!(text, "\n{}", opcode.signature());
    for (label, direction) in
        [("writes", Direction::Write), ("updates", Direction::ReadWrite), ("reads", Direction::Read)]
    {
        let specs = opcode.operands().iter().filter(|spec| spec.direction == direction && !spec.is_sink());
        let names: Vec<_> = specs.map(|spec| spec.name).collect();
        if !names.is_empty() {
            let _ = writeln!(text, "  {label:8} {}", names.join(", "));
        }
    }
    let _ = writeln!(text, "  targets  {}", availability(opcode));
    opcode.undocumented().into_iter().for_each(|note| _ = writeln!(text, "  warning  ptxas accepts it, but {note}"));
}

fn forms(text: &mut String, family: &Family, forms: Vec<&'static Form>) {
    let _ = writeln!(text, "{}: {}", family.name, family.help);
    family.manual_section().into_iter().for_each(|section| _ = writeln!(text, "PTX ISA 9.1, section {section}"));
    for form in forms {
        let examples = form.examples();
        let Some(&plainest) = examples.first().filter(|opcode| opcode.undocumented().is_none()) else { continue };
        let _ = writeln!(text, "\n{}", form.syntax());
        for opcode in examples.iter().filter(|opcode| opcode.name() == plainest.name()) {
            let _ = writeln!(text, "  example  {}", opcode.signature());
        }
        let usual = availability(plainest);
        let _ = writeln!(text, "  targets  {usual}");
        // Each further example shows what its new modifiers need.
        let mut known = plainest.modifiers().to_vec();
        let mut exceptions: Vec<(String, Vec<String>)> = Vec::new();
        for &opcode in examples.iter().filter(|opcode| opcode.is_standard()) {
            if opcode.modifiers().iter().all(|word| known.contains(word)) {
                continue;
            }
            known.extend(opcode.modifiers());
            let added = opcode.modifiers().iter().filter(|word| !plainest.has(word)).flat_map(|word| [".", word]);
            let needs = availability(opcode);
            match exceptions.iter_mut().find(|(other, _)| *other == needs) {
                Some((_, words)) => words.push(added.collect()),
                None => exceptions.push((needs, vec![added.collect()])),
            }
        }
        for (needs, words) in exceptions.iter().filter(|(needs, _)| *needs != usual) {
            let _ = writeln!(text, "  with     {}: {needs}", words.join(" "));
        }
    }
}
