"""The real NVML path against the simulator; tests/nvml-sim/README.md gives the expected values."""

import signal
import time
from datetime import datetime

import pytest
from support import (
    METRICS,
    RESULTS,
    RESULTS_YAML,
    SAMPLES,
    SESSION_YAML,
    agreed_names,
    column,
    journal_text,
    load_yaml,
    perfscribe,
    results,
    rows,
    runs,
    start,
    wait_for,
    warnings_in,
)

UUID = "GPU-51a0000{}-aaaa-4bbb-8ccc-0123456789ab"
SECOND_GPU = {
    "gpu_id": "1",
    "gpu_clock__MHz": "1710",
    "memory_clock__MHz": "2610",
    "graphics_clock__MHz": "1410",
    "gpu_utilization__pct": "92",
    "memory_utilization__pct": "42",
    "encoder_utilization__pct": "22",
    "decoder_utilization__pct": "32",
    "gpu_temperature__C": "52",
    "memory_temperature__C": "62",
    "fan_speed__pct": "72",
    "perf_state": "3",
    "power_draw__W": "260.125",
    "process_num": "2",
}
UTILISATIONS = [key for key in SECOND_GPU if "utilization" in key]
OLD_DRIVER_LACKS = ["fan_speed__pct", "memory_temperature__C"]


def sleep(out, sim, seconds, *options, code=0, **settings):
    env = {
        **sim,
        **{
            key if key.isupper() else f"NVML_SIM_{key.upper()}": str(value)
            for key, value in settings.items()
        },
    }
    return perfscribe("run", "-o", out, *options, "--", "sleep", seconds, env=env, code=code)


def assert_readings(out, lacking):
    readings = [row for row in rows(out / SAMPLES) if row["gpu_id"] == "1" and row.pop("timestamp")]
    assert len(readings) >= 2
    assert all(row == {**SECOND_GPU, **dict.fromkeys(lacking, "")} for row in readings), readings[0]


@pytest.mark.parametrize(
    ("profile", "lacking", "warning"),
    [
        ("h100", ["fan_speed__pct"], None),
        ("geforce", ["memory_temperature__C"], None),
        ("mig", ["fan_speed__pct", *UTILISATIONS], "MIG is on"),
        ("unified", ["fan_speed__pct", "memory_temperature__C", "memory_clock__MHz"], None),
        ("old-driver", OLD_DRIVER_LACKS, "470.256.02 is old"),
    ],
)
def test_every_column_on_every_profile(out, sim, profile, lacking, warning):
    done = sleep(out, sim, 0.3, profile=profile, idle_mw="")
    assert_readings(out, lacking)
    assert [warning in line for line in warnings_in(done)] == [True] * bool(warning)
    usage = results(out)[0]["gpu_usage"][1]
    watts = 260.125 if profile == "old-driver" else 265.375
    assert (usage["energy_method"], usage["too_short"]) == ("integrated_power", True)
    assert usage["energy__J"] == pytest.approx(watts * usage["sampled__sec"], rel=0.001)
    assert usage["mean_power__W"] == usage["peak_power__W"] == watts
    assert usage.get("mean_utilization__pct") == (None if profile == "mig" else 92)
    assert ("peak_memory__MB" in usage) == (profile != "unified")


def test_power_after_idling_does_not_lag_but_in_the_rabbit_column(out, sim):
    sleep(out, sim, 1.5, devices=1)
    (usage,) = results(out)[0]["gpu_usage"]
    assert usage["energy_method"] == "counter"
    assert usage["mean_power__W"] == pytest.approx(250.125, rel=0.07)
    assert usage["mean_power__W"] == pytest.approx(usage["energy__J"] / usage["sampled__sec"], 1e-4)
    assert usage["peak_power__W"] == 255.375
    column_watts = [float(watts) for watts in column(out / SAMPLES, "power_draw__W")]
    assert column_watts[0] < 200 < column_watts[-1] == 250.125


def test_a_driver_without_the_newer_symbols(out, old_sim):
    assert len(warnings_in(sleep(out, old_sim, 0.1, profile="old-driver", idle_mw=""))) == 1
    assert_readings(out, OLD_DRIVER_LACKS)


