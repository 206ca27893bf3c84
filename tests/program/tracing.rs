//! From a wrong value to its cause, lessons and shapes, without a terminal.

use crate::{call, call_with, folder_with};

const LESSON: &str = "samples/lesson-11-tracing.toml";
const TEXT: &str = include_str!("../../samples/lesson-11-tracing.toml");

fn line_of(text: &str) -> usize {
    TEXT.lines().position(|line| line.contains(text)).unwrap() + 1
}

#[test]
fn a_wrong_value_names_its_store_and_its_thread() {
    let report = call(&format!("run {LESSON} --json"), "").json();
    let wrong = &report["mismatches"][0];
    assert_eq!((&wrong["index"], &wrong["writer"]["line"]), (&64.into(), &line_of("[%d+256]").into()));
    assert_eq!(wrong["writer"]["thread"], serde_json::json!([0, 0, 0]));
    let text = call(&format!("run {LESSON}"), "").out;
    assert!(text.contains(" 7 ........\n") && text.contains(" 8 XXXXXXXX\n"), "{text}");
}

#[test]
fn trace_follows_an_element_and_shows_a_line() {
    let trail = call(&format!("trace {LESSON} --value d[9][3] --json"), "").json();
    let term = trail["trail"].as_array().unwrap().iter().find(|link| link["part"] == "A[9][11]").unwrap();
    assert_eq!((&term["origin"], &term["line"]), (&"a[9][3]".into(), &line_of("%a3, [%a+").into()));
    let load = call(&format!("trace {LESSON} --line {} --block 0 --thread 5", line_of("%a0, [%a]")), "").out;
    assert!(load.contains("lane 5") && load.contains("&a[1][2]"), "{load}");
    for (arguments, cause) in [
        ("--value e[0]", "no buffer `e`"),
        ("--value d[0][8]", "has 8 columns"),
        ("--value a[0]", "nothing in this run writes a[0][0]"),
        ("--line 1", "no warp executes line 1"),
        ("--line 20 --thread 32", "no such thread"),
    ] {
        let answer = call(&format!("trace {LESSON} {arguments}"), "");
        assert!(answer.status != 0 && answer.err.contains(cause), "{arguments}: {}", answer.err);
    }
}

#[test]
fn grade_takes_the_goal_and_the_data_from_the_teacher() {
    let mended = TEXT.replace("%a3, [%a+256]", "%a3, [%a+272]");
    let lenient = TEXT.replace("columns = 8\n", "columns = 8\nrtol = 9\n");
    let files = [("task.toml", TEXT), ("in/1.toml", &mended), ("in/2.toml", TEXT), ("in/3.toml", &lenient)];
    let folder = folder_with(&files);
    let answer = call_with(folder.path(), "grade task.toml in --json", "", &[]);
    let passed: Vec<_> = answer.json()["files"].as_array().unwrap().iter().map(|it| it["passed"] == true).collect();
    assert_eq!((answer.status, passed), (1, vec![true, false, false]), "{}", answer.out);
    assert_eq!(call_with(folder.path(), "grade task.toml in/1.toml", "", &[]).status, 0);
}

#[test]
fn a_mistake_in_a_step_has_its_line() {
    for (step, cause) in [
        ("text = 'a'\ngoal.pases = true", "did you mean `passes`?"),
        ("text = 'a'\ngoal.max_ways = 'few'", "takes a number"),
        ("text = 'a'\npane = 'bank'", "did you mean `banks`?"),
    ] {
        let folder = folder_with(&[("k.toml", &format!("template = 'scan'\n[[steps]]\n{step}"))]);
        let error = call_with(folder.path(), "emit k.toml", "", &[]).err;
        assert!(error.contains("k.toml:4:") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_bare_shape_is_answered_with_its_forms() {
    let answer = call("shapes m16n8k16", "");
    assert!((answer.out + &answer.err).contains("mma.sync.aligned.m16n8k16"));
}
