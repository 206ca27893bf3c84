//! Checks of one variable: its type, its place and its first value.

use super::Validator;
use crate::error::Diagnostic;
use crate::ir::{Initializer, Linkage, Variable};
use crate::text::Quoted;
use crate::types::{MemorySpace, PtxType, TypeClass};

const TEXTURE_FIELDS: &str = "width height depth channel_data_type channel_order normalized_coords \
    force_unnormalized_coords filter_mode addr_mode_0 addr_mode_1 addr_mode_2 array_size num_mipmap_levels \
    num_samples memory_layout";

impl Validator<'_> {
    pub(super) fn variable(&mut self, variable: &Variable, at_top_level: bool) {
        let (span, name, space) = (variable.span, Quoted(&variable.name), variable.space);
        self.name(span, &variable.name);
        if space == MemorySpace::Shared {
            let padded = variable.size_bytes().saturating_add(variable.alignment());
            self.all_shared_bytes = self.all_shared_bytes.saturating_add(padded);
        }
        let alignments = [variable.align, variable.pointee.and_then(|(_, align)| align)];
        if let Some(align) = alignments.into_iter().flatten().find(|align| !align.is_power_of_two()) {
            self.error(span, format!("the alignment of {name} must be a power of two, not {align}"));
        }
        match (variable.ty, variable.ty.class(), space) {
            (PtxType::Pred, ..) => self.error(span, format!("{name} is a predicate, and those live only in registers")),
            (_, TypeClass::Format, _) | (PtxType::F16x2, _, MemorySpace::Param) => {
                let problem = Diagnostic::error(format!("{name} cannot be declared as {}", variable.ty));
                self.report(span, problem.help(format!("use {}", variable.ty.untyped())));
            }
            (PtxType::B128, ..) => self.require_gate(span, ".b128", "70 8.3"),
            (.., MemorySpace::Generic | MemorySpace::SharedCluster | MemorySpace::Tensor) => {
                self.error(span, format!("{name} cannot be declared in {space} memory"));
            }
            _ => {}
        }
        if let Some(problem) = self.placement_problem(variable, at_top_level) {
            self.error(span, format!("{name} {problem}"));
        }
        if variable.element_bytes() > 16 {
            self.error(span, format!("an element of {name} is longer than 128 bits"));
        }
        if at_top_level && space == MemorySpace::Param {
            self.error(span, format!("{name} is a .param variable, and those belong to a function"));
        }
        let is_unsized = variable.dimensions.first() == Some(&0) && variable.initializer.is_none();
        if (is_unsized && variable.linkage != Linkage::Extern && space != MemorySpace::Param)
            || variable.dimensions.iter().skip(1).any(|&n| n == 0)
        {
            let problem = Diagnostic::error(format!("the array {name} has no length"));
            self.report(span, problem.help("give it one, or make it `.extern` to size it at launch".to_owned()));
        }
        if let Some(initializer) = &variable.initializer {
            if !matches!(space, MemorySpace::Global | MemorySpace::Constant) || variable.linkage == Linkage::Extern {
                self.error(span, format!("{name} cannot have a first value: only .global and .const definitions can"));
            } else if variable.ty.class() == TypeClass::Opaque {
                if has_unknown_field(initializer) {
                    self.error(span, format!("the first value of {name} names a field that textures do not have"));
                }
            } else if matches!(initializer, Initializer::List(items)
                if variable.dimensions.is_empty() && items.len() < variable.lanes.into())
            {
                self.error(span, format!("the first value of {name} needs {} elements", variable.lanes));
            } else {
                let lanes = (variable.lanes > 1).then_some(u64::from(variable.lanes));
                let shape: Vec<u64> = variable.dimensions.iter().copied().chain(lanes).collect();
                if let Some(problem) = initializer_problem(initializer, &shape, variable.ty) {
                    self.error(span, format!("the first value of {name} {problem}"));
                }
            }
        }
    }

    /// What is wrong with the state space, the linkage or the attribute of a variable.
    fn placement_problem(&self, variable: &Variable, at_top_level: bool) -> Option<&'static str> {
        let is_global = variable.space == MemorySpace::Global;
        let is_opaque = variable.ty.class() == TypeClass::Opaque;
        let has_samplers = self.module.target_options.iter().any(|option| option == "texmode_independent");
        Some(match variable.attribute.as_deref() {
            Some(text) if text != ".managed" && !text.starts_with(".unified(") => "has an unknown attribute",
            Some(_) if !is_global => "has an attribute, so it must be .global",
            _ if variable.linkage == Linkage::Common && !is_global => "is `.common`, so it must be .global",
            _ if is_opaque && variable.space != MemorySpace::Param && !(is_global && at_top_level) => {
                "is a texture, a sampler or a surface, so it must be .global and stand outside functions"
            }
            _ if variable.ty == PtxType::SamplerRef && !has_samplers => "needs `texmode_independent` in `.target`",
            _ if at_top_level && variable.space == MemorySpace::Local && self.module.version.major >= 3 => {
                "is .local, so it must stand in a function"
            }
            _ => return None,
        })
    }
}

fn initializer_problem(initializer: &Initializer, shape: &[u64], ty: PtxType) -> Option<&'static str> {
    match (initializer, shape) {
        (Initializer::List(items), [length, ..]) if *length > 0 && items.len() as u64 > *length => {
            Some("has too many elements")
        }
        (Initializer::List(items), [0, ..]) if items.is_empty() => Some("is empty, so the array needs a length"),
        (_, []) if matches!(ty, PtxType::F16 | PtxType::F16x2) => {
            Some("must be given as bits: declare it as .b16 or .b32")
        }
        (Initializer::List(items), [_, inner @ ..]) => {
            items.iter().find_map(|item| initializer_problem(item, inner, ty))
        }
        (Initializer::List(_), []) => Some("has too many braces"),
        (_, [_, ..]) => Some("needs braces around its elements"),
        (Initializer::Value(value), []) if value.integer().is_some() => {
            ty.is_float().then_some("needs a float, such as `1.0`")
        }
        (Initializer::Value(_), []) => ty.is_integer().then_some("needs an integer"),
        (Initializer::Address { mask, .. }, []) => address_problem(ty, *mask),
        (Initializer::Field(..), []) => Some("names a field, which only textures and samplers have"),
    }
}

fn address_problem(ty: PtxType, mask: Option<u64>) -> Option<&'static str> {
    match mask {
        _ if ty.is_float() => Some("is an address, so it needs an integer type"),
        Some(mask) => (0..8).all(|byte| mask != 0xff << (8 * byte)).then_some("has a mask that is not one whole byte"),
        None => (ty.bits() < 32).then_some("is an address, so it needs 32 or 64 bits, or a mask"),
    }
}

fn has_unknown_field(initializer: &Initializer) -> bool {
    match initializer {
        Initializer::List(items) => items.iter().any(has_unknown_field),
        Initializer::Field(name, _) => !TEXTURE_FIELDS.split_whitespace().any(|field| field == name),
        Initializer::Value(_) | Initializer::Address { .. } => true,
    }
}
