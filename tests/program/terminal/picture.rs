//! The README's picture, which is the real app's screens, one after another.
//!
//! `INSTA_UPDATE=always cargo test --test program picture` makes it again.

use std::fmt::Write;
use std::time::Duration;

use portable_pty::PtySize;
use vt100::{Cell, Color, Screen};

use super::{PATIENCE, Session};

const SIZE: [u16; 2] = [34, 124];
/// The height and the width of a character.
const CELL: [u16; 2] = [16, 8];
/// A screen that has not changed for so long is taken to be final.
const QUIET: Duration = Duration::from_secs(3);
/// For each frame.
const SECONDS: usize = 4;

/// The 256 colours of a terminal: sixteen of its own choice, a cube, and greys.
fn of_palette(index: u32) -> u32 {
    const OWN: [u32; 8] = [0x282c34, 0xe06c75, 0x98c379, 0xe5c07b, 0x61afef, 0xc678dd, 0x56b6c2, 0xabb2bf];
    let level = |step: u32| if step == 0 { 0 } else { 55 + 40 * step };
    match index {
        8 => 0x6b7380,
        0..16 => OWN[index as usize % 8],
        16..232 => level((index - 16) / 36) << 16 | level((index - 16) / 6 % 6) << 8 | level((index - 16) % 6),
        _ => (8 + 10 * (index - 232)) * 0x01_0101,
    }
}

/// The text's colour, the background's, and whether it is bold.
fn look(cell: &Cell) -> (String, String, bool) {
    let hex = |colour, default: &str| match colour {
        Color::Rgb(red, green, blue) => format!("#{red:02x}{green:02x}{blue:02x}"),
        Color::Idx(index) => format!("#{:06x}", of_palette(index.into())),
        Color::Default => default.to_owned(),
    };
    let (text, background) = (hex(cell.fgcolor(), "#d8dee9"), hex(cell.bgcolor(), "#16181d"));
    if cell.inverse() { (background, text, cell.bold()) } else { (text, background, cell.bold()) }
}

fn frame(screen: &Screen) -> String {
    let ([rows, columns], [height, width]) = (SIZE, CELL);
    let (mut backgrounds, mut texts) = (String::new(), String::new());
    for row in 0..rows {
        let (cells, y): (Vec<_>, _) =
            ((0..columns).map(|column| screen.cell(row, column).unwrap()).collect(), row * height);
        let mut x = 0;
        for run in cells.chunk_by(|one, other| look(one).1 == look(other).1) {
            let (fill, length) = (look(run[0]).1, run.len() as u16 * width);
            writeln!(backgrounds, r#"<rect x="{x}" y="{y}" width="{length}" height="{height}" fill="{fill}"/>"#)
                .unwrap();
            x += length;
        }
        // Each word has its own place and length, since fonts differ in their widths.
        let (is_blank, mut x) = (|cell: &Cell| cell.contents().trim().is_empty(), 0);
        for run in cells.chunk_by(|one, other| look(one) == look(other) && is_blank(one) == is_blank(other)) {
            let ((fill, _, is_bold), length) = (look(run[0]), run.len() as u16 * width);
            let word: String = run.iter().map(|cell| cell.contents()).collect();
            if !is_blank(run[0]) {
                let (word, weight) = (
                    word.replace('&', "&amp;").replace('<', "&lt;"),
                    if is_bold { r#" font-weight="bold""# } else { "" },
                );
                writeln!(
                    texts,
                    r#"<text x="{x}" y="{}" textLength="{length}" fill="{fill}"{weight}>{word}</text>"#,
                    y + 12
                )
                .unwrap();
            }
            x += length;
        }
    }
    format!("<g shape-rendering=\"crispEdges\">\n{backgrounds}</g>\n{texts}")
}

/// A viewer that cannot animate shows the first frame.
fn film(frames: &[String]) -> String {
    let ([rows, columns], [height, width], count) = (SIZE, CELL, frames.len());
    let font = "DejaVu Sans Mono, Menlo, Consolas, monospace";
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {} {}\" font-family=\"{font}\" font-size=\"13.3\">\n",
        columns * width,
        rows * height
    );
    for (index, frame) in frames.iter().enumerate() {
        let turns: Vec<_> = (0..count).map(|turn| if turn == index { "inline" } else { "none" }).collect();
        let animation = format!(r#"values="{}" dur="{}s" repeatCount="indefinite""#, turns.join(";"), count * SECONDS);
        writeln!(svg, r#"<g display="{}"><animate attributeName="display" {animation}/>{frame}</g>"#, turns[0])
            .unwrap();
    }
    svg + "</svg>\n"
}

/// Each spec with the keys that lead to each of its frames, and a text that is there when they have been taken.
const SCENES: [(&str, &[(&str, &str)]); 2] = [
    (include_str!("../../../samples/kernel.toml"), &[("", "run: passed"), ("\x1bd", "block 0")]),
    (
        include_str!("../../../samples/lesson-11-tracing.toml"),
        &[("", "Step 1"), ("\x1bd", "block 0"), ("\r", "A[8][0]")],
    ),
];

#[test]
fn the_readme_has_a_picture_of_the_real_screen() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/screen.svg");
    let updates = std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always");
    let (stored, mut frames) = (std::fs::read_to_string(path).unwrap_or_default().replace('\r', ""), Vec::new());
    for (spec, shots) in SCENES {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("kernel.toml"), spec).unwrap();
        let colours = [("TERM", "xterm-256color"), ("COLORTERM", "truecolor")];
        let mut session = Session::start_with(folder.path(), &["kernel.toml"], &colours);
        session.shows("run: ");
        session.screen.screen_mut().set_size(SIZE[0].try_into().unwrap(), SIZE[1].try_into().unwrap());
        session.master.resize(PtySize { rows: SIZE[0], cols: SIZE[1], ..PtySize::default() }).unwrap();
        for (keys, text) in shots {
            session.press(keys).shows(text);
            while updates || !stored.contains(&frame(session.screen.screen())) {
                if !session.receive(if updates { QUIET } else { PATIENCE }) {
                    assert!(updates, "docs/screen.svg lacks this screen:\n{}", session.screen.screen().contents());
                    break;
                }
            }
            frames.push(frame(session.screen.screen()));
        }
    }
    match updates {
        true => std::fs::write(path, film(&frames)).unwrap(),
        false => assert!(film(&frames) == stored, "docs/screen.svg has other frames"),
    }
}
