"""The walk-through that the README offers."""

from harness import IDPERF, ROOT, Sandbox


def test_demo_repairs_a_fault_and_names_the_code_that_ran(box: Sandbox) -> None:
    box.env["IDPERF"] = IDPERF
    shown = box.run(ROOT / "scripts" / "demo", box / "demo").stdout
    for line in "Failed to parse 1 build id", "FAULTS 1, LOST 0, NOT FIXED", "FAULTS 1, LOST 0, FIXED(1)", "[.] first_version":
        assert line in shown
    assert "[.] second_version" not in shown
