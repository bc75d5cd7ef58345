//! Which release of FINUFFT the caller expects. Their options have one layout, but their codes differ.

use std::{env, ptr};

use rustnufft_c::{Code, Outcome};

const VARIABLE: &str = "RUSTNUFFT_FINUFFT_RELEASE";
/// switch.py writes a package's release over the end of this, in the copy that it puts under that package.
static STAMP: [u8; 33] = *b"rustnufft answers as FINUFFT: 2.5";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    V2_5,
    V2_6,
}

impl Release {
    pub fn expected() -> Outcome<Self> {
        // SAFETY: the static is valid to read. The read is volatile because the file may be changed after it is built.
        let [.., major, dot, minor] = unsafe { ptr::read_volatile(&STAMP) };
        let given = env::var_os(VARIABLE).filter(|value| !value.is_empty());
        let given = given.map_or_else(|| vec![major, dot, minor], |value| value.into_encoded_bytes());
        match given[..] {
            [b'2', b'.', b'5'] | [b'2', b'.', b'5', b'.', ..] => Ok(Self::V2_5),
            [b'2', b'.', b'6'] | [b'2', b'.', b'6', b'.', ..] => Ok(Self::V2_6),
            _ => Err(Code::InvalidArgument
                .because(format_args!("invalid {VARIABLE} {}: use 2.5 or 2.6", given.escape_ascii()))),
        }
    }
}
