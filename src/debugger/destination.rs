//! Where in a run to go, and how a user writes that.

use crate::error::Diagnostic;
use crate::sim::Fault;
use crate::text::quoted;

const FORMS: &str = "write some of `line 120`, `source 15`, `#3` for its third time, `block 1,2`, `warp 3`, `lane 5` and \
                     `thread 37`; or an element such as `c[200]` or `c[3][5]`";

/// What is left out stays as it is, or is chosen to suit the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Destination {
    pub(crate) block: Option<[u32; 3]>,
    /// Within the block.
    pub(crate) warp: Option<u32>,
    pub(crate) lane: Option<u32>,
    /// Along x, y and z; or counted through the block, if only x is given.
    pub(crate) thread: Option<[u32; 3]>,
    pub(crate) line: Option<u32>,
    pub(crate) source_line: Option<u32>,
    /// Which of the line's executions, counted from 1.
    pub(crate) time: Option<u32>,
    /// A buffer's name, and an index or a row and a column.
    pub(crate) element: Option<(String, Vec<u64>)>,
    /// Whether it is the execution that goes wrong.
    pub(crate) is_fault: bool,
}

/// Reads one to three numbers, as in `2,1`.
pub(crate) fn indices(text: &str) -> Result<[u32; 3], String> {
    let numbers: Result<Vec<u32>, _> = text.trim_matches(['[', ']']).split(',').map(|it| it.trim().parse()).collect();
    let numbers = numbers.ok().filter(|it| it.len() <= 3).ok_or("it takes one to three numbers, such as 2,1")?;
    Ok(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0)))
}

/// Reads `c[200]`, `c[3][5]` or `c[3,5]`.
pub(crate) fn element(text: &str) -> Result<(String, Vec<u64>), String> {
    let read = || {
        let (name, rest) = text.trim().strip_suffix(']')?.split_once('[')?;
        let indices: Vec<_> =
            rest.replace("][", ",").split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>()?;
        (indices.len() <= 2).then(|| (name.trim().to_owned(), indices))
    };
    read().ok_or("it takes an element such as c[200] or c[3][5]".to_owned())
}

impl Destination {
    pub(crate) fn of_fault(fault: &Fault) -> Self {
        Self {
            block: Some(fault.block),
            thread: Some(fault.thread),
            line: Some(fault.line),
            is_fault: true,
            ..Self::default()
        }
    }

    pub(crate) fn parse(text: &str) -> Result<Self, Diagnostic> {
        let is_index = |name: &str| name.eq_ignore_ascii_case("block") || name.eq_ignore_ascii_case("thread");
        if let Some(element) = element(text).ok().filter(|(name, _)| !is_index(name)) {
            return Ok(Self { element: Some(element), ..Self::default() });
        }
        let (spaced, mut found) = (text.to_lowercase().replace('#', " # ").replace(", ", ","), Self::default());
        let mut words = spaced.split_whitespace();
        let unreadable = || Diagnostic::error(format!("{} is no place to go", quoted(text))).help(FORMS.to_owned());
        while let Some(word) = words.next() {
            let (name, value) = if word.parse::<u32>().is_ok() { ("line", Some(word)) } else { (word, words.next()) };
            let numbers = value.and_then(|value| indices(value).ok()).ok_or_else(unreadable)?;
            let number = || Some(numbers[0]).filter(|_| numbers[1..] == [0, 0]).ok_or_else(unreadable);
            match name {
                "block" | "b" => found.block = Some(numbers),
                "thread" | "t" => found.thread = Some(numbers),
                "warp" | "w" => found.warp = Some(number()?),
                "lane" => found.lane = Some(number()?),
                "line" | "l" => found.line = Some(number()?),
                "source" | "s" => found.source_line = Some(number()?),
                "#" => found.time = Some(number()?),
                _ => return Err(unreadable()),
            }
        }
        Ok(found)
    }
}
