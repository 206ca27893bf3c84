//! Buffers as NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use npyz::{DType, NpyHeader, Order, WriterBuilder};

use super::{Buffer, MAX_BUFFER_BYTES};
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
        _ => return Err(invalid("it is not a .npy file")),
    };
    let text = rest.get(..length as usize).ok_or_else(|| invalid("its header is cut short, or too long"))?;
    let text = String::from_utf8_lossy(text);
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

impl Buffer {
    /// Reads a little-endian, C-ordered array of any shape. `bf16` is stored as `uint16` and 8-bit floats as `uint8`.
    ///
    /// # Errors
    /// If the file cannot be read, holds another type, or is larger than [`MAX_BUFFER_BYTES`].
    pub fn load_npy(name: &str, ty: PtxType, path: impl AsRef<Path>) -> io::Result<Self> {
        // Opening a pipe would block.
        if !fs::metadata(&path)?.is_file() {
            return Err(invalid("it is not a regular file"));
        }
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        Read::by_ref(&mut file).take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        check_header(&start)?;
        let mut after_header = start.as_slice();
        let header = NpyHeader::from_reader(&mut after_header).map_err(|_| invalid("its header cannot be read"))?;

        let (found, wanted) = (header.dtype().descr().replace('\'', ""), descriptor(ty));
        if found != wanted && (ty.size_bytes() > 1 || found.get(1..) != wanted.get(1..)) {
            return Err(invalid(format!("it holds `{found}`, but {} is stored as `{wanted}`", ty.name())));
        } else if header.order() == Order::Fortran && header.shape().iter().filter(|&&extent| extent > 1).count() > 1 {
            return Err(invalid("it is in Fortran order; save it with numpy.ascontiguousarray"));
        }
        let size = header.len().saturating_mul(ty.size_bytes() as u64);
        let data_start = (start.len() - after_header.len()) as u64;
        if size > MAX_BUFFER_BYTES {
            return Err(invalid(format!("it is larger than the limit of {} GiB", MAX_BUFFER_BYTES >> 30)));
        } else if file.metadata()?.len() < data_start + size {
            return Err(invalid(format!("it ends before its {} elements do", header.len())));
        }
        let mut bytes = vec![0; size as usize];
        file.seek(io::SeekFrom::Start(data_start))?;
        file.read_exact(&mut bytes)?;
        Ok(Self::from_bytes(name, ty, bytes))
    }

    /// Writes it as an array of one dimension, which [`Self::load_npy`] reads back.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let dtype = DType::Plain(descriptor(self.ty).parse().map_err(|_| invalid("NumPy has no such type"))?);
        let mut file = BufWriter::new(File::create(path)?);
        let options = npyz::WriteOptions::<Raw>::new().dtype(dtype).shape(&[self.len() as u64]);
        let mut writer = options.writer(&mut file).begin_nd()?;
        for element in self.bytes.chunks_exact(self.ty.size_bytes()) {
            writer.push(&Raw(element))?;
        }
        writer.finish()?;
        file.flush()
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
