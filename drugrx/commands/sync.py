"""`drugrx sync`"""

from pathlib import Path
from typing import Annotated

import typer

Project = Annotated[
    str | None, typer.Option(help="The W&B project, in place of the runs' wandb.project.")
]
Entity = Annotated[
    str | None, typer.Option(help="The W&B user or team, in place of the runs' wandb.entity.")
]


def sync(
    project: Project = None,
    entity: Entity = None,
    every: Annotated[
        bool, typer.Option("--all", help="Include runs launched with wandb.mode=disabled.")
    ] = False,
    to: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, help="Upload nothing, and write W&B's offline files to this folder."
        ),
    ] = None,
) -> None:
    """Upload to W&B the finished runs that it does not have yet. Only aggregates go out."""
    from drugrx.runs.wandb.upload import export, mirrored, upload

    runs = mirrored(project, entity, every=every)
    pending = [one for one in runs if not one.settings.has(one.run.id)]
    print(f"{len(pending)} runs to upload; {len(runs) - len(pending)} are in W&B already.")
    if to:
        export(pending, to)
        print(f"Nothing was uploaded. `wandb sync` takes the folder {to}.")
    elif pending:
        for count in upload(pending):
            print(f"Uploaded {count} of {len(pending)}.", flush=True)
