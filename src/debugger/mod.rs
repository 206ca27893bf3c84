//! Looking into a recorded run: moving through it, showing its values, and following one back to where it came from.

mod destination;
mod map;
mod matrices;
mod memory;
mod registers;
#[cfg(test)]
mod tests;
mod trail;
mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use destination::{Destination, element, indices};
pub(crate) use map::MapView;
pub(crate) use memory::Tile;
pub(crate) use trail::Link;

use crate::error::Diagnostic;
use crate::lanes;
use crate::launch::Launch;
use crate::semantics::Packing;
use crate::sim::recording::{AreaKind, Recording, Value};
use crate::sim::{self, Context, RunOptions};
use crate::spec::{Effort, Program, SourceMap};
use crate::text::{counted, did_you_mean, quoted};
use crate::validate::Valid;

/// Blocks among which one is sought that executes a line.
const SEARCHED_BLOCKS: u64 = 256;

/// One block, or one cluster, of a launch.
pub(crate) struct Session {
    pub(crate) recording: Recording,
    pub(crate) source_map: SourceMap,
    launch: Arc<Launch>,
    /// Whether the launch is a trial.
    pub(crate) is_assumed: bool,
}

/// A step, which has just been executed, and a lane of its warp.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) step: u32,
    pub(crate) lane: u32,
}

/// The place of a buffer in the launch, and that of an element in the buffer.
fn locate(launch: &Launch, (name, indices): &(String, Vec<u64>)) -> Result<(usize, usize), Diagnostic> {
    let names = || launch.buffers.iter().map(|buffer| buffer.name.as_str());
    let place = launch.buffer_index(name).ok_or_else(|| {
        let help = did_you_mean(name, names()).unwrap_or_else(|| format!("use {}", crate::text::one_of(names())));
        Diagnostic::error(format!("the launch has no buffer {}", quoted(name))).help(help)
    })?;
    let buffer = &launch.buffers[place];
    let index = match (&indices[..], buffer.columns.map(|columns| columns as u64)) {
        (&[row, column], Some(columns)) if column < columns => row.saturating_mul(columns).saturating_add(column),
        (&[_, _], Some(columns)) => return Err(Diagnostic::error(format!("{} has {columns} columns", quoted(name)))),
        (&[_, _], None) => {
            let help = "give one index, or give the buffer `columns`".to_owned();
            return Err(Diagnostic::error(format!("the length of a row of {} is unknown", quoted(name))).help(help));
        }
        _ => indices[0],
    };
    match index < buffer.len() as u64 {
        true => Ok((place, index as usize)),
        false => Err(Diagnostic::error(format!("{} has {}", quoted(name), counted(buffer.len(), "element")))),
    }
}

