//! The panel of machine code, which is tied to the cursor in the PTX.

use super::App;
use super::app::Tone;
use super::inspect::InspectOverlay;
use super::worker::Job;
use crate::report::SassLine;
use crate::tui_explorer::panes::Pane;

pub(crate) fn open(app: &mut App) {
    let Some(output) = app.inspect.output.as_ref().filter(|_| app.problems.is_empty()) else {
        return app.say(Tone::Warning, "there is no kernel to assemble yet");
    };
    if !matches!(output.sass, Some(Ok(_))) {
        app.jobs.push(Job::Sass { revision: app.revision, code: output.code.clone() });
    }
    show_at_cursor(app);
}

/// None until they have come.
pub(crate) fn lines(app: &App) -> &[SassLine] {
    let sass = app.inspect.output.as_ref().and_then(|output| output.sass.as_ref()?.as_ref().ok());
    sass.map_or(&[], |sass| &sass.lines)
}

/// Chooses the first row that stems from the line of PTX. Many lines leave no instruction of their own, and then
/// the next that does stands in.
pub(crate) fn show_at_cursor(app: &mut App) {
    app.inspect.overlay_top.take();
    let lines = lines(app);
    let distance =
        |row: &usize| lines[*row].ptx_line.and_then(|line| line.checked_sub(app.inspect.line?)).unwrap_or(u32::MAX);
    app.show(InspectOverlay::Sass { selected: (0..lines.len()).min_by_key(distance).unwrap_or(0) });
}

pub(crate) fn leave(app: &mut App, selected: usize) {
    if let Some(line) = lines(app).get(selected).and_then(|row| row.ptx_line) {
        app.focus = Pane::Ptx;
        app.jump_to(line);
    }
}
