//! Where an MMA's accumulator lies in tensor memory, and which warp can reach it.

use super::page::{Cell, Grid, Page, Picture};
use crate::arch::WARP_SIZE;
use crate::isa::{Modifier, Opcode};
use crate::layout::tmem::{COLUMNS, LANES, lane_of_row};
use crate::tensor_core::tcgen05::Tcgen05Config;
use crate::text::one_of;
use crate::types::PtxType;

const LANES_ACROSS: u32 = 16;

/// The lanes, each with the row of D that it holds.
struct Lanes {
    rows: u32,
}

impl Lanes {
    fn content(&self, [down, across]: [u32; 2]) -> (u32, Option<u32>) {
        let lane = down * LANES_ACROSS + across;
        (lane, (0..self.rows).find(|&row| lane_of_row(self.rows, row) == lane))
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
        let content = row.map_or("nothing of D".into(), |row| format!("row {row} of D, an element in each column"));
        format!(
            "Lane {lane} (address {:#010x}) holds {content}; warp {} of a warpgroup reaches it",
            lane << 16,
            lane / WARP_SIZE
        )
    }

    fn heading(&self, axis: usize, index: u32) -> Option<String> {
        (axis == 0).then(|| format!("lane {}", index * LANES_ACROSS))
    }
}

fn grids() -> Vec<Grid> {
    [LANES, LANES / 2].map(|rows| Grid::new(format!("D with M = {rows}: the row in each lane"), Lanes { rows })).into()
}

pub(super) fn page() -> Page {
    let note = format!(
        "An SM has {LANES} lanes of {COLUMNS} columns of 32 bits. A block allocates whole columns, a power of two from \
         32. An address is lane << 16 | column. Colours are the warps: each reaches only its own 32 lanes."
    );
    Page { notes: vec![note], grids: grids(), is_mma: false }
}

/// Of `tcgen05.mma`, whose shape and types are in an operand.
pub(super) fn mma(opcode: Opcode) -> Page {
    let mut notes = vec![
        "No thread holds a matrix. B is behind a descriptor, and so is A unless it is in tensor memory.".to_owned(),
    ];
    if !opcode.uses(Modifier::CtaGroup1) || opcode.uses(Modifier::Ws) {
        let grids = vec![Grid::missing("D", "it is in tensor memory, in a layout that this tool does not know")];
        return Page { notes, grids, is_mma: false };
    }
    let fits = |input, total| {
        Tcgen05Config::new(LANES, 16, input, input, total).opcode().is_ok_and(|it| it.name() == opcode.name())
    };
    let totals = [PtxType::F32, PtxType::F16, PtxType::S32];
    let inputs: Vec<_> =
        PtxType::ALL.iter().copied().filter(|&input| totals.iter().any(|&total| fits(input, total))).collect();
    if let Some(&first) = inputs.first() {
        let totals_of = |input| one_of(totals.into_iter().filter(|&total| fits(input, total)).map(PtxType::name));
        let alike = inputs.chunk_by(|&one, &other| totals_of(one) == totals_of(other));
        let pairs =
            alike.map(|alike| format!("{} into {}", one_of(alike.iter().map(|ty| ty.name())), totals_of(alike[0])));
        let (types, k) = (pairs.collect::<Vec<_>>().join(", or "), 256 / first.bits().max(8));
        notes.push(format!("The instruction descriptor chooses M = 64 or 128, N up to 256, and {types}. K = {k}."));
    }
    let mut grids = grids();
    grids.truncate(if opcode.uses(Modifier::BlockScale) { 1 } else { 2 });
    Page { notes, grids, is_mma: false }
}
