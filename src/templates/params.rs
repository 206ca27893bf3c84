//! Parameters: each is declared once, with its default, its legal values and its line of help.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::DType;
use crate::choices::Choice;
use crate::error::{Diagnostic, PtxGenError};
use crate::text::{did_you_mean, one_of, quoted};

/// The largest extent of a matrix, so that sums of indices stay within 32 bits.
pub(crate) const MAX_EXTENT: i64 = i32::MAX as i64;

/// The value of a parameter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum ParamValue {
    Text(String),
    Integer(i64),
    Number(f64),
    Flag(bool),
}

/// As it is written in TOML.
impl fmt::Display for ParamValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml::Value::from(self.clone()).fmt(f)
    }
}

impl From<ParamValue> for toml::Value {
    fn from(value: ParamValue) -> Self {
        match value {
            ParamValue::Text(text) => text.into(),
            ParamValue::Integer(integer) => integer.into(),
            ParamValue::Number(number) => number.into(),
            ParamValue::Flag(flag) => flag.into(),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => $make:expr;)+) => {$(
        impl From<$source> for ParamValue {
            fn from(value: $source) -> Self {
                $make(value)
            }
        }
    )+};
}

values_from! {
    String => ParamValue::Text;
    f64 => ParamValue::Number;
    bool => ParamValue::Flag;
    u32 => |value: u32| ParamValue::Integer(value.into());
    u64 => |value: u64| ParamValue::Integer(value.try_into().unwrap_or(i64::MAX));
}

impl<T: Choice> From<T> for ParamValue {
    fn from(choice: T) -> Self {
        Self::Text(choice.to_string())
    }
}

