//! Runs a test in a process of its own, or part of one in a forked child.
#![allow(unsafe_code, reason = "forking")]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, thread};

pub fn alone(test: impl FnOnce()) {
    alone_with_each(&[[]], test);
}

/// Starts a process for each list of environment variables. Also asserts that nothing is written to
/// standard error.
pub fn alone_with_each<const N: usize>(environments: &[[(&str, &str); N]], test: impl FnOnce()) {
    const MARK: &str = "RUSTNUFFT_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    for &environment in environments {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--include-ignored", "--nocapture"]);
        let output = command.env(MARK, "1").envs(environment).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let passed = output.status.success() && stdout.contains("1 passed") && stderr.is_empty();
        assert!(passed, "{environment:?}\n{stdout}{stderr}");
    }
}

/// Runs `work` in a forked child. A child that hangs is ended by an alarm.
pub fn in_a_fork(work: impl FnOnce()) {
    // SAFETY: the child leaves by `_exit`, and the parent waits for it alone.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        let mut status = -1;
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}
