//! What nvcc made, in the cache. It holds for as long as the headers have the same contents.

use std::path::Path;
use std::time::SystemTime;

use super::changed_at;
use crate::cache::{PtxCache, PtxCacheKey, digest};

pub(super) struct Answer {
    pub(super) bytes: Vec<u8>,
    pub(super) log: String,
    /// The user's own, from the source's folder.
    pub(super) headers: Vec<String>,
}

fn fingerprint(headers: &[String], folder: &Path) -> Option<String> {
    let digests = headers.iter().map(|name| Some(digest(&[std::fs::read(folder.join(name)).ok()?])));
    Some(digest(&digests.collect::<Option<Vec<_>>>()?))
}

impl Answer {
    pub(super) fn kept(cache: &PtxCache, key: &PtxCacheKey, folder: &Path) -> Option<Self> {
        let mut head = miniz_oxide::inflate::decompress_to_vec(&cache.get_bytes(key)?).ok()?;
        let bytes = head.split_off(head.iter().position(|&byte| byte == b'\n')? + 1);
        let (log, headers, then): (String, Vec<String>, String) = serde_json::from_slice(&head).ok()?;
        (fingerprint(&headers, folder)? == then).then_some(Self { bytes, log, headers })
    }

    /// Nothing is kept if a header has changed since nvcc was `started`, or the cache cannot be written.
    pub(super) fn keep(&self, cache: &PtxCache, key: &PtxCacheKey, folder: &Path, started: SystemTime) {
        let is_older = |name: &String| changed_at(&folder.join(name)).is_some_and(|time| time < started);
        if let Some(now) = fingerprint(&self.headers, folder).filter(|_| self.headers.iter().all(is_older)) {
            let head = serde_json::json!([self.log, self.headers, now]).to_string();
            let whole = [head.as_bytes(), b"\n", &self.bytes].concat();
            let _ = cache.put_bytes(key, &miniz_oxide::deflate::compress_to_vec(&whole, 1));
        }
    }
}