def test_properties(out, sim):
    sleep(out, sim, 0, "--gpus", 1)
    session = load_yaml(out / SESSION_YAML)
    assert session["gpu_properties"].pop("chip") in ("GH100", None)
    assert session["gpu_properties"] == {
        "serial_number": "0320000000101",
        "pci_device_id": 0x233010DE,
        "architecture": "Hopper",
        "device_product_name": "NVIDIA H100 80GB HBM3",
        "multiprocessor_count": 132,
        "compute_capability": "9.0",
        "vbios_version": "96.00.5E.00.01",
        "device_brand_name": "Nvidia",
        "mem_total__MB": 81558,
        "pci_bus_id": "00000000:2A:00.0",
        "pci_sub_system_id": 0x16C110DE,
        "power_limit__W": 551.5,
        "uuid": UUID.format(1),
        "interface": "PCIe Gen5 x16",
        "index": 1,
    }
    assert (session["nvidia_driver_version"], session["nvidia_device_count"]) == ("580.95.05", 2)
    assert [gpu["uuid"] for gpu in runs(out)[0]["gpus"]] == [UUID.format(0), UUID.format(1)]
    row = rows(out / METRICS)[0]
    assert [row[key] for key in ["sm_clk", "mem_clk", "gpu_idx", "device_subtype"]] == [
        "1710",
        "2610",
        "1",
        "H100_80GB_HBM3",
    ]
    assert len(rows(out / SAMPLES)) == 2, "one sample at each edge"


def test_an_architecture_from_the_future(out, sim):
    sleep(out, sim, 0, arch=17)
    assert load_yaml(out / SESSION_YAML)["gpu_properties"]["architecture"] == "17"


def test_samples_keep_to_a_grid_in_local_time(out, sim):
    sleep(out, sim, 1.5, "--gpus", 0, "--interval", 20, TZ="AAA-5")
    first, *ticks, _ = map(datetime.fromisoformat, column(out / SAMPLES, "timestamp"))
    began = datetime.fromisoformat(column(out / RESULTS, "start_timestamp")[0])
    assert (first - began).total_seconds() == pytest.approx(5 * 3600, abs=5)
    # A busy machine only ever delays a tick, so those that were on time share one phase. A sampler
    # that sleeps 20 ms after each round drifts through all phases, with a fifth or so in any 2 ms.
    phases = [(tick - first).total_seconds() * 1000 % 20 for tick in ticks]
    assert max(sum((late - phase) % 20 < 2 for late in phases) for phase in phases) > len(ticks) / 2
    assert len(ticks) > 40


def test_yaml_lists_samples_under_each_uuid(out, sim):
    sleep(out, sim, 0.2, "--name", "t", devices=8)
    by_gpu = load_yaml(out / RESULTS_YAML)["t"]["monitor_data"]["gpu"]
    assert {uuid: {sample["gpu_id"] for sample in samples} for uuid, samples in by_gpu.items()} == {
        UUID.format(index): {index} for index in range(8)
    }
    assert agreed_names(out) == ["t"]


@pytest.mark.parametrize(
    ("visible", "sampled", "warns"),
    [
        ("2", "2", False),
        ("3, 0", "0,3", False),
        ("", "", False),
        ("-1", "", False),
        ("1,-1,2", "1", False),
        ("1,7,2", "1", True),
        ("1,1", "", True),
        (UUID.format(3), "3", False),
        ("GPU-51a00002,GPU-51a00001", "1,2", False),
        ("GPU-51a", "", True),
        ("NoDevFiles", "", True),
    ],
)
def test_cuda_visible_devices(out, sim, visible, sampled, warns):
    done = sleep(out, sim, 0, devices=4, CUDA_VISIBLE_DEVICES=visible)
    assert column(out / RESULTS, "gpu_idx") == [sampled]
    assert ",".join(sorted(set(column(out / SAMPLES, "gpu_id")))) == sampled
    assert len(warnings_in(done)) == warns


