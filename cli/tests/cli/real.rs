//! Real files, and real results.

use rustnufft::Complex64;
use rustnufft_oracle::relative_error;

use crate::folder::{Folder, noise, npy, plain};

#[test]
fn real_sides_give_what_complex_ones_do() {
    let folder = Folder::new();
    let real = |len, seed| noise(len, seed).iter().map(|z| Complex64::from(z.re)).collect::<Vec<_>>();
    folder.write("p.npy", &npy(&[3000, 2], &noise(6000, 1), plain("<f8")));
    for (name, shape) in [("c", [2, 3000].as_slice()), ("f", &[2, 20, 18])] {
        let numbers = real(shape.iter().product(), 2);
        folder.write(&format!("{name}_real.npy"), &npy(shape, &numbers, plain("<f8")));
        folder.write(&format!("{name}_complex.npy"), &npy(shape, &numbers, plain("<c16")));
    }
    for (command, name) in [("type1 --modes 20x18", "c"), ("type2", "f")] {
        let line = format!("{command} --points p.npy --tol 1e-8 --device cpu --values {name}");
        folder.succeeds(&format!("{line}_complex.npy -o expected.npy"));
        let expected = folder.array("expected.npy").2;
        for (input, option) in [("real", ""), ("real", "--real"), ("complex", "--real")] {
            for limit in ["", "--memory-limit 3e5"] {
                let text =
                    folder.succeeds(&format!("{line}_{input}.npy {option} {limit} --check -o found.npy"));
                let part = |z: &Complex64| if option.is_empty() { *z } else { z.re.into() };
                let expected: Vec<_> = expected.iter().map(part).collect();
                assert!(relative_error(&folder.array("found.npy").2, &expected) <= 2e-8, "{text}");
                assert!(!text.contains("(over)") && text.contains("real f64") != option.is_empty(), "{text}");
                assert!(
                    text.contains("real values") || text.contains("real modes") || !limit.is_empty(),
                    "{text}"
                );
            }
        }
    }
}
