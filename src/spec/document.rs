//! The keys of a spec, read with their places so that a mistake can be shown at its line.

use std::ops::Range;

use toml_edit::{Document, Item, TableLike};

use super::card::CARD_TABLE;
use super::kind::Language;
use super::settings::{setting_name, with_setting};
use crate::arch::Hardware;
use crate::error::{Diagnostic, Span};
use crate::passes::Passes;
use crate::templates::catalogue::{self, Entry};
use crate::templates::params::{Param, ParamValue};
use crate::text::{did_you_mean, one_of, plain_key, quoted};

pub(super) const TOP_LEVEL: [&str; 21] = [
    "template",
    "sm",
    "card",
    "portable",
    "passes",
    "params",
    "ptx",
    "cuda",
    "defines",
    "include",
    "nvcc",
    "exec_args",
    "exec_files",
    "entry",
    "sizes",
    "launch",
    "buffers",
    "symbols",
    "tensor_maps",
    "code",
    "steps",
];
const FOR_ANY_KERNEL: [&str; 7] = ["template", "sm", "card", "portable", "passes", "params", "steps"];
/// Each is a list.
pub(super) const FOR_CUDA: [&str; 5] = ["defines", "include", "nvcc", "exec_args", "exec_files"];
pub(crate) const LAUNCH_TABLES: [&str; 4] = ["launch", "buffers", "symbols", "tensor_maps"];

/// One `key = value`, from the text or from `--set`.
#[derive(Debug, Clone)]
pub(super) struct Setting {
    /// In lower case.
    pub(super) key: String,
    /// As it is written, which counts for a macro or a size.
    pub(super) name: String,
    /// It stands under `[params]` or `[sizes]`.
    pub(super) is_param: bool,
    pub(super) is_size: bool,
    /// `None` for a table, an array or a date.
    pub(super) value: Option<ParamValue>,
    /// The bytes of its key and of its value, if it stands in the text.
    pub(super) place: Option<[Range<usize>; 2]>,
}

/// What a spec asks for.
pub(super) enum Subject {
    Template(&'static Entry, toml::Table),
    File(Box<NamedFile>),
}

pub(super) struct NamedFile {
    pub(super) path: String,
    /// The PTX, if the spec itself holds it. Its lines count as the spec's.
    pub(super) code: Option<String>,
    pub(super) language: Language,
    pub(super) entry: Option<String>,
    pub(super) defines: Vec<String>,
    pub(super) include: Vec<String>,
    pub(super) nvcc: Vec<String>,
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(super) exec_args: Vec<String>,
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(super) exec_files: Vec<String>,
    /// Its macros and sizes, each of which has one value.
    pub(super) settings: Vec<Setting>,
}

pub(super) struct Spec<'a> {
    text: &'a str,
    pub(super) settings: Vec<Setting>,
    /// Those of `[card]`.
    pub(super) card: Vec<Setting>,
    /// The text with `--set` applied to its launch.
    pub(super) launch_text: String,
    pub(super) problems: Vec<Diagnostic>,
    pub(super) warnings: Vec<Diagnostic>,
}

pub(super) fn value_of(key: &str, value: &toml_edit::Value) -> Option<ParamValue> {
    match value {
        toml_edit::Value::Array(names) if key == "passes" || FOR_CUDA.contains(&key) => {
            let names = names.iter().map(|name| name.as_str().filter(|name| !name.contains('\n')));
            Some(ParamValue::Text(names.collect::<Option<Vec<_>>>()?.join(if key == "passes" { "," } else { "\n" })))
        }
        toml_edit::Value::String(text) => Some(ParamValue::Text(text.value().clone())),
        toml_edit::Value::Integer(integer) => Some(ParamValue::Integer(*integer.value())),
        toml_edit::Value::Float(number) => Some(ParamValue::Number(*number.value())),
        toml_edit::Value::Boolean(flag) => Some(ParamValue::Flag(*flag.value())),
        _ => None,
    }
}

