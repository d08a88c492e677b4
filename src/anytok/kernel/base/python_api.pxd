# Names for the parts of CPython that Cython does not declare as the kernel needs them. No logic belongs here.
cdef extern from "Python.h":
    const bint IS_FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"
    bint str_is_ascii "PyUnicode_IS_ASCII" (object text)
    void **decode_items "(void **)PySequence_Fast_ITEMS" (object sequence)
    object decode_index "PyNumber_Index" (object number)
    bint decode_is_int "PyLong_CheckExact" (void *item)
    bint decode_is_small "__Pyx_PyLong_IsCompact" (void *item)
    Py_ssize_t decode_small_value "__Pyx_PyLong_CompactValue" (void *item)
    str decode_new_str "PyUnicode_New" (Py_ssize_t length, unsigned int largest)
    void *decode_str_data "PyUnicode_DATA" (object text)
    str decode_from_units "PyUnicode_FromKindAndData" (int width, const void *units, Py_ssize_t length)
    str decode_any_utf8 "PyUnicode_DecodeUTF8Stateful" (
        const char *data, Py_ssize_t size, const char *errors, Py_ssize_t *consumed
    )
