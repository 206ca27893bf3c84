//! The tensor cores as pictures: which lane holds which element, and how tiles lie in memory. The layouts are those
//! that `sim` uses.

mod descriptors;
mod example;
mod export;
mod formula;
mod page;
mod readers;
mod registers;
mod slide;
mod swizzles;
#[cfg(test)]
mod tests;
mod tmem;

pub(crate) use page::{Cell, Cursor, Grid, HUES, Mark, Page, Picture, spelt_sum};
pub(crate) use slide::Window;

use crate::arch::SmVersion;
use crate::error::Diagnostic;
use crate::ir::{Instruction, Operand, Operation, PtxFunction, PtxType, RegisterAllocator};
use crate::isa::{self, Group, Mnemonic, Modifier, Opcode, OperandKind, OperandSpec, op};
use crate::layout::descriptor::{DescriptorKind, MatrixDescriptor};
use crate::layout::tmem::pattern;
use crate::tensor_core::tcgen05::Tcgen05Config;
use crate::text::{did_you_mean, quoted};

const FAMILIES: [Mnemonic; 9] = [
    op::MMA,
    op::WMMA_MMA,
    op::WGMMA_MMA_ASYNC,
    op::TCGEN05_MMA,
    op::LDMATRIX,
    op::STMATRIX,
    op::MOVMATRIX,
    op::TCGEN05_LD,
    op::TCGEN05_ST,
];
const WGMMA: &str = "wgmma.fence.sync.aligned";
const TCGEN05: &str = "tcgen05.fence::after_thread_sync";

/// Something that has a page of pictures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Instruction(Opcode),
    /// Of so many bytes.
    Swizzle(u32),
    /// With whether the instruction that reads it transposes the matrix, if that is known.
    MatrixDescriptor(u64, Option<bool>),
    InstructionDescriptor(u32),
    TensorMemory,
}

/// The pages that are not about one instruction. The descriptors are those of a 128 x 128 x 64 tile of `f16`.
fn topics() -> impl Iterator<Item = Shape> {
    let matrix = MatrixDescriptor { start: 1024, leading: 16, stride: 1024, pattern_offset: 0, swizzle: 128 };
    let matrices = [DescriptorKind::Wgmma, DescriptorKind::Tcgen05]
        .map(|kind| Shape::MatrixDescriptor(matrix.bits(kind), Some(false)));
    let instruction = Tcgen05Config::new(128, 128, PtxType::F16, PtxType::F16, PtxType::F32).instruction_descriptor();
    let swizzles = [128, 64, 32].map(Shape::Swizzle).into_iter();
    swizzles.chain(matrices).chain(instruction.map(Shape::InstructionDescriptor)).chain([Shape::TensorMemory])
}

/// Whether it has a modifier that changes no shape or layout, or only repeats one, and would only make the list longer.
fn has_detail(opcode: Opcode) -> bool {
    use Modifier::{Ashift, Pack16b, Rm, Rn, Rp, Rz, Satfinite, SharedCta, Unpack16b};
    // `mma.sp` is listed as `mma.sp::ordered_metadata`, which has replaced it.
    (opcode.is(op::MMA) && opcode.uses(Modifier::Sp))
        || opcode.uses_any(&[Satfinite, Rn, Rz, Rm, Rp, Ashift, SharedCta, Pack16b, Unpack16b])
        || opcode.repeats() >= 8
        || opcode.names_collector()
}

/// A name does not tell where `wgmma` has A. It stands for the form with A in registers, which has more to show.
fn fullest(opcode: Opcode) -> Opcode {
    let forms = isa::instruction_forms(opcode.name()).unwrap_or_default().iter().copied();
    let mut in_registers = forms.filter(|form| form.operands().iter().any(|spec| spec.name() == "A"));
    in_registers.next().unwrap_or(opcode)
}

