//! Each named builder method assembles on its lowest target, and is refused on the one below.

use oxiptx::PtxGenError;
use oxiptx::SmVersion::{self, Sm75, Sm80, Sm86, Sm89, Sm90, Sm90a, Sm100, Sm100a, Sm100f};
use oxiptx::builder::{BodyBuilder, KernelBuilder, Pointer};
use oxiptx::ir::PtxType::{self, B8, B16, B32, F16, F32, F64, S16, S32, S64, U16, U32, U64};
use oxiptx::ir::*;

use crate::ptxas;

/// Inputs come from memory and results go there, so that ptxas can drop nothing.
pub struct Kernel<'a, 'b> {
    pub b: &'a mut BodyBuilder<'b>,
    pub global: Pointer,
    pub shared: Pointer,
    used: u32,
}

impl Kernel<'_, '_> {
    fn slot(&mut self) -> Pointer {
        self.used += 16;
        self.global.offset(self.used)
    }

    pub fn input(&mut self, ty: PtxType) -> Register {
        let slot = self.slot();
        self.b.load(ty, slot)
    }

    pub fn inputs(&mut self, ty: PtxType, count: u32) -> Vec<Register> {
        (0..count).map(|_| self.input(ty)).collect()
    }

    pub fn keep(&mut self, values: &[Register]) {
        for &value in values {
            let slot = self.slot();
            self.b.store(slot, value);
        }
    }
}

pub type Calls = Result<(), PtxGenError>;

pub fn build(target: SmVersion, calls: impl FnOnce(&mut Kernel) -> Calls + 'static) -> Result<String, PtxGenError> {
    let (report, outcome) = std::sync::mpsc::channel();
    let kernel =
        KernelBuilder::new("k").target(target).param("data", U64).shared_mem("tile", B8, 4096).body(move |b| {
            let (global, shared) = (b.global_param("data"), b.address_of("tile"));
            report.send(calls(&mut Kernel { b, global, shared, used: 0 })).unwrap();
        });
    let text = kernel.build();
    outcome.recv().unwrap().and(text)
}

#[track_caller]
pub fn certify(target: SmVersion, below: Option<SmVersion>, calls: impl Fn(&mut Kernel) -> Calls + Copy + 'static) {
    let text = build(target, calls).unwrap();
    if let Some(ptxas) = ptxas::find("that the builder's methods assemble") {
        ptxas.assemble(&text).map(drop).unwrap_or_else(|log| panic!("{log}\n{text}"));
    }
    if let Some(below) = below {
        let message = build(below, calls).unwrap_err().to_string();
        assert!(message.contains("tests"), "{message}");
        assert!(message.contains(&format!("not {below}")), "{message}");
    }
}

/// Calls each method on fresh inputs of these types, and checks the type of its result.
macro_rules! results {
    ($k:ident: $($inputs:tt -> $result:ident: $($method:ident)+;)+) => { $($(results!(@ $k $method $inputs $result);)+)+ };
    (@ $k:ident $method:ident ($($ty:ident),+) $result:ident) => {
        let mut inputs = [$($k.input($ty)),+].into_iter();
        let value = $k.b.$method($(inputs.next().filter(|input| input.ty() == $ty).unwrap()),+);
        assert_eq!(value.ty(), $result, stringify!($method));
        $k.keep(&[value]);
    };
}

