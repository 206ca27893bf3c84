//! What the gallery lists: a teacher's course if one was opened, the lessons, and the samples.

use std::io;
use std::path::{Path, PathBuf};

use super::app::{Overlay, Tone};
use super::{App, Document, files};
use crate::spec::Input;
use crate::spec::samples::{SAMPLES, specs_in};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Course,
    Lessons,
    Samples,
}

pub(crate) struct Item {
    pub(crate) section: Section,
    pub(crate) document: Document,
}

impl Section {
    pub(crate) fn heading(self) -> &'static str {
        ["Your course", "Lessons, each a few steps", "Kernels to tune and to take away"][self as usize]
    }
}

pub(crate) fn built_in() -> Vec<Item> {
    let item = |&sample: &crate::spec::samples::Sample| {
        let section = if sample.file.starts_with("lesson") { Section::Lessons } else { Section::Samples };
        Item { section, document: Document::from_sample(sample) }
    };
    let mut items: Vec<_> = SAMPLES.iter().map(item).collect();
    items.sort_by_key(|item| item.section as usize);
    items
}

/// The specs of a folder that has any.
pub(crate) fn course_in(folder: &Path) -> io::Result<Option<Vec<PathBuf>>> {
    Ok(Some(if folder.is_dir() { specs_in(folder)? } else { Vec::new() }).filter(|specs| !specs.is_empty()))
}

impl App {
    pub(crate) fn open_course(&mut self, specs: &[PathBuf], is_start: bool) {
        let mut items = Vec::new();
        for path in specs {
            match Input::open(path) {
                Ok(input) => items.push(Item { section: Section::Course, document: Document::from_input(&input) }),
                Err(error) => self.say(Tone::Warning, format!("cannot read {}: {error}", path.display())),
            }
        }
        self.gallery = items.into_iter().chain(built_in()).collect();
        if !matches!(self.overlay, Some(Overlay::Notice { .. })) {
            self.overlay = Some(Overlay::Gallery { selected: 0, is_start });
        }
    }

    /// Of the document that is open.
    pub(crate) fn place_in_gallery(&self) -> Option<usize> {
        self.gallery.iter().position(|item| item.document.path == self.spec().0.path)
    }

    pub(crate) fn next_lesson(&self) -> Option<usize> {
        let place = self.place_in_gallery()?;
        (self.gallery.get(place + 1)?.section == self.gallery[place].section).then_some(place + 1)
    }
}

/// At the start, the command line's options are meant for it.
pub(crate) fn open(app: &mut App, index: usize, is_start: bool) {
    let listed = app.gallery[index].document.clone();
    let document = if listed.is_draft { Ok(listed) } else { listed.reread() };
    let opened = document.map_err(|error| format!("cannot read it: {error}")).and_then(|document| match is_start {
        true => {
            files::open(app, document);
            Ok(())
        }
        false => files::switch_to(app, document),
    });
    opened.unwrap_or_else(|why| app.say(Tone::Error, why));
}
