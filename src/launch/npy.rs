//! Buffers as NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use npyz::{DType, NpyHeader, Order, WriterBuilder};

use super::buffer::{convert, element, show};
use super::{Buffer, MAX_BUFFER_BYTES};
use crate::files;
use crate::text::quoted;
use crate::types::PtxType;

const MAX_HEADER_BYTES: u64 = 4096;

/// NumPy's name for the type in which a file holds elements of `ty`.
fn descriptor(ty: PtxType) -> String {
    let kind = match ty {
        PtxType::F16 | PtxType::F32 | PtxType::F64 => 'f',
        _ if ty.is_signed() => 'i',
        _ => 'u',
    };
    format!("{}{kind}{}", if ty.size_bytes() == 1 { '|' } else { '<' }, ty.size_bytes())
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// Refuses headers on which the parser would overflow, recurse deeply or allocate without bound.
fn check_header(start: &[u8]) -> io::Result<()> {
    let (length, rest) = match start.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ if start.starts_with(b"PK") => {
            return Err(invalid(
                "it is an archive, as numpy.savez and torch.save write; use numpy.save for each array",
            ));
        }
        _ => return Err(invalid("it is not a .npy file; write it with numpy.save")),
    };
    let text = rest.get(..length as usize).ok_or_else(|| invalid("its header is cut short, or too long"))?;
    let text = String::from_utf8_lossy(text);
    if text.contains("[(") {
        return Err(invalid("its elements are structures; save `array.view(numpy.uint8)` for a buffer of u8"));
    }
    let shape = text.split_once('(').and_then(|(_, rest)| rest.split_once(')')).map(|(shape, _)| shape);
    let product = shape.and_then(|shape| {
        let mut extents = shape.split(',').map(str::trim).filter(|extent| !extent.is_empty());
        extents.try_fold(1u64, |product, extent| product.checked_mul(extent.parse::<u64>().ok()?.max(1)))
    });
    if product.is_none() || text.matches(['(', '[', '{']).count() != 2 {
        return Err(invalid("its header does not describe a plain array"));
    }
    Ok(())
}

/// A file whose header has been read.
pub(super) struct Array {
    file: File,
    /// NumPy's name for its type, such as `<f4`.
    descriptor: String,
    shape: Vec<u64>,
    order: Order,
}

impl Array {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would block.
        if !fs::metadata(path)?.is_file() {
            return Err(invalid("it is not a regular file"));
        }
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        Read::by_ref(&mut file).take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        check_header(&start)?;
        // The parser refuses the types that ml_dtypes adds, so it is shown one that it knows in the type's place.
        let is_type = |it: &[u8]| matches!(it, [b'\'' | b'"', b'<' | b'>' | b'|' | b'=']);
        let first = start.windows(2).position(is_type).ok_or_else(|| invalid("its header cannot be read"))? + 1;
        let end = first + start[first..].iter().take_while(|&&byte| byte != start[first - 1]).count();
        let descriptor = String::from_utf8_lossy(&start[first..end]).into_owned();
        if !(3..=4).contains(&(end - first)) {
            return Err(unknown_type(&descriptor));
        }
        start[first..end].copy_from_slice(if end - first == 3 { b"|b1" } else { b"|V16" });
        let mut after_header = start.as_slice();
        let header = NpyHeader::from_reader(&mut after_header).map_err(|_| invalid("its header cannot be read"))?;
        file.seek(io::SeekFrom::Start((start.len() - after_header.len()) as u64))?;
        Ok(Self { file, descriptor, shape: header.shape().to_vec(), order: header.order() })
    }

    /// A complex number is two elements.
    fn parts(&self) -> u64 {
        if self.descriptor.contains('c') { 2 } else { 1 }
    }

    pub(super) fn len(&self) -> u64 {
        self.shape.iter().product::<u64>().saturating_mul(self.parts())
    }

    /// The elements in a row, if it has rows.
    pub(super) fn columns(&self) -> Option<usize> {
        let [_, .., last] = self.shape[..] else { return None };
        last.saturating_mul(self.parts()).try_into().ok()
    }

    /// The type as which its elements are read for a buffer of `wanted`.
    fn element_type(&self, wanted: PtxType) -> io::Result<PtxType> {
        use PtxType::*;
        Ok(match (self.descriptor.get(1..).unwrap_or_default(), wanted) {
            // NumPy lacks these types, so their bits are saved as integers or, by ml_dtypes, without a type.
            ("u2" | "i2" | "V2", BF16) | ("u1" | "i1" | "V1", E4M3 | E5M2) => wanted,
            ("u2", F16) => {
                let fix = "save `array.view(numpy.float16)` if they are bits, or `array.astype(numpy.float16)`";
                return Err(invalid(format!("it holds uint16, which could be the bits of f16 or numbers; {fix}")));
            }
            ("V2", F16 | F32 | F64) => BF16,
            ("V1" | "V2", _) => {
                let fix = "give the buffer that type (bf16, e4m3, e5m2), or save `array.astype(numpy.float32)`";
                return Err(invalid(format!("it holds a type of ml_dtypes, and does not say which; {fix}")));
            }
            ("f1", _) => E5M2,
            ("f2" | "c4", _) => F16,
            ("f4" | "c8", _) => F32,
            ("f8" | "c16", _) => F64,
            ("b1" | "u1", _) => U8,
            ("u2", _) => U16,
            ("u4", _) => U32,
            ("u8", _) => U64,
            ("i1", _) => S8,
            ("i2", _) => S16,
            ("i4", _) => S32,
            ("i8", _) => S64,
            _ => return Err(unknown_type(&self.descriptor)),
        })
    }

    /// Its elements as little-endian `ty`, in C order.
    pub(super) fn read(mut self, ty: PtxType) -> io::Result<Vec<u8>> {
        let stored = self.element_type(ty)?;
        if self.len().saturating_mul(ty.size_bytes() as u64) > MAX_BUFFER_BYTES {
            return Err(invalid(format!("it is larger than the limit of {} GiB", MAX_BUFFER_BYTES >> 30)));
        }
        let size = self.len() * stored.size_bytes() as u64;
        if self.file.metadata()?.len() < self.file.stream_position()? + size {
            return Err(invalid(format!("it ends before its {} elements do", self.len())));
        }
        let mut bytes = vec![0; size as usize];
        self.file.read_exact(&mut bytes)?;
        if self.descriptor.starts_with('>') {
            bytes.chunks_exact_mut(stored.size_bytes()).for_each(<[u8]>::reverse);
        }
        if self.order == Order::Fortran {
            bytes = in_c_order(&bytes, &self.shape, stored.size_bytes() * self.parts() as usize);
        }
        if stored == ty {
            return Ok(bytes);
        }
        let mut converted = Vec::with_capacity(self.len() as usize * ty.size_bytes());
        for index in 0..self.len() as usize {
            let bits = element(stored, &bytes, index);
            let fitted = convert(stored, bits, ty).ok_or_else(|| {
                let (value, ty) = (show(stored, bits), ty.name());
                let fix =
                    format!("change the buffer's `type` to {}, or convert the array with `astype`", stored.name());
                invalid(format!("its element {index} is {value}, which {ty} cannot hold; {fix}"))
            })?;
            converted.extend(&fitted.to_le_bytes()[..ty.size_bytes()]);
        }
        Ok(converted)
    }
}

