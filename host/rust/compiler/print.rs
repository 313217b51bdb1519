//! Writes the machine code to standard output.

use std::io::{self, Write};

fn main() -> io::Result<()> {
    io::stdout().write_all(onceward_compiler::MACHINE_CODE)
}
