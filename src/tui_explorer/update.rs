//! What each event does to the app.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{Event, Output, Overlay, Pane, Tone};
use super::highlight::Listing;
use super::keymap::{self, Command, Motion};
use super::shapes::ShapeBrowser;
use super::tuning::PassPanel;
use super::worker::{Job, Progress};
use super::{App, Theme};
use crate::arch::SmVersion;
use crate::error::Diagnostic;
use crate::limits::MAX_SPEC_BYTES;
use crate::shapes::Shape;
use crate::spec::Problem;
use crate::spec::samples::SAMPLES;

/// The neighbour of `current` in a ring.
fn turn<T: Copy + PartialEq>(ring: &[T], current: T, forwards: bool) -> T {
    let position = ring.iter().position(|&item| item == current).unwrap_or(0);
    ring[(position + if forwards { 1 } else { ring.len() - 1 }) % ring.len()]
}

impl App {
    pub(super) fn update(&mut self, event: Event) {
        match event {
            Event::Key(key) => {
                self.message = None;
                self.key(key);
            }
            Event::Paste(text) => self.paste(&text),
            Event::FilesChanged => self.follow_disk(),
            Event::Progress(revision, progress) if revision == self.revision => self.take(progress),
            Event::Terminate => self.has_quit = true,
            Event::Progress(..) | Event::Redraw => {}
        }
        self.knob = self.editor.knob();
        let mistakes: Vec<_> = self.problems.iter().map(|problem| problem.diagnostic.span).collect();
        self.editor.decorate(&self.theme, self.focus == Pane::Spec && self.overlay.is_none(), &mistakes);
    }

