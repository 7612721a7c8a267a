// SPDX-License-Identifier: GPL-2.0
/*
 * Runs rounds of the random tester, each in a fresh process and with the next
 * seed, and disturbs them from outside. See random.h.
 */
#include <sys/random.h>
#include <sys/wait.h>

#include "random.h"

#define EXIT_USAGE	2
#define CHURN_STEPS	50	/* steps between disturbances, if we can keep up */
#define FULL_ROUND	2000	/* steps, after which most operations have had an effect */
#define EXTRA_ROUNDS	16	/* to wait for the others */
#define STALL_SECONDS	300
#define REPORT_SECONDS	30
#define OMIT_STEPS	100000	/* an omission is noticed long before */

struct plan plan;
struct tally *tally;

static unsigned long first_seed, rounds = 4, minutes, threads = 4, steps = 1500;
static uint32_t chosen_operations = UINT32_MAX;

static const struct {
	const char *name;
	unsigned long *value, least, most;
	const char *help;
} numbers[] = {
	{ "seed", &first_seed, 0, ULONG_MAX, "of the first round (default: random)" },
	{ "rounds", &rounds, 1, 1000000, "how many to run (default 4)" },
	{ "minutes", &minutes, 1, 1000000, "run rounds for this long instead" },
	{ "threads", &threads, 1, MAX_THREADS, "in a round (default 4)" },
	{ "steps", &steps, 1, 100000000, "of each thread in a round (default 1500)" },
};

/* Returns the operations of a list such as "read,mprotect", or 0 if one is unknown. */
static uint32_t operations_named(const char *names)
{
	char *rest = strdupa(names), *name;
	uint32_t mask = 0;

	while ((name = strsep(&rest, ","))) {
		int i = 0;

		while (i < nr_operations && strcmp(name, operations[i].name))
			i++;
		if (i == nr_operations)
			return 0;
		mask |= BIT(i);
	}
	return mask;
}

static void prepare(uint32_t allowed)
{
	plan = (struct plan) {
		.seed = first_seed,
		.threads = threads,
		.steps = steps,
		.operations = allowed,
		.replicated = this_mode != MODE_OFF,
	};
	if (!plan.replicated)
		plan.operations &= ~operations_named("configure");
	if (!plan.operations)
		skip("none of the chosen operations applies");
	tally = shared_memory(sizeof(*tally));
	need_nodes(2);
	note("seed %lu", first_seed);
}

static void round_process(void *unused)
{
	if (plan.replicated)
		configure(0, text("replicate=%s reserve=%s", plan.seed % 2 ? "eager" : "lazy",
				  plan.seed & 2 && have_feature("reserve") ? "on" : "off"));
	run_round();
	if (!plan.replicated)
		return;
	expect(counter(0, "entries_filled") || counter(0, "refills"),
	       "seed %lu: nothing was filled", plan.seed);
	expect(!try_check_replicas(0), "seed %lu: the checker objects", plan.seed);
}

static void supervise_round(void)
{
	unsigned long seen = tally->steps;
	double last_progress = seconds_now();
	uint64_t random = ~plan.seed;
	int status;
	pid_t pid;

	churn_reset();
	pid = spawn(round_process, NULL);
	while (!must(waitpid(pid, &status, WNOHANG))) {
		usleep(10000);
		if (tally->steps - seen >= CHURN_STEPS) {
			seen = tally->steps;
			churn(&random, pid);
			last_progress = seconds_now();
		}
		expect(seconds_now() - last_progress < STALL_SECONDS,
		       "seed %lu: stuck for %d s", plan.seed, STALL_SECONDS);
	}
	expect(!status, "seed %lu: the round ended with wait status %#x", plan.seed, status);
}

static void report_progress(double seconds)
{
	note("%.0f s: %lu rounds, %lu steps, %ld entries filled; the next seed is %lu", seconds,
	     plan.seed - first_seed, tally->steps, system_counter("entries_filled"), plan.seed);
}

static void report_totals(void)
{
	static const char * const events[] = {
		"thp_fault_alloc", "thp_collapse_alloc", "thp_split_pmd", "thp_file_mapped",
		"pswpout", "pglazyfreed", "pgmigrate_success", "numa_hint_faults",
	};
	static const char * const ours[] = {
		"fills", "links", "fallbacks", "alloc_failures", "reclaimed", "ipis_saved",
		"broadcasts_saved", "storms", "refills",
	};
	const char *list = "";

	for (int i = 0; i < nr_operations; i++)
		list = text("%s %s=%lu", list, operations[i].name, tally->done[i]);
	note("operations:%s", list);
	note("%lu reads had one right value, %lu accesses had to fault, %lu raced with a change",
	     tally->exact_values, tally->exact_faults, tally->races);
	note("%lu calls of mremap spanned a whole table", tally->table_moves);

	list = "";
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		list = text("%s %s=%ld", list, events[i], read_key("/proc/vmstat", events[i]));
	for (size_t i = 0; i < ARRAY_SIZE(ours) && plan.replicated; i++)
		list = text("%s ptlocal_%s=%ld", list, ours[i], system_counter(ours[i]));
	note("since boot:%s", list);
}

