//! The modes of TMA, maps that a kernel builds, and the rarer bulk copies.

use oxiptx::launch::{Buffer, TensorMap};
use oxiptx::sim::FaultKind::{OutOfBounds, Race, Trap, Uninitialized};

use crate::Kernel;

const SIGNALS: &str = "mbarrier::complete_tx::bytes";

/// One thread does `copy` into `box`, and gives its first so many words. `%rd0` is the map, and `%rd1` the tensor,
/// whose words count from 1.
fn loaded(map: TensorMap, words: u32, copy: &str) -> Kernel {
    let body = format!(
        ".shared .align 128 .b8 box[512]; .shared .align 128 .b8 built[128]; ld.param.u64 %rd0, [map];
        ld.param.u64 %rd1, [tensor]; mbarrier.init.shared.b64 [tile], 1; mbarrier.arrive.expect_tx.shared.b64 _, [tile], {bytes};
        {copy}
        landing: mbarrier.try_wait.parity.shared.b64 %p1, [tile], 0; @!%p1 bra landing;
        cp.async.bulk.global.shared::cta.bulk_group [%out], [box], {bytes}; cp.async.bulk.commit_group;
        cp.async.bulk.wait_group 0; ret;",
        bytes = 4 * words
    );
    let mut kernel =
        Kernel::new(1, &body).on("sm_100a").replacing(".u64 out)", ".u64 out, .param .u64 map, .param .u64 tensor)");
    kernel.launch.buffers[0] = Buffer::from_slice("out", &vec![0u32; words as usize]);
    let tensor = Buffer::from_slice("tensor", &Vec::from_iter(1..=256u32));
    kernel.launch = kernel.launch.tensor_map(map).arg("map").buffer_arg(tensor);
    kernel
}

fn tensor_copy(mode: &str, coordinates: &str, rest: &str) -> String {
    format!("cp.async.bulk.tensor.{mode}.shared::cta.global.{SIGNALS} [box], [%rd0, {{{coordinates}}}], [tile]{rest};")
}

/// The first word of each four.
fn firsts(kernel: &Kernel) -> Vec<u32> {
    kernel.output().into_iter().step_by(4).collect()
}

#[test]
fn four_rows_are_gathered_and_scattered() {
    let map = || TensorMap::new("map", "tensor", &[8, 30], &[32], &[4, 1]);
    let gather = loaded(map(), 16, &tensor_copy("2d.tile::gather4", "4, 2, 0, 30, 9", ""));
    assert_eq!(firsts(&gather), [21, 5, 0, 77]);
    let scatter =
        "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [%rd0, {0, 3, 1, 31, 2}], [box];";
    let tensor: Vec<u32> =
        gather.replacing("cp.async.bulk.commit", &format!("{scatter} cp.async.bulk.commit")).run().buffers[1].to_vec();
    assert_eq!([8, 16, 24, 248].map(|at| tensor[at]), [5, 77, 21, 249]);
    gather.with(|it| it.launch.tensor_maps[0].box_dims[1] = 2).fails(Trap, "whose box has one");
}

