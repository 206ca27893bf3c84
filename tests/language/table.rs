//! ptxas certifies the table: what it offers assembles, and what it withholds does not.

use std::collections::{BTreeMap, BTreeSet};

use oxiptx::arch::PtxVersion;
use oxiptx::ir::{Opcode, SpecialReg};
use oxiptx::{SmVersion, validate_ptx};

use crate::ptxas::{self, Ptxas};
use crate::samples;

const DECLARATIONS: &str = ".address_size 64
.func (.reg .b32 y) twice(.reg .b32 x) { add.s32 y, x, x; ret; }
.func nop() { ret; }
.visible .entry samples() {
.reg .pred %p<8>; .reg .b8 %b<16>; .reg .b16 %h<16>; .reg .b32 %r<300>; .reg .b64 %rd<32>;
.reg .f32 %f<300>; .reg .f64 %fd<32>; .param .align 16 .b8 argument[32];
TABLE: .branchtargets DONE, DONE;";

/// An instruction, and the first version that has it on each of [`SmVersion::ALL`].
pub struct Sample {
    line: String,
    versions: Vec<Option<PtxVersion>>,
    last_version: PtxVersion,
}

impl Sample {
    fn new(line: String, last: Option<PtxVersion>, version_on: impl Fn(SmVersion) -> Option<PtxVersion>) -> Self {
        let versions = SmVersion::ALL.iter().map(|&sm| Some(version_on(sm)?.max(sm.first_version()))).collect();
        Self { line, versions, last_version: last.unwrap_or(PtxVersion::LATEST) }
    }

    /// The position of its first target, and its version there.
    fn lowest(&self) -> Option<(usize, PtxVersion)> {
        self.versions.iter().enumerate().find_map(|(position, version)| Some((position, (*version)?)))
    }
}

pub fn all_samples() -> Vec<Sample> {
    // 32-bit generic addresses need a 32-bit module, which ptxas no longer assembles.
    // It crashes on some loads of eight narrow values, which the checker warns of.
    let crashes = |opcode: &Opcode| opcode.family() == "ld" && opcode.has("v8") && opcode.undocumented().is_some();
    let is_usable = |opcode: &Opcode| !(crashes(opcode) || (opcode.family() == "cvta" && opcode.has("u32")));
    let instructions = samples::opcodes(1, 1).into_iter().filter(is_usable).filter_map(|opcode| {
        let last = opcode.withdrawn_on(SmVersion::Sm121).map(|(last, _)| last);
        Some(Sample::new(samples::line(opcode)?, last, |sm| opcode.version_on(sm)))
    });
    let registers = "%tid.x %clock64 %lanemask_lt %globaltimer %dynamic_smem_size %current_graph_exec %pm3_64 %envreg31 \
        %reserved_smem_offset_cap %cluster_ctaid.z %cluster_nctarank %is_explicit_cluster %aggr_smem_size";
    let reads = registers.split_whitespace().map(|name| {
        let special = SpecialReg::from_name(name).unwrap();
        let class = if special.ty().bits() == 1 { "p" } else { ["r", "rd"][special.ty().bits() as usize / 64] };
        Sample::new(format!("mov{} %{class}0, {name};", special.ty()), None, |sm| special.version_on(sm))
    });
    instructions.chain(reads).collect()
}

/// A kernel with these lines, and the number of the first.
pub fn module(target: SmVersion, version: PtxVersion, lines: &[&str]) -> (String, usize) {
    let wide = if version >= PtxVersion::new(8, 3) { ".b128" } else { ".b64" };
    let head = format!(".version {version}\n.target {target}\n{DECLARATIONS}\n.reg {wide} %q<8>;\n");
    (format!("{head}{}\nDONE: ret;\n}}\n", lines.join("\n")), head.lines().count() + 1)
}

/// Those of the lines of which ptxas does not complain.
fn tolerated<'a>(ptxas: &Ptxas, target: SmVersion, version: PtxVersion, lines: &[&'a str]) -> Vec<&'a str> {
    let (text, first) = module(target, version, lines);
    let log = ptxas.assemble(&text).err().unwrap_or_default();
    let number = |entry: &str| entry.split_once(", line ")?.1.split_once("; error")?.0.parse().ok();
    let refused: BTreeSet<usize> = log.lines().filter_map(number).collect();
    (first..).zip(lines).filter(|(number, _)| !refused.contains(number)).map(|(_, line)| *line).collect()
}

