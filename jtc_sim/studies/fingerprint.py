"""What of a config decides its results, so that a stored study knows its own."""

from typing import Any

from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import map_leaves


def essence(config: Config, hashes: dict[str, str]) -> list[Any]:
    """Plain values, with each file's hash in place of its name."""

    def by_content(value: Any, key: str) -> Any:
        if key == "device":  # its values are all there, expanded
            return None
        return hashes.get(value, value) if isinstance(value, str) and key != "label" else value

    # Defaults are left out, so that a key added later does not disown stored studies.
    dump = config.model_dump(mode="json", exclude={"trial", "compute"}, exclude_defaults=True)
    dump["kinds"] = [
        config.method.name,
        *(step.kind for step in (*config.noise, *config.bench.spectrum)),
    ]
    dump["compute"] = [config.compute.precision, config.compute.backend]
    # In the second pass, a key that is left out can differ from one written at its default.
    implied = sorted(config.bench.second_source.model_fields_set)
    implied += ["focused"] * (config.bench.output_lens.defocus == "auto")
    return [map_leaves(dump, by_content), config.bench.output_lens.focal_length, *implied]
