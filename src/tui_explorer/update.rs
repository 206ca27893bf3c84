//! What each event does to the app.

use crate::tui_explorer::inspect::{InspectOverlay, baseline, lists, overlay, results, search};
use crate::tui_explorer::panes::spec::editing;
use crate::tui_explorer::panes::{News, Pane, ptx};
use crate::tui_explorer::tuning::PassPanel;
use crate::tui_explorer::worker::Job;
use crate::tui_explorer::{
    debugger, files, gallery, mouse, palette, program, prompt, sass, shapes, start, triton, tuning,
};
use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{Event, Overlay, Request, Tone};
use super::config::plain_name;
use super::key::Key;
use super::keymap::{Command, Motion};
use super::palette::Palette;
use super::prompt::Purpose;
use super::shapes::ShapeBrowser;
use super::worker::Progress;
use super::{App, Theme, view};
use crate::arch::SmVersion;

/// The neighbour of `current` in a ring.
fn turn<T: Copy + PartialEq>(ring: &[T], current: T, forwards: bool) -> T {
    let position = ring.iter().position(|&item| item == current).unwrap_or(0);
    ring[(position + if forwards { 1 } else { ring.len() - 1 }) % ring.len()]
}

impl App {
    pub(crate) fn update(&mut self, event: Event) {
        let before = (self.revision, self.editor.position());
        let is_stale = matches!(event, Event::Redraw);
        match event {
            Event::Key(key) => {
                (self.message, self.panes.spec.is_pointing) = (None, false);
                self.key(key);
            }
            Event::Mouse(event) => mouse::handle(self, event),
            Event::Paste(text) => self.paste(&text),
            Event::FilesChanged => files::follow_disk(self),
            Event::NotWatching(why) => {
                let reload = self.keymap.key_of("reload");
                self.say(Tone::Warning, format!("changes on disk are not followed: {why}; {reload} reads them"));
            }
            Event::Progress(revision, progress) if revision == self.revision => {
                match progress {
                    Progress::Loaded { .. } => self.loaded = revision,
                    Progress::Reported { .. } => self.reported = revision,
                    _ => {}
                }
                results::take(self, progress);
                start::apply(self);
                debugger::renew(self);
            }
            Event::Ran(number, journal) => program::take(self, number, *journal),
            Event::Triton(listing) => triton::take(self, listing),
            Event::Terminate => self.has_quit = true,
            Event::Progress(..) | Event::Redraw => {}
        }
        if is_stale || before != (self.revision, self.editor.position()) {
            self.tell_panes(News::SpecTouched);
        }
    }

