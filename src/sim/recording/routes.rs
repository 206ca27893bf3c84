//! Which byte of memory is which byte of a fragment, for `ldmatrix`, `wmma`, `tcgen05.ld` and their stores.

use super::{Place, Recording, Value};
use crate::lanes::Slot;
use crate::sim::exec::{MatrixShape, Tcgen05};
use crate::sim::program::Detail;

const ROW_BYTES: usize = 128;

/// The bytes of a fragment are counted through its rows, and in a row lane by lane.
pub(super) struct Route<'a> {
    warp: u32,
    rows: &'a [Slot],
    address_of: Box<dyn Fn(usize) -> Option<u64> + 'a>,
}

fn inverted(order: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.enumerate().for_each(|(from, to)| inverse[to] = from);
    inverse
}

/// The byte of a fragment of one row that `movmatrix` brings to this one.
pub(super) fn transposed(byte: usize) -> usize {
    MatrixShape::Transposed.origins()[byte]
}

impl Recording {
    pub(super) fn route(&self, step: u32) -> Option<Route<'_>> {
        let lines = self.log.touched.get(&step)?;
        let in_lines =
            move |byte: usize, line_bytes: usize| Some(lines.get(byte / line_bytes)?.0 + (byte % line_bytes) as u64);
        let (rows, address_of): (_, Box<dyn Fn(usize) -> Option<u64>>) = match self.detail(step)? {
            Detail::MatrixMove(matrices) if matrices.packed_bits.is_none() => {
                let origins = matrices.shape.origins();
                let in_memory = if matrices.stores { inverted(origins.into_iter()) } else { origins.into() };
                (&matrices.rows, Box::new(move |byte| in_lines(in_memory[byte], 16)))
            }
            Detail::Tile(tile) => {
                let halves = tile.order.as_ref().map(|order| inverted(order.iter().map(|&at| at.into())));
                let (line_bytes, size) = (tile.line_bytes as usize, (tile.lines * tile.line_bytes) as usize);
                let in_memory =
                    move |byte: usize| halves.as_ref().map_or(byte, |halves| 2 * halves[byte / 2] + byte % 2);
                (&tile.rows, Box::new(move |byte| in_lines(in_memory(byte % size), line_bytes)))
            }
            Detail::Tcgen05(Tcgen05::Move(transfer)) if transfer.packs => {
                (&transfer.rows, Box::new(move |byte| in_lines(byte / 2 * 4 + byte % 2, 8)))
            }
            Detail::Tcgen05(Tcgen05::Move(transfer)) => (&transfer.rows, Box::new(move |byte| in_lines(byte, 4))),
            _ => return None,
        };
        Some(Route { warp: self.step(step).warp, rows, address_of })
    }

    /// The elements that a step moves as a fragment, each in memory and in its register, by line of memory.
    pub(crate) fn fragment_move(&self, step: u32) -> Option<Vec<Vec<[Value; 2]>>> {
        let (route, done) = (self.route(step)?, self.step(step).done);
        let operand = self.operands(step).iter().find(|it| route.rows.first() == Some(&it.value.slot))?;
        let is_plain = operand.packing.is_untyped() && self.opcode(step)?.ty().bits() == 16;
        let packing = if is_plain { super::untyped(16) } else { self.value(step, operand, 0).element(0).packing };
        let (width, mut pairs) = (packing.pitch.div_ceil(8) as usize, Vec::new());
        for byte in (0..route.rows.len() * ROW_BYTES).step_by(width).filter(|_| (8..=32).contains(&packing.pitch)) {
            let like = Value::in_memory((route.address_of)(byte)?, packing, done);
            pairs.push([like, route.register_byte(byte, like)]);
        }
        // A line is what lies together in memory, and they come in the order in which the step names them.
        let named: Vec<_> = match self.detail(step)? {
            Detail::Tcgen05(_) => {
                pairs.sort_by_key(|[memory, _]| memory.address());
                let is_in_line = |[a, _]: &[Value; 2], [b, _]: &[Value; 2]| {
                    a.address().map(|it| it >> 11) == b.address().map(|it| it >> 11)
                };
                return Some(pairs.chunk_by(is_in_line).map(<[_]>::to_vec).collect());
            }
            _ => self.log.touched.get(&step)?.clone(),
        };
        let line = |&(start, size): &(u64, u32)| {
            let at = |address| pairs.iter().find(|[memory, _]| memory.address() == Some(address)).copied();
            (start..start + u64::from(size)).step_by(width).filter_map(at).collect()
        };
        Some(named.iter().map(line).collect()).filter(|_| !pairs.is_empty())
    }
}

impl Route<'_> {
    fn register_byte(&self, byte: usize, like: Value) -> Value {
        let (slot, lane) = (self.rows[byte / ROW_BYTES], (byte % ROW_BYTES / 4) as u32);
        Value {
            place: Place::Register { warp: self.warp, lane, slot },
            bit: byte as u32 % 4 * 8 + like.bit % 8,
            ..like
        }
    }

    /// Where bits of a register were loaded from, or bits of memory were stored from.
    pub(super) fn other_end(&self, value: Value) -> Option<Value> {
        match value.place {
            Place::Register { lane, slot, .. } => {
                let byte =
                    self.rows.iter().position(|&row| row == slot)? * ROW_BYTES + (4 * lane + value.bit / 8) as usize;
                Some(Value { place: Place::Memory((self.address_of)(byte)?), bit: value.bit % 8, ..value })
            }
            Place::Memory(address) => {
                let byte = (0..self.rows.len() * ROW_BYTES).rfind(|&byte| (self.address_of)(byte) == Some(address))?;
                Some(self.register_byte(byte, value))
            }
        }
    }
}
