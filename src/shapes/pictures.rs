//! A shape as text, as JSON and as SVG.

use std::fmt::Write;

use serde_json::{Value, json};

use super::Shape;
use crate::layout::Fragment;

/// The thread that holds each cell, row by row.
fn owners(fragment: Fragment) -> impl Iterator<Item = impl Iterator<Item = u32>> {
    let [rows, columns] = fragment.size();
    (0..rows).map(move |row| (0..columns).map(move |column| fragment.owner(row, column).0))
}

impl Shape {
    pub(crate) fn text(self) -> String {
        let mut text = format!("{}\non {}\n", self.name(), self.targets());
        for grid in self.grids() {
            let _ = writeln!(text, "\n{}", grid.title());
            let (Ok(fragment), Some(formula)) = (grid.fragment, grid.formula()) else { continue };
            let _ = writeln!(text, "{formula}");
            let width = if fragment.threads() > 100 { 4 } else { 3 };
            text.extend(
                owners(fragment).map(|row| row.map(|thread| format!("{thread:width$}")).collect::<String>() + "\n"),
            );
        }
        text + &format!("\nPTX:  {}\nRust: {}\n", self.ptx(), self.rust())
    }

    /// For each matrix, the `[row, column]` of each element of each thread, or null.
    pub(crate) fn json(self) -> Value {
        let cells = |fragment: Fragment| {
            let of_thread =
                |thread| (0..fragment.elements()).map(|element| fragment.cell(thread, element)).collect::<Vec<_>>();
            (0..fragment.threads()).map(of_thread).collect::<Vec<_>>()
        };
        let [a, b, c] = self.grids().map(|grid| grid.fragment.ok().map(cells));
        json!({ "form": self.name(), "a": a, "b": b, "c": c, "targets": self.targets(), "ptx": self.ptx(), "rust": self.rust() })
    }

    /// The grids one below another. Lanes that share a row have one hue.
    pub(crate) fn svg(self) -> String {
        const CELL: u32 = 26;
        const MARGIN: u32 = 16;
        const LINE: u32 = 22;
        const LEAST_WIDTH: u32 = 960;
        let (mut body, mut y, mut width) = (String::new(), MARGIN, LEAST_WIDTH);
        let caption = |body: &mut String, y: &mut u32, text: &str| {
            *y += LINE;
            let _ = writeln!(body, r#"<text x="{MARGIN}" y="{}" font-size="14">{text}</text>"#, *y - 6);
        };
        caption(&mut body, &mut y, self.name());
        for grid in self.grids() {
            y += MARGIN;
            [Some(grid.title()), grid.formula()].iter().flatten().for_each(|text| caption(&mut body, &mut y, text));
            for row in grid.fragment.into_iter().flat_map(owners) {
                for (x, thread) in (MARGIN..).step_by(CELL as usize).zip(row) {
                    let fill = format!("hsl({}, 70%, {}%)", thread % 32 / 4 * 45, 88 - thread % 4 * 7);
                    let _ = write!(
                        body,
                        r#"<rect x="{x}" y="{y}" width="{CELL}" height="{CELL}" fill="{fill}" stroke="white"/>"#
                    );
                    let _ = writeln!(
                        body,
                        r#"<text x="{}" y="{}" font-size="11" text-anchor="middle">{thread}</text>"#,
                        x + CELL / 2,
                        y + 17
                    );
                    width = width.max(x + CELL + MARGIN);
                }
                y += CELL;
            }
        }
        let size = format!(r#"width="{width}" height="{}""#, y + MARGIN);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"monospace\">\n<rect {size} fill=\"white\"/>\n{body}</svg>\n"
        )
    }
}
