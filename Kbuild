# SPDX-License-Identifier: GPL-2.0-only

ccflags-y := -I$(src)/module/include

# Define each HAVE_* macro of the compat headers whose symbol is in the kernel header that it names.
ccflags-y += $(shell \
	sed -n 's|^.ifn*def HAVE_\(\w*\) /\* \(.*\) \*/|\1 \2|p' $(src)/module/*compat.h | \
	while read -r name file; do \
		grep -qsw "$$(echo $$name | sed 's/_/[_\x28]/g')" $(srctree)/include/$$file \
			$(objtree)/$$file && echo -DHAVE_$$name; \
	done)

# The object of each C file that matches a list of patterns, except modpost's *.mod.c.
kjob_sources = $(filter-out %.mod.c,$(sort $(wildcard $(addprefix $(src)/,$(1)))))
kjob_objects = $(patsubst $(src)/%.c,%.o,$(kjob_sources))

kjob-y := $(call kjob_objects,module/main.c $(patsubst %,module/%/*.c,\
	core fork task work monitor device ops))
kjob_bench-y := $(call kjob_objects,module/bench/*.c)
kjob_torture-y := $(call kjob_objects,kunit/torture/*.c)

# Instrumentation for the benchmark's operation counts: see module/bench/meter/.
ifdef KJOB_METER
ccflags-y += -DKJOB_METER
kjob-y += module/bench/meter/meter.o
$(foreach object,$(call kjob_objects,$(patsubst %,module/%/*.c,core fork task work monitor)),\
	$(eval CFLAGS_$(object) += -fsanitize=thread --param tsan-instrument-func-entry-exit=0 \
		-include $(src)/module/bench/meter/hooks.h))
endif

kjob_test_ops-y := kunit/modules/test_ops.o
kjob_test_cycle-y := kunit/modules/test_cycle.o
kjob_test_duplicate-y := kunit/modules/test_duplicate.o
kjob_test_graph-y := kunit/modules/test_graph.o
kjob_test_notifiers-y := kunit/modules/test_notifiers.o
kjob_test_suspend-y := kunit/modules/test_suspend.o

ifdef KJOB_GCOV
$(foreach object,$(kjob-y),$(eval GCOV_PROFILE_$(object) := y))
endif

ifdef CONFIG_KUNIT
kjob_kunit-y := $(filter-out kunit/torture/% kunit/modules/%,$(call kjob_objects,kunit/*/*.c))
# $(src) may be a tree of links to the sources, which has no data files.
kjob_traces := $(dir $(realpath $(src)/Kbuild))kunit/data/jdk-traces.txt
CFLAGS_kunit/core/jdk_test.o := -DJDK_TRACES='"$(kjob_traces)"'
$(obj)/kunit/core/jdk_test.o: $(kjob_traces)
endif

obj-m := $(foreach name,kjob kjob_bench kjob_torture kjob_kunit kjob_test_ops kjob_test_cycle \
	kjob_test_duplicate kjob_test_graph kjob_test_notifiers kjob_test_suspend,\
	$(if $($(name)-y),$(name).o))
obj-m += $(call kjob_objects,module/samples/*.c)
