//! One source file that holds a kernel and launches it: its tensor maps, its scratch memory, its grid, and checks of
//! shapes and alignment.
//!
//! ```
//! use oxiptx::host::{Language, launcher};
//! use oxiptx::spec::{Input, Options};
//!
//! let program = Input::from_text("k.toml", "template = 'softmax'").load(&Options::default())?;
//! assert!(launcher(&program, Language::Python)?.contains("def launch_softmax("));
//! # Ok::<(), oxiptx::Error>(())
//! ```

mod cuda;
mod names;
mod python;
mod rust;
mod self_test;

use crate::emit::emit_module;
use crate::error::Diagnostic;
use crate::ir::{DirectiveKind, PtxType};
use crate::launch::contract::{Array, Contract, Map, SMS, Value};
use crate::launch::formula::{Formula, size};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::names::short_name;
use crate::spec::{Effort, Program};

choices! {
    /// What a launcher is written in.
    Language {
        /// C++ on the driver API. With `OXIPTX_SELF_TEST` defined, it has a `main` that checks a small problem.
        Cuda = "cuda",
        /// For PyTorch or CuPy tensors, through NVIDIA's cuda-python.
        Python = "python",
        /// On the `cudarc` crate.
        Rust = "rust",
    }
}

/// The source of a launcher. That of a template takes any sizes; that of a PTX or CUDA file has those of its spec.
///
/// # Errors
/// If there is no launch, or it has an argument that a launcher cannot pass.
pub fn launcher(program: &Program, language: Language) -> Result<String, Diagnostic> {
    let launcher = Launcher::new(program)?;
    Ok(match language {
        Language::Cuda => cuda::write(&launcher) + &self_test::write(&launcher, program.small_launch()),
        Language::Python => python::write(&launcher),
        Language::Rust => rust::write(&launcher),
    })
}

/// What all languages write.
struct Launcher {
    entry: String,
    /// Of the function.
    name: String,
    ptx: String,
    /// The start of the file's first comment.
    about: Vec<String>,
    contract: Contract,
    block: [u32; 3],
    dynamic_shared: u32,
}

