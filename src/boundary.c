// Every use of R's C API. Rust calls the functions below (see rust/src/r/ffi.rs), and never R.
//
// R leaves a function by longjmp on an error or an interrupt: in any allocation, ALTREP method or
// evaluation. Such operations run in run_guarded(), which intercepts the jump and returns false.
// Rust then unwinds its own frames, and lapmap_run_entry_point() resumes the jump.
//
// Every vector allocated for Rust is added to `roots`, so it is protected until the call returns.

#include "boundary.h"

#include <R_ext/Utils.h>
#include <setjmp.h>
#include <stdbool.h>

struct Call {
  SEXP continuation;
  // A pairlist whose first cell is a protected sentinel.
  SEXP roots;
  bool has_jumped;
};

// A string that is not NUL-terminated. `bytes` is NULL for NA.
typedef struct {
  const char *bytes;
  int length;
} Text;

SEXP lapmap_run_entry_point(EntryPoint *entry_point, const char *name, const SEXP *arguments,
                            size_t argument_count) {
  Call call = {.has_jumped = false};
  call.continuation = PROTECT(R_MakeUnwindCont());
  call.roots = PROTECT(Rf_cons(R_NilValue, R_NilValue));
  SEXP result = entry_point(&call, arguments, argument_count);
  if (call.has_jumped) R_ContinueUnwind(call.continuation);
  if (result == NULL) Rf_error("Internal error: the Rust function `%s` panicked.", name);
  // Decrement the reference counts, or R would copy each vector on its first modification.
  for (SEXP cell = call.roots; cell != R_NilValue; cell = CDR(cell)) SETCAR(cell, R_NilValue);
  UNPROTECT(2);
  return result;
}

static void intercept_jump(void *target, Rboolean is_jumping) {
  if (is_jumping) longjmp(*(jmp_buf *)target, 1);
}

// Returns false if R jumped out of `operation(data)`, or out of an earlier operation of `call`.
static bool run_guarded(Call *call, SEXP (*operation)(void *), void *data) {
  if (call->has_jumped) return false;
  jmp_buf target;
  if (setjmp(target)) {
    call->has_jumped = true;
    return false;
  }
  R_UnwindProtect(operation, data, intercept_jump, &target, call->continuation);
  return true;
}

// Accessors that neither allocate nor jump, given an object of the right type.

attribute_hidden SEXP lapmap_get_null(void) { return R_NilValue; }

attribute_hidden int lapmap_get_type(SEXP object) { return TYPEOF(object); }

attribute_hidden SEXP lapmap_get_names(SEXP list) { return Rf_getAttrib(list, R_NamesSymbol); }

attribute_hidden SEXP lapmap_get_dim(SEXP vector) { return Rf_getAttrib(vector, R_DimSymbol); }

attribute_hidden Text lapmap_get_text(SEXP string) { return (Text){CHAR(string), LENGTH(string)}; }

attribute_hidden bool lapmap_is_latin1(SEXP string) { return Rf_getCharCE(string) == CE_LATIN1; }

// Returns NULL for an ALTREP vector, whose data may be shared, and for a list or strings.
attribute_hidden void *lapmap_get_mutable_data(SEXP vector) {
  if (ALTREP(vector)) return NULL;
  switch (TYPEOF(vector)) {
  case LGLSXP: return LOGICAL(vector);
  case INTSXP: return INTEGER(vector);
  case REALSXP: return REAL(vector);
  case RAWSXP: return RAW(vector);
  default: return NULL;
  }
}

// `list` must come from lapmap_allocate_vector(), and `index` must be in bounds.
attribute_hidden void lapmap_set_element(SEXP list, R_xlen_t index, SEXP element) {
  SET_VECTOR_ELT(list, index, element);
}

// Guarded operations. Each returns false if R jumped.

typedef struct {
  SEXP vector;
  R_xlen_t *length;
  const void **data;
} ReadArguments;

static SEXP read_vector(void *data) {
  ReadArguments *arguments = data;
  *arguments->length = Rf_xlength(arguments->vector);
  // A writable pointer, such as REAL(), would make an ALTREP wrapper copy the vector it wraps.
  if (arguments->data != NULL) *arguments->data = DATAPTR_RO(arguments->vector);
  return R_NilValue;
}

// Gets the length and, unless `data` is NULL, a read-only pointer to the elements.
attribute_hidden bool lapmap_read_vector(Call *call, SEXP vector, R_xlen_t *length,
                                         const void **data) {
  ReadArguments arguments = {vector, length, data};
  if (ALTREP(vector)) return run_guarded(call, read_vector, &arguments);
  read_vector(&arguments);
  return true;
}

typedef struct {
  SEXP roots;
  SEXPTYPE type;
  R_xlen_t length;
  SEXP *vector;
} AllocateArguments;

static SEXP allocate_vector(void *data) {
  AllocateArguments *arguments = data;
  SEXP vector = PROTECT(Rf_allocVector(arguments->type, arguments->length));
  SETCDR(arguments->roots, Rf_cons(vector, CDR(arguments->roots)));
  UNPROTECT(1);
  *arguments->vector = vector;
  return R_NilValue;
}

attribute_hidden bool lapmap_allocate_vector(Call *call, int type, R_xlen_t length, SEXP *vector) {
  AllocateArguments arguments = {call->roots, (SEXPTYPE)type, length, vector};
  return run_guarded(call, allocate_vector, &arguments);
}

typedef struct {
  SEXP vector;
  R_xlen_t offset;
  const Text *texts;
  R_xlen_t count;
} StringArguments;

static SEXP set_strings(void *data) {
  StringArguments *arguments = data;
  for (R_xlen_t index = 0; index < arguments->count; index++) {
    Text text = arguments->texts[index];
    SEXP string = text.bytes ? Rf_mkCharLenCE(text.bytes, text.length, CE_UTF8) : NA_STRING;
    SET_STRING_ELT(arguments->vector, arguments->offset + index, string);
  }
  return R_NilValue;
}

// Sets `count` elements of a character vector, starting at `offset`, from UTF-8 `texts`.
attribute_hidden bool lapmap_set_strings(Call *call, SEXP vector, R_xlen_t offset,
                                         const Text *texts, R_xlen_t count) {
  StringArguments arguments = {vector, offset, texts, count};
  return run_guarded(call, set_strings, &arguments);
}

typedef struct {
  SEXP object;
  const char *name;
  SEXP value;
} AttributeArguments;

static SEXP set_attribute(void *data) {
  AttributeArguments *arguments = data;
  Rf_setAttrib(arguments->object, Rf_install(arguments->name), arguments->value);
  return R_NilValue;
}

attribute_hidden bool lapmap_set_attribute(Call *call, SEXP object, const char *name, SEXP value) {
  AttributeArguments arguments = {object, name, value};
  return run_guarded(call, set_attribute, &arguments);
}

typedef struct {
  SEXP callback;
  double progress;
} PollArguments;

static SEXP poll_session(void *data) {
  PollArguments *arguments = data;
  R_CheckUserInterrupt();
  SEXP progress = PROTECT(Rf_ScalarReal(arguments->progress));
  SEXP expression = PROTECT(Rf_lang2(arguments->callback, progress));
  Rf_eval(expression, R_BaseEnv);
  UNPROTECT(2);
  return R_NilValue;
}

// Lets R signal a pending interrupt or an expired time limit, then calls `callback(progress)`.
attribute_hidden bool lapmap_poll_session(Call *call, SEXP callback, double progress) {
  PollArguments arguments = {callback, progress};
  return run_guarded(call, poll_session, &arguments);
}
