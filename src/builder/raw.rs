//! PTX text among the builder's calls.

use std::sync::Arc;

use super::BodyBuilder;
use super::by_name::ByName;
use crate::error::Diagnostic;
use crate::ir::{Parameter, StatementKind};
use crate::parse::{Scopes, parse_statements};
use crate::validate::{address_problem, target_problem};

impl BodyBuilder<'_> {
    /// Adds PTX text, which is parsed and checked like any other. It can name parameters, variables, labels and the
    /// builder's registers (a [`Register`](crate::ir::Register) displays as its name).
    ///
    /// Names that start with `%f_`, `%r_`, `%rd_` and `%p_` declare themselves as `.f32`, `.b32`, `.b64` and `.pred`.
    #[track_caller]
    pub fn raw_ptx(&mut self, text: &str) {
        self.declare_names();
        let start = self.function.body.len();
        let (scopes, function) = self.scopes();
        let mut problems = parse_statements(text, function, scopes);
        let target = self.target.into();
        let mut depth = 0;
        for statement in &self.function.body[start..] {
            match &statement.kind {
                StatementKind::OpenScope => depth += 1,
                StatementKind::CloseScope => depth -= 1,
                StatementKind::Variable(variable) if depth == 0 => {
                    self.variables.replace(ByName(Arc::clone(variable)));
                }
                _ => {}
            }
            let problem =
                statement.operation().and_then(|added| target_problem(added, target).or(address_problem(added)));
            problems.extend(problem.map(|problem| problem.at(statement.span)));
        }
        if self.guard.is_some() {
            problems.push(Diagnostic::error("it cannot stand under a guard; write the `@` in the text"));
        }
        if let Some(problem) = problems.into_iter().find(Diagnostic::is_error) {
            self.fail(Diagnostic::error(format!("in raw PTX: {problem}")));
        }
    }

    /// Brings the scopes up to date, before text is read in them.
    fn declare_names(&mut self) {
        let scopes = self.scopes.get_or_insert_with(Scopes::of_function);
        if !std::mem::replace(&mut self.knows_module, true) {
            self.module.variables().for_each(|variable| scopes.declare_global(variable));
            for parameter in &self.function.signature.parameters {
                if let Parameter::Variable(variable) = parameter {
                    scopes.declare_variable(variable);
                }
            }
            self.module.functions().chain([&self.function]).for_each(|it| scopes.declare_function(&it.name));
        }
        self.unscoped.drain(..).for_each(|variable| scopes.declare_variable(&variable));
    }
}
