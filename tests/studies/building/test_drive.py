"""drive, on tables that the simulator knows nothing of."""

import json
import signal
import time
from dataclasses import dataclass

import numpy as np
import pytest
from hidden_table import FOUND, REFERENCE, SCENE, Table, experiment

from jtc_sim import Experiment, InputError, Result, drive, read_image, replay
from jtc_sim.optics.rigs import live
from jtc_sim.studies.building import frame_folder


@pytest.fixture(autouse=True)
def _quick_panels(monkeypatch):
    monkeypatch.setattr(live, "_LONGEST_SETTLING", 0.01)


def driven(table, out, config=None, **keywords):
    return drive(config or experiment(), out, slm=table, camera=table, **keywords)


def place(result):
    return result.verdict, result.peak.row, result.peak.col


@pytest.mark.parametrize(
    "late", [1, *(pytest.param(late, marks=pytest.mark.slow) for late in (0, 3))]
)
def test_the_target_is_found_and_replay_repeats_the_run(tmp_path, late):
    result = driven(Table(late=late), tmp_path)
    assert (place(result), result.agreement.same_peak, result.warnings) == (FOUND, True, [])
    assert result.report["drive"]["dropped_frames"] == max(late, 1)
    assert result.report["optics"]["saturated_fraction"] == pytest.approx(0.01, rel=0.3)
    assert place(Result.load(tmp_path)) == FOUND
    for config in (tmp_path / "config.yaml", experiment()):
        np.testing.assert_array_equal(
            replay(config, tmp_path / "camera").result.optical, result.optical
        )


@pytest.mark.slow
def test_an_absent_target_is_not_found(tmp_path):
    absent = experiment().with_values({"reference": REFERENCE[::-1].T.copy()})
    assert driven(Table(), tmp_path, absent).verdict == "none"


@pytest.mark.slow
@pytest.mark.parametrize("brightness", [300, 3e6])
def test_a_bracket_gives_the_true_count_whatever_the_laser_is(tmp_path, brightness):
    counting = experiment(sensor=(300, 300), exposure="bracket").with_values(
        {"bench.spectrum": "subtract"}
    )
    table = Table(
        sensor=(300, 300), axis=(151, 148), defocus=0, waist=1, brightness=brightness, late=1
    )
    result = driven(table, tmp_path, counting, compare=False)
    assert result.peak.value == pytest.approx(REFERENCE.size, rel=0.03)
    assert result.agreement.similarity > 0.99


@pytest.mark.slow
def test_a_camera_that_ignores_its_exposure_is_told(tmp_path):
    class Automatic(Table):
        def set_exposure(self, seconds):
            pass

        def get_image(self):
            return super().get_image()[..., None]

    warnings = driven(Automatic(seconds=0.1), tmp_path, compare=False).warnings
    assert "hardly change with the exposure" in warnings[0]


def test_frames_scaled_to_one_are_refused(tmp_path):
    class Scaled(Table):
        def get_image(self):
            return super().get_image() / 4095

    with pytest.raises(InputError, match="raw digital numbers"):
        driven(Scaled(), tmp_path)


@pytest.mark.slow
def test_a_panel_that_settles_slowly_is_waited_for(tmp_path, monkeypatch):
    class Slow(Table):
        waiting = None

        def set_phase(self, frame):
            self.waiting = frame.copy(), time.monotonic() + 0.06

        def get_image(self):
            if self.waiting and time.monotonic() > self.waiting[1]:
                self.shown = self.waiting[0]
            return super().get_image()

    monkeypatch.setattr(live, "_LONGEST_SETTLING", 0.1)
    result = driven(Slow(), tmp_path)
    assert (place(result), result.report["replay"]["misfits"]) == (FOUND, [])


