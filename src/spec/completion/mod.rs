//! What the key at the editor's cursor means, and what can be written there. The spec need not parse.

mod keys;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;
use std::path::Path;

pub(crate) use keys::KnownKey;
use keys::{Values, goes_with, keys_in};
pub(crate) use tokens::{Kind, tokens};

use crate::templates::catalogue::{self, Entry};
use crate::text::plain_key;

/// Of a larger folder only so many entries are looked at, since this happens between two keys.
const MOST_FILES: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Candidate {
    pub(crate) label: String,
    pub(crate) text: String,
    pub(crate) help: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Completion {
    /// The bytes of the cursor's line that a candidate's text replaces.
    pub(crate) replaces: Range<usize>,
    pub(crate) candidates: Vec<Candidate>,
}

/// A place in a spec's lines.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub(crate) lines: &'a [String],
    pub(crate) row: usize,
    pub(crate) byte: usize,
}

/// What the line says up to the cursor.
struct Place {
    table: Vec<String>,
    /// The key whose value the cursor is in.
    key: Option<String>,
    /// The word, the number or the string at the cursor.
    word: Range<usize>,
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

fn path_of(dotted: &str) -> impl Iterator<Item = String> {
    dotted.split('.').map(|part| plain_key(unquoted(part)))
}

fn header(line: &str) -> Option<&str> {
    let name = tokens(line.trim_start().starts_with('[').then_some(line)?).nth(1)?;
    (name.kind == Kind::Table).then(|| &line[name.bytes])
}

impl<'a> Cursor<'a> {
    fn line(self) -> &'a str {
        &self.lines[self.row]
    }

    /// The path of each `key = value` that starts another line, with the first token of its value.
    fn settings(self) -> impl Iterator<Item = (Vec<String>, &'a str)> {
        let mut table = Vec::new();
        self.lines.iter().enumerate().filter_map(move |(row, line)| {
            if let Some(name) = header(line) {
                table = path_of(name).collect();
            }
            let mut tokens = tokens(line);
            let key = tokens.next().filter(|token| token.kind == Kind::Key && row != self.row)?;
            let value = tokens.nth(1).map_or("", |token| unquoted(&line[token.bytes]));
            Some((table.iter().cloned().chain(path_of(&line[key.bytes])).collect(), value))
        })
    }

