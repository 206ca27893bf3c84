//! What a kernel's parameters seem to be: from its source or its symbol where those tell, and else from its code.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::pointers::{Pointers, Root, global_addresses, parameter_read};
use crate::ir::{Operand, Operation, Parameter, PtxFunction, PtxType, Register};
use crate::isa::{OperandKind, op};
use crate::launch::{ELEMENT_TYPES, TensorMap};
use crate::names::parameter_types;
use crate::spec::Program;
use crate::spec::triton::Descriptor;

/// The addresses of a longer kernel are not all followed.
const MOST_ACCESSES: usize = 2000;
/// How far a value is followed through moves, to find its type.
const MOST_MOVES: usize = 4;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Pointee {
    pub(super) ty: Option<PtxType>,
    pub(super) is_read: bool,
    /// Flags and counters start at zero.
    pub(super) is_atomic: bool,
    pub(super) holds_pointers: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Pointer(Pointee),
    Null,
    Integer(PtxType),
    Float(PtxType),
    /// With its shape, if that is known.
    TensorMap(Option<Descriptor>),
}

/// A parameter, or a field of one.
#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub(super) parameter: usize,
    /// `None` unless it is a field.
    pub(super) offset: Option<u32>,
    pub(super) name: String,
    pub(super) kind: Kind,
}

/// The element type that a type of C++ or of Triton names.
fn element_type(declared: &str) -> Option<PtxType> {
    use PtxType::*;
    let words: Vec<_> = declared.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let has = |names: &[&str]| {
        words.iter().any(|word| names.contains(&word.trim_end_matches(['1', '2', '3', '4'])) || names.contains(word))
    };
    let signed = |signed, unsigned| if has(&["unsigned"]) { unsigned } else { signed };
    let types: [(&[&str], _); 13] = [
        (&["__half", "half", "half_t", "f16"], F16),
        (&["__nv_bfloat16", "__nv_bfloat162", "bfloat16_t", "bf16"], BF16),
        (&["__nv_fp8_e4m3", "f8E4M3FN"], E4M3),
        (&["__nv_fp8_e5m2", "f8E5M2"], E5M2),
        (&["float", "f32"], F32),
        (&["double", "f64"], F64),
        (&["long", "int64_t", "i64"], signed(S64, U64)),
        (&["size_t", "uint64_t"], U64),
        (&["short", "int16_t", "i16"], signed(S16, U16)),
        (&["char", "int8_t", "i8"], signed(S8, U8)),
        (&["bool", "uchar", "uint8_t", "i1"], U8),
        (&["uint", "uint32_t", "unsigned"], U32),
        (&["int", "int32_t", "i32"], S32),
    ];
    let is_template = declared.contains('<') && !declared.starts_with("!tt.");
    types.into_iter().find(|(names, _)| has(names) && !is_template).map(|(_, ty)| ty)
}

/// The type as which each register is computed with, where moves and memory say only how many bits it has.
fn register_types(kernel: &PtxFunction) -> FxHashMap<Register, PtxType> {
    let (mut types, mut moves) = (FxHashMap::default(), Vec::new());
    for operation in kernel.operations() {
        let is_move = operation.opcode().is_any(&[op::MOV, op::SELP, op::SHFL, op::LD, op::ST]);
        let mut untyped = Vec::new();
        for (spec, operand) in operation.described().filter(|(spec, _)| spec.kind() == OperandKind::Value) {
            let ty = match spec.ty() {
                PtxType::F16x2 => PtxType::F16,
                PtxType::BF16x2 => PtxType::BF16,
                PtxType::TF32 => PtxType::F32,
                other => other,
            };
            for register in operand.elements().iter().filter_map(Operand::register).filter(|_| ty != PtxType::Pred) {
                match ELEMENT_TYPES.contains(&ty) && !(is_move && ty.is_integer()) {
                    true => _ = types.entry(register).or_insert(ty),
                    false => untyped
                        .extend(Some(register).filter(|_| is_move && !operation.opcode().is_any(&[op::LD, op::ST]))),
                }
            }
        }
        moves.push(untyped);
    }
    for registers in (0..MOST_MOVES).flat_map(|_| &moves) {
        if let Some(ty) = registers.iter().find_map(|register| types.get(register).copied()) {
            registers.iter().for_each(|&register| _ = types.entry(register).or_insert(ty));
        }
    }
    types
}

/// How the code uses the words of the parameters, by their places and offsets.
struct Uses {
    read: BTreeMap<(usize, u32), PtxType>,
    pointers: BTreeMap<(usize, u32), Pointee>,
    /// What a pointer's elements are taken for if nothing else tells.
    usual: PtxType,
}

