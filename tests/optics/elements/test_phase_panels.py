"""Catalogue phase panels, as they are between crossed polarisers and without them."""

import numpy as np
import pytest
from small_bench import bench

from jtc_sim import InputError, SpatialLightModulator, export, read_image
from jtc_sim.optics.elements import driver
from jtc_sim.optics.elements.catalogue import catalogue

RAMP = np.linspace(0, 1, 300)[None, :]
PANELS = [
    name for name, entry in catalogue("slms").items() if entry.values["modulation"] == "phase"
]


@pytest.mark.parametrize("polarised", [True, False])
@pytest.mark.parametrize("name", PANELS)
def test_the_exported_levels_give_the_simulated_field(name, polarised):
    slm = SpatialLightModulator(device=name, shape=RAMP.shape, crossed_polarisers=polarised)
    levels, encoding = driver.encode(slm, RAMP)
    assert (encoding, levels.dtype, levels.min(), levels.max()) == ("phase", np.uint8, 0, 128)
    retarded, leak = np.exp(2j * np.pi * levels / 256), 1000**-0.5
    expected = leak + (1 - leak) * (retarded - 1) / 2j if polarised else retarded
    np.testing.assert_allclose(slm.transmission(RAMP), expected, atol=1e-12)
    wanted = np.abs(retarded - 1) / 2 if polarised else levels / 128
    np.testing.assert_allclose(wanted, RAMP, atol=np.pi / 512)


def test_a_panel_between_polarisers_shows_no_signs():
    with pytest.raises(InputError, match="cannot show a signed"):
        SpatialLightModulator(device="pluto-2").display(-RAMP)
    assert SpatialLightModulator(device="pluto-2", coupled_phase=False).can_show("signed")


def test_a_binary_spectrum_is_shown_as_dark_and_bright_or_as_two_phases(tmp_path):
    for polarised in (True, False):
        experiment = bench(
            spectrum=["subtract", "binarise"], **{"second_slm.crossed_polarisers": polarised}
        )
        export(experiment, tmp_path / str(polarised))
        assert np.unique(read_image(tmp_path / f"{polarised}/second_slm.png")).tolist() == [0, 128]
        assert experiment.run().verdict == "found"


def test_the_coupling_costs_a_grey_spectrum_little():
    real, ideal = (bench(**{"second_slm.coupled_phase": c}).run().peak.value for c in (True, False))
    assert real == pytest.approx(ideal, rel=0.05)


def test_export_says_which_panel_needs_a_look_up_table(tmp_path, cli):
    bench().document.portable().save(tmp_path / "bench.yaml")
    said = cli("export", "bench.yaml", "--out", "a").out
    assert "bench.second_slm needs a look-up table: its maker's linear one" in said
    assert "bench.slm" not in said
    manifest = export(bench(**{"second_slm.device": "lc-2012"}), "b")
    assert "bench.second_slm need a look-up table" in manifest["warnings"][0]
