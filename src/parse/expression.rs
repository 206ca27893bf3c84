//! Literals and constant expressions.

use super::lexer::{Kind, Token};
use super::{Parse, Parser, error_at};
use crate::arch::WARP_SIZE;
use crate::ir::ImmValue::{self, F32, F64, S64, U64};
use crate::text::quoted;

/// Binary operators, from the loosest to the tightest binding.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

fn literal(text: &str) -> Option<ImmValue> {
    let (prefix, rest) = text.split_at_checked(2).unwrap_or((text, ""));
    let (radix, digits) = match prefix {
        "0f" | "0F" => {
            return u32::from_str_radix(rest, 16)
                .ok()
                .filter(|_| rest.len() == 8)
                .map(|bits| F32(f32::from_bits(bits)));
        }
        "0d" | "0D" => {
            return u64::from_str_radix(rest, 16)
                .ok()
                .filter(|_| rest.len() == 16)
                .map(|bits| F64(f64::from_bits(bits)));
        }
        "0x" | "0X" => (16, rest),
        "0b" | "0B" => (2, rest),
        _ if text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            return text.parse().ok().filter(|value: &f64| value.is_finite()).map(F64);
        }
        _ if text.starts_with('0') => (8, text),
        _ => (10, text),
    };
    let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
    Some(i64::try_from(value).ok().filter(|_| !digits.ends_with('U')).map_or(U64(value), S64))
}

