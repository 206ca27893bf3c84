use std::path::Path;

use super::*;
use crate::types::PtxType;

const LAUNCH: &str = "[launch]\ngrid = 2\nblock = [32, 2]\n";

#[test]
fn a_spec_gives_its_launch() {
    let text = format!(
        "ptx = 'k.ptx'\n{LAUNCH}args = ['x', 'm', -1, 2.5, [1, 2], '0xffffffffffffffff']
        [buffers.x]\ntype = 'F16'\ndata = [1, 0.5]\nexpect = [2, 1]\nrtol = 0.1
        [tensor_maps.m]\nbuffer = 'x'\ndims = [2]\nbox = [8]"
    );
    let wanted = Launch::new([2, 1, 1], [32, 2, 1])
        .buffer_arg(Buffer::from_bytes("x", PtxType::F16, vec![0, 0x3c, 0, 0x38]).expect_f64s([2.0, 1.0], 0.1, 0.0))
        .tensor_map(TensorMap::new("m", "x", &[2], &[], &[8]));
    let wanted = wanted.arg("m").arg(-1).arg(2.5).arg(vec![1u8, 2]).arg(u64::MAX);
    assert_eq!(from_spec(&text, Path::new("")), Ok(Some(wanted)));
    assert_eq!(from_spec("ptx = 'k.ptx'", Path::new("")), Ok(None));
}

#[test]
fn a_mistake_is_reported_on_its_line() {
    for (rest, line, wanted) in [
        ("clustr = 2", 4, "did you mean `cluster`"),
        ("cluster = 4", 2, "no multiple of the cluster"),
        ("dynamic_shared = -1", 4, "out of range"),
        ("args = [\n'y']", 5, "no buffer or tensor map `y`"),
        ("[buffers.x]\ntype = 'float'", 5, "no type that a buffer can have"),
        ("[buffers.x]\ntype = 'u8'", 4, "needs `data`, or `len`"),
        ("[buffers.x]\ntype = 'u8'\ndata = [1,\n256]", 7, "this is no u8"),
        ("[buffers.x]\ntype = 'f64'\nlen = 9000000000000000000", 6, "too much data"),
        ("[buffers.x]\ntype = 'u8'\nlen = 2\nexpect = [1]", 7, "has 2 elements, but expects 1"),
        ("[buffers.x]\ntype = 'u8'\ndata = 'absent.npy'", 6, "cannot read `absent.npy`"),
        ("[buffers.'../x']\ntype = 'u8'\nlen = 1", 4, "only letters"),
        (
            "[buffers.x]\ntype = 'u8'\nlen = 1\n[tensor_maps.m]\nbuffer = 'x'\ndims = 1\nbox = 8",
            10,
            "no multiple of 16",
        ),
    ] {
        let errors = from_spec(&format!("{LAUNCH}{rest}"), Path::new("")).unwrap_err();
        assert_eq!((errors.len(), errors[0].span.line), (1, line), "{rest}: {errors:?}");
        assert!(errors[0].summary().contains(wanted), "{rest}: {}", errors[0]);
    }
}

#[test]
fn npy_files_keep_every_type() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    for ty in buffer::ELEMENT_TYPES {
        let buffer = Buffer::from_f64s("x", ty, &[0.0, 1.0, 6.0]);
        buffer.save_npy(&path).unwrap();
        assert_eq!(Buffer::load_npy("x", ty, &path).unwrap().to_f64s(), [0.0, 1.0, 6.0]);
    }
}

#[test]
fn a_damaged_npy_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    let deep = format!("{}1{}", "(".repeat(1000), ")".repeat(1000));
    for (descriptor, order, shape, wanted) in [
        ("<f8", "False", "(2,)", "holds `<f8`"),
        (">f4", "False", "(2,)", "holds `>f4`"),
        ("<f4", "True", "(2, 2)", "Fortran"),
        ("<f4", "False", "(5,)", "ends before"),
        ("<f4", "False", "(4000000000,)", "larger than the limit"),
        ("<f4", "False", "(4294967296, 4294967296)", "plain array"),
        ("<f4", "False", &deep, "plain array"),
        ("<f4", "maybe", "(2,)", "cannot be read"),
    ] {
        let header = format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': {shape}}}\n");
        let length = (header.len() as u16).to_le_bytes();
        std::fs::write(&path, [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &[0; 16]].concat()).unwrap();
        let error = Buffer::load_npy("x", PtxType::F32, &path).unwrap_err().to_string();
        assert!(error.contains(wanted), "{shape}: {error}");
    }
    std::fs::write(&path, b"\x93NUMPY\x02\x00\xff\xff\xff\xff").unwrap();
    assert!(Buffer::load_npy("x", PtxType::F32, &path).is_err());
    assert!(Buffer::load_npy("x", PtxType::F32, folder.path()).is_err());
}
