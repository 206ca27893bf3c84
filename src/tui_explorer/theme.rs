//! Colours. The dark and the light theme are built in; a user's file changes the dark one.

use std::path::Path;

use ratatui::style::Color;

use crate::error::{Diagnostic, Span};
use crate::limits::MAX_SPEC_BYTES;
use crate::text::{decode, did_you_mean, quoted};

const DARK: &str = include_str!("../../themes/dark.toml");
const LIGHT: &str = include_str!("../../themes/light.toml");

macro_rules! theme {
    ($($key:ident)+) => {
        #[derive(Debug, Clone, Default, PartialEq, Eq)]
        pub(crate) struct Theme {
            $(pub(super) $key: Color,)+
        }

        impl Theme {
            fn colours(&mut self) -> Vec<(&'static str, &mut Color)> {
                vec![$((stringify!($key).trim_start_matches("r#"), &mut self.$key),)+]
            }
        }
    };
}

theme! {
    background text dim border accent selection good warning error
    comment phase directive instruction modifier r#type register special number label string
}

impl Theme {
    pub(crate) fn dark() -> Self {
        Self::default().patched(DARK).expect("the built-in themes are tested")
    }

    pub(super) fn light() -> Self {
        Self::default().patched(LIGHT).expect("the built-in themes are tested")
    }

    /// `dark`, `light`, or the path of a file.
    pub(crate) fn named(name: &str) -> Result<Self, Diagnostic> {
        match name.to_lowercase().as_str() {
            "dark" => Ok(Self::dark()),
            "light" => Ok(Self::light()),
            _ => {
                let bytes = crate::spec::read_file(Path::new(name), MAX_SPEC_BYTES).map_err(|error| {
                    let help = "use dark, light or the path of a theme file".to_owned();
                    Diagnostic::error(format!("cannot read the theme {}: {error}", quoted(name))).help(help)
                })?;
                Self::dark()
                    .patched(&decode(&bytes).0)
                    .map_err(|problem| Diagnostic::error(format!("{name}, {problem}")))
            }
        }
    }

    fn patched(mut self, text: &str) -> Result<Self, Diagnostic> {
        let at = |place: Option<_>, message: String| {
            Diagnostic::error(message).at(Span::of_range(text, place.unwrap_or_default()))
        };
        let document =
            toml_edit::Document::parse(text).map_err(|error| at(error.span(), error.message().to_owned()))?;
        let mut colours = self.colours();
        for (key, item) in document.iter() {
            let Some((_, colour)) = colours.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case(key)) else {
                let help = did_you_mean(key, colours.iter().map(|(name, _)| *name));
                return Err(at(item.span(), format!("a theme has no colour {}", quoted(key))).help(help));
            };
            let written = item.as_str().map(str::to_owned).or(item.as_integer().map(|index| index.to_string()));
            **colour = written.and_then(|text| text.parse().ok()).ok_or_else(|| {
                at(item.span(), format!("`{key}` is no colour"))
                    .help("use 0 to 255, \"#rrggbb\" or a name such as \"red\"".to_owned())
            })?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_themes_set_every_colour() {
        for mut theme in [Theme::dark(), Theme::light()] {
            assert!(theme.colours().iter().all(|(_, colour)| **colour != Color::Reset));
        }
    }

    #[test]
    fn a_file_changes_only_what_it_names() {
        let theme = Theme::dark().patched("type = \"#102030\"").unwrap();
        assert_eq!(theme, Theme { r#type: Color::Rgb(16, 32, 48), ..Theme::dark() });
        let problem = Theme::dark().patched("\nacent = 4").unwrap_err();
        assert_eq!(problem.to_string(), "line 2: a theme has no colour `acent`; did you mean `accent`?");
    }
}
