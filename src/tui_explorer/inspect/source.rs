//! The cursor in the CUDA or Python source, which is the same cursor as in the PTX.

use super::references::neighbour;
use super::{Pane, Place, nearest};
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::keymap::Motion;

impl App {
    pub(in crate::tui_explorer) fn has_source(&self) -> bool {
        self.inspect.digest().is_some_and(|digest| digest.has_source())
    }

    /// Those that there are, in the order of Tab.
    pub(in crate::tui_explorer) fn panes(&self) -> Vec<Pane> {
        Pane::ALL.into_iter().filter(|&pane| pane != Pane::Source || self.has_source()).collect()
    }

    pub(super) fn leave_missing_pane(&mut self) {
        if self.focus == Pane::Source && !self.has_source() {
            self.focus = Pane::Ptx;
        }
    }

    /// The line of source that was chosen, or that of the next instruction, or at first that of the gravest finding.
    pub(in crate::tui_explorer) fn source_place(&self) -> Option<Place> {
        let digest = self.inspect.digest()?;
        let places = &digest.report.source_map.places;
        let chosen = self.inspect.place.filter(|place| place.line as usize <= digest.source_lines(place.file).len());
        let gravest = || digest.findings.first().and_then(|it| it.place).filter(|_| self.inspect.line.is_none());
        let next = || digest.place(places[nearest(places, self.ptx_line(), |place| place.0)?].0);
        chosen.or_else(gravest).or_else(next)
    }

    /// The PTX follows to the line's gravest finding, or else to its first instruction.
    pub(super) fn go_to_source(&mut self, place: Place) {
        let target = self.inspect.own_digest().and_then(|digest| {
            let row = digest.source_row(place)?;
            row.findings.iter().find_map(|&index| digest.findings[index].line).or(row.instructions.first().copied())
        });
        if let Some(line) = target {
            self.go_to(line);
        }
        self.inspect.place = Some(place);
    }

    pub(in crate::tui_explorer) fn move_in_source(&mut self, motion: Motion) {
        let (Some(place), Some(digest)) = (self.source_place(), self.inspect.digest()) else { return };
        let last = digest.source_lines(place.file).len().max(1) as i64;
        let line = (i64::from(place.line) + motion.rows()).clamp(1, last) as u32;
        self.go_to_source(Place { line, ..place });
    }

    /// Among those that come from the cursor's line of source.
    pub(super) fn next_instruction(&mut self, forwards: bool) {
        let (Some(place), Some(digest)) = (self.source_place(), self.inspect.digest()) else { return };
        let lines = digest.source_row(place).map_or(&[][..], |row| &row.instructions);
        match neighbour(lines, self.ptx_line(), forwards) {
            Some(line) => {
                let number = lines.partition_point(|&it| it <= line);
                self.say(Tone::Plain, format!("instruction {number} of {} from this line", lines.len()));
                self.go_to(line);
            }
            None => self.say(Tone::Plain, "no instruction of this kernel comes from this line"),
        }
    }

    /// From the source to the PTX, and from any other pane to the source.
    pub(super) fn switch_to_source(&mut self) {
        let missing = self.report().and_then(|report| report.source_map.files.first());
        match (self.focus, self.source_place().filter(|_| self.has_source()), missing) {
            (Pane::Source, ..) => self.focus = Pane::Ptx,
            (_, Some(_), _) => {
                self.focus = Pane::Source;
                self.inspect_focused();
            }
            (_, None, Some(file)) => {
                self.say(Tone::Warning, format!("{} was not found; put it beside the PTX", file.name));
            }
            (_, None, None) => self.say(Tone::Warning, "this PTX names no source; nvcc does so with -lineinfo"),
        }
    }

    pub(super) fn next_source_file(&mut self) {
        let (Some(place), Some(digest)) = (self.source_place(), self.inspect.digest()) else { return };
        match digest.first_place_after(place.file) {
            Some(next) if next.file != place.file => self.go_to_source(next),
            _ => self.say(Tone::Plain, "all of this kernel comes from this file"),
        }
    }

    pub(super) fn source_status(&self) -> Option<(Tone, String)> {
        let (place, digest) = (self.source_place()?, self.inspect.digest()?);
        let row = digest.source_row(place);
        let count = counted(row.map_or(0, |row| row.instructions.len()), "instruction");
        Some(match row.and_then(|row| row.findings.first()).map(|&index| &digest.findings[index]) {
            Some(finding) => (finding.sort.tone(), format!("{}; {count}", finding.message)),
            None => (Tone::Plain, format!("{}: {count}", digest.place_name(place))),
        })
    }
}
