//! The library, used as an outside program uses it.

#[path = "../support/ptxas.rs"]
mod ptxas;

mod banks;
mod builder;
mod cache;
mod launches;
mod layering;
mod occupancy;
mod own_template;
mod passes;
mod passes_random;
mod profiles;
mod registers;
mod schedule;
mod specs;
mod sweep;
mod template_cases;
mod template_results;
mod template_text;

use oxiptx::ir::{PtxFunction, PtxModule};

/// A legal kernel around `body`, whose first line is line 1.
fn module_with(directives: &str, body: &str) -> PtxModule {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 data, .param .u32 n) {directives} {{ \
         .reg .pred %p<8>; .reg .b16 %h<4>; .reg .b32 %r<32>; .reg .b64 %rd<8>; .shared .align 128 .b8 s[32768]; {body}\n}}"
    );
    assert_eq!(oxiptx::validate_ptx(&text).errors, []);
    oxiptx::parse::parse_ptx(&text).module
}

fn kernel_of(module: &PtxModule) -> &PtxFunction {
    module.kernels().next().unwrap()
}
