//! Turns TensorFlow's descriptors into Rust structs and Python stubs. Build scripts call this.

mod load;
mod structs;
mod stubs;
mod tables;

use std::path::PathBuf;

/// The Rust source of the schema's tables and of a struct for each message.
pub fn rust() -> String {
    let schema = load::schema();
    let (tables, structs) = (tables::generate(&schema), structs::generate(&schema));
    // One statement a line keeps the compiler's messages readable.
    format!("{tables}\n{structs}").replace(" ; ", " ;\n")
}

/// The files of the Python package `tfmsg.protos`, by their paths within it.
pub fn python() -> Vec<(PathBuf, String)> {
    stubs::generate(&load::schema())
}
