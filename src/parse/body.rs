//! The statements of a function's body.

use std::sync::Arc;

use super::lexer::{Kind, Token};
use super::operands::Context;
use super::{Parse, Parser, error_at};
use crate::arch::PtxVersion;
use crate::error::{Diagnostic, Severity};
use crate::ir::{Guard, Linkage, Opcode, Operation, SourceLocation, Statement, StatementKind, Unrecognised};
use crate::isa::{self, OperandKind};
use crate::limits::{MAX_NESTING, MAX_REGISTERS};
use crate::text::{did_you_mean, quoted};

impl<'a> Parser<'a> {
    fn push(&mut self, kind: StatementKind, first: Token) {
        self.function.body.push(Statement { kind, span: first.span() });
    }

    /// Reads up to the `}` that closes the current scope, and leaves it.
    pub(super) fn statements(&mut self) {
        let outermost = self.scopes.depth();
        loop {
            let first = self.token;
            match first.kind {
                Kind::End => break,
                Kind::Mark(b'}') if self.scopes.depth() == outermost => break,
                Kind::Mark(b'}') => {
                    self.advance();
                    self.close_scope(first);
                }
                _ if self.function.registers.len() > MAX_REGISTERS => {
                    self.report(*error_at(first, format!("the function uses more than {MAX_REGISTERS} registers")));
                    self.lexer.skip_to_end();
                    self.advance();
                }
                Kind::Mark(b'{') if self.scopes.depth() >= MAX_NESTING => {
                    self.report(*error_at(first, format!("scopes are nested more than {MAX_NESTING} deep")));
                    self.lexer.skip_to_end();
                    self.advance();
                }
                Kind::Mark(b'{') => {
                    self.advance();
                    self.scopes.open();
                    self.push(StatementKind::OpenScope, first);
                }
                // A `}` is missing, and the next function should still be read.
                Kind::Directive
                    if matches!(first.text, ".entry" | ".func" | ".visible") && !self.declares_by_prefix =>
                {
                    break;
                }
                _ => self.statement().unwrap_or_else(|error| self.recover(*error, first)),
            }
        }
        if self.scopes.depth() > outermost && self.declares_by_prefix {
            self.report(*self.expected("`}`"));
        }
        while self.scopes.depth() > outermost {
            self.close_scope(self.token);
        }
    }

    fn close_scope(&mut self, brace: Token) {
        self.scopes.close();
        self.push(StatementKind::CloseScope, brace);
    }

    fn statement(&mut self) -> Parse<()> {
        match self.token.kind {
            Kind::Directive => self.body_directive(),
            Kind::Name => {
                let name = self.advance();
                if self.eat(b':') { self.labelled(name) } else { self.instruction(None, name) }
            }
            Kind::Mark(b'@') => {
                self.advance();
                let guard = Guard { negated: self.eat(b'!'), predicate: self.register()? };
                let name = self.take(Kind::Name, "an instruction")?;
                self.instruction(Some(guard), name)
            }
            _ => Err(self.expected("an instruction")),
        }
    }

    fn body_directive(&mut self) -> Parse<()> {
        let first = self.token;
        if self.eat_word(".loc") {
            let location = self.location()?;
            self.push(StatementKind::Location(location), first);
        } else if self.eat_word(".pragma") {
            let strings = self.strings()?;
            self.push(StatementKind::Pragma(strings), first);
        } else if self.eat_word(".reg") {
            let (ty, lanes) = self.register_type()?;
            self.list(b';', |parser| {
                let name = parser.token;
                let declaration = parser.registers(ty, lanes)?;
                parser.push(StatementKind::Registers(Box::new(declaration)), name);
                Ok(())
            })?;
        } else if self.at_state_space() {
            let pattern = self.variable_type(Linkage::Private)?;
            self.list(b';', |parser| {
                let (name, variable) = (parser.token, Arc::new(parser.variable(&pattern)?));
                parser.scopes.declare_variable(&variable);
                parser.push(StatementKind::Variable(variable), name);
                Ok(())
            })?;
        } else {
            let mut error = error_at(first, format!("{} cannot stand in a function's body", quoted(first.text)));
            error.help = did_you_mean(first.text, [".reg", ".shared", ".local", ".param", ".loc", ".pragma"]);
            return Err(error);
        }
        Ok(())
    }

    fn location(&mut self) -> Parse<SourceLocation> {
        let (file, line, column) = (self.count()?, self.count()?, self.count()?);
        let mut inlined = None;
        if self.eat(b',') {
            let keyword =
                |parser: &mut Self, word| if parser.eat_word(word) { Ok(()) } else { Err(parser.expected(word)) };
            keyword(self, "function_name")?;
            let mut name = self.advance().text.to_owned();
            if self.eat(b'+') {
                name += &format!("+{}", self.count::<u64>()?);
            }
            self.expect(b',')?;
            keyword(self, "inlined_at")?;
            inlined = Some(Box::new((name, [self.count()?, self.count()?, self.count()?])));
        }
        let mut intermediate = None;
        if self.eat_word(".loc_intermediate") {
            intermediate = Some(Box::new([self.count()?, self.count()?, self.count()?]));
        }
        Ok(SourceLocation { file, line, column, inlined, intermediate })
    }

