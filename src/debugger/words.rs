//! What values, threads and steps are called.

use super::{Position, Session};
use crate::semantics::Packing;
use crate::sim::recording::{AreaKind, Making, Place, Value, Watched};
use crate::text::counted;

pub(super) const CUT: &str = "the block does more than can be recorded";

/// A number in no more than so many characters.
pub(super) fn compact(packing: Packing, bits: Option<u128>, width: usize) -> String {
    let Some(bits) = bits else { return "?".to_owned() };
    if packing.count > 1 {
        let element =
            |index: u32| compact(Packing { count: 1, ..packing }, Some(bits >> (index * packing.pitch)), width / 2);
        return (0..packing.count).map(element).collect::<Vec<_>>().join("|");
    }
    let (whole, number) = (packing.text(bits), packing.number(bits as u64));
    let whole = whole.strip_suffix(".0").unwrap_or(&whole);
    if whole.len() <= width {
        return whole.to_owned();
    } else if packing.is_untyped() {
        return format!("…{}", &whole[whole.len() + 1 - width..]);
    }
    let fixed = (0..width).rev().map(|digits| format!("{number:.digits$}")).filter(|_| number.abs() >= 0.001);
    let scientific = (0..width).rev().map(|digits| format!("{number:.digits$e}"));
    fixed.chain(scientific).find(|text| text.len() <= width).unwrap_or_else(|| "#".repeat(width))
}

