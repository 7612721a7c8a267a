// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <getopt.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "selftest.h"

#define DEFAULT_TIMEOUT	120
#define TAINT_TEST	BIT(18)	/* set by leaving a safeguard out */
#define EXIT_USAGE	2

static const struct {
	const char *name;
	const char *request;
} modes[] = {
	{ "off", "replicate=off" },
	{ "upper", "replicate=upper" },
	{ "lazy", "replicate=lazy prefetch=9" },
	{ "lazy0", "replicate=lazy prefetch=0" },
	{ "eager", "replicate=eager prefetch=9" },
	{ "once", NULL },
};

static struct {
	unsigned int modes;
	unsigned int timeout;
	int force_copy, force_storms, list, quick, slow, thorough, times;
	const char *omit;
	const char *extra;
	char **patterns;
} options = { .modes = MODES_ALL | MODE_ONCE };

/* Shared between the runner and all processes of the running case. */
static struct {
	enum verdict verdict;
	char why[700];
	char context[200];
} *outcome;

const struct test_case *this_case;
unsigned int this_mode;

static struct test_case *cases;
static bool interrupted;

#define for_each_case(test) for (const struct test_case *test = cases; test; test = test->next)

void add_case(struct test_case *test)
{
	static struct test_case **end = &cases;

	*end = test;
	end = &test->next;
}

const char *mode_request(unsigned int mode)
{
	return modes[__builtin_ctz(mode)].request;
}

bool thorough(void)
{
	return options.thorough;
}

void set_context(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(outcome->context, sizeof(outcome->context), format, args);
	va_end(args);
}

void note(const char *format, ...)
{
	char message[1024], *rest = message, *line;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	while ((line = strsep(&rest, "\n")))
		ksft_print_msg("%s\n", line);
}

