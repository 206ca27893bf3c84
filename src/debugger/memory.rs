//! Shared memory, tensor memory or a buffer, as a tile of numbers.

use std::sync::Arc;

use super::words::compact;
use super::{Position, Session};
use crate::layout::banks::LINE_BYTES;
use crate::layout::swizzle::{CHUNK_BYTES, Swizzle};
use crate::layout::tmem::COLUMNS;
use crate::semantics::Packing;
use crate::shapes::{Cell, Grid, Mark, Page, Picture};
use crate::sim::recording::{Area, AreaKind, Part, Source, Value, bank_of};
use crate::types::PtxType;

const TYPES: [PtxType; 13] = {
    use PtxType::*;
    [F32, F16, BF16, S32, U32, B32, F64, B64, E4M3, E5M2, E2M1x2, S8, U8]
};
const MOST_ROW_BYTES: u64 = 1 << 24;

/// How an area is laid out on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tile {
    /// Its place among the recording's.
    area: usize,
    ty: PtxType,
    row_bytes: u64,
    /// The bytes of the pieces that a swizzle has moved within their rows, if it is to be undone.
    swizzled: Option<u32>,
    shows_banks: bool,
}

impl Tile {
    fn size(self) -> u64 {
        self.ty.size_bytes() as u64
    }

    pub(crate) fn next_type(self) -> Self {
        let ty = TYPES[TYPES.iter().position(|&ty| ty == self.ty).map_or(0, |at| (at + 1) % TYPES.len())];
        Self { ty, row_bytes: self.row_bytes.next_multiple_of(ty.size_bytes() as u64), ..self }
    }

    pub(crate) fn with_banks_switched(self) -> Self {
        Self { shows_banks: !self.shows_banks, ..self }
    }

    /// Rows of twice or half the bytes.
    pub(crate) fn resized(self, wider: bool) -> Self {
        let next = (self.row_bytes + u64::from(wider)).next_power_of_two() >> u32::from(!wider);
        Self { row_bytes: next.clamp(self.size(), MOST_ROW_BYTES), ..self }
    }

    /// Rows of one element more or less, as padding makes them.
    pub(crate) fn padded(self, wider: bool) -> Self {
        let next = if wider { self.row_bytes + self.size() } else { self.row_bytes - self.size() };
        Self { row_bytes: next.clamp(self.size(), MOST_ROW_BYTES), ..self }
    }

    /// As it lies; then as TMA and tensor cores swizzle; then element by element.
    pub(crate) fn next_swizzle(self) -> Self {
        let swizzled = match self.swizzled {
            None => Some(CHUNK_BYTES),
            Some(CHUNK_BYTES) => Some(self.size() as u32),
            Some(_) => None,
        };
        Self { swizzled, row_bytes: self.row_bytes.next_power_of_two().max(CHUNK_BYTES.into()), ..self }
    }

    /// It undoes itself.
    fn swizzle(self, address: u64) -> u64 {
        let piece = self.swizzled.filter(|&piece| self.row_bytes.is_power_of_two() && self.row_bytes >= piece.into());
        address
            ^ u64::from(piece.map_or(0, |piece| Swizzle::of_rows(self.row_bytes as u32, piece).flips(address as u32)))
    }
}

struct Memory {
    session: Arc<Session>,
    tile: Tile,
    time: u32,
    touched: Vec<(u64, u32)>,
}

impl Memory {
    fn area(&self) -> &Area {
        &self.session.recording.areas[self.tile.area]
    }
}

impl Picture for Memory {
    fn size(&self) -> [u32; 2] {
        let (bytes, row_bytes) = (self.area().size, self.tile.row_bytes);
        [bytes.div_ceil(row_bytes), (row_bytes.min(bytes) / self.tile.size()).max(1)]
            .map(|count| count.min(u32::MAX.into()) as u32)
    }

    fn label_width(&self) -> usize {
        match self.tile.ty {
            _ if self.tile.shows_banks => 2,
            PtxType::B32 | PtxType::B64 => 10,
            PtxType::E2M1x2 => 9,
            _ => 6,
        }
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        let value = self.value(at)?;
        let bank = bank_of(value.address()?);
        let label = match self.session.recording.bits(value) {
            _ if self.tile.shows_banks => bank.to_string(),
            bits => compact(value.packing, bits, self.label_width()),
        };
        let (is_shared, own) =
            (self.area().kind == AreaKind::Shared, at[0].wrapping_mul(self.size()[1]).wrapping_add(at[1]));
        Some(Cell {
            label,
            group: if self.tile.shows_banks { bank } else { own },
            hue: if is_shared { bank / 4 } else { 7 },
        })
    }

    fn describe(&self, at: [u32; 2]) -> String {
        let link = self.value(at).map(|value| self.session.link(Source { part: Part::Operand, value }));
        link.map_or_else(String::new, |link| {
            let origin = link.origin.as_ref().map(|origin| format!(" ← {origin}")).unwrap_or_default();
            format!("{}{origin}; {}", link.subject(), link.maker)
        })
    }

    fn axes(&self) -> [&'static str; 2] {
        [if self.area().kind == AreaKind::Tensor { "lane" } else { "row" }, "column"]
    }

