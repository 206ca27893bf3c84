//! Colours. Three themes are built in, and a user's file changes one of them.

use std::path::{Path, PathBuf};

use ratatui::style::Color;

use super::config::{Source, plain_name};
use crate::error::Diagnostic;
use crate::text::{did_you_mean, one_of, quoted};

const BUILT_IN: [(&str, &str); 3] = [
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("colour-blind", include_str!("../../themes/colour-blind.toml")),
];

macro_rules! theme {
    ($($key:ident)+) => {
        #[derive(Debug, Clone, Default, PartialEq, Eq)]
        pub(crate) struct Theme {
            $(pub(crate) $key: Color,)+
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

/// The user's themes, each with its name.
fn files(config_folder: Option<&Path>) -> Vec<(String, PathBuf)> {
    let files =
        config_folder.into_iter().flat_map(|folder| std::fs::read_dir(folder.join("themes"))).flatten().flatten();
    let themes =
        files.map(|file| file.path()).filter(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")));
    let mut named: Vec<_> = themes.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path))).collect();
    named.sort();
    named
}

impl Theme {
    pub(crate) fn dark() -> Self {
        Self::built_in("dark").unwrap_or_default()
    }

    fn built_in(name: &str) -> Option<Self> {
        let (name, text) = BUILT_IN.iter().find(|(it, _)| plain_name(it) == plain_name(name))?;
        Some(Self::default().patched(&Source::new(name, text)).expect("the built-in themes are tested"))
    }

    /// The built-in themes, and then the user's.
    pub(crate) fn names(config_folder: Option<&Path>) -> Vec<String> {
        let mut names = BUILT_IN.map(|(name, _)| name.to_owned()).to_vec();
        names.extend(
            files(config_folder).into_iter().map(|(name, _)| name).filter(|name| Self::built_in(name).is_none()),
        );
        names
    }

    /// One of the user's themes, or else a built-in one, or else a file at this path from the folder `from`.
    pub(crate) fn named(name: &str, config_folder: Option<&Path>, from: &Path) -> Result<Self, Diagnostic> {
        let users = files(config_folder).into_iter().find(|(it, _)| plain_name(it) == plain_name(name));
        let path = match (users, Self::built_in(name)) {
            (Some((_, path)), _) => path,
            (None, Some(theme)) => return Ok(theme),
            (None, None) if from.join(name).is_file() => from.join(name),
            (None, None) => {
                let names = Self::names(config_folder);
                let help = did_you_mean(name, names.iter().map(String::as_str));
                let help = help.unwrap_or_else(|| format!("use {}, or the path of a file", one_of(&names)));
                return Err(Diagnostic::error(format!("there is no theme {}", quoted(name))).help(help));
            }
        };
        Self::built_in(name).unwrap_or_else(Self::dark).patched(&Source::read(&path)?)
    }

    fn patched(mut self, source: &Source) -> Result<Self, Diagnostic> {
        let document = source.parse()?;
        let (bases, entries): (Vec<_>, Vec<_>) = document.iter().partition(|(key, _)| plain_name(key) == "base");
        for (_, base) in bases {
            self = base.as_str().and_then(Self::built_in).ok_or_else(|| {
                source.error(
                    base.span(),
                    format!("`base` is {}", one_of(BUILT_IN.map(|(name, _)| format!("\"{name}\"")))),
                )
            })?;
        }
        let mut colours = self.colours();
        for (key, item) in entries {
            let Some((_, colour)) = colours.iter_mut().find(|(name, _)| *name == plain_name(key)) else {
                let help = did_you_mean(key, colours.iter().map(|(name, _)| *name));
                return Err(source.error(item.span(), format!("a theme has no colour {}", quoted(key))).help(help));
            };
            let written =
                item.as_str().map(|text| text.trim().to_owned()).or(item.as_integer().map(|index| index.to_string()));
            **colour = written.and_then(|text| text.parse().ok()).ok_or_else(|| {
                let help = "use 0 to 255, \"#rrggbb\" or a name such as \"red\"".to_owned();
                source.error(item.span(), format!("{} is no colour", quoted(key))).help(help)
            })?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui_explorer::colours::rgb;

    #[test]
    fn the_built_in_themes_set_every_colour() {
        for (name, _) in BUILT_IN {
            assert!(Theme::built_in(name).unwrap().colours().iter().all(|(_, colour)| **colour != Color::Reset));
        }
    }

    #[test]
    fn a_file_changes_only_what_it_names() {
        let patched = |text| Theme::dark().patched(&Source::new("t.toml", text)).map_err(|problem| problem.to_string());
        let r#type = Color::Rgb(16, 32, 48);
        assert_eq!(patched("type = \"#102030\""), Ok(Theme { r#type, ..Theme::dark() }));
        assert_eq!(
            patched("TYPE = \"#102030\"\nBase = \"Light\""),
            Ok(Theme { r#type, ..Theme::built_in("light").unwrap() })
        );
        assert_eq!(
            patched("\nacent = 4").unwrap_err(),
            "t.toml:2: a theme has no colour `acent`; did you mean `accent`?"
        );
        for wrong in ["text = 256", "text = \"#é2345\"", "text = []", "base = \"mine\"", "text = #102030"] {
            assert!(patched(wrong).unwrap_err().starts_with("t.toml:1: "), "{wrong}");
        }
    }

    /// The least distance between good, warning and error, as seen without each of the three kinds of cone.
    fn least_difference(theme: &Theme) -> f64 {
        // The matrices of Machado, Oliveira and Fernandes (2009) at severity 1, for linear RGB, to three places.
        const EYES: [[[f64; 3]; 3]; 3] = [
            [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
            [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
            [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
        ];
        let seen = |eye: [[f64; 3]; 3], colour| {
            let light = rgb(colour).unwrap().map(|channel| (f64::from(channel) / 255.0).powf(2.2));
            eye.map(|row| (0..3).map(|at| row[at] * light[at]).sum::<f64>().clamp(0.0, 1.0).powf(1.0 / 2.2))
        };
        let pairs = [(theme.good, theme.warning), (theme.good, theme.error), (theme.warning, theme.error)];
        let distance = |a: [f64; 3], b: [f64; 3]| (0..3).map(|at| (a[at] - b[at]).powi(2)).sum::<f64>().sqrt();
        EYES.iter().flat_map(|&eye| pairs.map(|(a, b)| distance(seen(eye, a), seen(eye, b)))).fold(f64::MAX, f64::min)
    }

    #[test]
    fn the_colour_blind_theme_keeps_its_signals_apart_where_the_dark_one_does_not() {
        assert!(least_difference(&Theme::built_in("ColorBlind").unwrap()) > 0.5);
        assert!(least_difference(&Theme::dark()) < 0.25);
    }
}
