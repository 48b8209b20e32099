//! Turns TensorFlow's `.proto` files into Rust structs and Python stubs. Build scripts call this.

#![deny(unsafe_code)]

mod load;
mod pb2;
mod structs;
mod stubs;
mod tables;

use std::path::PathBuf;

use prost_reflect::DescriptorPool;

/// Compiles the `.proto` files under `root`, and has cargo watch them.
pub fn compile(root: &str) -> DescriptorPool {
    println!("cargo::rerun-if-changed={root}");
    let files = glob::glob(&format!("{root}/**/*.proto")).expect("a pattern");
    let mut compiler = protox::Compiler::new([root]).expect("a folder");
    compiler.include_imports(true);
    compiler.open_files(files.map(|file| file.expect("a readable folder"))).expect("a schema");
    // The compiler's own pool settles `is_packed` before it has read `[packed = ...]`.
    DescriptorPool::decode(&*compiler.encode_file_descriptor_set()).expect("its own output")
}

/// The Rust source of the schema's tables, and of a type for each message and enum.
pub fn rust(pool: &DescriptorPool) -> String {
    let schema = load::schema(pool);
    let (tables, structs) = (tables::generate(&schema), structs::generate(&schema));
    // One statement a line keeps the compiler's messages readable.
    format!("{tables}\n{structs}").replace(" ; ", " ;\n")
}

/// The generated files of `tfmsg.protos` and `tfmsg.pb2`, by their paths within `tfmsg`.
pub fn python(pool: &DescriptorPool) -> Vec<(PathBuf, Vec<u8>)> {
    let schema = load::schema(pool);
    let modules = [stubs::generate(&schema), pb2::generate(pool, &schema)].concat();
    let modules = modules.into_iter().map(|(path, text)| (path, text.into_bytes()));
    modules.chain([("protos/descriptors.binpb".into(), pool.encode_to_vec())]).collect()
}
