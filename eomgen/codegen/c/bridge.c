/* A Python callable that runs a compiled program with no Python frame in between.

   It handles plain arguments of the right size. Everything else, errors included, goes to the
   Python function that it wraps, as do all calls until it is armed. */
#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <stddef.h>

#include "real.h"

#define MAX_SLOTS 12
#define MAX_AXES 8
#define WIDEST 64 /* Bytes in a vector. */

typedef void (*Loop)(Run, int64_t, int64_t, const Argument *, int64_t, double *, int64_t, void *,
                     void *, void *);

typedef struct {
    PyObject *name;
    Py_ssize_t offset, size; /* A size of -1 marks a scalar. */
    int optional;
} Slot;

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    PyObject *wrapped, *plan; /* The plan owns the names, the memory and the library. */
    Run run, run_lanes; /* Each is null until it is built. */
    Loop loop;
    double *x, *w;
    Py_ssize_t count, positional, required, results, arguments, leaves, work;
    Py_ssize_t fewest, most; /* The batches to take: smaller ones use `run`, larger ones threads. */
    Slot slots[MAX_SLOTS];
    npy_intp shape[MAX_AXES]; /* A batch's length, and then the results' own shape. */
    int axes, checked;
} Shortcut;

static PyArray_Descr *float64;

static inline int read_number(PyObject *value, double *to)
{
    if (PyFloat_Check(value)) return *to = PyFloat_AS_DOUBLE(value), 1;
    int overflow = 1;
    if (PyLong_CheckExact(value)) *to = (double)PyLong_AsLongAndOverflow(value, &overflow);
    return !overflow;
}

static inline int read_slot(const Slot *slot, PyObject *value, double *to)
{
    const Py_ssize_t size = slot->size;
    if (!value || value == Py_None) {
        if (size) memset(to, 0, (size < 0 ? 1 : size) * sizeof *to);
        return slot->optional;
    }
    if (size < 0) return read_number(value, to);
    if (PyArray_CheckExact(value)) {
        PyArrayObject *array = (PyArrayObject *)value;
        if (PyArray_DESCR(array) != float64 || PyArray_NDIM(array) != 1) return 0;
        if (PyArray_DIM(array, 0) != size) return 0;
        const char *from = PyArray_BYTES(array);
        const npy_intp stride = PyArray_STRIDE(array, 0);
        for (Py_ssize_t i = 0; i < size; ++i) memcpy(to + i, from + i * stride, sizeof *to);
        return 1;
    }
    if (!PyList_CheckExact(value) && !PyTuple_CheckExact(value)) return 0;
    if (PySequence_Fast_GET_SIZE(value) != size) return 0;
    for (Py_ssize_t i = 0; i < size; ++i)
        if (!read_number(PySequence_Fast_GET_ITEM(value, i), to + i)) return 0;
    return 1;
}

/* Finds each slot's value, or null where it is left out. */
static inline int match(const Shortcut *self, PyObject *const *args, Py_ssize_t given,
                        PyObject *names, PyObject **values)
{
    if (!self->plan || given > self->positional || given < self->required) return 0;
    Py_ssize_t left = names ? PyTuple_GET_SIZE(names) : 0;
    for (Py_ssize_t i = 0; i < self->count; ++i) {
        values[i] = i < given ? args[i] : NULL;
        for (Py_ssize_t k = 0; !values[i] && left && k < PyTuple_GET_SIZE(names); ++k)
            if (PyTuple_GET_ITEM(names, k) == self->slots[i].name)
                values[i] = args[given + k], --left;
    }
    return !left;
}

static inline PyObject *new_array(int axes, const npy_intp *shape)
{
    Py_INCREF(float64);
    return PyArray_NewFromDescr(&PyArray_Type, float64, axes, shape, 0, 0, 0, 0);
}

