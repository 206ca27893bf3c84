//! One step back from a value: the instruction that made it, and the values that went into it.

use super::routes::transposed;
use super::{AddressMap, CHUNK, Place, Product, Recording, Value, Watched, untyped};
use crate::isa::{Modifier, op};
use crate::lanes;
use crate::semantics::Packing;
use crate::sim::exec::Exchange;
use crate::sim::program::Detail;
use crate::types::MemorySpace;

/// What a value is to the one that is made of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// The same bits, elsewhere.
    Moved,
    Operand,
    /// An element of A, B or C, with its row and column.
    Term(char, [u32; 2]),
    Condition,
    Address,
}

impl Part {
    pub(crate) fn is_data(self) -> bool {
        !matches!(self, Self::Condition | Self::Address)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Source {
    pub(crate) part: Part,
    pub(crate) value: Value,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Making {
    /// The step and its lane. There is none for a value that was there at the start, or one whose parts have several.
    pub(crate) by: Option<(u32, u32)>,
    pub(crate) sources: Vec<Source>,
    /// What `sources` does not tell.
    pub(crate) remark: Option<&'static str>,
}

const NOT_FOLLOWED: &str = "the data that it moves is not followed";

/// Splits a value into the runs of bytes whose `origin` is in one piece.
fn moved(value: Value, origin: impl Fn(Value) -> Option<Value>) -> Vec<Source> {
    let (width, mut runs) = (value.packing.bits(), Vec::<(Value, u32)>::new());
    for found in (0..width).step_by(8).filter_map(|bit| origin(value.after(bit))) {
        match runs.last_mut().filter(|(first, bits)| first.after(*bits) == found) {
            Some((_, bits)) => *bits += 8,
            None => runs.push((found, 8)),
        }
    }
    let source = |(first, bits): (Value, u32)| match bits >= width {
        true => Source { part: Part::Moved, value: first },
        false => Source { part: Part::Operand, value: Value { packing: untyped(bits), ..first } },
    };
    runs.into_iter().map(source).collect()
}

/// The sources of one cell of D.
fn terms(product: &Product, [row, column]: [u32; 2]) -> Vec<Source> {
    let [down, across] = product.first;
    let term = |name, value, at| Source { part: Part::Term(name, at), value };
    let addend = product.c.iter().map(|c| term('C', c.at([row, column]), [down + row, across + column]));
    let factors = (0..product.b.size[0]).flat_map(|k| {
        let a = (k < product.a.size[1]).then(|| term('A', product.a.at([row, k]), [down + row, k]));
        a.into_iter().chain([term('B', product.b.at([k, column]), [k, across + column])])
    });
    addend.chain(factors).collect()
}

impl Recording {
    pub(crate) fn making(&self, value: Value) -> Making {
        let parts = |parts: Vec<Value>| Making {
            sources: parts.into_iter().map(|value| Source { part: Part::Operand, value }).collect(),
            ..Making::default()
        };
        match value.place {
            _ if value.packing.count > 1 => parts((0..value.packing.count).map(|index| value.element(index)).collect()),
            Place::Register { warp, lane, slot } => {
                let versions = self.log.versions(warp, slot, value.time);
                let step = versions
                    .iter()
                    .rfind(|version| lanes::contains(version.lanes, lane as usize))
                    .and_then(|it| it.step);
                step.map_or_else(Making::default, |step| self.making_of_register(value, step, lane, slot))
            }
            Place::Memory(address) => {
                let writer = |byte: u32| {
                    self.log
                        .write_at(address.wrapping_add(byte.into()), value.time)
                        .and_then(|it| Some((it.step?, it.lane)))
                };
                let (bits, half) = (value.packing.bits(), untyped(value.packing.bits() / 2));
                if bits >= 16 && (1..bits / 8).any(|byte| writer(byte) != writer(0)) {
                    return parts([0, bits / 2].map(|bit| Value { packing: half, ..value.after(bit) }).into());
                }
                writer(0).map_or_else(Making::default, |(step, lane)| {
                    self.making_of_memory(value, address, step, lane.into())
                })
            }
        }
    }

    /// The operands of a step that are read, but for the data that it only moves.
    fn operand_sources(&self, step: u32, lane: u32, wanted: impl Fn(&Watched) -> Option<Part>) -> Vec<Source> {
        let source = |operand: &Watched| {
            let part = match operand.role {
                // An address that is only a name has no register.
                _ if operand.space.is_some() => self.register_at(operand.value.slot).map(|_| Part::Address)?,
                Watched::GUARD => Part::Condition,
                _ => wanted(operand)?,
            };
            let packing = self.register_at(operand.value.slot).filter(|_| part == Part::Address).map(|it| it.0.packing);
            Some(Source {
                part,
                value: Value { packing: packing.unwrap_or(operand.packing), ..self.value(step, operand, lane) },
            })
        };
        self.operands(step).iter().filter(|operand| !operand.is_result).filter_map(source).collect()
    }

    /// The bit at a place among all elements of the operand with this role, each of which takes `pitch` bits.
    fn bit_of_operand(&self, (step, lane): (u32, u32), role: &str, pitch: u32, bit: u32, like: Value) -> Option<Value> {
        let is_it = |it: &&Watched| it.role == role && !it.is_result && it.position == bit / pitch;
        let first = self.value(step, self.operands(step).iter().find(is_it)?, lane);
        Some(Value { packing: like.packing, ..first.after(bit % pitch) })
    }

    fn of_product(&self, step: u32, value: Value) -> Option<(Vec<Source>, Option<&'static str>)> {
        self.products(step).iter().find_map(|product| {
            let remark = (!product.is_plain).then_some("its metadata, scales, masks and signs are not followed");
            Some((terms(product, product.d.cell_of(value)?), remark))
        })
    }

    fn making_of_memory(&self, value: Value, address: u64, step: u32, lane: u32) -> Making {
        let (time, opcode) = (self.step(step).done - 1, self.opcode(step));
        let copied = |byte: Value| {
            let (address, write) = byte.address().and_then(|at| Some((at, self.log.write_at(at, value.time)?)))?;
            let from = write.from.wrapping_add(address % CHUNK);
            (write.copied >> (address % CHUNK) & 1 == 1).then_some(Value { place: Place::Memory(from), time, ..byte })
        };
        let target = self.operands(step).iter().find_map(|operand| self.target(step, operand, lane));
        let stored = |byte: Value| {
            let bit = 8 * u32::try_from(byte.address()?.checked_sub(target?)?).ok().filter(|&at| at < 64)? + byte.bit;
            self.bit_of_operand((step, lane), "b", opcode?.ty().bits(), bit, byte)
        };
        let old = Source { part: Part::Operand, value: Value { time, ..value } };
        let (mut by, mut reads_all) = ((step, lane), false);
        let (mut sources, remark) = match self.detail(step) {
            Some(Detail::CopyAsync(_) | Detail::BulkCopy(_)) => match moved(value, copied) {
                found if found.is_empty() => (found, Some("it lies outside the copy's source, so it is fill")),
                found
                    if opcode
                        .is_some_and(|it| it.is_any(&[op::CP_REDUCE_ASYNC_BULK, op::CP_REDUCE_ASYNC_BULK_TENSOR])) =>
                {
                    (found.into_iter().map(|it| Source { part: Part::Operand, ..it }).chain([old]).collect(), None)
                }
                found => (found, None),
            },
            Some(Detail::Atomic(atomic)) if !atomic.update.combines() => (moved(value, stored), None),
            Some(Detail::Atomic(_)) => {
                reads_all = true;
                let others = self.writes_to(address).filter(|&(other, ..)| other == step).count() > 1;
                (vec![old], others.then_some("other lanes of the warp update it at the same step"))
            }
            None => (moved(value, stored), None),
            Some(_) => match self.route(step) {
                Some(route) => {
                    let found = moved(Value { time, ..value }, |byte| route.other_end(byte));
                    if let Some(Place::Register { lane, .. }) = found.first().map(|it| it.value.place) {
                        by = (step, lane);
                    }
                    (found, None)
                }
                None => self.of_product(step, value).unwrap_or((Vec::new(), Some(NOT_FOLLOWED))),
            },
        };
        let is_copy = matches!(self.detail(step), Some(Detail::BulkCopy(_)));
        sources.extend(
            self.operand_sources(step, lane, |_| {
                reads_all.then_some(Part::Operand).or(is_copy.then_some(Part::Address))
            }),
        );
        Making { by: Some(by), sources, remark }
    }

    fn making_of_register(&self, value: Value, step: u32, lane: u32, slot: usize) -> Making {
        let result = self.operands(step).iter().find(|it| it.is_result && it.rows().contains(&slot));
        let (Some(result), Some(opcode)) = (result, self.opcode(step)) else { return Making::default() };
        let (time, by) = (self.step(step).done - 1, (step, lane));
        // Of a byte of the value, the place in its register.
        let bit_of = |byte: Value| match byte.place {
            Place::Register { slot, .. } => 32 * (slot - result.value.slot) as u32 + byte.bit,
            Place::Memory(_) => 0,
        };
        let (pitch, first_role) = (opcode.ty().bits(), opcode.operands().get(1).map_or("", |spec| spec.name()));
        let operand_bit = |role, pitch, bit, byte| self.bit_of_operand(by, role, pitch, bit, byte);
        let number = |role: &str| match self.instruction(step).operation.as_ref()?.operand(role)?.integer() {
            Some(constant) => Some(constant as u128),
            None => self.bits(self.value(step, self.operands(step).iter().find(|it| it.role == role)?, lane)),
        };
        let is_data = result.packing.ty != crate::types::PtxType::Pred || pitch == 1;
        let (mut sources, remark, others) = match (opcode.mnemonic(), self.detail(step)) {
            (op::LD | op::LDU | op::ATOM, _) => {
                let address = self.operands(step).iter().find(|it| it.space.is_some());
                let start = address.and_then(|it| self.target(step, it, lane));
                let is_passed = address.is_some_and(|it| it.space == Some(MemorySpace::Param))
                    && start.is_some_and(AddressMap::is_local);
                let is_widened = bit_of(value) + value.packing.bits() > pitch;
                let (bit, packing) =
                    if is_widened { (0, Packing::of(opcode.ty())) } else { (bit_of(value), value.packing) };
                let loaded =
                    start.map(|start| Value::in_memory(start, packing, time).after(result.position * pitch + bit));
                let is_same = |it: &Value| {
                    is_widened || self.bits(*it).is_none_or(|bits| self.bits(value).is_none_or(|own| own == bits))
                };
                match loaded.filter(|it| !is_passed && is_same(it)) {
                    Some(loaded) => (vec![Source { part: Part::Moved, value: loaded }], None, None),
                    None if is_passed => (Vec::new(), Some("a call passed it, which is not followed"), None),
                    None => (Vec::new(), Some("another lane of the warp had just updated it"), None),
                }
            }
            (op::MOV, _) => {
                let among = self.operands(step).iter().find(|it| !it.is_result).map_or(1, |it| it.among);
                let bit = |byte| result.position * (pitch / result.among) + bit_of(byte);
                (moved(value, |byte| operand_bit(first_role, pitch / among, bit(byte), byte)), None, None)
            }
            (op::SELP, _) if number("p").is_some() => {
                let is_negated = matches!(
                    self.instruction(step).operation.as_ref().and_then(|it| it.operand("p")),
                    Some(crate::ir::Operand::Not(_))
                );
                let role = if (number("p") != Some(0)) != is_negated { "a" } else { "b" };
                (moved(value, |byte| operand_bit(role, pitch, bit_of(byte), byte)), None, Some(("p", Part::Condition)))
            }
            (op::PRMT, _) if opcode.modifiers().len() == 1 && number("selector").is_some_and(|it| it & 0x8888 == 0) => {
                let picked = |byte: Value| {
                    let index = (number("selector")? >> (bit_of(byte) / 8 * 4) & 7) as u32;
                    operand_bit(if index < 4 { "a" } else { "b" }, 32, index % 4 * 8 + byte.bit % 8, byte)
                };
                (moved(value, picked), None, Some(("selector", Part::Address)))
            }
            (_, Some(Detail::Collective(collective))) if is_data || opcode.is(op::VOTE) => {
                let warp = self.step(step).warp;
                let of_lane = |lane: u32, bit: u32, like: Value| Value {
                    place: Place::Register { warp, lane, slot: collective.sources[0] },
                    bit,
                    time,
                    ..like
                };
                match collective.exchange {
                    exchange if exchange.is_shuffle() => {
                        let [b, c] = [1, 2].map(|index| self.row(warp, collective.sources[index], time).0);
                        let read = of_lane(exchange.source_lanes(b, c)[lane as usize], value.bit, value);
                        (vec![Source { part: Part::Moved, value: read }], None, Some(("lane", Part::Address)))
                    }
                    Exchange::Transpose => {
                        let origin = |byte: Value| {
                            let from = transposed((4 * lane + byte.bit / 8) as usize) as u32;
                            Some(of_lane(from / 4, from % 4 * 8 + byte.bit % 8, byte))
                        };
                        (moved(value, origin), None, None)
                    }
                    _ => {
                        let members =
                            collective.members.map_or(lanes::ALL, |slot| self.row(warp, slot, time).0[lane as usize]);
                        let operand = self
                            .operands(step)
                            .iter()
                            .find(|it| !it.is_result && it.role == first_role && !opcode.is(op::ELECT));
                        let lanes = lanes::each(members & self.lanes_of(warp));
                        let values =
                            lanes.filter_map(|lane| Some(Value { time, ..self.value(step, operand?, lane as u32) }));
                        (values.map(|value| Source { part: Part::Operand, value }).collect(), None, None)
                    }
                }
            }
            _ => match (self.route(step), self.of_product(step, value)) {
                (Some(route), _) => (moved(Value { time, ..value }, |byte| route.other_end(byte)), None, None),
                (_, Some((terms, remark))) => (terms, remark, None),
                _ => return self.computed(by, result, bit_of(value), value),
            },
        };
        sources.extend(
            self.operand_sources(step, lane, |it| others.filter(|(role, _)| *role == it.role).map(|(_, part)| part)),
        );
        Making { by: Some(by), sources, remark }
    }

    /// An element of a packed result comes from the same element of each packed source, or from one of several plain ones.
    fn computed(&self, (step, lane): (u32, u32), result: &Watched, bit: u32, value: Value) -> Making {
        let (count, index) = (result.packing.count, bit / result.packing.pitch);
        let mut sources = self.operand_sources(step, lane, |_| Some(Part::Operand));
        let opcode = self.opcode(step);
        if count > 1
            && value.packing.bits() <= result.packing.pitch
            && opcode.is_some_and(|it| Packing::of(it.operands()[0].ty()).count == count)
        {
            let is_pair = |it: &Source| it.part == Part::Operand && it.value.packing.count == 1;
            if opcode.is_some_and(|it| it.is(op::CVT) && !it.uses(Modifier::Rs))
                && count == 2
                && sources.iter().filter(|it| is_pair(it)).count() == 2
            {
                // The first source becomes the upper half.
                sources.remove(index as usize);
            }
            sources
                .iter_mut()
                .filter(|it| it.value.packing.count == count)
                .for_each(|it| it.value = it.value.element(index));
        }
        let remark = match self.detail(step) {
            Some(Detail::MatrixMove(_) | Detail::Tile(_)) => Some(NOT_FOLLOWED),
            Some(Detail::Mma(_) | Detail::QuadMma(_)) => Some("the other lanes' parts are not followed"),
            Some(Detail::Call(_)) => Some("the function's own work is not followed"),
            _ => None,
        };
        Making { by: Some((step, lane)), sources, remark }
    }

    /// Follows a value back for as long as it was only moved. It gives each place, the latest first.
    pub(crate) fn way(&self, value: Value) -> impl Iterator<Item = Value> {
        const LONGEST: usize = 200;
        let before =
            |value: &Value| self.making(*value).sources.iter().find(|it| it.part == Part::Moved).map(|it| it.value);
        std::iter::successors(Some(value), before).take(LONGEST)
    }
}
