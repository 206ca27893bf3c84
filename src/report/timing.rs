//! The estimate of a launch's time, from a survey of its blocks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Report;
use crate::analysis::occupancy::Occupancy;
use crate::analysis::replay::{MachineInstruction, Placement, Replay};
use crate::launch::Launch;
use crate::sim::itinerary::Survey;
use crate::spec::Program;
use crate::validate::Valid;

/// What the estimate rests on. It is kept, since ptxas's answers come later and change the replay.
#[derive(Debug, Clone)]
pub(super) struct Timing {
    survey: Arc<Survey>,
    blocks: u64,
    sass: Arc<[MachineInstruction]>,
}

impl Report {
    fn fitting(&self) -> Option<&Occupancy> {
        self.occupancy.as_ref().filter(|occupancy| occupancy.blocks_per_sm > 0)
    }

    /// Adds the estimate and the roofline of the program's own launch, or why there are none.
    pub(super) fn add_timing(&mut self, program: &Program, cancel: &Arc<AtomicBool>) {
        match self.refusal(program).map_or_else(|| program.timed_launch(), Err) {
            Ok(launch) => self.survey(program, &launch, cancel),
            Err(problem) => self.not_timed = Some(problem.summary()),
        }
    }

    pub(super) fn survey(&mut self, program: &Program, launch: &Launch, cancel: &Arc<AtomicBool>) {
        let (Some(occupancy), Ok(module)) = (self.fitting(), Valid::new(&program.module)) else { return };
        let (blocks, kernel) = (launch.blocks(), (module, program.entry.as_deref()));
        let wave = Placement::new(self.chip, program.card, occupancy, blocks).wave();
        match Survey::new(kernel, launch, (program.chip, program.card), wave, cancel) {
            Ok(survey) => {
                self.settle_tmem(survey.tmem_columns);
                self.timing = Some(Timing { survey: Arc::new(survey), blocks, sass: Arc::default() });
            }
            Err(why) => (self.timing, self.not_timed) = (None, Some(why)),
        }
        self.retime(program, cancel);
    }

    /// The machine code takes the place of the model of ptxas.
    pub(super) fn set_sass(&mut self, program: &Program, sass: Vec<MachineInstruction>, cancel: &AtomicBool) {
        self.timing.iter_mut().for_each(|timing| timing.sass = sass.as_slice().into());
        self.retime(program, cancel);
    }

    pub(super) fn replay(&self, program: &Program, occupancy: &Occupancy) -> Option<Replay<'_>> {
        let Timing { survey, blocks, sass } = self.timing.as_ref()?;
        let placement = Placement::new(self.chip, program.card, occupancy, *blocks);
        Some(Replay::new(&program.module, survey, placement, sass, self.registers.spilled()))
    }

    pub(super) fn retime(&mut self, program: &Program, cancel: &AtomicBool) {
        let replayed =
            self.fitting().and_then(|occupancy| Some(self.replay(program, occupancy)?.estimate(None, cancel)));
        match replayed.transpose() {
            Ok(figures) => (self.estimate, self.roofline) = figures.unzip(),
            Err(why) => (self.estimate, self.roofline, self.not_timed) = (None, None, Some(why)),
        }
        self.conclude();
    }

    /// The blocks of the launch, if it was timed.
    pub(crate) fn timed_blocks(&self) -> Option<u64> {
        self.timing.as_ref().map(|timing| timing.blocks)
    }

    /// A kernel that fails has no time worth knowing.
    pub(super) fn drop_timing(&mut self) {
        (self.timing, self.estimate, self.roofline, self.not_timed) = (None, None, None, None);
    }
}
