//! The `phasetrace` command.

fn main() -> std::process::ExitCode {
    phasetrace::cli::main()
}
