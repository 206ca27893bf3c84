//! Tells when the open files change. It watches their folders, since editors often replace a file instead of writing it.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use notify::{Config, PollWatcher, RecommendedWatcher, RecursiveMode, Watcher};

use super::app::Event;

/// A save comes as several events, and the file is whole only after the last.
const QUIET: Duration = Duration::from_millis(15);
/// A file that never comes to rest is still read this often.
const LONGEST_WAIT: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Watches until it is dropped.
pub(super) struct Watch {
    pub(super) files: Vec<PathBuf>,
    _watcher: Option<Box<dyn Watcher>>,
}

impl Watch {
    pub(super) fn new(files: Vec<PathBuf>, events: &Sender<Event>) -> Self {
        // A symbolic link can be replaced, and so can the file that it points to.
        let places: Vec<PathBuf> =
            files.iter().flat_map(|file| [std::path::absolute(file), file.canonicalize()]).flatten().collect();
        let names: Vec<_> = places.iter().filter_map(|place| Some(place.file_name()?.to_owned())).collect();
        let (touched, touches) = channel();
        let handler = move |event: notify::Result<notify::Event>| {
            let is_ours = |path: &PathBuf| path.file_name().is_some_and(|name| names.iter().any(|ours| ours == name));
            if event
                .is_ok_and(|event| event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(is_ours)))
            {
                let _ = touched.send(());
            }
        };
        let events = events.clone();
        std::thread::spawn(move || {
            while touches.recv().is_ok() {
                let first = Instant::now();
                while first.elapsed() < LONGEST_WAIT && touches.recv_timeout(QUIET).is_ok() {}
                let _ = events.send(Event::FilesChanged);
            }
        });
        let folders: Vec<&Path> =
            places.iter().filter_map(|place| place.parent()).filter(|folder| folder.is_dir()).collect();
        // The system's watches can run out.
        let polling = Config::default().with_poll_interval(POLL_INTERVAL);
        let watcher = watch(RecommendedWatcher::new(handler.clone(), Config::default()), &folders)
            .or_else(|| watch(PollWatcher::new(handler, polling), &folders));
        Self { files, _watcher: watcher }
    }
}

fn watch(watcher: notify::Result<impl Watcher + 'static>, folders: &[&Path]) -> Option<Box<dyn Watcher>> {
    let mut watcher = watcher.ok()?;
    folders.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive)).ok()?;
    Some(Box::new(watcher))
}
