//! The program's allocations. Each has a window of the simulator's addresses, so its pointers need no translation.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;

use super::device::{Answer, Device, Failure, refuse};
use super::host::Action;
use super::sites::{Site, allocated_name, places};
use super::status::Status;
use crate::ir::PtxType;
use crate::launch::MAX_ON_DEMAND_BYTES;
use crate::sim::{Context, Window};
use crate::spec::SourceLine;
use crate::text::{counted, quoted};

/// Only these lie below all that Linux gives a process by itself. So only they can be mapped there too, and only of
/// them does a crash tell the address.
const FOR_DEVICE: Range<usize> = 0..256;
const FOR_BOTH: Range<usize> = 256..1336;
/// Up to the end of 48 bits, where the program's own memory lies.
const FOR_HOST: Range<usize> = 1336..4080;
/// A window is used again only after so many others have been freed.
const QUARANTINE: usize = 4096;
/// The largest page of any host.
const PAGE_BYTES: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Device,
    Variable,
    Pinned,
    Managed,
    /// A copy of the program's own memory at this address.
    Registered(u64),
}

pub(super) struct Block {
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) kind: Kind,
    pub(super) made_at: Site,
    /// With the call that did it.
    pub(super) freed_at: Option<(String, Site)>,
    /// What a kernel has taken its elements for.
    pub(super) ty: Option<PtxType>,
    /// Its place in the file that both processes map.
    shared_at: Option<u64>,
}

pub(super) struct Allocations {
    blocks: FxHashMap<Window, Block>,
    /// The windows that are free, each in the order of its next use.
    for_device: VecDeque<Window>,
    for_both: VecDeque<Window>,
    freed: VecDeque<Window>,
    /// The live ones that the program can write by itself.
    pub(super) visible: Vec<Window>,
    /// How often each name has been given, and each line has allocated.
    names: FxHashMap<String, usize>,
    lines: FxHashMap<(String, u32), usize>,
    pub(super) used_bytes: u64,
    shared_bytes: u64,
    pub(super) has_shared_any: bool,
}

struct Mapping(memmap2::MmapRaw);

impl AsRef<[AtomicU32]> for Mapping {
    fn as_ref(&self) -> &[AtomicU32] {
        // SAFETY: the mapping starts on a page, lasts as long as this, and is only accessed through atomics here.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 4) }
    }
}

impl Block {
    pub(super) fn new(name: String, size: u64, kind: Kind, made_at: Site) -> Self {
        Self { name, size, kind, made_at, freed_at: None, ty: None, shared_at: None }
    }

    /// Where it was allocated and freed.
    pub(super) fn history(&self) -> Vec<(String, SourceLine)> {
        let freed = self.freed_at.iter().flat_map(|(_, site)| places("freed at", site));
        places("allocated at", &self.made_at).into_iter().chain(freed).collect()
    }
}

impl Allocations {
    pub(super) fn new(context: &mut Context) -> Self {
        let why = Arc::from(
            "which is the host's own memory; a kernel needs a pointer from cudaMalloc, cudaMallocManaged or cudaMallocHost",
        );
        (0..FOR_HOST.end).for_each(|_| _ = context.add_window());
        FOR_HOST.for_each(|index| context.vacate(Window(index), "", Arc::clone(&why)));
        let (for_device, for_both) = (FOR_DEVICE.map(Window).collect(), FOR_BOTH.map(Window).collect());
        let (blocks, freed, visible, names, lines, used_bytes, shared_bytes, has_shared_any) = Default::default();
        Self { blocks, for_device, for_both, freed, visible, names, lines, used_bytes, shared_bytes, has_shared_any }
    }

    /// The block whose window holds an address, live or freed, and the offset in that.
    pub(super) fn at(&self, address: u64) -> Option<(Window, &Block, u64)> {
        let (window, offset) = Window::of(address);
        Some((window, self.blocks.get(&window)?, offset))
    }

    /// The same, if the address lies in the block or just past it.
    pub(super) fn pointed_to(&self, address: u64) -> Option<(Window, u64)> {
        let (window, block, offset) = self.at(address)?;
        (offset <= block.size).then_some((window, offset))
    }

