//! One block's instructions in time.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{border, placeholder, put, waiting, window, wrapped};
use crate::analysis::schedule::{BlockSchedule, ScheduledInstruction};
use crate::report::{block_headline, block_title, stall_cause};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Pane;
use crate::tui_explorer::navigation::nearest;

/// The columns of a row before the timeline.
const TEXT_WIDTH: u16 = 31 + NAME_WIDTH as u16;
const NAME_WIDTH: usize = 18;
const NARROW: u16 = 44;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let note = if area.width > 50 { "estimate for one warp; * is the critical path" } else { "estimate; * critical" };
    let mut inner = border(frame, app, Pane::Schedule, area, "Schedule", note);
    let Some((_, block)) = app.selected_block() else {
        return if app.report().is_some() {
            placeholder(frame, app, inner, "no instructions")
        } else {
            waiting(frame, app, inner)
        };
    };
    let (width, is_tall) = (inner.width, inner.height > 9);
    put(frame, &mut inner, [Line::from(block_title(block).bold())]);
    put(frame, &mut inner, wrapped(&block_headline(block), width, app.theme.text));
    let chosen = app.line.and_then(|line| nearest(&block.instructions, line, |instruction| instruction.line));
    if is_tall {
        let loads: Vec<String> =
            block.units.iter().take(4).map(|load| format!("{} {}", load.unit.name(), load.cycles)).collect();
        let needs = chosen.map(|index| &block.instructions[index].depends_on).filter(|lines| !lines.is_empty());
        let needs = needs
            .map(|lines| format!("it needs line {}", lines.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")));
        let header = if width < NARROW { " line  cycle wait" } else { " line  cycle wait for         instruction" };
        put(
            frame,
            &mut inner,
            [needs.unwrap_or(format!("units busy: {}", loads.join(", "))), header.to_owned()]
                .map(|text| app.faint(text).into()),
        );
    }
    let visible = window(block.instructions.len(), chosen.unwrap_or(0), inner.height);
    put(
        frame,
        &mut inner,
        visible.map(|index| app.row(Some(index) == chosen, row(app, block, &block.instructions[index], width))),
    );
}

fn row(app: &App, block: &BlockSchedule, instruction: &ScheduledInstruction, width: u16) -> Vec<Span<'static>> {
    let stall = if instruction.stall > 0 { format!("+{}", instruction.stall) } else { String::new() };
    let name = instruction.opcode.replace(".sync.aligned", "");
    let mut spans = vec![
        app.faint(format!("{:>4}", instruction.line)),
        if instruction.critical { "*" } else { " " }.fg(app.theme.error),
        format!("{:>6} ", instruction.issue).into(),
        format!("{stall:>4} ").fg(app.theme.warning),
    ];
    if width >= NARROW {
        spans.push(app.faint(format!("{:<12}", stall_cause(instruction))));
    }
    match width.checked_sub(TEXT_WIDTH + 1).filter(|&room| room >= 10) {
        Some(room) => {
            let name = if name.len() > NAME_WIDTH { format!("{name:.0$}…", NAME_WIDTH - 1) } else { name };
            spans.push(format!("{name:<NAME_WIDTH$} ").fg(app.theme.instruction));
            spans.extend(timeline(app, block, instruction, room.into()));
        }
        None => spans.push(name.fg(app.theme.instruction)),
    }
    spans
}

/// Its wait as dots and its latency as a bar, on the scale of the whole block.
fn timeline(app: &App, block: &BlockSchedule, instruction: &ScheduledInstruction, room: u64) -> [Span<'static>; 3] {
    let column = |cycle: u64| (cycle * room / block.cycles.max(room)).min(room) as usize;
    let (waits, issues) = (column(instruction.issue - instruction.stall), column(instruction.issue));
    let length = (column(instruction.issue + u64::from(instruction.latency)) - issues).max(1);
    let colour = if instruction.critical { app.theme.error } else { app.theme.accent };
    [" ".repeat(waits).into(), "·".repeat(issues - waits).fg(app.theme.warning), "━".repeat(length).fg(colour)]
}
