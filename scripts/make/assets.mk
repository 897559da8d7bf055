# The compiler's dependency files do not list what the assembler includes.
$(BUILD)/util/view/flame/assets.o: $(wildcard $(addprefix util/view/flame/*.,html css js))
# Link-time optimization does not see the symbols that assembly defines.
$(BUILD)/util/view/flame/assets.o: override CFLAGS += -fno-lto
