"""Writes the workbooks in this folder. Needs openpyxl, xlwt and odfpy."""

from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TABLE: list[list[Any]] = [
    ["Scores"],
    ["Exported", date(2027, 1, 5)],
    [],
    [None, "ts", " Label", "score", "checked"],
    [None, datetime(2027, 1, 2, 10, 30, 15), "ham", 0.25, True],
    [],
    [None, date(2027, 1, 3), "spam ", 1, False],
    [None, None, None, None, None, None, "a note beside the table"],
    [None, "ts", " Label", "score", "checked"],
    [None, datetime(2027, 1, 3, 23, 59, 59), None, 0.125, True],
]
LEGEND: list[list[Any]] = [["label", "meaning"], ["x", "unwanted mail"]]
Sheets = dict[str, list[list[Any]]]


def xlsx(name: str, sheets: Sheets, hidden: str = "") -> None:
    book = import_module("openpyxl").Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(HERE / name)


def xls(name: str, sheets: Sheets) -> None:
    xlwt = import_module("xlwt")
    book = xlwt.Workbook()
    dated = xlwt.easyxf(num_format_str="DD/MM/YYYY hh:mm")
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        for number, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(number, column, value, *([dated] if isinstance(value, date) else []))
    book.save(HERE / name)


def ods(name: str, sheets: Sheets) -> None:
    table = import_module("odf.table")
    book = import_module("odf.opendocument").OpenDocumentSpreadsheet()
    for title, rows in sheets.items():
        sheet = table.Table(name=title)
        for row in rows:
            cells = table.TableRow()
            for value in row:
                cells.addElement(table.TableCell(**ods_attributes(value)))
            # LibreOffice fills a formatted sheet to its edges with repeated empty cells.
            cells.addElement(table.TableCell(numbercolumnsrepeated=16_000))
            sheet.addElement(cells)
        rest = table.TableRow(numberrowsrepeated=1_000_000)
        rest.addElement(table.TableCell(numbercolumnsrepeated=16_000))
        sheet.addElement(rest)
        book.spreadsheet.addElement(sheet)
    book.save(str(HERE / name))


def ods_attributes(value: Any) -> dict[str, Any]:
    match value:
        case bool():
            return {"valuetype": "boolean", "booleanvalue": str(value).lower()}
        case int() | float():
            return {"valuetype": "float", "value": value}
        case date():
            return {"valuetype": "date", "datevalue": value.isoformat()}
        case str():
            return {"valuetype": "string", "stringvalue": value}
    return {}


xlsx("review.xlsx", {"Legend": LEGEND, "Old": TABLE[:5], "Review": TABLE}, hidden="Old")
xls("review.xls", {"Legend": LEGEND, "Review": TABLE})
ods("review.ods", {"Legend": LEGEND, "Review": TABLE})
xlsx("two_tables.xlsx", {"January": TABLE, "February": TABLE})
