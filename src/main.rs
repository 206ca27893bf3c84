//! The `oxiptx-explore` program.

fn main() -> std::process::ExitCode {
    oxiptx::cli::main()
}
