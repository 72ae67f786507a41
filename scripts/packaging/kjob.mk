# SPDX-License-Identifier: GPL-2.0-only
# Included by the Kbuild file of a module that uses kjob. Finds the headers beside
# this file, and the symbols that "make install" or DKMS kept for this kernel.

kjob_dir := $(dir $(lastword $(MAKEFILE_LIST)))
kjob_symbols := $(firstword $(wildcard $(kjob_dir)$(KERNELRELEASE)/Module.symvers \
	/var/lib/dkms/kjob/kernel-$(KERNELRELEASE)-*/module/Module.symvers))

# CONFIG_MODULES is undefined only for "make clean", which needs no symbols.
ifdef CONFIG_MODULES
ifeq ($(kjob_symbols),)
$(error kjob is not installed for Linux $(KERNELRELEASE): run "dkms autoinstall -k \
	$(KERNELRELEASE)", or "make install" in kjob's source with this kernel's KDIR. \
	A DKMS module needs BUILD_DEPENDS[0]="kjob" in its dkms.conf)
endif
endif

ccflags-y += -I$(kjob_dir)include
KBUILD_EXTRA_SYMBOLS += $(kjob_symbols)
