//! The terminal app: state in `app`, an `update` for each event, and a pure `view`.

mod app;
mod bindings;
mod clipboard;
mod colours;
mod config;
mod cursor;
mod debugger;
mod document;
mod editor;
mod external;
mod field;
mod files;
mod gallery;
mod highlight;
mod inspect;
mod key;
mod keymap;
mod mouse;
mod palette;
mod panes;
mod program;
mod prompt;
mod recovery;
mod sass;
mod shapes;
mod sheets;
mod signals;
mod start;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod triton;
mod tuning;
mod update;
mod view;
mod watcher;
mod worker;

pub use crate::report::{ExplorerConfig, PtxExplorer};
pub(crate) use app::App;
pub(crate) use config::Config;
pub(crate) use document::Document;
pub(crate) use gallery::course_in;
pub(crate) use start::Start;
pub(crate) use terminal::run;
use theme::Theme;