    pub(crate) fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.message = Some((tone, text.into()));
    }

    pub(crate) fn key(&mut self, event: KeyEvent) {
        let key = Key::from(event);
        // Esc with a Ctrl key right behind it, as over a slow link, arrives as that key with Alt.
        let is_two_keys = key.modifiers == KeyModifiers::CONTROL | KeyModifiers::ALT && key.code.as_char().is_some();
        if is_two_keys && self.keymap.bound_to(key).next().is_none() {
            self.key(KeyCode::Esc.into());
            return self.key(KeyEvent::new(key.code, KeyModifiers::CONTROL));
        }
        let command = match self.overlay {
            Some(_) => self.keymap.command_in_overlay(key),
            None => self.keymap.command(key, self.focus),
        };
        // By default one key copies a selection and, without one, quits.
        let copies_nothing = command == Some(Command::CopySelection) && self.editor.selection().is_none();
        self.key_as(event, if copies_nothing { self.keymap.command_in_overlay(key).or(command) } else { command });
    }

    /// A key, and the command that it stands for.
    pub(crate) fn key_as(&mut self, event: KeyEvent, command: Option<Command>) {
        let (key, had_menu) = (Key::from(event), self.panes.spec.menu.is_some());
        if self.panes.spec.menu.take().is_some_and(|menu| editing::key_in_menu(self, menu, key)) {
            return;
        }
        match (command, self.overlay.take()) {
            (Some(Command::Quit), _) => self.has_quit = true,
            (Some(command @ (Command::Theme | Command::Mouse)), overlay) => {
                self.overlay = overlay;
                self.execute(command);
            }
            (_, Some(overlay)) => self.key_in_overlay(overlay, event, command),
            (Some(command), None) => self.execute(command),
            (None, None) if self.focus == Pane::Spec => {
                self.zoomed &= key.code != KeyCode::Esc || self.editor.selection().is_some();
                editing::key(self, key, had_menu);
            }
            (None, None)
                if key.code == KeyCode::Esc && !search::end(self) && !(self.focus.component().escape)(self) =>
            {
                (self.focus, self.zoomed) = (Pane::Spec, false);
            }
            (None, None) => {}
        }
    }

    fn paste(&mut self, text: &str) {
        (self.panes.spec.menu, self.message) = (None, None);
        match &mut self.overlay {
            Some(Overlay::Inspect(_)) => overlay::paste(self, text),
            Some(Overlay::Palette(palette)) => palette.paste(text),
            Some(Overlay::Prompt(prompt)) => {
                prompt.name.insert(text);
                (prompt.objection, prompt.may_overwrite) = (None, false);
            }
            Some(Overlay::Debugger) => self.debugger.prompt.iter_mut().for_each(|field| field.insert(text)),
            Some(Overlay::Shapes(browser)) => {
                let typed = text.trim().chars().take(100).take_while(|c| !c.is_control());
                typed.filter(|c| !"[]".contains(*c)).for_each(|c| browser.key(KeyCode::Char(c).into()));
            }
            None if self.focus == Pane::Spec => editing::paste(self, text),
            _ => self.say(Tone::Warning, "nothing here takes text; Esc goes back to the spec"),
        }
    }

    fn key_in_overlay(&mut self, overlay: Overlay, key: KeyEvent, command: Option<Command>) {
        let by = command.and_then(Command::motion).map_or(0, Motion::rows);
        let moved = |position: usize, last: usize| (position as i64 + by).clamp(0, last as i64) as usize;
        let (closes, enters) = (matches!(key.code, KeyCode::Esc | KeyCode::Char('q')), key.code == KeyCode::Enter);
        self.overlay = Some(match (overlay, command) {
            (Overlay::Inspect(overlay), _) => return overlay::key(self, overlay, key, command),
            (Overlay::Palette(palette), _) => return palette::key(self, palette, key.into(), command),
            (Overlay::Prompt(prompt), _) => return prompt::key(self, prompt, key.into()),
            (Overlay::Help { .. }, Some(Command::Help)) | (Overlay::Shapes(_), Some(Command::Shapes)) => return,
            (
                Overlay::Help { .. } | Overlay::Gallery { .. },
                Some(command @ (Command::Help | Command::Palette | Command::File(Purpose::Open))),
            ) => {
                return self.execute(command);
            }
            (Overlay::Help { .. } | Overlay::Terms { .. }, _) if closes || enters => return,
            (Overlay::Terms { .. }, _) if self.keymap.command(key.into(), Pane::Ptx) == Some(Command::Terms) => return,
            (Overlay::Terms { .. }, Some(command @ (Command::Help | Command::Palette))) => {
                return self.execute(command);
            }
            (Overlay::Terms { scroll }, _) => {
                Overlay::Terms { scroll: moved(scroll, view::overlays::hidden_terms(self)) }
            }
            (Overlay::Help { scroll }, _) => Overlay::Help { scroll: moved(scroll, view::overlays::hidden_help(self)) },
            (Overlay::Notice { behind, .. }, _) if closes || enters => return self.overlay = behind.map(|it| *it),
            (Overlay::Gallery { selected, is_start }, _) if enters => {
                return gallery::open(self, selected, is_start);
            }
            (Overlay::Gallery { is_start, .. }, _) if closes => return self.has_quit = is_start,
            (Overlay::Gallery { selected, is_start }, _) => {
                Overlay::Gallery { selected: moved(selected, self.gallery.len() - 1), is_start }
            }
            (Overlay::Recover(file), _) if enters => return files::recover(self, &file),
            (Overlay::Recover(file), _) if key.code == KeyCode::Delete => return files::discard(self, &file),
            (Overlay::Recover(_), _) if key.code == KeyCode::Esc => return,
            (overlay @ (Overlay::Shapes(_) | Overlay::Debugger), Some(command)) if command.works_over_pictures() => {
                self.overlay = Some(overlay);
                self.execute(command);
                let chip = self.chip();
                if let Some(Overlay::Shapes(browser)) = &mut self.overlay {
                    browser.change_chip(chip);
                }
                return;
            }
            (Overlay::Shapes(browser), _) => return shapes::key(self, browser, key),
            (Overlay::Debugger, _) => return debugger::key(self, key.into()),
            (Overlay::Notice { text, scroll, behind }, _) => {
                Overlay::Notice { scroll: moved(scroll, view::overlays::hidden_notice(self, &text)), text, behind }
            }
            // The offer does not stand in the way: any other key leaves it for later, and does its own work.
            (Overlay::Recover(_), _) => return self.key(key),
        });
    }

    pub(crate) fn tell_panes(&mut self, news: News) {
        Pane::ALL.into_iter().for_each(|pane| (pane.component().notice)(self, news));
    }

    pub(crate) fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        self.leave_missing_pane();
        self.tell_panes(News::FocusMoved);
    }

    pub(crate) fn leave_missing_pane(&mut self) {
        if !(self.focus.component().is_present)(self) {
            self.focus = Pane::Ptx;
        }
    }

    pub(crate) fn show(&mut self, overlay: InspectOverlay) {
        self.overlay = Some(Overlay::Inspect(overlay));
    }

    /// Asks for the kernel of the text and the options as they are now.
    pub(crate) fn rebuild(&mut self) {
        self.revision += 1;
        if let Some(files) = self.input().named_files(&self.options) {
            self.named_files = files;
        }
        self.inspect.is_building = true;
        self.jobs.retain(|job| matches!(job, Job::Dispose(_) | Job::Program(_) | Job::Triton(_)));
        baseline::request_target(self);
        self.jobs.push(Job::Build(self.revision, self.build(self.options.clone())));
        if self.inspect_overlay() == Some(&InspectOverlay::Sweep) {
            tuning::restart_sweep(self);
        }
    }

    pub(crate) fn copy(&mut self, what: String, text: String) {
        self.copied = Some(text.clone());
        self.requests.push(Request::Copy { what, text });
    }

    pub(crate) fn copy_from_pane(&mut self) {
        match (self.focus.component().copy)(self) {
            Some((what, text)) => self.copy(what, text),
            None => self.say(Tone::Warning, "there is nothing to copy here yet"),
        }
    }

    pub(crate) fn execute(&mut self, command: Command) {
        self.leave_missing_pane();
        match command {
            Command::Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            Command::Terms => self.overlay = Some(Overlay::Terms { scroll: 0 }),
            Command::Palette => self.overlay = Some(Overlay::Palette(Palette::default())),
            Command::Gallery => {
                self.overlay =
                    Some(Overlay::Gallery { selected: self.place_in_gallery().unwrap_or(0), is_start: false });
            }
            Command::Shapes => {
                let shape = self.inspect.code().and_then(|code| code.shape(self.ptx_line()));
                self.overlay = Some(Overlay::Shapes(ShapeBrowser::new(self.chip(), shape)));
            }
            Command::Quit => self.has_quit = true,
            Command::Save => files::save(self),
            Command::Reload => files::reload(self),
            Command::File(purpose) => prompt::ask_for_file(self, purpose),
            Command::EditOutside(what) => self.requests.push(Request::Edit(what)),
            Command::Zoom => self.zoomed = !self.zoomed,
            Command::Theme => self.next_theme(),
            Command::Mouse => {
                self.uses_mouse = !self.uses_mouse;
                self.say(
                    Tone::Plain,
                    if self.uses_mouse { "the mouse is on" } else { "the mouse is off: it selects text as usual" },
                );
            }
            Command::Pane(forwards) => self.focus_on(turn(&self.present_panes(), self.focus, forwards)),
            Command::Chip(forwards) => {
                self.try_chip(turn(&SmVersion::chips().collect::<Vec<_>>(), self.chip(), forwards))
            }

            Command::Copy | Command::CopySelection => self.copy_from_pane(),
            Command::CopyAll(export) => prompt::copy_all(self, export),
            Command::Step(up) => self.with_spec(|app| editing::step(app, up)),
            Command::Change(forwards) => baseline::next_change(self, forwards),
            Command::Move(motion) => (self.focus.component().navigate)(self, motion),
            Command::List(list) => lists::open(self, list),
            Command::Explain => ptx::explain(self),
            Command::Pin => baseline::toggle_pin(self),
            Command::Compare => baseline::open_comparison(self),
            Command::Passes => self.show(InspectOverlay::Passes(PassPanel::default())),
            Command::Sweep => tuning::open_sweep(self),
            Command::Sass => sass::open(self),
            Command::Act(action) => action.0(self),
        }
    }

    pub(crate) fn try_chip(&mut self, chip: SmVersion) {
        self.options.sm = Some(chip);
        self.rebuild();
    }

    /// A theme whose file is wrong is reported and, at the next press, passed.
    fn next_theme(&mut self) {
        let names = Theme::names(self.config_folder.as_deref());
        let current = names.iter().position(|name| plain_name(name) == plain_name(&self.theme_name));
        self.theme_name.clone_from(&names[current.map_or(0, |position| (position + 1) % names.len())]);
        match Theme::named(&self.theme_name, self.config_folder.as_deref(), Path::new("")) {
            Ok(theme) => {
                self.theme = theme;
                self.say(Tone::Plain, format!("theme = \"{}\"", self.theme_name));
            }
            Err(problem) => self.say(Tone::Error, problem.summary()),
        }
    }
}
