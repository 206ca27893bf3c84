//! The real app in a pseudo-terminal of 200 by 50: the time from a key until its effect has reached the terminal.
//!
//! Each figure is a median. Processor time and memory come from `/proc`, and are unknown where there is none.

#[path = "../tests/support/terminal.rs"]
mod session;

use std::fmt::Write as _;
use std::path::Path;
use std::time::Duration;

use session::{DOWN, Session};

const PAGE_DOWN: &str = "\x1b[6~";
const F5: &str = "\x1b[15~";
const F6: &str = "\x1b[17~";
const IDLE_TIME: Duration = Duration::from_secs(3);
/// Between keys, about as long as a fast typist takes.
const PAUSE: Duration = Duration::from_millis(60);
const GEMM: &str = "template = \"gemm\"\n[params]\ntile_k = 32\n";
const TUNED: &str = "template = \"gemm\"\n[params]\ntile_k = 64\ntuned = true\nm = 4096\nn = 4096\nk = 4096\n";

impl Session {
    /// With a state folder of its own, or it would be offered the edits of the one before.
    fn fresh(folder: &Path, file: &str) -> Self {
        let state = tempfile::tempdir_in(folder).unwrap().keep();
        Self::start_with(folder, &[file], &[("XDG_STATE_HOME", state.to_str().unwrap())])
    }

    fn type_next(&mut self, keys: &str) -> &mut Self {
        std::thread::sleep(PAUSE);
        while self.receive(Duration::ZERO) {}
        self.press(keys)
    }

    /// Milliseconds from the last key, or from the start, until the screen has `text`.
    fn until(&mut self, text: &str) -> f64 {
        self.shows(text);
        let time = self.last_output.checked_duration_since(self.last_key);
        time.unwrap_or_else(|| panic!("{text:?} was there before the key")).as_secs_f64() * 1e3
    }

    fn proc_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.process_id()?)).ok()
    }

    fn peak_megabytes(&self) -> Option<f64> {
        let status = self.proc_file("status")?;
        Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
    }

    /// Of all its threads, in the kernel and outside it. Linux counts in hundredths of a second.
    fn processor_milliseconds(&self) -> Option<u64> {
        let stat = self.proc_file("stat")?;
        let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        fields.map(|ticks| Some(ticks.parse::<u64>().ok()? * 10)).sum()
    }

    fn idle_milliseconds(&self) -> Option<u64> {
        std::thread::sleep(Duration::from_secs(1));
        let before = self.processor_milliseconds()?;
        std::thread::sleep(IDLE_TIME);
        Some(self.processor_milliseconds()? - before)
    }
}

/// Of each column.
fn medians<const N: usize>(times: usize, measure: impl FnMut(usize) -> [f64; N]) -> [f64; N] {
    let mut rows: Vec<[f64; N]> = (0..times).map(measure).collect();
    std::array::from_fn(|column| {
        rows.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rows[times / 2][column]
    })
}

/// One kernel of about so many lines: short loops, each with a shared access and registers of its own.
fn long_kernel(lines: usize) -> String {
    const SUMS: usize = 44;
    let (loops, mut text) = (lines / (SUMS + 6), String::new());
    let _ = writeln!(
        text,
        ".version 7.0\n.target sm_80\n.address_size 64\n.entry long(.param .u32 turns) .reqntid 32 {{
    .reg .b32 %own, %turn, %turns; .reg .f32 %f<{}>; .reg .pred %more; .shared .align 4 .b8 tile[256];
    mov.u32 %own, %tid.x; mov.u32 %turn, tile; mad.lo.u32 %own, %own, 8, %turn; ld.param.u32 %turns, [turns];",
        loops * (SUMS + 1)
    );
    for first in (0..loops).map(|number| number * (SUMS + 1)) {
        let _ = writeln!(text, "loop{first}:\n    ld.shared.f32 %f{first}, [%own];");
        for last in first..first + SUMS {
            let _ = writeln!(text, "    fma.rn.f32 %f{}, %f{last}, %f{last}, %f{first};", last + 1);
        }
        let _ = writeln!(text, "    st.shared.f32 [%own], %f{};\n    add.u32 %turn, %turn, 1;", first + SUMS);
        let _ = writeln!(text, "    setp.lt.u32 %more, %turn, %turns;\n    @%more bra loop{first};");
    }
    text + "}\n"
}

