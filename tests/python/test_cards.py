"""perfscribe and the simulator against what nvidia-smi and readelf printed for real cards."""

import csv
import re
import subprocess
from pathlib import Path

import pytest
from support import (
    BINARY,
    ROOT,
    SAMPLES,
    SHARED,
    needs_shared,
    perfscribe,
    rows,
    runs,
    warnings_in,
)

pytestmark = needs_shared

PROFILES = {"h100-80gb-hbm3": "h100", "h200": "h200", "l40s": "l40s", "h100-mig": "mig"}
every_card = pytest.mark.parametrize("card", PROFILES)
READINGS = {
    "gpu_clock__MHz": "clocks.current.sm",
    "memory_clock__MHz": "clocks.current.memory",
    "graphics_clock__MHz": "clocks.current.graphics",
    "gpu_utilization__pct": "utilization.gpu",
    "memory_utilization__pct": "utilization.memory",
    "encoder_utilization__pct": "utilization.encoder",
    "decoder_utilization__pct": "utilization.decoder",
    "gpu_temperature__C": "temperature.gpu",
    "memory_temperature__C": "temperature.memory",
    "fan_speed__pct": "fan.speed",
    "perf_state": "pstate",
    "power_draw__W": "power.draw",
}


def section(card: str, title: str) -> str:
    text = Path(f"{SHARED}/data/cards/{card}.txt").read_text()
    return re.split(r"^#{80}\n", text.partition(f"# {title}")[2], flags=re.MULTILINE)[1]


def queried(card: str, state: str) -> dict[str, str]:
    """The answers to --query-gpu, without units."""
    lines = section(card, f"{state} :: query-gpu").strip().splitlines()
    names, values = csv.reader(lines, skipinitialspace=True)
    units = re.compile(r" (MiB|MHz|W|%)$")
    return {name.split(" [")[0]: units.sub("", value) for name, value in zip(names, values)}


def like(card: str, sim: dict[str, str]) -> dict[str, str]:
    driver = queried(card, "idle")["driver_version"].split(".")[0]
    settings = {"PROFILE": PROFILES[card], "DRIVER": driver, "DEVICES": "1"}
    return {**sim, **{f"NVML_SIM_{name}": value for name, value in settings.items()}}


def exported(library: Path) -> set[str]:
    listed = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" T (nvml\w+)", listed))


@pytest.mark.parametrize("card", ["h100-80gb-hbm3", "h100-mig"])
def test_the_simulator_has_only_symbols_of_the_real_library(card: str, sim: dict[str, str]) -> None:
    simulated = exported(Path(sim["LD_LIBRARY_PATH"], "libnvidia-ml.so.1"))
    assert len(simulated) > 50
    assert simulated - set(section(card, "capabilities :: nvml-symbols").split()) == set()


def test_every_symbol_that_is_called_is_simulated_and_so_real(sim: dict[str, str]) -> None:
    """Of all the symbols that the binary looks up, those that the simulator lacks become traps."""
    looked_up = {name.decode() for name in re.findall(rb"(nvml[A-Z]\w+)\0", BINARY.read_bytes())}
    simulated = exported(Path(sim["LD_LIBRARY_PATH"], "libnvidia-ml.so.1"))
    assert {"nvmlInit_v2", "nvmlDeviceGetFieldValues", "nvmlDeviceGetSamples"} < looked_up
    trap = 'int {0}(void) {{ fputs("{0} was called", stderr); abort(); }}\n'
    traps = "".join(map(trap.format, looked_up - simulated))
    Path("traps.c").write_text(f"#include <stdio.h>\n#include <stdlib.h>\n{traps}")
    sources = ["traps.c", str(ROOT / "tests/nvml-sim/nvml_sim.c")]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "libnvidia-ml.so.1", *sources], check=True)
    for profile in [*PROFILES.values(), "geforce", "unified", "old-driver"]:
        env = {"LD_LIBRARY_PATH": str(Path.cwd()), "NVML_SIM_PROFILE": profile}
        perfscribe("run", "-o", profile, "--lock-clocks=1200,2600", "--", "sleep", 0.15, env=env)
        assert len(rows(Path(profile, SAMPLES))) >= 4


