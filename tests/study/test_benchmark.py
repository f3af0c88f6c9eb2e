"""The benchmark runs every call, and reports what each gave. No test depends on a time."""

import csv

import numpy as np
import pytest

import pinvkit
from pinvkit import study
from pinvkit.__main__ import main
from pinvkit.study import designs, jobs, measures


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(jobs, "IDLE_SECONDS", 0)


@pytest.mark.parametrize("x", [designs.people().X, designs.conditioned(5, 9, 10).X, [[0, 0]]])
def test_every_call_runs_and_is_right(x):
    result = study.bench(x, budget=0, progress=False)
    assert [t.method for t in result if t.task == "pinv" and not t.is_peer] == [*pinvkit.METHODS]
    assert [(t.task, t.method, t.refusal) for t in result if t.refusal or t.error > 1e-7] == []
    for task in {timing.task for timing in result}:
        assert max(result.speed(t) for t in result if t.task == task and t.is_peer) == 1


def test_each_measure_sees_a_wrong_result(rng):
    a, y = rng.random((6, 6)), rng.random(6)
    a = a.T @ a + np.eye(6)
    for job in [jobs.pinv(), jobs.lstsq(), jobs.qr(), jobs.svd(), jobs.CHOLESKY]:
        assert job.error(a, y, job.ours(a, y)) < 1e-13
        assert job.error(a, y, job.ours(1.1 * a, y)) > 0.01


def test_the_table_and_the_plot_show_speeds_and_refusals():
    timings = [
        study.Timing("yours 3x2", "pinv", "auto", False, 0.002, 1e-15),
        study.Timing("yours 3x2", "pinv", "cholesky", False, refusal="too <ill>"),
        study.Timing("yours 3x2", "pinv", "numpy.pinv", True, 0.008, 2e-15),
    ]
    result = study.Benchmark(timings, "a machine")
    shown = " ".join(str(result).split())
    assert "pinv auto 2 ms 4.0x 1e-15 pinv cholesky refused - -" in shown and "too <ill>" in shown
    assert "too &lt;ill&gt;" in result._repr_html_()
    assert [bar.get_width() for bar in study.plot_benchmark(result).axes[0].patches] == [4, 0, 1]


def test_the_command_writes_a_table_data_and_a_plot(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(measures, "timed", lambda call, budget, once=measures.timed: once(call, 0))
    np.save(tmp_path / "a.npy", designs.near_copy(60, 1e-10).X)
    assert main(["bench", str(tmp_path / "a.npy"), "--out", str(tmp_path / "new")]) == 0
    assert "pinv cholesky refused" in " ".join(capsys.readouterr().out.split())
    assert (tmp_path / "new" / "bench.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader((tmp_path / "new" / "bench.csv").read_text().splitlines()))
    assert {row["matrix"] for row in rows} == {"yours 60x12"}
    assert all(float(row["error"]) < 1e-14 for row in rows if row["task"] == "qr")
