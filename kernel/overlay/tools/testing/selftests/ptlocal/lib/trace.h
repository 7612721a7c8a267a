/* SPDX-License-Identifier: GPL-2.0 */
/* A trace buffer of the case's own. */
#ifndef SELFTEST_TRACE_H
#define SELFTEST_TRACE_H

/* The path of a file in it. The first call makes it, or skips the case. */
const char *trace_file(const char *name);

/* How many of its events have @word in their line. */
long trace_lines(const char *word);

/* Makes each tracepoint of this kernel's ptlocal fire, and returns what they printed. */
char *trace_all_events(void);

#endif