    fn template(self) -> Option<&'static Entry> {
        catalogue::find(self.settings().find(|(path, _)| *path == ["template"])?.1).ok()
    }

    /// `None` in a comment.
    fn place(self) -> Option<Place> {
        let above = self.lines[..self.row].iter().rev().find_map(|line| header(line));
        let mut table: Vec<String> = above.into_iter().flat_map(path_of).collect();
        // For each open bracket: which, the depth of the table around it, and the key whose value it starts.
        let mut open: Vec<(char, usize, Option<&str>)> = Vec::new();
        let (mut key, mut word) = (None, self.byte..self.byte);
        for token in tokens(self.line()).take_while(|token| token.bytes.start <= self.byte) {
            match token.kind {
                Kind::Comment if token.bytes.start == self.byte && (key.is_some() || !word.is_empty()) => {}
                Kind::Mark(_) if token.bytes.start == self.byte => {}
                Kind::Comment => return None,
                Kind::Mark(bracket @ ('{' | '[')) if open.len() < crate::limits::MAX_NESTING => {
                    open.push((bracket, table.len(), key));
                    if bracket == '{' {
                        table.extend(key.take().into_iter().flat_map(path_of));
                    }
                }
                Kind::Mark('}' | ']') => {
                    if let Some((_, depth, outer)) = open.pop() {
                        table.truncate(depth);
                        key = outer;
                    }
                }
                Kind::Mark(',') if matches!(open.last(), Some(('{', ..))) => key = None,
                Kind::Mark(_) => {}
                _ if token.bytes.end >= self.byte => word = token.bytes,
                Kind::Key => key = Some(&self.line()[token.bytes]),
                _ => {}
            }
        }
        if self.is_in_header() {
            table.clear();
        }
        if let Some(key) = key {
            table.extend(path_of(key));
            return Some(Place { key: table.pop(), table, word });
        }
        if let Some((outer, _)) = self.line()[word.clone()].rsplit_once('.').filter(|_| !self.is_in_header()) {
            table.extend(path_of(outer));
            word.start += outer.len() + 1;
        }
        Some(Place { table, key: None, word })
    }

    fn is_in_header(self) -> bool {
        header(self.line()).is_some() || self.line().replace([' ', ']'], "") == "["
    }

    fn find(self, table: &[String], name: &str) -> Option<KnownKey> {
        keys_in(table, self.template()).into_iter().find(|key| key.name == name)
    }

    /// The key that the cursor is in, or in the value of, or else the first one of its line.
    pub(crate) fn key(self) -> Option<KnownKey> {
        let at = |byte| {
            let Place { table, key, word } = Self { byte, ..self }.place()?;
            self.find(&table, &key.or_else(|| path_of(&self.line()[word]).next())?)
        };
        let first = || tokens(self.line()).find(|token| matches!(token.kind, Kind::Key | Kind::Table));
        at(self.byte).or_else(|| at(first()?.bytes.end))
    }

    /// `folder` is the spec's, and `kernels` are those of its PTX.
    pub(crate) fn complete(self, folder: &Path, kernels: &[&str]) -> Completion {
        let Some(Place { table, key, word }) = self.place() else { return Completion::default() };
        let (mut replaces, typed) = (word.clone(), unquoted(&self.line()[word.clone()]).to_lowercase());
        let mut candidates = match key.map(|name| self.find(&table, &name)) {
            Some(key) => key.map_or_else(Vec::new, |key| self.values(key.values, folder, kernels)),
            None => self.keys(&table, &mut replaces),
        };
        let position = |candidate: &Candidate| unquoted(&candidate.label).to_lowercase().find(&typed);
        candidates.retain(|candidate| position(candidate).is_some());
        candidates.sort_by_key(|candidate| position(candidate) != Some(0));
        Completion { replaces, candidates }
    }

    /// As `complete`, but for a word that is whole already, whatever else could stand in its place.
    pub(crate) fn alternatives(self, folder: &Path, kernels: &[&str]) -> Option<Completion> {
        let Place { table, key, word } = self.place()?;
        let candidates = self.values(self.find(&table, &key?)?.values, folder, kernels);
        Some(Completion { replaces: word, candidates })
    }

    fn keys(self, table: &[String], replaces: &mut Range<usize>) -> Vec<Candidate> {
        let given: Vec<_> = self.settings().map(|(path, _)| path).filter(|path| path.starts_with(table)).collect();
        let is_given = |name: &str| given.iter().any(|path| path[table.len()..] == [name]);
        let subject = ["template", "ptx", "cuda"].into_iter().find(|&name| table.is_empty() && is_given(name));
        let (line, is_header) = (self.line(), self.is_in_header());
        let has_value = line[replaces.end..].trim_start().starts_with('=');
        if is_header {
            *replaces = line.find('[').unwrap_or(0)..line.find(']').map_or(replaces.end, |at| at + 1).max(replaces.end);
            replaces.start = replaces.start.min(replaces.end);
        }
        let keys = keys_in(table, self.template()).into_iter();
        keys.filter(|key| !is_given(&key.name) && subject.is_none_or(|subject| goes_with(&key.name, subject)))
            .filter_map(|key| {
                let text = match key.values {
                    _ if has_value => key.name.to_string(),
                    Values::Table(header) => header.to_owned(),
                    _ if is_header => return None,
                    _ => format!("{} = ", key.name),
                };
                Some(Candidate { label: key.name.to_string(), text, help: key.help.to_owned() })
            })
            .collect()
    }

    fn values(self, values: Values, folder: &Path, kernels: &[&str]) -> Vec<Candidate> {
        let text = |name: &str| (toml::Value::from(name).to_string(), String::new());
        let values: Vec<(String, String)> = match values {
            Values::Free | Values::Table(_) => Vec::new(),
            Values::Listed(values) => values,
            Values::Kernels => kernels.iter().map(|name| text(name)).collect(),
            Values::NamesIn(tables) => {
                let headers = self.lines.iter().filter_map(|line| header(line)?.split_once('.'));
                headers.filter(|(table, _)| tables.contains(table)).map(|(_, name)| text(unquoted(name))).collect()
            }
            Values::Files(extension) => {
                let files = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
                let fits =
                    |name: &String| Path::new(name).extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
                let names = files.take(MOST_FILES).filter_map(|file| file.file_name().into_string().ok()).filter(fits);
                let mut names: Vec<_> = names.map(|name| text(&name)).collect();
                names.sort();
                names
            }
        };
        values.into_iter().map(|(text, help)| Candidate { label: text.clone(), text, help }).collect()
    }
}
