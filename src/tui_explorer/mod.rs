//! The terminal app: state in `app`, an `update` for each event, and a pure `view`.

mod app;
mod document;
mod editor;
mod files;
mod highlight;
mod inspect;
mod key;
mod keymap;
mod mouse;
mod navigation;
mod recovery;
mod sass;
mod shapes;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod tuning;
mod update;
mod view;
mod watcher;
mod worker;

pub use crate::report::{ExplorerConfig, PtxExplorer};
pub(crate) use app::App;
pub(crate) use document::Document;
pub(crate) use terminal::run;
pub(crate) use theme::Theme;
