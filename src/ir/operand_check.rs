//! Whether operands are what the table asks for.

use super::address_check::{address, coordinates, is_pointer};
use super::operand_conflicts::conflict;
use super::{Address, AddressBase, ImmValue, Operand, Register};
use crate::error::Diagnostic;
use crate::isa::{Allow, Direction, Group, Modifier, Opcode, OperandKind, OperandSpec, op};
use crate::text::{counted, one_of};
use crate::types::{MemorySpace, PtxType, TypeClass};

/// Why no form takes these operands.
pub(crate) struct Mismatch {
    /// The position of the operand at fault, unless it is their number.
    pub(crate) operand: Option<usize>,
    pub(crate) diagnostic: Diagnostic,
}

/// What is wrong with an operand, to be read after its name.
pub(super) type Checked = Result<(), String>;

/// The first candidate that takes these operands.
#[inline]
pub(super) fn choose(candidates: &[Opcode], operands: &[Operand]) -> Result<Opcode, Box<Mismatch>> {
    let fits = |opcode: Opcode| {
        let fits_at = |(position, (&plain, operand)): (usize, (&Option<PtxType>, &Operand))| {
            matches!(operand, Operand::Register(register) if is_exact(plain, *register))
                || accepts(opcode, position, operand)
        };
        opcode.plain_types().len() == operands.len()
            && opcode.plain_types().iter().zip(operands).enumerate().all(fits_at)
            && (opcode.is_self_contained() || conflict(opcode, operands).is_none())
    };
    candidates.iter().copied().find(|&opcode| fits(opcode)).ok_or_else(|| Box::new(explain(candidates, operands)))
}

/// The commonest case by far: one register of the very type that is wanted.
#[inline]
fn is_exact(plain: Option<PtxType>, register: Register) -> bool {
    let is_declared_alike = || register.declared() == register.ty() || register.declared().class() == TypeClass::Bits;
    plain == Some(register.ty()) && (!register.is_declared() || (register.lanes() == 1 && is_declared_alike()))
}

/// The next commonest are an integer where any will do, and a global address in a register.
#[inline(never)]
fn accepts(opcode: Opcode, position: usize, operand: &Operand) -> bool {
    let spec = &opcode.operands()[position];
    let is_usual = match operand {
        Operand::Immediate(ImmValue::U32(_) | ImmValue::S32(_)) => {
            opcode.plain_types()[position].is_some_and(PtxType::is_integer)
                && (spec.direction == Direction::Read && spec.values.is_none() && !spec.allow.has(Allow::ONLY_REGISTER))
        }
        Operand::Address(Address { base: AddressBase::Register(base), .. }) => {
            (spec.kind, spec.space, base.ty(), base.lanes())
                == (OperandKind::Address, MemorySpace::Global, PtxType::U64, 1)
        }
        _ => false,
    };
    is_usual || check(opcode, spec, operand).is_ok()
}

/// What is wrong for the candidate that comes nearest.
#[cold]
fn explain(candidates: &[Opcode], operands: &[Operand]) -> Mismatch {
    let mut nearest: Option<((usize, bool), Opcode, String)> = None;
    for &opcode in candidates.iter().filter(|opcode| opcode.operands().len() == operands.len()) {
        let mut pairs = opcode.operands().iter().zip(operands).enumerate();
        let Some((position, problem)) = pairs
            .find_map(|(at, (spec, operand))| Some((at, check(opcode, spec, operand).err()?)))
            .or_else(|| conflict(opcode, operands))
        else {
            continue;
        };
        let same_shape =
            opcode.operands()[position].count.is_some() == matches!(operands[position], Operand::Vector(_));
        if nearest.as_ref().is_none_or(|(progress, ..)| (position, same_shape) > *progress) {
            nearest = Some(((position, same_shape), opcode, problem));
        }
    }
    match nearest {
        Some(((position, _), opcode, problem)) => {
            let name = opcode.operands()[position].name;
            let message = format!("operand {} ({name}) of `{opcode}` {problem}", position + 1);
            let help = format!("the form is `{}`", opcode.signature());
            Mismatch { operand: Some(position), diagnostic: Diagnostic::error(message).help(help) }
        }
        None => wrong_count(candidates, operands.len()),
    }
}

