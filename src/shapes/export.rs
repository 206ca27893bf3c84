//! A shape as text, as JSON and as SVG.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Cell, HUES, Picture, Shape};

const TEXT_WIDTH: usize = 100;

fn rows(picture: &dyn Picture) -> impl Iterator<Item = (u32, impl Iterator<Item = Option<Cell>>)> {
    let [rows, columns] = picture.size();
    (0..rows).map(move |row| (row, (0..columns).map(move |column| picture.cell([row, column]))))
}

fn column_headings(picture: &dyn Picture) -> Option<Vec<String>> {
    (0..picture.size()[1]).map(|column| picture.heading(1, column)).collect()
}

/// An SVG picture that grows downwards.
struct Drawing {
    body: String,
    y: u32,
    width: u32,
}

impl Drawing {
    const MARGIN: u32 = 16;
    const ROW: u32 = 26;
    /// Of the monospace font, in captions.
    const CHARACTER: f32 = 8.5;

    fn span(characters: usize) -> u32 {
        (characters as f32 * Self::CHARACTER).ceil() as u32
    }

    fn text(&mut self, x: u32, attributes: &str, text: &str) {
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let _ = writeln!(self.body, r#"<text x="{x}" y="{}" {attributes}>{escaped}</text>"#, self.y + 17);
    }

    fn caption(&mut self, text: &str) {
        for line in textwrap::wrap(text, TEXT_WIDTH) {
            self.text(Self::MARGIN, r#"font-size="14" xml:space="preserve""#, &line);
            (self.y, self.width) = (self.y + 22, self.width.max(Self::span(line.len()) + 2 * Self::MARGIN));
        }
    }

    fn picture(&mut self, picture: &dyn Picture) {
        const CENTRED: &str = r#"font-size="11" text-anchor="middle""#;
        let [width, left] = picture.widths().map(Self::span);
        let places = || (Self::MARGIN + left..).step_by(width as usize);
        if let Some(headings) = column_headings(picture) {
            places().zip(headings).for_each(|(x, heading)| self.text(x + width / 2, CENTRED, &heading));
            self.y += Self::ROW;
        }
        for (row, cells) in rows(picture) {
            picture.heading(0, row).inspect(|heading| self.text(Self::MARGIN, r#"font-size="11""#, heading));
            for (x, cell) in places().zip(cells) {
                let fill = cell.as_ref().map_or("#eee".into(), |cell| {
                    format!("hsl({}, 70%, {}%)", cell.hue * 360 / HUES, 88 - cell.group % 4 * 7)
                });
                let size = format!(r#"width="{width}" height="{}""#, Self::ROW);
                let _ = writeln!(self.body, r#"<rect x="{x}" y="{}" {size} fill="{fill}" stroke="white"/>"#, self.y);
                cell.inspect(|cell| self.text(x + width / 2, CENTRED, &cell.label));
                self.width = self.width.max(x + width + Self::MARGIN);
            }
            self.y += Self::ROW;
        }
    }
}

impl Shape {
    pub(crate) fn text(self) -> String {
        let (page, mut text) = (self.page(), format!("{}\non {}\n", self.name(), self.targets()));
        text.extend(page.notes.iter().map(|note| textwrap::fill(note, TEXT_WIDTH) + "\n"));
        for grid in &page.grids {
            let _ = writeln!(text, "\n{}", grid.title);
            text.extend(grid.formula.iter().map(|formula| format!("{formula}\n")));
            let Some(picture) = grid.picture.as_deref() else { continue };
            let [width, left] = picture.widths();
            let mut line = |heading: Option<String>, labels: Vec<String>| {
                let labels: String = labels.iter().map(|label| format!("{label:>width$}")).collect();
                let _ = writeln!(text, "{:left$}{labels}", heading.unwrap_or_default());
            };
            column_headings(picture).into_iter().for_each(|headings| line(None, headings));
            for (row, cells) in rows(picture) {
                line(picture.heading(0, row), cells.map(|cell| cell.map_or(".".into(), |cell| cell.label)).collect());
            }
        }
        text + &self.code().map(|[ptx, rust]| format!("\nPTX:  {ptx}\nRust: {rust}\n")).unwrap_or_default()
    }

    /// `a`, `b` and `c` give the `[row, column]` of each element of each thread, or null. `grids` has every label.
    pub(crate) fn json(self) -> Value {
        let (page, [ptx, rust]) = (self.page(), self.code().map_or([None, None], |code| code.map(Some)));
        let held =
            |index: usize| page.grids.get(index).filter(|_| page.grids.len() == 3)?.picture.as_ref()?.cells_by_thread();
        let labels = |picture: &dyn Picture| {
            let row = |(_, cells)| Iterator::map(cells, |cell: Option<Cell>| Some(cell?.label)).collect::<Vec<_>>();
            rows(picture).map(row).collect::<Vec<_>>()
        };
        let grids = page.grids.iter().map(|grid| {
            json!({ "title": grid.title, "formula": grid.formula, "labels": grid.picture.as_deref().map(labels) })
        });
        json!({
            "form": self.name(), "a": held(0), "b": held(1), "c": held(2), "targets": self.targets(),
            "ptx": ptx, "rust": rust, "notes": page.notes, "grids": grids.collect::<Vec<_>>(),
        })
    }

    /// The grids one below another.
    pub(crate) fn svg(self) -> String {
        let (page, mut drawing) = (self.page(), Drawing { body: String::new(), y: Drawing::MARGIN, width: 0 });
        [self.name()].iter().chain(&page.notes).for_each(|text| drawing.caption(text));
        for grid in &page.grids {
            drawing.y += Drawing::MARGIN;
            [&grid.title].into_iter().chain(&grid.formula).for_each(|text| drawing.caption(text));
            grid.picture.iter().for_each(|picture| drawing.picture(picture.as_ref()));
        }
        let size = format!(r#"width="{}" height="{}""#, drawing.width, drawing.y + Drawing::MARGIN);
        let head = format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace">"#);
        format!("{head}\n<rect {size} fill=\"white\"/>\n{}</svg>\n", drawing.body)
    }
}
