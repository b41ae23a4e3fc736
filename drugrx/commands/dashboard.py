"""`drugrx dashboard`"""

from drugrx.commands.sync import Entity, Project


def dashboard(project: Project = None, entity: Entity = None) -> None:
    """Create or update the W&B workspace: models × splits, curves and sensitivity."""
    from drugrx.runs.wandb.dashboard import publish, varied_settings
    from drugrx.runs.wandb.mirror import WandbSettings
    from drugrx.runs.wandb.upload import mirrored

    runs = [one for one in mirrored(project, entity) if not one.disabled]
    default = WandbSettings(project=project or WandbSettings.project, entity=entity)
    for target in dict.fromkeys(one.settings for one in runs) or [default]:
        headers = (one.header for one in runs if one.settings == target)
        print(publish(target, varied_settings(headers)))