@pytest.mark.parametrize(
    ("visible", "options", "card", "instance"),
    [
        ("MIG-51a00201", [], 1, 2),
        ("MIG-51a00201", ["--gpus", 1], 1, 2),
        (f"MIG-{UUID.format(1)}/2/0", [], 1, 2),
        (None, ["--gpus", "MIG-51a00200"], 0, 2),
        (None, [], 0, 1),
        ("1", [], 1, 1),
        (UUID.format(1), [], 1, 1),
    ],
)
def test_a_mig_slice_has_its_own_name_and_memory(out, sim, visible, options, card, instance):
    variables = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    sleep(out, sim, 0, *options, profile="mig", **variables)
    profile, memory = {1: ("1g.10gb", 9984), 2: ("2g.20gb", 20096)}[instance]
    (result,) = results(out)
    assert result["device_subtype"] == f"H100_80GB_HBM3_MIG_{profile}"
    usage = result["gpu_usage"][0]
    assert (usage["gpu_id"], usage["peak_memory__MB"]) == (card, 4000 + 100 * instance + card)
    gpu = load_yaml(out / SESSION_YAML)["gpu_properties"]
    assert (gpu["multiprocessor_count"], gpu["mem_total__MB"]) == (16 * instance, memory + card)


def test_a_mig_slice_that_is_not_found_is_not_the_whole_card_either(out, sim):
    sleep(out, sim, 0, profile="mig", CUDA_VISIBLE_DEVICES=f"MIG-{UUID.format(0)}/9/0")
    (result,) = results(out)
    assert result["device_subtype"] == "H100_80GB_HBM3_MIG"
    assert "peak_memory__MB" not in result["gpu_usage"][0]
    assert load_yaml(out / SESSION_YAML)["gpu_properties"]["mem_total__MB"] is None


def test_a_gpu_that_is_not_there_is_refused(out, sim):
    assert "0 to 1" in sleep(out, sim, 0, "--gpus", 5, code=2).stderr
    assert not out.exists()


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"init_error": 9}, "not loaded"),
        ({"init_error": 18}, "differ in version"),
        ({"init_error": 26}, "has dropped this call"),
        ({"init_error": 28}, "no GPU was found"),
        ({"devices": 0}, "knows no GPU"),
        ({"lost_after_ms": 0}, "lost"),
        ({"lost_after_ms": 300}, "lost"),
        ({"hang_after_ms": 0}, "hung"),
        ({"hang_after_ms": 300}, "hung"),
        ({"hang_after_ms": 300, "devices": 8}, "hung"),
        ({"hang_after_ms": 300, "hang_for_ms": 400}, "hung"),
        ({"profile": "mig", "no_permission": 1}, "MIG"),
    ],
    ids=str,
)
def test_a_fault_gives_one_warning_and_a_prompt_result(out, sim, settings, warning):
    done = sleep(out, sim, 0.6, **settings)
    ended = time.time()
    (line,) = warnings_in(done)
    assert warning in line
    (result,) = results(out)
    assert result["state"] == "valid"
    began = datetime.fromisoformat(result["start_time"] + "+00:00").timestamp()
    assert ended - began - result["total_time"] < 3
    assert "0" not in column(out / SAMPLES, "power_draw__W")


@pytest.mark.parametrize("fault", ["lost", "hang"])
def test_one_bad_card_does_not_silence_the_others(out, sim, fault):
    sleep(out, sim, 2.5, fault_device=0, **{f"{fault}_after_ms": 200})
    bad, good = results(out)[0]["gpu_usage"]
    assert bad["fault"] in ("lost", "hung")
    assert "fault" not in good
    assert good["sample_count"] > bad["sample_count"] + 5
    assert bad.get("energy_method") != "counter"


def test_a_card_that_is_lost_before_it_gives_its_uuid(out, sim):
    both = ",".join(UUID.format(index) for index in range(2))
    done = sleep(out, sim, 0, lost_after_ms=0, fault_device=0, CUDA_VISIBLE_DEVICES=both)
    assert ["GPU 0: lost" in line for line in warnings_in(done)] == [True]
    assert set(column(out / SAMPLES, "gpu_id")) == {"1"}


