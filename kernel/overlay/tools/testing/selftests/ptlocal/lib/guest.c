// SPDX-License-Identifier: GPL-2.0
#include "guest.h"

#define KVM_DEBUGFS	"/sys/kernel/debug/kvm/"

/* The guest's code is at 0. Each vCPU's orders are in the page after it. */
enum { ORDER_START, ORDER_END, ORDER_STEP, ORDER_ADD, ORDER_HYPERCALL, ORDER_WORDS = 16 };

static uint32_t orders_address(int vcpu)
{
	return PAGE_BYTES + vcpu * ORDER_WORDS * sizeof(uint32_t);
}

#ifdef __x86_64__
asm(".pushsection .rodata\n"
"	.globl guest_code, guest_code_end\n"
"guest_code: .code32\n"
"0:	mov (%edi), %ebx\n"
"	mov 4(%edi), %ecx\n"
"	mov 8(%edi), %edx\n"
"	mov 12(%edi), %esi\n"
"	mov 16(%edi), %eax\n"
"	test %eax, %eax\n"
"	jz 1f\n"
"	vmcall\n"
"	jmp 3f\n"
"1:	test %esi, %esi\n"
"	jz 2f\n"
"	lock add %esi, (%ebx)\n"
"2:	add (%ebx), %eax\n"
"	add %edx, %ebx\n"
"	cmp %ecx, %ebx\n"
"	jb 1b\n"
"3:	out %eax, $0x10\n"
"	jmp 0b\n"
"guest_code_end: .code64\n"
".popsection");

/* Flat 32-bit protected mode. */
static void reset_vcpu(struct guest *guest, int vcpu)
{
	struct kvm_segment flat = { .limit = -1, .type = 3, .present = 1, .db = 1, .s = 1, .g = 1 };
	struct kvm_regs registers = { .rdi = orders_address(vcpu), .rflags = 2 };
	struct kvm_sregs system;

	if (!vcpu)
		must(ioctl(guest->vm, KVM_SET_TSS_ADDR, 0xfffbd000));
	must(ioctl(guest->vcpus[vcpu], KVM_GET_SREGS, &system));
	system.cs = system.ds = system.es = system.ss = flat;
	system.cs.type = 11;
	system.cr0 |= 1;
	must(ioctl(guest->vcpus[vcpu], KVM_SET_SREGS, &system));
	must(ioctl(guest->vcpus[vcpu], KVM_SET_REGS, &registers));
}

static uint32_t report(struct kvm_run *run)
{
	expect_that(run->exit_reason, ==, KVM_EXIT_IO);
	return *(uint32_t *)((char *)run + run->io.data_offset);
}

long guest_faults(void)
{
	return read_number(KVM_DEBUGFS "pf_taken");
}
#else
asm(".pushsection .rodata\n"
"	.globl guest_code, guest_code_end\n"
"	.balign 4\n"
"guest_code:\n"
"0:	ldp w1, w2, [x0]\n"
"	ldp w3, w4, [x0, #8]\n"
"	mov w5, #0\n"
"1:	ldr w6, [x1]\n"
"	cbz w4, 2f\n"
"	add w6, w6, w4\n"
"	str w6, [x1]\n"
"2:	add w5, w5, w6\n"
"	add x1, x1, x3\n"
"	cmp x1, x2\n"
"	b.lo 1b\n"
"	str w5, [x7]\n"
"	b 0b\n"
"guest_code_end:\n"
".popsection");

static void set_register(int vcpu, uint64_t index, uint64_t value)
{
	struct kvm_one_reg request = {
		KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | index, (uintptr_t)&value
	};

	must(ioctl(vcpu, KVM_SET_ONE_REG, &request));
}

static void reset_vcpu(struct guest *guest, int vcpu)
{
	struct kvm_vcpu_init target;
	int fd = guest->vcpus[vcpu];

	must(ioctl(guest->vm, KVM_ARM_PREFERRED_TARGET, &target));
	must(ioctl(fd, KVM_ARM_VCPU_INIT, &target));
	set_register(fd, KVM_REG_ARM_CORE_REG(regs.pc), 0);
	set_register(fd, KVM_REG_ARM_CORE_REG(regs.regs[0]), orders_address(vcpu));
	/* It reports by a write where there is no memory. */
	set_register(fd, KVM_REG_ARM_CORE_REG(regs.regs[7]), PAGES(2));
}

static uint32_t report(struct kvm_run *run)
{
	uint32_t value;

	expect_that(run->exit_reason, ==, KVM_EXIT_MMIO);
	expect_that(run->mmio.phys_addr, ==, PAGES(2));
	memcpy(&value, run->mmio.data, sizeof(value));
	return value;
}

