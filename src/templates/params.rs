//! Parameters: each is declared once, with its default, its legal values and its line of help.

use std::fmt;

use serde::Serialize;

use super::DType;
use crate::error::{Diagnostic, PtxGenError};
use crate::text::{did_you_mean, one_of, quoted};

/// The largest extent of a matrix, so that sums of indices stay within 32 bits.
pub(crate) const MAX_EXTENT: i64 = i32::MAX as i64;

/// The value of a parameter.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

/// The values that a parameter may take.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Domain {
    /// A name in PTX.
    Name,
    Choice(&'static [&'static str]),
    Listed(&'static [i64]),
    /// From 1 up to a limit, with the values that the steppers offer.
    Size(i64, &'static [i64]),
    /// Any finite number, with the values that the steppers offer.
    Number(&'static [f64]),
}

/// What is known of a parameter apart from its current value.
#[derive(Debug, Clone)]
pub(crate) struct Param {
    pub(crate) name: &'static str,
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(crate) help: &'static str,
    pub(crate) default: ParamValue,
    pub(crate) domain: Domain,
}

impl Param {
    /// What the steppers offer.
    pub(crate) fn steps(&self) -> Vec<ParamValue> {
        match self.domain {
            Domain::Name => Vec::new(),
            Domain::Choice(names) => names.iter().map(|name| ParamValue::Text((*name).to_owned())).collect(),
            Domain::Listed(values) | Domain::Size(_, values) => {
                values.iter().copied().map(ParamValue::Integer).collect()
            }
            Domain::Number(values) => values.iter().copied().map(ParamValue::Number).collect(),
        }
    }

    /// The legal values, in words.
    pub(crate) fn allowed(&self) -> String {
        match self.domain {
            Domain::Name => "a name of letters, digits and `_`".to_owned(),
            Domain::Choice(names) => one_of(names),
            Domain::Listed(values) => one_of(values),
            Domain::Size(limit, _) => format!("a whole number from 1 to {limit}"),
            Domain::Number(_) => "a finite number".to_owned(),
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
            (Domain::Name, ParamValue::Text(text)) => return kernel_name_problem(text).map_or(Ok(value.clone()), Err),
            (Domain::Choice(names), ParamValue::Text(text)) => {
                let plain = canonical_choice(text);
                suggestion = did_you_mean(&plain, names.iter().copied());
                names.contains(&plain.as_str()).then_some(ParamValue::Text(plain))
            }
            (Domain::Name | Domain::Choice(_), _) => None,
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

/// An enum whose members a spec names.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every member.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];
            #[allow(dead_code, reason = "a template may offer only some of the members")]
            pub(crate) const NAMES: &[&str] = &[$($text,)+];

            /// Its name in a spec.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl From<$name> for $crate::templates::params::ParamValue {
            fn from(choice: $name) -> Self {
                Self::Text(choice.name().to_owned())
            }
        }
    };
}

/// A template's struct. The doc line of each field is also its help in the app and on the command line.
macro_rules! template {
    ($(#[$doc:meta])* $name:ident { $(#[doc = $help:literal] $field:ident: $ty:ty = $default:expr, $domain:expr;)+ }) => {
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
                vec![$(Param { name: stringify!($field), help: $help.trim(), default: defaults.$field.into(), domain: $domain },)+]
            }

            fn values(&self) -> Vec<$crate::templates::params::ParamValue> {
                vec![$(self.$field.clone().into(),)+]
            }
        }

        impl $name {
            /// The kernel for a chip, or for exactly one target with [`TargetChoice::exactly`](crate::templates::TargetChoice::exactly).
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
