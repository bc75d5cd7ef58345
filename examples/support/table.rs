//! Columns of numbers from a CSV file, found by the names in its header.

use csv::{ByteRecord, ReaderBuilder, Trim};

use super::Result;

/// The names that a column may have, in lower case. Messages use the first.
pub type Column = &'static [&'static str];

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

/// The header is the first line that names every column. Empty lines and `# comments` are skipped, and any
/// other line below the header must have a finite number in each of the columns.
pub fn parse<const N: usize>(text: &[u8], columns: [Column; N]) -> Result<Vec<[f64; N]>> {
    for delimiter in DELIMITERS {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut records = builder.from_reader(text).into_byte_records();
        while let Some(header) = records.next().transpose()? {
            let Some(places) = places(&header, columns)? else { continue };
            let mut rows = Vec::new();
            for record in records {
                let record = record?;
                // The space tells a comment from a spreadsheet's `#N/A`.
                if record.iter().any(|cell| !cell.is_empty()) && !record[0].starts_with(b"# ") {
                    let row = numbers(&record, &header, places);
                    rows.push(row.map_err(|fault| format!("line {}: {fault}", line(text, &record)))?);
                }
            }
            return if rows.is_empty() { Err("there are no rows below the header".into()) } else { Ok(rows) };
        }
    }
    let names = columns.map(|names| names[0]).join(", ");
    Err(format!("no line names the columns {names}, between commas, semicolons or tabs, in UTF-8").into())
}

fn places<const N: usize>(header: &ByteRecord, columns: [Column; N]) -> Result<Option<[usize; N]>> {
    let name = |cell| String::from_utf8_lossy(cell).trim_start_matches('#').trim().to_lowercase();
    let names: Vec<_> = header.iter().map(name).collect();
    let matches =
        |column: Column| (0..names.len()).filter(|&i| column.contains(&&*names[i])).collect::<Vec<_>>();
    let found = columns.map(matches);
    if found.iter().any(Vec::is_empty) {
        return Ok(None);
    }
    match found.iter().find(|places| places.len() > 1) {
        Some(rivals) => {
            Err(format!("keep only one of the columns {} and {}", names[rivals[0]], names[rivals[1]]).into())
        }
        None => Ok(Some(found.map(|places| places[0]))),
    }
}

fn numbers<const N: usize>(record: &ByteRecord, header: &ByteRecord, places: [usize; N]) -> Result<[f64; N]> {
    // A decimal comma, for one, would shift the columns.
    let used =
        |record: &ByteRecord| record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count();
    if used(record) > header.len() || record.len() < used(header) {
        return Err(format!("it has {} cells, but the header has {}", record.len(), header.len()).into());
    }
    let mut row = [0.0; N];
    for (number, place) in row.iter_mut().zip(places) {
        let (cell, name) = (String::from_utf8_lossy(&record[place]), String::from_utf8_lossy(&header[place]));
        let finite = cell.parse().ok().filter(|number: &f64| number.is_finite());
        *number =
            finite.ok_or_else(|| format!("{name} is '{cell}', but must be a finite number such as 1.5"))?;
    }
    Ok(row)
}

/// The reader's own count is taken before it skips empty lines, and between a CR and its LF.
fn line(text: &[u8], record: &ByteRecord) -> usize {
    let start = record.position().map_or(0, |position| position.byte() as usize);
    let skipped = text[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
    1 + text[..start + skipped].iter().filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    fn parse(text: &str) -> Result<Vec<[f64; 2]>, String> {
        super::parse(text.as_bytes(), [&["t", "time"], &["mag"]]).map_err(|error| error.to_string())
    }

    #[test]
    fn every_way_to_write_the_table_gives_its_numbers() {
        for text in [
            "t,mag\n1,2.5\n3,4\n",
            "mag,band,Time\n2.5,r,1\n4,n/a,3",
            "\u{feff}t;mag\r\n1;2.5\r\n;\r\n\r\n3;4\r\n",
            "t\tmag\n1\t2.5\n# cloudy\n3\t4\n",
            "\"t\",\"note\",\"mag\"\n\"1\",\"faint, low\",\"2.5\"\n3,,4\n",
            "#A title, of sorts\n#t, mag\n1, 2.5,\n3, 4,\n",
        ] {
            assert_eq!(parse(text), Ok(vec![[1.0, 2.5], [3.0, 4.0]]), "{text}");
        }
    }

    #[test]
    fn no_row_is_dropped_without_a_word() {
        for (text, message) in [
            ("t,mag\n1,2\n3,n/a\n", "line 3: mag is 'n/a'"),
            ("t,mag\r\n1,2\r\n\r\ninf,4\r\n", "line 4: t is 'inf'"),
            ("t,mag\n#N/A,2\n", "line 2: t is '#N/A'"),
            ("t,mag\n1,\n", "line 2: mag is ''"),
            ("t;mag\n1;2,5\n", "line 2: mag is '2,5'"),
            ("t,mag\n1,2,5\n", "line 2: it has 3 cells"),
            ("t,mag\n1\n", "line 2: it has 1 cells"),
            ("t,time,mag\n1,2,3\n", "keep only one of the columns t and time"),
            ("t,mag\n", "there are no rows"),
            ("1,2\n3,4\n", "no line names the columns t, mag"),
        ] {
            assert!(parse(text).unwrap_err().starts_with(message), "{text}: {:?}", parse(text));
        }
    }
}
