/* Where the program starts if meson.build defines EARLY_ENTRY: before the C library does.
 *
 * On x86-64, glibc starts by asking the processor about its caches. In a virtual machine each question traps, and
 * together they take 0.4 ms, a fifth of a served search. So a command that is served never starts the library. */

#include "bare.h"
#include "server.h"
#include "system_program.h"

#ifdef EARLY_ENTRY
/* The kernel leaves argc, argv and the environment on the stack. _start, the library's entry, also reads rdx. */
__asm__(".text\n"
        ".globl early_entry\n"
        "early_entry:\n"
        "    mov %rsp, %rdi\n"
        "    mov %rdx, %rbx\n"
        "    call before_library\n"
        "    mov %rbx, %rdx\n"
        "    jmp _start\n");

__attribute__((used)) static void before_library(char **stack)
{
    size_t count = (size_t)stack[0];
    if (count && !may_suit_system_program(stack + 1))
        ask_server(stack + 1, stack + count + 2);
    if (answer.outcome == ANSWERED)
        SYSTEM(exit_group, answer.status);
}
#endif
