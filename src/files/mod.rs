//! Writing files so that none is ever half written, and no temporary one is left behind.

pub(crate) mod scratch;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Linux follows no more in one path.
pub(crate) const MOST_LINKS: usize = 40;

/// Something like `name` that can be the name of a file.
pub(crate) fn plain_name(name: &str) -> String {
    const LONGEST: usize = 60;
    name.chars().take(LONGEST).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

/// Creates or replaces a file. Either its old contents or its new ones are there at every moment, even on a full disk.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// As [`write`], with the contents from `fill`. A symbolic link stays, and so do the file's permissions.
pub(crate) fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let before = path.metadata().ok();
    // A pipe, a device or `/dev/stdout` is a stream, which has no contents to keep.
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|it| path.starts_with(it));
    if is_descriptor || before.as_ref().is_some_and(|it| !it.is_file()) {
        return buffered(&mut File::options().append(true).open(path)?, fill);
    }
    let permissions = before.map(|it| it.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let path = behind_links(path)?;
    let mut unfinished = scratch::Unfinished::beside(&path)?;
    permissions.into_iter().try_for_each(|it| unfinished.file().set_permissions(it))?;
    buffered(unfinished.file(), fill)?;
    unfinished.file().sync_all()?;
    unfinished.replace(&path)
}

/// Writes a new file, whole or not at all. One that is there already is an error.
#[cfg(feature = "app")]
pub(crate) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it exists already"));
    }
    let mut unfinished = scratch::Unfinished::beside(path)?;
    unfinished.file().write_all(bytes)?;
    unfinished.file().sync_all()?;
    unfinished.create(path)
}

fn buffered(file: &mut File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    fill(&mut file)?;
    file.flush()
}

/// Unlike `canonicalize`, this follows a link to a file that is not there yet.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = path.with_file_name("").join(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Whether two names lead to one plain file, through symbolic links, hard links or another letter case.
#[cfg(feature = "app")]
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    // The comparison opens both, and opening a pipe would block.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

#[cfg(all(test, unix, feature = "app"))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_write_that_fails_half_way_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("k.ptx");
        write(&path, b"old").unwrap();
        let fails = |file: &mut dyn Write| file.write_all(&[0; 100_000]).and(Err(io::ErrorKind::StorageFull.into()));
        assert!(write_with(&path, fails).is_err() && write_with(&folder.path().join("new.ptx"), fails).is_err());
        assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".to_vec(), 1));
    }

    #[test]
    fn links_and_permissions_stay() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file, plain, circle] = ["link", "file", "plain", "circle"].map(|name| folder.path().join(name));
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        symlink("file", &link).and_then(|()| symlink("circle", &circle)).unwrap();
        write(&link, b"first").and_then(|()| fs::write(&plain, "")).unwrap();
        assert_eq!(mode(&file), mode(&plain));
        fs::set_permissions(&file, PermissionsExt::from_mode(0o750)).unwrap();
        write(&link, b"second").unwrap();
        assert_eq!((link.is_symlink(), mode(&file), fs::read(&file).unwrap()), (true, 0o750, b"second".to_vec()));
        assert!(write(&circle, b"").is_err() && create(&link, b"").is_err());
    }
}
