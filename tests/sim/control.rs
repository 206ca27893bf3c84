//! Divergence, calls, and exchanges among lanes.

use crate::Kernel;

#[test]
fn lanes_meet_again_after_a_branch_and_after_a_loop() {
    let branch = "and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 0; @%p0 bra late; join: activemask.b32 %v; bra end;
        late: add.u32 %r1, %t, 1; bra join; end:";
    Kernel::new(32, branch).gives(|_| u32::MAX);
    let uneven_loop =
        "mov.u32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %t; @%p0 bra again; activemask.b32 %v;";
    Kernel::new(20, uneven_loop).gives(|_| (1 << 20) - 1);
}

#[test]
fn lanes_that_continue_early_wait_for_the_iteration_to_end() {
    let body = "mov.u32 %r0, 0; top: activemask.b32 %r1; popc.b32 %r1, %r1; add.u32 %v, %v, %r1; add.u32 %r0, %r0, 1;
        setp.ge.u32 %p0, %r0, 3; @%p0 bra end; setp.lt.u32 %p1, %t, 7; @%p1 bra top;
        add.u32 %r2, %r2, 1; bra top; end:";
    Kernel::new(32, body).gives(|_| 96);
}

#[test]
fn a_shuffle_pairs_lanes_that_are_at_different_instructions() {
    let body = "setp.lt.u32 %p0, %t, 16; add.u32 %r0, %t, 100; @%p0 bra low;
        shfl.sync.bfly.b32 %v, %r0, 16, 31, -1; bra end; low: shfl.sync.bfly.b32 %v, %t, 16, 31, -1; end:";
    Kernel::new(32, body).gives(|t| if t < 16 { t + 116 } else { t - 16 });
}

#[test]
fn exchanges_keep_to_their_segments_and_members() {
    let halves = "and.b32 %r0, %t, 16; shl.b32 %r0, 0xffff, %r0;";
    Kernel::new(32, "shfl.sync.up.b32 %v, %t, 3, 0x1800, -1;").gives(|t| if t % 8 < 3 { t } else { t - 3 });
    Kernel::new(32, "shfl.sync.idx.b32 %v, %t, 9, 0x181f, -1;").gives(|t| t / 8 * 8 + 1);
    Kernel::new(32, &format!("{halves} redux.sync.add.u32 %v, %t, %r0;")).gives(|t| if t < 16 { 120 } else { 376 });
    Kernel::new(32, &format!("{halves} elect.sync %v|%p0, %r0;")).gives(|t| t & 16);
    Kernel::new(32, "shr.u32 %r0, %t, 2; match.any.sync.b32 %v, %r0, -1;").gives(|t| 15 << (t & !3));
    Kernel::new(40, "setp.lt.u32 %p0, %t, 35; bar.red.popc.u32 %v, 0, !%p0;").gives(|_| 5);
}

#[test]
fn recursion_keeps_each_calls_registers_and_locals() {
    let fibonacci = ".func (.reg .b32 %f) fib(.reg .b32 %n) {
        .reg .b32 %a, %b; .reg .pred %small; .local .b32 kept;
        mov.b32 %f, %n; setp.lt.u32 %small, %n, 2; @%small ret;
        sub.u32 %a, %n, 1; call (%a), fib, (%a); st.local.b32 [kept], %a;
        sub.u32 %b, %n, 2; call (%b), fib, (%b); ld.local.b32 %a, [kept]; add.u32 %f, %a, %b; }";
    let kernel = Kernel::with_items(fibonacci, [1, 12], "call (%v), fib, (%t);");
    assert_eq!(kernel.output(), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]);
}

#[test]
fn lanes_call_different_functions_through_a_table() {
    let function = |name: &str, operation: &str| {
        format!(
            ".func (.param .b32 y) {name}(.param .b32 x) {{
            .reg .b32 %x; ld.param.b32 %x, [x]; {operation} %x, %x, 3; st.param.b32 [y], %x; }}"
        )
    };
    let items =
        function("plus", "add.u32") + &function("times", "mul.lo.u32") + ".global .u64 table[2] = {plus, times};";
    let body = "and.b32 %r0, %t, 1; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r0, 8, %rd0; ld.global.u64 %rd0, [%rd0];
        { .param .b32 x; .param .b32 y; st.param.b32 [x], %t; proto: .callprototype (.param .b32 _) _ (.param .b32 _);
        call (y), %rd0, (x), proto; ld.param.b32 %v, [y]; }";
    Kernel::with_items(&items, [1, 32], body).gives(|t| if t % 2 == 0 { t + 3 } else { t * 3 });
}

