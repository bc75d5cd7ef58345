use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    let (mut pages, mut functions) = (vec![PathBuf::from("../../README.md")], String::new());
    for entry in fs::read_dir("../../docs")? {
        pages
            .extend(Some(entry?.path()).filter(|path| path.extension().is_some_and(|ending| ending == "md")));
    }
    for page in pages {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        let text = fs::read_to_string(&page)?.replace('\r', "");
        for (number, (start, fence)) in text.match_indices("```rust\n").enumerate() {
            let line_before = text[..start].lines().next_back().unwrap_or_default();
            let given = line_before.strip_prefix("<!-- given ").and_then(|rest| rest.strip_suffix(" -->"));
            let (block, _) = text[start + fence.len()..].split_once("```").ok_or("a block does not end")?;
            functions += &format!(
                "fn {name}_{number}({}) -> Result<(), Box<dyn std::error::Error>> {{\n{block}Ok(())\n}}\n",
                given.unwrap_or_default()
            );
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("blocks.rs"), functions)?)
}