#[test]
fn arithmetic() {
    certify(Sm75, None, |k| {
        results! { k:
            (U32, U32) -> U32: add_u32 mul_lo_u32 min_u32 max_u32 shr_u32;
            (U64, U64) -> U64: add_u64;
            (U32, U32) -> U64: mul_wide_u32_to_u64;
            (F32, F32) -> F32: add_f32 sub_f32 min_f32 max_f32;
            (F64, F64) -> F64: add_f64 sub_f64;
            (U32, U32, U32) -> U32: mad_lo_u32 mad_hi_u32 bfe_u32 dp4a_u32_u32 dp2a_lo_u32_u32 dp2a_hi_u32_u32;
            (S32, S32, S32) -> S32: mad_lo_s32 mad_hi_s32 bfe_s32 dp4a_s32_s32 dp2a_lo_s32_s32 dp2a_hi_s32_s32;
            (S32, U32, S32) -> S32: dp4a_s32_u32;
            (U32, S32, S32) -> U32: dp4a_u32_s32;
            (U64, U64, U64) -> U64: mad_lo_u64 mad_hi_u64;
            (S64, S64, S64) -> S64: mad_lo_s64 mad_hi_s64;
            (S16, S16, S32) -> S32: mad_wide_s16;
            (U16, U16, U32) -> U32: mad_wide_u16;
            (S32, S32, S64) -> S64: mad_wide_s32;
            (U32, U32, U64) -> U64: mad_wide_u32;
            (F32, F32, F32) -> F32: fma_f32;
            (F64, F64, F64) -> F64: fma_f64;
            (F32) -> F32: neg_f32 abs_f32 rcp_f32 rcp_approx_f32 rsqrt_approx_f32 sqrt_rn_f32
                ex2_approx_f32 lg2_approx_f32 sin_approx_f32 cos_approx_f32;
            (F64) -> F64: rcp_f64 rsqrt_approx_f64 sqrt_rn_f64;
            (U32) -> U32: clz_b32 popc_b32 bfind_u32 bfind_s32;
            (U64) -> U32: popc_b64;
            (U32) -> B32: brev_b32;
            (U32, U32) -> B32: shl_b32 shr_b32;
            (S32, U32) -> S32: shr_s32;
            (U32, U32, U32, U32) -> B32: bfi_b32;
            (U32) -> U64: cvt_u32_to_u64;
            (F32) -> F64: cvt_f32_to_f64;
            (F64) -> F32: cvt_f64_to_f32;
            (F16) -> F32: cvt_f16_to_f32;
            (F32) -> F16: cvt_f32_to_f16;
            (U64, U32) -> U64: f32_elem_addr f64_elem_addr;
        }
        let (wide, narrow, float, double) = (k.input(U64), k.b.mov_imm_u32(3), k.input(F32), k.input(F64));
        let constants = (k.b.imm_u32(1), k.b.imm_u64(2), k.b.imm_f32(3.0), k.b.imm_f64(4.0));
        let values = [
            k.b.brev_b64(wide),
            k.b.shl_b64(wide, constants.0),
            k.b.shr_b64(constants.1, narrow),
            k.b.add_f32(float, constants.2),
            k.b.add_f64(double, constants.3),
            k.b.byte_offset_addr(wide, wide, 12),
            k.b.mul_part(MulMode::Hi, narrow, narrow),
            k.b.cvt_rounded(S32, RoundingMode::Rmi, float),
        ];
        k.keep(&values);
        Ok(())
    });
}

#[test]
fn narrow_floats() {
    use PtxType::{BF16, E4M3x2, E5M2x2};
    certify(Sm80, Some(Sm75), |k| {
        results!(k: (F32) -> BF16: cvt_f32_to_bf16; (BF16) -> F32: cvt_bf16_to_f32;);
        Ok(())
    });
    certify(Sm89, Some(Sm86), |k| {
        results!(k: (F32) -> E4M3x2: cvt_f32_to_e4m3; (F32) -> E5M2x2: cvt_f32_to_e5m2;);
        results!(k: (B16) -> F32: cvt_e4m3_to_f32 cvt_e5m2_to_f32;);
        let pair = k.input(B16);
        let both = k.b.cvt_pair_to_f32(E5M2x2, pair);
        k.keep(&both);
        Ok(())
    });
    certify(Sm100a, Some(Sm100), |k| {
        let float = k.input(F32);
        let narrow = k.b.cvt_f32_to_e2m1(float)?;
        let again = k.b.cvt_e2m1_to_f32(narrow)?;
        k.keep(&[narrow, again]);
        Ok(())
    });
}

