//! The parameter under the editor's cursor, and its next value up or down.

use std::sync::LazyLock;

use super::document::Spec;
use crate::arch::SmVersion;
use crate::error::Span;
use crate::templates::params::{Domain, Param, ParamValue};

/// A `key = value` that the app can explain and step.
#[derive(Debug, Clone)]
pub(crate) struct Knob {
    pub(crate) param: Param,
    /// Where its value stands.
    pub(crate) span: Span,
    /// `None` if what is written there is not legal.
    value: Option<ParamValue>,
}

static CHIPS: LazyLock<Vec<i64>> = LazyLock::new(|| SmVersion::chips().map(|sm| sm.number().into()).collect());

impl Knob {
    /// The knob on a line, counted from 1. Of several, the last that starts at or before the byte `column`.
    pub(crate) fn at(text: &str, line: u32, column: u32) -> Option<Self> {
        let mut spec = Spec::parse(text).ok()?;
        let (params, sm) = (spec.template().map_or_else(Vec::new, |entry| (entry.params)()), spec.sm());
        let on_line = spec.settings.iter().take(256).filter_map(|setting| {
            let [key, value] = setting.place.clone()?.map(|bytes| Span::of_range(text, bytes));
            (value.line == line).then_some((setting, key.column, value))
        });
        let (setting, _, span) =
            on_line.min_by_key(|&(_, start, _)| (start > column + 1, start.abs_diff(column + 1)))?;
        if !setting.is_param && setting.key == "sm" {
            let param = Param {
                name: "sm".into(),
                help: "The chip.",
                default: ParamValue::Integer(80),
                domain: Domain::Listed(&CHIPS),
            };
            return Some(Self { param, span, value: sm.map(|sm| ParamValue::Integer(sm.chip.number().into())) });
        }
        let param = match spec.find("template", false) {
            Some(_) => params.into_iter().find(|param| param.name == setting.key),
            None => setting.as_param(),
        }
        .filter(|_| setting.is_param)?;
        let value = setting.value.as_ref().and_then(|value| param.accept(value).ok());
        Some(Self { param, span, value })
    }

    /// The next value, as TOML. Choices go round; numbers stop at the ends, and give `None` there.
    pub(crate) fn step(&self, up: bool) -> Option<String> {
        let mut steps = self.param.steps();
        if !up {
            steps.reverse();
        }
        let number = |value: &ParamValue| match *value {
            ParamValue::Integer(integer) => Some(integer as f64),
            ParamValue::Number(number) => Some(number),
            _ => None,
        };
        let next = match &self.value {
            _ if steps.is_empty() => None,
            None => Some(&self.param.default),
            Some(choice @ (ParamValue::Text(_) | ParamValue::Flag(_))) => {
                steps.iter().skip_while(|step| *step != choice).nth(1).or(steps.first())
            }
            Some(value) => {
                steps.iter().find(|step| if up { number(step) > number(value) } else { number(step) < number(value) })
            }
        };
        next.map(ToString::to_string)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(line: &str, up: bool) -> Option<String> {
        Knob::at(&format!("template = \"gemm\"\n{line}"), 2, 0)?.step(up)
    }

    #[test]
    fn numbers_stop_at_the_ends_and_choices_go_round() {
        assert_eq!(step("params.tile_m = 128", true).unwrap(), "256");
        assert_eq!(step("params.tile_m = 256", true), None);
        assert_eq!(step("params.m = 300", false).unwrap(), "256");
        assert_eq!(step("params.alpha = 1", true).unwrap(), "2.0");
        assert_eq!(step("params.dtype = \"E5M2\"", true).unwrap(), "\"f16\"");
        assert_eq!(step("sm = \"h100\"", true).unwrap(), "100");
    }

    #[test]
    fn a_wrong_value_steps_to_the_default_and_free_text_does_not_step() {
        assert_eq!(step("params.tile_m = 100", true).unwrap(), "128");
        assert_eq!(step("params.name = \"k\"", true), None);
    }

    #[test]
    fn a_macro_steps_on_from_its_own_value() {
        let steps = |value| {
            [false, true].map(|up| Knob::at(&format!("cuda = \"k.cu\"\nparams.TILE = {value}"), 2, 0)?.step(up))
        };
        for (value, down, up) in [("32", "16", "64"), ("1", "0", "2"), ("96", "64", "128"), ("true", "false", "false")]
        {
            assert_eq!(steps(value), [Some(down.to_owned()), Some(up.to_owned())]);
        }
    }

    #[test]
    fn the_cursor_chooses_among_the_keys_of_an_inline_table() {
        let text = "template = \"gemm\"\nparams = { tile_m = 64, stages = 2 }";
        assert_eq!(Knob::at(text, 2, 0).unwrap().param.name, "tile_m");
        assert_eq!(Knob::at(text, 2, 30).unwrap().param.name, "stages");
    }
}
