"""The command line, the terminal, the user's command, and Debian's Prometheus on loopback."""

import json
import os
import pty
import re
import shutil
import socket
import subprocess
import urllib.error

import pytest

from tests.support import built, commtrace, commtrace_path, run, started
from tests.watch.watching import LIMIT, eventually, fetch, running, watching

ODD_NAME = 'a "b" \\ $(touch made) `touch made`\n\033[31m é'

needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")


def rules():
    return built("tools/prometheus/commtrace.rules.yml")


@pytest.fixture(scope="module")
def death(tmp_path_factory):
    """A job whose rank 1 died under a watch, in a folder with an odd name."""
    scratch = tmp_path_factory.mktemp("death")
    flags = ("--json", "--prometheus", "0", "--on-alarm", "cat > told; cat /proc/$$/cmdline > words; exit 3")
    with watching(scratch, scratch / ODD_NAME, *flags) as watch:
        with running(scratch / "cues", scratch / "plain", 30) as job:
            (scratch / ODD_NAME).symlink_to("plain")
            watch.await_steps(10)
            job.cue("die")
            job.process.wait(LIMIT)
        eventually(lambda: 'commtrace_job_state{state="dead"}' in watch.metrics() and watch.events("hang"))
        yield scratch, watch


def test_the_command_gets_the_alarm_on_its_input_alone(death):
    scratch, watch = death
    eventually(lambda: "the --on-alarm command ended with status 3" in watch.stderr.read_text())
    assert [json.loads((scratch / "told").read_text())] == watch.events("hang")
    assert "dead" not in (scratch / "words").read_text().replace(str(scratch), "")
    assert not (scratch / "made").exists()


def test_a_death_from_before_the_watch_is_shown_but_runs_no_command(death, tmp_path):
    with watching(tmp_path, death[0] / ODD_NAME, "--on-alarm", "touch ran") as watch:
        eventually(lambda: "3 ranks on 1 host" in watch.stdout.read_text())
    assert re.search(r"ALARM 1, dead, rank 1: .*rank 1", watch.stdout.read_text())
    assert "\033" not in watch.stdout.read_text()
    assert not (tmp_path / "ran").exists()


def test_a_terminal_gets_a_view_that_is_drawn_anew(death):
    ours, theirs = pty.openpty()
    text = ""
    with started([commtrace_path(), "watch", death[0] / ODD_NAME], stdout=theirs):
        os.close(theirs)
        while text.count("\033[J") < 2:
            text += os.read(ours, 65536).decode(errors="replace")
    os.close(ours)
    view = text.split("\033[J")[1]
    assert view.startswith("\033[H")
    assert "ALARM 1, dead, rank 1" in view
    assert "The median step takes" in view
    assert "\033[31m" not in text


def test_only_loopback_is_served_and_only_metrics(death):
    host, port = death[1].address().split(":")
    assert host == "127.0.0.1"
    with open("/proc/net/tcp") as sockets:
        assert [line.split()[1] for line in sockets if f":{int(port):04X} 00000000:0000 0A" in line] == [
            f"0100007F:{int(port):04X}"
        ]
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"http://{host}:{port}/journal")
    with socket.create_connection((host, int(port))) as idle:
        idle.sendall(b"GET /met")
        assert "commtrace_job_ranks 3" in death[1].metrics()


def test_a_port_that_is_taken_is_refused(death, tmp_path):
    result = commtrace("watch", tmp_path, "--prometheus", death[1].address(), check=False)
    assert result.returncode == 1
    assert "cannot listen on port" in result.stderr


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_rules(death, tmp_path):
    (tmp_path / "page").write_text(death[1].metrics())
    with (tmp_path / "page").open() as page:
        run(["promtool", "check", "metrics"], stdin=page)
    run(["promtool", "check", "rules", rules()])
    run(["promtool", "test", "rules", built("tests/watch/rules_test.yml")])


@needs_prometheus
def test_prometheus_scrapes_the_watch_and_fires_the_shipped_alert(death, tmp_path):
    scratch, watch = death
    settings = {
        "global": {"scrape_interval": "500ms", "scrape_timeout": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(rules())],
        "scrape_configs": [{"job_name": "train", "static_configs": [{"targets": [watch.address()]}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(path):
        try:
            return json.loads(fetch(f"http://{address}/api/v1/{path}"))["data"]
        except OSError:
            return {}

    argv = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with started(argv, cwd=tmp_path, stderr=subprocess.DEVNULL):
        alerts = eventually(
            lambda: [a for a in ask("alerts").get("alerts", []) if a["labels"]["severity"] == "critical"]
        )
        [info] = ask("query?query=commtrace_job_info")["result"]

    assert [(alert["labels"]["alertname"], alert["state"]) for alert in alerts] == [("CommtraceJobDead", "firing")]
    assert alerts[0]["annotations"]["summary"] == "The job has died, beginning with rank 1."
    assert info["metric"]["folder"] == watch.events()[-1]["folder"]
    assert info["metric"]["folder"].startswith(f'{scratch}/a "b" \\ $(touch made)')


def test_the_number_of_series_does_not_grow_with_the_job(tmp_path):
    counts = []
    for ranks in (32, 256):
        run([built("bench/offline/workload"), "random", tmp_path / str(ranks), ranks, 100, 4])
        with watching(tmp_path, tmp_path / str(ranks), "--prometheus", "0") as watch:
            eventually(lambda ranks=ranks, watch=watch: f"commtrace_job_ranks {ranks}" in watch.metrics())
            page = watch.metrics()
        assert page.count("commtrace_caused_wait_seconds{") == 8
        counts.append(len(re.findall(r"^commtrace_(?!alarm\b)", page, re.M)))
    assert max(counts) < 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one output folder"),
        (["a", "b"], "one output folder"),
        (["a", "--on-alarm", "mail", "me"], "in quotes"),
        (["a", "--on-alarm", " "], "one shell command"),
        (["a", "--prometheus", "70000"], "a port up to 65535"),
        (["a", "--prometheus", "localhost"], "HOST:PORT"),
        (["a", "--prometheus", "-1"], "HOST:PORT"),
        (["a", "--prometheus"], "needs a value"),
        (["a", "--patience", "soon"], "a time above 0"),
        ([__file__], "is a file"),
    ],
)
def test_a_wrong_command_line_gets_its_cause(arguments, message):
    result = commtrace("watch", *arguments, check=False, timeout=LIMIT)
    assert result.returncode == 2
    assert message in result.stderr
