//! What each instruction of SASS asks of an SM. Its encoding is laid out as Jia et al. found it (arXiv 1903.07486).

use rustc_hash::FxHashSet;

use super::SassLine;
use crate::analysis::replay::MachineInstruction;
use crate::isa::Unit;

/// In the upper half of the encoding: the stall count, the scoreboard of the result, and those that it waits for.
const STALL_SHIFT: u32 = 41;
const SETS_SHIFT: u32 = 46;
const WAITS_SHIFT: u32 = 52;
const NO_SCOREBOARD: u8 = 7;

fn unit(name: &str) -> Option<Unit> {
    Some(match name {
        "FFMA" | "FMUL" | "FADD" | "FFMA2" | "FMUL2" | "FADD2" => Unit::F32,
        "HFMA2" | "HMUL2" | "HADD2" => Unit::F16,
        "DFMA" | "DMUL" | "DADD" | "DSETP" => Unit::F64,
        "IMAD" | "IMUL" | "IDP" => Unit::IntMultiply,
        "MUFU" | "I2F" | "F2I" | "F2F" | "FRND" | "POPC" | "FLO" | "BREV" | "S2R" => Unit::Sfu,
        "HMMA" | "IMMA" | "DMMA" | "BMMA" | "QMMA" | "OMMA" => Unit::Tensor,
        "LDS" | "STS" | "LDSM" | "STSM" | "ATOMS" => Unit::Shared,
        "LDG" | "STG" | "LD" | "ST" | "LDL" | "STL" | "LDGSTS" | "ATOM" | "ATOMG" | "RED" | "REDG" => Unit::Global,
        "SHFL" | "MATCH" | "MOVM" => Unit::Shuffle,
        "BRA" | "BRX" | "JMP" | "CALL" | "RET" | "EXIT" => Unit::Branch,
        "NOP" | "BSSY" | "BSYNC" | "BAR" | "DEPBAR" | "LDGDEPBAR" | "WARPSYNC" | "WARPGROUP" | "SYNCS" | "YIELD"
        | "LDC" => return None,
        _ if name.starts_with('U') || name.ends_with("GMMA") => return None,
        _ => Unit::Alu,
    })
}

pub(crate) fn machine_instructions(lines: &[SassLine]) -> Vec<MachineInstruction> {
    let targets: FxHashSet<&str> =
        lines.iter().filter_map(|line| line.text.split_once("`(")?.1.split(')').next()).collect();
    let (mut instructions, mut starts_block) = (Vec::new(), true);
    for line in lines {
        if line.address.is_none() {
            starts_block |= targets.contains(line.text.trim_end_matches(':'));
            continue;
        }
        let opcode = line.text.split([' ', ';']).find(|word| !word.starts_with('@')).unwrap_or_default();
        let name = opcode.split('.').next().unwrap_or_default();
        let words = opcode.split('.').find_map(|modifier| match modifier {
            "64" | "2" => Some(2),
            "128" | "4" => Some(4),
            _ => None,
        });
        let field = |shift: u32, bits: u32| (line.control >> shift & ((1 << bits) - 1)) as u8;
        let unit = match unit(name) {
            // It is there only for its scoreboards.
            _ if line.text.starts_with("@!PT") => None,
            Some(Unit::Sfu) if opcode.contains(".F64") => Some(Unit::F64),
            unit => unit,
        };
        instructions.push(MachineInstruction {
            line: line.ptx_line.unwrap_or(0),
            unit,
            words: words.unwrap_or(1),
            is_guarded: line.text.starts_with('@'),
            is_local: matches!(name, "LDL" | "STL"),
            starts_block: std::mem::replace(&mut starts_block, unit == Some(Unit::Branch)),
            stall: field(STALL_SHIFT, 4),
            sets: Some(field(SETS_SHIFT, 3)).filter(|&board| board != NO_SCOREBOARD),
            waits: field(WAITS_SHIFT, 6),
        });
    }
    instructions
}
