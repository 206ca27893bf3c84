//! Inputs on which the fuzzers once failed.
