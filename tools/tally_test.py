"""The closing line of tools/test never counts as passed what did not run."""

from tools.tally import tally

FINISHED = {"id": {}, "finished": {"exitCode": {"name": "SUCCESS"}}}


def configured(label):
    return {"id": {"targetConfigured": {"label": label}}, "configured": {"testSize": "SMALL"}}


def result(folder, status, name, text):
    (folder / name).write_text(text)
    outputs = [{"name": name, "uri": (folder / name).as_uri()}]
    return {"id": {"testResult": {"label": "//t"}}, "testResult": {"status": status, "testActionOutput": outputs}}


def counts(*events):
    total = tally([configured("//t"), *events])
    return total["passed"], total["failed"], total["skipped"]


def test_a_file_whose_cases_all_skip_has_not_passed(tmp_path):
    report = '<testsuites><testsuite name="pytest"><testcase><skipped/></testcase></testsuite></testsuites>'
    assert counts(result(tmp_path, "PASSED", "test.xml", report), FINISHED) == (0, 0, 1)


def test_cmocka_cases_count_once(tmp_path):
    log = "[ RUN      ] a\n[       OK ] a\n[ RUN      ] b\n[  FAILED  ] b\n[  FAILED  ] 1 test(s)\n[  FAILED  ] b\n"
    assert counts(result(tmp_path, "FAILED", "test.log", log)) == (1, 1, 0)


def test_a_crash_after_passing_cases_is_a_failure(tmp_path):
    log = "[ RUN      ] a\n[       OK ] a\n[ RUN      ] b\n"
    assert counts(result(tmp_path, "FAILED", "test.log", log)) == (1, 1, 0)


def test_a_test_that_did_not_build_has_failed():
    assert counts() == (0, 1, 0)


def test_a_test_whose_dependency_is_absent_is_skipped():
    skipped = {"id": {"targetCompleted": {"label": "//t"}}, "aborted": {"reason": "SKIPPED"}}
    assert counts(skipped, FINISHED) == (0, 0, 1)


def test_a_broken_build_fails_though_every_test_passed(tmp_path):
    assert counts(result(tmp_path, "PASSED", "test.log", "")) == (1, 1, 0)
