//! Shuffles, votes and the other exchanges among the lanes of a warp.

use super::Executor;
use crate::isa::{Modifier, Opcode, op};
use crate::lanes::{self, ALL, Row, Slot};
use crate::semantics::{Format, chosen};
use crate::sim::event::Event;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::Detail;
use crate::types::PtxType;

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) enum Exchange {
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndex,
    /// From the lanes that vote yes and all that vote.
    Vote(fn(u32, u32) -> u32),
    MatchAny,
    MatchAll,
    /// With the bits of the source that count.
    Reduce(fn(u32, u32) -> u32, u32),
    Elect,
    Synchronise,
    /// `movmatrix`
    Transpose,
}

impl Exchange {
    pub(in crate::sim) fn is_shuffle(self) -> bool {
        matches!(self, Self::ShuffleUp | Self::ShuffleDown | Self::ShuffleButterfly | Self::ShuffleIndex)
    }

    /// The lane that each lane of a shuffle reads, given its second and third operands.
    pub(in crate::sim) fn source_lanes(self, b: Row, c: Row) -> Row {
        compute(self, &[lanes::row(|lane| lane as u32), b, c], &[ALL; 32], ALL)[0]
    }

    pub(in crate::sim) fn of(opcode: Opcode) -> Option<Self> {
        let mode = opcode.which(&[
            Modifier::Up,
            Modifier::Down,
            Modifier::Bfly,
            Modifier::Idx,
            Modifier::All,
            Modifier::Any,
            Modifier::Uni,
            Modifier::Ballot,
        ]);
        Some(match (opcode.mnemonic(), mode) {
            (op::SHFL, Some(Modifier::Up)) => Self::ShuffleUp,
            (op::SHFL, Some(Modifier::Down)) => Self::ShuffleDown,
            (op::SHFL, Some(Modifier::Bfly)) => Self::ShuffleButterfly,
            (op::SHFL, _) => Self::ShuffleIndex,
            (op::VOTE, Some(Modifier::All)) => Self::Vote(|yes, voters| (yes == voters).into()),
            (op::VOTE, Some(Modifier::Any)) => Self::Vote(|yes, _| (yes != 0).into()),
            (op::VOTE, Some(Modifier::Uni)) => Self::Vote(|yes, voters| (yes == 0 || yes == voters).into()),
            (op::VOTE, _) => Self::Vote(|yes, _| yes),
            (op::MATCH, Some(Modifier::Any)) => Self::MatchAny,
            (op::MATCH, _) => Self::MatchAll,
            (op::REDUX, _) => {
                Self::Reduce(reduction(opcode)?, if opcode.uses(Modifier::Abs) { u32::MAX >> 1 } else { u32::MAX })
            }
            (op::ELECT, _) => Self::Elect,
            _ => Self::Synchronise,
        })
    }
}

fn reduction(opcode: Opcode) -> Option<fn(u32, u32) -> u32> {
    fn extreme<const LARGEST: bool, const NAN_WINS: bool>(a: u32, b: u32) -> u32 {
        chosen(Format::F32, [a, b], LARGEST, NAN_WINS)
    }
    Some(
        match (
            opcode.which(&[Modifier::Add, Modifier::Min, Modifier::Max, Modifier::And, Modifier::Or, Modifier::Xor])?,
            opcode.ty(),
            opcode.uses(Modifier::NanWins),
        ) {
            (Modifier::Add, ..) => u32::wrapping_add,
            (Modifier::Min, PtxType::F32, false) => extreme::<false, false>,
            (Modifier::Min, PtxType::F32, true) => extreme::<false, true>,
            (Modifier::Max, PtxType::F32, false) => extreme::<true, false>,
            (Modifier::Max, PtxType::F32, true) => extreme::<true, true>,
            (Modifier::Min, PtxType::S32, _) => |a, b| (a as i32).min(b as i32) as u32,
            (Modifier::Max, PtxType::S32, _) => |a, b| (a as i32).max(b as i32) as u32,
            (Modifier::Min, ..) => u32::min,
            (Modifier::Max, ..) => u32::max,
            (Modifier::And, ..) => |a, b| a & b,
            (Modifier::Or, ..) => |a, b| a | b,
            _ => |a, b| a ^ b,
        },
    )
}

#[derive(Debug)]
pub(in crate::sim) struct Collective {
    pub(in crate::sim) opcode: Opcode,
    pub(in crate::sim) exchange: Exchange,
    /// The old forms without `.sync` have none, and take the lanes that are there.
    pub(in crate::sim) members: Option<Slot>,
    pub(in crate::sim) sources: [Slot; 3],
    /// A value and a predicate.
    pub(in crate::sim) results: [Option<Slot>; 2],
}

impl<'a> Executor<'a> {
    /// Whether these lanes name no running lane but each other.
    pub(super) fn is_complete(&self, collective: &Collective, lanes: u32) -> bool {
        let absent = self.live() & !lanes;
        let names_absent = |slot: Slot| lanes::mask(|lane| self.registers[slot][lane] & absent != 0) & lanes != 0;
        absent == 0 || !collective.members.is_some_and(names_absent)
    }

