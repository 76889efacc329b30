#ifndef LAPMAP_BOUNDARY_H
#define LAPMAP_BOUNDARY_H

#define R_NO_REMAP
#include <R_ext/Visibility.h>
#include <Rinternals.h>
#include <stddef.h>

// The state of one .Call() into Rust.
typedef struct Call Call;

// A function that rust/src/lib.rs exports. Returns NULL if it has no value to return.
typedef SEXP EntryPoint(Call *call, const SEXP *arguments, size_t argument_count);

// Runs `entry_point`, then resumes the longjmp that was intercepted meanwhile, if any.
attribute_hidden SEXP lapmap_run_entry_point(EntryPoint *entry_point, const char *name,
                                             const SEXP *arguments, size_t argument_count);

#endif
