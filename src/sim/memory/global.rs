//! Global memory: the allocations, by address and by what they are for.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::allocation::offset_of;
use super::pages::ByteMarks;
use super::{Allocation, FIRST_GLOBAL_WINDOW, WINDOW_STEP, identity};
use crate::error::Diagnostic;
use crate::ir::Variable;
use crate::launch::{Buffer, Fill, Launch, MAX_ON_DEMAND_BYTES};
use crate::sim::RunOptions;
use crate::text::quoted;
use crate::types::PtxType;

/// What an allocation is for, by which a later launch finds it again.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    Buffer(String),
    TensorMap(String),
    /// By its [`identity`](super::identity).
    Variable(usize),
    Heap,
    GridWorkspace,
}

/// Every allocation, in the order in which they were made.
#[derive(Default)]
pub(in crate::sim) struct Global {
    allocations: Vec<Allocation>,
    indices: FxHashMap<Key, usize>,
    /// The bytes that have been made on demand.
    pub(in crate::sim) touched: Arc<AtomicU64>,
    /// Holding these keeps their identities from going to others.
    variables: Vec<Arc<Variable>>,
}

impl Global {
    pub(in crate::sim) fn address_of(index: usize) -> u64 {
        (u64::from(FIRST_GLOBAL_WINDOW) + index as u64 * u64::from(WINDOW_STEP)) << 32
    }

    #[inline(always)]
    pub(in crate::sim) fn in_window(&self, window: u32) -> Option<&Allocation> {
        self.allocations.get((window.checked_sub(FIRST_GLOBAL_WINDOW)? / WINDOW_STEP) as usize)
    }

    /// The allocation that an address has strayed from, and how far from its start it lies.
    pub(in crate::sim) fn nearest(&self, address: u64) -> Option<(&Allocation, i64)> {
        let window = ((address >> 32) as u32).checked_add(WINDOW_STEP / 4)? / WINDOW_STEP * WINDOW_STEP;
        Some((self.in_window(window)?, address.wrapping_sub(u64::from(window) << 32) as i64))
    }

    /// The index of the allocation that holds an address, and the offset in that.
    #[inline(always)]
    pub(in crate::sim) fn split(address: u64) -> (usize, usize) {
        ((address.wrapping_sub(Self::address_of(0)) >> 32) as usize / WINDOW_STEP as usize, offset_of(address))
    }

    pub(in crate::sim) fn byte_at(&self, address: u64) -> Option<u8> {
        let allocation = self.in_window((address >> 32) as u32).filter(|it| (offset_of(address) as u64) < it.size)?;
        let mut byte = [0];
        allocation.read(address, &mut byte);
        Some(byte[0])
    }

    pub(in crate::sim) fn count(&self) -> usize {
        self.allocations.len()
    }

    pub(in crate::sim) fn allocation(&self, index: usize) -> &Allocation {
        &self.allocations[index]
    }

    pub(in crate::sim) fn into_allocations(mut self, indices: &[usize]) -> impl Iterator<Item = Allocation> {
        indices.iter().map(move |&index| std::mem::replace(&mut self.allocations[index], Allocation::new("", &[])))
    }

    pub(super) fn find(&self, key: &Key) -> Option<usize> {
        self.indices.get(key).copied()
    }

    pub(in crate::sim) fn variable(&self, variable: &Arc<Variable>) -> Option<usize> {
        self.find(&Key::Variable(identity(variable)))
    }

    /// From now on this allocation is the variable.
    pub(in crate::sim) fn bind(&mut self, variable: &Arc<Variable>, index: usize) {
        if self.indices.insert(Key::Variable(identity(variable)), index).is_none() {
            self.variables.push(Arc::clone(variable));
        }
    }

    /// One that is known only by its index.
    pub(in crate::sim) fn add(&mut self, allocation: Allocation) -> usize {
        self.allocations.push(allocation);
        self.allocations.len() - 1
    }

    #[cfg(feature = "app")]
    pub(in crate::sim) fn allocation_mut(&mut self, index: usize) -> &mut Allocation {
        &mut self.allocations[index]
    }

    /// Makes or replaces an allocation, and gives its index.
    pub(super) fn put(&mut self, key: Key, allocation: Allocation) -> usize {
        let index = *self.indices.entry(key).or_insert(self.allocations.len());
        match self.allocations.get_mut(index) {
            Some(old) => *old = allocation,
            None => self.allocations.push(allocation),
        }
        index
    }

