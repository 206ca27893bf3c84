use oxiptx::launch::{Buffer, Launch};
use oxiptx::prelude::*;
use oxiptx::sim;

use crate::ptxas;

fn kernel(body: impl FnOnce(&mut BodyBuilder) + 'static) -> KernelBuilder {
    KernelBuilder::new("k").param("out", PtxType::U64).shared_mem("tile", PtxType::F32, 32).body(body)
}

fn complaint(kernel: KernelBuilder) -> String {
    match kernel.build().unwrap_err() {
        PtxGenError::InvalidCall { message, location, .. } => {
            assert_eq!(location.file(), file!(), "{message}");
            message
        }
        other => other.to_string(),
    }
}

#[test]
fn a_name_that_is_declared_twice_is_found_among_many() {
    for (count, repeated) in [(3, 1), (12, 2), (12, 10)] {
        let names = (0..count).chain([repeated]).map(|number| format!("p{number}"));
        let kernel = names.fold(KernelBuilder::new("k"), |kernel, name| kernel.param(&name, PtxType::U32));
        let error = kernel.body(|b| b.ret()).build().unwrap_err().to_string();
        assert!(error.contains(&format!("`p{repeated}` is defined twice")), "{error}");
    }
}

#[test]
fn the_name_of_a_loop_cannot_inject_text() {
    let kernel = KernelBuilder::new("k").body(|b| b.for_range("x:\ntrap;\ny", 0, 4, 1, |_, _| {}));
    assert!(matches!(kernel.build(), Err(PtxGenError::InvalidCall { message, .. }) if message.contains("not a name")));
}

#[test]
fn an_error_names_the_first_wrong_call() {
    let line = line!() + 3;
    let built = kernel(|b| {
        let (integer, float) = (b.thread_id_x(), b.mov(PtxType::F32, 1.0));
        b.add(float, integer);
        b.bar_sync(99);
    });
    let message = "operand 3 (b) of `add.f32` must be .f32, not a .u32 register";
    assert!(built.build().unwrap_err().to_string().starts_with(&format!("{}:{line}:11: {message}", file!())));
}

#[test]
fn each_kind_of_mistake_is_explained() {
    let foreign = RegisterAllocator::new().alloc(PtxType::F64);
    let empty = |name| KernelBuilder::new(name).body(|_| {});
    for (kernel, wanted) in [
        (KernelBuilder::new("k"), "the kernel has no body"),
        (empty("k() { trap; } //"), "is not a name in PTX"),
        (empty("caf\u{e9}"), "is not a name in PTX"),
        (empty("WARP_SZ"), "reserved"),
        (empty("k").param("%r0", PtxType::U32), "gives to registers"),
        (empty("k").param("a", PtxType::U32).shared_mem("a", PtxType::U32, 1), "`a` is defined twice"),
        (empty("k").shared_mem("s", PtxType::U32, 0), "is empty"),
        (empty("k").shared_mem("s", PtxType::U32, usize::MAX), "sm_80 allows 49152"),
        (empty("k").max_threads_per_block(2048), "1024 threads, not 2048"),
        (kernel(|b| _ = b.load_param_u64("ou")), "no parameter `ou`; did you mean `out`?"),
        (kernel(|b| _ = b.load_param_u32("out")), "cannot be loaded as .u32"),
        (kernel(|b| b.branch("nowhere")), "`nowhere` is never placed"),
        (kernel(move |b| b.assign(foreign, 0.0)), "a register of another function"),
        (kernel(|b| b.raw_ptx("ret;\nmov.u32 %r_x, %tid.q;")), "in raw PTX: line 2"),
        (kernel(|b| b.raw_ptx("} .entry other() {")), "closes no scope"),
        (kernel(|b| b.emit("tcgen05.fence::after_thread_sync", ())).target(SmVersion::Sm100), "Sm100a"),
        (
            kernel(|b| {
                let tile = b.address_of("tile");
                b.ptx("ld.global.f32", [tile]);
            }),
            "takes a .global address, and this pointer is .shared",
        ),
    ] {
        let message = complaint(kernel);
        assert!(message.contains(wanted), "{message}");
    }
}

