/* Sends the command line to the server. dejafind/server/client.py describes the protocol, and relay.c does the rest.
 *
 * The request carries no descriptor. So a server that wakes after we gave up can neither take our input, nor print,
 * nor hold a pipe open. */

#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include "interpreter.h"
#include "relay.h"

#define TIMEOUT_MILLISECONDS 200

enum { NULL_INPUT, TEXT_INPUT, OTHER_INPUT };

struct request {
    uint64_t output_device, output_inode; /* zeros unless it is a regular file */
    uint32_t words_size, environment_size;
    uint8_t input, output_is_terminal, error_is_terminal, unused[5];
};

static int connection;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
/* The server removes this file once it runs again. Until then it spares other commands the time-out. */
static char stalled_mark[sizeof address.sun_path];

/* The paths are those of dejafind/engine/watcher_link.py. */
static bool find_socket(void)
{
    char fallback[32];
    const char *base = getenv("XDG_RUNTIME_DIR"), *directory = "/dejafind";
    if (!base || *base != '/') {
        sprintf(fallback, "/dejafind-%u", geteuid());
        base = "/tmp", directory = fallback;
    }
    if (strlen(base) + strlen(directory) + sizeof "/stalled" > sizeof stalled_mark)
        return false;
    strcpy(stpcpy(stpcpy(address.sun_path, base), directory), "/command");
    strcpy(stpcpy(stpcpy(stalled_mark, base), directory), "/stalled");
    return true;
}

static bool is_our_own_server(void)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid() && peer.pid > 0;
}

/* Wait for the connection to be ready. False, having left the mark, if the server has not read what we sent. */
static bool is_attended(short events)
{
    int unread;
    if (poll(&(struct pollfd){.fd = connection, .events = events}, 1, TIMEOUT_MILLISECONDS) > 0)
        return true;
    if (!ioctl(connection, TIOCOUTQ, &unread) && !unread) /* it is searching, and has found nothing so far */
        return true;
    close(open(stalled_mark, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600));
    return false;
}

static bool describe_descriptors(struct request *request)
{
    struct stat input, output;
    if (fstat(0, &input) || fstat(1, &output))
        return false;
    bool is_text = S_ISREG(input.st_mode) || S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
    bool is_null = S_ISCHR(input.st_mode) && input.st_rdev == makedev(1, 3);
    request->input = is_text ? TEXT_INPUT : is_null ? NULL_INPUT : OTHER_INPUT;
    if (S_ISREG(output.st_mode))
        request->output_device = output.st_dev, request->output_inode = output.st_ino;
    request->output_is_terminal = S_ISCHR(output.st_mode) && isatty(1);
    request->error_is_terminal = isatty(2);
    return true;
}

static size_t size_of(char **words)
{
    size_t size = 0;
    while (words && *words)
        size += strlen(*words++) + 1;
    return size;
}

static char *append(char *end, char **words)
{
    while (words && *words)
        end = stpcpy(end, *words++) + 1;
    return end;
}

static bool send_all(const char *data, size_t size)
{
    while (size) {
        ssize_t sent = send(connection, data, size, MSG_NOSIGNAL);
        if (sent >= 0)
            data += sent, size -= (size_t)sent;
        else if (errno != EAGAIN || !is_attended(POLLOUT))
            return false;
    }
    return true;
}

static bool send_request(char **argv)
{
    char directory[PATH_MAX];
    struct request request = {0};
    char *first[] = {getcwd(directory, sizeof directory), (char *)called_name(argv), NULL};
    if (!first[0] || directory[0] != '/' || !describe_descriptors(&request))
        return false;
    request.words_size = (uint32_t)(size_of(first) + size_of(argv + 1));
    request.environment_size = (uint32_t)size_of(environ);
    char *text = malloc(sizeof request + request.words_size + request.environment_size);
    if (!text)
        return false;
    char *end = append(append(append(mempcpy(text, &request, sizeof request), first), argv + 1), environ);
    bool is_sent = send_all(text, (size_t)(end - text));
    free(text);
    return is_sent;
}

int ask_server(char **argv)
{
    int status = NOT_SERVED;
    /* A number below 3 means that a standard descriptor is closed. Only the ordinary path handles that. */
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection > 2 && find_socket()) {
        if (connect(connection, (struct sockaddr *)&address, sizeof address))
            status = errno == ENOENT || errno == ECONNREFUSED ? NO_SERVER : NOT_SERVED;
        else if (is_our_own_server() && access(stalled_mark, F_OK) && send_request(argv) && is_attended(POLLIN))
            status = relay_answer(connection, called_name(argv));
    }
    close(connection);
    return status;
}
