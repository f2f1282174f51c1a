"""The speed of `replay` beside pandas with QuaPy, of SLD beside QuaPy's, and of `evaluate` and start-up.

python benches/files.py [replay] [sld] [other]
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import quapy.functional as F
from quapy.method.aggregative import ACC, EMQ, PACC

from pools import BINARY, MINUTE, ROOT, Floats, Report, Rows, load
from usage import heading, row

WINDOW = 20_000
# The pool, and the windows of a small and a large file.
SIZES = [("shuttle_nb", 10, 250), ("diamonds_rf", 10, 100), ("letter_lr", 5, 25)]
READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "parquet": pd.read_parquet,
    "arrow": pd.read_feather,
    "csv": pd.read_csv,
    "jsonl": lambda path: pd.read_json(path, lines=True, convert_dates=False, precise_float=True),
}


def priorwatch(*arguments: str | Path) -> tuple[float, float, str]:
    """The best of three wall times, the peak memory in MB, and the output."""
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", BINARY, *arguments], capture_output=True, text=True, check=True)
        seconds.append(time.perf_counter() - began)
    return min(seconds), int(done.stderr.split()[-1]) / 1_000, done.stdout


def pandas_with_quapy(events: Path, reference: Path) -> list[Floats]:
    """The five textbook methods for each minute. Imports are not timed. Returns each minute's PACC."""
    labelled = pd.read_parquet(reference)
    columns = [name for name in labelled if name.startswith("p_")]
    classes, scores = np.arange(len(columns)), labelled[columns].to_numpy()
    labels = pd.Categorical("p_" + labelled["label"], columns).codes
    hard, soft = ACC.getPteCondEstim(classes, labels, scores.argmax(1)), PACC.getPteCondEstim(classes, labels, scores)
    prior, answers = F.prevalence_from_labels(labels, classes), []
    table = READERS[events.suffix[1:]](events)
    for _, window in table.groupby(table["ts"] // MINUTE):
        scores = window[columns].to_numpy()
        ACC.solve_adjustment(hard, F.prevalence_from_labels(scores.argmax(1), classes), "inversion", "minimize")
        answers.append(ACC.solve_adjustment(soft, F.prevalence_from_probabilities(scores), "inversion", "minimize"))
        EMQ.EM(prior, scores)
    return answers


def stream(pool: Rows, windows: int) -> Rows:
    rng = np.random.default_rng(windows)
    shares = rng.dirichlet(np.ones(len(pool.classes)), windows)
    return pool.minutes([rng.permutation(pool.at(rng, each, WINDOW)) for each in shares])


def save(events: Rows, path: Path) -> None:
    table = pq.read_table(events.save(path.with_suffix(".parquet"), labelled=False))
    match path.suffix:
        case ".parquet":
            pq.write_table(table, path)
        case ".arrow":
            pyarrow.feather.write_feather(table, path)
        case ".csv":
            pyarrow.csv.write_csv(table, path)
        case _:
            table.to_pandas().to_json(path, orient="records", lines=True, double_precision=15)


def replay(folder: Path) -> None:
    """A script pays for its imports on every run, and a notebook once, so both ratios are given."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import pandas, quapy.method.aggregative"], check=True)
    imports = time.perf_counter() - began
    print(f"Python starts and imports pandas and QuaPy in {imports:.2f} s. The target ratio is 10.\n")
    heading("Classes", "Rows", "Format", "`replay`", "Peak memory", "Peer", "Ratio", "Ratio with imports")
    for name, *sizes in SIZES:
        pool, reference = load(name, "pool"), Path(load(name, "reference").save(folder / "reference.parquet"))
        for windows, kind in ((windows, kind) for windows in sizes for kind in READERS):
            save(stream(pool, windows), path := folder / f"events.{kind}")
            seconds, memory, output = priorwatch("replay", path, "--reference", reference, "--window", "1m")
            began = time.perf_counter()
            theirs = pandas_with_quapy(path, reference)
            peer = time.perf_counter() - began
            ours = [list(json.loads(line)["estimates"]["pacc"].values()) for line in output.splitlines()]
            assert np.abs(np.array(ours) - theirs).max() < 5e-3, "the answers differ"
            times = f"{seconds:.2f} s", f"{memory:.0f} MB", f"{peer:.2f} s"
            ratios = f"{peer / seconds:.1f}", f"{(peer + imports) / seconds:.1f}"
            row(str(len(pool.classes)), f"{windows * WINDOW:,}", kind, *times, *ratios)


def sld(folder: Path) -> None:
    report = Report()
    for name, target in (("shuttle_nb", 20), ("fear_rare_lr", 20), ("letter_lr", 2)):
        pool, prior = load(name, "pool"), load(name, "reference").shares()
        windows = np.split(stream(pool, 20).scores, 20)
        (folder / "scores.json").write_text(json.dumps([window.ravel().tolist() for window in windows]))
        command = ["cargo", "bench", "--quiet", "--features=bench", "--bench", "sld", "--", str(folder / "scores.json")]
        lines = subprocess.check_output([*command, ",".join(map(str, prior))], cwd=ROOT).splitlines()
        ours, theirs = np.median([json.loads(line)["seconds"] for line in lines]), []
        for window in windows:
            began = time.perf_counter()
            EMQ.EM(prior, window)
            theirs.append(time.perf_counter() - began)
        case = f"SLD on {name}: {1e3 * ours:.2f} ms beside {1e3 * np.median(theirs):.1f} ms"
        report.row(case, float(np.median(theirs) / ours), least=target)


def other(folder: Path) -> None:
    report = Report()
    for name, _, windows in SIZES:
        pool, reference = load(name, "pool"), load(name, "reference")
        small, classes = reference.save(folder / "reference.parquet"), f"{len(pool.classes)} classes"
        report.row(f"`evaluate`, {classes}: seconds", priorwatch("evaluate", "--reference", small)[0])
        events = stream(pool, windows).save(folder / "events.parquet", labelled=False)
        seconds = priorwatch("replay", events, "--reference", small, "--adjusted", folder / "adjusted.parquet")[0]
        report.row(f"`replay --adjusted`, {windows * WINDOW:,} rows of {classes}: seconds", seconds)
        large = pool.take(np.random.default_rng(0).integers(len(pool.labels), size=10**6)).save(
            folder / "large.parquet"
        )
        seconds, memory, _ = priorwatch("replay", small, "--reference", large)
        report.row(f"Start-up with a million labelled rows of {classes}, in {memory:.0f} MB: seconds", seconds)


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for part in (replay, sld, other):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(folder))
                print()


if __name__ == "__main__":
    main()
