//! Arithmetic on named numbers, such as `ceil(n / TILE)`.

use exmex::{BinOp, Express, FlatEx, MakeOperators, Operator};

use crate::error::Diagnostic;
use crate::limits::MAX_EXPRESSION_BYTES;
use crate::text::quoted;

const FUNCTIONS: [&str; 6] = ["ceil", "floor", "sqrt", "log2", "min", "max"];

#[derive(Clone, Debug)]
struct Operators;

impl MakeOperators<f64> for Operators {
    fn make<'a>() -> Vec<Operator<'a, f64>> {
        let binary = |prio, apply| BinOp { apply, prio, is_commutative: false };
        vec![
            Operator::make_bin("*", binary(3, |a, b| a * b)),
            Operator::make_bin("/", binary(3, |a, b| a / b)),
            Operator::make_bin("%", binary(3, |a, b| a % b)),
            Operator::make_bin("+", binary(2, |a, b| a + b)),
            Operator::make_bin_unary("-", binary(2, |a, b| a - b), |a| -a),
            Operator::make_bin("<<", binary(1, |a, b| a * b.exp2())),
            Operator::make_bin(">>", binary(1, |a, b| (a / b.exp2()).floor())),
            Operator::make_bin("min", binary(0, f64::min)),
            Operator::make_bin("max", binary(0, f64::max)),
            Operator::make_unary("ceil", f64::ceil),
            Operator::make_unary("floor", f64::floor),
            Operator::make_unary("sqrt", f64::sqrt),
            Operator::make_unary("log2", f64::log2),
        ]
    }
}

pub(crate) fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `/` does not round. `value` gives that of a name.
pub(crate) fn evaluate(text: &str, value: &dyn Fn(&str) -> Result<f64, Diagnostic>) -> Result<f64, Diagnostic> {
    if text.len() > MAX_EXPRESSION_BYTES {
        return Err(Diagnostic::error(format!("an expression can have {MAX_EXPRESSION_BYTES} characters at most")));
    }
    let unreadable = || {
        let help = format!("use numbers, names, + - * / % << >>, brackets, and {}", FUNCTIONS.join(", "));
        Diagnostic::error(format!("{} is no expression", quoted(text))).help(help)
    };
    // Names become numbers first, so that one such as `max_rows` is not taken for a function.
    let (mut plain, is_in_word) = (String::new(), |c: char| is_in_name(c) || c == '.');
    for piece in text.split_inclusive(|c| !is_in_word(c)) {
        let (word, mark) = piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len());
        match word.chars().next() {
            Some('0'..='9' | '.') => {
                plain += &word
                    .trim_end_matches(['u', 'U', 'l', 'L', 'f'])
                    .parse::<f64>()
                    .map_err(|_| unreadable())?
                    .to_string()
            }
            Some(_) if !FUNCTIONS.contains(&word) => plain += &format!("({})", value(word)?),
            _ => plain += word,
        }
        plain += Some(mark).filter(|mark| "+-*/%<>(), ".contains(mark)).ok_or_else(unreadable)?;
    }
    let result = FlatEx::<f64, Operators>::parse(&plain).and_then(|it| it.eval(&[])).map_err(|_| unreadable())?;
    Some(result)
        .filter(|it| it.is_finite())
        .ok_or_else(|| Diagnostic::error(format!("{} has no finite value", quoted(text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> Option<f64> {
        evaluate(text, &|name| if name == "max_n" { Ok(100.0) } else { Err(Diagnostic::error("")) }).ok()
    }

    #[test]
    fn operators_bind_as_in_c_but_division_does_not_round() {
        for (text, wanted) in [
            ("ceil(max_n / 32)", 4.0),
            ("10 - 4 - 3 + 1", 4.0),
            ("max_n * 3 / 4 % 7", 5.0),
            ("1 << 2 + 1", 8.0),
            ("min(max_n, 2 * 8u) / -4", -4.0),
            ("1e3 + .5", 1000.5),
        ] {
            assert_eq!(of(text), Some(wanted), "{text}");
        }
        assert_eq!(["", "n", "1 +", "(1", "1 / 0", "ceil", "{a}", "2 3", "min(1,)", ",", "é"].map(of), [None; 11]);
    }
}
