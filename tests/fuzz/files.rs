//! Specs, `.npy` files, baselines and Triton's metadata, damaged byte by byte and number by number.

use fastrand::Rng;
use oxiptx::ir::PtxType;
use oxiptx::launch::Buffer;
use oxiptx::report::Report;
use oxiptx::spec::{Effort, Input, Options};

use crate::{EXTREMES, fuzz, one_of};

const PIECES: &str =
    "\" ' [ ] [[ { } ( ) , . = # \n \r \0 \x1b[2J \u{e9} \u{202e} \u{feff} - + e nan inf 1e999 true \\u0000 ../";

const LAUNCH: &str = r#"ptx = "k.ptx"
entry = "k"
sm = 90
passes = "all"
[launch]
grid = [2, 1, 1]
block = 32
cluster = 1
dynamic_shared = 16
args = ["x", "map", 7]
[buffers.x]
type = "f32"
data = [1, 2, 3, 4]
expect = [1, 2, 3, 4]
rtol = 1e-5
[buffers.y]
type = "u8"
len = 64
[tensor_maps.map]
buffer = "y"
dims = [32, 2]
strides = [32]
box = [32, 2]
swizzle = 32
"#;

const STRUCTS: &str = r#"ptx = "k.ptx"
entry = "s"
[sizes]
n = 64
[launch]
grid = ["ceil(n / 32)", "max(1, n >> 6)"]
block = "n % 33"
args = [{ fields = [{ buffer = "x", offset = 16 }, { s16 = [2, 3] }, { fields = [{ f32 = 0.5 }] }] }]
[buffers.x]
type = "u64"
data = [4096, 4104, 0, 0]
address = 4096
pointers = true
unwritten = [[16, 24]]
[symbols.total]
type = "s32"
len = "n / 64"
fill = "index"
"#;

fn damaged(rng: &mut Rng, whole: &[u8]) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..rng.u8(1..3) {
        let start = rng.usize(..=bytes.len());
        let digits = bytes[start..].iter().position(u8::is_ascii_digit).map(|skipped| start + skipped);
        let end = (start + rng.usize(..6)).min(bytes.len());
        let (place, replacement) = match (rng.u8(..6), digits) {
            (0..3, Some(first)) => {
                let length = bytes[first..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                (first..first + length, one_of(rng, EXTREMES).into())
            }
            (3, _) => (start..end, vec![rng.u8(..)]),
            (4, _) => (start..end, whole[rng.usize(..whole.len())..].iter().take(20).copied().collect()),
            _ => (start..end, one_of(rng, PIECES).into()),
        };
        bytes.splice(place, replacement);
    }
    bytes
}

pub fn assert_printable(text: &str) {
    assert!(!text.chars().any(|c| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text:?}");
}

#[test]
fn specs() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = ".version 8.0\n.target sm_90\n.entry k(.param .u64 x, .param .u64 map, .param .u32 n) { ret; }
        .global .s32 total; .entry s(.param .align 8 .b8 view[16]) { red.global.add.s32 [total], 1; }";
    std::fs::write(folder.path().join("k.ptx"), kernel).unwrap();
    let without_comments =
        |text: &str| text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n");
    let wholes = [
        LAUNCH,
        LAUNCH,
        STRUCTS,
        STRUCTS,
        include_str!("../../samples/transpose.toml"),
        include_str!("../../samples/scan.toml"),
        include_str!("../../samples/lesson-10-race.toml"),
    ]
    .map(without_comments);
    let make = |rng: &mut Rng| {
        let whole = &wholes[rng.usize(..wholes.len())];
        damaged(rng, whole.as_bytes())
    };
    let accepted = fuzz(2000, make, |bytes| {
        let path = folder.path().join("k.toml");
        std::fs::write(&path, bytes).unwrap();
        let Ok(input) = Input::open(&path) else { return false };
        match input.load(&Options::default()) {
            Ok(program) => {
                assert!(program.ptx.is_ascii() || program.guide.is_none());
                assert_printable(&Report::new(&program).to_string());
                // A template's own launch is slow to make, and says nothing new.
                if program.guide.is_none() {
                    program.launch(Effort::Full).err().inspect(|problem| assert_printable(&problem.to_string()));
                }
                true
            }
            Err(problems) => {
                assert!(!problems.is_empty());
                problems.iter().for_each(|problem| assert_printable(&problem.to_string()));
                false
            }
        }
    });
    assert!((0.03..0.9).contains(&accepted), "{accepted}");
}

