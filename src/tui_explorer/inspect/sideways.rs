//! How far a listing is scrolled to the right.

use std::cell::Cell;

use crate::tui_explorer::keymap::Motion;

const STEP: u16 = 8;

#[derive(Debug, Default)]
pub(crate) struct Sideways {
    pub(crate) columns: u16,
    /// What the longest line on the screen needs. Only drawing knows that.
    needed: Cell<u16>,
}

impl Sideways {
    /// It stops once no line goes on to the right.
    pub(crate) fn scroll(&mut self, motion: Motion) {
        match motion {
            Motion::Left => self.columns = self.columns.saturating_sub(STEP),
            Motion::Right if self.columns < self.needed.get() => self.columns = self.columns.saturating_add(STEP),
            _ => {}
        }
    }

    /// Returns whether it was scrolled.
    pub(crate) fn reset(&mut self) -> bool {
        std::mem::take(&mut self.columns) > 0
    }

    pub(crate) fn begin_frame(&self) {
        self.needed.set(0);
    }

    /// Notes a line that is drawn in `room` columns. Returns whether its end is out of sight.
    pub(crate) fn note(&self, width: usize, room: u16) -> bool {
        let needed = u16::try_from(width).unwrap_or(u16::MAX).saturating_sub(room);
        self.needed.set(self.needed.get().max(needed));
        needed > self.columns
    }
}