    pub(super) fn block(&mut self, window: Window) -> &mut Block {
        self.blocks.get_mut(&window).expect("a window that was given out has a block")
    }

    pub(super) fn add(&mut self, window: Window, block: Block) {
        self.blocks.insert(window, block);
    }

    /// The device's address for memory of the program's that is registered.
    pub(super) fn registered(&self, address: u64) -> Option<u64> {
        self.visible.iter().find_map(|window| match &self.blocks[window] {
            &Block { kind: Kind::Registered(start), size, .. } if (start..start + size).contains(&address) => {
                Some(window.address() + address - start)
            }
            _ => None,
        })
    }

    /// The block that a fault is in or, failing that, that its message speaks of.
    pub(super) fn named(&self, buffer: Option<&str>, message: &str) -> Option<&Block> {
        let blocks = || self.blocks.values().filter(|block| !block.made_at.is_empty());
        blocks().find(|block| Some(&*block.name) == buffer).or_else(|| {
            blocks()
                .filter_map(|block| Some((message.rfind(&quoted(&block.name))?, block)))
                .max_by_key(|it| it.0)
                .map(|it| it.1)
        })
    }

    /// All but the variables.
    pub(super) fn live(&self) -> Vec<Window> {
        let live = self.blocks.iter().filter(|(_, block)| block.freed_at.is_none() && block.kind != Kind::Variable);
        live.filter(|(_, block)| block.kind != Kind::Managed || !block.made_at.is_empty())
            .map(|(&window, _)| window)
            .collect()
    }

    /// A later one of the same name gets a number.
    fn name_for(&mut self, site: &Site) -> String {
        let named = site.first().and_then(|place| {
            let count = self.lines.entry((place.file.clone(), place.line)).or_default();
            *count += 1;
            allocated_name(place.text.as_deref()?, *count - 1)
        });
        let name = crate::files::plain_name(named.unwrap_or("memory"));
        let count = self.names.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name}-{count}") }
    }
}

