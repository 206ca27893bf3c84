//! `printf`, with C's formats.

use super::Executor;
use super::place::Request;
use crate::isa::Access;
use crate::semantics::{ones, sign_extend};
use crate::sim::fault::Step;
use crate::types::MemorySpace;

/// The longest string, field and precision.
const MAX_TEXT_BYTES: usize = 1 << 14;

#[derive(Default)]
struct Specification {
    flags: String,
    width: usize,
    precision: Option<usize>,
}

impl Specification {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        [(is_negative, "-"), (self.has('+'), "+"), (self.has(' '), " ")].iter().find(|it| it.0).map_or("", |it| it.1)
    }

    fn pad(&self, prefix: &str, body: &str, takes_zeros: bool) -> String {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        match (self.has('-'), takes_zeros && self.has('0')) {
            (true, _) => format!("{prefix}{body}{}", " ".repeat(room)),
            (_, true) => format!("{prefix}{}{body}", "0".repeat(room)),
            _ => format!("{}{prefix}{body}", " ".repeat(room)),
        }
    }

    fn integer(&self, conversion: char, raw: u64, bits: u32) -> String {
        let (signed, unsigned) = (sign_extend(raw, bits), raw & ones(bits));
        let marked = |mark| if self.has('#') && unsigned != 0 { mark } else { "" };
        let (prefix, mut digits) = match conversion {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            'x' => (marked("0x"), format!("{unsigned:x}")),
            'X' => (marked("0X"), format!("{unsigned:X}")),
            'p' => ("0x", format!("{unsigned:x}")),
            _ => ("", unsigned.to_string()),
        };
        if let Some(precision) = self.precision {
            digits = format!("{:0>precision$}", digits.trim_start_matches('0'));
        }
        self.pad(prefix, &digits, self.precision.is_none())
    }

    fn float(&self, conversion: char, value: f64) -> String {
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |digits: usize| {
            let text = format!("{magnitude:.digits$e}");
            let (fraction, exponent) = text.split_once('e').unwrap_or_default();
            (fraction.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trim = |text: String| match text.contains('.') && !self.has('#') {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text,
        };
        let body = match conversion.to_ascii_lowercase() {
            _ if !value.is_finite() => magnitude.to_string().to_lowercase(),
            'f' => format!("{magnitude:.precision$}"),
            'e' => format!("{}e{:+03}", scientific(precision).0, scientific(precision).1),
            'g' => match scientific(precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                    trim(format!("{magnitude:.0$}", (precision.max(1) as i32 - 1 - exponent) as usize))
                }
                (fraction, exponent) => format!("{}e{exponent:+03}", trim(fraction)),
            },
            _ => {
                let (field, fraction) = ((magnitude.to_bits() >> 52) as i32, magnitude.to_bits() & ones(52));
                let exponent = if magnitude == 0.0 { 0 } else { field.max(1) - 1023 };
                format!("0x{}p{exponent:+}", trim(format!("{}.{fraction:013x}", field.min(1))))
            }
        };
        let body = if conversion.is_ascii_uppercase() { body.to_uppercase() } else { body };
        self.pad(self.sign(value.is_sign_negative()), &body, value.is_finite())
    }
}

impl Executor<'_> {
    fn value_at(&mut self, address: u64, size: u32, lane: usize) -> Step<u64> {
        let request =
            Request { space: MemorySpace::Generic, address, size, alignment: size, access: Access::Load, lane };
        let (place, mut bytes) = (self.locate(request)?, [0; 8]);
        self.read(place, &mut bytes[..size as usize]);
        Ok(u64::from_le_bytes(bytes))
    }

    pub(super) fn string_at(&mut self, address: u64, lane: usize) -> Step<String> {
        if address == 0 {
            return Ok("(null)".to_owned());
        }
        let mut bytes = Vec::new();
        while bytes.len() < MAX_TEXT_BYTES {
            match self.value_at(address.wrapping_add(bytes.len() as u64), 1, lane)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Gives the number of arguments that it took.
    pub(super) fn printf(&mut self, format: u64, mut cursor: u64, lane: usize) -> Step<u32> {
        let (format, mut text, mut taken) = (self.string_at(format, lane)?, String::new(), 0);
        let mut next = |this: &mut Self, size: u32| {
            let address = cursor.checked_next_multiple_of(size.into()).unwrap_or(0);
            (cursor, taken) = (address.wrapping_add(size.into()), taken + 1);
            this.value_at(address, size, lane)
        };
        let mut rest = format.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let end = after.find(|c: char| !"-+ #0123456789.*hlzjt".contains(c)).unwrap_or(after.len());
            let (middle, conversion) = (&after[..end], after[end..].chars().next());
            rest = &after[end + conversion.map_or(0, char::len_utf8)..];
            let sizes = middle.trim_start_matches(['-', '+', ' ', '#', '0']);
            let numbers = sizes.trim_end_matches(char::is_alphabetic);
            let mut number = |this: &mut Self, text: &str| match text {
                "*" => next(this, 4).map(|raw| sign_extend(raw, 32)),
                digits => Ok(digits.parse().unwrap_or(0)),
            };
            let (width, precision) = numbers.split_once('.').map_or((numbers, None), |(width, it)| (width, Some(it)));
            let (width, precision) = (number(self, width)?, precision.map(|it| number(self, it)).transpose()?);
            let specification = Specification {
                flags: format!("{}{}", &middle[..middle.len() - sizes.len()], if width < 0 { "-" } else { "" }),
                width: (width.unsigned_abs() as usize).min(MAX_TEXT_BYTES),
                precision: precision.and_then(|it| usize::try_from(it).ok()).map(|it| it.min(MAX_TEXT_BYTES)),
            };
            let bits: u32 = match &sizes[numbers.len()..] {
                _ if conversion == Some('p') => 64,
                "hh" => 8,
                "h" => 16,
                "" => 32,
                _ => 64,
            };
            text += &match conversion {
                Some('%') => "%".to_owned(),
                Some('c') => specification.pad("", &char::from(next(self, 4)? as u8).to_string(), false),
                Some('s') => {
                    let string = next(self, 8).and_then(|address| self.string_at(address, lane))?;
                    let end = string.floor_char_boundary(specification.precision.unwrap_or(usize::MAX));
                    specification.pad("", &string[..end], false)
                }
                Some(it) if "diuoxXp".contains(it) => specification.integer(it, next(self, bits.max(32) / 8)?, bits),
                Some(it) if "fFeEgGaA".contains(it) => specification.float(it, f64::from_bits(next(self, 8)?)),
                other => format!("%{middle}{}", other.map(String::from).unwrap_or_default()),
            };
        }
        self.tally.print(self.state.number, text + rest);
        Ok(taken)
    }
}
