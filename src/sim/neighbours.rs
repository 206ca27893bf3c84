//! Where the clusters around a sample begin to read. Along a row of a grid that moves by a fixed step, so only a few
//! of each row need to run.

use rustc_hash::FxHashMap;

/// For each buffer, the first byte that a cluster reads.
pub(crate) type FirstReads = Vec<Option<u64>>;

struct Probes<F> {
    run: F,
    known: FxHashMap<u64, FirstReads>,
}

impl<F: FnMut(u64) -> Option<FirstReads>> Probes<F> {
    fn at(&mut self, place: u64) -> Option<FirstReads> {
        if !self.known.contains_key(&place) {
            self.known.insert(place, (self.run)(place)?);
        }
        self.known.get(&place).cloned()
    }

    /// The reads of the row that begins at `start`, of which `most` are wanted. It is likely to have `guess`.
    fn row(&mut self, start: u64, most: u64, guess: u64) -> Option<Vec<FirstReads>> {
        let first = self.at(start)?;
        let Some(second) = (most > 1).then(|| self.at(start + 1)).flatten() else { return Some(vec![first]) };
        let after = |steps: u64| -> FirstReads {
            let moved = |(one, two): (&Option<u64>, &Option<u64>)| {
                Some(one.as_ref()?.wrapping_add(two.as_ref()?.wrapping_sub((*one)?).wrapping_mul(steps)))
            };
            if steps == 1 { second.clone() } else { first.iter().zip(&second).map(moved).collect() }
        };
        // The row has at least `length` places, and fewer than `beyond`.
        let (mut length, mut beyond) = (2, most + 1);
        while length + 1 < beyond {
            let doubled = if length < guess { guess } else { length * 2 };
            let tried = match () {
                () if length == guess => length + 1,
                () if doubled < beyond => doubled,
                () => length.midpoint(beyond),
            };
            *if self.at(start + tried - 1) == Some(after(tried - 1)) { &mut length } else { &mut beyond } = tried;
        }
        Some([first.clone()].into_iter().chain((1..length).map(after)).collect())
    }
}

/// The first reads at the places `0..count`, as far as they can be told before `run` gives up.
pub(super) fn along(count: u64, run: impl FnMut(u64) -> Option<FirstReads>) -> Vec<FirstReads> {
    let (mut probes, mut all, mut guess) = (Probes { run, known: FxHashMap::default() }, Vec::new(), 0);
    while let start = all.len() as u64
        && start < count
        && let Some(row) = probes.row(start, count - start, guess)
    {
        guess = row.len() as u64;
        all.extend(row);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_for(reads: impl Fn(u64) -> FirstReads) -> usize {
        let mut runs = 0;
        let found = along(300, |place| {
            runs += 1;
            Some(reads(place))
        });
        assert_eq!(found, (0..300).map(reads).collect::<Vec<_>>());
        runs
    }

    #[test]
    fn few_runs_tell_the_rows_of_a_grid_and_a_grid_without_rows_runs_whole() {
        for columns in [20, 32, 64, 1000] {
            let tiles = |place: u64| vec![Some((place + 7) / columns * 65536), None, Some((place + 7) % columns * 512)];
            assert!(runs_for(tiles) < 70, "{columns}");
            assert!(runs_for(|place| tiles(300 - place)) < 70, "{columns}");
        }
        assert_eq!(runs_for(|place| vec![Some(place * place)]), 300);
    }

    #[test]
    fn nothing_is_made_up_beyond_the_last_run() {
        assert_eq!(along(100, |place| (place < 10).then(|| vec![Some(place)])).len(), 10);
    }
}