#[test]
fn memory() {
    certify(Sm75, None, |k| {
        use PtxType::B64;
        results! { k:
            (U64) -> F32: load_global_f32 load_shared_f32;
            (U64) -> F64: load_global_f64;
            (U64) -> S32: load_global_i32;
            (B64) -> U32: load_global_u32;
            (U64, F32) -> F32: atom_global_add_f32 atom_shared_add_f32;
            (U64, F64) -> F64: atom_global_add_f64;
            (U64, U64) -> U64: atom_global_add_u64;
            (U64, U32) -> U32: atom_global_add_u32 atom_global_exch_u32 atom_global_min_u32 atom_global_max_u32
                atom_shared_add_u32;
            (U64, S32) -> S32: atom_global_min_s32 atom_global_max_s32;
            (U64, U32) -> B32: atom_global_and_b32 atom_global_or_b32 atom_global_xor_b32;
            (U64, U32, U32) -> U32: atom_global_cas_u32;
            (U64, U64, U64) -> U64: atom_global_cas_u64;
        }
        let (global, shared, half, word) = (k.global, k.shared, k.input(F16), k.input(U32));
        let four = k.b.load_global_f32x4(global);
        k.b.store_global_f32(global.offset(16), four[0]);
        k.b.store_global_f64(global.offset(24), 1.0);
        k.b.store_global_i32(global.offset(32), -1);
        k.b.store_global_u32(global.offset(36), word);
        k.b.store_shared_f32(shared, four[1]);
        k.b.red_global_add_f32(global, four[2]);
        k.b.red_global_add_u32(global, 1);
        k.b.red(AtomOp::Add, global, half);
        let mut values = k.b.load_vector_cached(F32, VectorWidth::V2, CacheQualifier::Nc, global);
        values.extend(AtomOp::ALL.iter().map(|&op| k.b.atom(op, shared, word)));
        values.push(k.b.load_cached(F16, CacheQualifier::Cg, global));
        k.b.store_cached(CacheQualifier::Cs, global, word);
        k.b.fence_acq_rel(FenceScope::Gpu);
        k.keep(&values);
        Ok(())
    });
}

#[test]
fn textures_and_surfaces() {
    certify(Sm75, None, |k| {
        let at = k.input(S32);
        let texels =
            [k.b.tex_1d(F32, "line", at), k.b.tex_2d(U32, "plane", at, 1), k.b.tex_3d(F16, "cube", at, at, at)];
        k.keep(&texels.concat());
        let value = k.b.surf_load(F32, "canvas", at);
        k.b.surf_store(F32, "canvas", 4, value);
        k.b.surface(SurfaceOp::Store, TextureDim::Tex3d, "volume", &[at.into(), at.into(), at.into()], value);
        Ok(())
    });
    let confused = build(Sm80, |k| {
        let value = k.b.tex_1d(F32, "image", 0)[0];
        k.b.surf_store(F32, "image", 0, value);
        Ok(())
    });
    assert!(confused.unwrap_err().to_string().contains("needs a .surfref"));
}

#[test]
fn synchronisation_from_ampere_on() {
    let each: [fn(&mut Kernel) -> Calls; 4] = [
        |k| {
            let value = k.input(U32);
            let all = [k.b.redux_add_u32(value)?, k.b.redux_min_u32(value)?, k.b.redux_max_u32(value)?];
            k.keep(&all);
            Ok(())
        },
        |k| {
            k.b.cp_async_32bit(k.shared, k.global);
            k.b.cp_async_64bit(k.shared.offset(8), k.global);
            k.b.cp_async_128bit(k.shared.offset(16), k.global);
            k.b.cp_async_commit();
            k.b.cp_async_wait(0);
            Ok(())
        },
        |k| k.b.mbarrier_init(k.shared, 32).and(k.b.mbarrier_arrive(k.shared)),
        |k| k.b.mbarrier_wait(k.shared, 0),
    ];
    each.into_iter().for_each(|calls| certify(Sm80, Some(Sm75), calls));
}

#[test]
fn synchronisation_from_hopper_on() {
    let each: [fn(&mut Kernel) -> Calls; 7] = [
        |k| k.b.elect_sync().map(|elected| k.b.when(elected, |b| b.store_global_u32(k.global, 1))),
        |k| k.b.griddepcontrol_wait().and(k.b.griddepcontrol_launch_dependents()),
        |k| k.b.barrier_cluster(),
        |k| k.b.fence_cluster(),
        |k| k.b.fence_proxy_async(MemorySpace::Shared).and(k.b.fence_proxy_async(MemorySpace::Generic)),
        |k| {
            let (map, barrier) = (k.input(U64), k.shared.offset(1024));
            k.b.mbarrier_arrive_expect_tx(barrier, 1024)?;
            k.b.cp_async_bulk_tensor_1d(k.shared, map, 0, barrier)?;
            k.b.mbarrier_wait(barrier, 0)
        },
        |k| k.b.ldmatrix_x4(k.shared).and_then(|rows| k.b.stmatrix_m8n8x4(k.shared.offset(512), rows)),
    ];
    each.into_iter().for_each(|calls| certify(Sm90, Some(Sm89), calls));
    certify(Sm90a, Some(Sm90), |k| k.b.setmaxnreg_dec(40).and(k.b.setmaxnreg_inc(232)));
}

