# make fuzz runs each libFuzzer target for FUZZ_SECONDS; make fuzz-NAME runs one. Findings land in build/fuzz/NAME.
FUZZ_SECONDS ?= 1200
# Each name is a corpus. NAME:SOURCE shares a source file of tests/fuzz.
FUZZ_PAIRS := recording:recording directory:directory notes:notes elf:elf pclntab:elf cfi:cfi kallsyms:kallsyms \
	jitmap:jit jitdump:jit demangle:demangle
FUZZ_TARGETS := $(addprefix fuzz-,$(foreach pair,$(FUZZ_PAIRS),$(firstword $(subst :, ,$(pair)))))
FUZZ_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

.PHONY: fuzz fuzz-programs fuzz-setup $(FUZZ_TARGETS)

$(FUZZ_PROGRAMS): %: %.o $(BUILD)/tests/fuzz/support/fuzz.o $(BUILD)/libidperf.a
	$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

fuzz-programs: $(FUZZ_PROGRAMS)

fuzz-setup: $(BUILD)/idperf
	$(MAKE) CC=clang-22 SANITIZE=fuzzer-no-link,address,undefined BUILD=build/fuzz/objects fuzz-programs
	tests/fuzz/make-seeds $< build/fuzz

$(FUZZ_TARGETS): fuzz-%: fuzz-setup
	cd build/fuzz/$* && IDPERF_THREADS=1 DEBUGINFOD_URLS= \
		../objects/tests/fuzz/$(lastword $(subst :, ,$(filter $*:%,$(FUZZ_PAIRS)))) corpus \
		-max_total_time=$(FUZZ_SECONDS) -timeout=25 -rss_limit_mb=2048 -close_fd_mask=2 -print_final_stats=1

fuzz: $(FUZZ_TARGETS)

-include $(wildcard $(BUILD)/tests/fuzz/*.d $(BUILD)/tests/fuzz/support/*.d)
