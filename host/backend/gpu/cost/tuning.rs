//! The switch by which `benches/board/costs.py` times each form beside what the cost model predicts for it.

use std::env;
use std::sync::LazyLock;

/// The names of the forms that no plan may take, between commas.
const VARIABLE: &str = "RUSTNUFFT_FORMS_OFF";

/// Whether the variable was set when the first plan was made. Each plan's method then ends with its predicted times.
pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| env::var_os(VARIABLE).is_some());
    *IS_ON
}

/// The variable is read each time, so that one process can try every form.
pub fn allows(form: &str) -> bool {
    !is_on() || !env::var(VARIABLE).unwrap_or_default().split(',').any(|off| off == form)
}
