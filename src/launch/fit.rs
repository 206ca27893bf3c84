//! Whether a launch suits a kernel, as the driver would judge it.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::argument::BoundArgument;
use super::{Buffer, Launch, MAX_LAUNCH_BYTES, TensorMap, volume};
use crate::arch::{MAX_CLUSTER_BLOCKS, SmVersion};
use crate::error::Diagnostic;
use crate::ir::{DirectiveKind, MemorySpace, Parameter, PtxFunction, PtxModule, Variable};
use crate::names;
use crate::text::{counted, did_you_mean, one_of, printable, quoted};
use crate::validate::Valid;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u64 = 1024;

/// A kernel that a launch is known to suit.
pub(crate) struct Fit<'a> {
    pub(crate) kernel: &'a PtxFunction,
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) values: Vec<BoundArgument>,
    pub(crate) symbols: Vec<(usize, &'a Arc<Variable>)>,
}

impl Launch {
    /// Without a chip, the launch must suit one of those that the module's target runs on.
    pub(crate) fn fit<'a>(
        &self,
        module: Valid<'a>,
        entry: Option<&str>,
        chip: Option<SmVersion>,
    ) -> Result<Fit<'a>, Diagnostic> {
        let module = module.module();
        if module.address_size == Some(32) {
            return Err(Diagnostic::error("only modules with `.address_size 64` can run"));
        }
        let kernel = find_kernel(module, entry)?;
        let cluster = self.cluster.or(kernel.extents(DirectiveKind::RequiredCluster));
        let shape_flaw = self.shape_flaw(cluster).map(|(_, message)| message);
        if let Some(message) = shape_flaw.or_else(|| self.memory_flaw()) {
            return Err(Diagnostic::error(message));
        }
        if let Some(message) = self.directive_flaw(kernel, cluster) {
            return Err(Diagnostic::error(message).at(kernel.span));
        }
        self.fit_chip(module, kernel, chip, volume(cluster.unwrap_or([1; 3]))).map_err(|it| it.at(kernel.span))?;
        let parameters = &kernel.signature.parameters;
        if parameters.len() != self.args.len() {
            let (takes, given) = (counted(parameters.len(), "argument"), self.args.len());
            let message =
                format!("{} takes {takes}, but the launch gives {given}", quoted(&names::short_name(&kernel.name)));
            return Err(Diagnostic::error(message).at(kernel.span).help(parameter_list(kernel)));
        }
        let values = parameters.iter().zip(&self.args).enumerate().map(|(index, (parameter, argument))| {
            self.bind(parameter, argument).map_err(|error| {
                let span = if let Parameter::Variable(variable) = parameter { variable.span } else { kernel.span };
                Diagnostic { message: format!("argument {}: {}", index + 1, error.message), ..error.at(span) }
            })
        });
        Ok(Fit { kernel, cluster, symbols: self.symbols(module)?, values: values.collect::<Result<_, _>>()? })
    }

    /// The spec key that no GPU would accept, and why.
    pub(crate) fn shape_flaw(&self, cluster: Option<[u32; 3]>) -> Option<(&'static str, String)> {
        let within = |extents: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&extents[axis]));
        let cluster = cluster.unwrap_or([1; 3]);
        Some(if !within(self.grid, MAX_GRID) {
            ("grid", format!("the grid is {:?}, but must be from [1, 1, 1] to {MAX_GRID:?}", self.grid))
        } else if !within(self.block, MAX_BLOCK) || self.threads_per_block() > MAX_THREADS {
            ("block", format!("the block is {:?}, but must have 1 to 1024 threads, at most 64 along z", self.block))
        } else if !(1..=MAX_CLUSTER_BLOCKS.into()).contains(&volume(cluster)) {
            ("cluster", format!("the cluster is {cluster:?}, but must have 1 to {MAX_CLUSTER_BLOCKS} blocks"))
        } else if (0..3).any(|axis| !self.grid[axis].is_multiple_of(cluster[axis])) {
            ("grid", format!("the grid {:?} is no multiple of the cluster {cluster:?}", self.grid))
        } else {
            return None;
        })
    }

    fn memory_flaw(&self) -> Option<String> {
        let mut seen = FxHashSet::default();
        if let Some(name) = self.names().find(|name| !seen.insert(*name)) {
            return Some(format!("two buffers or tensor maps are called {}", quoted(name)));
        } else if self.buffers.iter().map(|buffer| buffer.bytes.len() as u64).sum::<u64>() > MAX_LAUNCH_BYTES {
            return Some(format!("the buffers are larger than the limit of {} GiB in all", MAX_LAUNCH_BYTES >> 30));
        }
        let map_flaw = |map: &TensorMap| {
            let flaw = match self.buffer_index(&map.buffer) {
                Some(index) => map.flaw(self.buffers[index].ty)?.1,
                None => format!("there is no buffer {}", quoted(&map.buffer)),
            };
            Some(format!("tensor map {}: {flaw}", quoted(&map.name)))
        };
        let mut flaws = self.buffers.iter().filter_map(|buffer| Some((&buffer.name, buffer.flaw()?)));
        let buffer_flaw = flaws.next().map(|(name, flaw)| format!("buffer {}: {flaw}", quoted(name)));
        buffer_flaw.or_else(|| self.tensor_maps.iter().find_map(map_flaw))
    }

    fn directive_flaw(&self, kernel: &PtxFunction, cluster: Option<[u32; 3]>) -> Option<String> {
        let (block, threads) = (self.block, self.threads_per_block());
        if let Some(required) = kernel.extents(DirectiveKind::RequiredThreads).filter(|&required| required != block) {
            Some(format!("the kernel's .reqntid is {required:?}, but the launch's block is {block:?}"))
        } else if let Some(most) = kernel.extents(DirectiveKind::MaxThreads).map(volume).filter(|&most| most < threads)
        {
            Some(format!("the kernel's .maxntid allows {most} threads, but the launch's block has {threads}"))
        } else if let Some(required) = kernel.extents(DirectiveKind::RequiredCluster).filter(|&it| Some(it) != cluster)
        {
            Some(format!("the kernel's .reqnctapercluster is {required:?}, but the launch has another cluster"))
        } else if kernel.directive(DirectiveKind::ExplicitCluster).is_some() && cluster.is_none() {
            Some("the kernel has .explicitcluster, so the launch needs a cluster".into())
        } else if kernel.directive(DirectiveKind::BlocksAreClusters).is_some() {
            Some("kernels with .blocksareclusters cannot be launched".into())
        } else {
            let most = volume(kernel.extents(DirectiveKind::MaxClusterRank)?);
            (volume(cluster?) > most).then(|| format!("the kernel's .maxclusterrank allows only {most} blocks"))
        }
    }

    fn fit_chip(
        &self,
        module: &PtxModule,
        kernel: &PtxFunction,
        chip: Option<SmVersion>,
        cluster_blocks: u64,
    ) -> Result<(), Diagnostic> {
        let fixed = module.static_shared_bytes(kernel);
        let bytes = fixed.saturating_add(self.dynamic_shared.into());
        let has_clusters = |chip: SmVersion| cluster_blocks <= chip.limits().cluster_blocks.into();
        let suits = |&chip: &SmVersion| has_clusters(chip) && bytes <= chip.limits().shared_per_block.into();
        let loading = || SmVersion::chips().filter(|&chip| module.target.runs_on(chip));
        let roomiest = || loading().min_by_key(|chip| (!suits(chip), Reverse(chip.limits().shared_per_block)));
        let Some(chip) = chip.or_else(roomiest).map(SmVersion::plain).filter(|chip| !suits(chip)) else {
            return Ok(());
        };
        let other =
            loading().find(suits).map_or_else(String::new, |other| format!(", or choose a chip such as {other}"));
        let most = u64::from(chip.limits().shared_per_block);
        let cure = match most.checked_sub(fixed) {
            _ if !has_clusters(chip) => {
                return Err(
                    Diagnostic::error(format!("{chip} has no clusters")).help(format!("remove `cluster`{other}"))
                );
            }
            Some(left) => format!("lower `dynamic_shared` to {left}"),
            None => "make the kernel's shared arrays smaller".to_owned(),
        };
        let message = format!("a block needs {bytes} bytes of shared memory, and {chip} gives it at most {most}");
        Err(Diagnostic::error(message).help(cure + &other))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let buffers = self.buffers.iter().map(|buffer| buffer.name.as_str());
        buffers.chain(self.tensor_maps.iter().map(|map| map.name.as_str()))
    }

    /// The variable that each of its symbols stands for, with that buffer's place.
    fn symbols<'a>(&self, module: &'a PtxModule) -> Result<Vec<(usize, &'a Arc<Variable>)>, Diagnostic> {
        let symbols = self.buffers.iter().enumerate().filter(|(_, buffer)| buffer.is_symbol);
        symbols
            .map(|(index, buffer)| {
                let variable = find_symbol(module, &buffer.name)?;
                symbol_flaw(buffer, variable).map_or(Ok((index, variable)), Err)
            })
            .collect()
    }
}