/// What a launcher does with its sizes before it launches.
enum Step {
    Let(&'static str, Formula),
    /// A pitch of 0 stands for this.
    Packed(&'static str, Formula),
    /// The value, its least and its most, and what to say otherwise.
    Within([Formula; 3], String),
    Multiple([Formula; 2], String),
}

impl Launcher {
    fn new(program: &Program) -> Result<Self, Diagnostic> {
        let kernel = program.function().ok_or_else(|| Diagnostic::error("there is no kernel to launch"))?;
        let (contract, block, dynamic_shared) = match program.guide.as_ref().filter(|it| !it.contract.grid.is_empty()) {
            Some(guide) => (guide.contract.clone(), guide.block, guide.dynamic_shared),
            None => {
                let launch = program.launch(Effort::Live)?;
                if launch.cluster.is_some_and(|it| it != [1; 3])
                    && kernel.extents(DirectiveKind::RequiredCluster).is_none()
                {
                    let help = "give the kernel `__cluster_dims__`, or `.reqnctapercluster`".to_owned();
                    return Err(Diagnostic::error("a launcher cannot yet ask for clusters").help(help));
                }
                (Contract::of_launch(&launch, kernel)?, launch.block, launch.dynamic_shared)
            }
        };
        let fixed = || vec![format!("{}, with the grid, the sizes and the numbers of its spec.", kernel.name)];
        let mut about = program.guide.as_ref().map_or_else(fixed, |guide| guide.lines()[..2].to_vec());
        about.push(format!("Written by oxiptx for {}. The PTX's header has the details.", program.module.target));
        Ok(Self {
            entry: kernel.name.clone(),
            name: format!("launch_{}", names::plain(&short_name(&kernel.name))),
            ptx: emit_module(&program.module),
            about: about.iter().map(|line| names::escaped(line)).collect(),
            contract,
            block,
            dynamic_shared,
        })
    }

    fn users_arrays(&self) -> impl Iterator<Item = &Array> {
        self.contract.arrays.iter().filter(|array| array.is_users())
    }

    fn scratch(&self) -> impl Iterator<Item = &Array> {
        self.contract.arrays.iter().filter(|array| !array.is_users())
    }

    /// The sizes and the pitches, in the order of the function's parameters.
    fn sizes(&self) -> Vec<&'static str> {
        self.contract.sizes().into_iter().chain(self.contract.pitches().into_iter().map(|it| it.0)).collect()
    }

    fn factors(&self) -> impl Iterator<Item = (&'static str, PtxType)> {
        self.contract
            .values
            .iter()
            .filter_map(|value| if let Value::Factor(name, ty) = *value { Some((name, ty)) } else { None })
    }

    /// The name of an array or a map in the source.
    fn identifier(&self, name: &str) -> String {
        let all =
            self.contract.arrays.iter().map(|it| &it.name).chain(self.contract.maps.iter().map(|it| &it.fixed.name));
        names::identifier(name, all.take_while(|other| *other != name).count())
    }

    /// A line for each array, as its user thinks of it.
    fn array_lines(&self) -> impl Iterator<Item = String> {
        self.users_arrays().map(|array| {
            let mut shape: Vec<_> = array.shape.iter().map(Formula::to_string).collect();
            let rank = shape.len();
            if array.is_transposed {
                shape.swap(rank - 2, rank - 1);
            }
            let order = if array.is_transposed { ", column-major" } else { "" };
            let pitch = array.pitch.map(|(_, name)| format!(", with the pitch {name}")).unwrap_or_default();
            format!("{}: [{}] of {}{order}{pitch}", self.identifier(&array.name), shape.join(", "), array.ty.name())
        })
    }

    fn needs_sms(&self) -> bool {
        self.contract.grid.iter().any(|blocks| blocks.sizes().contains(&SMS))
    }

    fn grid(&self) -> [Formula; 3] {
        std::array::from_fn(|axis| self.contract.grid.get(axis).cloned().unwrap_or(1.into()))
    }

    fn steps(&self) -> Vec<Step> {
        let contract = &self.contract;
        let within = |value: Formula, least: Formula, bits: u32| {
            let problem = format!("{value} must be at least {least}, and below 2^{bits}");
            Step::Within([value, least, Formula::Number((1 << bits) - 1)], problem)
        };
        let is_wide = |name| contract.values.contains(&Value::Size(name, PtxType::U64));
        let mut steps: Vec<_> = contract
            .sizes()
            .into_iter()
            .map(|name| within(size(name), 1.into(), if is_wide(name) { 62 } else { 31 }))
            .collect();
        steps.extend(
            contract.multiples.iter().map(|both @ [value, unit]| {
                Step::Multiple(both.clone(), format!("{value} must be a multiple of {unit}"))
            }),
        );
        for (name, formula) in &contract.derived {
            steps.push(Step::Let(name, formula.clone()));
            steps.push(within(size(name), 1.into(), 31));
        }
        for (name, width) in contract.pitches() {
            steps.extend([Step::Packed(name, width.clone()), within(size(name), width, 31)]);
        }
        for map in &contract.maps {
            let Some(stride) = map.strides.iter().filter(|it| !it.sizes().is_empty()).min_by_key(|it| it.sizes().len())
            else {
                continue;
            };
            let problem = format!(
                "TMA needs the lines of {} to lie a multiple of 16 bytes apart, and {stride} is none",
                self.identifier(&map.fixed.buffer)
            );
            if stride.value(&|_| 1) % i64::from(CHUNK_BYTES) != 0 {
                steps.push(Step::Multiple([stride.clone(), CHUNK_BYTES.into()], problem));
            }
        }
        let blocks = [contract.grid[0].clone(), 1.into(), Formula::Number(i32::MAX.into())];
        steps.push(Step::Within(blocks, "the grid would have 2^31 blocks or more".to_owned()));
        steps
    }
}

/// What the driver's calls take of a tensor map, beside its extents and strides.
struct Encoding {
    /// The ends of the names of `CU_TENSOR_MAP_DATA_TYPE_` and `CU_TENSOR_MAP_SWIZZLE_`.
    ty: &'static str,
    swizzle: String,
    box_dims: String,
    element_strides: String,
    /// Empty unless it is for im2col.
    corners: [String; 2],
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Encoding {
    fn of(Map { fixed, dims, .. }: &Map) -> Self {
        let ty = match fixed.ty.unwrap_or(PtxType::U8) {
            PtxType::F16 => "FLOAT16",
            PtxType::BF16 => "BFLOAT16",
            PtxType::F32 => "FLOAT32",
            PtxType::F64 => "FLOAT64",
            PtxType::S32 => "INT32",
            PtxType::S64 => "INT64",
            other => ["UINT8", "UINT16", "UINT32", "UINT64"][other.size_bytes().ilog2().min(3) as usize],
        };
        Self {
            ty,
            swizzle: if fixed.swizzle == 0 { "NONE".to_owned() } else { format!("{}B", fixed.swizzle) },
            box_dims: listed(&fixed.box_dims),
            element_strides: listed((0..dims.len()).map(|axis| fixed.element_strides.get(axis).unwrap_or(&1))),
            corners: fixed.corners.clone().unwrap_or_default().map(listed),
        }
    }
}

/// Adds a line of source.
macro_rules! put {
    ($text:ident, $($format:tt)*) => {{
        $text += &format!($($format)*);
        $text.push('\n');
    }};
}
use put;
