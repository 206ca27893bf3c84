//! The `[launch]`, `[buffers.*]` and `[tensor_maps.*]` tables of a spec.

use std::ops::Range;
use std::path::Path;

use toml_edit::{Document, Item, Key, TableLike, Value};

use super::buffer::{ELEMENT_TYPES, decode, encode};
use super::fit::{fits, unknown_name};
use super::npy::Array;
use super::{Argument, Buffer, Expectation, Fill, Launch, MAX_BUFFER_BYTES, MAX_LAUNCH_BYTES, TensorMap};
use crate::error::{Diagnostic, Span};
use crate::ir::PtxModule;
use crate::names::variable_name;
use crate::semantics::ones;
use crate::text::{backslash_help, did_you_mean, one_of, plain_key, quoted};
use crate::types::PtxType;

/// Reading stops after so many, since finding a line costs a pass over the text.
const MAX_ERRORS: usize = 50;

/// A larger buffer takes too long to fill after each key.
const MOST_FILLED_BYTES: u64 = 64 << 20;

type Place = Option<Range<usize>>;

/// The launch in a spec's text, or `None` if it has no `[launch]`, and warnings. Arrays are looked for in `folder`.
pub(crate) fn from_spec(
    text: &str,
    folder: &Path,
    module: &PtxModule,
) -> Result<(Option<Launch>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let mut reader = Reader { text, folder, module, found: Vec::new(), bytes_left: MAX_LAUNCH_BYTES };
    let launch = match Document::parse(text) {
        Ok(document) => reader.document(document.as_table()),
        Err(error) => reader.fail(error.span(), error.message().trim()),
    };
    reader.found.sort_by_key(|error| error.span);
    let (errors, warnings): (Vec<_>, _) = reader.found.into_iter().partition(Diagnostic::is_error);
    if errors.is_empty() { Ok((launch, warnings)) } else { Err(errors) }
}

/// The files that a spec's buffers name.
#[cfg(feature = "app")]
pub(crate) fn array_files(text: &str) -> Vec<String> {
    let Ok(document) = Document::parse(text) else { return Vec::new() };
    let buffers = entry(document.as_table(), "buffers").and_then(|(_, item)| item.as_table_like());
    let tables = buffers.into_iter().flat_map(TableLike::iter).filter_map(|(_, item)| item.as_table_like());
    let items = tables.flat_map(|table| ["data", "expect"].map(|key| entry(table, key))).flatten();
    items.filter_map(|(_, item)| Some(item.as_str()?.to_owned())).collect()
}

/// The entry whose key is `name`, in whatever letter case.
fn entry<'t>(table: &'t dyn TableLike, name: &str) -> Option<(&'t Key, &'t Item)> {
    table.get_key_value(table.iter().find(|(written, _)| plain_key(written) == name)?.0)
}

/// A table, and where its name stands.
struct Section<'a> {
    name: &'a str,
    place: Place,
    table: &'a dyn TableLike,
}

impl<'a> Section<'a> {
    fn get(&self, key: &str) -> Option<&'a Item> {
        entry(self.table, key).map(|(_, item)| item)
    }

    fn place_of(&self, key: &str) -> Place {
        self.get(key).and_then(Item::span).or(self.place.clone())
    }
}

/// Its methods record an error before they return `None`.
struct Reader<'a> {
    text: &'a str,
    folder: &'a Path,
    module: &'a PtxModule,
    found: Vec<Diagnostic>,
    bytes_left: u64,
}

