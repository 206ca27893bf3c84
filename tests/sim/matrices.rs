//! Tensor-core instructions against plain loops.

use oxiptx::ir::PtxType;
use oxiptx::isa::{self, Opcode};
use oxiptx::launch::Buffer;
use oxiptx::layout::{Fragment, Matrix};

use crate::Kernel;

pub fn opcode(spelling: &str) -> Opcode {
    isa::instruction_forms(spelling).unwrap()[0]
}

/// `{%r4, %r5}`
pub fn registers(prefix: &str, first: u32, count: u32) -> String {
    format!("{{{}}}", (first..first + count).map(|index| format!("{prefix}{index}")).collect::<Vec<_>>().join(", "))
}

/// Small whole numbers, which every type holds exactly.
pub fn small(ty: PtxType, [row, column]: [u32; 2], salt: u32) -> f64 {
    let mixed = fastrand::Rng::with_seed((row << 20 | column << 8 | salt).into()).u32(0..4);
    match ty.name().as_bytes() {
        b"b1" => f64::from(mixed % 2),
        [b'u', ..] => f64::from(mixed),
        _ => f64::from(mixed) - 2.0,
    }
}

pub fn bits(ty: PtxType, value: f64) -> u64 {
    match ty {
        PtxType::S4 | PtxType::U4 | PtxType::B1 => value as i64 as u64 & ((1 << ty.bits()) - 1),
        _ => Buffer::from_f64s("", ty, &[value]).bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

/// The words that a thread holds of a matrix.
pub fn held(fragment: Fragment, ty: PtxType, thread: u32, value: impl Fn([u32; 2]) -> f64) -> Vec<u32> {
    let mut words = vec![0; (fragment.elements() * fragment.element_bits() / 32) as usize];
    for element in 0..fragment.elements() {
        let (at, bits) = (element * fragment.element_bits(), bits(ty, value(fragment.cell(thread, element))));
        words[at as usize / 32] |= (bits as u32) << (at % 32);
        if ty == PtxType::F64 {
            words[at as usize / 32 + 1] = (bits >> 32) as u32;
        }
    }
    words
}

/// Each thread starts with 64 words in `%r0` and up, and the results are its words from `%r0` on.
pub fn on_registers(threads: u32, body: &str, words: impl Fn(u32) -> Vec<u32>) -> Kernel {
    let padded = (0..threads).flat_map(|thread| words(thread).into_iter().chain(std::iter::repeat(0)).take(64));
    let each = |line: &dyn Fn(u32) -> String| (0..64).map(line).collect::<String>();
    let body = format!(
        "mad.wide.u32 %rd15, %t, 256, %out; {} {body} {} ret;",
        each(&|index| format!("ld.global.b32 %r{index}, [%rd15+{}];", 4 * index)),
        each(&|index| format!("st.global.b32 [%rd15+{}], %r{index};", 4 * index)),
    );
    Kernel::new(threads, &body).with(|it| it.launch.buffers[0] = Buffer::from_slice("out", &padded.collect::<Vec<_>>()))
}

#[test]
fn fragments_are_as_the_isa_draws_them() {
    let cells = |spelling: &str, matrix, thread| {
        let fragment = Fragment::of(opcode(spelling), matrix).unwrap();
        for element in 0..fragment.elements() {
            let [row, column] = fragment.cell(thread, element);
            assert_eq!(fragment.owner(row, column), (thread, element));
        }
        (0..fragment.elements()).map(|element| fragment.cell(thread, element)).collect::<Vec<_>>()
    };
    let half = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
    assert_eq!(cells(half, Matrix::A, 6), [[1, 4], [1, 5], [9, 4], [9, 5], [1, 12], [1, 13], [9, 12], [9, 13]]);
    assert_eq!(cells(half, Matrix::B, 6), [[4, 1], [5, 1], [12, 1], [13, 1]]);
    assert_eq!(
        cells("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", Matrix::A, 6),
        [[1, 2], [9, 2], [1, 6], [9, 6]]
    );
    let group = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16";
    assert_eq!(cells(group, Matrix::Accumulator, 70), [[33, 4], [33, 5], [41, 4], [41, 5]]);
}

#[test]
fn mma_multiplies_in_every_kind_of_type() {
    for form in [
        "m16n8k16.row.col.f32.f16.f16.f32",
        "m16n8k8.row.col.f16.f16.f16.f16",
        "m16n8k16.row.col.f32.bf16.bf16.f32",
        "m16n8k4.row.col.f32.tf32.tf32.f32",
        "m16n8k32.row.col.f32.e4m3.e5m2.f32",
        "m8n8k16.row.col.s32.s8.u8.s32",
        "m16n8k64.row.col.satfinite.s32.u4.s4.s32",
        "m16n8k256.row.col.s32.b1.b1.s32.xor.popc",
        "m8n8k128.row.col.s32.b1.b1.s32.and.popc",
        "m16n8k8.row.col.f64.f64.f64.f64",
    ] {
        let mma = opcode(&format!("mma.sync.aligned.{form}"));
        let ([_, _, k], types) = (mma.shape().unwrap(), mma.types());
        let [c, a, b] = [Matrix::Accumulator, Matrix::A, Matrix::B].map(|matrix| Fragment::of(mma, matrix).unwrap());
        let value = |operand: usize, cell| small(types[operand], cell, operand as u32);
        let words = |thread| {
            [(0, c), (1, a), (2, b)].map(|(at, it)| held(it, types[at], thread, |cell| value(at, cell))).concat()
        };
        let prefix = if types[0] == PtxType::F64 { "%rd" } else { "%r" };
        let total = registers(prefix, 0, c.registers());
        let (left, right) = (
            registers(prefix, c.registers(), a.registers()),
            registers(prefix, c.registers() + a.registers(), b.registers()),
        );
        let mut body = format!("{mma} {total}, {left}, {right}, {total};");
        for index in (0..10).filter(|_| types[0] == PtxType::F64) {
            let halves = registers("%r", 2 * index, 2);
            body = format!("mov.b64 %rd{index}, {halves}; {body} mov.b64 {halves}, %rd{index};");
        }
        let term = |a: f64, b: f64| if mma.has("xor") { (a - b).abs() } else { a * b };
        let wanted = |[row, column]: [u32; 2]| {
            (0..k)
                .fold(value(0, [row, column]), |sum, step| sum + term(value(1, [row, step]), value(2, [step, column])))
        };
        for (thread, got) in (0..).zip(on_registers(32, &body, words).output().chunks(64)) {
            let wanted = held(c, types[0], thread, wanted);
            assert_eq!(got[..wanted.len()], wanted, "{form}, lane {thread}");
        }
    }
}

#[test]
fn wmma_multiplies_tiles_in_any_layout() {
    use PtxType::{BF16, F16, F32, F64, S8, S32};
    for (shape, input, total, layouts) in [
        ("m16n16k16", F16, F32, ["row", "col", "row"]),
        ("m8n32k16", F16, F16, ["col", "row", "col"]),
        ("m32n8k16", BF16, F32, ["row", "row", "col"]),
        ("m32n8k16", S8, S32, ["col", "col", "row"]),
        ("m8n8k4", F64, F64, ["col", "row", "col"]),
    ] {
        const STRIDE: u32 = 48;
        let place = |tile: usize, [row, column]: [u32; 2]| {
            (if layouts[tile] == "row" { row * STRIDE + column } else { column * STRIDE + row }) as usize
        };
        let types = [input, input, total];
        let mut tiles = [0, 1, 2].map(|_| vec![0.0; (STRIDE * STRIDE) as usize]);
        let cells =
            |rows: u32, columns: u32| (0..rows).flat_map(move |row| (0..columns).map(move |column| [row, column]));
        let (mut body, mut lists) = (String::new(), Vec::new());
        let prefix = if input == F64 { "%rd" } else { "%r" };
        for (tile, name) in ["a", "b", "c"].into_iter().enumerate() {
            cells(32, 32).for_each(|cell| tiles[tile][place(tile, cell)] = small(types[tile], cell, tile as u32));
            let load = opcode(&format!("wmma.load.{name}.sync.aligned.{}.{shape}{}", layouts[tile], types[tile]));
            lists.push(registers(
                prefix,
                tile as u32 * if input == F64 { 1 } else { 8 },
                load.operands()[0].count().unwrap(),
            ));
            body += &format!("ld.param.u64 %rd9, [{name}]; {load} {}, [%rd9], {STRIDE};", lists[tile]);
        }
        let suffix = if input == F16 { format!("{total}{total}") } else { format!("{total}{input}{input}{total}") };
        let mma = opcode(&format!("wmma.mma.sync.aligned.{}.{}.{shape}{suffix}", layouts[0], layouts[1]));
        let ([m, n, k], [a, b, c]) = (mma.shape().unwrap(), [0, 1, 2].map(|tile| &lists[tile]));
        body += &format!(
            "{mma} {c}, {a}, {b}, {c}; wmma.store.d.sync.aligned.{}.{shape}{total} [%rd9], {c}, {STRIDE};",
            layouts[2]
        );
        let mut wanted = tiles[2].clone();
        for cell @ [row, column] in cells(m, n) {
            let term = |step| tiles[0][place(0, [row, step])] * tiles[1][place(1, [step, column])];
            wanted[place(2, cell)] += (0..k).map(term).sum::<f64>();
        }
        let mut kernel = Kernel::new(32, &body);
        kernel.text = kernel.text.replace(".u64 out)", ".u64 out, .param .u64 a, .param .u64 b, .param .u64 c)");
        for (tile, name) in ["a", "b", "c"].into_iter().enumerate() {
            kernel.launch = kernel.launch.buffer_arg(Buffer::from_f64s(name, types[tile], &tiles[tile]));
        }
        let run = kernel.run();
        assert_eq!((&run.fault, run.buffer("c").unwrap().to_f64s()), (&None, wanted), "{mma}");
    }
}

#[test]
fn matrix_moves_give_each_lane_its_pair() {
    // The element in row `r` and column `c` is 8 * r + c.
    let fill = "mul.lo.u32 %r0, %t, 0x20002; add.u32 %r0, %r0, 0x10000; mad.lo.u32 %r1, %t, 16, %s;";
    let store = "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r1], {%r0};";
    let transposed = |t: u32| (t % 4 * 16 + t / 4) * 0x10001 + 0x80000;
    Kernel::new(32, &format!("{fill} {store} ld.shared.u32 %v, [%slot];")).gives(|t| t * 0x20002 + 0x10000);
    Kernel::new(32, &format!("{fill} {store} ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {{%v}}, [%r1];"))
        .gives(transposed);
    Kernel::new(32, &format!("{fill} movmatrix.sync.aligned.m8n8.trans.b16 %v, %r0;")).gives(transposed);
}
