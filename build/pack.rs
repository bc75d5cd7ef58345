//! The file that holds every kernel's PTX. The build writes it and the library reads it.
//!
//! It is a line with the source's hash, a line `ARCHITECTURE BYTES NAME...` for each group of
//! kernels, an empty line, and then the groups, each an LZMA2 stream of C strings.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};

use lzma_rust2::{Lzma2Options, Lzma2Reader, Lzma2Writer};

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

/// Neighbours in name order differ in little but their width, so they compress well together. Small
/// groups keep the loading of one kernel quick.
const GROUP_LEN: usize = 8;
const DICTIONARY_BYTES: u32 = 1 << 20;

/// Kernels that are compressed together.
pub struct Group<Bytes = Vec<u8>> {
    pub architecture: u32,
    pub names: Vec<String>,
    compressed: Bytes,
}

/// Compresses kernels, given as name and PTX. `level` runs from 0, the quickest, to 9.
pub fn compress(target: Target, kernels: &[(String, String)], level: u32) -> io::Result<Vec<Group>> {
    let mut options = Lzma2Options::with_preset(level);
    options.lzma_options.dict_size = DICTIONARY_BYTES;
    let group = |kernels: &[(String, String)]| {
        let mut writer = Lzma2Writer::new(Vec::new(), options.clone());
        for (_, ptx) in kernels {
            write!(writer, "{}\0", renumber(ptx, |previous, number| (number - previous, number)))?;
        }
        let names = kernels.iter().map(|(name, _)| name.clone()).collect();
        Ok(Group { architecture: target.architecture, names, compressed: writer.finish()? })
    };
    kernels.chunks(GROUP_LEN).map(group).collect()
}

pub fn write(source_hash: &str, groups: &[Group]) -> Vec<u8> {
    let line = |group: &Group| {
        format!("{} {} {}\n", group.architecture, group.compressed.len(), group.names.join(" "))
    };
    let mut bytes = format!("{source_hash}\n{}\n", groups.iter().map(line).collect::<String>()).into_bytes();
    groups.iter().for_each(|group| bytes.extend(&group.compressed));
    bytes
}

pub struct Pack<'a> {
    pub source_hash: &'a str,
    pub groups: Vec<Group<&'a [u8]>>,
}

impl<'a> Pack<'a> {
    /// `None` if the bytes are not a pack.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (index, mut rest) = bytes.split_at(bytes.windows(2).position(|pair| pair == b"\n\n")? + 2);
        let mut lines = str::from_utf8(index).ok()?.trim_end().lines();
        let source_hash = lines.next()?;
        let group = |line: &str| {
            let mut fields = line.split(' ');
            let (architecture, len) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
            Some(Group {
                architecture,
                names: fields.map(String::from).collect(),
                compressed: rest.split_off(..len)?,
            })
        };
        Some(Self { source_hash, groups: lines.map(group).collect::<Option<_>>()? })
    }

    /// `None` if there is no such kernel, or the pack is damaged.
    pub fn ptx(&self, architecture: u32, name: &str) -> Option<String> {
        let (group, position) = (self.groups.iter().filter(|group| group.architecture == architecture))
            .find_map(|group| Some((group, group.names.iter().position(|member| member == name)?)))?;
        let reader = BufReader::new(Lzma2Reader::new(group.compressed, DICTIONARY_BYTES, None));
        let steps = String::from_utf8(reader.split(0).nth(position)?.ok()?).ok()?;
        Some(renumber(&steps, |previous, step| (previous + step, previous + step)))
    }
}

/// Rewrites each register's number, given that of the same operand of the last such instruction.
/// `recode` returns what to write and the register's true number.
///
/// Unrolled code repeats exactly once its registers are written as steps, and so compresses far better.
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
        let kernels: Vec<_> = (0..=GROUP_LEN).map(|index| (format!("k{index}"), ptx.repeat(index))).collect();
        let bytes = write("hash", &compress(SM_90, &kernels, 9).unwrap());
        let pack = Pack::read(&bytes).unwrap();
        assert_eq!(pack.source_hash, "hash");
        for (name, ptx) in kernels {
            assert_eq!((pack.ptx(90, &name), pack.ptx(75, &name)), (Some(ptx), None));
        }
        assert!(Pack::read(&bytes[..bytes.len() - 1]).is_none());
        assert!(Pack::read(&write("hash", &[])).unwrap().groups.is_empty());
    }
}
