"""Read a file by its content where its name is wrong, or say what it seems to be."""

import re
from collections.abc import Collection

import attrs

from rowmill.readers.files.file import File
from rowmill.readers.files.packing import ARCHIVES, CODECS
from rowmill.readers.files.signatures import (
    PAGE,
    PAGES,
    UNTELLING,
    by_content,
    head_of,
    is_binary,
    is_excel_2003,
    narrowed,
    suffix_of,
    with_suffix,
)
from rowmill.schema.errors import ReadError

_KINDS = {
    ".xlsx": "an Excel workbook",
    ".xls": "an Excel workbook",
    ".ods": "an OpenDocument workbook",
    ".parquet": "Parquet",
    ".arrow": "Arrow IPC",
    ".orc": "ORC",
    ".avro": "Avro",
    ".sav": "SPSS data",
    ".dta": "Stata data",
    ".xpt": "a SAS transport file",
    ".sas7bdat": "SAS data",
    ".dbf": "a dBASE table",
    ".json": "JSON",
    ".xml": "XML",
    ".html": "HTML",
    ".csv": "delimited text",
    ".tsv": "delimited text",
}
_UNREAD = {
    "a PDF document": rb"%PDF-\d",
    "an RTF document": rb"\{\\rtf1",
    "an image": rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{0,8}\0|II\*\0|MM\0\*",
    "an HDF5 file": rb"\x89HDF\r\n",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "R data": rb"(RDX[23]\n)?X\n\0\0\0[\x02\x03]",
    "a SAS file from PROC CPORT": rb"(\*\*COMPRESSED\*\* ){2}",
    "a 7z or RAR archive": rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07",
    "a web archive (MHTML)": rb"(?is)MIME-Version: 1\.0\s.*multipart/related",
    "a SYLK sheet": rb"ID;P[^\n]*\n[BCFOP];[A-Z]",
}
_MARKUP = (
    rb'(?is)(\xef\xbb\xbf)?\s*+[^<,;\t"]*(?=<).*<(!doctype\s+html|html|head|body|meta|style|script|div|t[rdh])[\s/>]'
)
"""A tag of HTML, where the first tag is not inside a delimited file's cell."""
_WEAK = ("", ".tar", ".json", ".xml")
"""Text of another format can start as these do, so they never overrule a name."""


def _text_suffix(head: bytes) -> str:
    """The extension for text that is no workbook, or none if it is binary or a workbook."""
    text, suffix = narrowed(head), suffix_of(head)
    if not head.strip() or suffix not in _WEAK or is_binary(head) or is_excel_2003(head):
        return ""
    if re.match(_MARKUP, text):
        return ".html"
    return suffix if suffix in _KINDS else ".tsv" if b"\t" in text else ".csv"


def _unread_kind(head: bytes) -> str:
    return next((kind for kind, signature in _UNREAD.items() if re.match(signature, head)), "")


def seeming_kind(head: bytes) -> str:
    """What content that starts so seems to be, in words, or nothing."""
    return _unread_kind(head) or _KINDS.get(_text_suffix(head) or suffix_of(head), "")


def refuse_other_kind(file: File, head: bytes | None = None) -> None:
    """Refuse a kind that no reader takes, and a web page, which may be a login page in place of the data."""
    head = head_of(file) if head is None else head
    if kind := _unread_kind(head):
        raise ReadError(f"{file.name}: this seems to be {kind}, which rowmill does not read. Export its table as CSV.")
    if head.startswith(b"SQLite format 3\0"):
        raise ReadError(f"{file.name}: this seems to be a SQLite database. Name it with `format='sqlite'`.")
    if file.suffix not in (*PAGES, ".xls", ".xml") and re.match(PAGE, head):
        raise ReadError(
            f"{file.name}: this seems to be a web page, such as a login page that was saved in place of the data. "
            "To read its tables, use `format='html'`."
        )


def noted(file: File, found: File) -> File:
    """`found`, with a notice if the file's own extension said something else."""
    if file.suffix in ("", found.suffix, *UNTELLING) or found.suffix not in _KINDS:
        return found
    notice = f"{file.name}: its content is {_KINDS[found.suffix]}, so it is read as that."
    return attrs.evolve(found, notices=(*found.notices, notice))


def renamed(file: File, marks: Collection[str]) -> File:
    """The file under the extension of its content, if that is not one of `marks`, which its name stands for."""
    # Many programs export anything as .xls. To look into every other file of a folder or a server would cost too much.
    if file.suffix not in (".xls", *PAGES) and (file.below or file.is_remote):
        return file
    try:
        head = head_of(file)
    except ReadError:
        return file  # Its reader reports this.
    if ".json" not in marks or _unread_kind(head):
        refuse_other_kind(file, head)
    suffix = suffix_of(head)
    is_no_page = file.suffix in PAGES and not re.search(rb"<[A-Za-z!?]", narrowed(head).replace(b"\0", b""))
    if (file.suffix == ".xls" or is_no_page) and (text_suffix := _text_suffix(head)):
        return noted(file, with_suffix(file, text_suffix))
    if is_excel_2003(head):
        suffix = ".xls"
    # Workbooks and NumPy's files are zip archives themselves.
    is_own_packing = suffix in (*ARCHIVES, ".xlsx") and (".xlsx" in marks or ".npz" in marks)
    if suffix in _WEAK or suffix in marks or is_own_packing:
        return file
    found = by_content(file)
    return found if suffix in CODECS and found.suffix in marks else noted(file, found)
