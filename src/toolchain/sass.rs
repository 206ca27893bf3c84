//! The machine code that ptxas makes, as nvdisasm prints it.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::{assemble, execute};
use crate::arch::Target;

/// An instruction or a label of machine code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SassLine {
    /// Its offset in the kernel. A label has none.
    pub address: Option<u32>,
    /// The line of PTX that ptxas attributes it to.
    pub ptx_line: Option<u32>,
    /// Such as `@P0 EXIT ;` or `.L_x_1:`.
    pub text: String,
    /// The upper half of its encoding, which has its stall count and its scoreboards.
    #[serde(skip)]
    pub(crate) control: u64,
}

/// One kernel of a module and what it calls. The error is one line for the user.
pub(crate) fn disassemble(
    [ptxas, nvdisasm]: [&Path; 2],
    ptx: &str,
    entry: &str,
    arch: Target,
    cancel: &AtomicBool,
) -> Result<Vec<SassLine>, String> {
    let (_, cubin) = assemble(ptxas, ptx, entry, arch, &["-lineinfo"], cancel)?;
    let mut command = Command::new(nvdisasm);
    command.args(["--print-code", "--print-line-info-ptx", "--print-instruction-encoding"]).arg(&cubin.path);
    let lines = parse(&execute(&mut command, cancel).map_err(|error| format!("nvdisasm: {error}"))?);
    if lines.is_empty() { Err("nvdisasm printed no instructions".to_owned()) } else { Ok(lines) }
}

fn parse(listing: &str) -> Vec<SassLine> {
    let (mut lines, mut ptx_line) = (Vec::<SassLine>::new(), None);
    for line in listing.lines().map(str::trim) {
        let instruction = line.strip_prefix("/*").and_then(|rest| rest.split_once("*/"));
        if let Some(place) = line.strip_prefix("//## File ") {
            ptx_line = place.rsplit_once("line ").and_then(|(_, number)| number.parse().ok());
        } else if let Some((digits, last)) =
            instruction.and_then(|(word, _)| word.trim().strip_prefix("0x")).zip(lines.last_mut())
        {
            last.control = u64::from_str_radix(digits, 16).unwrap_or(0);
        } else if let Some((address, text)) = instruction {
            lines.push(SassLine {
                address: u32::from_str_radix(address, 16).ok(),
                ptx_line,
                text: text.split("/*").next().unwrap_or_default().trim().to_owned(),
                control: 0,
            });
        } else if line.ends_with(':') && !line.starts_with(".text.") {
            lines.push(SassLine { address: None, ptx_line: None, text: line.to_owned(), control: 0 });
        }
    }
    // Padding follows the last instruction.
    while lines.pop_if(|last| last.address.is_none() || last.text.starts_with("NOP")).is_some() {}
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_mark_holds_until_the_next_and_padding_is_dropped() {
        let listing = "\t.align 128\nk:\n.text.k:\n\t//## File \".nv_debug_ptx_txt\", line 7\n /*0000*/  S2R R0, SR_TID.X ;\n\
                       .L_x_1:\n /*0010*/ @P0 EXIT ;\n /*0020*/ NOP;\n.L_x_2:\n";
        let lines = parse(listing);
        let found: Vec<_> = lines.iter().map(|line| (line.address, line.ptx_line, line.text.as_str())).collect();
        assert_eq!(
            found,
            [
                (None, None, "k:"),
                (Some(0), Some(7), "S2R R0, SR_TID.X ;"),
                (None, None, ".L_x_1:"),
                (Some(16), Some(7), "@P0 EXIT ;")
            ]
        );
    }
}
