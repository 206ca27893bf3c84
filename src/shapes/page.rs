//! What is shown of a shape, apart from how: some sentences, and grids of labelled cells.

/// The colours among which cells choose.
pub(crate) const HUES: u32 = 8;

pub(crate) struct Cell {
    pub(crate) label: String,
    /// Cells of one group light up together, such as those that one thread holds.
    pub(crate) group: u32,
    pub(crate) hue: u32,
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
    /// The heading of a row (`axis` 0) or of a column, if its position does not say it all.
    fn heading(&self, _axis: usize, _index: u32) -> Option<String> {
        None
    }
    /// The cells of each thread, in the order of its registers, if the picture is of registers.
    fn cells_by_thread(&self) -> Option<Vec<Vec<[u32; 2]>>> {
        None
    }

    /// The characters that a column and the rows' headings take, each with a gap.
    fn widths(&self) -> [usize; 2] {
        let longest = |axis: usize| (0..self.size()[axis]).filter_map(|at| Some(self.heading(axis, at)?.len())).max();
        [self.label_width().max(longest(1).unwrap_or(0)) + 1, longest(0).map_or(0, |width| width + 1)]
    }
}

pub(crate) struct Grid {
    pub(crate) title: String,
    pub(crate) formula: Option<String>,
    /// Without one, the title says why.
    pub(crate) picture: Option<Box<dyn Picture>>,
}

impl Grid {
    pub(super) fn new(title: impl Into<String>, picture: impl Picture + 'static) -> Self {
        Self { title: title.into(), formula: None, picture: Some(Box::new(picture)) }
    }

    pub(super) fn missing(name: &str, why: &str) -> Self {
        Self { title: format!("{name}: {why}"), formula: None, picture: None }
    }
}

#[derive(Default)]
pub(crate) struct Page {
    pub(crate) notes: Vec<String>,
    pub(crate) grids: Vec<Grid>,
    /// Whether the grids are A, B and C, such that a cell of C comes from its row of A and its column of B.
    pub(crate) is_mma: bool,
}
