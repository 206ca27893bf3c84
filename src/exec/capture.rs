//! A spec for each launch, with all the memory that its arguments lead to.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Launched;
use super::allocations::Allocations;
use super::modules::Kernel;
use crate::files::{self, plain_name};
use crate::ir::{Operand, Parameter, PtxType, reachable};
use crate::launch::{
    Argument, Buffer, Expectation, Fill, Launch, MAX_BUFFER_BYTES, MAX_LAUNCH_BYTES, SpecWriter, TensorMap,
};
use crate::names::spelling;
use crate::sim::{Context, Window, decode_tensor_map};
use crate::spec::Program;
use crate::text::printable;

const MOST_SPECS: usize = 9999;
/// More than these count as written.
const MOST_UNWRITTEN_RANGES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Captured {
    /// Every launch, with its outputs as `expect`.
    All,
    /// The first of each kernel and shape, and the one that has a fault. They expect nothing, since the source may change.
    Kinds,
}

pub(super) struct Capture {
    folder: PathBuf,
    which: Captured,
    writer: SpecWriter,
    specs: usize,
    /// The name of each module's file.
    modules: FxHashMap<u64, String>,
    kinds: FxHashSet<(String, [u32; 3], [u32; 3])>,
    /// By kernel: the variables that it names, with their spellings.
    variables: FxHashMap<(u64, String), BTreeMap<Window, String>>,
}

/// A launch with its buffers as they were, and their windows.
pub(super) type Before = Result<(Launch, Vec<Window>), String>;

fn pointers_in<'a>(bytes: &'a [u8], allocations: &'a Allocations) -> impl Iterator<Item = (usize, Window, u64)> + 'a {
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).enumerate();
    let likely = words.filter(|&(_, word)| word >= Window(0).address() && word >> 56 == 0);
    likely.filter_map(|(place, word)| allocations.pointed_to(word).map(|(window, offset)| (8 * place, window, offset)))
}

fn points_into_heap(bytes: &[u8], context: &Context) -> bool {
    let words = || bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    context.heap_window().is_some_and(|heap| words().any(|word| Window::of(word).0 == heap))
}

fn contents(context: &Context, window: Window, size: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    context.read_at(window.address(), &mut bytes);
    bytes
}

impl Capture {
    pub(super) fn new(folder: &Path, which: Captured) -> Self {
        let (specs, modules, kinds, variables) = Default::default();
        Self { folder: folder.to_owned(), which, writer: SpecWriter::new(folder), specs, modules, kinds, variables }
    }

    pub(super) fn before(
        &mut self,
        kernel: &Kernel,
        program: &Program,
        launch: &Launch,
        context: &Context,
        allocations: &mut Allocations,
    ) -> Before {
        let arguments: Vec<&[u8]> = launch
            .args
            .iter()
            .filter_map(|it| if let Argument::Bytes(bytes) = it { Some(&bytes[..]) } else { None })
            .collect();
        for (place, offset, ty) in program.pointee_types() {
            if let Some((_, window, _)) =
                arguments[place].get(offset..offset + 8).and_then(|word| pointers_in(word, allocations).next())
            {
                allocations.block(window).ty.get_or_insert(ty);
            }
        }
        let variables = self
            .variables
            .entry((kernel.module, kernel.symbol.clone()))
            .or_insert_with(|| named_variables(program, context));
        let mut pending: Vec<_> = arguments
            .iter()
            .flat_map(|bytes| pointers_in(bytes, allocations))
            .map(|it| it.1)
            .chain(variables.keys().copied())
            .collect();
        let (mut buffers, mut total) = (BTreeMap::new(), 0);
        while let Some(window) = pending.pop() {
            let block = allocations.block(window);
            let size = if block.freed_at.is_some() { 0 } else { block.size };
            if buffers.contains_key(&window) {
                continue;
            }
            total += size;
            if size > MAX_BUFFER_BYTES || total > MAX_LAUNCH_BYTES / 2 {
                return Err(format!("it reaches more than {} GiB of memory", MAX_LAUNCH_BYTES >> 31));
            }
            let block_type = block.ty.filter(|ty| size.is_multiple_of(ty.size_bytes() as u64));
            let ty = block_type.unwrap_or(PtxType::U8);
            let is_taken = buffers.values().any(|it: &Buffer| it.name == block.name)
                || variables.values().any(|it| *it == block.name);
            let own = plain_name(&if is_taken { format!("{}-{}", block.name, window.0) } else { block.name.clone() });
            let (name, unwritten) = (
                variables.get(&window).unwrap_or(&own),
                context.undefined_at(window.address(), size, MOST_UNWRITTEN_RANGES),
            );
            let mut buffer = match unwritten.first() == Some(&(0..size)) {
                true => Buffer::filled(name, ty, size as usize / ty.size_bytes(), Fill::Unwritten),
                false => Buffer { unwritten, ..Buffer::from_bytes(name, ty, contents(context, window, size)) },
            };
            let known = pending.len();
            pending.extend(pointers_in(&buffer.bytes, allocations).map(|it| it.1));
            (buffer.holds_pointers, buffer.is_symbol) = (pending.len() > known, variables.contains_key(&window));
            if buffer.holds_pointers && block_type.is_none() && size.is_multiple_of(8) {
                buffer.ty = PtxType::U64;
            }
            buffers.insert(window, buffer);
        }
        if arguments
            .iter()
            .copied()
            .chain(buffers.values().map(|it| &*it.bytes))
            .any(|it| points_into_heap(it, context))
        {
            return Err("it can reach what another kernel got from `malloc` or `new`".to_owned());
        }
        let mut captured = Launch { args: Vec::new(), ..launch.clone() };
        for (parameter, bytes) in
            program.function().iter().flat_map(|kernel| &kernel.signature.parameters).zip(arguments)
        {
            let argument = argument(parameter, bytes, allocations, &buffers, &mut captured.tensor_maps);
            captured.args.push(argument);
        }
        let windows = buffers.keys().copied().collect();
        Ok((Launch { buffers: buffers.into_values().collect(), ..captured }, windows))
    }

