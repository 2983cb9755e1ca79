//! The `sluice` program. It holds only faces: each parses a request, calls the engine and shows the answer.

mod cli;
mod mcp;
mod params;
mod terminal;
mod web;

fn main() -> std::process::ExitCode {
    cli::main()
}
