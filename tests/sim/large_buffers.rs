//! Buffers that are made on demand, and addresses for which 32 bits are too few.

use oxiptx::ir::PtxType;
use oxiptx::launch::{Buffer, Fill};
use oxiptx::sim::{Context, FaultKind};
use oxiptx::validate::Valid;

use crate::Kernel;

fn with_words(len: usize, fill: Fill, body: &str) -> Kernel {
    Kernel::new(32, body).with(|it| it.launch.buffers[0] = Buffer::on_demand("out", PtxType::U32, len, fill))
}

#[test]
fn a_buffer_of_24_gib_is_read_and_written_where_it_is_touched() {
    let far = 5u64 << 32 | 4096;
    let kernel = with_words(
        6 << 30,
        Fill::Index,
        &format!("add.u64 %rd0, %mine, {far}; ld.global.u32 %v, [%rd0]; st.global.u32 [%rd0], 7;"),
    );
    let (mut context, module) = (Context::new(), kernel.module());
    assert!(context.launch(Valid::new(&module).unwrap(), None, &kernel.launch, &kernel.options).unwrap().passed());
    let word = |at: u64| u32::from_le_bytes(context.read("out", at..at + 4).unwrap().try_into().unwrap());
    let index = (far / 4) as u32;
    assert_eq!([4, far + 124, far + 128].map(word), [index + 1, 7, index + 32]);
    assert_eq!(context.read("out", 24 << 30..(24 << 30) + 1), None);
}

#[test]
fn contents_are_the_same_whether_they_are_stored_or_made_on_demand() {
    let (mut context, stored) = (Context::new(), Buffer::filled("x", PtxType::F16, 5000, Fill::Random));
    context.write(&Buffer::on_demand("x", PtxType::F16, 5000, Fill::Random));
    assert_eq!(context.read("x", 0..10_000).as_ref(), Some(&stored.bytes));
    let values = stored.to_f64s();
    assert!(values.iter().all(|it| it.abs() <= 1.0) && values[..2048] != values[2048..4096]);
    assert_ne!(stored.bytes, Buffer::filled("y", PtxType::F16, 5000, Fill::Random).bytes);
}

#[test]
fn an_address_that_wrapped_in_32_bits_says_so() {
    for (len, address, words) in [
        (3 << 30, "mad.wide.s32 %rd0, 0x90000000, 4, %out;", "become negative"),
        (32, "mad.wide.u32 %rd0, -1, 4, %out;", "a negative one that wrapped"),
        (32, "and.b64 %rd0, %mine, 0xffffffff; add.u64 %rd0, %rd0, 4;", "only 32 bits"),
    ] {
        with_words(len, Fill::Index, &format!("{address} ld.global.u32 %v, [%rd0];"))
            .fails(FaultKind::OutOfBounds, words);
    }
    let before = with_words(32, Fill::Index, "ld.global.u32 %v, [%out+-4];").fault(FaultKind::OutOfBounds);
    assert!(!before.message.contains("32 bits"), "{before}");
}
