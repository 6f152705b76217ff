/* Acts on the frames of the server's answer, which dejafind/server/client.py describes.
 *
 * This process writes the output itself. So signals, job control, terminals and limits act on it as on any command,
 * and it needs no handler: when it ends, the server sees the connection close. */

#include "relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server.h"

enum { OUTPUT = 'O', MESSAGE = 'M', ON_FAILURE = 'F', INPUT = 'I', DECLINED = 'D', EXITED = 'E' };

struct frame {
    uint8_t kind, status, signal, unused;
    uint32_t size; /* of the text that follows */
};

static int connection;
static bool has_begun; /* input or output may have passed, so it is too late to run the command another way */
static struct {
    size_t start, end;
    struct frame on_failure;
    char failure_text[128];
    char bytes[256 << 10];
} received;

static void wait_for(int descriptor, short events)
{
    poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, -1);
}

/* Read until `size` bytes are at hand. False if the server has gone. */
static bool receive(size_t size)
{
    if (received.end - received.start >= size)
        return true;
    memmove(received.bytes, received.bytes + received.start, received.end -= received.start);
    received.start = 0;
    while (received.end < size) {
        ssize_t got = read(connection, received.bytes + received.end, sizeof received.bytes - received.end);
        if (got > 0)
            received.end += (size_t)got;
        else if (got < 0 && errno == EAGAIN)
            wait_for(connection, POLLIN);
        else
            return false;
    }
    return true;
}

static bool take(void *into, size_t size)
{
    if (!receive(size))
        return false;
    memcpy(into, received.bytes + received.start, size);
    received.start += size;
    return true;
}

static bool write_all(int descriptor, const char *text, size_t size)
{
    static bool ignores_signals;
    if (!ignores_signals) { /* as Python does, so that both paths meet an error instead */
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
    }
    ignores_signals = has_begun = true;
    while (size) {
        ssize_t written = write(descriptor, text, size);
        if (written >= 0)
            text += written, size -= (size_t)written;
        else if (errno == EAGAIN) /* the caller left its pipe non-blocking */
            wait_for(descriptor, POLLOUT);
        else
            return false;
    }
    return true;
}

enum outcome { COPIED, SERVER_GONE, WRITE_FAILED };

/* Each write ends with a whole line if it can, so that commands which share an output do not mix their lines. */
static enum outcome copy_text(int descriptor, size_t left)
{
    const size_t least = sizeof received.bytes / 4;
    while (left) {
        if (!receive(left < least ? left : least))
            return SERVER_GONE;
        const char *text = received.bytes + received.start, *last;
        size_t size = received.end - received.start;
        if (size >= left)
            size = left;
        else if ((last = memrchr(text, '\n', size)) || (last = memrchr(text, '\0', size)))
            size = (size_t)(last - text) + 1;
        if (!write_all(descriptor, text, size) && descriptor == 1) /* a lost message does no harm */
            return WRITE_FAILED;
        received.start += size, left -= size;
    }
    return COPIED;
}

static bool send_input(void)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } rights = {.room = {0}}; /* which makes the descriptor 0 */
    rights.header.cmsg_len = CMSG_LEN(sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    struct iovec byte = {"", 1};
    struct msghdr message = {
        .msg_iov = &byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    while (sendmsg(connection, &message, MSG_NOSIGNAL) != 1) {
        if (errno != EAGAIN)
            return false;
        wait_for(connection, POLLOUT);
    }
    return has_begun = true;
}

/* End by a signal, if there is one and the caller does not block it. Otherwise give the status. */
static int end_with(int status, int number)
{
    if (number) {
        signal(number, SIG_DFL);
        raise(number);
    }
    return status;
}

static int report_failure(void)
{
    if (errno == EPIPE)
        return end_with(0, received.on_failure.signal);
    fprintf(stderr, "%s%s\n", received.failure_text, strerror(errno));
    return received.on_failure.status;
}

int relay_answer(int from, const char *name)
{
    connection = from;
    struct frame frame;
    for (bool goes_on = true; goes_on && take(&frame, sizeof frame);) {
        if (frame.kind == OUTPUT || frame.kind == MESSAGE) {
            enum outcome outcome = copy_text(frame.kind == OUTPUT ? 1 : 2, frame.size);
            if (outcome == WRITE_FAILED)
                return report_failure();
            goes_on = outcome == COPIED;
        } else if (frame.kind == ON_FAILURE) {
            received.on_failure = frame;
            goes_on = frame.size < sizeof received.failure_text && take(received.failure_text, frame.size);
        } else if (frame.kind == EXITED) {
            return end_with(frame.status, frame.signal);
        } else if (frame.kind == DECLINED) {
            return NOT_SERVED;
        } else {
            goes_on = frame.kind == INPUT && send_input();
        }
    }
    if (!has_begun)
        return NOT_SERVED;
    fprintf(stderr, "%s: the server ended before the answer was whole; run the command again\n", name);
    return 2;
}
