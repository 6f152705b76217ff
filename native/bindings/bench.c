#include "bindings.h"

#include <time.h>

#include "bench/memory_loops.h"
#include "system/mapping.h"

static PyObject *list_memory_loops(PyObject *module UNUSED, PyObject *arguments UNUSED)
{
    PyObject *loops = PyDict_New();
    for (const memory_loop *loop = memory_loops; loops && loop->name; loop++)
        if (PyDict_SetItemString(loops, loop->name, memory_loop_supported(loop) ? Py_True : Py_False) < 0)
            Py_CLEAR(loops);
    return loops;
}

static PyObject *timed(const memory_loop *loop, memory_walk walk)
{
    struct timespec start, end;
    PyThreadState *thread = PyEval_SaveThread();
    clock_gettime(CLOCK_MONOTONIC, &start);
    int status = loop->run(walk);
    clock_gettime(CLOCK_MONOTONIC, &end);
    PyEval_RestoreThread(thread);
    if (status < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    return PyFloat_FromDouble(end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) * 1e-9);
}

static PyObject *time_memory_loop(PyObject *module UNUSED, PyObject *arguments)
{
    const char *name;
    Py_buffer view;
    unsigned long long first, steps;
    int random, dependent;
    if (!PyArg_ParseTuple(arguments, "sw*KKpp", &name, &view, &first, &steps, &random, &dependent))
        return NULL;
    const memory_loop *loop = memory_loops;
    while (loop->name && strcmp(loop->name, name) != 0)
        loop++;
    PyObject *seconds = NULL;
    if (!loop->name || !memory_loop_supported(loop))
        PyErr_Format(PyExc_ValueError, "this CPU has no loop '%s'", name);
    else if (view.len < CACHE_LINE || view.len & (view.len - 1) || (uintptr_t)view.buf % CACHE_LINE)
        PyErr_SetString(PyExc_ValueError, "the buffer must be a power of two of whole lines");
    else
        seconds = timed(loop, (memory_walk){view.buf, view.len, first, steps, random, dependent});
    PyBuffer_Release(&view);
    return seconds;
}

static PyMethodDef functions[] = {
    {"memory_loops", list_memory_loops, METH_NOARGS, NULL},
    {"time_memory_loop", time_memory_loop, METH_VARARGS, NULL},
    {0},
};

int bind_bench(PyObject *module)
{
    if (PyModule_AddIntMacro(module, CACHE_LINE) < 0 || PyModule_AddIntMacro(module, SYNCHRONOUS_MAP_FLAGS) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
