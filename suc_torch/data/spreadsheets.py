"""The cells of Excel and OpenDocument workbooks, as the text that their author typed."""

import zipfile
from pathlib import Path
from typing import Any

from suc_torch.errors import InputError, first_line

SPREADSHEET_SUFFIXES = (".xls", ".xlsb", ".xlsm", ".xlsx", ".ods")
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 20_000_000


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet. A formula gives the value that was saved with it."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = (
                workbook.get_sheet_by_name(each.name, load_merged_cells=False)
                for each in workbook.sheets_metadata
                if (each.typ, each.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            )
            return {sheet.name: _rows_of(sheet, path) for sheet in sheets}
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: cannot be read as a spreadsheet ({first_line(error)})"
        ) from error


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path}: it unpacks to over 1 GiB; save it as 'CSV UTF-8'")


def _rows_of(sheet: Any, path: Path) -> list[list[str]]:
    if sheet.total_height * sheet.total_width > MAX_CELLS:
        raise InputError(
            f"{path}: the sheet {sheet.name!r} spans over {MAX_CELLS:,} cells; "
            "delete any stray ones, or save it as 'CSV UTF-8'"
        )
    return [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]


def _as_text(cell: Any) -> str:
    """A spreadsheet keeps the label 7 as 7.0."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
