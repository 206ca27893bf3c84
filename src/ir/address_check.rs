//! Whether operands in brackets are what the table asks for.

use super::operand_check::{Checked, require, scalar, vector};
use super::{AddressBase, Operand, Register, Variable};
use crate::isa::{Access, Allow, Group, Modifier, Opcode, OperandSpec, op};
use crate::types::{MemorySpace, PtxType, TypeClass};

pub(super) fn is_pointer(register: Register) -> bool {
    let integer = register.ty().is_integer() || register.ty().class() == TypeClass::Bits;
    integer && register.lanes() == 1 && (16..=64).contains(&register.ty().bits())
}

pub(super) fn address(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Checked {
    if matches!(operand, Operand::Unified(_)) {
        let global = matches!(spec.space, MemorySpace::Generic | MemorySpace::Global);
        require(opcode.is(op::LD) && global, "cannot be .unified here")?;
    }
    let Some(address) = operand.as_address() else { return Err("must be an address in brackets".into()) };
    if opcode.is_any(&[op::TXQ, op::SUQ]) {
        require(address.offset == 0, "cannot have an offset")?;
        return match &address.base {
            AddressBase::Register(register) => handle(*register),
            AddressBase::Variable(variable) => object(opcode, variable),
            AddressBase::Absolute => Err("must be a variable, or a 64-bit register".into()),
        };
    }
    match &address.base {
        AddressBase::Register(_)
            if spec.space == MemorySpace::Param && (opcode.is(op::ST) || opcode.uses(Modifier::ParamFunc)) =>
        {
            Err("must name a parameter".into())
        }
        AddressBase::Absolute => {
            require(spec.space == MemorySpace::Local, "can be a bare number only in .local memory")
        }
        AddressBase::Register(register) if !is_pointer(*register) => {
            Err(format!("needs an integer register for its address, not a {} one", register.ty()))
        }
        AddressBase::Register(register) => {
            let bits = register.ty().bits();
            require(spec.space != MemorySpace::Tensor || bits == 32, "needs a 32-bit address")?;
            require(bits >= 32 || spec.access.is_some(), "needs an address of 32 or 64 bits")
        }
        AddressBase::Variable(variable) => {
            let reachable = match (spec.space, variable.space) {
                _ if variable.ty.class() == TypeClass::Opaque => {
                    return Err(format!("needs memory, but `{}` is a {}", variable.name, variable.ty));
                }
                _ if opcode.is(op::PREFETCHU) => return Err("must be a generic address in a register".into()),
                (MemorySpace::Generic, space) if opcode.is_in(Group::Mbarrier) && !space.is_shared() => {
                    return Err(format!("must be in .shared memory, but `{}` is in {space} memory", variable.name));
                }
                (MemorySpace::Generic, space) if is_about_caches(opcode) => space == MemorySpace::Global,
                (MemorySpace::Generic, MemorySpace::Local) if spec.access == Some(Access::Atomic) => false,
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

pub(super) fn coordinates(opcode: Opcode, spec: &OperandSpec, parts: &[Operand]) -> Checked {
    if !spec.parts.is_empty() {
        require(parts.len() == spec.parts.len(), &format!("must be `{spec}`"))?;
        return spec.parts.iter().zip(parts).try_for_each(|(&(ty, count), part)| match part {
            Operand::Variable(variable, 0) if spec.name == "map" && std::ptr::eq(part, &parts[0]) => {
                object(opcode, variable)
            }
            _ => {
                let spec = OperandSpec { ty, count, allow: Allow::STATED_TYPE, ..spec.clone() };
                require(count.is_some() || part.register().is_some(), "needs registers outside its braces")?;
                count.map_or_else(|| scalar(opcode, &spec, part), |count| vector(opcode, &spec, count, part))
            }
        });
    }
    let Some((place, objects)) = parts.split_last().filter(|(_, objects)| !objects.is_empty()) else {
        return Err("must be `[object, {coordinates}]`".into());
    };
    let has_sampler = opcode.is_any(&[op::TEX, op::TLD4]);
    require(objects.len() <= 1 + usize::from(has_sampler), "has too many parts")?;
    for part in objects {
        match part {
            Operand::Register(register) => handle(*register)?,
            Operand::Variable(variable, 0) => object(opcode, variable)?,
            _ => return Err("must start with a variable or a 64-bit register, without an offset".into()),
        }
    }
    match place {
        // ptxas ignores the coordinates that a texture has too many of.
        Operand::Vector(elements)
            if spec.allow.has(Allow::BARE) && matches!((spec.count, elements.len()), (_, 4) | (Some(1), 2)) =>
        {
            let count = elements.len() as u32;
            vector(opcode, &OperandSpec { count: Some(count), ..spec.clone() }, count, place)
        }
        _ => vector(opcode, spec, spec.count.unwrap_or(1), place),
    }
}

fn is_about_caches(opcode: Opcode) -> bool {
    opcode.uses(Modifier::CacheHint) || opcode.is_any(&[op::PREFETCH, op::DISCARD, op::APPLYPRIORITY])
}

fn handle(register: Register) -> Checked {
    require(is_pointer(register) && register.ty().bits() == 64, "must be a variable, or a 64-bit register")
}

/// Whether a variable is the kind of object that the instruction works on.
fn object(opcode: Opcode, variable: &Variable) -> Checked {
    let (fits, wanted) = match opcode.mnemonic() {
        op::TXQ if opcode.uses(Modifier::UnnormalizedCoords) => (variable.ty == PtxType::SamplerRef, "a .samplerref"),
        op::TEX | op::TLD4 | op::TXQ => (matches!(variable.ty, PtxType::TexRef | PtxType::SamplerRef), "a .texref"),
        op::SULD | op::SUST | op::SURED | op::SUQ => (variable.ty == PtxType::SurfRef, "a .surfref"),
        _ => (
            variable.space == MemorySpace::Global && variable.ty.class() != TypeClass::Opaque,
            "a tensor map in .global memory, or a register with the generic address of one",
        ),
    };
    if fits { Ok(()) } else { Err(format!("needs {wanted}, which `{}` is not", variable.name)) }
}
