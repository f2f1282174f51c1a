//! The limits on workbooks, which are held in memory. A few kilobytes may stand for gigabytes.

use std::io::{self, BufReader, Cursor, Read};

use anyhow::ensure;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

/// Bytes of a workbook, of what it unpacks to, and of the text in its cells.
pub const BYTES: u64 = 256 << 20;
/// Cells of a source's workbooks.
pub const CELLS: u64 = 10_000_000;
const CURE: &str = "save the sheet as CSV";

pub type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// What the workbooks of one source have taken so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    cells: u64,
    text_bytes: u64,
}

impl Allowance {
    pub(super) fn take(&mut self, cells: u64, text_bytes: u64) -> anyhow::Result<()> {
        self.cells = self.cells.saturating_add(cells);
        self.text_bytes = self.text_bytes.saturating_add(text_bytes);
        ensure!(self.cells <= CELLS, "the workbook is over the limit of 10 million cells; {CURE}");
        check_size(self.text_bytes)
    }
}

pub fn check_size(bytes: u64) -> anyhow::Result<()> {
    ensure!(bytes <= BYTES, "the workbook unpacks to over the limit of 256 MiB; {CURE}");
    Ok(())
}

/// Fails if an archive unpacks to too much, by the sizes that it states, or holds more than it states.
pub fn check_archive(archive: &mut Archive) -> anyhow::Result<()> {
    let mut stated: u64 = 0;
    for entry in 0..archive.len() {
        stated = stated.saturating_add(archive.by_index_raw(entry)?.size());
    }
    check_size(stated)?;
    for entry in 0..archive.len() {
        let entry = archive.by_index(entry)?;
        let size = entry.size();
        ensure!(io::copy(&mut entry.take(size + 1), &mut io::sink())? <= size, "the workbook is damaged");
    }
    Ok(())
}

/// Fails if an OpenDocument's sheets would be over the allowance. It writes repeated cells and rows once,
/// and calamine lays out each sheet whole, from its first cell to the last that holds anything.
pub fn check_repeats(archive: &mut Archive, mut allowance: Allowance) -> anyhow::Result<()> {
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
    xml.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut extent = SheetExtent::default();
    // Where the text of the open cell began, if that cell holds anything.
    let mut filled_from = None;
    loop {
        buffer.clear();
        let position = xml.buffer_position();
        match xml.read_event_into(&mut buffer)? {
            Event::Start(tag) => match tag.name().as_ref() {
                "table:table" => extent = SheetExtent::default(),
                "table:table-row" => extent.open_row(repeats(&tag, "table:number-rows-repeated")?),
                "table:table-cell" | "table:covered-table-cell" => {
                    extent.open_cell(repeats(&tag, "table:number-columns-repeated")?);
                    let is_content = |name: &str| name.starts_with("office:") || name == "table:formula";
                    let is_filled = tag.attributes().flatten().any(|attribute| is_content(attribute.key.as_ref()));
                    filled_from = is_filled.then_some(position);
                }
                "text:s" => allowance.take(0, extent.copies().saturating_mul(repeats(&tag, "text:c")?))?,
                _ => {}
            },
            Event::End(tag) if tag.name().as_ref().ends_with("table-cell") => {
                if let Some(start) = filled_from.take() {
                    // The first copy is within the archive's own limit.
                    let text_bytes = (position - start).saturating_mul(extent.copies() - 1);
                    allowance.take(extent.fill(), text_bytes)?;
                }
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn repeats(tag: &BytesStart, attribute: &str) -> anyhow::Result<u64> {
    let count: u32 = tag.try_get_attribute(attribute)?.map_or(Ok(1), |found| found.value.parse())?;
    Ok(count.max(1).into())
}

/// How far a sheet reaches, up to the cell that is being read.
#[derive(Default)]
struct SheetExtent {
    rows: u64,
    row_repeats: u64,
    columns: u64,
    column_repeats: u64,
    widest: u64,
    cells: u64,
}

impl SheetExtent {
    fn open_row(&mut self, repeats: u64) {
        self.rows += repeats;
        self.row_repeats = repeats;
        self.columns = 0;
    }

    fn open_cell(&mut self, repeats: u64) {
        self.columns += repeats;
        self.column_repeats = repeats;
    }

    /// How many cells the open one stands for.
    fn copies(&self) -> u64 {
        (self.row_repeats * self.column_repeats).max(1)
    }

    /// Stretches the sheet to the open cell, and gives the number of cells that this adds.
    fn fill(&mut self) -> u64 {
        self.widest = self.widest.max(self.columns);
        let before = std::mem::replace(&mut self.cells, self.rows.saturating_mul(self.widest));
        self.cells - before
    }
}
