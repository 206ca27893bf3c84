//! `grade`: students' files against the goal of a teacher's lesson.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::output::{Failure, Outcome, print, print_json, refuse};
use super::read;
use crate::cache::PtxCache;
use crate::launch::Launch;
use crate::report::Report;
use crate::report::goal::Attempt;
use crate::sim::RunOptions;
use crate::spec::lesson::{Condition, steps};
use crate::spec::samples::specs_in;
use crate::spec::{Effort, Input, Options, Problem, Program};
use crate::text::{counted, printable};

#[derive(Args)]
pub(super) struct GradeArgs {
    /// The teacher's lesson, whose goals count
    lesson: PathBuf,
    /// Students' specs, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The step whose goal must hold [default: the last that has one]
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Grade {
    file: String,
    passed: bool,
    /// What does not hold, and why.
    unmet: Vec<String>,
}

/// A student may change the kernel and its launch, but not what goes in or is expected.
fn has_same_data(own: &Launch, task: &Launch) -> bool {
    task.buffers.iter().all(|buffer| own.buffers.contains(buffer))
}

fn unmet(input: &Input, lesson: Option<&Program>, goal: &[Condition], options: &Options) -> Vec<String> {
    let (parameters, loaded) = (input.parameters(options).ok(), input.load(options));
    let mut why = Vec::new();
    let report = loaded.as_ref().ok().map(|program| {
        let mut report = Report::new(program);
        if goal.iter().any(|it| matches!(it, Condition::MaxRegisters(_))) {
            report.ask_ptxas(program, &super::signals::stop_flag());
        }
        let mut limits = RunOptions::default();
        limits.cancel = Some(super::signals::stop_flag());
        match program.launch(Effort::Full).and_then(|launch| Ok((program.run(&launch, &limits)?, launch))) {
            Ok((run, launch)) => report.add_run(program, &launch, &run),
            Err(problem) => why.push(problem.to_string()),
        }
        why.extend(report.failure());
        report
    });
    why.extend(loaded.as_ref().err().and_then(|problems| Some(problems.first()?.diagnostic.to_string())));
    let attempt = Attempt { parameters: parameters.as_ref(), kernel: loaded.as_ref().ok().zip(report.as_ref()) };
    let mut unmet: Vec<_> =
        goal.iter().filter(|it| !it.holds(attempt)).map(|it| format!("not so: {}", it.words())).collect();
    unmet.extend(why.into_iter().filter(|_| goal.iter().any(|it| !it.holds(attempt))));
    if let Some((own, task)) = loaded.as_ref().ok().zip(lesson) {
        let is_same = match task.given_launch() {
            Some(task) => own.given_launch().is_some_and(|own| has_same_data(own, task)),
            None => own.template == task.template,
        };
        unmet.extend((!is_same).then(|| "its template, inputs or expected results are not the lesson's".to_owned()));
    }
    unmet
}

pub(super) fn grade(args: &GradeArgs) -> Outcome {
    let (lesson, options) = (read(&args.lesson)?, Options { cache: PtxCache::of_user(), ..Options::default() });
    let text = lesson.spec_text();
    let steps = steps(&text)
        .map_err(|problem| refuse(&Problem::all(&args.lesson, &text, vec![problem]), args.json, &["files"]))?;
    let number = args.step.or(steps.iter().rposition(|step| !step.goal.is_empty()).map(|place| place + 1));
    let goal = number
        .and_then(|number| steps.get(number.wrapping_sub(1)))
        .map(|step| &step.goal)
        .filter(|goal| !goal.is_empty());
    let goal =
        goal.ok_or_else(|| Failure::Usage(format!("{} has no such step with a `goal`", args.lesson.display())))?;
    let (task, mut files) = (lesson.load(&options).ok(), Vec::new());
    for path in &args.files {
        files.extend(if path.is_dir() {
            specs_in(path).map_err(|error| Failure::unusable("read", path, &error))?
        } else {
            vec![path.clone()]
        });
    }
    let graded = |path: &Path| {
        let unmet = match Input::open(path) {
            Ok(input) => unmet(&input, task.as_ref(), goal, &options),
            Err(error) => vec![format!("it cannot be read: {error}")],
        };
        let grade = Grade { file: path.display().to_string(), passed: unmet.is_empty(), unmet };
        let line =
            format!("{}  {}  {}", if grade.passed { "done" } else { "OPEN" }, grade.file, grade.unmet.join("; "));
        if args.json { Ok(grade) } else { print(&format!("{}\n", printable(line.trim_end()))).map(|()| grade) }
    };
    let grades = files.iter().map(PathBuf::as_path).map(graded).collect::<Result<Vec<_>, _>>()?;
    let (passed, words) =
        (grades.iter().filter(|it| it.passed).count(), goal.iter().map(Condition::words).collect::<Vec<_>>());
    match args.json {
        true => print_json(&serde_json::json!({ "step": number, "goal": words, "files": grades }))?,
        false => print(&format!("{passed} of {}: {}\n", counted(grades.len(), "file"), printable(&words.join(", "))))?,
    }
    if passed == grades.len() && passed > 0 { Ok(()) } else { Err(Failure::Wrong) }
}
