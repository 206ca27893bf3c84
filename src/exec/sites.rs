//! The lines of the user's source from which a call was made.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::build::Built;
use crate::launch::expression::is_in_name;
use crate::limits::MAX_SOURCE_BYTES;
use crate::spec::{SourceLine, read_file};
use crate::text::decode;

const MOST_CALLERS: usize = 3;

/// The innermost line first, and then those that it was called from.
pub(super) type Site = Vec<SourceLine>;

pub(super) struct Sites {
    lines: Option<addr2line::Loader>,
    files: [Vec<PathBuf>; 2],
    texts: FxHashMap<PathBuf, String>,
    /// By return address: the user's lines and the libraries' that were inlined there.
    known: FxHashMap<u64, [Site; 2]>,
}

impl Sites {
    pub(super) fn new(built: &Built) -> Self {
        let (lines, texts) =
            (addr2line::Loader::new(&built.executable).ok(), [built.main.clone()].into_iter().collect());
        Self { lines, files: built.files.clone(), texts, known: FxHashMap::default() }
    }

    pub(super) fn of(&mut self, frames: &[u64]) -> Site {
        for &address in frames.iter().filter(|&&address| address > 0) {
            if !self.known.contains_key(&address) {
                let lines = self.look_up(address - 1);
                self.known.insert(address, lines);
            }
        }
        let lines = |whose: usize| {
            frames.iter().filter_map(|address| self.known.get(address)).flat_map(move |both| &both[whose])
        };
        let own: Site = lines(0).take(MOST_CALLERS).cloned().collect();
        if own.is_empty() { lines(1).take(1).cloned().collect() } else { own }
    }

    fn look_up(&mut self, address: u64) -> [Site; 2] {
        let (mut found, mut frames) =
            (<[Site; 2]>::default(), self.lines.as_ref().and_then(|lines| lines.find_frames(address).ok()));
        while let Some(frame) = frames.as_mut().and_then(|frames| frames.next().ok()?) {
            let place = frame
                .location
                .and_then(|it| Some((Path::new(it.file?).canonicalize().ok()?, it.line.filter(|&line| line > 0)?)));
            if let Some((path, line)) = place
                && let Some(whose) = self.files.iter().position(|files| files.contains(&path))
            {
                let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let text = self
                    .texts
                    .entry(path)
                    .or_insert_with_key(|path| decode(&read_file(path, MAX_SOURCE_BYTES).unwrap_or_default()).0);
                found[whose].push(SourceLine {
                    file,
                    line,
                    text: text.lines().nth(line as usize - 1).map(|text| text.trim().to_owned()),
                });
            }
        }
        found
    }
}

/// Each line after the words for it.
pub(super) fn places(what: &str, site: &Site) -> Vec<(String, SourceLine)> {
    let words = std::iter::once(what).chain(std::iter::repeat("from"));
    words.map(str::to_owned).zip(site.iter().cloned()).collect()
}

/// What the source calls the memory that this line allocates. `earlier` allocations were made by the same execution of it.
pub(super) fn allocated_name(line: &str, earlier: usize) -> Option<&str> {
    let is_allocation = |&(at, _): &(usize, &str)| {
        let called = &line[line[..at].trim_end_matches(is_in_name).len()..at];
        called.starts_with("cu") && called.contains("lloc")
    };
    let calls: Vec<_> = line.match_indices('(').filter(is_allocation).collect();
    let named = match calls.get(earlier % calls.len().max(1)) {
        Some(&(at, _)) => line[at..].split([',', '[']).next()?,
        // A constructor, or a function of the user's own.
        None => line.split(['=', '(', '{', ';']).next()?.trim_end_matches(".resize").trim_end_matches(".reset"),
    };
    named.rsplit(|c| !is_in_name(c)).find(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'))
}

#[cfg(test)]
mod tests {
    use super::allocated_name;

    #[test]
    fn memory_is_named_after_its_pointer() {
        for (line, earlier, name) in [
            ("CHECK(cudaMalloc((void**)&d_x, n * sizeof(float)));", 0, "d_x"),
            ("cudaMallocManaged(&grid->cells[i], bytes);", 3, "cells"),
            ("cudaMalloc(&a, n); cudaMalloc(&b, n);", 1, "b"),
            ("thrust::device_vector<float> scores(n);", 0, "scores"),
            ("float* table = upload(values);", 0, "table"),
        ] {
            assert_eq!(allocated_name(line, earlier), Some(name));
        }
        assert_eq!(allocated_name("}", 0), None);
    }
}
