//! A layout as arithmetic. It is read off the layout itself, bit by bit, so the two cannot disagree.

use std::fmt;

/// `factor * (variable / divisor % modulus)`.
struct Term {
    variable: char,
    divisor: u32,
    /// `None` where the variable ends before it would matter.
    modulus: Option<u32>,
    factor: u32,
}

pub(super) struct Formula(Vec<Term>);

impl Formula {
    /// For the row (`axis` 0) or the column (1) of each thread's cells.
    pub(super) fn new(cells: &[Vec<[u32; 2]>], axis: usize) -> Self {
        let mut terms: Vec<Term> = Vec::new();
        for (variable, count) in [('t', cells.len() as u32), ('i', cells[0].len() as u32)] {
            for bit in (0..u32::BITS).map(|position| 1 << position).take_while(|&bit| bit < count) {
                let step = if variable == 't' { cells[bit as usize][0] } else { cells[0][bit as usize] }[axis];
                let continues = |term: &&mut Term| {
                    term.variable == variable
                        && term
                            .modulus
                            .is_some_and(|modulus| term.divisor * modulus == bit && term.factor * modulus == step)
                };
                let modulus_from = |divisor: u32| (2 * bit < count).then_some(2 * bit / divisor);
                match terms.last_mut().filter(continues) {
                    Some(term) => term.modulus = modulus_from(term.divisor),
                    None if step > 0 => {
                        terms.push(Term { variable, divisor: bit, modulus: modulus_from(bit), factor: step })
                    }
                    None => {}
                }
            }
        }
        Self(terms)
    }

    #[cfg(test)]
    pub(super) fn at(&self, thread: u32, element: u32) -> u32 {
        let value = |term: &Term| if term.variable == 't' { thread } else { element } / term.divisor % term.modulus.unwrap_or(u32::MAX);
        self.0.iter().map(|term| term.factor * value(term)).sum()
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |Term { variable, divisor, modulus, factor }: &Term| {
            let quotient = if *divisor > 1 { format!("{variable} / {divisor}") } else { variable.to_string() };
            let part = modulus.map_or(quotient.clone(), |modulus| format!("{quotient} % {modulus}"));
            match (factor, part.len()) {
                (1, _) => part,
                (_, 1) => format!("{factor} * {part}"),
                _ => format!("{factor} * ({part})"),
            }
        };
        let terms: Vec<_> = self.0.iter().map(term).collect();
        f.write_str(&if terms.is_empty() { "0".to_owned() } else { terms.join(" + ") })
    }
}
