//! The `main` of a C++ launcher: a small launch, and a sample of the results that its reference gave.

use super::{Launcher, listed, put};
use crate::ir::PtxType;
use crate::launch::{Buffer, Expectation, Launch};

const MOST_BYTES: usize = 1 << 20;
const SAMPLES: usize = 256;
/// No pattern that repeats is longer.
const LONGEST_PERIOD: usize = 4096;

/// An index, and the value there.
type Sample = (usize, f64);

/// The shortest start of the bytes that gives all of them when it is repeated.
fn pattern(bytes: &[u8]) -> &[u8] {
    let repeats = |&period: &usize| bytes[period..] == bytes[..bytes.len() - period];
    &bytes[..(1..bytes.len().min(LONGEST_PERIOD)).find(repeats).unwrap_or(bytes.len())]
}

/// The fields of `oxiptx::Type`.
fn described(ty: PtxType) -> String {
    let (exponent, fraction) = match ty {
        PtxType::E4M3 => (4, 3),
        PtxType::E5M2 => (5, 2),
        PtxType::F16 => (5, 10),
        PtxType::BF16 => (8, 7),
        PtxType::F32 => (8, 23),
        PtxType::F64 => (11, 52),
        _ => (0, 0),
    };
    format!("{{{}, {exponent}, {fraction}, {}}}", ty.size_bytes(), exponent > 0 || ty.is_signed())
}

/// The tolerances, and elements from all over the buffer. Those that are no finite number of its type are left out.
fn samples(buffer: &Buffer) -> Option<([f64; 2], Vec<Sample>)> {
    let (values, allowed) = match buffer.expectation.as_ref()? {
        Expectation::Bits(bytes) => (Buffer::from_bytes("", buffer.ty, bytes.clone()).to_f64s(), [0.0; 2]),
        Expectation::Close { values, rtol, atol, .. } => (values.clone(), [*rtol, *atol]),
    };
    let (count, mut rng) = (values.len(), fastrand::Rng::with_seed(0));
    let spread = (0..SAMPLES.min(count)).map(|sample| if count <= SAMPLES { sample } else { rng.usize(..count) });
    let is_finite = |&(_, value): &(usize, f64)| {
        value.is_finite() && Buffer::from_f64s("", buffer.ty, &[value]).to_f64s()[0].is_finite()
    };
    let chosen: Vec<_> =
        spread.chain(count.checked_sub(1)).map(|index| (index, values[index])).filter(is_finite).collect();
    (!chosen.is_empty()).then_some((allowed, chosen))
}

pub(super) fn write(launcher: &Launcher, small: Option<(Launch, Vec<(&str, f64)>)>) -> String {
    let test = small.ok_or("there is no launch").and_then(|(launch, numbers)| test(launcher, &launch, &numbers));
    let body = test.unwrap_or_else(|why| format!("#error \"This launcher cannot test itself: {why}.\"\n"));
    format!("\n#ifdef OXIPTX_SELF_TEST\n{body}#endif\n")
}

fn test(launcher: &Launcher, launch: &Launch, numbers: &[(&str, f64)]) -> Result<String, &'static str> {
    let buffer = |name: &str| launch.buffers.iter().find(|buffer| buffer.name == name);
    let buffers: Vec<_> = launcher.users_arrays().filter_map(|array| buffer(&array.name)).collect();
    let patterns: Vec<_> = buffers.iter().map(|it| pattern(&it.bytes)).collect();
    if buffers.iter().any(|it| it.bytes.is_empty()) || patterns.iter().map(|it| it.len()).sum::<usize>() > MOST_BYTES {
        return Err("its spec's buffers are empty, or have more than 1 MiB");
    }
    let mut text = format!(
        "{}\nconst char *oxiptx::test() {{\n  TestArray arrays[{}];\n",
        include_str!("self_test.cu"),
        buffers.len()
    );
    for (number, buffer) in buffers.iter().enumerate() {
        put!(text, "  OXIPTX_TRY(arrays[{number}].fill({},", buffer.bytes.len());
        for line in patterns[number].chunks(56) {
            put!(text, "      \"{}\"", line.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        }
        put!(text, "  ));");
    }
    let names = launcher.sizes().into_iter().chain(launcher.factors().map(|it| it.0));
    let values = names.map(|name| numbers.iter().find(|it| it.0 == name).map_or(0.0, |it| it.1));
    let values = values.map(|value| if value.abs() < 1e15 { value.to_string() } else { format!("{value:e}") });
    let arguments = listed((0..buffers.len()).map(|number| format!("arrays[{number}].pointer()")).chain(values));
    put!(text, "  if (const char *problem = {}({arguments}, nullptr)) return problem;", launcher.name);
    put!(text, "  OXIPTX_TRY(cuCtxSynchronize());");
    let expected: Vec<_> =
        buffers.iter().enumerate().filter_map(|(number, buffer)| Some((number, buffer, samples(buffer)?))).collect();
    for (number, buffer, ([rtol, atol], samples)) in &expected {
        let (name, ty) = (launcher.identifier(&buffer.name), described(buffer.ty));
        put!(text, "  if (const char *problem = arrays[{number}].compare(\"{name}\", {ty}, {rtol:e}, {atol:e}, {{");
        for line in samples.chunks(3) {
            put!(text, "      {},", listed(line.iter().map(|(index, value)| format!("{{{index}, {value:e}}}"))));
        }
        put!(text, "  }})) return problem;");
    }
    put!(text, "  return nullptr;\n}}");
    if expected.is_empty() { Err("no buffer of its spec has an `expect`") } else { Ok(text) }
}
