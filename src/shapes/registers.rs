//! Pages about registers: the matrices of an MMA, and what `ldmatrix` and `tcgen05.ld` give each lane.

use super::formula::Formula;
use super::page::{Cell, Grid, Page, Picture};
use crate::arch::WARP_SIZE;
use crate::isa::{Modifier, Opcode, op};
use crate::layout::{Fragment, Matrix, input_bits, tmem};
use crate::text::counted;
use crate::types::PtxType;

type Heading = fn(u32) -> String;

/// A matrix that threads hold in their registers.
pub(super) struct Held {
    name: &'static str,
    size: [u32; 2],
    element_bits: u32,
    /// By thread and element.
    cells: Vec<Vec<[u32; 2]>>,
    /// The thread and the element of each cell, row by row.
    owners: Vec<[u32; 2]>,
    /// What a row and a column are, where they are more than a matrix's.
    axes: [Option<Heading>; 2],
    /// Whether it belongs to one MMA.
    is_product: bool,
}

impl Held {
    fn new(
        name: &'static str,
        [threads, elements, element_bits]: [u32; 3],
        cell: impl Fn(u32, u32) -> [u32; 2],
    ) -> Self {
        let cells: Vec<Vec<_>> = (0..threads).map(|thread| (0..elements).map(|i| cell(thread, i)).collect()).collect();
        let size = [0, 1].map(|axis| cells.iter().flatten().map(|cell| cell[axis] + 1).max().unwrap_or(1));
        let mut owners = vec![[0; 2]; (size[0] * size[1]) as usize];
        for (thread, held) in (0..).zip(&cells) {
            (0..).zip(held).for_each(|(i, [row, column])| owners[(row * size[1] + column) as usize] = [thread, i]);
        }
        Self { name, size, element_bits, cells, owners, axes: [None; 2], is_product: false }
    }

    fn of(name: &'static str, fragment: Fragment) -> Self {
        let counts = [fragment.threads(), fragment.elements(), fragment.element_bits()];
        Self { is_product: true, ..Self::new(name, counts, |thread, element| fragment.cell(thread, element)) }
    }

    fn owner(&self, [row, column]: [u32; 2]) -> [u32; 2] {
        self.owners[(row * self.size[1] + column) as usize]
    }

    fn grid(self) -> Grid {
        let (bits, [rows, columns], threads) = (self.element_bits, self.size, self.cells.len());
        let registers = counted(self.cells[0].len() * bits as usize / bits.max(32) as usize, "register");
        let title = format!("{}: {rows} x {columns}, {registers} in each of {threads} threads", self.name);
        let [row, column] = [0, 1].map(|axis| Formula::new(&self.cells, axis));
        Grid {
            formula: Some(format!("element i of thread t: row = {row}, column = {column}")),
            ..Grid::new(title, self)
        }
    }
}

impl Picture for Held {
    fn size(&self) -> [u32; 2] {
        self.size
    }

    fn label_width(&self) -> usize {
        self.cells.len().to_string().len()
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        let [thread, _] = self.owner(at);
        Some(Cell { label: thread.to_string(), group: thread, hue: thread % WARP_SIZE / 4 })
    }

    fn describe(&self, at @ [row, column]: [u32; 2]) -> String {
        let ([thread, element], bits) = (self.owner(at), self.element_bits);
        let (register, first_bit) = (element * bits / bits.max(32), element * bits % bits.max(32));
        let holder = match self.cells.len() as u32 {
            WARP_SIZE => format!("lane {thread}"),
            _ => format!("warp {}, lane {}", thread / WARP_SIZE, thread % WARP_SIZE),
        };
        let sources = if self.name == "C" && self.is_product {
            format!("; from row {row} of A and column {column} of B")
        } else {
            String::new()
        };
        format!(
            "{}[{row}][{column}] is in {holder}: register {register}, bits {first_bit}-{}{sources}",
            self.name,
            first_bit + bits - 1
        )
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        self.axes[axis].map_or_else(|| index.to_string(), |heading| heading(index))
    }

