//! Which rows of a tensor a TMA copy moves, in each of its modes.

use super::tensor_map::Tensor;

/// The coordinates of the first element of each row of the tile.
pub(super) type Rows = Vec<[i64; 5]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum BoxMode {
    Tile,
    /// `tile::gather4` and `tile::scatter4`, whose coordinates are a column and four rows.
    FourRows,
    Im2col,
}

impl Tensor {
    /// How many rows a copy has.
    pub(super) fn row_count(&self, mode: BoxMode) -> u64 {
        match mode {
            BoxMode::Tile => (1..5).map(|axis| u64::from(self.taken(axis))).product(),
            BoxMode::FourRows => 4,
            BoxMode::Im2col => self.box_dims[1].into(),
        }
    }

    fn taken(&self, axis: usize) -> u32 {
        self.box_dims[axis].div_ceil(self.steps[axis])
    }

    /// Those rows, or why the hardware refuses the copy.
    pub(super) fn rows(&self, mode: BoxMode, corner: [i64; 5], offsets: [i64; 3]) -> Result<Rows, &'static str> {
        let row = |mut rest: u32| {
            std::array::from_fn(|axis| {
                let count = if axis == 0 { 1 } else { self.taken(axis) };
                let index = rest % count;
                rest /= count;
                corner[axis] + i64::from(index * self.steps[axis])
            })
        };
        match (mode, self.corners) {
            (BoxMode::Tile, None) => Ok((0..self.row_count(mode) as u32).map(row).collect()),
            (BoxMode::FourRows, None) if self.box_dims[1] == 1 => {
                Ok(corner[1..].iter().map(|&row| [corner[0], row, 0, 0, 0]).collect())
            }
            (BoxMode::FourRows, None) => Err("a copy of four rows needs a tensor map whose box has one"),
            (BoxMode::Im2col, Some(corners)) => self.pixels(corner, offsets, corners),
            (BoxMode::Im2col, None) => Err("an im2col copy needs a tensor map with `lower_corner` and `upper_corner`"),
            (_, Some(_)) => Err("only an im2col copy may use a tensor map with corners"),
        }
    }

    /// The window moves along W, then H and D, and then to the next image. The offsets choose a pixel within it.
    fn pixels(
        &self,
        mut window: [i64; 5],
        offsets: [i64; 3],
        [lower, upper]: [[i64; 3]; 2],
    ) -> Result<Rows, &'static str> {
        let (image, positions) = (self.rank - 1, |axis: usize| lower[axis - 1]..self.dims[axis] + upper[axis - 1]);
        if (1..image).any(|axis| !positions(axis).contains(&window[axis])) {
            return Err("the window starts outside the corners of its tensor map");
        }
        let pixel = |_| {
            let pixel = std::array::from_fn(|axis| {
                window[axis] + if (1..image).contains(&axis) { offsets[axis - 1] } else { 0 }
            });
            let moved = (1..image)
                .find(|&axis| window[axis] + i64::from(self.steps[axis]) < positions(axis).end)
                .unwrap_or(image);
            (1..moved).for_each(|axis| window[axis] = positions(axis).start);
            window[moved] += if moved == image { 1 } else { i64::from(self.steps[moved]) };
            pixel
        };
        Ok((0..self.box_dims[1]).map(pixel).collect())
    }

    /// The parts of these rows that are inside the tensor: the address, the size and the place in the tile of each.
    pub(super) fn runs(self, rows: Rows) -> impl Iterator<Item = (u64, u32, usize)> {
        let (size, width) = (self.ty.size_bytes() as i64, i64::from(self.box_dims[0]));
        (0..).zip(rows).filter_map(move |(row, at): (i64, _)| {
            let (first, end) = (at[0].max(0), (at[0] + width).min(self.dims[0]));
            let is_inside = first < end && (1..5).all(|axis| (0..self.dims[axis]).contains(&at[axis]));
            let steps = self.strides.iter().zip(&at[1..]).map(|(stride, &index)| stride.wrapping_mul(index as u64));
            let address = steps.fold(self.address.wrapping_add((first * size) as u64), u64::wrapping_add);
            is_inside.then(|| (address, ((end - first) * size) as u32, ((row * width + first - at[0]) * size) as usize))
        })
    }
}
