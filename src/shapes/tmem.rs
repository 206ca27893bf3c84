//! Where an MMA's accumulator lies in tensor memory, and which warp can reach it.

use super::page::{Cell, Grid, Page, Picture};
use crate::arch::WARP_SIZE;
use crate::isa::{Modifier, Opcode};
use crate::layout::descriptor::InstructionDescriptor;
use crate::layout::input_bits;
use crate::layout::tmem::{COLUMNS, LANES, lane_of_row, stacked_parts};
use crate::text::one_of;

const LANES_ACROSS: u32 = 16;

/// The lanes, each with the row of D that it holds.
struct Lanes {
    rows: u32,
    /// The parts of N that lie below each other.
    parts: u32,
}

impl Lanes {
    fn content(&self, [down, across]: [u32; 2]) -> (u32, Option<u32>) {
        let lane = down * LANES_ACROSS + across;
        let alone = || (0..self.rows).find(|&row| lane_of_row(self.rows, row) == lane);
        (lane, if self.parts > 1 { Some(lane % self.rows) } else { alone() })
    }
}

impl Picture for Lanes {
    fn size(&self) -> [u32; 2] {
        [LANES / LANES_ACROSS, LANES_ACROSS]
    }

    fn label_width(&self) -> usize {
        self.rows.to_string().len()
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        let (lane, row) = self.content(at);
        Some(Cell { label: row?.to_string(), group: lane / WARP_SIZE, hue: 2 * (lane / WARP_SIZE) })
    }

    fn describe(&self, at: [u32; 2]) -> String {
        let (lane, row) = self.content(at);
        let part = if self.parts > 1 {
            format!(", part {} of {} along N", lane / self.rows + 1, self.parts)
        } else {
            String::new()
        };
        let content =
            row.map_or("nothing of D".into(), |row| format!("row {row} of D{part}, an element in each column"));
        format!(
            "Lane {lane} (address {:#010x}) holds {content}; warp {} of a warpgroup reaches it",
            lane << 16,
            lane / WARP_SIZE
        )
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        if axis == 0 { format!("lane {}", index * LANES_ACROSS) } else { format!("+{index}") }
    }

    fn axes(&self) -> [&'static str; 2] {
        ["lanes", "lanes"]
    }
}

fn grids() -> Vec<Grid> {
    [LANES, LANES / 2]
        .map(|rows| Grid::new(format!("D with M = {rows}: the row in each lane"), Lanes { rows, parts: 1 }))
        .into()
}

pub(super) fn page() -> Page {
    let note = format!(
        "An SM has {LANES} lanes of {COLUMNS} columns of 32 bits. A block allocates whole columns, a power of two from \
         32. An address is lane << 16 | column. Colours are the warps: each reaches only its own 32 lanes."
    );
    Page { notes: vec![note], grids: grids(), is_mma: false }
}

/// What the instruction descriptor can choose, and the K that follows.
fn types_and_k(opcode: Opcode) -> Option<String> {
    use Modifier::{KindF8f6f4, KindF16, KindI8, KindMxf4, KindMxf4nvf4, KindMxf8f6f4, KindTf32};
    let kind = opcode.which(&[KindF16, KindTf32, KindI8, KindF8f6f4, KindMxf8f6f4, KindMxf4, KindMxf4nvf4])?;
    let inputs: Vec<_> = InstructionDescriptor::input_types(kind).iter().copied().flatten().collect();
    let types = match kind {
        KindF16 => "f16 into f32 or f16, or bf16 into f32".to_owned(),
        KindF8f6f4 => format!("{} into f32 or f16", one_of(inputs.iter().map(|ty| ty.name()))),
        _ => {
            format!("{} into {}", one_of(inputs.iter().map(|ty| ty.name())), if kind == KindI8 { "s32" } else { "f32" })
        }
    };
    let stored = 256 / input_bits(opcode, *inputs.first()?);
    let k = stored << u32::from(opcode.is_sparse());
    let mut text = format!(
        "{types}. K = {k}{}.",
        if k > stored { format!(", of which A stores {stored}") } else { String::new() }
    );
    if opcode.uses(Modifier::BlockScale) {
        let count = if opcode.uses_any(&[Modifier::Block16, Modifier::ScaleVec4X]) { 4 } else { stored / 32 };
        let scales = if kind == KindMxf4nvf4 && count == 4 { "ue4m3 or ue8m0" } else { "ue8m0" };
        text += &format!(" Each {} along K share a factor of {scales}.", k / count);
    }
    Some(text)
}

/// Of `tcgen05.mma`, whose shape and types are in an operand.
pub(super) fn mma(opcode: Opcode) -> Page {
    let blocks = 1 + u32::from(opcode.uses(Modifier::CtaGroup2));
    let (heights, widths): (&[u32], _) = match blocks {
        _ if opcode.uses(Modifier::Ws) => (&[128, 64, 32], "N = 64, 128 or 256"),
        2 => (&[256, 128], "N up to 256"),
        _ if opcode.uses(Modifier::BlockScale) => (&[128], "N up to 256"),
        _ => (&[128, 64], "N up to 256"),
    };
    let mut notes = vec![
        "No thread holds a matrix. B is behind a descriptor, and so is A unless it is in tensor memory.".to_owned(),
    ];
    let choice = |types| {
        format!("The instruction descriptor chooses M = {}, {widths}, and {types}", one_of(heights.iter().rev()))
    };
    notes.extend(types_and_k(opcode).map(choice));
    notes.extend((blocks == 2).then(|| {
        "Each block of the pair has half of the rows of A and D, and half of the columns of B. This is the even one.".into()
    }));
    let grid = |&m: &u32| {
        let parts = stacked_parts(opcode, m);
        let stacked = if parts > 1 { format!(", N in {parts} parts") } else { String::new() };
        Grid::new(format!("D with M = {m}{stacked}: the row in each lane"), Lanes { rows: m / blocks, parts })
    };
    Page { notes, grids: heights.iter().map(grid).collect(), is_mma: false }
}
