//! The `args` of `[launch]`.

use toml_edit::{InlineTable, Value};

use super::{Reader, Section, integer};
use crate::launch::argument::{unknown_buffer, unknown_name, untyped_field};
use crate::launch::expression::is_in_name;
use crate::launch::{Argument, ELEMENT_TYPES};
use crate::text::plain_key;

const FORMS: &str = "an argument is a name, a number, an expression, an array of bytes, `{ buffer = \"x\", offset = 16 }`, \
                     `{ f16 = 0.5 }` or `{ fields = [...] }`";

impl Reader<'_> {
    pub(super) fn argument(&mut self, value: &Value) -> Option<Argument> {
        match (value, integer(value)) {
            (Value::String(name), _) if self.names.contains(name.value()) => Some(name.value().as_str().into()),
            (_, Some(integer)) => Some(Argument::Integer(integer)),
            (Value::String(text), _) => match self.evaluate(text.value()) {
                Ok(number) if number.fract() == 0.0 => Some(Argument::Integer(number as i128)),
                Ok(number) => Some(Argument::Float(number)),
                Err(_) if text.value().chars().all(is_in_name) => {
                    let known = self.names.iter().chain(self.numbers.iter().map(|(name, _)| name));
                    self.report(value.span(), unknown_name(text.value(), known.map(String::as_str)))
                }
                Err(problem) => self.report(value.span(), problem),
            },
            (Value::Float(float), _) => Some(Argument::Float(*float.value())),
            (Value::Boolean(flag), _) => Some(Argument::Integer((*flag.value()).into())),
            (Value::Array(_), _) => self.counts(value).map(Argument::Bytes),
            (Value::InlineTable(table), _) => self.described_argument(table),
            _ => self.fail(value.span(), FORMS),
        }
    }

    fn described_argument(&mut self, table: &InlineTable) -> Option<Argument> {
        let section = Section { name: "args", place: table.span(), table };
        if section.get("buffer").is_some() {
            self.check_keys(&section, &["buffer", "offset"]).then_some(())?;
            let name = self.required(&section, "buffer")?.as_str().unwrap_or_default();
            let buffers = &self.names[..self.buffer_count];
            if !buffers.iter().any(|known| known == name) {
                return self
                    .report(section.place_of("buffer"), unknown_buffer(name, buffers.iter().map(String::as_str)));
            }
            return Some(Argument::Offset(
                name.to_owned(),
                self.optional(&section, "offset", Self::count)?.unwrap_or(0),
            ));
        }
        let only = table.iter().next().filter(|_| table.len() == 1).map(|(key, value)| (plain_key(key), value));
        let Some((key, value)) = only else { return self.fail(table.span(), FORMS) };
        match (ELEMENT_TYPES.into_iter().find(|ty| ty.name() == key), value.as_array()) {
            (Some(ty), Some(values)) => values
                .iter()
                .map(|it| Some(Argument::Typed(ty, self.element(ty, it)?)))
                .collect::<Option<_>>()
                .map(Argument::Struct),
            (Some(ty), None) => Some(Argument::Typed(ty, self.element(ty, value)?)),
            (None, Some(fields)) if key == "fields" => {
                fields.iter().map(|field| self.field(field)).collect::<Option<_>>().map(Argument::Struct)
            }
            _ => self.fail(table.span(), FORMS),
        }
    }

    fn field(&mut self, value: &Value) -> Option<Argument> {
        match self.argument(value)? {
            Argument::Integer(_) | Argument::Float(_) => self.report(value.span(), untyped_field()),
            field => Some(field),
        }
    }
}
