//! The `sumout` program.

use sumout_cli::allocator::{self, Allocator};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() {
    allocator::configure();
    sumout_cli::main(std::env::args_os());
}