    /// Gives the spec's path, if this launch is wanted.
    pub(super) fn after(
        &mut self,
        before: Before,
        record: &Launched,
        (kernel, program): (&Kernel, &Program),
        context: &Context,
        allocations: &mut Allocations,
    ) -> Result<Option<PathBuf>, String> {
        let (is_new, has_fault) =
            (self.kinds.insert((record.kernel.clone(), record.grid, record.block)), record.fault.is_some());
        if self.which == Captured::Kinds && !is_new && !has_fault {
            return Ok(None);
        } else if !has_fault && (self.specs >= MOST_SPECS || self.writer.bytes > MAX_LAUNCH_BYTES) {
            return Err(format!("the limit is {MOST_SPECS} specs and {} GiB of arrays", MAX_LAUNCH_BYTES >> 30));
        }
        let (mut launch, windows) = before?;
        for (buffer, &window) in
            launch.buffers.iter_mut().zip(&windows).filter(|_| self.which == Captured::All && !has_fault)
        {
            let (now, is_whole) = (
                contents(context, window, buffer.size_bytes()),
                context.undefined_at(window.address(), buffer.size_bytes(), 1).is_empty(),
            );
            let was_written =
                now != buffer.bytes || (is_whole && (buffer.is_unwritten || !buffer.unwritten.is_empty()));
            // What is left undefined would never be as expected.
            if was_written && !is_whole {
                (buffer.is_unwritten, buffer.unwritten) = (false, Vec::new());
            }
            buffer.holds_pointers |= pointers_in(&now, allocations).next().is_some();
            // A replay has a heap of its own.
            buffer.expectation = (was_written && !points_into_heap(&now, context)).then_some(Expectation::Bits(now));
        }
        // A launch that changed nothing is expected to do so again.
        if self.which == Captured::All && !has_fault && launch.buffers.iter().all(|it| it.expectation.is_none()) {
            for (buffer, &window) in launch.buffers.iter_mut().zip(&windows) {
                let is_same =
                    buffer.unwritten.is_empty() && buffer.bytes == contents(context, window, buffer.size_bytes());
                buffer.expectation = (is_same && !buffer.is_unwritten).then(|| Expectation::Bits(buffer.bytes.clone()));
            }
        }
        let has_hidden_pointers = launch.buffers.iter().any(|it| it.holds_pointers)
            || launch.args.iter().any(|it| matches!(it, Argument::Struct(_)));
        launch
            .buffers
            .iter_mut()
            .zip(windows)
            .for_each(|(buffer, window)| buffer.address = has_hidden_pointers.then(|| window.address()));
        self.write(&launch, record, kernel, program).map(Some).map_err(|error| error.to_string())
    }