@every_card
def test_every_property(card: str, out: Path, sim: dict[str, str]) -> None:
    perfscribe("run", "-o", out, "--", "true", env=like(card, sim))
    (ours,) = runs(out)[0]["gpus"]
    real, report = queried(card, "idle"), section(card, "idle :: query (-q)")
    brand, architecture = re.findall(r"Product (?:Brand|Architecture) +: (\w+)", report)
    assert ours.pop("device_brand_name").upper() == brand
    same = {
        "architecture": architecture,
        "device_product_name": real["name"],
        "pci_device_id": int(real["pci.device_id"], 16),
        "compute_capability": real["compute_cap"],
        "mem_total__MB": int(real["memory.total"]),
        "interface": f"PCIe Gen{real['pcie.link.gen.max']} x{real['pcie.link.width.max']}",
        "index": int(real["index"]),
    }
    assert {key: ours.pop(key) for key in same} == same

    # These differ from board to board, so the simulator has patterns of the same form.
    ours["pci_sub_system_id"] = f"0x{ours['pci_sub_system_id']:08X}"
    ours["power_limit__W"] = f"{ours['power_limit__W']:.2f}"
    for key, name in {
        "serial_number": "serial",
        "uuid": "uuid",
        "vbios_version": "vbios_version",
        "pci_bus_id": "pci.bus_id",
        "pci_sub_system_id": "pci.sub_device_id",
        "power_limit__W": "enforced.power.limit",
    }.items():
        assert re.fullmatch(re.sub("[0-9A-F]", "[0-9A-Fa-f]", real[name]), ours.pop(key)), key
    assert bool(ours.pop("mig_instances", None)) == (real["mig.mode.current"] == "Enabled")
    # nvidia-smi prints none of these for a whole card.
    assert set(ours) <= {"chip", "multiprocessor_count", "multiprocessor_count_source"}


@every_card
def test_the_same_readings_are_absent(card: str, out: Path, sim: dict[str, str]) -> None:
    perfscribe("run", "-o", out, "--", "true", env=like(card, sim))
    real, ours = queried(card, "load"), rows(out / SAMPLES)[0]
    assert set(ours) - set(READINGS) == {"gpu_id", "timestamp", "process_num"}
    absent = {key for key, name in READINGS.items() if "N/A" in real[name]}
    assert {key for key, cell in ours.items() if not cell} == absent


@pytest.mark.parametrize(("instance", "profile"), [(1, "1g.10gb"), (2, "2g.20gb")])
def test_a_mig_slice(instance: int, profile: str, out: Path, sim: dict[str, str]) -> None:
    profiles = re.findall(r"MIG (\S+) +Device", section("h100-mig", "capabilities :: list"))
    report = section("h100-mig", "idle :: query (-q)")
    sizes = re.findall(r"Multiprocessor count +: (\d+).*?Total +: (\d+) MiB", report, re.DOTALL)
    env = {**like("h100-mig", sim), "CUDA_VISIBLE_DEVICES": f"MIG-51a00{instance}00"}
    perfscribe("run", "-o", out, "--", "true", env=env)
    ours = runs(out)[0]["sessions"][0]["gpu_properties"]
    assert ours["device_product_name"] == f"{queried('h100-mig', 'idle')['name']} MIG {profile}"
    size = (str(ours["multiprocessor_count"]), str(ours["mem_total__MB"]))
    assert size == dict(zip(profiles, sizes))[profile]


@every_card
def test_a_card_at_rest_does_not_look_locked(card: str, out: Path, sim: dict[str, str]) -> None:
    real, env = queried(card, "idle"), like(card, sim)
    env["NVML_SIM_PINNED_MHZ"] = real["clocks.current.sm"]
    env["NVML_SIM_REASONS"] = str(int(real["clocks_event_reasons.active"], 16))
    done = perfscribe("run", "-o", out, "--lock-clocks=1200", "--", "true", env=env)
    assert [line for line in warnings_in(done) if "MIG is on" not in line] == []


@pytest.mark.parametrize("card", ["h100-80gb-hbm3", "h200"])
def test_application_clocks_are_deprecated(card: str, out: Path, sim: dict[str, str]) -> None:
    assert "deprecated" in queried(card, "idle")["clocks.applications.memory"]
    done = perfscribe("run", "-o", out, "--lock-clocks=1200,2600", "true", env=like(card, sim))
    (warning,) = warnings_in(done)
    assert "the SM clock is locked, but not the memory clock: the driver has dropped" in warning