    fn mark(&self, at: [u32; 2]) -> Mark {
        let Some((value, address)) = self.value(at).and_then(|value| Some((value, value.address()?))) else {
            return Mark::Idle;
        };
        match () {
            () if self
                .touched
                .iter()
                .any(|&(start, size)| address + self.tile.size() > start && address < start + u64::from(size)) =>
            {
                Mark::Touched
            }
            () if self.session.recording.bits(value).is_none() && !self.tile.shows_banks => Mark::Idle,
            () => Mark::Plain,
        }
    }

    fn value(&self, [row, column]: [u32; 2]) -> Option<Value> {
        let (area, tile) = (self.area(), self.tile);
        let address = tile.swizzle(area.start + u64::from(row) * tile.row_bytes + u64::from(column) * tile.size());
        area.holds(address).then(|| Value::in_memory(address, Packing::of(tile.ty), self.time))
    }
}

impl Session {
    /// The elements that an area is likeliest to hold: as this step takes them, or as the first buffer's are.
    fn element_type(&self, at: Position, address: u64) -> PtxType {
        let (recording, byte) = (&self.recording, Value::in_memory(address, Packing::of(PtxType::U8), self.time(at)));
        let of_buffer = |value: Value| recording.area_at(value.address()?)?.ty;
        let touches = recording.touched(at.step, at.lane).iter().any(|&(start, _)| start == address);
        let floats =
            recording.operands(at.step).iter().filter(|it| touches && it.space.is_none() && it.packing.is_float());
        let is_tensor = recording.area_at(address).is_some_and(|area| area.kind == AreaKind::Tensor);
        let found =
            recording.way(byte).find_map(of_buffer).or(floats.map(|it| it.packing.ty).find(|ty| TYPES.contains(ty)));
        found.or(recording.areas.iter().find_map(|area| area.ty).filter(|_| !is_tensor)).unwrap_or(PtxType::F32)
    }

    fn tile_of(&self, place: usize, at: Position, address: u64) -> Tile {
        let (area, ty) = (&self.recording.areas[place], self.element_type(at, address));
        let row_bytes = match (area.kind, area.columns) {
            (AreaKind::Tensor, _) => 4 * u64::from(COLUMNS),
            (_, Some(columns)) => (columns as u64).saturating_mul(ty.size_bytes() as u64).min(MOST_ROW_BYTES),
            _ => LINE_BYTES.into(),
        };
        Tile { area: place, ty, row_bytes, swizzled: None, shows_banks: false }
    }

    fn areas_of(&self, kind: AreaKind) -> impl Iterator<Item = usize> + Clone {
        let areas = &self.recording.areas;
        (0..areas.len()).filter(move |&at| {
            areas[at].kind == kind || (kind, areas[at].kind) == (AreaKind::Global, AreaKind::Constant)
        })
    }

    pub(crate) fn next_tile(&self, kind: AreaKind, tile: Tile, at: Position) -> Tile {
        let next = self.areas_of(kind).find(|&area| area > tile.area).or(self.areas_of(kind).next());
        next.map_or(tile, |area| self.tile_of(area, at, self.recording.areas[area].start))
    }

    /// The tile to show of a kind of memory, with the cell at `sought` or else the one that the step touches.
    pub(crate) fn follow(
        &self,
        kind: AreaKind,
        shown: Option<Tile>,
        at: Position,
        sought: Option<u64>,
    ) -> Option<(Tile, Option<[u32; 2]>)> {
        let (areas, touched) = (&self.recording.areas, self.recording.touched(at.step, at.lane));
        let with_area = |address: u64| Some((self.areas_of(kind).find(|&area| areas[area].holds(address))?, address));
        let Some((area, address)) = sought.into_iter().chain(touched.into_iter().map(|it| it.0)).find_map(with_area)
        else {
            let first = || self.areas_of(kind).next().map(|area| self.tile_of(area, at, areas[area].start));
            return shown.or_else(first).map(|tile| (tile, None));
        };
        let tile = shown.filter(|tile| tile.area == area).unwrap_or_else(|| self.tile_of(area, at, address));
        let offset = tile.swizzle(address).saturating_sub(areas[area].start);
        Some((tile, Some([offset / tile.row_bytes, offset % tile.row_bytes / tile.size()].map(|it| it as u32))))
    }

    pub(crate) fn memory(self: &Arc<Self>, tile: Tile, at: Position) -> Page {
        let (area, touched) = (&self.recording.areas[tile.area], self.recording.touched(at.step, at.lane));
        let how = match tile.swizzled {
            Some(piece) if tile.row_bytes.is_power_of_two() => format!(", a swizzle of {piece}-byte pieces undone"),
            _ if area.kind == AreaKind::Global && self.recording.has_company() => {
                ", perhaps with other blocks' later work".to_owned()
            }
            _ if area.kind == AreaKind::Global => ", without other blocks' work".to_owned(),
            _ => String::new(),
        };
        let what = if tile.shows_banks { "the banks of " } else { "" };
        let title = format!(
            "{what}{} as {}, in rows of {} bytes{how}",
            area.offset_name(area.start),
            tile.ty.name(),
            tile.row_bytes
        );
        Page::of(Grid::new(title, Memory { session: Arc::clone(self), tile, time: self.time(at), touched }))
    }
}
