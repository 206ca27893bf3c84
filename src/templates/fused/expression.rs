//! The text of a fused expression, as a tree.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::limits::MAX_EXPRESSION_BYTES;
use crate::templates::elementwise::ElementwiseOp::{
    self, Add, Div, Eq, Ge, Gt, Le, LeakyRelu, Lt, Mul, Ne, Neg, Scale, Sub,
};
use crate::text::{did_you_mean, one_of, quoted};

const MOST_INPUTS: usize = 16;
/// The kernel's own parameters.
const TAKEN: [&str; 3] = ["out", "rows", "cols"];
/// From the loosest to the tightest. A mark stands before those that it begins with.
const OPERATORS: [&[(&str, ElementwiseOp)]; 3] = [
    &[("==", Eq), ("!=", Ne), ("<=", Le), (">=", Ge), ("<", Lt), (">", Gt)],
    &[("+", Add), ("-", Sub)],
    &[("*", Mul), ("/", Div)],
];

/// What an input has one value for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::templates) enum Extent {
    Element,
    Row,
    Column,
    Whole,
}

#[derive(Debug, Clone, PartialEq)]
pub(in crate::templates) enum Node {
    Number(f64),
    Input(usize),
    /// With one operand or two.
    Apply(ElementwiseOp, Vec<Node>),
    /// The second where the first is not 0, and else the third.
    Where(Vec<Node>),
}

#[derive(Debug, Clone)]
pub(in crate::templates) struct Expression {
    pub(in crate::templates) root: Node,
    /// In the order in which they first appear.
    pub(in crate::templates) inputs: Vec<(&'static str, Extent)>,
}

/// A launch guide's names last as long as the program, so each new one is kept, once.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = names.get(name).copied().unwrap_or_else(|| String::leak(name.to_owned()));
    names.insert(name);
    name
}

fn functions() -> impl Iterator<Item = ElementwiseOp> {
    let has_mark = |op: &ElementwiseOp| OPERATORS.into_iter().flatten().any(|(_, marked)| marked == op);
    ElementwiseOp::ALL.iter().copied().filter(move |op| !has_mark(op) && ![Neg, Scale, LeakyRelu].contains(op))
}

struct Parser<'a> {
    rest: &'a str,
    inputs: Vec<(&'static str, Extent)>,
}

impl Expression {
    /// The error says what is wrong, and what to try.
    pub(in crate::templates) fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_EXPRESSION_BYTES {
            return Err(format!("an expression cannot be longer than {MAX_EXPRESSION_BYTES} characters"));
        }
        let mut parser = Parser { rest: text, inputs: Vec::new() };
        let root = parser.binary(0)?;
        if parser.rest.trim().is_empty() {
            Ok(Self { root, inputs: parser.inputs })
        } else {
            Err(parser.expected("an operator"))
        }
    }
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("the expression needs {what} at its end"),
            rest if rest.starts_with(['^', '*']) => {
                "the expression cannot be raised to a power: try square(x), or exp(y * log(x))".to_owned()
            }
            rest => format!("the expression needs {what} before {}", quoted(rest)),
        }
    }

    fn takes(&mut self, mark: &str) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, mark: &str) -> Result<(), String> {
        self.takes(mark).then_some(()).ok_or_else(|| self.expected(&quoted(mark)))
    }

    /// A name, or a number with its exponent.
    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let belongs = |at: usize, c: char| {
            c.is_ascii_alphanumeric()
                || c == '_'
                || (is_number && (c == '.' || ("+-".contains(c) && rest[..at].ends_with(['e', 'E']))))
        };
        let (word, rest) =
            rest.split_at(rest.char_indices().find(|&(at, c)| !belongs(at, c)).map_or(rest.len(), |(at, _)| at));
        self.rest = rest;
        word
    }

    fn binary(&mut self, level: usize) -> Result<Node, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while let Some(&(_, op)) = operators.iter().find(|(mark, _)| self.takes(mark)) {
            left = Node::Apply(op, vec![left, self.binary(level + 1)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, String> {
        if self.takes("-") {
            return Ok(Node::Apply(Neg, vec![self.operand()?]));
        } else if self.takes("(") {
            let inner = self.binary(0)?;
            return self.require(")").map(|()| inner);
        }
        match self.word() {
            "" => Err(self.expected("a name or a number")),
            word if !word.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                let number = word.trim_end_matches(['f', 'F']).parse().ok().filter(|it: &f64| it.is_finite());
                number.map(Node::Number).ok_or_else(|| format!("{} cannot be a name or a number", quoted(word)))
            }
            word if self.takes("(") => self.call(&word.to_lowercase()),
            word => self.input(word),
        }
    }

    fn call(&mut self, name: &str) -> Result<Node, String> {
        let op = functions().find(|op| op.name() == name);
        if op.is_none() && name != "where" {
            let names = || functions().map(ElementwiseOp::name).chain(["where"]);
            let near = did_you_mean(name, names()).map(|near| format!(" ({near})")).unwrap_or_default();
            return Err(format!("there is no function {}{near}: try {}", quoted(name), one_of(names())));
        }
        let mut operands = vec![self.binary(0)?];
        for _ in 1..op.map_or(3, |op| 1 + usize::from(op.is_binary())) {
            self.require(",")?;
            operands.push(self.binary(0)?);
        }
        self.require(")")?;
        Ok(if let Some(op) = op { Node::Apply(op, operands) } else { Node::Where(operands) })
    }

    fn input(&mut self, name: &str) -> Result<Node, String> {
        let mut extent = Extent::Element;
        if self.takes("[") {
            extent = match &*self.word().to_lowercase() {
                "row" => Extent::Row,
                "col" | "column" => Extent::Column,
                "0" => Extent::Whole,
                other => {
                    return Err(format!(
                        "an index cannot be {}: try {name}[row], {name}[col] or {name}[0]",
                        quoted(other)
                    ));
                }
            };
            self.require("]")?;
        }
        // Saved buffers are files, whose names may ignore case.
        match self.inputs.iter().position(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some(at) if self.inputs[at] == (name, extent) => Ok(Node::Input(at)),
            Some(_) => Err(format!("{} cannot be written or indexed in two ways", quoted(name))),
            None if TAKEN.contains(&&*name.to_lowercase()) => {
                Err(format!("{} is the kernel's own parameter: try another name", quoted(name)))
            }
            None if self.inputs.len() == MOST_INPUTS => Err(format!("there cannot be more than {MOST_INPUTS} inputs")),
            None => {
                self.inputs.push((interned(name), extent));
                Ok(Node::Input(self.inputs.len() - 1))
            }
        }
    }
}
