VERSION := 0.1.0

# SANITIZE=address,undefined or SANITIZE=thread builds in a folder of its own.
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
PKG_CONFIG ?= pkg-config
PYTEST ?= pytest-3
# A sample passes through several layers, whose small functions only link-time optimization can inline.
CFLAGS ?= -O2 -g $(if $(SANITIZE),,-flto=auto)

IS_CLANG := $(findstring clang,$(shell $(CC) --version))
IS_NEW_ENOUGH := $(shell [ "$$($(CC) -dumpversion | cut -d. -f1)" -ge $(if $(IS_CLANG),22,16) ] && echo yes)
# Expanded only to compile, so that `sudo make install` after a build asks for no compiler.
COMPILER = $(if $(IS_NEW_ENOUGH),$(CC),$(error idperf needs GCC 16 or clang 22, and '$(CC)' is neither. \
	Set CC to one, such as CC=gcc-16 or CC=clang-22))

PACKAGES := libelf libzstd liblzma zlib libxxhash inih ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LANGUAGE_FLAGS := -std=gnu23 -D_GNU_SOURCE -DIDPERF_VERSION='"$(VERSION)"' -Iinclude \
	$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
# Structs are hashed and written as bytes. Unlike clang, GCC leaves padding and the rest of a union unset unless told.
ZERO_PADDING := $(if $(IS_CLANG),,-fzero-init-padding-bits=all)
COMPILE = $(COMPILER) $(LANGUAGE_FLAGS) $(ZERO_PADDING) $(WARNINGS) $(SANITIZER_FLAGS) -pthread -MMD -MP \
	$(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZER_FLAGS) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--build-id,--as-needed
# libiberty, and libdeflate in older distributions, are unknown to pkg-config. The system's folder comes first, since a
# GCC may bring a libiberty of its own, whose enums differ from those in the system's header.
LIBRARIES := $(shell $(PKG_CONFIG) --keep-system-libs --libs $(PACKAGES)) -ldeflate -liberty -lm

UTIL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard util/*/*.c util/*/*/*.c)))
BUILTIN_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard builtin/*.c)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard tests/unit/support/*.c)))

.PHONY: all test test-programs test-unit test-cli test-corpus test-sanitized bench clean
.DELETE_ON_ERROR:

all: $(BUILD)/idperf

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/libidperf.a: $(UTIL_OBJECTS)
	$(RM) $@
	$(AR) rcsT $@ $^

$(BUILD)/idperf: $(BUILTIN_OBJECTS) $(BUILD)/libidperf.a
	$(LINK) $^ $(LIBRARIES) -o $@

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libidperf.a
	$(LINK) $^ $(LIBRARIES) -lcmocka -o $@

test: test-unit test-cli test-corpus

test-programs: $(BUILD)/idperf $(UNIT_TESTS)

test-unit: $(UNIT_TESTS)
	@for test in $^; do DEBUGINFOD_URLS= $$test || exit 1; done

test-cli: $(BUILD)/idperf
	IDPERF=$(abspath $<) PYTHONDONTWRITEBYTECODE=1 $(PYTEST) --numprocesses auto $(or $(TESTS),tests/cli)

# Recordings from other people's machines, which are not part of the project.
CORPUS ?= ../shared/corpus
test-corpus: $(BUILD)/idperf
	@if [ -x $(CORPUS)/check ]; then $(CORPUS)/check $<; else echo "corpus check skipped: no $(CORPUS)"; fi

test-sanitized:
	$(MAKE) SANITIZE=address,undefined test

bench: $(BUILD)/idperf
	python3 -B scripts/bench/run.py $< "$(BENCH)"

clean:
	$(RM) -r build

include $(wildcard scripts/make/*.mk)
-include $(wildcard $(patsubst %.o,%.d,$(UTIL_OBJECTS) $(BUILTIN_OBJECTS) $(UNIT_SUPPORT)) $(UNIT_TESTS:=.d))
