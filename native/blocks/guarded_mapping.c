#include "guarded_mapping.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "file_systems.h"

static struct guard {
    _Atomic uintptr_t start; /* 0 if it is free */
    _Atomic size_t length;
    atomic_bool has_faulted;
} guards[256];
#define END_OF_GUARDS (guards + sizeof guards / sizeof *guards)

static size_t guard_count;
static struct sigaction earlier;
static bool is_installed; /* though a later handler may have replaced ours, and may pass signals on to it */

static bool replace_by_zeros(uintptr_t address)
{
    for (struct guard *one = guards; one < END_OF_GUARDS; one++) {
        uintptr_t start = one->start;
        size_t length = one->length;
        if (start && address - start < length && start == one->start) {
            one->has_faulted = true;
            return mmap((void *)start, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
        }
    }
    return false;
}

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void on_bus_error(int number, siginfo_t *cause, void *context)
{
    int saved = errno;
    bool is_fault = cause->si_code > 0, is_mended = is_fault && replace_by_zeros((uintptr_t)cause->si_addr);
    errno = saved;
    if (is_mended || (!is_fault && earlier.sa_handler == SIG_IGN))
        return;
    if (!is_function(&earlier)) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(number, cause, context);
    } else {
        earlier.sa_handler(number);
    }
}

/* Whether a fault on this thread will come to our handler. Ours is never put over one that may call it. */
static bool install_handler(void)
{
    sigset_t blocked;
    struct sigaction now;
    if (pthread_sigmask(SIG_BLOCK, NULL, &blocked) || sigismember(&blocked, SIGBUS) || sigaction(SIGBUS, NULL, &now))
        return false;
    if (now.sa_sigaction == on_bus_error)
        return true;
    if (is_installed && is_function(&now))
        return false;
    earlier = now;
    now.sa_sigaction = on_bus_error;
    now.sa_flags = SA_SIGINFO | SA_ONSTACK | (earlier.sa_flags & (SA_NODEFER | SA_RESTART));
    return is_installed = !sigaction(SIGBUS, &now, NULL);
}

static void remove_idle_handler(void)
{
    struct sigaction now;
    if (!guard_count && !sigaction(SIGBUS, NULL, &now) && now.sa_sigaction == on_bus_error)
        is_installed = sigaction(SIGBUS, &earlier, NULL);
}

/* Mapping a hole would take memory for good on a tmpfs, and a file of sysfs may be a device's registers. */
static bool is_harmless_to_map(int descriptor, const struct stat *status)
{
    file_system_kind kind = kind_of_file_system(descriptor);
    return kind == ON_LOCAL_DISK || (kind == MAYBE_IN_MEMORY && status->st_blocks >= status->st_size / 512);
}

bool map_guarded(guarded_mapping *self, int descriptor)
{
    struct stat status;
    struct guard *guard = guards;
    while (guard < END_OF_GUARDS && guard->start)
        guard++;
    if (guard == END_OF_GUARDS || fstat(descriptor, &status) || !is_harmless_to_map(descriptor, &status) ||
        !install_handler())
        return false;
    size_t length = (size_t)status.st_size;
    uint8_t *start = mmap(NULL, length, PROT_READ, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) {
        remove_idle_handler();
        return false;
    }
    guard_count++;
    guard->has_faulted = false;
    guard->length = length;
    guard->start = (uintptr_t)start;
    *self = (guarded_mapping){start, length, descriptor, stamp_of_stat(&status), guard};
    return true;
}

void end_guard(guarded_mapping *self)
{
    self->guard->start = 0;
    guard_count--;
    remove_idle_handler();
}

/* A truncation zeroes the rest of its last page with no fault, so the stamp is compared too. A file that has
 * grown is taken as it was read, which is all that a read of a file being written could give. */
bool is_intact(const guarded_mapping *self)
{
    struct stat status;
    if (self->guard->has_faulted || fstat(self->descriptor, &status))
        return false;
    stamp now = stamp_of_stat(&status);
    return now.size > self->mapped.size || !memcmp(&now, &self->mapped, sizeof now);
}

bool has_lost_text(const guarded_mapping *self)
{
    struct stat status;
    return self->guard->has_faulted || fstat(self->descriptor, &status) || (size_t)status.st_size < self->length;
}
