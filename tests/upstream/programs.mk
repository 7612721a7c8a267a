# Builds Linux's mm selftests statically into the current folder; see ./build.
# Linux's own Makefile writes into its source tree, and compiles the shared
# files again for each of the fifty programs.

SOURCE := $(TREE)/tools/testing/selftests/mm

CFLAGS := -O2 -w -D_GNU_SOURCE= -U_FORTIFY_SOURCE -I. -iquote $(SOURCE) -I$(SOURCE)/.. -I$(TREE) \
	-isystem kbuild/usr/include -isystem $(TREE)/tools/include/uapi -idirafter $(LIBS)/usr/include
LDFLAGS := -static -s -L$(LIBS)/usr/lib/$(TRIPLET)
LDLIBS := -lpthread -lm

all: $(PROGRAMS)

# Those of these files that this version has.
shared = $(patsubst %.c,%.o,$(wildcard $(1:=.c)))

$(PROGRAMS): %: %.o $(call shared,vm_util thp_settings hugepage_settings)
uffd-stress uffd-unit-tests uffd-wp-mremap: uffd-common.o
protection_keys pkey_sighandler_tests: $(call shared,pkey_util)
mlock-random-test memfd_secret: LDLIBS += -lcap
ksm_tests migration rmap: LDLIBS += -lnuma

ifeq ($(TRIPLET),x86_64-linux-gnu)
protection_keys.o pkey_sighandler_tests.o pkey_util.o: CFLAGS += -mxsave
endif

# Linux 6.12.117 forgets this header.
khugepaged.o: CFLAGS += -include ../kselftest.h

# It would announce liburing, but the lab's kernels have no io_uring.
cow.o gup_longterm.o: local_config.h local_config.h_gen
local_config.h local_config.h_gen:
	touch $@

.DELETE_ON_ERROR:
