# make install, uninstall and deb. Man pages are made from Documentation by lowdown.
PREFIX ?= /usr/local
PROGRAM ?= $(BUILD)/idperf
ROOT = $(DESTDIR)$(PREFIX)
ZSH_FOLDER ?= site-functions

COMMAND_PAGES := $(notdir $(basename $(shell grep -l '^\#\# Synopsis' Documentation/*.md)))
MAN_PAGES := $(patsubst %,$(BUILD)/man/idperf-%.1,$(filter-out idperf,$(COMMAND_PAGES))) $(BUILD)/man/idperf.1

.PHONY: install uninstall deb

$(BUILD)/man/idperf-%.1: Documentation/%.md scripts/make-man-page
	@mkdir -p $(@D)
	scripts/make-man-page $< idperf-$* 1 $(VERSION) >$@

$(BUILD)/man/idperf.1: Documentation/idperf.md scripts/make-man-page
	@mkdir -p $(@D)
	scripts/make-man-page $< idperf 1 $(VERSION) >$@

install: $(PROGRAM) $(MAN_PAGES)
	install -D $(PROGRAM) "$(ROOT)/bin/idperf"
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(MAN_PAGES)
	install -D -m 644 -t "$(ROOT)/share/doc/idperf" $(wildcard Documentation/*)
	install -D -m 644 scripts/completion/idperf.bash "$(ROOT)/share/bash-completion/completions/idperf"
	install -D -m 644 scripts/completion/_idperf "$(ROOT)/share/zsh/$(ZSH_FOLDER)/_idperf"

uninstall:
	$(RM) "$(ROOT)/bin/idperf" $(patsubst %,"$(ROOT)/share/man/man1/%",$(notdir $(MAN_PAGES)))
	$(RM) "$(ROOT)/share/bash-completion/completions/idperf" "$(ROOT)/share/zsh/$(ZSH_FOLDER)/_idperf"
	$(RM) -r "$(ROOT)/share/doc/idperf"

deb: $(PROGRAM)
	$(RM) -r $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD)/deb) PREFIX=/usr ZSH_FOLDER=vendor-completions
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
