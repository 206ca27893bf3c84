//! The state of the Shapes view: a list of forms, and a cursor in one of the chosen form's grids.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::mouse::Target;
use crate::arch::SmVersion;
use crate::shapes::{Page, Shape, on_chip};

/// The form that most kernels use, and so the one to start with.
const USUAL: &str = "m16n8k16.row.col.f32.f16.f16.f32";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ShapeBrowser {
    pub(crate) chip: SmVersion,
    all: Vec<Shape>,
    pub(crate) filter: String,
    pub(crate) shape: Option<Shape>,
    /// Whether the PTX and the builder's call take the grids' place.
    pub(crate) shows_code: bool,
    pub(crate) grid: usize,
    /// Row and column.
    pub(crate) cell: [u32; 2],
}

impl ShapeBrowser {
    pub(crate) fn new(chip: SmVersion, shape: Option<Shape>) -> Self {
        let all = on_chip(chip);
        let usual = all.iter().find(|shape| shape.matches(USUAL)).or(all.iter().find(|shape| shape.matches("m16n8")));
        Self {
            chip,
            shape: shape.or(usual.copied()),
            all,
            filter: String::new(),
            shows_code: false,
            grid: 0,
            cell: [0, 0],
        }
    }

    /// A filter that is a number stands for that descriptor.
    pub(crate) fn listed(&self) -> Vec<Shape> {
        let matching = || self.all.iter().copied().filter(|shape| shape.matches(&self.filter)).collect();
        Shape::of_number(&self.filter).map_or_else(matching, |descriptor| vec![descriptor])
    }

    pub(crate) fn position(&self, listed: &[Shape]) -> Option<usize> {
        let name = self.shape?.name();
        listed.iter().position(|shape| shape.name() == name)
    }

    fn page(&self) -> Page {
        self.shape.map(Shape::page).unwrap_or_default()
    }

    /// The group of the cursor's cell, such as the thread that holds it.
    pub(crate) fn group(&self, page: &Page) -> Option<u32> {
        Some(page.grids.get(self.grid)?.picture.as_ref()?.cell(self.cell)?.group)
    }

    pub(crate) fn change_chip(&mut self, chip: SmVersion) {
        (self.chip, self.all) = (chip, on_chip(chip));
        self.choose(0);
    }

    /// Moves along the list. A form that is not in it gives way to the first that is.
    fn choose(&mut self, by: isize) {
        let listed = self.listed();
        let next =
            self.position(&listed).map_or(0, |position| position.saturating_add_signed(by).min(listed.len() - 1));
        self.shape = listed.get(next).copied();
        self.move_cell(0, 0);
    }

    fn move_cell(&mut self, down: i32, right: i32) {
        let grids = self.page().grids;
        self.grid = self.grid.min(grids.len().saturating_sub(1));
        let size = grids.get(self.grid).and_then(|grid| grid.picture.as_ref()).map_or([1, 1], |picture| picture.size());
        self.cell =
            [(0, down), (1, right)].map(|(axis, by)| self.cell[axis].saturating_add_signed(by).min(size[axis] - 1));
    }

    /// Goes to the first cell of the next group, or of the one before.
    fn change_group(&mut self, forwards: bool) {
        let page = self.page();
        let Some(picture) = page.grids.get(self.grid).and_then(|grid| grid.picture.as_ref()) else { return };
        let ([rows, columns], current) = (picture.size(), self.group(&page).unwrap_or(0));
        let cells = (0..rows * columns).map(|index| [index / columns, index % columns]);
        let distance = |group: u32| if forwards { group.wrapping_sub(current) } else { current.wrapping_sub(group) };
        let nearest = cells.filter_map(|at| Some((distance(picture.cell(at)?.group).wrapping_sub(1), at))).min();
        self.cell = nearest.map_or(self.cell, |(_, at)| at);
    }

    pub(crate) fn click(&mut self, target: Target) {
        match target {
            Target::Row(row) => self.shape = self.listed().get(row).copied().or(self.shape),
            Target::Cell(grid, cell) => (self.grid, self.cell) = (grid, cell),
            Target::Background | Target::Switch(_) => {}
        }
        self.move_cell(0, 0);
    }

    pub(crate) fn key(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Up => self.move_cell(-1, 0),
            KeyCode::Down => self.move_cell(1, 0),
            KeyCode::Left => self.move_cell(0, -1),
            KeyCode::Right => self.move_cell(0, 1),
            KeyCode::Enter => self.shows_code = !self.shows_code,
            KeyCode::PageUp => self.choose(-1),
            KeyCode::PageDown => self.choose(1),
            KeyCode::Tab | KeyCode::BackTab => {
                let count = self.page().grids.len().max(1);
                self.grid = (self.grid + if key.code == KeyCode::Tab { 1 } else { count - 1 }) % count;
                self.move_cell(0, 0);
            }
            KeyCode::Char(bracket @ ('[' | ']')) => self.change_group(bracket == ']'),
            KeyCode::Char(letter) if !key.modifiers.contains(KeyModifiers::CONTROL) && self.filter.len() < 60 => {
                self.filter.push(letter);
                self.choose(0);
            }
            KeyCode::Backspace => {
                self.filter.pop();
                self.choose(0);
            }
            _ => {}
        }
    }
}
