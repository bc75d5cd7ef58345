//! `bench`.

use serde_json::{Value, json};

use crate::folder::Folder;

const SMALL: &str = "bench --modes 20x30 --points 1e3 --type 1 --repeats 1 --device cpu";

fn rows(run: &Value) -> &[Value] {
    run["rows"].as_array().unwrap()
}

#[test]
fn bench_gives_a_table_json_and_plots() {
    const BENCH: &str = "bench --modes 500,20x30 --points 1e3 --tol 1e-3,1e-9 --repeats 1";
    let folder = Folder::new();
    let table = folder.succeeds(&format!("{BENCH} --json out.json --plot"));
    assert_eq!(table.lines().filter(|line| line.starts_with("20x30 ")).count(), 4, "{table}");
    assert_eq!(folder.picture("nufft-bench.png").0, 1000);
    for json in [folder.bytes("out.json"), folder.succeeds(&format!("{BENCH} --json")).into_bytes()] {
        let json: Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(json["rows"].as_array().unwrap().len(), 8);
        for row in json["rows"].as_array().unwrap() {
            let number = |pointer: &str| row.pointer(pointer).unwrap().as_f64().unwrap();
            assert!(0.0 < number("/error") && number("/error") <= number("/tolerance"), "{row}");
            assert!(
                (number("/points_per_second") * number("/seconds/execute") - 1000.0).abs() < 1e-6,
                "{row}"
            );
        }
    }
    folder.succeeds("bench --modes 64 --points 100 --tol 1e-3 --type 1 --plot one.svg");
    assert!(folder.bytes("one.svg").starts_with(b"<svg"));
    folder.fails("bench --points 100 --tol 1e-9 --precision f32", &["cannot be met"]);
}

#[test]
fn every_combination_of_the_lists_is_a_row() {
    let folder = Folder::with_inputs();
    let lists = "--points 200,p.npy --layout radial,clump --type 1,3 --batch 1,2 --precision f32,f64 \
                 --upsampling auto,2.5 --deterministic off,on --threads 1,2";
    let table =
        folder.succeeds(&format!("bench --modes 12x10 --tol 1e-3 --repeats 3 {lists} --json out.json"));
    assert!(table.contains("layout  batch  upsampling  deterministic  threads"), "{table}");
    let run = folder.json("out.json");
    let names = ["layout", "type", "batch", "precision", "upsampling", "deterministic", "threads"];
    let settings = rows(&run).iter().map(|row| names.map(|name| row[name].to_string()));
    assert_eq!(
        (settings.collect::<std::collections::HashSet<_>>().len(), rows(&run).len()),
        (3 << 6, 3 << 6)
    );
    assert!(run["repeats"] == 3 && run["machine"]["logical_cores"].as_u64().unwrap() > 0, "{run}");
    for row in rows(&run) {
        let number = |pointer: &str| row.pointer(pointer).unwrap().as_f64().unwrap();
        let times = ["/spread/execute/least", "/seconds/execute", "/spread/execute/most"].map(number);
        assert!(times.is_sorted() && number("/error") <= 1e-3, "{row}");
        assert_eq!(row["points"], if row["layout"] == "p.npy" { 300 } else { 200 });
        assert!(row["type"] == 3 || row["upsampling"].is_null() || number("/grid/0") >= 30.0, "{row}");
    }
}

#[test]
fn either_side_may_be_real_and_every_type_has_stages() {
    let folder = Folder::new();
    let command = "bench --modes 40x30 --points 3000 --tol 1e-4 --upsampling 2 --repeats 1 --type 1,2,3";
    folder.succeeds(&format!("{command} --real none,values --json out.json"));
    let run = folder.json("out.json");
    let number = |row: &Value, pointer: &str| row.pointer(pointer).unwrap().as_f64().unwrap();
    for (complex, real) in rows(&run)[..3].iter().zip(&rows(&run)[3..]) {
        assert!(real["real"] == "values" && number(real, "/error") <= 1e-4, "{real}");
        assert!(number(real, "/seconds/gridding") > 0.0 && number(real, "/seconds/fourier") > 0.0, "{real}");
        assert!(real["type"] == 3 || number(real, "/bytes") < number(complex, "/bytes"), "{real}");
    }
    folder.fails(&format!("{command} --real modes"), &["1 of 3 rows failed", "type 3 has no modes"]);
}

#[test]
fn a_file_is_paired_with_the_modes_of_its_dimension() {
    let folder = Folder::with_inputs();
    folder.succeeds("bench --points p.npy --tol 1e-2 --type 2 --repeats 1 --json out.json");
    let run = folder.json("out.json");
    assert_eq!(rows(&run).iter().map(|row| &row["modes"]).collect::<Vec<_>>(), [&json!([256, 256])]);
    folder.fails("bench --points p.npy --modes 8x8x8", &["p.npy", "(M, 3)"]);
    folder.fails("bench --points 0", &["positive whole number"]);
}

