//! A folder of generated PTX and of other results that take long to make, which many processes can share.
//!
//! ```
//! use oxiptx::{GemmTemplate, PtxCache, PtxCacheKey, SmVersion};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let (cache, gemm) = (PtxCache::new(folder.path()), GemmTemplate::default());
//! let key = PtxCacheKey::new("gemm", &gemm, SmVersion::Sm80);
//! let ptx = cache.get_or_generate(&key, || gemm.generate(SmVersion::Sm80).map(|kernel| kernel.ptx))?;
//! assert_eq!(cache.get(&key), Some(ptx));
//! # Ok::<(), oxiptx::PtxGenError>(())
//! ```

use std::fmt::{self, Debug};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::arch::SmVersion;
use crate::files::scratch::{UNFINISHED_PREFIX, Unfinished};

/// Entries are spread over so many folders, each with its share of the limit, so that a write looks at few files.
const SHELVES: u64 = 16;
/// What even the smallest file takes on a disk.
const BLOCK_BYTES: u64 = 4096;
/// An unfinished file of this age was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The version of the library, and the size and date of the program, since a rebuild can change a generator.
static GENERATOR: LazyLock<String> = LazyLock::new(|| {
    let program = std::env::current_exe().and_then(fs::metadata).ok();
    format!("{} {:?}", env!("CARGO_PKG_VERSION"), program.map(|file| (file.len(), file.modified().ok())))
});

/// The name of an entry: a SHA-256 of all that its content depends on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PtxCacheKey(String);

impl PtxCacheKey {
    /// The key of a kernel from this build of this program. `parameters` count by their `Debug` text, so that must
    /// show all that matters, in a fixed order.
    pub fn new(kernel: &str, parameters: &impl Debug, target: SmVersion) -> Self {
        Self::with_generator(&GENERATOR, kernel, parameters, target)
    }

    /// The same under a version that the caller keeps, so that entries outlive a rebuild.
    pub fn with_generator(version: &str, kernel: &str, parameters: &impl Debug, target: SmVersion) -> Self {
        let parameters = format!("{parameters:?}");
        Self(digest(&[env!("CARGO_PKG_VERSION"), version, kernel, &parameters, &target.to_string()]))
    }
}

impl fmt::Display for PtxCacheKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each part comes with its length, so no two lists run together into the same bytes.
pub(crate) fn digest<T: AsRef<[u8]>>(parts: &[T]) -> String {
    let add = |hash: Sha256, part: &T| hash.chain_update((part.as_ref().len() as u64).to_le_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), add).finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The disk cache. An entry appears whole or not at all, a damaged one reads as missing, and when the cache is full
/// those that were used longest ago go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PtxCache {
    folder: PathBuf,
    limit: u64,
}

/// How full a cache is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CacheUsage {
    /// Its entries.
    pub entries: usize,
    /// Their size, each rounded up to 4 KiB.
    pub bytes: u64,
    /// The most that this may be.
    pub limit: u64,
}

struct Stored {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl PtxCache {
    /// The limit unless [`with_limit`](Self::with_limit) sets another.
    pub const DEFAULT_LIMIT: u64 = 128 << 20;

    /// The cache in `folder`, which is made at the first write.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), limit: Self::DEFAULT_LIMIT }
    }

    /// The cache in `$OXIPTX_CACHE`, or else in `oxiptx` under the user's cache folder, if there is one.
    pub fn of_user() -> Option<Self> {
        let chosen = std::env::var_os("OXIPTX_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        chosen.or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("oxiptx"))).map(Self::new)
    }

    /// The same with room for so many bytes. One entry may take a sixteenth of them.
    pub fn with_limit(self, bytes: u64) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn shelf_of(&self, key: &PtxCacheKey) -> PathBuf {
        self.folder.join(&key.0[..1])
    }

    /// The text under `key`, if it is there and whole.
    pub fn get(&self, key: &PtxCacheKey) -> Option<String> {
        String::from_utf8(self.get_bytes(key)?).ok()
    }

    pub(crate) fn get_bytes(&self, key: &PtxCacheKey) -> Option<Vec<u8>> {
        let path = self.shelf_of(key).join(&key.0);
        fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= self.limit)?;
        let content = fs::read(&path).ok()?;
        let (checksum, [_, bytes @ ..]) = content.split_at(content.iter().position(|&byte| byte == b'\n')?) else {
            return None;
        };
        (checksum == digest(&[key.0.as_bytes(), bytes]).as_bytes()).then_some(())?;
        // A read-only cache still serves; it only cannot note the use.
        let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(bytes.to_vec())
    }

