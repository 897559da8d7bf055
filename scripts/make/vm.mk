# Kernel modules and an older kernel, in a virtual machine. It downloads Debian's kernel, so CI leaves it out.
.PHONY: test-vm

test-vm: $(BUILD)/idperf
	tests/vm/run $< $(BUILD)/vm
