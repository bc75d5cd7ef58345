//! A copy of an array, to compare it with later.

use rustnufft_shared::device::{COMPARED_PER_THREAD, CompareArgs, Global};

use super::launch::{clear, copy, global, launch_each, read_back};
use crate::cuda::{Memory, Stream};
use crate::error::Result;

/// Room for the verdict, of a size that keeps the copy aligned.
const HEADER_WORDS: usize = 64;

/// Each call waits for its stream, so the next may use another.
#[derive(Debug, Default)]
pub struct Snapshot {
    memory: Memory,
    ordinal: usize,
    words: usize,
}

impl Snapshot {
    /// Copies `words` words of 32 bits, into this one's memory if that has the size.
    pub fn retake(mut self, stream: &Stream, address: u64, words: usize) -> Result<Self> {
        let bytes = (HEADER_WORDS + words) * size_of::<u32>();
        if (self.ordinal, self.memory.bytes()) != (stream.ordinal(), bytes) {
            drop(self);
            self = Self { memory: stream.alloc(bytes)?, ordinal: stream.ordinal(), words };
        }
        copy(stream, self.kept(), Global::new(address), words)?;
        stream.synchronize()?;
        Ok(self)
    }

    pub fn matches(&mut self, stream: &Stream, address: u64, words: usize) -> Result<bool> {
        let comparable = (self.ordinal, self.words) == (stream.ordinal(), words);
        if !comparable || words == 0 {
            return Ok(comparable);
        }
        let differs = global(&self.memory);
        let args = CompareArgs { left: self.kept(), right: Global::new(address), len: words as u64, differs };
        clear(stream, differs, 1)?;
        launch_each(stream, &stream.kernel("compare_words")?, words.div_ceil(COMPARED_PER_THREAD), &args)?;
        Ok(read_back(stream, differs)? == 0)
    }

    fn kept(&self) -> Global<u32> {
        global(&self.memory).at(HEADER_WORDS)
    }
}
