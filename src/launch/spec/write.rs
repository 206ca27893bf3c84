//! A launch as a spec.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};
use toml_edit::{Key, Value};

use super::buffers::{NAME_RULE, is_buffer_name};
use crate::files;
use crate::launch::buffer::{decode, element};
use crate::launch::{Argument, Buffer, Expectation, Fill, Launch, TensorMap, show};
use crate::limits::MAX_SPEC_BYTES;
use crate::text::printable;
use crate::types::PtxType;

/// A longer array goes to a file.
const MOST_INLINE_ELEMENTS: usize = 16;
const LINE_WIDTH: usize = 100;

/// Writes the tables of launches, and their arrays into a folder. Equal arrays share a file.
pub(crate) struct SpecWriter {
    folder: PathBuf,
    arrays: FxHashSet<String>,
    /// Of the arrays so far.
    pub(crate) bytes: u64,
}

/// As TOML that gives the same bits, unless it is a NaN.
fn number(ty: PtxType, bits: u64) -> String {
    match ty.is_integer() {
        true if ty == PtxType::U64 && bits > i64::MAX as u64 => format!("\"{bits:#x}\""),
        true => show(ty, bits),
        false if decode(ty, bits).is_finite() && ty == PtxType::F32 => show(ty, bits),
        false => Value::from(decode(ty, bits)).to_string(),
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn text(text: &str) -> String {
    Value::from(text).to_string()
}

fn argument(value: &Argument) -> String {
    match value {
        Argument::Named(name) => text(name),
        Argument::Integer(integer) if *integer > i64::MAX.into() => format!("\"{integer:#x}\""),
        Argument::Integer(integer) => integer.to_string(),
        Argument::Float(float) => Value::from(*float).to_string(),
        Argument::Bytes(bytes) => list(bytes),
        Argument::Offset(name, offset) => format!("{{ buffer = {}, offset = {offset} }}", text(name)),
        Argument::Typed(ty, bits) => format!("{{ {} = {} }}", ty.name(), number(*ty, *bits)),
        Argument::Struct(fields) => {
            let is_alike =
                |a: &Argument, b: &Argument| matches!((a, b), (Argument::Typed(a, _), Argument::Typed(b, _)) if a == b);
            let run = |run: &[Argument]| match run {
                [Argument::Typed(ty, _), _, ..] => {
                    let numbers = run.iter().filter_map(|it| {
                        if let Argument::Typed(ty, bits) = it { Some(number(*ty, *bits)) } else { None }
                    });
                    format!("{{ {} = {} }}", ty.name(), list(numbers))
                }
                _ => argument(&run[0]),
            };
            format!("{{ fields = {} }}", list(fields.chunk_by(is_alike).map(run)))
        }
    }
}

fn tensor_map(map: &TensorMap) -> String {
    let [lower, upper] = [0, 1].map(|side| map.corners.as_ref().map(|corners| list(&corners[side])));
    table(
        &format!("tensor_maps.{}", Key::new(&map.name)),
        [
            ("buffer", Some(text(&map.buffer))),
            ("offset", (map.offset > 0).then(|| map.offset.to_string())),
            ("type", map.ty.map(|ty| text(ty.name()))),
            ("dims", Some(list(&map.dims))),
            ("strides", Some(list(&map.strides))),
            ("box", Some(list(&map.box_dims))),
            ("swizzle", Some(map.swizzle.to_string())),
            ("element_strides", map.element_strides.first().map(|_| list(&map.element_strides))),
            ("lower_corner", lower),
            ("upper_corner", upper),
            ("outside", map.fills_nan.then(|| text("nan"))),
        ],
    )
}

fn table<'a>(name: &str, entries: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let lines = entries.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    format!("\n[{name}]\n{}", lines.collect::<String>())
}

impl SpecWriter {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), arrays: FxHashSet::default(), bytes: 0 }
    }

    /// `labels` stand beside the first arguments, as comments.
    pub(crate) fn tables(&mut self, launch: &Launch, labels: &[String]) -> io::Result<String> {
        let mut args = list(launch.args.iter().map(argument));
        if args.len() > LINE_WIDTH || !labels.is_empty() {
            args = "[\n".to_owned();
            for (place, value) in launch.args.iter().enumerate() {
                let label = labels.get(place).map(|label| format!("  # {}", printable(label))).unwrap_or_default();
                let _ = writeln!(args, "    {},{label}", argument(value));
            }
            args += "]";
        }
        let mut all = table(
            "launch",
            [
                ("grid", Some(list(launch.grid))),
                ("block", Some(list(launch.block))),
                ("cluster", launch.cluster.map(list)),
                ("dynamic_shared", (launch.dynamic_shared > 0).then(|| launch.dynamic_shared.to_string())),
                ("l2", launch.is_l2_warm.then(|| "\"warm\"".to_owned())),
                ("args", Some(args)),
            ],
        );
        for buffer in &launch.buffers {
            all += &self.buffer(buffer)?;
        }
        all.extend(launch.tensor_maps.iter().map(tensor_map));
        match all.len() as u64 > MAX_SPEC_BYTES {
            true => Err(io::Error::other(format!("its spec would be over the limit of {} MiB", MAX_SPEC_BYTES >> 20))),
            false => Ok(all),
        }
    }

    fn buffer(&mut self, buffer: &Buffer) -> io::Result<String> {
        if !buffer.is_symbol && !is_buffer_name(&buffer.name) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, NAME_RULE));
        }
        let fill = match buffer.on_demand.map(|(_, fill)| fill) {
            _ if buffer.is_unwritten => Some(text("unwritten")),
            Some(Fill::Number(value)) if value.to_bits() == 0 => None,
            Some(Fill::Number(value)) => Some(number(buffer.ty, crate::launch::encode(buffer.ty, value))),
            Some(Fill::Index) => Some(text("index")),
            Some(_) => Some(text("random")),
            None => None,
        };
        let has_data = !buffer.is_unwritten && buffer.bytes.iter().any(|&byte| byte != 0);
        let (expect, tolerances) = match &buffer.expectation {
            Some(Expectation::Bits(bytes)) => (Some(self.array(&buffer.name, buffer.ty, bytes)?), None),
            Some(Expectation::Close { values, rtol, atol, .. }) => {
                // A spec holds what it expects in the buffer's own type, so that rounding is allowed for too.
                let rounded = Buffer::from_f64s("", buffer.ty, values);
                let errors =
                    rounded.to_f64s().into_iter().zip(values).map(|(near, exact)| (near - exact).abs() / near.abs());
                let rounding = errors.filter(|error| error.is_finite()).fold(0.0, f64::max);
                (Some(self.array(&buffer.name, buffer.ty, &rounded.bytes)?), Some([rtol + rounding, *atol]))
            }
            None => (None, None),
        };
        let [rtol, atol] = [0, 1].map(|which| tolerances.map(|both| Value::from(both[which]).to_string()));
        let unwritten =
            buffer.unwritten.first().map(|_| list(buffer.unwritten.iter().map(|it| list([it.start, it.end]))));
        Ok(table(
            &format!("{}.{}", if buffer.is_symbol { "symbols" } else { "buffers" }, Key::new(&buffer.name)),
            [
                ("type", Some(text(buffer.ty.name()))),
                ("len", (!has_data).then(|| buffer.len().to_string())),
                ("columns", buffer.columns.map(|columns| columns.to_string())),
                ("fill", fill),
                ("data", has_data.then(|| self.array(&buffer.name, buffer.ty, &buffer.bytes)).transpose()?),
                ("unwritten", unwritten),
                ("expect", expect),
                ("rtol", rtol),
                ("atol", atol),
                ("address", buffer.address.map(|address| format!("\"{address:#x}\""))),
                ("pointers", buffer.holds_pointers.then(|| "true".to_owned())),
            ],
        ))
    }

    fn array(&mut self, name: &str, ty: PtxType, bytes: &[u8]) -> io::Result<String> {
        let (count, at) = (bytes.len() / ty.size_bytes(), |index| element(ty, bytes, index));
        if count <= MOST_INLINE_ELEMENTS && (0..count).all(|index| !decode(ty, at(index)).is_nan()) {
            return Ok(list((0..count).map(|index| number(ty, at(index)))));
        }
        let digest = Sha256::new().chain_update(ty.name()).chain_update(bytes).finalize();
        let digest: String = digest[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        let file = format!("{}-{digest}.npy", files::plain_name(name));
        if !self.arrays.contains(&file) {
            Buffer::from_bytes(name, ty, bytes.to_vec()).save_npy(self.folder.join(&file))?;
            self.bytes += bytes.len() as u64;
            self.arrays.insert(file.clone());
        }
        Ok(text(&file))
    }
}

impl Launch {
    /// Writes a spec that runs this launch. Beside it go the PTX, under the same name, and the longer arrays. `entry`
    /// may be left out when the module has only one kernel.
    ///
    /// # Errors
    /// If a file cannot be written, or a buffer has a name that a spec cannot.
    pub fn save_spec(&self, path: impl AsRef<Path>, ptx: &str, entry: Option<&str>) -> io::Result<()> {
        let (path, kernel) = (path.as_ref(), path.as_ref().with_extension("ptx"));
        if kernel == path {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a spec's name cannot end in .ptx"));
        }
        let tables = SpecWriter::new(&path.with_file_name("")).tables(self, &[])?;
        let name = text(&kernel.file_name().unwrap_or_default().to_string_lossy());
        let entry = entry.map(|entry| format!("entry = {}\n", text(entry))).unwrap_or_default();
        files::write(&kernel, ptx.as_bytes())?;
        files::write(path, format!("ptx = {name}\n{entry}{tables}").as_bytes())
    }
}
