//! The keys that each table of a spec can have, with their help and their values.

use crate::arch::SmVersion;
use crate::passes::Pass;
use crate::spec::document::FOR_CUDA;
use crate::spec::lesson;
use crate::spec::{CARD_KEYS, CARD_TABLE};
use crate::templates::catalogue::{self, Entry};
use crate::templates::params::Param;
use std::borrow::Cow;

#[derive(Debug, Clone)]
pub(super) enum Values {
    /// Nothing to choose from.
    Free,
    /// Each as TOML, with its help.
    Listed(Vec<(String, String)>),
    /// Files beside the spec that have this extension.
    Files(&'static str),
    /// The kernels of the PTX.
    Kernels,
    /// The names that these tables of the spec have.
    NamesIn(&'static [&'static str]),
    /// The key is a table, with this header.
    Table(&'static str),
}

/// A key that a spec can have.
#[derive(Debug, Clone)]
pub(crate) struct KnownKey {
    pub(crate) name: Cow<'static, str>,
    pub(crate) help: &'static str,
    /// Its legal values and its default in words, where the help does not say them.
    pub(crate) allowed: Option<String>,
    pub(super) values: Values,
}

const ELEMENT_TYPES: [&str; 14] =
    ["f32", "f16", "bf16", "f64", "e4m3", "e5m2", "u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"];

fn key(name: &'static str, values: Values, help: &'static str) -> KnownKey {
    KnownKey { name: name.into(), help, allowed: None, values }
}

fn plain(values: &[&str]) -> Values {
    Values::Listed(values.iter().map(|&value| (value.to_owned(), String::new())).collect())
}

fn texts<'a>(values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Values {
    Values::Listed(values.into_iter().map(|(text, help)| (format!("\"{text}\""), help.to_owned())).collect())
}

impl From<Param> for KnownKey {
    fn from(param: Param) -> Self {
        let remark = |is_default| if is_default { "the default" } else { "" }.to_owned();
        let values = param.steps().into_iter().map(|value| (value.to_string(), remark(value == param.default)));
        let allowed = Some(format!("{}; {} by default", param.allowed(), param.default));
        Self { name: param.name, help: param.help, allowed, values: Values::Listed(values.collect()) }
    }
}

#[rustfmt::skip]
fn top_level() -> Vec<KnownKey> {
    let chips = SmVersion::chips().map(|sm| (sm.number().to_string(), sm.product().unwrap_or_default().to_owned()));
    let passes = Pass::ALL.iter().map(|pass| (pass.name(), pass.help()));
    let passes = [("all", "fold, strength, dce and schedule"), ("none", "")].into_iter().chain(passes);
    vec![
        key("template", texts(catalogue::all().iter().map(|entry| (entry.name, entry.about))), "The kind of kernel to generate."),
        key("sm", Values::Listed(chips.collect()), "The chip: 80, \"90a\", \"sm_100\" or \"h100\"."),
        key("portable", plain(&["true", "false"]), "Keeps a template to the plain target, so that later chips load its PTX."),
        key("passes", texts(passes), "Rewrites to run on the PTX first: \"all\", or an array of names."),
        key("params", Values::Table("[params]"), "The template's parameters, or the CUDA file's macros."),
        key("ptx", Values::Files("ptx"), "A PTX file, relative to the spec."),
        key("code", Values::Free, "The PTX itself, between ''' marks, in place of a file."),
        key("cuda", Values::Files("cu"), "A CUDA file for nvcc, relative to the spec."),
        key("defines", Values::Free, "Macros for nvcc, such as [\"TILE=32\"]."),
        key("include", Values::Free, "Folders in which nvcc looks for headers."),
        key("nvcc", Values::Free, "Options of nvcc, such as [\"--use_fast_math\", \"-std=c++20\"]."),
        key("exec_args", Values::Free, "The arguments of the whole program, when it is run."),
        key("exec_files", Values::Files("cu"), "The other source files of the whole program."),
        key("entry", Values::Kernels, "The kernel to show, if the file has several."),
        key("sizes", Values::Table("[sizes]"), "Numbers that the launch can compute with, as in \"ceil(n / 256)\"."),
        key(CARD_TABLE, Values::Table("[card]"), "Figures that overrule those of the card that `sm` names."),
        key("launch", Values::Table("[launch]"), "The grid, the block and the arguments with which to run the kernel."),
        key("buffers", Values::Table("[buffers."), "[buffers.NAME] is an array in global memory."),
        key("symbols", Values::Table("[symbols."), "[symbols.NAME] fills or checks a __constant__ or __device__ variable."),
        key("tensor_maps", Values::Table("[tensor_maps."), "[tensor_maps.NAME] is a TMA descriptor of a buffer."),
        key("steps", Values::Table("[[steps]]"), "Each [[steps]] is a step of a lesson."),
    ]
}

