//! The outermost Rust frame of a `.Call()`, where errors and panics become R data.

use super::{Call, CallState, Jump, Object, Sexp, to_one_based};
use lapmap_core::{Error, Result};
use std::any::Any;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Exports each `name => module::function(arguments)` to C. The function takes a [`Call`] and arguments
/// that implement `FromR`, and returns a [`Reply`].
macro_rules! export_entry_points {
    ($($name:ident => $module:ident::$function:ident($($argument:ident),*);)*) => {$(
        #[unsafe(export_name = concat!("lapmap_entry_", stringify!($name)))]
        unsafe extern "C" fn $name(state: *mut r::CallState, arguments: *const r::Sexp, count: usize) -> r::Sexp {
            // SAFETY: only `lapmap_run_entry_point()` calls this function.
            unsafe {
                r::run_entry_point(state, arguments, count, |call, [$($argument),*]| {
                    $module::$function(call, $($argument.read(stringify!($argument))),*)
                })
            }
        }
    )*};
}

/// The return type of an entry point.
pub trait Reply<'a>: Sized {
    fn evaluate(call: Call<'a>, body: impl FnOnce() -> Self) -> Object<'a>;
}

/// An infallible entry point returns its value as it is.
impl<'a> Reply<'a> for Object<'a> {
    fn evaluate(_: Call<'a>, body: impl FnOnce() -> Self) -> Object<'a> {
        body()
    }
}

/// A fallible entry point returns `list(value)` or `list(error, message, variants)`, from which R code
/// raises a classed condition.
impl<'a> Reply<'a> for Result<Object<'a>> {
    fn evaluate(call: Call<'a>, body: impl FnOnce() -> Self) -> Object<'a> {
        let body = AssertUnwindSafe(|| lapmap_core::reserve_spare_blocks(1).and_then(|()| body()));
        let outcome = match catch_unwind(body) {
            Err(payload) if payload.is::<Jump>() => resume_unwind(payload),
            // A failed allocation panics, but is not an internal error.
            Err(_) if let Err(error) = lapmap_core::check_memory() => Ok(Err(error)),
            outcome => outcome,
        };
        let (kind, message, variants) = match outcome {
            Ok(Ok(value)) => return call.create_named_list([("value", value)]),
            Ok(Err(Error::Input { message, variants })) => ("input", message, variants),
            Ok(Err(error @ (Error::TooLarge(_) | Error::OutOfMemory))) => {
                ("too_large", error.to_string(), Vec::new())
            }
            // Only a jump cancels a job, and a jump discards the job's result.
            Ok(Err(error @ Error::Interrupted)) => {
                ("internal", format!("Internal error: {error}"), Vec::new())
            }
            Err(payload) => {
                ("internal", format!("Internal error: {}", get_panic_message(&*payload)), Vec::new())
            }
        };
        // An R string cannot contain NUL, which a message may quote from a file.
        let message = message.replace('\0', "\\0");
        list!(call, error = kind, message = message.as_str(), variants = to_one_based(variants))
    }
}

/// Returns the value of `body`, or `Sexp::NONE` if R jumped or an infallible entry point panicked.
///
/// # Safety
/// `state` and the `count` `arguments` must be those of the `.Call()` in progress on this thread.
pub unsafe fn run_entry_point<'a, const N: usize, R: Reply<'a>>(
    state: *mut CallState,
    arguments: *const Sexp,
    count: usize,
    body: impl FnOnce(Call<'a>, [Object<'a>; N]) -> R,
) -> Sexp {
    let call = Call { state, lifetime: PhantomData };
    // SAFETY: guaranteed by the caller. R protects the arguments of a `.Call()`.
    let arguments = unsafe { std::slice::from_raw_parts(arguments, count) };
    let run_body = || {
        let arguments: [Sexp; N] = arguments.try_into().expect("the argument count in entrypoint.c");
        body(call, arguments.map(|sexp| Object { sexp, call }))
    };
    catch_unwind(AssertUnwindSafe(|| R::evaluate(call, run_body).sexp)).unwrap_or_else(|_| {
        // R may have run out of memory, and needs some to handle the error and to save the user's work.
        lapmap_core::release_spare_blocks();
        Sexp::NONE
    })
}

fn get_panic_message(payload: &(dyn Any + Send)) -> &str {
    let message = payload.downcast_ref::<String>().map(String::as_str);
    message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("unknown")
}

/// A panic reaches the user as an R error, so it is printed only if `LAPMAP_BACKTRACE` is set.
#[unsafe(no_mangle)]
extern "C" fn lapmap_install_panic_hook() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if std::env::var_os("LAPMAP_BACKTRACE").is_some() {
            default_hook(info);
        }
    }));
}
