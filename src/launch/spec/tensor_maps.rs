//! `[tensor_maps.*]`.

use super::{Reader, Section};
use crate::launch::argument::unknown_buffer;
use crate::launch::{Buffer, TensorMap};

impl Reader<'_> {
    pub(super) fn tensor_map(&mut self, section: &Section, buffers: &[Buffer]) -> Option<TensorMap> {
        self.check_keys(
            section,
            &[
                "buffer",
                "dims",
                "strides",
                "box",
                "swizzle",
                "element_strides",
                "lower_corner",
                "upper_corner",
                "outside",
                "offset",
                "type",
            ],
        )
        .then_some(())?;
        let name = self.required(section, "buffer")?.as_str().unwrap_or_default();
        let Some(buffer) = buffers.iter().find(|buffer| buffer.name == name) else {
            let error = unknown_buffer(name, buffers.iter().map(|buffer| buffer.name.as_str()));
            return self.report(section.place_of("buffer"), error);
        };
        let dims = self.required(section, "dims").and_then(|value| self.counts(value));
        let box_dims = self.required(section, "box").and_then(|value| self.counts(value));
        let strides = self.optional(section, "strides", Self::counts)?.unwrap_or_default();
        let swizzle = self.optional(section, "swizzle", Self::count)?.unwrap_or(0);
        let element_strides = self.optional(section, "element_strides", Self::counts)?.unwrap_or_default();
        let [lower, upper] = ["lower_corner", "upper_corner"].map(|key| self.optional(section, key, Self::counts));
        let corners =
            Some([lower?, upper?]).filter(|it| *it != [None, None]).map(|it| it.map(Option::unwrap_or_default));
        let fills_nan = self
            .optional(section, "outside", |reader, value| match value.as_str().map(str::to_lowercase).as_deref() {
                Some(fill @ ("zero" | "nan")) => Some(fill == "nan"),
                _ => reader.fail(value.span(), "`outside` is \"zero\" or \"nan\""),
            })?
            .unwrap_or(false);
        let map = TensorMap {
            swizzle,
            element_strides,
            corners,
            fills_nan,
            offset: self.optional(section, "offset", Self::count)?.unwrap_or(0),
            ty: self.optional(section, "type", Self::element_type)?,
            ..TensorMap::new(section.name, name, &dims?, &strides, &box_dims?)
        };
        match map.flaw(buffer.ty) {
            Some((key, message)) => self.fail(section.place_of(key), message),
            None => Some(map),
        }
    }
}
