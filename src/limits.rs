//! Limits on input. Each lies far above real use; input beyond one is refused at once.

/// Bytes in a spec file.
pub const MAX_SPEC_BYTES: u64 = 1 << 20;
/// Bytes in a PTX file.
pub const MAX_PTX_BYTES: u64 = 256 << 20;
/// Bytes in a CUDA file, or in a source file that PTX names.
pub const MAX_SOURCE_BYTES: u64 = 16 << 20;
/// Depth of scopes, brackets, initialisers and constant expressions in PTX.
pub const MAX_NESTING: usize = 128;
/// Registers that one function of a PTX file uses. It may declare any number.
pub const MAX_REGISTERS: usize = 1 << 20;
/// Steps of one register from a block to another that the search for live registers takes in a function. Beyond them
/// it gives lower bounds, and says so.
pub const MAX_LIVE_STEPS: usize = 1 << 23;
/// Bytes in a kernel, parameter, variable or label name given to the builder.
pub const MAX_NAME_BYTES: usize = 1024;
/// Elements in all the buffers of a template's test launch.
pub const MAX_TEST_ELEMENTS: u64 = 1 << 27;
/// Combinations in a sweep.
pub const MAX_SWEEP_ROWS: usize = 4096;
/// Bytes in a profile.
pub const MAX_PROFILE_BYTES: u64 = 256 << 20;
/// Diagnostics kept for one file.
pub const MAX_DIAGNOSTICS: usize = 1000;
/// Bytes in an expression of a launch.
pub const MAX_EXPRESSION_BYTES: usize = 256;
/// Bytes in the `.json` or the `.ttir` of a kernel in Triton's cache.
pub const MAX_METADATA_BYTES: u64 = 16 << 20;
/// Bytes in a saved report that serves as a baseline.
pub const MAX_BASELINE_BYTES: u64 = 256 << 20;
/// Bytes in the debugger's recording of one block or cluster.
pub const MAX_RECORDING_BYTES: usize = 768 << 20;
/// Steps in a lesson.
pub const MAX_LESSON_STEPS: usize = 100;
/// Lessons in a course's folder.
pub const MAX_COURSE_LESSONS: usize = 500;
