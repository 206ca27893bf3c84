//! Help text, signatures, coverage and CUDA helpers.

use std::process::Command;

use oxiptx::isa;

#[test]
fn every_family_has_help_with_its_targets() {
    for family in isa::families() {
        let help = isa::describe(family.name()).unwrap();
        assert!(help.contains(family.help()) && help.contains("targets"), "{help}");
    }
    assert!(isa::describe("mma.m16n8k4").unwrap().contains("{A: 2 x f64}"));
    assert!(isa::describe("mbarrier").unwrap().contains("mbarrier.try_wait"));
    assert!(isa::describe("%cluster_ctarank").unwrap().contains("sm_90 or later"));
    assert_eq!(isa::describe("popcc").unwrap_err().summary(), "unknown instruction `popcc`; did you mean `popc`?");
}

#[test]
fn each_signature_is_of_a_legal_spelling() {
    let table: serde_json::Value = serde_json::from_str(&isa::signatures()).unwrap();
    let families = table["families"].as_array().unwrap();
    assert_eq!(families.len(), isa::families().len());
    for form in families.iter().flat_map(|family| family["forms"].as_array().unwrap()) {
        let label = form["signatures"][0]["label"].as_str().unwrap();
        let opcodes = isa::instruction_forms(label.split(' ').next().unwrap()).unwrap();
        assert!(opcodes.iter().any(|opcode| opcode.signature() == label), "{label}");
    }
}

#[test]
fn coverage_counts_what_runs() {
    let report = isa::coverage(|opcode| opcode.family() == "popc" || opcode.name() == "clz.b32");
    let row = |name| report.lines().find(|line| line.starts_with(name)).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!((&row("popc ")[1..4], &row("clz ")[1..4]), (&["1", "2", "2"][..], &["1", "2", "1"][..]));
    assert!(report.ends_with("Every sample of 1 runs, and some of 1 more.\n"));
}

#[test]
fn labels_cannot_be_wrapped() {
    assert!(isa::cuda_helpers("bra").unwrap_err().message.contains("labels"));
    assert!(isa::cuda_helpers("ad").unwrap_err().summary().contains("did you mean `add`?"));
}

#[test]
fn nvcc_compiles_the_helpers() {
    let Some(nvcc) = crate::ptxas::find_nvcc("that the CUDA helpers compile") else { return };
    let folder = tempfile::tempdir().unwrap();
    let mut source = String::new();
    for family in
        "add setp.lt.and.f32 cvt mov ld st elect lop3 mma cp.async cp.async.bulk.tensor atom tex vadd".split(' ')
    {
        std::fs::write(folder.path().join(format!("{family}.cuh")), isa::cuda_helpers(family).unwrap()).unwrap();
        source += &format!("#include \"{family}.cuh\"\n");
    }
    source += "__global__ void k(float *data, uint32_t shared, uint64_t map) {
        float x[4]; uint32_t lane, flag, a[4] = {}, b[2] = {}; uint16_t byte; const int32_t at[2] = {1, 2};
        ptx::ld_b8(byte, data);
        ptx::add_rn_f32(x[0], data[0], data[1]); x[1] = x[2] = x[3] = byte;
        ptx::elect_sync(lane, flag, ~0u); ptx::setp_lt_and_f32(flag, x[0], 1.0f, flag);
        ptx::lop3_b32<0x96>(a[0], lane, flag, 7);
        ptx::mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(x, a, b, x);
        ptx::cp_async_cg_shared_global<16>(shared, data);
        ptx::cp_async_bulk_tensor_2d_global_shared_cta_bulk_group(map, at, shared);
        ptx::st_f32(data, x[0]);
    }\n";
    std::fs::write(folder.path().join("k.cu"), source).unwrap();
    let done = Command::new(nvcc).args(["-arch=sm_90a", "-cubin", "k.cu"]).current_dir(&folder).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}
