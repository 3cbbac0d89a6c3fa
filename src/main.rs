//! The `perfscribe` command.

fn main() -> std::process::ExitCode {
    perfscribe::cli::main()
}
