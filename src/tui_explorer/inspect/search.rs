//! Searching the PTX or the source, and going to a line by its number.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::references::neighbour;
use super::{Code, Digest, InspectOverlay, Pane, Place};
use crate::text::{is_unprintable, quoted};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::highlight::shown;
use crate::tui_explorer::worker::Job;

const LONGEST_QUERY: usize = 200;

#[derive(Default)]
pub(in crate::tui_explorer) struct Search {
    pub(in crate::tui_explorer) query: String,
    /// The source file that is searched, unless the PTX is.
    pub(in crate::tui_explorer) file: Option<usize>,
    /// The lines that match, once the worker has found them.
    matches: Option<Vec<u32>>,
    /// Counts the searches, so that the lines of an earlier one are dropped.
    number: u64,
    /// The cursor is to go to the first match from this line on.
    jumps_from: Option<u32>,
}

pub(in crate::tui_explorer) enum Haystack {
    Ptx(Arc<Code>),
    Source(Arc<Digest>, usize),
}

/// The bytes of `text` that match. Letter case counts only if the query has a capital.
pub(in crate::tui_explorer) fn occurrences(text: &str, query: &str) -> Vec<Range<usize>> {
    let is_exact = query.contains(|c: char| c.is_ascii_uppercase());
    let text: Cow<str> = if is_exact { text.into() } else { text.to_ascii_lowercase().into() };
    text.match_indices(query).take_while(|_| !query.is_empty()).map(|(at, found)| at..at + found.len()).collect()
}

impl Haystack {
    /// Lines are searched as they are shown, with spaces for tabs.
    pub(in crate::tui_explorer) fn find(&self, query: &str) -> Vec<u32> {
        let lines: Box<dyn Iterator<Item = &str>> = match self {
            Self::Ptx(code) => Box::new(code.program.ptx.lines()),
            Self::Source(digest, file) => Box::new(digest.source_lines(*file).iter().map(String::as_str)),
        };
        let matches = |text| !occurrences(&shown(text), query).is_empty();
        (1..).zip(lines).filter(|&(_, text)| matches(text)).map(|(line, _)| line).collect()
    }
}

impl Search {
    pub(super) fn forget_matches(&mut self) {
        (self.matches, self.number) = (None, self.number + 1);
    }

    /// Such as "3 of 17 lines", for the cursor's line.
    fn tally(&self, line: u32) -> String {
        match self.matches.as_ref().map(|lines| (lines.binary_search(&line), lines.len())) {
            None => "searching".to_owned(),
            Some((_, 0)) => "no match".to_owned(),
            Some((Ok(index), count)) => format!("match {} of {count}", index + 1),
            Some((Err(_), count)) => format!("{count} in all"),
        }
    }
}

impl App {
    /// The source file that has the focus, if one has.
    fn focused_file(&self) -> Option<usize> {
        self.source_place().filter(|_| self.focus == Pane::Source).map(|place| place.file)
    }

    fn line_in(&self, file: Option<usize>) -> u32 {
        file.and(self.source_place()).map_or_else(|| self.ptx_line(), |place| place.line)
    }

    fn go_to_in(&mut self, file: Option<usize>, line: u32) {
        match file {
            Some(file) => self.go_to_source(Place { file, line }),
            None => self.go_to(line),
        }
    }

    pub(in crate::tui_explorer) fn search_tally(&self) -> String {
        self.inspect.search.tally(self.line_in(self.inspect.search.file))
    }

    pub(super) fn open_search(&mut self) {
        let file = self.focused_file();
        self.focus = if file.is_some() { Pane::Source } else { Pane::Ptx };
        self.end_search();
        self.inspect.search.file = file;
        self.show(InspectOverlay::Search { origin: self.line_in(file) });
    }

    /// Returns whether there was one.
    pub(super) fn end_search(&mut self) -> bool {
        let search = &mut self.inspect.search;
        search.forget_matches();
        search.jumps_from = None;
        !std::mem::take(&mut search.query).is_empty()
    }

    pub(super) fn accept_search(&mut self, origin: u32) {
        if self.inspect.search.file.is_none() {
            self.remember(origin);
        }
        if !self.inspect.search.query.is_empty() {
            let keys = ["next_match", "previous_match"].map(|action| self.keymap.key_of(action)).join(" and ");
            self.say(Tone::Plain, format!("{}; {keys} go to the others, and Esc ends the search", self.search_tally()));
        }
    }

    pub(super) fn cancel_search(&mut self, origin: u32) {
        if self.end_search() {
            self.go_to_in(self.inspect.search.file, origin);
        }
    }

    pub(super) fn search_for(&mut self, query: &str, origin: u32) {
        self.cancel_search(origin);
        self.inspect.search.query = query.chars().filter(|&c| !is_unprintable(c)).take(LONGEST_QUERY).collect();
        self.inspect.search.jumps_from = Some(origin);
        self.request_matches();
    }

    pub(super) fn request_matches(&mut self) {
        let Search { query, file, matches, number, .. } = &self.inspect.search;
        let haystack = match file {
            _ if query.is_empty() || matches.is_some() => None,
            Some(file) => self.inspect.own_digest().map(|digest| Haystack::Source(Arc::clone(digest), *file)),
            None => self.inspect.code().cloned().map(Haystack::Ptx),
        };
        let job = |haystack| Job::Search { revision: self.revision, number: *number, haystack, query: query.clone() };
        self.jobs.extend(haystack.map(job));
    }

    pub(super) fn take_matches(&mut self, number: u64, lines: Vec<u32>) {
        let search = &mut self.inspect.search;
        if number != search.number {
            return;
        }
        let first = search.jumps_from.take().and_then(|origin| neighbour(&lines, origin.saturating_sub(1), true));
        search.matches = Some(lines);
        if let Some(line) = first {
            self.go_to_in(self.inspect.search.file, line);
        }
    }

    pub(super) fn next_match(&mut self, forwards: bool) {
        let Search { query, file, matches, .. } = &self.inspect.search;
        if query.is_empty() {
            return self
                .say(Tone::Warning, format!("nothing is searched for; {} starts", self.keymap.key_of("search")));
        }
        let (query, file) = (quoted(query), *file);
        match matches.as_ref().map(|lines| neighbour(lines, self.line_in(file), forwards)) {
            Some(Some(line)) => self.go_to_in(file, line),
            Some(None) => {}
            None => return,
        }
        self.say(Tone::Plain, format!("{query}: {}", self.search_tally()));
    }

    /// How many lines there are to go to.
    pub(in crate::tui_explorer) fn numbered_lines(&self) -> u32 {
        match self.focused_file().zip(self.inspect.digest()) {
            Some((file, digest)) => digest.source_lines(file).len() as u32,
            None => self.inspect.code().map_or(0, |code| code.last_line()),
        }
    }

    pub(super) fn go_to_number(&mut self, digits: &str) {
        let last = self.numbered_lines();
        match digits.parse().ok().filter(|line| (1..=last).contains(line)) {
            Some(line) => {
                self.remember(self.ptx_line());
                self.go_to_in(self.focused_file(), line);
            }
            None if digits.is_empty() => {}
            None => self.say(Tone::Warning, format!("there is no line {digits}; the last is {last}")),
        }
    }
}