#[test]
fn a_comment_stays_a_comment_and_the_text_stays_ascii() {
    let hostile = "\u{3b1}\x1b[2J\rtrap;\ntrap;";
    let module = kernel(move |b| {
        b.comment(hostile);
        b.phase(hostile);
    });
    let ptx = module.header(hostile).build().unwrap();
    assert!(ptx.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
    assert_eq!(oxiptx::parse::parse_ptx(&ptx).module.kernels().next().unwrap().operations().count(), 0);
}

#[test]
fn the_version_is_the_lowest_that_the_kernel_needs() {
    let version = |sm, body: fn(&mut BodyBuilder)| kernel(body).target(sm).build_module().unwrap().version.to_string();
    let to_fp8: fn(&mut BodyBuilder) = |b| _ = b.ptx("cvt.rn.satfinite.e4m3x2.f32", [1.0f32, 2.0]);
    assert_eq!(
        [version(SmVersion::Sm75, |b| b.ret()), version(SmVersion::Sm89, to_fp8), version(SmVersion::Sm90, to_fp8)],
        ["6.3", "8.1", "7.8"]
    );
}

#[test]
fn whatever_builds_assembles_for_every_type_and_target() {
    let Some(ptxas) = ptxas::find("every type through the builder") else { return };
    let uses: [fn(&mut BodyBuilder, Register) -> Register; 6] = [
        |b, x| b.add(x, x),
        |b, x| b.mul_add(x, x, x),
        |b, x| b.max(x, x),
        |b, x| b.convert(PtxType::F32, x),
        |b, x| b.shuffle(ShuffleMode::Down, x, 1),
        |b, x| b.mov(x.ty(), x),
    ];
    let fits = |ty: &PtxType| KernelBuilder::new("k").param("p", *ty).body(|_| {}).build().is_ok();
    for &sm in SmVersion::ALL {
        let start = KernelBuilder::new("k").target(sm).param("out", PtxType::U64);
        let declare = |kernel: KernelBuilder, ty: PtxType| {
            kernel.param(ty.name(), ty).shared_mem(&format!("s_{}", ty.name()), ty, 4)
        };
        let types = || PtxType::ALL.iter().copied().filter(fits);
        let kernel = types().fold(start, declare).body(move |b| {
            let out = b.global_param("out");
            let mut built = 0;
            for (ty, work) in PtxType::ALL.iter().flat_map(|&ty| uses.map(|work| (ty, work))) {
                let attempt = b.attempt(|b| {
                    let (value, shared) = (b.load_param(ty, ty.name()), b.address_of(&format!("s_{}", ty.name())));
                    let result = work(b, value);
                    b.store(shared, value);
                    b.store(out, result);
                });
                built += usize::from(attempt.is_ok());
            }
            assert!(built > 100, "only {built} uses were built");
        });
        let ptx = kernel.build().unwrap();
        ptxas.assemble(&ptx).unwrap_or_else(|log| panic!("{sm}: {log}"));
    }
}

#[test]
fn structured_control_flow_guards_and_calls_do_what_they_say() {
    let triple = FunctionBuilder::new("triple")
        .param(PtxType::U32)
        .returns(PtxType::U32)
        .body(|b, args| Some(b.mul(args[0], 3)));
    let module = kernel(|b| {
        let (thread, total) = (b.thread_id_x(), b.mov(PtxType::U32, 0));
        b.for_range("sum", 0, thread, 1, |b, i| b.emit("add.u32", [total, total, i]));
        let low_bit = b.and(thread, 1);
        let (is_odd, is_late) = (b.pred(low_bit), b.compare(CmpOp::Ge, thread, 4));
        let tripled = |b: &mut BodyBuilder| {
            let result = b.call("triple", [total]).unwrap();
            b.assign(total, result);
        };
        b.if_else(is_odd, |b| tripled(b), |b| b.emit("add.u32", (total, total, 100)));
        b.when(is_late, |b| b.when(!is_odd, |b| b.emit("add.u32", (total, total, 1000))));
        b.while_loop(|b| b.compare(CmpOp::Lt, total, 5), |b| b.emit("add.u32", (total, total, 2)));
        b.raw_ptx(&format!("mov.u32 %r_one, 1; add.u32 {total}, {total}, %r_one;"));
        let out = b.global_param("out");
        let place = b.index(out, thread, 4);
        b.store(place, total);
    });
    let module = module.function(triple).build_module().unwrap();
    let launch = Launch::new([1, 1, 1], [6, 1, 1]).buffer_arg(Buffer::zeros("out", PtxType::U32, 6));
    let run = sim::run(&module, None, &launch, &sim::RunOptions::default()).unwrap();
    assert_eq!(run.buffers[0].to_vec::<u32>(), [101, 7, 102, 10, 1107, 31]);
    if let Some(ptxas) = ptxas::find("structured control flow") {
        ptxas.assemble(&oxiptx::emit_module(&module)).unwrap();
    }
}
