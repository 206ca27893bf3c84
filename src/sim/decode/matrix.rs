//! `mma.sync`, `wmma`, and the instructions that move their fragments.

use super::{Decoder, Lowering};
use crate::ir::Operation;
use crate::isa::{Modifier, Opcode, op};
use crate::lanes::ALL;
use crate::layout::{Matrix, input_bits};
use crate::sim::exec::{
    Accumulator, Arithmetic, Arrangement, Collective, Exchange, Fragment, MatrixMove, MatrixShape, Metadata, Mma,
    QuadMma, Scales, Tile,
};
use crate::sim::program::{Detail, ZERO};
use crate::types::PtxType;

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::LDMATRIX | op::STMATRIX if !opcode.uses_type(PtxType::S4) => matrix_move,
        op::MOVMATRIX => transpose,
        op::MMA if opcode.shape()? == [8, 8, 4] && opcode.ty() != PtxType::F64 => quad_mma,
        op::MMA | op::WMMA_MMA => mma,
        op::WMMA_LOAD_A | op::WMMA_LOAD_B | op::WMMA_LOAD_C | op::WMMA_STORE_D => tile,
        _ => return None,
    })
}

fn matrix_move(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, pointer) = (operation.opcode(), decoder.pointer(operation, "row")?);
    let stores = opcode.is(op::STMATRIX);
    let rows = if stores { decoder.input_rows(operation, "a")? } else { decoder.output_rows(operation)? };
    decoder.converge();
    let shape = match opcode.shape()? {
        [16, 16, _] => MatrixShape::Bytes16x16,
        [16, 8, _] => MatrixShape::Bytes16x8,
        _ if opcode.uses(Modifier::Trans) => MatrixShape::Transposed,
        _ => MatrixShape::Plain,
    };
    decoder.only(Detail::MatrixMove(MatrixMove { pointer, rows, shape, packed_bits: packed_bits(opcode), stores }))
}

/// The bits of each element, if 16 of them and their padding are to become 16 bytes.
pub(super) fn packed_bits(opcode: Opcode) -> Option<u32> {
    opcode.which(&[Modifier::Padded4, Modifier::Padded6]).map(|format| if format == Modifier::Padded4 { 4 } else { 6 })
}

pub(super) fn metadata(decoder: &mut Decoder, operation: &Operation) -> Option<Option<Metadata>> {
    let Some(selector) = operation.operand("selector") else { return Some(None) };
    Some(Some(Metadata { row: decoder.input_rows(operation, "metadata")?[0], selector: selector.integer()? as usize }))
}

fn quad_mma(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, &[d, .., c]) = (operation.opcode(), operation.opcode().types()) else { return None };
    let mut layouts = opcode.layouts();
    let mma = QuadMma {
        arithmetic: Arithmetic::of(opcode, decoder.adders, [PtxType::F16; 2], d)?,
        runs_along_k: [layouts.next()? == Modifier::Row, layouts.next()? == Modifier::Col],
        inputs: [decoder.input_rows(operation, "A")?, decoder.input_rows(operation, "B")?],
        c: Accumulator { ty: c, rows: decoder.input_rows(operation, "C")? },
        d: Accumulator { ty: d, rows: decoder.output_rows(operation)? },
    };
    decoder.converge();
    decoder.only(Detail::QuadMma(mma))
}

fn transpose(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let sources = [decoder.input(operation, "a")?.slot, ZERO, ZERO];
    let (members, results) = (Some(decoder.number(ALL)), [Some(decoder.output(operation)?.slot), None]);
    let opcode = operation.opcode();
    decoder.converge();
    decoder.only(Detail::Collective(Collective { opcode, exchange: Exchange::Transpose, members, sources, results }))
}

fn mma(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let [d, a, b, c] = match *opcode.types() {
        [d, c] => [d, PtxType::F16, PtxType::F16, c],
        [d, a, b, c, ..] => [d, a, b, c],
        _ => return None,
    };
    let mut layouts = opcode.layouts().map(|layout| match layout {
        _ if opcode.is(op::MMA) => Arrangement::Tiles,
        Modifier::Row => Arrangement::Rows,
        _ => Arrangement::Columns,
    });
    let [a, b] = [("A", a), ("B", b)].map(|(name, ty)| {
        let rows = decoder.input_rows(operation, name)?;
        Some(Fragment { ty, bits: input_bits(opcode, ty), arrangement: layouts.next()?, rows })
    });
    let c = Accumulator { ty: c, rows: decoder.input_rows(operation, "C")? };
    let d = Accumulator { ty: d, rows: decoder.output_rows(operation)? };
    let mut mma = Mma::new(opcode, decoder.adders, [a?, b?], [c, d])?;
    mma.metadata = metadata(decoder, operation)?;
    if opcode.uses(Modifier::BlockScale) {
        let [a, b] = [["scale_a", "select_a"], ["scale_b", "select_b"]].map(|[data, selectors]| {
            [decoder.input_rows(operation, data)?, decoder.input_rows(operation, selectors)?].concat().try_into().ok()
        });
        let count = if opcode.uses(Modifier::ScaleVec4X) { 4 } else { opcode.stored_k()? as usize / 32 };
        mma.scales = Some(Scales { ty: *opcode.types().last()?, count, rows: [a?, b?] });
    }
    decoder.converge();
    decoder.only(Detail::Mma(mma))
}

fn tile(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, pointer) = (operation.opcode(), decoder.pointer(operation, "tile")?);
    let [m, n, k] = opcode.shape()?;
    let (matrix, size) = match opcode.mnemonic() {
        op::WMMA_LOAD_A => (Matrix::A, [m, k]),
        op::WMMA_LOAD_B => (Matrix::B, [k, n]),
        _ => (Matrix::Accumulator, [m, n]),
    };
    let (stores, by_columns) = (opcode.is(op::WMMA_STORE_D), opcode.uses(Modifier::Col));
    let [lines, line_length] = if by_columns { [size[1], size[0]] } else { size };
    let rows = if stores { decoder.input_rows(operation, "d")? } else { decoder.output_rows(operation)? };
    let stride = decoder.optional_input(operation, "stride")?.map_or_else(|| decoder.number(line_length), |it| it.slot);
    let bits = opcode.ty().bits();
    let order = (matrix == Matrix::Accumulator).then(|| Tile::accumulator_order([m, n, k], bits, by_columns));
    decoder.converge();
    decoder.only(Detail::Tile(Tile {
        pointer,
        stride,
        lines,
        line_bytes: line_length * bits / 8,
        bits,
        rows,
        order,
        stores,
    }))
}
