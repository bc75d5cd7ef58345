//! Keeps results independent of the thread's floating-point mode, such as the flush to zero that XLA sets.
#![allow(unsafe_code)]

/// While it lives, this thread rounds to nearest and keeps subnormals.
pub struct StandardFloats(Option<Mode>);

impl StandardFloats {
    pub fn enter() -> Self {
        let mode = read();
        let standard = mode & !NON_STANDARD;
        Self((mode != standard).then(|| {
            write(standard);
            mode
        }))
    }
}

impl Drop for StandardFloats {
    fn drop(&mut self) {
        if let Some(mode) = self.0 {
            write(mode);
        }
    }
}

use architecture::*;

#[cfg(target_arch = "x86_64")]
mod architecture {
    use std::arch::asm;

    pub type Mode = u32;
    /// The MXCSR bits for flush to zero, the rounding direction, and denormals are zero.
    pub const NON_STANDARD: Mode = 0xe040;

    pub fn read() -> Mode {
        let mut mode = 0;
        // SAFETY: `stmxcsr` writes one word, to `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack)) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the mode is the one that the compiler assumes, or the one that the caller came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod architecture {
    use std::arch::asm;

    pub type Mode = u64;
    /// The FPCR bits for flush to zero, and the rounding direction.
    pub const NON_STANDARD: Mode = 7 << 22;

    pub fn read() -> Mode {
        let mode;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack)) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the mode is the one that the compiler assumes, or the one that the caller came with.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod architecture {
    pub type Mode = u32;
    pub const NON_STANDARD: Mode = 0;

    pub fn read() -> Mode {
        0
    }

    pub fn write(_: Mode) {}
}
