//! The report panes.

mod comparing;
mod cursor;
mod reports;
mod source;

use crate::tui_explorer::panes::Pane;
use std::sync::Arc;

use crossterm::event::KeyCode::*;
use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::{Driver, TRANSPOSE};
use crate::tui_explorer::app::Event;
use crate::tui_explorer::view;

/// Two kernels. The first has a loop, a call and a 32-way conflict.
const LOOP: &str = "\
.version 7.0
.target sm_80
.address_size 64
.func helper() { ret; }
.entry first() {
    .reg .b32 %r<20>; .reg .pred %p<2>; .shared .align 4 .b8 tile[4096];
    mov.u32 %r1, %tid.x;
    mov.u32 %r10, tile;
    mad.lo.u32 %r2, %r1, 128, %r10;
    mov.u32 %r3, 0;
again:
    st.shared.u32 [%r2], %r3;
    add.u32 %r3, %r3, 1;
    setp.lt.u32 %p1, %r3, %r1;
    @%p1 bra again;
    call helper;
    ret;
}
.entry second() {
    .reg .b32 %r<20>;
    mov.u32 %r1, 7;
    ret;
}
";

impl Driver {
    /// A spec that names this PTX, which has these files beside it.
    fn of_ptx(ptx: &str, beside: &[(&str, &str)]) -> Self {
        let mut driver = Self::open("ptx = \"k.ptx\"\n");
        for (name, text) in beside {
            std::fs::write(driver.file.with_file_name(name), text).unwrap();
        }
        driver.rewrite_ptx(ptx);
        driver
    }

    fn rewrite_ptx(&mut self, ptx: &str) -> &mut Self {
        std::fs::write(self.file.with_file_name("k.ptx"), ptx).unwrap();
        self.send(Event::FilesChanged)
    }

    fn letters(&mut self, text: &str) -> &mut Self {
        self.press(&text.chars().map(|letter| if letter == '\n' { Enter } else { Char(letter) }).collect::<Vec<_>>())
    }

    #[track_caller]
    fn is_at(&mut self, line: u32) -> &mut Self {
        assert_eq!(self.app.ptx_line(), line, "{}", self.screen(200, 60));
        self
    }

    #[track_caller]
    fn hides(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(200, 60);
        assert!(!screen.contains(text), "the screen has {text:?}:\n{screen}");
        self
    }

    /// Clicks the first character of `text`.
    fn click_on(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(200, 60);
        let found = (0..).zip(screen.lines()).find_map(|(row, line)| Some((row, &line[..line.find(text)?])));
        let (row, before) = found.unwrap_or_else(|| panic!("the screen lacks {text:?}:\n{screen}"));
        self.app.screen = Rect::new(0, 0, 200, 60);
        let (kind, column) = (MouseEventKind::Down(MouseButton::Left), before.chars().count() as u16);
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    /// The text of all the cells that are drawn in this way.
    fn text_in(&self, modifier: Modifier) -> String {
        let mut terminal = Terminal::new(TestBackend::new(200, 60)).unwrap();
        let frame = terminal.draw(|frame| view::screen::draw(frame, &self.app)).unwrap();
        let cells = frame.buffer.content.iter().filter(|cell| cell.modifier.contains(modifier));
        cells.map(|cell| cell.symbol().trim()).collect()
    }
}

#[test]
fn no_keys_of_the_panes_and_no_window_size_make_them_panic() {
    let letters = "/nNguUdrRfbzZKvocC=ptleE17%\u{e9}".chars().map(Char);
    let others =
        [Tab, Tab, Tab, BackTab, Enter, Enter, Esc, Up, Down, Down, Left, Right, PageDown, Home, End, F(2), F(3)];
    let (keys, mut rng): (Vec<_>, _) = (letters.chain(others).collect(), fastrand::Rng::with_seed(7));
    let texts =
        [LOOP, source::PTX, "", &LOOP[..300], &LOOP.replace('\n', " "), &source::PTX.replace("1 3 5", "1 99 5")];
    let mut driver = Driver::of_ptx(LOOP, &[("k.cu", source::CUDA)]);
    for step in 0..1000 {
        if step % 25 == 0 {
            driver.rewrite_ptx(rng.choice(texts).unwrap());
        }
        if driver.app.focus == Pane::Spec && driver.app.overlay.is_none() {
            driver.control('r').press(&[Tab]);
        }
        driver.press(&[*rng.choice(&keys).unwrap()]);
        let (width, height) =
            if step % 2 == 0 { (rng.u16(1..14), rng.u16(1..9)) } else { (rng.u16(1..170), rng.u16(1..40)) };
        assert_eq!(driver.screen(width, height).lines().count(), usize::from(height));
    }
}

#[test]
fn a_result_for_older_text_is_dropped() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.app.update(Event::Key(F(2).into()));
    let late = driver.app.jobs.pop().unwrap();
    driver.press(&[F(2)]);
    late.run(&Arc::default(), &mut |event| driver.app.update(event));
    driver.shows(".target sm_87");
}
