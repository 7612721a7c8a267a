// SPDX-License-Identifier: GPL-2.0
/*
 * The vocabulary that prctl, procfs, sysfs and the command line share. Locking
 * is the caller's. A parser that fails may leave its setting half written, so
 * callers parse into a scratch copy.
 */
#include <linux/string.h>

#include "../migrate/migrate.h"
#include "interface.h"

static const char *const origin_names[] = {
	[PTLOCAL_DEFAULT] = "default",
	[PTLOCAL_USER] = "user",
	[PTLOCAL_DAEMON] = "daemon",
	[PTLOCAL_CGROUP] = "cgroup",
};

static const char *const kvm_names[] = {
	[PTLOCAL_KVM_OFF] = "off",
	[PTLOCAL_KVM_MIGRATE] = "migrate",
	[PTLOCAL_KVM_REPLICATE] = "replicate",
};

static const char *const filter_names[] = {
	[PTLOCAL_FILTER_OFF] = "off",
	[PTLOCAL_FILTER_ON] = "on",
	[PTLOCAL_FILTER_ALL] = "all",
};

static const char *const switch_names[] = { "off", "on" };

/* Returns the number, or -EINVAL unless @text is one below @limit, in plain digits. */
static int parse_number(const char *text, unsigned int limit)
{
	unsigned int number;

	if (text[strspn(text, "0123456789")] || kstrtouint(text, 10, &number) || number >= limit)
		return -EINVAL;
	return number;
}

/* Takes "0,2-3", and nothing else of what bitmap_parselist() would. */
static int parse_node_list(nodemask_t *nodes, char *list)
{
	char *range;

	nodes_clear(*nodes);
	while ((range = strsep(&list, ","))) {
		int first = parse_number(strsep(&range, "-"), nr_node_ids);
		int last = range ? parse_number(range, nr_node_ids) : first;

		if (first < 0 || last < first)
			return -EINVAL;
		bitmap_set(nodes_addr(*nodes), first, last - first + 1);
	}
	return 0;
}

/* As numactl: "!" inverts the list, and "+" counts within the cpuset. */
static int parse_nodes(struct ptlocal_settings *settings, char *value, struct task_struct *task)
{
	nodemask_t *nodes = &settings->nodes;
	nodemask_t among = node_online_map;
	bool invert, relative;

	if (!strcmp(value, "all")) {
		nodes_clear(*nodes);
		return 0;
	}

	invert = *value == '!';
	relative = value[invert] == '+';
	if (parse_node_list(nodes, value + invert + relative))
		return -EINVAL;

	if (relative) {
		nodemask_t positions = *nodes;

		among = ptlocal_mems_of(task);
		nodes_onto(*nodes, positions, among);
		if (nodes_weight(*nodes) != nodes_weight(positions))
			return -EINVAL;
	}
	if (!nodes_subset(*nodes, node_online_map))
		return -EINVAL;
	if (invert)
		nodes_andnot(*nodes, among, *nodes);
	return nodes_empty(*nodes) ? -EINVAL : 0;
}

static void show_nodes(struct seq_buf *out, const struct ptlocal_settings *settings)
{
	if (nodes_empty(settings->nodes))
		seq_buf_puts(out, "all");
	else
		seq_buf_printf(out, "%*pbl", MAX_NUMNODES, nodes_addr(settings->nodes));
}

static int parse_prefetch(struct ptlocal_settings *settings, char *value, struct task_struct *task)
{
	int prefetch = parse_number(value, PTLOCAL_PREFETCH_MAX + 1);

	settings->value[PTLOCAL_PREFETCH] = prefetch;
	return min(prefetch, 0);
}

static void show_prefetch(struct seq_buf *out, const struct ptlocal_settings *settings)
{
	seq_buf_printf(out, "%d", settings->value[PTLOCAL_PREFETCH]);
}

static int parse_steer(struct ptlocal_settings *settings, char *value, struct task_struct *task)
{
	char *pair;

	ptlocal_clear_steer(settings);
	if (!strcmp(value, "none"))
		return 0;

	while ((pair = strsep(&value, ","))) {
		int from = parse_number(strsep(&pair, "="), nr_node_ids);
		int to = pair ? parse_number(pair, nr_node_ids) : -EINVAL;

		if (from < 0 || to < 0 || !node_online(from) || !node_online(to) ||
		    settings->steer[from] != NUMA_NO_NODE)
			return -EINVAL;
		settings->steer[from] = to;
	}
	return 0;
}

static void show_steer(struct seq_buf *out, const struct ptlocal_settings *settings)
{
	const char *separator = "";
	int from;

	for (from = 0; from < ptlocal_nr_domains(); from++) {
		if (settings->steer[from] != NUMA_NO_NODE) {
			seq_buf_printf(out, "%s%d=%d", separator, from, settings->steer[from]);
			separator = ",";
		}
	}
	if (!*separator)
		seq_buf_puts(out, "none");
}

