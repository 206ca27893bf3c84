//! A page as an SVG picture in the shape of a slide.

use std::fmt::Write;
use std::ops::Range;

use super::{Cursor, HUES, Mark, Page, Picture};
use crate::text::printable;

const SIZE: [f32; 2] = [1600.0, 900.0];
const MARGIN: f32 = 40.0;
/// The width of a character of the monospace font, as a share of its size.
const CHARACTER: f32 = 0.61;
const NOTE_FONT: f32 = 19.0;
// These are before a grid is scaled.
const FONT: f32 = 12.0;
const ROW: f32 = 28.0;
const GAP: f32 = 30.0;
const MOST_SCALE: f32 = 2.6;
const HIGHLIGHT: &str = "#c2185b";

/// The rows and the columns of a grid that are to be drawn.
pub(crate) type Window = [Range<u32>; 2];

fn text(svg: &mut String, [x, y]: [f32; 2], size: f32, attributes: &str, words: &str) {
    let escaped = printable(words).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let _ = writeln!(svg, r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" {attributes}>{escaped}</text>"#);
}

/// One grid, drawn from the origin.
struct Figure {
    svg: String,
    size: [f32; 2],
}

impl Page {
    fn figure(&self, grid: usize, cursor: Option<Cursor>, window: Option<Window>) -> Figure {
        const CENTRED: &str = r#"text-anchor="middle""#;
        let (title, mut svg) = (&self.grids[grid].title, String::new());
        let Some(picture) = self.picture(grid) else {
            let lines = textwrap::wrap(title, 30);
            (1..).zip(&lines).for_each(|(row, line)| text(&mut svg, [0.0, 18.0 * row as f32], FONT + 1.0, "", line));
            return Figure { svg, size: [31.0 * CHARACTER * (FONT + 1.0), 18.0 * lines.len() as f32] };
        };
        text(&mut svg, [0.0, FONT + 1.0], FONT + 1.0, r#"font-weight="bold""#, title);
        let [rows, columns] = window.unwrap_or(picture.size().map(|count| 0..count));
        let caption = picture.caption([rows.start, columns.start]).map_or(0, |it| it.len());
        let characters = picture.label_width().max(picture.heading_width(1)).max(caption * 3 / 4) + 1;
        let [width, left] = [characters.max(3), picture.widths()[1] + 3].map(|count| count as f32 * CHARACTER * FONT);
        let (top, [down, across]) = (2.0 * ROW + 4.0, picture.axes());
        let size = [left + width * columns.len() as f32, top + ROW * rows.len() as f32];
        text(
            &mut svg,
            [(left + size[0]) / 2.0, ROW + 8.0],
            FONT,
            r#"text-anchor="middle" font-style="italic""#,
            &format!("{across} →"),
        );
        let turned = format!(r#"{CENTRED} font-style="italic" transform="rotate(-90)""#);
        text(&mut svg, [-(top + size[1]) / 2.0, FONT], FONT, &turned, &format!("← {down}"));
        let places = |row: u32, column: u32| {
            [left + width * (column - columns.start) as f32, top + ROW * (row - rows.start) as f32]
        };
        for column in columns.clone() {
            text(
                &mut svg,
                [places(rows.start, column)[0] + width / 2.0, top - 6.0],
                FONT - 1.0,
                CENTRED,
                &picture.heading(1, column),
            );
        }
        let (group, mut outlines) = (cursor.and_then(|cursor| self.group(cursor)), String::new());
        for row in rows.clone() {
            text(
                &mut svg,
                [left - 5.0, places(row, columns.start)[1] + 18.0],
                FONT - 1.0,
                r#"text-anchor="end""#,
                &picture.heading(0, row),
            );
            for (at, [x, y]) in columns.clone().map(|column| ([row, column], places(row, column))) {
                let (cell, shape) =
                    (picture.cell(at), format!(r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{ROW}""#));
                let _ = writeln!(svg, r#"<rect {shape} fill="{}" stroke="white"/>"#, fill(picture, at));
                let is_linked = cursor.is_some_and(|it| self.is_linked(it, grid, at));
                let is_alike =
                    cursor.is_some_and(|it| it.grid == grid) && cell.as_ref().is_some_and(|it| Some(it.group) == group);
                let outline = match cursor == Some(Cursor { grid, cell: at }) {
                    true => Some((HIGHLIGHT, 3.0)),
                    false if is_linked || picture.mark(at) == Mark::Touched => Some((HIGHLIGHT, 1.2)),
                    false => is_alike.then_some(("#222", 1.2)),
                };
                outlines.extend(outline.map(|(colour, width)| {
                    format!("<rect {shape} fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\"/>\n")
                }));
                let (Some(cell), caption) = (cell, picture.caption(at)) else { continue };
                text(
                    &mut svg,
                    [x + width / 2.0, y + if caption.is_some() { 13.0 } else { 18.0 }],
                    FONT,
                    CENTRED,
                    &cell.label,
                );
                caption.inspect(|it| {
                    text(&mut svg, [x + width / 2.0, y + 24.0], 8.0, r##"text-anchor="middle" fill="#444""##, it)
                });
            }
        }
        Figure {
            svg: svg + &outlines,
            size: [size[0].max(title.chars().count() as f32 * CHARACTER * (FONT + 1.0)), size[1]],
        }
    }

    /// With `windows`, only the grids that have one are drawn.
    pub(crate) fn slide(&self, title: &str, cursor: Option<Cursor>, windows: &[Option<Window>]) -> String {
        let (mut svg, room) = (String::new(), SIZE[0] - 2.0 * MARGIN);
        let title_size = (room / CHARACTER / title.chars().count().max(1) as f32).min(32.0).floor();
        text(&mut svg, [MARGIN, MARGIN + 22.0], title_size, r#"font-weight="bold""#, title);
        let described = cursor.and_then(|cursor| Some(self.picture(cursor.grid)?.describe(cursor.cell)));
        let notes = described
            .iter()
            .chain(&self.notes)
            .flat_map(|note| textwrap::wrap(note, (room / CHARACTER / NOTE_FONT) as usize));
        let (notes, line_height): (Vec<_>, _) = (notes.take(12).collect(), 1.3 * NOTE_FONT);
        let (top, bottom) = (2.4 * MARGIN, SIZE[1] - MARGIN - line_height * notes.len() as f32);
        for (row, note) in (1..).zip(&notes) {
            text(
                &mut svg,
                [MARGIN, bottom + 10.0 + line_height * row as f32],
                NOTE_FONT,
                r#"xml:space="preserve""#,
                note,
            );
        }

        let shown = (0..self.grids.len()).filter(|&grid| windows.get(grid).is_none_or(Option::is_some));
        let figures: Vec<_> =
            shown.map(|grid| self.figure(grid, cursor, windows.get(grid).cloned().flatten())).collect();
        let extent =
            |row: &[Figure]| row.iter().fold([-GAP, 0f32], |[x, y], it| [x + GAP + it.size[0], y.max(it.size[1])]);
        let scale_for = |in_row: usize| {
            let [width, height] =
                figures.chunks(in_row).map(extent).fold([0f32, -GAP], |[x, y], it| [x.max(it[0]), y + GAP + it[1]]);
            (room / width).min((bottom - top) / height).min(MOST_SCALE)
        };
        let in_row = (1..=figures.len()).max_by(|&a, &b| scale_for(a).total_cmp(&scale_for(b))).unwrap_or(1);
        let (scale, mut y) = (scale_for(in_row), top);
        for row in figures.chunks(in_row) {
            let mut x = (SIZE[0] - scale * extent(row)[0]) / 2.0;
            for figure in row {
                let _ =
                    write!(svg, "<g transform=\"translate({x:.1} {y:.1}) scale({scale:.4})\">\n{}</g>\n", figure.svg);
                x += scale * (figure.size[0] + GAP);
            }
            y += scale * (extent(row)[1] + GAP);
        }
        let [width, height] = SIZE;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\">\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n{svg}</svg>\n"
        )
    }
}

fn fill(picture: &dyn Picture, at: [u32; 2]) -> String {
    match (picture.cell(at), picture.mark(at)) {
        (_, Mark::Bad) => "#ef9a9a".to_owned(),
        (None, _) | (_, Mark::Idle) => "#eee".to_owned(),
        (Some(cell), _) => format!("hsl({}, 70%, {}%)", cell.hue * 360 / HUES, 90 - cell.group % 4 * 5),
    }
}