fn settings_of(table: &dyn TableLike, is_param: bool, is_size: bool) -> impl Iterator<Item = (Setting, &Item)> {
    table.iter().map(move |(name, item)| {
        let key = table.key(name).and_then(toml_edit::Key::span).unwrap_or_default();
        let place = Some([key.clone(), item.span().unwrap_or(key)]);
        let key = plain_key(name);
        (
            Setting {
                value: item.as_value().and_then(|value| value_of(&key, value)),
                key,
                name: name.to_owned(),
                is_param,
                is_size,
                place,
            },
            item,
        )
    })
}

/// Whether the last line of `text` ends in a string in double quotes that has a backslash.
fn is_after_backslash(text: &str) -> bool {
    let parts: Vec<&str> = text.rsplit('\n').next().unwrap_or_default().split('"').collect();
    parts.len().is_multiple_of(2) && parts[parts.len() - 1].contains('\\')
}

pub(super) fn syntax_error(text: &str, error: &toml_edit::TomlError) -> Diagnostic {
    let place = error.span().unwrap_or_default();
    let written = text.get(place.clone()).unwrap_or_default();
    let is_value = text.get(..place.start).is_some_and(|before| before.trim_end_matches([' ', '\t']).ends_with('='));
    let help = match written.chars().next() {
        Some('\u{201c}' | '\u{201d}' | '\u{2018}' | '\u{2019}') => Some("use straight quotes".to_owned()),
        _ if text.get(..place.start).is_some_and(is_after_backslash) => {
            Some("in double quotes a backslash starts an escape; write a path with /, or in 'single quotes'".to_owned())
        }
        Some(first) if is_value && first.is_alphanumeric() => {
            Some(format!("text needs quotes: \"{}\"", crate::text::printable(written)))
        }
        _ => None,
    };
    Diagnostic::error(error.message().trim().replace('\n', ", ")).at(Span::of_range(text, place)).help(help)
}

