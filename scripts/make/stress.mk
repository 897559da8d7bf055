# make stress: the recorder and the cache under load. STRESS_MINUTES shortens the system-wide run.
.PHONY: stress

stress: $(BUILD)/idperf
	IDPERF=$(abspath $<) PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/cli $(PYTEST) --capture=no $(or $(TESTS),tests/stress)
