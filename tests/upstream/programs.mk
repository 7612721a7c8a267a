# Builds Linux's mm selftests statically into the current folder; see ./build.
# Linux's own Makefile writes into its source tree, and compiles the shared
# files again for each of the fifty programs.

SOURCE := $(TREE)/tools/testing/selftests/mm

# The programs are here already; the files that they share are not.
vpath %.c $(SOURCE)

CFLAGS := -O2 -w -D_GNU_SOURCE= -U_FORTIFY_SOURCE -I. -iquote $(SOURCE) -I$(TREE) -isystem kbuild/usr/include \
	-isystem $(TREE)/tools/include/uapi -idirafter $(LIBS)/usr/include
LDFLAGS := -static -s -L$(LIBS)/usr/lib/$(TRIPLET)
LDLIBS := -lpthread -lm

all: $(PROGRAMS)

$(PROGRAMS): %: %.o vm_util.o thp_settings.o
uffd-stress uffd-unit-tests: uffd-common.o
mlock-random-test memfd_secret: LDLIBS += -lcap
ksm_tests migration: LDLIBS += -lnuma

ifeq ($(TRIPLET),x86_64-linux-gnu)
protection_keys.o pkey_sighandler_tests.o: CFLAGS += -mxsave
endif

# Linux 6.12.117 forgets this header.
khugepaged.o: CFLAGS += -include ../kselftest.h

# It would announce liburing, but the lab's kernels have no io_uring.
cow.o gup_longterm.o: local_config.h
local_config.h:
	touch $@

.DELETE_ON_ERROR:
