//! The build script of both libraries.

fn main() {
    println!("cargo::rerun-if-changed=../link.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        let name = env!("CARGO_PKG_NAME").trim_start_matches("rustnufft-");
        // The original's soname. Worker threads outlive their plans, so `dlclose` must not unmap their code.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,lib{name}.so,-z,nodelete");
    }
}
