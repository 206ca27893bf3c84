//! What limits a block and the loop around it, and the block's instructions in time; or else a whole SM's timeline.

mod timeline;

pub(crate) use self::timeline::State;

use crate::analysis::schedule::{Limit, Load};
use crate::isa::Unit;
use crate::report::Report;
use crate::report::words::limit_words;
use crate::text::counted;
use crate::tui_explorer::keymap::{Motion, act, bind};
use crate::tui_explorer::panes::{Component, Pane, REPORT_PANE, report_part};
use crate::tui_explorer::tuning::moved;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::analysis::schedule::{BlockSchedule, LoopSchedule, ScheduledInstruction};
use crate::report::words::{block_title, carried_words, latency_words, lines_of, pressure_words, stall_cause};
use crate::tui_explorer::App;
use crate::tui_explorer::inspect::nearest;
use crate::tui_explorer::view::{border, opening, placeholder, put, put_linked, waiting, window, wrapped};

/// The columns of a row before the timeline.
const TEXT_WIDTH: u16 = 32 + NAME_WIDTH as u16;
const NAME_WIDTH: usize = 18;
/// Below these, a row leaves out what it waits for, and then its cycle too.
const NARROW: u16 = 44;
const NARROWEST: u16 = 34;

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "Schedule",
    about: "Estimates in cycles of the chip's clock: a timeline of one SM, from a replay of the launch, or how one warp gets through the loop or the block at the chosen line.",
    terms: &[
        ("timeline", "A row for the first warp of each role, and one for each part of the SM. A gap in \"tensor\" is a bubble. \"in flight\" is the bytes on their way from L2."),
        ("long scoreboard", "As in Nsight Compute: a wait for global memory or an mbarrier. \"short\" is for shared memory, a \"throttle\" for a full queue or a busy unit, and \"wait\" for arithmetic."),
        ("bound by", "The busiest unit. Its cycles are what an iteration costs once enough warps keep it fed."),
        ("alone", "The cycles with no other warp to hide latency: from perfectly reordered to as written."),
        ("hide latency", "The warps on an SM that it takes to keep the busiest unit fed."),
        ("busy", "The cycles of each unit in an iteration. \"issue\" is the scheduler, which starts an instruction a cycle."),
        ("wait", "The cycles that an instruction stalls, and for which line or unit."),
        ("* critical", "On the longest chain of dependent instructions."),
        ("↻ carried", "On a chain from one iteration into the next, which no reordering shortens."),
    ],
    bindings: &[
        bind("busiest_block", act(go_to_busiest), &["enter"], "Go to the busiest block").only_in(&[Pane::Schedule]).hint("busiest"),
        bind("timeline", act(|app| app.panes.schedule.shows_timeline = Some(!timeline::is_shown(app))), &["o"], "Show the SM's timeline, or the instructions again").only_in(&[Pane::Schedule]).hint("timeline"),
        bind("timeline_closer", act(|app| timeline::change_view(app, 0.5, 0.0)), &["+"], "Show less time in the timeline").only_in(&[Pane::Schedule]).hint("time"),
        bind("timeline_wider", act(|app| timeline::change_view(app, 2.0, 0.0)), &["-"], "Show more time in the timeline").only_in(&[Pane::Schedule]).hint("time"),
    ],
    draw,
    navigate,
    copy: |app| report_part(app, if timeline::is_shown(app) { Report::write_estimate } else { Report::write_schedule }),
    ..REPORT_PANE
};

fn selected_block(app: &App) -> Option<(usize, &BlockSchedule)> {
    let schedule = &app.report()?.schedule;
    let at_line = |line| nearest(&schedule.blocks, line, |block| block.last_line);
    let index = app.inspect.line.map_or(schedule.hottest_block, at_line)?;
    Some((index, &schedule.blocks[index]))
}

/// Sideways, it goes from block to block, or through time.
fn navigate(app: &mut App, motion: Motion) {
    if timeline::is_shown(app) && motion.columns() != 0 {
        return timeline::change_view(app, 1.0, motion.columns().signum() as f64 / 4.0);
    }
    let (Some(report), Some((index, block))) = (app.report(), selected_block(app)) else { return };
    let blocks = &report.schedule.blocks;
    match motion.columns() {
        0 => app.move_among_instructions(app.inspect.line.or(Some(block.first_line)), motion),
        by => app.go_to(blocks[moved(index, by, blocks.len())].first_line),
    }
}

fn go_to_busiest(app: &mut App) {
    if let Some(report) = app.report()
        && let Some(busiest) = report.schedule.hottest_block
    {
        app.jump_to(report.schedule.blocks[busiest].first_line);
    }
}

fn sentence(load: &Load, is_loop: bool) -> String {
    let limit = match load.limit {
        Limit::Unit(Unit::Shared) => "shared memory".to_owned(),
        Limit::Unit(Unit::Global) => "global memory".to_owned(),
        Limit::Unit(Unit::Tensor) => "tensor cores".to_owned(),
        other => limit_words(other),
    };
    let subject = if is_loop { "An iteration takes" } else { "These lines take" };
    format!("{subject} an estimated {}, bound by {limit}.", counted(load.limit_cycles as usize, "cycle"))
}

