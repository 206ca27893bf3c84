//! PTX to Rust builder code.
