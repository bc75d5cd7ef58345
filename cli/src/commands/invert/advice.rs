//! The library's advice after a solve that did not converge, in the words of the command line.

use rustnufft::Advice;

use super::Arguments;

/// A damping, relative to the normal operator, that calms the noise and leaves the resolution.
const MILD_DAMPING: f64 = 0.01;

/// `operator_size` is that of the undamped normal operator.
pub fn in_options(advice: Advice, arguments: &Arguments, operator_size: f64) -> String {
    let damping = (MILD_DAMPING * operator_size).max(10.0 * arguments.damping);
    let density = if arguments.weights.is_some() || arguments.density { "" } else { "--density " };
    let more_damping = format!("{density}--damping {damping:.0e}");
    match advice {
        Advice::AskForLess { residual, .. } if residual >= 1.0 => {
            "No iteration could lower it: scale the values, weights, maps and --damping nearer to one, or save \
             the values as complex128"
                .into()
        }
        Advice::AskForLess { residual, .. } => {
            format!("That is near the transforms' own error: lower --tol, or ask for --residual {residual:.0e}")
        }
        Advice::IterateMore { max_iterations, .. } => {
            let more = format!("It was still falling, at a rate that needs about --max-iterations {max_iterations}");
            match arguments.damping > 0.0 {
                true => more,
                false => format!("{more}. For undersampled or noisy data, add {more_damping}"),
            }
        }
        Advice::Regularise { max_iterations, .. } => format!(
            "The data hardly determines some modes, and the later iterations fill them with noise: use \
             {more_damping}, or stop early with --max-iterations {max_iterations}"
        ),
        other => other.to_string(),
    }
}
