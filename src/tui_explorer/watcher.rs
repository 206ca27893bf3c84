//! Tells when the open files change.
//!
//! Editors replace a file instead of writing it, builds remove its folder and make it again, and links get another
//! target. So every folder on the way to a file is watched, and the way is found anew after each change.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use notify::event::{EventKind, ModifyKind};
use notify::{Config, PollWatcher, RecommendedWatcher, RecursiveMode, Watcher};

use super::app::Event;
use crate::files::MOST_LINKS;

/// A save comes as several events, and the file is whole only after the last.
const QUIET: Duration = Duration::from_millis(15);
/// A file that never comes to rest is still read this often.
const LONGEST_WAIT: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

enum Notice {
    Touched,
    Stop,
}

/// Watches until it is dropped.
pub(crate) struct Watch {
    pub(crate) files: Vec<PathBuf>,
    notices: Sender<Notice>,
}

impl Watch {
    /// Relative names count from `folder`.
    pub(crate) fn new(files: Vec<PathBuf>, folder: &Path, events: &Sender<Event>) -> Self {
        let (notices, received) = channel();
        let paths = files.iter().map(|file| folder.join(file)).collect();
        let follower = Follower { paths, notices: notices.clone(), events: events.clone() };
        // Before this returns, so that no change falls between it and the reading of the files.
        let watcher = follower.arm();
        std::thread::spawn(move || follower.follow(watcher, &received));
        Self { files, notices }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.notices.send(Notice::Stop);
    }
}

type Armed = Box<dyn Watcher + Send>;

struct Follower {
    paths: Vec<PathBuf>,
    notices: Sender<Notice>,
    events: Sender<Event>,
}

impl Follower {
    fn follow(&self, mut watcher: Option<Armed>, received: &Receiver<Notice>) {
        while let Ok(Notice::Touched) = received.recv() {
            let first = Instant::now();
            while first.elapsed() < LONGEST_WAIT
                && let Ok(notice) = received.recv_timeout(QUIET)
            {
                if matches!(notice, Notice::Stop) {
                    return;
                }
            }
            // The old one watches until the new one does.
            let _old = std::mem::replace(&mut watcher, self.arm());
            let _ = self.events.send(Event::FilesChanged);
        }
    }

    fn arm(&self) -> Option<Armed> {
        let route = Route::to(&self.paths);
        let (notices, concerned) = (self.notices.clone(), route.clone());
        let handler = move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| concerned.is_changed_by(&event)) {
                let _ = notices.send(Notice::Touched);
            }
        };
        // The system's watches can run out.
        let polling = Config::default().with_poll_interval(POLL_INTERVAL);
        let watcher = (route.watch(RecommendedWatcher::new(handler.clone(), Config::default())))
            .or_else(|_| route.watch(PollWatcher::new(handler, polling)));
        if Route::to(&self.paths) != route {
            let _ = self.notices.send(Notice::Touched);
        }
        watcher.map_err(|error| self.events.send(Event::NotWatching(error.to_string())).ok()).ok()
    }
}

/// The names that decide what some paths lead to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Route {
    /// The folders and links on the way.
    steps: BTreeSet<PathBuf>,
    /// Where each way ends: at the file, at the first name that is missing, or at a folder, all of whose names count.
    ends: BTreeSet<PathBuf>,
}

impl Route {
    fn to(paths: &[PathBuf]) -> Self {
        let mut route = Self::default();
        paths.iter().for_each(|path| route.add(path, MOST_LINKS));
        route
    }

    fn add(&mut self, path: &Path, links_left: usize) {
        let (mut here, mut rest) = (PathBuf::new(), path.components());
        while let Some(component) = rest.next() {
            match component {
                Component::ParentDir => _ = here.pop(),
                other => here.push(other),
            }
            if let Some(target) = here.read_link().ok().filter(|_| links_left > 0) {
                self.add(&here.with_file_name("").join(target).join(rest.as_path()), links_left - 1);
                self.steps.insert(here);
                return;
            } else if !here.is_dir() {
                break;
            }
            self.steps.insert(here.clone());
        }
        // Where letter case does not count, events have the name as the file has it.
        self.ends.extend(here.canonicalize().into_iter().chain([here]));
    }

    fn is_changed_by(&self, event: &notify::Event) -> bool {
        let is_renaming =
            matches!(event.kind, EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        let is_ours = |path: &PathBuf| {
            self.ends.contains(path)
                || path.parent().is_some_and(|it| self.ends.contains(it))
                || (is_renaming && self.steps.contains(path))
        };
        event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(is_ours))
    }

    fn watch(&self, watcher: notify::Result<impl Watcher + Send + 'static>) -> notify::Result<Armed> {
        let mut watcher = watcher?;
        let needed: BTreeSet<&Path> =
            self.ends.iter().filter_map(|end| if end.is_dir() { Some(end.as_path()) } else { end.parent() }).collect();
        let above: BTreeSet<&Path> = self.steps.iter().filter_map(|step| step.parent()).collect();
        // A folder further up may be one that the user can pass but not read.
        above.difference(&needed).for_each(|folder| _ = watcher.watch(folder, RecursiveMode::NonRecursive));
        needed.into_iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))?;
        Ok(Box::new(watcher))
    }
}
