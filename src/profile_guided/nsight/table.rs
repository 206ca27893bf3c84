//! The shapes of Nsight Compute's CSV: a row for each metric, or with `--page raw` a row for each launch.

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::error::{Diagnostic, Span};

/// The command line's title for the kernel's column, and those of the window's export.
const KERNEL_TITLES: [&str; 3] = ["kernel name", "function name", "demangled name"];

/// One metric of one launch, or with the unit `rule` the text of one finding. Name and unit are in lower case.
pub(super) struct Reading {
    pub(super) name: String,
    pub(super) unit: String,
    pub(super) value: String,
    pub(super) line: u32,
}

pub(super) struct Launch {
    id: String,
    pub(super) kernel: String,
    pub(super) capability: String,
    pub(super) readings: Vec<Reading>,
}

pub(super) struct Table {
    pub(super) delimiter: u8,
    pub(super) launches: Vec<Launch>,
}

pub(super) fn error_at(line: u32, message: String) -> Diagnostic {
    Diagnostic::error(message).at(Span { line, column: 1, length: 0 })
}

/// The delimiter, if this is the row of titles.
fn delimiter_of(line: &str) -> Option<u8> {
    let is_title =
        |cell: &str| KERNEL_TITLES.iter().any(|title| cell.trim_matches(['"', ' ']).eq_ignore_ascii_case(title));
    b",;\t".iter().copied().find(|&mark| line.contains(char::from(mark)) && line.split(char::from(mark)).any(is_title))
}

/// Keeps the readings whose name `is_wanted`. The profiled program's own output may stand around the table.
pub(super) fn read(text: &str, is_wanted: fn(&str) -> bool) -> Result<Table, Diagnostic> {
    let found = text.lines().enumerate().find_map(|(number, line)| Some((number, delimiter_of(line)?)));
    let (skipped, delimiter) = found.ok_or_else(|| no_table(text))?;
    // Blanking a line keeps the numbers of the others.
    let kept = |(number, line): (usize, &str)| {
        if number < skipped || line.starts_with("==") { " \n".into() } else { format!("{line}\n") }
    };
    let text: String = text.lines().enumerate().map(kept).collect();
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).flexible(true).has_headers(false).trim(Trim::All);
    let (mut launches, mut titles, mut units) = (Vec::<Launch>::new(), Vec::<String>::new(), StringRecord::new());
    let (mut line, mut counted_to) = (1, 0);
    for row in builder.from_reader(text.as_bytes()).into_records() {
        let row = row.map_err(|error| Diagnostic::error(error.to_string()))?;
        let start = row.position().map_or(counted_to, |position| position.byte() as usize);
        // The reader places a row before the empty lines that it skipped to get there.
        let start = text.len() - text[start..].trim_start_matches('\n').len();
        line += text[std::mem::replace(&mut counted_to, start)..start].matches('\n').count() as u32;
        // Files that were joined end to end repeat their titles.
        if row.iter().any(|cell| KERNEL_TITLES.iter().any(|title| cell.eq_ignore_ascii_case(title))) {
            (titles, units) = (row.iter().map(str::to_lowercase).collect(), StringRecord::new());
            launches.last_mut().into_iter().for_each(|launch| launch.id.push('\n'));
            continue;
        }
        let cell = |wanted: &[&str]| wanted.iter().find_map(|title| row.get(titles.iter().position(|it| it == title)?));
        let is_long = titles.iter().any(|title| title == "metric name");
        let Some(kernel) = cell(&KERNEL_TITLES).filter(|kernel| !kernel.is_empty()) else {
            if units.is_empty() && row.iter().any(|cell| !cell.is_empty()) && cell(&["id"]).is_none_or(str::is_empty) {
                units = row;
            }
            continue;
        };
        let id = cell(&["id"]).unwrap_or_default();
        if !is_long || launches.last().is_none_or(|last| (&*last.id, &*last.kernel) != (id, kernel)) {
            let capability = cell(&["cc"]).unwrap_or_default().to_owned();
            launches.push(Launch { id: id.into(), kernel: kernel.into(), capability, readings: Vec::new() });
        }
        let mut add = |name: &str, unit: &str, value: &str| {
            let name = name.to_lowercase();
            if let Some(launch) = launches.last_mut().filter(|_| is_wanted(&name)) {
                launch.readings.push(Reading { name, unit: unit.to_lowercase(), value: value.to_owned(), line });
            }
        };
        if is_long {
            let [name, unit, value, rule, finding] = [
                &["metric name"][..],
                &["metric unit"],
                &["metric value", "average"],
                &["rule name"],
                &["rule description"],
            ];
            add(cell(name).unwrap_or_default(), cell(unit).unwrap_or_default(), cell(value).unwrap_or_default());
            add(cell(rule).unwrap_or_default(), "rule", cell(finding).unwrap_or_default());
            continue;
        }
        for (column, (title, value)) in titles.iter().zip(&row).enumerate() {
            let in_title = title.strip_suffix(']').and_then(|title| title.rsplit_once(" ["));
            let (name, unit) = in_title.unwrap_or((title, units.get(column).unwrap_or_default()));
            add(name, unit, value);
        }
    }
    Ok(Table { delimiter, launches })
}

fn no_table(text: &str) -> Diagnostic {
    let complaint =
        text.lines().zip(1..).find(|(line, _)| line.starts_with("==ERROR==") || line.contains("No kernels were"));
    let help = "save one with `ncu --set full --csv --page raw PROGRAM > profile.csv`".to_owned();
    match complaint {
        Some((line, number)) => {
            error_at(number, format!("Nsight Compute profiled nothing: {}", crate::text::quoted(line)))
        }
        None if text.starts_with("NVR") => Diagnostic::error("this is a binary report, not CSV")
            .help("convert it with `ncu --import FILE --csv --page raw`".to_owned()),
        None => Diagnostic::error("this is not Nsight Compute's CSV: no row has the title `Kernel Name`").help(help),
    }
}
