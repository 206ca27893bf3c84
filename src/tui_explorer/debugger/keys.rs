//! The debugger's own keys.

use crossterm::event::KeyCode;

use super::{State, View, close, draw_map, go_to};
use crate::debugger::{Destination, Position, Session, Stride, Tile};
use crate::shapes::Cursor;
use crate::tui_explorer::app::{Overlay, Tone};
use crate::tui_explorer::field::Field;
use crate::tui_explorer::key::Key;
use crate::tui_explorer::mouse::Target;
use crate::tui_explorer::{App, prompt};

pub(crate) const KEYS: [(&str, &str); 17] = [
    ("n p", "The warp's next instruction; the one before"),
    ("N P", "The same by lines of the source"),
    (". ,", "This line's next execution; the one before"),
    ("m M", "The next MMA, fragment or copy; the one before"),
    ("Home End", "The warp's first instruction; its last"),
    ("] [ > <", "The next warp, the one before; the next lane, the one before"),
    ("g", "Go to `120 #3`, `source 15`, `block 1,2 thread 37` or `c[3][5]`"),
    ("1-8 Tab", "The views"),
    ("Enter", "Follow the chosen value back; in the trail, Left undoes that"),
    ("w W", "Run to the next write to the chosen cell; to the one before"),
    ("Space o v", "MMA: the next grid; places in the buffers; the next piece"),
    ("v t", "Memory: the next variable or buffer; the next type"),
    ("+ - ) (", "Memory and map: rows of twice or half, or one more or less"),
    ("z b", "Memory: undo a swizzle; show the banks"),
    ("x", "Export the picture as a slide"),
    ("?", "These keys"),
    ("Esc", "Back to the panes, at this line"),
];

const PAGE: i32 = 10;

pub(crate) fn click(app: &mut App, target: Target) {
    app.overlay = Some(Overlay::Debugger);
    let state = &mut app.debugger;
    match target {
        Target::Switch(view) => state.show(View::ALL[view]),
        Target::Row(row) if row == state.chosen => enter(app),
        Target::Row(row) => state.choose(row),
        Target::Cell(grid, cell) => {
            state.cursor = Cursor { grid, cell };
            state.move_cursor([0; 2]);
        }
        Target::Background => {}
    }
}

impl State {
    fn move_cursor(&mut self, by @ [down, across]: [i32; 2]) {
        let Some(session) = self.current().cloned() else { return };
        match (self.view, self.page()) {
            (View::Trail, _) if across < 0 => {
                let has_choice = |row: &usize| session.run_from(self.trail[*row]).len() == 1;
                let last = (0..self.trail.len().saturating_sub(1)).rfind(has_choice);
                last.into_iter().for_each(|row| self.trail.truncate(row + 1));
                self.choose(self.trail.len().saturating_sub(1));
            }
            (View::Trail, _) => self.choose(self.chosen.saturating_add_signed(down as isize)),
            (View::Waits, _) => {
                let rows: usize = session.waits(self.at).iter().map(|(_, lines)| lines.len() + 1).sum();
                self.chosen = self.chosen.saturating_add_signed(down as isize).min(rows - 1);
            }
            (view, Some(page)) => {
                self.cursor = page.moved(self.cursor, by);
                if view == View::Registers && page.picture(0).is_some() {
                    self.at.lane = self.cursor.cell[1];
                }
            }
            (_, None) => {}
        }
    }

    /// The cursor stays on its address.
    fn change_tile(&mut self, change: impl FnOnce(Tile) -> Tile) {
        let (Some(kind), value) = (self.view.memory(), self.chosen_value()) else { return };
        self.tiles[kind as usize] = self.tiles[kind as usize].map(change);
        self.follow(value);
    }
}

fn enter(app: &mut App) {
    let state = &mut app.debugger;
    match (state.view, state.chosen_value()) {
        (View::Map, _) => match state.map.as_ref().and_then(|map| map.wrong_element(state.cursor.cell)) {
            Some(element) => go_to(app, Destination { element: Some(element), ..Destination::default() }),
            None => app.say(Tone::Plain, "nothing is wrong there"),
        },
        (View::Trail, Some(_)) if state.chosen < state.trail.len() => state.trail.truncate(state.chosen + 1),
        (View::Trail, Some(_)) => state.extend_trail(state.trail_rows()[state.chosen]),
        (_, Some(value)) => state.start_trail(value),
        (_, None) => {}
    }
}

/// Where a key that moves through the run leads, or why it leads nowhere.
fn stepped(state: &State, session: &Session, key: Key) -> Option<Result<Position, &'static str>> {
    let (at, recording, warp) = (state.at, &session.recording, session.warp(state.at));
    let by = |stride, forwards| {
        session.stepped(at, stride, forwards).ok_or(if forwards {
            "the warp has no later one"
        } else {
            "the warp has no earlier one"
        })
    };
    let of_warp = |by: u32| {
        let warp = (warp + by) % recording.warps();
        let to = Destination {
            block: Some(recording.block_of(warp)),
            warp: Some(warp % recording.warps_per_block()),
            ..Destination::default()
        };
        session.find(&to, Some(at)).map_err(|_| "that warp had not started when the run ended")
    };
    let lanes = recording.lanes_of(warp).count_ones();
    let watched = |forwards| {
        let address =
            state.chosen_value().and_then(|value| value.address()).ok_or("choose a cell of memory to watch")?;
        session.watched(at, address, forwards).ok_or(if forwards {
            "nothing writes it later"
        } else {
            "nothing wrote it before"
        })
    };
    Some(match (key.typed(), key.code) {
        (Some(letter @ ('n' | 'p')), _) => by(Stride::Instruction, letter == 'n'),
        (Some(letter @ ('N' | 'P')), _) => by(Stride::SourceLine, letter == 'N'),
        (Some(letter @ ('.' | ',')), _) => by(Stride::Iteration, letter == '.'),
        (Some(letter @ ('m' | 'M')), _) => by(Stride::Matrices, letter == 'm'),
        (Some(letter @ ('w' | 'W')), _) => watched(letter == 'w'),
        (Some(']'), _) => of_warp(1),
        (Some('['), _) => of_warp(recording.warps() - 1),
        (Some('>'), _) => Ok(Position { lane: (at.lane + 1) % lanes, ..at }),
        (Some('<'), _) => Ok(Position { lane: (at.lane + lanes - 1) % lanes, ..at }),
        (_, KeyCode::Home) => Ok(Position { step: *recording.steps_of(warp).first()?, ..at }),
        (_, KeyCode::End) => Ok(Position { step: *recording.steps_of(warp).last()?, ..at }),
        _ => return None,
    })
}

