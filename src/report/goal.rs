//! Whether the goal of a lesson's step holds. What is unknown or assumed does not.

use super::Report;
use crate::analysis::bank_conflict::Basis;
use crate::spec::Program;
use crate::spec::lesson::Condition;
use crate::spec::settings::Parameters;

/// A student's spec, as far as it can be made.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub(crate) parameters: Option<&'a Parameters>,
    pub(crate) kernel: Option<(&'a Program, &'a Report)>,
}

impl Condition {
    pub(crate) fn words(&self) -> String {
        match self {
            Self::Set(name, value) => format!("{name} = {value}"),
            Self::Passes => "the run passes".to_owned(),
            Self::Fault(kind) => format!("a fault: {}", kind.words()),
            Self::Refused => "it is refused".to_owned(),
            Self::MaxWays(..=1.0) => "no bank conflicts".to_owned(),
            Self::MaxWays(ways) => format!("conflicts of {ways} ways at most"),
            Self::MaxSectorRatio(..=1.0) => "no wasted sectors".to_owned(),
            Self::MaxSectorRatio(ratio) => format!("{ratio} times the ideal sectors at most"),
            Self::MaxRegisters(count) => format!("{count} registers at most"),
            Self::Has(text) => format!("the PTX has {text}"),
            Self::Lacks(text) => format!("the PTX has no {text}"),
        }
    }

    pub(crate) fn holds(&self, Attempt { parameters, kernel }: Attempt) -> bool {
        let (program, report) = match (self, kernel) {
            (Self::Set(name, wanted), _) => {
                let found = parameters.and_then(|all| all.get(name));
                return found.is_some_and(|(param, value)| param.accept(wanted).is_ok_and(|wanted| wanted == *value));
            }
            (Self::Refused, _) => return parameters.is_some_and(|it| it.language.is_none()) && kernel.is_none(),
            (_, Some((program, report))) if !program.has_errors() => (program, report),
            _ => return false,
        };
        let (run, banks) = (report.run.as_ref().filter(|run| run.assumed.is_none()), &report.banks.accesses);
        let has = |text: &str| {
            program.ptx.lines().any(|line| line.split("//").next().is_some_and(|code| code.contains(text)))
        };
        match self {
            Self::Passes => run.is_some_and(|run| run.passed && run.expected_elements > 0),
            Self::Fault(kind) => run.and_then(|run| run.fault.as_ref()).is_some_and(|fault| fault.kind == *kind),
            Self::MaxWays(most) => banks.iter().all(|it| {
                !matches!(it.basis, Basis::Unknown | Basis::Assumed)
                    && it.ways.is_none_or(|ways| f64::from(ways) <= *most)
            }),
            Self::MaxSectorRatio(most) => {
                run.filter(|run| run.fault.is_none()).and_then(|run| run.sector_ratio()).is_some_and(|it| it <= *most)
            }
            Self::MaxRegisters(most) => {
                f64::from(report.registers.ptxas.unwrap_or(report.registers.pressure.needed)) <= *most
            }
            Self::Has(text) => has(text),
            Self::Lacks(text) => !has(text),
            Self::Set(..) | Self::Refused => false,
        }
    }
}
