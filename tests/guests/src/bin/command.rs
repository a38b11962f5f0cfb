//! A hostile WASI command, for `palisade run`. Its argument picks the attack.

#[path = "../wasi.rs"]
mod wasi;

fn main() {
    wasi::attack(&std::env::args().nth(1).unwrap());
}