fn unknown_type(descriptor: &str) -> io::Error {
    invalid(format!("it holds {}, which no buffer can; convert the array with `astype`", quoted(descriptor)))
}

/// In Fortran order the first index changes fastest, and in C order the last.
fn in_c_order(bytes: &[u8], shape: &[u64], item_bytes: usize) -> Vec<u8> {
    let extents: Vec<usize> = shape.iter().rev().map(|&extent| extent as usize).filter(|&extent| extent > 1).collect();
    let place =
        |index| extents.iter().fold((index, 0), |(rest, at), extent| (rest / extent, at * extent + rest % extent)).1;
    (0..bytes.len() / item_bytes).flat_map(|index| &bytes[place(index) * item_bytes..][..item_bytes]).copied().collect()
}

impl Buffer {
    /// Reads an array of any shape, in C order. Elements of another type are converted, and floats rounded to the
    /// nearest. For `bf16` and the 8-bit floats, integers of the same width are their bits.
    ///
    /// # Errors
    /// If the file cannot be read, has a value that `ty` cannot hold, or is larger than [`MAX_BUFFER_BYTES`].
    pub fn load_npy(name: &str, ty: PtxType, path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self::from_bytes(name, ty, Array::open(path.as_ref())?.read(ty)?))
    }

    /// Writes it, whole or not at all, as an array of one dimension that [`Self::load_npy`] reads back.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let dtype = DType::Plain(descriptor(self.ty).parse().map_err(|_| invalid("NumPy has no such type"))?);
        let options = npyz::WriteOptions::<Raw>::new().dtype(dtype).shape(&[self.len() as u64]);
        files::write_with(path.as_ref(), |file| {
            let mut writer = options.writer(file).begin_nd()?;
            self.bytes.chunks_exact(self.ty.size_bytes()).try_for_each(|element| writer.push(&Raw(element)))?;
            writer.finish()
        })
    }
}

/// An element that already has the bytes that the file needs.
struct Raw<'a>(&'a [u8]);

impl npyz::Serialize for Raw<'_> {
    type TypeWriter = Self;

    fn writer(_: &DType) -> Result<Self, npyz::DTypeError> {
        Ok(Self(&[]))
    }
}

impl npyz::TypeWrite for Raw<'_> {
    type Value = Self;

    fn write_one<W: Write>(&self, mut writer: W, value: &Self) -> io::Result<()> {
        writer.write_all(value.0)
    }
}
