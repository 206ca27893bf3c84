//! A spec's settings from outside: reading them without generating the kernel, and changing one in its text.

use super::kind::Language;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::document::{Spec, Subject, TOP_LEVEL};
use super::{Input, Options, Problem};
use crate::templates::params::{Param, ParamValue};
use crate::text::plain_key;

/// A value for each of a template's parameters, or for each macro and size of a file.
#[derive(Debug, Clone)]
pub(crate) struct Parameters {
    pub(crate) values: Vec<(Param, ParamValue)>,
    /// `None` for a template.
    pub(crate) language: Option<Language>,
}

impl Parameters {
    pub(crate) fn get(&self, name: &str) -> Option<&(Param, ParamValue)> {
        let find = |is_it: &dyn Fn(&str) -> bool| self.values.iter().find(|(param, _)| is_it(&param.name));
        find(&|known| known == name).or_else(|| find(&|known| plain_key(known) == plain_key(name)))
    }
}

impl ParamValue {
    /// As a user types it after `--set KEY=`: text has no quotes.
    pub(crate) fn bare(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { self.to_string() }
    }
}

impl Input {
    /// The passes that `load` would run.
    #[cfg(feature = "app")]
    pub(crate) fn passes(&self, options: &Options) -> crate::passes::Passes {
        let text = self.spec_text();
        let in_spec = Spec::parse(&text).ok().map(|mut spec| {
            options.apply(&mut spec);
            spec.passes()
        });
        options.passes.or(in_spec).unwrap_or_default()
    }

    /// The parameters. Each is legal, but they may not work together.
    pub(crate) fn parameters(&self, options: &Options) -> Result<Parameters, Vec<Problem>> {
        let text = self.spec_text();
        let failed = |problems| Problem::all(&self.path, &text, problems);
        let mut spec = Spec::parse(&text).map_err(|problem| failed(vec![problem]))?;
        options.apply(&mut spec);
        let (subject, ..) = (spec.subject(), spec.sm(), spec.portable(), spec.passes(), spec.card_changes());
        if !spec.problems.is_empty() {
            return Err(failed(spec.problems));
        }
        let (template, values) = match subject {
            Some(Subject::Template(template, given)) => (template, (template.tune)(given, spec.target(options))),
            Some(Subject::File(file)) => {
                let values =
                    file.settings.iter().filter_map(|setting| Some((setting.as_param()?, setting.value.clone()?)));
                return Ok(Parameters { values: values.collect(), language: Some(file.language) });
            }
            None => return Err(Vec::new()),
        };
        let valued = |param: Param| {
            let given = values.get(&*param.name).and_then(|value| value.clone().try_into().ok());
            let value = given.unwrap_or_else(|| param.default.clone());
            (param, value)
        };
        Ok(Parameters { values: (template.params)().into_iter().map(valued).collect(), language: None })
    }
}

impl Options {
    pub(super) fn apply(&self, spec: &mut Spec) {
        self.set.iter().for_each(|assignment| spec.set(assignment));
    }

    /// These with each key set to its value.
    pub(crate) fn with(&self, settings: &[(String, String)]) -> Self {
        let mut options = self.clone();
        for (key, value) in settings {
            options.forget(key);
            options.set.push(format!("{key}={value}"));
        }
        options
    }

    /// Drops what these say of `key`, so that they do not hide a newer value.
    pub(crate) fn forget(&mut self, key: &str) {
        // Macros may differ in nothing but their case.
        let is_it = |other: &str| other.trim() == key || (setting_name(other) == key && key == key.to_lowercase());
        self.set.retain(|assignment| {
            !assignment.split('=').next().is_some_and(|other| is_it(other) || other == key.to_lowercase())
        });
        match key {
            "sm" => (self.sm, self.card) = (None, None),
            "passes" => self.passes = None,
            "portable" => self.portable = false,
            _ => {}
        }
    }
}

/// A key as `--set` reads it: `params.Tile-M` is `tile_m`. The names of buffers keep their case.
pub(crate) fn setting_name(key: &str) -> String {
    let parts: Vec<&str> = key.split('.').collect();
    let plain = |(place, part): (usize, &&str)| {
        if is_own_name(&parts, place) { part.trim().to_owned() } else { plain_key(part) }
    };
    let name = parts.iter().enumerate().map(plain).collect::<Vec<_>>().join(".");
    name.strip_prefix("params.").unwrap_or(&name).to_owned()
}

/// Whether this part of a dotted key is the user's name for a buffer or a tensor map.
fn is_own_name(parts: &[&str], place: usize) -> bool {
    place == 1 && ["buffers", "symbols", "tensor_maps"].contains(&&*plain_key(parts[0]))
}

/// The spec with `key` set to `value`, which is TOML or else a bare string. Comments and order stay as they are.
/// `None` if the text is no TOML, or has no table where the key needs one.
pub(crate) fn with_setting(text: &str, key: &str, value: &str) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut path: Vec<&str> = key.split('.').collect();
    if path.len() == 1 && !TOP_LEVEL.contains(&key) {
        let has_it = |(table, item): (&str, &Item)| plain_key(table) == "sizes" && item.get(key).is_some();
        path.insert(0, if document.iter().any(has_it) { "sizes" } else { "params" });
    }
    let written_as = |table: &dyn TableLike, place: usize| {
        let is_it = |written: &&str| {
            !is_own_name(&path, place) && !table.contains_key(path[place]) && plain_key(written) == path[place]
        };
        table.iter().map(|(written, _)| written).find(is_it).unwrap_or(path[place]).to_owned()
    };
    let (last, mut table): (_, &mut dyn TableLike) = (path.len() - 1, document.as_table_mut());
    for place in 0..last {
        table = table.entry(&written_as(table, place)).or_insert(Item::Table(Table::new())).as_table_like_mut()?;
    }
    let (name, mut value) = (written_as(table, last), value.parse().unwrap_or_else(|_| toml_edit::Value::from(value)));
    match table.get_mut(&name).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(&name, value.into()),
    }
    Some(document.to_string())
}

#[cfg(all(test, feature = "app"))]
mod tests {
    use super::with_setting;

    #[test]
    fn a_setting_changes_in_place_or_is_added_where_it_belongs() {
        for (text, key, value, wanted) in [
            ("[Params]\nTile-M = 64  # why\n", "tile_m", "32", "[Params]\nTile-M = 32  # why\n"),
            ("params = { a = 1 }\n", "a", "f16", "params = { a = \"f16\" }\n"),
            ("params.a = 1\n", "b", "2", "params.a = 1\nparams.b = 2\n"),
            ("sm = 80\n", "a", "1", "sm = 80\n\n[params]\na = 1\n"),
            ("sm = 80\n\n[params]\n", "passes", "all", "sm = 80\npasses = \"all\"\n\n[params]\n"),
            ("[launch]\nblock = 32\n", "launch.block", "[8, 8, 1]", "[launch]\nblock = [8, 8, 1]\n"),
        ] {
            assert_eq!(with_setting(text, key, value).unwrap(), wanted);
        }
        assert_eq!((with_setting("a = ", "a", "1"), with_setting("params = 1", "a", "1")), (None, None));
    }
}
