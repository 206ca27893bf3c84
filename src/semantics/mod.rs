//! One pure scalar function for each operation.
