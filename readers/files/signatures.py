"""What a file is, by its first bytes, where its name does not tell."""

import re

import attrs

from rowmill.readers.files.file import File
from rowmill.readers.files.packing import CODECS
from rowmill.schema.errors import ReadError

UNTELLING = (".txt", ".dat")
_TEXT_START = rb"(?s)(\xef\xbb\xbf)?\s*"
PAGES = (".html", ".htm")
PROLOGUE = rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*"
PAGE = PROLOGUE + rb"<(!doctype\s+html|html|head|body)\b"
_SIGNATURES = {
    ".gz": rb"\x1f\x8b\x08",
    ".bz2": rb"BZh[1-9]1AY&SY",
    ".xz": rb"\xfd7zXZ\0",
    ".zst": rb"\x28\xb5\x2f\xfd",
    ".lz4": rb"\x04\x22\x4d\x18",
    # By the name of the first member, since a plain archive may hold a workbook.
    ".xlsx": rb"(?s)PK\x03\x04.{26}(\[Content_Types\]\.xml|xl/|_rels/|docProps/)",
    ".ods": rb"(?s)PK\x03\x04.{26}mimetypeapplication/vnd\.oasis\.opendocument\.spreadsheet",
    ".xls": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    ".zip": rb"PK\x03\x04",
    ".tar": rb"(?s).{257}ustar[\0 ]",
    ".parquet": rb"PAR1\x15",
    ".arrow": rb"ARROW1\0\0|\xff\xff\xff\xff",
    ".orc": rb"ORC[\0-\x08\x0b\x0e-\x1f\x80-\xff]",
    ".avro": rb"Obj\x01",
    ".sav": rb"\$FL[23]@\(#\)",
    ".dta": rb"<stata_dta>",
    ".xpt": rb"HEADER RECORD\*{7}LIB(RARY|V8  ) HEADER RECORD!{7}",
    ".sas7bdat": rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    # A version, a date, and the name and type of the first field.
    ".dbf": rb"(?s)[\x03\x30-\x32\x83\x8b\xf5].[\x01-\x0c][\x01-\x1f].{8}\0\0.{18}[^\0- ].{9}\0[BCDFILMNTY]",
    ".json": _TEXT_START + rb'((\[\s*)?\{\s*"|\[\s*\[\s*["\d-])',
    ".xml": _TEXT_START + rb"(<\?xml\s|(?><!--.*?-->\s*)*<(?!html)[A-Za-z_][\w:.-]*(\s[^<>]*)?>\s*<[A-Za-z_])",
}


def head_of(file: File) -> bytes:
    return next(file.blocks(size=4096), b"")


def suffix_of(head: bytes) -> str:
    """The extension for content that starts so, or none."""
    return next((suffix for suffix, signature in _SIGNATURES.items() if re.match(signature, head)), "")


def narrowed(head: bytes) -> bytes:
    """Text in UTF-16 as single bytes, so that its markup can be matched."""
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return head.decode("utf-16", "ignore").encode()
    return head.replace(b"\0", b"") if head.startswith(b"<\0") else head


def is_excel_2003(head: bytes) -> bool:
    """No DOCTYPE may come before the root, so such a file has no entities."""
    root = rb"(?><\?.*?\?>\s*|<!--.*?-->\s*)*<(\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet"
    return bool(re.match(_TEXT_START + root, narrowed(head)))


def is_binary(head: bytes) -> bool:
    is_wide_text = head.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")) or re.match(rb"([^\0]\0){4}", head)
    return not is_wide_text and len(re.findall(rb"[\0-\x08\x0e-\x19]", head.rstrip(b"\0"))) > len(head) // 20 + 1


def with_suffix(file: File, suffix: str) -> File:
    """The file under another extension, with its packing."""
    name = file.called or file.name
    return attrs.evolve(file, called=file.stem + suffix + (name[name.rindex(".") :] if file.codec else ""))


def by_content(file: File) -> File:
    """The file, called by the extension that its content should have. Plain text keeps its name."""
    head = head_of(file)
    suffix = ".xls" if is_excel_2003(head) else suffix_of(head)
    if not suffix or (suffix in CODECS and file.codec):
        return file
    if suffix in CODECS:
        return by_content(attrs.evolve(file, called=(file.called or file.name) + suffix))
    return with_suffix(file, suffix)


def refuse_binary(file: File) -> None:
    """Read as delimited text, such a file would give a meaningless table or a puzzling complaint."""
    if is_binary(head_of(file)):
        raise ReadError(
            f"{file.name}: this is a binary file of a format that rowmill does not know. Export it as CSV or Parquet "
            "or, if it is text after all, name it with `format=NAME`."
        )
