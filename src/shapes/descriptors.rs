//! Descriptors, field by field.

use super::page::{Cell, Grid, HUES, Page, Picture};
use crate::layout::descriptor::{DescriptorKind, Field, InstructionDescriptor, MatrixDescriptor};
use crate::layout::swizzle::CHUNK_BYTES;

pub(super) fn kind(bits: u64) -> DescriptorKind {
    if MatrixDescriptor::VERSION.get(bits) & 1 == 1 { DescriptorKind::Tcgen05 } else { DescriptorKind::Wgmma }
}

/// Whether a constant has a descriptor's fields and no others, with a stride that steps over whole lines of banks.
pub(super) fn is_plausible(bits: u64) -> bool {
    let descriptor = MatrixDescriptor::of_wgmma(bits);
    descriptor.bits(kind(bits)) == bits && descriptor.stride > 0 && descriptor.stride.is_multiple_of(128)
}

/// Takes fields out of a number, and keeps track of the bits that none has claimed.
struct Fields {
    bits: u64,
    unclaimed: u64,
    lines: Vec<String>,
}

impl Fields {
    fn new(bits: u64, heading: String) -> Self {
        Self { bits, unclaimed: bits, lines: vec![heading] }
    }

    fn add(&mut self, field @ Field(first, last): Field, name: &str, meaning: impl FnOnce(u32) -> String) {
        let range = if first == last { format!("bit  {first}") } else { format!("bits {first}-{last}") };
        let value = field.get(self.bits);
        self.unclaimed &= !field.holding(value);
        self.lines.push(format!("{range:<10}  {name:<15}{value:>5}  {}", meaning(value)));
    }

    fn finish(mut self) -> Vec<String> {
        let stray = (self.unclaimed != 0)
            .then(|| format!("The bits {:#x} belong to no field, and should be 0.", self.unclaimed));
        self.lines.extend(stray);
        self.lines
    }
}

fn one_of(names: &'static [&'static str]) -> impl Fn(u32) -> String {
    move |value| (*names.get(value as usize).filter(|name| !name.is_empty()).unwrap_or(&"not defined")).to_owned()
}

/// The address of each chunk that one instruction reads of the first 16 rows.
struct Addresses {
    descriptor: MatrixDescriptor,
    along_k: bool,
}

impl Addresses {
    fn overlap(&self) -> bool {
        let ([rows, columns], mut seen) = (self.size(), rustc_hash::FxHashSet::default());
        !(0..rows * columns).all(|index| seen.insert(self.at([index / columns, index % columns])))
    }

    fn at(&self, [line, chunk]: [u32; 2]) -> u32 {
        if self.along_k { self.descriptor.k_major(line, chunk) } else { self.descriptor.mn_major(line, chunk) }
    }
}

impl Picture for Addresses {
    fn size(&self) -> [u32; 2] {
        [16, if self.along_k { 2 } else { 8 }]
    }

    fn label_width(&self) -> usize {
        let [rows, columns] = self.size();
        (0..rows * columns)
            .map(|index| self.at([index / columns, index % columns]).to_string().len())
            .max()
            .unwrap_or(1)
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        let address = self.at(at);
        Some(Cell { label: address.to_string(), group: at[1], hue: address / CHUNK_BYTES % HUES })
    }

    fn describe(&self, at @ [line, chunk]: [u32; 2]) -> String {
        let (address, first) = (self.at(at), chunk * CHUNK_BYTES);
        let (line, axis) = if self.along_k { (format!("row {line}"), "K") } else { (format!("k = {line}"), "M or N") };
        let bank = address / 4 % 32;
        format!(
            "Of {line}, bytes {first}-{} along {axis} are at byte {address}, in banks {bank}-{}",
            first + 15,
            bank + 3
        )
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        match (axis, self.along_k) {
            (0, true) => format!("row {index}"),
            (0, false) => format!("k {index}"),
            _ => format!("+{}", index * CHUNK_BYTES),
        }
    }
}

