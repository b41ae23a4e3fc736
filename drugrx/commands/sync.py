"""`drugrx sync`"""

from pathlib import Path
from typing import Annotated

import typer

from drugrx.errors import InputError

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
    """Make W&B show what the tables show: upload new runs, and update the ones that it has."""
    from drugrx.runs.wandb.mirror import WandbSettings
    from drugrx.runs.wandb.refresh import refresh
    from drugrx.runs.wandb.upload import export, mirrored, not_sent, upload

    stored = mirrored(project, entity, with_superseded=True)
    refusals = []
    if not to:
        default = WandbSettings(project=project or WandbSettings.project, entity=entity)
        done = refresh(stored, list(dict.fromkeys([*(one.settings for one in stored), default])))
        refusals = done.refusals
        if done.updated:
            print(f"Updated {done.updated} runs in W&B.")

    runs = [one for one in stored if not one.superseded and (every or not one.disabled)]
    pending = not_sent(runs)
    print(f"{len(pending)} runs to upload; {len(runs) - len(pending)} are in W&B already.")
    if to:
        export(pending, [one for one in stored if one.superseded], to)
        print(f"Nothing was uploaded. `wandb sync` takes the folder {to}.")
    else:
        for count in upload(pending):
            print(f"Uploaded {count} of {len(pending)}.", flush=True)
    if refusals:
        raise InputError(
            f"W&B did not update {len(refusals)} runs. `drugrx sync` tries them again.\n"
            + "\n".join(refusals[:3])
        )