    pub(in crate::sim) fn write(&mut self, buffer: &Buffer) -> usize {
        self.put(Key::Buffer(buffer.name.clone()), Allocation::of(buffer, &self.touched))
    }

    /// It lasts from one launch to the next.
    pub(in crate::sim) fn make_heap(&mut self) {
        if self.find(&Key::Heap).is_none() {
            let mut heap = Allocation::of(
                &Buffer::on_demand("malloc", PtxType::U8, MAX_ON_DEMAND_BYTES as usize, Fill::Unwritten),
                &self.touched,
            );
            heap.heap = Some(Mutex::default());
            self.put(Key::Heap, heap);
        }
    }

    /// With its address.
    pub(in crate::sim) fn heap(&self) -> Option<(&Allocation, u64)> {
        self.find(&Key::Heap).map(|index| (&self.allocations[index], Self::address_of(index)))
    }

    pub(in crate::sim) fn buffer(&self, name: &str) -> Option<&Allocation> {
        self.find(&Key::Buffer(name.to_owned())).map(|index| &self.allocations[index])
    }

    /// The indices of a launch's buffers. Only those that are new are written here, with their pointers relocated.
    pub(in crate::sim) fn admit_all(&mut self, launch: &Launch, is_sampled: bool) -> Result<Vec<usize>, Diagnostic> {
        let is_new: Vec<_> =
            launch.buffers.iter().map(|buffer| self.find(&Key::Buffer(buffer.name.clone())).is_none()).collect();
        self.pin(launch.buffers.iter().zip(&is_new).filter_map(|(buffer, &is_new)| is_new.then_some(buffer)));
        let indices =
            launch.buffers.iter().map(|buffer| self.admit(buffer, is_sampled)).collect::<Result<Vec<_>, _>>()?;
        let relocation = launch.relocation(|buffer| Self::address_of(indices[buffer]));
        for ((buffer, &index), _) in
            launch.buffers.iter().zip(&indices).zip(is_new).filter(|((it, _), is_new)| it.holds_pointers && *is_new)
        {
            let allocation = &mut self.allocations[index];
            let written = allocation.written.take();
            allocation.write(0, &relocation.applied(&buffer.bytes));
            allocation.written = written;
        }
        Ok(indices)
    }

    /// A buffer goes to the address at which it is known, if that is one of ours and is free. A number that only looks
    /// like a pointer then stays as it is.
    fn pin<'a>(&mut self, buffers: impl Iterator<Item = &'a Buffer>) {
        const MOST_WINDOWS: usize = 1 << 17;
        let mut wishes: Vec<_> = buffers.filter_map(|buffer| Some((Self::split(buffer.address?), buffer))).collect();
        wishes.sort_by_key(|&(place, _)| place);
        for ((index, offset), buffer) in wishes {
            if offset == 0 && (self.count()..MOST_WINDOWS).contains(&index) {
                self.allocations.resize_with(index, || Allocation::new("", &[]));
                self.write(buffer);
            }
        }
    }

    fn admit(&mut self, buffer: &Buffer, is_sampled: bool) -> Result<usize, Diagnostic> {
        let index = self.find(&Key::Buffer(buffer.name.clone())).unwrap_or_else(|| self.write(buffer));
        let Allocation { ty, size, written, .. } = &mut self.allocations[index];
        if (*ty, *size) != (buffer.ty, buffer.size_bytes()) {
            let (name, count) = (quoted(&buffer.name), *size as usize / ty.size_bytes());
            let problem = Diagnostic::error(format!("the context holds {name} with {count} elements of {}", ty.name()));
            return Err(problem.help("write the new buffer to the context first".to_owned()));
        }
        *written = (is_sampled && buffer.expectation.is_some()).then(|| ByteMarks::new(*size));
        Ok(index)
    }

    /// Only a run with checks notes which bytes it defines, and blocks that a sample leaves out might define any.
    pub(in crate::sim) fn prepare(&mut self, options: &RunOptions, may_miss_writes: bool) {
        if !options.checks || may_miss_writes {
            self.allocations.iter_mut().filter(|it| it.may_be_undefined()).for_each(Allocation::count_as_defined);
        }
    }

    pub(in crate::sim) fn may_be_undefined(&self) -> bool {
        self.allocations.iter().any(Allocation::may_be_undefined)
    }
}
