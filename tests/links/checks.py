"""What the tests of links share."""

import json

from tests.support import commtrace


def report(folder, *flags):
    return json.loads(commtrace("report", folder, "--json", *flags).stdout)


def of_kind(result, kind):
    return [finding for finding in result["findings"] if finding["kind"] == kind]


def links(result):
    return {(row["from"], row["to"]): row for row in result["links"]}


def the_slow_link(result, sender=1, receiver=2):
    """The one finding about speed, which must name this link and its direction."""
    (finding,) = [finding for finding in result["findings"] if finding["severity"] == "slow"]
    assert (finding["kind"], finding["cause"]) == ("slow_link", "network"), finding["message"]
    assert (finding["rank"], finding["ranks"]) == (sender, sorted([sender, receiver])), finding["message"]
    assert finding["message"].startswith(f"The link from rank {sender} ")
    return finding


def assert_stopped(answer, sender=1, receiver=2):
    assert (answer["verdict"], answer["culprits"]) == ("network", sorted([sender, receiver])), answer["message"]
    transfer = answer["findings"][0]["transfers"][0]
    assert (transfer["from"], transfer["to"]) == (sender, receiver)
    return transfer
