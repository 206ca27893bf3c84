//! How two kernels differ, apart from the names of their registers and labels.
//!
//! Lines are first paired by their shape, which is their text without those names. Then one renaming is chosen for the
//! whole text, by the votes of the pairs. A pair counts as the same only if that renaming turns one line into the
//! other, so swapped operands are a change.

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::code::Code;

/// After this a diff is still right, but may be longer than it has to be.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Same,
    Changed,
    Added,
    Removed,
}

/// A row of the two texts side by side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) old: Option<u32>,
    pub(crate) new: Option<u32>,
    pub(crate) change: Change,
}

#[derive(Debug, Default)]
pub(crate) struct Diff {
    pub(crate) rows: Vec<Row>,
    /// The first row of each run of changes.
    pub(crate) hunks: Vec<u32>,
    /// The new text's line at each of those.
    pub(crate) hunk_lines: Vec<u32>,
    /// The lines that were added, changed and removed.
    counts: [usize; 3],
    row_of_line: Vec<u32>,
    row_of_old_line: Vec<u32>,
}

/// For each line, a hash of its shape and the names in it, as numbers.
#[derive(Default)]
struct Shapes {
    hashes: Vec<u64>,
    names: Vec<u32>,
    ends: Vec<usize>,
}

/// The words of a line, and each other character that is no space.
fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$');
        let length = match is_word(first) || matches!(first, '%' | '.') {
            true => rest[1..].find(|c| !is_word(c)).map_or(rest.len(), |at| at + 1),
            false => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

impl Shapes {
    fn new(code: &Code) -> Self {
        let (mut shapes, mut scope, mut count) = (Self::default(), None, 0);
        // Each name of the current function, with its number and the kind of thing that it names.
        let mut known = FxHashMap::<String, (u32, _)>::default();
        for (line, text) in (1..=code.listing.len()).zip(code.program.ptx.split_inclusive('\n')) {
            if let Some((place, function)) = code.function_at(line).filter(|(place, _)| scope != Some(*place)) {
                let registers = function.registers.iter().map(|it| (function.registers.name(it), Some(it.declared())));
                let labels = function.labels.iter().map(|label| (label.to_string(), None));
                known = registers.chain(labels).zip(count..).map(|((name, ty), number)| (name, (number, ty))).collect();
                (scope, count) = (Some(place), count + (function.registers.len() + function.labels.len()) as u32);
            }
            let (mut hasher, mut in_comment) = (FxHasher::default(), false);
            for token in tokens(text) {
                in_comment |= token == "/";
                match known.get(token).filter(|_| !in_comment) {
                    Some(&(number, ty)) => {
                        ty.hash(&mut hasher);
                        shapes.names.push(number);
                    }
                    None => token.hash(&mut hasher),
                }
                // One more line in the source renumbers every `.loc` after it, and `%r<8>` only follows the numbering.
                if token == ".loc"
                    || (token == "<" && text.trim_start().starts_with(".reg") && text.matches(';').count() == 1)
                {
                    break;
                }
            }
            shapes.hashes.push(hasher.finish());
            shapes.ends.push(shapes.names.len());
        }
        shapes
    }

    fn names(&self, line: u32) -> &[u32] {
        let index = line as usize - 1;
        &self.names[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

/// The one-to-one renaming that the most operands agree with.
fn renaming(pairs: impl Iterator<Item = (u32, u32)>) -> FxHashSet<(u32, u32)> {
    let mut votes = FxHashMap::default();
    for (order, pair) in pairs.enumerate() {
        votes.entry(pair).or_insert((0, order)).0 += 1;
    }
    let mut ranked: Vec<_> = votes.into_iter().collect();
    ranked.sort_unstable_by_key(|&(_, (count, order))| (std::cmp::Reverse(count), order));
    let mut taken = [FxHashSet::default(), FxHashSet::default()];
    let is_free = |&(old, new): &(u32, u32)| {
        !taken[0].contains(&old) && !taken[1].contains(&new) && taken[0].insert(old) && taken[1].insert(new)
    };
    ranked.into_iter().map(|(pair, _)| pair).filter(is_free).collect()
}

impl Diff {
    pub(crate) fn new(old: &Code, new: &Code) -> Self {
        let (old, new, mut rows) = (Shapes::new(old), Shapes::new(new), Vec::new());
        let deadline = Some(Instant::now() + DIFF_TIME);
        for step in capture_diff_slices_deadline(Algorithm::Patience, &old.hashes, &new.hashes, deadline) {
            let (tag, mut olds, mut news) = step.as_tag_tuple();
            rows.extend(std::iter::from_fn(|| {
                let [old, new] = [olds.next(), news.next()].map(|index| Some(index? as u32 + 1));
                let change = match (old, new) {
                    (None, None) => return None,
                    (None, _) => Change::Added,
                    (_, None) => Change::Removed,
                    _ if tag == DiffTag::Equal => Change::Same,
                    _ => Change::Changed,
                };
                Some(Row { old, new, change })
            }));
        }
        let operands = |row: Row| {
            let lines = row.old.zip(row.new).filter(|_| row.change == Change::Same).into_iter();
            lines.flat_map(|(one, other)| old.names(one).iter().copied().zip(new.names(other).iter().copied()))
        };
        let renaming = renaming(rows.iter().copied().flat_map(operands));
        for row in rows.iter_mut().filter(|row| !operands(**row).all(|pair| renaming.contains(&pair))) {
            row.change = Change::Changed;
        }
        Self::of_rows(rows)
    }

    fn of_rows(rows: Vec<Row>) -> Self {
        let count = |change| rows.iter().filter(|row| row.change == change).count();
        let mut diff = Self { counts: [Change::Added, Change::Changed, Change::Removed].map(count), ..Self::default() };
        for (index, row) in rows.iter().enumerate() {
            if row.change != Change::Same && index.checked_sub(1).is_none_or(|it| rows[it].change == Change::Same) {
                diff.hunks.push(index as u32);
                diff.hunk_lines.push(diff.row_of_line.len() as u32 + 1);
            }
            diff.row_of_line.extend(row.new.map(|_| index as u32));
            diff.row_of_old_line.extend(row.old.map(|_| index as u32));
        }
        Self { rows, ..diff }
    }

    pub(crate) fn row_of(&self, line: u32) -> usize {
        self.row_of_line.get((line as usize).wrapping_sub(1)).map_or(0, |&row| row as usize)
    }

    /// The new text's line in this row or, if it has none, the next.
    pub(crate) fn line_of(&self, row: usize) -> u32 {
        (self.row_of_line.partition_point(|&it| (it as usize) < row) + 1).min(self.row_of_line.len()).max(1) as u32
    }

    /// Where a line of the old text has gone.
    pub(crate) fn new_line(&self, old: u32) -> u32 {
        self.line_of(self.row_of_old_line.get((old as usize).wrapping_sub(1)).map_or(0, |&row| row as usize))
    }

    /// The same as `change` for the lines from `first` to `last`, which a fold shows as one.
    pub(crate) fn change_within(&self, first: u32, last: u32) -> Change {
        let next_hunk = self.hunk_lines.get(self.hunk_lines.partition_point(|&line| line <= first));
        match self.change(first) {
            Change::Same if next_hunk.is_some_and(|&line| line <= last) => Change::Changed,
            change => change,
        }
    }

    /// What happened to a line of the new text. `Removed` means that lines above it are gone.
    fn change(&self, line: u32) -> Change {
        let row = self.row_of(line);
        let above = row.checked_sub(1).map(|above| self.rows[above].change);
        match self.rows.get(row).map_or(Change::Same, |row| row.change) {
            Change::Same if above == Some(Change::Removed) => Change::Removed,
            change => change,
        }
    }

    /// Such as "+12 ~3 -1".
    pub(crate) fn summary(&self) -> String {
        let parts = ['+', '~', '-'].into_iter().zip(self.counts).filter(|&(_, count)| count > 0);
        let parts: Vec<_> = parts.map(|(sign, count)| format!("{sign}{count}")).collect();
        if parts.is_empty() { "no change".to_owned() } else { parts.join(" ") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "mov.u32 %r1, %tid.x;\nmov.u32 %r2, 7;\nA:\nsub.u32 %r3, %r1, %r2;\nadd.u32 %r4, %r3, %r1;\n\
        add.u32 %r5, %r2, %r4;\nbra A;";

    fn changes(new: &str) -> Vec<(u32, Change)> {
        let (old, new) = (Code::of_body(OLD), Code::of_body(new));
        let diff = Diff::new(&old, &new);
        (1..=new.last_line()).map(|line| (line, diff.change(line))).filter(|it| it.1 != Change::Same).collect()
    }

    #[test]
    fn other_numbers_labels_and_spaces_are_no_change() {
        assert_eq!(changes(&OLD.replace("%r", "%r4").replace('A', "B_7").replace(", ", " ,\t")), []);
    }

    #[test]
    fn other_operands_are_a_change() {
        assert_eq!(changes(&OLD.replace("%r1, %r2;", "%r2, %r1;")), [(8, Change::Changed)]);
        assert_eq!(changes(&OLD.replace("%r5", "%r3")), [(10, Change::Changed)]);
        assert_eq!(changes(&OLD.replace("tid.x", "tid.y")), [(5, Change::Changed)]);
        assert_eq!(changes(&OLD.replace('7', "8")), [(6, Change::Changed)]);
    }

    #[test]
    fn a_line_more_or_less_marks_only_itself() {
        assert_eq!(changes(&format!("mov.u32 %r1, 0;\n{}", OLD.replace("%r", "%r1"))), [(5, Change::Added)]);
        assert_eq!(changes(&OLD.replace("add.u32 %r5, %r2, %r4;\n", "")), [(10, Change::Removed)]);
    }

    #[test]
    fn every_line_of_both_texts_has_one_row_in_order() {
        let (mut rng, lines): (_, Vec<_>) =
            (fastrand::Rng::with_seed(3), OLD.lines().take(2).chain(["", "ret;"]).collect());
        let mut code =
            || Code::of_body(&(0..rng.usize(..20)).map(|_| lines[rng.usize(..4)]).collect::<Vec<_>>().join("\n"));
        for _ in 0..200 {
            let (old, new) = (code(), code());
            let diff = Diff::new(&old, &new);
            assert!(diff.rows.iter().filter_map(|row| row.old).eq(1..=old.last_line()));
            assert!(diff.rows.iter().filter_map(|row| row.new).eq(1..=new.last_line()));
            assert!((1..=new.last_line()).all(|line| diff.line_of(diff.row_of(line)) == line));
            let mut same = diff.rows.iter().filter(|row| row.change == Change::Same);
            assert!(same.all(|row| old.text(row.old.unwrap()) == new.text(row.new.unwrap())));
        }
    }
}
