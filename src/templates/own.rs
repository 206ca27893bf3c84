//! Templates that a user of the library declares.

use std::marker::PhantomData;
use std::sync::Arc;

use super::catalogue::{self, Entry, Generator};
use super::reference::{Cost, Maker, TestCase};
use super::{Kernel, LaunchGuide, Param, TargetChoice};
use crate::builder::KernelBuilder;
use crate::error::PtxGenError;
use crate::launch::Launch;
use crate::launch::contract::Contract;

/// A kernel of your own, whose parameters step, sweep and compare as those of the built-in templates do.
///
/// After [`register`], a spec can name it. With the feature `app`, `oxiptx::explore` opens the app and the commands on it.
/// `examples/scale.rs` is a whole one.
pub trait Template: 'static {
    /// What a spec writes after `template =`.
    const NAME: &'static str;
    /// What it computes, in one sentence.
    const ABOUT: &'static str;

    /// Its parameters. Their names are in lower case.
    fn params() -> Vec<Param>;

    /// Its kernel. The target is set afterwards, and so are the threads of [`launch`](Self::launch).
    ///
    /// # Errors
    /// [`PtxGenError::refused`] for values that do not work together.
    fn kernel(values: &Values, target: TargetChoice) -> Result<KernelBuilder, PtxGenError>;

    /// The grid, the arguments and the inputs. It is called after each key, so it should be quick.
    fn launch(values: &Values) -> Launch;

    /// The same launch, with what is expected of its buffers.
    fn reference(values: &Values, launch: Launch) -> Launch;
}

/// A legal value for each of a template's parameters.
///
/// # Panics
/// Each method panics if the template has no parameter of that name and kind.
#[derive(Debug, Clone)]
pub struct Values(toml::Table);

impl Values {
    #[track_caller]
    fn get<'a, T>(&'a self, name: &str, read: fn(&'a toml::Value) -> Option<T>) -> T {
        self.0.get(name).and_then(read).unwrap_or_else(|| panic!("the template has no such parameter `{name}`"))
    }

    /// That of a [`Param::listed`] or a [`Param::size`].
    #[track_caller]
    pub fn count(&self, name: &str) -> u32 {
        self.get(name, |value| value.as_integer()?.try_into().ok())
    }

    /// That of a [`Param::number`].
    #[track_caller]
    pub fn number(&self, name: &str) -> f64 {
        self.get(name, toml::Value::as_float)
    }

    /// That of a [`Param::choice`].
    #[track_caller]
    pub fn choice(&self, name: &str) -> &str {
        self.get(name, toml::Value::as_str)
    }
}

struct Instance<T>(Values, PhantomData<fn() -> T>);

impl<T: Template> TestCase for Instance<T> {
    /// It is unknown, and up to the template's author.
    fn cost(&self) -> Cost {
        Cost { elements: 0, operations: 0 }
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self(self.0.clone(), PhantomData))
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let launch = T::launch(&self.0);
        if maker.with_reference { T::reference(&self.0, launch) } else { launch }
    }
}

impl<T: Template> Generator for Instance<T> {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let builder = T::kernel(&self.0, target)?;
        let Launch { grid, block, dynamic_shared, .. } = T::launch(&self.0);
        let (module, ptx) = builder.target(target.sm()).block_size(block).build_both()?;
        let entry = module.kernels().next().map_or("", |kernel| &kernel.name);
        let guide = LaunchGuide::new(entry, T::ABOUT.to_owned(), T::ABOUT.to_owned(), 0, 0.into());
        let (grid, contract) = (format!("{grid:?}"), Contract::default());
        Ok(Kernel { launch: LaunchGuide { grid, block, dynamic_shared, contract, ..guide }, module, ptx })
    }

    #[cfg(feature = "app")]
    fn always_ends(&self) -> bool {
        false
    }
}

fn load<T: Template>(given: toml::Table) -> Result<Arc<dyn Generator>, toml::de::Error> {
    let defaults = T::params().into_iter().map(|param| (param.name.into_owned(), param.default.into()));
    Ok(Arc::new(Instance::<T>(Values(defaults.chain(given).collect()), PhantomData)))
}

/// From now on, specs in this process can name the template.
pub fn register<T: Template>() {
    catalogue::add(
        const { &Entry { name: T::NAME, about: T::ABOUT, params: T::params, load: load::<T>, tune: |values, _| values } },
    );
}