fn gemm(folder: &Path) {
    std::fs::write(folder.join("gemm.toml"), GEMM).unwrap();
    let start = medians(11, |_| {
        let mut app = Session::fresh(folder, "gemm.toml");
        [app.until("Bank conflicts"), app.until(".entry gemm")]
    });
    let mut app = Session::fresh(folder, "gemm.toml");
    app.until("run: ");
    // The PTX pane's border gives the length of the text that it shows.
    let program = oxiptx::spec::Input::from_text("gemm.toml", GEMM).load(&Default::default()).unwrap();
    let length = format!(" of {} ", program.ptx.lines().count());
    app.type_next(DOWN).type_next(DOWN);
    // The key that brings back the default is the one that is timed.
    let key = medians(21, |_| {
        app.type_next(F6).until("shared 96.0 KB");
        app.until("run: ");
        [app.type_next(F5).until(&length), app.until("shared 48.0 KB"), app.until("run: ")]
    });
    println!("The default GEMM");
    let names =
        ["start to first frame", "start to PTX", "key to new PTX", "key to static reports", "key to sampled run"];
    for (name, time) in names.into_iter().zip(start.into_iter().chain(key)) {
        println!("  {name:<28}{time:>9.1} ms");
    }
    let idle = app.idle_milliseconds().map_or("unknown".to_owned(), |time| time.to_string());
    println!("  {:<28}{idle:>9} ms", format!("processor in {} s idle", IDLE_TIME.as_secs()));
}

/// Each key has it tuned again.
fn tuned(folder: &Path) {
    let spec = format!("sm = 90\n{TUNED}");
    std::fs::write(folder.join("tuned.toml"), &spec).unwrap();
    let [length, other] = ["64", "128"].map(|depth| {
        let input = oxiptx::spec::Input::from_text("tuned.toml", &spec.replace("64", depth));
        format!(" of {} ", input.load(&Default::default()).unwrap().ptx.lines().count())
    });
    let mut app = Session::fresh(folder, "tuned.toml");
    app.until(&length);
    app.type_next(DOWN).type_next(DOWN).type_next(DOWN);
    let [time] = medians(21, |_| {
        app.type_next(F6).until(&other);
        [app.type_next(F5).until(&length)]
    });
    println!("A tuned 4096^3 GEMM on sm_90\n  {:<28}{time:>9.1} ms", "key to new PTX");
}

const LONG_FIGURES: [&str; 7] = [
    "start to first frame, ms",
    "start to PTX, ms",
    "start to static reports, ms",
    "peak memory by then, MB",
    "key to next page, ms",
    "key to search result, ms",
    "key to letter in spec, ms",
];

/// A figure that is unknown is not a number.
fn long_file(folder: &Path, lines: usize) -> Vec<f64> {
    std::fs::write(folder.join("long.ptx"), long_kernel(lines)).unwrap();
    std::fs::write(folder.join("long.toml"), "# \nptx = \"long.ptx\"\n").unwrap();
    let start = medians(5, |_| {
        let mut app = Session::fresh(folder, "long.toml");
        let [frame, ptx, reports] = ["Bank conflicts", ".entry long", "up to 2 ways"].map(|text| app.until(text));
        [frame, ptx, reports, app.peak_megabytes().unwrap_or(f64::NAN)]
    });
    let mut app = Session::fresh(folder, "long.toml");
    app.until("up to 2 ways");
    app.type_next("\tg100\r").until("line 100 of");
    let [page] = medians(21, |turn| [app.type_next(PAGE_DOWN).until(&format!("line {} of", 120 + 20 * turn))]);
    let [search] = medians(11, |_| {
        app.type_next("/").until("Search the PTX");
        let time = app.type_next("@").until("match ");
        app.type_next("\x1b").until("F1 help");
        [time]
    });
    // Each letter has the file read again, so all but the first meet a busy worker.
    app.type_next("\x1b").type_next("\x1b[C").type_next("\x1b[C");
    let [letter] = medians(21, |turn| [app.type_next("x").until(&format!("# {}", "x".repeat(turn + 1)))]);
    start.into_iter().chain([page, search, letter]).collect()
}

fn main() {
    // `cargo test --all-targets` runs this too, but without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    gemm(folder.path());
    tuned(folder.path());
    let [short, long] = [10_000, 100_000].map(|lines| long_file(folder.path(), lines));
    println!("{:<30}{:>9}{:>9}{:>9}", "One kernel, by its lines", "10,000", "100,000", "ratio");
    for (name, (short, long)) in LONG_FIGURES.into_iter().zip(short.into_iter().zip(long)) {
        let cell = |figure: f64| if figure.is_nan() { "unknown".to_owned() } else { format!("{figure:.1}") };
        println!("  {name:<28}{:>9}{:>9}{:>9}", cell(short), cell(long), cell(long / short));
    }
}
