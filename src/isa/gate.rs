//! Which targets have a feature, and from which version of PTX.

use std::fmt;

use crate::arch::{PtxVersion, SmVersion, Target, Variant};
use crate::text::one_of;

/// Alternatives, of which one must hold.
///
/// The notation is `TARGETS VERSION`, either of them optional, with `;` between alternatives. Among the targets `80`
/// means sm_80 and later, `90a` that target alone, `100f` the `f` and `a` targets of its family from sm_100 on, and
/// `<70` the chips before sm_70.
#[derive(Debug, Clone)]
pub(crate) struct Gate(Vec<(TargetSet, PtxVersion)>);

#[derive(Debug, Clone, Copy)]
enum TargetSet {
    From(Target),
    Before(u16),
}

impl TargetSet {
    fn contains(self, target: Target) -> bool {
        match self {
            Self::Before(number) => target.number < number,
            Self::From(first) if first.variant == Variant::Plain => target.number >= first.number,
            Self::From(first) => target.variant >= first.variant && target.sm().is_some_and(|sm| first.runs_on(sm)),
        }
    }
}

impl Gate {
    /// Panics on bad notation, which is a fault in the table and fails every test.
    pub(crate) fn parse(text: &str) -> Self {
        let mut alternatives = Vec::new();
        for alternative in text.split(';') {
            let words = || alternative.split_whitespace();
            let version = words().find_map(PtxVersion::parse).unwrap_or(PtxVersion::FIRST);
            for name in words().find(|word| !word.contains('.')).unwrap_or("10").split(',') {
                let target = Target::from_digits(name.trim_start_matches('<')).expect("a target in a gate");
                let set =
                    if name.starts_with('<') { TargetSet::Before(target.number) } else { TargetSet::From(target) };
                alternatives.push((set, version));
            }
        }
        Self(alternatives)
    }

    /// The first version with the feature on this target, or `None` if the target lacks it.
    pub(crate) fn version_on(&self, target: Target) -> Option<PtxVersion> {
        self.0.iter().filter(|(set, _)| set.contains(target)).map(|&(_, version)| version).min()
    }
}

/// A set of targets, shown as briefly as it can be: "sm_80 or later", "sm_90a".
pub(crate) struct TargetList(pub(crate) Vec<SmVersion>);

impl TargetList {
    pub(crate) fn those(has: impl Fn(SmVersion) -> bool) -> Self {
        Self(SmVersion::ALL.iter().copied().filter(|&sm| has(sm)).collect())
    }
}

impl fmt::Display for TargetList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(&first) = self.0.first() else { return f.write_str("a chip before sm_75") };
        if self.0.len() == SmVersion::ALL.len() {
            return f.write_str("any target");
        }
        if first == first.plain() && SmVersion::ALL.ends_with(&self.0) {
            return write!(f, "{first} or later");
        }
        // An `f` target stands for the later members of its family.
        let implied = |sm: SmVersion| {
            let family_of = |other: &SmVersion| other.target().variant == Variant::Family && other.target().runs_on(sm);
            self.0.iter().any(|other| other.number() < sm.number() && family_of(other))
        };
        f.write_str(&one_of(self.0.iter().filter(|&&sm| !implied(sm))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(gate: &str) -> String {
        let gate = Gate::parse(gate);
        TargetList::those(|sm| gate.version_on(sm.target()).is_some()).to_string()
    }

    #[test]
    fn gates_are_not_a_ladder() {
        assert_eq!(targets("86 7.2"), "sm_86 or later");
        assert_eq!(targets("90a 8.0"), "sm_90a");
        assert_eq!(targets("100f,110a"), "sm_100f, sm_100a or sm_110a");
        assert_eq!(targets("7.8"), "any target");
    }

    #[test]
    fn the_version_can_depend_on_the_target() {
        let gate = Gate::parse("90 7.8; 89 8.1");
        assert_eq!(gate.version_on(SmVersion::Sm89.target()), Some(PtxVersion::new(8, 1)));
        assert_eq!(gate.version_on(SmVersion::Sm90.target()), Some(PtxVersion::new(7, 8)));
    }
}