    fn axes(&self) -> [&'static str; 2] {
        match self.name {
            "A" => ["m", "k"],
            "B" => ["k", "n"],
            "C" => ["m", "n"],
            _ => ["row", "column"],
        }
    }

    fn caption(&self, at: [u32; 2]) -> Option<String> {
        let ([_, element], in_register) = (self.owner(at), (32 / self.element_bits).max(1));
        let within = if in_register > 1 { format!(".{}", element % in_register) } else { String::new() };
        Some(format!("r{}{within}", element / in_register))
    }

    fn cells_by_thread(&self) -> Option<Vec<Vec<[u32; 2]>>> {
        Some(self.cells.clone())
    }
}

/// Of `mma`, `wmma.mma` or `wgmma.mma_async`.
pub(super) fn mma(opcode: Opcode) -> Page {
    let (family, shape, types) = (opcode.mnemonic(), opcode.shape().unwrap_or_default(), opcode.types());
    if family == op::MMA && shape == [8, 8, 4] && types[1] == PtxType::F16 {
        return four_mmas(opcode);
    }
    let is_sparse = opcode.is_sparse();
    let sparse = |matrix| {
        let ([m, n, k], warps) = (shape, if family == op::MMA { 1 } else { 4 });
        match matrix {
            Matrix::A => Fragment::new(matrix, [m, n, k / 2], input_bits(opcode, types[1]), warps),
            Matrix::B => Fragment::new(matrix, shape, input_bits(opcode, types[2]), warps),
            Matrix::Accumulator => Fragment::new(matrix, shape, types[0].bits(), warps),
        }
    };
    let has_descriptor = opcode.operands().iter().any(|spec| spec.name() == "a_descriptor");
    let grid = |(name, matrix)| match Fragment::of(opcode, matrix) {
        _ if has_descriptor && matrix == Matrix::A => {
            Grid::missing(name, "it is in shared memory, behind a descriptor")
        }
        Some(fragment) => Held::of(name, fragment).grid(),
        None if family == op::WMMA_MMA => {
            Grid::missing(name, "the ISA leaves its layout unspecified, and it differs between chips")
        }
        None if family != op::MMA && matrix == Matrix::B => {
            Grid::missing(name, "it is in shared memory, behind a descriptor")
        }
        None => Held::of(name, sparse(matrix)).grid(),
    };
    let mut notes = Vec::from_iter(is_sparse.then(|| {
        format!(
            "K = {}, and A shows the {} {} of each row that are stored; the metadata gives each its true column. No card \
             has confirmed these layouts here.",
            shape[2],
            shape[2] / 2,
            types[1].name()
        )
    }));
    if opcode.uses(Modifier::BlockScale) {
        let count = if opcode.uses(Modifier::ScaleVec4X) { 4 } else { opcode.stored_k().unwrap_or(32) / 32 };
        let [a, b, scale] = [1, 2, types.len() - 1].map(|place| types[place].name());
        let span = shape[2] / count.max(1);
        notes.push(format!(
            "A is {a} and B is {b}, with K = {}. Each {span} along K share a factor of {scale}.",
            shape[2]
        ));
    }
    if family == op::WGMMA_MMA_ASYNC && !has_descriptor {
        notes.push("This is the form with A in registers. With a descriptor in their place, no thread holds A.".into());
    }
    if family == op::WMMA_MMA {
        let count = |name| opcode.operands().iter().find(|spec| spec.name() == name).and_then(|spec| spec.count());
        let [a, b, c] = ["A", "B", "C"].map(|name| count(name).unwrap_or(0));
        notes.push(format!("Each lane has {a} of A's registers, {b} of B's and {c} of C's."));
    }
    let grids = [("A", Matrix::A), ("B", Matrix::B), ("C", Matrix::Accumulator)].map(grid).into();
    Page { notes, grids, is_mma: true }
}

