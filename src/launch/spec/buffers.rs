//! `[buffers.*]` and `[symbols.*]`.

use toml_edit::Value;

use super::{Place, Reader, Section, integer, number};
use crate::error::Diagnostic;
use crate::launch::argument::fits;
use crate::launch::buffer::{ELEMENT_TYPES, decode, encode};
use crate::launch::fit::{find_symbol, symbol_flaw};
use crate::launch::npy::Array;
use crate::launch::{Argument, Buffer, Expectation, Fill, MAX_BUFFER_BYTES, MAX_LAUNCH_BYTES};
use crate::semantics::ones;
use crate::text::{backslash_help, one_of, quoted};
use crate::types::PtxType;

/// A larger buffer takes too long to fill after each key.
const MOST_FILLED_BYTES: u64 = 64 << 20;

/// Where buffers that have no `address` count as lying, for arrays that name them: far from any number in use.
const NAMED_ADDRESSES: u64 = 0x7a5c << 48;

pub(super) const NAME_RULE: &str = "a buffer's name has only letters, digits, `_` and `-`";

/// `run --save` makes a file of each name.
pub(super) fn is_buffer_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl Reader<'_> {
    fn tolerance(&mut self, value: &Value) -> Option<f64> {
        let tolerance = number(value).filter(|number| number.is_finite() && *number >= 0.0);
        tolerance.or_else(|| self.fail(value.span(), "a tolerance is a finite number, zero or more"))
    }

    /// Programs count on the bytes of zeroed buffers in any launch that is small enough to have them all.
    pub(super) fn store(&mut self, buffers: &mut [Buffer]) {
        let mut unmade: Vec<_> = buffers.iter_mut().filter(|buffer| buffer.on_demand.is_some()).collect();
        let sizes = || unmade.iter().map(|buffer| buffer.size_bytes());
        let all_fit = sizes().sum::<u64>() <= self.bytes_left && sizes().all(|size| size <= MAX_BUFFER_BYTES);
        for buffer in &mut unmade {
            let (size, is_zeroed) = (buffer.size_bytes(), matches!(buffer.on_demand, Some((_, Fill::Number(0.0)))));
            if size <= self.bytes_left && (size <= MOST_FILLED_BYTES || (all_fit && is_zeroed)) {
                self.bytes_left -= size;
                buffer.store();
            }
        }
    }

    fn fill(&mut self, ty: PtxType, value: &Value) -> Option<Fill> {
        match (value.as_str().map(str::to_lowercase).as_deref(), number(value)) {
            (Some("random"), _) => Some(Fill::Random),
            (Some("index"), _) => Some(Fill::Index),
            (Some("unwritten"), _) => Some(Fill::Unwritten),
            (_, Some(number)) => {
                let bits = self.element(ty, value)?;
                // A float does not hold every 64-bit integer, and an unsigned type takes -1 as all ones.
                let exact =
                    [number, decode(ty, bits)].into_iter().find(|&it| (encode(ty, it) ^ bits) & ones(ty.bits()) == 0);
                exact.map(Fill::Number).or_else(|| self.fail(value.span(), "`fill` takes whole numbers up to 2^53"))
            }
            _ => self.fail(value.span(), "`fill` is \"random\", \"index\", \"unwritten\" or a number"),
        }
    }

    pub(super) fn element(&mut self, ty: PtxType, value: &Value) -> Option<u64> {
        let computed = value.as_str().filter(|_| integer(value).is_none()).and_then(|text| self.evaluate(text).ok());
        let computed = computed.map(|number| {
            if number.fract() == 0.0 && ty.is_integer() { Value::from(number as i64) } else { number.into() }
        });
        let (place, value) = (value.span(), computed.as_ref().unwrap_or(value));
        let bits = match ty.is_integer() {
            true => integer(value).filter(|&integer| fits(integer, ty.bits())).map(|it| it as u64 & ones(ty.bits())),
            false => number(value).map(|number| encode(ty, number)),
        };
        bits.or_else(|| self.fail(place, format!("this is no {}", ty.name())))
    }

    pub(super) fn element_type(&mut self, value: &Value) -> Option<PtxType> {
        let (name, names) = (value.as_str().unwrap_or_default().to_lowercase(), ELEMENT_TYPES.map(PtxType::name));
        ELEMENT_TYPES.into_iter().find(|ty| ty.name() == name).or_else(|| {
            let error = Diagnostic::error("this is no type that a buffer can have");
            self.report(value.span(), error.help(format!("use {}", one_of(names))))
        })
    }

    pub(super) fn buffer(&mut self, section: &Section, is_symbol: bool) -> Option<Buffer> {
        let variable = match is_symbol.then(|| find_symbol(self.module, section.name)).transpose() {
            Ok(variable) => variable,
            Err(problem) => return self.report(section.place.clone(), problem),
        };
        if !is_symbol && !is_buffer_name(section.name) {
            return self.fail(section.place.clone(), NAME_RULE);
        }
        self.check_keys(
            section,
            &["type", "data", "len", "fill", "expect", "rtol", "atol", "unwritten", "address", "pointers", "columns"],
        )
        .then_some(())?;
        self.has_named_pointer = false;
        let ty = self.required(section, "type").and_then(|value| self.element_type(value))?;
        let [rtol, atol] = ["rtol", "atol"].map(|key| self.optional(section, key, Self::tolerance));
        let [data, wanted] = ["data", "expect"].map(|key| self.optional(section, key, |it, value| it.data(ty, value)));
        let (fill, wanted) = (self.optional(section, "fill", |it, value| it.fill(ty, value))?, wanted?);
        let len = self.optional(section, "len", Self::count::<usize>)?;
        let whole =
            variable.map(|variable| variable.size_bytes() as usize / ty.size_bytes()).filter(|_| fill.is_some());
        let buffer = match (data?, len.or(whole)) {
            (Some(_), _) if fill.is_some() => {
                return self.fail(section.place_of("fill"), "`data` leaves nothing to `fill`");
            }
            (Some(bytes), len) if len.is_none_or(|len| len == bytes.len() / ty.size_bytes()) => {
                Buffer::from_bytes(section.name, ty, bytes)
            }
            (Some(_), _) => return self.fail(section.place_of("len"), "`len` is not the length of `data`"),
            (None, Some(len)) => {
                let mut buffer = Buffer::on_demand(section.name, ty, len, fill.unwrap_or(Fill::Number(0.0)));
                if let Some(flaw) = buffer.flaw() {
                    return self.fail(section.place_of("len"), format!("this is too much data: {flaw}"));
                } else if wanted.is_some() {
                    self.reserve(buffer.size_bytes(), section.place_of("len"))?;
                    buffer.store();
                }
                buffer
            }
            (None, None) => {
                let Some(variable) = variable else {
                    return self.fail(section.place.clone(), "a buffer needs `data`, or `len` for zeros");
                };
                self.reserve(variable.size_bytes(), section.place.clone())?;
                let mut has_address = false;
                let bytes = variable.first_value(&mut |_, _| {
                    has_address = true;
                    0
                });
                if has_address {
                    return self.fail(section.place.clone(), "this variable starts as an address, so it needs `data`");
                }
                Buffer::from_bytes(section.name, ty, bytes)
            }
        };
        if let Some(flaw) = variable.and_then(|variable| symbol_flaw(&buffer, variable)) {
            return self.report(section.place.clone(), flaw);
        }
        let address = self.optional(section, "address", |it, value| it.element(PtxType::U64, value))?;
        let holds_pointers = self.optional(section, "pointers", |it, value| {
            value.as_bool().or_else(|| it.fail(value.span(), "`pointers` is true or false"))
        })?;
        let unwritten = self.optional(section, "unwritten", Self::ranges)?.unwrap_or_default();
        let of_file = |key| Array::open(&self.folder.join(section.get(key)?.as_str()?)).ok()?.columns();
        let columns = of_file("data").or_else(|| of_file("expect"));
        let columns =
            self.optional(section, "columns", Self::count::<usize>)?.or(columns).filter(|&columns| columns > 0);
        let buffer = Buffer {
            columns,
            is_symbol,
            address,
            holds_pointers: holds_pointers.unwrap_or(self.has_named_pointer),
            unwritten,
            ..buffer
        };
        let buffer = match (wanted, rtol?, atol?) {
            (wanted, None, None) => Buffer { expectation: wanted.map(Expectation::Bits), ..buffer },
            (None, ..) => return self.fail(section.place.clone(), "a tolerance needs `expect`"),
            (Some(wanted), rtol, atol) => {
                self.reserve((wanted.len() / ty.size_bytes() * size_of::<f64>()) as u64, section.place_of("expect"))?;
                let values = Buffer::from_bytes("", ty, wanted).to_f64s();
                buffer.expect_f64s(values, rtol.unwrap_or(0.0), atol.unwrap_or(0.0))
            }
        };
        match buffer.flaw() {
            Some(flaw) => self.fail(section.place_of("expect"), format!("buffer {}: {flaw}", quoted(section.name))),
            None => Some(buffer),
        }
    }

    fn ranges(&mut self, value: &Value) -> Option<Vec<std::ops::Range<u64>>> {
        let (pairs, mut end) = (value.as_array().into_iter().flatten(), 0);
        let ranges: Option<Vec<_>> = pairs
            .map(|pair| match self.counts(pair)?[..] {
                [start, stop] if end <= start && start <= stop => {
                    end = stop;
                    Some(start..stop)
                }
                _ => None,
            })
            .collect();
        ranges
            .filter(|_| value.is_array())
            .or_else(|| self.fail(value.span(), "`unwritten` is ranges of bytes in their order, such as [[400, 1600]]"))
    }

    /// An element that names a buffer, as an argument would.
    fn pointer(&mut self, value: &Value) -> Option<u64> {
        let (name, offset) = match self.argument(value)? {
            Argument::Named(name) => (name, 0),
            Argument::Offset(name, offset) => (name, offset),
            _ => return self.fail(value.span(), "this is no u64 and no buffer"),
        };
        let Some(place) = self.names[..self.buffer_count].iter().position(|known| *known == name) else {
            return self.fail(value.span(), "an array can point only to buffers");
        };
        let address = *self.pointed_to.entry(name).or_insert(NAMED_ADDRESSES + ((place as u64) << 36));
        self.has_named_pointer = true;
        Some(address.wrapping_add_signed(offset))
    }

    fn reserve(&mut self, bytes: u64, place: Place) -> Option<()> {
        if bytes > self.bytes_left.min(MAX_BUFFER_BYTES) {
            let (one, all) = (MAX_BUFFER_BYTES >> 30, MAX_LAUNCH_BYTES >> 30);
            return self.fail(place, format!("this is too much data: the limit is {one} GiB, and {all} GiB in all"));
        }
        self.bytes_left -= bytes;
        Some(())
    }

    fn data(&mut self, ty: PtxType, value: &Value) -> Option<Vec<u8>> {
        match value {
            Value::String(file) => {
                let unreadable = |error| {
                    let name = file.value();
                    Diagnostic::error(format!("cannot read {}: {error}", quoted(name))).help(backslash_help(name))
                };
                let array = Array::open(&self.folder.join(file.value()));
                let array = array.map_or_else(|error| self.report(value.span(), unreadable(error)), Some)?;
                self.reserve(array.len().saturating_mul(ty.size_bytes() as u64), value.span())?;
                array.read(ty).map_or_else(|error| self.report(value.span(), unreadable(error)), Some)
            }
            Value::Array(array) => {
                let mut bytes = Vec::new();
                for value in array {
                    let is_pointer =
                        ty == PtxType::U64 && integer(value).is_none() && (value.is_str() || value.is_inline_table());
                    let bits = if is_pointer { self.pointer(value) } else { self.element(ty, value) };
                    bytes.extend(&bits?.to_le_bytes()[..ty.size_bytes()]);
                }
                Some(bytes)
            }
            _ => self.fail(value.span(), "expected the name of a .npy file, or an array of numbers"),
        }
    }
}
