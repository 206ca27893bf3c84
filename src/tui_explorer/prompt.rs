//! Asking for a file's name: to export the PTX or the reports, to save the spec elsewhere, or to open another.

use crate::tui_explorer::files;
use std::io;
use std::path::{Path, PathBuf};

use crossterm::event::KeyCode;

use super::app::{Overlay, Tone};
use super::field::Field;
use super::key::Key;
use super::{App, Document, document};
use crate::files::is_same_file;
use crate::spec::Input;
use crate::text::json_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Export {
    Ptx,
    Report,
    Json,
}

impl Export {
    pub(crate) fn name(self) -> &'static str {
        ["the PTX", "the reports", "the reports as JSON"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Export(Export),
    SaveAs,
    Open,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Prompt {
    pub(crate) purpose: Purpose,
    pub(crate) name: Field,
    /// Why the last Enter did nothing.
    pub(crate) objection: Option<String>,
    /// The user has been told that the file exists.
    pub(crate) may_overwrite: bool,
}

fn expanded(name: &str) -> PathBuf {
    let at_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    at_home.unwrap_or_else(|| name.into())
}

/// Never what was made from earlier text.
fn exported(app: &App, export: Export) -> Result<String, String> {
    let program = app.program().filter(|_| app.loaded == app.revision);
    let report = app.report().filter(|_| app.reported == app.revision);
    match (export, program, report) {
        _ if !app.problems.is_empty() => Err("mend the mistake first: the panes show an earlier kernel".to_owned()),
        (Export::Ptx, Some(program), _) => Ok(program.ptx.clone()),
        (Export::Report, _, Some(report)) => Ok(report.to_string()),
        (Export::Json, _, Some(report)) => json_line(report).map_err(|it| it.to_string()),
        _ => Err("that is still being worked out; try again in a moment".to_owned()),
    }
}

pub(crate) fn copy_all(app: &mut App, export: Export) {
    match exported(app, export) {
        Ok(text) => app.copy(export.name().to_owned(), text),
        Err(why) => app.say(Tone::Warning, why),
    }
}

fn is_input(app: &App, path: &Path) -> bool {
    let sources = app.program().into_iter().flat_map(|program| program.source_files());
    app.watched_files().into_iter().chain(sources).any(|file| is_same_file(&file, path))
}

pub(crate) fn ask_for_file(app: &mut App, purpose: Purpose) {
    let beside = |extension| app.document.path.with_extension(extension);
    let path = match purpose {
        Purpose::Export(Export::Ptx) if is_input(app, &beside("ptx")) => beside("out.ptx"),
        Purpose::Export(export) => beside(["ptx", "report.txt", "report.json"][export as usize]),
        Purpose::SaveAs => app.document.path.clone(),
        Purpose::Open => app.input().folder().join(""),
    };
    let name = Field::new(&path.to_string_lossy());
    app.overlay = Some(Overlay::Prompt(Prompt { purpose, name, objection: None, may_overwrite: false }));
}

pub(crate) fn key(app: &mut App, mut prompt: Prompt, key: Key) {
    let was_warned = std::mem::take(&mut prompt.may_overwrite);
    prompt.objection = None;
    match key.code {
        KeyCode::Esc => return,
        KeyCode::Enter => match answer(app, &mut prompt, was_warned) {
            Ok(()) => return,
            Err(objection) => prompt.objection = Some(objection),
        },
        _ => prompt.name.key(key),
    }
    app.overlay = Some(Overlay::Prompt(prompt));
}

fn answer(app: &mut App, prompt: &mut Prompt, was_warned: bool) -> Result<(), String> {
    let path = expanded(prompt.name.text().trim());
    let (name, exists) = (path.display(), path.symlink_metadata().is_ok());
    let is_the_spec = !app.document.is_draft && is_same_file(&path, &app.document.path);
    let cannot = |verb| move |error: io::Error| format!("cannot {verb} it: {error}");
    match prompt.purpose {
        _ if path.file_name().is_none() => return Err("give the name of a file".to_owned()),
        Purpose::Open if crate::spec::triton::is_cache(&path) => {
            super::triton::newest(&path).into_iter().try_for_each(|document| files::switch_to(app, document))?;
            app.list_triton_cache(&path);
        }
        Purpose::Open if path.is_dir() => {
            return files::switch_to(app, Document::from_input(&Input::open(&path).map_err(cannot("read"))?));
        }
        // A pipe or a device would hold up the screen.
        _ if exists && !path.is_file() => return Err("that is not a plain file".to_owned()),
        Purpose::Open => {
            return files::switch_to(app, Document::from_input(&Input::open(&path).map_err(cannot("read"))?));
        }
        Purpose::SaveAs if is_the_spec => files::save(app),
        _ if is_input(app, &path) => return Err("the kernel is made from that file; give another name".to_owned()),
        _ if exists && !was_warned => {
            prompt.may_overwrite = true;
            return Err("that file exists: Enter overwrites it, or change the name".to_owned());
        }
        Purpose::SaveAs => {
            app.document.save_as(&path, &app.editor.text(), exists).map_err(cannot("write"))?;
            files::note_saved(app);
            // The files that it names are relative to its folder.
            app.rebuild();
        }
        Purpose::Export(export) => {
            document::write(&path, exported(app, export)?.as_bytes(), exists).map_err(cannot("write"))?;
            app.say(Tone::Good, format!("wrote {} to {name}", export.name()));
        }
    }
    Ok(())
}
