"""Where the repository, the binary under test and the shared data are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
BINARY = Path(os.environ.get("PRIORWATCH_BIN", ROOT / "target" / "release" / "priorwatch")).resolve()
