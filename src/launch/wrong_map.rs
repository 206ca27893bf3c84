//! Where in a result the wrong values lie. Their pattern often names the mistake.

use std::fmt;
#[cfg(feature = "app")]
use std::ops::Range;

use super::{Argument, Buffer, Launch};
use crate::text::printable;

/// The rows and columns of its text.
const PRINTED: [usize; 2] = [16, 64];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// A sample did not write it.
    Unseen,
    Right,
    Wrong,
}

#[derive(Debug, Clone)]
pub(crate) struct WrongMap {
    pub(crate) buffer: String,
    pub(crate) columns: usize,
    /// Whether `columns` is a guess.
    pub(crate) is_assumed: bool,
    pub(super) verdicts: Vec<Verdict>,
}

/// A rectangle of elements.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Patch {
    pub(crate) compared: usize,
    pub(crate) wrong: usize,
    pub(crate) first_wrong: Option<usize>,
}

impl Patch {
    pub(crate) fn sign(self) -> char {
        match self.wrong {
            _ if self.compared == 0 => ' ',
            0 => '.',
            wrong if wrong < self.compared => 'x',
            _ => 'X',
        }
    }
}

impl WrongMap {
    pub(super) fn new(buffer: &Buffer, is_compared: impl Fn(usize) -> bool) -> Self {
        let verdicts = (0..buffer.len()).map(|at| if is_compared(at) { Verdict::Right } else { Verdict::Unseen });
        let (columns, is_assumed) = (buffer.columns.unwrap_or(1), buffer.columns.is_none());
        Self { buffer: buffer.name.clone(), columns, is_assumed, verdicts: verdicts.collect() }
    }

    /// A row is guessed to be as long as an integer argument that divides the buffer: if possible, the last of two whose
    /// product it is. Without any, the map is about square.
    pub(crate) fn shaped_by(self, launch: &Launch) -> Self {
        let len = self.verdicts.len();
        let integer = |argument: &Argument| match argument {
            &Argument::Integer(number) => usize::try_from(number).ok(),
            _ => None,
        };
        let integers: Vec<_> = launch.args.iter().rev().filter_map(integer).collect();
        let divisors = integers.iter().enumerate().filter(|&(_, &it)| (2..len).contains(&it) && len.is_multiple_of(it));
        let unlikeliness = |&(place, &columns): &(usize, &usize)| {
            let has_rows = integers.iter().enumerate().any(|(other, &rows)| other != place && rows == len / columns);
            (!has_rows, columns != len / columns)
        };
        let square = len.isqrt().next_power_of_two().max(32).min(len);
        let guess = divisors.min_by_key(unlikeliness).map_or(square, |(_, &columns)| columns);
        Self { columns: if self.is_assumed { guess } else { self.columns }, ..self }
    }

    pub(crate) fn size(&self, columns: usize) -> [usize; 2] {
        [self.verdicts.len().div_ceil(columns), columns]
    }

    /// The rows and columns of a patch, if no more than `room` of them may be needed.
    pub(crate) fn scale(&self, columns: usize, room: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.size(columns)[axis].div_ceil(room[axis].max(1)).next_power_of_two())
    }

    /// The rows and the columns that a patch covers.
    #[cfg(feature = "app")]
    pub(crate) fn spans(&self, columns: usize, scale: [usize; 2], at: [usize; 2]) -> [Range<usize>; 2] {
        [0, 1].map(|axis| at[axis] * scale[axis]..((at[axis] + 1) * scale[axis]).min(self.size(columns)[axis]))
    }

    /// Row by row.
    pub(crate) fn patches(&self, columns: usize, scale: [usize; 2]) -> Vec<Vec<Patch>> {
        let mut rows = Vec::new();
        for (band, verdicts) in self.verdicts.chunks(columns * scale[0]).enumerate() {
            let mut patches = vec![Patch::default(); columns.div_ceil(scale[1])];
            for (row, verdicts) in (band * scale[0]..).zip(verdicts.chunks(columns)) {
                for ((first, verdicts), patch) in
                    (row * columns..).step_by(scale[1]).zip(verdicts.chunks(scale[1])).zip(&mut patches)
                {
                    let wrong = verdicts.iter().filter(|&&it| it == Verdict::Wrong).count();
                    patch.compared += verdicts.iter().filter(|&&it| it != Verdict::Unseen).count();
                    if wrong > 0 && patch.wrong == 0 {
                        patch.first_wrong = verdicts.iter().position(|&it| it == Verdict::Wrong).map(|at| first + at);
                    }
                    patch.wrong += wrong;
                }
            }
            rows.push(patches);
        }
        rows
    }

    pub(crate) fn title(&self, columns: usize, [down, across]: [usize; 2]) -> String {
        let assumed = if self.is_assumed || columns != self.columns { "assumed to be " } else { "" };
        let ([rows, _], name) = (self.size(columns), printable(&self.buffer));
        match down * across {
            1 => format!("{name}, {assumed}{rows} x {columns}: X is wrong"),
            _ => format!("{name}, {assumed}{rows} x {columns}, in patches of {down} x {across}: X all wrong, x some"),
        }
    }
}

impl fmt::Display for WrongMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = self.scale(self.columns, PRINTED);
        writeln!(f, "  {}", self.title(self.columns, scale))?;
        for (row, patches) in (0..).step_by(scale[0]).zip(self.patches(self.columns, scale)) {
            writeln!(f, "  {row:>6} {}", patches.into_iter().map(Patch::sign).collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::PtxType;

    #[test]
    fn the_length_of_a_row_is_guessed_from_the_sizes_among_the_arguments() {
        for (len, sizes, columns) in
            [(4096 * 64, &[4096, 64, 512][..], 64), (128 * 128, &[128, 32], 128), (96, &[7], 32)]
        {
            let mut launch = Launch::new([1; 3], [1; 3]);
            launch.args = sizes.iter().map(|&size| Argument::Integer(size)).collect();
            let map = WrongMap::new(&Buffer::zeros("c", PtxType::F32, len), |_| true).shaped_by(&launch);
            assert_eq!((map.columns, map.is_assumed), (columns, true));
        }
    }
}
