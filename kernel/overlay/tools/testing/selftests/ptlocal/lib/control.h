/* SPDX-License-Identifier: GPL-2.0 */
/* ptlocal's settings, counters and debugging files. A pid of 0 is the caller. */
#ifndef SELFTEST_CONTROL_H
#define SELFTEST_CONTROL_H

#include "../../../../../include/uapi/linux/ptlocal.h"

#define PTL_SYSFS	"/sys/kernel/mm/ptlocal/"
#define PTL_DEBUGFS	"/sys/kernel/debug/ptlocal/"
#define FAIL_ALLOC	PTL_DEBUGFS "fail_alloc/"

bool have_ptlocal(void);
bool linux_is_at_least(int major, int minor);
bool have_debug(void);		/* CONFIG_PTLOCAL_DEBUG, and access to its files */
bool copies_forced(void);
void need_debug(void);
void need_root(void);

/*
 * Whether the kernel is built with the feature behind a setting: migrate, kvm,
 * kvm_hints, reserve or ordered. @setting may go on as a request does, with "=".
 */
bool have_feature(const char *setting);
void need_feature(const char *setting);
void probe_features(void);	/* for the runner */

const char *proc_path(pid_t pid, const char *file);

/* By prctl for pid 0, else through /proc. Returns 0 or an errno. */
int try_configure(pid_t pid, const char *request);
void configure(pid_t pid, const char *request);
/* What follows "NAME=" in /proc/PID/ptlocal, such as "lazy user". */
const char *setting(pid_t pid, const char *name);
void expect_setting(pid_t pid, const char *name, const char *value_and_origin);

/* From /proc/PID/ptlocal_stat, and /proc/vmstat. 0 without ptlocal. */
long counter(pid_t pid, const char *key);
long node_counter(pid_t pid, int node, const char *key);
long system_counter(const char *key);
/* Fills and links, of a process; and of one of its nodes, with the refills of its CPUs. */
long replica_misses(pid_t pid);
long node_misses(int node);
/* Waits for a system total to be 0. A worker may hold the memory of a process that has exited. */
void await_none(const char *key);

/* For a case about the filter between nodes, which a storm would outdo. */
void keep_storms_away(void);

/* Runs the checker, if there is one, on a process, or on all for -1. */
int try_check_replicas(pid_t pid);
void check_replicas(pid_t pid);

enum {
	SITE_STATE = 1, SITE_ROOT = 2, SITE_UPPER = 4, SITE_COPY = 8, SITE_LIST = 16,
	SITE_MIGRATION = 32, SITE_BLOCK = 64, SITE_SHEET = 128, SITE_INDEX = 256, SITE_QUOTA = 512,
	SITE_RUN = 1024, SITE_RUN_RECORD = 2048, SITE_TRACKER = 4096,
};

/* Fails every @interval-th of ptlocal's allocations at @sites. */
void inject(int sites, int interval);
void stop_injecting(void);

#endif