impl Reader<'_> {
    fn report<T>(&mut self, place: Place, error: Diagnostic) -> Option<T> {
        if self.found.len() < MAX_ERRORS {
            self.found.push(error.at(place.map(|range| Span::of_range(self.text, range)).unwrap_or_default()));
        }
        None
    }

    fn fail<T>(&mut self, place: Place, message: impl Into<String>) -> Option<T> {
        self.report(place, Diagnostic::error(message))
    }

    fn section<'t>(&mut self, (key, item): (&'t Key, &'t Item)) -> Option<Section<'t>> {
        match item.as_table_like() {
            Some(table) => Some(Section { name: key.get(), place: key.span(), table }),
            None => self.fail(key.span(), format!("{} must be a table", quoted(key))),
        }
    }

    fn subsections<'t>(&mut self, root: &'t dyn TableLike, name: &str) -> Vec<Section<'t>> {
        let Some(Section { table, .. }) = entry(root, name).and_then(|it| self.section(it)) else { return Vec::new() };
        table.iter().filter_map(|(name, _)| self.section(table.get_key_value(name)?)).collect()
    }

    /// Whether the section has only these keys, and each once.
    fn check_keys(&mut self, section: &Section, known: &[&str]) -> bool {
        let (mut seen, mut is_right) = (Vec::new(), true);
        for (key, _) in section.table.iter().take(MAX_ERRORS) {
            let plain = plain_key(key);
            let error = if !known.contains(&&*plain) {
                let help = did_you_mean(key, known.iter().copied()).unwrap_or_else(|| format!("use {}", one_of(known)));
                Diagnostic::error(format!("{} has no key {}", quoted(section.name), quoted(key))).help(help)
            } else if seen.contains(&plain) {
                Diagnostic::error(format!("`{plain}` is given twice"))
            } else {
                seen.push(plain);
                continue;
            };
            self.report::<()>(section.table.key(key).and_then(Key::span), error);
            is_right = false;
        }
        is_right
    }

    fn required<'t>(&mut self, section: &Section<'t>, key: &str) -> Option<&'t Value> {
        match section.get(key) {
            Some(Item::Value(value)) => Some(value),
            Some(_) => self.fail(section.place_of(key), format!("`{key}` must be a value, not a table")),
            None => self.fail(section.place.clone(), format!("{} needs `{key}`", quoted(section.name))),
        }
    }

    /// Reads a key that may be left out.
    fn optional<T>(
        &mut self,
        section: &Section,
        key: &str,
        read: impl FnOnce(&mut Self, &Value) -> Option<T>,
    ) -> Option<Option<T>> {
        if section.get(key).is_none() {
            return Some(None);
        }
        let value = self.required(section, key)?;
        read(self, value).map(Some)
    }

    fn count<T: TryFrom<i64>>(&mut self, value: &Value) -> Option<T> {
        match value.as_integer() {
            Some(integer) => {
                T::try_from(integer).ok().or_else(|| self.fail(value.span(), format!("{integer} is out of range here")))
            }
            None => self.fail(value.span(), format!("expected a whole number, found {}", value.type_name())),
        }
    }

    /// An array of counts, or a single one.
    fn counts<T: TryFrom<i64>>(&mut self, value: &Value) -> Option<Vec<T>> {
        match value.as_array() {
            Some(array) => array.iter().map(|value| self.count(value)).collect(),
            None => Some(vec![self.count(value)?]),
        }
    }

    fn extents(&mut self, value: &Value) -> Option<[u32; 3]> {
        let counts = self.counts(value)?;
        if !(1..=3).contains(&counts.len()) {
            return self.fail(value.span(), "expected one to three extents, such as [4, 1, 1]");
        }
        Some(std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1)))
    }

    fn tolerance(&mut self, value: &Value) -> Option<f64> {
        let tolerance = number(value).filter(|number| number.is_finite() && *number >= 0.0);
        tolerance.or_else(|| self.fail(value.span(), "a tolerance is a finite number, zero or more"))
    }

    fn document(&mut self, root: &dyn TableLike) -> Option<Launch> {
        let (buffers, maps) = (self.subsections(root, "buffers"), self.subsections(root, "tensor_maps"));
        let Some(section) = entry(root, "launch") else {
            let first = buffers.first().or(maps.first())?;
            let warning =
                Diagnostic::warning(format!("{} is not used, since there is no [launch]", quoted(first.name)));
            return self.report(first.place.clone(), warning);
        };
        let (section, tables) = (self.section(section)?, || buffers.iter().chain(&maps));
        let launch = self.launch(&section, &tables().map(|section| section.name).collect::<Vec<_>>());
        let buffers: Vec<_> = buffers.iter().map(|section| self.buffer(section)).collect();
        let mut buffers: Vec<_> = buffers.into_iter().collect::<Option<_>>()?;
        self.store(&mut buffers);
        let tensor_maps = maps.iter().filter_map(|section| self.tensor_map(section, &buffers)).collect();
        let launch = Launch { buffers, tensor_maps, ..launch? };
        if self.found.is_empty() {
            tables().filter(|section| !launch.passes_on(section.name)).for_each(|section| self.warn_of_unused(section));
        }
        Some(launch)
    }

    /// Programs count on the bytes of zeroed buffers in any launch that is small enough to have them all.
    fn store(&mut self, buffers: &mut [Buffer]) {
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

    fn element(&mut self, ty: PtxType, value: &Value) -> Option<u64> {
        let bits = match ty.is_integer() {
            true => integer(value).filter(|&integer| fits(integer, ty.bits())).map(|it| it as u64 & ones(ty.bits())),
            false => number(value).map(|number| encode(ty, number)),
        };
        bits.or_else(|| self.fail(value.span(), format!("this is no {}", ty.name())))
    }

    fn warn_of_unused(&mut self, section: &Section) {
        let name = quoted(section.name);
        let help = match self.module.variables().any(|variable| variable_name(&variable.name) == section.name) {
            true => format!("a buffer does not fill the kernel's own variable {name}, which keeps its initial value"),
            false => "name it in `args`, or remove it".to_owned(),
        };
        let warning = Diagnostic::warning(format!("no argument leads to {name}, so the kernel cannot reach it"));
        self.report::<()>(section.place.clone(), warning.help(help));
    }

    fn launch(&mut self, section: &Section, names: &[&str]) -> Option<Launch> {
        self.check_keys(section, &["grid", "block", "cluster", "dynamic_shared", "args"]).then_some(())?;
        let [grid, block] = ["grid", "block"].map(|key| self.required(section, key).and_then(|it| self.extents(it)));
        let cluster = self.optional(section, "cluster", Self::extents);
        let dynamic_shared = self.optional(section, "dynamic_shared", Self::count);
        let args = self.optional(section, "args", |reader, value| match value.as_array() {
            Some(array) => array.iter().map(|value| reader.argument(value, names)).collect(),
            None => reader.fail(value.span(), "`args` is an array, with one value for each parameter"),
        });
        let (dynamic_shared, args) = (dynamic_shared?.unwrap_or(0), args?.unwrap_or_default());
        let launch = Launch { cluster: cluster?, dynamic_shared, args, ..Launch::new(grid?, block?) };
        match launch.shape_flaw(launch.cluster) {
            Some((key, message)) => self.fail(section.place_of(key), message),
            None => Some(launch),
        }
    }

    fn argument(&mut self, value: &Value, names: &[&str]) -> Option<Argument> {
        match (value, integer(value)) {
            (Value::String(name), _) if names.contains(&name.value().as_str()) => Some(name.value().as_str().into()),
            (_, Some(integer)) => Some(Argument::Integer(integer)),
            (Value::String(name), _) => self.report(value.span(), unknown_name(name.value(), names.iter().copied())),
            (Value::Float(float), _) => Some(Argument::Float(*float.value())),
            (Value::Boolean(flag), _) => Some(Argument::Integer((*flag.value()).into())),
            (Value::Array(_), _) => self.counts(value).map(Argument::Bytes),
            _ => self.fail(value.span(), "an argument is a name, a number or an array of bytes"),
        }
    }

    fn element_type(&mut self, value: &Value) -> Option<PtxType> {
        let (name, names) = (value.as_str().unwrap_or_default().to_lowercase(), ELEMENT_TYPES.map(PtxType::name));
        ELEMENT_TYPES.into_iter().find(|ty| ty.name() == name).or_else(|| {
            let error = Diagnostic::error("this is no type that a buffer can have");
            self.report(value.span(), error.help(format!("use {}", one_of(names))))
        })
    }

    fn buffer(&mut self, section: &Section) -> Option<Buffer> {
        // `run --save` makes a file of each name.
        if section.name.is_empty() || !section.name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return self.fail(section.place.clone(), "a buffer's name has only letters, digits, `_` and `-`");
        }
        self.check_keys(section, &["type", "data", "len", "fill", "expect", "rtol", "atol"]).then_some(())?;
        let ty = self.required(section, "type").and_then(|value| self.element_type(value))?;
        let [rtol, atol] = ["rtol", "atol"].map(|key| self.optional(section, key, Self::tolerance));
        let [data, wanted] = ["data", "expect"].map(|key| self.optional(section, key, |it, value| it.data(ty, value)));
        let (fill, wanted) = (self.optional(section, "fill", |it, value| it.fill(ty, value))?, wanted?);
        let buffer = match (data?, self.optional(section, "len", Self::count::<usize>)?) {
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
            (None, None) => return self.fail(section.place.clone(), "a buffer needs `data`, or `len` for zeros"),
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
                    bytes.extend(&self.element(ty, value)?.to_le_bytes()[..ty.size_bytes()]);
                }
                Some(bytes)
            }
            _ => self.fail(value.span(), "expected the name of a .npy file, or an array of numbers"),
        }
    }

    fn tensor_map(&mut self, section: &Section, buffers: &[Buffer]) -> Option<TensorMap> {
        self.check_keys(
            section,
            &[
                "buffer",
                "dims",
                "strides",
                "box",
                "swizzle",
                "element_strides",
                "lower_corner",
                "upper_corner",
                "outside",
            ],
        )
        .then_some(())?;
        let name = self.required(section, "buffer")?.as_str().unwrap_or_default();
        let Some(buffer) = buffers.iter().find(|buffer| buffer.name == name) else {
            let help = did_you_mean(name, buffers.iter().map(|buffer| buffer.name.as_str()));
            let error = Diagnostic::error(format!("there is no buffer {}", quoted(name))).help(help);
            return self.report(section.place_of("buffer"), error);
        };
        let dims = self.required(section, "dims").and_then(|value| self.counts(value));
        let box_dims = self.required(section, "box").and_then(|value| self.counts(value));
        let strides = self.optional(section, "strides", Self::counts)?.unwrap_or_default();
        let swizzle = self.optional(section, "swizzle", Self::count)?.unwrap_or(0);
        let element_strides = self.optional(section, "element_strides", Self::counts)?.unwrap_or_default();
        let [lower, upper] = ["lower_corner", "upper_corner"].map(|key| self.optional(section, key, Self::counts));
        let corners =
            Some([lower?, upper?]).filter(|it| *it != [None, None]).map(|it| it.map(Option::unwrap_or_default));
        let fills_nan = self
            .optional(section, "outside", |reader, value| match value.as_str().map(str::to_lowercase).as_deref() {
                Some(fill @ ("zero" | "nan")) => Some(fill == "nan"),
                _ => reader.fail(value.span(), "`outside` is \"zero\" or \"nan\""),
            })?
            .unwrap_or(false);
        let map = TensorMap {
            swizzle,
            element_strides,
            corners,
            fills_nan,
            ..TensorMap::new(section.name, name, &dims?, &strides, &box_dims?)
        };
        match map.flaw(buffer) {
            Some((key, message)) => self.fail(section.place_of(key), message),
            None => Some(map),
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|integer| integer as f64))
}

/// TOML's integers end at 2^63, so larger ones are written as strings.
fn integer(value: &Value) -> Option<i128> {
    let from_text = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    value.as_integer().map(i128::from).or_else(|| from_text(value.as_str()?).map(i128::from))
}
