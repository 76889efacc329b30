// A character vector whose strings are created on first access. Interning ten million ids takes R
// several times as long as parsing their file, and most users then select a few regions.
//
// It is an ALTREP vector. `data1` is a list of the concatenated UTF-8 bytes and the end offset of
// each string, or NULL once all strings exist. `data2` holds the strings created so far, with "" for
// the others: an empty text is NA, so no element is "". R serialises it as an ordinary vector.

#include "lazy_strings.h"

#include <R_ext/Altrep.h>

static R_altrep_class_t lazy_strings_class;

static R_xlen_t get_length(SEXP vector) {
  return XLENGTH(R_altrep_data2(vector));
}

static SEXP get_element(SEXP vector, R_xlen_t index) {
  SEXP text = R_altrep_data1(vector), strings = R_altrep_data2(vector);
  SEXP string = STRING_ELT(strings, index);
  if (text == R_NilValue || string != R_BlankString) return string;
  const double *ends = REAL_RO(VECTOR_ELT(text, 1));
  R_xlen_t start = index == 0 ? 0 : (R_xlen_t)ends[index - 1];
  int length = (int)((R_xlen_t)ends[index] - start);
  const char *bytes = (const char *)RAW_RO(VECTOR_ELT(text, 0));
  PROTECT(vector);
  string = length == 0 ? NA_STRING : Rf_mkCharLenCE(bytes + start, length, CE_UTF8);
  SET_STRING_ELT(strings, index, string);
  UNPROTECT(1);
  return string;
}

static SEXP create_all_strings(SEXP vector) {
  if (R_altrep_data1(vector) != R_NilValue) {
    for (R_xlen_t index = 0, length = get_length(vector); index < length; index++) {
      get_element(vector, index);
    }
    R_set_altrep_data1(vector, R_NilValue);
  }
  return R_altrep_data2(vector);
}

static void *get_data(SEXP vector, Rboolean is_writable) {
  (void)is_writable;
  return (void *)STRING_PTR_RO(create_all_strings(vector));
}

static const void *get_data_or_null(SEXP vector) {
  return R_altrep_data1(vector) == R_NilValue ? STRING_PTR_RO(R_altrep_data2(vector)) : NULL;
}

static void set_element(SEXP vector, R_xlen_t index, SEXP string) {
  PROTECT(string);
  SET_STRING_ELT(create_all_strings(vector), index, string);
  UNPROTECT(1);
}

attribute_hidden SEXP lapmap_create_lazy_strings(SEXP text) {
  SEXP strings = PROTECT(Rf_allocVector(STRSXP, XLENGTH(VECTOR_ELT(text, 1))));
  SEXP vector = R_new_altrep(lazy_strings_class, text, strings);
  UNPROTECT(1);
  return vector;
}

attribute_hidden void lapmap_register_lazy_strings(DllInfo *dll) {
  lazy_strings_class = R_make_altstring_class("lazy_strings", "lapmap", dll);
  R_set_altrep_Length_method(lazy_strings_class, get_length);
  R_set_altvec_Dataptr_method(lazy_strings_class, get_data);
  R_set_altvec_Dataptr_or_null_method(lazy_strings_class, get_data_or_null);
  R_set_altstring_Elt_method(lazy_strings_class, get_element);
  R_set_altstring_Set_elt_method(lazy_strings_class, set_element);
}
