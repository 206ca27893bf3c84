//! Kernels that are still legal, but wrong in what they compute, go through the reports, the passes and `sim`.

use fastrand::Rng;
use oxiptx::report::Report;
use oxiptx::sim::RunOptions;
use oxiptx::spec::{Effort, Input, Options, Program};

use crate::files::assert_printable;
use crate::{EXTREMES, fuzz, one_of};

const SMALL_GEMM: &str =
    "template = 'gemm'\nparams = { tile_m = 64, tile_n = 16, warps_m = 4, warps_n = 1, m = 9, n = 9, k = 70";
/// Each group holds words that can stand for each other.
const SIBLINGS: [&str; 7] = [
    "add sub min max div rem",
    "and or xor shl shr",
    "u32 s32",
    "shared global local",
    "lt ge eq ne",
    "%tid.x %ctaid.x %laneid %ntid.y %clock",
    "bfly idx up down",
];

pub fn load(name: &str, text: &str, set: &[&str]) -> Option<Program> {
    let mut options = Options::default();
    options.set = set.iter().map(|&setting| setting.to_owned()).collect();
    Input::from_text(name, text).load(&options).ok().filter(|program| !program.has_errors())
}

/// Puts another word of its kind in the place of one word of a line.
fn change_word(rng: &mut Rng, line: &str) -> String {
    let is_separator = |c: char| " ,;[]{}+@!|".contains(c);
    let mut words: Vec<String> = line.split_inclusive(is_separator).map(str::to_owned).collect();
    for _ in 0..20 {
        let chosen = rng.usize(..words.len());
        let word = words[chosen].trim_end_matches(is_separator).to_owned();
        let (prefix, mut parts) =
            (word.trim_end_matches(|c: char| c.is_ascii_digit()), word.split('.').chain([word.as_str()]));
        let siblings =
            |part| SIBLINGS.iter().find(|group| group.split(' ').any(|it| it == part)).map(|group| (part, *group));
        let (old, new) = match (word[prefix.len()..].parse::<u64>(), parts.find_map(siblings)) {
            (Ok(number), _) if prefix.starts_with('%') => (&*word, format!("{prefix}{}", rng.u64(..=number))),
            _ if word.starts_with("0x") => {
                (&*word, format!("{:#x}", u64::from_str_radix(&word[2..], 16).unwrap() ^ 1 << rng.u8(..64)))
            }
            (Ok(_), _) if prefix.is_empty() => (&*word, one_of(rng, EXTREMES).to_owned()),
            (_, Some((part, group))) => (part, one_of(rng, group).to_owned()),
            _ => continue,
        };
        words[chosen] = words[chosen].replacen(old, &new, 1);
        break;
    }
    words.concat()
}

fn damaged(rng: &mut Rng, ptx: &str) -> Vec<u8> {
    let mut lines: Vec<String> = ptx.lines().map(str::to_owned).collect();
    let is_instruction = |line: &str| line.starts_with("    ") && line.contains(';') && !line.contains("mov.f32");
    let places: Vec<usize> = (0..lines.len()).filter(|&index| is_instruction(&lines[index])).collect();
    for _ in 0..rng.u8(1..4) {
        let [at, other] = [(); 2].map(|()| places[rng.usize(..places.len())]);
        match rng.u8(..8) {
            0 => lines[at] = " ".to_owned(),
            1 => lines[at] = lines[other].clone(),
            2 => lines.swap(at, other),
            _ => lines[at] = change_word(rng, &lines[at]),
        }
    }
    lines.join("\n").into()
}

fn survives_damage(spec: &str) {
    let whole = load("k.toml", spec, &[]).unwrap();
    let (launch, mut options) = (whole.launch(Effort::Full).unwrap(), RunOptions::default());
    (options.threads, options.step_limit) = (1, 5000);
    let check = |bytes: &[u8]| {
        let text = std::str::from_utf8(bytes).unwrap();
        let Some(program) = load("k.ptx", text, &[]) else { return false };
        let rewritten = load("k.ptx", text, &["passes=all"]).expect("the passes keep a kernel legal");
        serde_json::to_string(&Report::new(&program)).unwrap();
        if text.len().is_multiple_of(8) {
            program.trial_launch().err().inspect(|problem| assert_printable(&problem.to_string()));
        }
        // A damaged declaration may no longer suit the launch.
        let (Ok(before), Ok(after)) = (program.run(&launch, &options), rewritten.run(&launch, &options)) else {
            return false;
        };
        assert!(!before.passed() || text.contains("%clock") || after.passed(), "the passes broke it: {after}");
        true
    };
    let accepted = fuzz(40, |rng| damaged(rng, &whole.ptx), check);
    assert!(accepted > 0.5, "only {accepted} of the kernels stayed legal");
}

#[test]
fn cp_async_and_mma() {
    survives_damage(&format!("sm = 80\n{SMALL_GEMM} }}"));
}

#[test]
fn wmma() {
    survives_damage(&format!("sm = 75\n{SMALL_GEMM}, path = 'wmma' }}"));
}

#[test]
fn tma_and_wgmma() {
    survives_damage(&format!("sm = 90\n{SMALL_GEMM}, stages = 2 }}"));
}

#[test]
fn tcgen05() {
    survives_damage(&format!("sm = 100\n{SMALL_GEMM}, stages = 2 }}"));
}

#[test]
fn shuffles_and_blocks_that_communicate() {
    survives_damage("template = 'scan'\nparams = { block_size = 64, rows = 1, cols = 700 }");
    survives_damage("template = 'reduction'\nparams = { block_size = 64, rows = 3, cols = 300 }");
}
