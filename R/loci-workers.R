# Runs the tasks of many loci on the workers of the future plan, with checkpoints and progress.

# Validates the arguments that every run of many loci has, and creates the output directory.
new_run_context <- function(folder, seed, threads, on_failure) {
  on_failure <- check_choice(on_failure, c("warn", "error"), "on_failure")
  if (!is.null(threads)) threads <- resolve_threads(threads)
  list(
    seed = if (is.null(folder)) resolve_seed(seed) else prepare_output_directory(folder, seed),
    threads = threads, on_failure = on_failure, stage = "locus",
    output_directory = if (!is.null(folder)) normalizePath(folder)
  )
}

# Returns an outcome for each of `tasks`: its `message` and, unless it failed, its `fit`.
#
# A task is a list with a distinct `name`, and optionally a `region`: `chromosome`, `start`, `end`.
# On a worker, `load_input(task, shared)` returns everything else that the result depends on, and
# `fit_input(input, shared, context)` returns the fit. Both must be functions of the namespace. The
# input and `shared`, which holds what is common to all tasks, form the checkpoint key.
run_tasks <- function(tasks, context, load_input, fit_input, shared = list()) {
  context <- c(context, list(
    load_input = load_input, fit_input = fit_input, shared = shared,
    options = options()[startsWith(names(options()), "lapmap.")],
    progress = progressr::progressor(length(tasks)), stop_file = tempfile("stop")
  ))
  if (!is.null(context$output_directory)) {
    context$run_key <- hash_value(list(shared, context$seed, unname(getNamespaceVersion("lapmap"))))
    context$run_id <- hash_value(extract_field(tasks, "name", ""))
  }
  if (inherits(future::plan(), "sequential") || length(tasks) == 0) {
    return(run_batch(tasks, context))
  }
  remove_lost_workers()
  worker_count <- future::nbrOfWorkers()
  if (worker_count > 1) context$threads <- context$threads %||% 1L
  rlang::local_options(future.globals.maxSize = getOption("future.globals.maxSize", Inf))
  # Four batches per worker balance the load without the overhead of one future per locus.
  batch_count <- if (worker_count > 1) 4 * worker_count else 1
  outcomes <- run_batches(tasks, split(seq_along(tasks), seq_along(tasks) %% batch_count), context)
  # Each locus of a batch whose worker terminated is retried once, alone.
  lost_indices <- which(extract_field(outcomes, "is_worker_lost", FALSE))
  if (length(lost_indices) > 0 && !has_stopping_failure(outcomes, context)) {
    outcomes[lost_indices] <- with_replaceable_workers(
      run_batches(tasks[lost_indices], seq_along(lost_indices), context)
    )
  }
  outcomes
}

# `batches` are vectors of indices of `tasks`. A task that was not started has the outcome NULL.
run_batches <- function(tasks, batches, context) {
  outcomes <- vector("list", length(tasks))
  while (length(batches) > 0 && !has_stopping_failure(outcomes, context)) {
    results <- run_until_failure(lapply(batches, function(batch) tasks[batch]), context)
    for (k in seq_along(results)) {
      outcomes[batches[[k]]] <- if (inherits(results[[k]], "error")) {
        message <- paste("The worker process failed:", conditionMessage(results[[k]]))
        list(list(message = message, error_kind = "too_large", is_worker_lost = TRUE))
      } else {
        results[[k]]
      }
    }
    batches <- batches[-seq_along(results)]
  }
  outcomes
}

# TRUE if `on_failure` is "error" and one of `outcomes` is a failure that will not be retried.
has_stopping_failure <- function(outcomes, context) {
  is_failure <- function(outcome) !is.null(outcome$error_kind) && is.null(outcome$is_worker_lost)
  context$on_failure == "error" && any(vapply(outcomes, is_failure, NA))
}

# Returns the outcomes, or the error, of each batch that was started. A terminated worker fails
# every later future of its plan, so no batch starts after a failure or while all workers are busy.
run_until_failure <- function(batches, context) {
  worker_count <- future::nbrOfWorkers()
  jobs <- list()
  running <- integer()
  is_worker_lost <- FALSE
  on.exit({
    if (length(running) > 0) file.create(context$stop_file)
    if (length(running) > 0 || is_worker_lost) restart_plan(is_idle = length(running) == 0)
  })
  repeat {
    if (length(jobs) < length(batches) && length(running) < worker_count) {
      running <- c(running, length(jobs) + 1)
      jobs[[length(jobs) + 1]] <- start_batch(batches[[length(jobs) + 1]], context)
    } else if (length(running) > 0) {
      finished_indices <- Filter(function(k) is_job_finished(jobs[[k]]), running)
      if (length(finished_indices) == 0) Sys.sleep(0.01)
      results <- jobs[finished_indices] <- lapply(jobs[finished_indices], get_batch_result)
      running <- setdiff(running, finished_indices)
      is_worker_lost <- any(is_worker_lost, vapply(results, inherits, NA, "error"))
      if (is_worker_lost || has_stopping_failure(unlist(results, recursive = FALSE), context)) {
        batches <- batches[seq_along(jobs)]
      }
    } else {
      return(jobs)
    }
  }
}

