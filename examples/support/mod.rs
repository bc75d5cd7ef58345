//! Files in and pictures out, so that the examples can keep to the transforms.
#![allow(dead_code, reason = "each example uses a part")]

mod table;

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The data named on the command line. A folder of data sets stands for its `subfolder`, and a folder
/// with a CSV file for that file.
pub fn data_path(subfolder: &str) -> Option<PathBuf> {
    let given = PathBuf::from(std::env::args_os().nth(1)?);
    let path = Some(given.join(subfolder)).filter(|inner| inner.is_dir()).unwrap_or(given);
    let mut files = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
    Some(files.find(|file| file.extension().is_some_and(|extension| extension == "csv")).unwrap_or(path))
}

/// These columns of each row below the header.
pub fn read_csv<const N: usize>(path: &Path, columns: [table::Column; N]) -> Result<Vec<[f64; N]>> {
    let read = || table::parse(&fs::read(path)?, columns);
    Ok(read().map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The elements of a row-major NumPy matrix with this many columns.
pub fn read_npy<E: npyz::Deserialize>(path: &Path, columns: usize) -> Result<Vec<E>> {
    let read = || -> Result<Vec<E>> {
        let file = npyz::NpyFile::new(BufReader::new(File::open(path)?))?;
        if file.shape().last() != Some(&(columns as u64)) {
            return Err(format!("its shape is {:?}, but must end in {columns}", file.shape()).into());
        }
        if file.order() == npyz::Order::C { Ok(file.into_vec()?) } else { Err("not row-major".into()) }
    };
    Ok(read().map_err(|error| format!("{}: {error}", path.display()))?)
}

/// Draws images of one size side by side, each from black at zero to white near its own peak.
pub fn draw(name: &str, width: usize, panels: &[Vec<f32>]) -> Result<()> {
    let white = |panel: &Vec<f32>| {
        let mut sorted = panel.clone();
        sorted.sort_by(f32::total_cmp);
        sorted[sorted.len() - 1 - sorted.len() / 500]
    };
    let (whites, height): (Vec<_>, _) = (panels.iter().map(white).collect(), panels[0].len() / width);
    let mut pixels = Vec::new();
    for row in 0..height {
        for (panel, white) in panels.iter().zip(&whites) {
            pixels.extend(panel[row * width..][..width].iter().map(|value| (255.0 * value / white) as u8));
        }
    }
    let encoder = png::Encoder::new(File::create(name)?, (panels.len() * width) as u32, height as u32);
    encoder.write_header()?.write_image_data(&pixels)?;
    println!("wrote {name}");
    Ok(())
}

/// Draws the upper envelope of a curve from 0 to 1, over `stripes` stripes of equal width.
pub fn draw_curve(name: &str, curve: &[f64], stripes: usize) -> Result<()> {
    const WIDTH: usize = 960;
    const HEIGHT: usize = 320;
    let mut peaks = [0.0f64; WIDTH];
    for (index, &value) in curve.iter().enumerate() {
        let peak = &mut peaks[index * WIDTH / curve.len()];
        *peak = peak.max(value);
    }
    let pixel = |index: usize| match (HEIGHT - index / WIDTH, index % WIDTH) {
        (up, across) if up as f64 <= peaks[across] * HEIGHT as f64 => 0.0,
        (_, across) => [1.0, 0.92][across * stripes / WIDTH % 2],
    };
    draw(name, WIDTH, &[(0..WIDTH * HEIGHT).map(pixel).collect()])
}
