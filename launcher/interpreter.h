#pragma once

/* The last part of argv[0]: "deja", or the name of a link to it such as "rg". */
const char *called_name(char **argv);

/* The path of the script that starts the Python command; NULL, having said why, if there is none. */
const char *find_script(char **argv);

/* Become the Python command that find_script found. Returns an exit status, having said why, only if it cannot. */
int exec_python(int argc, char **argv);
