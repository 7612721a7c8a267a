// SPDX-License-Identifier: GPL-2.0
#include <glob.h>
#include <libgen.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "features.h"

#define DISK_IMAGE	"ext4.img"	/* the start of an empty file system, beside the program */
#define LABEL_OFFSET	1144
#define LABEL_BYTES	16
#define SYSLOG_READ_ALL	3

char *region_mthp(size_t size)
{
	char *start = region_anon(size), folder[128];
	long before;

	snprintf(folder, sizeof(folder), THP_DIR "hugepages-%zukB", MTHP_BYTES / KB(1));
	set_knob(text("%s/enabled", folder), "madvise");
	before = read_number(text("%s/stats/anon_fault_alloc", folder));
	must(madvise(start, size, MADV_HUGEPAGE));
	span_write(NULL, (struct span){ start, size / MTHP_BYTES, MTHP_BYTES }, ZEROS);
	expect_that(read_number(text("%s/stats/anon_fault_alloc", folder)) - before, >=,
		    size / MTHP_BYTES);
	/* This keeps khugepaged away. */
	must(madvise(start, size, MADV_NOHUGEPAGE));
	return start;
}

struct span span_of_kind(enum memory kind, size_t pages)
{
	size_t size = PAGES(pages);

	switch (kind) {
	case MULTI_SIZE:
		return span_sampled(region_mthp(MTHP_BYTES), MTHP_BYTES);
	case PMD_SIZED:
		return span_sampled(region_huge(PMD_BYTES), PMD_BYTES);
	case SHMEM:
		return span_of(region_file(size, MAP_SHARED, memfd_of_size(size)), size);
	default:
		return span_anon(pages);
	}
}

void need_room_for_thp(void)
{
	if (!file_exists(THP_DIR "enabled"))
		skip("the kernel has no THP");
	if (KB(read_key("/proc/meminfo", "MemAvailable")) / 4 < PMD_BYTES)
		skip("too little memory for huge pages of %zu MB", PMD_BYTES / MB(1));
}

void collapse(void *start, size_t size)
{
	must(madvise(start, size, MADV_HUGEPAGE));
	while (madvise(start, size, MADV_COLLAPSE)) {
		expect(errno == EAGAIN, "MADV_COLLAPSE: %m");
		nap();
	}
}

static void format_disk(const char *device)
{
	static char image[MB(1)], found[KB(4)];
	int from, to = must(open(device, O_RDWR));
	char self[PATH_MAX] = "";
	size_t size;

	must(readlink(THIS_PROGRAM, self, sizeof(self) - 1));
	from = must(open(text("%s/" DISK_IMAGE, dirname(self)), O_RDONLY));
	must(pread(from, image, sizeof(found), 0));
	must(pread(to, found, sizeof(found), 0));
	if (memcmp(found + LABEL_OFFSET, image + LABEL_OFFSET, LABEL_BYTES)) {
		expect(!*found && !memcmp(found, found + 1, sizeof(found) - 1),
		       "%s is neither blank nor a test disk", device);
		size = must(pread(from, image, sizeof(image), 0));
		expect_that(must(pwrite(to, image, size, 0)), ==, size);
		must(fsync(to));
	}
	close(from);
	close(to);
}

