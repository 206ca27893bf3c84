//! Holds each fast path to the plain one, bit for bit.

use super::{Run, RunOptions, run};
use crate::arch::{PtxVersion, SmVersion};
use crate::isa::{Direction, Mnemonic, Modifier, Opcode, families, instruction_forms, op};
use crate::launch::{Buffer, Launch};
use crate::parse::parse_ptx;
use crate::semantics::Scalar;
use crate::types::PtxType;

const THREADS: usize = 256;

/// Eight words for each thread: random bits, and the values at which arithmetic goes wrong.
fn awkward_input(seed: u64) -> Vec<u32> {
    const EDGES: [u32; 16] = [
        0,
        1,
        31,
        32,
        63,
        64,
        !0,
        1 << 31,
        !0 >> 1,
        0x7f80_0000,
        0xff80_0000,
        0x3f80_0000,
        0x0080_0000,
        0x7ff0_0000,
        0x3f80_8000,
        0x7c00,
    ];
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..8 * THREADS).map(|_| if rng.bool() { rng.u32(..) } else { EDGES[rng.usize(..EDGES.len())] }).collect()
}

/// Runs `body` both ways. `%in` and `%out` point at the thread's 32 bytes; `%some` holds in an uneven set of lanes.
fn compare(body: &str, input: &[u32]) {
    let text = format!(
        ".version 8.8 .target sm_100a .address_size 64
        .entry k(.param .u64 input, .param .u64 output) {{
            .reg .b64 %in, %out, %base, %x64_<4>; .reg .b32 %t, %at, %x32_<32>; .reg .b16 %x16_<4>; .reg .b8 %x8_<4>;
            .reg .pred %some, %x1_<4>; .shared .align 32 .b8 tile[8192];
            mov.u32 %t, %tid.x; ld.param.u64 %base, [input]; ld.param.u64 %out, [output];
            mad.wide.u32 %in, %t, 32, %base; mad.wide.u32 %out, %t, 32, %out;
            and.b32 %at, %t, 0x85; setp.ne.u32 %some, %at, 0x84;
            {body}
        }}"
    );
    let parsed = parse_ptx(&text);
    assert!(parsed.diagnostics.is_empty(), "{body}: {:?}", parsed.diagnostics);
    let launch = Launch::new([1; 3], [THREADS as u32, 1, 1]).buffer_arg(Buffer::from_slice("input", input));
    let launch = launch.buffer_arg(Buffer::zeros("output", PtxType::U32, 8 * THREADS));
    let [fast, plain] = [true, false].map(|fast_paths| {
        let options = RunOptions { fast_paths, threads: 1, ..RunOptions::default() };
        run(&parsed.module, None, &launch, &options).unwrap_or_else(|error| panic!("{body}: {error}"))
    });
    assert!(fast.passed() && plain.passed(), "{body}: {fast}");
    let words = |run: &Run| run.buffers[1].to_vec::<u32>();
    let difference = words(&fast).into_iter().zip(words(&plain)).enumerate().find(|(_, (fast, plain))| fast != plain);
    assert_eq!(difference, None, "{body}");
    assert_eq!(fast.instructions, plain.instructions, "{body}");
}

fn scalar_body(opcode: Opcode) -> String {
    let (mut loads, mut names, mut store) = (String::new(), Vec::new(), String::new());
    for (index, spec) in opcode.operands().iter().enumerate() {
        let (bits, offset) = (spec.ty().bits(), 8 * index);
        let name = format!("%x{bits}_{index}");
        loads += &match bits {
            1 => format!("ld.global.b32 %at, [%in+{offset}]; setp.lt.s32 {name}, %at, 0;"),
            _ => format!("ld.global.b{bits} {name}, [%in+{offset}];"),
        };
        if spec.direction() == Direction::Write {
            store = match bits {
                1 => format!("selp.b32 %at, 1, 0, {name}; st.global.b32 [%out], %at;"),
                _ => format!("st.global.b{bits} [%out], {name};"),
            };
        }
        names.push(name);
    }
    format!("{loads} @%some {opcode} {}; {store}", names.join(", "))
}

#[test]
fn inline_arithmetic_is_that_of_the_definitions() {
    const INLINE: [Mnemonic; 12] =
        [op::ADD, op::SUB, op::MUL, op::MAD, op::FMA, op::AND, op::OR, op::XOR, op::SHL, op::MOV, op::SELP, op::CVT];
    let chosen = families().iter().filter(|family| INLINE.contains(&family.mnemonic()));
    let opcodes = chosen.flat_map(|family| family.forms()).flat_map(|form| form.opcodes());
    let runs_here =
        |opcode: &Opcode| opcode.version_on(SmVersion::Sm100a).is_some_and(|it| it <= PtxVersion::new(8, 8));
    let is_plain = |opcode: &Opcode| matches!(opcode.known_modifiers(), [] | [Modifier::Rn | Modifier::Lo]);
    let opcodes: Vec<_> = opcodes.filter(is_plain).filter(runs_here).filter(|it| Scalar::of(*it).is_some()).collect();
    assert!(opcodes.len() > 150);
    for (seed, opcode) in opcodes.into_iter().enumerate() {
        compare(&scalar_body(opcode), &awkward_input(seed as u64));
    }
}

#[test]
fn a_shift_by_a_constant_is_that_of_the_definition() {
    for (ty, by) in ["b32", "u32", "s32"].into_iter().flat_map(|ty| [0, 1, 31, 32, 33].map(|by| (ty, by))) {
        let body = format!("ld.global.b32 %at, [%in]; @%some shr.{ty} %at, %at, {by}; st.global.b32 [%out], %at;");
        compare(&body, &awkward_input(by));
    }
}

#[test]
fn loads_from_near_each_other_are_those_of_their_lanes() {
    let words = "{%x32_0, %x32_1, %x32_2, %x32_3}";
    // The masks give spans on both sides of the 256 bytes that count as near.
    for (form, value, size) in [("b32", "%x32_0", 4), ("b64", "%x64_0", 8), ("v4.b32", words, 16)] {
        for mask in [0, 0x7f, 0xff, 0x10f].map(|mask| mask & -size) {
            let body = format!(
                "ld.global.v4.b32 {words}, [%in]; mov.u32 %x32_8, tile; mad.lo.u32 %at, %t, 16, %x32_8;
                st.shared.v4.b32 [%at], {words}; bar.sync 0;
                mul.lo.u32 %at, %t, 52; and.b32 %at, %at, {mask}; add.u32 %x32_0, %at, %x32_8;
                ld.shared.{form} {value}, [%x32_0+48]; st.global.{form} [%out], {value};"
            );
            compare(&body, &awkward_input(3));
        }
    }
}

#[test]
fn accesses_by_the_whole_warp_are_those_of_its_lanes() {
    let words = "{%x32_0, %x32_1, %x32_2, %x32_3}";
    for (form, value) in [
        ("b8", "%x8_0"),
        ("s16", "%x32_0"),
        ("b32", "%x32_0"),
        ("b64", "%x64_0"),
        ("v4.u8", words),
        ("v4.b32", words),
        ("v2.b64", "{%x64_0, %x64_1}"),
    ] {
        for guard in ["", "@%some"] {
            let body = format!(
                "mul.lo.u32 %x32_8, %t, 37; and.b32 %x32_8, %x32_8, 255; mad.lo.u32 %x32_8, %x32_8, 32, 16;
                mov.u32 %at, tile; add.u32 %x32_8, %x32_8, %at; mad.lo.u32 %at, %t, 32, %at;
                ld.global.{form} {value}, [%in]; {guard} ld.global.{form} {value}, [%in+16]; st.shared.{form} [%x32_8], {value}; bar.sync 0;
                {guard} st.shared.{form} [%at], {value};
                {guard} ld.shared.{form} {value}, [%at+16]; {guard} st.global.{form} [%out], {value};"
            );
            compare(&body, &awkward_input(7));
        }
    }
}

#[test]
fn mmas_do_not_depend_on_the_vector_instructions() {
    let registers = |first: usize, count: u32| {
        let names: Vec<_> = (first..first + count as usize).map(|index| format!("%x32_{index}")).collect();
        format!("{{{}}}", names.join(", "))
    };
    for spelling in [
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16",
        "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32",
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32",
        "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32",
    ] {
        let counts: Vec<_> =
            instruction_forms(spelling).unwrap()[0].operands().iter().filter_map(|it| it.count()).collect();
        let operands =
            [(16, counts[0]), (0, counts[1]), (8, counts[2]), (0, counts[3])].map(|(at, it)| registers(at, it));
        let body = format!(
            "ld.global.v8.b32 {}, [%in]; st.shared.v4.b32 [tile], {{0, 0, 0, 0}};
            mov.u32 %at, tile; mad.lo.u32 %at, %t, 16, %at; st.shared.v4.b32 [%at+512], {}; bar.sync 0;
            wmma.load.b.sync.aligned.col.m16n16k16.shared.f16 {}, [tile+512], 24;
            {spelling} {}; st.global.v8.b32 [%out], {};",
            registers(0, 8),
            registers(4, 4),
            registers(8, 8),
            operands.join(", "),
            registers(16, 8),
        );
        compare(&body, &awkward_input(11));
    }
}
