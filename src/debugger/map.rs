//! The wrong values of a result, as a page.

use std::sync::Arc;

use crate::launch::{Patch, WrongMap};
use crate::shapes::{Cell, Grid, Mark, Page, Picture};

/// The map at one scale.
#[derive(Clone)]
pub(crate) struct MapView {
    map: Arc<WrongMap>,
    pub(crate) columns: usize,
    scale: [usize; 2],
    patches: Arc<Vec<Vec<Patch>>>,
}

impl MapView {
    /// With no more rows and columns of patches than `room`.
    pub(crate) fn new(map: &Arc<WrongMap>, columns: usize, room: [usize; 2]) -> Self {
        let columns = columns.clamp(1, map.size(1)[0]);
        let scale = map.scale(columns, room);
        Self { map: Arc::clone(map), columns, scale, patches: Arc::new(map.patches(columns, scale)) }
    }

    fn patch(&self, [row, column]: [u32; 2]) -> Option<Patch> {
        self.patches.get(row as usize)?.get(column as usize).copied()
    }

    /// The first wrong element of a patch.
    pub(crate) fn wrong_element(&self, at: [u32; 2]) -> Option<(String, Vec<u64>)> {
        Some((self.map.buffer.clone(), vec![self.patch(at)?.first_wrong? as u64]))
    }

    pub(crate) fn first_wrong(&self) -> Option<[u32; 2]> {
        (0..)
            .zip(self.patches.iter())
            .find_map(|(row, patches)| Some([row, patches.iter().position(|it| it.wrong > 0)? as u32]))
    }

    pub(crate) fn page(&self) -> Page {
        Page::of(Grid::new(self.map.title(self.columns, self.scale), self.clone()))
    }
}

impl Picture for MapView {
    fn size(&self) -> [u32; 2] {
        [self.patches.len(), self.patches.first().map_or(0, Vec::len)].map(|count| count as u32)
    }

    fn label_width(&self) -> usize {
        1
    }

    /// Its headings stand only where they fit.
    fn widths(&self) -> [usize; 2] {
        [2, self.heading_width(0) + 1]
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        self.patch(at).map(|patch| Cell { label: patch.sign().into(), group: at[0] << 16 | at[1], hue: 3 })
    }

    fn describe(&self, at: [u32; 2]) -> String {
        let [rows, columns] =
            self.map.spans(self.columns, self.scale, at.map(|it| it as usize)).map(|span| match span.len() {
                0 | 1 => format!(" {}", span.start),
                _ => format!("s {} to {}", span.start, span.end - 1),
            });
        let verdict = match self.patch(at).unwrap_or_default() {
            Patch { compared: 0, .. } => "not written by the blocks that ran".to_owned(),
            Patch { wrong: 0, .. } => "right".to_owned(),
            Patch { wrong, compared, .. } => format!("{wrong} of {compared} wrong; Enter follows the first back"),
        };
        format!("Row{rows}, column{columns}: {verdict}")
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        (index as usize * self.scale[axis]).to_string()
    }

    fn mark(&self, at: [u32; 2]) -> Mark {
        if self.patch(at).is_some_and(|patch| patch.wrong > 0) { Mark::Bad } else { Mark::Plain }
    }
}
