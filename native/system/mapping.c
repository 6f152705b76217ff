#include "system/mapping.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/param.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

char *map_shared(int descriptor, size_t length, bool writable, bool *synchronous)
{
    int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    char *start = mmap(NULL, length, protection, SYNCHRONOUS_MAP_FLAGS, descriptor, 0);
    if (!(*synchronous = start != MAP_FAILED))
        start = mmap(NULL, length, protection, MAP_SHARED, descriptor, 0);
    return start == MAP_FAILED ? NULL : start;
}

char *map_private(size_t length)
{
    char *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

char *map_private_huge(size_t length, size_t huge)
{
    enum { HUGE_PAGE = 2 << 20 };
    if (huge < HUGE_PAGE || huge > length)
        return map_private(length);
    char *mapped = map_private(length + HUGE_PAGE);
    if (!mapped)
        return NULL;
    size_t before = -(uintptr_t)mapped % HUGE_PAGE, size = roundup(length, (size_t)getpagesize());
    munmap(mapped, before);
    munmap(mapped + before + size, HUGE_PAGE - before);
    madvise(mapped + before, huge / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return mapped + before;
}

void unmap(char *start, size_t length)
{
    munmap(start, length);
}

int sync_pages(char *start, size_t length)
{
    size_t before = (uintptr_t)start % getpagesize();
    return msync(start - before, length + before, MS_SYNC);
}

int populate_pages(char *start, size_t length)
{
    size_t before = (uintptr_t)start % getpagesize();
    return madvise(start - before, length + before, MADV_POPULATE_WRITE);
}

void start_writing_pages(int descriptor, off_t offset, off_t length)
{
    sync_file_range(descriptor, offset, length, SYNC_FILE_RANGE_WRITE);
}