void nap(void)
{
	usleep(1000);
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void conclude(enum verdict verdict, const char *format, ...)
{
	char why[sizeof(outcome->why)];
	enum verdict none = VERDICT_NONE;
	va_list args;

	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);

	if (!this_case)
		ksft_exit_fail_msg("%s: %s\n", program_invocation_short_name, why);
	if (__atomic_compare_exchange_n(&outcome->verdict, &none, verdict, false,
					__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		memcpy(outcome->why, why, sizeof(why));
	if (options.omit)
		try_write_file(text(PTL_DEBUGFS "omit/%s", options.omit), "0");
	_exit(EXIT_FAILURE);
}

long must_at(long result, const char *call, const char *file, int line)
{
	if (result == -1)
		conclude(VERDICT_FAIL, "%s:%d: %s: %m", file, line, call);
	return result;
}

bool omitting(const char *name)
{
	return options.omit && (!name || !strcmp(name, options.omit));
}

/* One write and nothing more, so that little else runs without the safeguard. */
void omit_safeguard(bool omit)
{
	static int fd = -1;

	if (!options.omit)
		return;
	if (fd < 0)
		fd = must(open(text(PTL_DEBUGFS "omit/%s", options.omit), O_WRONLY));
	must(write(fd, omit ? "1" : "0", 1));
}

static void expect_replication(void)
{
	if (!(this_mode & MODES_ON) || this_case->flags & CASE_MAY_NOT_FILL)
		return;
	if (options.force_storms) {
		expect(counter(0, "storms"), "there was no storm");
		return;
	}
	expect(replica_misses(0), "nothing was filled");
	if (this_mode & MODES_COPYING && copies_forced())
		expect(counter(0, "entries_filled"), "nothing was copied");
}

static void prepare_case(void)
{
	if (this_mode != MODE_OFF && !(this_case->flags & CASE_ANY_KERNEL) && !have_ptlocal())
		skip("the kernel has no ptlocal");
	if (this_mode & MODES_ON && !(this_case->flags & CASE_MAY_NOT_FILL))
		need_nodes(2);
	if (options.force_copy)
		set_knob(PTL_DEBUGFS "force_copy", "1");
	if (options.force_storms)
		set_knob(PTL_DEBUGFS "storms", "2");
	/* Cases count faults and tables, however long they take. */
	if (!access(PTL_SYSFS "idle_ms", W_OK))
		set_knob(PTL_SYSFS "idle_ms", "0");
	if (options.omit)
		set_knob(text(PTL_DEBUGFS "omit/%s", options.omit), "0");
	if (node_count())
		move_to_node(home_node());
	if (this_mode == MODE_ONCE || !have_ptlocal())
		return;
	if (try_configure(0, mode_request(this_mode)) == EPERM)
		skip("needs CAP_SYS_NICE");
	configure(0, text("%s %s", mode_request(this_mode), options.extra ?: ""));
}

static __noreturn void case_process(void)
{
	setpgid(0, 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	prepare_probes();
	prepare_case();
	this_case->run();
	expect(!options.omit, "noticed nothing without the safeguard \"%s\"", options.omit);
	expect_replication();
	check_replicas(0);
	_exit(EXIT_SUCCESS);
}

/* $PTLOCAL_TEST_PATIENCE multiplies each case's time, for a slow or busy machine. */
static unsigned int patience(void)
{
	int factor = atoi(getenv("PTLOCAL_TEST_PATIENCE") ?: "1");

	return factor > 1 ? factor : 1;
}

/* Returns whether the process ended by itself, before any verdict or the time-out. */
static bool await_case(pid_t pid, unsigned int timeout)
{
	struct pollfd ended = { .fd = syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };
	double deadline = seconds_now() + timeout;
	bool decided = false, done = false;

	/* A descendant's verdict gets one more round, in which to finish its message. */
	while (!done && !decided && !READ_ONCE(interrupted) && seconds_now() < deadline) {
		decided = READ_ONCE(outcome->verdict);
		done = poll(&ended, 1, 500) > 0;
	}
	close(ended.fd);
	return done;
}

static void overrule(const char *why)
{
	if (outcome->verdict == VERDICT_FAIL) {
		note("%s", why);
		return;
	}
	outcome->verdict = VERDICT_FAIL;
	snprintf(outcome->why, sizeof(outcome->why), "%s", why);
}

static long check_failures(void)
{
	return have_debug() && !options.omit ? read_number(PTL_DEBUGFS "check_failures") : 0;
}

static void run_one(const struct test_case *test, unsigned int mode, const char *name)
{
	unsigned int timeout = patience() * (options.timeout ?: test->timeout ?: DEFAULT_TIMEOUT);
	long taint = read_number("/proc/sys/kernel/tainted"), failures = check_failures();
	double start = seconds_now();
	bool ended;
	int status;
	pid_t pid;

	memset(outcome, 0, sizeof(*outcome));
	pid = must(fork());
	if (!pid) {
		this_case = test;
		this_mode = mode;
		case_process();
	}
	setpgid(pid, pid);
	ended = await_case(pid, timeout);
	kill(-pid, SIGKILL);
	must(waitpid(pid, &status, 0));
	while (waitpid(-pid, NULL, 0) > 0)
		;
	undo_all();

	if (!outcome->verdict) {
		if (!ended)
			overrule(interrupted ? "interrupted" : text("no end after %u s", timeout));
		else if (WIFSIGNALED(status))
			overrule(text("killed by SIG%s", sigabbrev_np(WTERMSIG(status))));
		else if (WEXITSTATUS(status))
			overrule(text("exit status %d", WEXITSTATUS(status)));
	}
	if (check_failures() != failures)
		overrule("the checker found a difference; see the kernel's log");
	if ((read_number("/proc/sys/kernel/tainted") ^ taint) & ~(options.omit ? TAINT_TEST : 0))
		overrule("the kernel became tainted; see its log");
	if (*outcome->context && outcome->verdict == VERDICT_FAIL)
		note("%s:", outcome->context);
	if (options.times)
		note("%.2f s", seconds_now() - start);
	if (outcome->verdict == VERDICT_SKIP) {
		ksft_test_result_code(KSFT_SKIP, name, "%s", outcome->why);
		return;
	}
	if (*outcome->why)
		note("%s", outcome->why);
	ksft_test_result(outcome->verdict != VERDICT_FAIL, "%s\n", name);
}

static bool name_selected(const char *name)
{
	bool any_wanted = false, wanted = false;

	for (char **pattern = options.patterns; *pattern; pattern++) {
		if (**pattern != '!') {
			any_wanted = true;
			wanted |= !fnmatch(*pattern, name, 0);
		} else if (!fnmatch(*pattern + 1, name, 0)) {
			return false;
		}
	}
	return wanted || !any_wanted;
}

static unsigned int selected_modes(const struct test_case *test)
{
	if (test->flags & CASE_SLOW ? options.quick : options.slow)
		return 0;
	if (options.omit && !strstr(text(" %s ", test->omits ?: ""), text(" %s ", options.omit)))
		return 0;
	if (!name_selected(test->name))
		return 0;
	return (test->modes ?: MODES_ALL) & options.modes & ~(options.omit ? MODE_OFF : 0);
}

static __noreturn void usage(int status)
{
	fprintf(status ? stderr : stdout,
		"Usage: %s [OPTION]... [PATTERN | !PATTERN]...\n"
		"Runs the cases whose names match a PATTERN, or all, but for any !PATTERN.\n"
		"  --modes LIST    only these of off,upper,lazy,lazy0,eager,once\n"
		"  --set REQUEST   add these settings to each mode's\n"
		"  --force-copy    copy tables where a link would do (debug kernels)\n"
		"  --force-storms  give each CPU a tree of its own (debug kernels)\n"
		"  --omit NAME     show that the cases notice a missing safeguard (debug\n"
		"                  kernels); THIS CORRUPTS MEMORY, so use a throw-away guest\n"
		"  --quick, --slow leave out the slow cases, or the others\n"
		"  --thorough      all combinations, and more repetitions\n"
		"  --timeout N     seconds for each case\n"
		"  --times         print how long each case took\n"
		"  --list          print the cases and run none\n",
		program_invocation_short_name);
	exit(status);
}

static __noreturn void bad_usage(const char *why)
{
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
	usage(EXIT_USAGE);
}

static unsigned int parse_modes(char *list)
{
	unsigned int mask = 0, i;
	char *name;

	while ((name = strsep(&list, ","))) {
		for (i = 0; i < ARRAY_SIZE(modes) && strcmp(name, modes[i].name); i++)
			;
		if (i == ARRAY_SIZE(modes))
			bad_usage(text("unknown mode \"%s\"", name));
		mask |= BIT(i);
	}
	return mask;
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "modes", required_argument, NULL, 'm' },
		{ "set", required_argument, NULL, 'e' },
		{ "force-copy", no_argument, &options.force_copy, true },
		{ "force-storms", no_argument, &options.force_storms, true },
		{ "omit", required_argument, NULL, 'o' },
		{ "quick", no_argument, &options.quick, true },
		{ "slow", no_argument, &options.slow, true },
		{ "thorough", no_argument, &options.thorough, true },
		{ "timeout", required_argument, NULL, 't' },
		{ "times", no_argument, &options.times, true },
		{ "list", no_argument, &options.list, true },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		switch (option) {
		case 0:
			break;
		case 'm':
			options.modes = parse_modes(optarg);
			break;
		case 'e':
			options.extra = optarg;
			break;
		case 'o':
			options.omit = optarg;
			break;
		case 't':
			if (atoi(optarg) <= 0)
				bad_usage("--timeout takes a positive number");
			options.timeout = atoi(optarg);
			break;
		default:
			usage(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
		}
	}
	options.patterns = argv + optind;
}

static const char *full_name(const struct test_case *test, unsigned int mode_index)
{
	static char name[256];

	snprintf(name, sizeof(name), "%s [%s%s%s%s%s%s%s]", test->name, modes[mode_index].name,
		 options.extra ? " " : "", options.extra ?: "",
		 options.force_copy ? " force_copy" : "", options.force_storms ? " storms" : "",
		 options.omit ? " omit/" : "", options.omit ?: "");
	return name;
}

/* A mistyped name must not look like a pass. */
static void check_patterns(void)
{
	for (char **pattern = options.patterns; *pattern; pattern++) {
		bool matches = false;

		for_each_case(test)
			matches |= !fnmatch(*pattern + (**pattern == '!'), test->name, 0);
		if (!matches)
			bad_usage(text("no case matches \"%s\"", *pattern));
	}
}

static void interrupt(int signal)
{
	WRITE_ONCE(interrupted, true);
}

int run_cases(int argc, char **argv)
{
	unsigned int planned = 0;

	park_if_asked(argv);
	parse_options(argc, argv);
	check_patterns();
	for_each_case(test)
		planned += __builtin_popcount(selected_modes(test));
	if (!planned)
		bad_usage("these options select no case");

	outcome = shared_memory(sizeof(*outcome));
	undo_init();
	node_count();
	probe_features();
	must(prctl(PR_SET_CHILD_SUBREAPER, 1));
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);

	if (!options.list) {
		ksft_print_header();
		ksft_set_plan(planned);
	}
	for_each_case(test) {
		for (unsigned int m = 0; m < ARRAY_SIZE(modes) && !interrupted; m++) {
			if (!(selected_modes(test) & BIT(m)))
				continue;
			if (options.list)
				puts(full_name(test, m));
			else
				run_one(test, BIT(m), full_name(test, m));
		}
	}
	if (options.list)
		return EXIT_SUCCESS;
	ksft_finished();
}

int __attribute((weak)) main(int argc, char **argv)
{
	return run_cases(argc, argv);
}
