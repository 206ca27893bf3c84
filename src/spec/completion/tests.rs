use super::*;
use crate::spec::document::TOP_LEVEL;
use crate::spec::{Input, Options};

/// `|` marks the cursor.
fn at<T>(marked: &str, ask: impl Fn(Cursor) -> T) -> T {
    let (row, byte) = marked.split('\n').enumerate().find_map(|(row, line)| Some((row, line.find('|')?))).unwrap();
    ask(Cursor { lines: &marked.split('\n').map(|line| line.replace('|', "")).collect::<Vec<_>>(), row, byte })
}

/// The cursor's line after each candidate.
fn completed(marked: &str) -> Vec<String> {
    at(marked, |cursor| {
        let Completion { replaces, candidates } = cursor.complete(Path::new("no such folder"), &["saxpy"]);
        let (before, after) = (&cursor.line()[..replaces.start], &cursor.line()[replaces.end..]);
        candidates.iter().map(|candidate| format!("{before}{}{after}", candidate.text)).collect()
    })
}

#[test]
fn keys_and_values_are_completed_in_every_way_of_writing_a_table() {
    let cases: &[(&str, &[&str])] = &[
        ("templ|", &["template = "]),
        ("template = sof| # why", &["template = \"softmax\" # why"]),
        ("template = \"TRANS|", &["template = \"transpose\""]),
        ("template = 'gemm'\n[params]\ntile_m = 64\ntile_|", &["tile_n = ", "tile_k = "]),
        ("Template = \"GEMM\"\nparams.epi|", &["params.epilogue = "]),
        ("template = \"gemm\"\nparams = { m = 1, stag| = 2 }", &["params = { m = 1, stages = 2 }"]),
        ("template = \"gemm\"\nparams = { layout_a = c| }", &["params = { layout_a = \"col\" }"]),
        ("template = \"gemm\"\n[|", &["[params]", "[card]", "[[steps]]"]),
        ("template = \"gemm\"\n|", &["sm = ", "portable = ", "passes = ", "[params]", "[card]", "[[steps]]"]),
        ("cuda = \"k.cu\"\ndef|", &["defines = "]),
        ("ptx = \"k.ptx\"\ndef|", &[]),
        ("ptx = \"k.ptx\"\n[launch]\n[buf|]", &["[buffers."]),
        ("passes = [\"fold\", dc|]", &["passes = [\"fold\", \"dce\"]"]),
        ("entry = |", &["entry = \"saxpy\""]),
        ("[launch]\nargs = [1, |]\n[buffers.X]", &["args = [1, \"X\"]"]),
        ("[buffers.x]\ntype = bf|", &["type = \"bf16\""]),
        ("# templ|", &[]),
        ("|# why", &[]),
        ("[buffers.x|", &[]),
    ];
    for (marked, wanted) in cases {
        assert_eq!(completed(marked), *wanted, "{marked}");
    }
}

#[test]
fn the_key_is_known_anywhere_on_its_line_and_in_a_broken_spec() {
    for (marked, name) in [
        ("|sm = 80", Some("sm")),
        ("sm = 80 # no|te\n= = =", Some("sm")),
        ("template = \"gemm\"\n|params.tile_m = ", Some("tile_m")),
        ("template = \"gemm\"\nparams = { m = 1, k = 2| }", Some("k")),
        ("[launch]\n|[buffers.x]", Some("buffers")),
        ("[tensor_maps.a]\nbox = [1,| 2]", Some("box")),
        ("[launch]\nsm = 8|0", None),
    ] {
        assert_eq!(at(marked, |cursor| cursor.key().map(|key| key.name)).as_deref(), name, "{marked}");
    }
}

#[test]
fn the_keys_that_are_offered_are_those_that_the_readers_take() {
    let names = |path: &str| {
        let mut names: Vec<_> = keys_in(&path.split_terminator('.').map(String::from).collect::<Vec<_>>(), None)
            .iter()
            .map(|key| key.name.to_string())
            .collect();
        names.sort();
        names
    };
    let mut top_level = TOP_LEVEL.map(String::from).to_vec();
    top_level.sort();
    assert_eq!(names(""), top_level);
    // The reader of launches lists what it takes when it meets something else.
    let module = crate::parse::parse_ptx("").module;
    let taken = |tables: &str| {
        let problems =
            crate::launch::from_spec(&format!("[launch]\n{tables}"), Path::new(""), &module, &Vec::new()).unwrap_err();
        let help = problems.last().unwrap().help.clone().unwrap().replace(" or ", ", ");
        let mut names: Vec<_> = help.trim_start_matches("use ").split(", ").map(String::from).collect();
        names.sort();
        names
    };
    assert_eq!(names("launch"), taken("zzzzzzzz = 1"));
    assert_eq!(names("buffers.x"), taken("[buffers.x]\nzzzzzzzz = 1"));
    assert_eq!(names("tensor_maps.x"), taken("[tensor_maps.x]\nzzzzzzzz = 1"));
    let mut types = completed("[buffers.x]\ntype = |");
    types.sort();
    assert_eq!(
        types,
        taken("[buffers.x]\ntype = \"z\"").iter().map(|ty| format!("type = \"{ty}\"")).collect::<Vec<_>>()
    );
    for line in ["sm", "passes", "portable"].iter().flat_map(|key| completed(&format!("{key} = |"))) {
        let input = Input::from_text("k.toml", &format!("template = \"softmax\"\n{line}"));
        assert!(input.parameters(&Options::default()).is_ok(), "{line}");
    }
}

#[test]
fn any_line_gives_a_range_of_whole_characters() {
    let pieces =
        ["[", "]", "{", "}", "=", " ", ",", ".", "\"", "'", "\\", "#", "é", "世", "params", "sm", "1", "\u{a0}"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let line: String = (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect();
        let lines = ["template = \"softmax\"".to_owned(), line.clone()];
        let cursor = Cursor { lines: &lines, row: 1, byte: line.floor_char_boundary(rng.usize(..=line.len())) };
        assert!(line.get(cursor.complete(Path::new(""), &[]).replaces).is_some(), "{line}");
        assert!(cursor.key().is_none_or(|key| line.contains(&*key.name)), "{line}");
    }
}
