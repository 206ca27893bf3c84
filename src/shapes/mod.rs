//! The tensor-core instructions as pictures: which lane holds which element. The layouts are those that `sim` uses.

mod formula;
mod pictures;

use crate::arch::{SmVersion, Target, Variant};
use crate::error::Diagnostic;
use crate::ir::{Instruction, Operand, Operation, RegisterAllocator};
use crate::isa::{self, Opcode, OperandKind, OperandSpec};
use crate::layout::{Fragment, Matrix};
use crate::text::{counted, quoted};

const FAMILIES: [&str; 4] = ["mma", "wmma.mma", "wgmma.mma_async", "tcgen05.mma"];

/// One matrix-product instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape(Opcode);

/// One of its three matrices.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) name: &'static str,
    /// Its layout, or why there is none to draw.
    pub(crate) fragment: Result<Fragment, &'static str>,
}

/// Modifiers that change neither the shape nor a layout, and would only make the list longer.
fn is_detail(word: &str) -> bool {
    matches!(word, "satfinite" | "rn" | "rz" | "rm" | "rp" | "ashift" | "sp") || word.starts_with("collector")
}

/// Every shape that a chip has, with or without its `a` target.
pub(crate) fn on_chip(chip: SmVersion) -> Vec<Shape> {
    let specific = Target { variant: Variant::Specific, ..chip.target() }.sm().unwrap_or(chip);
    let families = FAMILIES.iter().filter_map(|name| isa::families().iter().find(|family| family.name() == *name));
    let opcodes = families.flat_map(|family| family.forms()).flat_map(|form| form.opcodes());
    let mut seen = rustc_hash::FxHashSet::default();
    let is_listed = |opcode: &Opcode| {
        // `mma.sp` is listed as `mma.sp::ordered_metadata`, which has replaced it.
        let has_detail =
            opcode.modifiers().iter().any(|word| is_detail(word) && (*word != "sp" || opcode.family() == "mma"));
        let layouts: Vec<_> = opcode.modifiers().iter().filter(|word| matches!(**word, "row" | "col")).collect();
        let is_usual = layouts.is_empty() || layouts == [&"row", &"col"];
        opcode.runs_on(specific)
            && !has_detail
            && is_usual
            && opcode.undocumented().is_none()
            && seen.insert(opcode.name())
    };
    opcodes.filter(is_listed).map(Shape).collect()
}

impl Shape {
    pub(crate) fn of(opcode: Opcode) -> Option<Self> {
        FAMILIES.contains(&opcode.family()).then_some(Self(opcode))
    }

    pub(crate) fn named(spelling: &str) -> Result<Self, Diagnostic> {
        let help = "`shapes` without a name lists them".to_owned();
        Self::of(isa::instruction_forms(spelling)?[0])
            .ok_or_else(|| Diagnostic::error(format!("{} is no matrix product", quoted(spelling))).help(help))
    }

    pub(crate) fn name(self) -> &'static str {
        self.0.name()
    }

    pub(crate) fn targets(self) -> String {
        self.0.targets()
    }

    /// Whether its name has every word of the filter.
    pub(crate) fn matches(self, filter: &str) -> bool {
        let name = self.name().to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| name.contains(word))
    }

    pub(crate) fn grids(self) -> [Grid; 3] {
        [("A", Matrix::A), ("B", Matrix::B), ("C", Matrix::Accumulator)].map(|(name, matrix)| {
            let why_not = match self.0.family() {
                "wmma.mma" => "the ISA leaves its layout unspecified, and it differs between chips",
                "tcgen05.mma" if matrix == Matrix::Accumulator => "it is in tensor memory, not in registers",
                "tcgen05.mma" => "it is in shared or tensor memory, and the instruction descriptor gives its size",
                "wgmma.mma_async" if matrix == Matrix::B => "it is in shared memory, behind a descriptor",
                _ => "this tool does not know its layout",
            };
            Grid { name, fragment: Fragment::of(self.0, matrix).ok_or(why_not) }
        })
    }

    /// A line of PTX with fresh registers.
    pub(crate) fn ptx(self) -> String {
        let mut registers = RegisterAllocator::new();
        let mut example = |spec: &OperandSpec| match (spec.kind(), spec.count()) {
            _ if spec.is_constant() => spec.lowest_constant().unwrap_or(0).into(),
            (OperandKind::Address, _) => Operand::address(registers.alloc(crate::ir::PtxType::B32), 0),
            (_, Some(count)) => Operand::vector((0..count).map(|_| registers.alloc(spec.ty()))),
            (_, None) => registers.alloc(spec.ty()).into(),
        };
        let operation = Operation::new(self.name(), self.0.operands().iter().map(&mut example).collect());
        operation.map_or_else(|problem| problem.summary(), |operation| Instruction::from(operation).emit())
    }

    /// The same as a call of the builder.
    pub(crate) fn rust(self) -> String {
        let names = self.0.operands().iter().map(|spec| match spec.name() {
            name if spec.count().is_some() && name.len() == 1 => format!("{}_fragment", name.to_lowercase()),
            name => name.to_lowercase(),
        });
        format!("b.emit(\"{}\", ({}));", self.name(), names.collect::<Vec<_>>().join(", "))
    }
}

