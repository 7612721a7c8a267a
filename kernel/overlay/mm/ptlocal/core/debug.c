// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/debug/ptlocal: runs the checker, fails allocations, omits safeguards. */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/fault-inject.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/uaccess.h>

#include "core.h"

bool ptlocal_omitted[PTLOCAL_NR_OMISSIONS];
bool ptlocal_ever_omitted;
bool ptlocal_force_copy;
u8 ptlocal_storms;

static atomic_t rollover_requested;
static u16 flush_delay_ms;
static u16 refill_delay_ms;

/* Between an eviction and its flush. */
void ptlocal_delay_flush(void)
{
	mdelay(READ_ONCE(flush_delay_ms));
}

/* After a refill has found no region for its address. */
void ptlocal_delay_refill(void)
{
	mdelay(READ_ONCE(refill_delay_ms));
}

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
static DECLARE_FAULT_ATTR(fail_alloc);
static u32 fail_sites = U32_MAX;

bool ptlocal_should_fail(enum ptlocal_site site)
{
	return (READ_ONCE(fail_sites) & site) && should_fail(&fail_alloc, 1);
}

static void __init create_fail_alloc(struct dentry *parent)
{
	fail_alloc.verbose = 0;
	debugfs_create_u32("sites", 0600,
			   fault_create_debugfs_attr("fail_alloc", parent, &fail_alloc),
			   &fail_sites);
}
#else
bool ptlocal_should_fail(enum ptlocal_site site)
{
	return false;
}

static void __init create_fail_alloc(struct dentry *parent) { }
#endif

/* Returns true if the boot parameter is one of ours. */
bool __init ptlocal_debug_parameter(const char *name, const char *value)
{
	if (!strcmp(name, "storms"))
		return !kstrtou8(value, 10, &ptlocal_storms);
	return !strcmp(name, "force_copy") && !kstrtobool(value, &ptlocal_force_copy);
}

#ifdef CONFIG_ARM64
bool ptlocal_rollover_requested(void)
{
	return atomic_xchg(&rollover_requested, 0);
}
#endif

static int check_pid(pid_t pid)
{
	struct task_struct *task = find_get_task_by_vpid(pid);
	struct mm_struct *mm;

	if (!task)
		return -ESRCH;
	mm = get_task_mm(task);
	put_task_struct(task);
	if (!mm)
		return -ESRCH;

	if (READ_ONCE(mm->ptlocal))
		ptlocal_check_state(mm->ptlocal);
	mmput(mm);
	return 0;
}

static ssize_t check_write(struct file *file, const char __user *buf, size_t count, loff_t *pos)
{
	long failures = atomic_long_read(&ptlocal_check_failures);
	char text[16] = {};
	int pid, err = 0;

	if (count >= sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, buf, count))
		return -EFAULT;

	if (sysfs_streq(text, "all"))
		ptlocal_visit_states(ptlocal_check_state);
	else
		err = kstrtoint(text, 10, &pid) ? -EINVAL : check_pid(pid);

	if (err)
		return err;
	return atomic_long_read(&ptlocal_check_failures) == failures ? count : -EIO;
}

static const struct file_operations check_fops = {
	.write = check_write,
};

static int counter_get(void *counter, u64 *value)
{
	*value = atomic_long_read(counter);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(counter_fops, counter_get, NULL, "%llu\n");

static int omit_get(void *flag, u64 *value)
{
	*value = READ_ONCE(*(bool *)flag);
	return 0;
}

static int omit_set(void *flag, u64 value)
{
	if (value > 1)
		return -EINVAL;
	if (value) {
		WRITE_ONCE(ptlocal_ever_omitted, true);
		add_taint(TAINT_TEST, LOCKDEP_STILL_OK);
	}
	WRITE_ONCE(*(bool *)flag, value);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(omit_fops, omit_get, omit_set, "%llu\n");

static int __init ptlocal_debug_init(void)
{
	struct dentry *dir = debugfs_create_dir("ptlocal", NULL);
	struct dentry *omit = debugfs_create_dir("omit", dir);
	int i;

	debugfs_create_file("check", 0200, dir, NULL, &check_fops);
	debugfs_create_file_unsafe("checked_entries", 0400, dir, &ptlocal_checked_entries,
				   &counter_fops);
	debugfs_create_file_unsafe("check_failures", 0400, dir, &ptlocal_check_failures,
				   &counter_fops);
	debugfs_create_bool("force_copy", 0600, dir, &ptlocal_force_copy);
	debugfs_create_u8("storms", 0600, dir, &ptlocal_storms);
	debugfs_create_u16("flush_delay_ms", 0600, dir, &flush_delay_ms);
	debugfs_create_u16("refill_delay_ms", 0600, dir, &refill_delay_ms);
	if (IS_ENABLED(CONFIG_ARM64))
		debugfs_create_atomic_t("asid_rollover", 0600, dir, &rollover_requested);
	create_fail_alloc(dir);

	for (i = 0; i < PTLOCAL_NR_OMISSIONS; i++)
		debugfs_create_file_unsafe(ptlocal_omission_names[i], 0600, omit,
					   &ptlocal_omitted[i], &omit_fops);
	return 0;
}
late_initcall(ptlocal_debug_init);
