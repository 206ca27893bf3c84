//! PTX to Rust code that builds it again.

mod body;
mod names;
mod operands;
mod registers;

use std::fmt::Write;
use std::sync::Arc;

use self::body::Body;
use crate::arch::{MAX_THREADS_PER_BLOCK, SmVersion};
use crate::emit::printer::{header_text, item_text};
use crate::error::Diagnostic;
use crate::ir::{
    DirectiveKind, Item, Linkage, Parameter, PtxFunction, PtxModule, PtxType, RegisterAllocator, StatementKind,
    Variable,
};
use crate::limits::MAX_NAME_BYTES;
use crate::text::quoted;
use crate::validate::validate_module;

const PREAMBLE: &str = "//! Prints a PTX module.

#![allow(unused_imports, unused_variables)]

use oxiptx::arch::PtxVersion;
use oxiptx::builder::{KernelBuilder, SINK, addr};
use oxiptx::ir::*;
use oxiptx::{PtxGenError, SmVersion};

fn main() -> Result<(), PtxGenError> {
";

/// A whole `main.rs` that prints the module, with one builder call for each instruction.
///
/// Registers become variables, and comments are left out. So is debug information, unless the `.target` says
/// `debug`; what it says of registers is then out of date, and the machine code may differ in details.
///
/// Text from the PTX reaches the code
/// only in string literals, or as identifiers made of letters, digits and `_`.
///
/// ```
/// let text = ".version 7.0\n.target sm_80\n.address_size 64
///     .visible .entry k() { .reg .f32 %x, %y; mov.f32 %x, 1.5; add.f32 %y, %x, %x; ret; }";
/// let rust = oxiptx::transpile::transpile(&oxiptx::parse::parse_ptx(text).module)?;
/// assert!(rust.contains(r#"let y = b.ptx("add.f32", (x, x));"#));
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
///
/// # Errors
/// The first error in the module, or a target before sm_75, which the builder does not have.
pub fn transpile(module: &PtxModule) -> Result<String, Diagnostic> {
    if let Some(problem) = validate_module(module).errors.into_iter().next() {
        return Err(problem);
    }
    for statement in module.functions().flat_map(|function| &function.body) {
        let what = match &statement.kind {
            StatementKind::Unrecognised(unknown) => quoted(&unknown.spelling),
            StatementKind::Operation(operation) if !operation.is_well_typed() => {
                format!("`{}` with operands of these types", operation.opcode())
            }
            _ => continue,
        };
        return Err(Diagnostic::error(format!("the builder cannot make {what}")).at(statement.span));
    }
    let target = module.target.sm().filter(|_| module.address_size != Some(32)).ok_or_else(|| {
        let problem = Diagnostic::error("the builder makes 64-bit modules for sm_75 and later").at(module.target_span);
        problem.help("check the module for such a target first".to_owned())
    })?;
    let mut code = PREAMBLE.to_owned();
    match lone_kernel(module) {
        Some(kernel) => with_kernel_builder(&mut code, module, kernel, target),
        None => with_module(&mut code, module, target),
    }
    Ok(code + "    Ok(())\n}\n")
}

/// ptxas makes other code of such a module, and wants its debug data.
fn is_debug_build(module: &PtxModule) -> bool {
    module.target_options.iter().any(|option| option == "debug")
}

fn is_debug_data(item: &Item) -> bool {
    matches!(item, Item::File(..) | Item::Section(..) | Item::IntermediateSource(_))
}

/// The `KernelBuilder` call that declares this parameter or module variable, if there is one.
fn declaring_call(variable: &Variable) -> Option<String> {
    let Variable { name, ty, lanes: 1, pointee: None, attribute: None, initializer: None, .. } = variable else {
        return None;
    };
    let is_parameter = variable.space == crate::ir::MemorySpace::Param;
    match (variable.dimensions.as_slice(), variable.align) {
        _ if name.len() > MAX_NAME_BYTES || RegisterAllocator::could_allocate(name) => None,
        ([], None) if is_parameter && *ty == ty.in_memory() && *ty < PtxType::BF16 => {
            Some(format!(".param({name:?}, PtxType::{ty:?})"))
        }
        ([bytes], Some(align)) if is_parameter && *ty == PtxType::B8 => {
            Some(format!(".param_bytes({name:?}, {bytes}, {align})"))
        }
        ([0], _) if variable.is_dynamic_shared() => {
            Some(format!(".dynamic_shared_mem({name:?}, {})", variable.alignment()))
        }
        _ => None,
    }
}

fn declared_by_kernel_builder<'a>(
    module: &'a PtxModule,
    kernel: &'a PtxFunction,
) -> impl Iterator<Item = &'a Arc<Variable>> {
    module.variables().chain(kernel.signature.parameters.iter().filter_map(|parameter| match parameter {
        Parameter::Variable(variable) => Some(variable),
        Parameter::Register(_) => None,
    }))
}

