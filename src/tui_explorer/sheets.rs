//! The two texts that the editor can hold: the spec, and the CUDA or PTX file that it names.
//!
//! The one on the screen is in the app's own fields, so that undo, saving, recovery and the guard against changes on the
//! disk work alike for both. The other is parked.

use std::path::PathBuf;

use super::app::{Disk, Overlay, Tone};
use super::editor::Editor;
use super::panes::{News, Pane};
use super::{App, Document, external, files};

pub(crate) struct Sheet {
    document: Document,
    disk: Disk,
    editor: Editor,
    recovered: Option<PathBuf>,
}

impl App {
    pub(crate) fn edits_source(&self) -> bool {
        self.document.language.is_some()
    }

    fn sheet(&self, is_source: bool) -> Option<(&Document, &Editor)> {
        let sheets = [Some((&self.document, &self.editor)), self.parked.as_ref().map(|it| (&it.document, &it.editor))];
        sheets.into_iter().flatten().find(|(document, _)| document.language.is_some() == is_source)
    }

    pub(crate) fn spec(&self) -> (&Document, &Editor) {
        self.sheet(false).unwrap_or((&self.document, &self.editor))
    }

    /// The kernel's file, if it has been opened in the editor.
    pub(crate) fn source(&self) -> Option<(&Document, &Editor)> {
        self.sheet(true)
    }

    fn swap_sheets(&mut self) {
        if let Some(Sheet { document, disk, editor, recovered }) = &mut self.parked {
            std::mem::swap(&mut self.document, document);
            std::mem::swap(&mut self.disk, disk);
            std::mem::swap(&mut self.editor, editor);
            std::mem::swap(&mut self.recovered, recovered);
        }
    }

    /// Does `work` while the parked text is in the app's fields, if there is one.
    pub(crate) fn with_parked<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.parked.as_ref()?;
        self.swap_sheets();
        let result = work(self);
        self.swap_sheets();
        Some(result)
    }

    pub(crate) fn with_spec<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.edits_source() { self.with_parked(work).unwrap_or_default() } else { work(self) }
    }

    pub(crate) fn show_spec(&mut self) {
        if self.edits_source() {
            self.swap_sheets();
            self.tell_panes(News::SpecTouched);
        }
    }
}

/// From the source to the spec, and from anywhere else to the source, at the line that the panes show.
pub(crate) fn switch(app: &mut App) {
    if app.edits_source() && app.focus == Pane::Spec {
        return app.show_spec();
    }
    app.show_spec();
    let Some(file) = app.named_files.first().cloned() else {
        return app.say(Tone::Warning, "a template has no source to edit; a spec names a file with `cuda` or `ptx`");
    };
    let is_new = app.source().is_none_or(|(document, _)| document.path != file);
    let line = external::line_to_edit(app, &file).filter(|_| is_new || app.focus != Pane::Spec);
    if is_new {
        let document = match Document::of_source(&file) {
            Ok(document) => document,
            Err(error) => {
                let outside = app.keymap.key_of("edit");
                return app.say(
                    Tone::Error,
                    format!("{} cannot be edited here: {error}; {outside} opens it in $EDITOR", file.display()),
                );
            }
        };
        match app.with_parked(files::keep_edits).transpose() {
            Ok(kept) => kept.flatten().into_iter().for_each(|note| app.say(Tone::Warning, note)),
            Err(error) => {
                return app.say(Tone::Error, format!("the edits to the other file could not be kept: {error}"));
            }
        }
        app.overlay = app.recovery.find(&file).map(Overlay::Recover);
        app.parked = Some(Sheet { editor: Editor::new(&document.saved), document, disk: Disk::Same, recovered: None });
    }
    app.swap_sheets();
    if let Some(row) = line.map(|line| line as usize - 1) {
        let indent =
            app.editor.lines().get(row).map_or(0, |text| text.chars().take_while(|c| c.is_whitespace()).count());
        app.editor.move_to(row, indent, false);
    }
    app.focus = Pane::Spec;
    app.tell_panes(News::SpecTouched);
}
