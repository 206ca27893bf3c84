//! Sweeps: their rows, their order, their formats and their cache.

use std::sync::atomic::{AtomicUsize, Ordering};

use oxiptx::PtxCache;
use oxiptx::spec::{Input, Options};
use oxiptx::sweep::{Row, Sweep, SweepOptions, to_csv, to_table};

const TRANSPOSE: &str = "template = \"transpose\"\nparams = { rows = 256, cols = 256 }";

fn sweep(spec: &str, vary: &[&str]) -> Result<Sweep, String> {
    Sweep::new(Input::from_text("k.toml", spec), Options::default(), vary).map_err(|all| all[0].diagnostic.summary())
}

fn rows(spec: &str, vary: &[&str]) -> Vec<Row> {
    sweep(spec, vary).unwrap().run(&SweepOptions::default(), |_| {}).unwrap()
}

fn values(row: &Row) -> String {
    row.settings.iter().map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn conflicts_rank_low_and_refusals_last() {
    let rows = rows(TRANSPOSE, &["Shared-Layout=plain,padded", "params.tile=32,48"]);
    assert_eq!(rows.iter().map(values).collect::<Vec<_>>(), ["padded 32", "plain 32", "plain 48", "padded 48"]);
    let [padded, plain] = [0, 1].map(|at| rows[at].figures.clone().unwrap());
    assert_eq!((padded.conflict_ways, padded.shared_bytes, padded.blocks_per_sm), (Some(1), 32 * 33 * 4, Some(8)));
    assert_eq!((plain.conflict_ways, plain.shared_bytes), (Some(32), 32 * 32 * 4));
    assert_eq!(rows[2].refused.as_deref(), Some("`tile` cannot be `48`; use 32 or 64"));
}

#[test]
fn the_work_starts_at_the_specs_own_values() {
    let (mut options, done) = (SweepOptions::default(), std::sync::Mutex::new(Vec::new()));
    options.threads = 1;
    sweep(TRANSPOSE, &["warps"]).unwrap().run(&options, |row| done.lock().unwrap().push(values(row))).unwrap();
    assert_eq!(done.into_inner().unwrap(), ["8", "4", "16", "2", "32", "1"]);
}

#[test]
fn a_varied_target_beats_the_one_that_was_given() {
    let mut options = Options::default();
    options.sm = Some(oxiptx::SmVersion::Sm120);
    let input = Input::from_text("k.toml", "template = \"softmax\"\nsm = 89\nparams.rows = 1");
    let rows = Sweep::new(input, options, &["sm=75,h100"]).unwrap().run(&SweepOptions::default(), |_| {}).unwrap();
    assert!(["as on", "T4", "H100"].iter().all(|card| to_table(&rows).contains(card)));
    let mut targets: Vec<_> = rows.into_iter().map(|row| row.figures.unwrap().target).collect();
    targets.sort();
    assert_eq!(targets, ["sm_75", "sm_90"]);
}

#[test]
fn mistakes_in_what_to_vary_are_refused_before_any_work() {
    let gemm = "template = \"gemm\"";
    assert_eq!(sweep(gemm, &["stages", "tile_m=64, 64 ,128,"]).unwrap().combinations(), 8 * 2);
    for (vary, complaint) in [
        (&["tile_mm=64"][..], "did you mean `tile_m`?"),
        (&["name"], "no values"),
        (&["stages="], "no values"),
        (&["stages=2", "Stages=3"], "varied twice"),
        (&["m", "n", "k", "tile_m", "tile_n"], "4096 is the limit"),
    ] {
        assert!(sweep(gemm, vary).unwrap_err().contains(complaint), "{vary:?}");
    }
    assert!(sweep("template = \"gem\"", &["sm"]).unwrap_err().contains("did you mean `gemm`?"));
}

#[test]
fn a_launch_can_be_varied_and_one_that_faults_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let ptx = ".version 7.0 .target sm_80 .address_size 64 .entry k(.param .u64 out) { .reg .b32 %r; .reg .b64 %a;
               ld.param.u64 %a, [out]; mov.u32 %r, %tid.x; mad.wide.u32 %a, %r, 4, %a; st.global.u32 [%a], %r; }";
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let spec =
        "ptx = 'k.ptx'\nlaunch = { grid = 1, block = 1, args = ['out'] }\nbuffers.out = { type = 'u32', len = 64 }";
    let input = Input::from_text(folder.path().join("k.toml"), spec);
    let sweep = Sweep::new(input, Options::default(), &["launch.block=128,[64, 1, 1]"]).unwrap();
    let rows = sweep.run(&SweepOptions::default(), |_| {}).unwrap();
    assert_eq!((values(&rows[0]).as_str(), rows[0].figures.as_ref().unwrap().blocks_per_sm), ("[64, 1, 1]", Some(32)));
    assert_eq!(rows[1].refused.as_deref(), Some("its run failed: out of bounds at line 2"));
}

#[test]
fn what_a_user_typed_stays_text() {
    let rows = rows("template = \"softmax\"\nparams.rows = 1", &["dtype=f16,=1+1,\u{1b}[2J"]);
    let csv = to_csv(&rows);
    let lines: Vec<_> = csv.lines().collect();
    assert!(lines[0].starts_with("rank,dtype,target,registers,") && lines[1].starts_with("1,f16,sm_80,"), "{csv}");
    assert!(lines[2].starts_with(",'=1+1,,"), "{csv}");
    assert!(!(csv + &to_table(&rows)).contains('\u{1b}'));
    let fields = serde_json::json!(rows[0].figures);
    assert!(fields.as_object().unwrap().keys().all(|key| to_csv(&rows).contains(&format!(",{key},"))));
}

#[test]
fn the_cache_gives_the_same_rows_and_tells_sizes_apart() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, mut options) = (PtxCache::new(folder.path()), SweepOptions::default());
    let sweep = sweep("template = \"transpose\"", &["rows=64,512"]).unwrap();
    let fresh = sweep.run(&options, |_| {}).unwrap();
    options.cache = Some(cache.clone());
    for _ in 0..2 {
        assert_eq!((sweep.run(&options, |_| {}).unwrap(), cache.usage().entries), (fresh.clone(), 2));
    }
}

#[test]
fn a_cancelled_sweep_gives_the_rows_that_were_done() {
    let (mut options, seen) = (SweepOptions::default(), AtomicUsize::new(0));
    options.threads = 1;
    let stop_at_two = |_: &Row| options.cancel.store(seen.fetch_add(1, Ordering::Relaxed) == 1, Ordering::Relaxed);
    assert_eq!(sweep("template = \"transpose\"", &["sm"]).unwrap().run(&options, stop_at_two).unwrap().len(), 2);
}
