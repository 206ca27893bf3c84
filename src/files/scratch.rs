//! Temporary files and folders. A signal runs no destructors, so they are also listed here for its handler.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};

use tempfile::{Builder, NamedTempFile, TempDir};

/// How the name of a file begins until it is whole.
pub(crate) const UNFINISHED_PREFIX: &str = ".unfinished-";

static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The thread that ends the program, and so holds the list for good.
static ENDING: OnceLock<ThreadId> = OnceLock::new();

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An entry of the list, for as long as it lives.
struct Listed(PathBuf);

impl Listed {
    /// The list is locked meanwhile, so that nothing is made that a signal's handler would miss.
    fn new<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(T, Self)> {
        let mut list = in_use();
        let made = make()?;
        let path = made.as_ref().to_owned();
        list.push(path.clone());
        Ok((made, Self(path)))
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        if ENDING.get().is_none_or(|&ending| ending != thread::current().id()) {
            in_use().retain(|path| *path != self.0);
        }
    }
}

/// A folder for a tool's files.
pub(crate) struct Folder {
    folder: TempDir,
    _listed: Listed,
}

impl Folder {
    pub(crate) fn new() -> io::Result<Self> {
        let (folder, _listed) = Listed::new(|| TempDir::with_prefix("oxiptx-"))?;
        Ok(Self { folder, _listed })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A file that gets its name once it is whole.
pub(crate) struct Unfinished {
    file: NamedTempFile,
    _listed: Listed,
}

impl Unfinished {
    pub(crate) fn beside(path: &Path) -> io::Result<Self> {
        // With the usual permissions, where a temporary file would be private. The reason alone is kept of an error,
        // since the temporary name means nothing to the user.
        let mut reason = None;
        let create = |path: &Path| File::create_new(path).inspect_err(|error| reason = error.raw_os_error());
        let made = Listed::new(|| Builder::new().prefix(UNFINISHED_PREFIX).make_in(path.with_file_name(""), create));
        let (file, _listed) = made.map_err(|error| reason.map_or(error, io::Error::from_raw_os_error))?;
        Ok(Self { file, _listed })
    }

    pub(crate) fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub(crate) fn replace(self, path: &Path) -> io::Result<()> {
        self.file.persist(path).map(drop).map_err(|failure| failure.error)
    }

    #[cfg(feature = "app")]
    pub(super) fn create(self, path: &Path) -> io::Result<()> {
        self.file.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
    }
}

/// Removes all of them, as the program ends. Another thread that makes or drops one after this waits for good.
#[cfg(feature = "app")]
pub(crate) fn remove_all_for_good() {
    /// A tool may still be adding files to its folder.
    const ATTEMPTS: usize = 10;
    let list = in_use();
    for path in list.iter() {
        let remove = || std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
        (0..ATTEMPTS).any(|_| remove().is_ok() || !path.exists());
    }
    ENDING.get_or_init(|| thread::current().id());
    std::mem::forget(list);
}
