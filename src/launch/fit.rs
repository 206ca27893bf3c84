//! Whether a launch suits a kernel, as the driver would judge it.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::buffer::encode;
use super::{Argument, Launch, MAX_LAUNCH_BYTES, TensorMap, volume};
use crate::arch::{MAX_CLUSTER_BLOCKS, SmVersion};
use crate::error::Diagnostic;
use crate::ir::{DirectiveKind, Parameter, PtxFunction, PtxModule};
use crate::text::{counted, did_you_mean, one_of, quoted};
use crate::types::PtxType;
use crate::validate::Valid;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u64 = 1024;

/// An argument as its parameter takes it.
#[derive(Debug)]
pub(crate) enum BoundArgument {
    Bytes(Vec<u8>),
    BufferAddress(usize),
    TensorMap(usize),
    TensorMapAddress(usize),
}

/// A kernel that a launch is known to suit.
pub(crate) struct Fit<'a> {
    pub(crate) kernel: &'a PtxFunction,
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) values: Vec<BoundArgument>,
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
            let message = format!("{} takes {takes}, but the launch gives {given}", quoted(&kernel.name));
            return Err(Diagnostic::error(message).at(kernel.span));
        }
        let values = parameters.iter().zip(&self.args).enumerate().map(|(index, (parameter, argument))| {
            self.value(parameter, argument).map_err(|error| {
                let span = if let Parameter::Variable(variable) = parameter { variable.span } else { kernel.span };
                Diagnostic { message: format!("argument {}: {}", index + 1, error.message), ..error.at(span) }
            })
        });
        Ok(Fit { kernel, cluster, values: values.collect::<Result<_, _>>()? })
    }

    /// The spec key that no GPU would accept, and why.
    pub(super) fn shape_flaw(&self, cluster: Option<[u32; 3]>) -> Option<(&'static str, String)> {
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
                Some(index) => map.flaw(&self.buffers[index])?.1,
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

    fn value(&self, parameter: &Parameter, argument: &Argument) -> Result<BoundArgument, Diagnostic> {
        let (size, ty) = (parameter.size_bytes() as usize, parameter.ty());
        let bytes = |bits: u128| Ok(BoundArgument::Bytes(bits.to_le_bytes()[..size].to_vec()));
        let misfit = |what: &str| Err(Diagnostic::error(format!("{what} does not fit a parameter of {size} bytes")));
        match *argument {
            Argument::Named(ref name) => {
                match (self.buffer_index(name), self.tensor_maps.iter().position(|map| map.name == *name), size) {
                    (Some(index), _, 8) => Ok(BoundArgument::BufferAddress(index)),
                    (_, Some(index), 8) => Ok(BoundArgument::TensorMapAddress(index)),
                    (_, Some(index), TensorMap::BYTES) => Ok(BoundArgument::TensorMap(index)),
                    (None, None, _) => Err(unknown_name(name, self.names())),
                    _ => misfit(&format!("the address of {}", quoted(name))),
                }
            }
            Argument::Integer(value) if ty.is_float() && size == ty.size_bytes() => {
                bytes(encode(ty, value as f64).into())
            }
            Argument::Integer(value) if (1..=8).contains(&size) && fits(value, 8 * size as u32) => bytes(value as u128),
            Argument::Integer(value) => misfit(&value.to_string()),
            Argument::Float(value) if size == 4 => bytes(encode(PtxType::F32, value).into()),
            Argument::Float(value) if size == 8 => bytes(value.to_bits().into()),
            Argument::Float(_) => misfit("a float"),
            Argument::Bytes(ref given) if given.len() == size => Ok(BoundArgument::Bytes(given.clone())),
            Argument::Bytes(ref given) => misfit(&format!("an array of {}", counted(given.len(), "byte"))),
        }
    }
}

/// Whether so many bits can hold `value`, signed or not.
pub(super) fn fits(value: i128, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&value)
}

pub(super) fn unknown_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    Diagnostic::error(format!("there is no buffer or tensor map {}", quoted(name))).help(did_you_mean(name, known))
}

fn find_kernel<'a>(module: &'a PtxModule, entry: Option<&str>) -> Result<&'a PtxFunction, Diagnostic> {
    const LISTED: usize = 8;
    let names = || module.kernels().map(|kernel| kernel.name.as_str());
    let choices = || format!("set `entry` to {}", one_of(names().take(LISTED).map(quoted)));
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
