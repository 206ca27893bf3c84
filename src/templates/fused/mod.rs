//! Any expression of elementwise operations, in one pass over its arrays.

pub(super) mod expression;

use self::expression::{Expression, Extent, Node};
use super::catalogue::Generator;
use super::params::{MAX_EXTENT, refuse, require_in_range};
use super::parts::{BLOCK_SIZES, MATRIX_EXTENTS, Stream, VECTOR_WIDTHS, alignment_note};
use super::tuning::{Keep, Tune, widest_vector};
use super::{DType, Kernel, LaunchGuide, TargetChoice};
use crate::builder::BodyBuilder;
use crate::error::PtxGenError;
use crate::ir::{CmpOp, PtxType, Register};
use crate::launch::contract::Role;
use crate::launch::formula::size;
use crate::tile::{FLOAT_TYPES, math};

template! {
    /// An expression of matrices, and of vectors that are broadcast along their rows or columns.
    FusedTemplate {
        /// The kernel's name.
        name: String = "fused".into(), Name;
        /// Each name is an array: `x` has rows x cols elements, `x[col]` and `x[row]` are broadcast, and `x[0]` is one number.
        expression: String = "gelu(x + bias[col]) * y".into(), Expression;
        /// The type of all arrays. f16 and bf16 are computed in f32, and rounded once.
        dtype: DType = DType::F32, Choice(FLOAT_TYPES);
        /// Elements that a thread moves at a time.
        vector_width: u32 = 4, Listed(VECTOR_WIDTHS);
        /// Threads in a block.
        block_size: u32 = 256, Listed(BLOCK_SIZES);
        /// Rows in the test launch.
        rows: u32 = 64, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns in the test launch.
        cols: u32 = 256, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Tune for FusedTemplate {
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        let has_lines = Expression::parse(&self.expression).is_ok_and(|it| it.has_lines());
        keep(Self {
            vector_width: widest_vector(self.dtype, if has_lines { self.cols } else { 0 }),
            block_size: 256,
            ..self.clone()
        })
    }
}

impl Generator for FusedTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { dtype, vector_width, block_size, .. } = *self;
        let expression = Expression::parse(&self.expression).map_err(|reason| refuse("expression", reason))?;
        require_in_range("expression", expression.root.largest_number(), dtype)?;
        let mut guide = LaunchGuide::new(
            &self.name,
            format!("out = {}", self.expression.split_whitespace().collect::<Vec<_>>().join(" ")),
            format!("A grid-stride loop over {dtype}, {vector_width} at a time."),
            block_size,
            (size("rows") * "cols").ceil_div(block_size * vector_width),
        )
        .with_any_grid();
        for &(name, extent) in &expression.inputs {
            let shape = match extent {
                Extent::Element => vec![size("rows"), size("cols")],
                Extent::Row => vec![size("rows")],
                Extent::Column => vec![size("cols")],
                Extent::Whole => vec![1.into()],
            };
            guide.buffer((name, Role::Input), dtype, shape, "");
        }
        guide.buffer(("out", Role::Output), dtype, ["rows", "cols"], "; may be an input of that shape");
        guide.rows_and_cols().note_tuning(self, target);
        guide.notes.extend(alignment_note(
            if expression.has_lines() { "a row" } else { "an array" },
            dtype,
            vector_width,
        ));
        let template = self.clone();
        guide.build(target.sm(), |kernel| kernel, move |b| template.body(b, &expression)).map_err(|error| match error {
            PtxGenError::InvalidCall { message, .. } => refuse("expression", message),
            other => other,
        })
    }
}

impl Expression {
    /// Whether an element's row or column counts.
    fn has_lines(&self) -> bool {
        self.inputs.iter().any(|(_, extent)| matches!(extent, Extent::Row | Extent::Column))
    }
}

impl Node {
    fn largest_number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Input(_) => 0.0,
            Self::Apply(_, operands) | Self::Where(operands) => {
                operands.iter().map(Self::largest_number).fold(0.0, f64::max)
            }
        }
    }

    fn emit(&self, b: &mut BodyBuilder, ty: PtxType, inputs: &[Register]) -> Register {
        let operands =
            |b: &mut BodyBuilder, nodes: &[Self]| nodes.iter().map(|node| node.emit(b, ty, inputs)).collect::<Vec<_>>();
        match self {
            Self::Number(number) => b.mov(ty, math::constant(ty, *number)),
            Self::Input(number) => inputs[*number],
            Self::Apply(op, nodes) => {
                let values = operands(b, nodes);
                op.apply(b, [values[0], values[values.len() - 1]], 0.0)
            }
            Self::Where(nodes) => {
                let values = operands(b, nodes);
                let holds = b.pred(values[0]);
                b.select(ty, holds, values[1], values[2])
            }
        }
    }
}

impl FusedTemplate {
    fn body(&self, b: &mut BodyBuilder, expression: &Expression) {
        b.phase("Arguments, and this thread's place in the grid");
        let (dtype, out) = (self.dtype, b.global_param("out"));
        let inputs: Vec<_> = expression.inputs.iter().map(|&(name, extent)| (b.global_param(name), extent)).collect();
        let [rows, cols] = ["rows", "cols"].map(|name| b.load_param_u32(name));
        let (count, wide_cols) =
            (b.ptx("mul.wide.u32", [rows, cols]), expression.has_lines().then(|| b.convert(PtxType::U64, cols)));
        let stream = Stream::of_grid(b, dtype, [self.vector_width, self.block_size], count);
        let with = |extents: &'static [Extent]| {
            inputs.iter().filter(|(_, extent)| extents.contains(extent)).map(|it| it.0).chain([out])
        };
        let mut whole_vectors = stream.whole_vectors(b, &with(&[Extent::Element, Extent::Column]).collect::<Vec<_>>());
        if let Some(vectors) = whole_vectors.filter(|_| expression.has_lines()) {
            b.comment("a vector must not run on into the next row");
            let left_over = b.and(cols, self.vector_width - 1);
            let fits = b.compare(CmpOp::Eq, left_over, 0);
            whole_vectors = Some(b.select(PtxType::U64, fits, vectors, 0));
        }

        b.phase("Load, compute, store");
        stream.for_each(b, &with(&[Extent::Element]).collect::<Vec<_>>(), whole_vectors, |b, places, index, width| {
            let place = wide_cols.map(|cols| {
                let element = if width == 1 { index } else { b.mul(index, width) };
                let row = b.div(element, cols);
                let before = b.mul(row, cols);
                [row, b.sub(element, before)]
            });
            let mut of_elements = places.iter();
            let load = |&(array, extent): &(_, Extent)| {
                let from = match (extent, place) {
                    (Extent::Element, _) => of_elements.next().copied().unwrap_or(array),
                    (Extent::Row, Some([at, _])) | (Extent::Column, Some([_, at])) => b.index(array, at, dtype.bytes()),
                    _ => array,
                };
                dtype.load(b, from, if matches!(extent, Extent::Element | Extent::Column) { width } else { 1 })
            };
            let values: Vec<_> = inputs.iter().map(load).collect();
            let result = |at: usize| {
                let inputs: Vec<_> = values.iter().map(|values| values[at % values.len()]).collect();
                expression.root.emit(b, dtype.computed().stored(), &inputs)
            };
            let results: Vec<_> = (0..width as usize).map(result).collect();
            dtype.store(b, places[places.len() - 1], &results);
        });
        b.ret();
    }
}
