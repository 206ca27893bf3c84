//! The wmma, mma, wgmma and tcgen05 configs.
