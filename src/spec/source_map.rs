//! From lines of PTX to the CUDA or Python that they were compiled from, through `.loc` and `.file`.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Program;
use super::input::read_file;
use crate::ir::{Item, StatementKind, reachable};
use crate::limits::{MAX_NESTING, MAX_SOURCE_BYTES};
use crate::text::{decode, printable};

/// Only so many files are read, however many a module names.
const MOST_FILES_READ: usize = 16;

/// A file that a module names.
#[derive(Debug, Clone)]
pub(crate) struct SourceFile {
    /// Without its folder.
    pub(crate) name: String,
    /// Empty if it could not be read.
    pub(crate) lines: Vec<String>,
}

/// A line of the source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// The file's name, without its folder.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// What stands there now, if the file was found.
    pub text: Option<String>,
}

/// Such as `kernel.cu:12  tile[x][y] = value;`.
impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { file, line, text } = self;
        f.write_str(printable(&format!("{file}:{line}  {}", text.as_deref().unwrap_or_default())).trim_end())
    }
}

/// Where each instruction of a kernel comes from. Code that was inlined from another file counts at its call.
#[derive(Debug, Clone, Default)]
pub struct SourceMap {
    pub(crate) files: Vec<SourceFile>,
    /// For each instruction that has a place, in the order of the PTX: its line, its file among `files`, and its line there.
    pub(crate) places: Vec<(u32, usize, u32)>,
}

impl SourceMap {
    /// The source of the instruction on this line of PTX.
    pub fn at(&self, ptx_line: u32) -> Option<SourceLine> {
        let (_, file, line) = self.places[self.places.binary_search_by_key(&ptx_line, |place| place.0).ok()?];
        let SourceFile { name, lines } = &self.files[file];
        Some(SourceLine {
            file: name.clone(),
            line,
            text: lines.get(line as usize - 1).map(|text| text.trim().to_owned()),
        })
    }

    /// A message with the source's lines for those of the PTX, which mean nothing to one who has only the source.
    pub(crate) fn reworded(&self, message: &str) -> String {
        if self.places.is_empty() {
            return message.to_owned();
        }
        let mut parts = message.split("line ");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| {
            let (digits, rest) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
            match digits.parse().ok().map(|line| self.at(line)) {
                Some(Some(place)) => format!("{text}{}:{}{rest}", place.file, place.line),
                Some(None) => format!("{text}PTX line {part}"),
                None => format!("{text}line {part}"),
            }
        })
    }
}

/// As it is named, or else beside the PTX, since the two are often moved together.
fn find(named: &Path, folder: &Path) -> Option<PathBuf> {
    [folder.join(named), folder.join(named.file_name()?)].into_iter().find(|path| path.is_file())
}

fn lines_of(named: &Path, folder: &Path) -> Option<Vec<String>> {
    let bytes = read_file(&find(named, folder)?, MAX_SOURCE_BYTES).ok()?;
    Some(decode(&bytes).0.lines().map(str::to_owned).collect())
}

impl Program {
    fn source_names(&self) -> impl Iterator<Item = (u32, &str)> {
        self.module.items.iter().filter_map(|item| match item {
            Item::File(number, name, _) => Some((*number, name.as_str())),
            _ => None,
        })
    }

    fn ptx_folder(&self) -> &Path {
        self.ptx_path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The headers and the source files that the PTX was compiled from, as far as they are found.
    #[cfg(feature = "app")]
    pub(crate) fn source_files(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.source_names().filter_map(|(_, name)| find(Path::new(name), self.ptx_folder()));
        self.headers.iter().cloned().chain(named)
    }

    /// Reads the source files that the kernel's `.loc` directives name. Without those, it is empty.
    pub fn source_map(&self) -> SourceMap {
        let names: FxHashMap<u32, &str> = self.source_names().collect();
        let (mut map, mut known) = (SourceMap::default(), FxHashMap::default());
        let Some(kernel) = self.function().filter(|_| !names.is_empty()) else { return map };
        let folder = self.ptx_folder();
        for function in reachable(&self.module.functions_by_name(), kernel) {
            let (mut callers, mut current) = (FxHashMap::<[u32; 3], Option<[u32; 3]>>::default(), None);
            for statement in &function.body {
                if let StatementKind::Location(location) = &statement.kind {
                    let own = [location.file, location.line, location.column];
                    callers.insert(own, location.inlined.as_ref().map(|inlined| inlined.1));
                    let frames: Vec<_> =
                        std::iter::successors(Some(own), |frame| *callers.get(frame)?).take(MAX_NESTING).collect();
                    let outermost = frames[frames.len() - 1][0];
                    current = frames.into_iter().find(|frame| frame[0] == outermost && frame[1] > 0);
                } else if let Some([file, line, _]) = current.filter(|_| statement.is_instruction())
                    && let Some(named) = names.get(&file).map(Path::new)
                {
                    let index = *known.entry(file).or_insert_with(|| {
                        let name = named.file_name().unwrap_or_default().to_string_lossy().into_owned();
                        let compiled = self
                            .known
                            .cuda
                            .as_ref()
                            .filter(|(own, _)| *own == name)
                            .map(|(_, text)| text.lines().map(str::to_owned).collect());
                        let lines = compiled
                            .or_else(|| (map.files.len() < MOST_FILES_READ).then(|| lines_of(named, folder))?);
                        map.files.push(SourceFile { name, lines: lines.unwrap_or_default() });
                        map.files.len() - 1
                    });
                    map.places.push((statement.span.line, index, line));
                }
            }
        }
        map.places.sort_unstable();
        map
    }
}