/// `mma.m8n8k4` on `f16`, in which each eight lanes compute an MMA of their own.
fn four_mmas(opcode: Opcode) -> Page {
    let layouts: Vec<_> = opcode.layouts().collect();
    // Along M or N and along K, for a factor whose registers run along K or across it.
    let factor =
        |along_k: bool, t: u32, i: u32| if along_k { [t % 4 + t / 16 * 4, i] } else { [i + t / 16 * 4, t % 4] };
    let stacked = |t: u32, rows: u32, [row, column]: [u32; 2]| [t / 4 % 4 * rows + row, column];
    let a = Held::new("A", [WARP_SIZE, 4, 16], |t, i| stacked(t, 8, factor(layouts[0] == Modifier::Row, t, i)));
    let b = Held::new("B", [WARP_SIZE, 4, 16], |t, i| {
        let [n, k] = factor(layouts[1] == Modifier::Col, t, i);
        stacked(t, 4, [k, n])
    });
    let bits = opcode.types()[0].bits();
    let c = Held::new("C", [WARP_SIZE, 8, bits], |t, i| match bits {
        16 => stacked(t, 8, [t % 4 + t / 16 * 4, i]),
        _ => stacked(t, 8, [(t & 1) + (i & 2) + t / 16 * 4, (i & 5) + (t & 2)]),
    });
    let mut notes = vec!["A warp computes four separate MMAs, which are drawn one below another.".to_owned()];
    notes.extend(
        (opcode.types()[3] != opcode.types()[0])
            .then(|| "C shows the result; the addend lies as in the f16 form.".into()),
    );
    Page { notes, grids: [a, b, c].map(Held::grid).into(), is_mma: false }
}

/// Of `ldmatrix` or `stmatrix` on 16-bit elements.
pub(super) fn matrix_move(opcode: Opcode) -> Page {
    let count = opcode.operands().iter().find_map(|spec| spec.count()).unwrap_or(1);
    // One matrix arrives as an 8 x 8 of `mma`'s A does, or transposed as one of its B.
    let fragment = Fragment::new(if opcode.uses(Modifier::Trans) { Matrix::B } else { Matrix::A }, [8; 3], 16, 1);
    let mut held = Held::new("Memory", [WARP_SIZE, 2 * count, 16], |thread, element| {
        let [row, column] = fragment.cell(thread, element % 2);
        [element / 2 * 8 + row, column]
    });
    held.axes[0] = Some(|row| format!("at lane {row}"));
    let note = "Each row is 16 bytes, or 8 elements of 16 bits, at the address that one lane gives. Eight rows make a \
                matrix, which is one register of every lane.";
    Page { notes: vec![note.into()], grids: vec![held.grid()], is_mma: false }
}

pub(super) fn transpose() -> Page {
    let grid = |name, matrix| Held::of(name, Fragment::new(matrix, [8; 3], 16, 1)).grid();
    let note = "Both grids are the source matrix, with the lane that holds each element. Read as the source was, the \
                result is its transpose.";
    Page { notes: vec![note.into()], grids: vec![grid("Before", Matrix::A), grid("After", Matrix::B)], is_mma: false }
}

/// Of `tcgen05.ld` or `tcgen05.st`.
pub(super) fn tensor_move(opcode: Opcode, pattern: tmem::Pattern) -> Page {
    let count = opcode.operands().iter().find_map(|spec| spec.count()).unwrap_or(1);
    let (is_split, packed) = (
        opcode.uses(Modifier::Shape16x32bx2),
        1 + u32::from(opcode.uses_any(&[Modifier::Pack16b, Modifier::Unpack16b])),
    );
    let mut held = Held::new("Tensor memory", [WARP_SIZE, count * packed, 32 / packed], |thread, element| {
        let [lane, column] = pattern(thread, element / packed);
        [lane, (column + u32::from(is_split) * thread / 16 * count) * packed + element % packed]
    });
    held.axes = [Some(|lane| format!("lane +{lane}")), Some(|column| format!("+{column}"))];
    let mut notes = vec![
        "Rows are lanes of tensor memory and columns are its 32-bit cells, both counted from the address. A cell \
         shows the thread of the warp that holds it."
            .to_owned(),
    ];
    notes.extend(
        is_split
            .then(|| "An operand says where the columns of threads 16 to 31 begin; here they follow at once.".into()),
    );
    Page { notes, grids: vec![held.grid()], is_mma: false }
}
