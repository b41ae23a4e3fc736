"""The report as one HTML file that needs no other."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from drugrx.report.blocks import Figure, Gap, Section, Table
from drugrx.report.formats.sheet import Sheet, run_count
from drugrx.report.selection import Catalogue, Pick


def page(catalogue: Catalogue, sections: Sequence[Section], folder: Path) -> str:
    """`folder` holds the PNG of each figure."""

    def picture(figure: Figure) -> str:
        return base64.b64encode((folder / f"{figure.name}.png").read_bytes()).decode()

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("drugrx.report.formats", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda item: isinstance(item, Table)
    environment.tests["gap"] = lambda item: isinstance(item, Gap)
    return environment.get_template("page.html").render(
        catalogue=catalogue,
        sections=sections,
        sheet_of=Sheet.of,
        pick=Pick,
        picture=picture,
        run_count=run_count,
        experiments={one.experiment_id: one for d in catalogue.cohorts for one in d.experiments},
    )
