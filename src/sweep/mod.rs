//! Every combination of some settings, generated, analysed and ranked.
//!
//! ```
//! use oxiptx::spec::{Input, Options};
//! use oxiptx::sweep::{Sweep, SweepOptions};
//!
//! let input = Input::from_text("transpose.toml", "template = \"transpose\"");
//! let sweep = Sweep::new(input, Options::default(), &["shared_layout=plain,padded"]).unwrap();
//! let rows = sweep.run(&SweepOptions::default(), |_| {})?;
//! assert_eq!(rows[0].settings[0].1, "padded");
//! # Ok::<(), oxiptx::error::Diagnostic>(())
//! ```

mod axis;
pub(crate) mod measure;
mod table;

use crate::parallel;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use axis::Axis;
pub use measure::Figures;
use serde::{Serialize, Serializer};
#[cfg(feature = "app")]
pub(crate) use table::aligned;
#[cfg(feature = "app")]
pub(crate) use table::legend;
pub use table::{to_csv, to_table};

use self::measure::Meter;
use crate::cache::PtxCache;
use crate::error::Diagnostic;
use crate::gpu::GpuRun;
use crate::limits::MAX_SWEEP_ROWS;
use crate::spec::{Input, Options, Problem, Program};

/// How a sweep is run. The default uses every core, and neither ptxas nor a cache nor a card.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SweepOptions {
    /// Rows to work on at once; 0 means one for each core.
    pub threads: usize,
    /// Take the registers from ptxas, if it is installed.
    pub ptxas: bool,
    /// Time each kernel on the first card, and rank by that.
    pub gpu: bool,
    /// Where to keep figures for the next time.
    pub cache: Option<PtxCache>,
    /// Setting it ends the sweep soon, with the rows that are done.
    pub cancel: Arc<AtomicBool>,
}

/// One combination.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The key and the value of each axis, as `--set` takes them.
    #[serde(serialize_with = "settings_as_object")]
    pub settings: Vec<(String, String)>,
    /// Its figures, unless it is refused.
    pub figures: Option<Figures>,
    /// Why it cannot be generated or launched, or what went wrong when it ran.
    pub refused: Option<String>,
    #[serde(skip)]
    number: usize,
}

pub(crate) fn settings_as_object<S: Serializer>(
    settings: &[(String, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let typed = |text: &str| text.parse::<toml::Value>().unwrap_or_else(|_| text.into());
    serializer.collect_map(settings.iter().map(|(key, value)| (key, typed(value))))
}

/// Sorts rows: the fastest first, then those with no estimate by their conflicts and occupancy, and last the refused.
pub fn rank(rows: &mut [Row]) {
    let key = |row: &Row| row.figures.as_ref().map_or([f64::INFINITY; 5], Figures::order);
    rows.sort_by(|one, other| {
        let differences = key(one).into_iter().zip(key(other)).map(|(one, other)| one.total_cmp(&other));
        differences.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then).then(one.number.cmp(&other.number))
    });
}

/// A spec or a PTX file, and what to vary.
#[derive(Debug, Clone)]
pub struct Sweep {
    input: Input,
    options: Options,
    axes: Vec<Axis>,
    /// For each axis, the place of the spec's own value among its values.
    own: Vec<Option<usize>>,
}

impl Sweep {
    /// Each of `vary` is `KEY=A,B,C`, or just `KEY` for all the values that the app's steppers offer.
    ///
    /// # Errors
    /// Mistakes in the spec, a key that it cannot have, or more than [`MAX_SWEEP_ROWS`] combinations. A value that does
    /// not work is no error: it makes refused rows.
    pub fn new(input: Input, options: Options, vary: &[impl AsRef<str>]) -> Result<Self, Vec<Problem>> {
        let (parameters, mut axes) = (input.parameters(&options)?, Vec::<Axis>::new());
        let failed = |problem| Problem::all(&input.path, "", vec![problem]);
        for text in vary {
            let axis = Axis::new(text.as_ref(), &parameters).map_err(failed)?;
            if axes.iter().any(|other| other.key == axis.key) {
                let help = "give all its values at once, with commas between".to_owned();
                return Err(failed(Diagnostic::error(format!("`{}` is varied twice", axis.key)).help(help)));
            }
            axes.push(axis);
        }
        let count = axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
        if count > MAX_SWEEP_ROWS {
            let message = format!("that makes {count} combinations, and {MAX_SWEEP_ROWS} is the limit");
            return Err(failed(Diagnostic::error(message).help("vary fewer keys, or fewer values".to_owned())));
        }
        let place = |axis: &Axis| {
            let own = parameters.get(&axis.key)?.1.bare();
            axis.values.iter().position(|value| *value == own)
        };
        Ok(Self { own: axes.iter().map(place).collect(), input, options, axes })
    }

    /// What it varies.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// How many rows it has.
    pub fn combinations(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// The place of a row's value on each axis. The last axis turns fastest.
    fn places(&self, number: usize) -> impl Iterator<Item = usize> {
        self.axes.iter().scan(self.combinations(), move |period, axis| {
            *period /= axis.values.len();
            Some(number / *period % axis.values.len())
        })
    }

    fn settings(&self, number: usize) -> Vec<(String, String)> {
        self.axes
            .iter()
            .zip(self.places(number))
            .map(|(axis, at)| (axis.key.clone(), axis.values[at].clone()))
            .collect()
    }

    /// The spec's own row first, and then ever farther ones, so that a sweep which is stopped early is of use.
    fn order(&self) -> Vec<usize> {
        let steps = |(place, own): (usize, &Option<usize>)| own.map_or(0, |own| own.abs_diff(place));
        let mut numbers: Vec<usize> = (0..self.combinations()).collect();
        numbers.sort_by_key(|&number| self.places(number).zip(&self.own).map(steps).sum::<usize>());
        numbers
    }

    fn load(&self, settings: &[(String, String)]) -> Result<(Options, Program), String> {
        let options = self.options.with(settings);
        let first = |problems: &[Problem]| {
            let error = problems.iter().find(|problem| problem.diagnostic.is_error())?;
            Some(error.diagnostic.summary().trim_start_matches("in --set: ").to_owned())
        };
        let program = self.input.load(&options).map_err(|problems| first(&problems).unwrap_or_default())?;
        first(&program.problems).map_or(Ok((options, program)), Err)
    }

    fn row(&self, number: usize, meter: &Meter) -> Row {
        let settings = self.settings(number);
        let figures = self
            .load(&settings)
            .and_then(|(options, program)| meter.figures(&program, self.input.parameters(&options).ok().as_ref()));
        Row { settings, refused: figures.as_ref().err().cloned(), figures: figures.ok(), number }
    }

    /// Works through the combinations and gives them ranked. `progress` sees each row when it is done, from any thread.
    /// Those nearest to the spec's own values are begun first.
    ///
    /// # Errors
    /// Only if a card is asked for and there is none.
    pub fn run(&self, options: &SweepOptions, progress: impl Fn(&Row) + Sync) -> Result<Vec<Row>, Diagnostic> {
        if options.gpu {
            GpuRun::find_device()?;
        }
        let (meter, goes_on) = (Meter::new(options), || !options.cancel.load(Ordering::Relaxed));
        let row =
            |&number: &usize| goes_on().then(|| self.row(number, &meter)).filter(|_| goes_on()).inspect(&progress);
        let mut rows: Vec<Row> = parallel::map(&self.order(), options.threads, row).into_iter().flatten().collect();
        rank(&mut rows);
        Ok(rows)
    }
}
