//! `out[i] = op(a[i])`, or `op(a[i], b[i])`.

use super::catalogue::Generator;
use super::parts::{BLOCK_SIZES, Stream, VECTOR_WIDTHS, alignment_note};
use super::tuning::{Keep, Tune, widest_vector};
use super::{DType, Kernel, LaunchGuide, TargetChoice};
use crate::builder::BodyBuilder;
use crate::error::PtxGenError;
use crate::ir::{CmpOp, PtxType, Register};
use crate::launch::contract::Role;
use crate::launch::formula::size;
use crate::tile::{FLOAT_TYPES, math};

choices! {
    /// What is done to each element. A comparison gives 1 or 0 in the same type.
    ElementwiseOp {
        /// `a + b`
        Add = "add",
        /// `a - b`
        Sub = "sub",
        /// `a * b`
        Mul = "mul",
        /// `a / b`
        Div = "div",
        /// The smaller; a NaN loses.
        Min = "min",
        /// The larger; a NaN loses.
        Max = "max",
        /// `a == b`
        Eq = "eq",
        /// `a != b`
        Ne = "ne",
        /// `a < b`
        Lt = "lt",
        /// `a <= b`
        Le = "le",
        /// `a > b`
        Gt = "gt",
        /// `a >= b`
        Ge = "ge",
        /// `-a`
        Neg = "neg",
        /// `|a|`
        Abs = "abs",
        /// `a * a`
        Square = "square",
        /// `a * factor`
        Scale = "scale",
        /// `1 / a`
        Reciprocal = "reciprocal",
        /// The square root.
        Sqrt = "sqrt",
        /// `1 / sqrt(a)`
        Rsqrt = "rsqrt",
        /// `e^a`
        Exp = "exp",
        /// The natural logarithm.
        Log = "log",
        /// `a` where it is not negative, and else 0.
        Relu = "relu",
        /// `a` where it is not negative, and else `a * factor`.
        LeakyRelu = "leaky_relu",
        /// `1 / (1 + e^-a)`
        Sigmoid = "sigmoid",
        /// The hyperbolic tangent.
        Tanh = "tanh",
        /// GELU in its tanh form.
        Gelu = "gelu",
        /// `a * sigmoid(a)`
        Silu = "silu",
        /// `ln(1 + e^a)`
        Softplus = "softplus",
    }
}

impl ElementwiseOp {
    /// Whether it takes a second array.
    pub const fn is_binary(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max)
            || self.comparison().is_some()
    }

    const fn comparison(self) -> Option<CmpOp> {
        match self {
            Self::Eq => Some(CmpOp::Eq),
            Self::Ne => Some(CmpOp::Neu),
            Self::Lt => Some(CmpOp::Lt),
            Self::Le => Some(CmpOp::Le),
            Self::Gt => Some(CmpOp::Gt),
            Self::Ge => Some(CmpOp::Ge),
            _ => None,
        }
    }
}

template! {
    /// One operation on every element.
    ElementwiseTemplate {
        /// The kernel's name.
        name: String = "elementwise".into(), Name;
        /// The operation. A comparison gives 1 or 0, and gelu is the tanh form.
        op: ElementwiseOp = ElementwiseOp::Add, Choice(ElementwiseOp::NAMES);
        /// The type of the elements. f16 and bf16 are computed in f32.
        dtype: DType = DType::F32, Choice(FLOAT_TYPES);
        /// Elements that a thread moves at a time.
        vector_width: u32 = 4, Listed(VECTOR_WIDTHS);
        /// Threads in a block.
        block_size: u32 = 256, Listed(BLOCK_SIZES);
        /// The factor of scale, and the slope of leaky_relu below zero.
        factor: f64 = 0.01, Number(&[-1.0, 0.01, 0.1, 0.2, 0.5, 2.0]);
        /// Elements in the test launch.
        n: u64 = 10_000, Size(1 << 40, &[1, 31, 1000, 10_000, 65_536, 100_003, 1_000_000]);
    }
}

impl Tune for ElementwiseTemplate {
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        keep(Self { vector_width: widest_vector(self.dtype, 0), block_size: 256, ..self.clone() })
    }
}

