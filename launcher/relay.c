/* Acts on the frames of the server's answer, which dejafind/server/client.py describes.
 *
 * This process writes the output itself. So signals, job control, terminals and limits act on it as on any command,
 * and it needs no handler: when it ends, the server sees the connection close. */

#include "relay.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>

#include "bare.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << (number - 1))

enum { OUTPUT = 'O', MESSAGE = 'M', ON_FAILURE = 'F', INPUT = 'I', DECLINED = 'D', EXITED = 'E' };

struct frame {
    uint8_t kind, status, dies_of_sigpipe, unused;
    uint32_t size; /* of the text that follows */
};

static int connection;
static bool has_begun; /* input or output may have passed, so it is too late to run the command another way */
static uint64_t blocked_by_caller;
static struct {
    size_t start, end;
    char bytes[256 << 10];
} received;

/* Read until `size` bytes are at hand. False if the server has gone, or is stopped while there is still another way. */
static bool receive(size_t size)
{
    if (received.end - received.start >= size)
        return true;
    copy_bytes(received.bytes, received.bytes + received.start, received.end -= received.start);
    received.start = 0;
    while (received.end < size) {
        long got = SYSTEM(read, connection, received.bytes + received.end, sizeof received.bytes - received.end);
        if (got > 0)
            received.end += (size_t)got;
        else if (got == -EAGAIN && has_begun)
            becomes_ready(connection, POLLIN, NULL);
        else if (got != -EAGAIN || !is_attended(POLLIN))
            return false;
    }
    return true;
}

static bool take(void *into, size_t size)
{
    if (!receive(size))
        return false;
    copy_bytes(into, received.bytes + received.start, size);
    received.start += size;
    return true;
}

/* Gives 0, or the error. */
static int write_all(int descriptor, const char *text, size_t size)
{
    static bool blocks_signals;
    if (!blocks_signals) { /* Python ignores these two, so that a write fails instead */
        uint64_t signals = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ);
        SYSTEM(rt_sigprocmask, SIG_BLOCK, &signals, &blocked_by_caller, sizeof signals);
    }
    blocks_signals = has_begun = true;
    while (size) {
        long written = SYSTEM(write, descriptor, text, size);
        if (written >= 0)
            text += written, size -= (size_t)written;
        else if (written == -EAGAIN) /* the caller left its pipe non-blocking */
            becomes_ready(descriptor, POLLOUT, NULL);
        else
            return (int)-written;
    }
    return 0;
}

/* The size of the whole lines that start a text; all of it if there is none. */
static size_t whole_lines(const char *text, size_t size)
{
    for (size_t end = size; end; end--)
        if (text[end - 1] == '\n')
            return end;
    for (size_t end = size; end; end--) /* paths may end with NUL instead */
        if (!text[end - 1])
            return end;
    return size;
}

/* Each write ends with a whole line if it can, so that commands which share an output do not mix their lines.
 * False if the server has gone, or the output has failed. A lost message does no harm. */
static bool copy_text(int descriptor, size_t left)
{
    const size_t least = sizeof received.bytes / 4;
    while (left && receive(left < least ? left : least)) {
        const char *text = received.bytes + received.start;
        size_t size = received.end - received.start;
        size = size >= left ? left : whole_lines(text, size);
        int error = write_all(descriptor, text, size);
        if (descriptor == 1 && (answer.error = error))
            return false;
        received.start += size, left -= size;
    }
    return !left;
}

static bool send_input(void)
{
    static union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))]; /* its zeros are the descriptor */
    } rights;
    static struct iovec byte = {"", 1};
    static struct msghdr message = {
        .msg_iov = &byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    rights.header.cmsg_len = CMSG_LEN(sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    long sent;
    while ((sent = SYSTEM(sendmsg, connection, &message, MSG_NOSIGNAL)) == -EAGAIN)
        becomes_ready(connection, POLLOUT, NULL);
    has_begun |= sent == 1;
    return sent == 1;
}

/* A closed pipe is no failure, unless the command is to die of it. */
static enum outcome after_failed_write(void)
{
    answer.dies_of_sigpipe &= answer.error == EPIPE && !(blocked_by_caller & SIGNAL_BIT(SIGPIPE));
    if (answer.error != EPIPE || answer.dies_of_sigpipe)
        return WRITE_FAILED;
    answer.status = 0;
    return ANSWERED;
}

enum outcome relay_answer(int from)
{
    connection = from;
    struct frame frame;
    for (bool goes_on = true; goes_on && take(&frame, sizeof frame);) {
        if (frame.kind == OUTPUT || frame.kind == MESSAGE) {
            goes_on = copy_text(frame.kind == OUTPUT ? 1 : 2, frame.size);
        } else if (frame.kind == ON_FAILURE) {
            answer.status = frame.status;
            answer.dies_of_sigpipe = frame.dies_of_sigpipe;
            goes_on = frame.size < sizeof answer.failure_text && take(answer.failure_text, frame.size);
        } else if (frame.kind == EXITED) {
            answer.status = frame.status;
            return ANSWERED;
        } else if (frame.kind == DECLINED) {
            return NOT_SERVED;
        } else {
            goes_on = frame.kind == INPUT && send_input();
        }
    }
    return answer.error ? after_failed_write() : has_begun ? CUT_SHORT : NOT_SERVED;
}
