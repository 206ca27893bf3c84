//! The `oxiptx-explore` program.

// The analyses make many small values, and runs touch large buffers, for which it takes huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    oxiptx::cli::main()
}
