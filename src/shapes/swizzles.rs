//! A swizzle over the banks of shared memory.

use super::page::{Cell, Grid, Page, Picture};
use crate::layout::banks::{BANK_BYTES, LINE_BYTES};
use crate::layout::swizzle::{CHUNK_BYTES, Swizzle};

/// `ldmatrix` and the tensor cores read one chunk of so many rows at once.
const ROWS_AT_ONCE: u32 = 8;

/// A tile whose rows have `row_bytes`, line by line as the banks hold it.
struct Lines {
    row_bytes: u32,
    swizzle: u32,
}

impl Lines {
    /// The address, and the row and the chunk of the tile that lie there. A swizzle undoes itself.
    fn content(&self, [line, place]: [u32; 2]) -> [u32; 3] {
        let address = line * LINE_BYTES + place * CHUNK_BYTES;
        let unswizzled = Swizzle::of_width(self.swizzle).apply(address);
        [address, unswizzled / self.row_bytes, unswizzled % self.row_bytes / CHUNK_BYTES]
    }

    /// How many of the rows that are read at once have their first chunk in the same banks.
    fn ways(&self) -> usize {
        let places =
            (0..ROWS_AT_ONCE).map(|row| Swizzle::of_width(self.swizzle).apply(row * self.row_bytes) % LINE_BYTES);
        places.filter(|&place| place == 0).count()
    }
}

fn banks(place: u32) -> String {
    format!("{}-{}", place * CHUNK_BYTES / BANK_BYTES, (place + 1) * CHUNK_BYTES / BANK_BYTES - 1)
}

impl Picture for Lines {
    fn size(&self) -> [u32; 2] {
        [ROWS_AT_ONCE * self.row_bytes / LINE_BYTES, LINE_BYTES / CHUNK_BYTES]
    }

    fn label_width(&self) -> usize {
        "r0c0".len()
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        let [_, row, chunk] = self.content(at);
        Some(Cell { label: format!("r{row}c{chunk}"), group: chunk, hue: chunk })
    }

    fn describe(&self, at: [u32; 2]) -> String {
        let [address, row, chunk] = self.content(at);
        let (first, last) = (chunk * CHUNK_BYTES, (chunk + 1) * CHUNK_BYTES - 1);
        let place = format!("Bytes {address}-{} (banks {})", address + CHUNK_BYTES - 1, banks(at[1]));
        format!(
            "{place} hold bytes {first}-{last} of row {row}, which in f16 are its elements {}-{}",
            first / 2,
            last / 2
        )
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        if axis == 0 { format!("byte {}", index * LINE_BYTES) } else { banks(index) }
    }

    fn axes(&self) -> [&'static str; 2] {
        ["address", "banks"]
    }
}

pub(super) fn page(width: u32) -> Page {
    let grid = |name: &str, swizzle| {
        let lines = Lines { row_bytes: width, swizzle };
        let verdict = if lines.ways() == 1 { "no conflict".into() } else { format!("a {}-way conflict", lines.ways()) };
        let mask = width / CHUNK_BYTES - 1;
        let formula = (swizzle != 0).then(|| format!("in bytes: address ^ 16 * (address / 128 & {mask})"));
        Grid { formula, ..Grid::new(format!("{name}: one chunk of 8 rows has {verdict}"), lines) }
    };
    let note = format!(
        "Rows of {width} bytes ({} elements of f16) over the 32 banks; r2c1 is row 2's 16-byte chunk 1. The swizzle acts \
         on the address itself, so a tile starts at a multiple of {} bytes, unless its matrix descriptor \
         says in its base offset how far off it is.",
        width / 2,
        ROWS_AT_ONCE * width
    );
    Page { notes: vec![note], grids: vec![grid("Swizzled", width), grid("Plain", 0)], is_mma: false }
}