#[test]
fn im2col_follows_the_window_of_a_padded_convolution() {
    // Two images of 3 by 3 pixels with 4 channels, and a window of 3 by 3 with a padding of 1.
    for (stride, [dx, dy]) in [(1, [0, 0]), (1, [2, 1]), (2, [1, 2])] {
        let map = TensorMap::new("map", "tensor", &[4, 3, 3, 2], &[16, 48, 144], &[4, 12]).im2col(&[-1, -1], &[-1, -1]);
        let copy = tensor_copy("4d.im2col", "0, 1, -1, 0", &format!(", {{{dx}, {dy}}}"));
        let side = (0..3).step_by(stride);
        let windows =
            (0..9).flat_map(|image| side.clone().flat_map(move |y| (0..3).step_by(stride).map(move |x| (image, y, x))));
        let wanted = windows.skip(2 / stride).take(12).map(|(image, y, x): (i32, i32, i32)| {
            let (x, y) = (x + dx - 1, y + dy - 1);
            if image < 2 && (0..3).contains(&x) && (0..3).contains(&y) {
                4 * (9 * image + 3 * y + x) as u32 + 1
            } else {
                0
            }
        });
        let stride = stride as u32;
        assert_eq!(
            firsts(&loaded(map.element_strides(&[1, stride, stride, 1]), 48, &copy)),
            wanted.collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_tile_takes_every_so_many_rows_and_counts_its_traffic() {
    let map = TensorMap::new("map", "tensor", &[8, 30], &[32], &[4, 7]).element_strides(&[1, 3]);
    let kernel = loaded(map, 12, &tensor_copy("2d", "0, 1", ""));
    assert_eq!(firsts(&kernel), [9, 33, 57]);
    let copy = kernel.run().instructions.into_iter().find(|counters| counters.line == 3).unwrap();
    assert_eq!((copy.global.unwrap().sectors, copy.shared_tile_bytes), (3, 48));
}

#[test]
fn a_kernel_builds_a_map_from_zeros_and_must_fence_it() {
    let fence = "fence.proxy.tensormap::generic.acquire.gpu [%rd0], 128;";
    let fields = [
        "global_address.b64 [built], %rd1",
        "rank.b32 [built], 1",
        "elemtype.b32 [built], 2",
        "global_stride.b64 [built], 0, 64",
        "global_dim.b32 [built], 0, 16",
        "global_dim.b32 [built], 1, 3",
        "box_dim.b32 [built], 0, 4",
        "box_dim.b32 [built], 1, 4",
        "element_stride.b32 [built], 0, 1",
        "element_stride.b32 [built], 1, 1",
    ];
    let fields = fields
        .map(|field| format!("@%p0 tensormap.replace.tile.{};", field.replacen('.', ".shared::cta.b1024.", 1)))
        .concat();
    let build = format!(
        "@%p0 st.bulk.shared::cta [built], 128, 0; {fields} bar.warp.sync -1;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%rd0], [built], 128;
        @!%p0 ret; {fence} mbarrier.init"
    );
    let kernel = loaded(TensorMap::new("map", "tensor", &[4], &[], &[4]), 16, &tensor_copy("2d", "8, 0", ""))
        .replacing("mbarrier.init", &format!("setp.eq.u32 %p0, %t, 0; {build}"))
        .with(|it| it.launch.block[0] = 32);
    assert_eq!(firsts(&kernel), [9, 25, 41, 0]);
    kernel.without(fence).fails(Race, "fence.proxy.tensormap");
    kernel.replacing("0, 64", "0, 72").fails(Trap, "no multiple of 16");
}

#[test]
fn a_copy_may_ignore_the_bytes_past_its_buffer_and_a_mask_keeps_others() {
    let map = || TensorMap::new("map", "tensor", &[4], &[], &[4]);
    let copy = format!("cp.async.bulk.shared::cta.global.{SIGNALS}.ignore_oob [box], [%rd1+992], 32, 4, 8, [tile];");
    let kernel = loaded(map(), 8, &copy).replacing("8.8", "9.2").with(|it| it.launch.buffers[1].bytes.truncate(1016));
    assert_eq!(kernel.output()[1..6], [250, 251, 252, 253, 254]);
    kernel.replacing("4, 8,", "4, 4,").fault(OutOfBounds);
    kernel.replacing("ret;", "ld.shared.u32 %v, [box]; add.u32 %v, %v, 1;").fails(Uninitialized, "ignores");

    let masked = loaded(map(), 8, &format!("cp.async.bulk.shared::cta.global.{SIGNALS} [box], [%rd1], 32, [tile];"));
    let masked = masked.replacing("bulk_group [%out], [box], 32", "bulk_group.cp_mask [%out], [box], 32, 0x0f0f");
    assert_eq!(masked.output(), [1, 0, 3, 0, 5, 0, 7, 0]);
}
