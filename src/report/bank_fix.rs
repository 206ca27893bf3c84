//! The change to a template's spec that removes its bank conflicts.

use serde::Serialize;

use super::Report;
use crate::spec::{Input, Options};

const KEY: &str = "shared_layout";
/// The one that takes no more memory comes first.
const VALUES: [&str; 2] = ["swizzled", "padded"];

/// A setting under which the template was generated again, and had fewer conflicts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BankFix {
    /// The parameter.
    pub key: &'static str,
    /// Its value, which is text.
    pub value: &'static str,
    /// The worst degree then, in the whole kernel.
    pub ways_after: u32,
    /// The shared memory of a block then.
    pub shared_bytes_after: u64,
}

impl Report {
    /// If this is a template with conflicts, tries its other layouts and sets [`Report::bank_fix`]. `input` and
    /// `options` must be those that its program was loaded from.
    pub fn find_bank_fix(&mut self, input: &Input, options: &Options) {
        let Some(mut ways) = self.banks.worst_ways().filter(|_| self.launch.is_some()) else { return };
        for value in VALUES {
            let mut options = options.clone();
            options.set.push(format!("{KEY}={value}"));
            let Some(program) = (ways > 1).then(|| input.load(&options).ok()).flatten() else { continue };
            let banks = super::banks(&program);
            if let Some(ways_after) =
                banks.worst_ways().filter(|&after| after < ways && banks.unknown() <= self.banks.unknown())
            {
                self.bank_fix =
                    Some(BankFix { key: KEY, value, ways_after, shared_bytes_after: program.shared_bytes() });
                ways = ways_after;
            }
        }
        self.conclude();
    }
}