fn apply(operator: &str, left: ImmValue, right: ImmValue) -> Result<ImmValue, &'static str> {
    let truth = |holds: bool| Ok(S64(holds.into()));
    let ordering = match (left, right) {
        (F64(a), F64(b)) => match operator {
            "+" => return Ok(F64(a + b)),
            "-" => return Ok(F64(a - b)),
            "*" => return Ok(F64(a * b)),
            "/" => return Ok(F64(a / b)),
            _ => a.partial_cmp(&b),
        },
        _ => {
            let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
                return Err("both sides must be integers, or both decimal floats");
            };
            let unsigned = matches!(left, U64(_)) || matches!(right, U64(_));
            let typed = |value: i64| Ok(if unsigned { U64(value as u64) } else { S64(value) });
            match operator {
                "/" | "%" if b == 0 => return Err("it divides by zero"),
                "+" => return typed(a.wrapping_add(b)),
                "-" => return typed(a.wrapping_sub(b)),
                "*" => return typed(a.wrapping_mul(b)),
                "/" => return typed(if unsigned { (a as u64 / b as u64) as i64 } else { a.wrapping_div(b) }),
                "%" => return Ok(U64(a as u64 % b as u64)),
                "&" => return Ok(U64((a & b) as u64)),
                "|" => return Ok(U64((a | b) as u64)),
                "^" => return Ok(U64((a ^ b) as u64)),
                "<<" => return typed(a.wrapping_shl(b as u32)),
                ">>" if matches!(left, U64(_)) => return Ok(U64((a as u64).wrapping_shr(b as u32))),
                ">>" => return Ok(S64(a.wrapping_shr(b as u32))),
                "&&" => return truth(a != 0 && b != 0),
                "||" => return truth(a != 0 || b != 0),
                _ => Some(if unsigned { (a as u64).cmp(&(b as u64)) } else { a.cmp(&b) }),
            }
        }
    };
    match operator {
        "==" => truth(ordering.is_some_and(|order| order.is_eq())),
        "!=" => truth(ordering.is_none_or(|order| order.is_ne())),
        "<" => truth(ordering.is_some_and(|order| order.is_lt())),
        "<=" => truth(ordering.is_some_and(|order| order.is_le())),
        ">" => truth(ordering.is_some_and(|order| order.is_gt())),
        ">=" => truth(ordering.is_some_and(|order| order.is_ge())),
        _ => Err("this operator needs integers"),
    }
}

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Parse<ImmValue> {
        let first = self.unary()?;
        if matches!(self.token.kind, Kind::Mark(b',' | b';' | b']' | b'}')) {
            return Ok(first);
        }
        let condition = self.binary(first, 0)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let chosen = self.nested(Self::constant)?;
        self.expect(b':')?;
        let otherwise = self.nested(Self::constant)?;
        Ok(if condition.integer() == Some(0) { otherwise } else { chosen })
    }

    pub(super) fn integer(&mut self) -> Parse<i64> {
        let start = self.token;
        self.constant()?.integer().ok_or_else(|| error_at(start, "expected an integer".into()))
    }

    /// A literal integer in a directive.
    pub(super) fn count<T: TryFrom<u64>>(&mut self) -> Parse<T> {
        let token = self.take(Kind::Number, "a number")?;
        let value = literal(token.text).and_then(ImmValue::integer).and_then(|value| T::try_from(value as u64).ok());
        value.ok_or_else(|| error_at(token, format!("{} is not a whole number that fits here", quoted(token.text))))
    }

    /// The operator at the cursor and its level. Two marks that touch may be one operator.
    fn operator(&self) -> Option<(&'static str, usize)> {
        let Kind::Mark(first) = self.token.kind else { return None };
        let next = self.peek();
        let second =
            next.text.bytes().next().filter(|_| next.line == self.token.line && next.column == self.token.column + 1);
        let all = || {
            LEVELS.iter().enumerate().flat_map(|(level, operators)| operators.iter().map(move |text| (*text, level)))
        };
        let long = all().find(|(text, _)| second.is_some_and(|second| text.as_bytes() == [first, second]));
        long.or_else(|| all().find(|(text, _)| text.as_bytes() == [first]))
    }

    fn binary(&mut self, mut left: ImmValue, lowest: usize) -> Parse<ImmValue> {
        while let Some((operator, level)) = self.operator().filter(|&(_, level)| level >= lowest) {
            let place = self.token;
            (0..operator.len()).for_each(|_| _ = self.advance());
            let operand = self.unary()?;
            let right = self.binary(operand, level + 1)?;
            left =
                apply(operator, left, right).map_err(|why| error_at(place, format!("this is no constant: {why}")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parse<ImmValue> {
        let token = self.token;
        match token.kind {
            Kind::Number => literal(self.advance().text).ok_or_else(|| bad_number(token)),
            Kind::Name if self.eat_word("WARP_SZ") => Ok(S64(WARP_SIZE.into())),
            Kind::Mark(b'(') => self.nested(Self::parenthesised),
            Kind::Mark(sign @ (b'-' | b'+' | b'!' | b'~')) => {
                self.advance();
                let value = self.nested(Self::unary)?;
                match (sign, value, value.integer()) {
                    (b'+', ..) => Ok(value),
                    (b'-', F64(value), _) => Ok(F64(-value)),
                    (b'-', U64(value), _) => Ok(U64(value.wrapping_neg())),
                    (b'-', _, Some(value)) => Ok(S64(value.wrapping_neg())),
                    (b'!', _, Some(value)) => Ok(S64((value == 0).into())),
                    (b'~', _, Some(value)) => Ok(U64(!value as u64)),
                    _ => Err(error_at(token, format!("`{}` cannot stand before this float", token.text))),
                }
            }
            _ => Err(self.expected("a constant")),
        }
    }

    fn parenthesised(&mut self) -> Parse<ImmValue> {
        self.advance();
        let cast = [".s64", ".u64"].into_iter().find(|ty| self.eat_word(ty));
        if cast.is_none() {
            let value = self.constant()?;
            return self.expect(b')').map(|()| value);
        }
        self.expect(b')')?;
        let start = self.token;
        let value = self.unary()?.integer().ok_or_else(|| error_at(start, "only integers can be cast".into()))?;
        Ok(if cast == Some(".u64") { U64(value as u64) } else { S64(value) })
    }
}

fn bad_number(token: Token) -> Box<crate::error::Diagnostic> {
    let help = match token.text.get(..2) {
        Some("0f" | "0F") => Some("`0f` takes exactly 8 hex digits"),
        Some("0d" | "0D") => Some("`0d` takes exactly 16 hex digits"),
        _ if token.text.ends_with(['f', 'F']) && token.text.contains('.') => Some("PTX floats have no `f` at the end"),
        _ => None,
    };
    let mut error = error_at(token, format!("{} is not a number that fits in 64 bits", quoted(token.text)));
    error.help = help.map(str::to_owned);
    error
}