/// Every shape that a chip has, with or without its `a` target.
pub(crate) fn on_chip(chip: SmVersion) -> Vec<Shape> {
    let specific = chip.specific();
    let families =
        FAMILIES.iter().filter_map(|&wanted| isa::families().iter().find(|family| family.mnemonic() == wanted));
    let opcodes = families.flat_map(|family| family.forms()).flat_map(|form| form.opcodes());
    let mut seen = rustc_hash::FxHashSet::default();
    let is_listed = |opcode: &Opcode| {
        let layouts: Vec<_> = opcode.layouts().collect();
        let is_usual = (layouts.is_empty() || layouts == [Modifier::Row, Modifier::Col])
            && (opcode.uses(Modifier::Shared) || !opcode.is_any(&[op::LDMATRIX, op::STMATRIX]));
        opcode.runs_on(specific)
            && !has_detail(*opcode)
            && is_usual
            && opcode.undocumented().is_none()
            && seen.insert(opcode.name())
    };
    let topics = topics().filter(|topic| topic.needs().is_none_or(|spelling| specific.supports(spelling)));
    topics.chain(opcodes.filter(is_listed).map(fullest).filter_map(Shape::of)).collect()
}

/// Those of every chip, each once.
pub(crate) fn on_chips(chips: impl Iterator<Item = SmVersion>) -> Vec<Shape> {
    let mut seen = rustc_hash::FxHashSet::default();
    chips.flat_map(on_chip).filter(|shape| seen.insert(shape.name())).collect()
}

/// The forms whose names have these words.
fn suggestions(words: &str) -> Option<String> {
    const LISTED: usize = 3;
    let mut found = on_chips(SmVersion::chips());
    found.retain(|shape| shape.matches(words));
    found.sort_by_key(|shape| (!shape.matches("f32.f16.f16"), shape.name().len()));
    let names: Vec<_> = found.iter().take(LISTED).map(|shape| shape.name()).collect();
    let rest =
        if found.len() > LISTED { format!("; `shapes --filter` lists all {}", found.len()) } else { String::new() };
    names.first().map(|_| format!("try {}{rest}", crate::text::one_of(&names)))
}

impl Shape {
    /// The page that explains an instruction, if there is one.
    pub(crate) fn of(opcode: Opcode) -> Option<Self> {
        match opcode.mnemonic() {
            op::LDMATRIX | op::STMATRIX if !opcode.uses_type(PtxType::B16) => None,
            op::TCGEN05_LD if opcode.uses(Modifier::Red) => None,
            family if FAMILIES.contains(&family) => Some(Self::Instruction(opcode)),
            op::CP_ASYNC_BULK_TENSOR => Some(Self::Swizzle(128)),
            _ => opcode.is_in(Group::Tcgen05).then_some(Self::TensorMemory),
        }
    }

    /// The same for a line of PTX, where a constant that looks like a matrix descriptor is decoded too.
    pub(crate) fn at(function: &PtxFunction, operation: &Operation) -> Option<Self> {
        let constants = operation.operands().iter().filter_map(Operand::integer).map(|bits| bits as u64);
        let mut descriptors = constants.filter(|&bits| descriptors::is_plausible(bits));
        let decoded = |bits| Self::MatrixDescriptor(bits, readers::transposes(function, operation));
        Self::of(operation.opcode()).or_else(|| descriptors.next().map(decoded))
    }

