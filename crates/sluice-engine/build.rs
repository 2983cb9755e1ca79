//! Cargo sees edits to embedded files by itself, but not a file that is added.

fn main() {
    println!("cargo::rerun-if-changed=bundled");
}
