//! The real values of one execution of an MMA, of a move of fragments, or of a copy.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::words::compact;
use super::{Position, Session};
use crate::isa::op;
use crate::semantics::Packing;
use crate::shapes::{Cell, Cursor, Grid, Mark, Page, Picture, spelt_sum};
use crate::sim::recording::{AreaKind, Matrix, Place, Product, Value, bank_of};
use crate::types::PtxType;

const LABEL_WIDTH: usize = 5;
const ORIGIN_WIDTH: usize = 7;
const NAMES: [&str; 4] = ["A", "B", "C", "D"];

/// What all of these pictures share.
#[derive(Clone)]
struct Painter {
    session: Arc<Session>,
    /// Whether a cell has the row and column of its buffer, and not its number.
    shows_origins: bool,
}

impl Painter {
    fn label_width(&self) -> usize {
        if self.shows_origins { ORIGIN_WIDTH } else { LABEL_WIDTH }
    }

    /// It has the colour of the lane or of the banks of `holder`.
    fn cell(&self, value: Value, holder: Value) -> Cell {
        let recording = &self.session.recording;
        let origin = || {
            let address = self.session.origin(value)?.address()?;
            let (row, column) = recording.area_at(address)?.indices(address)?;
            Some(row.map_or(column.to_string(), |row| format!("{row},{column}")))
        };
        let label = match self.shows_origins {
            true => origin().map_or("-".to_owned(), |text| text[text.len().saturating_sub(ORIGIN_WIDTH)..].to_owned()),
            false => compact(value.packing, recording.bits(value), LABEL_WIDTH),
        };
        match holder.place {
            Place::Register { lane, .. } => Cell { label, group: lane, hue: lane / 4 },
            Place::Memory(address) => Cell { label, group: address as u32 | 1 << 31, hue: bank_of(address) / 4 },
        }
    }

    fn caption(&self, holder: Value) -> Option<String> {
        let Place::Register { lane, slot, .. } = holder.place else { return None };
        self.session.recording.register_at(slot).map(|_| format!("T{lane} {}", self.session.name(holder)))
    }

    fn mark(&self, value: Value) -> Mark {
        if self.session.recording.bits(value).is_some() { Mark::Plain } else { Mark::Bad }
    }
}

struct Operand {
    painter: Painter,
    product: Product,
    /// Its place in `NAMES`.
    which: usize,
}

fn matrix(product: &Product, which: usize) -> Option<&Matrix> {
    [Some(&product.a), Some(&product.b), product.c.as_ref(), Some(&product.d)][which]
}

impl Operand {
    /// The row and the column of the whole matrix at which this piece starts.
    fn first(&self) -> [u32; 2] {
        let [row, column] = self.product.first;
        [[row, 0], [0, column], [row, column], [row, column]][self.which]
    }
}

impl Picture for Operand {
    fn size(&self) -> [u32; 2] {
        matrix(&self.product, self.which).map_or([1, 1], |matrix| matrix.size)
    }

    fn label_width(&self) -> usize {
        self.painter.label_width()
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        self.value(at).map(|value| self.painter.cell(value, value))
    }

    fn describe(&self, at: [u32; 2]) -> String {
        let (session, Product { a, b, c, is_plain, .. }) = (&self.painter.session, &self.product);
        let (Some(value), [row, column]) = (self.value(at), [0, 1].map(|axis| self.first()[axis] + at[axis])) else {
            return String::new();
        };
        let (name, number, way) =
            (format!("{}[{row}][{column}]", NAMES[self.which]), session.number(value), session.way(value));
        let short = |value: Value| compact(value.packing, session.recording.bits(value), LABEL_WIDTH);
        match self.which {
            0 => format!("{name} = {number}: {way} → row {row} of D"),
            1 => format!("{name} = {number}: {way} → column {column} of D"),
            3 if *is_plain => {
                let factors: Vec<_> = (0..a.size[1]).map(|k| [a.at([at[0], k]), b.at([k, at[1]])].map(short)).collect();
                format!("{name}, in {way}, is {}", spelt_sum(&factors, c.as_ref().map(|c| short(c.at(at))), &number))
            }
            _ => format!("{name} = {number}: {way}"),
        }
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        (self.first()[axis] + index).to_string()
    }

