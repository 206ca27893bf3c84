//! `output[c, r] = input[r, c]`, through shared memory so that both sides are read and written along their rows.

use super::catalogue::Generator;
use super::params::MAX_EXTENT;
use super::parts::MATRIX_EXTENTS;
use super::tuning::{Keep, Tune};
use super::{DType, Kernel, LaunchGuide, SharedLayout, TargetChoice};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::PtxGenError;
use crate::ir::{CmpOp, Register};
use crate::launch::contract::Role;
use crate::launch::formula::size;
use crate::layout::banks::BANK_BYTES;
use crate::tile::{FLOAT_TYPES, div_rem, tile_origin};

choices! {
    /// The way from the input to the output.
    TransposeRoute {
        /// Through a tile in shared memory, so that both sides are accessed along their rows.
        Shared = "shared",
        /// Through a register only, so that the stores go down a column.
        Direct = "direct",
    }
}

template! {
    /// A tiled transpose: the classic lesson in bank conflicts.
    TransposeTemplate {
        /// The kernel's name.
        name: String = "transpose".into(), Name;
        /// direct leaves out shared memory, and so wastes most of each sector that it stores.
        route: TransposeRoute = TransposeRoute::Shared, Choice(TransposeRoute::NAMES);
        /// How the tile lies in shared memory. With plain, a column falls into one bank.
        shared_layout: SharedLayout = SharedLayout::Padded, Choice(SharedLayout::NAMES);
        /// The type of the elements.
        dtype: DType = DType::F32, Choice(FLOAT_TYPES);
        /// The side of a block's square tile.
        tile: u32 = 32, Listed(&[32, 64]);
        /// Warps in a block. Each moves 32 neighbours at a time.
        warps: u32 = 8, Listed(&[1, 2, 4, 8, 16, 32]);
        /// Rows of the input in the test launch.
        rows: u32 = 256, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns of the input in the test launch.
        cols: u32 = 100, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Tune for TransposeTemplate {
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        keep(Self { route: TransposeRoute::Shared, tile: 64, warps: 4, ..self.clone() })
    }
}

impl Generator for TransposeTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { dtype, tile, shared_layout, .. } = *self;
        let is_direct = self.route == TransposeRoute::Direct;
        let place = if is_direct { "as it stores it".to_owned() } else { format!("in {shared_layout} shared memory") };
        let mut guide = LaunchGuide::new(
            &self.name,
            "output[c, r] = input[r, c]".into(),
            format!("Each block turns one {tile} x {tile} tile {place}."),
            self.warps * WARP_SIZE,
            size("rows").ceil_div(tile) * size("cols").ceil_div(tile),
        );
        guide.buffer(("input", Role::Input), dtype, ["rows", "cols"], ", row-major");
        guide.buffer(("output", Role::Output), dtype, ["cols", "rows"], ", row-major");
        guide.rows_and_cols().note_tuning(self, target);
        let (template, elements) = (self.clone(), (tile * self.pitch()) as usize);
        guide.build(
            target.sm(),
            |kernel| if is_direct { kernel } else { kernel.shared_mem("tile", dtype.stored(), elements) },
            move |b| template.body(b),
        )
    }
}

impl TransposeTemplate {
    /// The elements in one bank, or 1 if they are wider.
    fn per_bank(&self) -> u32 {
        BANK_BYTES.div_ceil(self.dtype.bytes())
    }

    /// The elements from one row of the tile to the next.
    fn pitch(&self) -> u32 {
        self.tile + if self.shared_layout == SharedLayout::Padded { self.per_bank() } else { 0 }
    }

    fn in_tile(&self, b: &mut BodyBuilder, tile: Pointer, row: Register, mut column: Register) -> Pointer {
        if self.shared_layout == SharedLayout::Swizzled {
            // 32 rows must reach 32 banks. Rows of 64 bytes get one bit of that from lying two to a line.
            let turn = b.and(row, WARP_SIZE - 1);
            let turn = if self.tile > WARP_SIZE && self.per_bank() > 1 { b.mul(turn, self.per_bank()) } else { turn };
            column = b.xor(column, turn);
        }
        let index = b.mul_add(row, self.pitch(), column);
        b.index(tile, index, self.dtype.bytes())
    }

    fn body(&self, b: &mut BodyBuilder) {
        b.phase("Arguments, and this block's tile");
        let (input, output) = (b.global_param("input"), b.global_param("output"));
        let (rows, cols) = (b.load_param_u32("rows"), b.load_param_u32("cols"));
        let [first_row, first_col] = tile_origin(b, cols, [self.tile; 2]);
        let thread = b.thread_id_x();
        let (place, bits) = (div_rem(b, thread, WARP_SIZE), self.dtype.stored().untyped());

        if self.route == TransposeRoute::Direct {
            b.phase("Copy rows of the input into columns of the output");
            self.for_each_element(
                b,
                place,
                input,
                [first_row, first_col],
                [rows, cols],
                |b, from, exists, line, along| {
                    let (row, column) = (b.add(first_row, line), b.add(first_col, along));
                    let (above, top) =
                        (b.ptx("mul.wide.u32", [column, rows]), b.index(output, row, self.dtype.bytes()));
                    let (to, value) = (b.index(top, above, self.dtype.bytes()), b.mov(bits, 0));
                    b.when(exists, |b| b.load_into(&[value], from));
                    b.when(exists, |b| b.store(to, value));
                },
            );
            return b.ret();
        }

        b.phase("Copy rows of the input into rows of the tile");
        let tile = b.address_of("tile");
        self.for_each_element(
            b,
            place,
            input,
            [first_row, first_col],
            [rows, cols],
            |b, global, exists, line, along| {
                let (value, shared) = (b.mov(bits, 0), self.in_tile(b, tile, line, along));
                b.when(exists, |b| b.load_into(&[value], global));
                b.store(shared, value);
            },
        );
        b.bar_sync(0);

        b.phase("Copy columns of the tile into rows of the output");
        self.for_each_element(
            b,
            place,
            output,
            [first_col, first_row],
            [cols, rows],
            |b, global, exists, line, along| {
                let shared = self.in_tile(b, tile, along, line);
                let value = b.load(bits, shared);
                b.when(exists, |b| b.store(global, value));
            },
        );
        b.ret();
    }

    /// Visits this thread's elements of a tile of `matrix`: each one's address, whether it lies within the matrix,
    /// and its row and column in the tile.
    fn for_each_element(
        &self,
        b: &mut BodyBuilder,
        (warp, lane): (Register, Register),
        matrix: Pointer,
        origin: [Register; 2],
        [height, width]: [Register; 2],
        copy: impl Fn(&mut BodyBuilder, Pointer, Register, Register, Register),
    ) {
        for first in (0..self.tile).step_by(WARP_SIZE as usize) {
            let along = if first == 0 { lane } else { b.add(lane, first) };
            let column = b.add(origin[1], along);
            let (column_exists, top) =
                (b.compare(CmpOp::Lt, column, width), b.index(matrix, column, self.dtype.bytes()));
            for step in (0..self.tile).step_by(self.warps as usize) {
                let line = if step == 0 { warp } else { b.add(warp, step) };
                let row = b.add(origin[0], line);
                let exists = b.ptx("setp.lt.and.u32", [row, height, column_exists]);
                let above = b.ptx("mul.wide.u32", [row, width]);
                let global = b.index(top, above, self.dtype.bytes());
                copy(b, global, exists, line, along);
            }
        }
    }
}
