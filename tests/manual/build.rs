//! Turns each block of Rust in the manual into a test. See blocks.rs.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../docs");
    let mut tests = String::new();
    for entry in fs::read_dir("../../docs")? {
        let page = entry?.path();
        if page.extension().is_none_or(|ending| ending != "md") {
            continue;
        }
        let name = page.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        let text = fs::read_to_string(&page)?.replace('\r', "");
        for (number, (start, fence)) in text.match_indices("```rust\n").enumerate() {
            let line_before = text[..start].lines().next_back().unwrap_or_default();
            let given = line_before.strip_prefix("<!-- given ").and_then(|rest| rest.strip_suffix(" -->"));
            let (block, _) = text[start + fence.len()..].split_once("```").ok_or("a block does not end")?;
            let call = if block.contains("fn main") { "main()?;" } else { "" };
            tests += &format!(
                "#[test]\nfn {name}_{number}() -> std::result::Result<(), Box<dyn std::error::Error>> {{\n\
                 given!({});\n{block}{call}Ok(())\n}}\n",
                given.unwrap_or_default()
            );
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("tests.rs"), tests)?)
}