start_batch <- function(tasks, context) {
  tryCatch(
    future::future(
      quote(run(tasks, context)),
      globals = list(run = run_batch, tasks = tasks, context = context),
      substitute = FALSE, packages = "lapmap", seed = NULL, envir = baseenv()
    ),
    error = identity
  )
}

is_job_finished <- function(job) {
  inherits(job, "error") || tryCatch(future::resolved(job), error = function(condition) {
    rethrow_time_limit(condition)
    TRUE
  })
}

get_batch_result <- function(job) {
  if (inherits(job, "error")) job else tryCatch(future::value(job), error = identity)
}

# The cluster of the plan if the user created it, in which case future cannot restart its workers.
get_user_cluster <- function() {
  workers <- formals(future::plan())$workers
  if (inherits(workers, "cluster")) workers
}

# Limits a plan with a user's cluster to the workers that respond.
remove_lost_workers <- function() {
  cluster <- get_user_cluster()
  is_alive <- vapply(seq_along(cluster), function(k) {
    !inherits(try(parallel::clusterCall(cluster[k], Sys.getpid), silent = TRUE), "try-error")
  }, NA)
  if (all(is_alive)) {
    return(invisible())
  }
  if (!any(is_alive)) stop_input("No worker of the cluster in `future::plan()` is running.")
  plans <- future::plan("list")
  plans[[1]] <- future::tweak(plans[[1]], workers = cluster[is_alive])
  future::plan(plans)
  warn_lapmap(
    sum(!is_alive), " of the cluster's ", length(cluster), " workers terminated. ",
    "`future::plan()` now has the other ", sum(is_alive), "."
  )
}

# Evaluates `code` with a local worker in place of a user's cluster, so that a locus that terminates
# its worker does not cost the cluster a second one.
with_replaceable_workers <- function(code) {
  if (!is.null(get_user_cluster())) {
    plans <- future::plan(future::cluster, workers = 1L)
    on.exit(try(future::plan(plans), silent = TRUE))
  }
  code
}

# Errors are ignored: if workers cannot restart, their loci fail, but finished loci are still
# returned. `is_idle` is FALSE if a worker may still be running a batch.
restart_plan <- function(is_idle) {
  try(silent = TRUE, if (is.null(get_user_cluster())) {
    plan <- future::plan("list")
    try(future::plan("sequential"), silent = TRUE)
    future::plan(plan)
  } else if (is_idle) {
    remove_lost_workers()
  })
}

run_batch <- function(tasks, context) {
  rlang::local_options(!!!context$options)
  outcomes <- vector("list", length(tasks))
  for (k in seq_along(tasks)) {
    if (file.exists(context$stop_file)) break
    outcomes[[k]] <- tryCatch(run_task(tasks[[k]], context), error = function(condition) {
      rethrow_time_limit(condition)
      kind <- sub("^lapmap_error_", "", grep("^lapmap_error_", class(condition), value = TRUE))
      list(message = conditionMessage(condition), error_kind = c(kind, "internal")[1])
    })
    context$progress(tasks[[k]]$name)
    if (has_stopping_failure(outcomes[k], context)) break
  }
  outcomes
}

run_task <- function(task, context) {
  loaded <- collect_warnings(context$load_input(task, context$shared))
  compute_outcome <- function() {
    fitted <- collect_warnings(context$fit_input(loaded$value, context$shared, context))
    list(fit = fitted$value, message = paste(c(loaded$warnings, fitted$warnings), collapse = "\n"))
  }
  if (is.null(context$output_directory)) {
    return(compute_outcome())
  }
  key <- hash_value(list(loaded$value, context$run_key))
  reuse_or_save_outcome(task, key, context, compute_outcome)
}

# Returns the `value` of `code` and the text of its `warnings`. lapmap's messages are discarded.
collect_warnings <- function(code) {
  warnings <- character()
  value <- withCallingHandlers(
    code,
    lapmap_message = function(condition) invokeRestart("muffleMessage"),
    warning = function(condition) {
      warnings <<- c(warnings, conditionMessage(condition))
      invokeRestart("muffleWarning")
    }
  )
  list(value = value, warnings = warnings)
}
