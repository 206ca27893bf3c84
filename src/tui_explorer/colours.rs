//! Fitting a frame to the colours that the terminal has.

use std::ffi::OsString;

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};

use super::Theme;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    None,
    Sixteen,
    Indexed,
    Rgb,
}

impl Depth {
    /// From the environment, which `variable` reads.
    pub(crate) fn detect(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let [no_color, colorterm, term] = ["NO_COLOR", "COLORTERM", "TERM"]
            .map(|name| variable(name).unwrap_or_default().to_string_lossy().to_lowercase());
        match term.as_str() {
            _ if !no_color.is_empty() || term == "dumb" || term.starts_with("vt") && !term.starts_with("vte") => {
                Self::None
            }
            _ if ["truecolor", "24bit"].contains(&colorterm.as_str()) || term.ends_with("direct") => Self::Rgb,
            "linux" | "ansi" | "xterm" | "screen" | "rxvt" | "cygwin" => Self::Sixteen,
            _ if term.ends_with("-16color") || term.ends_with("-color") => Self::Sixteen,
            _ => Self::Indexed,
        }
    }

    /// With 16 colours or none, the terminal's own background stays, and any other is shown in reverse.
    pub(crate) fn fit(self, frame: &mut Buffer, theme: &Theme) {
        let mut known: Vec<(Color, Color)> = Vec::new();
        let mut indexed = |colour: Color| match (colour, known.iter().find(|(from, _)| *from == colour)) {
            (Color::Rgb(..), Some(&(_, to))) => to,
            (Color::Rgb(red, green, blue), None) => {
                known.push((colour, nearest_index([red, green, blue])));
                known[known.len() - 1].1
            }
            _ => colour,
        };
        for cell in &mut frame.content {
            match self {
                Self::Rgb => return,
                Self::Indexed => (cell.fg, cell.bg) = (indexed(cell.fg), indexed(cell.bg)),
                _ if cell.bg != theme.background && cell.bg != Color::Reset => {
                    cell.modifier.toggle(Modifier::REVERSED);
                    (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
                }
                _ => {
                    if [theme.dim, theme.border].contains(&cell.fg) && cell.fg != theme.text {
                        cell.modifier.insert(Modifier::DIM);
                    }
                    (cell.fg, cell.bg) = (if self == Self::None { Color::Reset } else { hue(cell.fg) }, Color::Reset);
                }
            }
        }
    }
}

/// `None` for the first sixteen, which each terminal chooses for itself.
pub(crate) fn rgb(colour: Color) -> Option<[u8; 3]> {
    match colour {
        Color::Rgb(red, green, blue) => Some([red, green, blue]),
        Color::Indexed(grey @ 232..) => Some([8 + 10 * (grey - 232); 3]),
        Color::Indexed(index @ 16..) => {
            Some([36, 6, 1].map(|weight| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / weight % 6)]))
        }
        _ => None,
    }
}

fn nearest_index(wanted: [u8; 3]) -> Color {
    let distance =
        |channels: [u8; 3]| (0..3).map(|at| u32::from(channels[at].abs_diff(wanted[at])).pow(2)).sum::<u32>();
    (16..=255).map(Color::Indexed).min_by_key(|&colour| rgb(colour).map(distance)).unwrap_or_default()
}

/// The basic colour of the same hue. Greys become the terminal's own text, which is legible on its own background.
fn hue(colour: Color) -> Color {
    let Some(channels) = rgb(colour).map(|channels| channels.map(u16::from)) else { return colour };
    let (low, high) = (channels.into_iter().fold(255, u16::min), channels.into_iter().fold(0, u16::max));
    let bits = (0..3).filter(|&at| 2 * channels[at] >= low + high).map(|at| 1 << at).sum();
    if high - low < 40 { Color::Reset } else { Color::Indexed(bits) }
}

/// crossterm writes even the basic colours as `38;5;N`, which a terminal of 16 colours takes for blinking.
pub(crate) fn with_basic_codes(output: &str) -> String {
    let mut pieces = output.split("\x1b[");
    let mut basic = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (numbers, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit() && c != ';').unwrap_or(0));
        let mut numbers = format!(";{numbers};");
        if rest.starts_with('m') && numbers.contains(";38;5;") {
            for index in 0..16 {
                let code = if index < 8 { 30 + index } else { 82 + index };
                numbers = numbers.replace(&format!(";38;5;{index};"), &format!(";{code};"));
            }
        }
        basic.extend(["\x1b[", &numbers[1..numbers.len() - 1], rest]);
    }
    basic
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_tells_the_depth() {
        for (variables, depth) in [
            ("TERM=xterm-256color", Depth::Indexed),
            ("TERM=xterm-256color COLORTERM=truecolor", Depth::Rgb),
            ("TERM=xterm-256color COLORTERM=truecolor NO_COLOR=0", Depth::None),
            ("TERM=linux NO_COLOR=", Depth::Sixteen),
            ("TERM=vt100", Depth::None),
            ("", Depth::Indexed),
        ] {
            let variable =
                |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(&format!("{name}="))).map(Into::into);
            assert_eq!(Depth::detect(variable), depth, "{variables}");
        }
    }

    #[test]
    fn a_colour_keeps_its_hue_with_fewer_colours() {
        assert_eq!([[255, 95, 90], [30, 30, 30]].map(nearest_index), [203, 234].map(Color::Indexed));
        let theme = Theme::dark();
        assert_eq!([theme.error, theme.good, theme.warning].map(hue), [1, 2, 3].map(Color::Indexed));
        assert_eq!(hue(theme.text), Color::Reset);
        let written = "\x1b[38;5;1;49m;38;5;1;\x1b[38;5;12m\x1b[38;5H\x1b[?25l";
        assert_eq!(with_basic_codes(written), "\x1b[31;49m;38;5;1;\x1b[94m\x1b[38;5H\x1b[?25l");
    }
}