    fn write(&mut self, launch: &Launch, record: &Launched, kernel: &Kernel, program: &Program) -> io::Result<PathBuf> {
        if !self.modules.contains_key(&kernel.module) {
            let name = format!("module-{}.ptx", self.modules.len() + 1);
            files::write(&self.folder.join(&name), program.ptx.as_bytes())?;
            self.modules.insert(kernel.module, name);
        }
        let symbols: Vec<_> = program.module.kernels().map(|kernel| kernel.name.as_str()).collect();
        let (entry, place) = (toml::Value::from(spelling(&kernel.symbol, &symbols)), record.launched_at.as_ref());
        let place = place.map_or_else(String::new, |it| format!(", from {}:{}", printable(&it.file), it.line));
        let (ptx, chip) = (&self.modules[&kernel.module], program.chip);
        let text = format!(
            "# Launch {}{place}.\nptx = \"{ptx}\"\nsm = \"{chip}\"\nentry = {entry}\n{}",
            record.number,
            self.writer.tables(launch, &[])?
        );
        let own_name = kernel.name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or_default();
        let path = self.folder.join(format!("{:04}-{}.toml", record.number, plain_name(own_name)));
        self.specs += 1;
        files::write(&path, text.as_bytes()).map(|()| path)
    }
}

/// Without the compiler's own tables and strings, which never change.
fn named_variables(program: &Program, context: &Context) -> BTreeMap<Window, String> {
    let symbols: Vec<_> = program.module.variables().map(|variable| variable.name.as_str()).collect();
    let functions =
        program.function().map(|kernel| reachable(&program.module.functions_by_name(), kernel)).unwrap_or_default();
    let operands =
        functions.into_iter().flat_map(|function| function.operations()).flat_map(|operation| operation.operands());
    let is_compilers =
        |name: &str| ["$", "_ZTV", "__unnamed_", "__cudart_", "__const_"].iter().any(|start| name.starts_with(start));
    let variables = operands
        .filter_map(Operand::leaf_variable)
        .filter(|it| !is_compilers(&it.name) && symbols.contains(&&*it.name));
    let windows: BTreeMap<_, _> =
        variables.filter_map(|variable| Some((context.window_of(variable)?, &variable.name))).collect();
    windows.into_iter().map(|(window, symbol)| (window, spelling(symbol, &symbols))).collect()
}

/// With names in place of its pointers and tensor maps.
fn argument(
    parameter: &Parameter,
    bytes: &[u8],
    allocations: &Allocations,
    buffers: &BTreeMap<Window, Buffer>,
    maps: &mut Vec<TensorMap>,
) -> Argument {
    let (is_array, alignment) =
        if let Parameter::Variable(it) = parameter { (!it.dimensions.is_empty(), it.alignment()) } else { (false, 1) };
    let mut known: Vec<(std::ops::Range<usize>, Argument)> = Vec::new();
    for (at, window, offset) in pointers_in(bytes, allocations).filter(|_| alignment >= 8 && !parameter.ty().is_float())
    {
        let name = &buffers[&window].name;
        let map = bytes[at..]
            .first_chunk()
            .filter(|_| alignment >= 64 && at.is_multiple_of(alignment.min(128) as usize))
            .and_then(decode_tensor_map);
        match map {
            _ if known.last().is_some_and(|(range, _)| range.contains(&at)) => {}
            Some(map) => {
                maps.push(TensorMap {
                    name: format!("tensor-map-{}", maps.len() + 1),
                    buffer: name.clone(),
                    offset,
                    ..map
                });
                known.push((at..at + TensorMap::BYTES, maps[maps.len() - 1].name.as_str().into()));
            }
            None if offset == 0 => known.push((at..at + 8, name.as_str().into())),
            None => known.push((at..at + 8, Argument::Offset(name.clone(), offset as i64))),
        }
    }
    match (&known[..], parameter.ty()) {
        ([(range, only)], _) if range.len() == bytes.len() => only.clone(),
        _ if is_array => Argument::with_fields(bytes, known),
        (_, PtxType::F32) => Argument::Float(bytemuck::pod_read_unaligned::<f32>(bytes).into()),
        (_, PtxType::F64) => Argument::Float(bytemuck::pod_read_unaligned(bytes)),
        (_, ty) if bytes.len() <= 8 && !ty.is_float() => {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Argument::Integer(crate::semantics::sign_extend(bits, 8 * bytes.len() as u32).into())
        }
        _ => Argument::Bytes(bytes.to_vec()),
    }
}
