//! Whether operands are what the table asks for.

use super::{AddressBase, ImmValue, Operand, Register};
use crate::error::Diagnostic;
use crate::isa::{Allow, Direction, Opcode, OperandKind, OperandSpec};
use crate::text::{counted, one_of};
use crate::types::{MemorySpace, PtxType, TypeClass};

/// Why no form takes these operands.
pub(crate) struct Mismatch {
    /// The position of the operand at fault, unless it is their number.
    pub(crate) operand: Option<usize>,
    pub(crate) diagnostic: Diagnostic,
}

/// What is wrong with an operand, to be read after its name.
type Checked = Result<(), String>;

/// The first candidate that takes these operands.
pub(super) fn choose(candidates: &[Opcode], operands: &[Operand]) -> Result<Opcode, Mismatch> {
    let mut nearest: Option<((usize, bool), Opcode, String)> = None;
    for &opcode in candidates.iter().filter(|opcode| opcode.operands().len() == operands.len()) {
        let mut pairs = opcode.operands().iter().zip(operands).enumerate();
        let Some((position, problem)) =
            pairs.find_map(|(at, (spec, operand))| Some((at, check(opcode, spec, operand).err()?)))
        else {
            return Ok(opcode);
        };
        let same_shape =
            opcode.operands()[position].count.is_some() == matches!(operands[position], Operand::Vector(_));
        if nearest.as_ref().is_none_or(|(progress, ..)| (position, same_shape) > *progress) {
            nearest = Some(((position, same_shape), opcode, problem));
        }
    }
    Err(match nearest {
        Some(((position, _), opcode, problem)) => {
            let name = opcode.operands()[position].name;
            let message = format!("operand {} ({name}) of `{opcode}` {problem}", position + 1);
            let help = format!("the form is `{}`", opcode.signature());
            Mismatch { operand: Some(position), diagnostic: Diagnostic::error(message).help(help) }
        }
        None => wrong_count(candidates, operands.len()),
    })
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

fn require(condition: bool, problem: &str) -> Checked {
    if condition { Ok(()) } else { Err(problem.to_owned()) }
}

fn check(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    match (spec.kind, operand) {
        (OperandKind::Value, _) => value(opcode, spec, operand),
        (OperandKind::Address, _) => address(opcode, spec, operand),
        (OperandKind::Coordinates, Operand::Coordinates(parts)) => coordinates(opcode, spec, parts),
        (OperandKind::Coordinates, _) => Err("must be `[object, {coordinates}]`".into()),
        (OperandKind::Label, Operand::Variable(..)) => require(opcode.family() == "call", "must be a label"),
        (OperandKind::Label, _) => require(matches!(operand, Operand::Label(_)), "must be a label"),
        (OperandKind::Callee, Operand::Register(register)) => {
            require(is_pointer(*register), "must be a function, or an integer register with its address")
        }
        (OperandKind::Callee, _) => require(matches!(operand, Operand::Function(_)), "must be a declared function"),
        (OperandKind::List, Operand::List(items)) => items.iter().try_for_each(|item| match item {
            Operand::Register(_) => Ok(()),
            Operand::Immediate(_) => require(spec.direction == Direction::Read, "cannot hold a constant"),
            Operand::Variable(variable, 0) if variable.space == MemorySpace::Param => Ok(()),
            _ => Err("can hold only registers, constants and .param variables".into()),
        }),
        (OperandKind::List, _) => Err("must be a list in parentheses".into()),
    }
}

fn is_pointer(register: Register) -> bool {
    let integer = register.ty().is_integer() || register.ty().class() == TypeClass::Bits;
    integer && register.lanes() == 1 && (16..=64).contains(&register.ty().bits())
}

fn address(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    if matches!(operand, Operand::Unified(_)) {
        let global = matches!(spec.space, MemorySpace::Generic | MemorySpace::Global);
        require(opcode.family() == "ld" && global, "cannot be .unified here")?;
    }
    let Some(address) = operand.as_address() else { return Err("must be an address in brackets".into()) };
    match &address.base {
        AddressBase::Absolute => {
            require(spec.space == MemorySpace::Local, "can be a bare number only in .local memory")
        }
        AddressBase::Register(register) if !is_pointer(*register) => {
            Err(format!("needs an integer register for its address, not a {} one", register.ty()))
        }
        AddressBase::Register(register) => {
            require(spec.space != MemorySpace::Tensor || register.ty().bits() == 32, "needs a 32-bit address")
        }
        AddressBase::Variable(variable) => {
            let reachable = match (spec.space, variable.space) {
                _ if variable.ty.class() == TypeClass::Opaque => true,
                (MemorySpace::Generic, space) => !matches!(space, MemorySpace::Constant | MemorySpace::Param),
                (MemorySpace::SharedCluster, MemorySpace::Shared) => true,
                (wanted, space) => wanted == space,
            };
            let (name, space) = (&variable.name, variable.space);
            if reachable {
                Ok(())
            } else {
                Err(format!("is a {} address, but `{name}` is in {space} memory", spec.space))
            }
        }
    }
}

fn coordinates(opcode: Opcode, spec: &OperandSpec, parts: &[Operand]) -> Checked {
    if !spec.parts.is_empty() {
        require(parts.len() == spec.parts.len(), &format!("must be `{spec}`"))?;
        return spec.parts.iter().zip(parts).try_for_each(|(&(ty, count), part)| match part {
            Operand::Variable(..) if ty == PtxType::B64 && std::ptr::eq(part, &parts[0]) => Ok(()),
            _ => value(opcode, &OperandSpec { ty, count, ..spec.clone() }, part),
        });
    }
    let Some((place, objects)) = parts.split_last().filter(|(_, objects)| !objects.is_empty()) else {
        return Err("must be `[object, {coordinates}]`".into());
    };
    let has_sampler = matches!(opcode.family(), "tex" | "tld4");
    require(objects.len() <= 1 + usize::from(has_sampler), "has too many parts")?;
    for object in objects {
        let fits = match object {
            Operand::Register(register) | Operand::Sum(register, _) => {
                is_pointer(*register) && register.ty().bits() == 64
            }
            other => matches!(other, Operand::Variable(..)),
        };
        require(fits, "must start with a variable, or a 64-bit register")?;
    }
    match place {
        // ptxas ignores the coordinates that a texture has too many of.
        Operand::Vector(elements) if spec.allow.has(Allow::BARE) && elements.len() == 4 => {
            vector(opcode, &OperandSpec { count: Some(4), ..spec.clone() }, 4, place)
        }
        _ => vector(opcode, spec, spec.count.unwrap_or(1), place),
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
        (Some(_), Operand::Sink) if matches!(opcode.family(), "atom") => Ok(()),
        (Some(count), _) => vector(opcode, spec, count, operand),
        (None, Operand::Vector(elements)) if elements.len() == 1 && spec.allow.has(Allow::BRACES) => {
            scalar(opcode, spec, &elements[0])
        }
        (None, _) => scalar(opcode, spec, operand),
    }
}

fn vector(opcode: Opcode, spec: &OperandSpec, count: u32, operand: &Operand) -> Checked {
    let elements = match operand {
        Operand::Vector(elements) => elements,
        Operand::Register(register) if register.lanes() == count && count > 1 => return typed(spec, *register),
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
    let (mut bits, mut floats, mut integers) = (None, false, false);
    for element in elements {
        if spec.allow.has(Allow::MIXED) {
            scalar(opcode, &OperandSpec { ty: PtxType::B32, ..spec.clone() }, element)?;
            continue;
        }
        scalar(opcode, spec, element)?;
        if let Some(register) = element.leaf_register() {
            let width = register.ty().bits();
            require(*bits.get_or_insert(width) == width, "mixes registers of different sizes")?;
            floats |= register.declared().is_float();
            integers |= register.declared().is_integer();
        } else if let Operand::Immediate(constant) = element {
            floats |= constant.integer().is_none();
            integers |= constant.integer().is_some();
        }
    }
    require(!(floats && integers), "mixes floats and integers")
}

fn scalar(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    let is_source = spec.direction == Direction::Read;
    match operand {
        Operand::Sink => require(spec.allow.has(Allow::SINK), "cannot be `_`"),
        _ if spec.is_sink() => Err("must be `_`".into()),
        Operand::Immediate(constant) if is_source => immediate(spec, *constant),
        _ if spec.is_constant() => Err("must be a constant".into()),
        Operand::Part(register, selector) => match (selector.component(), spec.selector) {
            (Some(component), _) if register.lanes() > component.max(1) => typed(spec, *register),
            (_, Some(accepts)) if register.lanes() == 1 && accepts(selector.as_str()) => typed(spec, *register),
            _ => Err(format!("has no part `.{}`", selector.as_str())),
        },
        _ if spec.is_part() => Err("must name a part, as in `%r0.b1`".into()),
        Operand::Register(register) if register.lanes() > 1 => Err("must be one value, not a vector register".into()),
        Operand::Register(register) => typed(spec, *register),
        _ if !is_source => Err("is written, so it must be a register".into()),
        Operand::Not(register) if spec.ty == PtxType::Pred => typed(spec, *register),
        Operand::Sum(register, _) if is_pointer(*register) && !spec.ty.is_float() => typed(spec, *register),
        Operand::Negated(inner) if spec.allow.has(Allow::NEGATED) => scalar(opcode, spec, inner),
        Operand::Special(special) => {
            require(spec.allow.has(Allow::SPECIAL), "cannot be a special register: copy it with `mov` first")?;
            require(special.components().is_none(), "must be one component, such as `.x`")?;
            let (has, wanted) = (special.ty().bits(), spec.ty.bits());
            let narrows = special.may_narrow() || spec.allow.has(Allow::WIDER);
            let fits = !spec.ty.is_float() && (wanted == has || (wanted < has && wanted > 1 && narrows));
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
                _ => require(opcode.family() == "mov", "must be a register or a variable"),
            }
        }
        Operand::Vector(_) => Err("must be one value, not a vector".into()),
        Operand::Address(_) => Err("must be a value, not an address in brackets".into()),
        _ => Err(format!("must be a {} register or constant", spec.ty)),
    }
}

fn immediate(spec: &OperandSpec, constant: ImmValue) -> Checked {
    require(!spec.allow.has(Allow::ONLY_REGISTER), "must be a register")?;
    match (constant, spec.ty) {
        (ImmValue::F32(_) | ImmValue::F64(_), PtxType::F32 | PtxType::F64) => Ok(()),
        (ImmValue::F32(_), PtxType::B32) | (ImmValue::F64(_), PtxType::B64) => Ok(()),
        (_, ty) if matches!(ty.class(), TypeClass::Format) || matches!(ty, PtxType::F16 | PtxType::F16x2) => {
            Err(format!("must be a register, since {ty} has no constants"))
        }
        (ImmValue::F32(_) | ImmValue::F64(_), ty) => Err(format!("must be {ty}, not a float constant")),
        (_, PtxType::F32 | PtxType::F64) => Err("needs a float constant such as `1.0`, not an integer".into()),
        _ => match (&spec.values, constant.integer()) {
            (Some(values), Some(value)) if !values.contains(value) => Err(format!("must be {values}, not {value}")),
            _ => Ok(()),
        },
    }
}

fn typed(spec: &OperandSpec, register: Register) -> Checked {
    match register_fits(spec.ty, register, spec.allow.has(Allow::WIDER)) {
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
