use super::*;
use crate::debugger::Destination;
use crate::shapes::Shape;
use crate::spec::lesson::steps;
use crate::tui_explorer::panes::Pane;
use crate::tui_explorer::start::Start;

fn lesson(name: &str) -> Driver {
    Driver::open(SAMPLES.iter().find(|sample| sample.file.contains(name)).unwrap().text)
}

#[test]
fn a_wrong_fragment_is_traced_from_the_map_to_its_load() {
    let mut driver = lesson("tracing");
    driver.frame(80, 24);
    insta::assert_snapshot!("lesson_80x24", driver.screen(80, 24));
    insta::assert_snapshot!("map_80x24", driver.keys("alt+d").screen(80, 24));
    insta::assert_snapshot!("trail_80x24", driver.press(&[Enter]).screen(80, 24));
    let wrong_term = |line: &str| line.contains("A[8][8]") && line.contains("%a3") && line.contains("a[8][0]");
    assert!(driver.screen(200, 60).lines().any(wrong_term), "{}", driver.screen(200, 60));
    insta::assert_snapshot!("origins_80x24", driver.type_in("3 o").screen(80, 24));
    driver.keys("esc alt+n alt+n alt+n").shows("Goal: ");
    driver.press(&[End, Left, Left, Backspace, Backspace]).type_in("72").shows("Done: ").shows("run: passed");
}

#[test]
fn a_race_opens_at_its_thread_and_a_barrier_ends_the_lesson() {
    let mut driver = lesson("race");
    driver.keys("alt+d").shows("warp 1").type_in("[").press(&[End]).type_in("p4").shows("row");
    driver.keys("esc alt+n alt+n").type_in("bar.sync 0;\n").shows("Done: ");
}

#[test]
fn stepping_the_value_at_the_cursor_reaches_each_goal_of_each_lesson() {
    for sample in SAMPLES.iter().filter(|sample| sample.file.starts_with("lesson")) {
        let mut driver = Driver::open(sample.text);
        for step in steps(sample.text).unwrap() {
            let (small, ending) = (driver.screen(80, 24), step.text.rsplit(' ').next().unwrap());
            assert!(small.contains(ending), "{} is cut:\n{small}", sample.file);
            if step.key.is_some() && !step.goal.is_empty() {
                let is_done = |driver: &Driver| driver.screen(120, 40).contains("Done: ");
                assert!(!is_done(&driver), "{} asks for nothing: {}", sample.file, step.text);
                let mut keys = ["alt+up"; 7].into_iter().chain(["alt+down"; 8]);
                assert!(keys.any(|key| is_done(driver.keys(key))), "{}: {}", sample.file, step.text);
            }
            if let Some((text, program)) = step.find.as_ref().zip(driver.app.program()) {
                assert!(program.ptx.contains(text), "{} lacks {text}", sample.file);
            }
            driver.keys("alt+n");
        }
    }
}

#[test]
fn it_goes_to_any_block_and_follows_a_change_of_the_kernel() {
    let mut driver = Driver::open(&TRANSPOSE.replace("32\n", "64\n"));
    driver.keys("alt+d").shows("block 0, warp 0").type_in("gblock 3 thread 37\n").shows("block 3, warp 1, lane 5");
    driver.type_in("gblock 9\n").shows("block 3, warp 1, lane 5").type_in("gwarp\n").shows("is no place to go");
    driver.press(&[Esc]).write_outside(TRANSPOSE).shows("block 0, warp 0");
}

#[test]
fn a_picture_is_exported_with_its_values() {
    let mut driver = lesson("tracing");
    let path = driver.file.with_file_name("slide.svg");
    driver.keys("alt+d enter 3").frame(120, 40);
    driver.type_in("x").control('u').paste(path.to_str().unwrap()).press(&[Enter]);
    let slide = std::fs::read_to_string(&path).unwrap_or_else(|_| panic!("{}", driver.screen(120, 40)));
    assert!(slide.starts_with("<svg") && slide.contains("%a3") && slide.contains(">15864<"));
}

#[test]
fn the_command_line_chooses_the_first_view() {
    let started = |start| {
        let mut driver = Driver::open(TRANSPOSE);
        driver.app.start_at(start);
        driver.send(Event::Redraw);
        driver
    };
    let at_line = started(Start { line: Some(30), pane: Some("banks".to_owned()), ..Start::default() });
    assert_eq!((at_line.app.ptx_line(), at_line.app.focus), (30, Pane::Banks));
    started(Start { debug: Destination::parse("thread 40").ok(), ..Start::default() }).shows("warp 1, lane 8");
    started(Start { shape: Shape::named("movmatrix.sync.aligned.m8n8.trans.b16").ok(), ..Start::default() })
        .shows("movmatrix");
}

#[test]
fn a_folder_is_a_course_in_the_order_of_its_numbers() {
    let mut driver = Driver::open(TRANSPOSE);
    let folder = driver.file.with_file_name("course");
    std::fs::create_dir(&folder).unwrap();
    for number in [10, 9] {
        let text = format!("# Week {number}.\ntemplate = 'scan'\n[[steps]]\ntext = 'Task {number}'");
        std::fs::write(folder.join(format!("week-{number}.toml")), text).unwrap();
    }
    driver.app.open_course(&crate::tui_explorer::gallery::course_in(&folder).unwrap().unwrap(), false);
    driver.shows("Your course").press(&[Enter]).shows("Task 9").shows("next lesson");
    driver.keys("alt+n").shows("Task 10").shows("the end");
}

#[test]
fn no_key_and_no_window_size_make_it_panic() {
    let keys: Vec<_> =
        "n p N P . , m M home end ] [ > < 1 2 3 4 5 6 7 8 tab enter enter w W space o v t + - ) ( z b ? \
                        up down down left right pageup pagedown"
            .split_whitespace()
            .collect();
    for (seed, name) in ["race", "tracing", "fragments", "wgmma", "tcgen05"].into_iter().enumerate() {
        let (mut rng, mut driver) = (fastrand::Rng::with_seed(seed as u64), lesson(name));
        driver.keys("alt+d");
        for _ in 0..400 {
            driver.keys(rng.choice(&keys).unwrap()).frame(rng.u16(1..210), rng.u16(1..56));
        }
        driver.shows("Debugger: block");
    }
}