impl Grid {
    /// "A: 16 x 16, 4 registers in each of 32 threads".
    pub(crate) fn title(self) -> String {
        match self.fragment {
            Ok(fragment) => {
                let ([rows, columns], registers) =
                    (fragment.size(), counted(fragment.registers() as usize, "register"));
                format!("{}: {rows} x {columns}, {registers} in each of {} threads", self.name, fragment.threads())
            }
            Err(why_not) => format!("{}: {why_not}", self.name),
        }
    }

    /// Where one cell is kept.
    pub(crate) fn describe_cell(self, [row, column]: [u32; 2]) -> Option<String> {
        let fragment = self.fragment.ok()?;
        let ((thread, element), bits) = (fragment.owner(row, column), fragment.element_bits());
        let (register, first_bit) = (element * bits / bits.max(32), element * bits % bits.max(32));
        let holder = if fragment.threads() > 32 {
            format!("warp {}, lane {}", thread / 32, thread % 32)
        } else {
            format!("lane {thread}")
        };
        Some(format!(
            "{}[{row}][{column}] is in {holder}: register {register}, bits {first_bit}-{}",
            self.name,
            first_bit + bits - 1
        ))
    }

    /// The row and the column of element `i` of thread `t`.
    pub(crate) fn formula(self) -> Option<String> {
        let [row, column] = [0, 1].map(|axis| self.fragment.ok().map(|fragment| formula::Formula::new(fragment, axis)));
        Some(format!("element i of thread t: row = {}, column = {}", row?, column?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const F16: &str = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";

    #[test]
    fn a_cell_is_told_by_lane_register_and_bits() {
        let [a, _, c] = Shape::named(F16).unwrap().grids();
        assert_eq!(a.describe_cell([9, 3]).unwrap(), "A[9][3] is in lane 5: register 1, bits 16-31");
        assert_eq!(
            c.formula().unwrap(),
            "element i of thread t: row = t / 4 + 8 * (i / 2), column = 2 * (t % 4) + i % 2"
        );
    }

    #[test]
    fn each_chip_lists_its_own_families() {
        let has = |chip, filter| on_chip(chip).iter().any(|shape| shape.matches(filter));
        assert_eq!(
            [SmVersion::Sm80, SmVersion::Sm90, SmVersion::Sm100].map(|chip| has(chip, "wgmma")),
            [false, true, false]
        );
        assert_eq!([SmVersion::Sm100, SmVersion::Sm120].map(|chip| has(chip, "tcgen05")), [true, false]);
        assert_eq!([SmVersion::Sm75, SmVersion::Sm80].map(|chip| has(chip, "m16n8k16 BF16")), [false, true]);
    }

    #[test]
    fn every_shape_has_a_line_of_ptx_and_true_formulas() {
        for shape in [SmVersion::Sm90, SmVersion::Sm100, SmVersion::Sm120].into_iter().flat_map(on_chip) {
            assert!(shape.ptx().starts_with(shape.name()), "{}", shape.ptx());
            for fragment in shape.grids().into_iter().filter_map(|grid| grid.fragment.ok()) {
                let formulas = [0, 1].map(|axis| formula::Formula::new(fragment, axis));
                for (thread, element) in
                    (0..fragment.threads()).step_by(3).flat_map(|t| (0..fragment.elements()).map(move |i| (t, i)))
                {
                    assert_eq!(
                        formulas.each_ref().map(|formula| formula.at(thread, element)),
                        fragment.cell(thread, element)
                    );
                }
            }
        }
    }
}
