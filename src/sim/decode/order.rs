//! The order in which a function's blocks are laid out.
//!
//! Lanes that are furthest behind run first. So each loop is kept in one piece, with its exits after it, and its
//! back edges go through one jump at its end, where lanes that finish an iteration early wait for the rest.

use crate::ir::ControlFlow;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Piece {
    Block(usize),
    /// The jump back to the header of a loop.
    Latch(usize),
    /// The return after the last statement.
    End,
}

pub(super) struct Layout {
    pub(super) pieces: Vec<Piece>,
    /// For each block, the headers of the loops that it lies in, outermost first.
    loops: Vec<Vec<usize>>,
}

impl Layout {
    pub(super) fn new(flow: &ControlFlow) -> Self {
        let order = flow.reverse_postorder();
        let mut rank = vec![usize::MAX; flow.blocks.len()];
        order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);

        let mut loops: Vec<Vec<usize>> = vec![Vec::new(); flow.blocks.len()];
        // A loop that is left out gets no place of its own, which costs only convergence.
        flow.outer_loops().for_each(|blocks| blocks.iter().for_each(|&block| loops[block].push(blocks[0])));
        let mut pieces: Vec<Piece> = (0..flow.blocks.len()).map(Piece::Block).collect();
        pieces.extend(order.iter().copied().filter(|block| loops[*block].last() == Some(block)).map(Piece::Latch));
        pieces.sort_by_cached_key(|piece| {
            let (block, last) = match *piece {
                Piece::Block(block) => (block, rank[block]),
                Piece::Latch(header) => (header, usize::MAX),
                Piece::End => return Vec::new(),
            };
            loops[block].iter().map(|&header| rank[header]).chain([last]).collect()
        });
        pieces.push(Piece::End);
        Self { pieces, loops }
    }

    /// Where the edge between two blocks leads.
    pub(super) fn target(&self, from: usize, to: usize) -> Piece {
        match self.loops.get(to) {
            None => Piece::End,
            Some(loops) if loops.last() == Some(&to) && self.loops[from].contains(&to) => Piece::Latch(to),
            Some(_) => Piece::Block(to),
        }
    }
}
