//! A launcher in Python, which takes its sizes from its tensors.

use super::{Encoding, Launcher, Step, listed, names, put};
use crate::ir::PtxType;
use crate::launch::contract::{Array, Role, Value};
use crate::launch::formula::{Formula, Notation, size};

const NOTATION: Notation =
    Notation { div: ["", " // ", ""], ceil_div: ["_ceil_div(", ", ", ")"], min: ["min(", ", ", ")"] };

fn written(formula: &Formula) -> String {
    formula.written(&NOTATION)
}

/// As PyTorch and CuPy name them.
fn dtypes(ty: PtxType) -> Vec<String> {
    let names: &[&str] = match ty {
        PtxType::BF16 => &["bfloat16"],
        PtxType::E4M3 => &["float8_e4m3fn", "uint8"],
        PtxType::E5M2 => &["float8_e5m2", "uint8"],
        PtxType::U8 => &["uint8", "float4_e2m1fn_x2", "float8_e8m0fnu", "float8_e4m3fn"],
        PtxType::U32 => &["uint32", "int32"],
        _ => {
            return vec![format!(
                "{}{}",
                if ty.is_float() {
                    "float"
                } else if ty.is_signed() {
                    "int"
                } else {
                    "uint"
                },
                ty.bits()
            )];
        }
    };
    names.iter().map(|&name| name.to_owned()).collect()
}

const fn c_type(ty: PtxType) -> &'static str {
    match ty {
        PtxType::F32 => "c_float",
        PtxType::F64 => "c_double",
        PtxType::S32 => "c_int32",
        PtxType::U64 => "c_uint64",
        _ => "c_uint32",
    }
}

pub(super) fn write(launcher: &Launcher) -> String {
    let (mut text, contract, name) = (String::new(), &launcher.contract, |name: &str| launcher.identifier(name));
    put!(
        text,
        "\"\"\"{}\n\nIt needs Python 3.10 and `pip install cuda-bindings`.\n\"\"\"\n",
        launcher.about.join("\n")
    );
    put!(text, "{}\n\n_PTX = \"\"\"\\", include_str!("support.py"));
    launcher.ptx.lines().for_each(|line| put!(text, "{}", names::escaped(line)));
    let axis_of = |wanted| {
        launcher.users_arrays().find_map(|array| Some((array, array.shape.iter().position(|it| *it == size(wanted))?)))
    };
    let arrays = launcher.users_arrays().map(|array| format!("{}: Any", name(&array.name)));
    let hidden = contract.sizes().into_iter().filter(|size| axis_of(size).is_none()).map(|size| format!("{size}: int"));
    let factors = launcher.factors().map(|(factor, ty)| {
        format!("{factor}: {} = {}", if ty.is_float() { "float" } else { "int" }, u8::from(factor == "alpha"))
    });
    let parameters =
        arrays.chain(["*".to_owned()]).chain(hidden).chain(factors).chain(["stream: int | None = None".to_owned()]);
    put!(text, "\"\"\"\n\n\ndef {}({}) -> None:", launcher.name, listed(parameters));
    put!(text, "    \"\"\"Starts the kernel on the tensors' current stream, or on the one with this handle.\n");
    launcher.array_lines().for_each(|line| put!(text, "    {line}"));
    put!(text, "    \"\"\"");
    for Array { name: array, ty, shape, is_transposed, .. } in launcher.users_arrays() {
        let (array, turned) = (name(array), if *is_transposed { "True" } else { "False" });
        put!(text, "    {array} = _Array(\"{array}\", {array}, {:?}, {}, {turned})", dtypes(*ty), shape.len());
    }
    for (size, (array, axis)) in contract.sizes().into_iter().filter_map(|size| Some((size, axis_of(size)?))) {
        put!(text, "    {size} = {}.shape[{axis}]", name(&array.name));
    }
    if launcher.needs_sms() {
        put!(text, "    sms = _count_sms()");
    }
    for step in launcher.steps() {
        match step {
            Step::Let(size, formula) => put!(text, "    {size} = {}", written(&formula)),
            Step::Packed(pitch, _) => {
                let owner =
                    launcher.users_arrays().find_map(|array| Some((array, array.pitch.filter(|it| it.1 == pitch)?.0)));
                if let Some((array, axis)) = owner {
                    let shape = listed(array.shape.iter().map(written));
                    put!(text, "    {pitch} = {}.pitch({axis}, [{shape}])", name(&array.name));
                }
            }
            Step::Within(range, problem) => {
                let [value, least, most] = range.each_ref().map(written);
                put!(text, "    _require({least} <= {value} <= {most}, \"{problem}\")");
            }
            Step::Multiple([value, unit], problem) => {
                put!(text, "    _require({} % {} == 0, \"{problem}\")", written(&value), written(&unit))
            }
        }
    }
    for array in launcher.users_arrays() {
        let (shape, strides) = (
            listed(array.shape.iter().map(written)),
            listed((0..array.shape.len()).map(|axis| written(&array.stride(axis)))),
        );
        put!(text, "    {}.check([{shape}], [{strides}], {})", name(&array.name), array.alignment);
    }
    let first = launcher
        .users_arrays()
        .next()
        .map_or("0".to_owned(), |array| format!("{}.current_stream()", name(&array.name)));
    put!(text, "    stream = {first} if stream is None else stream");
    let scratch = listed(launcher.scratch().map(|array| {
        let (bytes, cleared) = (written(&array.bytes()), if array.role == Role::Cleared { "True" } else { "False" });
        format!("_scratch({bytes}, {cleared}, stream) as {}", name(&array.name))
    }));
    let indent = " ".repeat(if scratch.is_empty() { 4 } else { 8 });
    if !scratch.is_empty() {
        put!(text, "    with {scratch}:");
    }
    put!(text, "{indent}arguments = [");
    for value in &contract.values {
        let argument = match value {
            Value::Array(array) if contract.array(array).is_some_and(|it| !it.is_users()) => format!("ctypes.c_uint64({})", name(array)),
            Value::Array(array) => format!("ctypes.c_uint64({}.address)", name(array)),
            Value::Size(number, ty) | Value::Factor(number, ty) => format!("ctypes.{}({number})", c_type(*ty)),
            Value::Bytes(bytes) => format!("(ctypes.c_uint8 * {})({})", bytes.len(), listed(bytes)),
            Value::Map(wanted) => listed(contract.maps.iter().filter(|map| map.fixed.name == *wanted).map(|map| {
                let Encoding { ty, swizzle, box_dims, element_strides, corners: [lower, upper] } = Encoding::of(map);
                let ([dims, strides], array) = ([&map.dims, &map.strides].map(|all| listed(all.iter().map(written))), name(&map.fixed.buffer));
                format!("_encode(\"{ty}\", \"{swizzle}\", {array}, [{dims}], [{strides}], [{box_dims}], [{element_strides}], [{lower}], [{upper}])")
            })),
        };
        put!(text, "{indent}    {argument},");
    }
    let (entry, grid, block) =
        (names::escaped(&launcher.entry), listed(launcher.grid().iter().map(written)), listed(launcher.block));
    put!(
        text,
        "{indent}]\n{indent}_launch(_kernel(_PTX, \"{entry}\"), [{grid}, {block}], {}, stream, arguments)",
        launcher.dynamic_shared
    );
    text
}
