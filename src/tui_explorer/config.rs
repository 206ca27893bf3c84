//! The user's `config.toml`: a patch over the defaults. A line that is wrong is reported, and the others still count.

use std::ops::Range;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use toml_edit::{Document, Item, TableLike};

use super::Theme;
use super::colours::Depth;
use super::key::Key;
use super::keymap::Keymap;
use crate::error::{Diagnostic, Span};
use crate::limits::MAX_SPEC_BYTES;
use crate::spec::read_file;
use crate::text::{decode, did_you_mean, one_of, quoted};

pub(crate) const FILE_NAME: &str = "config.toml";
const SETTINGS: [&str; 4] = ["theme", "mouse", "colours", "keys"];
const MOST_PROBLEMS: usize = 20;

/// The same for `Colour-Blind` and `colorblind`.
pub(crate) fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "").replace("colour", "color")
}

/// The text of a config or theme file, whose errors say where they are.
pub(crate) struct Source {
    name: String,
    text: String,
}

impl Source {
    pub(crate) fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned() }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let bytes = read_file(path, MAX_SPEC_BYTES)
            .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
        Ok(Self { text: decode(&bytes).0, name })
    }

    pub(crate) fn parse(&self) -> Result<Document<&str>, Diagnostic> {
        Document::parse(&*self.text)
            .map_err(|error| self.error(error.span(), error.message().trim().replace('\n', ", ")))
    }

    pub(crate) fn error(&self, place: Option<Range<usize>>, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(format!(
            "{}:{}: {message}",
            self.name,
            Span::of_range(&self.text, place.unwrap_or_default()).line
        ))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub(crate) folder: Option<PathBuf>,
    pub(crate) theme: Theme,
    pub(crate) theme_name: String,
    pub(crate) uses_mouse: bool,
    /// `None` leaves it to the terminal.
    pub(crate) depth: Option<Depth>,
    pub(crate) keymap: Keymap,
    pub(crate) problems: Vec<Diagnostic>,
}

impl Config {
    pub(crate) fn of_user() -> Self {
        Self::read(etcetera::choose_base_strategy().ok().map(|folders| folders.config_dir().join("oxiptx")))
    }

    pub(crate) fn read(folder: Option<PathBuf>) -> Self {
        let file = folder.as_ref().map(|folder| folder.join(FILE_NAME)).filter(|file| file.symlink_metadata().is_ok());
        let mut config = Self {
            folder,
            theme: Theme::dark(),
            theme_name: "dark".to_owned(),
            uses_mouse: true,
            depth: None,
            keymap: Keymap::default(),
            problems: Vec::new(),
        };
        // The user may have a `dark` of their own.
        let outcome = [config.choose_theme("dark"), file.map_or(Ok(()), |file| config.patch(&Source::read(&file)?))];
        config.problems.extend(outcome.into_iter().filter_map(Result::err));
        config
    }

    /// By its name, or by its path from the working folder.
    pub(crate) fn choose_theme(&mut self, name: &str) -> Result<(), Diagnostic> {
        self.choose_theme_from(name, Path::new(""))
    }

    fn choose_theme_from(&mut self, name: &str, from: &Path) -> Result<(), Diagnostic> {
        self.theme = Theme::named(name, self.folder.as_deref(), from)?;
        self.theme_name = name.to_owned();
        Ok(())
    }

    pub(crate) fn leave_the_mouse(&mut self) {
        self.uses_mouse = false;
    }

    fn patch(&mut self, source: &Source) -> Result<(), Diagnostic> {
        let document = source.parse()?;
        for (name, item) in document.iter() {
            let outcome = match item.as_table_like().filter(|_| plain_name(name) == "keys") {
                Some(table) => {
                    self.patch_keys(source, table);
                    Ok(())
                }
                None => self.set(name, item),
            };
            self.report(source, document.as_table(), name, outcome);
        }
        Ok(())
    }

