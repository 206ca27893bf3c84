//! The tables of a spec that make a launch.

mod arguments;
mod buffers;
mod tensor_maps;
mod write;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use toml_edit::{Document, Item, Key, TableLike, Value};

#[cfg(feature = "app")]
pub(crate) use self::write::SpecWriter;
use super::expression::evaluate;
use super::{Launch, MAX_LAUNCH_BYTES};
use crate::error::{Diagnostic, Span};
use crate::ir::PtxModule;
use crate::names::variable_name;
use crate::text::{did_you_mean, one_of, plain_key, quoted};

/// Reading stops after so many, since finding a line costs a pass over the text.
const MAX_ERRORS: usize = 50;

/// The names that expressions can use.
pub(crate) type Numbers = Vec<(String, f64)>;
type Place = Option<Range<usize>>;

/// The launch in a spec's text, or `None` if it has no `[launch]`, and warnings. Arrays are looked for in `folder`.
pub(crate) fn from_spec(
    text: &str,
    folder: &Path,
    module: &PtxModule,
    numbers: &Numbers,
) -> Result<(Option<Launch>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let (found, names, buffer_count, pointed_to, has_named_pointer) = Default::default();
    let mut reader = Reader {
        text,
        folder,
        module,
        numbers,
        found,
        bytes_left: MAX_LAUNCH_BYTES,
        names,
        buffer_count,
        pointed_to,
        has_named_pointer,
    };
    let launch = match Document::parse(text) {
        Ok(document) => reader.document(document.as_table()),
        Err(error) => reader.fail(error.span(), error.message().trim()),
    };
    reader.found.sort_by_key(|error| error.span);
    let (errors, warnings): (Vec<_>, _) = reader.found.into_iter().partition(Diagnostic::is_error);
    if errors.is_empty() { Ok((launch, warnings)) } else { Err(errors) }
}

/// The files that a spec's buffers name.
#[cfg(feature = "app")]
pub(crate) fn array_files(text: &str) -> Vec<String> {
    let Ok(document) = Document::parse(text) else { return Vec::new() };
    let buffers = ["buffers", "symbols"].map(|name| entry(document.as_table(), name)?.1.as_table_like());
    let tables = buffers.into_iter().flatten().flat_map(TableLike::iter).filter_map(|(_, item)| item.as_table_like());
    let items = tables.flat_map(|table| ["data", "expect"].map(|key| entry(table, key))).flatten();
    items.filter_map(|(_, item)| Some(item.as_str()?.to_owned())).collect()
}

/// The entry whose key is `name`, in whatever letter case.
fn entry<'t>(table: &'t dyn TableLike, name: &str) -> Option<(&'t Key, &'t Item)> {
    table.get_key_value(table.iter().find(|(written, _)| plain_key(written) == name)?.0)
}

/// A table, and where its name stands.
struct Section<'a> {
    name: &'a str,
    place: Place,
    table: &'a dyn TableLike,
}

impl<'a> Section<'a> {
    fn get(&self, key: &str) -> Option<&'a Item> {
        entry(self.table, key).map(|(_, item)| item)
    }

    fn place_of(&self, key: &str) -> Place {
        self.get(key).and_then(Item::span).or(self.place.clone())
    }
}

/// Its methods record an error before they return `None`.
struct Reader<'a> {
    text: &'a str,
    folder: &'a Path,
    module: &'a PtxModule,
    found: Vec<Diagnostic>,
    bytes_left: u64,
    numbers: &'a Numbers,
    /// Those of the buffers and the symbols, and then those of the tensor maps.
    names: Vec<String>,
    buffer_count: usize,
    /// The address of each buffer that has one, or that an array has named.
    pointed_to: BTreeMap<String, u64>,
    /// In the buffer that is being read.
    has_named_pointer: bool,
}

