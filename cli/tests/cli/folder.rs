//! A temporary folder with `.npy` files that are spelled out here byte by byte.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use rustnufft::{Complex32, Complex64};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub struct Folder(TempDir);

/// How an array is stored.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub dtype: &'static str,
    pub fortran: bool,
    pub version: u8,
}

pub const fn plain(dtype: &'static str) -> Storage {
    Storage { dtype, fortran: false, version: 1 }
}

pub fn header(dictionary: &str, version: u8) -> Vec<u8> {
    let length = (dictionary.len() as u32 + 1).to_le_bytes();
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &length[..if version == 1 { 2 } else { 4 }],
        dictionary.as_bytes(),
        b"\n",
    ]
    .concat()
}

/// `data` is row-major. A real type keeps the real parts.
pub fn npy(shape: &[usize], data: &[Complex64], Storage { dtype, fortran, version }: Storage) -> Vec<u8> {
    let axes: String = shape.iter().map(|axis| format!("{axis}, ")).collect();
    let order = if fortran { "True" } else { "False" };
    let mut bytes =
        header(&format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({axes}), }}"), version);
    let mut indices: Vec<_> = (0..data.len()).collect();
    if fortran {
        let last_axis_first = |&index: &usize| -> Vec<_> {
            (0..shape.len())
                .rev()
                .map(|axis| index / shape[axis + 1..].iter().product::<usize>() % shape[axis])
                .collect()
        };
        indices.sort_by_key(last_axis_first);
    }
    for z in indices.into_iter().map(|index| data[index]) {
        for &part in &[z.re, z.im][..if dtype.contains('c') { 2 } else { 1 }] {
            let mut number = match &dtype[1..] {
                "f4" | "c8" => (part as f32).to_le_bytes().to_vec(),
                "f8" | "c16" => part.to_le_bytes().to_vec(),
                "f2" => npyz::half::f16::from_f64(part).to_le_bytes().to_vec(),
                integer => (part as i64).to_le_bytes()[..integer[1..].parse().unwrap()].to_vec(),
            };
            if dtype.starts_with('>') {
                number.reverse();
            }
            bytes.extend(number);
        }
    }
    bytes
}

/// Numbers within ±3 that `f32` holds exactly.
pub fn noise(len: usize, seed: u64) -> Vec<Complex64> {
    let mut random = fastrand::Rng::with_seed(seed).fork();
    let mut draw = || f64::from(6.0 * random.f32() - 3.0);
    (0..len).map(|_| Complex64::new(draw(), draw())).collect()
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With 300 points in 2D as `p.npy`, and two vectors of values as `c.npy`.
    pub fn with_inputs() -> Self {
        let folder = Self::new();
        folder.write("p.npy", &npy(&[300, 2], &noise(600, 1), plain("<f8")));
        folder.write("c.npy", &npy(&[2, 300], &noise(600, 2), plain("<c16")));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Each member is given by its name and the file that has its bytes.
    pub fn write_archive(&self, name: &str, members: &[(&str, &str)], method: CompressionMethod) {
        let mut archive = ZipWriter::new(fs::File::create(self.path(name)).unwrap());
        for (member, file) in members {
            archive.start_file(*member, SimpleFileOptions::default().compression_method(method)).unwrap();
            archive.write_all(&self.bytes(file)).unwrap();
        }
        archive.finish().unwrap();
    }

    /// Writes BART's pair of files. `data` is column-major.
    pub fn write_pair(&self, stem: &str, sizes: &[usize], data: &[Complex64]) {
        let sizes: String = sizes.iter().map(|size| format!("{size} ")).collect();
        self.write(&format!("{stem}.hdr"), format!("# Dimensions\n{sizes}\n# Command\nx\n").as_bytes());
        let parts = data.iter().flat_map(|z| [z.re as f32, z.im as f32]);
        self.write(&format!("{stem}.cfl"), &parts.flat_map(f32::to_le_bytes).collect::<Vec<_>>());
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn file_count(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    /// The shape, the bytes of one element, and the elements.
    pub fn array(&self, name: &str) -> (Vec<usize>, usize, Vec<Complex64>) {
        let bytes = self.bytes(name);
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        let shape = file.shape().iter().map(|&axis| axis as usize).collect();
        let size = file.dtype().num_bytes().unwrap();
        let widen = |z: &Complex32| Complex64::new(z.re.into(), z.im.into());
        let data = if file.dtype().descr().contains("f8") {
            file.into_vec::<f64>().unwrap().iter().map(Complex64::from).collect()
        } else if size == 8 {
            file.into_vec().unwrap().iter().map(widen).collect()
        } else {
            file.into_vec().unwrap()
        };
        (shape, size, data)
    }

    /// The sizes and the column-major elements of BART's pair of files.
    pub fn pair(&self, stem: &str) -> (Vec<usize>, Vec<Complex64>) {
        let header = String::from_utf8(self.bytes(&format!("{stem}.hdr"))).unwrap();
        let mut lines = header.lines();
        assert_eq!(lines.next(), Some("# Dimensions"));
        let sizes: Vec<usize> =
            lines.next().unwrap().split_whitespace().map(|size| size.parse().unwrap()).collect();
        let bytes = self.bytes(&format!("{stem}.cfl"));
        assert_eq!(bytes.len(), 8 * sizes.iter().product::<usize>());
        let part = |bytes: &[u8]| f32::from_le_bytes(bytes.try_into().unwrap()).into();
        (sizes, bytes.chunks(8).map(|z| Complex64::new(part(&z[..4]), part(&z[4..]))).collect())
    }

    /// The width, the height and the samples.
    pub fn picture(&self, name: &str) -> (u32, u32, Vec<u8>) {
        let mut reader = png::Decoder::new(std::io::Cursor::new(self.bytes(name))).read_info().unwrap();
        let mut samples = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut samples).unwrap();
        (frame.width, frame.height, samples)
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.bytes(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nufft"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    fn run(&self, line: &str) -> (Output, String) {
        let output = self.command(line).output().unwrap();
        let text = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
        (output, text)
    }

    /// All that it printed.
    #[track_caller]
    pub fn succeeds(&self, line: &str) -> String {
        let (output, text) = self.run(line);
        assert!(output.status.success(), "nufft {line}\n{text}");
        text
    }

    /// As [`Self::fails`], and no file has come, gone or changed.
    #[track_caller]
    pub fn refuses(&self, line: &str, words: &[&str]) {
        let files = || -> BTreeMap<_, _> {
            let paths = fs::read_dir(self.0.path()).unwrap().map(|file| file.unwrap().path());
            paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
        };
        let before = files();
        self.fails(line, words);
        assert!(files() == before, "nufft {line} changed the folder");
    }

    /// Asserts an orderly failure whose message has all these words.
    #[track_caller]
    pub fn fails(&self, line: &str, words: &[&str]) {
        let (output, text) = self.run(line);
        let stderr = String::from_utf8_lossy(&output.stderr);
        let complaint = stderr.lines().find(|line| !line.starts_with("wrote ")).unwrap_or_default();
        let is_orderly = matches!(output.status.code(), Some(1 | 2)) && complaint.starts_with("error: ");
        assert!(
            is_orderly && words.iter().all(|word| text.contains(word)),
            "nufft {line}\nwanted {words:?} in\n{text}"
        );
    }
}
