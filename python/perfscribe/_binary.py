"""Finds the binary that was installed with this package."""

import os
import shutil
import sysconfig
from pathlib import Path


def find_binary() -> str:
    """PATH is not searched: it may lack this environment, or hold another version."""
    chosen = os.environ.get("PERFSCRIBE_BINARY")
    if chosen and not shutil.which(chosen):
        raise FileNotFoundError(f"PERFSCRIBE_BINARY is {chosen}, which is not a program")
    if chosen:
        return chosen
    site = Path(__file__).absolute().parent.parent
    # `pip install --target`; then a prefix, with lib/pythonX.Y/site-packages below it.
    folders = [root / "bin" for root in [site, *list(site.parents)[2:3]]]
    for folder in [*folders, Path(sysconfig.get_path("scripts"))]:
        if (folder / "perfscribe").is_file():
            return str(folder / "perfscribe")
    raise FileNotFoundError(
        f"the perfscribe binary is not in {folders[-1]}; reinstall, or set PERFSCRIBE_BINARY"
    )
