//! Searching the PTX or the source, and going to a line by its number.

use crate::tui_explorer::panes::{Pane, source};
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::references::neighbour;
use super::{Code, Digest, InspectOverlay, Place};
use crate::text::{is_unprintable, quoted};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::highlight::shown;
use crate::tui_explorer::worker::Job;

const LONGEST_QUERY: usize = 200;

#[derive(Default)]
pub(crate) struct Search {
    pub(crate) query: String,
    /// The source file that is searched, unless the PTX is.
    pub(crate) file: Option<usize>,
    /// The lines that match, once the worker has found them.
    matches: Option<Vec<u32>>,
    /// Counts the searches, so that the lines of an earlier one are dropped.
    number: u64,
    /// The cursor is to go to the first match from this line on.
    jumps_from: Option<u32>,
}

pub(crate) enum Haystack {
    Ptx(Arc<Code>),
    Source(Arc<Digest>, usize),
}

/// The bytes of `text` that match. Letter case counts only if the query has a capital.
pub(crate) fn occurrences(text: &str, query: &str) -> Vec<Range<usize>> {
    let is_exact = query.contains(|c: char| c.is_ascii_uppercase());
    let text: Cow<str> = if is_exact { text.into() } else { text.to_ascii_lowercase().into() };
    text.match_indices(query).take_while(|_| !query.is_empty()).map(|(at, found)| at..at + found.len()).collect()
}

impl Haystack {
    /// Lines are searched as they are shown, with spaces for tabs.
    pub(crate) fn find(&self, query: &str) -> Vec<u32> {
        let lines: Box<dyn Iterator<Item = &str>> = match self {
            Self::Ptx(code) => Box::new(code.program.ptx.lines()),
            Self::Source(digest, file) => Box::new(digest.source_lines(*file).iter().map(String::as_str)),
        };
        let matches = |text| !occurrences(&shown(text), query).is_empty();
        (1..).zip(lines).filter(|&(_, text)| matches(text)).map(|(line, _)| line).collect()
    }
}

impl Search {
    pub(crate) fn forget_matches(&mut self) {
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

/// The source file that has the focus, if one has.
fn focused_file(app: &App) -> Option<usize> {
    source::cursor(app).filter(|_| app.focus == Pane::Source).map(|place| place.file)
}

fn line_in(app: &App, file: Option<usize>) -> u32 {
    file.and(source::cursor(app)).map_or_else(|| app.ptx_line(), |place| place.line)
}

fn go_to_in(app: &mut App, file: Option<usize>, line: u32) {
    match file {
        Some(file) => source::go_to(app, Place { file, line }),
        None => app.go_to(line),
    }
}

pub(crate) fn tally(app: &App) -> String {
    app.inspect.search.tally(line_in(app, app.inspect.search.file))
}

pub(crate) fn open(app: &mut App) {
    let file = focused_file(app);
    app.focus = if file.is_some() { Pane::Source } else { Pane::Ptx };
    end(app);
    app.inspect.search.file = file;
    app.show(InspectOverlay::Search { origin: line_in(app, file) });
}

/// Returns whether there was one.
pub(crate) fn end(app: &mut App) -> bool {
    let search = &mut app.inspect.search;
    search.forget_matches();
    search.jumps_from = None;
    !std::mem::take(&mut search.query).is_empty()
}

pub(crate) fn accept(app: &mut App, origin: u32) {
    if app.inspect.search.file.is_none() {
        app.remember(origin);
    }
    if !app.inspect.search.query.is_empty() {
        let keys = ["next_match", "previous_match"].map(|action| app.keymap.key_of(action)).join(" and ");
        app.say(Tone::Plain, format!("{}; {keys} go to the others, and Esc ends the search", tally(app)));
    }
}

pub(crate) fn cancel(app: &mut App, origin: u32) {
    if end(app) {
        go_to_in(app, app.inspect.search.file, origin);
    }
}

pub(crate) fn search_for(app: &mut App, query: &str, origin: u32) {
    cancel(app, origin);
    app.inspect.search.query = query.chars().filter(|&c| !is_unprintable(c)).take(LONGEST_QUERY).collect();
    app.inspect.search.jumps_from = Some(origin);
    request_matches(app);
}

pub(crate) fn request_matches(app: &mut App) {
    let Search { query, file, matches, number, .. } = &app.inspect.search;
    let haystack = match file {
        _ if query.is_empty() || matches.is_some() => None,
        Some(file) => app.inspect.own_digest().map(|digest| Haystack::Source(Arc::clone(digest), *file)),
        None => app.inspect.code().cloned().map(Haystack::Ptx),
    };
    let job = |haystack| Job::Search { revision: app.revision, number: *number, haystack, query: query.clone() };
    app.jobs.extend(haystack.map(job));
}

pub(crate) fn take_matches(app: &mut App, number: u64, lines: Vec<u32>) {
    let search = &mut app.inspect.search;
    if number != search.number {
        return;
    }
    let first = search.jumps_from.take().and_then(|origin| neighbour(&lines, origin.saturating_sub(1), true));
    search.matches = Some(lines);
    if let Some(line) = first {
        go_to_in(app, app.inspect.search.file, line);
    }
}

pub(crate) fn next_match(app: &mut App, forwards: bool) {
    let Search { query, file, matches, .. } = &app.inspect.search;
    if query.is_empty() {
        return app.say(Tone::Warning, format!("nothing is searched for; {} starts", app.keymap.key_of("search")));
    }
    let (query, file) = (quoted(query), *file);
    match matches.as_ref().map(|lines| neighbour(lines, line_in(app, file), forwards)) {
        Some(Some(line)) => go_to_in(app, file, line),
        Some(None) => {}
        None => return,
    }
    app.say(Tone::Plain, format!("{query}: {}", tally(app)));
}

/// How many lines there are to go to.
pub(crate) fn numbered_lines(app: &App) -> u32 {
    match focused_file(app).zip(app.inspect.digest()) {
        Some((file, digest)) => digest.source_lines(file).len() as u32,
        None => app.inspect.code().map_or(0, |code| code.last_line()),
    }
}

pub(crate) fn go_to_number(app: &mut App, digits: &str) {
    let last = numbered_lines(app);
    match digits.parse().ok().filter(|line| (1..=last).contains(line)) {
        Some(line) => {
            app.remember(app.ptx_line());
            go_to_in(app, focused_file(app), line);
        }
        None if digits.is_empty() => {}
        None => app.say(Tone::Warning, format!("there is no line {digits}; the last is {last}")),
    }
}