/* A run shows nothing about a job that it never did. Returns one such, or NULL. */
static const char *never_done(void)
{
	/* With larger pages no region holds a PMD's worth to collapse. */
	uint32_t excused = getpagesize() > 4096 ? operations_named("collapse") : 0;

	/* Whoever narrows a run is looking for something else. */
	if (chosen_operations != UINT32_MAX || steps * threads < FULL_ROUND)
		return NULL;
	for (int i = 0; i < nr_operations; i++) {
		if (!tally->done[i] && plan.operations & ~excused & BIT(i))
			return operations[i].name;
	}
	if (!tally->exact_values || !tally->exact_faults)
		return "an access with one right outcome";
	return tally->table_moves ? NULL : "mremap of a whole table";
}

/* The supervisor notices a round that is stuck, however long the run. */
CASE(random_rounds, .modes = MODE_OFF | MODE_ONCE, .timeout = UINT_MAX)
{
	double start = seconds_now(), reported = start;
	int extra_rounds = 0;

	prepare(chosen_operations);
	need_root();
	if (getenv("PTLOCAL_TEST_SWAP"))
		need_swap();
	else if (!read_key("/proc/meminfo", "SwapTotal"))
		note("there is no swap, so reclaim leaves anonymous pages alone");
	for (;;) {
		double now;

		supervise_round();
		plan.seed++;
		now = seconds_now();
		if (minutes ? now - start >= minutes * 60 : plan.seed - first_seed >= rounds) {
			if (!never_done() || extra_rounds++ == EXTRA_ROUNDS)
				break;
		}
		if (now - reported >= REPORT_SECONDS) {
			reported = now;
			report_progress(now - start);
		}
	}
	report_progress(seconds_now() - start);
	report_totals();
	expect(!never_done(), "this never happened: %s", never_done());
}

/*
 * With --omit the model must object. These mixes never write through an entry
 * whose page may have been freed, so that the guest lives to tell.
 */
static void one_round(const char *names)
{
	prepare(operations_named(names));
	if (omitting(NULL))
		plan.steps = OMIT_STEPS;
	run_round();
}

CASE(random_rights, .modes = MODES_COPYING, .omits = "sync ipi", .timeout = 600)
{
	one_round("read,write,read-all,write-all,hop,mprotect");
}

CASE(random_contents, .modes = MODES_COPYING, .omits = "sync", .timeout = 600)
{
	one_round("read,read-all,pin-write,hop,dontneed");
}

static void print_options(FILE *to)
{
	fprintf(to, "Options of the random tester:\n");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		fprintf(to, "  %-15s %s\n", text("--%s=N", numbers[i].name), numbers[i].help);
	fprintf(to, "  --only=LIST     only these operations, with commas between:");
	for (int i = 0; i < nr_operations; i++)
		fprintf(to, "%s%s", i % 7 ? " " : "\n                  ", operations[i].name);
	fprintf(to, "\n");
}

static __noreturn void bad_option(const char *option, const char *why)
{
	fprintf(stderr, "random: %s: %s\n", option, why);
	print_options(stderr);
	exit(EXIT_USAGE);
}

/* Returns whether the option is ours rather than the runner's. */
static bool take_option(const char *option)
{
	const char *value = strchr(option, '=');
	char *end;

	if (!strcmp(option, "--help"))
		print_options(stdout);
	if (!value++)
		return false;
	if (!strncmp(option, "--only=", value - option)) {
		chosen_operations = operations_named(value);
		if (!chosen_operations)
			bad_option(option, "unknown operation");
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (strncmp(option, text("--%s=", numbers[i].name), value - option))
			continue;
		errno = 0;
		*numbers[i].value = strtoul(value, &end, 10);
		if (*value < '0' || *value > '9' || *end || errno ||
		    *numbers[i].value < numbers[i].least || *numbers[i].value > numbers[i].most)
			bad_option(option, text("takes a number from %lu to %lu",
						numbers[i].least, numbers[i].most));
		return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	uint32_t seed;
	int kept = 1;

	must(getrandom(&seed, sizeof(seed), GRND_INSECURE));
	first_seed = seed;
	for (int i = 1; i < argc; i++) {
		if (!take_option(argv[i]))
			argv[kept++] = argv[i];
	}
	argv[kept] = NULL;
	return run_cases(kept, argv);
}
