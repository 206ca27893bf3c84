//! Spec files, and the way from any input to a kernel.
//!
//! ```
//! use oxiptx::spec::{Input, Options};
//!
//! let input = Input::from_text("softmax.toml", "template = \"softmax\"\nsm = \"h100\"\n");
//! let program = input.load(&Options::default()).unwrap();
//! assert!(program.ptx.contains(".target sm_90"));
//! ```

mod card;
#[cfg(feature = "app")]
pub(crate) mod completion;
mod cuda;
mod document;
mod input;
mod kind;
mod launch;
#[cfg_attr(not(feature = "app"), allow(dead_code))]
pub(crate) mod lesson;
pub(crate) mod migration;
mod program;
mod rewritten;
#[cfg(feature = "app")]
pub(crate) mod samples;
pub(crate) mod settings;
mod shape;
mod source_map;
mod source_text;
#[cfg(feature = "app")]
pub(crate) mod stepper;
mod trial;
pub(crate) mod triton;

#[cfg(feature = "app")]
pub(crate) use card::CARD_KEYS;
pub(crate) use card::CARD_TABLE;
#[cfg(feature = "app")]
pub(crate) use cuda::{WholeProgram, problems};
pub(crate) use document::LAUNCH_TABLES;
pub use input::Input;
#[cfg(feature = "app")]
pub(crate) use input::read_file;
pub(crate) use kind::Language;
#[cfg(feature = "app")]
pub(crate) use shape::extents;
pub(crate) use trial::Trial;

pub use crate::error::Problem;
pub use launch::Effort;
#[cfg(feature = "app")]
pub(crate) use program::DEFAULT_CHIP;
pub use program::{Options, Program};
pub use rewritten::Rewritten;
pub use source_map::{SourceLine, SourceMap};