#[test]
fn tritons_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = ".version 8.0\n.target sm_90\n.address_size 64\n.extern .shared .b8 smem[];
        .entry k(.param .u64 x, .param .align 64 .b8 map[128], .param .u32 n, .param .u64 scratch) { st.shared.u8 [smem], 0; }";
    std::fs::write(folder.path().join("k.ptx"), kernel).unwrap();
    let whole = r#"{"num_warps": 4, "shared": 1024, "num_ctas": 2, "global_scratch_size": 128, "profile_scratch_size": 0,
        "tensordesc_meta": [{"swizzle": 3, "elem_size": 2, "block_size": [64, 64]}]}
        @@tt.func public @k(%x: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %map: !tt.tensordesc<tensor<64x64xf16>>, %n: i32) attributes"#;
    let accepted = fuzz(
        400,
        |rng| damaged(rng, whole.as_bytes()),
        |bytes| {
            let (json, ir) = bytes.split_at(bytes.iter().position(|&byte| byte == b'@').unwrap_or(0));
            std::fs::write(folder.path().join("k.json"), json).unwrap();
            std::fs::write(folder.path().join("k.ttir"), ir).unwrap();
            let program = Input::open(folder.path()).unwrap().load(&Options::default()).unwrap();
            program.problems.iter().for_each(|problem| assert_printable(&problem.to_string()));
            assert_printable(&Report::new(&program).to_string());
            program.trial_launch().is_ok_and(|launch| launch.block == [128, 1, 1] && launch.dynamic_shared == 1024)
        },
    );
    assert!((0.05..0.95).contains(&accepted), "{accepted}");
}

#[cfg(feature = "app")]
#[test]
fn baselines() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = ".version 8.0\n.target sm_80\n.entry k() .reqntid 32 { .shared .b8 t[4]; st.shared.u8 [t], 0; }";
    std::fs::write(folder.path().join("k.ptx"), kernel).unwrap();
    let report = |more: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_oxiptx-explore"));
        command.args(["report", "k.ptx", "--no-ptxas", "--json"]).args(more).current_dir(&folder).output().unwrap()
    };
    let whole = report(&[]).stdout;
    let accepted = fuzz(
        150,
        |rng| damaged(rng, &whole),
        |bytes| {
            std::fs::write(folder.path().join("old.json"), bytes).unwrap();
            let output = report(&["--baseline", "old.json"]);
            assert_printable(&String::from_utf8(output.stderr).unwrap());
            assert!(matches!(output.status.code(), Some(0..=2)));
            output.status.success()
        },
    );
    assert!((0.05..0.95).contains(&accepted), "{accepted}");
}

#[test]
fn npy_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n";
    let make = |rng: &mut Rng| {
        // Most damage must keep the header's length right, or nothing beyond that is reached.
        let (header, damages_all) = (damaged(rng, header.as_bytes()), rng.u8(..4) == 0);
        let whole = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], &header, &[0; 24]].concat();
        if damages_all { damaged(rng, &whole) } else { whole }
    };
    let accepted = fuzz(3000, make, |bytes| {
        std::fs::write(&path, bytes).unwrap();
        Buffer::load_npy("x", PtxType::F32, &path).inspect(|buffer| assert!(buffer.bytes.len() < bytes.len())).is_ok()
    });
    assert!((0.01..0.9).contains(&accepted), "{accepted}");
}
