/* Sends the command line to the server. dejafind/server/client.py describes the protocol, and relay.c does the rest.
 *
 * The request carries no descriptor. So a server that wakes after we gave up can neither take our input, nor print,
 * nor hold a pipe open. */

#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#include "bare.h"
#include "relay.h"

#define TIMEOUT_NANOSECONDS 200000000
#define NULL_DEVICE 0x103

enum { NULL_INPUT, TEXT_INPUT, OTHER_INPUT };

struct request {
    uint64_t output_device, output_inode; /* zeros unless it is a regular file */
    uint32_t words_size, environment_size;
    uint8_t input, output_is_terminal, error_is_terminal, unused[5];
};

struct answer answer;

static int connection;
static struct ucred peer;
static struct sockaddr_un address;
/* The server removes this file once it runs again. Until then it spares other commands the time-out. */
static char stalled_mark[sizeof address.sun_path];
static struct {
    size_t size;
    char bytes[64 << 10];
} unsent;

/* The value of a variable, whose name is given with its "=". */
static const char *value_of(const char *name, char **environment)
{
    for (; *environment; environment++) {
        size_t same = 0;
        while (name[same] && name[same] == (*environment)[same])
            same++;
        if (!name[same])
            return *environment + same;
    }
    return "";
}

static char *write_number(char *to, unsigned number)
{
    if (number >= 10)
        to = write_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

/* The paths are those of dejafind/engine/server_link.py. */
static bool find_socket(char **environment, unsigned user)
{
    const char *base = value_of("XDG_RUNTIME_DIR=", environment);
    char *end;
    if (*base != '/')
        end = write_number(copy_string(address.sun_path, "/tmp/dejafind-"), user);
    else if (length_of(base) + sizeof "/dejafind/command" <= sizeof address.sun_path)
        end = copy_string(copy_string(address.sun_path, base), "/dejafind");
    else
        return false;
    copy_string(copy_string(stalled_mark, address.sun_path), "/stalled");
    copy_string(end, "/command");
    address.sun_family = AF_UNIX;
    return true;
}

static bool is_server_of(unsigned user)
{
    socklen_t size = sizeof peer;
    return !SYSTEM(getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == user && peer.pid > 0;
}

/* Whether a signal or a debugger has stopped the server. Its state follows its name, which may hold a ")". */
static bool is_stopped(void)
{
    static char path[sizeof "/proc/4294967295/stat"], line[64];
    copy_string(write_number(copy_string(path, "/proc/"), (unsigned)peer.pid), "/stat");
    long file = SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    long size = SYSTEM(read, file, line, sizeof line);
    SYSTEM(close, file);
    for (long at = size - 3; at >= 0; at--)
        if (line[at] == ')')
            return line[at + 2] == 'T' || line[at + 2] == 't';
    return false;
}

bool is_attended(short events)
{
    while (!becomes_ready(connection, events, &(struct timespec){.tv_nsec = TIMEOUT_NANOSECONDS})) {
        /* A server that has read it all and still runs is searching, and has found nothing so far. */
        int unread;
        if (SYSTEM(ioctl, connection, TIOCOUTQ, &unread) || unread || is_stopped()) {
            SYSTEM(mknodat, AT_FDCWD, stalled_mark, S_IFREG | 0600);
            return false;
        }
    }
    return true;
}

static bool is_terminal(int descriptor)
{
    struct termios settings;
    return !SYSTEM(ioctl, descriptor, TCGETS, &settings);
}

static bool describe_descriptors(struct request *request)
{
    struct stat input, output;
    if (SYSTEM(fstat, 0, &input) || SYSTEM(fstat, 1, &output))
        return false;
    bool is_text = S_ISREG(input.st_mode) || S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
    bool is_null = S_ISCHR(input.st_mode) && input.st_rdev == NULL_DEVICE;
    request->input = is_text ? TEXT_INPUT : is_null ? NULL_INPUT : OTHER_INPUT;
    if (S_ISREG(output.st_mode))
        request->output_device = output.st_dev, request->output_inode = output.st_ino;
    request->output_is_terminal = S_ISCHR(output.st_mode) && is_terminal(1);
    request->error_is_terminal = is_terminal(2);
    return true;
}

static bool flush(void)
{
    for (size_t done = 0; done < unsent.size;) {
        long sent = SYSTEM(sendto, connection, unsent.bytes + done, unsent.size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (sent != -EAGAIN || !is_attended(POLLOUT))
            return false;
    }
    unsent.size = 0;
    return true;
}

static uint32_t size_of(char **words)
{
    size_t size = 0;
    while (*words)
        size += length_of(*words++) + 1;
    return (uint32_t)size;
}

/* Add the words to the request, each with its NUL. */
static bool send_words(char **words)
{
    for (; *words; words++) {
        const char *letter = *words;
        do {
            if (unsent.size == sizeof unsent.bytes && !flush())
                return false;
        } while ((unsent.bytes[unsent.size++] = *letter++));
    }
    return true;
}

static bool send_request(char **argv, char **environment)
{
    static struct request request;
    char directory[PATH_MAX];
    char *first[] = {directory, (char *)last_part(argv[0]), NULL};
    if (SYSTEM(getcwd, directory, sizeof directory) < 0 || directory[0] != '/' || !describe_descriptors(&request))
        return false;
    request.words_size = size_of(first) + size_of(argv + 1);
    request.environment_size = size_of(environment);
    copy_bytes(unsent.bytes, &request, unsent.size = sizeof request);
    return send_words(first) && send_words(argv + 1) && send_words(environment) && flush();
}

void ask_server(char **argv, char **environment)
{
    unsigned user = (unsigned)SYSTEM(geteuid, 0);
    answer.outcome = NOT_SERVED;
    /* A number below 3 means that a standard descriptor is closed. Only the ordinary path handles that. */
    connection = (int)SYSTEM(socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection > 2 && find_socket(environment, user)) {
        long error = -SYSTEM(connect, connection, &address, sizeof address);
        if (error == ENOENT || error == ECONNREFUSED)
            answer.outcome = NO_SERVER;
        else if (!error && is_server_of(user) && SYSTEM(faccessat, AT_FDCWD, stalled_mark, F_OK) &&
                 send_request(argv, environment) && is_attended(POLLIN))
            answer.outcome = relay_answer(connection);
    }
    SYSTEM(close, connection);
}