@pytest.mark.slow
def test_a_driver_that_reuses_its_buffer_shifts_its_bits_and_rounds_its_times(tmp_path):
    class Driver(Table):
        buffer = np.zeros((240, 280), np.uint16)

        def set_exposure(self, seconds):
            self.seconds = max(round(seconds, 2), 0.01)
            return self.seconds

        def get_image(self):
            return np.left_shift(super().get_image(), 4, out=self.buffer)

    result = driven(Driver(), tmp_path)
    assert (place(result), result.report["replay"]["bit_shift"]) == (FOUND, 4)
    assert result.report["optics"]["exposure"] == round(result.report["optics"]["exposure"], 2)


@pytest.mark.slow
@pytest.mark.parametrize(("given", "is_kept"), [(0.04, True), (1e-5, False)])
def test_a_given_exposure_is_kept_only_if_it_suits_the_light(tmp_path, given, is_kept):
    result = driven(Table(), tmp_path, experiment(exposure=given), compare=False)
    assert (place(result), result.report["optics"]["exposure"] == given) == (FOUND, is_kept)
    assert ("does not suit" in result.summary()) != is_kept


@pytest.mark.slow
def test_too_much_light_asks_for_a_filter(tmp_path):
    result = driven(Table(), tmp_path, experiment(shortest_exposure="0.5 s"), compare=False)
    assert "Add a neutral-density filter" in result.summary()


@pytest.mark.parametrize("error", [OSError("USB"), KeyboardInterrupt()])
def test_a_device_error_loses_no_frame(tmp_path, error):
    class Failing(Table):
        def get_image(self):
            if (tmp_path / "camera/0001.png").exists():
                raise error
            self.last = super().get_image()
            return self.last

    with pytest.raises(type(error)) as raised:
        driven(table := Failing(), tmp_path)
    assert f"8 frame(s) recorded so far are in {tmp_path}" in raised.value.__notes__[0]
    np.testing.assert_array_equal(read_image(tmp_path / "camera/0001.png"), table.last)
    with pytest.raises(InputError, match="Missing: 0002, 0003"):
        replay(tmp_path / "config.yaml", tmp_path / "camera")
    with pytest.raises(InputError, match="never replaced"):
        driven(Table(), tmp_path)


def test_ctrl_c_while_a_frame_is_written_leaves_it_whole(tmp_path, monkeypatch):
    write = frame_folder.write_image

    def interrupted(path, values):
        if path.parent == tmp_path / "camera":
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.05)
        write(path, values)

    monkeypatch.setattr(frame_folder, "write_image", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        driven(Table(), tmp_path)
    signal.signal(signal.SIGINT, handler)
    assert read_image(tmp_path / "camera/0000.png").max() == 4095


@pytest.mark.slow
def test_a_frame_that_the_camera_drops_is_named(tmp_path):
    class Dropping(Table):
        def get_image(self):
            names = [path.name for path in tmp_path.glob("camera/*.png")]
            return super().get_image() * (len(names) != 2)

    assert driven(Dropping(), tmp_path).report["replay"]["misfits"] == ["0002 is blank"]


class Frozen(Table):
    def set_phase(self, frame):
        self.shown = frame if self.shown is None else self.shown


class Colour(Table):
    def get_image(self):
        return np.dstack([super().get_image()] * 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        (Table(brightness=0), {}, "next to no light"),
        (Frozen(), {}, "does not show the fringes"),
        (Colour(), {}, "one monochrome frame"),
        (Table(sensor=(100, 90)), {}, "100 × 90 pixels"),
        (Table(), {"bench.camera.bits": 10}, "has 10 bits"),
        (Table(), {"bench.camera": {"pitch": "6 um"}}, "bench.camera: .* its bits"),
        (Table(), {"bench.slm.shape": None}, "bench.slm: .* shape and pitch"),
        (Table(), {"bench.accumulate": "on-chip"}, "hardware trigger"),
        (Table(), {"method": "normalised"}, "no optical pass"),
    ],
)
def test_what_cannot_work_is_explained(tmp_path, table, changes, message):
    with pytest.raises(InputError, match=message):
        driven(table, tmp_path, experiment().with_values(changes))
    assert not (tmp_path / "result.json").exists()