/* The mount is attached nowhere, so it goes with the case's last file. */
static int mount_disk(void)
{
	const char *device = getenv("PTLOCAL_TEST_DISK");
	int context, root;

	if (!device)
		skip("needs a blank device in $PTLOCAL_TEST_DISK");
	format_disk(device);
	context = must(fsopen("ext4", 0));
	must(fsconfig(context, FSCONFIG_SET_STRING, "source", device, 0));
	must(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	root = must(fsmount(context, 0, 0));
	close(context);
	return root;
}

int disk_file(size_t size)
{
	int root = mount_disk(), fd = must(openat(root, ".", O_TMPFILE | O_RDWR, 0600));
	struct statvfs disk;

	close(root);
	must(fstatvfs(fd, &disk));
	if (size > disk.f_bavail * disk.f_frsize)
		skip("a file of %zu MB does not fit on the test disk", size / MB(1));
	must(ftruncate(fd, size));
	return fd;
}

int reopen(int fd, int flags)
{
	return must(open(text("/proc/self/fd/%d", fd), flags));
}

long vm_event(const char *name)
{
	return read_key("/proc/vmstat", name);
}

void drain_lru_batches(void)
{
	/* Every move drains them, even one that has nothing to do. */
	try_move_page(NULL, home_node());
}

static void do_nothing(void *unused)
{
}

/* fork() flushes the parent's whole address space, on every architecture. */
void flush_tlbs(struct span span)
{
	must(madvise(span.start, span_bytes(span), MADV_DONTFORK));
	join(spawn(do_nothing, NULL));
	must(madvise(span.start, span_bytes(span), MADV_DOFORK));
}

/* Linux does not flush after clearing accessed bits, with or without replicas. */
void make_old(struct span span)
{
	write_file("/proc/self/clear_refs", "1");
	flush_tlbs(span);
}

int open_idle_bitmap(void)
{
	return need_file("/sys/kernel/mm/page_idle/bitmap", O_RDWR);
}

bool frame_is_idle(int bitmap, uint64_t frame, bool mark)
{
	uint64_t bits = BIT(frame % 64);
	off_t offset = frame / 64 * sizeof(bits);

	if (mark)
		must(pwrite(bitmap, &bits, sizeof(bits), offset));
	/* Linux looks at the frames of a last, incomplete word too, but returns nothing. */
	if (!must(pread(bitmap, &bits, sizeof(bits), offset)))
		return frame_has(PAGES(frame), KPF_IDLE);
	return bits & BIT(frame % 64);
}

size_t idle_pages(int bitmap, struct span span, bool mark)
{
	size_t count = 0;

	for_each_page(page, span)
		count += frame_is_idle(bitmap, page_frame(page), mark);
	return count;
}

long foreign_replica_pages(void)
{
	long own, all;

	/* Reading a counter may itself add to the caller's replica. */
	do {
		own = counter(0, "replica_pages");
		all = system_counter("replica_pages");
	} while (own != counter(0, "replica_pages"));
	return all - own;
}

unsigned long code_returning(uint16_t value)
{
#ifdef __x86_64__
	return 0xb8 | value << 8 | 0xc3UL << 40;	/* mov $value, %eax; ret */
#else
	return 0x52800000 | value << 5 | 0xd65f03c0UL << 32;	/* mov w0, #value; ret */
#endif
}

void install_code(char *page, uint16_t value)
{
	*(unsigned long *)page = code_returning(value);
	__builtin___clear_cache(page, page + sizeof(long));
	must(mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC));
}

long run_code(void *page)
{
	/* The system call keeps this CPU from running instructions that it fetched earlier. */
	getppid();
	return ((int (*)(void))page)();
}

int address_bits(void)
{
	for (int bits = 56; bits > 32; bits--) {
		void *page = mmap((void *)BIT(bits - 1), PAGE_BYTES, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

		if (page != MAP_FAILED)
			must(munmap(page, PAGE_BYTES));
		if (page != MAP_FAILED || errno == EEXIST)
			return bits;
	}
	fail("nothing can be mapped above 4 GB");
}

static bool kernel_logged(const char *phrase)
{
	static char log[MB(1)];

	need_root();
	log[must(klogctl(SYSLOG_READ_ALL, log, sizeof(log) - 1))] = '\0';
	if (!strstr(log, "Linux version"))
		skip("the start of the kernel's log is gone");
	return strstr(log, phrase);
}

static bool cpu_flag(const char *flag)
{
	FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	char line[PATH_MAX];
	bool found = false;

	expect(cpuinfo, "opening cpuinfo: %m");
	while (!found && fgets(line, sizeof(line), cpuinfo)) {
		line[strcspn(line, "\n")] = ' ';
		found = !strncmp(line, "flags", 5) && strstr(line, text(" %s ", flag));
	}
	fclose(cpuinfo);
	return found;
}

bool machine_has(const char *property)
{
	/* arm64 tells user space of these in its log only. */
	static const char * const logged[][2] = {
		{ "kpti", "detected: Kernel page table isolation" },
		{ "hafdbs", "detected: Hardware dirty bit management" },
		{ "cnp", "detected: Common not Private" },
		{ "swpan", "using TTBR0_EL1 switching" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(logged); i++) {
		if (!strcmp(property, logged[i][0]))
			return kernel_logged(logged[i][1]);
	}
	if (!strcmp(property, "kvm"))
		return file_exists("/dev/kvm");
	return !strcmp(property, text("%zuk", PAGE_BYTES / KB(1))) ||
	       !strcmp(property, text("va%d", address_bits())) || cpu_flag(property);
}

const char *block_state(long block)
{
	return text(MEMORY_DIR "memory%ld/state", block);
}

static void restore_block(const char *state, const char *unused)
{
	try_write_file(state, "offline");
	if (try_write_file(state, "online_kernel"))
		note("could not bring %s back", state);
}

long movable_block(void)
{
	const char *pattern = text(NODE_DIR "node%d/memory[0-9]*", home_node());
	glob_t blocks;

	if (glob(pattern, 0, NULL, &blocks))
		skip("the kernel has no memory hotplug");
	/* The first and the last hold what the kernel allocated at boot. */
	for (size_t i = blocks.gl_pathc - 1; i-- > 1;) {
		long block = atol(strrchr(blocks.gl_pathv[i], 'y') + 1);
		int error = try_write_file(block_state(block), "offline");

		if (error == EPERM)
			skip("this architecture takes no boot memory offline");
		if (error)
			continue;
		at_case_end(restore_block, block_state(block), "");
		write_file(block_state(block), "online_movable");
		return block;
	}
	skip("no memory block of node %d can go offline", home_node());
}