fn wrong_count(candidates: &[Opcode], given: usize) -> Mismatch {
    let mut counts: Vec<usize> = candidates.iter().map(|opcode| opcode.operands().len()).collect();
    counts.sort_unstable();
    counts.dedup();
    let plural = if counts == [1] { "" } else { "s" };
    let nearest = candidates.iter().min_by_key(|opcode| opcode.operands().len().abs_diff(given));
    let message = format!("`{}` takes {} operand{plural}, not {given}", candidates[0], one_of(counts));
    let help = nearest.map(|opcode| format!("the form is `{}`", opcode.signature()));
    Mismatch { operand: None, diagnostic: Diagnostic::error(message).help(help) }
}

pub(super) fn require(condition: bool, problem: &str) -> Checked {
    if condition { Ok(()) } else { Err(problem.to_owned()) }
}

pub(super) fn check(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    match (spec.kind, operand) {
        (OperandKind::Value, _) => value(opcode, spec, operand),
        (OperandKind::Address, _) => address(opcode, spec, operand),
        (OperandKind::Coordinates, Operand::Coordinates(parts)) => coordinates(opcode, spec, parts),
        (OperandKind::Coordinates, _) => Err("must be `[object, {coordinates}]`".into()),
        (OperandKind::Label, Operand::Variable(..)) => require(opcode.is(op::CALL), "must be a label"),
        (OperandKind::Label, _) => require(matches!(operand, Operand::Label(_)), "must be a label"),
        (OperandKind::Callee, Operand::Register(register)) => {
            require(is_pointer(*register), "must be a function, or an integer register with its address")
        }
        (OperandKind::Callee, _) => require(matches!(operand, Operand::Function(_)), "must be a declared function"),
        (OperandKind::List, Operand::List(items)) => items.iter().try_for_each(|item| match item {
            Operand::Register(_) => Ok(()),
            Operand::Sink => require(spec.direction == Direction::Write, "cannot hold `_`"),
            Operand::Immediate(_) => require(spec.direction == Direction::Read, "cannot hold a constant"),
            Operand::Variable(variable, 0) if variable.space == MemorySpace::Param => Ok(()),
            _ => Err("can hold only registers, constants and .param variables".into()),
        }),
        (OperandKind::List, _) => Err("must be a list in parentheses".into()),
    }
}

fn value(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    let operand = match operand {
        Operand::Pair(pair) if spec.allow.has(Allow::PAIR) => {
            let second = match &pair[1] {
                Operand::Sink => spec.allow.has(Allow::SINK) && pair[0] != Operand::Sink && !spec.is_pair(),
                other => other.register().is_some_and(|register| register.ty() == PtxType::Pred),
            };
            require(second, "needs a predicate after the `|`")?;
            &pair[0]
        }
        _ if spec.is_pair() => return Err("must be a pair such as `%r0|%p0`".into()),
        _ => operand,
    };
    match (spec.count, operand) {
        (Some(_), Operand::Sink) if opcode.is(op::ATOM) => Ok(()),
        (None, Operand::Sink) if opcode.is_any(&[op::LD, op::LDU]) => Err("cannot be `_` on its own".into()),
        (Some(count), _) => vector(opcode, spec, count, operand),
        (None, Operand::Vector(elements)) if elements.len() == 1 && spec.allow.has(Allow::BRACES) => {
            require(!opcode.is(op::MOV) || spec.ty == spec.ty.untyped(), "can stand in braces only as plain bits")?;
            vector(opcode, spec, 1, operand)
        }
        (None, _) => scalar(opcode, spec, operand),
    }
}

