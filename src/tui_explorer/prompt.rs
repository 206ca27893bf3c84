//! Asking for a file's name: to export the PTX or the reports, to save the spec elsewhere, or to open another.

use crate::tui_explorer::files;
use std::io;
use std::path::{Path, PathBuf};

use crossterm::event::KeyCode;

use super::app::{Overlay, Tone};
use super::field::Field;
use super::key::Key;
use super::mouse::Target;
use super::{App, Document, document, gallery, view};
use crate::files::is_same_file;
use crate::host::{Language, launcher};
use crate::shapes::{Cursor, Page, Picture, Window};
use crate::spec::Input;
use crate::text::json_line;

/// A grid with no more rows and columns than this is exported whole.
const SLIDE_CELLS: u16 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Export {
    Ptx,
    Report,
    Json,
    Launcher(Language),
    /// That in [`Prompt::picture`].
    Picture,
}

impl Export {
    pub(crate) fn name(self) -> &'static str {
        self.described().0
    }

    /// Its name, and the end of its file's.
    const fn described(self) -> (&'static str, &'static str) {
        match self {
            Self::Ptx => ("the PTX", "ptx"),
            Self::Report => ("the reports", "report.txt"),
            Self::Json => ("the reports as JSON", "report.json"),
            Self::Launcher(Language::Cuda) => ("a CUDA launcher", "cu"),
            Self::Launcher(Language::Python) => ("a Python launcher", "py"),
            Self::Launcher(Language::Rust) => ("a Rust launcher", "rs"),
            Self::Picture => ("the picture", "svg"),
        }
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
    /// As SVG, with the overlay that shows it.
    picture: Option<(String, Box<Overlay>)>,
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
        (Export::Launcher(language), Some(program), _) => launcher(program, language).map_err(|it| it.summary()),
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
        Purpose::Export(export) => match beside(export.described().1) {
            taken if is_input(app, &taken) => app.document.path.with_extension(format!("out.{}", export.described().1)),
            free => free,
        },
        Purpose::SaveAs => app.document.path.clone(),
        Purpose::Open => app.input().folder().join(""),
    };
    let name = Field::new(&path.to_string_lossy());
    app.overlay = Some(Overlay::Prompt(Prompt { purpose, name, objection: None, may_overwrite: false, picture: None }));
}

/// Asks where to write the cells of a page that are on the screen, and then goes back to them.
pub(crate) fn export_picture(app: &mut App, behind: Overlay, title: &str, page: &Page, cursor: Cursor) {
    let mut windows: Vec<Option<Window>> = vec![None; page.grids.len()];
    for (_, target) in app.targets.borrow().iter() {
        if let &Target::Cell(grid, at) = target
            && grid < windows.len()
        {
            let window = windows[grid].get_or_insert(at.map(|it| it..it));
            *window = [0, 1].map(|axis| window[axis].start.min(at[axis])..window[axis].end.max(at[axis] + 1));
        }
    }
    // Where the screen has room for only one grid, a slide has room for the others.
    for (grid, window) in windows.iter_mut().enumerate() {
        let size = page.picture(grid).map_or([0; 2], Picture::size);
        let centre = page.linked(cursor, grid).unwrap_or_default();
        let around =
            [0, 1].map(|axis| view::window(size[axis] as usize, centre[axis].unwrap_or(0) as usize, SLIDE_CELLS));
        let is_small = size.iter().all(|&count| count <= SLIDE_CELLS.into());
        *window = window.take().filter(|_| !is_small).or(Some(around.map(|span| span.start as u32..span.end as u32)));
    }
    ask_for_file(app, Purpose::Export(Export::Picture));
    if let Some(Overlay::Prompt(prompt)) = &mut app.overlay {
        prompt.picture = Some((page.slide(title, Some(cursor), &windows), Box::new(behind)));
    }
}

pub(crate) fn key(app: &mut App, mut prompt: Prompt, key: Key) {
    let was_warned = std::mem::take(&mut prompt.may_overwrite);
    prompt.objection = None;
    match key.code {
        KeyCode::Esc => return app.overlay = prompt.picture.map(|(_, behind)| *behind),
        KeyCode::Enter => match answer(app, &mut prompt, was_warned) {
            Ok(()) => return prompt.picture.into_iter().for_each(|(_, behind)| app.overlay = Some(*behind)),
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
        Purpose::Open if path.is_dir() => match gallery::course_in(&path).map_err(cannot("read"))? {
            Some(specs) => app.open_course(&specs, false),
            None => return files::switch_to(app, Document::from_input(&Input::open(&path).map_err(cannot("read"))?)),
        },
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
            let text = prompt.picture.as_ref().map_or_else(|| exported(app, export), |(svg, _)| Ok(svg.clone()))?;
            document::write(&path, text.as_bytes(), exists).map_err(cannot("write"))?;
            app.say(Tone::Good, format!("wrote {} to {name}", export.name()));
        }
    }
    Ok(())
}
