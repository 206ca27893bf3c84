//! Every spelling that works on registers alone, on the same operands in the simulator and on the card.

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;
use oxiptx::SmVersion;
use oxiptx::arch::PtxVersion;
use oxiptx::ir::PtxType;
use oxiptx::isa::{self, Direction, Effect, Opcode, OperandKind, OperandSpec};
use oxiptx::launch::{Buffer, Launch};
use oxiptx::sim::{self, RunOptions};

use crate::operands::{agree, exact, floats, hard};

const THREADS: usize = 1024;
const IN_EACH_KERNEL: usize = 48;
const NEWEST: PtxVersion = PtxVersion::new(8, 8);
/// Their results depend on where things lie, or on a choice that the ISA leaves to the chip.
const NOT_COMPARED: [&str; 7] = ["cvta", "isspacep", "mapa", "getctarank", "createpolicy", "elect", "stacksave"];

pub fn problems(target: SmVersion) -> Vec<String> {
    let families = isa::families().iter().filter(|family| !NOT_COMPARED.contains(&family.name()));
    let forms = families.flat_map(|family| family.forms()).filter(|form| form.combinations() < 100_000);
    let opcodes: Vec<_> = forms.flat_map(|form| form.opcodes()).filter(|&it| is_compared(it, target)).collect();
    println!("{} spellings on {THREADS} sets of operands each", opcodes.len());
    assert!(opcodes.len() > 1000);
    opcodes.chunks(IN_EACH_KERNEL).flat_map(|opcodes| compare(opcodes, target)).collect()
}

fn is_compared(opcode: Opcode, target: SmVersion) -> bool {
    matches!(opcode.effect(), Effect::Pure | Effect::Carry | Effect::Collective)
        && opcode.operands().iter().all(|spec| spec.kind() == OperandKind::Value && spec.ty().bits() <= 64)
        && opcode.version_on(target).is_some_and(|version| version <= NEWEST)
        && opcode.withdrawn_on(target).is_none()
        && sim::executes(opcode)
}

/// A kernel in which each register has a row of one buffer, with 8 bytes for each thread.
struct Kernel {
    text: String,
    rows: Vec<(PtxType, Direction)>,
    values: Vec<u64>,
    random: Rng,
}

impl Kernel {
    fn register(&mut self, ty: PtxType, direction: Direction, mut value: impl FnMut(&mut Rng) -> u64) -> String {
        let (name, place) = (format!("%v{}", self.rows.len()), Self::place(self.rows.len()));
        let (stored, bits) = (if ty == PtxType::Pred { ty } else { ty.untyped() }, ty.untyped().bits());
        let _ = writeln!(self.text, ".reg .{} {name};", stored.name());
        let _ = match (direction, ty) {
            (Direction::Write, _) => Ok(()),
            (_, PtxType::Pred) => writeln!(self.text, "ld.global.b32 %t, {place}; setp.ne.b32 {name}, %t, 0;"),
            _ => writeln!(self.text, "ld.global.b{bits} {name}, {place};"),
        };
        self.values
            .extend((0..THREADS).map(|_| if direction == Direction::Write { 0 } else { value(&mut self.random) }));
        self.rows.push((ty, direction));
        name
    }

    fn place(row: usize) -> String {
        format!("[%mine+{}]", row * THREADS * 8)
    }

    fn operand(&mut self, opcode: Opcode, spec: &OperandSpec) -> String {
        if spec.name() == "members" {
            return "-1".into();
        } else if spec.is_constant() {
            return self.random.u8(..).to_string();
        }
        let (ty, is_mma) = (spec.ty(), opcode.family() == "mma");
        let value = |random: &mut Rng| match spec.name() {
            "A" if is_mma => exact(opcode.types()[1], ty.bits(), random),
            "B" if is_mma => exact(opcode.types()[2], ty.bits(), random),
            _ if is_mma => exact(ty, ty.bits(), random),
            "start" | "length" if opcode.family().starts_with("bf") => hard(PtxType::U8, random),
            "base" if opcode.family() == "fns" => random.u64(..32),
            "offset" if opcode.family() == "fns" => random.i64(-32..=32) as u32 as u64,
            _ => hard(ty, random),
        };
        let names: Vec<_> =
            (0..spec.count().unwrap_or(1)).map(|_| self.register(ty, spec.direction(), value)).collect();
        match spec.count() {
            Some(_) => format!("{{{}}}", names.join(", ")),
            None if spec.is_pair() => format!("{}|{}", names[0], self.register(PtxType::Pred, Direction::Write, |_| 0)),
            None => names.concat(),
        }
    }