impl Session {
    /// Records the block that a destination is in.
    pub(crate) fn open(
        program: &Program,
        effort: Effort,
        to: &Destination,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Self, Diagnostic> {
        let (module, entry) = (Valid::new(&program.module)?, program.function().map(|kernel| kernel.name.as_str()));
        let launch = if program.has_launch() { program.launch(effort)? } else { Arc::new(program.trial_launch()?) };
        let mut options = RunOptions::default();
        (options.chip, options.cancel) = (Some(program.chip), Some(Arc::clone(cancel)));
        let record = |block| {
            let (recording, source_map) =
                (Recording::new(module, entry, &launch, &options, block)?, program.source_map());
            Ok::<_, Diagnostic>(Self {
                recording,
                source_map,
                launch: Arc::clone(&launch),
                is_assumed: !program.has_launch(),
            })
        };
        if let (None, Some(element)) = (to.block, &to.element) {
            let writers = sim::writers(module, entry, &launch, &options, &[locate(&launch, element)?])?;
            return record(writers[0].map_or([0; 3], |writer| writer.block));
        }
        let first = record(to.block.unwrap_or_default())?;
        if to.block.is_some() || first.steps_at(to).next().is_some() {
            return Ok(first);
        }
        let (mut context, mut sample) = (Context::new(), RunOptions::sample(SEARCHED_BLOCKS, cancel));
        (sample.chip, sample.checks) = (options.chip, false);
        let mut stepper = context.start(module, entry, &launch, &sample)?;
        let found = std::iter::from_fn(|| stepper.step()).find(|at| at.block != [0; 3] && first.is_at(at.line, to));
        found.map_or(Ok(first), |at| record(at.block))
    }

    pub(crate) fn has_block(&self, block: [u32; 3]) -> bool {
        (0..self.recording.warps()).any(|warp| self.recording.block_of(warp) == block)
    }

    pub(crate) fn grid(&self) -> [u32; 3] {
        self.launch.grid
    }

    pub(crate) fn is_at(&self, line: u32, to: &Destination) -> bool {
        to.line.is_none_or(|wanted| wanted == line)
            && to.source_line.is_none_or(|wanted| self.source_line(line).is_some_and(|(_, line)| line == wanted))
    }

    /// With its file.
    fn source_line(&self, line: u32) -> Option<(usize, u32)> {
        let places = &self.source_map.places;
        places.binary_search_by_key(&line, |place| place.0).ok().map(|at| (places[at].1, places[at].2))
    }

    fn steps_at(&self, to: &Destination) -> impl Iterator<Item = u32> {
        (0..self.recording.steps().len() as u32).filter(move |&step| self.is_at(self.recording.line(step), to))
    }

    /// An element as the block leaves it.
    pub(crate) fn element(&self, element: &(String, Vec<u64>)) -> Result<Value, Diagnostic> {
        let (place, index) = locate(&self.launch, element)?;
        let buffer = &self.launch.buffers[place];
        let is_it = |area: &&sim::recording::Area| area.buffer == Some(place) && area.kind == AreaKind::Global;
        let area = self.recording.areas.iter().find(is_it).filter(|_| !self.recording.is_cut());
        let start = area.ok_or_else(|| Diagnostic::error(words::CUT).help("make the launch smaller".to_owned()))?.start;
        Ok(Value::in_memory(start + (index * buffer.ty.size_bytes()) as u64, Packing::of(buffer.ty), self.end()))
    }

    fn end(&self) -> u32 {
        self.recording.steps().len() as u32
    }

    pub(crate) fn warp(&self, at: Position) -> u32 {
        self.recording.step(at.step).warp
    }

    /// The time at which memory is shown.
    pub(crate) fn time(&self, at: Position) -> u32 {
        self.recording.step(at.step).done
    }

    /// The warp, counted through the cluster, and the lane that a destination asks for.
    pub(crate) fn thread(
        &self,
        to: &Destination,
        from: Option<Position>,
    ) -> Result<(Option<u32>, Option<u32>), Diagnostic> {
        let (recording, [x, y, _], threads) =
            (&self.recording, self.launch.block.map(u64::from), self.launch.threads_per_block());
        let number = to.thread.map(|thread| thread.map(u64::from)).map(|[tx, ty, tz]| match [ty, tz] {
            [0, 0] => tx,
            _ if tx < x && ty < y => tx + x * (ty + y * tz),
            _ => u64::MAX,
        });
        let (warp, lane) =
            (number.map(|it| it / 32).or(to.warp.map(u64::from)), number.map(|it| (it % 32) as u32).or(to.lane));
        if warp.unwrap_or(0).saturating_mul(32).saturating_add(lane.unwrap_or(0).into()) >= threads || lane >= Some(32)
        {
            return Err(Diagnostic::error(format!("there is no such thread: a block is {:?}", self.launch.block)));
        }
        let (warps, own) = (recording.warps_per_block(), from.map(|at| self.warp(at)));
        let of_block = (0..recording.warps()).find(|&warp| Some(recording.block_of(warp)) == to.block);
        let within = warp.map(|it| it as u32).or(own.filter(|_| of_block.is_some()).map(|it| it % warps));
        Ok((within.map(|within| of_block.unwrap_or(own.unwrap_or(0) / warps * warps) + within), lane))
    }

    /// The steps of a warp at which it comes to a line, with a lane if one is given.
    pub(crate) fn arrivals(&self, warp: u32, lane: Option<u32>, to: &Destination) -> Vec<u32> {
        let (recording, mut was_there) = (&self.recording, false);
        let own = recording.steps_of(warp).iter().copied();
        let own =
            own.filter(|&step| lane.is_none_or(|lane| lanes::contains(recording.step(step).present, lane as usize)));
        // A line of the source is several instructions.
        let is_arrival = |&step: &u32| {
            let is_there = self.is_at(recording.line(step), to);
            is_there & (!std::mem::replace(&mut was_there, is_there) || to.source_line.is_none())
        };
        own.filter(is_arrival).collect()
    }

    /// Without a line, it keeps to that of `from` if the warp executes it.
    pub(crate) fn find(&self, to: &Destination, from: Option<Position>) -> Result<Position, Diagnostic> {
        let recording = &self.recording;
        if let Some(element) = &to.element {
            let (value, name) = self.element(element).map(|value| (value, self.name(value)))?;
            let (step, lane) =
                self.maker(value).ok_or_else(|| Diagnostic::error(format!("nothing in this run writes {name}")))?;
            return Ok(Position { step, lane });
        }
        let (warp, lane) = self.thread(to, from)?;
        let has_line = to.line.is_some() || to.source_line.is_some();
        let kept = from.filter(|_| !has_line).map(|at| (recording.line(at.step), self.turn(at).0));
        let sought = Destination {
            line: to.line.or(kept.map(|it| it.0)),
            source_line: to.source_line,
            ..Destination::default()
        };
        let others = (0..recording.warps())
            .filter(|&it| warp.is_none() && to.block.is_none_or(|block| block == recording.block_of(it)));
        let warps: Vec<_> = warp.or(from.map(|at| self.warp(at))).into_iter().chain(others).collect();
        let arrivals = || warps.iter().map(|&warp| self.arrivals(warp, lane.filter(|_| has_line), &sought));
        let is_active = |&step: &u32| recording.step(step).active & lane.map_or(lanes::ALL, |lane| 1 << lane) != 0;
        let steps =
            arrivals().find(|steps| steps.iter().any(is_active)).or_else(|| arrivals().find(|steps| !steps.is_empty()));
        let steps = steps.unwrap_or_default();
        let step = match (to.time, kept) {
            (Some(time), _) if !steps.is_empty() => {
                Some(*steps.get((time as usize).wrapping_sub(1)).ok_or_else(|| {
                    Diagnostic::error(format!("the warp comes there {}", counted(steps.len(), "time")))
                })?)
            }
            (_, Some((_, turn))) => {
                steps.get(turn - 1).or(steps.last()).copied().or_else(|| self.nearest(warps[0], from?.step))
            }
            _ if to.is_fault && recording.has_stopped() => steps.last().copied(),
            _ => {
                let is_later = |step: &&u32| from.is_none_or(|at| **step > at.step) && is_active(step);
                let is_wrong =
                    |step: &&u32| to.is_fault && self.has_undefined(Position { step: **step, lane: lane.unwrap_or(0) });
                let first = || steps.iter().find(|step| is_active(step)).or(steps.first());
                steps.iter().find(is_wrong).or(steps.iter().find(is_later)).or_else(first).copied()
            }
        };
        let step = step.ok_or_else(|| self.never_there(to, warps.first().copied().unwrap_or(0), warp.is_some()))?;
        let (execution, before) = (recording.step(step), from.map(|at| at.lane));
        let likely = Some(execution.active).filter(|&lanes| lanes != 0).unwrap_or(execution.present);
        let before = before.filter(|&lane| lanes::contains(likely, lane as usize));
        Ok(Position { step, lane: lane.or(before).unwrap_or(likely.trailing_zeros()) })
    }

    fn never_there(&self, to: &Destination, warp: u32, is_for_one: bool) -> Diagnostic {
        let line = to
            .line
            .map(|line| format!("line {line}"))
            .or(to.source_line.map(|line| format!("line {line} of the source")));
        let (line, who) = (
            line.unwrap_or("anything".to_owned()),
            if is_for_one { "that thread does not execute" } else { "no warp executes" },
        );
        let ending = self.ending().map_or_else(String::new, |ending| format!(", as far as it gets: {ending}"));
        Diagnostic::error(format!("in block {:?}, {who} {line}{ending}", self.recording.block_of(warp)))
    }

    fn has_undefined(&self, at: Position) -> bool {
        let recording = &self.recording;
        recording
            .operands(at.step)
            .iter()
            .any(|operand| recording.bits(recording.value(at.step, operand, at.lane)).is_none())
    }

    /// The last step that wrote any part of a value.
    fn maker(&self, value: Value) -> Option<(u32, u32)> {
        let making = self.recording.making(value);
        making.by.or_else(|| making.sources.iter().filter_map(|part| self.maker(part.value)).max())
    }

    /// A warp's last step up to some step of any, or else its first.
    pub(crate) fn nearest(&self, warp: u32, step: u32) -> Option<u32> {
        let own = self.recording.steps_of(warp);
        own.get(own.partition_point(|&it| it <= step).saturating_sub(1)).copied()
    }

    /// Which of the warp's steps it is, and how many there are; counted from 1.
    pub(crate) fn progress(&self, at: Position) -> (usize, usize) {
        let own = self.recording.steps_of(self.warp(at));
        (own.partition_point(|&step| step <= at.step), own.len())
    }

    /// The same among the warp's executions of its line.
    pub(crate) fn turn(&self, at: Position) -> (usize, usize) {
        let line = self.recording.line(at.step);
        let own = self.recording.steps_of(self.warp(at)).iter().filter(|&&step| self.recording.line(step) == line);
        own.fold((0, 0), |(before, all), &step| (before + usize::from(step <= at.step), all + 1))
    }

    /// The warp's next step, or the one before, that is of a kind.
    pub(crate) fn stepped(&self, at: Position, stride: Stride, forwards: bool) -> Option<Position> {
        let (own, place) = (self.recording.steps_of(self.warp(at)), self.progress(at).0 - 1);
        let (line, source) =
            (|step: u32| self.recording.line(step), |step: u32| self.source_line(self.recording.line(step)));
        let is_it = |&&step: &&u32| match stride {
            Stride::Instruction => true,
            Stride::SourceLine => {
                self.source_map.places.is_empty() || source(step).is_some_and(|it| Some(it) != source(at.step))
            }
            Stride::Iteration => line(step) == line(at.step),
            Stride::Matrices => self.has_matrices(step),
        };
        let step = if forwards { own[place + 1..].iter().find(is_it) } else { own[..place].iter().rfind(is_it) };
        step.map(|&step| Position { step, ..at })
    }

    /// The next write to an address by any thread, or the one before. A copy counts where it lands.
    pub(crate) fn watched(&self, at: Position, address: u64, forwards: bool) -> Option<Position> {
        let mut writes =
            self.recording.writes_to(address).map(|(step, lane, time)| match self.recording.flight(step) {
                Some(_) => Position { step: time - 1, lane },
                None => Position { step, lane },
            });
        if forwards { writes.find(|it| it.step > at.step) } else { writes.rfind(|it| it.step < at.step) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stride {
    Instruction,
    SourceLine,
    /// To the same line.
    Iteration,
    /// To an instruction that has a picture.
    Matrices,
}
