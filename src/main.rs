//! The `oxiptx-explore` program.

fn main() {
    for file in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&file).unwrap();
        for found in oxiptx::validate_ptx(&text).into_diagnostics() {
            print!("{}", found.render(&file, &text));
        }
    }
}
