//! The panels that try things out on the spec, the passes and the sweep, and how a choice there gets into its text.

use crossterm::event::KeyCode;

use super::App;
use super::app::Tone;
use super::inspect::InspectOverlay;
use super::keymap::Motion;
use super::worker::Job;
use crate::parallel::cores;
use crate::passes::{Pass, Passes};
use crate::spec::settings::with_setting;
use crate::spec::{Options, Problem};
use crate::sweep::{Row, Sweep, SweepOptions, aligned, rank};
use crate::templates::params::{Domain, Param};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PassPanel {
    pub(crate) cursor: usize,
    pub(crate) scroll: usize,
}

#[derive(Debug, Default)]
pub(crate) struct SweepPanel {
    /// Each key that can be varied, and whether it is.
    pub(crate) keys: Vec<(String, bool)>,
    pub(crate) cursor: usize,
    /// Counts the sweeps, so that rows of an earlier one are dropped.
    number: u64,
    pub(crate) total: usize,
    /// Ranked.
    pub(crate) rows: Vec<Row>,
    pub(crate) selected: usize,
    /// What the spec has for each key, as a row would write it. Passes have several spellings.
    own: Vec<(String, String)>,
    own_passes: Option<Passes>,
    /// Why there is no sweep.
    pub(crate) problem: Option<String>,
}

pub(crate) fn moved(position: usize, by: i64, count: usize) -> usize {
    (position as i64 + by).clamp(0, count.saturating_sub(1) as i64) as usize
}

impl SweepPanel {
    /// The best row stays chosen until the user chooses another, and then that one does.
    pub(crate) fn add(&mut self, number: u64, row: Row) {
        if number != self.number {
            return;
        }
        let chosen = self.rows.get(self.selected).filter(|_| self.selected > 0).map(|row| row.settings.clone());
        self.rows.push(row);
        rank(&mut self.rows);
        self.selected = self.rows.iter().position(|row| Some(&row.settings) == chosen.as_ref()).unwrap_or(0);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.rows.len() >= self.total
    }

    pub(crate) fn is_the_spec(&self, row: &Row) -> bool {
        row.settings.iter().all(|setting| match setting.0.as_str() {
            "passes" => setting.1.parse().ok() == self.own_passes,
            _ => self.own.contains(setting),
        })
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        aligned(&self.rows)
    }
}

/// Writes settings into the spec, as one edit that can be undone. Returns whether it could.
pub(crate) fn apply_settings(app: &mut App, settings: &[(String, String)]) -> bool {
    app.with_spec(|app| write_settings(app, settings))
}

fn write_settings(app: &mut App, settings: &[(String, String)]) -> bool {
    let edited = settings.iter().try_fold(app.editor.text(), |text, (key, value)| with_setting(&text, key, value));
    let Some(text) = edited else {
        app.say(Tone::Error, "the spec has a mistake, so nothing was changed in it");
        return false;
    };
    if text != app.editor.text() {
        app.editor.replace(&text);
    }
    settings.iter().for_each(|(key, _)| app.options.forget(key));
    app.rebuild();
    let changes: Vec<_> = settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    app.say(Tone::Good, format!("{}; {} in the spec undoes it", changes.join(", "), app.keymap.key_of("undo")));
    true
}

pub(crate) fn fix_banks(app: &mut App) {
    let report = app.inspect.own_digest().map(|digest| &digest.report);
    let why_not = match report.map(|report| (report, report.bank_fix.clone())) {
        _ if !app.problems.is_empty() => "mend the spec's mistake first",
        Some((_, Some(fix))) => {
            apply_settings(app, &[(fix.key.to_owned(), fix.value.to_owned())]);
            return;
        }
        Some((report, _)) if report.banks.worst_ways().is_none_or(|ways| ways == 1) => "no bank conflict is known",
        Some((report, _)) if report.launch.is_none() => {
            "only a template can be changed; follow the advice in your source"
        }
        None => "there is no report yet",
        _ => "no other layout is known to have fewer conflicts",
    };
    app.say(Tone::Warning, why_not);
}

/// Those that were asked for last, even if their kernel is not there yet.
pub(crate) fn passes(app: &App) -> Passes {
    app.input().passes(&app.options)
}

pub(crate) fn key_in_passes(app: &mut App, panel: &mut PassPanel, code: KeyCode, motion: Option<Motion>) {
    let digit = code.as_char().and_then(|c| c.to_digit(10)).and_then(|digit| (digit as usize).checked_sub(1));
    let digit = digit.filter(|&position| position < Pass::ALL.len());
    let (passes, diff) = (passes(app), app.inspect.output.as_ref().and_then(|output| output.diff.as_ref()));
    panel.cursor = moved(digit.unwrap_or(panel.cursor), motion.map_or(0, Motion::columns), Pass::ALL.len());
    panel.scroll = moved(panel.scroll, motion.map_or(0, Motion::rows), diff.map_or(0, Vec::len));
    let pass = Pass::ALL[panel.cursor];
    let wanted = match code {
        KeyCode::Char('a') if passes == Passes::NONE => Passes::ALL,
        KeyCode::Char('a') => Passes::NONE,
        _ if digit.is_none() && !matches!(code, KeyCode::Char(' ') | KeyCode::Enter) => return,
        _ if passes.has(pass) => passes.without(pass),
        _ => passes.with(pass),
    };
    panel.scroll = 0;
    apply_settings(app, &[("passes".to_owned(), wanted.to_string())]);
}

