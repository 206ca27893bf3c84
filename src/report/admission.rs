//! Whether an SM has the registers for a block. The PTX does not say: ptxas decides how many each thread takes.

use super::{Registers, Report};
use crate::analysis::occupancy::{BlockResources, Limiter};
use crate::arch::{MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, SmVersion, WARP_SIZE};
use crate::error::Diagnostic;
use crate::spec::Program;

/// The registers that we estimate a kernel to need are at most so many times those that ptxas uses.
const ESTIMATE_MARGIN: f64 = 1.5;

fn fits(chip: SmVersion, threads: u32, registers: u32) -> bool {
    Limiter::Registers.blocks(chip, BlockResources::new(threads, registers, 0)) != Some(0)
}

/// An error if such a block cannot be launched, and a warning if only our estimate says so.
fn judge(program: &Program, threads: u32, registers: &Registers) -> Option<Diagnostic> {
    let (chip, pressure) = (program.chip, &registers.pressure);
    let count = registers.ptxas.unwrap_or(pressure.estimate);
    if fits(chip, threads, count)
        || threads > MAX_THREADS_PER_BLOCK
        || (pressure.is_partial && registers.ptxas.is_none())
    {
        return None;
    }
    let allowed = (1..=MAX_REGISTERS_PER_THREAD).rfind(|&it| fits(chip, threads, it))?;
    let largest = (1..=threads / WARP_SIZE).map(|warps| warps * WARP_SIZE).rfind(|&it| fits(chip, it, count))?;
    let problem =
        |needs: String| format!("{needs}, and an SM has only {allowed} for each of a block's {threads} threads");
    let is_clear = f64::from(pressure.needed.min(pressure.limit)) > ESTIMATE_MARGIN * f64::from(allowed);
    let diagnostic = match registers.ptxas {
        Some(_) => Diagnostic::error(problem(format!("ptxas gives a thread {count} registers"))),
        None if is_clear => Diagnostic::error(problem(format!("a thread takes an estimated {count} registers"))),
        None => {
            Diagnostic::warning(problem(format!("the launch may fail: a thread takes an estimated {count} registers")))
        }
    };
    let help = format!(
        "launch at most {largest} threads, or give the kernel `.maxntid {threads}` (`__launch_bounds__({threads})`) so that \
         ptxas keeps to {allowed}"
    );
    Some(diagnostic.at(program.function()?.span).help(help))
}

impl Report {
    /// What speaks against its launch: a lack of registers.
    pub(super) fn objection(&self, program: &Program) -> Option<Diagnostic> {
        judge(program, self.occupancy.as_ref()?.block.threads, &self.registers)
    }

    /// The same, if that is certain.
    pub(super) fn refusal(&self, program: &Program) -> Option<Diagnostic> {
        self.objection(program).filter(Diagnostic::is_error)
    }
}

#[cfg(feature = "app")]
impl super::Driver {
    /// By ptxas if it answers, and else by our estimate.
    pub(crate) fn registers(&self, program: &Program) -> u32 {
        let estimate = |kernel| {
            crate::analysis::register_pressure::analyze_registers(&program.module, kernel, program.chip).estimate
        };
        self.ask_ptxas(program)
            .and_then(Result::ok)
            .map(|usage| usage.registers)
            .or_else(|| program.function().map(estimate))
            .unwrap_or(0)
    }

    /// What speaks against a block of so many threads. ptxas is asked only if the answer can depend on it.
    pub(crate) fn register_objection(&self, program: &Program, threads: u32) -> Option<Diagnostic> {
        let kernel = program.function().filter(|_| !fits(program.chip, threads, MAX_REGISTERS_PER_THREAD))?;
        let pressure = crate::analysis::register_pressure::analyze_registers(&program.module, kernel, program.chip);
        let is_open = !fits(program.chip, threads, pressure.limit);
        let ptxas = is_open.then(|| self.ask_ptxas(program)?.ok()).flatten().map(|usage| usage.registers);
        judge(program, threads, &Registers { pressure, ptxas, ..Registers::default() })
    }
}
