//! The bytes of a file. A large one is mapped, so that only the parts in use take memory.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

const MAPPED_FROM: u64 = 1 << 20;

pub enum Contents {
    Read(Vec<u8>),
    Mapped(Mmap),
}

impl Contents {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.len() >= MAPPED_FROM
            // SAFETY: inputs must not change while the command runs. Its own outputs replace files by renaming.
            && let Ok(map) = unsafe { Mmap::map(&file) }
        {
            return Ok(Self::Mapped(map));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| Self::Read(bytes))
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}
