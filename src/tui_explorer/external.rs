//! Handing the spec, the kernel's file or the config to the user's own editor, and taking back what comes of it.

use crate::tui_explorer::files;
use crate::tui_explorer::panes::source;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::App;
use super::app::{Disk, Tone};
use super::config::{self, Config};
use crate::limits::MAX_SPEC_BYTES;
use crate::spec::read_file;
use crate::text::decode;

/// The editors that go to a line for `+N`.
const TAKE_A_LINE: [&str; 10] = ["vi", "vim", "nvim", "gvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subject {
    /// The spec's own file, or the kernel's.
    Watched,
    /// A recovery file with the editor's text, so that even a crash meanwhile loses nothing.
    Copy,
    Config,
}

#[derive(Debug, Clone)]
pub(crate) struct Loan {
    pub(crate) file: PathBuf,
    line: Option<u32>,
    subject: Subject,
}

/// `$VISUAL`, or else `$EDITOR`.
pub(crate) fn users_editor() -> Option<OsString> {
    ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(std::env::var_os)
        .find(|editor| !editor.to_string_lossy().trim().is_empty())
}

impl Loan {
    /// Runs the editor until it ends. The shell reads the user's command, but never the file's name.
    pub(crate) fn run(&self, editor: &OsStr) -> Result<(), String> {
        let written = editor.to_string_lossy();
        let mut words = written.split_whitespace();
        let is_path = Path::new(editor).is_file();
        let program = if is_path { &written } else { words.next().unwrap_or_default() };
        let mut command = Command::new(if is_path || !cfg!(unix) { program } else { "sh" });
        match (is_path, cfg!(unix)) {
            (true, _) => &mut command,
            (false, true) => command.args(["-c", &format!("{written} \"$@\""), "sh"]),
            (false, false) => command.args(words),
        };
        let takes_a_line = Path::new(program).file_stem().is_some_and(|name| TAKE_A_LINE.iter().any(|it| name == *it));
        command.args(self.line.filter(|_| takes_a_line).map(|line| format!("+{line}")));
        // A relative name could be taken for an option.
        match std::path::absolute(&self.file).and_then(|file| command.arg(file).status()) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) if status.code() == Some(127) => Err(format!("the editor `{written}` was not found")),
            Ok(status) => Err(format!("the editor `{written}` failed ({status})")),
            Err(error) => Err(format!("the editor `{written}` did not start: {error}")),
        }
    }
}

/// Which file to edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Editable {
    /// The file that the spec names, or else the spec.
    Kernel,
    Spec,
    Config,
}

/// Gets the file ready for the editor.
pub(crate) fn lend(app: &mut App, what: Editable) -> io::Result<Loan> {
    files::follow_disk(app);
    if what == Editable::Spec {
        app.show_spec();
    }
    let line = Some(app.editor.position().0 as u32 + 1);
    match (what, app.input().named_files(&app.options).and_then(|files| files.into_iter().next())) {
        (Editable::Config, _) => {
            let folder = app.config_folder.as_ref().ok_or_else(|| io::Error::other("there is no config folder"))?;
            let file = folder.join(config::FILE_NAME);
            if !file.exists() {
                std::fs::create_dir_all(folder)?;
                crate::files::create(&file, config::template().as_bytes())?;
            }
            Ok(Loan { file, line: None, subject: Subject::Config })
        }
        (Editable::Kernel, Some(file)) if !app.edits_source() => {
            Ok(Loan { line: line_to_edit(app, &file), file, subject: Subject::Watched })
        }
        _ if app.document.is_draft || app.is_modified() || app.disk != Disk::Same => {
            Ok(Loan { file: app.recovery.keep(&app.document.path, &app.editor.text())?, line, subject: Subject::Copy })
        }
        _ => Ok(Loan { file: app.document.path.clone(), line, subject: Subject::Watched }),
    }
}

/// The line of the file's first mistake or, if the file is on the screen, of the cursor.
pub(super) fn line_to_edit(app: &App, file: &Path) -> Option<u32> {
    let mistake = app.problems.iter().find(|problem| Path::new(&problem.file) == file);
    let in_ptx = || {
        let program = app.program().filter(|program| program.rewritten.is_none())?;
        (program.ptx_path.as_deref() == Some(file)).then(|| app.ptx_line())
    };
    let in_source = || {
        let place = source::cursor(app)?;
        (file.file_name()? == &*app.report()?.source_map.files.get(place.file)?.name).then_some(place.line)
    };
    mistake.map(|problem| problem.diagnostic.span.line).or_else(in_source).or_else(in_ptx).filter(|&line| line > 0)
}

/// What the editor saved counts even if it then failed.
pub(crate) fn take_back(app: &mut App, Loan { file, subject, .. }: Loan, outcome: Result<(), String>) {
    if let Err(failure) = &outcome {
        app.say(Tone::Error, failure);
    }
    match subject {
        Subject::Watched => files::follow_disk(app),
        Subject::Config => app.configure(Config::read(app.config_folder.clone())),
        Subject::Copy => match read_file(&file, MAX_SPEC_BYTES).map(|bytes| decode(&bytes).0) {
            Err(error) => {
                app.say(Tone::Error, format!("the spec is as it was; cannot read {}: {error}", file.display()))
            }
            Ok(text) => {
                if text != app.editor.text() {
                    app.editor.replace(&text);
                    app.rebuild();
                    let [save, undo] = ["save", "undo"].map(|action| app.keymap.key_of(action));
                    let note = format!("the edits are here now: {save} saves them, {undo} undoes them");
                    match outcome {
                        Ok(()) => app.say(Tone::Good, note),
                        Err(failure) => app.say(Tone::Error, format!("{failure}; {note}")),
                    }
                } else if outcome.is_ok() {
                    app.say(Tone::Plain, "nothing was changed; an editor with its own window needs `--wait`");
                }
                files::discard(app, &file);
            }
        },
    }
}