impl Uses {
    fn new(kernel: &PtxFunction) -> Self {
        let (types, flow) = (register_types(kernel), Pointers::new(kernel));
        let (mut read, mut pointers) = (BTreeMap::new(), BTreeMap::<_, Pointee>::new());
        let parameters = |roots: &[Root]| -> Vec<(usize, u32)> {
            roots
                .iter()
                .filter_map(|root| if let Root::Parameter(place, at) = *root { Some((place, at)) } else { None })
                .collect()
        };
        for operation in kernel.operations() {
            let Some((place, start)) = parameter_read(kernel, operation) else { continue };
            let ty = operation.opcode().ty();
            for (offset, target) in (start..).step_by(ty.size_bytes().max(1)).zip(operation.operands()[0].elements()) {
                let used = target.register().and_then(|it| types.get(&it).copied()).filter(|it| it.bits() == ty.bits());
                read.insert((place, offset), used.filter(|_| !ty.is_float()).unwrap_or(ty));
            }
        }
        let converted = kernel.operations().filter(|it| it.opcode().is(op::CVTA)).filter_map(|it| it.operands().get(1));
        let converted: FxHashSet<_> = parameters(&flow.roots(converted)).into_iter().collect();
        let accesses =
            kernel.operations().flat_map(|operation| global_addresses(operation).map(move |it| (operation, it)));
        for (operation, (address, writes)) in accesses.take(MOST_ACCESSES) {
            let roots = flow.roots([address]);
            let tables = roots
                .iter()
                .filter_map(|root| if let Root::Unknown(load) = root { load.operands().get(1) } else { None });
            let (tables, mut bases) = (parameters(&flow.roots(tables)), parameters(&roots));
            let is_declared = |place: usize| matches!(&kernel.signature.parameters[place], Parameter::Variable(it) if it.pointee.is_some());
            // The others are offsets in bytes.
            if bases.iter().any(|base| converted.contains(base) || is_declared(base.0)) {
                bases.retain(|base| converted.contains(base) || is_declared(base.0));
            }
            let is_direct = !bases.is_empty();
            for base in if is_direct { bases } else { tables } {
                let (pointee, opcode) = (pointers.entry(base).or_default(), operation.opcode());
                if !is_direct && !pointee.holds_pointers {
                    *pointee = Pointee { holds_pointers: true, ..Pointee::default() };
                }
                if is_direct != pointee.holds_pointers {
                    pointee.ty = pointee.ty.or_else(|| moved_type(operation, &types));
                    pointee.is_read |= !writes;
                    pointee.is_atomic |= opcode.order().is_strong || opcode.is_any(&[op::ATOM, op::RED]);
                }
            }
        }
        converted
            .into_iter()
            .for_each(|base| _ = pointers.entry(base).or_insert(Pointee { is_read: true, ..Pointee::default() }));
        let multiplied =
            kernel.operations().filter(|it| it.opcode().shape().is_some()).flat_map(|it| it.opcode().types());
        let usual = multiplied.copied().filter(|ty| ELEMENT_TYPES.contains(ty)).min_by_key(|ty| ty.bits());
        Self { read, pointers, usual: usual.unwrap_or(PtxType::F32) }
    }
}

fn moved_type(access: &Operation, types: &FxHashMap<Register, PtxType>) -> Option<PtxType> {
    let own = access.opcode().types().first().copied().filter(|ty| ELEMENT_TYPES.contains(ty));
    let values =
        access.described().filter(|(spec, _)| spec.kind() == OperandKind::Value).flat_map(|(_, it)| it.elements());
    let used = values
        .filter_map(|value| types.get(&value.register()?).copied())
        .next()
        .filter(|_| access.opcode().is_any(&[op::LD, op::ST]));
    let bits = access.opcode().types().first().map_or(u32::MAX, |ty| ty.bits());
    let narrow = [PtxType::U8, PtxType::F16].into_iter().find(|ty| ty.bits() == bits);
    own.filter(|ty| !ty.is_integer() || !access.opcode().is_any(&[op::LD, op::ST]))
        .or(used.filter(|ty| ty.bits() <= bits))
        .or(narrow)
}

fn number(ty: PtxType) -> Kind {
    let integer = [PtxType::U8, PtxType::S16, PtxType::S32, PtxType::S64].into_iter().find(|it| it.bits() == ty.bits());
    if ELEMENT_TYPES.contains(&ty) && !ty.is_integer() {
        Kind::Float(ty)
    } else {
        Kind::Integer(integer.unwrap_or(PtxType::S32))
    }
}

