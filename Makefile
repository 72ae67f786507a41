# SPDX-License-Identifier: GPL-2.0-only
# The modules are described in Kbuild, and the programs in userspace/Makefile.

RUNNING_KDIR := $(wildcard /lib/modules/$(shell uname -r)/build/.)
HOST_KDIR = $(or $(KDIR),$(RUNNING_KDIR),$$(scripts/kernel debian)/build)

KERNEL ?= debian
test coverage: KERNEL := debug
DURATION ?= $(if $(JOBS),0,60)

# Prevent this make and its sub-makes from expanding CMD.
export KJOB_COMMAND := $(value CMD)
unexport CMD
MAKEOVERRIDES :=

KBUILD_ARGS = $(if $(filter command line,$(origin CC)),CC='$(CC)')
USERSPACE = $(MAKE) --no-print-directory -C userspace \
	$(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) >&2
GUEST_MODULES = kernel=$$(scripts/kernel $(KERNEL)) && scripts/kbuild $(KERNEL) "$$kernel/build"
export KERNEL CPUS MEMORY TIMEOUT BOOT_ARGS FILTER DESTDIR PREFIX LIBDIR

all: userspace module ## build kjob.ko, libkjob and kjobctl [KDIR=]

module: ## build only the modules [KDIR=]
	@scripts/kbuild host "$(HOST_KDIR)" $(KBUILD_ARGS)

userspace: ## build only libkjob and kjobctl
	@scripts/packages build
	@$(USERSPACE)

demo: ## boot a VM and show hashing, stealing and each overload policy
	@scripts/packages build vm
	@$(USERSPACE)
	@$(GUEST_MODULES)
	@scripts/vm scripts/guest/demo

shell: ## open a shell in a VM with kjob loaded [CMD= KERNEL=debug CPUS= TIMEOUT=]
	@scripts/packages build vm
	@$(USERSPACE)
	@$(GUEST_MODULES)
	@scripts/vm "$$KJOB_COMMAND"

test: ## run the tests on a KASAN and lockdep kernel [FILTER= CPUS= TIMEOUT=]
	@scripts/packages build vm kernel test model
	@$(USERSPACE) tests
	@$(GUEST_MODULES)
	@$(if $(FILTER),,scripts/model)
	@scripts/test

coverage: ## run the tests, and list the lines of kjob.ko that never ran [FILTER= CPUS=]
	@scripts/packages build vm kernel test coverage
	@$(USERSPACE) tests
	@scripts/coverage

test-kernels: ## build and test on Linux 6.1, 6.12 and 7.3, arm64 and 32-bit x86 [KERNELS=]
	@scripts/packages build vm kernel test
	@$(USERSPACE) tests
	@scripts/test-kernels

torture: ## run random load and check kjob's guarantees [DURATION= JOBS= SEED= KERNEL= CPUS=]
	@scripts/packages build vm
	@$(GUEST_MODULES)
	@FILTER=torture CPUS=$${CPUS:-2} \
		TIMEOUT=$${TIMEOUT:-$$(($(DURATION) ? $(DURATION) + 240 : 0))} \
		TORTURE='duration=$(DURATION) jobs=$(or $(JOBS),0) seed=$(or $(SEED),0)' scripts/test

fuzz: ## fuzz kjobctl's parsers on the host, each for DURATION seconds [DURATION=]
	@scripts/packages build fuzz
	@$(USERSPACE) fuzzers
	@scripts/fuzz '$(DURATION)'

model: ## check the core's barriers against the kernel's memory model [FILTER=]
	@scripts/packages model
	@scripts/model

stress: CPUS := $(or $(CPUS),2)
stress: TIMEOUT := $(or $(TIMEOUT),7200)
stress: FILTER := $(or $(FILTER),@(random|reload)_test)
stress: export IOCTLS ?= 1000000
stress: export RELOADS ?= 200
stress: ## run random ioctls, and reloads under load [IOCTLS= SEED= RELOADS= KERNEL=debug]
	@scripts/packages build vm test
	@$(USERSPACE) tests
	@$(GUEST_MODULES)
	@scripts/test
	@for cpus in $(CPUS); do grep '^# .*[0-9]' build/$(KERNEL)/logs/cpus-$$cpus.tap; done

format: ## format the C sources with clang-format
	@scripts/packages lint
	@git ls-files '*.[ch]' | xargs clang-format-22 -i

lint: ## run clang-format, checkpatch, sparse, W=1, clang-tidy, shellcheck, mypy, layering and more [FILES=]
	@scripts/packages build kernel test bench fuzz lint
	@scripts/lint $(strip $(FILES))

bench: ## compare kjob with workqueue, kthread_worker and io-wq [BENCHMARKS= MEASURE= MAX_SIZE= BOOTS= ROUNDS=]
	@scripts/packages build vm bench
	@$(USERSPACE) bench
	@$(GUEST_MODULES)
	@scripts/bench

install: ## install the module, headers, libkjob, kjobctl and manual [DESTDIR= PREFIX= KDIR=]
	@scripts/packages build install
	@$(USERSPACE) installed man
	@scripts/kbuild host "$(HOST_KDIR)" $(KBUILD_ARGS) kjob.ko
	@scripts/generate-api-man "$(HOST_KDIR)"
	@scripts/install install "$(HOST_KDIR)"

uninstall: ## remove the installed files [DESTDIR= PREFIX=]
	@scripts/install uninstall

deb: ## build the Debian packages into build/deb [KDIR=]
	@scripts/packages build install deb
	@scripts/packaging/deb "$(HOST_KDIR)"

test-packages: deb ## install, use and remove the packages in a guest; needs root [COMPILE=host]
	@scripts/packages vm test-packages
	@scripts/kbuild debian "$$(scripts/kernel debian)/build"
	@scripts/packaging/test

test-manual: ## run the manual's examples and the bash completion's tests in a guest
	@scripts/packages build vm test-manual
	@$(USERSPACE)
	@$(GUEST_MODULES)
	@scripts/vm 'scripts/guest/manual && bats userspace/completion' </dev/null

clean: ## remove build/, but keep the cached kernels
	rm -rf build

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1\t/p' Makefile | expand -t 16

.PHONY: all module userspace demo shell test torture stress fuzz model lint bench install uninstall clean help
.PHONY: format coverage deb test-packages test-manual test-kernels
# Each recipe runs its own parallel jobs, and some prompt the user.
.NOTPARALLEL:
