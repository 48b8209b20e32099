"""AssetFileDef ties a file in a model's assets/ to the tensor that is fed its path.

This renames an asset of a TF2 model in place, so that TensorFlow still finds it.

Usage: python rename_asset.py MODEL_FOLDER OLD_NAME NEW_NAME
"""

import sys
from pathlib import Path

import tfmsg
from tfmsg import AssetFileDef


def main(folder: str, old_name: str, new_name: str) -> None:
    def renamed(asset: AssetFileDef) -> AssetFileDef:
        return asset.replace(filename=new_name) if asset.filename == old_name else asset

    model = tfmsg.open_saved_model(folder).saved_model
    changed = model.replace(
        meta_graphs=[
            graph.replace(asset_file_def=[renamed(asset) for asset in graph.asset_file_def])
            for graph in model.meta_graphs
        ]
    )
    old, new = Path(folder, "assets", old_name), Path(folder, "assets", new_name)
    if changed == model or new.exists():
        sys.exit(f"The model lists no asset {old_name}, or already has a {new_name}")
    old.rename(new)
    changed.write(Path(folder, "saved_model.pb"))


if __name__ == "__main__":
    main(*sys.argv[1:])
