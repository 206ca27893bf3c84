//! A timeline and the stalls as text, for the printed report and the Schedule pane.

use std::ops::Range;

use crate::analysis::replay::{Activity, Timeline};
use crate::analysis::schedule::{KernelEstimate, Stall};

/// What a warp does. A part's load is a bar of some height instead.
pub(crate) const ACTIVITIES: [(Activity, char, &str); 4] = [
    (Activity::Works, '█', "issues"),
    (Activity::WaitsForMemory, '░', "global memory"),
    (Activity::WaitsForUnit, '▒', "shared or MMA"),
    (Activity::WaitsForOthers, '·', "barrier"),
];
const HEIGHTS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The columns of an iteration in a close view.
const COLUMNS_PER_ITERATION: f64 = 16.0;

impl Timeline {
    /// The cycles of a few iterations, or all if there are no more.
    pub(crate) fn close_span(&self, columns: usize) -> f64 {
        let span = (self.iteration * (columns as f64 / COLUMNS_PER_ITERATION).max(2.0)).max(self.shortest(columns));
        if self.iteration > 0.0 && span * 2.0 < self.cycles { span } else { self.cycles }
    }

    /// So many cycles around a time. By default that is the middle of the first block's life.
    pub(crate) fn window(&self, span: f64, middle: Option<f64>) -> Range<f64> {
        let start =
            (middle.unwrap_or(self.first_life.min(self.cycles) / 2.0) - span / 2.0).min(self.cycles - span).max(0.0);
        start..start + span
    }

    /// Each track's name, and a character for each column.
    pub(crate) fn rows(&self, during: Range<f64>, columns: usize) -> impl Iterator<Item = (&str, String)> {
        self.tracks.iter().map(move |track| {
            let glyph = |(activity, share): (Activity, f32)| match track.is_warp {
                true => ACTIVITIES.iter().find(|it| it.0 == activity && share > 0.25).map_or(' ', |it| it.1),
                false => HEIGHTS[(share * 8.0).round() as usize],
            };
            (track.name.as_str(), self.columns(track, during.clone(), columns).map(glyph).collect())
        })
    }
}

fn shares(all: impl Iterator<Item = (Stall, f64)>) -> String {
    let notable = all
        .filter(|&(_, share)| share >= 0.005)
        .map(|(reason, share)| format!("{} {:.0}%", reason.name(), share * 100.0));
    notable.take(4).collect::<Vec<_>>().join(", ")
}

impl KernelEstimate {
    /// Such as "long scoreboard 45%, barrier 20%".
    pub(crate) fn stall_words(&self) -> String {
        shares(self.stalls.iter().map(|it| (it.reason, it.share)))
    }

    /// The same for one line, if it has a notable part of the time.
    #[cfg(feature = "app")]
    pub(crate) fn stall_words_at(&self, line: u32) -> Option<String> {
        Some(shares(self.line_stalls.iter().filter(|it| it.line == line).map(|it| (it.reason, it.share))))
            .filter(|it| !it.is_empty())
    }
}
