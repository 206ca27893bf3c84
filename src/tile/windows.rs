//! Images as a matrix with a row for each window, which makes a convolution a matrix product.

use super::{div_rem, divide};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};

/// How a square window moves over an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub(crate) side: u32,
    pub(crate) stride: u32,
    pub(crate) padding: u32,
}

impl Window {
    /// Of so many pixels a `side`, every `stride` pixels, over an image with a border of `padding` zeros. They are kept
    /// within 128, and the first two above 0.
    pub fn new(side: u32, stride: u32, padding: u32) -> Self {
        Self { side: side.clamp(1, 128), stride: stride.clamp(1, 128), padding: padding.min(128) }
    }

    /// The pixels that it covers.
    pub const fn taps(self) -> u32 {
        self.side * self.side
    }
}

/// The windows of NHWC images. A column is a tap of the window and, within that, a channel.
#[derive(Debug, Clone, Copy)]
pub struct Windows {
    window: Window,
    size: [Register; 2],
    positions: [Register; 2],
    pub(super) channels: Register,
}

/// Where a window lies: its image, and its first row and column, which may be negative.
pub(super) type Position = [Register; 3];

impl Windows {
    /// Of images with this height, width and number of channels.
    pub fn new(b: &mut BodyBuilder, window: Window, [height, width, channels]: [Register; 3]) -> Self {
        let positions = [height, width].map(|extent| {
            let room = b.add(extent, (2 * window.padding + window.stride).wrapping_sub(window.side));
            if window.stride == 1 { room } else { b.div(room, window.stride) }
        });
        Self { window, size: [height, width], positions, channels }
    }

    /// The windows of so many images.
    pub fn count(&self, b: &mut BodyBuilder, images: Register) -> Register {
        let of_one = b.mul(self.positions[0], self.positions[1]);
        b.mul(of_one, images)
    }

    /// The image, the top and the left of the window with this number.
    pub fn position(&self, b: &mut BodyBuilder, row: Register) -> [Register; 3] {
        let (line, across) = divide(b, row, self.positions[1]);
        let (image, down) = divide(b, line, self.positions[0]);
        let [top, left] =
            [down, across].map(|at| b.mul_add(at, self.window.stride, self.window.padding.wrapping_neg()));
        [image, top, left]
    }

    /// Where in the window a column lies, and its channel.
    pub(super) fn column(&self, b: &mut BodyBuilder, column: Register) -> ([Register; 2], Register) {
        let (tap, channel) = divide(b, column, self.channels);
        (self.in_window(b, tap), channel)
    }

    /// A tap's row and column in the window.
    pub(super) fn in_window(&self, b: &mut BodyBuilder, tap: Register) -> [Register; 2] {
        div_rem(b, tap, self.window.side).into()
    }

    /// An element's address, and whether it lies within its image.
    pub(super) fn element(
        &self,
        b: &mut BodyBuilder,
        (images, bytes): (Pointer, u32),
        [image, top, left]: Position,
        ([down, across], channel): ([Register; 2], Register),
    ) -> (Pointer, Register) {
        let (y, x) = (b.add(top, down), b.add(left, across));
        let has_row = b.compare(CmpOp::Lt, y, self.size[0]);
        let line = b.mul_add(image, self.size[0], y);
        let (pixel, channel) = (b.mul_add(line, self.size[1], x), b.convert(PtxType::U64, channel));
        let index = b.ptx("mad.wide.u32", [pixel, self.channels, channel]);
        (b.index(images, index, bytes), b.ptx("setp.lt.and.u32", [x, self.size[1], has_row]))
    }
}