impl Device<'_> {
    pub(super) fn total_bytes(&self) -> u64 {
        u64::from(self.card.memory[0]) << 30
    }

    /// Gives its address, which is null for no bytes.
    pub(super) fn allocate(&mut self, size: u64, kind: Kind, name: Option<&str>) -> Answer<u64> {
        let left = self.total_bytes() - self.allocations.used_bytes;
        if size == 0 {
            return Ok(0);
        } else if size > left {
            let card = self.card.name;
            return refuse(
                Status::MemoryAllocation,
                format!("it asks for {}, and the {card} has {left} left", counted(size as usize, "byte")),
            );
        } else if size > MAX_ON_DEMAND_BYTES {
            return self.stop(format!("one allocation can have {} GiB at most in `exec`", MAX_ON_DEMAND_BYTES >> 30));
        }
        let site = if name.is_some() { Site::new() } else { self.site() };
        let name = name.map_or_else(|| self.allocations.name_for(&site), str::to_owned);
        let (mut block, all) = (Block::new(name, size, kind, site), &mut self.allocations);
        let window = if matches!(kind, Kind::Pinned | Kind::Managed) {
            let Some(window) = all.for_both.pop_front() else {
                return self
                    .stop(format!("`exec` holds {} allocations of pinned and managed memory at most", FOR_BOTH.len()));
            };
            block.shared_at = Some(self.share(window, &block)?);
            window
        } else {
            let reused = || (all.freed.len() > QUARANTINE).then(|| all.freed.pop_front()).flatten();
            let window = all.for_device.pop_front().or_else(reused).unwrap_or_else(|| self.context.add_window());
            self.context.allocate(window, &block.name, size);
            window
        };
        let all = &mut self.allocations;
        all.visible.extend((kind != Kind::Device).then_some(window));
        all.has_shared_any |= kind != Kind::Device;
        all.used_bytes += size;
        all.add(window, block);
        Ok(window.address())
    }

    /// Maps new memory here and, at the window's address, in the program.
    fn share(&mut self, window: Window, block: &Block) -> Answer<u64> {
        let (start, length) = (self.allocations.shared_bytes, block.size.next_multiple_of(PAGE_BYTES));
        let map = |()| memmap2::MmapOptions::new().offset(start).len(length as usize).map_raw(&self.host.shared);
        match self.host.shared.set_len(start + length).and_then(map) {
            Ok(mapping) if self.host.ask(Action::Map, &[window.address(), length, start])? == window.address() => {
                self.context.lend(window, &block.name, block.size, Box::new(Mapping(mapping)));
                self.allocations.shared_bytes += length;
                Ok(start)
            }
            _ => self.stop("this machine cannot map the memory into the program".to_owned()),
        }
    }

    pub(super) fn free(&mut self, address: u64, kinds: &[Kind]) -> Answer {
        let misuse = |why: String, block: &Block| Err(Failure::Misuse(Status::InvalidValue, why, block.history()));
        match self.allocations.at(address) {
            _ if address == 0 => Ok(()),
            Some((_, Block { freed_at: Some((call, _)), .. }, _)) if call.ends_with("Reset") => {
                refuse(Status::InvalidValue, format!("{call} has freed it"))
            }
            Some((_, block, _)) if block.freed_at.is_some() => {
                misuse(format!("{} is freed twice", quoted(&block.name)), block)
            }
            Some((_, block, offset @ 1..)) => {
                misuse(format!("the pointer is to byte {offset} of {}, not to its start", quoted(&block.name)), block)
            }
            Some((window, block, _)) if kinds.contains(&block.kind) => self.release(window),
            Some((_, block, _)) => {
                misuse(format!("{} is another kind of memory than this call frees", quoted(&block.name)), block)
            }
            None => Err(Failure::Misuse(
                Status::InvalidValue,
                format!("{address:#x} is not from CUDA's allocators"),
                Vec::new(),
            )),
        }
    }

    pub(super) fn release(&mut self, window: Window) -> Answer {
        let (site, all) = (self.site(), &mut self.allocations);
        all.visible.retain(|&other| other != window);
        let block = all.block(window);
        block.freed_at = Some((self.call.name.clone(), site));
        self.context.vacate(window, &block.name, Arc::from("which has been freed"));
        let (size, shared_at) = (block.size, block.shared_at.take());
        all.used_bytes -= size;
        let Some(start) = shared_at else {
            all.freed.push_back(window);
            return Ok(());
        };
        all.for_both.push_back(window);
        give_back(&self.host.shared, start, size.next_multiple_of(PAGE_BYTES));
        Ok(self.host.ask(Action::Unmap, &[window.address(), size.next_multiple_of(PAGE_BYTES)]).map(drop)?)
    }

    /// The kind of the allocation that has all of these bytes, or `None` if they are the program's own.
    pub(super) fn kind_at(&self, address: u64, size: u64) -> Answer<Option<Kind>> {
        let Some((_, block, offset)) = self.allocations.at(address) else { return Ok(None) };
        let (name, bytes) = (quoted(&block.name), counted(size as usize, "byte"));
        let why = match () {
            () if block.freed_at.is_some() => format!("{name} has been freed"),
            () if offset.saturating_add(size) > block.size => {
                format!("it takes {bytes} from byte {offset} of {name}, which has {}", block.size)
            }
            () => return Ok(Some(block.kind)),
        };
        Err(Failure::Misuse(Status::InvalidValue, why, block.history()))
    }
}

/// Frees the memory behind a part of the shared file.
#[cfg(target_os = "linux")]
fn give_back(file: &std::fs::File, start: u64, length: u64) {
    let (descriptor, mode) =
        (std::os::fd::AsRawFd::as_raw_fd(file), libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE);
    // SAFETY: it only changes the contents of a file that we have open.
    unsafe { libc::fallocate(descriptor, mode, start as libc::off_t, length as libc::off_t) };
}

#[cfg(not(target_os = "linux"))]
fn give_back(_: &std::fs::File, _: u64, _: u64) {}