/// ptxas drops an instruction whose result is unused before the stages that may still refuse it. So a scalar result is
/// stored, and then overwritten to keep it out of the next sample. Whole fragments would take too long.
fn with_result_stored(line: &str) -> String {
    let class =
        line.split_once(" %").filter(|(name, _)| !name.contains(' ')).and_then(|(_, rest)| rest.split_once('0'));
    let (class, bits) = match class {
        Some(("p", _)) => return format!("{line} @%p0 st.volatile.global.b8 [%rd31], %b15;"),
        Some((class @ "b", _)) => (class, 8),
        Some((class @ "h", _)) => (class, 16),
        Some((class @ ("r" | "f"), _)) => (class, 32),
        Some((class @ ("rd" | "fd"), _)) => (class, 64),
        _ => return line.to_owned(),
    };
    format!("{line} st.volatile.global.b{bits} [%rd31], %{class}0; ld.volatile.global.b{bits} %{class}0, [%rd30];")
}

/// By lowest target and version. One kernel cannot mix two values of `.cta_group`.
pub fn by_lowest(samples: &[Sample]) -> BTreeMap<(usize, PtxVersion, bool), Vec<&str>> {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (sample, (target, version)) in samples.iter().filter_map(|sample| Some((sample, sample.lowest()?))) {
        groups.entry((target, version, sample.line.contains("cta_group::2"))).or_default().push(&sample.line);
    }
    groups
}

#[test]
fn every_form_is_read_checked_and_printed_as_it_was_written() {
    for ((target, version, _), lines) in by_lowest(&all_samples()) {
        let (text, _) = module(SmVersion::ALL[target], version, &lines);
        let errors = validate_ptx(&text).errors;
        assert!(errors.is_empty(), "{}", errors[0].render("samples", &text));
        let printed = oxiptx::emit_module(&oxiptx::parse::parse_ptx(&text).module).replace("0xffffffff", "4294967295");
        let printed: BTreeSet<&str> = printed.lines().map(str::trim).collect();
        lines
            .iter()
            .for_each(|line| assert!(printed.contains(&*line.replace(" ;", ";")), "{line} is printed otherwise"));
    }
}

#[test]
fn every_form_assembles_on_its_lowest_target_and_version() {
    let Some(ptxas) = ptxas::find("that every form of the table assembles") else { return };
    for ((target, version, _), lines) in by_lowest(&all_samples()) {
        // In one kernel, the lines after `ret` or `bra` would be dropped unread by the later stages.
        let (last, first): (Vec<&str>, Vec<&str>) =
            lines.iter().partition(|line| ["ret", "exit", "trap", "br"].iter().any(|name| line.starts_with(name)));
        for part in [first, last].concat().chunks(200) {
            let kept: Vec<String> = part.iter().map(|line| with_result_stored(line)).collect();
            let (text, _) =
                module(SmVersion::ALL[target], version, &kept.iter().map(String::as_str).collect::<Vec<_>>());
            ptxas.assemble(&text).map(drop).unwrap_or_else(|log| panic!("{log}\n{text}"));
        }
    }
}

#[test]
fn ptxas_and_the_table_agree_on_every_target() {
    let Some(ptxas) = ptxas::find("the targets of every form of the table") else { return };
    let samples = all_samples();
    for (position, &target) in SmVersion::ALL.iter().enumerate() {
        let current = || samples.iter().filter(|sample| sample.last_version == PtxVersion::LATEST);
        // The first line is wrong, so that ptxas stops once it has judged them all.
        let lines: Vec<&str> =
            ["add.u32 %f0, %f0, %f0;"].into_iter().chain(current().map(|sample| &*sample.line)).collect();
        let accepted = BTreeSet::from_iter(tolerated(&ptxas, target, PtxVersion::LATEST, &lines));
        // Forms with one spelling can make the same line.
        let offered =
            current().filter(|sample| sample.versions[position].is_some()).map(|sample| &*sample.line).collect();
        let disputed: Vec<_> = accepted.symmetric_difference(&offered).take(10).collect();
        assert!(disputed.is_empty(), "on {target}: {disputed:#?}");
    }
}

#[test]
fn no_form_assembles_a_version_earlier() {
    let Some(ptxas) = ptxas::find("the version of every form of the table") else { return };
    let samples = all_samples();
    let groups = by_lowest(&samples);
    for (&(target, version, _), lines) in &groups {
        let earlier = match (version.major, version.minor) {
            (7, 0) => PtxVersion::new(6, 5),
            (major, 0) => PtxVersion::new(major - 1, 8),
            (major, minor) => PtxVersion::new(major, minor - 1),
        };
        if earlier >= SmVersion::ALL[target].first_version() {
            // The manual dates these; ptxas does not check.
            let is_unchecked = |line: &&str| line.starts_with("cp.async.c") && line.contains("shared::cta");
            let mut early = tolerated(&ptxas, SmVersion::ALL[target], earlier, lines);
            // A fatal error hides those after it, so what seems tolerated is tried again alone.
            let assembles = |line: &str| ptxas.assemble(&module(SmVersion::ALL[target], earlier, &[line]).0).is_ok();
            early.retain(|line| !is_unchecked(line) && assembles(line));
            assert!(early.is_empty(), "at {earlier} on {}: {early:#?}", SmVersion::ALL[target]);
        }
    }
}
