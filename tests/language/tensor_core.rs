//! Every configuration that claims to exist builds a kernel that assembles.

use oxiptx::SmVersion::{Sm90a, Sm100a, Sm120a};
use oxiptx::ir::PtxType::{self, *};
use oxiptx::ir::{MmaShape, WgmmaShape, WmmaOp, WmmaShape};
use oxiptx::layout::Matrix;
use oxiptx::tensor_core::mma::MmaConfig;
use oxiptx::tensor_core::tcgen05::Tcgen05Config;
use oxiptx::tensor_core::wgmma::WgmmaConfig;
use oxiptx::tensor_core::wmma::WmmaConfig;

use crate::methods::{build, certify};

/// Each input type with each accumulator.
fn type_pairs() -> impl Iterator<Item = (PtxType, PtxType)> {
    [F16, BF16, TF32, F64, E4M3, E2M1, S8, U4, B1]
        .into_iter()
        .flat_map(|input| [F16, F32, F64, S32].map(|ty| (input, ty)))
}

#[test]
fn mma() {
    certify(Sm120a, None, |k| {
        let all = MmaShape::ALL
            .iter()
            .flat_map(|&shape| type_pairs().map(move |(ty, total)| MmaConfig::new(shape, ty, ty, total)));
        let legal: Vec<_> = all.filter(|config| config.runs_on(Sm120a)).collect();
        assert_eq!(legal.len(), 29);
        for config in legal {
            let ty = if config.a_type == F64 { F64 } else { B32 };
            let [a, b] = [Matrix::A, Matrix::B].map(|matrix| k.inputs(ty, config.registers(matrix).unwrap()));
            assert!(config.fragment(Matrix::A).is_none_or(|fragment| fragment.registers() as usize == a.len()));
            let total = config.zeroed_accumulator(k.b);
            config.mma(k.b, &total, &a, &b);
            k.keep(&total);
        }
        Ok(())
    });
}

#[test]
fn wmma() {
    certify(Sm90a, None, |k| {
        let all = WmmaShape::ALL
            .iter()
            .flat_map(|&shape| type_pairs().map(move |(ty, total)| WmmaConfig::new(shape, ty, total)));
        let legal: Vec<_> = all.filter(|config| config.runs_on(Sm90a)).collect();
        assert_eq!(legal.len(), 16);
        for config in legal {
            let [a, b, c] = [WmmaOp::LoadA, WmmaOp::LoadB, WmmaOp::LoadC].map(|op| config.load(k.b, op, k.shared, 128));
            config.mma(k.b, &c, &a, &b);
            config.store(k.b, k.global, &c, 128);
        }
        Ok(())
    });
}

#[test]
fn wgmma() {
    certify(Sm90a, Some(Sm100a), |k| {
        let all = type_pairs().map(|(ty, total)| WgmmaConfig::new(WgmmaShape::new(16, 256 / ty.bits()), ty, ty, total));
        let legal: Vec<_> = all.filter(|config| config.runs_on(Sm90a)).collect();
        assert_eq!(legal.len(), 8);
        for config in legal {
            let (descriptor, a, total) = (k.input(U64), k.inputs(B32, 4), config.zeroed_accumulator(k.b));
            k.b.emit("wgmma.fence.sync.aligned", ());
            config.mma(k.b, &total, descriptor, descriptor, false);
            config.mma(k.b, &total, a, descriptor, true);
            k.b.wgmma_commit_and_wait(0);
            k.keep(&total);
        }
        Ok(())
    });
}

#[test]
fn tcgen05() {
    certify(Sm100a, Some(Sm120a), |k| {
        let all = type_pairs().map(|(ty, total)| Tcgen05Config::new(128, 64, ty, ty, total));
        let legal: Vec<_> = all.filter(|config| config.runs_on(Sm100a)).collect();
        assert_eq!(legal.len(), 9);
        let (d, descriptor) = (k.input(U32), k.input(U64));
        legal.into_iter().for_each(|config| config.mma(k.b, d, descriptor, descriptor, true));
        Ok(())
    });
    assert!(Tcgen05Config::new(128, 40, S8, S8, S32).instruction_descriptor().is_err());
}

#[test]
fn an_illegal_configuration_fails_the_build() {
    let config = WgmmaConfig::new(WgmmaShape::new(8, 8), TF32, TF32, F32).transposed(false, true);
    let outcome = build(Sm90a, move |k| {
        assert!(config.zeroed_accumulator(k.b).is_empty());
        Ok(())
    });
    assert!(outcome.unwrap_err().to_string().ends_with("`wgmma` cannot transpose matrices of .tf32"));
}