/* These two return null, with no error set, for what they leave to Python. */
static inline PyObject *single(Shortcut *self, PyObject **values)
{
    if (!self->run) return NULL;
    for (Py_ssize_t i = 0; i < self->count; ++i)
        if (!read_slot(self->slots + i, values[i], self->x + self->slots[i].offset)) return NULL;
    PyObject *result = new_array(self->axes, self->shape + 1);
    if (result) self->run(self->x, PyArray_DATA((PyArrayObject *)result), self->w);
    return result;
}

static PyObject *batch(Shortcut *self, PyObject **values)
{
    if (!self->run_lanes) return NULL;
    /* Other threads may call meanwhile, so each call has its own memory. */
    const size_t vectors = self->leaves + self->results + self->work;
    char *memory = PyMem_Malloc(WIDEST * (vectors + 1) + sizeof(double) * self->leaves);
    if (!memory) return PyErr_NoMemory();
    char *x = memory + (-(uintptr_t)memory & (WIDEST - 1)), *y = x + WIDEST * self->leaves;
    double *shared = (double *)(x + WIDEST * vectors);
    memcpy(shared, self->x, sizeof(double) * self->leaves);

    Argument arguments[MAX_SLOTS + 1];
    Py_ssize_t rows = -1, i = 0;
    for (; i < self->count; ++i) {
        const Slot *slot = self->slots + i;
        PyArrayObject *array = (PyArrayObject *)values[i];
        arguments[i] = (Argument){shared + slot->offset, 0, slot->size < 0 ? 1 : slot->size};
        if (read_slot(slot, values[i], shared + slot->offset)) continue;
        if (!array || !PyArray_CheckExact(array) || PyArray_DESCR(array) != float64) break;
        if (!PyArray_ISCARRAY_RO(array) || PyArray_NDIM(array) != (slot->size < 0 ? 1 : 2)) break;
        if (slot->size >= 0 && PyArray_DIM(array, 1) != slot->size) break;
        if (rows >= 0 && PyArray_DIM(array, 0) != rows) break;
        rows = PyArray_DIM(array, 0);
        arguments[i].rows = PyArray_DATA(array), arguments[i].stride = arguments[i].size;
    }
    PyObject *result = NULL;
    if (i == self->count && rows >= self->fewest && rows <= self->most) {
        arguments[i] = (Argument){shared + self->arguments, 0, self->leaves - self->arguments};
        self->shape[0] = rows;
        result = new_array(self->axes + 1, self->shape);
    }
    if (result) {
        double *out = PyArray_DATA((PyArrayObject *)result);
        const Shortcut now = *self;
        Py_BEGIN_ALLOW_THREADS
        now.loop(now.run_lanes, 0, rows, arguments, i + 1, out, now.results, x, y,
                 y + WIDEST * now.results);
        Py_END_ALLOW_THREADS
    }
    PyMem_Free(memory);
    return result;
}

static PyObject *call(PyObject *object, PyObject *const *args, size_t flags, PyObject *names)
{
    Shortcut *self = (Shortcut *)object;
    PyObject *values[MAX_SLOTS], *result = NULL;
    if (match(self, args, PyVectorcall_NARGS(flags), names, values)) {
        result = single(self, values);
        if (!result && !PyErr_Occurred()) result = batch(self, values);
        if (!result && PyErr_Occurred()) return NULL;
    }
    if (result) {
        const double *first = PyArray_DATA((PyArrayObject *)result);
        int finite = 1;
        for (Py_ssize_t i = 0; self->checked && i < self->results; ++i)
            finite &= isfinite(first[i]) != 0;
        if (finite) return self->axes ? result : PyArray_Return((PyArrayObject *)result);
        Py_DECREF(result); /* Python looks for the cause. */
    }
    return PyObject_Vectorcall(self->wrapped, args, flags, names);
}

