//! Unsaved edits, kept across the end of the program. A recovery file is the spec's text and nothing else.

use std::io;
use std::path::{Path, PathBuf};

use super::document::create_beside;

/// The folders to try, in order.
#[derive(Debug, Clone)]
pub(crate) struct Recovery(pub(crate) Vec<PathBuf>);

/// The start of the names of a spec's recovery files. The hash is FNV-1a, since it must never change.
fn prefix(spec: &Path) -> String {
    let absolute = spec.canonicalize().or_else(|_| std::path::absolute(spec)).unwrap_or_else(|_| spec.to_owned());
    let bytes = absolute.as_os_str().as_encoded_bytes();
    let hash = bytes.iter().fold(0x811c_9dc5u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let stem: String = spec.file_stem().unwrap_or_default().to_string_lossy().chars().take(40).collect();
    format!("{stem}-{hash:08x}")
}

impl Recovery {
    pub(crate) fn of_user() -> Self {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state = variable("XDG_STATE_HOME")
            .or(variable("LOCALAPPDATA"))
            .or(std::env::home_dir().map(|home| home.join(".local/state")));
        Self(state.map(|folder| folder.join("oxiptx")).into_iter().chain([std::env::temp_dir()]).collect())
    }

    /// Never replaces an earlier recovery file.
    pub(crate) fn keep(&self, spec: &Path, text: &str) -> io::Result<PathBuf> {
        let mut outcome = Err(io::ErrorKind::NotFound.into());
        for folder in &self.0 {
            let wish = folder.join(prefix(spec) + ".toml");
            outcome = outcome
                .or_else(|_| std::fs::create_dir_all(folder).and_then(|()| create_beside(&wish, text.as_bytes())));
        }
        outcome
    }

    /// The newest recovery file of a spec.
    pub(crate) fn find(&self, spec: &Path) -> Option<PathBuf> {
        let prefix = prefix(spec);
        let files = self.0.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let ours = files.filter(|file| file.file_name().to_string_lossy().starts_with(&prefix));
        ours.max_by_key(|file| file.metadata().and_then(|about| about.modified()).ok()).map(|file| file.path())
    }
}