#[test]
fn the_floor_follows_from_the_peaks() {
    let folder = Folder::new();
    folder.succeeds(&format!("{SMALL} --tol 1e-2,1e-12 --precision f64 --upsampling 2 --json out.json"));
    let run = folder.json("out.json");
    let peak = |name: &str| run["devices"][0]["peaks"][name].as_f64().unwrap();
    for row in rows(&run) {
        let number = |pointer: &str| row.pointer(pointer).unwrap().as_f64().unwrap();
        let bytes = 8.0 * 2000.0 + 16.0 * (1000.0 + 600.0 + 2.0 * number("/grid/0") * number("/grid/1"));
        let arithmetic = 2000.0 * number("/width").powi(2) / peak("f64_multiply_adds_per_second");
        let floor = arithmetic.max(bytes / peak("bytes_per_second"));
        assert!((number("/floor/seconds") / floor - 1.0).abs() < 1e-9, "{row}");
    }
}

#[test]
fn the_peaks_are_those_of_the_threads_that_the_job_allows() {
    let folder = Folder::new();
    for (option, threads) in [("", 3), ("--threads 1", 1)] {
        let mut command = folder.command(&format!("{SMALL} --tol 1e-2 --json out.json {option}"));
        command.env_remove("RAYON_NUM_THREADS").env("OMP_NUM_THREADS", "3,2");
        assert!(command.output().unwrap().status.success());
        assert_eq!(folder.json("out.json")["devices"][0]["peaks"]["threads"], threads);
    }
}

#[test]
fn a_bad_row_loses_no_other() {
    let folder = Folder::new();
    let line = format!("{SMALL} --tol 1e-9,1e-3 --precision f32 --json out.json --plot one.svg");
    folder.fails(&line, &["1 of 2 rows failed", "tol 1e-9: ", "cannot be met", "1e-3  f32"]);
    let run = folder.json("out.json");
    assert!(rows(&run)[0]["failure"].is_string() && rows(&run)[1]["error"].is_number(), "{run}");
    assert!(folder.bytes("one.svg").starts_with(b"<svg"));
}

#[test]
fn no_line_of_the_plot_joins_the_precisions() {
    let folder = Folder::new();
    folder.succeeds(&format!("{SMALL} --tol 1e-2,1e-4,1e-8,1e-10 --plot plot.svg"));
    let svg = String::from_utf8(folder.bytes("plot.svg")).unwrap();
    let curves =
        svg.lines().filter(|line| line.starts_with("<polyline") && line.contains("stroke-width=\"2\""));
    assert_eq!(curves.map(|curve| curve.matches(',').count()).collect::<Vec<_>>(), [2, 2]);
    assert!(svg.contains("f32, type 1") && svg.contains("f64, type 1"));
}

#[test]
fn a_run_is_compared_with_an_earlier_one() {
    let folder = Folder::new();
    let row = json!({
        "type": 1, "modes": [20, 30], "points": 1000, "batch": 1, "precision": "f32", "tolerance": 1e-3,
        "seconds": {"execute": 2.0},
    });
    let unversioned = json!({"device": "cpu", "layout": "uniform", "rows": [row]});
    folder.write("first.json", unversioned.to_string().as_bytes());
    let run = |earlier: &str, later: &str| {
        let table = folder.succeeds(&format!("{SMALL} --tol 1e-2,1e-3 --baseline {earlier} --json {later}"));
        assert!(table.contains("speed-up"), "{table}");
        rows(&folder.json(later)).to_vec()
    };
    let seconds = |row: &Value| row["seconds"]["execute"].as_f64().unwrap();
    let (second, third) = (run("first.json", "second.json"), run("second.json", "third.json"));
    assert!(second[0]["speed_up"].is_null() && second[1]["speed_up"] == 2.0 / seconds(&second[1]));
    assert_eq!(third[0]["speed_up"], seconds(&second[0]) / seconds(&third[0]));

    assert!(
        folder.succeeds(&format!("{SMALL} --tol 1e-4 --baseline first.json")).contains("warning: no row")
    );
    folder.write("first.json", b"{}");
    folder.fails(&format!("{SMALL} --baseline first.json"), &["first.json", "bench --json"]);
}

#[test]
fn a_difference_within_the_spread_is_marked() {
    let folder = Folder::new();
    let row = |tolerance: f64, [least, most]: [f64; 2]| {
        json!({
            "type": 1, "modes": [20, 30], "points": 1000, "batch": 1, "precision": "f32", "tolerance": tolerance,
            "seconds": {"execute": most}, "spread": {"execute": {"least": least, "most": most}},
        })
    };
    // Any real time lies within the first range, below the second, and above the third.
    let earlier =
        [row(1e-1, [0.0, 1e9]), row(1e-2, [1e8, 1e9]), row(1e-3, [0.0, 1e-12]), row(1e-4, [1e9; 2])];
    folder.write(
        "old.json",
        json!({"device": "cpu", "layout": "uniform", "rows": earlier}).to_string().as_bytes(),
    );
    let command = SMALL.replace("--repeats 1", "--repeats 9");
    let table =
        folder.succeeds(&format!("{command} --tol 1e-1,1e-2,1e-3,1e-4 --baseline old.json --json new.json"));
    assert_eq!(table.matches("within the spread").count(), 1, "{table}");
    let verdicts: Vec<_> =
        rows(&folder.json("new.json")).iter().map(|row| row["within_spread"].as_bool()).collect();
    assert_eq!(verdicts, [Some(true), Some(false), Some(false), None]);
}