/// The module's kernel, if `KernelBuilder` can say all there is to the module.
fn lone_kernel(module: &PtxModule) -> Option<&PtxFunction> {
    let mut others = module.items.iter().filter(|item| !is_debug_data(item) && !matches!(item, Item::Variable(_)));
    let (Some(Item::Function(kernel)), None) = (others.next(), others.next()) else { return None };
    let fits_block = |kind| {
        kernel
            .extents(kind)
            .is_none_or(|all| all.into_iter().map(u128::from).product::<u128>() <= MAX_THREADS_PER_BLOCK.into())
    };
    let is_plain = kernel.is_kernel
        && kernel.linkage == Linkage::Visible
        && kernel.name.len() <= MAX_NAME_BYTES
        && !RegisterAllocator::could_allocate(&kernel.name)
        && kernel.pragmas.is_empty()
        && kernel.attribute.is_none()
        && module.target_options.is_empty()
        && fits_block(DirectiveKind::MaxThreads)
        && fits_block(DirectiveKind::RequiredThreads)
        && declared_by_kernel_builder(module, kernel).all(|variable| declaring_call(variable).is_some());
    is_plain.then_some(kernel)
}

fn with_kernel_builder(code: &mut String, module: &PtxModule, kernel: &PtxFunction, target: SmVersion) {
    let _ = writeln!(
        code,
        "    let kernel = KernelBuilder::new({:?})\n        .target(SmVersion::{target:?})",
        kernel.name
    );
    for call in declared_by_kernel_builder(module, kernel).filter_map(|variable| declaring_call(variable)) {
        let _ = writeln!(code, "        {call}");
    }
    for directive in &kernel.signature.directives {
        let _ = writeln!(code, "        .directive(DirectiveKind::{:?}, &{:?})", directive.kind, directive.values);
    }
    *code += "        .body(|b| {\n";
    Body::new(module, &names::of_module(module), kernel).lines().iter().for_each(|line| indented(code, 3, line));
    *code += "        });\n    print!(\"{}\", kernel.build()?);\n";
}

fn with_module(code: &mut String, module: &PtxModule, target: SmVersion) {
    let (version, module_names) = (module.version.max(target.first_version()), names::of_module(module));
    let _ = writeln!(code, "    let mut module = PtxModule::new(SmVersion::{target:?});");
    let _ = writeln!(code, "    module.version = PtxVersion::new({}, {});", version.major, version.minor);
    for option in &module.target_options {
        let _ = writeln!(code, "    module.target_options.push({option:?}.to_owned());");
    }
    for item in module.items.iter().filter(|item| is_debug_build(module) || !is_debug_data(item)) {
        match item {
            Item::Function(function) if function.is_defined => {
                let body = Body::new(module, &module_names, function);
                let lines: Vec<_> =
                    header_text(body.header()).lines().map(|line| line.trim().escape_default().to_string()).collect();
                let header = format!("\"{}\"", lines.join(" \\\n        "));
                let _ = writeln!(code, "\n    let header = {header};\n    module.define(header, |b| {{");
                body.lines().iter().for_each(|line| indented(code, 2, line));
                *code += "    })?;\n";
            }
            _ => _ = writeln!(code, "    module.declare({:?})?;", item_text(item).trim_end()),
        }
    }
    *code += "    print!(\"{}\", oxiptx::try_emit_module(&module)?);\n";
}

fn indented(code: &mut String, depth: usize, line: &str) {
    let _ = writeln!(code, "{}{line}", "    ".repeat(if line.is_empty() { 0 } else { depth }));
}
