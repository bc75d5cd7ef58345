//! The device, the scale and the seed that the environment asks for.

use std::env;

use fastrand::Rng;
use rustnufft::Device;

/// On a GPU, each call gives a new stream.
pub fn device() -> Device {
    let name = env::var("RUSTNUFFT_TEST_DEVICE").unwrap_or_else(|_| "cpu".into());
    let ordinal = match name.as_str() {
        "cpu" => return Device::cpu(),
        "cuda" => Some(0),
        _ => name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()),
    };
    let ordinal = ordinal.expect("RUSTNUFFT_TEST_DEVICE is cpu, cuda or cuda:N");
    Device::cuda(ordinal).unwrap_or_else(|error| panic!("RUSTNUFFT_TEST_DEVICE is {name}, but {error}"))
}

pub fn on_gpu() -> bool {
    device().cuda_ordinal().is_some()
}

pub fn is_small() -> bool {
    match env::var("RUSTNUFFT_TEST_SCALE").as_deref() {
        Ok("small") => true,
        Ok("full") | Err(_) => false,
        Ok(other) => panic!("RUSTNUFFT_TEST_SCALE is {other}, but must be full or small"),
    }
}

/// The seed of the whole suite, which is 0 unless it is given.
pub fn suite_seed() -> u64 {
    env::var("RUSTNUFFT_TEST_SEED")
        .map_or(0, |seed| seed.parse().expect("RUSTNUFFT_TEST_SEED is a whole number"))
}

/// The source of every random number in the suite. `stream` tells one test's draws from another's.
pub fn random_stream(stream: u64) -> Rng {
    const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
    Rng::with_seed(stream ^ suite_seed().wrapping_mul(SCATTER))
}

/// The size, or the largest that a 32-bit target has.
pub fn saturated(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

pub fn scaled<T>(full: T, small: T) -> T {
    if is_small() { small } else { full }
}
