//! A lesson: the `[[steps]]` of a spec, each with its text, its place and its goal.

use std::ops::Range;

use toml_edit::{Document, Item, TableLike};

use super::document::{syntax_error, value_of};
use crate::error::{Diagnostic, Span};
use crate::limits::MAX_LESSON_STEPS;
use crate::sim::FaultKind;
use crate::templates::params::ParamValue;
use crate::text::{did_you_mean, one_of, plain_key, quoted};

/// In the order of Tab.
pub(crate) const PANES: [&str; 7] = ["spec", "source", "ptx", "registers", "banks", "schedule", "run"];
const STEP_KEYS: [&str; 5] = ["text", "key", "find", "pane", "goal"];
const GOAL_KEYS: [&str; 9] =
    ["set", "passes", "fault", "refused", "max_ways", "max_sector_ratio", "max_registers", "has", "lacks"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Condition {
    /// A parameter has this value.
    Set(String, ParamValue),
    Passes,
    Fault(FaultKind),
    /// The parameters are legal, but do not work together.
    Refused,
    MaxWays(f64),
    MaxSectorRatio(f64),
    MaxRegisters(f64),
    /// Text in the PTX, apart from its comments.
    Has(String),
    Lacks(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Step {
    pub(crate) text: String,
    /// Where the cursors go: to a key of the spec, and to some text of the PTX. And the pane that gets the focus.
    pub(crate) key: Option<String>,
    pub(crate) find: Option<String>,
    pub(crate) pane: Option<&'static str>,
    /// All must hold. A step that is only to be read has none.
    pub(crate) goal: Vec<Condition>,
}

struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn wrong(&self, place: Option<Range<usize>>, message: String) -> Diagnostic {
        Diagnostic::error(message).at(Span::of_range(self.0, place.unwrap_or_default()))
    }

    fn choice(
        &self,
        place: Option<Range<usize>>,
        what: &str,
        word: &str,
        known: &[&'static str],
    ) -> Result<&'static str, Diagnostic> {
        known.iter().copied().find(|&it| it == plain_key(word)).ok_or_else(|| {
            let help = did_you_mean(word, known.iter().copied()).unwrap_or_else(|| format!("use {}", one_of(known)));
            self.wrong(place, format!("{} is no {what}", quoted(word))).help(help)
        })
    }

    fn entries<'t>(
        &self,
        table: &'t dyn TableLike,
        of: &str,
        known: &[&'static str],
    ) -> Result<Vec<(&'static str, &'t Item)>, Diagnostic> {
        let entry = |(name, item)| {
            Ok((self.choice(table.key(name).and_then(|it| it.span()), &format!("key of a {of}"), name, known)?, item))
        };
        table.iter().map(entry).collect()
    }

    fn text<'t>(&self, key: &str, item: &'t Item) -> Result<&'t str, Diagnostic> {
        item.as_str().ok_or_else(|| self.wrong(item.span(), format!("`{key}` takes text in quotes")))
    }

    fn table<'t>(&self, key: &str, item: &'t Item, example: &str) -> Result<&'t dyn TableLike, Diagnostic> {
        item.as_table_like().ok_or_else(|| self.wrong(item.span(), format!("`{key}` is a table, as in `{example}`")))
    }

    fn conditions(&self, key: &str, item: &Item) -> Result<Vec<Condition>, Diagnostic> {
        let number = || {
            let number = item.as_float().or(item.as_integer().map(|it| it as f64)).filter(|it| *it >= 0.0);
            number.ok_or_else(|| self.wrong(item.span(), format!("`{key}` takes a number, zero or more")))
        };
        let flag = |condition| match item.as_bool() {
            Some(true) => Ok(condition),
            _ => Err(self.wrong(item.span(), format!("`{key}` can only be true"))),
        };
        Ok(vec![match key {
            "set" => {
                let setting = |(name, item): (&str, &Item)| match item.as_value().and_then(|value| value_of("", value))
                {
                    Some(value) => Ok(Condition::Set(name.to_owned(), value)),
                    None => Err(self.wrong(item.span(), format!("{} takes one value", quoted(name)))),
                };
                return self.table(key, item, "goal.set.stages = 3")?.iter().map(setting).collect();
            }
            "passes" => flag(Condition::Passes)?,
            "refused" => flag(Condition::Refused)?,
            "fault" => {
                let name = self.choice(
                    item.span(),
                    "kind of fault",
                    self.text(key, item)?,
                    &FaultKind::ALL.map(FaultKind::name),
                )?;
                return Ok(FaultKind::ALL
                    .into_iter()
                    .filter(|kind| kind.name() == name)
                    .map(Condition::Fault)
                    .collect());
            }
            "max_ways" => Condition::MaxWays(number()?),
            "max_sector_ratio" => Condition::MaxSectorRatio(number()?),
            "max_registers" => Condition::MaxRegisters(number()?),
            "has" => Condition::Has(self.text(key, item)?.to_owned()),
            _ => Condition::Lacks(self.text(key, item)?.to_owned()),
        }])
    }

    fn step(&self, table: &dyn TableLike, place: Option<Range<usize>>) -> Result<Step, Diagnostic> {
        let mut step = Step::default();
        for (key, item) in self.entries(table, "step", &STEP_KEYS)? {
            match key {
                "text" => step.text = self.text(key, item)?.split_whitespace().collect::<Vec<_>>().join(" "),
                "key" => step.key = Some(self.text(key, item)?.to_owned()),
                "find" => step.find = Some(self.text(key, item)?.to_owned()),
                "pane" => step.pane = Some(self.choice(item.span(), "pane", self.text(key, item)?, &PANES)?),
                _ => {
                    for (key, item) in self.entries(self.table(key, item, "goal.passes = true")?, "goal", &GOAL_KEYS)? {
                        step.goal.extend(self.conditions(key, item)?);
                    }
                }
            }
        }
        if step.text.is_empty() { Err(self.wrong(place, "a step needs `text`".to_owned())) } else { Ok(step) }
    }
}

/// There are none in a spec that is no lesson.
pub(crate) fn steps(text: &str) -> Result<Vec<Step>, Diagnostic> {
    let (document, reader) = (Document::parse(text).map_err(|error| syntax_error(text, &error))?, Reader(text));
    let Some((_, item)) = document.iter().find(|(key, _)| plain_key(key) == "steps") else { return Ok(Vec::new()) };
    let tables: Option<Vec<(&dyn TableLike, _)>> = match (item.as_array_of_tables(), item.as_array()) {
        (Some(tables), _) => Some(tables.iter().map(|table| (table as _, table.span())).collect()),
        (_, Some(values)) => values.iter().map(|value| Some((value.as_inline_table()? as _, value.span()))).collect(),
        _ => None,
    };
    match tables {
        Some(tables) if tables.len() <= MAX_LESSON_STEPS => {
            tables.into_iter().map(|(table, place)| reader.step(table, place)).collect()
        }
        Some(tables) => Err(reader
            .wrong(tables[MAX_LESSON_STEPS].1.clone(), format!("a lesson can have {MAX_LESSON_STEPS} steps at most"))),
        None => Err(reader.wrong(item.span(), "each step starts with `[[steps]]` on a line of its own".to_owned())),
    }
}