impl<'a> Spec<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Diagnostic> {
        let document = Document::parse(text).map_err(|error| syntax_error(text, &error))?;
        let (settings, problems, warnings) = Default::default();
        let mut spec = Self { text, settings, card: Vec::new(), launch_text: text.to_owned(), problems, warnings };
        let is_template = document.iter().any(|(key, _)| plain_key(key) == "template");
        for (setting, item) in settings_of(document.as_table(), false, false) {
            if let Some(card) = item.as_table_like().filter(|_| setting.key == CARD_TABLE) {
                spec.card.extend(settings_of(card, false, false).map(|(setting, _)| setting));
                continue;
            }
            let is_size = setting.key == "sizes" && !is_template;
            match item.as_table_like().filter(|_| setting.key == "params" || is_size) {
                Some(params) => {
                    settings_of(params, true, is_size).for_each(|(setting, _)| spec.add(setting, !is_template))
                }
                None => spec.add(setting, false),
            }
        }
        Ok(spec)
    }

    fn add(&mut self, setting: Setting, has_case: bool) {
        let is_same = |other: &Setting| {
            other.is_param == setting.is_param
                && if has_case { other.name == setting.name } else { other.key == setting.key }
        };
        if self.settings.iter().take(64).any(is_same) {
            self.wrong_key(
                &setting,
                Diagnostic::error(format!(
                    "{} is given twice",
                    quoted(if has_case { &setting.name } else { &setting.key })
                )),
            );
        }
        self.settings.push(setting);
    }

    /// Applies one `--set KEY=VALUE`. The value is TOML, or else a bare string.
    pub(super) fn set(&mut self, assignment: &str) {
        let Some((key, text)) = assignment.split_once('=') else {
            return self.problems.push(Diagnostic::error(format!("--set takes KEY=VALUE, not {}", quoted(assignment))));
        };
        let name = setting_name(key);
        if name.split_once('.').is_some_and(|(table, _)| LAUNCH_TABLES.contains(&table)) {
            return match with_setting(&self.launch_text, &name, text.trim()) {
                Some(changed) => self.launch_text = changed,
                None => self.problems.push(Diagnostic::error(format!("--set cannot reach {}", quoted(&name)))),
            };
        }
        let value: toml_edit::Value = text.trim().parse().unwrap_or_else(|_| text.trim().into());
        if let Some((CARD_TABLE, key)) = name.split_once('.') {
            let (key, value) = (key.to_owned(), value_of(key, &value));
            self.card.retain(|setting| setting.key != key);
            return self.card.push(Setting { name, key, value, is_param: false, is_size: false, place: None });
        }
        let (table, name) = key
            .split_once('.')
            .filter(|(table, _)| ["params", "sizes"].contains(&&*plain_key(table)))
            .unwrap_or(("", key));
        let (key, name) = (plain_key(name), name.trim());
        let is_param = !table.is_empty() || !is_reserved(&key);
        let find =
            |is_it: &dyn Fn(&Setting) -> bool| self.settings.iter().position(|it| it.is_param == is_param && is_it(it));
        let old =
            find(&|it| it.name == name).or_else(|| find(&|it| it.key == key)).map(|place| self.settings.remove(place));
        let (name, is_size) = old.map_or((name.to_owned(), plain_key(table) == "sizes"), |old| (old.name, old.is_size));
        self.settings.push(Setting { value: value_of(&key, &value), key, name, is_param, is_size, place: None });
    }

    pub(super) fn report(&mut self, setting: &Setting, part: usize, mut problem: Diagnostic) {
        match &setting.place {
            Some(place) => problem.span = Span::of_range(self.text, place[part].clone()),
            None => problem.message = format!("in --set: {}", problem.message),
        }
        if problem.is_error() { &mut self.problems } else { &mut self.warnings }.push(problem);
    }

    pub(super) fn wrong_key(&mut self, setting: &Setting, problem: Diagnostic) {
        if self.problems.len() < 50 {
            self.report(setting, 0, problem);
        }
    }

    /// Whether the text has this macro, whatever `--set` has made of it.
    pub(super) fn declares(&self, name: &str) -> bool {
        Spec::parse(self.text).is_ok_and(|own| own.settings.iter().any(|it| it.is_param && it.name == name))
    }

    pub(super) fn find(&self, key: &str, is_param: bool) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key && setting.is_param == is_param)
    }

    /// Reports a problem with the value of `key`, or with the template if the spec leaves `key` at its default.
    pub(super) fn blame(&mut self, key: &str, is_param: bool, problem: Diagnostic) {
        match self.find(key, is_param).or(self.find("template", false)).cloned() {
            Some(setting) => self.report(&setting, 1, problem),
            None => self.problems.push(problem),
        }
    }

    fn read<T>(&mut self, key: &str, convert: impl FnOnce(Option<ParamValue>) -> Result<T, Diagnostic>) -> Option<T> {
        let converted = convert(self.find(key, false)?.value.clone());
        converted.map_err(|problem| self.blame(key, false, problem)).ok()
    }

    fn text_of(&mut self, key: &str) -> Option<String> {
        self.read(key, |value| match value {
            Some(ParamValue::Text(text)) => Ok(text),
            _ => Err(Diagnostic::error(format!("`{key}` takes text in quotes"))),
        })
    }

    /// After as many empty lines as stand before it.
    fn code(&mut self) -> Option<String> {
        let code = self.text_of("code")?;
        let place = self.find("code", false)?.place.as_ref().map_or(0..0, |place| place[1].clone());
        let starts_below = self.text[place.clone()].lines().next().is_some_and(|first| first.trim_end().len() == 3);
        Some("\n".repeat(self.text[..place.start].matches('\n').count() + usize::from(starts_below)) + &code)
    }

    fn list_of(&mut self, key: &str) -> Vec<String> {
        let list = self.read(key, |value| match value {
            Some(ParamValue::Text(text)) => Ok(text.lines().map(str::to_owned).collect()),
            _ => Err(Diagnostic::error(format!("`{key}` takes text in quotes, or an array of such"))),
        });
        list.unwrap_or_default()
    }

    pub(super) fn sm(&mut self) -> Option<Hardware> {
        self.read("sm", |value| match value {
            Some(ParamValue::Text(text)) => text.parse(),
            Some(number @ (ParamValue::Integer(_) | ParamValue::Number(_))) => number.to_string().parse(),
            _ => Err(Diagnostic::error("`sm` takes a number such as 80, or text such as \"90a\"")),
        })
    }

    pub(super) fn portable(&mut self) -> bool {
        let flag = self.read("portable", |value| match value {
            Some(ParamValue::Flag(flag)) => Ok(flag),
            _ => Err(Diagnostic::error("`portable` is true or false")),
        });
        flag.unwrap_or(false)
    }

    pub(super) fn passes(&mut self) -> Passes {
        let passes = self.read("passes", |value| match value {
            Some(ParamValue::Text(names)) => names.parse(),
            _ => Err(Diagnostic::error("`passes` takes \"all\", or names such as [\"fold\", \"dce\"]")),
        });
        passes.unwrap_or_default()
    }

    pub(super) fn template(&mut self) -> Option<&'static Entry> {
        let name = self.text_of("template")?;
        catalogue::find(&name).map_err(|problem| self.blame("template", false, problem)).ok()
    }

    /// Checks every key. Gives `None` only together with a problem.
    pub(super) fn subject(&mut self) -> Option<Subject> {
        let template = self.template();
        let params = template.map_or_else(Vec::new, |entry| (entry.params)());
        let [names_template, has_ptx, has_code, names_cuda, has_steps] =
            ["template", "ptx", "code", "cuda", "steps"].map(|key| self.find(key, false).is_some());
        let names_ptx = has_ptx || has_code;
        self.problems.extend(has_steps.then(|| super::lesson::steps(self.text).err()).flatten());
        let names_file = names_ptx || names_cuda;
        let mut values = toml::Table::new();
        for setting in self.settings.clone() {
            let key = setting.key.as_str();
            let problem = match (setting.is_param, template) {
                (true, Some(entry)) => self.param(&setting, entry, &params, &mut values),
                (true, None) if names_file && !names_template => own_problem(&setting, names_ptx),
                (true, None) => misplaced_top_level(key),
                (false, _) if key == "params" || key == CARD_TABLE || (key == "sizes" && !names_template) => {
                    Some(Diagnostic::error(format!("`{key}` is a table: write `[{key}]` on a line of its own")))
                }
                (false, _) if !TOP_LEVEL.contains(&key) => Some(unknown_top_level(key, &params)),
                (false, _) if names_template && !FOR_ANY_KERNEL.contains(&key) => Some(Diagnostic::error(format!(
                    "`{key}` is for a PTX or CUDA file; a template brings its own kernel and launch"
                ))),
                (false, _) if names_ptx && (key == "cuda" || FOR_CUDA.contains(&key)) => {
                    Some(Diagnostic::error(format!("`{key}` is for CUDA source, and this kernel is PTX already")))
                }
                (false, _) if has_ptx && key == "code" => {
                    Some(Diagnostic::error("`code` takes the place of `ptx`; keep one"))
                }
                (false, _) if names_file && key == "portable" => {
                    Some(Diagnostic::warning("`portable` is for a template, and changes nothing in this kernel"))
                }
                (false, _) => None,
            };
            problem.into_iter().for_each(|problem| self.wrong_key(&setting, problem));
        }
        if !names_template && !names_file && self.problems.is_empty() {
            let help = format!(
                "write `template = \"gemm\"` ({}), `ptx = \"kernel.ptx\"` or `cuda = \"kernel.cu\"`",
                one_of(catalogue::all().iter().map(|entry| entry.name))
            );
            self.problems
                .push(Diagnostic::error("the spec names no kernel").at(Span::of_range(self.text, 0..0)).help(help));
        }
        match template {
            Some(entry) => Some(Subject::Template(entry, values)),
            None => {
                let language = if names_ptx { Language::Ptx } else { Language::Cuda };
                let (code, entry) = (self.code(), self.text_of("entry"));
                let path = if has_code { code.as_ref().map(|_| String::new()) } else { self.text_of(language.key()) }?;
                let [defines, include, nvcc, exec_args, exec_files] = FOR_CUDA.map(|key| self.list_of(key));
                let settings = self.settings.iter().filter(|setting| setting.is_param).cloned().collect();
                Some(Subject::File(Box::new(NamedFile {
                    path,
                    code,
                    language,
                    entry,
                    defines,
                    include,
                    nvcc,
                    exec_args,
                    exec_files,
                    settings,
                })))
            }
        }
    }

    /// Adds the parameter to `values`, reports its value, or returns what is wrong with its key.
    fn param(
        &mut self,
        setting: &Setting,
        entry: &Entry,
        params: &[Param],
        values: &mut toml::Table,
    ) -> Option<Diagnostic> {
        let Some(param) = params.iter().find(|param| param.name == setting.key) else {
            let names = || params.iter().map(|param| &*param.name);
            let help = did_you_mean(&setting.key, names()).unwrap_or_else(|| format!("use {}", one_of(names())));
            let unknown =
                Diagnostic::error(format!("{} has no parameter {}", entry.name, quoted(&setting.key))).help(help);
            return misplaced_top_level(&setting.key).or(Some(unknown));
        };
        let not_a_value =
            || Diagnostic::error(format!("`{}` takes one value", param.name)).help(format!("use {}", param.allowed()));
        match setting.value.as_ref().ok_or_else(not_a_value).and_then(|value| param.accept(value)) {
            Ok(value) => _ = values.insert(param.name.to_string(), value.into()),
            Err(problem) => self.report(setting, 1, problem),
        }
        None
    }
}

