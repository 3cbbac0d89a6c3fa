"""`perfscribe iterlog`."""

import gzip
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pytest
from logs import SHAPES, iteration, write
from oracles import script
from support import column, metrics_of, perfscribe, results, rows, warnings_in

TEP = "ctx1_gen1_tep4_batch64_eplb0_mtp0"
LOG = Path(f"b/{TEP}/concurrency_8/gen_only.txt")
SUMMARY = "b/_iterlog.csv"


def steady(count=100, **fields):
    return [iteration(number, **fields) for number in range(count)]


def tables(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.csv")}


def write_sweep(seed):
    chance = random.Random(seed)
    for kind, ranks, mtp in [
        ("dep", 4, "_mtp1"),
        ("tep", 16, ""),
        ("tep", 4, "_mtp3"),
        ("dep", 8, "_mtp0"),
    ]:
        for concurrency in [6, 64, 256]:
            share = concurrency / (ranks if kind == "dep" else 1)
            batch = {"requests": int(share), "tokens": int(share * (int(mtp[-1:] or 0) + 1))}
            odd = [{}] * 8 + [{"context": 5}, {"requests": 999}, {"tokens": 999}, {"ms": 0}]
            lines = [
                iteration(
                    n // 2,
                    rank=n % 2,
                    **{"ms": chance.uniform(1, 40), **batch, **chance.choice(odd)},
                )
                for n in range(chance.choice([0, 50, 75, 200, 700, 5000]))
            ]
            lines += ["other output, iter = 5\n", b"\xff 50%\r"]
            chance.shuffle(lines)
            folder = f"ours/disagg_ctx1_gen1_{kind}{ranks}_batch64_eplb256{mtp}"
            write(f"{folder}/concurrency_{concurrency}/gen_only.txt", lines)
    write(f"ours/{TEP}/concurrency_8/gen_only.txt", steady(ms=0))
    shutil.copytree("ours", "theirs")


@pytest.mark.parametrize(
    ("seed", "prefix"), [(0, "/"), (1, "/disagg_ctx1_gen1_dep"), (2, "/*_[t]ep"), (3, "/ctx")]
)
def test_the_tables_equal_the_scripts(seed, prefix):
    write_sweep(seed)
    script("iterlog.py", "--dir_prefix", "theirs" + prefix)
    perfscribe("iterlog", "--dir_prefix", "ours" + prefix)
    assert tables("ours") == tables("theirs") != {}


def test_the_mean_is_numpys_and_the_findings_are_recorded(out):
    chance = random.Random(4)
    times = [chance.uniform(1, 40) for _ in range(3000)]
    write(LOG, [iteration(number, ms=ms) for number, ms in enumerate(times)])
    perfscribe("iterlog", "b", "--record", out)
    kept = numpy.array(times[50:-10]) / 1000
    assert float(*column(SUMMARY, "elapsed_time_avg")) == kept.mean()
    (result,) = results(out)
    assert result["perf_case_name"] == f"iterlog[{TEP}/concurrency_8]"
    found = [
        metrics_of(result)[name]["value"]
        for name in ["step_time_median", "step_time_p99", "throughput_per_gpu"]
    ]
    assert found == pytest.approx([*numpy.percentile(kept * 1000, [50, 99]), 2 / kept.mean()])
    perfscribe("validate", "--strict", out)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape(shape):
    write(LOG, steady(shape=shape))
    assert warnings_in(perfscribe("iterlog", "b")) == []
    assert Path(SUMMARY).read_text().endswith("tep_4_eplb0_mtp0,8,80.0,160.0,640.0,0.0125,40\n")


def test_the_device_clock_leaves_out_what_it_lacks():
    write(LOG, steady(shape="D", ms=2e-05, tokens="tensor(8)"))
    perfscribe("iterlog", "b", "--clock", "device", "--trim", "0,0")
    (row,) = rows(SUMMARY)
    assert (float(row["elapsed_time_avg"]), row["number_iters"]) == (pytest.approx(1e-8), "99")


def test_workers_are_pooled_and_other_spellings_read_under_a_dotted_path():
    point = Path("v1.2/1024-1024/disagg_ctx1_dwdp4_gen2_dep8_batch64_eplb0_mtp0/concurrency_64")
    write(point / "gen_only_0.txt", steady(ms=10))
    write(point / "gen_only_1.txt.gz", [gzip.compress("".join(steady(180, ms=30)).encode())])
    write("v1.2/ctx1_gen1_dp4_ep4_batch64_eplb0_mtp0/concurrency_32/gen_only.txt", steady())
    write("v1.2/ctx1_gen1_dep16_concurrency128_eplb384_mtp0/gen_only.txt", steady())
    write("v1.2/mine/concurrency_1/gen_only.txt", steady())
    assert "mine/concurrency_1: skipped" in perfscribe("iterlog", "./v1.2").stderr
    found = [
        (row["name"], float(row["elapsed_time_avg"]), row["number_iters"])
        for row in rows("v1.2/_iterlog.csv")
    ]
    assert found == [
        ("dep_16_eplb384_mtp0", 0.0125, "40"),
        ("dep_4_eplb0_mtp0", 0.0125, "40"),
        ("dep_8_eplb0_mtp0", pytest.approx(0.025), "160"),
    ]
    assert len(rows(point / "gen_only_1.csv")) == 120


def test_any_mtp_depth_needs_its_accept_rate():
    write(str(LOG).replace("mtp0", "mtp5"), steady(tokens=48))
    assert "--accept-rate 5=" in perfscribe("iterlog", "b").stderr
    perfscribe("iterlog", "b", "--accept-rate", "1=2,5=3")
    assert column(SUMMARY, "throughput_per_user") == ["240.0"]


def test_padding_is_explained_and_the_offered_option_works(out):
    write(LOG, steady(tokens=16))
    said = perfscribe("iterlog", "b", "--record", out).stderr
    assert "8 requests and 16 generation tokens (40 of 40" in said and "padding" in said
    assert [result["state"] for result in results(out)] == ["invalid"]
    perfscribe("iterlog", "b", "--steady-state", "most-common")
    assert column(SUMMARY, "output_throughput") == ["640.0"]


def test_damage_costs_only_its_own_line():
    lines = steady(5000)
    lines[3000] = lines[3000].replace("0.0125s", "1.2.3s")
    lines[4000] = lines[4000][:90]
    write(LOG, [*lines, iteration(5000, tokens=88)[:-3]])
    write(f"b/{TEP}/concurrency_9/gen_only.txt", [b"PK\x03\x04"])
    said = perfscribe("iterlog", "b").stderr
    assert all(f"gen_only.txt:{line}: skipped" in said for line in [3001, 4001, 5000])
    assert "concurrency_9/gen_only.txt: it is" in said
    assert column(SUMMARY, "number_iters") == ["4938"]


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-16", "\r\n"), ("utf-8-sig", "\r"), ("utf-8", "\x1b[0m\n")]
)
def test_a_resaved_log(encoding, end):
    write(LOG, ["".join(steady(3000)).replace("\n", end).encode(encoding)])
    perfscribe("iterlog", "b")
    assert column(SUMMARY, "number_iters") == ["2940"]


def test_no_usable_input_says_what_was_there():
    write("b/notes.txt", ["x"])
    said = perfscribe("iterlog", "b", code=2).stderr
    assert "gen_only.txt" in said and "b/notes.txt" in said


def test_the_plot_has_a_line_for_each_configuration():
    for name in [TEP, TEP.replace("ctx1", "<b>&ctx2")]:
        for users in [8, 16]:
            write(
                f"b/{name}/concurrency_{users}/gen_only.txt",
                steady(requests=users, tokens=users, ms=users),
            )
    perfscribe("iterlog", "b", "--plot")
    chart = ElementTree.parse("iterlog.svg")
    assert {TEP, TEP.replace("ctx1", "<b>&ctx2")} < {
        text.text for text in chart.findall(".//{*}text")
    }
    assert len(chart.findall(".//{*}circle")) == 4
    assert ".svg, .png or .html" in perfscribe("iterlog", "b", "--plot", "x.pdf", code=2).stderr


def test_the_most_common_batch_is_not_that_of_the_trimmed_start():
    write(
        LOG,
        [iteration(n, requests=1 if n < 50 else 8, tokens=1 if n < 50 else 16) for n in range(95)],
    )
    perfscribe("iterlog", "b", "--steady-state", "most-common")
    assert column(SUMMARY, "number_iters") == ["35"]


def all_ranks(count, shape):
    """Four ranks whose first 50 iterations and last 10 are slow."""
    times = [100] * 50 + [10] * (count - 60) + [100] * 10
    return [iteration(n, shape, ms, rank=rank) for n, ms in enumerate(times) for rank in range(4)]


@pytest.mark.parametrize("count", [61, 9000])
@pytest.mark.parametrize("order", ["by iteration", "by rank"])
def test_the_lines_of_all_ranks_are_one_iteration(count, order):
    lines = all_ranks(count, "D")
    write(LOG, lines if order == "by iteration" else [x for n in range(4) for x in lines[n::4]])
    assert warnings_in(perfscribe("iterlog", "b")) == []
    (row,) = rows(SUMMARY)
    assert float(row["throughput_per_user"]) == pytest.approx(100)
    assert int(row["number_iters"]) == 4 * (count - 60)


def test_all_ranks_of_too_few_iterations():
    write(LOG, all_ranks(60, "D"))
    assert "60 of its iterations are without context" in perfscribe("iterlog", "b").stderr


def test_all_ranks_in_the_scripts_format_draw_a_warning_whose_advice_works():
    write(LOG, all_ranks(80, "B"))
    assert "multiply --trim 50,10" in perfscribe("iterlog", "b").stderr
    assert warnings_in(perfscribe("iterlog", "b", "--trim", "200,40")) == []
    assert float(*column(SUMMARY, "throughput_per_user")) == pytest.approx(100)


@pytest.mark.parametrize(("rise", "is_steady"), [(0.05, True), (0.4, False)])
def test_a_step_time_that_drifts_is_not_called_steady(rise, is_steady):
    write(LOG, [iteration(number, ms=10 * (1 + rise * number / 1000)) for number in range(1000)])
    done = perfscribe("iterlog", "b")
    assert ("not steady: +3" not in done.stdout) == (warnings_in(done) == []) == is_steady


@pytest.mark.parametrize("shape", SHAPES)
def test_a_line_with_other_spaces_or_fields_than_the_one_before_it(shape):
    lines = steady(shape=shape)
    lines[60] = lines[60].replace(" ", "\u00a0")
    lines[65] = lines[65].replace(", rank = 0", ", node = 0")
    lines[70] = lines[70].rstrip() + lines.pop(71)
    write(LOG, lines)
    first, second = warnings_in(perfscribe("iterlog", "b"))
    assert "gen_only.txt:61: skipped a line with no-break spaces" in first
    assert "gen_only.txt:66: skipped a line whose rank is missing" in second
    assert {"70", "71"} < set(column(LOG.with_suffix(".csv"), "iter"))


def test_the_frontier_goes_through_the_points_that_none_beats():
    for users, ms in [(4, 10), (8, 40), (16, 20), (32, 30)]:
        path = LOG.parents[1] / f"concurrency_{users}/gen_only.txt"
        write(path, steady(ms=ms, requests=users, tokens=users))
    perfscribe("iterlog", "b", "--plot", "p.svg", "--title", "<Llama>", "--size", "500x200")
    root = ElementTree.parse("p.svg").getroot()
    frontier = root.find(".//{*}path[@class='frontier']").get("d").strip("M").removesuffix("h.01")
    dots = {
        it.find("{*}title").text.split(" at ")[1].split(":")[0]: it.find("{*}circle").attrib
        for it in root.findall("{*}g[{*}circle]")
    }
    assert frontier.split() == [
        dots[users][key] for users in ["4", "16", "32"] for key in ["cx", "cy"]
    ]
    assert root.get("width") == "500" and root.find(".//{*}text").text == "<Llama>"
