//! `shapes`: the tensor-core instructions and their layouts.

use clap::Args;

use super::output::{Outcome, print, print_json};
use crate::arch::SmVersion;
use crate::shapes::{Shape, on_chips};

#[derive(Args)]
pub(super) struct ShapesArgs {
    /// An instruction such as mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32, a page such as swizzle-128-bytes, or a
    /// descriptor's number to decode. Without one, all are listed
    #[arg(allow_negative_numbers = true)]
    form: Option<String>,
    /// List only those of this chip
    #[arg(long, value_name = "TARGET", conflicts_with = "form")]
    sm: Option<SmVersion>,
    /// List only those whose name has all of these words, such as "bf16 m16"
    #[arg(long, value_name = "WORDS", default_value = "", hide_default_value = true, conflicts_with = "form")]
    filter: String,
    /// Print the grids as an SVG picture
    #[arg(long, requires = "form", conflicts_with = "json")]
    svg: bool,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

pub(super) fn shapes(args: &ShapesArgs) -> Outcome {
    if let Some(shape) = args.form.as_deref().map(Shape::named).transpose()? {
        return match (args.json, args.svg) {
            (true, _) => print_json(&shape.json()),
            (_, true) => print(&shape.page().slide(&shape.name(), None, &[])),
            _ => print(&shape.text()),
        };
    }
    let chips = SmVersion::chips().filter(|chip| args.sm.is_none_or(|wanted| wanted.plain() == *chip));
    let listed = on_chips(chips).into_iter().filter(|shape| shape.matches(&args.filter));
    if args.json {
        return print_json(
            &listed
                .map(|shape| serde_json::json!({ "form": shape.name(), "targets": shape.targets() }))
                .collect::<Vec<_>>(),
        );
    }
    print(&listed.map(|shape| format!("{:<80} {}\n", shape.name(), shape.targets())).collect::<String>())
}
