//! Holds a sample's comments against its kernel. A test quotes the words, so that neither can change without the other.

use std::cell::OnceCell;

use oxiptx::analysis::occupancy::Occupancy;
use oxiptx::isa::Access;
use oxiptx::report::Report;
use oxiptx::sim::{Run, RunOptions};
use oxiptx::spec::{Effort, Input, Options, Program};
use oxiptx::{SmVersion, analyze_bank_conflicts, analyze_register_pressure};

pub struct Sample {
    pub text: String,
    pub chip: SmVersion,
}

impl Sample {
    pub fn on_every_chip(name: &str) -> Vec<Self> {
        let text = std::fs::read_to_string(format!("{}/samples/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap();
        SmVersion::chips().map(|chip| Self { text: text.clone(), chip }).collect()
    }

    pub fn load(&self, set: &str) -> Result<Program, String> {
        println!("{} {set}", self.chip);
        let mut options = Options::default();
        options.set = set.split_whitespace().map(str::to_owned).collect();
        options.sm = Some(self.chip).filter(|_| !set.contains("sm="));
        Input::from_text("sample.toml", &self.text).load(&options).map_err(|problems| problems[0].to_string())
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        let text = self.text.split_whitespace().filter(|word| *word != "#").collect::<Vec<_>>().join(" ");
        assert!(text.contains(words), "the sample no longer says: {words}");
        self
    }

    /// The kernel after these steps. On the sample's own chip, it must pass its run.
    #[track_caller]
    pub fn with(&self, set: &str) -> Step {
        let step = Step { program: self.load(set).unwrap(), run: OnceCell::new() };
        if self.text.contains(&format!("\nsm = {}", self.chip.number())) {
            step.run();
        }
        step
    }
}

pub struct Step {
    pub program: Program,
    run: OnceCell<Run>,
}

impl Step {
    fn run(&self) -> &Run {
        self.run.get_or_init(|| {
            let run = self.program.run(&self.program.launch(Effort::Full).unwrap(), &RunOptions::default()).unwrap();
            assert!(run.passed(), "{run}");
            run
        })
    }

    pub fn occupancy(&self) -> Occupancy {
        Report::new(&self.program).occupancy.unwrap()
    }

    pub fn count(&self, text: &str) -> usize {
        self.program.ptx.lines().filter(|line| !line.trim_start().starts_with("//") && line.contains(text)).count()
    }

    /// The sectors of the loads or the stores, and the fewest that would do.
    pub fn sectors(&self, access: Access) -> [u64; 2] {
        let traffic =
            self.run().instructions.iter().filter_map(|it| it.global.as_ref()).filter(|it| it.access == access);
        traffic.fold([0; 2], |[sectors, ideal], it| [sectors + it.sectors, ideal + it.ideal])
    }

    pub fn waste(&self, access: Access) -> f64 {
        let [sectors, ideal] = self.sectors(access);
        sectors as f64 / ideal as f64
    }

    pub fn ways(&self) -> u32 {
        analyze_bank_conflicts(self.program.function().unwrap()).worst_ways().unwrap()
    }

    pub fn shared(&self) -> u64 {
        Report::new(&self.program).shared_bytes
    }

    pub fn peak(&self) -> usize {
        analyze_register_pressure(self.program.function().unwrap()).peak as usize
    }

    pub fn has(&self, text: &str) -> bool {
        self.program.ptx.contains(text)
    }

    /// The instructions of the main loop that start with this.
    pub fn in_loop(&self, start: &str) -> usize {
        let lines = self.program.ptx.lines().skip_while(|line| !line.starts_with("L__k_")).skip(1);
        lines.take_while(|line| !line.starts_with("L__k_")).filter(|line| line.trim_start().starts_with(start)).count()
    }

    pub fn warp_instructions(&self) -> u64 {
        self.run().instructions.iter().map(|counters| counters.executions).sum()
    }
}
