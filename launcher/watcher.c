/* The launcher's side of the protocol with a watcher; dejafind/server/worker.py has the other.
 *
 *   worker:   a greeting, with its process id
 *   launcher: a length; the script, our name, the count of arguments, those, and the environment, each ending
 *             in NUL; and with these the three standard descriptors and the current directory
 *   worker:   a verdict: declined, an exit status, or a signal to die by
 *
 * Nothing is sent before the greeting. So a watcher that wakes after we gave up cannot answer a second time,
 * and one that never wakes cannot hold the caller's pipe open. */

#include "watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "interpreter.h"

#define PROTOCOL "dej1"
#define TIMEOUT_MILLISECONDS 200

enum { DECLINED = 'D', EXITED = 'E', SIGNALLED = 'S' };

static int connection;
static pid_t worker;

/* The address is that of dejafind/engine/watcher_link.py. */
static bool connect_to_watcher(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *base = getenv("XDG_RUNTIME_DIR");
    size_t length = base && *base == '/'
                        ? snprintf(address.sun_path, sizeof address.sun_path, "%s/dejafind/search", base)
                        : snprintf(address.sun_path, sizeof address.sun_path, "/tmp/dejafind-%u/search", geteuid());
    struct ucred peer;
    socklen_t size = sizeof peer;
    return length < sizeof address.sun_path && !connect(connection, (struct sockaddr *)&address, sizeof address) &&
           !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid() && peer.pid > 0;
}

static bool is_readable_soon(void)
{
    return poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, TIMEOUT_MILLISECONDS) > 0;
}

static bool is_greeted(void)
{
    struct {
        char protocol[4];
        int32_t worker;
    } greeting;
    if (!is_readable_soon() || read(connection, &greeting, sizeof greeting) != sizeof greeting)
        return false;
    worker = greeting.worker;
    return !memcmp(greeting.protocol, PROTOCOL, 4) && worker > 1 && !fcntl(connection, F_SETFL, 0);
}

static bool write_request(struct iovec *request, const char *script, int argc, char **argv)
{
    FILE *text = open_memstream((char **)&request->iov_base, &request->iov_len);
    if (!text)
        return false;
    fprintf(text, "size%s%c%s%c%d%c", script, 0, called_name(argv), 0, argc - 1, 0);
    for (char **word = argv + 1; *word; word++)
        fwrite(*word, strlen(*word) + 1, 1, text);
    for (char **word = environ; word && *word; word++)
        fwrite(*word, strlen(*word) + 1, 1, text);
    if (ferror(text) | fclose(text))
        return false;
    memcpy(request->iov_base, &(uint32_t){request->iov_len - 4}, 4);
    return true;
}

/* The worker does nothing with a request that is not whole. */
static bool send_request(struct iovec request)
{
    int descriptors[] = {0, 1, 2, open(".", O_PATH | O_DIRECTORY | O_CLOEXEC)};
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof descriptors)];
    } rights = {.room = {0}};
    rights.header.cmsg_len = CMSG_LEN(sizeof descriptors);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), descriptors, sizeof descriptors);
    struct msghdr message = {
        .msg_iov = &request, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    return sendmsg(connection, &message, MSG_NOSIGNAL) == (ssize_t)request.iov_len;
}

static void raise_with_default_action(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    void (*handler)(int) = signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    signal(number, handler);
}

/* Kill or stop the worker, then ourselves, so that it prints nothing after the shell's prompt. It has no other client
 * until we close the connection. */
static void relay(int number)
{
    int error = errno;
    kill(worker, number == SIGTSTP ? SIGSTOP : SIGKILL);
    if (number != SIGTSTP)
        is_readable_soon();
    raise_with_default_action(number);
    kill(worker, SIGCONT);
    errno = error;
}

/* Any other signal that ends us closes the connection, and the watcher then kills the worker. */
static void handle_signals(void (*handler)(int))
{
    static const int relayed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};
    for (size_t i = 0; i < sizeof relayed / sizeof *relayed; i++) {
        struct sigaction now;
        if (!sigaction(relayed[i], NULL, &now) && now.sa_handler != SIG_IGN)
            signal(relayed[i], handler);
    }
}

static int await_verdict(char **argv)
{
    uint8_t verdict[2] = {0};
    handle_signals(relay);
    while (recv(connection, verdict, sizeof verdict, MSG_WAITALL) < 0 && errno == EINTR)
        continue;
    handle_signals(SIG_DFL);
    if (verdict[0] == DECLINED)
        return NOT_SERVED;
    if (verdict[0] == EXITED)
        return verdict[1];
    if (verdict[0] == SIGNALLED)
        raise_with_default_action(verdict[1]);
    fprintf(stderr, "%s: the watcher ended before the answer was whole; run the command again\n", called_name(argv));
    return 2;
}

int ask_watcher(const char *script, int argc, char **argv)
{
    struct iovec request;
    int status = NOT_SERVED;
    /* A number below 3 means that a standard descriptor is closed. Only the ordinary path handles that. */
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection > 2 && connect_to_watcher() && write_request(&request, script, argc, argv) && is_greeted() &&
        send_request(request))
        status = await_verdict(argv);
    close(connection);
    return status;
}
