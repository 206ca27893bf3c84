//! A file as it was read: a spec, PTX or CUDA.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::kind::{Language, START_BYTES, is_toml, refusal};
use crate::limits::{MAX_PTX_BYTES, MAX_SPEC_BYTES};

/// A spec, a PTX file or a CUDA file.
#[derive(Debug, Clone)]
pub struct Input {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
    /// `None` for a spec.
    pub(crate) language: Option<Language>,
    /// A file that the spec names, and the text that stands in for it.
    pub(crate) edited: Option<(PathBuf, String)>,
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", limit >> 20))
}

fn read_at_most(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

/// The bytes of a file, unless it has more than `limit`.
pub(crate) fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > limit { Err(too_large(limit)) } else { read_at_most(file, limit) }
}

/// The start of a spec's, a PTX or a CUDA file. One of another kind is refused for that, however large it is.
fn read_start(path: &Path, reader: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(START_BYTES as u64).read_to_end(&mut start)?;
    refusal(path, &start).map_or(Ok(start), |reason| Err(io::Error::new(io::ErrorKind::InvalidData, reason)))
}

/// As [`read_file`], for a spec, PTX or CUDA.
pub(super) fn read_source(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let start = read_start(path, &file)?;
    if file.metadata()?.len() > limit { Err(too_large(limit)) } else { read_at_most(start.chain(file), limit) }
}

impl Input {
    /// Reads a file. Unless its name ends as a spec's, a PTX or a C++ file's does, its start tells a spec from PTX.
    /// A folder of Triton's cache, or its `.json`, stands for its PTX.
    ///
    /// # Errors
    /// If it cannot be read, is of another kind, or is larger than the [`limits`](crate::limits).
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = &super::triton::kernel_file(path.as_ref())?;
        let other = if is_toml(path) { MAX_SPEC_BYTES } else { MAX_PTX_BYTES };
        let limit = Language::by_name(path).map_or(other, Language::limit);
        Self::from_bytes(path, read_source(path, limit)?).within_limit()
    }

    /// Reads a stream, such as standard input, which messages call `name`.
    ///
    /// # Errors
    /// As [`open`](Self::open).
    pub fn read(name: &str, mut reader: impl Read) -> io::Result<Self> {
        let start = read_start(Path::new(name), &mut reader)?;
        Self::from_bytes(Path::new(name), read_at_most(start.chain(reader), MAX_PTX_BYTES)?).within_limit()
    }

    /// Takes text as if it were the file `path`. Files that it names are found relative to that.
    pub fn from_text(path: impl AsRef<Path>, text: &str) -> Self {
        Self::from_bytes(path.as_ref(), text.into())
    }

    /// The editor's text, which is a spec whatever its file is called.
    #[cfg(feature = "app")]
    pub(crate) fn from_spec_text(path: &Path, text: &str) -> Self {
        Self { language: None, ..Self::from_text(path, text) }
    }

    fn from_bytes(path: &Path, bytes: Vec<u8>) -> Self {
        Self { path: path.to_owned(), language: Language::of(path, &bytes), bytes, edited: None }
    }

    fn within_limit(self) -> io::Result<Self> {
        if self.language.is_none() && self.bytes.len() as u64 > MAX_SPEC_BYTES {
            Err(too_large(MAX_SPEC_BYTES))
        } else {
            Ok(self)
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}
