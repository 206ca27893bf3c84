use std::path::Path;

use super::*;
use crate::error::Diagnostic;
use crate::types::PtxType;

const LAUNCH: &str = "[launch]\ngrid = 2\nblock = [32, 2]\n";

fn read(text: &str) -> Result<(Option<Launch>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let module = crate::parse::parse_ptx(".version 7.0 .target sm_80 .const .f32 weights[4];").module;
    from_spec(text, Path::new(""), &module, &vec![("n".to_owned(), 100.0)])
}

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
    assert_eq!(read(&text), Ok((Some(wanted), Vec::new())));
    assert_eq!(read("ptx = 'k.ptx'"), Ok((None, Vec::new())));
}

#[test]
fn keys_may_be_in_any_letter_case_but_names_keep_theirs() {
    let text =
        "[Launch]\nGRID = 1\nBlock = 32\nDynamic-Shared = 8\nArgs = ['X', 'm']\n[BUFFERS.X]\nType = 'u8'\nLen = 16
        [Tensor-Maps.m]\nBuffer = 'X'\nDims = 16\nBox = 16";
    let wanted = Launch::new([1; 3], [32, 1, 1]).dynamic_shared(8).buffer_arg(Buffer::zeros("X", PtxType::U8, 16));
    assert_eq!(read(text), Ok((Some(wanted.tensor_map(TensorMap::new("m", "X", &[16], &[], &[16])).arg("m")), vec![])));
}

#[test]
fn a_table_that_nothing_uses_is_named() {
    let (buffer, map) = ("[buffers.x]\ntype = 'u8'\nlen = 16\n", "[tensor_maps.m]\nbuffer = 'x'\ndims = 16\nbox = 16");
    for (text, wanted) in [
        (format!("{LAUNCH}args = ['m']\n{buffer}{map}"), &[][..]),
        (format!("{LAUNCH}args = ['x']\n{buffer}{map}"), &["line 8: no argument leads to `m`"]),
        (format!("{LAUNCH}{buffer}{map}"), &["line 4: no argument leads to `x`", "line 7: no argument leads to `m`"]),
        (format!("{LAUNCH}{}", buffer.replace(".x", ".weights")), &["does not fill the kernel's own variable"]),
        (buffer.to_owned(), &["line 1: `x` is not used, since there is no [launch]"]),
    ] {
        let warnings = read(&text).unwrap().1;
        assert_eq!(warnings.len(), wanted.len(), "{text}: {warnings:?}");
        assert!(warnings.iter().zip(wanted).all(|(it, wanted)| it.to_string().contains(wanted)), "{warnings:?}");
    }
}