    fn axes(&self) -> [&'static str; 2] {
        [["m", "k"], ["k", "n"], ["m", "n"], ["m", "n"]][self.which]
    }

    fn mark(&self, at: [u32; 2]) -> Mark {
        self.value(at).map_or(Mark::Idle, |value| self.painter.mark(value))
    }

    fn caption(&self, at: [u32; 2]) -> Option<String> {
        self.painter.caption(self.value(at)?)
    }

    fn value(&self, at: [u32; 2]) -> Option<Value> {
        Some(matrix(&self.product, self.which)?.at(at))
    }
}

/// Elements by their lines in memory, each with the place that gives its colour. That is the later unless `goes_out`.
struct Moved {
    painter: Painter,
    lines: Vec<Vec<[Value; 2]>>,
    goes_out: bool,
}

impl Moved {
    fn pair(&self, [row, column]: [u32; 2]) -> Option<[Value; 2]> {
        self.lines.get(row as usize)?.get(column as usize).copied()
    }
}

impl Picture for Moved {
    fn size(&self) -> [u32; 2] {
        [self.lines.len(), self.lines.iter().map(Vec::len).max().unwrap_or(1)].map(|count| count as u32)
    }

    fn label_width(&self) -> usize {
        self.painter.label_width()
    }

    fn cell(&self, at: [u32; 2]) -> Option<Cell> {
        self.pair(at).map(|[value, holder]| self.painter.cell(value, holder))
    }

    fn describe(&self, at: [u32; 2]) -> String {
        let session = &self.painter.session;
        self.value(at).map_or_else(String::new, |value| format!("{}: {}", session.number(value), session.way(value)))
    }

    fn axes(&self) -> [&'static str; 2] {
        ["line of memory", "element"]
    }

    fn mark(&self, at: [u32; 2]) -> Mark {
        self.pair(at).map_or(Mark::Idle, |[value, _]| self.painter.mark(value))
    }

    fn caption(&self, at: [u32; 2]) -> Option<String> {
        self.painter.caption(self.pair(at)?[1])
    }

    fn value(&self, at: [u32; 2]) -> Option<Value> {
        Some(self.pair(at)?[usize::from(!self.goes_out)])
    }
}

impl Session {
    pub(crate) fn has_matrices(&self, step: u32) -> bool {
        let families = [
            op::MMA,
            op::WMMA_MMA,
            op::WGMMA_MMA_ASYNC,
            op::TCGEN05_MMA,
            op::LDMATRIX,
            op::STMATRIX,
            op::WMMA_LOAD_A,
            op::WMMA_LOAD_B,
            op::WMMA_LOAD_C,
            op::WMMA_STORE_D,
            op::TCGEN05_LD,
            op::TCGEN05_ST,
            op::CP_ASYNC,
            op::CP_ASYNC_BULK,
            op::CP_ASYNC_BULK_TENSOR,
        ];
        self.recording.step(step).active != 0
            && self.recording.opcode(step).is_some_and(|opcode| opcode.is_any(&families))
    }

