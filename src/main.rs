//! The `phasetrace` command.

/// One thread parses events and another frees them, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    phasetrace::cli::main()
}
