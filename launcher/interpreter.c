/* Starts Python on the script `dejafind`, which lies beside this program.
 *
 * The installer writes its interpreter into that script's first line. The kernel could run it from there, but
 * not with -I -S, which keep out the user's variables and save the time that `site` takes, nor from a path
 * with spaces. What is changed here for Python's sake is put back by dejafind/cli/process.py. */

#include "interpreter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bare.h"

#define SCRIPT "dejafind"
#define SCRIPT_SIZE (PATH_MAX + sizeof SCRIPT)
#define HEAD_SIZE (2 * PATH_MAX)

const char *called_name(char **argv)
{
    return last_part(argv[0]);
}

/* Step over `start` if the text begins with it. */
static bool skip(char **text, const char *start)
{
    if (strncmp(*text, start, strlen(start)) != 0)
        return false;
    *text += strlen(start);
    return true;
}

/* The directory that really holds this program, with its final slash. */
static bool find_directory(char directory[PATH_MAX])
{
    ssize_t size = readlink("/proc/self/exe", directory, PATH_MAX - 1);
    if (size > 0)
        directory[size] = '\0';
    else if (!realpath((const char *)getauxval(AT_EXECFN), directory))
        return false;
    directory[last_part(directory) - directory] = '\0';
    return true;
}

/* The directory that holds the last of the symbolic links through which this program was started. */
static bool find_directory_of_link(char directory[PATH_MAX])
{
    char path[2 * PATH_MAX], target[PATH_MAX];
    snprintf(path, sizeof path, "%s", (const char *)getauxval(AT_EXECFN));
    int links = 0;
    for (ssize_t size; links < 40 && (size = readlink(path, target, PATH_MAX - 1)) > 0; links++) {
        target[size] = '\0';
        strcpy(path + (last_part(path) - path), ".");
        if (!realpath(path, directory) || strlen(directory) > PATH_MAX - 2)
            return false;
        strcat(directory, "/");
        snprintf(path, sizeof path, "%s%s", target[0] == '/' ? "" : directory, target);
    }
    return links > 0;
}

static bool read_head(const char *directory, char script[SCRIPT_SIZE], char head[HEAD_SIZE])
{
    snprintf(script, SCRIPT_SIZE, "%s" SCRIPT, directory);
    int file = open(script, O_RDONLY);
    ssize_t size = file < 0 ? -1 : read(file, head, HEAD_SIZE - 1);
    if (size < 0)
        return false;
    close(file);
    head[size] = '\0';
    return true;
}

/* Cut off a shell word and remove its quotes. False if only a shell can tell what it means. */
static bool unquote(char *word)
{
    char *out = word, quote = 0;
    for (; *word && (quote || *word != ' '); word++) {
        if (quote != '\'' && strchr("$`\\", *word))
            return false;
        if (*word == quote)
            quote = 0;
        else if (!quote && (*word == '\'' || *word == '"'))
            quote = *word;
        else
            *out++ = *word;
    }
    *out = '\0';
    return !quote;
}

/* The Python that the head of the script names, or NULL if it names none beyond doubt. */
static char *named_python(char *head, const char *directory)
{
    char *python = head;
    if (skip(&python, "#!/bin/sh\n'''exec' ")) { /* the form for a path that the kernel cannot take */
        bool beside = skip(&python, "\"$(dirname -- \"$(realpath -- \"$0\")\")\"/"); /* a relocatable venv */
        if (!unquote(python) || (beside && asprintf(&python, "%s%s", directory, python) < 0))
            return NULL;
    } else if (skip(&python, "#!")) {
        python += strspn(python, " ");
        python[strcspn(python, "\r\n")] = '\0';
        char *flags = strstr(last_part(python), " -"); /* pipx and distributions add some */
        if (flags)
            *flags = '\0';
        if (strchr(python, ' ') && access(python, F_OK) != 0) /* a program and its argument, not one path */
            return NULL;
    }
    char *name = (char *)last_part(python);
    return python[0] == '/' && skip(&name, "python") ? python : NULL;
}

/* Rename a variable with the prefix _DEJA_, so that Python does not see it and cli/process.py can put it back. */
static void set_aside(const char *name)
{
    char kept[64];
    snprintf(kept, sizeof kept, "_DEJA_%s", name);
    const char *value = getenv(name);
    if (value)
        setenv(kept, value, 1);
    unsetenv(name);
}

static void prepare_environment(const char *name)
{
    setenv("_DEJA_NAME", name, 1);
    set_aside("PYTHONEXECUTABLE"); /* Python heeds these two even under -I */
    set_aside("__PYVENV_LAUNCHER__");
    set_aside("LC_ALL");
    setenv("LC_ALL", "C", 1); /* otherwise Python would load a locale, and perhaps overwrite LC_CTYPE */
}

/* Move each standard descriptor that is a directory to a higher number, since Python will not start with one. */
static void move_directories(void)
{
    for (int standard = 0; standard < 3; standard++) {
        struct stat status;
        if (fstat(standard, &status) != 0 || !S_ISDIR(status.st_mode))
            continue;
        char name[32], number[16];
        snprintf(name, sizeof name, "_DEJA_FD%d", standard);
        snprintf(number, sizeof number, "%d", fcntl(standard, F_DUPFD, 3));
        setenv(name, number, 1);
        int null = open("/dev/null", O_RDWR);
        dup2(null, standard);
        close(null);
    }
}

/* Block Ctrl-C until cli/process.py unblocks it. While Python starts, it would answer with a traceback. */
static void block_interrupt(void)
{
    sigset_t interrupt, before;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    if (!sigprocmask(SIG_BLOCK, &interrupt, &before) && !sigismember(&before, SIGINT))
        setenv("_DEJA_UNBLOCK_SIGINT", "1", 1);
}

static int fail(char **argv, const char *what, const char *path)
{
    const char *cause = strerror(errno);
    fprintf(stderr, "%s: cannot %s %s: %s; install dejafind again\n", called_name(argv), what, path, cause);
    return 2;
}

static char directory_here[PATH_MAX], script_here[SCRIPT_SIZE], head_here[HEAD_SIZE];

/* The path of the script; NULL, having said why, if there is none. */
static char *find_script(char **argv)
{
    if (!find_directory(directory_here)) {
        fail(argv, "find", argv[0]);
        return NULL;
    }
    bool found = read_head(directory_here, script_here, head_here);
    /* A script that names no Python is in an installer's cache. uv can link to that, and then fills in the
     * interpreter only in the script beside the link, so use that one. */
    if (found && strncmp(head_here, "#!python\n", 9) == 0 && find_directory_of_link(directory_here))
        found = read_head(directory_here, script_here, head_here);
    if (!found)
        fail(argv, "read", script_here);
    return found ? script_here : NULL;
}

int exec_python(int argc, char **argv)
{
    char *script = find_script(argv);
    if (!script)
        return 2;
    char *python = named_python(head_here, directory_here);
    char *start[] = {python, "-ISXutf8", script};
    char **words = malloc(sizeof start + argc * sizeof *argv);
    if (!words)
        return fail(argv, "start", script);
    memcpy(words, start, sizeof start);
    memcpy(words + 3, argv + 1, argc * sizeof *argv);
    if (!python)
        words += 2; /* leave it to the kernel to read the script's first line */

    prepare_environment(called_name(argv));
    move_directories();
    block_interrupt();
    execv(words[0], words);
    return fail(argv, "start", words[0]);
}
