//! Grids, arguments, buffers and tensor maps.