    /// Keeps `text` under `key`, and makes room for it.
    ///
    /// # Errors
    /// If the folder cannot be written, or the text is too large for the limit.
    pub fn put(&self, key: &PtxCacheKey, text: &str) -> io::Result<()> {
        self.put_bytes(key, text.as_bytes())
    }

    pub(crate) fn put_bytes(&self, key: &PtxCacheKey, bytes: &[u8]) -> io::Result<()> {
        let (shelf, room) = (self.shelf_of(key), self.limit / SHELVES);
        let content = [digest(&[key.0.as_bytes(), bytes]).as_bytes(), b"\n", bytes].concat();
        if (content.len() as u64).next_multiple_of(BLOCK_BYTES) > room {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the entry is too large for this cache"));
        }
        fs::create_dir_all(&shelf)?;
        let path = shelf.join(&key.0);
        let mut unfinished = Unfinished::beside(&path)?;
        unfinished.file().write_all(&content)?;
        // The file system's own clock is too coarse to tell which of two entries is newer.
        unfinished.file().set_modified(SystemTime::now())?;
        unfinished.replace(&path)?;
        trim(&shelf, room)
    }

    /// The text under `key`, or else what `generate` gives, which is then kept if the disk allows.
    ///
    /// # Errors
    /// Only those of `generate`.
    pub fn get_or_generate<E>(
        &self,
        key: &PtxCacheKey,
        generate: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        self.get(key).map_or_else(|| generate().inspect(|text| _ = self.put(key, text)), Ok)
    }

    /// As [`get_or_generate`](Self::get_or_generate) for a value, where there may be no cache.
    pub(crate) fn remember<T: Serialize + DeserializeOwned, E>(
        cache: Option<&Self>,
        key: &PtxCacheKey,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let Some(cache) = cache else { return compute() };
        let known = cache.get(key).and_then(|text| serde_json::from_str(&text).ok());
        known
            .map_or_else(|| compute().inspect(|it| _ = serde_json::to_string(it).map(|text| cache.put(key, &text))), Ok)
    }

    fn shelves(&self) -> impl Iterator<Item = PathBuf> {
        (0..SHELVES).map(|shelf| self.folder.join(format!("{shelf:x}")))
    }

    /// How full it is.
    pub fn usage(&self) -> CacheUsage {
        let entries: Vec<Stored> = self.shelves().flat_map(|shelf| stored_in(&shelf)).collect();
        CacheUsage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum(), limit: self.limit }
    }

    /// Removes its entries, and nothing else in the folder.
    ///
    /// # Errors
    /// If one cannot be removed.
    pub fn clear(&self) -> io::Result<()> {
        self.shelves().try_for_each(|shelf| trim(&shelf, 0))
    }
}

/// The entries of one folder. An abandoned file counts as one, and being old it is the first to go.
fn stored_in(shelf: &Path) -> Vec<Stored> {
    let stored = |file: fs::DirEntry| {
        let (name, facts) = (file.file_name().into_string().ok()?, file.metadata().ok()?);
        let used = facts.modified().ok()?;
        let is_entry = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_abandoned = name.starts_with(UNFINISHED_PREFIX) && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
        let bytes = facts.len().max(1).next_multiple_of(BLOCK_BYTES);
        (facts.is_file() && (is_entry || is_abandoned)).then(|| Stored { used, bytes, path: file.path() })
    };
    fs::read_dir(shelf).into_iter().flatten().flatten().filter_map(stored).collect()
}

fn trim(shelf: &Path, room: u64) -> io::Result<()> {
    let (mut entries, mut taken) = (stored_in(shelf), 0);
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
    for entry in entries {
        taken += entry.bytes;
        match if taken > room { fs::remove_file(&entry.path) } else { Ok(()) } {
            // Another process may have been quicker.
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
