//! The whole of Triton's cache as a list, which follows the disk.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::app::{Overlay, Tone};
use super::inspect::{InspectOverlay, List, lists};
use super::{App, Document, files};
use crate::spec::Input;
use crate::spec::triton::{CachedKernel, cached_kernels, newest_folders};

const MOST_LISTED: usize = 500;

#[derive(Debug, Clone, Default)]
pub(crate) struct Listing {
    /// The cache, and then the folders in which a kernel may be being written.
    pub(crate) folders: Vec<PathBuf>,
    /// The newest first, each with its settings.
    pub(crate) kernels: Vec<(CachedKernel, String)>,
}

impl Listing {
    pub(crate) fn read(cache: &Path) -> Self {
        let folders = [cache.to_owned()].into_iter().chain(newest_folders(cache)).collect();
        let kernels = cached_kernels(cache).into_iter().take(MOST_LISTED);
        Self { folders, kernels: kernels.map(|kernel| (kernel.clone(), kernel.settings())).collect() }
    }
}

/// Such as "3 min ago".
pub(crate) fn age(time: SystemTime) -> String {
    match time.elapsed().map_or(0, |age| age.as_secs()) {
        ..60 => "just now".to_owned(),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

pub(crate) fn newest(cache: &Path) -> Option<Document> {
    Some(Document::from_input(&Input::open(&cached_kernels(cache).first()?.ptx).ok()?))
}

impl App {
    pub(crate) fn list_triton_cache(&mut self, cache: &Path) {
        self.triton = Some(Listing::read(cache));
        lists::open(self, List::Triton);
    }

    /// The newest kernel opens behind the list, with the command line's options.
    pub(crate) fn open_triton_cache(&mut self, cache: PathBuf) {
        let notice = self.overlay.take().filter(|it| matches!(it, Overlay::Notice { .. }));
        newest(&cache).into_iter().for_each(|document| files::open(self, document));
        self.list_triton_cache(&cache);
        if let Some(Overlay::Notice { text, scroll, .. }) = notice {
            self.overlay = Some(Overlay::Notice { text, scroll, behind: self.overlay.take().map(Box::new) });
        }
    }
}

/// The chosen row stays on its kernel, unless it is the first, which stays on the newest.
pub(crate) fn take(app: &mut App, listing: Listing) {
    let Some(before) = app.triton.as_mut().map(|known| std::mem::replace(known, listing.clone())) else { return };
    if let Some(Overlay::Inspect(InspectOverlay::List { list: List::Triton, selected, .. })) = &mut app.overlay {
        let chosen = before.kernels.get(*selected).filter(|_| *selected > 0);
        *selected = listing.kernels.iter().position(|kernel| Some(kernel) == chosen).unwrap_or(0);
    } else if let Some((newest, _)) = listing.kernels.first().filter(|&newest| !before.kernels.contains(newest)) {
        let (name, key) = (newest.ptx.file_stem().unwrap_or_default().display(), app.keymap.key_of("triton"));
        app.say(Tone::Plain, format!("Triton has compiled {name}; {key} lists its cache"));
    }
}

pub(crate) fn choose(app: &mut App, row: usize) {
    let Some((kernel, _)) = app.triton.as_ref().and_then(|listing| listing.kernels.get(row)).cloned() else { return };
    if app.named_files.first() != Some(&kernel.ptx) {
        let opened = Input::open(&kernel.ptx).map_err(|error| format!("cannot read {}: {error}", kernel.ptx.display()));
        opened
            .and_then(|input| files::switch_to(app, Document::from_input(&input)))
            .unwrap_or_else(|why| app.say(Tone::Error, why));
    }
}
