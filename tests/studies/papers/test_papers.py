import pandas as pd
import pytest

from jtc_sim.studies.papers.song import table_one


@pytest.mark.slow
def test_table_1_is_reproduced():
    table = table_one(None, 20, real_bench=False, workers=1)
    gaps = (table["discrimination"] - table["paper"]).abs().groupby(table["method"])
    assert gaps.max()["song"] <= 0.03
    assert (gaps.mean() <= 0.08).all()
    assert len(table) == 20


@pytest.mark.slow
def test_reproduce_song(cli, tmp_path):
    assert cli("reproduce", "song", "--out", "song", "--trials", 2).status == 0
    table = pd.read_csv("song/table1.csv")
    assert list(table)[:4] == ["snr", "method", "discrimination", "paper"]
    assert (table["discrimination"][table["method"] == "song-dmd-bench"] > 0.9).sum() == 5
    assert len(list(tmp_path.glob("song/*.png"))) == 4


@pytest.mark.slow
def test_reproduce_palm(cli, tmp_path):
    assert cli("reproduce", "palm", "--out", "palm", "--trials", 2000).status == 0
    table = pd.read_csv("palm/monte_carlo.csv").set_index(["study", "estimator", "x"]).sort_index()
    assert table.loc[("size", "median of medians", 729), "position_sd"] == pytest.approx(
        0.08857, rel=0.05
    )
    for estimator in ("median and MAD", "median of medians"):
        biases = table.loc[("salt", estimator), "position_mean"][[0.1, 0.2, 0.3]]
        assert biases.tolist() == pytest.approx([0.14, 0.32, 0.57], abs=0.015)
    assert len(list(tmp_path.glob("palm/fig*.png"))) == 14