fn key_in_prompt(app: &mut App, mut field: Field, key: Key) {
    match (key.code, Destination::parse(&field.text())) {
        (KeyCode::Esc, _) => return,
        (KeyCode::Enter, Ok(to)) => return go_to(app, to),
        (KeyCode::Enter, Err(problem)) => app.say(Tone::Warning, problem.summary()),
        _ => field.key(key),
    }
    app.debugger.prompt = Some(field);
}

pub(crate) fn key(app: &mut App, key: Key) {
    app.overlay = Some(Overlay::Debugger);
    let state = &mut app.debugger;
    if let Some(field) = state.prompt.take() {
        return key_in_prompt(app, field, key);
    } else if std::mem::take(&mut state.shows_keys) {
        return;
    } else if matches!(key.code, KeyCode::Esc | KeyCode::Char('q')) {
        return close(app);
    }
    let Some(session) = state.current().cloned() else { return };
    match stepped(state, &session, key) {
        Some(Ok(at)) => {
            let watched = state.chosen_value().filter(|_| matches!(key.typed(), Some('w' | 'W')));
            state.view = if state.view == View::Trail { View::Registers } else { state.view };
            state.view = if matches!(key.typed(), Some('m' | 'M')) { View::Matrices } else { state.view };
            state.go(at);
            return watched.into_iter().for_each(|value| state.follow(Some(value)));
        }
        Some(Err(why)) => return app.say(Tone::Plain, why),
        None => {}
    }
    let (at, views) = (state.at, View::ALL.len());
    match (key.typed(), key.code, state.view) {
        (Some(digit @ '1'..='8'), ..) => state.show(View::ALL[digit as usize - '1' as usize]),
        (_, KeyCode::Tab, view) if key.modifiers.is_empty() => state.show(View::ALL[(view as usize + 1) % views]),
        (_, KeyCode::Tab | KeyCode::BackTab, view) => state.show(View::ALL[(view as usize + views - 1) % views]),
        (_, KeyCode::Enter, _) | (_, KeyCode::Right, View::Trail) => enter(app),
        (_, KeyCode::Up, _) => state.move_cursor([-1, 0]),
        (_, KeyCode::Down, _) => state.move_cursor([1, 0]),
        (_, KeyCode::Left | KeyCode::Backspace, _) => state.move_cursor([0, -1]),
        (_, KeyCode::Right, _) => state.move_cursor([0, 1]),
        (_, KeyCode::PageUp, _) => state.move_cursor([-PAGE, 0]),
        (_, KeyCode::PageDown, _) => state.move_cursor([PAGE, 0]),
        (Some('g'), ..) => state.prompt = Some(Field::default()),
        (Some('?' | 'h'), ..) => state.shows_keys = true,
        (Some('x'), ..) => match state.page() {
            Some(page) => {
                let opcode = session.recording.opcode(at.step).map_or("", |opcode| opcode.name());
                let (title, cursor) = (
                    format!("{opcode} at line {}: {}", session.recording.line(at.step), session.place_name(at)),
                    state.cursor,
                );
                prompt::export_picture(app, Overlay::Debugger, &title, &page, cursor);
            }
            None => app.say(Tone::Plain, "this view has no picture"),
        },
        (Some(' '), _, View::Matrices) => {
            state.cursor = state.page().map_or(state.cursor, |page| page.turned(state.cursor, true))
        }
        (Some('o'), _, View::Matrices) => state.shows_origins ^= true,
        (Some('v'), _, View::Matrices) => state.piece += 1,
        (Some(sign @ ('+' | '-' | ')' | '(')), _, View::Map) => {
            let now = state.map.as_ref().map_or(1, |map| map.columns);
            let columns = [2 * now, now / 2, now + 1, now - 1]["+-)(".find(sign).unwrap_or(0)];
            draw_map(app, |_| columns);
            app.debugger.show(View::Map);
        }
        (Some('v'), _, view) => {
            if let Some(kind) = view.memory() {
                state.tiles[kind as usize] = state.tiles[kind as usize].map(|tile| session.next_tile(kind, tile, at));
                state.cursor = Cursor::default();
            }
        }
        (Some('t'), ..) => state.change_tile(Tile::next_type),
        (Some('z'), ..) => state.change_tile(Tile::next_swizzle),
        (Some('b'), ..) => state.change_tile(Tile::with_banks_switched),
        (Some(sign @ ('+' | '-')), ..) => state.change_tile(|tile| tile.resized(sign == '+')),
        (Some(sign @ (')' | '(')), ..) => state.change_tile(|tile| tile.padded(sign == ')')),
        _ => {}
    }
}
