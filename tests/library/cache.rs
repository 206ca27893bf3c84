//! The disk cache, always in a folder of its own.

use std::path::PathBuf;

use oxiptx::SmVersion::{Sm80, Sm90};
use oxiptx::{PtxCache, PtxCacheKey};

fn key(number: u32) -> PtxCacheKey {
    PtxCacheKey::new("k", &number, Sm80)
}

fn file_of(cache: &PtxCache, key: &PtxCacheKey) -> PathBuf {
    cache.folder().join(&key.to_string()[..1]).join(key.to_string())
}

#[test]
fn every_part_of_a_key_counts() {
    let keys = [
        PtxCacheKey::with_generator("1", "k", &1, Sm80),
        PtxCacheKey::with_generator("2", "k", &1, Sm80),
        PtxCacheKey::with_generator("1", "j", &1, Sm80),
        PtxCacheKey::with_generator("1", "k", &2, Sm80),
        PtxCacheKey::with_generator("1", "k", &1, Sm90),
        PtxCacheKey::with_generator("", "1k", &1, Sm80),
        key(1),
    ];
    assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
    assert_eq!(key(1), key(1));
}

#[test]
fn a_damaged_entry_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let cache = PtxCache::new(folder.path().join("new"));
    let fetch = |text: &str| cache.get_or_generate(&key(1), || Ok::<_, ()>(text.to_owned())).unwrap();
    assert_eq!((fetch("first"), fetch("second")), ("first".into(), "first".into()));
    cache.put(&key(2), "of another key").unwrap();
    let [whole, other] = [1, 2].map(|number| std::fs::read(file_of(&cache, &key(number))).unwrap());
    for damaged in [&whole[..whole.len() - 1], &[whole.as_slice(), b"x"].concat(), b"", b"\xff\n", &other] {
        std::fs::write(file_of(&cache, &key(1)), damaged).unwrap();
        assert_eq!((fetch("mended"), fetch("later")), ("mended".into(), "mended".into()));
    }
}

#[test]
fn a_full_cache_drops_what_was_not_used_and_only_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let cache = PtxCache::new(folder.path()).with_limit(16 * 3 * 4096);
    cache.put(&key(0), "dear").unwrap();
    let foreign = file_of(&cache, &key(0)).with_file_name("notes.txt");
    std::fs::write(&foreign, "mine").unwrap();
    for number in 1..400 {
        cache.put(&key(number), "text").unwrap();
        assert_eq!(cache.get(&key(0)).as_deref(), Some("dear"));
    }
    assert_eq!((cache.usage().entries, cache.usage().bytes, cache.get(&key(1))), (48, 16 * 3 * 4096, None));
    assert!(cache.put(&key(1), &"x".repeat(3 * 4096)).is_err());
    cache.clear().unwrap();
    assert!(cache.usage().entries == 0 && foreign.exists());
}

#[test]
fn a_reader_never_sees_half_an_entry() {
    let folder = tempfile::tempdir().unwrap();
    let texts = ["a".repeat(30_000), "b".repeat(20_000)];
    PtxCache::new(folder.path()).put(&key(0), &texts[0]).unwrap();
    // The caches share nothing but the folder, just as processes would.
    std::thread::scope(|scope| {
        for text in texts.iter().cycle().take(4) {
            let (cache, texts) = (PtxCache::new(folder.path()), &texts);
            scope.spawn(move || {
                for _ in 0..40 {
                    cache.put(&key(0), text).unwrap();
                    assert!(cache.get(&key(0)).is_some_and(|found| texts.contains(&found)));
                }
            });
        }
    });
}

#[test]
fn a_folder_that_cannot_be_made_costs_only_the_caching() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = PtxCache::new(file.path().join("below a file"));
    assert!(cache.put(&key(0), "text").is_err());
    assert_eq!(cache.get_or_generate(&key(0), || Ok::<_, ()>("text".to_owned())).unwrap(), "text");
}
