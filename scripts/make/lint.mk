# Formatting and static checks. `make lint-FILE.c` checks one source file.
C_FILES := $(sort $(shell find builtin include util tests -name '*.[ch]'))
PYTHON_FILES := $(sort $(shell find scripts tests -name '*.py'))
SHELL_FILES := $(sort $(shell grep -rlE '^#!.*\b(ba)?sh$$' .ci scripts tests) $(wildcard scripts/completion/*.bash))
TIDY_TARGETS := $(addprefix lint-,$(filter %.c,$(C_FILES)))

.PHONY: format lint lint-format lint-layers lint-scripts $(TIDY_TARGETS)

format:
	clang-format-22 -i $(C_FILES)

lint: lint-format lint-layers lint-scripts $(TIDY_TARGETS)

lint-format:
	@clang-format-22 --dry-run -Werror $(C_FILES)

lint-layers:
	scripts/check-layers

lint-scripts:
	shellcheck $(SHELL_FILES)
	mypy --strict --cache-dir $(BUILD)/mypy $(PYTHON_FILES)

$(TIDY_TARGETS): lint-%:
	@echo clang-tidy $*
	@clang-tidy-22 --quiet $* -- $(LANGUAGE_FLAGS) $(WARNINGS) -fno-caret-diagnostics
