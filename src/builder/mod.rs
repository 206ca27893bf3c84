//! Rust calls to IR.
//!
//! Every instruction is checked against the table as it is added. The first mistake is kept with the place of the
//! call, and [`KernelBuilder::build`] returns it, so text that `build` returns is text that ptxas accepts.
//!
//! ```
//! use oxiptx::prelude::*;
//!
//! let ptx = KernelBuilder::new("double")
//!     .param("data", PtxType::U64)
//!     .body(|b| {
//!         let (data, index) = (b.global_param("data"), b.global_thread_id_x());
//!         let place = b.index(data, index, 4);
//!         let x = b.load(PtxType::F32, place);
//!         let doubled = b.ptx("add.f32", [x, x]);
//!         b.store(place, doubled);
//!         b.ret();
//!     })
//!     .build()?;
//! assert!(ptx.contains("add.f32 %f1, %f0, %f0;"));
//! # Ok::<(), PtxGenError>(())
//! ```

mod arguments;
mod body;
mod by_name;
mod checks;
mod control;
mod function;
mod kernel;
mod memory;
mod methods;
mod raw;
mod threads;
mod values;

pub use arguments::{IntoOperands, SINK, Spelling, addr};
pub use body::BodyBuilder;
pub use function::{FunctionBody, FunctionBuilder};
pub use kernel::{Bodies, KernelBuilder};
pub use memory::Pointer;
