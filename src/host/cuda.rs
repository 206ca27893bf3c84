//! A launcher in C++, on the driver API.

use super::{Encoding, Launcher, Step, listed, names, put};
use crate::ir::PtxType;
use crate::launch::contract::{Role, Value};
use crate::launch::formula::{Formula, Notation};

const NOTATION: Notation = Notation {
    div: ["", " / ", ""],
    ceil_div: ["oxiptx::ceil_div(", ", ", ")"],
    min: ["std::min<int64_t>(", ", ", ")"],
};

fn written(formula: &Formula) -> String {
    formula.written(&NOTATION)
}

const fn type_name(ty: PtxType) -> &'static str {
    match ty {
        PtxType::F32 => "float",
        PtxType::F64 => "double",
        PtxType::S32 => "int32_t",
        PtxType::U64 => "uint64_t",
        _ => "uint32_t",
    }
}

pub(super) fn write(launcher: &Launcher) -> String {
    let (mut text, contract, name) = (String::new(), &launcher.contract, |name: &str| launcher.identifier(name));
    launcher.about.iter().for_each(|line| put!(text, "// {line}"));
    put!(
        text,
        "//\n// It needs C++17 and CUDA 12 or later; link it with -lcuda. With -DOXIPTX_SELF_TEST it has a main that tests it.\n"
    );
    put!(text, "{}\nstatic const char OXIPTX_PTX[] =", include_str!("support.cu"));
    launcher.ptx.lines().for_each(|line| put!(text, "    \"{}\\n\"", names::escaped(line).replace("??", "?\\?")));
    put!(text, "    ;\n\n// Starts the kernel in the thread's current context. Gives null, or what is wrong.");
    launcher.array_lines().for_each(|line| put!(text, "//   {line}"));
    if !contract.pitches().is_empty() {
        put!(text, "// A pitch counts elements, and 0 means that there are no gaps.");
    }
    let arrays = launcher
        .users_arrays()
        .map(|it| format!("{}void *{}", if it.role == Role::Input { "const " } else { "" }, name(&it.name)));
    let numbers = launcher.sizes().into_iter().map(|size| format!("int64_t {size}"));
    let factors = launcher.factors().map(|(factor, ty)| format!("{} {factor}", type_name(ty)));
    put!(
        text,
        "const char *{}({}) {{",
        launcher.name,
        listed(arrays.chain(numbers).chain(factors).chain(["CUstream stream".to_owned()]))
    );
    for array in launcher.users_arrays() {
        let (array, bytes) = (name(&array.name), array.alignment);
        put!(
            text,
            "  if (!oxiptx::is_aligned({array}, {bytes})) return \"{array} is null, or not aligned to {bytes} bytes\";"
        );
    }
    if launcher.needs_sms() {
        put!(text, "  int sms = 0;\n  OXIPTX_TRY(oxiptx::count_sms(&sms));");
    }
    for step in launcher.steps() {
        match step {
            Step::Let(size, formula) => put!(text, "  const int64_t {size} = {};", written(&formula)),
            Step::Packed(pitch, width) => put!(text, "  if ({pitch} == 0) {pitch} = {};", written(&width)),
            Step::Within(range, problem) => {
                let [value, least, most] = range.each_ref().map(written);
                put!(text, "  if ({value} < {least} || {value} > {most}) return \"{problem}\";");
            }
            Step::Multiple([value, unit], problem) => {
                put!(text, "  if ({} % {} != 0) return \"{problem}\";", written(&value), written(&unit))
            }
        }
    }
    put!(text, "\n  static const oxiptx::Kernel KERNEL(OXIPTX_PTX, \"{}\");", names::escaped(&launcher.entry));
    put!(text, "  CUfunction function;\n  OXIPTX_TRY(KERNEL.function(&function, {}));", launcher.dynamic_shared);
    for array in launcher.scratch() {
        let (bytes, scratch) = (written(&array.bytes()), name(&array.name));
        put!(
            text,
            "  oxiptx::Scratch {scratch}{{stream}};\n  OXIPTX_TRY({scratch}.allocate({bytes}, {}));",
            array.role == Role::Cleared
        );
    }
    for map in &contract.maps {
        let Encoding { ty, swizzle, box_dims, element_strides, corners: [lower, upper] } = Encoding::of(map);
        let ([dims, strides], to) =
            ([&map.dims, &map.strides].map(|all| listed(all.iter().map(written))), name(&map.fixed.name));
        put!(text, "  CUtensorMap {to};");
        put!(
            text,
            "  OXIPTX_TRY(oxiptx::encode(&{to}, CU_TENSOR_MAP_DATA_TYPE_{ty}, CU_TENSOR_MAP_SWIZZLE_{swizzle}, {},",
            name(&map.fixed.buffer)
        );
        put!(
            text,
            "      {{{dims}}}, {{{strides}}}, {{{box_dims}}}, {{{element_strides}}}, {{{lower}}}, {{{upper}}}));"
        );
    }
    let argument = |(number, value): (usize, &Value)| match value {
        Value::Array(array) if contract.array(array).is_some_and(|it| !it.is_users()) => {
            format!("&{}.address", name(array))
        }
        Value::Array(other) | Value::Map(other) => format!("&{}", name(other)),
        Value::Factor(factor, _) => format!("&{factor}"),
        Value::Size(size, ty) => {
            put!(text, "  auto argument_{number} = static_cast<{}>({size});", type_name(*ty));
            format!("&argument_{number}")
        }
        Value::Bytes(bytes) => {
            put!(text, "  unsigned char argument_{number}[] = {{{}}};", listed(bytes));
            format!("argument_{number}")
        }
    };
    let arguments = listed(contract.values.iter().enumerate().map(argument).chain(["nullptr".to_owned()]));
    let [x, y, z] = launcher.grid().each_ref().map(written);
    put!(text, "  void *arguments[] = {{{arguments}}};");
    put!(text, "  return oxiptx::failure(cuLaunchKernel(function, static_cast<unsigned>({x}), {y}, {z},");
    put!(text, "      {}, {}, stream, arguments, nullptr));\n}}", listed(launcher.block), launcher.dynamic_shared);
    text
}