pub(super) fn vector(opcode: Opcode, spec: &OperandSpec, count: u32, operand: &Operand) -> Checked {
    let elements = match operand {
        Operand::Vector(elements) => elements,
        Operand::Register(register) if register.lanes() == count && count > 1 && !opcode.is_in(Group::Wmma) => {
            return typed(opcode, spec, *register);
        }
        Operand::Special(special) if count == 4 && special.components().is_some() => {
            return require(spec.allow.has(Allow::SPECIAL) && spec.ty.bits() <= 32, "cannot be this special register");
        }
        _ if count == 1 && spec.allow.has(Allow::BARE) => return scalar(opcode, spec, operand),
        _ => return Err(format!("takes {} in braces", counted(count as usize, "register"))),
    };
    if elements.len() != count as usize {
        return Err(format!("takes {}, not {}", counted(count as usize, "register"), elements.len()));
    }
    require(elements.iter().any(|element| *element != Operand::Sink), "needs at least one register")?;
    if spec.allow.has(Allow::STATED_TYPE) && !opcode.is(op::MOV) {
        // ptxas takes the type of such a vector from its elements, and of these constants it makes 64 bits.
        let is_vague = |element: &Operand| match element {
            Operand::Immediate(ImmValue::F64(_)) => spec.ty == PtxType::F32 && opcode.shape().is_some(),
            Operand::Immediate(_) => spec.ty == PtxType::B32,
            _ => false,
        };
        require(!elements.iter().all(is_vague), "needs at least one register")?;
    }
    let (mut bits, mut floats, mut integers) = (None, false, false);
    for (position, element) in elements.iter().enumerate() {
        match element {
            Operand::Sum(..) => return Err("cannot hold a sum".into()),
            Operand::Part(..) if opcode.shape().is_some() => return Err("cannot hold a part of a register".into()),
            Operand::Special(_) if opcode.is_any(&[op::MOV, op::ST]) && spec.direction == Direction::Read => {
                scalar(opcode, &OperandSpec { allow: Allow::SPECIAL, ..spec.clone() }, element)?;
            }
            // The index into an array of textures is an integer among floats.
            _ if position == 0 && spec.allow.has(Allow::MIXED) && !opcode.uses(Modifier::Cube) => {
                scalar(opcode, &OperandSpec { ty: PtxType::U32, ..spec.clone() }, element)?;
                continue;
            }
            _ => scalar(opcode, spec, element)?,
        }
        if let Some(register) = element.leaf_register() {
            let width = register.ty().bits();
            require(*bits.get_or_insert(width) == width, "mixes registers of different sizes")?;
            floats |= register.declared().is_float() || register.declared() == PtxType::F16x2;
            integers |= register.declared().is_integer();
        } else if let Operand::Immediate(constant) = element {
            floats |= constant.integer().is_none();
            integers |= constant.integer().is_some();
        }
    }
    require(!(floats && integers), "mixes floats and integers")
}

pub(super) fn scalar(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    let is_source = spec.direction == Direction::Read;
    match operand {
        Operand::Sink => require(spec.allow.has(Allow::SINK), "cannot be `_`"),
        _ if spec.is_sink() => Err("must be `_`".into()),
        Operand::Immediate(constant) if is_source => immediate(spec, *constant),
        _ if spec.is_constant() => Err("must be a constant".into()),
        Operand::Part(register, selector) => match (selector.component(), spec.selector) {
            (Some(component), _) if register.lanes() > component.max(1) => typed(opcode, spec, *register),
            (_, Some(accepts)) if register.lanes() == 1 && accepts(selector.as_str()) => typed(opcode, spec, *register),
            _ => Err(format!("has no part `.{}`", selector.as_str())),
        },
        _ if spec.is_part() => Err("must name a part, as in `%r0.b1`".into()),
        Operand::Register(register) if register.lanes() > 1 => Err("must be one value, not a vector register".into()),
        Operand::Register(register) => typed(opcode, spec, *register),
        _ if !is_source => Err("is written, so it must be a register".into()),
        Operand::Not(register) if spec.ty == PtxType::Pred => typed(opcode, spec, *register),
        Operand::Sum(register, _) if is_pointer(*register) && may_be_sum(opcode, spec) && !spec.ty.is_float() => {
            typed(opcode, spec, *register)
        }
        Operand::Negated(inner) if spec.allow.has(Allow::NEGATED) => scalar(opcode, spec, inner),
        Operand::Special(special) => {
            require(spec.allow.has(Allow::SPECIAL), "cannot be a special register: copy it with `mov` first")?;
            require(special.components().is_none(), "must be one component, such as `.x`")?;
            let (has, wanted) = (special.ty().bits(), spec.ty.bits());
            let narrows = || special.may_narrow() || spec.allow.has(Allow::WIDER);
            let fits = !spec.ty.is_float() && (wanted == has || (wanted < has && wanted > 1 && narrows()));
            if fits { Ok(()) } else { Err(format!("must be {}, but `{special}` is {}", spec.ty, special.ty())) }
        }
        Operand::Variable(..) | Operand::Function(_) => {
            require(spec.allow.has(Allow::SYMBOL), "must be a register: take the address with `mov` first")?;
            require(
                !spec.ty.is_float() && (16..=64).contains(&spec.ty.bits()),
                "is an address, so it needs an integer type",
            )?;
            match operand.leaf_variable() {
                Some(variable) if opcode.space() != MemorySpace::Generic => {
                    let reachable =
                        variable.space == opcode.space() || (variable.space.is_shared() && opcode.space().is_shared());
                    if reachable {
                        Ok(())
                    } else {
                        Err(format!("is in {} memory, not {}", variable.space, opcode.space()))
                    }
                }
                _ => require(opcode.is(op::MOV), "must be a register or a variable"),
            }
        }
        Operand::Vector(_) => Err("must be one value, not a vector".into()),
        Operand::Address(_) => Err("must be a value, not an address in brackets".into()),
        _ => Err(format!("must be a {} register or constant", spec.ty)),
    }
}

