import csv
import io
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import bgdask
from bgdask.results.listing import as_csv
from tests.results.scenes import cross, empty, film, process
from tests.stores import call


def test_an_event_names_its_file_offset_and_time(gate):
    done = call("events", gate, "--format", "json", "--from", "2024-01-31 11:59:55", "--to", "23")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == [
        {
            "camera": "gate",
            "start": "2024-01-31T11:59:58.000+00:00",
            "end": "2024-01-31T12:00:02.000+00:00",
            "duration": 4,
            "source": str(gate.parent / "footage" / "gate_20240131_115950.mp4"),
            "offset": 8,
            "start_frame": 180,
            "end_frame": 220,
            **{"x0": 0, "y0": 20, "x1": 160, "y1": 36, "size": 128},
        }
    ]


def test_the_data_frame_equals_the_csv_as_pandas_reads_it(gate):
    text = call("events", gate, "--format", "csv").stdout
    read = pd.read_csv(io.StringIO(text), parse_dates=["start", "end"])
    assert len(read) == 5
    assert bgdask.events(gate).to_dict("records") == read.to_dict("records")
    assert list(bgdask.events(gate, min_size=1e9).columns) == list(read.columns)


def test_missing_footage_is_mentioned_beside_the_answer(troubled):
    done = call("events", troubled, "--format", "json", "--min-size", "1e9")
    assert json.loads(done.stdout) == []
    assert "no footage from" in done.stderr
    with pytest.warns(UserWarning, match="not all footage"):
        assert len(bgdask.events(troubled).attrs["missing"]) >= 3


def test_a_hostile_name_stays_text_and_no_clock_is_null(tmp_path):
    clip = film(tmp_path / "clip.mp4", cross(empty(20), 5, 15))
    hostile = shutil.move(clip, tmp_path / '=1+1;=2,"x"\n\x1b[31m.mp4')
    store = process(hostile, tmp_path / "store")
    (row,) = csv.DictReader(io.StringIO(call("events", store, "--format", "csv").stdout))
    assert (row["source"], row["start"]) == (str(hostile), "")
    assert not row["camera"].startswith("=")
    table = call("events", store).stdout
    assert "\x1b" not in table
    assert len(table.splitlines()) == 2
    assert bgdask.events(store)["start"].isna().all()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1"])
def test_csv_has_no_formula(text):
    assert as_csv([{"camera": text}]).endswith(f'\n"\'{text}"')


def test_a_search_loads_no_heavy_library(gate):
    script = (
        "import sys; from bgdask.results import listing;"
        f"listing.all_records(listing.Search({str(gate)!r}, region='0,0,50,50'));"
        "print({'numba', 'pandas', 'scipy', 'dask', 'xarray', 'zarr'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
