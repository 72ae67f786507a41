# SPDX-License-Identifier: GPL-2.0-only
# Builds the module that Kbuild describes. KDIR chooses the kernel.

KDIR ?= /lib/modules/$(shell uname -r)/build

modules modules_install clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@

.PHONY: modules modules_install clean
