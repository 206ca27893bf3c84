//! The values of a kernel's parameters, and their bytes.

use super::buffer::encode;
use super::{Element, Launch, TensorMap};
use crate::error::Diagnostic;
use crate::ir::Parameter;
use crate::text::{counted, did_you_mean, quoted};
use crate::types::PtxType;

/// The value of a kernel parameter.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// The address of the buffer with this name. Or a tensor map: its 128 bytes where the parameter is that large,
    /// and otherwise its address.
    Named(String),
    /// An integer, stored at the parameter's width. A parameter declared as a float gets the same number.
    Integer(i128),
    /// A float: `f32` in a 32-bit parameter and `f64` in a 64-bit one.
    Float(f64),
    /// The bytes of a struct.
    Bytes(Vec<u8>),
    /// The address so many bytes into the buffer with this name.
    Offset(String, i64),
    /// The bits of a number of this type. See [`Argument::typed`].
    Typed(PtxType, u64),
    /// A struct, laid out as C does. Its numbers must be [typed](Self::typed), and a tensor map is held by value.
    Struct(Vec<Argument>),
}

impl Argument {
    /// A number with the size and the alignment of its type, as a field of a struct needs.
    pub fn typed<T: Element>(value: T) -> Self {
        Self::Typed(T::TYPE, super::buffer::element(T::TYPE, bytemuck::bytes_of(&value), 0))
    }
}

macro_rules! arguments_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Argument {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

arguments_from! {
    Named: &str, String;
    Integer: i32, u32, i64, u64;
    Float: f32, f64;
    Bytes: Vec<u8>, &[u8];
}

/// What only the device knows. Buffers and maps go by their places in the launch.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Link {
    Buffer(usize, i64),
    TensorMap(usize),
    TensorMapAddress(usize),
}

/// An argument as its parameter takes it.
#[derive(Debug, Default)]
pub(crate) struct BoundArgument {
    bytes: Vec<u8>,
    /// Each with its offset.
    links: Vec<(usize, Link)>,
    alignment: usize,
}

impl BoundArgument {
    fn number(bits: u128, size: usize) -> Self {
        Self { bytes: bits.to_le_bytes()[..size].to_vec(), links: Vec::new(), alignment: size }
    }

    fn link(link: Link, size: usize, alignment: usize) -> Self {
        Self { bytes: vec![0; size], links: vec![(0, link)], alignment }
    }

    fn pad_to(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment.max(1)), 0);
    }

    /// Its bytes, with those that `resolve` gives for each link.
    pub(crate) fn linked<E>(&self, mut resolve: impl FnMut(Link) -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for &(at, link) in &self.links {
            let part = resolve(link)?;
            bytes[at..][..part.len()].copy_from_slice(&part);
        }
        Ok(bytes)
    }
}

impl Launch {
    pub(super) fn bind(&self, parameter: &Parameter, argument: &Argument) -> Result<BoundArgument, Diagnostic> {
        let (size, ty) = (parameter.size_bytes() as usize, parameter.ty());
        let alignment =
            if let Parameter::Variable(variable) = parameter { variable.alignment() as usize } else { size };
        let misfit = |what: &str| Err(Diagnostic::error(format!("{what} does not fit a parameter of {size} bytes")));
        let number = |bits: u128| Ok(BoundArgument::number(bits, size));
        let mut bound = match *argument {
            Argument::Integer(value) if ty.is_float() && size == ty.size_bytes() => {
                return number(encode(ty, value as f64).into());
            }
            Argument::Integer(value) if (1..=8).contains(&size) && fits(value, 8 * size as u32) => {
                return number(value as u128);
            }
            Argument::Integer(value) => return misfit(&value.to_string()),
            Argument::Float(value) if size == 4 => return number(encode(PtxType::F32, value).into()),
            Argument::Float(value) if size == 8 => return number(value.to_bits().into()),
            Argument::Float(_) => return misfit("a float"),
            _ => self.field(argument, alignment)?,
        };
        match (argument, &bound.links[..]) {
            (Argument::Named(_), &[(_, Link::TensorMap(index))]) if size == 8 => {
                bound = BoundArgument::link(Link::TensorMapAddress(index), 8, 8)
            }
            (Argument::Struct(_), _) if bound.bytes.len() < size => bound.pad_to(alignment),
            _ => {}
        }
        match argument {
            _ if bound.bytes.len() == size => Ok(bound),
            Argument::Named(name) | Argument::Offset(name, _) => misfit(&format!("the address of {}", quoted(name))),
            Argument::Struct(_) => misfit(&format!("a struct of {}", counted(bound.bytes.len(), "byte"))),
            Argument::Typed(ty, _) => misfit(&format!("a number of {}", ty.name())),
            _ => misfit(&format!("an array of {}", counted(bound.bytes.len(), "byte"))),
        }
    }

