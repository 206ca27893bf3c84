//! One instruction: its guard, its spelling, and the form that takes its operands.

use super::lexer::{Kind, Token};
use super::operands::Context;
use super::{Parse, Parser, error_at};
use crate::arch::PtxVersion;
use crate::error::{Diagnostic, Severity};
use crate::ir::{Guard, Opcode, Operand, Operation, Sense, SpecialReg, StatementKind, Unrecognised, overlooked};
use crate::isa::{self, OperandKind, lenience};
use crate::types::{MemorySpace, PtxType};

/// The warning for a mistake that ptxas does not notice.
fn accepted_by_ptxas(problem: Diagnostic, sense: Sense) -> Diagnostic {
    let consequence = match sense {
        Sense::SameBits => "",
        Sense::Unknown => "; what it does is unknown, so it is neither run nor analysed",
    };
    let message = format!("ptxas accepts this, but {}{consequence}", problem.message);
    Diagnostic { severity: Severity::Warning, message, ..problem }
}

impl<'a> Parser<'a> {
    pub(super) fn guard(&mut self) -> Parse<Guard> {
        self.advance();
        let (negated, name) = (self.eat(b'!'), self.token);
        let predicate = match SpecialReg::from_name(name.text) {
            Some(special) if special.ty() == PtxType::Pred => {
                self.advance();
                self.special_guard(name, special.into())?
            }
            Some(_) => return Err(error_at(name, "the guard after `@` must be a predicate".into())),
            None => self.register()?,
        };
        Ok(Guard { negated, predicate })
    }

    fn forms(&mut self, spelling: &'a str) -> Result<&'static [Opcode], Diagnostic> {
        self.spellings.entry(spelling).or_insert_with(|| isa::instruction_forms(spelling)).clone()
    }

    pub(super) fn instruction(&mut self, guard: Option<Guard>, name: Token<'a>) -> Parse<()> {
        // Spaces may stand between modifiers.
        let mut spaced = None;
        while self.token.kind == Kind::Directive {
            spaced.get_or_insert_with(|| name.text.to_owned()).push_str(self.advance().text);
        }
        let spelling = spaced.as_deref().unwrap_or(name.text);
        // A mistake in the spelling that ptxas overlooks, and after which the meaning is unknown.
        let mut misspelt = None;
        let forms =
            spaced.as_deref().map_or_else(|| self.forms(name.text), isa::instruction_forms).or_else(|problem| {
                let problem = problem.at(name.span());
                let Some(found) = lenience::overlooked(spelling, self.version) else { return Err(problem) };
                match found.is_repeat {
                    true => self.report(accepted_by_ptxas(problem, Sense::SameBits)),
                    false => misspelt = Some(problem),
                }
                Ok(found.forms)
            });
        let (forms, operands) = match (self.operands(forms.as_ref().ok().copied()), forms) {
            (operands, Ok(forms)) => (forms, operands?),
            (Err(_), Err(problem)) => return Err(Box::new(problem)),
            (Ok(operands), Err(problem)) => {
                self.report(self.soften_if_newer(problem));
                self.keep(Unrecognised { guard, spelling: spelling.to_owned(), operands, nearest: None }, name);
                return Ok(());
            }
        };
        let mut chosen = Operation::choose(forms, operands);
        if self.variable_sums != 0
            && let Err((_, operands)) = &mut chosen
        {
            self.lower_sums(name, forms, operands)?;
            chosen = Operation::choose(forms, std::mem::take(operands));
        }
        let (problem, operands, lenient) = match (chosen, misspelt) {
            (Ok(operation), None) => {
                self.add(operation, guard, name);
                return Ok(());
            }
            (Ok(operation), Some(problem)) => {
                (problem, operation.operands().to_vec(), Some((operation.opcode(), Sense::Unknown)))
            }
            (Err((mismatch, operands)), misspelt) => {
                let span = mismatch.operand.map_or(name.span(), |position| self.operand_spans[position]);
                let lenient = if misspelt.is_none() { overlooked(forms, &operands) } else { None };
                (misspelt.unwrap_or(mismatch.diagnostic.at(span)), operands, lenient)
            }
        };
        self.report(match lenient {
            Some((_, sense)) => accepted_by_ptxas(problem, sense),
            None => self.soften_if_newer(problem),
        });
        match lenient {
            Some((opcode, Sense::SameBits)) => self.add(Operation::retyped(opcode, operands), guard, name),
            _ => {
                let nearest = lenient.map(|(opcode, _)| opcode);
                self.keep(Unrecognised { guard, spelling: spelling.to_owned(), operands, nearest }, name);
            }
        }
        Ok(())
    }

    #[inline]
    fn operands(&mut self, forms: Option<&'static [Opcode]>) -> Parse<Vec<Operand>> {
        let fullest = forms.and_then(<[Opcode]>::last).map_or(&[][..], |opcode| opcode.operands());
        let find = |kind| fullest.iter().find(|spec| spec.kind() == kind);
        let address = find(OperandKind::Address);
        let context = Context {
            takes_label: find(OperandKind::Label).is_some() || forms.is_none(),
            is_call: find(OperandKind::Callee).is_some(),
            takes_address: address.is_some(),
            is_generic: address.is_some_and(|spec| spec.space() == MemorySpace::Generic),
        };
        self.operand_spans.clear();
        (self.zero_offsets, self.variable_sums) = (0, 0);
        self.list(b';', |parser| {
            let first = parser.token;
            if let Some(register) = parser.plain_register() {
                parser.operand_spans.push(first.span());
                return Ok(register.into());
            }
            let operand = parser.operand(context)?;
            parser.operand_spans.push(first.span_to(parser.previous));
            Ok(operand)
        })
    }

    #[inline]
    fn add(&mut self, mut operation: Operation, guard: Option<Guard>, name: Token) {
        operation.zero_offsets = self.zero_offsets;
        self.push(StatementKind::Operation(operation.guarded(guard)), name);
    }

    fn keep(&mut self, instruction: Unrecognised, name: Token) {
        self.push(StatementKind::Unrecognised(Box::new(instruction)), name);
    }

    /// In a file newer than the table, what the table lacks may well be right.
    fn soften_if_newer(&self, mut problem: Diagnostic) -> Diagnostic {
        if self.version > PtxVersion::LATEST {
            problem.severity = Severity::Warning;
            problem.help =
                Some(format!("it may be new in PTX {}; this tool knows {}", self.version, PtxVersion::LATEST));
        }
        problem
    }
}
