"""A small labelled set with its scheme, and ways to save it."""

import csv
import io

import openpyxl

SCHEME = [
    ("01", None, "Food"),
    ("0111", "01", "Bread"),
    ("0114", "01", "Dairy"),
    ("0117", "01", "Vegetables"),
    ("03", None, "Clothing"),
    ("0310", "03", "Garments"),
    ("0320", "03", "Footwear"),
]
LABELS = [
    ("milk, semi-skimmed", "0114"),
    ("crème fraîche", "0114"),
    ("whole milk", "0114"),
    ("rye bread", "0111"),
    ('12" baguette', "0111"),
    ("jalapeño peppers", "0117"),
    ("wool jumper; large", "0310"),
]
TABLE = [("text", "code"), *LABELS]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def write_csv(path, rows, encoding="utf-8", **dialect):
    path.write_bytes(delimited(rows, **dialect).encode(encoding))
    return path


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def write_xlsx(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
