//! Parameters, thread indices and the block's barrier.

use super::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{Address, AddressBase, Instruction, Operand, Parameter, PtxType, Register, SpecialReg};
use crate::text::{did_you_mean, quoted};

impl BodyBuilder<'_> {
    pub(super) fn params(&self) -> impl Iterator<Item = &std::sync::Arc<crate::ir::Variable>> {
        self.function.signature.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Variable(variable) => Some(variable),
            Parameter::Register(_) => None,
        })
    }

    /// Whether the kernel has a parameter with this name.
    pub fn has_param(&self, name: &str) -> bool {
        self.params().any(|variable| variable.name == name)
    }

    /// Loads a kernel parameter as `ty`, which must have its size.
    #[track_caller]
    pub fn load_param(&mut self, ty: PtxType, name: &str) -> Register {
        let result = self.alloc_reg(ty);
        let found = self.params().find(|variable| variable.name == name).cloned();
        match found {
            Some(variable) if variable.size_bytes() != ty.size_bytes() as u64 => {
                self.fail(Diagnostic::error(format!(
                    "the parameter `{name}` is {}, so it cannot be loaded as {ty}",
                    variable.ty
                )));
            }
            Some(variable) => {
                let address = Address { base: AddressBase::Variable(variable), offset: 0 };
                self.emit(["ld.param", ty.in_memory().name()], (result, Operand::Address(address)))
            }
            None => {
                let help = did_you_mean(name, self.params().map(|variable| variable.name.as_str()));
                self.fail(Diagnostic::error(format!("the kernel has no parameter {}", quoted(name))).help(help));
            }
        }
        result
    }

    /// Loads a `u32` parameter.
    #[track_caller]
    pub fn load_param_u32(&mut self, name: &str) -> Register {
        self.load_param(PtxType::U32, name)
    }

    /// Loads a `u64` parameter, such as an address.
    #[track_caller]
    pub fn load_param_u64(&mut self, name: &str) -> Register {
        self.load_param(PtxType::U64, name)
    }

    /// Loads an `f32` parameter.
    #[track_caller]
    pub fn load_param_f32(&mut self, name: &str) -> Register {
        self.load_param(PtxType::F32, name)
    }

    /// Loads an `f64` parameter.
    #[track_caller]
    pub fn load_param_f64(&mut self, name: &str) -> Register {
        self.load_param(PtxType::F64, name)
    }

    /// Reads a special register.
    #[track_caller]
    pub fn special(&mut self, special: SpecialReg) -> Register {
        let dst = self.alloc_reg(special.ty());
        self.emit(Instruction::move_to(dst), (dst, special));
        dst
    }

    /// `%tid.x`
    pub fn thread_id_x(&mut self) -> Register {
        self.special(SpecialReg::TidX)
    }

    /// `%ctaid.x`
    pub fn block_id_x(&mut self) -> Register {
        self.special(SpecialReg::CtaidX)
    }

    /// `%ntid.x`
    pub fn block_dim_x(&mut self) -> Register {
        self.special(SpecialReg::NtidX)
    }

    fn global_thread_id(&mut self, axis: [SpecialReg; 3]) -> Register {
        let [thread, size, block] = axis.map(|special| self.special(special));
        self.mul_add(block, size, thread)
    }

    /// `%ctaid.x * %ntid.x + %tid.x`
    pub fn global_thread_id_x(&mut self) -> Register {
        self.global_thread_id([SpecialReg::TidX, SpecialReg::NtidX, SpecialReg::CtaidX])
    }

    /// `%ctaid.y * %ntid.y + %tid.y`
    pub fn global_thread_id_y(&mut self) -> Register {
        self.global_thread_id([SpecialReg::TidY, SpecialReg::NtidY, SpecialReg::CtaidY])
    }

    /// The row (along y) and the column (along x) of this thread in the whole grid.
    pub fn global_thread_id_2d(&mut self) -> (Register, Register) {
        (self.global_thread_id_y(), self.global_thread_id_x())
    }

    /// Waits until every thread of the block has reached barrier `id`, from 0 to 15.
    #[track_caller]
    pub fn bar_sync(&mut self, id: u32) {
        self.emit("bar.sync", [id]);
    }
}
