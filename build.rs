//! Writes `tfmsg.protos` and the modules of `tfmsg.pb2`, with their stubs, beside the Python source.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let package = Path::new("python/tfmsg");
    // Without this, a checkout that was cleaned of ignored files would build without them.
    for file in ["protos/__init__.py", "pb2/_files.py"] {
        println!("cargo::rerun-if-changed={}", package.join(file).display());
    }
    // For `on_unwinding_a_frame` in the binding.
    if env::var("TARGET").is_ok_and(|target| target.contains("linux-gnu")) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=_Unwind_GetLanguageSpecificData");
    }
    for (name, content) in tfmsg_codegen::python(&tfmsg_codegen::compile("proto")) {
        let path = package.join(name);
        if fs::read(&path).ok().as_ref() != Some(&content) {
            fs::create_dir_all(path.parent().unwrap_or(package))?;
            fs::write(path, content)?;
        }
    }
    Ok(())
}
