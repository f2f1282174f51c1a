"""The daemon's resident memory while a light live stream runs and Prometheus scrapes it."""

import time
from statistics import median

from installation import installed
from system import Kafka
from topics import live, scratch
from traffic import Traffic
from usage import heading, row

TRAFFIC = Traffic(100_000, rate=60_000, segments=20, partitions=8)
# Memory rightly grows until the oldest pane expires. These settings bring that about in ten minutes.
SETTINGS = {"windows": ["1m", "5m/30s"], "segments": ["region"], "revise_for": "5m"}
SCRAPE_EVERY = 15


def soak(kafka: Kafka, minutes: float) -> None:
    with scratch(kafka, TRAFFIC.partitions) as topic, installed(kafka, topic, TRAFFIC, SETTINGS) as installation:
        daemon, meter = installation.start()
        daemon.ready()
        heading("Minute", "Events", "Windows", "CPU seconds", "Resident memory")
        resident, scrapes, began = [], max(3, round(minutes * 60 / SCRAPE_EVERY)), time.monotonic()
        with live(kafka, topic, TRAFFIC, tick=0.25):
            for scrape in range(1, scrapes + 1):
                time.sleep(max(0, began + scrape * SCRAPE_EVERY - time.monotonic()))
                events = daemon.metric("events_total")
                resident.append(meter.resident())
                if scrape * SCRAPE_EVERY % 60 == 0 or scrape == scrapes:
                    counts = (f"{count:,.0f}" for count in (events, daemon.metric("windows_published_total")))
                    row(f"{scrape * SCRAPE_EVERY / 60:g}", *counts, f"{meter.read().cpu:.1f}", f"{resident[-1]:.1f} MB")
        middle, last = median(resident[scrapes // 3 : 2 * scrapes // 3]), median(resident[2 * scrapes // 3 :])
        print(f"\nMedian of the middle third: {middle:.1f} MB. Of the last third: {last:.1f} MB.", end=" ")
        print(f"Peak: {meter.read().peak:.1f} MB. Recoveries: {daemon.metric('recoveries_total'):.0f}.")