impl Reader<'_> {
    fn report<T>(&mut self, place: Place, error: Diagnostic) -> Option<T> {
        if self.found.len() < MAX_ERRORS {
            self.found.push(error.at(place.map(|range| Span::of_range(self.text, range)).unwrap_or_default()));
        }
        None
    }

    fn fail<T>(&mut self, place: Place, message: impl Into<String>) -> Option<T> {
        self.report(place, Diagnostic::error(message))
    }

    fn section<'t>(&mut self, (key, item): (&'t Key, &'t Item)) -> Option<Section<'t>> {
        match item.as_table_like() {
            Some(table) => Some(Section { name: key.get(), place: key.span(), table }),
            None => self.fail(key.span(), format!("{} must be a table", quoted(key))),
        }
    }

    fn subsections<'t>(&mut self, root: &'t dyn TableLike, name: &str) -> Vec<Section<'t>> {
        let Some(Section { table, .. }) = entry(root, name).and_then(|it| self.section(it)) else { return Vec::new() };
        table.iter().filter_map(|(name, _)| self.section(table.get_key_value(name)?)).collect()
    }

    /// Whether the section has only these keys, and each once.
    fn check_keys(&mut self, section: &Section, known: &[&str]) -> bool {
        let (mut seen, mut is_right) = (Vec::new(), true);
        for (key, _) in section.table.iter().take(MAX_ERRORS) {
            let plain = plain_key(key);
            let error = if !known.contains(&&*plain) {
                let help = did_you_mean(key, known.iter().copied()).unwrap_or_else(|| format!("use {}", one_of(known)));
                Diagnostic::error(format!("{} has no key {}", quoted(section.name), quoted(key))).help(help)
            } else if seen.contains(&plain) {
                Diagnostic::error(format!("`{plain}` is given twice"))
            } else {
                seen.push(plain);
                continue;
            };
            self.report::<()>(section.table.key(key).and_then(Key::span), error);
            is_right = false;
        }
        is_right
    }

    fn required<'t>(&mut self, section: &Section<'t>, key: &str) -> Option<&'t Value> {
        match section.get(key) {
            Some(Item::Value(value)) => Some(value),
            Some(_) => self.fail(section.place_of(key), format!("`{key}` must be a value, not a table")),
            None => self.fail(section.place.clone(), format!("{} needs `{key}`", quoted(section.name))),
        }
    }

    /// Reads a key that may be left out.
    fn optional<T>(
        &mut self,
        section: &Section,
        key: &str,
        read: impl FnOnce(&mut Self, &Value) -> Option<T>,
    ) -> Option<Option<T>> {
        if section.get(key).is_none() {
            return Some(None);
        }
        let value = self.required(section, key)?;
        read(self, value).map(Some)
    }

    fn evaluate(&self, text: &str) -> Result<f64, Diagnostic> {
        evaluate(text, &|name| {
            let help = || {
                did_you_mean(name, self.numbers.iter().map(|(known, _)| known.as_str()))
                    .unwrap_or("give it a number under [sizes]".to_owned())
            };
            let found = self.numbers.iter().find(|(known, _)| known == name).map(|&(_, value)| value);
            found.ok_or_else(|| {
                Diagnostic::error(format!("there is no number {} in [params] or [sizes]", quoted(name))).help(help())
            })
        })
    }

    fn count<T: TryFrom<i64>>(&mut self, value: &Value) -> Option<T> {
        let computed = match value.as_str().map(|text| (text, self.evaluate(text))) {
            Some((_, Err(problem))) => return self.report(value.span(), problem),
            Some((text, Ok(number))) if number.fract() != 0.0 => {
                let problem = Diagnostic::error(format!("{} is {number}, which is no whole number", quoted(text)));
                return self.report(value.span(), problem.help("round it with ceil() or floor()".to_owned()));
            }
            Some((_, Ok(number))) => Some(number as i64),
            None => None,
        };
        match value.as_integer().or(computed) {
            Some(integer) => {
                T::try_from(integer).ok().or_else(|| self.fail(value.span(), format!("{integer} is out of range here")))
            }
            None => self.fail(value.span(), format!("expected a whole number, found {}", value.type_name())),
        }
    }

    /// An array of counts, or a single one.
    fn counts<T: TryFrom<i64>>(&mut self, value: &Value) -> Option<Vec<T>> {
        match value.as_array() {
            Some(array) => array.iter().map(|value| self.count(value)).collect(),
            None => Some(vec![self.count(value)?]),
        }
    }

    fn extents(&mut self, value: &Value) -> Option<[u32; 3]> {
        let counts = self.counts(value)?;
        if !(1..=3).contains(&counts.len()) {
            return self.fail(value.span(), "expected one to three extents, such as [4, 1, 1]");
        }
        Some(std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1)))
    }

    fn document(&mut self, root: &dyn TableLike) -> Option<Launch> {
        let [mut buffers, symbols, maps] =
            ["buffers", "symbols", "tensor_maps"].map(|name| self.subsections(root, name));
        let first_symbol = buffers.len();
        buffers.extend(symbols);
        let Some(section) = entry(root, "launch") else {
            let first = buffers.first().or(maps.first())?;
            let warning =
                Diagnostic::warning(format!("{} is not used, since there is no [launch]", quoted(first.name)));
            return self.report(first.place.clone(), warning);
        };
        let (section, tables) = (self.section(section)?, || buffers.iter().chain(&maps));
        (self.names, self.buffer_count) = (tables().map(|section| section.name.to_owned()).collect(), buffers.len());
        let address =
            |section: &Section| Some((section.name.to_owned(), integer(section.get("address")?.as_value()?)? as u64));
        self.pointed_to = buffers.iter().filter_map(address).collect();
        let launch = self.launch(&section);
        let buffers: Vec<_> =
            buffers.iter().enumerate().map(|(place, section)| self.buffer(section, place >= first_symbol)).collect();
        let mut buffers: Vec<_> = buffers.into_iter().collect::<Option<_>>()?;
        buffers.iter_mut().for_each(|buffer| buffer.address = self.pointed_to.get(&buffer.name).copied());
        self.store(&mut buffers);
        let tensor_maps = maps.iter().filter_map(|section| self.tensor_map(section, &buffers)).collect();
        let launch = Launch { buffers, tensor_maps, ..launch? };
        if self.found.is_empty() {
            tables().filter(|section| !launch.passes_on(section.name)).for_each(|section| self.warn_of_unused(section));
        }
        Some(launch)
    }

    fn warn_of_unused(&mut self, section: &Section) {
        let name = quoted(section.name);
        let help = match self.module.variables().any(|variable| variable_name(&variable.name) == section.name) {
            true => format!(
                "a buffer does not fill the kernel's own variable {name}; write [symbols.{}] for that",
                section.name
            ),
            false => "name it in `args`, or remove it".to_owned(),
        };
        let warning = Diagnostic::warning(format!("no argument leads to {name}, so the kernel cannot reach it"));
        self.report::<()>(section.place.clone(), warning.help(help));
    }

    fn launch(&mut self, section: &Section) -> Option<Launch> {
        self.check_keys(section, &["grid", "block", "cluster", "dynamic_shared", "args", "l2"]).then_some(())?;
        let [grid, block] = ["grid", "block"].map(|key| self.required(section, key).and_then(|it| self.extents(it)));
        let cluster = self.optional(section, "cluster", Self::extents);
        let dynamic_shared = self.optional(section, "dynamic_shared", Self::count);
        let args = self.optional(section, "args", |reader, value| match value.as_array() {
            Some(array) => array.iter().map(|value| reader.argument(value)).collect(),
            None => reader.fail(value.span(), "`args` is an array, with one value for each parameter"),
        });
        let is_l2_warm = self.optional(section, "l2", |reader, value| match value.as_str().map(plain_key).as_deref() {
            Some(state @ ("cold" | "warm")) => Some(state == "warm"),
            _ => reader.fail(value.span(), "`l2` is \"cold\" or \"warm\""),
        });
        let (dynamic_shared, args) = (dynamic_shared?.unwrap_or(0), args?.unwrap_or_default());
        let launch = Launch {
            cluster: cluster?,
            dynamic_shared,
            args,
            is_l2_warm: is_l2_warm?.unwrap_or(false),
            ..Launch::new(grid?, block?)
        };
        match launch.shape_flaw(launch.cluster) {
            Some((key, message)) => self.fail(section.place_of(key), message),
            None => Some(launch),
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|integer| integer as f64))
}

/// TOML's integers end at 2^63, so larger ones are written as strings.
fn integer(value: &Value) -> Option<i128> {
    let from_text = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    value.as_integer().map(i128::from).or_else(|| from_text(value.as_str()?).map(i128::from))
}
