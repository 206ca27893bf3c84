//! What NVIDIA's tools make of a program.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use serde::Serialize;

use crate::arch::{Target, Variant};
use crate::ir::{PtxModule, Statement};
use crate::spec::Program;
use crate::text::printable;
use crate::toolchain::{self, Note, SassLine};

/// A kernel's machine code. It displays with each instruction's line of PTX in a comment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sass {
    /// The target that it was assembled for.
    pub target: String,
    /// The kernel, then what it calls. Lines of PTX are those of [`Program::ptx`].
    pub lines: Vec<SassLine>,
}

/// What ptxas is asked.
pub(super) struct Assembly<'a> {
    pub(super) ptxas: PathBuf,
    pub(super) ptx: String,
    pub(super) entry: &'a str,
    pub(super) arch: Target,
}

impl Program {
    /// The error says why ptxas cannot be asked.
    pub(super) fn assembly(&self) -> Result<Assembly<'_>, String> {
        let target = self.module.target;
        let kernel = self.function().filter(|function| function.is_kernel).ok_or("the module has no kernel")?;
        if self.has_errors() {
            return Err("the PTX has errors".to_owned());
        } else if !target.runs_on(self.chip) {
            return Err(format!("code for {target} does not run on {}", self.chip.plain()));
        }
        let ptxas = toolchain::find_ptxas().ok_or_else(|| missing("ptxas", "nvidia-cuda-nvcc"))?;
        let arch = if target.variant == Variant::Plain { self.chip.target() } else { target };
        Ok(Assembly { ptxas, ptx: crate::emit::emit_module(&self.module), entry: &kernel.name, arch })
    }

    /// ptxas sees the module as it prints, which has the file's instructions on other lines. This gives the file's line
    /// for the first instruction from a line of `printed` on.
    fn own_lines(&self, printed: &str) -> impl Fn(u32) -> Option<u32> + use<> {
        let (theirs, own) =
            (instruction_lines(&crate::parse::parse_ptx(printed).module), instruction_lines(&self.module));
        move |line| own.get(theirs.partition_point(|&it| it < line)).copied()
    }

    /// Each of ptxas's notes at its line or, if it names none, at the first instruction that it speaks of.
    pub(super) fn place_notes(&self, notes: Vec<Note>) -> Vec<(u32, String)> {
        let Some(kernel) = self.function().filter(|_| !notes.is_empty()) else { return Vec::new() };
        let own_line = self.own_lines(&crate::emit::emit_module(&self.module));
        let place = |Note { line, message }| {
            let is_named = |it: &&Statement| {
                it.operation()
                    .map(|it| it.opcode().family())
                    .is_some_and(|name| name.len() > 5 && message.contains(name))
            };
            let line = line.and_then(&own_line).or_else(|| kernel.body.iter().find(is_named).map(|it| it.span.line));
            (line.unwrap_or(kernel.span.line), format!("ptxas: {message}"))
        };
        notes.into_iter().map(place).collect()
    }

    /// The kernel's machine code, from ptxas and nvdisasm.
    ///
    /// # Errors
    /// One line that says which tool is missing and how to get it, or why it failed.
    pub fn sass(&self, cancel: &AtomicBool) -> Result<Sass, String> {
        let Assembly { ptxas, ptx, entry, arch } = self.assembly()?;
        let nvdisasm = toolchain::find_nvdisasm(&ptxas).ok_or_else(|| missing("nvdisasm", "nvidia-cuda-nvdisasm"))?;
        let mut lines = toolchain::disassemble([&ptxas, &nvdisasm], &ptx, entry, arch, cancel)?;
        let own_line = self.own_lines(&ptx);
        lines.iter_mut().for_each(|line| line.ptx_line = line.ptx_line.and_then(&own_line));
        Ok(Sass { target: arch.to_string(), lines })
    }
}

fn missing(tool: &str, package: &str) -> String {
    let variable = tool.to_uppercase();
    format!(
        "{tool} was not found: install the CUDA toolkit or `pip install {package}`, then put it on the PATH or in ${variable}"
    )
}

fn instruction_lines(module: &PtxModule) -> Vec<u32> {
    let statements = module.functions().flat_map(|function| &function.body);
    statements.filter(|statement| statement.is_instruction()).map(|statement| statement.span.line).collect()
}

impl fmt::Display for Sass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "// SASS for {}", self.target)?;
        self.lines.iter().try_for_each(|line| match (line.address, line.ptx_line, printable(&line.text)) {
            (Some(address), Some(number), text) => writeln!(f, "  /*{address:04x}*/ {text:<60} // line {number}"),
            (Some(address), None, text) => writeln!(f, "  /*{address:04x}*/ {text}"),
            (None, _, text) => writeln!(f, "{text}"),
        })
    }
}
