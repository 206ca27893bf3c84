//! The state of the Shapes view: a list of forms, and a cursor in one of the chosen form's grids.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{Overlay, Tone};
use super::mouse::Target;
use super::{App, debugger, prompt};
use crate::arch::SmVersion;
use crate::debugger::Destination;
use crate::shapes::{Cursor, Page, Shape, on_chip};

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
    /// Whether an example's numbers take that of the lanes.
    shows_example: bool,
    pub(crate) cursor: Cursor,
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
            shows_example: false,
            cursor: Cursor::default(),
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

    pub(crate) fn page(&self) -> Page {
        let example = self.shape.filter(|_| self.shows_example).and_then(Shape::example);
        example.or_else(|| self.shape.map(Shape::page)).unwrap_or_default()
    }

    pub(crate) fn change_chip(&mut self, chip: SmVersion) {
        if chip != self.chip {
            (self.chip, self.all) = (chip, on_chip(chip));
            self.choose(0);
        }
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
        self.cursor = self.page().moved(self.cursor, [down, right]);
    }

    /// Goes to the first cell of the next group, or of the one before.
    fn change_group(&mut self, forwards: bool) {
        let page = self.page();
        let Some(picture) = page.picture(self.cursor.grid) else { return };
        let ([rows, columns], current) = (picture.size(), page.group(self.cursor).unwrap_or(0));
        let cells = (0..rows * columns).map(|index| [index / columns, index % columns]);
        let distance = |group: u32| if forwards { group.wrapping_sub(current) } else { current.wrapping_sub(group) };
        let nearest = cells.filter_map(|at| Some((distance(picture.cell(at)?.group).wrapping_sub(1), at))).min();
        self.cursor.cell = nearest.map_or(self.cursor.cell, |(_, at)| at);
    }

    pub(crate) fn click(&mut self, target: Target) {
        match target {
            Target::Row(row) => self.shape = self.listed().get(row).copied().or(self.shape),
            Target::Cell(grid, cell) => self.cursor = Cursor { grid, cell },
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
            KeyCode::Tab | KeyCode::BackTab => self.cursor = self.page().turned(self.cursor, key.code == KeyCode::Tab),
            KeyCode::Char(bracket @ ('[' | ']')) => self.change_group(bracket == ']'),
            KeyCode::Char(letter)
                if !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) && self.filter.len() < 60 =>
            {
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

/// The line at which the kernel has this shape: the cursor's, or else that of its first MMA.
fn line_of(app: &App, shape: Shape) -> Option<u32> {
    let code = app.inspect.code()?;
    let has_it = |&line: &u32| {
        code.operation(line).and_then(|it| Shape::of(it.opcode())).is_some_and(|it| it.name() == shape.name())
    };
    [Some(app.ptx_line()), code.mma].into_iter().flatten().find(has_it)
}

pub(crate) fn key(app: &mut App, mut browser: ShapeBrowser, key: KeyEvent) {
    match (key.code, browser.shape) {
        (KeyCode::Esc, _) => return,
        (KeyCode::Char('>'), Some(shape)) => {
            let (page, cursor) = (browser.page(), browser.cursor);
            return prompt::export_picture(app, Overlay::Shapes(browser), &shape.name(), &page, cursor);
        }
        (KeyCode::Char('='), Some(shape)) => match line_of(app, shape) {
            Some(line) => {
                return debugger::open_at(
                    app,
                    Destination { line: Some(line), ..Destination::default() },
                    Some(debugger::View::Matrices),
                );
            }
            None if shape.example().is_none() => app.say(Tone::Warning, "there are examples only of dense MMAs"),
            None => {
                browser.shows_example ^= true;
                browser.cursor.grid = if browser.shows_example { usize::MAX } else { 0 };
                browser.move_cell(0, 0);
            }
        },
        _ => browser.key(key),
    }
    app.overlay = Some(Overlay::Shapes(browser));
}