/* KVM has no statistic for them here. The guest's reports are faults too, and are left out. */
long guest_faults(void)
{
	write_file(trace_file("events/kvm/kvm_guest_fault/filter"), text("ipa != %zu", PAGES(2)));
	write_file(trace_file("events/kvm/kvm_guest_fault/enable"), "1");
	return trace_lines("kvm_guest_fault");
}
#endif

static void set_slot(struct guest *guest, int slot, uint64_t address, char *memory, size_t size,
		     uint32_t flags)
{
	struct kvm_userspace_memory_region region = {
		slot, flags, address, size, (uintptr_t)memory
	};

	must(ioctl(guest->vm, KVM_SET_USER_MEMORY_REGION, &region));
}

struct guest *guest_create_with(int vcpus)
{
	struct guest *guest = calloc(1, sizeof(*guest));
	int kvm = open("/dev/kvm", O_RDWR);
	char *memory = region_anon(PAGES(2));

	if (kvm < 0)
		skip("cannot open /dev/kvm: %m");
	memcpy(memory, guest_code, guest_code_end - guest_code);
	guest->orders = (uint32_t *)(memory + PAGE_BYTES);
	guest->vm = must(ioctl(kvm, KVM_CREATE_VM, 0));
#ifdef __aarch64__
	/* Split huge pages when dirty logging starts, as x86 does unasked. */
	must(ioctl(guest->vm, KVM_ENABLE_CAP, &(struct kvm_enable_cap){
		.cap = 228 /* KVM_CAP_ARM_EAGER_SPLIT_CHUNK_SIZE */, .args = { PMD_BYTES } }));
#endif
	set_slot(guest, 0, 0, memory, PAGES(2), 0);

	guest->nr_vcpus = vcpus;
	for (int vcpu = 0; vcpu < vcpus; vcpu++) {
		guest->vcpus[vcpu] = must(ioctl(guest->vm, KVM_CREATE_VCPU, vcpu));
		guest->runs[vcpu] = (void *)must(mmap(NULL, ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0),
						      PROT_RW, MAP_SHARED, guest->vcpus[vcpu], 0));
		reset_vcpu(guest, vcpu);
	}
	close(kvm);
	return guest;
}

void guest_set_data(struct guest *guest, char *data, size_t size, uint32_t flags)
{
	if (guest->data && guest->data != data)
		set_slot(guest, GUEST_DATA_SLOT, GUEST_DATA, guest->data, 0, 0);
	set_slot(guest, GUEST_DATA_SLOT, GUEST_DATA, data, size, flags);
	guest->data = data;
	guest->pages = size / PAGE_BYTES;
}

void guest_add_slot(struct guest *guest, int slot, size_t size, uint32_t flags)
{
	char *memory = region_address(size, PMD_BYTES);

	region_map_at(memory, size, MAP_PRIVATE | MAP_NORESERVE, -1);
	set_slot(guest, slot, MB(4096), memory, size, flags);
}

long guest_exits(void)
{
	return read_number(KVM_DEBUGFS "exits");
}

static long run(struct guest *guest, int vcpu)
{
	while (ioctl(guest->vcpus[vcpu], KVM_RUN, 0)) {
		if (errno != EINTR)
			return -errno;
	}
	return report(guest->runs[vcpu]);
}

long try_guest_pass(struct guest *guest, int vcpu, size_t first, size_t step, uint32_t add)
{
	uint32_t *orders = guest->orders + vcpu * ORDER_WORDS;

	orders[ORDER_START] = GUEST_DATA + PAGES(first);
	orders[ORDER_END] = GUEST_DATA + PAGES(guest->pages);
	orders[ORDER_STEP] = PAGES(step);
	orders[ORDER_ADD] = add;
	orders[ORDER_HYPERCALL] = 0;
	return run(guest, vcpu);
}

uint32_t guest_pass(struct guest *guest, int vcpu, size_t first, size_t step, uint32_t add)
{
	long sum = try_guest_pass(guest, vcpu, first, step, add);

	expect(sum >= 0, "KVM_RUN: %s", strerror(-sum));
	return sum;
}

void guest_enter(struct guest *guest, int vcpu)
{
	long sum;

	/* It reads the first word of its code. */
	memset(guest->orders + vcpu * ORDER_WORDS, 0, ORDER_WORDS * sizeof(uint32_t));
	sum = run(guest, vcpu);
	expect(sum >= 0, "KVM_RUN: %s", strerror(-sum));
}

int32_t guest_hypercall(struct guest *guest, uint32_t number, const uint32_t arguments[4])
{
	long answer;

	memcpy(guest->orders, arguments, 4 * sizeof(*arguments));
	guest->orders[ORDER_HYPERCALL] = number;
	answer = run(guest, 0);
	expect(answer >= 0, "KVM_RUN: %s", strerror(-answer));
	return answer;
}
