//! What is shown of a shape, apart from how: some sentences, and grids of labelled cells.

use crate::sim::recording::Value;

/// The colours among which cells choose.
pub(crate) const HUES: u32 = 8;

pub(crate) struct Cell {
    pub(crate) label: String,
    /// Cells of one group light up together, such as those that one thread holds.
    pub(crate) group: u32,
    pub(crate) hue: u32,
}

/// What sets a cell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Plain,
    /// The present step changes it or touches it.
    Touched,
    /// It is undefined or wrong.
    Bad,
    /// It takes no part.
    Idle,
}

pub(crate) trait Picture {
    /// Rows and columns.
    fn size(&self) -> [u32; 2];
    /// The characters of its longest label.
    fn label_width(&self) -> usize;
    /// `None` where nothing lies.
    fn cell(&self, at: [u32; 2]) -> Option<Cell>;
    /// All that there is to say of one cell.
    fn describe(&self, at: [u32; 2]) -> String;
    /// The heading of a row (`axis` 0) or of a column.
    fn heading(&self, _axis: usize, index: u32) -> String {
        index.to_string()
    }
    /// What its rows and its columns are.
    fn axes(&self) -> [&'static str; 2] {
        ["row", "column"]
    }
    fn mark(&self, _at: [u32; 2]) -> Mark {
        Mark::Plain
    }
    /// The register that holds a cell, for a picture that has room for two lines in each.
    fn caption(&self, _at: [u32; 2]) -> Option<String> {
        None
    }
    /// What a cell shows of a recorded run.
    fn value(&self, _at: [u32; 2]) -> Option<Value> {
        None
    }
    /// The cells of each thread, in the order of its registers, if the picture is of registers.
    fn cells_by_thread(&self) -> Option<Vec<Vec<[u32; 2]>>> {
        None
    }

    /// The characters that a column and the rows' headings take, each with a gap.
    fn widths(&self) -> [usize; 2] {
        [self.label_width().max(self.heading_width(1)) + 1, self.heading_width(0) + 1]
    }

    /// Of very many, the longest are at the end.
    fn heading_width(&self, axis: usize) -> usize {
        let count = self.size()[axis];
        (count.saturating_sub(512)..count).map(|at| self.heading(axis, at).chars().count()).max().unwrap_or(0)
    }
}

pub(crate) struct Grid {
    pub(crate) title: String,
    pub(crate) formula: Option<String>,
    /// Without one, the title says why.
    pub(crate) picture: Option<Box<dyn Picture>>,
}

impl Grid {
    pub(crate) fn new(title: impl Into<String>, picture: impl Picture + 'static) -> Self {
        Self { title: title.into(), formula: None, picture: Some(Box::new(picture)) }
    }

    pub(crate) fn missing(name: &str, why: &str) -> Self {
        Self { title: format!("{name}: {why}"), formula: None, picture: None }
    }
}

#[derive(Default)]
pub(crate) struct Page {
    pub(crate) notes: Vec<String>,
    pub(crate) grids: Vec<Grid>,
    /// Whether the grids are A, B, C and perhaps D, such that a cell of those comes from its row of A and its column of B.
    pub(crate) is_mma: bool,
}

/// A cell of one of a page's grids.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub(crate) grid: usize,
    /// Row and column.
    pub(crate) cell: [u32; 2],
}

impl Page {
    pub(crate) fn of(grid: Grid) -> Self {
        Self { grids: vec![grid], ..Self::default() }
    }

    pub(crate) fn picture(&self, grid: usize) -> Option<&dyn Picture> {
        self.grids.get(grid)?.picture.as_deref()
    }

    /// The nearest place on the page to that so many rows and columns away.
    pub(crate) fn moved(&self, cursor: Cursor, by: [i32; 2]) -> Cursor {
        let grid = cursor.grid.min(self.grids.len().saturating_sub(1));
        let size = self.picture(grid).map_or([1, 1], Picture::size);
        Cursor {
            grid,
            cell: [0, 1].map(|axis| cursor.cell[axis].saturating_add_signed(by[axis]).min(size[axis].max(1) - 1)),
        }
    }

    pub(crate) fn turned(&self, cursor: Cursor, forwards: bool) -> Cursor {
        let count = self.grids.len().max(1);
        self.moved(Cursor { grid: (cursor.grid + if forwards { 1 } else { count - 1 }) % count, ..cursor }, [0; 2])
    }

    /// The group of the cursor's cell, such as the thread that holds it.
    pub(crate) fn group(&self, cursor: Cursor) -> Option<u32> {
        Some(self.picture(cursor.grid)?.cell(cursor.cell)?.group)
    }

    /// The row and the column of another grid that feed the cursor's cell, or that it feeds. `None` stands for all.
    pub(crate) fn linked(&self, cursor: Cursor, grid: usize) -> Option<[Option<u32>; 2]> {
        let [row, column] = cursor.cell.map(Some);
        match (cursor.grid.min(2), grid.min(2)) {
            _ if !self.is_mma || grid == cursor.grid => None,
            (2, 2) => Some([row, column]),
            (0, 2) | (1, 2) if grid + 1 < self.grids.len() => None,
            (2, 0) | (0, 2) => Some([row, None]),
            (2, 1) | (1, 2) => Some([None, column]),
            _ => None,
        }
    }

    pub(crate) fn is_linked(&self, cursor: Cursor, grid: usize, at: [u32; 2]) -> bool {
        self.linked(cursor, grid)
            .is_some_and(|lines| (0..2).all(|axis| lines[axis].is_none_or(|line| line == at[axis])))
    }
}

/// Such as `2×3 + 1×0 + 4 = 10`. Of many terms, the middle ones are left out.
pub(crate) fn spelt_sum(factors: &[[String; 2]], addend: Option<String>, sum: &str) -> String {
    const MOST: usize = 32;
    let mut terms: Vec<_> = factors.iter().map(|[a, b]| format!("{a}×{b}")).collect();
    if terms.len() > MOST {
        terms.splice(MOST - 1..terms.len() - 1, ["…".to_owned()]);
    }
    terms.extend(addend.map(|addend| format!("{addend} from C")));
    format!("{sum} = {}", terms.join(" + "))
}
