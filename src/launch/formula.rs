//! Whole-number arithmetic on a kernel's sizes, which can be worked out here or written in a host language.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    /// Rounds down.
    Div,
    CeilDiv,
    Min,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Formula {
    Number(i64),
    Size(&'static str),
    Binary(Operator, Box<[Formula; 2]>),
}

/// How a language writes [`Operator::Div`], [`Operator::CeilDiv`] and [`Operator::Min`].
pub(crate) struct Notation {
    /// What stands before, between and after the operands.
    pub(crate) div: [&'static str; 3],
    pub(crate) ceil_div: [&'static str; 3],
    pub(crate) min: [&'static str; 3],
}

impl From<&'static str> for Formula {
    fn from(name: &'static str) -> Self {
        Self::Size(name)
    }
}

impl From<u32> for Formula {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

pub(crate) const fn size(name: &'static str) -> Formula {
    Formula::Size(name)
}

macro_rules! operators {
    ($($operator:ident $method:ident;)+) => {$(
        impl<T: Into<Self>> std::ops::$operator<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(Operator::$operator, other.into())
            }
        }
    )+};
}

operators! { Add add; Sub sub; Mul mul; Div div; }

impl Formula {
    fn with(self, operator: Operator, other: Self) -> Self {
        use Operator::{Add, CeilDiv, Div, Mul, Sub};
        match (operator, self, other) {
            (Add | Sub, kept, Self::Number(0))
            | (Mul | Div | CeilDiv, kept, Self::Number(1))
            | (Mul, Self::Number(1), kept) => kept,
            (operator, left, right) => Self::Binary(operator, Box::new([left, right])),
        }
    }

    pub(crate) fn ceil_div(self, other: impl Into<Self>) -> Self {
        self.with(Operator::CeilDiv, other.into())
    }

    pub(crate) fn min(self, other: impl Into<Self>) -> Self {
        self.with(Operator::Min, other.into())
    }

    pub(crate) fn product<'a>(factors: impl IntoIterator<Item = &'a Self>) -> Self {
        factors.into_iter().fold(Self::Number(1), |product, factor| product * factor.clone())
    }

    pub(crate) fn value(&self, of_size: &dyn Fn(&str) -> i64) -> i64 {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return *number,
            Self::Size(name) => return of_size(name),
            Self::Binary(operator, operands) => (operator, operands.each_ref().map(|it| it.value(of_size))),
        };
        match operator {
            Operator::Add => left.saturating_add(right),
            Operator::Sub => left.saturating_sub(right),
            Operator::Mul => left.saturating_mul(right),
            Operator::Div => left / right.max(1),
            Operator::CeilDiv => left.saturating_add(right - 1) / right.max(1),
            Operator::Min => left.min(right),
        }
    }

    /// Those that it names, from left to right.
    pub(crate) fn sizes(&self) -> Vec<&'static str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Size(name) => vec![name],
            Self::Binary(_, operands) => operands.iter().flat_map(Self::sizes).collect(),
        }
    }

    /// How tightly it binds.
    const fn rank(&self) -> u8 {
        match self {
            Self::Binary(Operator::Add | Operator::Sub, _) => 0,
            Self::Binary(Operator::Mul | Operator::Div, _) => 1,
            _ => 2,
        }
    }

    pub(crate) fn written(&self, notation: &Notation) -> String {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return number.to_string(),
            Self::Size(name) => return (*name).to_owned(),
            Self::Binary(operator, operands) => (operator, &**operands),
        };
        let ([before, between, after], least) = match operator {
            Operator::Add => (["", " + ", ""], [0, 1]),
            Operator::Sub => (["", " - ", ""], [0, 1]),
            Operator::Mul => (["", " * ", ""], [1, 2]),
            Operator::Div => (notation.div, [1, 2]),
            Operator::CeilDiv => (notation.ceil_div, [1, 2]),
            Operator::Min => (notation.min, [0, 0]),
        };
        let [left, right] = [(left, least[0]), (right, least[1])].map(|(it, least)| {
            if it.rank() < least { format!("({})", it.written(notation)) } else { it.written(notation) }
        });
        [before, &left, between, &right, after].concat()
    }
}

/// For people.
impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written(&Notation {
            div: ["floor(", " / ", ")"],
            ceil_div: ["ceil(", " / ", ")"],
            min: ["min(", ", ", ")"],
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn it_is_written_with_the_brackets_that_its_value_needs() {
        let formula = (size("n") + 3 - (size("n") - 1)) * (size("n") / 2) * 1 + (size("n") + 1).ceil_div(4).min(9);
        assert_eq!(formula.to_string(), "(n + 3 - (n - 1)) * (floor(n / 2)) + min(ceil((n + 1) / 4), 9)");
        assert_eq!(formula.value(&|_| 5), 10);
    }
}