impl Generator for ElementwiseTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { op, dtype, vector_width, block_size, .. } = *self;
        if matches!(op, ElementwiseOp::Scale | ElementwiseOp::LeakyRelu) {
            super::params::require_in_range("factor", self.factor, dtype)?;
        }
        let mut guide = LaunchGuide::new(
            &self.name,
            format!("out[i] = {op}(a[i]{})", if op.is_binary() { ", b[i]" } else { "" }),
            format!("A grid-stride loop over {dtype}, {vector_width} at a time."),
            block_size,
            size("n").ceil_div(block_size * vector_width),
        )
        .with_any_grid();
        for input in self.inputs() {
            guide.buffer((input, Role::Input), dtype, ["n"], "");
        }
        guide.buffer(("out", Role::Output), dtype, ["n"], "; may be an input");
        guide.size("n", PtxType::U64, "the number of elements").note_tuning(self, target);
        guide.notes.extend(alignment_note("an array", dtype, vector_width));
        let template = self.clone();
        guide.build(target.sm(), |kernel| kernel, move |b| template.body(b))
    }
}

impl ElementwiseTemplate {
    fn inputs(&self) -> &'static [&'static str] {
        if self.op.is_binary() { &["a", "b"] } else { &["a"] }
    }

    fn body(&self, b: &mut BodyBuilder) {
        b.phase("Arguments, and this thread's place in the grid");
        let arrays: Vec<_> = self.inputs().iter().chain(&["out"]).map(|name| b.global_param(name)).collect();
        let count = b.load_param_u64("n");
        let stream = Stream::of_grid(b, self.dtype, [self.vector_width, self.block_size], count);
        let whole_vectors = stream.whole_vectors(b, &arrays);

        b.phase(&format!("Load, {}, store", self.op));
        stream.for_each(b, &arrays, whole_vectors, |b, places, _, width| {
            let (out, inputs) = (places[places.len() - 1], &places[..places.len() - 1]);
            let values: Vec<_> = inputs.iter().map(|&input| self.dtype.load(b, input, width)).collect();
            let (firsts, seconds) = (&values[0], &values[values.len() - 1]);
            let results: Vec<_> =
                firsts.iter().zip(seconds).map(|(&x, &y)| self.op.apply(b, [x, y], self.factor)).collect();
            self.dtype.store(b, out, &results);
        });
        b.ret();
    }
}

impl ElementwiseOp {
    /// A unary one ignores `y`.
    pub(super) fn apply(self, b: &mut BodyBuilder, [x, y]: [Register; 2], factor: f64) -> Register {
        use ElementwiseOp::*;
        match self {
            Add => b.add(x, y),
            Sub => b.sub(x, y),
            Mul | Square => b.mul(x, y),
            Div => b.div(x, y),
            Min => b.min(x, y),
            Max => b.max(x, y),
            Eq | Ne | Lt | Le | Gt | Ge => {
                let holds = b.compare(self.comparison().unwrap_or(CmpOp::Eq), x, y);
                b.select(x.ty(), holds, math::constant(x.ty(), 1.0), math::constant(x.ty(), 0.0))
            }
            Neg => math::unary(b, "neg", x),
            Abs => math::unary(b, "abs", x),
            Scale => math::times(b, x, factor),
            Reciprocal => math::unary(b, "rcp.rn", x),
            Sqrt => math::unary(b, "sqrt.rn", x),
            Rsqrt if x.ty() == PtxType::F32 => math::unary(b, "rsqrt.approx", x),
            Rsqrt => {
                let root = math::unary(b, "sqrt.rn", x);
                math::unary(b, "rcp.rn", root)
            }
            Exp => math::exp(b, x),
            Log => math::log(b, x),
            Relu => math::relu(b, x),
            LeakyRelu => math::leaky_relu(b, x, factor),
            Sigmoid => math::sigmoid(b, x),
            Tanh => math::tanh(b, x),
            Gelu => math::gelu(b, x),
            Silu => math::silu(b, x),
            Softplus => math::softplus(b, x),
        }
    }
}
