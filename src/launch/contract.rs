//! A launch for any sizes. A template's test launch and its host code are both made from one.

use super::formula::{Formula, size};
use super::{Argument, Launch, Link, TensorMap};
use crate::error::Diagnostic;
use crate::ir::PtxFunction;
use crate::text::{counted, quoted};
use crate::types::PtxType;

/// The size that the card gives.
pub(crate) const SMS: &str = "sms";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    /// It may be read too.
    Output,
    /// The launcher brings it.
    Scratch,
    /// The launcher brings it, filled with zeros.
    Cleared,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Array {
    pub(crate) name: String,
    pub(crate) ty: PtxType,
    pub(crate) role: Role,
    /// As it lies in memory, outermost first.
    pub(crate) shape: Vec<Formula>,
    /// An axis along which it may have gaps, and the size that counts the elements from one index to the next.
    pub(crate) pitch: Option<(usize, &'static str)>,
    /// Whether its user thinks of the last two axes the other way round.
    pub(crate) is_transposed: bool,
    /// What its address must be a multiple of, in bytes.
    pub(crate) alignment: u32,
}

impl Array {
    pub(crate) fn new(
        name: &str,
        ty: PtxType,
        role: Role,
        shape: impl IntoIterator<Item = impl Into<Formula>>,
    ) -> Self {
        let (name, shape) = (name.to_owned(), shape.into_iter().map(Into::into).collect());
        Self { name, ty, role, shape, pitch: None, is_transposed: false, alignment: ty.size_bytes() as u32 }
    }

    pub(crate) const fn is_users(&self) -> bool {
        matches!(self.role, Role::Input | Role::Output)
    }

    /// The elements from one index of an axis to the next.
    pub(crate) fn stride(&self, axis: usize) -> Formula {
        match self.pitch {
            Some((pitched, name)) if axis <= pitched => size(name) * Formula::product(&self.shape[axis + 1..=pitched]),
            _ => Formula::product(&self.shape[axis + 1..]),
        }
    }

    /// Its pitch, and the least that this can be.
    pub(crate) fn width(&self) -> Option<(&'static str, Formula)> {
        self.pitch.map(|(axis, name)| (name, Formula::product(&self.shape[axis + 1..])))
    }

    /// With its gaps.
    pub(crate) fn len(&self) -> Formula {
        self.shape[0].clone() * self.stride(0)
    }

    pub(crate) fn bytes(&self) -> Formula {
        self.len() * self.ty.size_bytes() as u32
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Map {
    /// All but its extents and its strides. It has a type.
    pub(crate) fixed: TensorMap,
    pub(crate) dims: Vec<Formula>,
    pub(crate) strides: Vec<Formula>,
}

/// What a parameter of the kernel gets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Value {
    Array(String),
    Map(String),
    Size(&'static str, PtxType),
    /// A number of the caller's, such as alpha.
    Factor(&'static str, PtxType),
    Bytes(Vec<u8>),
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub(crate) struct Contract {
    pub(crate) values: Vec<Value>,
    pub(crate) arrays: Vec<Array>,
    pub(crate) maps: Vec<Map>,
    /// Sizes that follow from those before.
    pub(crate) derived: Vec<(&'static str, Formula)>,
    /// The first of each must be a multiple of the second.
    pub(crate) multiples: Vec<[Formula; 2]>,
    /// Along x, and along y and z if it has those.
    pub(crate) grid: Vec<Formula>,
    /// That of the card which the kernel was made for.
    pub(crate) sms: u32,
}

impl Contract {
    pub(crate) fn array(&self, name: &str) -> Option<&Array> {
        self.arrays.iter().find(|array| array.name == name)
    }

    /// The sizes that the caller gives, without the pitches.
    pub(crate) fn sizes(&self) -> Vec<&'static str> {
        let passed = self.values.iter().filter_map(|it| if let Value::Size(name, _) = it { Some(*name) } else { None });
        let formulas = self.arrays.iter().flat_map(|it| &it.shape).chain(self.derived.iter().map(|it| &it.1));
        let (mut sizes, pitches) = (Vec::new(), self.pitches());
        for name in passed.chain(formulas.flat_map(Formula::sizes)) {
            let is_given = name != SMS && self.derived.iter().all(|it| it.0 != name);
            if is_given && !sizes.contains(&name) && pitches.iter().all(|it| it.0 != name) {
                sizes.push(name);
            }
        }
        sizes
    }

    /// Each with its least value.
    pub(crate) fn pitches(&self) -> Vec<(&'static str, Formula)> {
        let mut pitches: Vec<_> = self.arrays.iter().filter_map(Array::width).collect();
        pitches.dedup();
        pitches
    }

    /// A launch with these sizes and no others.
    pub(crate) fn of_launch(launch: &Launch, kernel: &PtxFunction) -> Result<Self, Diagnostic> {
        let number = |it: &u64| Formula::Number(*it as i64);
        let lacking = |what: String| Diagnostic::error(format!("a launcher cannot yet pass {what}"));
        let mut contract = Self { grid: launch.grid.map(Formula::from).into(), ..Self::default() };
        for buffer in &launch.buffers {
            if buffer.is_symbol || buffer.holds_pointers {
                return Err(lacking(format!("{}, which is a variable or holds pointers", quoted(&buffer.name))));
            }
            contract.arrays.push(Array::new(&buffer.name, buffer.ty, Role::Output, [number(&(buffer.len() as u64))]));
        }
        for map in &launch.tensor_maps {
            if map.offset != 0 || map.fills_nan {
                return Err(lacking(format!("{}, which has an offset or fills with NaN", quoted(&map.name))));
            }
            let fixed = TensorMap { ty: map.ty.or(contract.array(&map.buffer).map(|it| it.ty)), ..map.clone() };
            contract.maps.push(Map {
                fixed,
                dims: map.dims.iter().map(number).collect(),
                strides: map.strides.iter().map(number).collect(),
            });
        }
        let (wanted, given) = (kernel.signature.parameters.len(), launch.args.len());
        if wanted != given {
            return Err(Diagnostic::error(format!(
                "the kernel takes {}, and the launch gives {given}",
                counted(wanted, "argument")
            )));
        }
        for (parameter, argument) in kernel.signature.parameters.iter().zip(&launch.args) {
            let bound = launch.bind(parameter, argument)?;
            contract.values.push(match (argument, bound.linked(Err)) {
                (_, Ok(bytes)) => Value::Bytes(bytes),
                (Argument::Named(name), Err(Link::Buffer(..))) => Value::Array(name.clone()),
                (Argument::Named(name), Err(Link::TensorMap(_))) => Value::Map(name.clone()),
                _ => return Err(lacking("an address in a struct, with an offset, or of a tensor map".to_owned())),
            });
        }
        Ok(contract)
    }
}