fn draw(frame: &mut Frame, app: &App, area: Rect) {
    if timeline::is_shown(app) {
        return timeline::draw(frame, app, area);
    }
    let note = if area.width > 50 { "estimate for one warp; * critical, ↻ carried" } else { "estimate; * critical" };
    let mut inner = border(frame, app, Pane::Schedule, area, "Schedule", note);
    let Some((_, block)) = selected_block(app) else {
        return if app.report().is_some() {
            placeholder(frame, app, inner, "no instructions")
        } else {
            waiting(frame, app, inner)
        };
    };
    let (width, is_tall) = (inner.width, inner.height > 9);
    let around = block.in_loop.zip(app.report()).map(|(number, report)| &report.schedule.loops[number]);
    let room = (inner.height / 2).max(4);
    put(frame, &mut inner, summary(app, block, around, width, room));
    let chosen = app.inspect.line.and_then(|line| nearest(&block.instructions, line, |instruction| instruction.line));
    if is_tall {
        let needs = chosen.map(|index| &block.instructions[index].depends_on).filter(|lines| !lines.is_empty());
        let header = match width {
            ..NARROWEST => " line  wait",
            NARROWEST..NARROW => " line   cycle wait",
            _ => " line   cycle wait for         instruction",
        };
        let needs = needs.map(|lines| format!("it needs {}", lines_of(lines)));
        put(frame, &mut inner, needs.into_iter().chain([header.to_owned()]).map(|text| app.faint(text).into()));
    }
    let rows = window(block.instructions.len(), chosen.unwrap_or(0), inner.height).map(|index| {
        let instruction = &block.instructions[index];
        let is_carried = around.is_some_and(|around| around.carried_path.contains(&instruction.line));
        (instruction.line, app.row(Some(index) == chosen, row(app, block, instruction, is_carried, width)))
    });
    put_linked(frame, app, &mut inner, rows);
}

/// As many whole remarks as fit in `room` rows. Those on the loop come first, since its limit is what counts.
fn summary(
    app: &App,
    block: &BlockSchedule,
    around: Option<&LoopSchedule>,
    width: u16,
    room: u16,
) -> Vec<Line<'static>> {
    let (load, [first, last]) = match around {
        Some(around) => (&around.load, [around.first_line, around.last_line]),
        None => (&block.load, [block.first_line, block.last_line]),
    };
    let mut remarks = vec![format!("{}: lines {first}-{last}", if around.is_some() { "loop" } else { "block" })];
    remarks.extend(latency_words(load));
    remarks.push(format!("busy cycles: {}", pressure_words(load)));
    remarks.extend(around.map(carried_words));
    remarks.extend(around.filter(|around| around.block_count > 1).map(|_| block_title(block)));
    let critical = format!("critical path {} cycles, stalls {}", block.critical_path_cycles, block.stall_cycles);
    let mut lines = opening(&sentence(load, around.is_some()), width, app.theme.text);
    for remark in remarks.into_iter().chain([critical]) {
        let rows = wrapped(&remark, width, app.theme.text);
        if lines.len() + rows.len() <= room.into() {
            lines.extend(rows);
        }
    }
    lines
}

fn row(
    app: &App,
    block: &BlockSchedule,
    instruction: &ScheduledInstruction,
    is_carried: bool,
    width: u16,
) -> Vec<Span<'static>> {
    let stall = if instruction.stall > 0 { format!("+{}", instruction.stall) } else { String::new() };
    let name = instruction.opcode.replace(".sync.aligned", "");
    let mut spans = vec![
        app.faint(format!("{:>4}", instruction.line)),
        if instruction.critical { "*" } else { " " }.fg(app.theme.error),
        if is_carried { "↻" } else { " " }.fg(app.theme.accent),
        if width < NARROWEST { "".into() } else { format!("{:>6} ", instruction.issue).into() },
        format!("{stall:>4} ").fg(app.theme.warning),
    ];
    if width >= NARROW {
        spans.push(app.faint(format!("{:<12}", stall_cause(instruction))));
    }
    match width.checked_sub(TEXT_WIDTH + 1).filter(|&room| room >= 10) {
        Some(room) => {
            let name = if name.len() > NAME_WIDTH { format!("{name:.0$}…", NAME_WIDTH - 1) } else { name };
            spans.push(format!("{name:<NAME_WIDTH$} ").fg(app.theme.instruction));
            match timeline::estimate(app).and_then(|it| it.stall_words_at(instruction.line)) {
                Some(stalls) => spans.push(stalls.fg(app.theme.warning)),
                None => spans.extend(bar(app, block, instruction, room.into())),
            }
        }
        None => spans.push(name.fg(app.theme.instruction)),
    }
    spans
}

/// Its wait as dots and its latency as a bar, on the scale of the whole block.
fn bar(app: &App, block: &BlockSchedule, instruction: &ScheduledInstruction, room: u64) -> [Span<'static>; 3] {
    let column = |cycle: u64| (cycle * room / block.load.cycles.max(room)).min(room) as usize;
    let (waits, issues) = (column(instruction.issue - instruction.stall), column(instruction.issue));
    let length = (column(instruction.issue + u64::from(instruction.latency)) - issues).max(1);
    let colour = if instruction.critical { app.theme.error } else { app.theme.accent };
    [" ".repeat(waits).into(), "·".repeat(issues - waits).fg(app.theme.warning), "━".repeat(length).fg(colour)]
}
