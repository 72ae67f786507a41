# SPDX-License-Identifier: MIT
# Builds libkjob, kjobctl and their tests, examples and benchmarks into $(OUT).

OUT := ../build/userspace
VERSION := 0.1.0
SONAME := libkjob.so.0
GCC_VERSION := 16

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
KJOBCTL_PACKAGES := popt json-c smartcols ncurses nettle

KJOB_CFLAGS = -std=gnu23 -D_GNU_SOURCE -DKJOB_VERSION='"$(VERSION)"' -pthread \
	-Ilib -I../module/include/uapi $(PACKAGE_CFLAGS) \
	-Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 -Wno-unused-parameter
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(KJOBCTL_PACKAGES)))
KJOBCTL_LIBS = $(shell $(PKG_CONFIG) --libs $(KJOBCTL_PACKAGES)) -lm

objects = $(patsubst %.c,$(OUT)/%.o,$(wildcard $(1)))
programs = $(patsubst %.o,%,$(call objects,$(1)))

LIB_OBJECTS := $(call objects,lib/*.c)
KJOBCTL_OBJECTS := $(call objects,kjobctl/*.c kjobctl/*/*.c)
FIXTURE_OBJECTS := $(filter-out %_test.o,$(call objects,tests/*.c))
TESTS := $(call programs,tests/*_test.c)
COMPAT_TESTS := $(patsubst %,$(OUT)/tests/compat/%_test,abi jobs plans)
EXAMPLES := $(call programs,examples/*.c)
BENCHMARKS := $(call programs,bench/*.c)
MAN_PAGES := $(patsubst %.md,$(OUT)/%,$(wildcard man/*.md))
ARCHIVE := $(OUT)/libkjob.a

all: installed
installed: $(ARCHIVE) $(OUT)/libkjob.so $(OUT)/bin/kjobctl
tests: all $(TESTS) $(COMPAT_TESTS) $(EXAMPLES) $(OUT)/tests/mismatch/kjobctl
bench: all $(BENCHMARKS)
man: $(MAN_PAGES)
all installed tests bench man:
	@:

ifeq ($(V),1)
show = @mkdir -p $(@D); set -x;
else
show = @mkdir -p $(@D); printf '  %-7s %s\n' $(1) $(@:../%=%);
endif
LINK = $(call show,LD) $(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.o,$^) $(filter %.a,$^)

$(OUT)/compiler.ok: Makefile
	@version=$$($(CC) -dumpversion) && [ "$${version%%.*}" -ge $(GCC_VERSION) ] || \
		{ echo "libkjob and kjobctl need GCC $(GCC_VERSION), but $(CC) is $$version" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(OUT)/%.o: %.c $(OUT)/compiler.ok
	$(call show,CC) $(CC) $(KJOB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(LIB_OBJECTS): KJOB_CFLAGS += -fPIC

$(OUT)/libkjob.a: $(LIB_OBJECTS)
	$(call show,AR) rm -f $@ && $(AR) rcs $@ $^

$(OUT)/libkjob.so: $(LIB_OBJECTS) lib/libkjob.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=lib/libkjob.map,--no-undefined
	@ln -sf libkjob.so $(OUT)/$(SONAME)

$(OUT)/bin/kjobctl: $(KJOBCTL_OBJECTS) $(ARCHIVE)
	$(LINK) $(KJOBCTL_LIBS)

$(OUT)/tests/mismatch/kjobctl: $(call objects,tests/mismatch/*.c) $(KJOBCTL_OBJECTS) $(ARCHIVE)
	$(LINK) $(KJOBCTL_LIBS) -Wl,--wrap=kjob_get_info

$(TESTS): %: %.o $(FIXTURE_OBJECTS) $(ARCHIVE)
	$(LINK) -lcmocka

$(OUT)/tests/random_test: $(call objects,tests/random/*.c)

# The same tests as 32-bit programs, which programs_test runs. Debian's own compiler
# links them, since not every GCC comes with a 32-bit libgcc.
COMPAT_LD ?= x86_64-linux-gnu-gcc
COMPAT_OBJECTS := $(OUT)/32/tests/fixture.o $(OUT)/32/lib/kjob.o

$(OUT)/32/%.o: %.c $(OUT)/compiler.ok
	$(call show,CC) $(CC) -m32 -D_FILE_OFFSET_BITS=64 -Itests/compat $(KJOB_CFLAGS) \
		-O1 -MMD -MP -c -o $@ $<

$(COMPAT_TESTS): $(OUT)/tests/compat/%: $(OUT)/32/tests/%.o $(COMPAT_OBJECTS)
	$(call show,LD) $(COMPAT_LD) -m32 -static -pthread -o $@ $^

$(EXAMPLES): %: %.o $(ARCHIVE)
	$(LINK)

$(BENCHMARKS): %: %.o $(ARCHIVE)
	$(LINK) -luring

# The parsers alone, whose exit() returns to the fuzzers' harness.
FUZZ_CC ?= clang-22
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
PARSERS := $(patsubst kjobctl/%.c,%,$(wildcard kjobctl/parse/*.c)) unicode util
FUZZ_SOURCES := $(notdir $(wildcard tests/fuzz/*.c))
FUZZERS := $(patsubst %.c,$(OUT)/fuzz/%,$(filter %_fuzz.c,$(FUZZ_SOURCES)))
FUZZ_OBJECTS := $(patsubst %,$(OUT)/fuzz/%.o,$(PARSERS) \
	$(basename $(filter-out %_fuzz.c,$(FUZZ_SOURCES))))
FUZZ_COMPILE = $(call show,CC) $(FUZZ_CC) $(KJOB_CFLAGS) $(FUZZ_CFLAGS) -MMD -MP -c -o $@ $<

fuzzers: $(FUZZERS)
	@:

$(OUT)/fuzz/%.o: tests/fuzz/%.c Makefile
	$(FUZZ_COMPILE)

$(OUT)/fuzz/%.o: kjobctl/%.c Makefile
	$(FUZZ_COMPILE) -Dexit=fuzz_exit

$(FUZZERS): %: %.o $(FUZZ_OBJECTS)
	$(call show,LD) $(FUZZ_CC) $(FUZZ_CFLAGS) -Wl,--wrap=poptStrerror -o $@ $^ \
		$(shell $(PKG_CONFIG) --libs popt json-c) -lm

$(MAN_PAGES): $(OUT)/%: %.md man/generate Makefile lib/kjob.h $(wildcard ../docs/*.md)
	$(call show,MAN) man/generate $< $(VERSION) >$@

# For the scripts that install and lint.
print-%:
	@: $(info $($*))

-include $(wildcard $(OUT)/*/*.d $(OUT)/*/*/*.d)

.PHONY: fuzzers all installed tests bench man
.DELETE_ON_ERROR:
