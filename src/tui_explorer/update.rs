//! What each event does to the app.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{Event, Overlay, Pane, Tone};
use super::keymap::{Command, Motion};
use super::shapes::ShapeBrowser;
use super::{App, Theme};
use crate::arch::SmVersion;
use crate::limits::MAX_SPEC_BYTES;
use crate::shapes::Shape;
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
            Event::Mouse(event) => self.mouse(event),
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

    fn key(&mut self, key: KeyEvent) {
        let copies =
            (key.modifiers, key.code) == (KeyModifiers::CONTROL, KeyCode::Char('c')) && self.editor.area.is_selecting();
        let command = match self.overlay {
            Some(_) => self.keymap.command_in_overlay(key.into()),
            None => self.keymap.command(key.into(), self.focus).filter(|_| !(copies && self.focus == Pane::Spec)),
        };
        match (command, self.overlay.take()) {
            (Some(Command::Quit), _) => self.has_quit = true,
            (command, Some(Overlay::Inspect(overlay))) => self.key_in_inspect_overlay(overlay, key, command),
            (command, Some(overlay)) => self.key_in_overlay(overlay, key, command),
            (Some(command), None) => self.execute(command),
            (None, None) if self.focus == Pane::Spec && key.code != KeyCode::Esc => {
                if self.editor.key(key) {
                    self.rebuild();
                }
            }
            (None, None) if key.code == KeyCode::Esc => {
                if self.focus == Pane::Spec || !self.inspect_escape() {
                    (self.focus, self.zoomed) = (Pane::Spec, false);
                }
            }
            (None, None) if key.code == KeyCode::Char('y') => {
                if let Some((what, text)) = self.inspect_copy() {
                    self.editor.area.set_yank_text(text);
                    self.say(Tone::Good, format!("{what} can now be pasted into the spec"));
                }
            }
            (None, None) => {}
        }
    }

    fn paste(&mut self, text: &str) {
        if self.inspect_overlay().is_some() {
            self.paste_in_inspect_overlay(text);
        } else if self.focus != Pane::Spec || self.overlay.is_some() {
            self.say(Tone::Warning, "text can be pasted only into the spec");
        } else if (self.editor.text().len() + text.len()) as u64 > MAX_SPEC_BYTES {
            self.say(Tone::Error, format!("not pasted: a spec can have {} MiB at most", MAX_SPEC_BYTES >> 20));
        } else if self.editor.insert(text) {
            self.rebuild();
        }
    }

    fn key_in_overlay(&mut self, mut overlay: Overlay, key: KeyEvent, command: Option<Command>) {
        let code = key.code;
        let motion = command.and_then(Command::motion);
        let by = motion.map_or(0, Motion::rows);
        let closes = matches!(code, KeyCode::Esc | KeyCode::Char('q'));
        match &mut overlay {
            Overlay::Help { .. } if closes || code == KeyCode::Enter || command == Some(Command::Help) => return,
            Overlay::Help { scroll } => {
                *scroll = (i64::from(*scroll) + by).clamp(0, super::view::overlays::help(self).len() as i64 - 1) as u16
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
            Overlay::Inspect(_) => {}
        }
        self.overlay = Some(overlay);
    }

    pub(super) fn execute(&mut self, command: Command) {
        match command {
            Command::Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            Command::Gallery => self.overlay = Some(Overlay::Gallery { selected: 0, is_start: false }),
            Command::Shapes => {
                let shape = self.operation().and_then(Shape::at);
                self.overlay = Some(Overlay::Shapes(ShapeBrowser::new(self.chip(), shape)));
            }
            Command::Quit => self.has_quit = true,
            Command::Save => self.save(),
            Command::Reload => self.reload(),
            Command::Zoom => self.zoomed = !self.zoomed,
            Command::Theme => self.theme = if self.theme == Theme::light() { Theme::dark() } else { Theme::light() },
            Command::Pane(forwards) => {
                self.focus = turn(&self.panes(), self.focus, forwards);
                self.inspect_focused();
            }
            Command::Chip(forwards) => {
                self.options.sm = Some(turn(&SmVersion::chips().collect::<Vec<_>>(), self.chip(), forwards));
                self.rebuild();
            }
            Command::Step(up) => self.step(up),
            Command::Edit(edit) => {
                if self.editor.edit(edit) {
                    self.rebuild();
                }
            }
            Command::Inspect(command) => self.execute_inspect(command),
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
