/* A Python callable that runs a compiled program on one state, with no Python frame in between.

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

typedef struct {
    PyObject *name;
    Py_ssize_t offset, size; /* A size of -1 marks a scalar. */
    int optional;
} Slot;

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    PyObject *wrapped, *plan; /* The plan owns the names, the memory and the library. */
    Run run;
    double *x, *w;
    Py_ssize_t count, positional, required, results;
    Slot slots[MAX_SLOTS];
    npy_intp shape[MAX_AXES];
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

static inline int read_all(Shortcut *self, PyObject *const *args, Py_ssize_t given, PyObject *names)
{
    if (!self->run || given > self->positional || given < self->required) return 0;
    Py_ssize_t left = names ? PyTuple_GET_SIZE(names) : 0;
    for (Py_ssize_t i = 0; i < self->count; ++i) {
        const Slot *slot = self->slots + i;
        PyObject *value = i < given ? args[i] : NULL;
        for (Py_ssize_t k = 0; !value && left && k < PyTuple_GET_SIZE(names); ++k)
            if (PyTuple_GET_ITEM(names, k) == slot->name) value = args[given + k], --left;
        if (!read_slot(slot, value, self->x + slot->offset)) return 0;
    }
    return !left;
}

static PyObject *call(PyObject *object, PyObject *const *args, size_t flags, PyObject *names)
{
    Shortcut *self = (Shortcut *)object;
    if (read_all(self, args, PyVectorcall_NARGS(flags), names)) {
        Py_INCREF(float64);
        PyObject *result =
            PyArray_NewFromDescr(&PyArray_Type, float64, self->axes, self->shape, 0, 0, 0, 0);
        if (!result) return NULL;
        double *out = PyArray_DATA((PyArrayObject *)result);
        self->run(self->x, out, self->w);
        int finite = 1;
        for (Py_ssize_t i = 0; self->checked && i < self->results; ++i) finite &= isfinite(out[i]) != 0;
        if (finite) return self->axes ? result : PyArray_Return((PyArrayObject *)result);
        Py_DECREF(result); /* Python looks for the cause. */
    }
    return PyObject_Vectorcall(self->wrapped, args, flags, names);
}

/* arm(run, x, w, slots, shape, positional, required, checked, owner), with addresses first. */
static PyObject *arm(PyObject *object, PyObject *plan)
{
    Shortcut *self = (Shortcut *)object;
    unsigned long long run, x, w;
    PyObject *slots, *shape, *owner;
    self->run = NULL;
    if (!PyArg_ParseTuple(plan, "KKKO!O!nnpO", &run, &x, &w, &PyTuple_Type, &slots, &PyTuple_Type,
                          &shape, &self->positional, &self->required, &self->checked, &owner))
        return NULL;
    self->count = PyTuple_GET_SIZE(slots);
    self->axes = (int)PyTuple_GET_SIZE(shape);
    if (self->count > MAX_SLOTS || self->axes > MAX_AXES) Py_RETURN_NONE;
    for (Py_ssize_t i = 0; i < self->count; ++i) {
        Slot *slot = self->slots + i;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(slots, i), "Unnp", &slot->name, &slot->offset,
                              &slot->size, &slot->optional))
            return NULL;
    }
    self->results = 1;
    for (int i = 0; i < self->axes; ++i)
        self->results *= self->shape[i] = PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, i));
    Py_XSETREF(self->plan, Py_NewRef(plan));
    self->x = (double *)(uintptr_t)x;
    self->w = (double *)(uintptr_t)w;
    self->run = (Run)(uintptr_t)run;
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