    /// A tensor map is aligned to 64 bytes or, since CUDA 13, to 128. The alignment of the `whole` parameter tells which.
    fn field(&self, argument: &Argument, whole: usize) -> Result<BoundArgument, Diagnostic> {
        let address =
            |name: &str, offset| Some(BoundArgument::link(Link::Buffer(self.buffer_index(name)?, offset), 8, 8));
        match argument {
            Argument::Named(name) => {
                let map = self.tensor_maps.iter().position(|map| map.name == *name);
                let map = map
                    .map(|index| BoundArgument::link(Link::TensorMap(index), TensorMap::BYTES, whole.clamp(64, 128)));
                address(name, 0).or(map).ok_or_else(|| unknown_name(name, self.names()))
            }
            Argument::Offset(name, offset) => address(name, *offset)
                .ok_or_else(|| unknown_buffer(name, self.buffers.iter().map(|it| it.name.as_str()))),
            Argument::Bytes(bytes) => Ok(BoundArgument { bytes: bytes.clone(), links: Vec::new(), alignment: 1 }),
            Argument::Typed(ty, bits) => Ok(BoundArgument::number((*bits).into(), ty.size_bytes())),
            Argument::Integer(_) | Argument::Float(_) => Err(untyped_field()),
            Argument::Struct(fields) => {
                let mut all = BoundArgument::default();
                for field in fields {
                    let BoundArgument { bytes, links, alignment } = self.field(field, whole)?;
                    all.pad_to(alignment);
                    all.links.extend(links.into_iter().map(|(at, link)| (all.bytes.len() + at, link)));
                    all.bytes.extend(bytes);
                    all.alignment = all.alignment.max(alignment);
                }
                all.pad_to(all.alignment);
                Ok(all)
            }
        }
    }
}

impl Argument {
    pub(super) fn names(&self, wanted: &str) -> bool {
        match self {
            Self::Named(name) | Self::Offset(name, _) => name == wanted,
            Self::Struct(fields) => fields.iter().any(|field| field.names(wanted)),
            _ => false,
        }
    }

    /// A struct of these bytes, in which each of the `known` fields takes the place of a range. They are in order.
    pub(crate) fn with_fields(bytes: &[u8], known: Vec<(std::ops::Range<usize>, Self)>) -> Self {
        let (mut fields, mut done) = (Vec::new(), 0);
        let between = |mut part: &[u8], fields: &mut Vec<Self>, mut at: usize| {
            while !part.is_empty() {
                let size =
                    [4, 2, 1].into_iter().find(|&size| at.is_multiple_of(size) && size <= part.len()).unwrap_or(1);
                let ty = [PtxType::U8, PtxType::U16, PtxType::U32][size / 2];
                // A struct that ends on an odd byte must not be padded.
                match bytes.len().is_multiple_of(size) {
                    true => fields.push(Self::Typed(ty, super::buffer::element(ty, part, 0))),
                    false => fields.push(Self::Bytes(part[..size].to_vec())),
                }
                (part, at) = (&part[size..], at + size);
            }
        };
        for (range, field) in known {
            between(&bytes[done..range.start], &mut fields, done);
            fields.push(field);
            done = range.end;
        }
        between(&bytes[done..], &mut fields, done);
        Self::Struct(fields)
    }
}

/// Whether so many bits can hold `value`, signed or not.
pub(super) fn fits(value: i128, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&value)
}

pub(super) fn untyped_field() -> Diagnostic {
    Diagnostic::error("a number in a struct needs its type")
        .help("write it as `{ u32 = 9 }` or `{ f32 = 0.5 }`".to_owned())
}

pub(super) fn unknown_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    Diagnostic::error(format!("there is no buffer or tensor map {}", quoted(name))).help(did_you_mean(name, known))
}

pub(super) fn unknown_buffer<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    Diagnostic::error(format!("there is no buffer {}", quoted(name))).help(did_you_mean(name, known))
}