    /// Lanes may meet at different instructions, if those have the same opcode and member mask.
    pub(super) fn try_exchange(&mut self, collective: &Collective, mut untried: u32) -> Step {
        let with_mask = |this: &Self, collective: &Collective, members: u32| {
            collective.members.map_or(0, |slot| lanes::mask(|lane| this.registers[slot][lane] == members))
        };
        while let Some(slot) = collective.members.filter(|_| untried & self.warp.waiting != 0) {
            let members = self.registers[slot][lanes::first(untried & self.warp.waiting)];
            untried &= !with_mask(self, collective, members);
            let partner = |(pc, lanes): (u32, u32)| match self.machine.program.detail(pc) {
                Detail::Collective(other) if other.opcode == collective.opcode => {
                    Some((other, lanes & with_mask(self, other, members)))
                }
                _ => None,
            };
            let groups: Vec<(&'a Collective, u32)> = self.warp.groups(self.warp.waiting).filter_map(partner).collect();
            let present = groups.iter().fold(0, |present, (_, lanes)| present | lanes);
            if members & self.live() & !present == 0 {
                self.exchange(&groups)?;
                self.warp.resume(present);
            }
        }
        Ok(())
    }

    pub(super) fn exchange(&mut self, groups: &[(&Collective, u32)]) -> Step {
        let (first, present) = (groups[0].0, groups.iter().fold(0, |present, (_, lanes)| present | lanes));
        let mut sources = first.sources.map(|slot| self.registers[slot]);
        let mut members = first.members.map_or([present; 32], |slot| self.registers[slot]);
        for &(collective, lanes) in &groups[1..] {
            sources
                .iter_mut()
                .zip(collective.sources)
                .for_each(|(row, slot)| lanes::assign(row, lanes, self.registers[slot]));
            collective.members.into_iter().for_each(|slot| lanes::assign(&mut members, lanes, self.registers[slot]));
        }
        let strangers = present & lanes::mask(|lane| !lanes::contains(members[lane], lane));
        if strangers != 0 {
            let (lane, opcode) = (lanes::first(strangers), first.opcode);
            let message =
                format!("lane {lane} executes `{opcode}`, but is not in its member mask {:#x}", members[lane]);
            return Err(self.fault(FaultKind::Trap, lane, message));
        }
        if let Exchange::Synchronise = first.exchange {
            let mut left = present;
            while left != 0 {
                let team = members[lanes::first(left)];
                self.emit(Event::WarpBarrier { lanes: team })?;
                left &= !team;
            }
        }
        let teams = lanes::row(|lane| members[lane] & present);
        let results = self.machine.simd.run(
            #[inline(always)]
            || compute(first.exchange, &sources, &teams, present),
        );
        if self.is_following || (present != ALL && self.machine.options.checks) {
            self.follow_exchange(groups, sources, &results, |sources| {
                compute(first.exchange, sources, &teams, present)
            });
        }
        for (collective, lanes) in groups {
            for (slot, values) in collective.results.into_iter().zip(results) {
                slot.into_iter().for_each(|slot| lanes::assign(&mut self.registers[slot], *lanes, values));
            }
        }
        Ok(())
    }
}

/// Each lane's value and predicate.
#[inline(always)]
fn compute(exchange: Exchange, [a, b, c]: &[Row; 3], teams: &Row, present: u32) -> [Row; 2] {
    let equal_to = |lane: usize| teams[lane] & lanes::mask(|other| (a[other], b[other]) == (a[lane], b[lane]));
    let values = match exchange {
        Exchange::ShuffleUp | Exchange::ShuffleDown | Exchange::ShuffleButterfly | Exchange::ShuffleIndex => {
            let (mut values, mut in_range) = ([0; 32], [0; 32]);
            for lane in 0..32 {
                let (own, by, segment) = (lane as i32, b[lane] as i32 & 31, c[lane] as i32 >> 8 & 31);
                let bound = own & segment | c[lane] as i32 & 31 & !segment;
                let (source, is_valid) = match exchange {
                    Exchange::ShuffleUp => (own - by, own - by >= bound),
                    Exchange::ShuffleDown => (own + by, own + by <= bound),
                    Exchange::ShuffleButterfly => (own ^ by, own ^ by <= bound),
                    _ => (own & segment | by & !segment, own & segment | by & !segment <= bound),
                };
                (values[lane], in_range[lane]) =
                    (a[if is_valid { source } else { own } as usize % 32], is_valid.into());
            }
            return [values, in_range];
        }
        Exchange::Vote(result) => {
            let yes = lanes::mask(|lane| a[lane] != 0);
            lanes::row(|lane| result(yes & teams[lane], teams[lane]))
        }
        Exchange::MatchAny => lanes::row(equal_to),
        Exchange::MatchAll => lanes::row(|lane| if equal_to(lane) == teams[lane] { teams[lane] } else { 0 }),
        Exchange::Reduce(combine, kept) => {
            let (mut values, mut left) = ([0; 32], present);
            while left != 0 {
                let team = teams[lanes::first(left)];
                let total = lanes::each(team).map(|lane| a[lane] & kept).reduce(combine).unwrap_or(0);
                lanes::assign(&mut values, team, [total; 32]);
                left &= !team;
            }
            values
        }
        Exchange::Elect => {
            let leaders = teams.map(u32::trailing_zeros);
            return [leaders, lanes::row(|lane| (leaders[lane] == lane as u32).into())];
        }
        Exchange::Transpose => super::fragments::transposed(a),
        Exchange::Synchronise => [ALL; 32],
    };
    [values, values.map(|value| (value != 0).into())]
}
