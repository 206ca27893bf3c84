//! A context's memory as a host program uses it: by address, and not by name.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::Context;
use super::memory::{Allocation, Global, Symbols};
use crate::error::Diagnostic;
use crate::ir::{PtxModule, PtxType, Variable};
use crate::launch::{Buffer, Fill, MAX_BUFFER_BYTES};

/// A range of addresses that holds one allocation at its start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Window(pub(crate) usize);

impl Window {
    pub(crate) fn address(self) -> u64 {
        Global::address_of(self.0)
    }

    /// The one that holds an address, and the offset in it.
    pub(crate) fn of(address: u64) -> (Self, u64) {
        let (index, offset) = Global::split(address);
        (Self(index), offset as u64)
    }
}

impl Context {
    pub(crate) fn add_window(&mut self) -> Window {
        Window(self.global.add(Allocation::new("", &[])))
    }

    /// Memory that nothing has written.
    pub(crate) fn allocate(&mut self, window: Window, name: &str, size: u64) {
        let allocation = match size > MAX_BUFFER_BYTES {
            true => Allocation::of(
                &Buffer::on_demand(name, PtxType::U8, size as usize, Fill::Unwritten),
                &self.global.touched,
            ),
            false => Allocation::unwritten(name, size),
        };
        *self.global.allocation_mut(window.0) = allocation;
    }

    /// Memory that the host has too, and which therefore counts as written.
    pub(crate) fn lend(
        &mut self,
        window: Window,
        name: &str,
        size: u64,
        words: Box<dyn AsRef<[AtomicU32]> + Send + Sync>,
    ) {
        *self.global.allocation_mut(window.0) = Allocation::lent(name, size, words);
    }

    /// From now on any access there is a fault, whose message ends in `why`.
    pub(crate) fn vacate(&mut self, window: Window, name: &str, why: Arc<str>) {
        let allocation = self.global.allocation_mut(window.0);
        *allocation = Allocation::new(name, &[]);
        allocation.absence = Some(why);
    }

    pub(crate) fn set_heap_limit(&mut self, bytes: u64) {
        self.global.make_heap();
        self.global
            .heap()
            .and_then(|(allocation, _)| allocation.heap())
            .into_iter()
            .for_each(|mut heap| heap.bytes = Some(bytes));
    }

    /// The addresses that kernels get from `malloc`.
    pub(crate) fn heap_window(&self) -> Option<Window> {
        self.global.heap().map(|(_, address)| Window::of(address).0)
    }

    pub(crate) fn load_variables(&mut self, module: &PtxModule) -> Result<(), Diagnostic> {
        Symbols::load(module, &mut self.global)
    }

    pub(crate) fn window_of(&self, variable: &Arc<Variable>) -> Option<Window> {
        self.global.variable(variable).map(Window)
    }

    pub(crate) fn bind(&mut self, variable: &Arc<Variable>, window: Window) {
        self.global.bind(variable, window.0);
    }

    /// The caller has checked that the bytes exist, here and below.
    fn at(&self, address: u64) -> (&Allocation, u64) {
        let (window, offset) = Window::of(address);
        (self.global.allocation(window.0), offset)
    }

    pub(crate) fn read_at(&self, address: u64, bytes: &mut [u8]) {
        self.at(address).0.read(address, bytes);
    }

    /// The bytes become defined, except where those at `source` are not. Returns false if the host has no room.
    pub(crate) fn write_at(&self, address: u64, bytes: &[u8], source: Option<u64>) -> bool {
        let ((allocation, offset), source) = (self.at(address), source.map(|source| self.at(source)));
        allocation.write(address, bytes);
        let source = source.filter(|(source, _)| source.may_be_undefined());
        if allocation.may_be_undefined() || source.is_some() {
            let marks = |at, count| source.map_or(0, |(source, start)| source.undefined(start + at - offset, count));
            allocation.mark(offset..offset + bytes.len() as u64, marks);
        }
        !allocation.is_past_limit()
    }

    /// Spares later launches the search for undefined values in it.
    pub(crate) fn count_as_defined(&mut self, window: Window) {
        Some(self.global.allocation_mut(window.0))
            .filter(|it| it.may_be_undefined())
            .into_iter()
            .for_each(Allocation::count_as_defined);
    }

    /// The first `most` runs of undefined bytes among these, as offsets from `address`.
    pub(crate) fn undefined_at(&self, address: u64, size: u64, most: usize) -> Vec<Range<u64>> {
        let (allocation, mut runs) = (self.at(address).0, Vec::<Range<u64>>::new());
        for start in (0..if allocation.may_be_undefined() { size } else { 0 }).step_by(32) {
            let mut marks = allocation.undefined(address + start, (size - start).min(32) as usize);
            while marks != 0 {
                let (first, count) = (marks.trailing_zeros(), (marks >> marks.trailing_zeros()).trailing_ones());
                let (run, is_full) = (start + u64::from(first)..start + u64::from(first + count), runs.len() == most);
                match runs.last_mut().filter(|last| last.end == run.start) {
                    Some(last) => last.end = run.end,
                    None if is_full => return runs,
                    None => runs.push(run),
                }
                marks &= u32::MAX.unbounded_shl(first + count);
            }
        }
        runs
    }
}
