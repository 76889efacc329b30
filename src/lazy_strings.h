#ifndef LAPMAP_LAZY_STRINGS_H
#define LAPMAP_LAZY_STRINGS_H

#include "boundary.h"

#include <R_ext/Rdynload.h>

// `text` is a list of a raw vector and a double vector of end offsets, from pack_text() in Rust.
attribute_hidden SEXP lapmap_create_lazy_strings(SEXP text);

attribute_hidden void lapmap_register_lazy_strings(DllInfo *dll);

#endif