@dataclass
class Output(Table):
    """A second pass, whose camera stands off the axis."""

    sensor: tuple = (150, 160)
    axis: tuple = (-20, -100)
    focal_length: float = 0.064
    defocus: float = 0
    waist: float = 1
    degrees: float = -2
    brightness: float = 1.0


OPTICAL = {
    "bench.second_slm": {
        "shape": [240, 280],
        "pitch": "8 um",
        "modulation": "amplitude",
        "bits": 8,
    },
    "bench.second_lens.focal_length": "62 mm",
    "bench.output_camera": {"pitch": "6 um", "bits": 12, "full_well": 20_000, "black_level": 12},
}


@pytest.mark.slow
@pytest.mark.parametrize("orient", [np.flipud, np.transpose])
def test_an_optical_second_pass_is_aligned_too(tmp_path, orient):
    config, second = experiment().with_values(OPTICAL), Output(orient=orient, late=1)
    result = driven(Table(), tmp_path, config, second_slm=second, output_camera=second)
    assert (place(result), result.report["replay"]["second_pass"]) == (FOUND, "measured")
    found = result.report["replay"]["output_calibration"]
    assert found["focal_length"] == pytest.approx(0.064, rel=0.003)
    assert np.degrees(found["rotation"]) == pytest.approx(-2, abs=0.2)
    computed = replay(tmp_path / "config.yaml", tmp_path / "camera", compare=False).result
    assert result.peak.value == pytest.approx(computed.peak.value, rel=0.1)
    again = replay(
        tmp_path / "config.yaml", tmp_path / "camera", output_frames=tmp_path / "output_camera"
    )
    np.testing.assert_allclose(again.result.optical, result.optical, rtol=1e-6)
    (entry,) = json.loads((tmp_path / "manifest.json").read_text())["second_slm"]
    np.testing.assert_array_equal(read_image(tmp_path / entry["file"]), second.shown)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:cupy")
def test_slmsuites_simulated_devices(tmp_path):
    slms = pytest.importorskip("slmsuite.hardware.slms.simulated")
    cameras = pytest.importorskip("slmsuite.hardware.cameras.simulated")
    slm = slms.SimulatedSLM((256, 192), pitch_um=8, wav_um=0.633, bitdepth=8)
    camera = cameras.SimulatedCamera(
        slm, (420, 360), pitch_um=6, bitdepth=12, gain=1e12, fliplr=True
    )
    camera.set_affine(f_eff=30.6, units="mm", theta=np.radians(1), offset=(200, 190))
    bench = {
        "slm": {
            "shape": [192, 256],
            "pitch": "8 um",
            "modulation": "phase",
            "bits": 8,
            "phase_range": 1,
        },
        "lens": {"focal_length": "30 mm"},
        "camera": {"pitch": "6 um", "bits": 12},
    }
    config = Experiment(scene=SCENE, reference=REFERENCE, bench=bench)
    result = drive(config, tmp_path, slm=slm, camera=camera)
    assert (place(result), result.report["replay"]["misfits"]) == (FOUND, [])
    found = result.report["replay"]["calibration"]
    assert (found["scale"], found["flip"]) == (pytest.approx(1.02, abs=0.003), "horizontal")


@pytest.mark.slow
def test_tiles_are_driven_in_turn_and_stitched(tmp_path):
    tile = [len(SCENE), SCENE.shape[1] * 3 // 4]
    result = driven(Table(), tmp_path, experiment().with_values({"bench.layout.tile": tile}))
    assert (place(result), result.report["optics"]["tiles"] > 1) == (FOUND, True)
    np.testing.assert_array_equal(
        replay(tmp_path / "config.yaml", tmp_path / "camera").result.optical, result.optical
    )
