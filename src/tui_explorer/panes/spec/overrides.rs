//! The lines of the spec that the command line or the choice of a chip overrules.

use crate::spec::completion::{Kind, tokens};
use crate::spec::settings::setting_name;
use crate::tui_explorer::App;

fn table_of(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix('[')?.split_once(']')?.0)
}

/// For each row from `top` on, the value that counts instead of the one written there.
pub(super) fn overruled_from(app: &App, top: usize) -> impl Iterator<Item = Option<String>> {
    let (options, (above, rows)) = (&app.options, app.editor.lines().split_at(top));
    let overrules =
        !app.edits_source() && (options.sm.is_some() || options.passes.is_some() || !options.set.is_empty());
    let mut table = if overrules { above.iter().rev().find_map(|line| table_of(line)) } else { None };
    rows.iter().map(move |line| {
        table = table_of(line).or(table);
        if overrules { overruled(app, table, line) } else { None }
    })
}

fn overruled(app: &App, table: Option<&str>, line: &str) -> Option<String> {
    let options = &app.options;
    let (key, value) = line.split_once('=').filter(|_| tokens(line).next().is_some_and(|it| it.kind == Kind::Key))?;
    let name = setting_name(&table.map_or_else(|| key.to_owned(), |table| format!("{}.{}", table.trim(), key.trim())));
    let mut assignments = options.set.iter().rev().filter_map(|assignment| assignment.split_once('='));
    let assigned = assignments.find(|(other, _)| setting_name(other) == name).map(|(_, value)| value.trim());
    let written = value.split('#').next().unwrap_or_default().trim().trim_matches(['"', '\'']);
    match (name.as_str(), options.sm) {
        ("sm", Some(chip)) => (written.parse().ok() != Some(chip)).then(|| chip.to_string()),
        ("passes", _) if options.passes.is_some() => Some("--passes".to_owned()),
        _ => assigned.filter(|value| value.trim_matches('"') != written).map(str::to_owned),
    }
}