fn may_be_sum(opcode: Opcode, spec: &OperandSpec) -> bool {
    !spec.allow.has(Allow::ONLY_REGISTER) && spec.selector.is_none() && !opcode.is_in(Group::Tcgen05)
}

fn immediate(spec: &OperandSpec, constant: ImmValue) -> Checked {
    require(!spec.allow.has(Allow::ONLY_REGISTER), "must be a register")?;
    match (constant, spec.ty) {
        (ImmValue::F32(_) | ImmValue::F64(_), PtxType::F32 | PtxType::F64) => Ok(()),
        (ImmValue::F32(_), PtxType::B32) | (ImmValue::F64(_), PtxType::B64) if !is_opaque_integer(spec) => Ok(()),
        (_, ty) if matches!(ty.class(), TypeClass::Format) || matches!(ty, PtxType::F16 | PtxType::F16x2) => {
            Err(format!("must be a register, since {ty} has no constants"))
        }
        (ImmValue::F32(_) | ImmValue::F64(_), ty) => Err(format!("must be {ty}, not a float constant")),
        (_, PtxType::F32 | PtxType::F64) => Err("needs a float constant such as `1.0`, not an integer".into()),
        _ => match (&spec.values, constant.integer()) {
            (Some(values), Some(value)) if !values.contains(value) && !spec.allow.has(Allow::UNCHECKED) => {
                Err(format!("must be {values}, not {value}"))
            }
            _ => Ok(()),
        },
    }
}

/// Masks, descriptors, policies and the like, which are bits but never floats.
fn is_opaque_integer(spec: &OperandSpec) -> bool {
    spec.is_constant() || (spec.allow.has(Allow::STATED_TYPE) && spec.count.is_none() && spec.ty == spec.ty.untyped())
}

fn typed(opcode: Opcode, spec: &OperandSpec, register: Register) -> Checked {
    if register.declared() == spec.ty && spec.ty == register.ty() {
        return Ok(());
    }
    let class = register.declared().class();
    let too_typed = match spec.ty.class() {
        _ if class == TypeClass::Bits => false,
        TypeClass::Bits if spec.allow.has(Allow::ONLY_UNTYPED) && spec.count.is_none() => true,
        TypeClass::Bits if spec.allow.has(Allow::ONLY_UNTYPED) => {
            let halves = register.declared() == PtxType::F16x2 && opcode.uses_type(PtxType::F16);
            let bytes = ((opcode.is(op::MMA) && !opcode.uses(Modifier::BlockScale))
                || (class != TypeClass::Float && opcode.uses_type(PtxType::S32)))
                && opcode.types().iter().any(|ty| ty.bits() <= 8);
            !halves && !bytes
        }
        TypeClass::Bits => class == TypeClass::Float && is_opaque_integer(spec) && !opcode.is(op::MOVMATRIX),
        TypeClass::Signed | TypeClass::Unsigned => {
            let is_strict = spec.allow.has(Allow::STATED_TYPE) || opcode.is_any(&[op::DP4A, op::DP2A, op::REDUX]);
            class == TypeClass::Float && is_strict
        }
        _ => false,
    };
    match register_fits(spec.ty, register, spec.allow.has(Allow::WIDER)) && !too_typed {
        true => Ok(()),
        false => Err(format!("must be {}, not a {} register", spec.ty, register.ty())),
    }
}

/// ptxas's rule, and one of ours: what was built as an integer is no float, nor the reverse, however it is declared.
pub(crate) fn register_fits(wanted: PtxType, register: Register, may_be_wider: bool) -> bool {
    let (held, declared) = (register.ty(), register.declared());
    if held == wanted {
        return true;
    }
    let same_size = declared.size_bytes() == wanted.size_bytes();
    let size_fits = same_size || (may_be_wider && declared.size_bytes() > wanted.size_bytes());
    let class_fits = match (wanted.class(), declared.class()) {
        (TypeClass::Predicate, _) | (_, TypeClass::Predicate) => false,
        (TypeClass::Bits, _) | (_, TypeClass::Bits) => true,
        (TypeClass::Signed | TypeClass::Unsigned, _) => declared.is_integer() || declared == PtxType::F16x2,
        _ => false,
    };
    let is_number = |ty: PtxType| ty.is_float() || ty.is_integer();
    let confused =
        is_number(held) && is_number(wanted) && (held.is_float() || wanted.is_float()) && wanted != PtxType::TF32;
    size_fits && class_fits && !confused
}
