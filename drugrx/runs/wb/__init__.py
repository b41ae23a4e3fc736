"""The parts of W&B mirroring: what goes out, the client, streaming and uploading."""