#[test]
fn only_the_pragma_that_ptxas_knows_is_written() {
    let text = build(Sm80, |k| {
        k.b.pragma_unroll(None);
        k.b.pragma_unroll(Some(4));
        Ok(())
    });
    let module = oxiptx::parse::parse_ptx(&text.unwrap()).module;
    let pragmas = module.kernels().flat_map(|kernel| &kernel.body).filter_map(|statement| match &statement.kind {
        StatementKind::Pragma(strings) => Some(strings.concat()),
        _ => None,
    });
    assert_eq!(pragmas.collect::<Vec<_>>(), ["nounroll"]);
}

#[test]
fn warp_mmas() {
    macro_rules! products {
        ($($target:ident $below:expr, $a:literal $b:literal $c:literal $total:ident: $($method:ident)+;)+) => {$($(
            certify($target, $below, |k| {
                let (a, b, c) = (k.inputs(B32, $a), k.inputs(B32, $b), k.inputs($total, $c));
                k.b.$method(&a, &b, &c).map(|d| k.keep(&d))
            });
        )+)+};
    }
    products! {
        Sm75 None, 1 1 2 S32: mma_m8n8k16_s8_s32 mma_m8n8k16_u8_s32;
        Sm80 Some(Sm75), 4 2 4 F32: mma_m16n8k8_tf32_f32 mma_m16n8k16_bf16_f32;
        Sm80 Some(Sm75), 2 1 4 S32: mma_m16n8k16_s8_s32;
        Sm80 Some(Sm75), 8 4 4 F32: mma_m16n8k32_f16_f32;
        Sm89 Some(Sm86), 4 2 4 F32: mma_m16n8k32_e4m3_f32 mma_m16n8k32_e5m2_f32;
    }
    certify(Sm75, None, |k| {
        let (shape, row, column) = (WmmaShape::M32N8K16, WmmaLayout::RowMajor, WmmaLayout::ColMajor);
        let a = k.b.wmma_load_a_f16(shape, row, k.global, None);
        let b = k.b.wmma_load_b_f16(shape, column, k.global, Some(32.into()));
        let (singles, halves) = (k.inputs(F32, 8), k.inputs(B32, 4));
        let singles = k.b.wmma_mma_sync_f16_f32(shape, row, column, a.clone(), b.clone(), singles);
        let halves = k.b.wmma_mma_sync_f16_f16(shape, row, column, a, b, halves);
        k.b.wmma_store_d_f32(shape, row, k.global, singles, None);
        k.b.wmma_store_d_f16(shape, column, k.global.offset(1024), halves, Some(32.into()));
        k.b.ldmatrix_x4(k.shared).map(|rows| k.keep(&rows))
    });
}

#[test]
fn asynchronous_mmas() {
    certify(Sm90a, Some(Sm90), |k| {
        let (a, b) = (k.input(U64), k.input(U64));
        let totals = [
            k.b.wgmma_mma_async_m64n128k16_f16(a, b)?,
            k.b.wgmma_mma_async_f16(WgmmaShape::new(24, 16), a, b)?,
            k.b.wgmma_mma_async_bf16(WgmmaShape::M64N8K16, a, b)?,
            k.b.wgmma_mma_async_e4m3(WgmmaShape::M64N8K32, a, b)?,
            k.b.wgmma_mma_async_e5m2(WgmmaShape::M64N16K32, a, b)?,
            k.b.wgmma_mma_async(WgmmaShape::M64N8K16, F16, F16, a, b, 0, -1, 1, 1, 0)?,
        ];
        assert_eq!(totals.each_ref().map(Vec::len), [64, 12, 4, 4, 8, 4]);
        let too_shallow = k.b.wgmma_mma_async_e4m3(WgmmaShape::M64N8K16, a, b).unwrap_err();
        assert!(too_shallow.to_string().ends_with("use `WgmmaShape::new(8, 32)`"));
        k.b.wgmma_commit_and_wait(0);
        k.keep(&totals.concat());
        Ok(())
    });
    certify(Sm100f, Some(Sm100), |k| {
        let (memory, descriptors) = (k.inputs(U32, 3), k.inputs(U64, 2));
        k.b.tcgen05_mma_m128n256k256_e2m1(memory[0], descriptors[0], descriptors[1], memory[1], memory[2], false)
    });
}
