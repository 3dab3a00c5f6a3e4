//! The `tidings` binary.

mod api;
mod cli;
mod commands;
mod http;
mod process;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli::Cli { command, log_format } = cli::Cli::parse();
    let _logs = process::start_logging(log_format == "json");
    match process::runtime().and_then(|runtime| runtime.block_on(commands::run(command))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tidings: {error:#}");
            ExitCode::FAILURE
        }
    }
}
