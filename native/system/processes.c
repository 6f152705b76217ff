#include "processes.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int spawn_in_new_session(pid_t *child, char **words, char **variables, const int *closed, size_t closed_count)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int descriptor = 0; !error && descriptor < 3; descriptor++)
        error = posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    for (size_t i = 0; !error && i < closed_count; i++)
        error = posix_spawn_file_actions_addclose(&actions, closed[i]);
    if (!error)
        error = posix_spawn_file_actions_addchdir_np(&actions, "/");
    if (!error)
        error = posix_spawn(child, words[0], &actions, &attributes, words, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static char bus_error_line[256];

static void on_bus_error(int number, siginfo_t *cause, void *context __attribute__((unused)))
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (cause->si_code != BUS_ADRERR) { /* not from a mapped file, so it ends the process as it would have */
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    while (atomic_flag_test_and_set(&reported)) /* another thread is writing the line, and will exit */
        pause();
    ssize_t written __attribute__((unused)) = write(STDERR_FILENO, bus_error_line, strlen(bus_error_line));
    _exit(2);
}

void exit_on_bus_error(const char *line)
{
    snprintf(bus_error_line, sizeof bus_error_line, "%s", line);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
}

uint64_t effective_capabilities(void)
{
    /* Version 3 of capget(2), spelled out because musl comes without the kernel's headers. */
    struct { uint32_t version, process; } header = {0x20080522, 0};
    struct { uint32_t effective, permitted, inheritable; } sets[2] = {0};
    syscall(SYS_capget, &header, sets);
    return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}
