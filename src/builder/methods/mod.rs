//! One method for each common instruction, by family.