    /// Gives the rows of its registers. A carry comes from one more input, and goes to one more result.
    fn add(&mut self, opcode: Opcode) -> Range<usize> {
        let first = self.rows.len();
        let operands: Vec<_> = opcode.operands().iter().map(|spec| self.operand(opcode, spec)).collect();
        let mut line = format!("{opcode} {};", operands.join(", "));
        let sum = if opcode.family().starts_with("sub") { "sub" } else { "add" };
        if matches!(opcode.family(), "addc" | "subc" | "madc") {
            let carry = self.register(PtxType::U32, Direction::Read, |random| random.u32(..).into());
            line = format!("{sum}.cc.u32 %t, {carry}, 0x80000000; {line}");
        }
        if opcode.has("cc") {
            line += &format!(" {sum}c.u32 {}, 0, 0;", self.register(PtxType::U32, Direction::Write, |_| 0));
        }
        let _ = writeln!(self.text, "{line}");
        for (row, &(ty, _)) in self.rows.iter().enumerate().skip(first).filter(|(_, row)| row.1 != Direction::Read) {
            let _ = match (ty, Self::place(row)) {
                (PtxType::Pred, place) => writeln!(self.text, "selp.b32 %t, 1, 0, %v{row}; st.global.b32 {place}, %t;"),
                (_, place) => writeln!(self.text, "st.global.b{} {place}, %v{row};", ty.untyped().bits()),
            };
        }
        first..self.rows.len()
    }
}

fn compare(opcodes: &[Opcode], target: SmVersion) -> Vec<String> {
    let mut kernel = Kernel { text: String::new(), rows: Vec::new(), values: Vec::new(), random: Rng::with_seed(1) };
    let rows: Vec<_> = opcodes.iter().map(|&opcode| kernel.add(opcode)).collect();
    let ptx = format!(
        ".version {NEWEST}\n.target {target}\n.address_size 64\n.entry k(.param .u64 rows) .maxntid {THREADS} {{
            .reg .b32 %t; .reg .b64 %mine;
            mov.u32 %t, %tid.x; ld.param.u64 %mine, [rows]; mad.wide.u32 %mine, %t, 8, %mine;\n{} }}",
        kernel.text
    );
    let launch = Launch::new([1; 3], [THREADS as u32, 1, 1]).buffer_arg(Buffer::from_slice("rows", &kernel.values));
    let simulated = sim::run(&oxiptx::parse::parse_ptx(&ptx).module, None, &launch, &RunOptions::default());
    let results = match (simulated, crate::run_text(&ptx, &launch)) {
        (Ok(ours), Ok(theirs)) if ours.passed() => [&ours.buffers[0], &theirs.buffers[0]].map(Buffer::to_vec::<u64>),
        _ if opcodes.len() > 1 => return opcodes.chunks(1).flat_map(|one| compare(one, target)).collect(),
        (Ok(ours), Ok(_)) => return vec![format!("{}: {ours}", opcodes[0])],
        (Err(problem), _) | (_, Err(problem)) => return vec![format!("{}: {}", opcodes[0], problem.summary())],
    };
    opcodes.iter().zip(rows).filter_map(|(&opcode, rows)| difference(opcode, rows, &kernel, &results)).collect()
}

fn difference(opcode: Opcode, rows: Range<usize>, kernel: &Kernel, results: &[Vec<u64>; 2]) -> Option<String> {
    let (inputs, outputs): (Vec<_>, Vec<_>) = rows.partition(|&row| kernel.rows[row].1 == Direction::Read);
    let is_approximate = opcode.has("approx") || opcode.has("full");
    let differs = |&thread: &usize| {
        let both = |row: usize| results.each_ref().map(|values| values[row * THREADS + thread]);
        let arguments = inputs.iter().flat_map(|&row| floats(kernel.rows[row].0, both(row)[0]));
        !outputs.iter().all(|&row| agree(kernel.rows[row].0, both(row), is_approximate))
            && is_promised(opcode, &arguments.collect::<Vec<_>>())
    };
    let threads: Vec<_> = (0..THREADS).filter(differs).collect();
    let example = |&thread: &usize| {
        let shown = |rows: &[usize], side: usize| {
            rows.iter().map(|row| format!("{:#x}", results[side][row * THREADS + thread])).collect::<Vec<_>>().join(" ")
        };
        format!("\n    {} gives {}, and on the card {}", shown(&inputs, 0), shown(&outputs, 0), shown(&outputs, 1))
    };
    let examples: String = threads.iter().take(24).map(example).collect();
    (!threads.is_empty()).then(|| format!("{opcode}: {} of {THREADS} differ{examples}", threads.len()))
}

/// Whether the ISA bounds the error for these arguments.
fn is_promised(opcode: Opcode, arguments: &[f64]) -> bool {
    !matches!(opcode.family(), "sin" | "cos") || !arguments[0].is_finite() || arguments[0].abs() < 100.0
}