    pub(super) fn strings(&mut self) -> Parse<Vec<String>> {
        self.list(b';', |parser| parser.string("a string"))
    }

    pub(super) fn string(&mut self, what: &str) -> Parse<String> {
        let token = self.take(Kind::String, what)?;
        if !token.text.is_ascii() {
            let warning = Diagnostic::warning("ptxas refuses a string with characters outside ASCII");
            self.report(
                warning.at(token.span()).help("change them, or print the module again to escape them".to_owned()),
            );
        }
        Ok(token.text.trim_matches('"').to_owned())
    }

    fn labelled(&mut self, name: Token) -> Parse<()> {
        let label = self.scopes.label(name.text, true, self.function);
        let kind = if self.eat_word(".branchtargets") {
            let targets = self.list(b';', |parser| {
                let name = parser.take(Kind::Name, "a label")?.text;
                let names = match parser.name_count()? {
                    Some(count @ ..=4096) => (0..count).map(|number| format!("{name}{number}")).collect(),
                    Some(_) => return Err(error_at(parser.previous, "a range of labels can have 4096 at most".into())),
                    None => vec![name.to_owned()],
                };
                Ok(names.iter().map(|name| parser.scopes.label(name, false, parser.function)).collect::<Vec<_>>())
            })?;
            StatementKind::BranchTargets(label, targets.concat())
        } else if self.eat_word(".calltargets") {
            StatementKind::CallTargets(
                label,
                self.list(b';', |parser| Ok(parser.take(Kind::Name, "a function")?.text.to_owned()))?,
            )
        } else if self.eat_word(".callprototype") {
            self.scopes.open();
            let signature = self.signature();
            self.scopes.close();
            let (_, signature) = signature?;
            self.expect(b';')?;
            StatementKind::CallPrototype(label, Box::new(signature))
        } else {
            StatementKind::Label(label)
        };
        self.push(kind, name);
        Ok(())
    }

    fn forms(&mut self, spelling: &'a str) -> Result<&'static [Opcode], Diagnostic> {
        self.spellings.entry(spelling).or_insert_with(|| isa::instruction_forms(spelling)).clone()
    }

    /// ptxas lets a few modifiers stand twice.
    fn without_repeats(&mut self, spelling: &str, name: Token) -> Option<&'static [Opcode]> {
        let mut words: Vec<&str> = spelling.splitn(32, '.').collect();
        let is_repeated = |word: &&str| words.iter().filter(|other| *other == word).count() == 2;
        let repeated = ["sync", "sat", "uni", "approx", "relu", "NaN"].into_iter().find(is_repeated)?;
        words.remove(words.iter().rposition(|word| *word == repeated)?);
        let forms = isa::instruction_forms(&words.join(".")).ok()?;
        self.report(
            Diagnostic::warning(format!("ptxas accepts `.{repeated}` twice, but once is enough")).at(name.span()),
        );
        Some(forms)
    }

    fn instruction(&mut self, guard: Option<Guard>, name: Token<'a>) -> Parse<()> {
        // Spaces may stand between modifiers.
        let mut spaced = None;
        while self.token.kind == Kind::Directive {
            spaced.get_or_insert_with(|| name.text.to_owned()).push_str(self.advance().text);
        }
        let forms = spaced.as_deref().map_or_else(|| self.forms(name.text), isa::instruction_forms);
        let forms =
            forms.or_else(|problem| self.without_repeats(spaced.as_deref().unwrap_or(name.text), name).ok_or(problem));
        let fullest = forms.as_ref().ok().and_then(|forms| forms.last()).map_or(&[][..], |opcode| opcode.operands());
        let has = |kind| fullest.iter().any(|spec| spec.kind() == kind);
        let context = Context {
            takes_label: has(OperandKind::Label) || forms.is_err(),
            is_call: has(OperandKind::Callee),
            takes_address: has(OperandKind::Address),
        };
        self.operand_spans.clear();
        self.zero_offsets = 0;
        let operands = self.list(b';', |parser| {
            let first = parser.token;
            if let Some(register) = parser.plain_register() {
                parser.operand_spans.push(first.span());
                return Ok(register.into());
            }
            let operand = parser.operand(context)?;
            parser.operand_spans.push(first.span_to(parser.previous));
            Ok(operand)
        });
        let (problem, operands) = match (forms, operands) {
            (Ok(forms), operands) => match Operation::choose(forms, operands?) {
                Ok(mut operation) => {
                    operation.zero_offsets = self.zero_offsets;
                    self.push(StatementKind::Operation(operation.guarded(guard)), name);
                    return Ok(());
                }
                Err((mismatch, operands)) => {
                    let span = mismatch.operand.map_or(name.span(), |position| self.operand_spans[position]);
                    (mismatch.diagnostic.at(span), operands)
                }
            },
            (Err(problem), Ok(operands)) => (problem.at(name.span()), operands),
            (Err(problem), Err(_)) => return Err(Box::new(problem.at(name.span()))),
        };
        self.report(self.soften_if_newer(problem));
        let spelling = spaced.unwrap_or_else(|| name.text.to_owned());
        self.push(StatementKind::Unrecognised(Box::new(Unrecognised { guard, spelling, operands })), name);
        Ok(())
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