#[test]
fn a_mistake_is_reported_on_its_line() {
    for (rest, line, wanted) in [
        ("clustr = 2", 4, "did you mean `cluster`"),
        ("Grid = 2", 4, "`grid` is given twice"),
        ("[buffers.x]\ntype = 'u8'\ndata = \"data\\new.npy\"", 6, "a backslash starts an escape"),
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
        let errors = read(&format!("{LAUNCH}{rest}")).unwrap_err();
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

fn load(ty: PtxType, [descriptor, order, shape]: [&str; 3], data: &[u8]) -> Result<Buffer, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': {shape}}}\n");
    let length = (header.len() as u16).to_le_bytes();
    std::fs::write(&path, [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat()).unwrap();
    Buffer::load_npy("x", ty, &path).map_err(|error| error.to_string())
}

#[test]
fn an_array_of_another_type_is_converted_where_its_values_fit() {
    use PtxType::*;
    let doubles = |values: [f64; 2]| values.map(f64::to_le_bytes).concat();
    let longs = |values: [i64; 2]| values.map(i64::to_le_bytes).concat();
    for (ty, descriptor, data, wanted) in [
        (F32, "<f8", doubles([0.1, f64::INFINITY]), Ok([0.1f32.into(), f64::INFINITY])),
        (S32, "<i8", longs([-7, 1 << 30]), Ok([-7.0, 1073741824.0])),
        (F16, "<i8", longs([-7, 3]), Ok([-7.0, 3.0])),
        (U8, "<f8", doubles([0.0, 255.0]), Ok([0.0, 255.0])),
        (F32, ">f4", [1.5f32, -2.0].map(f32::to_be_bytes).concat(), Ok([1.5, -2.0])),
        (S32, "|b1", vec![1, 0], Ok([1.0, 0.0])),
        (BF16, "<V2", vec![0x80, 0x3f, 0, 0xc0], Ok([1.0, -2.0])),
        (BF16, "<i2", vec![0x80, 0x3f, 0, 0xc0], Ok([1.0, -2.0])),
        (F32, "<V2", vec![0x80, 0x3f, 0, 0xc0], Ok([1.0, -2.0])),
        (E4M3, "<V1", vec![0x38, 0xc0], Ok([1.0, -2.0])),
        (E5M2, "<f1", vec![0x3c, 0xc0], Ok([1.0, -2.0])),
        (E4M3, "<f1", vec![0x3c, 0xc0], Ok([1.0, -2.0])),
        (F16, "<f8", doubles([1.0, 70000.0]), Err("its element 1 is 70000.0, which f16 cannot hold")),
        (E4M3, "<f8", doubles([f64::INFINITY, 0.0]), Err("element 0 is inf")),
        (S32, "<f8", doubles([0.5, 0.0]), Err("element 0 is 0.5")),
        (S32, "<f8", doubles([0.0, f64::NAN]), Err("element 1 is NaN")),
        (U32, "<i8", longs([0, -1]), Err("change the buffer's `type` to s64")),
        (F32, "<V1", vec![0; 2], Err("does not say which")),
        (F16, "<u2", vec![0; 4], Err("bits of f16 or numbers")),
        (F32, "<f16", vec![0; 32], Err("holds `<f16`")),
        (F32, "|O", vec![], Err("holds `|O`")),
    ] {
        match (load(ty, [descriptor, "False", "(2,)"], &data), wanted) {
            (Ok(buffer), Ok(values)) => assert_eq!(buffer.to_f64s(), values, "{descriptor} as {ty:?}"),
            (Err(error), Err(words)) => assert!(error.contains(words), "{error}"),
            (got, _) => panic!("{descriptor} as {ty:?}: {got:?}"),
        }
    }
    let largest = load(U64, ["<i8", "False", "()"], &i64::MAX.to_le_bytes());
    assert_eq!(largest.unwrap().to_vec::<u64>(), [i64::MAX as u64]);
    assert_eq!(load(F32, ["<c16", "False", "(1,)"], &doubles([1.0, 2.0])).unwrap().to_f64s(), [1.0, 2.0]);
}

#[test]
fn a_transposed_array_is_read_by_rows() {
    // The element [i, j, k] of a 2 x 3 x 2 array is stored at i + 2j + 6k.
    let by_rows = load(PtxType::U8, ["|u1", "True", "(2, 3, 2)"], &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
    assert_eq!(by_rows.unwrap().bytes, [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
}

#[test]
fn a_damaged_npy_file_is_refused() {
    let deep = format!("{}1{}", "(".repeat(1000), ")".repeat(1000));
    for (order, shape, wanted) in [
        ("False", "(5,)", "ends before"),
        ("False", "(4000000000,)", "larger than the limit"),
        ("False", "(4294967296, 4294967296)", "plain array"),
        ("False", &deep, "plain array"),
        ("maybe", "(2,)", "cannot be read"),
    ] {
        let error = load(PtxType::F32, ["<f4", order, shape], &[0; 16]).unwrap_err();
        assert!(error.contains(wanted), "{shape}: {error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    for (bytes, wanted) in [(&b"\x93NUMPY\x02\x00\xff\xff\xff\xff"[..], "cut short"), (b"PK\x03\x04", "archive")] {
        std::fs::write(&path, bytes).unwrap();
        assert!(Buffer::load_npy("x", PtxType::F32, &path).unwrap_err().to_string().contains(wanted));
    }
    assert!(Buffer::load_npy("x", PtxType::F32, folder.path()).is_err());
}