    pub(super) fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.message = Some((tone, text.into()));
    }

    /// Asks for the kernel of the text and the options as they are now.
    pub(super) fn rebuild(&mut self) {
        self.revision += 1;
        let input = self.input();
        self.named_file = input.named_file().or(self.named_file.take());
        self.jobs = vec![Job::Build {
            revision: self.revision,
            input,
            options: self.options.clone(),
            uses_ptxas: self.uses_ptxas,
        }];
        if self.overlay == Some(Overlay::Sweep) {
            self.restart_sweep();
        }
    }

    fn take(&mut self, progress: Progress) {
        match (progress, &mut self.output) {
            (Progress::Loaded(program), _) => {
                let before = self.output.take();
                // The latest wish counts: editing `sm` in the spec ends what F2 or --sm chose.
                let sm_was_edited = before.as_ref().is_some_and(|before| before.program.spec_sm != program.spec_sm);
                let (listing, report) = (Listing::new(&program.ptx), before.and_then(|before| before.report));
                self.line = self.line.map(|line| line.min(listing.len()).max(1));
                let follows_spec = sm_was_edited && program.spec_sm.is_some() && self.options.sm.take().is_some();
                self.output = Some(Output { program, listing, report, values: None, diff: None, sass: None });
                self.problems.clear();
                if follows_spec {
                    self.rebuild();
                } else if matches!(self.overlay, Some(Overlay::Sass { .. })) {
                    self.open_sass();
                }
            }
            (Progress::Refused(problems), _) => self.problems = problems,
            (Progress::Failed(message), _) => {
                let problem = Diagnostic::error(format!("this is a fault in oxiptx, not in your file: {message}"));
                self.problems = Problem::all(&self.document.path, "", vec![problem]);
            }
            (Progress::Reported(report), Some(output)) => {
                output.report = Some(report);
                self.request_values();
            }
            (Progress::Values(values), Some(output)) => output.values = Some(values),
            (Progress::Diff(lines), Some(output)) => output.diff = Some(lines),
            (Progress::Sass(sass), Some(output)) => output.sass = Some(sass),
            (Progress::Swept(number, row), _) => self.sweep.add(number, *row),
            (_, None) => {}
        }
    }

    fn key(&mut self, key: KeyEvent) {
        let copies =
            (key.modifiers, key.code) == (KeyModifiers::CONTROL, KeyCode::Char('c')) && self.editor.area.is_selecting();
        let pane = if self.overlay.is_some() { Pane::Ptx } else { self.focus };
        match (keymap::command(key, pane).filter(|_| !(copies && pane == Pane::Spec)), self.overlay.take()) {
            (Some(Command::Quit), _) => self.has_quit = true,
            (command, Some(overlay)) => self.key_in_overlay(overlay, key, command),
            (Some(command), None) => self.execute(command),
            (None, None) if self.focus == Pane::Spec && key.code != KeyCode::Esc => {
                if self.editor.key(key) {
                    self.rebuild();
                }
            }
            (None, None) if key.code == KeyCode::Esc => (self.focus, self.zoomed) = (Pane::Spec, false),
            (None, None) if key.code == KeyCode::Char('?') => self.execute(Command::Help),
            (None, None) => {}
        }
    }

    fn paste(&mut self, text: &str) {
        if self.focus != Pane::Spec || self.overlay.is_some() {
            self.say(Tone::Warning, "text can be pasted only into the spec");
        } else if (self.editor.text().len() + text.len()) as u64 > MAX_SPEC_BYTES {
            self.say(Tone::Error, format!("not pasted: a spec can have {} MiB at most", MAX_SPEC_BYTES >> 20));
        } else if self.editor.insert(text) {
            self.rebuild();
        }
    }

    fn key_in_overlay(&mut self, mut overlay: Overlay, key: KeyEvent, command: Option<Command>) {
        let code = key.code;
        let motion = if let Some(Command::Move(motion)) = command { Some(motion) } else { None };
        let by = motion.map_or(0, Motion::rows);
        let closes = matches!(code, KeyCode::Esc | KeyCode::Char('q'));
        match &mut overlay {
            Overlay::Help { .. } | Overlay::Text { .. }
                if closes || matches!(command, Some(Command::Help | Command::Open)) =>
            {
                return;
            }
            Overlay::Help { scroll } => {
                *scroll = (i64::from(*scroll) + by).clamp(0, super::view::HELP_LINES as i64 - 1) as u16
            }
            Overlay::Text { scroll, text, .. } => {
                *scroll = (i64::from(*scroll) + by).clamp(0, text.lines().count() as i64) as u16
            }
            Overlay::Gallery { selected, .. } if code == KeyCode::Enter => return self.open_sample(*selected),
            Overlay::Gallery { is_start, .. } if closes => {
                self.has_quit = *is_start;
                return;
            }
            Overlay::Gallery { selected, .. } => {
                *selected = (*selected as i64 + by).clamp(0, SAMPLES.len() as i64 - 1) as usize
            }
            Overlay::Recover(file) if code == KeyCode::Enter => return self.recover(file),
            Overlay::Recover(file) if code == KeyCode::Delete => return self.discard(file),
            Overlay::Recover(_) if closes => return,
            Overlay::Recover(_) => {}
            Overlay::Shapes(_) if code == KeyCode::Esc || command == Some(Command::Shapes) => return,
            Overlay::Shapes(browser) => match command {
                Some(chip @ Command::Chip(_)) => {
                    self.execute(chip);
                    browser.change_chip(self.chip());
                }
                _ => browser.key(key),
            },
            Overlay::Passes(_) | Overlay::Sweep | Overlay::Sass { .. } if matches!(command, Some(Command::Chip(_))) => {
                self.overlay = Some(overlay);
                return command.into_iter().for_each(|chip| self.execute(chip));
            }
            Overlay::Passes(_) if closes || command == Some(Command::Passes) => return,
            Overlay::Passes(panel) => self.key_in_passes(panel, code, motion),
            Overlay::Sweep => {
                if closes || command == Some(Command::Sweep) || !self.key_in_sweep(code, motion) {
                    return self.jobs.push(Job::ClosePanel);
                }
            }
            Overlay::Sass { .. } if closes || command == Some(Command::Sass) => return self.jobs.push(Job::ClosePanel),
            Overlay::Sass { selected } if code == KeyCode::Enter => return self.leave_sass(*selected),
            Overlay::Sass { selected } => *selected = self.sass_row(*selected, by),
        }
        self.overlay = Some(overlay);
    }

    fn execute(&mut self, command: Command) {
        match command {
            Command::Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            Command::Gallery => self.overlay = Some(Overlay::Gallery { selected: 0, is_start: false }),
            Command::Shapes => {
                let shape = self.operation().and_then(Shape::at);
                self.overlay = Some(Overlay::Shapes(ShapeBrowser::new(self.chip(), shape)));
            }
            Command::Passes => self.overlay = Some(Overlay::Passes(PassPanel::default())),
            Command::Sweep => self.open_sweep(),
            Command::Sass => self.open_sass(),
            Command::FixBanks => self.fix_banks(),
            Command::Quit => self.has_quit = true,
            Command::Save => self.save(),
            Command::Reload => self.reload(),
            Command::Zoom => self.zoomed = !self.zoomed,
            Command::Theme => self.theme = if self.theme == Theme::light() { Theme::dark() } else { Theme::light() },
            Command::Pane(forwards) => {
                self.focus = turn(&Pane::ALL, self.focus, forwards);
                self.request_values();
            }
            Command::Chip(forwards) => {
                self.options.sm = Some(turn(&SmVersion::chips().collect::<Vec<_>>(), self.chip(), forwards));
                self.rebuild();
            }
            Command::Step(up) => self.step(up),
            Command::Move(motion) => self.navigate(motion),
            Command::Open => self.activate(),
            Command::Warp(forwards) => self.change_warp(forwards),
            Command::Iteration(forwards) => self.change_iteration(forwards),
        }
    }

    fn step(&mut self, up: bool) {
        let Some(knob) = self.editor.knob() else {
            return self
                .say(Tone::Warning, "to step a value, put the cursor on a parameter's line in a spec that parses");
        };
        let Some(next) = knob.step(up) else {
            return self.say(
                Tone::Warning,
                format!("{} steps no further; it takes {}", knob.param.name, knob.param.allowed()),
            );
        };
        self.editor.overwrite(knob.span, &next);
        self.options.forget(knob.param.name);
        self.rebuild();
    }
}
