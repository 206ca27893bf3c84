//! The lists to choose from: findings, kernels, chips, and what to compare with.

use super::{Choice, InspectOverlay};
use crate::arch::SmVersion;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::baseline;
use crate::tui_explorer::panes::{Pane, source};
use crate::tui_explorer::{App, program, triton, tuning};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum List {
    Findings,
    Kernels,
    Chips,
    Baselines,
    Triton,
}

impl Choice {
    pub(crate) fn all() -> Vec<Self> {
        [Self::LastEdit, Self::Pinned].into_iter().chain(SmVersion::chips().map(Self::Target)).collect()
    }
}

pub(crate) fn length(app: &App, list: List) -> usize {
    match list {
        List::Findings => app.inspect.own_digest().map_or(0, |digest| digest.findings.len()),
        List::Kernels => app.inspect.code().map_or(0, |code| code.kernels.len()),
        List::Chips => SmVersion::chips().count(),
        List::Baselines => Choice::all().len(),
        List::Triton => app.triton.as_ref().map_or(0, |listing| listing.kernels.len()),
    }
}

pub(crate) fn open(app: &mut App, list: List) {
    let selected = match list {
        List::Findings => Some(0),
        List::Triton => match &app.triton {
            Some(listing) => {
                listing.kernels.iter().position(|(kernel, _)| app.named_files.first() == Some(&kernel.ptx))
            }
            None => return app.say(Tone::Plain, "open Triton's cache first, which is usually ~/.triton/cache"),
        },
        List::Kernels if length(app, list) < 2 => {
            return app.say(Tone::Plain, "the module has no other kernel");
        }
        List::Kernels => app.inspect.code().and_then(|code| code.kernel),
        List::Chips => SmVersion::chips().position(|chip| chip == app.chip()),
        List::Baselines => Choice::all().iter().position(|&choice| choice == app.inspect.baseline.choice),
    };
    let selected = selected.unwrap_or(0);
    app.show(InspectOverlay::List { list, selected, origin: app.inspect.line });
    if list == List::Findings {
        app.remember(app.ptx_line());
        preview(app, list, selected);
    }
}

/// The panes behind the list follow it.
pub(crate) fn preview(app: &mut App, list: List, selected: usize) {
    let finding = app.inspect.own_digest().and_then(|digest| digest.findings.get(selected));
    let kernel = app.inspect.code().and_then(|code| code.kernels.get(selected)).map(|kernel| kernel.line);
    match (list, finding.map(|it| (it.line, it.place)), kernel) {
        (List::Findings, Some((Some(line), _)), _) | (List::Kernels, _, Some(line)) => app.go_to(line),
        (List::Findings, Some((None, Some(place))), _) => source::go_to(app, place),
        _ => {}
    }
}

pub(crate) fn choose(app: &mut App, list: List, selected: usize) {
    match list {
        List::Findings => {
            preview(app, list, selected);
            if app.focus == Pane::Spec {
                app.focus = if source::is_present(app) { Pane::Source } else { Pane::Ptx };
            }
        }
        List::Kernels => {
            let Some(kernel) = app.inspect.code().and_then(|code| code.kernels.get(selected)) else { return };
            let symbols: Vec<_> =
                app.inspect.code().iter().flat_map(|code| &code.kernels).map(|it| &*it.symbol).collect();
            let entry = toml::Value::from(crate::names::spelling(&kernel.symbol, &symbols)).to_string();
            program::leave_launch(app);
            if tuning::apply_settings(app, &[("entry".to_owned(), entry)]) {
                (app.inspect.line, app.panes.source.place) = (None, None);
            }
        }
        List::Triton => triton::choose(app, selected),
        List::Chips => SmVersion::chips().nth(selected).into_iter().for_each(|chip| app.try_chip(chip)),
        List::Baselines => {
            let choice = Choice::all()[selected];
            baseline::compare_with(app, choice);
            if matches!(choice, Choice::Target(_)) {
                baseline::open_comparison(app);
            }
        }
    }
}
