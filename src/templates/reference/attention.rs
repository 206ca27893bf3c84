//! The reference of attention.

use super::{Cost, Maker, TestCase, epsilon};
use crate::launch::Launch;
use crate::templates::attention::{AttentionMask, AttentionTemplate};

impl AttentionTemplate {
    /// One query's row of the output, from the keys and values that it sees.
    fn reference(&self, query: &[f64], keys: &[f64], values: &[f64]) -> Vec<f64> {
        let (mut sums, mut total) = (vec![0.0; query.len()], 0.0);
        for (key, value) in keys.chunks(query.len()).zip(values.chunks(query.len())) {
            let score: f64 = query.iter().zip(key).map(|(q, k)| q * k).sum();
            let weight = (score / f64::from(self.head_dim).sqrt()).exp();
            sums.iter_mut().zip(value).for_each(|(sum, v)| *sum += weight * v);
            total += weight;
        }
        sums.into_iter().map(|sum| if keys.is_empty() { 0.0 } else { sum / total }).collect()
    }

    /// The elements of Q, and of K.
    fn counts(&self) -> [u64; 2] {
        [[self.heads, self.sequence], self.keys()]
            .map(|[heads, length]| (u64::from(heads) * u64::from(length)).saturating_mul(self.head_dim.into()))
    }
}

impl TestCase for AttentionTemplate {
    fn cost(&self) -> Cost {
        let [of_q, of_k] = self.counts();
        Cost {
            elements: of_q.saturating_add(of_k).saturating_mul(2),
            operations: of_q.saturating_mul(2 * u64::from(self.keys()[1])),
        }
    }

    fn small(&self) -> Box<dyn TestCase> {
        let [kv_heads, keys] = self.keys();
        let (few, group) = (kv_heads.min(2), (self.heads / kv_heads).min(3));
        let kv_sequence = if self.kv_heads + self.kv_sequence == 0 { 0 } else { keys.min(333) };
        Box::new(Self {
            heads: few * group,
            kv_heads: few,
            sequence: self.sequence.min(200),
            kv_sequence,
            ..self.clone()
        })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let ([of_queries, of_keys], [kv_heads, keys]) = (self.counts(), self.keys());
        let [width, queries, length] = [self.head_dim, self.sequence, keys].map(|it| it as usize);
        // Scores this far apart let a few keys dominate, so that a wrong one shows.
        let [(q, of_q), (k, of_k), (v, of_v)] = [("q", 3.0, of_queries), ("k", 3.0, of_keys), ("v", 1.0, of_keys)]
            .map(|(name, size, count)| maker.input(name, self.dtype, count, |unit| size * unit));
        let row = |(index, query): (usize, &[f64])| {
            let start = index / queries / (self.heads / kv_heads) as usize * length;
            let seen = if self.mask == AttentionMask::Causal {
                (length + index % queries + 1).saturating_sub(queries)
            } else {
                length
            };
            self.reference(query, &of_k[start * width..][..seen * width], &of_v[start * width..][..seen * width])
        };
        // The weights are rounded to the input type before they multiply V.
        let out = maker.expect(maker.output("out", self.dtype, of_queries), [epsilon(self.dtype); 2], || {
            of_q.chunks(width).enumerate().flat_map(row).collect()
        });
        let sizes = [("heads", self.heads), ("sequence", self.sequence), ("kv_heads", kv_heads), ("kv_sequence", keys)];
        maker.launch(&sizes.map(|(name, size)| (name, size.into())), [q, k, v, out])
    }
}