/// The keys of the table at `path`.
#[rustfmt::skip]
pub(super) fn keys_in(path: &[String], template: Option<&Entry>) -> Vec<KnownKey> {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => top_level(),
        ["params"] => template.into_iter().flat_map(|entry| (entry.params)()).map(KnownKey::from).collect(),
        [CARD_TABLE] => CARD_KEYS.iter().map(|it| key(it.name, Values::Free, it.help)).collect(),
        ["launch"] => vec![
            key("grid", Values::Free, "The number of blocks: 4, or [4, 1, 1]."),
            key("block", Values::Free, "The threads of a block: 256, or [32, 8, 1]."),
            key("args", Values::NamesIn(&["buffers", "tensor_maps"]), "An array with a number or a buffer's name for each .param."),
            key("dynamic_shared", Values::Free, "The bytes of dynamic shared memory for each block."),
            key("cluster", Values::Free, "The blocks of a cluster: 2, or [2, 1, 1]."),
            key("l2", texts([("cold", ""), ("warm", "")]), "For the estimate: \"warm\" if the data is in L2 already, as when a launch is repeated."),
        ],
        ["buffers" | "symbols", _] => vec![
            key("type", texts(ELEMENT_TYPES.map(|name| (name, ""))), "The type of the elements."),
            key("data", Values::Files("npy"), "The elements before the run: an array, or a .npy file."),
            key("len", Values::Free, "The number of elements. Without `data` they are zero."),
            key("fill", texts([("random", "Seeded: floats from -1 to 1, or integers from 0 to 99."), ("index", "Each element's own index."), ("unwritten", "As after cudaMalloc: a value from it that decides anything is a fault.")]), "What `len` elements hold in place of zeros: one of these, or a number."),
            key("expect", Values::Files("npy"), "The elements after the run: an array, or a .npy file."),
            key("rtol", Values::Free, "An element passes if |got - want| <= atol + rtol * |want|."),
            key("atol", Values::Free, "The absolute tolerance. With neither tolerance, the bits must be equal."),
            key("columns", Values::Free, "The elements in a row, by which the debugger shows it as a matrix."),
            key("unwritten", Values::Free, "Ranges of bytes that count as never written, such as [[400, 1600]]."),
            key("address", Values::Free, "The address by which saved pointers refer to this buffer."),
            key("pointers", plain(&["true", "false"]), "Whether its data holds pointers to buffers that have an `address`."),
        ],
        ["tensor_maps", _] => vec![
            key("buffer", Values::NamesIn(&["buffers"]), "The name of the buffer that it describes."),
            key("offset", Values::Free, "The bytes from the start of the buffer to that of the tensor."),
            key("type", texts(ELEMENT_TYPES.map(|name| (name, ""))), "The type of the elements, if it is not the buffer's."),
            key("dims", Values::Free, "The tensor's extents in elements, innermost first."),
            key("strides", Values::Free, "The bytes between neighbours along each dimension but the innermost."),
            key("box", Values::Free, "The extents in elements of the box that one copy moves."),
            key("swizzle", plain(&["0", "32", "64", "128"]), "The width in bytes of the swizzle in shared memory."),
            key("element_strides", Values::Free, "A copy takes every so many elements along each dimension."),
            key("lower_corner", Values::Free, "For im2col: the window's first position along W, H and D."),
            key("upper_corner", Values::Free, "For im2col: how far its last position lies beyond the last pixel."),
            key("outside", texts([("zero", ""), ("nan", "")]), "What a load gives for elements outside the tensor."),
        ],
        ["steps"] => vec![
            key("text", Values::Free, "What the student reads."),
            key("key", Values::Free, "The key of the spec at which the cursor is put."),
            key("find", Values::Free, "Text of the PTX at which the cursor is put."),
            key("pane", texts(lesson::PANES.map(|name| (name, ""))), "The pane that gets the focus."),
            key("goal", Values::Free, "What must hold, such as goal.max_ways = 1 and goal.passes = true."),
        ],
        _ => Vec::new(),
    }
}

/// Whether a top-level key can stand in a spec whose kernel comes from `subject`: `template`, `ptx` or `cuda`.
pub(super) fn goes_with(key: &str, subject: &str) -> bool {
    match key {
        "template" | "ptx" | "cuda" => key == subject,
        "code" => false,
        "portable" => subject == "template",
        "params" => subject != "ptx",
        _ if FOR_CUDA.contains(&key) => subject == "cuda",
        "sm" | CARD_TABLE | "passes" | "steps" => true,
        _ => subject != "template",
    }
}