/// Without the zeros at its end.
pub(super) fn index_text(index: [u32; 3]) -> String {
    let used = index.iter().rposition(|&it| it != 0).unwrap_or(0);
    index[..=used].iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

impl Session {
    /// Such as `%r4`, `%r4.1` for an element of it, or `c[3][5]`.
    pub(crate) fn name(&self, value: Value) -> String {
        match value.place {
            Place::Memory(address) => match self.recording.area_at(address) {
                Some(area) => area.name_of(address),
                None if value.is_local() => format!("local memory at {:#x}", address as u32),
                None => format!("no memory ({address:#x})"),
            },
            Place::Register { slot, .. } => match self.recording.register_at(slot) {
                Some((register, first)) if value.packing.bits() < register.packing.bits() => {
                    format!("{}.{}", register.name, (first + value.bit) / value.packing.bits())
                }
                Some((register, _)) => register.name.clone(),
                None => "a constant".to_owned(),
            },
        }
    }

    /// In full. An address is told by what it points to.
    pub(crate) fn number(&self, value: Value) -> String {
        let Some(bits) = self.recording.bits(value) else { return "undefined".to_owned() };
        let area =
            self.recording.area_at(bits as u64).filter(|_| value.packing.pitch == 64 && !value.packing.is_float());
        match area.filter(|area| area.kind == AreaKind::Global) {
            Some(area) => format!("&{}", area.name_of(bits as u64)),
            None => value.packing.text(bits),
        }
    }

    /// Such as `%f1 = 0.5`, or `[%r2+8] = &tile+72 (bank 18)`.
    pub(crate) fn operand(&self, at: Position, operand: &Watched) -> String {
        format!("{} = {}", operand.name, self.operand_value(at, operand))
    }

    pub(crate) fn operand_value(&self, Position { step, lane }: Position, operand: &Watched) -> String {
        let (recording, value) = (&self.recording, self.recording.value(step, operand, lane));
        let target = recording
            .target(step, operand, lane)
            .and_then(|address| Some(recording.area_at(address)?.name_of(address)));
        match (target, recording.bits(value)) {
            _ if operand.is_result && !recording.step(step).is_complete => "nothing".to_owned(),
            (Some(name), _) => format!("&{name}"),
            (None, Some(bits)) if operand.space.is_some() => {
                format!("{:#x}", (bits as u64).wrapping_add(operand.offset))
            }
            _ => self.number(value),
        }
    }

    /// With its block, if the cluster has several.
    pub(crate) fn thread_name(&self, warp: u32, lane: u32) -> String {
        let (recording, thread) = (&self.recording, index_text(self.recording.thread_of(warp, lane)));
        match recording.warps() > recording.warps_per_block() {
            true => format!("thread {thread} of block {}", index_text(recording.block_of(warp))),
            false => format!("thread {thread}"),
        }
    }

    pub(crate) fn place_name(&self, at: Position) -> String {
        let (recording, warp) = (&self.recording, self.warp(at));
        let [block, thread] = [recording.block_of(warp), recording.thread_of(warp, at.lane)].map(index_text);
        format!("block {block}, warp {}, lane {} (thread {thread})", warp % recording.warps_per_block(), at.lane)
    }

    /// Where a value comes from that no step made.
    pub(super) fn beginning(&self, value: Value, making: &Making) -> &'static str {
        let kind = value.address().and_then(|address| self.recording.area_at(address)).map(|area| area.kind);
        match (kind, value.place) {
            _ if !making.sources.is_empty() => "in parts",
            _ if self.recording.bits(value).is_none() && self.is_awaited(value) => "a copy to it is still in flight",
            _ if self.recording.bits(value).is_none() => "nothing has written it",
            (Some(AreaKind::Global), _) if self.recording.has_company() => "an input, or from another block",
            (Some(AreaKind::Global | AreaKind::Constant), _) => "an input",
            (Some(AreaKind::Parameter), _) => "an argument",
            (_, Place::Register { .. }) => "given",
            _ => "of unknown origin",
        }
    }

    fn is_awaited(&self, value: Value) -> bool {
        let mut pieces =
            self.recording.flights(value.time).into_keys().flat_map(|step| self.recording.touched(step, 0));
        value.address().is_some_and(|at| pieces.any(|(start, size)| (start..start + u64::from(size)).contains(&at)))
    }

    /// Why the recording ends early, or else the fault that its block has.
    pub(crate) fn ending(&self) -> Option<String> {
        let cut = self
            .recording
            .is_cut()
            .then(|| format!("{CUT}, so this ends after {}", counted(self.end() as usize, "step")));
        cut.or(self.recording.fault.as_ref().map(ToString::to_string))
    }

    /// The mbarriers, the copies in flight and each warp's place, as headings with their lines.
    pub(crate) fn waits(&self, at: Position) -> [(&'static str, Vec<String>); 3] {
        let (recording, time) = (&self.recording, self.time(at));
        let name = |address| recording.area_at(address).map_or_else(String::new, |area| area.offset_name(address));
        let mbarriers = recording.mbarriers(time).into_iter().map(|(address, it)| {
            let arrivals = format!("{} of {}", it.pending, counted(it.expected as usize, "arrival"));
            let lacking = match (it.pending, it.pending_bytes) {
                (_, 0) => arrivals,
                (0, bytes) => format!("{bytes} bytes"),
                (_, bytes) => format!("{arrivals} and {bytes} bytes"),
            };
            format!("{}: phase {} lacks {lacking}", name(address), it.phase)
        });
        let warp_name = |warp: u32| {
            let rank =
                Some(warp / recording.warps_per_block()).filter(|_| recording.warps() > recording.warps_per_block());
            format!(
                "warp {}{}",
                warp % recording.warps_per_block(),
                rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default()
            )
        };
        let flights = recording.flights(time).into_iter().map(|(step, flight)| {
            let (line, warp) = (recording.line(step), warp_name(recording.step(step).warp));
            format!("{} bytes to {}, from line {line} of {warp}", flight.bytes, name(flight.to))
        });
        let place = |warp: u32| {
            let own = recording.steps_of(warp);
            let state = match own.partition_point(|&step| step < time) {
                0 => "has not started".to_owned(),
                count if count == own.len() && !recording.has_stopped() && warp != self.warp(at) => {
                    "has ended".to_owned()
                }
                count => format!(
                    "line {}  {}",
                    recording.line(own[count - 1]),
                    recording.opcode(own[count - 1]).map_or("", |it| it.name())
                ),
            };
            format!("{}: {state}", warp_name(warp))
        };
        [
            ("mbarriers", mbarriers.collect()),
            ("Warps, in the simulator's order", (0..recording.warps()).map(place).collect()),
            ("Copies in flight, which land as late as they may", flights.collect()),
        ]
    }
}
