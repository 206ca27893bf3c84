//! Templates with parameters drawn from a seeded generator, written as the specs that users would write.

use oxiptx::SmVersion;
use oxiptx::spec::{Input, Options, Program};

const EXTENTS: &str = "1 7 8 33 64 72 100 136";
const BLOCKS: &str = "32 64 256 1024";
const WIDTHS: &str = "1 2 4 8";
const FLOATS: &str = "f16 bf16 f32 f64";
const LAYOUTS: &str = "plain padded swizzled";

pub const TEMPLATES: [(&str, &[(&str, &str)]); 11] = [
    (
        "conv2d",
        &[
            ("dtype", "f16 f16 bf16 tf32 f32"),
            ("window", "1 2 3 5"),
            ("stride", "1 2 3"),
            ("padding", "0 1 2"),
            ("epilogue", "none bias_relu"),
            ("tile_m", "32 64 128"),
            ("tile_k", "16 32 64"),
            ("warps_m", "2 4"),
            ("split_k", "1 1 3"),
            ("batch", "1 3"),
            ("height", "1 6 11"),
            ("width", "2 7 13"),
            ("channels", "3 8 24 40"),
            ("filters", "5 24 72"),
        ],
    ),
    (
        "fused",
        &[
            ("expression", "x silu(x)*y+b[col]-s[row] where(x>y,log(x)/t[0],-min(y,0.5)) 2*tanh(x-1e-1)"),
            ("dtype", FLOATS),
            ("vector_width", WIDTHS),
            ("block_size", BLOCKS),
            ("rows", "1 5 37"),
            ("cols", "1 7 64 200"),
        ],
    ),
    (
        "batch_norm",
        &[
            ("mode", "training inference"),
            ("dtype", "f16 bf16 f32"),
            ("block_rows", "32 256"),
            ("rows", "1 2 33 300"),
            ("cols", EXTENTS),
        ],
    ),
    (
        "attention",
        &[
            ("dtype", "f16 bf16"),
            ("mask", "none causal"),
            ("head_dim", "16 32 64 128 256"),
            ("path", "mma auto"),
            ("stages", "1 2"),
            ("split_keys", "1 1 1 3"),
            ("kv_heads", "0 0 1"),
            ("kv_sequence", "0 0 5 150"),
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
            ("held", "0 8 16"),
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
            ("rounds", "1 2 8"),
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
            ("held", "0 8 16"),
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

/// What a GEMM for shipping may have, on a card so small that a persistent CTA gets several tiles.
const SHIPPED_GEMM: &[(&str, &str)] = &[
    ("card.sms", "2 3"),
    ("dtype", "f16 bf16 tf32 e4m3 e4m3 s8"),
    ("layout_b", "row col col"),
    ("layout_c", "row row row col"),
    ("tile_m", "64 128 128"),
    ("tile_n", "64 128"),
    ("tile_k", "32 64 128"),
    ("warps_m", "1 2"),
    ("stages", "1 2 3"),
    ("cluster", "1 2"),
    ("persistent", "false true"),
    ("raster", "1 2"),
    ("store", "threads tma"),
    ("setmaxnreg", "false false true"),
    ("split_k", "1 1 3"),
    ("scales", "none none none tensor row block mx"),
    ("promote", "false false true"),
    ("factors", "constant arguments"),
    ("output_type", "auto f16 f32"),
    ("alpha", "1.0 2.0"),
    ("beta", "0.0 -1.0"),
    ("epilogue", "none bias_relu"),
    ("batch", "1 1 2"),
    ("groups", "1 1 4"),
    ("m", "7 136 300"),
    ("n", "33 72 200"),
    ("k", "40 100 272"),
];

/// So many of those, for one chip.
pub fn random_shipped_gemms(seed: u64, count: usize, sm: SmVersion) -> impl Iterator<Item = (String, Program)> {
    drawn(("gemm", SHIPPED_GEMM), seed, count, &[sm], &[])
}

/// `None` if the template refuses, which it must do with advice.
pub fn generate(template: &str, sm: SmVersion, set: &[String]) -> Option<Program> {
    let mut options = Options::default();
    (options.sm, options.set) = (Some(sm), set.to_vec());
    let loaded = Input::from_text("k.toml", &format!("template = \"{template}\"")).load(&options);
    let is_reasoned = |text: &str| {
        let words: &[_] = if ["gemm", "conv2d", "attention"].contains(&template) {
            &[": try "]
        } else {
            &["try ", "would", "needs", "cannot be"]
        };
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
    drawn(TEMPLATES.into_iter().find(|(name, _)| *name == template).unwrap(), seed, count, chips, fixed)
}

fn drawn(
    (template, params): (&'static str, &[(&str, &str)]),
    seed: u64,
    count: usize,
    chips: &[SmVersion],
    fixed: &[String],
) -> impl Iterator<Item = (String, Program)> + use<> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let attempts = (0..200 * count).filter_map(move |_| {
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
