//! Workbooks of Excel and LibreOffice: xlsx, xls and ods.

mod allowance;
mod cells;
mod sheet;

use std::io::Read;

use anyhow::bail;
use itertools::Itertools;

pub use self::allowance::Allowance;
pub use self::sheet::Sheet;
use crate::model::mistake::listed;

/// Whether a file begins as a zip archive or as the compound file of an older Excel.
pub fn is_workbook(head: &[u8]) -> bool {
    head.starts_with(cells::ZIP_MAGIC) || head.starts_with(&[0xd0, 0xcf, 0x11, 0xe0])
}

/// The one visible sheet that holds the table. `landmarks` are the names by which its header is recognised.
pub fn read(bytes: impl Read, landmarks: &[Vec<u8>], allowance: &mut Allowance) -> anyhow::Result<Sheet> {
    let sheets = cells::read(bytes, allowance)?;
    let mut tables = sheets.into_iter().filter_map(|(name, rows)| Sheet::new(name, rows, landmarks)).collect_vec();
    // A legend or a summary may mention one known name. Two make a table, if any sheet has so many.
    let enough = tables.iter().map(|table| table.known_names).max().unwrap_or(0).min(2);
    tables.retain(|table| table.known_names >= enough);
    if tables.len() > 1 {
        let names = tables.iter().map(|table| &table.name).collect_vec();
        bail!("several sheets could be meant ({}); hide the others, or save that one by itself", listed(&names));
    }
    tables.pop().ok_or_else(|| anyhow::anyhow!("no visible sheet has a header with rows below it"))
}
