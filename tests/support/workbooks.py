"""Workbooks for tests."""

import io
import zipfile
from datetime import date


def workbook(far=None, **sheets):
    """The least that a spreadsheet program would open. Style 1 is a date. `far` is the place of one more cell."""
    main, office = "http://schemas.openxmlformats.org/spreadsheetml/2006/main", "http://schemas.openxmlformats.org"
    related = f"{office}/officeDocument/2006/relationships"

    def cell(value):
        if isinstance(value, date):
            return f'<c s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    def links(*pairs):
        listed = (f'<Relationship Id="r{at}" Type="{related}/{a}" Target="{b}"/>' for at, (a, b) in enumerate(pairs))
        return f'<Relationships xmlns="{office}/package/2006/relationships">{"".join(listed)}</Relationships>'

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        names = "".join(f'<sheet name="{name}" sheetId="{at + 1}" r:id="r{at}"/>' for at, name in enumerate(sheets))
        archive.writestr("_rels/.rels", links(("officeDocument", "xl/workbook.xml")))
        archive.writestr("xl/_rels/workbook.xml.rels", links(*(("worksheet", f"worksheets/{n}.xml") for n in sheets)))
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns="{main}" xmlns:r="{related}"><sheets>{names}</sheets></workbook>'
        )
        styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>'
        archive.writestr("xl/styles.xml", f'<styleSheet xmlns="{main}">{styles}</styleSheet>')
        for name, rows in sheets.items():
            data = "".join(f'<row r="{at}">{"".join(map(cell, row))}</row>' for at, row in enumerate(rows, 1))
            data += f'<row><c r="{far}"><v>1</v></c></row>' if far else ""
            sheet = f'<worksheet xmlns="{main}"><sheetData>{data}</sheetData></worksheet>'
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
    return content.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()
