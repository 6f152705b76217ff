#pragma once

/* The last part of argv[0]: "deja", or the name of a link to it such as "rg". */
const char *called_name(char **argv);

/* Become the Python command. Returns an exit status, having said why, only if it cannot. */
int exec_python(int argc, char **argv);
