//! A launcher in Rust, as a module for a crate that has `cudarc`.

use super::{Encoding, Launcher, Step, listed, names, put};
use crate::ir::PtxType;
use crate::launch::contract::{Role, Value};
use crate::launch::formula::{Formula, Notation, size};

const NOTATION: Notation =
    Notation { div: ["", " / ", ""], ceil_div: ["_ceil_div(", ", ", ")"], min: ["i64::min(", ", ", ")"] };

fn written(formula: &Formula) -> String {
    formula.written(&NOTATION)
}

fn type_name(ty: PtxType) -> String {
    ty.name().replace('s', "i")
}

pub(super) fn write(launcher: &Launcher) -> String {
    let (mut text, contract, name) = (String::new(), &launcher.contract, |name: &str| launcher.identifier(name));
    launcher.about.iter().for_each(|line| put!(text, "// {line}"));
    put!(text, "//\n// It needs Rust 1.81, and cudarc 0.19 with its `driver` feature for CUDA 12 or later.\n");
    put!(text, "{}\nconst ENTRY: &CStr = c\"{}\";", include_str!("support.rs.in"), names::escaped(&launcher.entry));
    put!(text, "const SHARED_BYTES: u32 = {};\nconst PTX: &CStr = c\"\\", launcher.dynamic_shared);
    launcher.ptx.lines().for_each(|line| put!(text, "{}", names::escaped(line)));
    let sizes = launcher.sizes();
    put!(text, "\";\n\n/// The sizes of a launch. A pitch counts elements, and 0 means that there are no gaps.");
    put!(
        text,
        "#[derive(Debug, Clone, Copy, Default)]\n#[allow(missing_docs, reason = \"`Kernel::launch` explains them\")]\npub struct Sizes {{"
    );
    sizes.iter().for_each(|size| put!(text, "    pub {size}: usize,"));
    put!(
        text,
        "}}\n\nimpl Kernel {{\n    /// Starts the kernel. An array may have any type of the right size.\n    ///"
    );
    launcher.array_lines().for_each(|line| put!(text, "    /// - `{line}`"));
    put!(
        text,
        "    ///\n    /// # Safety\n    /// Sizes, lengths and alignments are checked, but no index that an array holds."
    );
    let types = listed((0..launcher.users_arrays().count()).map(|number| format!("T{number}")));
    put!(text, "    #[allow(clippy::too_many_arguments, reason = \"they are the kernel's\")]");
    put!(text, "    pub unsafe fn launch<{types}>(\n        &self,\n        stream: &Arc<CudaStream>,");
    for (number, array) in launcher.users_arrays().enumerate() {
        put!(
            text,
            "        {}: &{}<T{number}>,",
            name(&array.name),
            if array.role == Role::Input { "impl DevicePtr" } else { "mut impl DevicePtrMut" }
        );
    }
    put!(text, "        Sizes {{ {} }}: Sizes,", listed(&sizes));
    launcher.factors().for_each(|(factor, ty)| put!(text, "        {factor}: {},", type_name(ty)));
    put!(text, "    ) -> Result<(), Error> {{");
    sizes.iter().for_each(|size| put!(text, "        let {size} = {size} as i64;"));
    if launcher.needs_sms() {
        put!(text, "        let sms = self.sms;");
    }
    for step in launcher.steps() {
        match step {
            Step::Let(size, formula) => put!(text, "        let {size}: i64 = {};", written(&formula)),
            Step::Packed(pitch, width) => {
                put!(text, "        let {pitch} = if {pitch} == 0 {{ {} }} else {{ {pitch} }};", written(&width))
            }
            Step::Within(range, problem) => {
                let [value, least, most] = range.each_ref().map(written);
                let value = if matches!(range[0], Formula::Binary(..)) { format!("({value})") } else { value };
                put!(text, "        _require(({least}..={most}).contains(&{value}), \"{problem}\")?;");
            }
            Step::Multiple([value, unit], problem) => {
                put!(text, "        _require({} % {} == 0, \"{problem}\")?;", written(&value), written(&unit))
            }
        }
    }
    put!(text, "        self.context.bind_to_thread()?;");
    for (number, array) in launcher.users_arrays().enumerate() {
        let least = array.width().into_iter().fold(array.len(), |len, (pitch, width)| len - size(pitch) + width);
        let (own, bytes, alignment) = (name(&array.name), array.ty.size_bytes(), array.alignment);
        let problem = format!("{own} must have {least} elements or more, of {bytes} bytes each");
        put!(
            text,
            "        _require(size_of::<T{number}>() == {bytes} && {own}.len() as i64 >= {}, \"{problem}\")?;",
            written(&least)
        );
        put!(
            text,
            "        let ({own}, _in_use) = {own}.device_ptr{}(stream);",
            if array.role == Role::Input { "" } else { "_mut" }
        );
        if alignment > 1 {
            put!(
                text,
                "        _require({own} & {} == 0, \"{own} is not aligned to {alignment} bytes\")?;",
                alignment - 1
            );
        }
    }
    for array in launcher.scratch() {
        let (own, bytes) = (name(&array.name), written(&array.bytes()));
        match array.role {
            Role::Cleared => put!(text, "        let mut {own} = stream.alloc_zeros::<u8>(({bytes}) as usize)?;"),
            _ => put!(
                text,
                "        // SAFETY: the kernel writes what it reads.\n        let mut {own} = unsafe {{ stream.alloc::<u8>(({bytes}) as usize) }}?;"
            ),
        }
        put!(text, "        let ({own}, _in_use) = {own}.device_ptr_mut(stream);");
    }
    for map in &contract.maps {
        let Encoding { ty, swizzle, box_dims, element_strides, corners: [lower, upper] } = Encoding::of(map);
        let [dims, strides] = [&map.dims, &map.strides].map(|all| listed(all.iter().map(written)));
        put!(text, "        let {} = _encode(", name(&map.fixed.name));
        put!(
            text,
            "            (DataType::CU_TENSOR_MAP_DATA_TYPE_{ty}, Swizzle::CU_TENSOR_MAP_SWIZZLE_{swizzle}, {}),",
            name(&map.fixed.buffer)
        );
        put!(
            text,
            "            [&[{dims}], &[{strides}]],\n            [&[{box_dims}], &[{element_strides}]],\n            [&[{lower}], &[{upper}]],\n        )?;"
        );
    }
    let argument = |(number, value): (usize, &Value)| {
        match value {
            Value::Array(other) | Value::Map(other) => return format!("_place(&{})", name(other)),
            Value::Factor(factor, _) => return format!("_place(&{factor})"),
            Value::Size(size, ty) => put!(text, "        let argument_{number} = {size} as {};", type_name(*ty)),
            Value::Bytes(bytes) => {
                put!(text, "        let argument_{number}: [u8; {}] = [{}];", bytes.len(), listed(bytes))
            }
        }
        format!("_place(&argument_{number})")
    };
    let (arguments, [x, y, z]) =
        (listed(contract.values.iter().enumerate().map(argument)), launcher.grid().each_ref().map(written));
    put!(text, "        let mut arguments = [{arguments}];\n        let blocks: i64 = {x};");
    put!(text, "        let (grid, block) = ((blocks as u32, {y}, {z}), ({}));", listed(launcher.block));
    put!(text, "        // SAFETY: the arguments are those that the kernel declares.");
    put!(
        text,
        "        Ok(unsafe {{ result::launch_kernel(self.function, grid, block, SHARED_BYTES, stream.cu_stream(), &mut arguments) }}?)\n    }}\n}}"
    );
    text
}
