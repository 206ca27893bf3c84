//! Templates with parameters drawn from a seeded generator, written as the specs that users would write.

use oxiptx::SmVersion;
use oxiptx::spec::{Input, Options, Program};

const EXTENTS: &str = "1 7 8 33 64 72 100 136";
const BLOCKS: &str = "32 64 256 1024";
const WIDTHS: &str = "1 2 4 8";
const FLOATS: &str = "f16 bf16 f32 f64";
const LAYOUTS: &str = "plain padded swizzled";

pub const TEMPLATES: [(&str, &[(&str, &str)]); 8] = [
    (
        "attention",
        &[
            ("dtype", "f16 bf16"),
            ("mask", "none causal"),
            ("head_dim", "16 32 64 128"),
            ("warps", "1 2 4 8"),
            ("tile_keys", "16 32 64 128"),
            ("shared_layout", LAYOUTS),
            ("heads", "1 2"),
            ("sequence", EXTENTS),
        ],
    ),
    (
        "norm",
        &[
            ("kind", "layer rms"),
            ("affine", "none weight weight_bias"),
            ("dtype", FLOATS),
            ("per_row", "warp block"),
            ("vector_width", WIDTHS),
            ("block_size", BLOCKS),
            ("rows", "1 5"),
            ("cols", "1 7 64 333"),
        ],
    ),
    (
        "scan",
        &[
            ("op", "sum max min"),
            ("mode", "inclusive exclusive"),
            ("dtype", "f16 bf16 f32 f64 s32 u32"),
            ("vector_width", WIDTHS),
            ("block_size", BLOCKS),
            ("rows", "1 3"),
            ("cols", "1 7 64 333 2050"),
        ],
    ),
    (
        "elementwise",
        &[
            ("op", "add div ne gelu softplus log"),
            ("dtype", FLOATS),
            ("vector_width", WIDTHS),
            ("block_size", BLOCKS),
            ("n", "1 7 255 1003"),
        ],
    ),
    (
        "reduction",
        &[
            ("op", "sum max min product mean l1 l2"),
            ("scope", "whole rows"),
            ("dtype", "f16 bf16 f32 f64 s32 u32"),
            ("vector_width", WIDTHS),
            ("block_size", BLOCKS),
            ("rows", "1 3 20"),
            ("cols", "1 7 64 333 1030"),
        ],
    ),
    (
        "softmax",
        &[
            ("dtype", FLOATS),
            ("per_row", "warp block"),
            ("vector_width", WIDTHS),
            ("block_size", BLOCKS),
            ("rows", "1 5 9"),
            ("cols", "1 7 64 333"),
        ],
    ),
    (
        "transpose",
        &[
            ("shared_layout", LAYOUTS),
            ("dtype", FLOATS),
            ("route", "shared shared direct"),
            ("tile", "32 64"),
            ("warps", "2 8 32"),
            ("rows", EXTENTS),
            ("cols", EXTENTS),
        ],
    ),
    (
        "gemm",
        &[
            ("dtype", "f16 f16 bf16 tf32 f32 f64 s8 e4m3 e5m2"),
            ("path", "auto auto auto fma"),
            ("tile_m", "16 32 64 128 256"),
            ("tile_n", "16 32 64 256"),
            ("tile_k", "8 16 32 32 64 128"),
            ("warps_m", "1 2 4"),
            ("warps_n", "1 2 4"),
            ("stages", "1 2 3 4"),
            ("shared_layout", LAYOUTS),
            ("layout_a", "row col"),
            ("layout_b", "row col"),
            ("layout_c", "row col"),
            ("output_type", "auto auto f16 bf16 f32"),
            ("alpha", "1.0 -0.5 2.0"),
            ("beta", "0.0 2.0"),
            ("epilogue", "none none relu gelu silu bias bias_relu bias_gelu bias_silu"),
            ("m", EXTENTS),
            ("n", EXTENTS),
            ("k", EXTENTS),
        ],
    ),
];

/// `None` if the template refuses, which it must do with advice.
pub fn generate(template: &str, sm: SmVersion, set: &[String]) -> Option<Program> {
    let mut options = Options::default();
    (options.sm, options.set) = (Some(sm), set.to_vec());
    let loaded = Input::from_text("k.toml", &format!("template = \"{template}\"")).load(&options);
    let is_reasoned = |text: &str| {
        let words: &[_] = if template == "gemm" { &[": try "] } else { &["try ", "would", "needs", "cannot be"] };
        words.iter().any(|word| text.contains(word)) && !text.contains(".rs:")
    };
    loaded
        .inspect_err(|problems| {
            assert!(is_reasoned(&problems[0].diagnostic.message), "{template} {set:?}: {}", problems[0])
        })
        .ok()
}

/// So many kernels of a template, each with a description for failures.
pub fn random(template: &'static str, seed: u64, count: usize) -> impl Iterator<Item = (String, Program)> {
    let chips = [SmVersion::Sm75, SmVersion::Sm80, SmVersion::Sm86, SmVersion::Sm90, SmVersion::Sm100];
    random_with(template, seed, count, &chips, &[])
}

/// The same for some chips, with some values fixed.
pub fn random_with(
    template: &'static str,
    seed: u64,
    count: usize,
    chips: &[SmVersion],
    fixed: &[String],
) -> impl Iterator<Item = (String, Program)> + use<> {
    let (mut rng, (_, params)) =
        (fastrand::Rng::with_seed(seed), TEMPLATES.into_iter().find(|(name, _)| *name == template).unwrap());
    let attempts = (0..60 * count).filter_map(move |_| {
        let sm = *rng.choice(chips).unwrap();
        let set: Vec<String> = params
            .iter()
            .map(|(key, values)| format!("{key}={}", rng.choice(values.split(' ').collect::<Vec<_>>()).unwrap()))
            .chain(fixed.iter().cloned())
            .collect();
        Some((format!("{template} --sm {sm} --set {}", set.join(" --set ")), generate(template, sm, &set)?))
    });
    let found: Vec<_> = attempts.take(count).collect();
    assert_eq!(found.len(), count, "{template} refuses nearly everything");
    found.into_iter()
}