/// The type and the name of each parameter, either of which is empty if it is unknown.
pub(super) fn declarations(program: &Program, kernel: &PtxFunction) -> Vec<(String, String)> {
    let parameters = &kernel.signature.parameters;
    let written = program.source_text().and_then(|text| text.parameters_of(&kernel.name, parameters.len()));
    let mut all = written.or(program.known.triton.as_ref().map(|it| it.arguments.clone())).unwrap_or_default();
    all.resize(parameters.len(), Default::default());
    let types = parameter_types(&kernel.name).filter(|types| types.len() == all.len());
    all.iter_mut().zip(types.into_iter().flatten()).for_each(|((written, _), resolved)| *written = resolved);
    for ((_, name), parameter) in all.iter_mut().zip(parameters) {
        if let Parameter::Variable(variable) = parameter
            && name.is_empty()
            && !variable.name.contains("_param_")
        {
            name.clone_from(&variable.name);
        }
    }
    all
}

pub(super) fn slots(program: &Program, kernel: &PtxFunction, declarations: &[(String, String)]) -> Vec<Slot> {
    let (uses, triton, mut slots) = (Uses::new(kernel), program.known.triton.as_ref(), Vec::<Slot>::new());
    let mut descriptors = triton.into_iter().flat_map(|it| it.tensordesc_meta.iter().flatten());
    let calls = kernel.operations().any(|operation| operation.opcode().is(op::CALL));
    for (place, (parameter, (declared, name))) in kernel.signature.parameters.iter().zip(declarations).enumerate() {
        let Parameter::Variable(variable) = parameter else { continue };
        let name = crate::files::plain_name(name.trim_start_matches(['_', '%', '$']));
        let name = if name.is_empty() || slots.iter().any(|it| it.name == name) { format!("arg{place}") } else { name };
        let pointer =
            |offset| uses.pointers.get(&(place, offset)).map(|&it| Pointee { ty: it.ty.or(Some(uses.usual)), ..it });
        let scratch = triton
            .filter(|it| !it.arguments.is_empty() && it.tensordesc_meta.iter().flatten().next().is_none())
            .and_then(|it| {
                [it.global_scratch_size, it.profile_scratch_size].get(place.checked_sub(it.arguments.len())?).copied()
            });
        let (size, stars) =
            (variable.size_bytes(), declared.matches('*').count() + declared.matches("!tt.ptr").count());
        let may_be_pointer =
            variable.pointee.is_some() || (declared.is_empty() && calls && variable.ty != PtxType::F64);
        let kind = match () {
            () if size == TensorMap::BYTES as u64 && variable.alignment() >= 64 => {
                Kind::TensorMap(descriptors.next().cloned())
            }
            () if !variable.dimensions.is_empty() => {
                let mut end = 0;
                for (&(_, offset), &ty) in uses.read.range((place, 0)..=(place, u32::MAX)) {
                    let (bytes, kind) = (ty.size_bytes() as u32, pointer(offset).map_or(number(ty), Kind::Pointer));
                    if offset >= end
                        && u64::from(offset) + u64::from(bytes) <= size
                        && offset.is_multiple_of(bytes)
                        && bytes <= 8
                        && size.is_multiple_of(bytes.into())
                    {
                        end = offset + bytes;
                        let kind = if let Some(half) = element_type(declared).filter(|it| it.bits() == ty.bits()) {
                            number(half)
                        } else {
                            kind
                        };
                        slots.push(Slot {
                            parameter: place,
                            offset: Some(offset),
                            name: format!("{name}_{offset}"),
                            kind,
                        });
                    }
                }
                continue;
            }
            () if scratch == Some(0) => Kind::Null,
            () if size == 8
                && (stars > 0 || pointer(0).is_some_and(|_| element_type(declared).is_none()) || may_be_pointer) =>
            {
                let found = pointer(0).unwrap_or(Pointee { ty: Some(uses.usual), is_read: true, ..Pointee::default() });
                let is_read = (found.is_read || (calls && pointer(0).is_none())) && scratch.is_none();
                Kind::Pointer(Pointee {
                    ty: element_type(declared).or(found.ty),
                    is_read,
                    holds_pointers: found.holds_pointers || stars > 1,
                    ..found
                })
            }
            () => {
                let known = element_type(declared).or(uses.read.get(&(place, 0)).copied());
                number(
                    known.filter(|ty| ty.size_bytes() as u64 == size && !variable.ty.is_float()).unwrap_or(variable.ty),
                )
            }
        };
        slots.push(Slot { parameter: place, offset: None, name, kind });
    }
    slots
}