pub(super) fn find_symbol<'a>(module: &'a PtxModule, name: &str) -> Result<&'a Arc<Variable>, Diagnostic> {
    let variables = || module.variables().filter(|it| matches!(it.space, MemorySpace::Global | MemorySpace::Constant));
    let symbols: Vec<_> = variables().map(|variable| variable.name.as_str()).collect();
    let symbol = names::choose("`__device__` or `__constant__` variable", name, &symbols)?;
    variables().find(|variable| variable.name == symbol).ok_or_else(|| Diagnostic::error("the variable is gone"))
}

pub(super) fn symbol_flaw(buffer: &Buffer, variable: &Variable) -> Option<Diagnostic> {
    let (name, has, given) = (quoted(&buffer.name), variable.size_bytes(), buffer.size_bytes());
    let elements = counted((has / buffer.ty.size_bytes() as u64) as usize, "element");
    let help = has
        .is_multiple_of(buffer.ty.size_bytes() as u64)
        .then(|| format!("give it {elements} of {}", buffer.ty.name()));
    (has != given)
        .then(|| Diagnostic::error(format!("the variable {name} has {has} bytes, and not {given}")).help(help))
}

/// As the source has them if the kernel's symbol tells that, and else as the PTX has.
fn parameter_list(kernel: &PtxFunction) -> Option<String> {
    let declared = kernel.signature.parameters.iter().map(|parameter| match parameter {
        Parameter::Variable(it) if !it.dimensions.is_empty() => format!("{} of {} bytes", it.name, it.size_bytes()),
        Parameter::Variable(it) => {
            format!("{} {}", if it.pointee.is_some() { "pointer" } else { it.ty.name() }, it.name)
        }
        Parameter::Register(it) => it.ty().name().to_owned(),
    });
    let listed = names::parameter_types(&kernel.name).unwrap_or_else(|| declared.collect());
    (!listed.is_empty()).then(|| format!("its parameters are ({})", printable(&listed.join(", "))))
}

fn find_kernel<'a>(module: &'a PtxModule, entry: Option<&str>) -> Result<&'a PtxFunction, Diagnostic> {
    const LISTED: usize = 8;
    let names = || module.kernels().map(|kernel| kernel.name.as_str());
    let all: Vec<_> = names().collect();
    let choices = || {
        format!("set `entry` to {}", one_of(all.iter().take(LISTED).map(|name| quoted(&names::spelling(name, &all)))))
    };
    match (entry, names().count()) {
        (_, 0) => Err(Diagnostic::error("the module has no kernel")),
        (None, 2..) => Err(Diagnostic::error("the module has several kernels").help(choices())),
        _ => module.kernels().find(|kernel| entry.is_none_or(|name| kernel.name == name)).ok_or_else(|| {
            let name = entry.unwrap_or_default();
            let help = did_you_mean(name, names()).unwrap_or_else(choices);
            Diagnostic::error(format!("the module has no kernel {}", quoted(name))).help(help)
        }),
    }
}