    /// The elements of global memory that a copy moves, each with its place in shared memory once it is there.
    fn copied(&self, step: u32) -> Option<(Vec<Vec<[Value; 2]>>, bool)> {
        const PIECE: u64 = 4;
        let (recording, flight) = (&self.recording, self.recording.flight(step));
        let area_of = |address| recording.area_at(address).filter(|area| area.kind == AreaKind::Global);
        let (far, near): (Vec<_>, Vec<_>) =
            recording.touched(step, 0).into_iter().partition(|it| area_of(it.0).is_some());
        let far: Vec<_> = far.into_iter().filter(|it| area_of(it.0).is_some_and(|area| area.ty.is_some())).collect();
        let packing = Packing::of(area_of(far.first()?.0)?.ty.unwrap_or(PtxType::U8));
        let before = |value: Value| recording.way(value).nth(1);
        let landed = flight.and_then(|flight| flight.landed);
        let pieces = near.iter().flat_map(|&(start, size)| (start..start + u64::from(size)).step_by(PIECE as usize));
        let pieces = pieces.filter_map(|address| {
            Some((before(Value::in_memory(address, Packing::of(PtxType::U8), landed?))?.address()?, address))
        });
        let (places, done): (FxHashMap<_, _>, _) = (pieces.collect(), recording.step(step).done);
        let pair = |address: u64| {
            let value = Value::in_memory(address, packing, done);
            let arrived =
                || Some(Value::in_memory(places.get(&(address / PIECE * PIECE))? + address % PIECE, packing, landed?));
            [value, if flight.is_some() { arrived() } else { before(value) }.unwrap_or(value)]
        };
        let line = |&(start, size): &(u64, u32)| {
            (start..start + u64::from(size)).step_by(packing.bits() as usize / 8).map(pair).collect()
        };
        Some((far.iter().map(line).collect(), flight.is_none()))
    }

    /// The piece and the cell of D that are a value.
    pub(crate) fn cell_of(&self, step: u32, value: Value) -> Option<(usize, Cursor)> {
        let mut products = self.recording.products(step).into_iter().enumerate();
        products.find_map(|(piece, product)| Some((piece, Cursor { grid: 3, cell: product.d.cell_of(value)? })))
    }

    /// `piece` counts round those of an MMA that is computed in several.
    pub(crate) fn matrices(self: &Arc<Self>, at: Position, piece: usize, shows_origins: bool) -> Page {
        let (painter, products) =
            (Painter { session: Arc::clone(self), shows_origins }, self.recording.products(at.step));
        let contents = if shows_origins { ", by its indices in the buffer" } else { "" };
        if let Some(product) = products.get(piece % products.len().max(1)) {
            let grid = |which: usize| match matrix(product, which) {
                Some(Matrix { size: [rows, columns], .. }) => {
                    let picture = Operand { painter: painter.clone(), product: product.clone(), which };
                    let ty = picture.value([0, 0]).map_or("", |value| value.packing.ty.name());
                    let is_share =
                        which != 1 && self.recording.opcode(at.step).is_some_and(|it| it.is(op::WGMMA_MMA_ASYNC));
                    let share = if is_share { "this warp's " } else { "" };
                    Grid::new(format!("{}: {share}{rows} x {columns} of {ty}{contents}", NAMES[which]), picture)
                }
                None => Grid::missing(NAMES[which], "nothing is added"),
            };
            let mut notes = Vec::from_iter(
                (products.len() > 1)
                    .then(|| format!("Piece {} of {}; v shows the next.", piece % products.len() + 1, products.len())),
            );
            notes.extend(
                (!product.is_plain)
                    .then(|| "A and B are as stored, before any metadata, scale, mask or sign.".to_owned()),
            );
            notes.extend(
                self.recording
                    .opcode(at.step)
                    .filter(|it| it.is(op::WMMA_MMA))
                    .map(|_| "Which lane holds what is the simulator's choice; a GPU's differs.".to_owned()),
            );
            return Page { notes, grids: (0..NAMES.len()).map(grid).collect(), is_mma: true };
        }
        let stores = self.recording.operands(at.step).iter().all(|operand| !operand.is_result);
        let fragments = self.recording.fragment_move(at.step).map(|lines| ((lines, stores), "lane"));
        let found = fragments.or_else(|| Some((self.copied(at.step)?, "bank"))).filter(|_| self.has_matrices(at.step));
        Page::of(match found {
            Some(((lines, goes_out), colour)) => {
                Grid::new(format!("What it moves, coloured by {colour}{contents}"), Moved { painter, lines, goes_out })
            }
            None => {
                Grid::missing("No picture", "m goes to this warp's next MMA, fragment or copy, and M to the one before")
            }
        })
    }
}
