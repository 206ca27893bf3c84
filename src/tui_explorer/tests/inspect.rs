//! The report panes.

use std::sync::Arc;

use crossterm::event::KeyCode::*;

use super::{Driver, TRANSPOSE};
use crate::tui_explorer::app::Event;

#[test]
fn a_result_for_older_text_is_dropped() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.app.update(Event::Key(F(2).into()));
    let late = driver.app.jobs.pop().unwrap();
    driver.press(&[F(2)]);
    late.run(&Arc::default(), &mut |event| driver.app.update(event));
    driver.shows(".target sm_87");
}