pub(super) fn matrix(bits: u64, is_transposed: Option<bool>) -> Page {
    let is_tcgen05 = kind(bits) == DescriptorKind::Tcgen05;
    let reader = if is_tcgen05 { "tcgen05" } else { "wgmma" };
    let mut fields = Fields::new(bits, format!("{bits:#018x} as a matrix descriptor of {reader}:"));
    let bytes = |chunks: u32| format!("x 16 = {} bytes", chunks * CHUNK_BYTES);
    fields.add(MatrixDescriptor::START, "start address", bytes);
    let descriptor =
        if is_tcgen05 { MatrixDescriptor::of_tcgen05(bits) } else { Some(MatrixDescriptor::of_wgmma(bits)) };
    let swizzle = descriptor.map(|descriptor| descriptor.swizzle);
    fields.add(MatrixDescriptor::LEADING, "leading offset", |chunks| match (swizzle, is_transposed) {
        (Some(1..), Some(false)) => format!("{}; unused along K with a swizzle", bytes(chunks)),
        (Some(1..), None) => format!("{}; unused unless transposed", bytes(chunks)),
        _ => bytes(chunks),
    });
    fields.add(MatrixDescriptor::STRIDE, "stride offset", bytes);
    if is_tcgen05 {
        fields.add(MatrixDescriptor::VERSION, "version", one_of(&["", "tcgen05"]));
    }
    fields.add(MatrixDescriptor::BASE_OFFSET, "base offset", |lines| match swizzle {
        Some(0) => "unused without a swizzle".to_owned(),
        _ => format!("the swizzle starts {} bytes off its period", lines * 128),
    });
    if is_tcgen05 {
        fields.add(MatrixDescriptor::IS_LEADING_ABSOLUTE, "leading mode", one_of(&["an offset", "an address"]));
        fields.add(
            MatrixDescriptor::TCGEN05_SWIZZLE,
            "swizzle",
            one_of(&["none", "128 bytes, in units of 32", "128 bytes", "", "64 bytes", "", "32 bytes"]),
        );
    } else {
        fields.add(MatrixDescriptor::SWIZZLE, "swizzle", one_of(&["none", "128 bytes", "64 bytes", "32 bytes"]));
    }
    let grid = |(name, along_k)| match descriptor.map(|descriptor| Addresses { descriptor, along_k }) {
        Some(addresses) if is_transposed.is_none() && addresses.overlap() => {
            Grid::missing(name, "read this way its chunks would overlap, so it is hardly meant so")
        }
        Some(addresses) => Grid::new(format!("{name}: byte addresses"), addresses),
        None => Grid::missing(name, "this tool does not know this mode's layout"),
    };
    let readings = match is_transposed {
        Some(false) => vec![("Along K", true)],
        Some(true) => vec![("Transposed, along M or N", false)],
        None => vec![("Along K", true), ("Only if the instruction transposes it, along M or N", false)],
    };
    Page { notes: fields.finish(), grids: readings.into_iter().map(grid).collect(), is_mma: false }
}

pub(super) fn instruction(bits: u32) -> Page {
    const INPUTS: &[&str] = &["f16, e4m3 or u8, by kind", "bf16, e5m2 or s8, by kind", "tf32", "e2m3", "e3m2", "e2m1"];
    let heading = format!("{bits:#010x} as the instruction descriptor of a tcgen05.mma without block scales:");
    let (mut fields, flag) = (Fields::new(bits.into(), heading), one_of(&["no", "yes"]));
    fields.add(InstructionDescriptor::SELECTOR, "selector", |_| "of the metadata, if A is sparse".into());
    fields.add(InstructionDescriptor::SPARSE, "sparse", &flag);
    fields.add(InstructionDescriptor::SATURATE, "saturate", &flag);
    fields.add(InstructionDescriptor::ACCUMULATOR, "type of D", one_of(&["f16", "f32", "s32"]));
    fields.add(InstructionDescriptor::INPUTS[0], "type of A", one_of(INPUTS));
    fields.add(InstructionDescriptor::INPUTS[1], "type of B", one_of(INPUTS));
    for (field, name) in [InstructionDescriptor::NEGATE, InstructionDescriptor::TRANSPOSE].concat().into_iter().zip([
        "negate A",
        "negate B",
        "transpose A",
        "transpose B",
    ]) {
        fields.add(field, name, &flag);
    }
    fields.add(InstructionDescriptor::N, "N", |eighth| format!("x 8 = {}", eighth * 8));
    fields.add(InstructionDescriptor::M, "M", |sixteenth| format!("x 16 = {}", sixteenth * 16));
    fields.add(
        InstructionDescriptor::SHIFT,
        "shift of B",
        one_of(&["none", "up to 8, with .ws", "up to 16, with .ws", "up to 32, with .ws"]),
    );
    Page { notes: fields.finish(), ..Page::default() }
}
