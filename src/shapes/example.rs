//! An MMA's page with small numbers in its cells, for when no kernel has real ones.

use super::Shape;
use super::page::{Cell, Grid, Page, Picture, spelt_sum};
use crate::isa::op;

/// Its shape is in an operand, so the example takes the smallest.
const OF_TCGEN05: [u32; 3] = [64, 8, 16];
const NAMES: [&str; 4] = ["A", "B", "C", "D"];

struct Example {
    /// Its place in `NAMES`.
    matrix: usize,
    shape: [u32; 3],
    /// Which thread holds what, if that is known.
    holders: Option<Box<dyn Picture>>,
}

impl Example {
    /// Every type of 4 bits or more has the inputs exactly, and every accumulator the sums.
    fn number(&self, matrix: usize, [row, column]: [u32; 2]) -> u32 {
        match matrix {
            0 => (row + column * column / 2) % 3,
            1 => (row / 2 + column) % 4,
            2 => row % 16,
            _ => {
                (0..self.shape[2]).map(|k| self.number(0, [row, k]) * self.number(1, [k, column])).sum::<u32>()
                    + row % 16
            }
        }
    }
}

impl Picture for Example {
    fn size(&self) -> [u32; 2] {
        let [m, n, k] = self.shape;
        [[m, k], [k, n], [m, n], [m, n]][self.matrix]
    }

    fn label_width(&self) -> usize {
        [1, 1, 2, 3][self.matrix]
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        let label = self.number(self.matrix, at).to_string();
        let held = self.holders.as_ref().and_then(|holders| holders.cell(at));
        Some(Cell { label, ..held.unwrap_or(Cell { label: String::new(), group: (at[0] << 9 | at[1]) + 128, hue: 7 }) })
    }

    fn describe(&self, at @ [row, column]: [u32; 2]) -> String {
        let name = format!("{}[{row}][{column}]", NAMES[self.matrix]);
        let (number, place) = (self.number(self.matrix, at), self.holders.as_ref().map(|holders| holders.describe(at)));
        let place = place
            .and_then(|text| Some(format!(", in {}", text.split_once(" is in ")?.1.split(';').next()?)))
            .unwrap_or_default();
        let factors = (0..self.shape[2])
            .map(|k| [self.number(0, [row, k]), self.number(1, [k, column])].map(|it| it.to_string()));
        match self.matrix {
            0 => format!("{name} = {number}{place}; it feeds row {row} of D"),
            1 => format!("{name} = {number}{place}; it feeds column {column} of D"),
            2 => format!("{name} = {number}{place}"),
            _ => {
                let addend = Some(self.number(2, at).to_string());
                format!("{name} = {}{place}", spelt_sum(&factors.collect::<Vec<_>>(), addend, &number.to_string()))
            }
        }
    }

    fn axes(&self) -> [&'static str; 2] {
        [["m", "k"], ["k", "n"], ["m", "n"], ["m", "n"]][self.matrix]
    }

    fn caption(&self, at: [u32; 2]) -> Option<String> {
        let holders = self.holders.as_ref()?;
        Some(format!("T{} {}", holders.cell(at)?.label, holders.caption(at)?))
    }
}

impl Shape {
    /// `None` unless it is a dense MMA of numbers with 4 bits or more.
    pub(crate) fn example(self) -> Option<Page> {
        let Self::Instruction(opcode) = self else { return None };
        let is_plain = !opcode.is_sparse() && opcode.types().iter().all(|ty| ty.bits() >= 4);
        let shape = match opcode.is(op::TCGEN05_MMA) {
            true => Some(OF_TCGEN05).filter(|_| opcode.uses(crate::isa::Modifier::KindF16)),
            false => opcode.shape().filter(|_| self.page().is_mma),
        };
        let shape = shape.filter(|_| is_plain)?;
        let grid = |matrix: usize| {
            let page = Some(self.page()).filter(|page| page.is_mma);
            let holders = page.and_then(|mut page| page.grids.swap_remove(matrix.min(2)).picture);
            let example = Example { matrix, shape, holders };
            Grid::new(format!("{}: {} x {}", NAMES[matrix], example.size()[0], example.size()[1]), example)
        };
        let note = "An example of A x B + C = D, with made-up numbers.".to_owned();
        Some(Page { notes: vec![note], grids: (0..NAMES.len()).map(grid).collect(), is_mma: true })
    }
}
