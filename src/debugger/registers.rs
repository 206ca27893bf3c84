//! A warp's registers across its lanes: the operands of the step first, and then the others.

use std::sync::Arc;

use super::words::compact;
use super::{Position, Session};
use crate::lanes;
use crate::shapes::{Cell, Grid, Mark, Page, Picture};
use crate::sim::recording::{AreaKind, Place, Value, Watched};

const LABEL_WIDTH: usize = 6;
const MOST_OTHERS: usize = 200;

/// One element of a register.
struct Row {
    operand: Watched,
    element: u32,
    is_of_step: bool,
}

struct Registers {
    session: Arc<Session>,
    step: u32,
    rows: Vec<Row>,
}

impl Registers {
    fn value_at(&self, [row, lane]: [u32; 2]) -> Value {
        let (Row { operand, element, is_of_step }, recording) = (&self.rows[row as usize], &self.session.recording);
        let value = recording.value(self.step, operand, lane).element(*element);
        if *is_of_step { value } else { Value { time: recording.step(self.step).done, ..value } }
    }

    fn is_idle(&self, [row, lane]: [u32; 2]) -> bool {
        let (row, step) = (&self.rows[row as usize], self.session.recording.step(self.step));
        let lanes = if row.operand.role == Watched::GUARD { step.present } else { step.active };
        row.is_of_step && (!lanes::contains(lanes, lane as usize) || (row.operand.is_result && !step.is_complete))
    }
}

impl Picture for Registers {
    fn size(&self) -> [u32; 2] {
        let recording = &self.session.recording;
        [self.rows.len() as u32, recording.lanes_of(recording.step(self.step).warp).count_ones()]
    }

    fn label_width(&self) -> usize {
        LABEL_WIDTH
    }

    fn cell(&self, at @ [row, lane]: [u32; 2]) -> Option<Cell> {
        let (recording, value, own) = (&self.session.recording, self.value_at(at), &self.rows[row as usize]);
        let bits = recording.bits(value);
        // An address is its offset in what it points to.
        let pointer = bits.map(|bits| bits as u64).filter(|_| value.packing.pitch == 64 && !value.packing.is_float());
        let pointer = pointer.filter(|&it| recording.area_at(it).is_some_and(|area| area.kind == AreaKind::Global));
        let address =
            if own.operand.space.is_some() { recording.target(self.step, &own.operand, lane) } else { pointer };
        let label = match address.and_then(|address| Some(address - recording.area_at(address)?.start)) {
            _ if self.is_idle(at) && (own.operand.is_result || bits.is_none()) => return None,
            Some(offset) if offset < 100_000 => format!("+{offset}"),
            Some(offset) => format!("…{:05}", offset % 100_000),
            None => compact(value.packing, bits.map(|bits| bits.wrapping_add(own.operand.offset.into())), LABEL_WIDTH),
        };
        Some(Cell { label, group: row << 5 | lane, hue: if own.is_of_step && own.operand.is_result { 3 } else { 7 } })
    }

    fn describe(&self, at @ [row, lane]: [u32; 2]) -> String {
        let (session, own, value) = (&self.session, &self.rows[row as usize], self.value_at(at));
        let (name, ty) = (session.name(value), value.packing.ty.name());
        match () {
            () if self.is_idle(at) => format!(
                "Lane {lane} does not {} this",
                if session.recording.step(self.step).is_complete { "execute" } else { "finish" }
            ),
            () if own.operand.space.is_some() => session.operand(Position { step: self.step, lane }, &own.operand),
            () if own.is_of_step && own.operand.is_result => {
                let before = session.number(Value { time: self.step, ..value });
                format!("{name} = {} as {ty}, and was {before}", session.number(value))
            }
            () => {
                let link =
                    session.link(crate::sim::recording::Source { part: crate::sim::recording::Part::Operand, value });
                format!("{name} = {} as {ty}; {}", link.value, link.maker)
            }
        }
    }

    fn heading(&self, axis: usize, index: u32) -> String {
        let Some(Row { operand, element, is_of_step }) = self.rows.get(index as usize).filter(|_| axis == 0) else {
            return index.to_string();
        };
        let element = if operand.packing.count > 1 { format!(".{element}") } else { String::new() };
        let sign = match is_of_step {
            true if operand.is_result => "= ",
            true if operand.role == Watched::GUARD => "@ ",
            true => "← ",
            false => "  ",
        };
        format!("{sign}{:.16}{element}", operand.name)
    }

    fn axes(&self) -> [&'static str; 2] {
        ["register", "lane"]
    }

    fn mark(&self, at: [u32; 2]) -> Mark {
        let (recording, own, value) = (&self.session.recording, &self.rows[at[0] as usize], self.value_at(at));
        match recording.bits(value) {
            _ if self.is_idle(at) => Mark::Idle,
            None if own.is_of_step => Mark::Bad,
            bits if own.is_of_step
                && own.operand.is_result
                && bits != recording.bits(Value { time: self.step, ..value }) =>
            {
                Mark::Touched
            }
            _ if own.is_of_step => Mark::Plain,
            _ => Mark::Idle,
        }
    }

    fn value(&self, at: [u32; 2]) -> Option<Value> {
        Some(self.value_at(at)).filter(|value| matches!(value.place, Place::Register { .. }))
    }
}

impl Session {
    pub(crate) fn registers(self: &Arc<Self>, at: Position) -> Page {
        let (operands, step) = (self.recording.operands(at.step), self.recording.step(at.step));
        let is_other = |register: &&Watched| operands.iter().all(|operand| operand.name != register.name);
        let others =
            self.recording.written_registers(step.warp, step.done).into_iter().filter(is_other).take(MOST_OTHERS);
        let all = operands.iter().map(|it| (it, true)).chain(others.map(|it| (it, false)));
        let rows = all.flat_map(|(operand, is_of_step): (&Watched, _)| {
            (0..operand.packing.count).map(move |element| Row { operand: operand.clone(), element, is_of_step })
        });
        let picture = Registers { session: Arc::clone(self), step: at.step, rows: rows.collect() };
        Page::of(match picture.rows.is_empty() {
            true => Grid::missing("Registers", "none has a value yet"),
            false => Grid::new("By lane: = results, ← sources, then the latest others; ? is undefined", picture),
        })
    }
}