    /// A descriptor that is written as a number: of an instruction up to 32 bits, and otherwise of a matrix.
    pub(crate) fn of_number(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches(['U', 'u']).to_lowercase().replace('_', "");
        let bits = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok()?,
            // Compilers print them in decimal, and signed. Short numbers are more likely part of a name.
            None => text
                .parse()
                .ok()
                .or_else(|| text.parse::<i64>().ok().map(|bits| bits as u64))
                .filter(|&bits| bits >= 1 << 24)?,
        };
        Some(u32::try_from(bits).map_or(Self::MatrixDescriptor(bits, None), Self::InstructionDescriptor))
    }

    pub(crate) fn named(name: &str) -> Result<Self, Diagnostic> {
        let topic = topics().find(|topic| topic.name().eq_ignore_ascii_case(name.trim()));
        if let Some(shape) = topic.or_else(|| Self::of_number(name)) {
            return Ok(shape);
        }
        let names: Vec<String> = topics().map(Self::name).collect();
        let refusal = || {
            let help = suggestions(name).or_else(|| did_you_mean(name, names.iter().map(String::as_str)));
            let help = help.unwrap_or_else(|| "`shapes` without a name lists what has one".to_owned());
            Diagnostic::error(format!("there is no picture of {}", quoted(name))).help(help)
        };
        let forms = isa::instruction_forms(name)
            .map_err(|problem| if name.contains('.') && suggestions(name).is_none() { problem } else { refusal() })?;
        Self::of(fullest(forms[0])).ok_or_else(refusal)
    }

    pub(crate) fn name(self) -> String {
        match self {
            Self::Instruction(opcode) => opcode.name().to_owned(),
            Self::Swizzle(bytes) => format!("swizzle-{bytes}-bytes"),
            Self::MatrixDescriptor(..) if self.needs() == Some(WGMMA) => "wgmma-matrix-descriptor".into(),
            Self::MatrixDescriptor(..) => "tcgen05-matrix-descriptor".into(),
            Self::InstructionDescriptor(_) => "tcgen05-instruction-descriptor".into(),
            Self::TensorMemory => "tensor-memory".into(),
        }
    }

    /// An instruction that a target has exactly if the page applies to it.
    fn needs(self) -> Option<&'static str> {
        match self {
            Self::Instruction(opcode) => Some(opcode.name()),
            Self::Swizzle(_) => None,
            Self::MatrixDescriptor(bits, _) if descriptors::kind(bits) == DescriptorKind::Wgmma => Some(WGMMA),
            _ => Some(TCGEN05),
        }
    }

    pub(crate) fn targets(self) -> String {
        let forms = self.needs().and_then(|spelling| isa::instruction_forms(spelling).ok());
        forms.map_or_else(|| "any target".to_owned(), |forms| forms[0].targets())
    }

    /// Whether its name has every word of the filter.
    pub(crate) fn matches(self, filter: &str) -> bool {
        let name = self.name().to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| name.contains(word))
    }

    pub(crate) fn page(self) -> Page {
        match self {
            Self::Instruction(opcode) => match (opcode.mnemonic(), pattern(opcode)) {
                (_, Some(pattern)) => registers::tensor_move(opcode, pattern),
                (op::LDMATRIX | op::STMATRIX, _) => registers::matrix_move(opcode),
                (op::MOVMATRIX, _) => registers::transpose(),
                (op::TCGEN05_MMA, _) => tmem::mma(opcode),
                _ => registers::mma(opcode),
            },
            Self::Swizzle(bytes) => swizzles::page(bytes),
            Self::MatrixDescriptor(bits, is_transposed) => descriptors::matrix(bits, is_transposed),
            Self::InstructionDescriptor(bits) => descriptors::instruction(bits),
            Self::TensorMemory => tmem::page(),
        }
    }

    /// For an instruction: a line of PTX with fresh registers, and the same as a call of the builder.
    pub(crate) fn code(self) -> Option<[String; 2]> {
        let Self::Instruction(opcode) = self else { return None };
        let mut registers = RegisterAllocator::new();
        let mut example = |spec: &OperandSpec| match (spec.kind(), spec.count()) {
            _ if spec.is_constant() => spec.lowest_constant().unwrap_or(0).into(),
            (OperandKind::Address, _) => Operand::address(registers.alloc(PtxType::B32), 0),
            (_, Some(count)) => Operand::vector((0..count).map(|_| registers.alloc(spec.ty()))),
            (_, None) => registers.alloc(spec.ty()).into(),
        };
        let operation = Operation::new(opcode.name(), opcode.operands().iter().map(&mut example).collect());
        let ptx = operation.map_or_else(|problem| problem.summary(), |operation| Instruction::from(operation).emit());
        let names = opcode.operands().iter().map(|spec| match spec.name() {
            name if spec.count().is_some() && name.len() == 1 => format!("{}_fragment", name.to_lowercase()),
            name => name.to_lowercase(),
        });
        Some([ptx, format!("b.emit(\"{}\", ({}));", opcode.name(), names.collect::<Vec<_>>().join(", "))])
    }
}
