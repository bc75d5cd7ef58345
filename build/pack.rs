//! The file that holds every kernel's PTX. The build writes it and the library reads it.
//!
//! It is a line with the source's hash, a line `ARCHITECTURE NAME BYTES` for each kernel, an empty
//! line, and then the kernels, each deflated alone.

use std::collections::HashMap;

/// What a set of kernels is compiled for. The driver compiles it further, for that card or a newer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The compute capability, times ten.
    pub architecture: u32,
    /// The version of PTX, times ten.
    pub isa: u32,
    /// The oldest driver that reads that version, as `cuDriverGetVersion` counts.
    pub driver: u32,
}

pub const SM_75: Target = Target { architecture: 75, isa: 80, driver: 12_000 };
pub const SM_90: Target = Target { architecture: 90, isa: 81, driver: 12_010 };
pub const TARGETS: [Target; 2] = [SM_75, SM_90];

/// One kernel for one target.
pub struct Entry<Bytes = Vec<u8>> {
    pub architecture: u32,
    pub name: String,
    deflated: Bytes,
}

impl Entry {
    pub fn new(target: Target, name: &str, ptx: &str) -> Self {
        let steps = renumber(ptx, |previous, number| (number - previous, number));
        let deflated = miniz_oxide::deflate::compress_to_vec(steps.as_bytes(), 9);
        Self { architecture: target.architecture, name: name.into(), deflated }
    }
}

impl Entry<&[u8]> {
    /// `None` if the pack is damaged.
    pub fn ptx(&self) -> Option<String> {
        let steps = String::from_utf8(miniz_oxide::inflate::decompress_to_vec(self.deflated).ok()?).ok()?;
        Some(renumber(&steps, |previous, step| (previous + step, previous + step)))
    }
}

pub fn write(source_hash: &str, entries: &[Entry]) -> Vec<u8> {
    let line = |entry: &Entry| format!("{} {} {}\n", entry.architecture, entry.name, entry.deflated.len());
    let mut bytes = format!("{source_hash}\n{}\n", entries.iter().map(line).collect::<String>()).into_bytes();
    entries.iter().for_each(|entry| bytes.extend(&entry.deflated));
    bytes
}

pub struct Pack<'a> {
    pub source_hash: &'a str,
    pub entries: Vec<Entry<&'a [u8]>>,
}

impl<'a> Pack<'a> {
    /// `None` if the bytes are not a pack.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (index, mut rest) = bytes.split_at(bytes.windows(2).position(|pair| pair == b"\n\n")? + 2);
        let mut lines = str::from_utf8(index).ok()?.trim_end().lines();
        let source_hash = lines.next()?;
        let entry = |line: &str| {
            let mut fields = line.split(' ');
            let (architecture, name) = (fields.next()?.parse().ok()?, fields.next()?.into());
            Some(Entry { architecture, name, deflated: rest.split_off(..fields.next()?.parse().ok()?)? })
        };
        Some(Self { source_hash, entries: lines.map(entry).collect::<Option<_>>()? })
    }
}

/// Rewrites each register's number, given that of the same operand of the last such instruction.
/// `recode` returns what to write and the register's true number.
///
/// Unrolled code repeats exactly once its registers are written as steps, which halves the pack.
fn renumber(ptx: &str, recode: impl Fn(i64, i64) -> (i64, i64)) -> String {
    let mut previous = HashMap::new();
    let mut recoded = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        let mut pieces = line.split('%');
        let instruction = pieces.next().unwrap_or_default();
        recoded += instruction;
        for (operand, piece) in pieces.enumerate() {
            let numbered = piece.trim_start_matches(|c: char| c.is_ascii_lowercase());
            let rest = numbered.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
            recoded.push('%');
            let Ok(number) = numbered[..numbered.len() - rest.len()].parse() else {
                recoded += piece;
                continue;
            };
            let previous = previous.entry((instruction, operand)).or_insert(0);
            let written;
            (written, *previous) = recode(*previous, number);
            recoded.extend([&piece[..piece.len() - numbered.len()], &written.to_string(), rest]);
        }
    }
    recoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pack_gives_back_its_text() {
        let ptx = ".reg .b32 %r<690>;\nmov.u32 %r60, %tid.x;\nmov.u32 %r7, %r60;\n@!%p1 bra $L__BB0_11;\n\
                   ld.v2.b32 {%r678, %r63}, [%rd38+-16];\n";
        let bytes = write("hash", &[Entry::new(SM_75, "empty", ""), Entry::new(SM_90, "kernel", ptx)]);
        let pack = Pack::read(&bytes).unwrap();
        assert_eq!((pack.source_hash, pack.entries[1].architecture), ("hash", 90));
        assert_eq!(pack.entries[1].ptx().unwrap(), ptx);
        assert!(Pack::read(&bytes[..bytes.len() - 1]).is_none());
        assert!(Pack::read(&write("hash", &[])).unwrap().entries.is_empty());
    }
}
