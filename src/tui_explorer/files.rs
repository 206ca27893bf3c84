//! Opening, following, saving and recovering the spec, so that no edit is ever lost.

use crate::tui_explorer::panes::Pane;
use std::path::Path;

use super::app::{Disk, Overlay, Tone};
use super::editor::Editor;
use super::worker::Job;
use super::{App, Document, program, sheets};
use crate::limits::MAX_SPEC_BYTES;

use crate::spec::{Options, read_file};
use crate::text::decode;

pub(crate) fn open(app: &mut App, document: Document) {
    app.editor = Editor::new(&document.saved);
    // An introduction in comments is to be read first.
    if document.saved.lines().nth(1).is_none_or(|second| second.trim() != "#") {
        app.editor.go_to_knob(false);
    }
    app.overlay = app.recovery.find(&document.path).map(Overlay::Recover);
    (app.document, app.disk, app.recovered, app.named_files) = (document, Disk::Same, None, Vec::new());
    (app.problems, app.focus) = (Vec::new(), Pane::Spec);
    (app.inspect, app.panes, app.parked, app.debugger) = Default::default();
    program::forget(app);
    app.rebuild();
    // Edits to the source are offered too.
    if app.overlay.is_none() && app.named_files.first().is_some_and(|file| app.recovery.find(file).is_some()) {
        sheets::switch(app);
    }
}

/// Opens another document, unless that would lose edits.
pub(crate) fn switch_to(app: &mut App, document: Document) -> Result<(), String> {
    let kept =
        [Some(keep_edits(app)), app.with_parked(keep_edits)].into_iter().flatten().collect::<Result<Vec<_>, _>>();
    let kept = kept.map_err(|error| format!("your edits could not be kept ({error}); save them first"))?;
    kept.into_iter().flatten().for_each(|note| app.say(Tone::Warning, note));
    // These were chosen for the kernel before, and a lesson's figures hold only for its own.
    app.options = Options::default();
    open(app, document);
    Ok(())
}

pub(crate) fn follow_disk(app: &mut App) {
    let revision = app.revision;
    follow_document(app);
    app.with_parked(follow_document);
    app.program_run.files_changed();
    if app.revision == revision && !app.kernel_files().is_empty() {
        app.rebuild();
    }
    app.jobs.extend(app.triton.as_ref().map(|listing| Job::Triton(listing.folders[0].clone())));
}

fn follow_document(app: &mut App) {
    match app.document.reread() {
        _ if app.document.is_draft => {}
        Ok(document) if document.saved == app.document.saved => (app.document, app.disk) = (document, Disk::Same),
        Ok(document) if !app.is_modified() || document.saved == app.editor.text() => adopt(app, document),
        Ok(_) => app.disk = Disk::Changed { warned: false },
        Err(error) => app.disk = Disk::Unreadable(error.to_string()),
    }
}

fn adopt(app: &mut App, document: Document) {
    if document.saved != app.editor.text() {
        app.panes.spec.menu = None;
        app.editor.replace(&document.saved);
    }
    (app.document, app.disk) = (document, Disk::Same);
    app.rebuild();
}

pub(crate) fn reload(app: &mut App) {
    let source = if app.document.is_draft { Ok(app.document.clone()) } else { app.document.reread() };
    match source {
        Ok(document) => {
            adopt(app, document);
            app.say(
                Tone::Plain,
                format!("reloaded; {} in the editor brings your edits back", app.keymap.key_of("undo")),
            );
        }
        Err(error) => app.say(Tone::Error, format!("cannot read {}: {error}", app.document.name())),
    }
}

pub(crate) fn save(app: &mut App) {
    let (text, name) = (app.editor.text(), app.document.name());
    let on_disk = app.document.reread().ok().filter(|_| !app.document.is_draft);
    if on_disk.is_some_and(|now| now.saved != app.document.saved && now.saved != text)
        && app.disk != (Disk::Changed { warned: true })
    {
        app.disk = Disk::Changed { warned: true };
        let [save, reload] = ["save", "reload"].map(|action| app.keymap.key_of(action));
        return app
            .say(Tone::Warning, format!("{name} changed on disk: {save} again overwrites it, {reload} takes it"));
    }
    match app.document.save(&text) {
        Ok(()) => note_saved(app),
        Err(error) => {
            let save_as = app.keymap.key_of("save_as");
            app.say(Tone::Error, format!("{name} was not saved: {error}; {save_as} saves it elsewhere"));
        }
    }
}

pub(crate) fn note_saved(app: &mut App) {
    app.disk = Disk::Same;
    app.say(Tone::Good, format!("saved {}", app.document.path.display()));
    app.recovered.take().into_iter().for_each(|file| discard(app, &file));
}

pub(crate) fn recover(app: &mut App, file: &Path) {
    match read_file(file, 2 * MAX_SPEC_BYTES) {
        Ok(bytes) => {
            app.editor.replace(&decode(&bytes).0);
            app.recovered = Some(file.to_owned());
            app.say(Tone::Good, format!("your edits are back; {} saves them", app.keymap.key_of("save")));
            app.rebuild();
        }
        Err(error) => app.say(Tone::Error, format!("cannot read {}: {error}", file.display())),
    }
}

pub(crate) fn discard(app: &mut App, file: &Path) {
    if let Err(error) = std::fs::remove_file(file) {
        app.say(Tone::Warning, format!("cannot remove {}: {error}", file.display()));
    }
}

/// Writes unsaved edits to a recovery file, and says where. Of a deleted file, the editor has the last copy.
pub(super) fn keep_edits(app: &mut App) -> std::io::Result<Option<String>> {
    if !app.is_modified() && (app.document.is_draft || app.document.path.exists()) {
        return Ok(None);
    }
    let file = app.recovery.keep(&app.document.path, &app.editor.text())?;
    app.recovered.take().into_iter().for_each(|earlier| discard(app, &earlier));
    Ok(Some(format!("unsaved edits are kept in {}", crate::text::printable(&file.to_string_lossy()))))
}

/// What to print once the terminal is restored. If the edits cannot be written anywhere, that is the edits.
pub(crate) fn farewell(app: &mut App) -> Option<String> {
    let notes: Vec<_> =
        [farewell_to_document(app), app.with_parked(farewell_to_document).flatten()].into_iter().flatten().collect();
    notes.first().map(|_| notes.join("\n"))
}

fn farewell_to_document(app: &mut App) -> Option<String> {
    keep_edits(app).unwrap_or_else(|error| {
        let lines: Vec<_> = app.editor.lines().iter().map(|line| crate::text::printable(line)).collect();
        Some(format!("unsaved edits could not be kept ({error}), so here they are:\n{}", lines.join("\n")))
    })
}
