/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * kunit/data/jdk-traces.txt as a string. Kbuild defines JDK_TRACES as its path.
 */
#ifndef KJOB_KUNIT_JDK_TRACES_H
#define KJOB_KUNIT_JDK_TRACES_H

asm(".pushsection .rodata; jdk_traces: .incbin \"" JDK_TRACES "\"; .byte 0; .popsection");

extern const char jdk_traces[];

#endif /* KJOB_KUNIT_JDK_TRACES_H */
