//! Random problems, their exact answers, and the accuracy contract as an assertion.

mod case;
mod environment;
mod layout;
mod numbers;
mod problem;
#[cfg(target_os = "linux")]
mod process;
mod sides;

pub use case::{Case, Multipliers, diagonal_mode};
pub use environment::{device, is_small, on_gpu, random_stream, saturated, scaled, suite_seed};
pub use layout::Layout;
pub use numbers::{Float, assert_close, assert_same_bits, narrow, noise, poison, unit, widen};
pub use problem::{Problem, type1, type2};
#[cfg(target_os = "linux")]
pub use process::*;
pub use sides::*;

/// Makes two tests of each function that is generic over [`Float`].
macro_rules! in_both_precisions {
    ($($(#[$attribute:meta])* $test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            $(#[$attribute])*
            fn single() {
                super::$test::<f32>();
            }

            #[test]
            $(#[$attribute])*
            fn double() {
                super::$test::<f64>();
            }
        }
    )*};
}

macro_rules! assert_refused {
    ($outcome:expr, $error:pat) => {
        match $outcome {
            Err($error) => {}
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