/// The values that a parameter may take.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Domain {
    /// A name in PTX.
    Name,
    Choice(&'static [&'static str]),
    Listed(&'static [i64]),
    /// From 1 up to a limit, with the values that the steppers offer.
    Size(i64, &'static [i64]),
    /// The same from 0 on.
    Count(i64, &'static [i64]),
    Flag,
    /// That of the `fused` template, which reads it itself.
    Expression,
    /// Any finite number, with the values that the steppers offer.
    Number(&'static [f64]),
    /// A macro or a size of the user's own, which takes any value. The steppers go on from the present one.
    Free,
}

/// A parameter of a [`Template`](super::Template): its name, its line of help, its default and its legal values.
#[derive(Debug, Clone)]
pub struct Param {
    pub(crate) name: Cow<'static, str>,
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(crate) help: &'static str,
    pub(crate) default: ParamValue,
    pub(crate) domain: Domain,
}

impl Param {
    /// One of these whole numbers, which stand in rising order. A sweep tries them all.
    pub fn listed(name: &'static str, default: u32, values: &'static [i64], help: &'static str) -> Self {
        Self { name: name.into(), help, default: default.into(), domain: Domain::Listed(values) }
    }

    /// Any whole number from 1 on. The app steps through `steps`.
    pub fn size(name: &'static str, default: u32, steps: &'static [i64], help: &'static str) -> Self {
        Self { name: name.into(), help, default: default.into(), domain: Domain::Size(MAX_EXTENT, steps) }
    }

    /// Any finite number. The app steps through `steps`.
    pub fn number(name: &'static str, default: f64, steps: &'static [f64], help: &'static str) -> Self {
        Self { name: name.into(), help, default: default.into(), domain: Domain::Number(steps) }
    }

    /// One of these words, in lower case.
    pub fn choice(name: &'static str, default: &str, words: &'static [&'static str], help: &'static str) -> Self {
        Self { name: name.into(), help, default: default.to_owned().into(), domain: Domain::Choice(words) }
    }

    /// A macro of a CUDA file or a size of its launch, with its present value.
    pub(crate) fn free(name: &str, value: ParamValue, is_size: bool) -> Self {
        let help = if is_size { "A number for the launch." } else { "A macro of the CUDA source." };
        Self { name: name.to_owned().into(), help, default: value, domain: Domain::Free }
    }

    /// What the steppers offer.
    pub(crate) fn steps(&self) -> Vec<ParamValue> {
        match self.domain {
            Domain::Name | Domain::Expression => Vec::new(),
            Domain::Flag => [false, true].map(ParamValue::Flag).into(),
            Domain::Choice(names) => names.iter().map(|name| ParamValue::Text((*name).to_owned())).collect(),
            Domain::Listed(values) | Domain::Size(_, values) | Domain::Count(_, values) => {
                values.iter().copied().map(ParamValue::Integer).collect()
            }
            Domain::Number(values) => values.iter().copied().map(ParamValue::Number).collect(),
            Domain::Free => match self.default {
                ParamValue::Integer(value) => neighbours(value).into_iter().map(ParamValue::Integer).collect(),
                ParamValue::Number(value) if value != 0.0 => {
                    let factors = if value > 0.0 { [0.5, 1.0, 2.0] } else { [2.0, 1.0, 0.5] };
                    factors.map(|factor| ParamValue::Number(value * factor)).into()
                }
                ParamValue::Flag(_) => [false, true].map(ParamValue::Flag).into(),
                _ => Vec::new(),
            },
        }
    }

    /// The legal values, in words.
    pub(crate) fn allowed(&self) -> String {
        match self.domain {
            Domain::Name => "a name of letters, digits and `_`".to_owned(),
            Domain::Choice(names) => one_of(names),
            Domain::Listed(values) => one_of(values),
            Domain::Size(limit, _) => format!("a whole number from 1 to {limit}"),
            Domain::Count(limit, _) => format!("a whole number from 0 to {limit}"),
            Domain::Flag => "true or false".to_owned(),
            Domain::Expression => "an expression in quotes".to_owned(),
            Domain::Number(_) => "a finite number".to_owned(),
            Domain::Free => "any value".to_owned(),
        }
    }

    /// The value in its proper type and spelling. Letter case, quotes around a number and `128.0` are forgiven.
    pub(crate) fn accept(&self, value: &ParamValue) -> Result<ParamValue, Diagnostic> {
        let number = match value {
            ParamValue::Integer(integer) => Some(*integer as f64),
            ParamValue::Number(number) => Some(*number),
            ParamValue::Text(text) => text.trim().parse().ok(),
            ParamValue::Flag(_) => None,
        };
        let whole = number.filter(|number| number.fract() == 0.0).map(|number| number as i64);
        let mut suggestion = None;
        let accepted = match (self.domain, value) {
            (Domain::Free, _) | (Domain::Flag, ParamValue::Flag(_)) | (Domain::Expression, ParamValue::Text(_)) => {
                Some(value.clone())
            }
            (Domain::Flag, ParamValue::Text(text)) => text.trim().to_lowercase().parse().ok().map(ParamValue::Flag),
            (Domain::Name, ParamValue::Text(text)) => return kernel_name_problem(text).map_or(Ok(value.clone()), Err),
            (Domain::Choice(names), ParamValue::Text(text)) => {
                let plain = if names.contains(&text.as_str()) { text.clone() } else { canonical_choice(text) };
                suggestion = did_you_mean(&plain, names.iter().copied());
                names.contains(&plain.as_str()).then_some(ParamValue::Text(plain))
            }
            (Domain::Name | Domain::Choice(_) | Domain::Flag | Domain::Expression, _) => None,
            (Domain::Count(limit, _), _) => whole.filter(|whole| (0..=limit).contains(whole)).map(ParamValue::Integer),
            (Domain::Listed(values), _) => whole.filter(|whole| values.contains(whole)).map(ParamValue::Integer),
            (Domain::Size(limit, _), _) => whole.filter(|whole| (1..=limit).contains(whole)).map(ParamValue::Integer),
            (Domain::Number(_), _) => number.filter(|number| number.is_finite()).map(ParamValue::Number),
        };
        accepted.ok_or_else(|| {
            let given = quoted(&if let ParamValue::Text(text) = value { text.clone() } else { value.to_string() });
            let allowed = format!("use {}", self.allowed());
            let help = suggestion.map_or_else(|| allowed.clone(), |near| format!("{near} Or {allowed}"));
            Diagnostic::error(format!("`{}` cannot be {given}", self.name)).help(help)
        })
    }
}

/// Two steps either way. A power of two halves and doubles, and any other number moves by the largest that divides it.
fn neighbours(value: i64) -> Vec<i64> {
    let unit = 1i64 << value.trailing_zeros().min(61);
    let steps = match value {
        4 => [2, 3, 4, 8, 16],
        _ if value > 4 && unit == value => [value / 4, value / 2, value, value * 2, value.saturating_mul(4)],
        _ => {
            [-2, -1, 0, 1, 2].map(|steps| value.saturating_add(steps * if value.unsigned_abs() < 8 { 1 } else { unit }))
        }
    };
    steps.into_iter().filter(|&step| step >= 0 || value < 0).collect()
}

fn kernel_name_problem(name: &str) -> Option<Diagnostic> {
    let built = crate::builder::KernelBuilder::new(name).body(|_| {}).build();
    built.err().map(|error| match error {
        PtxGenError::InvalidCall { message, .. } => Diagnostic::error(message),
        other => Diagnostic::error(other.to_string()),
    })
}

/// Lower case, with the names that other tools use for the same thing.
fn canonical_choice(text: &str) -> String {
    let plain = text.trim().to_lowercase().replace(['-', ' '], "_");
    let same = match plain.as_str() {
        "fp16" | "float16" | "half" => "f16",
        "bfloat16" => "bf16",
        "fp32" | "float32" | "float" => "f32",
        "fp64" | "float64" | "double" => "f64",
        "i32" | "int32" => "s32",
        "uint32" => "u32",
        "i8" | "int8" => "s8",
        "fp8" | "fp8_e4m3" | "float8_e4m3fn" => "e4m3",
        "fp4" | "fp4_e2m1" | "float4_e2m1fn_x2" => "e2m1",
        "fp8_e5m2" | "float8_e5m2" => "e5m2",
        "mma.sync" | "mma_sync" => "mma",
        "row_major" => "row",
        "col_major" | "column" | "column_major" => "col",
        other => other,
    };
    same.to_owned()
}

pub(super) fn refuse(parameter: &'static str, reason: String) -> PtxGenError {
    PtxGenError::Refused { parameter, reason }
}

/// Refuses a constant that would be infinite in the type in which `dtype` is computed.
pub(super) fn require_in_range(parameter: &'static str, value: f64, dtype: DType) -> Result<(), PtxGenError> {
    if dtype.computed() == DType::F32 && (value as f32).is_infinite() {
        let reason =
            format!("{parameter} = {value:e} is beyond the range of f32, in which it is applied: try 1e38 at most");
        return Err(refuse(parameter, reason));
    }
    Ok(())
}

/// Of a normalisation, which adds it to a variance.
pub(super) fn require_epsilon(epsilon: f64, dtype: DType) -> Result<(), PtxGenError> {
    if epsilon < 0.0 {
        return Err(refuse("epsilon", "a negative epsilon can make the root NaN: try epsilon = 1e-5".into()));
    }
    require_in_range("epsilon", epsilon, dtype)
}

/// A template's struct. The doc line of each field is also its help in the app and on the command line.
macro_rules! template {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)+ }) => {
        template!(@whole $(#[$doc])* $name {
            $($fields)+
            /// Chooses, for the chip and the sizes, each parameter that affects only speed and that the spec leaves out.
            tuned: bool = false, Flag;
        });
    };
    (@whole $(#[$doc:meta])* $name:ident { $(#[doc = $help:literal] $field:ident: $ty:ty = $default:expr, $domain:expr;)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $(#[doc = $help] pub $field: $ty,)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl $crate::templates::catalogue::Described for $name {
            fn params() -> Vec<$crate::templates::params::Param> {
                use $crate::templates::params::{Domain::*, Param};
                let defaults = Self::default();
                vec![$(Param { name: stringify!($field).into(), help: $help.trim(), default: defaults.$field.into(), domain: $domain },)+]
            }

            fn values(&self) -> Vec<$crate::templates::params::ParamValue> {
                vec![$(self.$field.clone().into(),)+]
            }

            fn is_tuned(&self) -> bool {
                self.tuned
            }

            fn keeping(&self, is_kept: &dyn Fn(&str) -> bool, other: Self) -> Self {
                Self { $($field: if is_kept(stringify!($field)) { self.$field.clone() } else { other.$field },)+ }
            }
        }

        impl $name {
            /// The kernel for a chip, or for exactly one target with [`TargetChoice::exactly`](crate::templates::TargetChoice::exactly).
            /// With `tuned`, a field that has its default counts as left out.
            ///
            /// # Errors
            /// [`PtxGenError::Refused`](crate::PtxGenError::Refused), with the parameter to change and the reason.
            pub fn generate(
                &self,
                target: impl Into<$crate::templates::TargetChoice>,
            ) -> Result<$crate::templates::Kernel, $crate::error::PtxGenError> {
                $crate::templates::catalogue::generate(self, target.into())
            }

            /// A launch of the kernel that `generate` gave, with seeded inputs and the result to expect.
            ///
            /// # Errors
            /// If a value is not legal, or the sizes are beyond [`MAX_TEST_ELEMENTS`](crate::limits::MAX_TEST_ELEMENTS).
            pub fn test_launch(
                &self,
                kernel: &$crate::templates::Kernel,
            ) -> Result<$crate::launch::Launch, $crate::error::Diagnostic> {
                $crate::templates::catalogue::check(self).map_err(|error| $crate::error::Diagnostic::error(error.to_string()))?;
                $crate::templates::catalogue::test_launch(self, &kernel.launch, true)
            }
        }
    };
}