def test_throttling_is_reported(out, sim):
    done = sleep(out, sim, 0.5, throttle_after_ms=200, fault_device=1)
    calm, throttled = results(out)[0]["gpu_usage"]
    assert throttled["throttle_reasons"] == ["power_cap", "software_thermal"]
    assert throttled["power_capped__sec"] > 0.2
    assert (calm.get("throttle_reasons"), calm["power_capped__sec"]) == (None, 0)
    assert "throttled: power_cap" in done.stderr


@pytest.mark.parametrize(
    ("settings", "share"), [({}, 0.5), ({"hardware_thermal": 1}, 1), ({"driver": 570}, 0.5)]
)
def test_thermal_time(out, sim, settings, share):
    sleep(out, sim, 0.2, devices=1, throttle_after_ms=0, **settings)
    (gpu,) = results(out)[0]["gpu_usage"]
    assert gpu["thermally_limited__sec"] == pytest.approx(share * gpu["power_capped__sec"], rel=0.1)


def test_reliability_is_not_throttling(out, sim):
    assert "throttled" not in sleep(out, sim, 0, reasons=0x400).stderr
    assert all("throttle_reasons" not in gpu for gpu in results(out)[0]["gpu_usage"])


@pytest.mark.parametrize("capability", [87, 103, 110])
def test_multiprocessors_of_newer_cards(out, sim, capability):
    sleep(out, sim, 0, capability=capability)
    assert load_yaml(out / SESSION_YAML)["gpu_properties"]["multiprocessor_count"] == 16896 / 128


@pytest.mark.parametrize(("visible", "sampled"), [("0", "1"), ("1", "2"), (None, "1,2")])
def test_cuda_does_not_count_a_card_that_it_may_not_open(out, sim, visible, sampled):
    variables = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    assert not warnings_in(sleep(out, sim, 0, devices=3, refused_device=0, **variables))
    assert column(out / RESULTS, "gpu_idx") == [sampled]


def test_ranks_on_different_mig_instances_each_have_usage(out, sim):
    def rank(number):
        job = {"RANK": str(number), "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": out.parent.name}
        own = {"NVML_SIM_PROFILE": "mig", "CUDA_VISIBLE_DEVICES": f"MIG-51a00{number + 1}00"}
        return {**sim, **job, **own, "LOCAL_WORLD_SIZE": "2"}

    first = start("run", "-o", out, "--", "sleep", 60, env=rank(0))
    wait_for(lambda: '"samples"' in journal_text(out))
    perfscribe("run", "-o", out, "--", "true", env=rank(1))
    first.terminate()
    first.wait(10)
    memory = {test["rank"]: test["gpu_usage"][0]["peak_memory__MB"] for test in results(out)}
    assert memory == {0: 4100, 1: 4200}


def test_monitor_ends_on_time_or_on_a_signal(out, sim):
    perfscribe("monitor", "-o", out, "--duration", 0.2, env=sim)
    process = start("monitor", "-o", out, "--name", "second", env=sim)
    wait_for(lambda: '"second"' in journal_text(out))
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 0
    assert agreed_names(out) == ["monitor", "second"]
    assert column(out / RESULTS, "state") == ["valid"] * 2


def test_overlapping_commands_are_marked_as_sharing(out, sim):
    process = start("monitor", "-o", out, "--gpus", 0, env=sim)
    wait_for(lambda: '"samples"' in journal_text(out))
    sleep(out, sim, 0, "--gpus", 0, "--name", "beside")
    sleep(out, sim, 0, "--gpus", 1, "--name", "apart")
    process.terminate()
    process.wait(10)
    shared = {result["perf_case_name"]: result["shared_gpu"] for result in results(out)}
    assert shared == {"monitor": True, "beside": True, "apart": False}


def test_doctor(sim):
    text = " ".join(perfscribe("doctor", env={**sim, "CUDA_VISIBLE_DEVICES": "1"}).stdout.split())
    for expected in [
        "GPU 0 (not sampled)",
        "GPU 1 (sampled)",
        UUID.format(1),
        "fan_speed__pct (not available)",
    ]:
        assert expected in text
    assert "not loaded" in perfscribe("doctor", env={**sim, "NVML_SIM_INIT_ERROR": "9"}).stderr
