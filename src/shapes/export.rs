//! A shape as text and as JSON.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Cell, Picture, Shape};

const TEXT_WIDTH: usize = 100;

fn rows(picture: &dyn Picture) -> impl Iterator<Item = (u32, impl Iterator<Item = Option<Cell>>)> {
    let [rows, columns] = picture.size();
    (0..rows).map(move |row| (row, (0..columns).map(move |column| picture.cell([row, column]))))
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
            let mut line = |heading: String, labels: Vec<String>| {
                let labels: String = labels.iter().map(|label| format!("{label:>width$}")).collect();
                let _ = writeln!(text, "{heading:left$}{labels}");
            };
            line(String::new(), (0..picture.size()[1]).map(|column| picture.heading(1, column)).collect());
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
}