/* Takes the plan that `Native.arm` makes. */
static PyObject *arm(PyObject *object, PyObject *plan)
{
    Shortcut *self = (Shortcut *)object;
    unsigned long long run, run_lanes, loop, x, w;
    PyObject *slots, *shape, *owner;
    Py_CLEAR(self->plan);
    if (!PyArg_ParseTuple(plan, "(KKKKK)O!O!(nn)(nnn)(nn)pO", &run, &run_lanes, &loop, &x, &w,
                          &PyTuple_Type, &slots, &PyTuple_Type, &shape, &self->positional,
                          &self->required, &self->arguments, &self->leaves, &self->work,
                          &self->fewest, &self->most, &self->checked, &owner))
        return NULL;
    self->count = PyTuple_GET_SIZE(slots);
    self->axes = (int)PyTuple_GET_SIZE(shape);
    if (self->count > MAX_SLOTS || self->axes >= MAX_AXES) Py_RETURN_NONE;
    for (Py_ssize_t i = 0; i < self->count; ++i) {
        Slot *slot = self->slots + i;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(slots, i), "Unnp", &slot->name, &slot->offset,
                              &slot->size, &slot->optional))
            return NULL;
    }
    self->results = 1;
    for (int i = 0; i < self->axes; ++i)
        self->results *= self->shape[i + 1] = PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, i));
    self->x = (double *)(uintptr_t)x, self->w = (double *)(uintptr_t)w;
    self->run = (Run)(uintptr_t)run, self->run_lanes = (Run)(uintptr_t)run_lanes;
    self->loop = (Loop)(uintptr_t)loop;
    self->plan = Py_NewRef(plan);
    Py_RETURN_NONE;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    PyObject *wrapped;
    if (!PyArg_ParseTuple(args, "O", &wrapped)) return NULL;
    Shortcut *self = (Shortcut *)type->tp_alloc(type, 0);
    if (self) self->call = call, self->wrapped = Py_NewRef(wrapped);
    return (PyObject *)self;
}

static int traverse(PyObject *object, visitproc visit, void *arg)
{
    Py_VISIT(((Shortcut *)object)->wrapped);
    Py_VISIT(((Shortcut *)object)->plan);
    return 0;
}

static void destroy(PyObject *object)
{
    PyObject_GC_UnTrack(object);
    Py_XDECREF(((Shortcut *)object)->wrapped);
    Py_XDECREF(((Shortcut *)object)->plan);
    Py_TYPE(object)->tp_free(object);
}

/* To help(), inspect and pickle, it is the function that it wraps. */
static PyObject *attribute(PyObject *object, PyObject *name)
{
    PyObject *wrapped = ((Shortcut *)object)->wrapped;
    if (!PyUnicode_CompareWithASCIIString(name, "__wrapped__")) return Py_NewRef(wrapped);
    if (!PyUnicode_CompareWithASCIIString(name, "arm")
        || !PyUnicode_CompareWithASCIIString(name, "__call__")
        || !PyUnicode_CompareWithASCIIString(name, "__class__"))
        return PyObject_GenericGetAttr(object, name);
    return PyObject_GetAttr(wrapped, name);
}

static PyObject *describe(PyObject *object) { return PyObject_Repr(((Shortcut *)object)->wrapped); }

static PyMethodDef methods[] = {{"arm", arm, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static PyTypeObject type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "eomgen.Shortcut",
    .tp_basicsize = sizeof(Shortcut),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Shortcut, call),
    .tp_call = PyVectorcall_Call,
    .tp_new = create,
    .tp_dealloc = destroy,
    .tp_traverse = traverse,
    .tp_getattro = attribute,
    .tp_repr = describe,
    .tp_methods = methods,
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "bridge", .m_size = -1};

PyMODINIT_FUNC PyInit_bridge(void)
{
    import_array();
    float64 = PyArray_DescrFromType(NPY_DOUBLE);
    PyObject *result = PyModule_Create(&module);
    if (result && PyModule_AddType(result, &type) < 0) Py_CLEAR(result);
    return result;
}
