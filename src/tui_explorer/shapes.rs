//! The state of the Shapes view: a list of forms, and a cursor in one of the chosen form's matrices.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::arch::SmVersion;
use crate::layout::Fragment;
use crate::shapes::{Shape, on_chip};

/// The form that most kernels use, and so the one to start with.
const USUAL: &str = "m16n8k16.row.col.f32.f16.f16.f32";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct ShapeBrowser {
    pub(super) chip: SmVersion,
    all: Vec<Shape>,
    pub(super) filter: String,
    pub(super) shape: Option<Shape>,
    /// 0, 1 or 2 for A, B or C.
    pub(super) matrix: usize,
    /// Row and column.
    pub(super) cell: [u32; 2],
}

impl ShapeBrowser {
    pub(super) fn new(chip: SmVersion, shape: Option<Shape>) -> Self {
        let all = on_chip(chip);
        let usual = all
            .iter()
            .find(|shape| shape.matches(USUAL))
            .or(all.iter().find(|shape| shape.grids()[0].fragment.is_ok()));
        Self { chip, shape: shape.or(usual.copied()), all, filter: String::new(), matrix: 0, cell: [0, 0] }
    }

    pub(super) fn listed(&self) -> Vec<Shape> {
        self.all.iter().copied().filter(|shape| shape.matches(&self.filter)).collect()
    }

    fn fragment(&self) -> Option<Fragment> {
        self.shape?.grids()[self.matrix].fragment.ok()
    }

    /// The thread that holds the cursor's cell.
    pub(super) fn thread(&self) -> Option<u32> {
        Some(self.fragment()?.owner(self.cell[0], self.cell[1]).0)
    }

    pub(super) fn change_chip(&mut self, chip: SmVersion) {
        (self.chip, self.all) = (chip, on_chip(chip));
        self.choose(0);
    }

    /// Moves along the list. A form that is not in it gives way to the first that is.
    fn choose(&mut self, by: isize) {
        let listed = self.listed();
        let position = listed.iter().position(|shape| Some(shape.name()) == self.shape.map(Shape::name));
        let next = position.map_or(0, |position| position.saturating_add_signed(by).min(listed.len() - 1));
        self.shape = listed.get(next).copied();
        self.move_cell(0, 0);
    }

    fn move_cell(&mut self, down: i32, right: i32) {
        let size = self.fragment().map_or([1, 1], Fragment::size);
        self.cell =
            [(0, down), (1, right)].map(|(axis, by)| self.cell[axis].saturating_add_signed(by).min(size[axis] - 1));
    }

    fn change_thread(&mut self, forwards: bool) {
        if let Some((fragment, thread)) = self.fragment().zip(self.thread()) {
            let next = thread + if forwards { 1 } else { fragment.threads() - 1 };
            self.cell = fragment.cell(next % fragment.threads(), 0);
        }
    }

    pub(super) fn key(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Up => self.move_cell(-1, 0),
            KeyCode::Down => self.move_cell(1, 0),
            KeyCode::Left => self.move_cell(0, -1),
            KeyCode::Right => self.move_cell(0, 1),
            KeyCode::PageUp => self.choose(-1),
            KeyCode::PageDown => self.choose(1),
            KeyCode::Tab | KeyCode::BackTab => {
                self.matrix = (self.matrix + if key.code == KeyCode::Tab { 1 } else { 2 }) % 3;
                self.move_cell(0, 0);
            }
            KeyCode::Char(bracket @ ('[' | ']')) => self.change_thread(bracket == ']'),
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
