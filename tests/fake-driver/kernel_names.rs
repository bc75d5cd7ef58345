//! Prints the kernels' names. Given a path, writes there a pack whose PTX has names and no code,
//! which is all that the fake driver reads.

#[allow(dead_code, reason = "only the library reads packs")]
#[path = "../../build/pack.rs"]
mod pack;

use std::{env, fs, io};

use rustnufft_kernels as _;

fn main() -> io::Result<()> {
    let mut names: Vec<_> = rustnufft_emulator::kernels().map(|kernel| kernel.name).collect();
    names.sort_unstable();
    let Some(path) = env::args_os().nth(1) else {
        names.iter().for_each(|name| println!("{name}"));
        return Ok(());
    };
    let mut groups = Vec::new();
    for target @ pack::Target { architecture, isa, .. } in pack::TARGETS {
        let header = format!(".version {}.{}\n.target sm_{architecture}", isa / 10, isa % 10);
        let kernels = names.iter().map(|name| (name.to_string(), format!("{header}\n.entry {name}()\n")));
        groups.extend(pack::compress(target, &kernels.collect::<Vec<_>>(), 0)?);
    }
    let bytes = pack::write("names only", &groups);
    // Writing the same bytes again would make cargo rebuild the library.
    if fs::read(&path).is_ok_and(|old| old == bytes) { Ok(()) } else { fs::write(path, bytes) }
}