    fn report(&mut self, source: &Source, table: &dyn TableLike, name: &str, outcome: Result<(), String>) {
        if let Some(message) = outcome.err().filter(|_| self.problems.len() < MOST_PROBLEMS) {
            self.problems.push(source.error(table.key(name).and_then(toml_edit::Key::span), message));
        }
    }

    fn set(&mut self, name: &str, item: &Item) -> Result<(), String> {
        let word = item
            .as_value()
            .map(|value| plain_name(value.clone().decorated("", "").to_string().trim_matches(['"', '\''])));
        match (plain_name(name).as_str(), word.as_deref().unwrap_or_default()) {
            ("theme", _) => {
                let (name, folder) = (item.as_str().ok_or("`theme` takes a name in quotes")?, self.folder.clone());
                self.choose_theme_from(name, &folder.unwrap_or_default()).map_err(|problem| problem.summary())?;
            }
            ("mouse", flag) => self.uses_mouse = flag.parse().map_err(|_| "`mouse` is true or false")?,
            ("colors", "auto") => self.depth = None,
            ("colors", "none") => self.depth = Some(Depth::None),
            ("colors", "16") => self.depth = Some(Depth::Sixteen),
            ("colors", "256") => self.depth = Some(Depth::Indexed),
            ("colors", "rgb") => self.depth = Some(Depth::Rgb),
            ("colors", _) => return Err("`colours` is \"auto\", \"none\", 16, 256 or \"rgb\"".to_owned()),
            ("keys", _) => return Err("`keys` is a table: write `[keys]` on a line of its own".to_owned()),
            _ if self.action(name).is_ok() => return Err(format!("{} belongs under `[keys]`", quoted(name))),
            _ => {
                let help = did_you_mean(name, SETTINGS).unwrap_or_else(|| format!("use {}", one_of(SETTINGS)));
                return Err(format!("there is no setting {}; {help}", quoted(name)));
            }
        }
        Ok(())
    }

    fn action(&self, name: &str) -> Result<&'static str, String> {
        let actions = || self.keymap.bindings().map(|(binding, _)| binding.action);
        actions().find(|action| plain_name(action) == plain_name(name)).ok_or_else(|| {
            let help = match did_you_mean(name, actions()) {
                _ if SETTINGS.iter().any(|it| plain_name(it) == plain_name(name)) => {
                    "it belongs above `[keys]`".to_owned()
                }
                Some(help) => help,
                None => "write `action = \"key\"`, with an action from the command palette".to_owned(),
            };
            format!("there is no action {}; {help}", quoted(name))
        })
    }

    fn patch_keys(&mut self, source: &Source, table: &dyn TableLike) {
        let mut chosen = Vec::new();
        for (name, item) in table.iter() {
            let outcome = self.action(name).and_then(|action| {
                self.keymap.rebind(action, keys_of(item)?, &chosen)?;
                chosen.push(action);
                Ok(())
            });
            self.report(source, table, name, outcome);
        }
    }
}

fn keys_of(item: &Item) -> Result<Vec<Key>, String> {
    let written: Option<Vec<&str>> = match item.as_array() {
        Some(array) => array.iter().map(toml_edit::Value::as_str).collect(),
        None => item.as_str().map(|key| vec![key]),
    };
    written.ok_or("an action takes a key in quotes, or an array of keys")?.into_iter().map(str::parse).collect()
}

/// A config file that changes nothing, with every setting and action as a comment.
pub(crate) fn template() -> String {
    let head = "\
# theme = \"dark\"    # light, colour-blind, or NAME for themes/NAME.toml beside this file
# mouse = true
# colours = \"auto\"  # \"none\", 16, 256 or \"rgb\"

# An action takes a key or an array of keys instead of its own; [] leaves it with none.
[keys]
";
    let actions = Keymap::default().bindings().map(|(binding, _)| binding).collect::<Vec<_>>();
    actions.iter().fold(head.to_owned(), |text, binding| {
        let setting = format!("{} = {}", binding.action, toml::Value::from(binding.keys.to_vec()));
        format!("{text}# {setting:<44} # {}\n", binding.help)
    })
}
