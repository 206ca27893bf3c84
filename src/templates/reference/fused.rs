//! The reference of a fused expression.

use super::{Cost, Maker, TestCase, epsilon, overflowed, tolerance};
use crate::launch::Launch;
use crate::templates::elementwise::{ElementwiseOp, ElementwiseTemplate};
use crate::templates::fused::FusedTemplate;
use crate::templates::fused::expression::{Expression, Extent, Node};

impl Node {
    /// Whether it has an operation that negative inputs, or those near 0, would make a poor test of.
    fn wants_positive_inputs(&self) -> bool {
        use ElementwiseOp::{Div, Log, Reciprocal, Rsqrt, Sqrt};
        match self {
            Self::Number(_) | Self::Input(_) => false,
            Self::Apply(Div | Log | Reciprocal | Rsqrt | Sqrt, _) => true,
            Self::Apply(_, operands) | Self::Where(operands) => operands.iter().any(Self::wants_positive_inputs),
        }
    }
}

impl FusedTemplate {
    /// The value, and how far the kernel's may lie from it: each operation passes on its operands' errors, and adds its own.
    fn reference(&self, node: &Node, input: &dyn Fn(usize) -> f64, one: &mut ElementwiseTemplate) -> [f64; 2] {
        let step = epsilon(self.dtype.computed());
        let (op, operands) = match node {
            Node::Number(number) => {
                return [*number, if f64::from(*number as f32) == *number { 0.0 } else { step * number.abs() }];
            }
            Node::Input(number) => return [input(*number), 0.0],
            Node::Where(operands) => {
                let [[condition, doubt], then, otherwise] =
                    [0, 1, 2].map(|at| self.reference(&operands[at], input, one));
                let [value, error] = if condition == 0.0 { otherwise } else { then };
                return [
                    value,
                    error + if doubt > condition.abs() / 2.0 { (then[0] - otherwise[0]).abs() } else { 0.0 },
                ];
            }
            Node::Apply(op, operands) => (*op, operands),
        };
        let [x, dx] = self.reference(&operands[0], input, one);
        let [y, dy] = operands.get(1).map_or([0.0; 2], |node| self.reference(node, input, one));
        one.op = op;
        let value = overflowed(self.dtype, one.reference(x, y));
        let corners =
            [[dx, dy], [dx, -dy], [-dx, dy], [-dx, -dy]].map(|[dx, dy]| (one.reference(x + dx, y + dy) - value).abs());
        let own = if op.is_binary() { value.abs() } else { (8.0 + x.abs()) * value.abs() + 4.0 };
        [value, corners.into_iter().fold(0.0, f64::max) + step * own]
    }
}

impl TestCase for FusedTemplate {
    fn cost(&self) -> Cost {
        let inputs = Expression::parse(&self.expression)
            .map_or(0, |it| it.inputs.iter().filter(|it| it.1 == Extent::Element).count());
        let cost = Cost::of_matrix(self.rows, self.cols, inputs as u64 + 1);
        Cost { operations: cost.operations.saturating_mul(4 * self.expression.len() as u64), ..cost }
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(37), cols: self.cols.min(264), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let Expression { root, inputs } =
            Expression::parse(&self.expression).unwrap_or(Expression { root: Node::Number(0.0), inputs: Vec::new() });
        let (rows, cols, centre) =
            (self.rows as usize, self.cols as usize, if root.wants_positive_inputs() { 2.25 } else { 0.0 });
        let index = |extent, at: usize| match extent {
            Extent::Element => at,
            Extent::Row => at / cols,
            Extent::Column => at % cols,
            Extent::Whole => 0,
        };
        let input = |&(name, extent): &(&str, Extent)| {
            maker.input(name, self.dtype, index(extent, rows * cols - 1) as u64 + 1, |unit| centre + 2.0 * unit)
        };
        let (buffers, values): (Vec<_>, Vec<_>) = inputs.iter().map(input).unzip();
        let mut one = ElementwiseTemplate::default();
        let of_element = |at| self.reference(&root, &|input| values[input][index(inputs[input].1, at)], &mut one);
        let results: Vec<_> = (0..rows * cols).take_while(|_| maker.with_reference).map(of_element).collect();
        let [rtol, least] = tolerance(self.dtype, 64.0);
        let beyond = results.iter().map(|[value, error]| 2.0 * error - rtol * value.abs()).filter(|it| it.is_finite());
        let out = maker.output("out", self.dtype, (rows * cols) as u64);
        let out = maker.expect(out, [rtol, beyond.fold(least, f64::max)], || results.iter().map(|it| it[0]).collect());
        maker.launch(&[("rows", self.rows.into()), ("cols", self.cols.into())], buffers.into_iter().chain([out]))
    }
}
