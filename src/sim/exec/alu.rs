//! Runs stretches of arithmetic. Most of it is defined in `semantics`; what stands here is the glue that other
//! instructions need, and a few that are too short to be worth a call. A test holds those to their definitions.

use crate::lanes::simd::Simd;
use crate::lanes::{ALL, Row, assign, row};
use crate::semantics::Format;
use crate::sim::program::{Kind, Op, Program, ZERO};

/// The bits of an `f32` result.
#[inline(always)]
pub(super) fn canonical(value: f32) -> u32 {
    Format::F32.encode_single(value, false)
}

/// Executes the first operation, and those after it that have no guard, as long as they are arithmetic. Gives how
/// many that was.
#[inline(always)]
pub(super) fn run(program: &Program, registers: &mut [Row], ops: &[Op], lanes: u32, simd: Simd) -> usize {
    // A whole warp gets a loop of its own, in which no result needs a mask.
    match lanes {
        ALL => simd.run_widest(
            #[inline(always)]
            move || run_in(program, registers, ops, ALL, simd),
        ),
        _ => simd.run_widest(
            #[inline(always)]
            move || run_in(program, registers, ops, lanes, simd),
        ),
    }
}

#[inline(always)]
fn run_in(program: &Program, registers: &mut [Row], ops: &[Op], lanes: u32, simd: Simd) -> usize {
    let mut done = 0;
    while let Some(op) = ops.get(done).filter(|op| op.guard as usize == ZERO || done == 0) {
        let (d, a, b, c) = (op.d as usize, op.a as usize, op.b as usize, op.c as usize);
        macro_rules! lanewise {
            ($($name:ident),+ => $value:expr) => {{
                $(let $name = &registers[$name];)+
                let values = row(|lane| { $(let $name = $name[lane];)+ $value });
                assign(&mut registers[d], lanes, values);
            }};
        }
        macro_rules! halves {
            ($low:expr, $high:expr) => {{
                let (low, high) = ($low, $high);
                assign(&mut registers[d], lanes, low);
                assign(&mut registers[d + 1], lanes, high);
            }};
        }
        match op.kind {
            Kind::Move => lanewise!(a => a),
            Kind::Add => lanewise!(a, b => a.wrapping_add(b)),
            Kind::Subtract => lanewise!(a, b => a.wrapping_sub(b)),
            Kind::MultiplyAdd => lanewise!(a, b, c => a.wrapping_mul(b).wrapping_add(c)),
            Kind::And => lanewise!(a, b => a & b),
            Kind::Or => lanewise!(a, b => a | b),
            Kind::Xor => lanewise!(a, b => a ^ b),
            Kind::ShiftLeft => lanewise!(a, b => a.unbounded_shl(b)),
            Kind::Select => lanewise!(a, b, c => if c != 0 { a } else { b }),
            Kind::Field => lanewise!(a => a << op.b >> op.c),
            Kind::FieldSigned => lanewise!(a => ((a as i32) << op.b >> op.c) as u32),
            Kind::Join => lanewise!(a, b => a & !(u32::MAX << op.c) | b << op.c),
            Kind::Equal => lanewise!(a, b => (a == b).into()),
            Kind::AtLeast => lanewise!(a, b => (a >= b).into()),
            Kind::Pair => halves!(registers[a], registers[b]),
            Kind::SignExtend64 => halves!(registers[a], row(|lane| (registers[a][lane] as i32 >> 31) as u32)),
            Kind::Add64 => {
                let (a, b) = (&registers[a..][..2], &registers[b..][..2]);
                let low = row(|lane| a[0][lane].wrapping_add(b[0][lane]));
                halves!(
                    low,
                    row(|lane| a[1][lane].wrapping_add(b[1][lane]).wrapping_add((low[lane] < a[0][lane]).into()))
                );
            }
            // Long chains of this one operation are common enough to be spared the jump table.
            Kind::FusedF32 => match if lanes == ALL { fused_chain(registers, &ops[done..], simd) } else { 0 } {
                0 => lanewise!(a, b, c => canonical(f32::from_bits(a).mul_add(f32::from_bits(b), f32::from_bits(c)))),
                count => done += count - 1,
            },
            Kind::Scalar => {
                let (scalar, operands, _) = &program.scalars[a];
                scalar.eval_rows(registers, operands, lanes, simd);
            }
            Kind::Branch | Kind::Load | Kind::Store | Kind::Other => break,
        }
        done += 1;
    }
    done
}

/// Gives how many it did. A NaN stays one whatever its bits are, so they are made canonical only at the end.
#[inline(always)]
fn fused_chain(registers: &mut [Row], ops: &[Op], simd: Simd) -> usize {
    let follows = |&(at, op): &(usize, &Op)| at == 0 || (op.kind == Kind::FusedF32 && op.guard as usize == ZERO);
    let chain = ops.iter().enumerate().take_while(follows);
    let (done, has_nan) =
        simd.fuse_rows(registers, chain.map(|(_, op)| [op.d as usize, op.a as usize, op.b as usize, op.c as usize]));
    if has_nan {
        for op in &ops[..done] {
            let results = &mut registers[op.d as usize];
            *results = row(|lane| canonical(f32::from_bits(results[lane])));
        }
    }
    done
}
