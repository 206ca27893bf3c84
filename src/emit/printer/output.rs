//! Putting words, numbers and users' text at the end of the output.

use std::io::Write;

use super::Printer;

/// Up to eight characters, the first in the lowest byte. Adding them is one store, where a string takes a call.
#[derive(Clone, Copy)]
pub(super) struct Short {
    bytes: u64,
    length: usize,
}

impl Short {
    pub(super) const fn new(text: &str) -> Self {
        let (mut bytes, mut rest) = (0, text.as_bytes());
        while let [start @ .., last] = rest {
            (bytes, rest) = (bytes << 8 | *last as u64, start);
        }
        Self { bytes, length: text.len() }
    }

    /// Five digits at most.
    #[inline(always)]
    pub(super) fn digits(mut value: u16) -> Self {
        let mut digits = Self::new("");
        loop {
            digits =
                Self { bytes: digits.bytes << 8 | u64::from(b'0' + (value % 10) as u8), length: digits.length + 1 };
            value /= 10;
            if value == 0 {
                return digits;
            }
        }
    }

    /// The two together must fit.
    #[inline(always)]
    pub(super) const fn then(self, rest: Self) -> Self {
        Self { bytes: self.bytes | rest.bytes << (8 * self.length), length: self.length + rest.length }
    }
}

impl Printer<'_> {
    pub(super) fn finish(self) -> String {
        String::from_utf8(self.out).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    #[inline(always)]
    pub(super) fn put(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    #[inline(always)]
    pub(super) fn put_short(&mut self, text: Short) -> &mut Self {
        let end = self.out.len() + text.length;
        self.out.extend_from_slice(&text.bytes.to_le_bytes());
        self.out.truncate(end);
        self
    }

    pub(super) fn show(&mut self, value: impl std::fmt::Display) -> &mut Self {
        // Writing to memory cannot fail.
        let _ = write!(self.out, "{value}");
        self
    }

    #[inline]
    pub(super) fn number(&mut self, value: impl itoa::Integer + TryInto<u16>) -> &mut Self {
        match value.try_into() {
            Ok(small) => self.put_short(Short::digits(small)),
            Err(_) => self.long_number(value),
        }
    }

    #[cold]
    fn long_number(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(value))
    }

    /// Users' text, which must not end the line or leave ASCII.
    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) { self.put(text) } else { self.escaped(text) }
    }

    #[cold]
    fn escaped(&mut self, text: &str) -> &mut Self {
        text.chars().fold(self, |printer, c| match c {
            ' '..='~' => printer.show(c),
            _ => printer.show(c.escape_default()),
        })
    }

    pub(super) fn string(&mut self, text: &str) -> &mut Self {
        self.put("\"").text(&text.replace('"', "'")).put("\"")
    }

    #[inline]
    pub(super) fn end_line(&mut self) -> &mut Self {
        self.lines_ended += 1;
        self.put("\n")
    }
}