static int parse_migrate(struct ptlocal_settings *settings, char *value, struct task_struct *task)
{
	int on = match_string(switch_names, ARRAY_SIZE(switch_names), value);
	int node = parse_number(value, nr_node_ids);

	if (on < 0 && (node < 0 || !node_state(node, N_MEMORY)))
		return -EINVAL;
	settings->value[PTLOCAL_MIGRATE] = on < 0 ? PTLOCAL_MIGRATE_TO + node : on;
	return 0;
}

static void show_migrate(struct seq_buf *out, const struct ptlocal_settings *settings)
{
	int value = settings->value[PTLOCAL_MIGRATE];

	if (value < PTLOCAL_MIGRATE_TO)
		seq_buf_puts(out, switch_names[value]);
	else
		seq_buf_printf(out, "%d", value - PTLOCAL_MIGRATE_TO);
}

#define CHOICES(names)	.choices = names, .nr_choices = ARRAY_SIZE(names)

/* A setting either has its own functions, or picks one of @choices. */
static const struct word {
	const char *name;
	int (*parse)(struct ptlocal_settings *settings, char *value, struct task_struct *task);
	void (*show)(struct seq_buf *out, const struct ptlocal_settings *settings);
	const char *const *choices;
	size_t nr_choices;
	bool left_out;
} vocabulary[PTLOCAL_NR_SETTINGS] = {
	[PTLOCAL_REPLICATE] = { "replicate", .choices = ptlocal_mode_names,
				.nr_choices = PTLOCAL_ROOT_ONLY },
	[PTLOCAL_NODES] = { "nodes", parse_nodes, show_nodes },
	[PTLOCAL_PREFETCH] = { "prefetch", parse_prefetch, show_prefetch },
	[PTLOCAL_FILTER] = { "filter", CHOICES(filter_names) },
	[PTLOCAL_STEER] = { "steer", parse_steer, show_steer },
	[PTLOCAL_MIGRATE] = { "migrate", parse_migrate, show_migrate,
			      .left_out = !IS_ENABLED(CONFIG_PTLOCAL_MIGRATE) },
	[PTLOCAL_KVM] = { "kvm", CHOICES(kvm_names),
			  .left_out = !IS_ENABLED(CONFIG_PTLOCAL_KVM) },
	[PTLOCAL_KVM_HINTS] = { "kvm_hints", CHOICES(switch_names),
				.left_out = !IS_ENABLED(CONFIG_PTLOCAL_KVM) },
	[PTLOCAL_RESERVE] = { "reserve", CHOICES(switch_names),
			      .left_out = !IS_ENABLED(CONFIG_PTLOCAL_RESERVE) },
	[PTLOCAL_ORDERED] = { "ordered", CHOICES(switch_names),
			      .left_out = !IS_ENABLED(CONFIG_PTLOCAL_ORDERED) },
};

const char *ptlocal_setting_name(int setting)
{
	return vocabulary[setting].name;
}

/* Returns the setting of that name, or -EINVAL. */
int ptlocal_setting_find(const char *name)
{
	int setting;

	for (setting = 0; setting < PTLOCAL_NR_SETTINGS; setting++) {
		if (!strcmp(name, vocabulary[setting].name))
			return setting;
	}
	return -EINVAL;
}

/* Cuts up @value. A relative list of nodes is taken within @task's cpuset. */
int ptlocal_setting_parse(struct ptlocal_settings *settings, int setting, char *value,
			  struct task_struct *task)
{
	const struct word *word = &vocabulary[setting];
	int result;

	if (word->parse) {
		result = word->parse(settings, value, task);
	} else {
		result = match_string(word->choices, word->nr_choices, value);
		settings->value[setting] = result;
	}
	if (result < 0)
		return -EINVAL;
	return word->left_out && settings->value[setting] ? -EOPNOTSUPP : 0;
}

void ptlocal_setting_show(struct seq_buf *out, const struct ptlocal_settings *settings, int setting)
{
	if (vocabulary[setting].show)
		vocabulary[setting].show(out, settings);
	else
		seq_buf_puts(out, vocabulary[setting].choices[settings->value[setting]]);
}

/* A line for each: NAME=VALUE ORIGIN. */
void ptlocal_settings_show(struct seq_buf *out, const struct ptlocal_settings *settings)
{
	int setting;

	for (setting = 0; setting < PTLOCAL_NR_SETTINGS; setting++) {
		seq_buf_printf(out, "%s=", vocabulary[setting].name);
		ptlocal_setting_show(out, settings, setting);
		seq_buf_printf(out, " %s\n", origin_names[settings->origin[setting]]);
	}
}
