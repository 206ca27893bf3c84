//! The modules that a program brings or loads, with their kernels and variables.

use crate::launch::ELEMENT_TYPES;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::allocations::{Block, Kind};
use super::device::{Answer, Device, refuse};
use super::status::Status;
use super::{News, Settings};
use crate::analysis::occupancy::{BlockResources, Occupancy, analyze_occupancy};
use crate::analysis::register_pressure::bounded_threads;
use crate::arch::{DEFAULT_SHARED_BYTES, MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::error::Diagnostic;
use crate::ir::{DirectiveKind, PtxFunction};
use crate::limits::MAX_PTX_BYTES;
use crate::names::{short_name, variable_name};
use crate::report::Driver;
use crate::sim::Window;
use crate::spec::Program;
use crate::text::quoted;

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const FATBIN_MAGIC: u32 = 0xba55_ed50;
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
const PTX_ENTRY: u16 = 1;

pub(super) struct Kernel {
    pub(super) module: u64,
    pub(super) symbol: String,
    /// As the source spells it.
    pub(super) name: String,
    pub(super) parameter_sizes: Vec<u64>,
    pub(super) static_shared: u32,
    pub(super) most_dynamic_shared: u32,
    pub(super) allows_large_clusters: bool,
    pub(super) cluster: Option<[u32; 3]>,
    registers: Option<u32>,
    /// What speaks against a block of so many threads.
    objections: FxHashMap<u32, Option<Diagnostic>>,
}

pub(super) struct Modules {
    programs: FxHashMap<u64, Program>,
    /// By their handles, or by the addresses of their host functions: the module and the symbol.
    declared: FxHashMap<u64, (u64, String)>,
    kernels: FxHashMap<u64, Kernel>,
    /// By the addresses of their shadows on the host.
    pub(super) variables: FxHashMap<u64, Window>,
    driver: Driver,
}

/// The PTX of a fat binary that is for the latest target up to `chip`. It is as nvcc writes it with `--no-compress`.
fn ptx_in(fatbin: &[u8], chip: u32) -> Option<&[u8]> {
    fn field<T: bytemuck::Pod>(bytes: &[u8], at: usize) -> Option<T> {
        Some(bytemuck::pod_read_unaligned(bytes.get(at..at + size_of::<T>())?))
    }
    let (mut rest, mut best) = (fatbin.get(16..)?, None);
    while let Some(((kind, head), (size, target))) =
        field::<u16>(rest, 0).zip(field::<u32>(rest, 4)).zip(field::<u64>(rest, 8).zip(field::<u32>(rest, 28)))
    {
        let (payload, after) = rest.get(head.max(32) as usize..)?.split_at_checked(size.try_into().ok()?)?;
        let text = payload
            .split(|&byte| byte == 0)
            .next()
            .filter(|text| text.windows(8).any(|word| word == b".version") && text.is_ascii());
        if kind == PTX_ENTRY && target <= chip && best.is_none_or(|(known, _)| known < target) {
            best = text.map(|text| (target, text)).or(best);
        }
        rest = after;
    }
    best.map(|(_, text)| text)
}

impl Modules {
    pub(super) fn new(settings: &Settings) -> Self {
        let driver = Driver {
            asks_ptxas: true,
            cache: settings.cache.clone(),
            cancel: Arc::clone(&settings.cancel),
            ..Driver::default()
        };
        let (programs, declared, kernels, variables) = Default::default();
        Self { programs, declared, kernels, variables, driver }
    }

    pub(super) fn declare(&mut self, handle: u64, module: u64, symbol: String) {
        self.declared.insert(handle, (module, symbol));
    }

    pub(super) fn has_kernel(&self, module: u64, symbol: &str) -> bool {
        self.programs.get(&module).is_some_and(|program| program.module.kernels().any(|kernel| kernel.name == symbol))
    }

    /// A kernel, and its module with that kernel as the entry.
    pub(super) fn kernel(&mut self, handle: u64) -> Answer<(&mut Kernel, &Program)> {
        let found = self
            .declared
            .get(&handle)
            .and_then(|(module, symbol)| Some((*module, symbol, self.programs.get_mut(module)?)));
        let Some((module, symbol, program)) = found else {
            return refuse(Status::InvalidDeviceFunction, "that is no kernel");
        };
        program.entry = Some(symbol.clone());
        let Some(function) = program.function().filter(|function| function.name == *symbol) else {
            return refuse(
                Status::InvalidDeviceFunction,
                format!("the PTX has no kernel {}", quoted(&short_name(symbol))),
            );
        };
        let kernel = self.kernels.entry(handle).or_insert_with(|| {
            let static_shared = program.module.static_shared_bytes(function) as u32;
            Kernel {
                module,
                symbol: symbol.clone(),
                name: short_name(symbol),
                parameter_sizes: function.signature.parameters.iter().map(|parameter| parameter.size_bytes()).collect(),
                static_shared,
                most_dynamic_shared: DEFAULT_SHARED_BYTES.saturating_sub(static_shared),
                allows_large_clusters: false,
                cluster: function.extents(DirectiveKind::RequiredCluster),
                registers: None,
                objections: FxHashMap::default(),
            }
        });
        Ok((kernel, program))
    }

    /// ptxas is asked once for each kernel, and only if the program wants to know.
    pub(super) fn registers(&mut self, handle: u64) -> Answer<u32> {
        let driver = std::mem::take(&mut self.driver);
        let registers = self
            .kernel(handle)
            .map(|(kernel, program)| *kernel.registers.get_or_insert_with(|| driver.registers(program)));
        self.driver = driver;
        registers
    }

    pub(super) fn objection(&mut self, handle: u64, threads: u32) -> Answer<Option<Diagnostic>> {
        let driver = std::mem::take(&mut self.driver);
        let objection = self.kernel(handle).map(|(kernel, program)| {
            kernel.objections.entry(threads).or_insert_with(|| driver.register_objection(program, threads)).clone()
        });
        self.driver = driver;
        objection
    }

    pub(super) fn occupancy(
        &mut self,
        handle: u64,
        threads: u32,
        dynamic_shared: u64,
        cluster_blocks: u32,
    ) -> Answer<Occupancy> {
        let (registers, (kernel, program)) = (self.registers(handle)?, self.kernel(handle)?);
        let block = BlockResources::new(threads, registers, dynamic_shared.saturating_add(kernel.static_shared.into()));
        let block = program.function().map_or(block, |function| block.with_barriers_of(function));
        Ok(analyze_occupancy(program.chip, BlockResources { cluster_blocks, ..block }))
    }

    /// The largest block that a kernel's bounds and registers allow.
    pub(super) fn most_threads(&mut self, handle: u64) -> Answer<u32> {
        let mut threads = self
            .kernel(handle)?
            .1
            .function()
            .and_then(|it: &PtxFunction| bounded_threads(it))
            .unwrap_or(MAX_THREADS_PER_BLOCK);
        while threads > WARP_SIZE && self.occupancy(handle, threads, 0, 1)?.blocks_per_sm == 0 {
            threads = (threads - 1) / WARP_SIZE * WARP_SIZE;
        }
        Ok(threads)
    }
}

impl Device<'_> {
    /// Loads what lies at an address of the program: PTX, a fat binary, or nvcc's wrapper of one.
    pub(super) fn load_image(&mut self, mut address: u64, name: &Path) -> Answer<u64> {
        if self.read::<u32>(address)? == WRAPPER_MAGIC {
            address = self.read(address + 8)?;
        }
        let image = match self.read::<u32>(address)? {
            FATBIN_MAGIC => {
                let mut bytes = vec![0; self.read::<u64>(address + 8)?.min(MAX_PTX_BYTES) as usize + 16];
                self.read_bytes(address, &mut bytes).map(|()| bytes)?
            }
            _ => self
                .host
                .read_text(address, MAX_PTX_BYTES)
                .or_else(|error| refuse(Status::InvalidPtx, format!("its text cannot be read: {error}")))?,
        };
        self.load_module(&image, name)
    }

    pub(super) fn load_module(&mut self, image: &[u8], name: &Path) -> Answer<u64> {
        let ptx = match image.first_chunk().copied() {
            Some(magic) if u32::from_le_bytes(magic) == FATBIN_MAGIC => ptx_in(image, self.chip.number().into()),
            Some(ELF_MAGIC) => None,
            _ => Some(image),
        };
        let Some(ptx) = ptx else {
            return self
                .stop("the module is machine code or is compressed, and only plain PTX can run here".to_owned());
        };
        let mut program = Program::from_ptx(name, ptx, Some(self.chip), false);
        if let Some(problem) = program.problems.iter().find(|problem| problem.diagnostic.is_error()) {
            (self.listen)(News::Warnings(vec![problem.clone()]));
            return refuse(Status::InvalidPtx, problem.diagnostic.to_string());
        } else if !program.module.target.runs_on(self.chip) {
            return refuse(
                Status::NoKernelImageForDevice,
                format!("code for {} does not run on {}", program.module.target, self.chip),
            );
        } else if let Err(problem) = self.context.load_variables(&program.module) {
            return self.stop(problem.summary());
        }
        program.set_source_text(self.main);
        for variable in program.module.variables() {
            if let Some(window) = self.context.window_of(variable) {
                let mut block =
                    Block::new(variable_name(&variable.name), variable.size_bytes(), Kind::Variable, Vec::new());
                block.ty = Some(variable.ty).filter(|ty| ELEMENT_TYPES.contains(ty));
                self.allocations.add(window, block);
            }
        }
        let handle = self.new_handle();
        self.modules.programs.insert(handle, program);
        self.host.resume_clock();
        Ok(handle)
    }

    /// For messages about the PTX that nvcc made.
    pub(super) fn own_module_name(&self) -> PathBuf {
        format!("{} (as PTX)", self.main.path.display()).into()
    }

    pub(super) fn variable(&self, module: u64, symbol: &str) -> Option<Window> {
        self.context.window_of(self.modules.programs.get(&module)?.module.variables().find(|it| it.name == symbol)?)
    }

    /// Moves a variable to memory that the program has too, and gives its address.
    pub(super) fn manage_variable(&mut self, module: u64, symbol: &str) -> Answer<u64> {
        let variables = self.modules.programs.get(&module).into_iter().flat_map(|program| program.module.variables());
        let Some((variable, old)) =
            variables.into_iter().find(|it| it.name == symbol).cloned().zip(self.variable(module, symbol))
        else {
            return Ok(0);
        };
        let (address, mut first) = (
            self.allocate(variable.size_bytes(), Kind::Managed, Some(&variable_name(symbol)))?,
            vec![0; variable.size_bytes() as usize],
        );
        self.context.read_at(old.address(), &mut first);
        self.context.write_at(address, &first, None);
        self.context.bind(&variable, Window::of(address).0);
        Ok(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: u16, target: u32, payload: &[u8]) -> Vec<u8> {
        let head = [u32::from(kind), 32, payload.len() as u32, 0, 0, 0, 0, target];
        [bytemuck::cast_slice(&head), payload].concat()
    }

    #[test]
    fn the_latest_ptx_that_runs_is_taken_and_a_damaged_binary_gives_none_or_a_part() {
        let entries = [
            entry(2, 80, b".version elf"),
            entry(1, 75, b".version a\0\0"),
            entry(1, 80, b".version b\0"),
            entry(1, 90, b".version c"),
        ];
        let fatbin = [vec![0; 16], entries.concat()].concat();
        assert_eq!(
            [70, 75, 86].map(|chip| ptx_in(&fatbin, chip)),
            [None, Some(&b".version a"[..]), Some(b".version b")]
        );
        let mut rng = fastrand::Rng::with_seed(15);
        for _ in 0..5000 {
            let mut damaged = fatbin[..rng.usize(1..=fatbin.len())].to_vec();
            let at = rng.usize(..damaged.len());
            damaged[at] = rng.u8(..);
            assert!(ptx_in(&damaged, 100).is_none_or(|text| text.len() < damaged.len()));
        }
    }
}