#[test]
fn generic_addresses_reach_every_space() {
    let body = ".local .b32 own; cvta.local.u64 %rd0, own; cvta.const.u64 %rd1, seven; cvta.shared.u64 %rd2, tile;
        mad.wide.u32 %rd2, %t, 4, %rd2; ld.u32 %r0, [%rd1]; st.u32 [%rd0], %t; st.u32 [%rd2], %r0;
        and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; selp.b64 %rd3, %rd0, %rd2, %p0; ld.u32 %v, [%rd3];
        isspacep.shared %p1, %rd3; @%p1 add.u32 %v, %v, 100;";
    Kernel::with_items(".const .u32 seven = 7;", [1, 32], body).gives(|t| if t % 2 == 0 { t } else { 107 });
}

#[test]
fn carries_chain_and_vectors_swap() {
    Kernel::new(4, "add.cc.u32 %r0, %t, -2; addc.u32 %v, 10, 0;").gives(|t| 10 + u32::from(t >= 2));
    Kernel::new(4, "sub.cc.u32 %r0, %t, 2; subc.u32 %v, 10, 0;").gives(|t| 10 - u32::from(t < 2));
    Kernel::new(4, "mov.u32 %r0, %t; mov.v2.u32 {%r0, %v}, {%v, %r0}; add.u32 %v, %v, %r0;").gives(|t| t);
    let halves = ".reg .b16 %h<2>; mov.b32 {%h0, %h1}, %t; mov.b32 %v, {%h1, %h0};";
    Kernel::new(4, halves).gives(|t| t << 16);
}

#[test]
fn printf_formats_as_c_does() {
    let format = "%5d|%-4u|%#06x|%.2f|%g|%+.1e|%c|%lld%%\n\0";
    let bytes: Vec<_> = format.bytes().map(|byte| byte.to_string()).collect();
    let items = format!(
        ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a); .global .b8 text[] = {{{}}};",
        bytes.join(",")
    );
    let body = ".local .align 8 .b8 list[56]; st.local.s32 [list], -12; st.local.u32 [list+4], %block;
        st.local.u32 [list+8], 255; st.local.f64 [list+16], 2.125; st.local.f64 [list+24], 1e-5;
        st.local.f64 [list+32], 1250.5; st.local.u32 [list+40], 65; st.local.s64 [list+48], -5000000000;
        cvta.global.u64 %rd0, text; cvta.local.u64 %rd1, list; call (%v), vprintf, (%rd0, %rd1);";
    let line = |block| format!("  -12|{block}   |0x00ff|2.12|1e-05|+1.3e+03|A|-5000000000%\n");
    assert_eq!(Kernel::with_items(&items, [2, 1], body).run().printed, line(0) + &line(1));
}

/// As ptxas's machine code has it: there is one flag, and a subtraction sets it when it does not borrow.
#[test]
fn the_carry_flag_means_the_same_to_additions_and_subtractions() {
    for (first, second, wanted) in [
        ("sub.cc.u32 %r0, 3, 5", "addc.u32 %v, 10, 0", 10),
        ("sub.cc.u32 %r0, 5, 3", "addc.u32 %v, 10, 0", 11),
        ("sub.cc.u32 %r0, 5, 0", "madc.lo.u32 %v, 2, 5, 0", 11),
        ("add.cc.u32 %r0, 1, 1", "subc.u32 %v, 10, 0", 9),
        ("add.cc.u32 %r0, -1, 1", "subc.u32 %v, 10, 0", 10),
        ("sub.cc.u64 %rd0, 3, 5", "subc.u32 %v, 10, 0", 9),
        ("sub.cc.u32 %r0, 0, 1; subc.cc.u32 %r0, 0, 0", "subc.u32 %v, 10, 0", 9),
        ("sub.cc.s32 %r0, 5, 5; subc.cc.s32 %r0, -1, -1", "subc.u32 %v, 10, 0", 10),
    ] {
        assert_eq!(Kernel::new(1, &format!("{first}; {second};")).output(), [wanted], "{first}; {second}");
    }
}
