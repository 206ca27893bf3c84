//! Numbers as Nsight Compute and spreadsheets write them, in the manner of the user's country.

use super::table::{Reading, Table, error_at};
use crate::error::Diagnostic;
use crate::text::quoted;

/// The number without its spaces, and without the count of instances that may follow it.
fn bare(value: &str) -> String {
    let number = value.split(['(', '{']).next().unwrap_or_default();
    number.replace(|c: char| c.is_whitespace() || "'\u{2019}%".contains(c), "")
}

/// The decimal mark, if this number alone gives it away. `1,234` does not.
fn decimal_mark_of(number: &str) -> Option<char> {
    let at = number.rfind(['.', ','])?;
    let (before, mark, after) = (&number[..at], char::from(number.as_bytes()[at]), &number[at + 1..]);
    let other = if mark == '.' { ',' } else { '.' };
    if before.contains(mark) {
        return Some(other);
    }
    let could_group = after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    (!could_group).then_some(mark)
}

/// The decimal mark of the whole file.
pub(super) fn decimal_mark(table: &Table) -> Result<char, Diagnostic> {
    let readings = table.launches.iter().flat_map(|launch| &launch.readings).filter(|it| it.unit != "rule");
    let mut clues = readings.filter_map(|reading| Some((decimal_mark_of(&bare(&reading.value))?, reading)));
    // Where the comma is the decimal mark, spreadsheets put semicolons between cells.
    let Some((mark, first)) = clues.next() else { return Ok(if table.delimiter == b';' { ',' } else { '.' }) };
    match clues.find(|&(other, _)| other != mark) {
        None => Ok(mark),
        Some((_, odd)) => {
            let [odd_value, first_value] = [odd, first].map(|reading| quoted(&reading.value));
            let message = format!("{odd_value} and {first_value} on line {} have different decimal marks", first.line);
            Err(error_at(odd.line, message).help("use the file as Nsight Compute wrote it".to_owned()))
        }
    }
}

/// The value, or `None` where the profiler had none.
pub(super) fn number(reading: &Reading, decimal_mark: char) -> Result<Option<f64>, Diagnostic> {
    let text = bare(&reading.value).to_lowercase();
    if ["", "n/a", "na", "nan", "-nan", "inf", "-", "nodata", "#n/a"].contains(&text.as_str()) {
        return Ok(None);
    }
    let digits = text.replace(if decimal_mark == '.' { ',' } else { '.' }, "").replace(',', ".");
    let value = digits.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
    let wrong = || format!("{} should be a number from 0 up, not {}", quoted(&reading.name), quoted(&reading.value));
    value.map(Some).ok_or_else(|| error_at(reading.line, wrong()))
}
