import sys

import pytest

from benchmarks import speed

OFF = "TF_ENABLE_ONEDNN_OPTS=0"
ON = "TF_ENABLE_ONEDNN_OPTS=1"


@pytest.fixture
def list_backends(monkeypatch, tmp_path):
    def list_for(version, cpu_flags):
        monkeypatch.setattr(speed, "check_output", lambda *_, **__: f"{version}\n")
        monkeypatch.setattr(speed, "CPU_INFO", tmp_path / "cpuinfo")
        speed.CPU_INFO.write_text(f"flags : {cpu_flags}\n")
        return list(speed.iterate_backends("python"))

    return list_for


def test_iterate_backends_yields_one_for_tensorflow_1(list_backends):
    assert list_backends("1.15.5", "avx2 avx512f") == [("1.15.5", (), ())]


def test_iterate_backends_yields_onednn_off_and_on(list_backends):
    assert [variables for _, variables, _ in list_backends("2.22.0", "avx2")] == [(OFF,), (ON,)]


@pytest.mark.parametrize("flag", ["avx512f", "avx_vnni"])
def test_iterate_backends_limits_both_frameworks_to_avx2(list_backends, flag):
    *_, (_, variables, torch_variables) = list_backends("2.22.0", f"avx2 {flag}")
    assert {ON, "ONEDNN_MAX_CPU_ISA=AVX2"} <= set(variables)
    assert "ONEDNN_MAX_CPU_ISA=AVX2" in torch_variables


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmark needs env(1)")
def test_run_benchmark_returns_median_after_warm_up_for_each_command():
    program = (
        "import os, sys\n"
        "for value, _ in zip([900, 1, 2, 3, 4, 50], sys.stdin):\n"
        "    print([value * int(os.environ['SCALE']), int(sys.argv[1])], flush=True)"
    )
    first, second = ((f"SCALE={scale}", sys.executable, "-c", program) for scale in (1, 10))
    results = speed.run_benchmark([first, second, first], "7")
    assert {key: list(value) for key, value in results.items()} == {first: [3, 7], second: [30, 7]}
