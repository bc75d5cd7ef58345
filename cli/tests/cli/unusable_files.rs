//! Every failure names its file and its cause, and leaves the folder as it was.

use zip::CompressionMethod;

use crate::folder::{Folder, header, noise, npy, plain};

const TYPE1: &str = "type1 --points p.npy --values c.npy -o f.npy";

#[track_caller]
fn refuses(folder: &Folder, line: &str, words: &[&str]) {
    folder.write("f.npy", b"an earlier result");
    folder.refuses(line, words);
}

#[test]
fn damaged_and_foreign_files() {
    let whole = npy(&[300], &noise(300, 1), plain("<f8"));
    let described = |descr: &str, shape: &str| {
        header(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"), 1)
    };
    let mut files = vec![
        (vec![], "empty"),
        (b"x,y\n1,2\n".to_vec(), "not an .npy file"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "truncated"),
        ([&whole[..], b"more"].concat(), "longer"),
        (header("{}", 4), "version is 4.0"),
        (header("{'descr': '<f8', 'shape", 1), "header is damaged"),
        (described("'<f8'", "(-1,)"), "header is damaged"),
        (described("'<f8'", "(1000000000000,)"), "truncated"),
        (described("'<f8'", "(4294967296, 4294967296, 4294967296)"), "truncated"),
        (described("'<U3'", "(0,)"), "'<U3' is not supported"),
        (described("'|O'", "(0,)"), "not supported"),
        (described("'<f16'", "(0,)"), "would lose digits"),
        (described("'<M8[ns]'", "(0,)"), "subtract an epoch"),
        (described("'<m8[s]'", "(0,)"), "unit of time"),
        (described("[('x', '<f8')]", "(0,)"), "records"),
    ];
    files.extend([3, 7, 9, 40, whole.len() - 1].map(|len| (whole[..len].to_vec(), "truncated")));
    for name in ["p.npy", "c.npy"] {
        let folder = Folder::with_inputs();
        for (bytes, cause) in &files {
            folder.write(name, bytes);
            refuses(&folder, &format!("{TYPE1} --modes 8x8"), &[name, cause]);
        }
        std::fs::remove_file(folder.path(name)).unwrap();
        refuses(&folder, &format!("{TYPE1} --modes 8x8"), &["cannot read", name]);
    }
}

#[test]
fn arrays_that_do_not_fit_each_other() {
    let folder = Folder::with_inputs();
    let type2 = "type2 --points p.npy --values c.npy -o f.npy";
    refuses(&folder, &format!("{TYPE1} --modes 8x8x8"), &["p.npy", "(300, 2)", "(300, 3)"]);
    refuses(&folder, &format!("{type2} --modes 8x8"), &["c.npy", "(2, 300)", "(8, 8)"]);
    refuses(&folder, &format!("{type2} --modes 300"), &["p.npy", "(M, 1)"]);
    refuses(&folder, &format!("{type2} --weights p.npy"), &["p.npy", "(300,)"]);
    folder.write("c.npy", &npy(&[299], &noise(299, 1), plain("<c8")));
    refuses(&folder, &format!("{TYPE1} --modes 8x8"), &["p.npy", "c.npy", "(299,)"]);
    refuses(&folder, type2, &["p.npy", "c.npy", "d axes"]);
    folder.write("c.npy", &npy(&[], &noise(1, 1), plain("<c8")));
    refuses(&folder, &format!("{TYPE1} --modes 8x8"), &["c.npy", "axis of points"]);
    folder.write("c.npy", &npy(&[4, 0], &[], plain("<c8")));
    refuses(&folder, type2, &["c.npy", "no modes"]);
}

#[test]
fn points_that_are_complex_or_not_finite() {
    let folder = Folder::with_inputs();
    let mut points = noise(600, 1);
    folder.write("p.npy", &npy(&[300, 2], &points, plain("<c8")));
    refuses(&folder, &format!("{TYPE1} --modes 8x8"), &["p.npy", "complex"]);
    folder.write("p.npy", &npy(&[300], &points[..300], plain("<c8")));
    refuses(&folder, &format!("{TYPE1} --modes 8x8"), &["p.npy", "kx + i·ky", "numpy.stack"]);
    points[2 * 17 + 1].re = f64::NAN;
    folder.write("p.npy", &npy(&[300, 2], &points, plain("<f4")));
    refuses(&folder, &format!("{TYPE1} --modes 8x8"), &["p.npy", "point 17", "axis 1"]);
}

#[test]
fn options_that_cannot_be_met() {
    let folder = Folder::with_inputs();
    for (options, word) in [
        ("--modes 8x0", "--modes"),
        ("--modes 2x2x2x2", "--modes"),
        ("--modes 100000000x100000000", "bytes"),
        ("--modes 8x8 --tol 1e-20", "cannot be met"),
        ("--modes 8x8 --tol -1", "--tol"),
        ("--modes 8x8 --tol nan", "--tol"),
        ("--modes 8x8 --sign 2", "+1 or -1"),
        ("--modes 8x8 --device gpu", "cuda:N"),
        ("--modes 8x8 --device cuda:99", "GPU cannot be used"),
        ("--modes 8x8 --device cpu --threads 0", "thread count 0: use 1 or more, or leave --threads out"),
        ("--modes 8x8 --png missing/f.png", "missing/f.png"),
        ("--modes 8x8 --png .", "folder"),
        ("--modes 8x8 --png ./f.npy", "two outputs"),
    ] {
        refuses(&folder, &format!("{TYPE1} {options}"), &[word]);
    }
}

#[test]
fn an_output_that_is_an_input() {
    let folder = Folder::with_inputs();
    let members = [("points.npy", "p.npy"), ("values.npy", "c.npy")];
    folder.write_archive("scan.npz", &members, CompressionMethod::Stored);
    folder.write_pair("ksp", &[1, 300], &noise(300, 1));
    folder.write("w.npy", &npy(&[300], &noise(300, 1), plain("<f8")));
    folder.write("q.npy", &npy(&[2, 8, 8], &noise(128, 1), plain("<c8")));
    folder.write("s.npy", &folder.bytes("p.npy"));
    folder.write("old.json", br#"{"layout": "uniform", "rows": []}"#);
    std::fs::hard_link(folder.path("c.npy"), folder.path("hard.npy")).unwrap();
    let files = "--points p.npy --values c.npy";
    let type1 = "type1 --modes 8x8";
    let bench = "bench --points p.npy --modes 8x8 --baseline old.json";
    let mut cases = vec![
        (format!("{type1} {files} -o ./c.npy"), "c.npy"),
        (format!("{type1} {files} -o hard.npy"), "c.npy"),
        (format!("{type1} {files} -o f.npy --png p.npy"), "p.npy"),
        (format!("{type1} --points scan.npz --values scan.npz -o scan.npz"), "scan.npz"),
        (format!("{type1} --points p.npy --values scan.npz:values -o scan.npz"), "scan.npz"),
        (format!("{type1} --points p.npy --values ksp -o ksp.cfl"), "ksp.cfl"),
        (format!("{type1} --points p.npy --values ksp.cfl -o f.npy --png ksp.hdr"), "ksp.hdr"),
        (format!("type2 {files} --weights w.npy --memory-limit 1e7 -o w.npy"), "w.npy"),
        (format!("type3 {files} --targets s.npy -o s.npy"), "s.npy"),
        (format!("invert {files} --modes 8x8 --maps q.npy -o q.npy"), "q.npy"),
        (format!("compare {files} --modes 8x8 --json c.npy"), "c.npy"),
        (format!("{bench} --json old.json"), "old.json"),
        (format!("{bench} --plot p.npy"), "p.npy"),
    ];
    #[cfg(unix)]
    for (link, target) in [("soft.npy", "c.npy"), ("here", ".")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    if cfg!(unix) {
        cases.push((format!("{type1} {files} -o soft.npy"), "c.npy"));
        cases.push((format!("{type1} --points p.npy --values soft.npy -o here/c.npy"), "soft.npy"));
        folder.refuses(&format!("{type1} {files} -o scan.npz:values"), &["member of an archive"]);
    }
    for (line, input) in cases {
        folder.refuses(&line, &[&format!("it is the input {input}")]);
    }
    folder.refuses(&format!("{type1} --points p.npy --values ksp -o ksp"), &["would hide", "ksp.cfl"]);
}
