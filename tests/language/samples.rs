//! Instructions generated from the table, as lines of text.

use std::collections::HashSet;

use oxiptx::ir::PtxType;
use oxiptx::isa::{self, Direction, Form, Opcode, OperandKind, OperandSpec};

/// For each form, legal opcodes among which every modifier occurs, and more at random in proportion to `extra`.
pub fn opcodes(extra: usize, seed: u64) -> Vec<Opcode> {
    let mut random = fastrand::Rng::with_seed(seed);
    let forms = isa::families().iter().flat_map(|family| family.forms());
    forms.flat_map(|form| covering(form, extra, &mut random)).collect()
}

fn covering(form: &'static Form, extra: usize, random: &mut fastrand::Rng) -> Vec<Opcode> {
    let mut found = form.examples();
    assert!(!found.is_empty(), "no way to fill {} is legal", form.syntax());
    let tries = form.combinations().min(1 << 16).div_ceil(8) as usize * extra;
    let spellings = (0..tries).map(|_| form.combination(random.u64(..form.combinations())));
    let legal = spellings.filter_map(|spelling| isa::instruction_forms(&spelling).ok());
    found.extend(legal.take(extra * form.combinations().ilog2().div_ceil(4).pow(2) as usize).flatten());
    let mut seen = HashSet::new();
    found.retain(|opcode| seen.insert(*opcode));
    found
}

/// Hands out registers that differ within one instruction.
#[derive(Default)]
struct Registers([u32; 8]);

impl Registers {
    fn next(&mut self, ty: PtxType) -> String {
        let class = match ty {
            PtxType::Pred => 0,
            PtxType::F32 => 6,
            PtxType::F64 => 7,
            _ => 1 + ty.size_bytes().ilog2() as usize,
        };
        self.0[class] += 1;
        format!("%{}{}", ["p", "b", "h", "r", "rd", "q", "f", "fd"][class], self.0[class] - 1)
    }

    fn value(&mut self, ty: PtxType, count: Option<u32>) -> String {
        match count {
            Some(count) => format!("{{{}}}", (0..count).map(|_| self.next(ty)).collect::<Vec<_>>().join(", ")),
            None => self.next(ty),
        }
    }
}

/// One instruction with this opcode. `None` for those that need a prototype or an earlier call, which files test.
pub fn line(opcode: Opcode) -> Option<String> {
    let mut registers = Registers::default();
    let names: Vec<_> = opcode.operands().iter().map(OperandSpec::name).collect();
    let operands = match (opcode.family(), names.as_slice()) {
        ("call", ["function"]) => "nop".to_owned(),
        ("call", ["results", "function", "arguments"]) => "(%r0), twice, (%r1)".to_owned(),
        ("call", _) => return None,
        ("ld", _) if opcode.has("param::func") => return None,
        _ => opcode.operands().iter().map(|spec| operand(opcode, spec, &mut registers)).collect::<Vec<_>>().join(", "),
    };
    Some(format!("{opcode} {operands};"))
}

fn operand(opcode: Opcode, spec: &OperandSpec, registers: &mut Registers) -> String {
    let is_array = |word: &&str| matches!(*word, "a1d" | "a2d" | "acube");
    match spec.kind() {
        OperandKind::Label => if opcode.family() == "bra" { "DONE" } else { "TABLE" }.to_owned(),
        OperandKind::Address if opcode.has("param::func") || (opcode.family() == "st" && opcode.has("param")) => {
            "[argument]".to_owned()
        }
        OperandKind::Address => {
            let narrow = spec.space() == oxiptx::ir::MemorySpace::Tensor;
            format!("[{}]", registers.next(if narrow { PtxType::B32 } else { PtxType::B64 }))
        }
        // The index into an array of textures is an integer, whatever the other coordinates are.
        OperandKind::Coordinates if spec.ty() == PtxType::F32 && opcode.modifiers().iter().any(is_array) => {
            let rest: Vec<_> = (1..spec.count().unwrap_or(0)).map(|_| registers.next(PtxType::F32)).collect();
            format!("[{}, {{{}, {}}}]", registers.next(PtxType::B64), registers.next(PtxType::B32), rest.join(", "))
        }
        OperandKind::Coordinates => {
            let plain = [(PtxType::B64, None), (spec.ty(), spec.count())];
            let parts = if spec.parts().is_empty() { &plain } else { spec.parts() };
            let parts: Vec<_> = parts.iter().map(|&(ty, count)| registers.value(ty, count)).collect();
            format!("[{}]", parts.join(", "))
        }
        _ if spec.is_sink() => "_".to_owned(),
        _ if spec.is_constant() => spec.lowest_constant().unwrap_or(0).to_string(),
        _ if spec.is_pair() => format!("{}|{}", registers.next(spec.ty()), registers.next(PtxType::Pred)),
        _ if spec.is_part() && spec.direction() == Direction::Write => format!("{}.b1", registers.next(spec.ty())),
        _ => registers.value(spec.ty(), spec.count()),
    }
}
