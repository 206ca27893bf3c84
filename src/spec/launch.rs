//! The launch that goes with a program: given in its spec, or made by its template.

use std::sync::{Arc, OnceLock};

use super::Program;
use crate::error::Diagnostic;
use crate::launch::{Launch, MAX_ON_DEMAND_BYTES};
use crate::templates::catalogue::{Generator, test_launch};
use crate::templates::reference::{Cost, Maker};

/// Making a launch cannot be cancelled, so one that follows the keys must be quick: these take about 0.1 s.
const LIVE_ELEMENTS: u64 = 1 << 26;
const LIVE_REFERENCE: Cost = Cost { elements: 1 << 22, operations: 1 << 27 };

/// How long a caller can wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// A moment. A large template launch comes without its expected result, and a huge one not at all.
    Live,
    /// As long as it takes.
    Full,
}

#[derive(Clone, Default)]
pub(super) enum Source {
    #[default]
    None,
    Given(Arc<Launch>),
    /// With its live launch, once that has been made.
    Template(Arc<dyn Generator>, OnceLock<Arc<Launch>>),
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if matches!(self, Self::None) { "no launch" } else { "a launch" })
    }
}

impl Program {
    /// Whether its spec or its template gives a launch. Without one there is still a [trial](Self::trial_launch).
    pub fn has_launch(&self) -> bool {
        !matches!(self.source, Source::None)
    }

    /// Whether its loops end, however large its sizes are.
    #[cfg(feature = "app")]
    pub(crate) fn always_ends(&self) -> bool {
        matches!(&self.source, Source::Template(template, _) if template.always_ends())
    }

    /// The launch that the spec itself gives.
    pub(crate) fn given_launch(&self) -> Option<&Launch> {
        if let Source::Given(launch) = &self.source { Some(launch) } else { None }
    }

    /// The launch whose time is estimated. A template's way does not depend on its data, so a large one has none.
    pub(crate) fn timed_launch(&self) -> Result<Arc<Launch>, Diagnostic> {
        if let Source::Template(template, _) = &self.source
            && let Some(why) = template.defies_sampling()
        {
            return Err(Diagnostic::error(why));
        }
        match (&self.source, &self.guide) {
            (Source::Template(template, _), Some(guide)) if template.cost().elements > LIVE_REFERENCE.elements => {
                match template.cost().elements <= MAX_ON_DEMAND_BYTES / 8 {
                    true => Ok(Arc::new(template.launch(&mut Maker::blank(guide)))),
                    false => Err(Diagnostic::error("its buffers are larger than a card's memory")),
                }
            }
            _ => self.launch(Effort::Live),
        }
    }

    /// A launch with its expected results for a launcher to test itself on, and the sizes and factors that it has.
    pub(crate) fn small_launch(&self) -> Option<(Launch, Vec<(&'static str, f64)>)> {
        match (&self.source, &self.guide) {
            (Source::Template(template, _), Some(guide)) => {
                let mut maker = Maker::repeating(guide);
                Some((template.small().launch(&mut maker), maker.numbers))
            }
            _ => Some((self.given_launch()?.clone(), Vec::new())),
        }
    }

    /// The grid, the arguments, the buffers and what is expected of them.
    ///
    /// # Errors
    /// If the spec has no `[launch]`, or a template's sizes are too large to test.
    pub fn launch(&self, effort: Effort) -> Result<Arc<Launch>, Diagnostic> {
        match (&self.source, &self.guide) {
            (Source::Given(launch), _) => Ok(Arc::clone(launch)),
            (Source::Template(template, live), Some(guide)) => {
                let cost = template.cost();
                match (effort, live.get()) {
                    (Effort::Full, _) => test_launch(&**template, guide, true).map(Arc::new),
                    (Effort::Live, Some(launch)) => Ok(Arc::clone(launch)),
                    (Effort::Live, None) if cost.elements > LIVE_ELEMENTS => {
                        Err(Diagnostic::error("the test launch is too large to run live")
                            .help("make its sizes smaller".to_owned()))
                    }
                    (Effort::Live, None) => {
                        let is_small =
                            cost.elements <= LIVE_REFERENCE.elements && cost.operations <= LIVE_REFERENCE.operations;
                        let launch = test_launch(&**template, guide, is_small)?;
                        Ok(Arc::clone(live.get_or_init(|| Arc::new(launch))))
                    }
                }
            }
            _ => {
                let help = "`new --from FILE` writes a spec with one, to be corrected".to_owned();
                Err(Diagnostic::error("there is no launch to run").help(help))
            }
        }
    }
}
