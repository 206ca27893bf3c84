//! `cache`: where the cache is, how full it is, and emptying it.

use super::output::{Failure, Outcome, print, print_json};
use crate::cache::PtxCache;
use crate::text::printable;

pub(super) fn cache(clear: bool, json: bool) -> Outcome {
    let missing = || Failure::Usage("there is no home folder, so no cache; OXIPTX_CACHE can name one".into());
    let cache = PtxCache::of_user().ok_or_else(missing)?;
    if clear {
        cache.clear().map_err(|error| Failure::unusable("empty", cache.folder(), &error))?;
    }
    let (usage, folder) = (cache.usage(), cache.folder().to_string_lossy());
    if json {
        let mut answer = serde_json::json!(usage);
        answer["folder"] = folder.into();
        return print_json(&answer);
    }
    let entries = if usage.entries == 1 { "entry" } else { "entries" };
    let (used, limit) = (usage.bytes as f64 / f64::from(1 << 20), usage.limit >> 20);
    print(&format!("{}: {} {entries}, {used:.1} of {limit} MiB\n", printable(&folder), usage.entries))
}