/// Varies what it varied last time or, at first, the parameter on the cursor's line.
pub(crate) fn open_sweep(app: &mut App) {
    let parameters = match app.input().parameters(&app.options) {
        Ok(parameters) => parameters.values,
        Err(_) => return app.say(Tone::Warning, "mend the spec's mistake first; a sweep starts from it"),
    };
    let params = || parameters.iter().map(|(param, _)| param);
    let is_choice = |it: &&Param| {
        matches!(it.domain, Domain::Choice(_) | Domain::Listed(_) | Domain::Flag | Domain::Free)
            && !it.steps().is_empty()
    };
    let keys: Vec<_> = params().filter(is_choice).map(|it| &*it.name).chain(["passes", "sm"]).collect();
    if !app.inspect.sweep.keys.iter().map(|(key, _)| key).eq(&keys)
        || !app.inspect.sweep.keys.iter().any(|&(_, is_on)| is_on)
    {
        let at_cursor =
            app.panes.spec.knob.as_ref().and_then(|knob| keys.iter().copied().find(|&key| key == knob.param.name));
        let first_size = params()
            .filter(is_choice)
            .find(|param| !matches!(param.domain, Domain::Choice(_)))
            .map(|param| &*param.name);
        let first = at_cursor.or(first_size).unwrap_or("sm");
        app.inspect.sweep.cursor = keys.iter().position(|&key| key == first).unwrap_or(0);
        app.inspect.sweep.keys = keys.into_iter().map(|key| (key.to_owned(), key == first)).collect();
    }
    app.show(InspectOverlay::Sweep);
    restart_sweep(app);
}

pub(crate) fn restart_sweep(app: &mut App) {
    let vary: Vec<&str> = app.inspect.sweep.keys.iter().filter(|(_, is_on)| *is_on).map(|(key, _)| &**key).collect();
    let sweep = Sweep::new(app.input(), Options { cache: app.cache.clone(), ..app.options.clone() }, &vary);
    let summary = |problems: &Vec<Problem>| problems.first().map(|problem| problem.diagnostic.summary());
    let parameters = app.input().parameters(&app.options).into_iter().flat_map(|it| it.values);
    let own = parameters.map(|(param, value)| (param.name, value.bare()));
    let (own, passes) = (own.chain([("sm".into(), app.chip().number().to_string())]), passes(app));
    let panel = &mut app.inspect.sweep;
    panel.own_passes = Some(passes);
    panel.own = own.map(|(key, value)| (key.into_owned(), value)).collect();
    (panel.number, panel.rows, panel.selected) = (panel.number + 1, Vec::new(), 0);
    (panel.problem, panel.total) =
        (sweep.as_ref().err().and_then(summary), sweep.as_ref().map_or(0, Sweep::combinations));
    // One core is left for drawing.
    let (threads, cache) = (cores().saturating_sub(1).max(1), app.cache.clone());
    let options = SweepOptions { threads, ptxas: app.uses_ptxas, cache, ..SweepOptions::default() };
    let number = panel.number;
    app.jobs.push(sweep.map_or(Job::ClosePanel, |sweep| Job::Sweep { revision: app.revision, number, sweep, options }));
}

/// Returns whether the panel stays open.
pub(crate) fn key_in_sweep(app: &mut App, code: KeyCode, motion: Option<Motion>) -> bool {
    let panel = &mut app.inspect.sweep;
    panel.cursor = moved(panel.cursor, motion.map_or(0, Motion::columns), panel.keys.len());
    panel.selected = moved(panel.selected, motion.map_or(0, Motion::rows), panel.rows.len());
    match (code, panel.rows.get(panel.selected).cloned()) {
        (KeyCode::Char(' '), _) => {
            panel.keys[panel.cursor].1 ^= true;
            restart_sweep(app);
        }
        (KeyCode::Enter, Some(Row { refused: Some(reason), .. })) => app.say(Tone::Warning, reason),
        (KeyCode::Enter, Some(row)) => {
            let caveat = format!("; only {} of {} rows were ranked yet", panel.rows.len(), panel.total);
            let is_finished = panel.is_finished();
            let stays = !row.settings.is_empty() && !apply_settings(app, &row.settings);
            if let Some((tone, text)) = app.message.as_mut().filter(|_| !stays && !is_finished) {
                (*tone, *text) = (Tone::Warning, format!("{text}{caveat}"));
            }
            return stays;
        }
        _ => {}
    }
    true
}