/// What is wrong with a macro or a size.
fn own_problem(setting: &Setting, is_ptx: bool) -> Option<Diagnostic> {
    let name = quoted(&setting.name);
    let is_name = setting.name.starts_with(|c: char| !c.is_ascii_digit())
        && setting.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    Some(match setting.value {
        _ if setting.name == setting.key && is_reserved(&setting.key) => {
            return misplaced_top_level(&setting.key);
        }
        _ if is_ptx && !setting.is_size => {
            Diagnostic::error("parameters belong to a template or a CUDA file, not to a PTX file")
                .help("numbers for its launch go under [sizes]".to_owned())
        }
        _ if !is_name => Diagnostic::error(format!("{name} is no name for a macro or a size")),
        None => Diagnostic::error(format!("{name} takes one value")),
        Some(ParamValue::Text(_) | ParamValue::Flag(_)) if setting.is_size => {
            Diagnostic::error(format!("the size {name} takes a number"))
        }
        _ => return None,
    })
}

impl Setting {
    /// As a macro or a size, if it has a value.
    pub(super) fn as_param(&self) -> Option<Param> {
        Some(Param::free(&self.name, self.value.clone()?, self.is_size))
    }
}

/// `steps`, `code` and `card` also make good names for a parameter or a size.
fn is_reserved(key: &str) -> bool {
    TOP_LEVEL.contains(&key) && !["steps", "code", CARD_TABLE].contains(&key)
}

fn misplaced_top_level(key: &str) -> Option<Diagnostic> {
    let help = "move it above `[params]`".to_owned();
    is_reserved(key).then(|| Diagnostic::error(format!("`{key}` is not a parameter")).help(help))
}

fn unknown_top_level(key: &str, params: &[Param]) -> Diagnostic {
    let names = || params.iter().map(|param| &*param.name);
    let help = match (names().any(|name| name == key), did_you_mean(key, TOP_LEVEL), did_you_mean(key, names())) {
        (true, ..) => "it is a parameter, so put it under `[params]`".to_owned(),
        (_, Some(near), _) => near,
        (_, _, Some(near)) => format!("{near} Parameters go under `[params]`"),
        _ => format!("use {}", one_of(TOP_LEVEL)),
    };
    Diagnostic::error(format!("unknown key {}", quoted(key))).help(help)
}
